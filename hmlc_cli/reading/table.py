"""What step 2 returns: a table of cells with what its format says about them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

if TYPE_CHECKING:
    import pyarrow as pa
    from numpy.typing import NDArray

    from hmlc_cli.hierarchy.dag import Hierarchy

INVISIBLE = " \t\n\r\xa0\u202f\u2009\u3000\u200b\u200e\u200f\ufeff\x1a"
GUARDED = re.compile(r"'+[=+\-@]")  # the apostrophe keeps a spreadsheet from seeing a formula


@dataclass(frozen=True)
class Stated:
    """What a format says about its own columns, so that nothing need be guessed."""

    id: str | None = None
    labels: str | None = None
    scores: str | None = None
    classes: str | None = None  # in a long table, what each label or score is of
    text: str | None = None  # the column that --text keeps, by whatever name it asks
    ignored: tuple[str, ...] = ()  # the program's own bookkeeping
    categories: tuple[str, ...] = ()  # columns whose numbers are names
    declared: tuple[str, ...] = ()  # every class, also those that no row has
    titles: Mapping[str, str] = field(default_factory=dict)  # the names of classes given by identifier
    hierarchy: Hierarchy | None = None
    absent: Literal["unknown"] | None = None  # what a label that is left out means
    omits: bool = False  # a null number was left out of its record, whereas NaN is unknown
    row_numbers: Mapping[str, str] = field(default_factory=dict)  # the id for each of COCO's numbers
    class_numbers: Mapping[str, str] = field(default_factory=dict)
    is_numbered: bool = False  # the ids and classes are such numbers

    @classmethod
    def by_name(cls, columns: Collection[str], **more: Any) -> Stated:
        """For columns that are called by their roles."""
        roles: dict[str, Any] = {role: role for role in ("id", "labels", "scores", "text") if role in columns}
        return cls(**roles, **more)


@dataclass(frozen=True)
class Table:
    """Every row of a file that is not blank or a comment.

    Where the format does not name the columns, they are called 1, 2, ..., and any titles and header are the
    first rows. In delimited text every cell is a string, and null where its row ended early.
    """

    name: str
    cells: pa.Table
    lines: NDArray  # where each row is in the file, from 1
    unit: str = "line"  # what `lines` count
    title: str = ""  # of the format, for the line that says how the file was read
    stated: Stated = field(default_factory=Stated)
    is_named: bool = True
    delimiter: str | None = None
    overflow: pa.ChunkedArray | None = None  # if some rows are longer than most, each row's further cells
    comments: Mapping[int, list[str]] = field(default_factory=dict)  # by line, without their mark
    used: Collection[str] = ()  # the flags that have been applied

    def place(self, row: int) -> str:
        """The start of a message about one row."""
        return f"{self.name}, {self.unit} {self.lines[row]}"

    def head(self, count: int | None = None) -> list[list[str]]:
        """The first rows, or all, as text. Those of delimited text are as long as they were written."""
        rows = zip(*(column[:count].to_pylist() for column in self.cells.columns), strict=True)
        if self.delimiter is None:
            return [["" if cell is None else str(cell) for cell in row] for row in rows]
        written = [[cell for cell in row if cell is not None] for row in rows]
        if self.overflow is None:
            return written
        return [
            row + (rest or []) for row, rest in zip(written, self.overflow[:count].to_pylist(), strict=True)
        ]


def tidy(cell: str) -> str:
    """A cell without the space around it, or a `GUARDED` one's apostrophe."""
    cell = cell.strip(INVISIBLE)
    return cell[1:] if cell[:1] == "'" and GUARDED.match(cell) else cell


def strings(cells: Sequence[str | None]) -> pa.Array:
    """A column of text. `pyarrow.array` would import pandas, which takes longer than reading most files."""
    import pyarrow as pa

    data = [(cell or "").encode(errors="replace") for cell in cells]  # JSON may escape half a character
    offsets = np.cumsum([0, *map(len, data)], dtype=np.int32)
    buffers = [validity(cells), pa.py_buffer(offsets), pa.py_buffer(b"".join(data))]
    return pa.Array.from_buffers(pa.string(), len(data), buffers)


def validity(cells: Sequence[object]) -> pa.Buffer:
    """Arrow's record of which cells are not None."""
    import pyarrow as pa

    return pa.py_buffer(np.packbits(np.array([cell is not None for cell in cells], bool), bitorder="little"))


def columns_of(rows: Sequence[Sequence[str]], width: int, padding: str | None = None) -> list[pa.Array]:
    """Rows of text, none of more than `width` cells, as columns."""
    by_column: Iterable[Any] = zip_longest(range(width), *rows, fillvalue=padding)
    cells = strings(list(chain.from_iterable(column[1:] for column in by_column)))
    return [cells.slice(column * len(rows), len(rows)) for column in range(width)]


def numbered(columns: Sequence[pa.Array | pa.ChunkedArray]) -> pa.Table:
    """Columns that have no names."""
    import pyarrow as pa

    return pa.table(columns, [str(number + 1) for number in range(len(columns))])
