"""`hmlc export`."""

import gzip
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import Annotated, Literal, TextIO

import typer

from hmlc_cli.commands.common.console import printable
from hmlc_cli.commands.common.options import Input, Output, finite
from hmlc_cli.commands.common.streams import check_binary_output, read_data, text_output
from hmlc_cli.errors import HmlcError, UsageError
from hmlc_cli.files import atomic_output

FORMATS = ("tsv", "csv", "jsonl", "npy", "npz")


def command(
    source: Input = "-",
    output: Output = "-",
    what: Annotated[
        Literal["scores", "labels", "truth", "features", "ids", "classes", "hierarchy"] | None,
        typer.Option(help="Default: scores if there are any, else labels."),
    ] = None,
    format_: Annotated[
        Literal["tsv", "csv", "jsonl", "npy", "npz"] | None,
        typer.Option("--format", help="Default: from the output's extension, else tsv."),
    ] = None,
    rows: Annotated[Literal["all", "train", "val", "test"], typer.Option(help="The rows to write.")] = "all",
    long: Annotated[bool, typer.Option("--long", help="One line for each row and class.")] = False,
    top: Annotated[
        int | None, typer.Option(min=1, metavar="K", help="Each row's K best classes, one a line.")
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(metavar="T", callback=finite, help="Labels: 1 where the score is at least T."),
    ] = None,
    new: Annotated[
        bool, typer.Option("--new", help="Only predicted labels that /labels lacks, the surest first.")
    ] = False,
    leaves: Annotated[bool, typer.Option("--leaves", help="Only the classes that have no child.")] = False,
) -> None:
    """Write scores, labels or features as TSV, CSV, JSON Lines or NumPy arrays.

    `hmlc import` and `hmlc score` read the result back to the same values and names. An unknown label is NA
    in a table, null in JSON and NaN in an array. An output that ends in .gz is compressed. The hierarchy, of
    a data file or a model, is written as YAML.

    With --long, --top or --new, each line is an id, a class and a score, and --threshold leaves out the lower
    ones. --new is for reviewing annotations: it adds whether the label was given as negative or unknown. A
    parent scores at least what its children do, so --top is mostly wanted with --leaves.

    Examples:
      hmlc example digits | hmlc export --what labels -o labels.csv
      hmlc example digits | hmlc mask --missing 0.6 | hmlc knn-graph | hmlc solve-mlmg | hmlc export --new
    """
    suffix = PurePath(output.lower().removesuffix(".gz")).suffix[1:]
    form = format_ or (suffix if suffix in FORMATS else "tsv")
    is_array = form in ("npy", "npz")
    ranks = new or top is not None or threshold is not None
    if format_ is None and suffix in ("xlsx", "h5", "mat", "json", "parquet", "bz2", "xz", "zip"):
        raise UsageError(f"{output}: export does not write .{suffix}; use .tsv, .csv, .jsonl or .npy")
    if ranks and what not in (None, "scores"):
        raise UsageError(f"--top, --threshold and --new choose among scores, not {what}")
    if leaves and what in ("features", "ids", "hierarchy"):
        raise UsageError(f"--leaves chooses among classes, not {what}")
    if is_array and (long or new or what in ("ids", "classes", "hierarchy") or output.endswith(".gz")):
        raise UsageError(f"{form} holds one plain matrix; for this, use --format tsv, csv or jsonl")
    if is_array:
        check_binary_output(output)
    escape = printable if output == "-" and sys.stdout.isatty() else None
    if what == "hierarchy":
        text = _hierarchy_text(source)
        with _text_stream(output) as stream:
            stream.write("\n".join(map(escape, text.split("\n"))) if escape else text)
        return

    from hmlc_cli.formats.exporting.export import Selection, export_array, export_text
    from hmlc_cli.formats.exporting.write import TextWriter

    with read_data(source) as data:
        chosen = what or ("scores" if ranks or data.has("scores") else "labels")
        selection = Selection(chosen, rows, long, top, threshold, new, leaves)
        if is_array:
            with atomic_output(output) as file:
                export_array(data, selection, form, file)
        else:
            with _text_stream(output) as stream:
                export_text(data, selection, TextWriter(stream, form, escape))


@contextmanager
def _text_stream(output: str) -> Iterator[TextIO]:
    if not output.lower().endswith(".gz"):
        with text_output(output) as stream:
            yield stream
        return
    with (
        atomic_output(output) as file,
        gzip.GzipFile("", "wb", compresslevel=4, fileobj=file, mtime=0) as packed,
        io.TextIOWrapper(packed, encoding="utf-8", newline="") as text,
    ):
        yield text


def _hierarchy_text(source: str) -> str:
    from hmlc_cli.data.container import Container
    from hmlc_cli.hierarchy.dag import Hierarchy
    from hmlc_cli.hierarchy.document import dump_hierarchy

    with Container.open(source) as file:
        if file.has("hierarchy/yaml"):
            return file.read_strings("hierarchy/yaml")[0]
        if not file.has("hierarchy/edges"):
            raise HmlcError(f"{file.name} has no hierarchy; attach one with --hierarchy on `hmlc import`")
        return dump_hierarchy(Hierarchy(file.read_strings("classes"), file.read("hierarchy/edges")))
