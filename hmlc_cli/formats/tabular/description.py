"""All that is decided about a table before its rows are read."""

from dataclasses import dataclass, field
from typing import Literal

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.formats.tabular.grid import Grid
from hmlc_cli.hierarchy.matching import repeats

Form = Literal["wide", "long", "list", "levels", "pairs", "vectors"]

_FORMS = {
    "wide": "a wide table",
    "long": "a long table",
    "list": "a list of classes for each row",
    "levels": "a column for each level",
    "pairs": "class:value pairs for each row",
    "vectors": "a value for every class in one cell",
}


@dataclass
class Description:
    """The layout, and the columns that have each role."""

    grid: Grid
    first_line: int  # where a list without ids has its first row, which may be blank
    form: Form = "wide"
    id: int | None = None
    split: int | None = None
    values: list[int] = field(default_factory=list)  # the labels or scores, in whatever form
    classes: list[int] = field(default_factory=list)  # what the values are of; then those classes' names
    features: list[int] = field(default_factory=list)
    nominal: list[int] = field(default_factory=list)
    embedded: list[int] = field(default_factory=list)  # a vector of features in each cell
    text: list[int] = field(default_factory=list)
    ignored: list[int] = field(default_factory=list)

    @property
    def about_rows(self) -> list[int]:
        return [column for column in (self.id, self.split) if column is not None]

    @property
    def has_inputs(self) -> bool:
        return bool(self.features or self.nominal or self.embedded or self.text)

    def name(self, column: int) -> str:
        return (self.grid.header and self.grid.header[column]) or str(column + 1)

    def names(self, chosen: list[int]) -> list[str] | None:
        """The names of columns of data, checked."""
        if not self.grid.header:
            return None
        names, place = [self.grid.header[c] for c in chosen], self.grid.table.place(self.first_line - 1)
        if "" in names:
            column = chosen[names.index("")] + 1
            raise HmlcError(
                f"{place}: column {column} has no name; name it, or pass --ignore-columns {column}"
            )
        if repeated := repeats(names):
            raise HmlcError(f"{place}: the header repeats {listing(repeated)}; rename or remove a column")
        return names

    def told(self, role: str) -> str:
        """The description in words."""
        roles = {
            "ids": [] if self.id is None else [self.id],
            "classes": self.classes,
            role: self.values,
            "features": sorted(
                self.features + self.nominal + self.embedded + self.values * (role == "features")
            ),
            "text": self.text,
            "the split": [] if self.split is None else [self.split],
        }
        parts = [f"{what} in {self._columns(columns)}" for what, columns in roles.items() if columns]
        header = "with a header" if self.grid.header else "with no header"
        return f"{_FORMS[self.form] if self.values else 'a table'} {header}: {'; '.join(parts)}"

    def _columns(self, columns: list[int]) -> str:
        names = [
            listing([self.name(c)]) if self.grid.header else self.name(c)
            for c in columns[:2] + columns[2:][-1:]
        ]
        if len(columns) > 3:
            return f"{counted(len(columns), 'column')} ({names[0]} to {names[-1]})"
        if self.grid.header:
            return ", ".join(names)
        return (
            f"column {names[0]} onward"
            if self.grid.long_rows and columns == self.values
            else f"column {', '.join(names)}"
        )
