"""Matrices and pairs as TSV, CSV, JSON Lines and NumPy files that `formats.read` reads back unchanged."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, BinaryIO, TextIO

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import POSITIVE, UNKNOWN
from hmlc_cli.data.lazy import is_sparse
from hmlc_cli.data.sparse import dense
from hmlc_cli.formats.binary.arrays import check_array
from hmlc_cli.reading.named import NamedMatrix
from hmlc_cli.writing.select import Pairs, blocks

PAIR_HEADERS = {
    "scores": ("class", "score"),
    "labels": ("class", "label"),
    "features": ("feature", "value"),
}
MEANINGS = ("negative", "unknown")
_FORMULA = re.compile(r"'*[=+\-@]")
_PLAIN_NUMBER = re.compile(r"-\d+(\.\d+)?")
_JSON_WORDS = {"nan": "null", "inf": "1e999", "-inf": "-1e999"}


def axes(matrix: NamedMatrix) -> list[list[str]]:
    """The names of the rows and of the columns, or else their numbers."""
    given = zip((matrix.ids, matrix.names), matrix.shape, strict=True)
    return [[str(name) for name in names or range(length)] for names, length in given]


def pair_header(role: str, with_given: bool, titles: Sequence[str] | None) -> tuple[str, ...]:
    return ("id", *PAIR_HEADERS[role], *["given"] * with_given, *["class_name"] * bool(titles))


class TextWriter:
    """Writes "tsv", "csv" or "jsonl". `escape` makes a name safe for a terminal, if that is where it goes."""

    def __init__(self, stream: TextIO, form: str, escape: Callable[[str], str] | None = None) -> None:
        self.stream, self.form, self.escape = stream, form, escape
        self.is_json = form == "jsonl"
        self.delimiter = "\t" if form == "tsv" else ","

    def wide(self, matrix: NamedMatrix, role: str) -> None:
        """A line for each row, with a value for every class. As JSON, decisions are lists of classes."""
        if self.is_json and role == "decisions":
            return self._label_lists(matrix)
        ids, names = self._axes(matrix)
        template = self.delimiter.join(["%s"] * (1 + len(names))) + "\n"
        if self.is_json:
            members = ", ".join(f"{name.replace('%', '%%')}: %s" for name in names)
            template = f'{{"id": %s, "{role}": {{{members}}}}}\n'
        else:
            self.stream.write(template % ("id", *names))
        for start, block in blocks(matrix):
            cells, width = self._numbers(block.ravel()), len(names)
            rows = ((ids[start + i], *cells[i * width : (i + 1) * width]) for i in range(len(block)))
            self.stream.write("".join(template % row for row in rows))

    def long(
        self,
        matrix: NamedMatrix,
        pairs: Iterable[Pairs],
        role: str,
        with_given: bool,
        titles: Sequence[str] | None,
    ) -> None:
        """A line for each pair."""
        ids, names = (np.array(axis, dtype=object) for axis in self._axes(matrix))
        meanings, named = (
            np.array(list(map(self.name, texts)), object) for texts in (MEANINGS, titles or ())
        )
        header = pair_header(role, with_given, titles)
        template = self.delimiter.join(["%s"] * len(header)) + "\n"
        if self.is_json:
            template = "{" + ", ".join(f'"{key}": %s' for key in header) + "}\n"
        else:
            self.stream.write(template % header)
        for some in pairs:
            columns = [ids[some.rows], names[some.columns], self._numbers(some.values)]
            columns += [] if some.given is None else [meanings[some.given]]
            columns += [named[some.columns]] if titles else []
            self.stream.write("".join(template % line for line in zip(*columns, strict=True)))

    def names(self, columns: dict[str, Sequence[str]]) -> None:
        """Columns of text under their headers. As JSON, one column is a list."""
        lines = zip(*(map(self.name, column) for column in columns.values()), strict=True)
        if not self.is_json:
            self.stream.writelines(self.delimiter.join(line) + "\n" for line in (columns, *lines))
        elif len(columns) == 1:
            self.stream.write("[" + ", ".join(name for (name,) in lines) + "]\n")
        else:
            template = "{" + ", ".join(f'"{key}": %s' for key in columns) + "}\n"
            self.stream.writelines(template % line for line in lines)

    def _label_lists(self, labels: NamedMatrix) -> None:
        """JSON Lines of each row's positive classes, or null for a row that is unknown."""
        ids, names = self._axes(labels)
        for row_id, row in zip(ids, (row for _, block in blocks(labels) for row in block), strict=True):
            listed = "[" + ", ".join(names[c] for c in np.flatnonzero(row == POSITIVE)) + "]"
            self.stream.write(f'{{"id": {row_id}, "labels": {"null" if UNKNOWN in row[:1] else listed}}}\n')

    def _axes(self, matrix: NamedMatrix) -> list[list[str]]:
        return [list(map(self.name, axis)) for axis in axes(matrix)]

    def name(self, name: str) -> str:
        if self.is_json:
            return json.dumps(name, ensure_ascii=self.escape is not None).replace("\x7f", "\\u007f")
        if _FORMULA.match(name.lstrip()) and not _PLAIN_NUMBER.fullmatch(name):
            name = f"'{name.lstrip()}"  # a spreadsheet would run it; `formats.table.tidy` undoes this
        if self.escape:
            name = self.escape(name)
        # Excel splits a CSV file at semicolons in half the world.
        marks = '"\n\r\t' + ",;" * (self.delimiter == ",")
        return '"' + name.replace('"', '""') + '"' if any(mark in name for mark in marks) else name

    def _numbers(self, values: NDArray) -> list[str]:
        if values.dtype == np.int8:
            return np.array(["0", "1", "null" if self.is_json else "NA"], dtype=object)[values].tolist()
        if values.dtype == np.float32:
            cells = ("%.9g " * len(values) % tuple(_shortened(values).tolist())).split()
        else:
            cells = list(map(repr, values.astype(np.float64).tolist()))
        if self.is_json and not np.isfinite(values).all():
            return [_JSON_WORDS.get(cell, cell) for cell in cells]
        return cells


def _shortened(values: NDArray[np.float32]) -> NDArray[np.float64]:
    """Each value rounded to the fewest digits that still give the same float32: 0.7, not 0.699999988."""
    with np.errstate(all="ignore"):
        exact = values.astype(np.float64)
        result = exact.copy()
        scale = 10.0 ** (7 - np.floor(np.log10(np.abs(exact))))
        for _ in range(3):  # 8, 7 and 6 digits; %g drops the zeros that end anything shorter
            rounded = np.rint(exact * scale) / scale
            np.copyto(result, rounded, where=rounded.astype(np.float32) == values)
            scale /= 10
    return result


def write_array(matrix: NamedMatrix, role: str, form: str, stream: BinaryIO) -> None:
    """An "npy" of the values, or an "npz" that also has their names. Unknown labels are NaN."""
    values: Any = (
        dense(matrix.values[:], f"{matrix.source}: a dense array")
        if is_sparse(matrix.values)
        else matrix.values
    )
    if not isinstance(values, np.ndarray):
        check_array(values.shape, values.dtype, f"{matrix.source}: the features as a dense array")
        values = values.toarray()
    if role == "labels" and (values == UNKNOWN).any():  # -1 would be ambiguous
        values = np.where(values == UNKNOWN, np.float32("nan"), values)
    if form == "npy":
        np.lib.format.write_array(stream, values, allow_pickle=False)
        return
    np.savez(stream, **{role: values}, **_name_arrays(matrix, role))


def write_sparse(matrix: NamedMatrix, role: str, stream: BinaryIO) -> None:
    """What `scipy.sparse.save_npz` writes, with the names beside it."""
    stored = matrix.values[:].stored
    values = (
        np.where(stored.data == UNKNOWN, np.float32("nan"), stored.data) if role == "labels" else stored.data
    )
    parts = {"format": b"csr", "shape": stored.shape, "indices": stored.indices, "indptr": stored.indptr}
    np.savez(stream, data=values, **parts, **_name_arrays(matrix, role))


def _name_arrays(matrix: NamedMatrix, role: str) -> dict[str, Any]:
    names = {"ids": matrix.ids, "feature_names" if role == "features" else "classes": matrix.names}
    return {key: np.array(value, str) for key, value in names.items() if value}
