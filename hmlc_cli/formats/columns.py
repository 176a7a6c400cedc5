"""What a table's first rows say about it: whether it has a header, and what each column holds."""

import logging
import re
from collections import Counter
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import chain

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.formats.cells import Grid
from hmlc_cli.formats.codes import is_code
from hmlc_cli.formats.matrix import fold, match
from hmlc_cli.formats.numbers import Numbers, find_decimal, is_integer, is_missing
from hmlc_cli.formats.options import ReadOptions, Role
from hmlc_cli.formats.table import Row, Table

log = logging.getLogger(__name__)

SPLITS = {
    **dict.fromkeys(("train", "training", "trainval"), 0),
    **dict.fromkeys(("val", "valid", "validation", "dev"), 1),
    **dict.fromkeys(("test", "testing"), 2),
}
# Each is matched against `words(name)`.
SURE_ID = re.compile(
    r"(?!class |label |term |go |category ).*\b(ids?|uid|uuid|identifier)|file ?name|unnamed 0"
)
LIKELY_ID = re.compile(
    r"((image|img|file|sample|row|gene|protein|entry) ?)?(|id|name|path|index|idx|key|no|nr)"
    r"|instance|item|document|doc|accession|patient|image label"
)
CLASS_WORD = re.compile(
    r"((true|predicted|pred|finding|go) )?(class(es)?|labels?|terms?|tags?|categor(y|ies)|concepts?|targets?"
    r"|annotations?|predictions?|predicted|variable|go)( ?(names?|ids?|index|list|\d+))?"
)
VALUE_WORD = re.compile(
    r"scores?|values?|prob(ability|a|s)?|conf(idence)?|logits?|pred(iction)?|label|truth|p|y"
)
_SPLIT_WORD = re.compile(r"split|set|subset|partition|fold")


def words(name: str) -> str:
    """A column's name as lower-case words: ``ImageID`` and ``image_id`` are both ``image id``."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


class Columns:
    """Judges a table's columns from its sample. `free` lists those that may hold data."""

    def __init__(self, table: Table, role: Role, options: ReadOptions) -> None:
        self.table, self.role, self.options = table, role, options
        self.known = set(map(fold, chain(options.classes or (), options.known_classes)))
        rows = table.sample
        distinct = {cell for row in rows[:50] for cell in row.cells[:200]}
        decimal = options.decimal or (None if table.is_sheet else find_decimal(distinct))
        self.values = Numbers("point" if table.is_sheet and not decimal else decimal)
        self.header = self._find_header(rows)
        if self.header is None:
            rows = self._untitled() + rows
        elif len(rows := rows[1:]) == 0:
            raise HmlcError(f"{table.name} has a header but no rows; if that line is data, pass --no-header")
        self.rows = [row for row in rows if row.cells != ["END"] and row.cells != self.header] or rows
        self.width = len(self.header) if self.header else table.width
        if self.header and not table.is_sheet and not any(any(r.cells[self.width :]) for r in self.rows):
            self.header += [""] * (table.width - self.width)  # every row ends in a delimiter
            self.width = len(self.header)
        self.grid = Grid(table, rows[0].line, self.width, self.header, self.values.decimal)
        self._cells = list(
            zip(*((row.cells + [""] * self.width)[: self.width] for row in self.rows), strict=True)
        )
        self._words = [words(name) for name in self.header or ()]
        ignored = self.select(options.ignore_columns, "--ignore-columns") if options.ignore_columns else []
        self.free = [c for c in range(self.width) if c not in ignored and not self._is_padding(c)]
        self.split = next((c for c in self.named(_SPLIT_WORD) if self._holds_splits(c)), None)
        if self.split is not None:
            self.free.remove(self.split)

    def cells(self, column: int) -> tuple[str, ...]:
        return self._cells[column]

    def name(self, column: int) -> str:
        return self.header[column] if self.header else str(column + 1)

    def named(self, pattern: re.Pattern[str]) -> list[int]:
        """The free columns whose names match."""
        return [c for c in self.free if self.header and pattern.fullmatch(self._words[c])]

    def is_number(self, column: int) -> bool:
        return self._mostly_numbers(self.cells(column)[:40])

    def is_label(self, column: int) -> bool:
        """Whether the column holds label codes, but for a few slips, which will be errors."""
        counts = Counter(self.cells(column))
        fitting = sum(count for cell, count in counts.items() if self._is_code(cell))
        return fitting >= len(self.rows) - max(1, len(self.rows) // 20) and 2 * fitting > len(self.rows)

    def is_unique(self, column: int) -> bool:
        return len(set(self.cells(column))) == len(self.rows)

    def is_integer(self, column: int) -> bool:
        return all(map(is_integer, self.cells(column)))

    @cached_property
    def is_ragged(self) -> bool:
        return any(len(row.cells) != self.width for row in self.rows)

    def select(self, spec: str, flag: str) -> list[int]:
        """The columns in a flag's value; see `select_columns`."""
        return select_columns(self.header or [""] * self.width, spec, f"{self.table.name}: {flag}")

    def take_id(self, spare: list[int] | None = None) -> int | None:
        """Find the id column, which is none of `spare`, and remove it from `free`."""
        if self.options.id_column is not None:
            found = (
                [] if self.options.id_column == "none" else self.select(self.options.id_column, "--id-column")
            )
            if len(found) > 1:
                raise HmlcError(f"{self.table.name}: --id-column names {len(found)} columns; name one")
        else:
            found = self._id_candidates([c for c in self.free if c not in (spare or ())])
        counters = [c for c in self.free[:1] if self.header and self._words[c] in ("", "unnamed 0")]
        self.free = [c for c in self.free if c not in found[:1] + counters]  # pandas writes its row index
        return found[0] if found else None

    def _id_candidates(self, free: list[int]) -> list[int]:
        def is_data(c: int) -> bool:  # a class may be called "image" or "name"
            return fold(self.name(c)) in self.known or (self.is_number(c) and not self._counts_rows(c))

        sure = [
            c
            for c in self.named(SURE_ID)
            if c in free and (self._words[c] == "id" or c == free[0] or not is_data(c))
        ]
        named = sure + [
            c
            for c in self.named(LIKELY_ID)
            if c in free and (not is_data(c) or (c == 0 and not self._words[c]))
        ]
        if named:
            return sorted(
                named,
                key=lambda c: (
                    self._words[c] in ("", "unnamed 0"),
                    self._words[c] != "id",
                    not self.is_unique(c),
                ),
            )
        texts = [c for c in free if not self.is_number(c)]
        if self.role == "features":  # a text column that repeats is a nominal feature
            texts = [c for c in texts if self.is_unique(c)]
        first = free[:1]
        if first and first[0] not in texts and len(free) > 1 and self._is_numeric_id(first[0], free[1:]):
            return first
        return sorted(texts, key=lambda c: c != free[0] and not self.is_unique(c))

    def _counts_rows(self, column: int) -> bool:
        return self.is_integer(column) and not set(self.cells(column)) <= {"0", "1"}

    def _is_numeric_id(self, column: int, others: list[int]) -> bool:
        if not self._counts_rows(column) or fold(self.name(column)) in (self.known if self.header else ()):
            return False
        if any(len(cell) > 1 and cell[0] == "0" for cell in self.cells(column)):
            return True
        if self.role == "features":
            return False
        if self.role == "labels":
            return len(set(self.cells(column))) > min(2, len(self.rows) - 1)
        return not any(map(self._counts_rows, others))

    def _holds_splits(self, column: int) -> bool:
        return all(cell.lower() in SPLITS for cell in self.cells(column))

    def _is_padding(self, column: int) -> bool:
        return not any(self.cells(column)) and (
            not self.header[column] if self.header else column in (0, self.width - 1)
        )

    def _is_code(self, cell: str) -> bool:
        try:
            return is_code(self.values[cell])
        except ValueError:
            return False

    def _mostly_numbers(self, cells: tuple[str, ...]) -> bool:
        given = [cell for cell in cells if not is_missing(cell)]
        return 2 * sum(map(self.values.holds, given)) >= len(given) + (len(given) > 2)

    def _untitled(self) -> list[Row]:
        """With no header below them, short first rows may be data, such as an id with no labels."""
        titles = self.table.titles
        data = [
            row
            for row in titles
            if " " not in row.cells[0]
            and row.cells[0][:1] != "#"
            and row.line + len(titles) >= self.table.sample[0].line
            and row.cells[0] not in ("AUTHOR", "MODEL", "KEYWORDS")
        ]
        if data != titles[len(titles) - len(data) :]:
            data = []
        if skipped := [row for row in titles if row not in data and row.cells[0][:1] != "#"]:
            log.info("%s: skipped %s above the table", self.table.name, counted(len(skipped), "line"))
        return data

    def _find_header(self, rows: list[Row]) -> list[str] | None:
        first, below = list(rows[0].cells), [row.cells for row in rows[1:41]]
        if first[0] == "#" and len(first) == self.table.width + 1:  # numpy.savetxt
            first = first[1:]
        elif first[0].startswith("#"):
            first[0] = first[0].lstrip("# ")
        if self.options.header is False or not (self.options.header or self._is_header(first, below)):
            return None
        no_corner = below and all(len(cells) == len(first) + 1 and cells[-1] for cells in below)
        if no_corner and not SURE_ID.fullmatch(words(first[0])) and self.values.holds(below[0][-1]):
            return ["", *first]  # R leaves out the corner above its row names
        return first

    def _is_header(self, first: list[str], below: list[list[str]]) -> bool:
        shift = 1 if below and all(len(cells) == len(first) + 1 for cells in below) else 0
        under = [
            tuple(cells[c + shift] for cells in below if c + shift < len(cells)) for c in range(len(first))
        ]
        numeric = [c for c, cells in enumerate(under) if any(cells) and self._mostly_numbers(cells)]
        text_on_top = sum(not self.values.holds(first[c]) for c in numeric)
        if text_on_top and 2 * text_on_top >= len(numeric):
            return True
        for name, cells in zip(first, under, strict=True):
            patterns = (SURE_ID, LIKELY_ID, CLASS_WORD)
            telling = name and not re.search(r"\d", name) and any(p.fullmatch(words(name)) for p in patterns)
            if telling and not self.values.holds(name) and fold(name) not in self.known and name not in cells:
                if not any(name in row for row in below):
                    return True
        if not below:
            return False
        if not first[0] and all(under[0]) and all(first[1:]):
            return True
        if numeric:
            return self._numbers_its_columns([first[c] for c in numeric], [under[c] for c in numeric])
        ids_have_digits = all(re.search(r"\d", cell) for cell in under[0])
        seen = self.known or {fold(cell) for row in below for cell in row}
        return (
            len(first) > 1
            and ids_have_digits
            and not re.search(r"\d", "".join(first))
            and seen.isdisjoint(map(fold, first))
        )

    def _numbers_its_columns(self, top: list[str], under: list[tuple[str, ...]]) -> bool:
        if len(set(top)) < len(top) or len(top) < 2 or not all(map(is_integer, top)):
            return False
        rest = {cell for cells in under[1:] for cell in cells}
        if self.role == "labels":
            return not all(map(self._is_code, top[1:])) and all(map(self._is_code, rest))
        in_order = [int(cell) - int(top[0]) for cell in top] == list(range(len(top))) and int(top[0]) < 2
        fractions = not any(map(is_integer, rest)) or (len(top) > 2 and not all(map(is_integer, rest)))
        return fractions and (in_order or self.role == "scores")


def select_columns(names: list[str], spec: str, what: str) -> list[int]:
    """The columns in a comma-separated list of names, ``tag_*`` patterns, positions and ``A..B`` ranges.

    Positions count from 1, or from -1 at the end, and either end of a range may be left out.
    """

    def position(item: str) -> int | None:
        if item and (found := int(match([item], names)[0])) >= 0:
            return found
        if re.fullmatch(r"-?[1-9]\d*", item) and abs(int(item)) <= len(names):
            return int(item) - 1 if int(item) > 0 else len(names) + int(item)
        return None

    chosen: set[int] = set()
    for item in [spec] if spec in names else [item.strip() for item in spec.split(",")]:
        first, dots, last = item.partition("..")
        ends = (position(first) if first else 0, position(last) if last else len(names) - 1)
        if (single := position(item)) is not None:
            found = [single]
        elif dots and ends[0] is not None and ends[1] is not None:
            found = list(range(ends[0], ends[1] + 1))
        else:
            found = [c for c, name in enumerate(names) if fnmatchcase(fold(name), fold(item))]
        if not found:
            have = f"the columns are {listing(names, 8)}" if any(names) else f"use 1 to {len(names)}"
            raise HmlcError(f"{what} {item!r} matches no column; {have}")
        chosen.update(found)
    return sorted(chosen)
