"""`hmlc compare`."""

from typing import Annotated, Literal

import typer

from hmlc_cli.commands.common import console
from hmlc_cli.commands.common.options import Output, parse_pairs, split_commas
from hmlc_cli.commands.common.results import write_json, write_tsv
from hmlc_cli.commands.common.streams import text_output
from hmlc_cli.errors import UsageError


def command(
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FILES", help="Results of `hmlc score`, as JSON or TSV; - or nothing is stdin."
        ),
    ] = None,
    output: Output = "-",
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TAG,TAG", help="The tags to group by. Default: all but seed, run, fold, rep(eat), trial."
        ),
    ] = None,
    reference: Annotated[
        list[str] | None,
        typer.Option(metavar="TAG=VALUE", help="Add the change against these runs, and a paired test."),
    ] = None,
    metrics: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B", help="Such as ap, leaf.auprc, level:2.ap, namespace:NAME.fmax or baseline.ap."
        ),
    ] = None,
    pair: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TAG,TAG", help="The tags that pair runs. Default: those that vary within both groups."
        ),
    ] = None,
    test: Annotated[Literal["t", "wilcoxon"], typer.Option(help="The paired test.")] = "t",
    form: Annotated[
        Literal["table", "tsv", "markdown", "latex", "json"], typer.Option("--format", help="The layout.")
    ] = "table",
    columns: Annotated[
        str | None, typer.Option(metavar="TAG", help="Lay this tag's values across the table.")
    ] = None,
    digits: Annotated[
        int | None,
        typer.Option(min=0, max=15, metavar="N", help="Decimals. Default: 4, or 2 with --percent."),
    ] = None,
    percent: Annotated[bool, typer.Option("--percent", help="Show fractions in percent.")] = False,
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
    from hmlc_cli.workflows.comparing.layout import Style, as_json, table, tsv_rows
    from hmlc_cli.workflows.comparing.results import read_runs
    from hmlc_cli.workflows.comparing.summary import summarise

    if form in ("tsv", "json") and (columns or percent or digits is not None):
        raise UsageError(f"--columns, --digits and --percent shape a table for readers, not --format {form}")
    grouping = split_commas(by)
    if columns and grouping:
        grouping.append(columns)
    runs, against = read_runs(files or ["-"]), parse_pairs(reference, "--reference")
    summary = summarise(runs, grouping, split_commas(metrics), against, split_commas(pair), test)
    if any(run.has_copies for run in runs) and "without_copies" not in "".join(summary.metrics):
        name = summary.metrics[0]
        console.log.info("some graded rows copy training rows; see --metrics without_copies.%s", name)
    with text_output(output) as stream:
        if form == "json":
            write_json(stream, as_json(summary))
        elif form == "tsv":
            write_tsv(stream, tsv_rows(summary))
        else:
            stream.write(table(summary, Style(form, columns, digits, percent), console.printable))
