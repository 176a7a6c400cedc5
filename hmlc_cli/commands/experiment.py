"""`hmlc experiment`."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from hmlc_cli.commands.common import console
from hmlc_cli.commands.common.options import (
    HierarchyOption,
    Input,
    Output,
    Rename,
    parse_threshold,
    split_commas,
)
from hmlc_cli.commands.common.streams import read_data, text_output
from hmlc_cli.commands.common.training import Launch, running
from hmlc_cli.errors import HmlcError, UsageError, counted, listing
from hmlc_cli.files import check_writable


def _option(metavar: str, text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, **more)


def command(
    source: Input = "-",
    output: Output = "-",
    *,
    method: Annotated[
        list[str],
        _option("'NAME KEY=VALUE'", "Methods, as NAME,NAME, and any settings of theirs. Repeatable."),
    ],
    folder: Annotated[str, _option("DIR", "Where each run's results are kept, and the figure.", "--dir")],
    missing: Annotated[list[str] | None, _option("A,B", "Shares to hide, as by `hmlc mask`.")] = None,
    among: Annotated[
        Literal["leaves", "all"], typer.Option(help="The classes to hide labels of.")
    ] = "leaves",
    unit: Annotated[
        Literal["cells", "rows"], typer.Option(help="Hide single cells, or whole rows.")
    ] = "cells",
    shots: Annotated[
        list[str] | None, _option("K,K", "Rows to keep per leaf class, or the word all.")
    ] = None,
    seeds: Annotated[
        list[str] | None, _option("N,N", "Each fixes what is hidden, and the fit. Default: --seed.")
    ] = None,
    decoder: Annotated[
        list[str] | None,
        _option("A,B", "What follows each fit: max (the default, as in predict), none, isotonic or cssag."),
    ] = None,
    top: Annotated[int | None, _option("K", "The classes that cssag keeps in each row.", min=1)] = None,
    metrics: Annotated[
        list[str] | None, _option("A,B", "As in `hmlc compare`, such as leaf.auprc. Default: ap,auprc.")
    ] = None,
    rows: Annotated[
        Literal["test", "val"] | None,
        typer.Option(
            help="The rows to grade, which no method then sees. Default: test rows, else the hidden cells."
        ),
    ] = None,
    cells: Annotated[
        Literal["hidden"] | None, typer.Option(help="Grade the hidden cells, even if there are test rows.")
    ] = None,
    exclude: Annotated[list[str] | None, _option("A,B", "Classes to leave out of the metrics.")] = None,
    threshold: Annotated[
        str, _option("T|stored", "As in `hmlc score`; stored is each model's own rule.")
    ] = "stored",
    reference: Annotated[
        str | None, _option("METHOD", "Add each method's change against this one, and a paired test.")
    ] = None,
    form: Annotated[
        Literal["table", "markdown", "latex"], typer.Option("--format", help="The layout.")
    ] = "table",
    shard: Annotated[str | None, _option("I/N", "Do part I of N of the runs, and print no table.")] = None,
    keep_scores: Annotated[
        bool,
        typer.Option("--keep-scores", help="Keep each run's scored file, to grade again with no new fit."),
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the runs that are still to do.")] = False,
    hierarchy: HierarchyOption = None,
    rename: Rename = None,
    launch: Launch,
    seed: Annotated[int, _option("N", "The one seed, without --seeds.", min=0)] = 0,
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
    from hmlc_cli.workflows.comparing.layout import Style
    from hmlc_cli.workflows.experiment import report
    from hmlc_cli.workflows.experiment.plan import parse_decoders, plan_runs
    from hmlc_cli.workflows.experiment.running import Experiment
    from hmlc_cli.workflows.scoring.settings import Settings

    check_writable(output)
    if not missing and (among, unit) != ("leaves", "cells"):
        raise UsageError("--among and --unit go with --missing")
    if seeds and seed:
        raise UsageError("give --seeds or --seed, not both")
    runs = plan_runs(method, split_commas(missing), split_commas(shots), split_commas(seeds) or [str(seed)])
    if reference and reference not in (labels := dict.fromkeys(run.entrant.label for run in runs)):
        raise UsageError(f"--reference {reference}: the methods are {listing(labels, 20)}")
    runs = runs[Shard.parse(shard).part(len(runs))] if shard else runs
    decoders, shown = (
        parse_decoders(split_commas(decoder), top),
        split_commas(metrics) or report.USUAL_METRICS,
    )
    grading = Settings(
        rows=rows,
        cells=cells,
        exclude=exclude or (),
        metrics=[re.split("[./:]", name)[-1] for name in shown],
        threshold=parse_threshold(threshold),
    )
    with read_data(source, hierarchy, rename) as data, running(launch, output, nodes=1) as runtime:
        experiment = Experiment(
            data, Path(folder), decoders, grading, top, among, unit, keep_scores, runtime.image_root
        )
        pending = experiment.pending(runs)
        console.log.info("%d of %s to do", len(pending), counted(len(runs), "run"))
        if dry_run:
            with text_output(output) as stream:
                stream.writelines(f"{console.printable(run.title)}\n" for run in pending)
            return
        failed = experiment.complete(pending, runtime)
    files = [path for run in runs if run not in failed for path in experiment.files(run)]
    if files and not shard:
        reference = (
            reference if any(run.entrant.label == reference and run not in failed for run in runs) else None
        )
        with text_output(output) as stream:
            stream.write(report.tables(files, shown, reference, Style(form), console.printable))
        report.draw(files, shown, Path(folder) / "figure.png")
    if failed:
        raise HmlcError(
            f"{counted(len(failed), 'run')} failed: {listing(run.title for run in failed)}; "
            "the same command tries only those again"
        )
