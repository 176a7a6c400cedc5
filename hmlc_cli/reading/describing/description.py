"""What step 3 returns: a table's layout, and each column's role."""

from collections.abc import Iterable
from typing import Literal

from hmlc_cli.data.columns import Columns
from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.reading.describing.body import Body
from hmlc_cli.reading.describing.columns import Column
from hmlc_cli.reading.headings import unfitness
from hmlc_cli.reading.options import ReadOptions, Role
from hmlc_cli.reading.selection import present_columns, select_columns

Layout = Literal["wide", "long", "list", "levels", "pairs", "vectors"]

_LAYOUTS = {
    "wide": "a wide table",
    "long": "a long table",
    "list": "a list of classes for each row",
    "levels": "a column for each level",
    "pairs": "class:value pairs for each row",
    "vectors": "a value for every class in one cell",
    None: "a table",
}


class Description:
    """The rules `take` the `free` columns for one role after another."""

    def __init__(self, body: Body, role: Role, options: ReadOptions, with_inputs: bool) -> None:
        self.body, self.table, self.role, self.options = body, body.table, role, options
        self.known, self.with_inputs = options.known_folded, with_inputs
        self.columns = [Column(body, position, self.known) for position in range(body.table.width)]
        self.names = [column.name for column in self.columns]
        self.free = [column for column in self.columns if column.name or any(column.sample)]

        self.id: list[Column] = []
        self.split: list[Column] = []
        self.classes: list[Column] = []  # what the values are of; then those classes' names
        self.values: list[Column] = []  # the labels or scores
        self.features: list[Column] = []
        self.text: list[Column] = []
        self.images: list[Column] = []
        self.ignored: list[Column] = []  # by the rules, and not by a flag or the format
        self.layout: Layout | None = None  # of the values
        self.separator: str | None = None  # between the classes in one cell
        self.meanings = Columns()  # of the features and the text

    def take(self, columns: Iterable[Column]) -> list[Column]:
        """Those of some columns that were free, and are no longer."""
        free = dict.fromkeys(self.free, True)
        taken = [column for column in columns if free.pop(column, False)]
        self.free = list(free)
        return taken

    def flagged(self, flag: str) -> list[Column]:
        """The columns that one of the options picks, all of which must be there."""
        spec, what = getattr(self.options, flag), f"{self.table.name}: --{flag.replace('_', '-')}"
        return [self.columns[at] for at in select_columns(self.names, spec, what)] if spec else []

    def present(self, spec: str | None) -> list[Column]:
        """Those that are there, of the columns that a flag for several files picks."""
        return [self.columns[at] for found in present_columns(self.names, spec).values() for at in found]

    def named(self, *names: str | None) -> list[Column]:
        return [self.columns[self.names.index(name)] for name in names if name in self.names]

    def unfitness(self, column: Column) -> int:
        return unfitness(column.name, self.role)

    def ask(self, question: str) -> HmlcError:
        return HmlcError(f"{self.table.name}: {question}")

    @property
    def used(self) -> set[str]:
        """The flags that applied, and "column NAME" for each one ignored."""
        flags = {"layout", "id_column", "score_columns" if self.role == "scores" else "label_columns"}
        applies = {"feature_columns": self.with_inputs, "separator": self.layout == "list"}
        applies |= dict.fromkeys(("header", "decimal"), not self.table.is_named)
        ignored = (f"column {item}" for item in present_columns(self.names, self.options.ignore_columns))
        return flags.union(filter(applies.get, applies), ignored, self.table.used)

    def __str__(self) -> str:
        roles = [("ids", self.id), ("classes", self.classes), (self.role, self.values)]
        roles += [("features", self.features), ("text", self.text), ("images", self.images)]
        parts = [
            f"{what} in {self._shown(some)}" for what, some in [*roles, ("the split", self.split)] if some
        ]
        whole = self.table.title or f"{_LAYOUTS[self.layout]} with {'a' if self.body.header else 'no'} header"
        return f"{whole}: {'; '.join(parts)}"

    def _shown(self, columns: list[Column]) -> str:
        names = [repr(column.name) if column.name else f"column {column}" for column in columns]
        if len(columns) > 3:
            return f"{counted(len(columns), 'column')} ({names[0]} to {names[-1]})"
        runs_on = self.columns[-1] in columns and self.table.runs_on.any()
        return ", ".join(names) + (" onward" if runs_on else "")
