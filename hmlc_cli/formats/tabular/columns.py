"""What each of a table's columns holds, judged from its name and first rows."""

import logging
import re
from collections import Counter
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.formats.headings import (
    LIKELY_ID,
    SPLIT_WORD,
    SPLITS,
    SURE_ID,
    ignored_columns,
    select_columns,
    words,
)
from hmlc_cli.formats.matrix import fold, repeats
from hmlc_cli.formats.numbers import Numbers, find_decimal, is_integer
from hmlc_cli.formats.options import ReadOptions, Role
from hmlc_cli.formats.table import Table, is_remark
from hmlc_cli.formats.tabular.grid import Cells, Grid
from hmlc_cli.formats.tabular.header import split_header
from hmlc_cli.formats.vocabulary import TextColumn

log = logging.getLogger(__name__)

_ROW_COUNTERS = ("", "Unnamed: 0")  # what pandas calls the index that it writes
_PLAIN_INTEGER = re.compile(r"0|[1-9]\d*")


class Columns:
    """`free` lists the columns that may hold data; `id` (after `find_id`) and `split` describe the rows."""

    def __init__(self, table: Table, role: Role, options: ReadOptions) -> None:
        self.table, self.role, self.options = table, role, options
        self.known = set(map(fold, chain(options.classes or (), options.known_classes)))
        seen = {cell for row in table.sample for cell in row.cells[:50]}
        self.values = Numbers(options.decimal or (None if table.is_sheet else find_decimal(seen)))
        header, rows = split_header(table, role, self.values, self.known, options.header)
        self.header: list[str] | None = header.cells if header else None
        self.header_line = header.line if header else 0
        self.width = len(self.header) if self.header else table.width
        self.rows = [
            row
            for row in rows
            if row.cells != self.header and (len(row.cells) == self.width > 1 or not is_remark(row.cells))
        ] or rows
        if self.header and not table.is_sheet and not any(any(r.cells[self.width :]) for r in self.rows):
            self.header += [""] * (table.width - self.width)  # every row ends in a delimiter
            self.width = len(self.header)
        self.grid = Grid(table, rows[0].line, self.width, self.header, self.values.decimal)
        padded = ((row.cells + [""] * self.width)[: self.width] for row in self.rows)
        self.cells: list[tuple[str, ...]] = list(zip(*padded, strict=True))
        self._words = [words(name) for name in self.header or ()]
        ignored = set(ignored_columns(self.header or [""] * self.width, options.ignore_columns, table.name))
        self.free = [c for c in range(self.width) if c not in ignored and not self._is_padding(c)]
        self.id: int | None = None
        self.split = next(filter(self._holds_splits, self.named(SPLIT_WORD)), None)
        self.free = [c for c in self.free if c != self.split]

    def name(self, column: int) -> str:
        return self.header[column] if self.header else str(column + 1)

    def named(self, pattern: re.Pattern[str]) -> list[int]:
        """The free columns whose names match."""
        return [c for c in self.free if self.header and pattern.fullmatch(self._words[c])]

    def select(self, spec: str | None, flag: str) -> list[int]:
        """The columns in a flag's value; see `select_columns`."""
        return (
            select_columns(self.header or [""] * self.width, spec, f"{self.table.name}: {flag}")
            if spec
            else []
        )

    def is_class(self, column: int) -> bool:
        """Whether the column is named after a class that another file has."""
        return bool(self.header) and fold(self.name(column)) in self.known

    def is_number(self, column: int) -> bool:
        return self.values.mostly(self.cells[column]) and not self._holds_class_codes(column)

    def is_label(self, column: int) -> bool:
        """Whether the column holds label codes, but for a few slips, which will be errors."""
        slips = sum(
            count for cell, count in Counter(self.cells[column]).items() if not self.values.is_code(cell)
        )
        return slips <= max(1, len(self.rows) // 20) and 2 * slips < len(self.rows)

    def is_unique(self, column: int) -> bool:
        return len(set(self.cells[column])) == len(self.rows)

    def is_integer(self, column: int) -> bool:
        return all(map(is_integer, self.cells[column]))

    @cached_property
    def is_ragged(self) -> bool:
        return any(len(row.cells) != self.width for row in self.rows)

    @property
    def about_rows(self) -> list[int]:
        """The text columns that `ids` and `splits` need to have been read."""
        return [c for c in (self.id, self.split) if c is not None]

    def find_id(self, spare: list[int] | None = None) -> None:
        """Find the id column, which is none of `spare`, and remove it from `free`."""
        if self.options.id_column is None:
            found = self._id_candidates(sorted(set(self.free).difference(spare or ())))[:1]
        else:
            found = (
                [] if self.options.id_column == "none" else self.select(self.options.id_column, "--id-column")
            )
        if len(found) > 1:
            raise HmlcError(f"{self.table.name}: --id-column names {len(found)} columns; name one")
        if set(found).intersection(spare or ()) and self.options.label_columns:
            raise HmlcError(f"{self.table.name}: --id-column is one of --label-columns; choose another")
        self.id = found[0] if found else None
        self.free = [c for c in self.free if c != self.id and not self._is_row_counter(c)]

    def names(self, chosen: list[int]) -> list[str] | None:
        """The names of columns of data, checked."""
        if not self.header:
            return None
        names, place = [self.header[c] for c in chosen], self.table.place(self.header_line)
        if "" in names:
            column = chosen[names.index("")] + 1
            raise HmlcError(
                f"{place}: column {column} has no name; name it, or pass --ignore-columns {column}"
            )
        if repeated := repeats(names):
            raise HmlcError(f"{place}: the header repeats {listing(repeated)}; rename or remove a column")
        return names

    def ids(self, cells: Cells, unique: bool = True) -> TextColumn | None:
        """The id column, checked."""
        if self.id is None:
            return None
        ids = cells.texts[self.id]
        if "" in ids.words:
            raise HmlcError(
                f"{self.table.place(cells.lines[ids.first('')])} has no id; add one or remove the row"
            )
        if unique and (repeat := ids.first_repeat()):
            raise HmlcError(
                f"{self.table.place(cells.lines[repeat[0]])} repeats the id {ids.words[repeat[1]]!r} of "
                f"{'row' if self.table.is_sheet else 'line'} {cells.lines[repeat[1]]}; "
                "keep one, or choose another column with --id-column"
            )
        if fold(ids.words[-1]) in ("total", "totals", "sum", "mean", "average"):
            log.warning("%s: %r is read as a row of data", self.table.place(cells.lines[-1]), ids.words[-1])
        return ids

    def splits(self, cells: Cells) -> NDArray[np.uint8] | None:
        """Each id's split, if a column gives it."""
        if self.split is None:
            return None
        column = cells.texts[self.split]
        if wrong := [word for word in column.words if word.lower() not in SPLITS]:
            place = self.table.place(cells.lines[column.first(wrong[0])])
            raise HmlcError(f"{place}: {wrong[0]!r} is not a split; write train, val or test")
        by_line = np.array([SPLITS[word.lower()] for word in column.words], np.uint8)[column.codes]
        if self.id is None:
            return by_line
        ids = cells.texts[self.id]
        splits = np.zeros(len(ids.words), np.uint8)
        splits[ids.codes] = by_line
        if (moved := splits[ids.codes] != by_line).any():
            place = self.table.place(cells.lines[moved.argmax()])
            raise HmlcError(f"{place}: {ids.words[ids.codes[moved.argmax()]]!r} is in two splits; choose one")
        return splits

    def note_ignored(self, ignored: list[int]) -> None:
        if ignored:
            names = listing(map(self.name, ignored))
            log.warning("%s: ignored the column%s %s", self.table.name, "s" * (len(ignored) > 1), names)

    def _id_candidates(self, free: list[int]) -> list[int]:
        """By name, else a first column that numbers the rows, else text; the likeliest first."""
        sure = [
            c
            for c in self.named(SURE_ID)
            if self._words[c] == "id" or c == self.free[0] or self._may_be_id(c)
        ]
        likely = [c for c in self.named(LIKELY_ID) if self._words[c] and self._may_be_id(c)]
        if named := [c for c in sure + likely if c in free]:
            return sorted(named, key=lambda c: (self._words[c] != "id", not self.is_unique(c), c))
        if len(free) > 1 and (self._is_row_counter(free[0]) or self._is_numeric_id(free[0], free[1:])):
            return free
        texts = [c for c in free if not self.is_number(c) and not self.is_class(c)]
        if self.role == "features":  # text that repeats is a nominal feature
            return [c for c in texts if self.is_unique(c)]
        return sorted(texts, key=lambda c: c != free[0] and not self.is_unique(c))

    def _holds_class_codes(self, column: int) -> bool:
        """Whether the cells only look like numbers: they are another file's classes, such as 01 or 1.2."""
        cells = list(filter(None, self.cells[column]))
        return (
            self.role != "features"
            and all(fold(cell) in self.known for cell in cells)
            and not all(_PLAIN_INTEGER.fullmatch(cell) or self.values.is_code(cell) for cell in cells)
        )

    def _may_be_id(self, column: int) -> bool:
        """A class or a feature, too, may be called "image" or "index"."""
        return not self.is_number(column) or (self._counts_rows(column) and not self.is_class(column))

    def _counts_rows(self, column: int) -> bool:
        distinct = set(self.cells[column])
        return self.is_integer(column) and 2 * len(distinct) > len(self.rows) and not distinct <= {"0", "1"}

    def _is_numeric_id(self, column: int, others: list[int]) -> bool:
        if not self._counts_rows(column) or self.is_class(column):
            return False
        if self.role == "labels" or any(cell != str(int(cell)) for cell in self.cells[column]):  # 007
            return True
        return self.role == "scores" and not any(map(self._counts_rows, others))

    def _is_row_counter(self, column: int) -> bool:
        return column == 0 and self.name(0) in _ROW_COUNTERS

    def _holds_splits(self, column: int) -> bool:
        return all(cell.lower() in SPLITS for cell in self.cells[column])

    def _is_padding(self, column: int) -> bool:
        unnamed = not self.header[column] if self.header else column in (0, self.width - 1)
        return unnamed and not any(self.cells[column])
