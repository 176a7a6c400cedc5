"""What step 3 returns: a table's rows of data, its layout, and each column's role."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from typing import Literal

from hmlc_cli.data.columns import Columns
from hmlc_cli.errors import counted
from hmlc_cli.reading.table import Table
from hmlc_cli.reading.words import JOINT, Words, texts

Layout = Literal["wide", "long", "list", "levels", "pairs", "vectors"]

ROLES = ("id", "classes", "values", "features", "text", "images", "split", "ignored", "dropped")
_LAYOUTS = {
    "wide": "a wide table",
    "long": "a long table",
    "list": "a list of classes for each row",
    "levels": "a column for each level",
    "pairs": "class:value pairs for each row",
    "vectors": "a value for every class in one cell",
}


@dataclass(frozen=True)
class Body:
    """A table without its titles and its header."""

    table: Table
    header: list[str] | None
    first_line: int = 1  # where a list without ids has its first row, which may be blank
    decimal: str | None = None
    _words: dict[int, Words] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return self.table.cells.num_rows

    @cached_property
    def width(self) -> int:
        return len(self.header) if self.header else self.table.cells.num_columns

    @cached_property
    def rest(self) -> list[str] | None:
        """The cells of each row that run on past the last column, as one text; None if no row has any."""
        columns = self.table.cells.columns[self.width :]
        columns += [] if self.table.overflow is None else [self.table.overflow]
        rows = zip(*(texts(column, "") for column in columns), strict=True)
        rest = [JOINT.join(filter(None, cells)) for cells in rows]
        return rest if any(rest) else None

    def words(self, column: int) -> Words:
        if column not in self._words:
            self._words[column] = Words.of_column(self.table.cells[column])
        return self._words[column]

    def joined(self, columns: Sequence[int], rows: slice = slice(None)) -> Words:
        """Some cells of each row as one text, with any that run on from them."""
        rest = self.rest if self.rest and self.width - 1 in columns else []
        if len(columns) == 1 and not rest and rows == slice(None):
            return self.words(columns[0])
        cells = zip_longest(*(texts(self.table.cells[column][rows]) for column in columns), rest[rows])
        return Words.of(JOINT.join(filter(None, row)) for row in cells)

    def name(self, column: int) -> str:
        return (self.header and self.header[column]) or str(column + 1)

    def place(self, row: int, column: int) -> str:
        """The start of a message about one cell."""
        name = repr(self.header[column]) if self.header and self.header[column] else column + 1
        return f"{self.table.place(row)}, column {name}"


@dataclass(frozen=True)
class Description:
    """The layout, how to read the cells, and the columns that have each of the `ROLES`, by position."""

    body: Body
    layout: Layout | None  # of the labels or scores, if there are any
    columns: Columns  # what the features and the text mean
    separator: str | None  # between the classes in one cell
    whole_names: frozenset[str]  # cells that are one class, whatever they look like
    used: Set[str]  # the flags that applied
    id: Sequence[int]
    split: Sequence[int]
    classes: Sequence[int]  # what the values are of; then those classes' names
    values: Sequence[int]  # the labels or scores
    features: Sequence[int]
    text: Sequence[int]
    images: Sequence[int]
    ignored: Sequence[int]  # by the rules
    dropped: Sequence[int]  # by a flag or the format

    def told(self, role: str) -> str:
        """The description in words."""
        said = {"id": "ids", "split": "the split", "values": role}
        roles = {said.get(name, name): columns for name in ROLES[:-2] if (columns := getattr(self, name))}
        header = "with a header" if self.body.header else "with no header"
        whole = self.body.table.title or f"{_LAYOUTS.get(self.layout or '', 'a table')} {header}"
        return f"{whole}: {'; '.join(f'{what} in {self._shown(columns)}' for what, columns in roles.items())}"

    def _shown(self, columns: Sequence[int]) -> str:
        names = [repr(self.body.name(c)) if self.body.header else f"column {c + 1}" for c in columns]
        if len(columns) > 3:
            return f"{counted(len(columns), 'column')} ({names[0]} to {names[-1]})"
        return ", ".join(names) + " onward" * bool(self.body.rest and self.body.width - 1 in columns)
