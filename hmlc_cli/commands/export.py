"""`hmlc export`."""

import gzip
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import PurePath
from typing import Literal, TextIO, get_args

from hmlc_cli.commands.common.console import printable
from hmlc_cli.commands.common.options import Input, Output, option
from hmlc_cli.commands.common.streams import check_binary_output, read_data, text_output
from hmlc_cli.data.codes import RowChoice
from hmlc_cli.errors import HmlcError, UsageError
from hmlc_cli.files import atomic_output

Format = Literal["tsv", "csv", "jsonl", "npy", "npz", "parquet", "cafa", "onnx"]
What = Literal["scores", "labels", "truth", "features", "ids", "classes", "hierarchy"]

_RANKING = ("--top", "--threshold", "--new", "--decided")  # choose among scores
_OF_CLASSES = (*_RANKING, "--leaves", "--assigned", "--names")
_NO_MATRIX = ("--what ids", "--what classes", "--what hierarchy")
_ANY_PART = [f"--what {what}" for what in get_args(What)]
_CLASHES = {
    **dict.fromkeys(("--what labels", "--what truth"), _RANKING),
    **dict.fromkeys(("--what features", "--what ids", "--what hierarchy"), _OF_CLASSES),
    **dict.fromkeys(("--format npy", "--format npz"), ("--long", "--new", "--names", ".gz", *_NO_MATRIX)),
    "--what classes": (*_RANKING, "--assigned"),
    "--decided": ("--threshold",),
    "--format parquet": (".gz", "--what hierarchy"),
    "--format cafa": ("--names", "--what features", *_NO_MATRIX),
    "--format onnx": (*_OF_CLASSES, *_ANY_PART, "--long", "--rows", ".gz"),
}


@dataclass(frozen=True)
class Choice:
    """Which cells to write. Each field is one of `Export`."""

    rows: RowChoice = option("all", "The rows to write.")
    long: bool = option(False, "One line for each row and class.")
    top: int | None = option(None, "Each row's K best classes, one a line.", "K", min=1)
    threshold: float | None = option(None, "Labels: 1 where the score is at least T.", "T")
    new: bool = option(False, "Only predicted labels that /labels lacks, the surest first.")
    leaves: bool = option(False, "Only the classes that have no child.")
    assigned: bool = option(False, "Only the most specific classes, and no ancestor that they imply.")
    decided: bool = option(False, "Each row's answers, by the rule stored with the scores.")
    names: bool = option(False, "Add each class's name beside its code.")


def command(
    source: Input = "-",
    output: Output = "-",
    what: What | None = option(None, "Default: scores if there are any, else labels."),
    format_: Format | None = option(None, "Default: from the output's extension, else tsv."),
    *,
    choice: Choice,
) -> None:
    """Write scores, labels or features as TSV, CSV, JSON Lines, Parquet, NumPy arrays or for CAFA.

    `hmlc import` and `hmlc score` read the result back to the same values and names. An unknown label is NA
    in a table, null in JSON and Parquet, and NaN in an array. Text to a name that ends in .gz is compressed.
    The hierarchy, of a data file or a model, is written as YAML, and a MAPLE model as ONNX.

    With --long, --top, --new, --assigned, --decided or --names, each line is an id, a class and a score, and
    --threshold leaves out the lower ones. --decided gives the answers of the model's own rule, and an empty
    class for a row that gets none. --new is for reviewing annotations: it adds whether the label was
    given as negative or unknown. A parent scores at least what its children do, so --top is mostly wanted
    with --assigned or --leaves.

    Examples:
      hmlc example digits | hmlc export --what labels -o labels.csv
      hmlc example digits | hmlc mask --missing 0.6 | hmlc knn-graph | hmlc solve-mlmg -o solved.h5
      hmlc export solved.h5 --new -o suggestions.tsv
      hmlc export solved.h5 --assigned --top 3 -o best.parquet
    """
    suffix = PurePath(output.lower().removesuffix(".gz")).suffix[1:]
    form = format_ or (suffix if suffix in get_args(Format) else "tsv")
    if format_ is None and suffix in ("xlsx", "h5", "mat", "json", "bz2", "xz", "zip"):
        raise UsageError(f"export does not write .{suffix}; use .tsv, .csv, .jsonl, .parquet or .npy")
    flags = asdict(choice) | {"rows": choice.rows != "all", "threshold": choice.threshold is not None}
    given = {f"--{name}" for name, value in flags.items() if value}
    given |= {f"--what {what}", f"--format {form}", PurePath(output.lower()).suffix}
    for flag in sorted(given & _CLASHES.keys()):
        if clash := [other for other in _CLASHES[flag] if other in given]:
            raise UsageError(f"{flag} does not go with {clash[0]}; drop one of them")
    if is_binary := form in ("npy", "npz", "parquet", "onnx"):
        check_binary_output(output)
    if form == "onnx":
        return _write_onnx(source, output)
    escape = printable if output == "-" and sys.stdout.isatty() else None
    if what == "hierarchy":
        text = _hierarchy_text(source)
        with _text_stream(output) as stream:
            stream.write("\n".join(map(escape, text.split("\n"))) if escape else text)
        return

    from hmlc_cli.writing import arrays, cafa, delimited, jsonl
    from hmlc_cli.writing.export import Export

    with read_data(source) as data:
        chosen = what or ("scores" if given.intersection(_RANKING) or data.has("scores") else "labels")
        export = Export(data, chosen, **asdict(choice))
        if form == "parquet":
            from hmlc_cli.writing import parquet

            with atomic_output(output) as file:
                parquet.write(export.table(), file)
        elif is_binary:
            with atomic_output(output) as file:
                (arrays.write_npy if form == "npy" else arrays.write_npz)(export.wide(), file)
        else:
            with _text_stream(output) as stream:
                if form == "cafa":
                    cafa.write(export.lines(predictions=True), stream, escape)
                elif form == "jsonl":
                    jsonl.write(export.table(), stream, escape)
                else:
                    delimited.write(export.table(), stream, escape, "," if form == "csv" else "\t")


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


def _write_onnx(source: str, output: str) -> None:
    from hmlc_cli.data.modelfile import ModelFile
    from hmlc_cli.maple.launch.devices import require_extra

    with ModelFile.open(source) as model:
        require_extra()
        from hmlc_cli.maple.onnx import export_onnx

        with atomic_output(output) as file:
            file.write(export_onnx(model))


def _hierarchy_text(source: str) -> str:
    from hmlc_cli.data.classes import ClassFile
    from hmlc_cli.hierarchy.document import dump_hierarchy

    with ClassFile.open(source) as file:
        if not file.has("hierarchy"):
            raise HmlcError(f"{file.name} has no hierarchy; attach one with --hierarchy on `hmlc import`")
        return dump_hierarchy(file.hierarchy())
