"""What each of a table's columns holds, judged from its name and first rows."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import combinations, islice

from hmlc_cli.errors import HmlcError
from hmlc_cli.formats.headings import (
    CLASS_WORD,
    SCORE_WORD,
    SURE_ID,
    names_id,
    unfitness,
    words,
)
from hmlc_cli.formats.lists import holds_vectors
from hmlc_cli.formats.numbers import Numbers, find_decimal, is_integer
from hmlc_cli.formats.selection import present_columns, select_in_order
from hmlc_cli.formats.table import JOINT, Table, is_remark
from hmlc_cli.formats.tabular.grid import Grid
from hmlc_cli.formats.tabular.header import Evidence
from hmlc_cli.formats.tabular.start import split_header
from hmlc_cli.hierarchy.matching import fold
from hmlc_cli.reading.options import COLUMN_FLAGS, ReadOptions, Role

_SMALL_WORDS = re.compile(r"\b(the|is|are|was|this|that|it|my|we|you|to|a|an)\b|[.?!]$")
_PROBABILITY = re.compile(r"0([.,]\d+)?|1([.,]0+)?|[\d.]+e-\d+|")
_ARXIV_ID = re.compile(r"\d\d(0[1-9]|1[0-2])\.\d{4,5}")
_NO_CLASS = re.compile(r"\d{4}-\d\d-\d\d.*|.*\.(jpe?g|png|tiff?|txt|pdf|wav)", re.IGNORECASE)


class Columns:
    """A sample of a table. `free` lists the columns that have no role yet."""

    def __init__(self, table: Table, role: Role, options: ReadOptions, has_inputs: bool) -> None:
        self.table, self.role, self.options = table, role, options
        self.has_inputs = has_inputs  # features or text may stand beside any labels
        self.flag = "--score-columns" if role == "scores" else "--label-columns"
        self.known = {*map(fold, options.classes or ()), *map(fold, options.known_classes)}
        seen = {cell for row in table.sample for cell in row.cells[:50]}
        self.values = Numbers(options.decimal or (None if table.is_sheet else find_decimal(seen)))
        flagged = {
            name for flag in (*COLUMN_FLAGS, "text") for name in (getattr(options, flag) or "").split(",")
        }
        judged: Role = "features" if has_inputs and not self.known else role
        titles, header, rows = split_header(
            table, Evidence(judged, self.values, self.known, flagged), options.header
        )
        self.header = header.cells if header else None
        self.first_line = header.line + 1 if header else rows[0].line if titles else 1
        self.rows = [r for r in rows if r.cells != self.header and not is_remark(r.cells)] or rows
        longest = max(len(row.cells) for row in self.rows)
        self.width = len(header.cells) if header else longest if options.ignore_columns else table.width
        if self.header and not table.is_sheet and not any(any(r.cells[self.width :]) for r in self.rows):
            self.header += [""] * (table.width - self.width)  # every row ends in a delimiter
            self.width = len(self.header)
        self.is_ragged = any(len(row.cells) != self.width for row in self.rows)
        skipped = {row.line: " ".join(row.cells).strip() for row in titles}
        self.grid = Grid(table, rows[0].line, self.width, self.header, self.values.decimal, skipped=skipped)
        self.cells = list(zip(*((r.cells + [""] * self.width)[: self.width] for r in self.rows), strict=True))
        self.names = self.header or [""] * self.width
        self._words = [words(name) for name in self.names]
        self.is_number, self.is_label = cache(self._is_number), cache(self._is_label)
        self.free = [c for c in range(self.width) if not self._is_padding(c)]
        self.take(present_columns(self.names, options.ignore_columns, options.heeded))

    def ask(self, question: str) -> HmlcError:
        return HmlcError(f"{self.table.name}: {question}")

    def others(self, columns: Iterable[int]) -> list[int]:
        """The free columns but these."""
        return sorted(set(self.free).difference(columns))

    def take(self, columns: Iterable[int | None]) -> list[int]:
        """Give those of some columns that are free a role."""
        free = set(self.free)
        taken = [c for c in dict.fromkeys(columns) if c is not None and c in free]
        self.free = sorted(free.difference(taken))
        return taken

    def stated(self, flag: str) -> list[int]:
        """The columns that one of the options picks."""
        self.options.heeded.add(flag)
        what = f"{self.table.name}: --{flag.replace('_', '-')}"
        return select_in_order(self.names, spec, what) if (spec := getattr(self.options, flag)) else []

    def name(self, column: int) -> str:
        return self.names[column] or str(column + 1)

    def named(self, pattern: re.Pattern[str], among: Iterable[int] | None = None) -> list[int]:
        """The columns, by default the free ones, whose names match."""
        return [c for c in (self.free if among is None else among) if self.is_called(c, pattern)]

    def is_called(self, column: int, pattern: re.Pattern[str]) -> bool:
        return bool(self.header and pattern.fullmatch(self._words[column]))

    def unfit(self, column: int) -> int:
        return unfitness(self.names[column], self.role)

    def is_index(self, column: int) -> bool:
        """Whether this is a first column with no name, as pandas and R save the index."""
        return bool(self.header) and column == 0 and self.names[0] in ("", "Unnamed: 0")

    def joined(self, chosen: list[int]) -> list[str]:
        """Some cells of each row as one, with any that run on past the last column."""
        end = None if self.width - 1 in chosen else self.width
        rows = ([*map(row.cell, chosen), *row.cells[self.width : end]] for row in self.rows)
        return [JOINT.join(filter(None, cells)) for cells in rows]

    def is_class(self, column: int) -> bool:
        """Whether the column is named after another file's class, and is not the usual id or list."""
        if not self.header or fold(self.names[column]) not in self.known:
            return False
        cells, name = self.cells[column], self.names[column]
        if not (names_id(name) or self.is_called(column, CLASS_WORD) or self.is_called(column, SCORE_WORD)):
            return not self.counts_rows(column)
        if all(map(self.values.is_code, cells)):
            is_id = self.is_unique(0) or not self.values.mostly(self.cells[-1])
            return not (column == 0 and self.is_called(0, SURE_ID) and is_id)
        return (
            self.role == "scores"
            and all(map(self.values.holds, cells))
            and not all(cell.isalnum() for cell in cells)
        )

    def _is_number(self, column: int) -> bool:
        """Whether the cells are numbers, and not another file's classes, such as 01 or 1.2."""
        cells = self.cells[column]
        if column == 0 and all(map(_ARXIV_ID.fullmatch, cells)):
            return False
        coded = self.known and all(fold(cell) in self.known for cell in cells if cell)
        if coded and not all(re.fullmatch(r"|[1-9]\d*", cell) or self.values.is_code(cell) for cell in cells):
            return False
        if self.role == "labels" and self.is_called(column, CLASS_WORD) and not self.is_label(column):
            return all(map(self.values.holds, cells))  # "1.2" beside "sea" is no slip
        return self.values.mostly(cells)

    def _is_label(self, column: int) -> bool:
        """Whether the column holds label codes, but for a few slips, which will be errors."""
        most = min(max(1, len(self.rows) // 20), (len(self.rows) - 1) // 2)
        slips = (cell for cell in self.cells[column] if not self.values.is_code(cell))
        return next(islice(slips, most, None), None) is None

    def is_unique(self, column: int) -> bool:
        return len(set(self.cells[column])) == len(self.rows)

    def is_integer(self, column: int) -> bool:
        return all(map(is_integer, self.cells[column]))

    def is_probability(self, column: int) -> bool:
        return not self.is_integer(column) and all(map(_PROBABILITY.fullmatch, self.cells[column]))

    def counts_rows(self, column: int) -> bool:
        distinct = set(self.cells[column])
        return self.is_integer(column) and 2 * len(distinct) > len(self.rows) and not distinct <= {"0", "1"}

    def counts_up(self, column: int) -> bool:
        """Whether the cells are 0, 1, 2, ... or 1, 2, 3, ..."""
        first = int(self.cells[column][0] == "1")
        return len(self.rows) > 3 and self.cells[column] == tuple(
            map(str, range(first, first + len(self.rows)))
        )

    def is_embedded(self, column: int) -> bool:
        """Whether each cell holds several numbers."""
        is_free = not self.is_number(column) and not self.is_called(column, CLASS_WORD)
        return is_free and holds_vectors(self.cells[column][:5], "scores", set())

    def share_names(self, chosen: list[int]) -> bool:
        """Whether some of the columns have most of their words in common."""
        found = [set(re.findall(r"\w+", " ".join(self.cells[c]))) for c in chosen[:10]]
        return any(2 * len(a & b) > max(len(a), len(b)) for a, b in combinations(found, 2))

    def is_prose(self, chosen: list[int]) -> bool:
        """Whether the cells are sentences, dates or file names, which no one means as classes."""
        given = (c for c in self.joined(chosen) if c and not self.known >= {*map(fold, re.split("[;|]", c))})
        cells = [cell.replace(JOINT, " ") for cell in given]
        odd = [c for c in cells if _NO_CLASS.fullmatch(c) or (c.count(" ") > 2 and _SMALL_WORDS.search(c))]
        return 2 * len(set(odd)) >= len(cells) > 0 or (bool(cells) and all(map(_NO_CLASS.fullmatch, cells)))

    def _is_padding(self, column: int) -> bool:
        unnamed = not self.header[column] if self.header else column in (0, self.width - 1)
        return unnamed and not any(self.cells[column])
