"""`hmlc audit`."""

import sys
from pathlib import Path
from typing import Literal

from hmlc_cli.commands.common import console
from hmlc_cli.commands.common.images import Device
from hmlc_cli.commands.common.options import ImageRoot, Input, Output, Seed, option
from hmlc_cli.commands.common.streams import read_data, text_output
from hmlc_cli.errors import UsageError

FORMATS = {".csv": "csv", ".jsonl": "jsonl", ".html": "html", ".htm": "html"}
USUAL_PAGE_ITEMS = 500


def command(
    source: Input = "-",
    output: Output = "-",
    kind: Literal["wrong", "missing", "all", "predicted"] | None = option(
        None,
        "Labels that are wrong, labels that were forgotten, or all of those; or the predictions for "
        "rows with no label. Default: all, or predicted if the file has scores and no labels.",
    ),
    top: int | None = option(
        None, f"The first N. Default: all, or {USUAL_PAGE_ITEMS} on a page.", "N", min=1
    ),
    scores: str | None = option(None, "Any model's scores, for rows that it did not learn from.", "FILE"),
    format_: Literal["tsv", "csv", "jsonl", "html"] | None = option(
        None, "html is a page for a reviewer. Default: by the output's name, or tsv."
    ),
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
    form = format_ or FORMATS.get(Path(output).suffix.lower(), "tsv")
    if form == "html" and output == "-" and sys.stdout.isatty():
        raise UsageError("will not write a page to a terminal; give -o review.html")
    if Path(output).suffix in (".h5", ".hdf5"):
        raise UsageError(f"audit writes a table or a page, not a data file such as {output}")
    from hmlc_cli.curation.audit import audit
    from hmlc_cli.curation.page import write_page
    from hmlc_cli.learners.contract import Runtime
    from hmlc_cli.workflows.other_scores import Scores
    from hmlc_cli.writing import delimited, jsonl

    runtime = Runtime(device, image_root=image_root)
    top = top or (USUAL_PAGE_ITEMS if form == "html" else None)
    with read_data(source) as data:
        given = Scores.read(scores, data) if scores else None
        findings = audit(data, kind, top, given, seed, runtime, with_offers=form == "html")
        with text_output(output) as text:
            escape = console.printable if text.isatty() else None
            if form == "html":
                write_page(text, data, findings, image_root)
            elif form == "jsonl":
                jsonl.write(findings.table(data), text, escape)
            else:
                delimited.write(findings.table(data), text, escape, "," if form == "csv" else "\t")
