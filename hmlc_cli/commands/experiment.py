"""`hmlc experiment`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from hmlc_cli.commands.common import console
from hmlc_cli.commands.common.groups import Flags
from hmlc_cli.commands.common.options import HierarchyOption, Input, Output, Rename, option
from hmlc_cli.commands.common.results import write_result
from hmlc_cli.commands.common.streams import read_data
from hmlc_cli.commands.common.training import Launch, running
from hmlc_cli.errors import HmlcError, UsageError, counted, listing
from hmlc_cli.workflows.experiment.plan import Plan


def command(
    source: Input = "-",
    output: Output = "-",
    *,
    method: list[str] = option(
        ..., "Methods, as NAME,NAME, and any settings. Repeatable.", "'NAME KEY=VALUE'"
    ),
    folder: str = option(..., "Where each run's results are kept, and the figure.", "DIR", "--dir"),
    given: Annotated[dict[str, Any], Flags(Plan)],
    reference: str | None = option(None, "Add each method's change against this one, and a test.", "METHOD"),
    format_: Literal["table", "markdown", "latex"] = option("table", "The layout."),
    shard: str | None = option(None, "Do part I of N of the runs, and print no table.", "I/N"),
    dry_run: bool = option(False, "List the runs that are still to do."),
    hierarchy: HierarchyOption = None,
    rename: Rename = None,
    launch: Launch,
) -> None:
    """Compare methods over shares of hidden labels, or shots, and seeds.

    Each run hides labels, tunes and fits a method, and grades it; with one seed, all methods see the same
    labels. It ends with a table for each metric, one of the times, and DIR/figure.png. Finished runs are
    kept in DIR, so the same command resumes after a kill, and more methods or seeds can be added later. Once
    all shards of a job array have ended, run it without --shard for the tables.

    After a method's name, KEY=VALUE gives a setting, KEY=A|B chooses one on held-out labels, and name=TEXT
    names the method in the tables.

    Examples:
      hmlc example digits -o digits.h5
      hmlc experiment digits.h5 --method mlmg,fasttag --method 'mlmg search=paper name=tuned' \\
        --missing 0.6,0.95 --seeds 1,2 --dir runs
    """
    from hmlc_cli.data.shards import Shard
    from hmlc_cli.workflows.comparing.results import read_runs
    from hmlc_cli.workflows.experiment import report
    from hmlc_cli.workflows.experiment.running import Experiment

    plan = Plan(**given)
    runs = plan.runs(method)
    if reference and reference not in (labels := dict.fromkeys(run.label for run in runs)):
        raise UsageError(f"--reference {reference}: the methods are {listing(labels, 20)}")
    runs = runs[Shard.parse(shard).part(len(runs))] if shard else runs
    with read_data(source, hierarchy, rename) as data, running(launch, output, nodes=1) as runtime:
        experiment = Experiment(data, Path(folder), plan, runtime)
        pending = experiment.pending(runs)
        console.log.info("%d of %s to do", len(pending), counted(len(runs), "run"))
        if dry_run:
            return write_result(output, "".join(f"{console.printable(run.title)}\n" for run in pending))
        failed = experiment.complete(pending)
    files = [str(path) for run in runs if run not in failed for path in experiment.files(run)]
    if files and not shard:
        results = read_runs(files)
        write_result(output, report.tables(results, plan.metrics, reference, format_, console.printable))
        report.draw(results, plan.metrics, Path(folder) / "figure.png")
    if failed:
        raise HmlcError(
            f"{counted(len(failed), 'run')} failed: {listing(run.title for run in failed)}; "
            "the same command tries only those again"
        )
