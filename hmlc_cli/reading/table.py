"""What step 2 returns: a table of cells with what its format says about them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, zip_longest
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from hmlc_cli.reading.words import JOINT

if TYPE_CHECKING:
    import pyarrow as pa
    from numpy.typing import NDArray

    from hmlc_cli.hierarchy.dag import Hierarchy

INVISIBLE = " \t\n\r\xa0\u202f\u2009\u3000\u200b\u200e\u200f\ufeff\x1a"
GUARDED = re.compile(r"'+[=+\-@]")  # the apostrophe keeps a spreadsheet from seeing a formula
_SAMPLE_ROWS, _LEAST_SAMPLE_ROWS, _SAMPLE_CELLS = 200, 24, 50_000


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

    Where the format does not name the columns, they are called 1, 2, ..., any titles and header are the first
    rows, and every cell is a string. It is null where its row ended early, and a row that runs on past the
    last column has all its further cells in that one, joined by `JOINT`.
    """

    name: str
    cells: pa.Table
    lines: NDArray  # where each row is in the file, from 1
    unit: str = "line"  # what `lines` count
    title: str = ""  # of the format, for the line that says how the file was read
    stated: Stated = field(default_factory=Stated)
    delimiter: str | None = None  # None if the format names the columns
    comments: Mapping[int, list[str]] = field(default_factory=dict)  # by line, without their mark
    used: Collection[str] = ()  # the flags that have been applied

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def width(self) -> int:
        return self.cells.num_columns

    @property
    def is_named(self) -> bool:
        return self.delimiter is None

    @property
    def sample_size(self) -> int:
        """How many rows the rules look at."""
        return min(_SAMPLE_ROWS, max(_LEAST_SAMPLE_ROWS, _SAMPLE_CELLS // max(self.width, 1)))

    @cached_property
    def runs_on(self) -> NDArray[np.bool_]:
        """The rows that have more cells than there are columns."""
        import pyarrow.compute as pc

        if self.is_named:
            return np.zeros(len(self), bool)
        return as_array(pc.match_substring(self.cells[self.width - 1], JOINT)) == 1

    @property
    def is_ragged(self) -> bool:
        return not self.is_named and bool(self.runs_on.any() or self.cells[self.width - 1].null_count)

    def place(self, row: int) -> str:
        """The start of a message about one row."""
        return f"{self.name}, {self.unit} {self.lines[row]}"

    def head(self, count: int | None = None) -> list[list[str]]:
        """The first rows, or all, as text. Those of delimited text are as long as they were written."""
        rows = zip(*(column[:count].to_pylist() for column in self.cells.columns), strict=True)
        if self.is_named:
            return [["" if cell is None else str(cell) for cell in row] for row in rows]
        return [JOINT.join(cell for cell in row if cell is not None).split(JOINT) for row in rows]

    def part(self, *runs: slice) -> Table:
        """Some runs of rows."""
        import pyarrow as pa

        cells = pa.concat_tables([self.cells[run] for run in runs])
        return replace(self, cells=cells, lines=np.concatenate([self.lines[run] for run in runs]))

    def resized(self, width: int) -> Table:
        """The same rows of text in so many columns."""
        if width == self.width:
            return self
        kept = max(0, min(width, self.width) - 2)
        ends = replace(self, cells=self.cells.select(range(kept, self.width))).head()
        return replace(self, cells=numbered([*self.cells.columns[:kept], *columns_of(ends, width - kept)]))


def tidy(cell: str) -> str:
    """A cell without the space around it, or a `GUARDED` one's apostrophe."""
    cell = cell.strip(INVISIBLE).replace(JOINT, " ")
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


def as_array(cells: pa.Array | pa.ChunkedArray) -> NDArray[np.float64]:
    """Arrow's numbers as NumPy's, with NaN for null. `to_numpy` would import pandas."""
    import pyarrow as pa

    values = cells.cast(pa.float64(), safe=False)
    if not len(values):
        return np.empty(0)
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    return np.asarray(pa.record_batch([values], ["values"]).to_tensor(null_to_nan=True)).ravel()


def columns_of(rows: Sequence[list[str]], width: int, padding: str | None = None) -> list[pa.Array]:
    """Rows of text as so many columns."""
    last = width - 1
    rows = [[*row[:last], JOINT.join(row[last:]).rstrip(JOINT)] if row[width:] else row for row in rows]
    by_column: Iterable[Any] = zip_longest(range(width), *rows, fillvalue=padding)
    cells = strings(list(chain.from_iterable(column[1:] for column in by_column)))
    return [cells.slice(column * len(rows), len(rows)) for column in range(width)]


def numbered(columns: Sequence[pa.Array | pa.ChunkedArray]) -> pa.Table:
    """Columns that have no names."""
    import pyarrow as pa

    return pa.table(columns, [str(number + 1) for number in range(len(columns))])
