"""`hmlc audit`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from hmlc_cli.commands.common import console
from hmlc_cli.commands.common.images import Device
from hmlc_cli.commands.common.options import ImageRoot, Input, Output, Seed, check_inputs
from hmlc_cli.commands.common.streams import read_data, text_output
from hmlc_cli.errors import UsageError
from hmlc_cli.files import check_writable

FORMATS = {".csv": "csv", ".jsonl": "jsonl", ".html": "html", ".htm": "html"}
USUAL_PAGE_ITEMS = 500


def command(
    source: Input = "-",
    output: Output = "-",
    kind: Annotated[
        Literal["wrong", "missing", "all", "predicted"] | None,
        typer.Option(
            help="Labels that are wrong, labels that were forgotten, or all of those; or the predictions for "
            "rows with no label. Default: all, or predicted if the file has scores and no labels."
        ),
    ] = None,
    top: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help=f"The first N. Default: all, or {USUAL_PAGE_ITEMS} on a page."),
    ] = None,
    scores: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="Any model's scores, as for `hmlc score`, for rows that it did not learn from.",
        ),
    ] = None,
    format_: Annotated[
        Literal["tsv", "csv", "jsonl", "html"] | None,
        typer.Option(
            "--format", help="html is a page for a reviewer. Default: by the output's name, or tsv."
        ),
    ] = None,
    image_root: ImageRoot = None,
    device: Device = "auto",
    seed: Seed = 0,
) -> None:
    """List the labels that are probably wrong or forgotten, the surest first.

    Each label of a data file is judged by the row's features, text, image or place in a network, and by its
    other labels, as learned from the other rows. The table starts with id, class, kind and probability: the
    chance that the given label is mistaken. One mistake is one line, without the ancestors that it implies.
    Test rows and rows with no label are left out.

    For a file of predictions it lists the model's answers instead, the least sure rows first.

    The page works from a file, with no network. A reviewer answers there, names the right class where one is
    wrong, and saves the answers for `hmlc amend`.

    Examples:
      hmlc example digits -o digits.h5
      hmlc audit digits.h5 --top 200 -o review.html
      hmlc cross-validate digits.h5 --method linear | hmlc audit --kind wrong --top 5
    """
    check_inputs(source, scores)
    check_writable(output)
    form = format_ or FORMATS.get(Path(output).suffix.lower(), "tsv")
    if form == "html" and output == "-" and sys.stdout.isatty():
        raise UsageError("will not write a page to a terminal; give -o review.html")
    if Path(output).suffix in (".h5", ".hdf5"):
        raise UsageError(
            f"audit writes a table or a page, not a data file such as {output}; give -o review.html"
        )
    from hmlc_cli.curation.audit import audit
    from hmlc_cli.curation.page import write_page
    from hmlc_cli.curation.tables import findings_table
    from hmlc_cli.learners.contract import Runtime
    from hmlc_cli.workflows.other_scores import Scores
    from hmlc_cli.writing import delimited, jsonl

    runtime = Runtime(device, image_root=image_root, stages=console.progress)
    top = top or (USUAL_PAGE_ITEMS if form == "html" else None)
    with read_data(source) as data:
        given = Scores.read(scores, data) if scores else None
        findings = audit(data, kind, top, given, seed, runtime, with_offers=form == "html")
        with text_output(output) as text:
            escape = console.printable if text.isatty() else None
            if form == "html":
                write_page(text, data, findings, runtime)
            elif form == "jsonl":
                jsonl.write(findings_table(data, findings), text, escape)
            else:
                delimited.write(findings_table(data, findings), text, escape, "," if form == "csv" else "\t")
