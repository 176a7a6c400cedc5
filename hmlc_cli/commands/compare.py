"""`hmlc compare`."""

from typing import Literal

from hmlc_cli.commands.common import console
from hmlc_cli.commands.common.options import Output, argument, option, parse_pairs
from hmlc_cli.commands.common.results import write_result
from hmlc_cli.errors import UsageError
from hmlc_cli.settings import split_commas


def command(
    files: list[str] = argument(["-"], "Results of `hmlc score`, as JSON or TSV; nothing is stdin.", "FILES"),
    output: Output = "-",
    by: list[str] = option(
        [], "Group by these. Default: all but seed, run, fold, rep(eat), trial.", "TAG,TAG"
    ),
    reference: list[str] = option([], "Add the change against these runs, and a paired test.", "TAG=VALUE"),
    metrics: list[str] = option(
        [], "Such as leaf.ap, level:2.ap, namespace:NAME.fmax or baseline.ap.", "A,B"
    ),
    pair: list[str] = option([], "Pair runs by these. Default: those that vary in both groups.", "TAG,TAG"),
    test: Literal["t", "wilcoxon"] = option("t", "The paired test."),
    format_: Literal["table", "tsv", "markdown", "latex", "json"] = option("table", "The layout."),
    columns: str | None = option(None, "Lay this tag's values across the table.", "TAG"),
    digits: int | None = option(None, "Decimals. Default: 4, or 2 with --percent.", "N", min=0, max=15),
    percent: bool = option(False, "Show fractions in percent."),
) -> None:
    """Summarise many score results: mean, spread and paired differences.

    Results are grouped by the tags that `hmlc score --tag` gave them, and a file may hold any number of them.
    With --reference, each group is set against the one that differs from it only in that tag. The tag `file`
    is each result's file name.

    Examples:
      hmlc example digits | hmlc knn-graph -o graph.h5
      for seed in 1 2 3; do for beta in 1 10; do
        hmlc mask graph.h5 --missing 0.8 --seed $seed | hmlc solve-mlmg --beta $beta |
          hmlc score --format json --tag beta=$beta --tag seed=$seed
      done; done > runs.jsonl
      hmlc compare runs.jsonl --by beta --reference beta=1 --metrics ap,leaf.auprc
    """
    from hmlc_cli.workflows.comparing.layout import as_json, table, tsv_rows
    from hmlc_cli.workflows.comparing.results import read_runs
    from hmlc_cli.workflows.comparing.summary import Summary

    if format_ in ("tsv", "json") and (columns or percent or digits is not None):
        raise UsageError(f"--columns, --digits and --percent shape a table, not --format {format_}")
    grouping = split_commas([*by, columns] if by and columns else by)
    runs, against = read_runs(files), parse_pairs(reference, "--reference")
    summary = Summary(runs, grouping, split_commas(metrics), against, split_commas(pair), test)
    if any(run.has_copies for run in runs) and "without_copies" not in "".join(summary.metrics):
        name = summary.metrics[0]
        console.log.info("some graded rows copy training rows; see --metrics without_copies.%s", name)
    if format_ in ("tsv", "json"):
        write_result(output, as_json(summary) if format_ == "json" else tsv_rows(summary))
    else:
        write_result(output, table(summary, console.printable, format_, columns, digits, percent))
