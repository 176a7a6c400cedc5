"""A table's columns as the rules see them: by their headings, and by the first and last rows."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice

import pyarrow as pa

from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.matching import fold, repeats
from hmlc_cli.reading import dates
from hmlc_cli.reading.describing.body import sample_size
from hmlc_cli.reading.describing.description import ROLES, Body
from hmlc_cli.reading.headings import (
    CLASS_WORD,
    DECISION_WORD,
    LEVEL_WORD,
    SAVED_INDEX,
    SCORE_WORD,
    TRUTH_WORD,
    unfitness,
    words,
)
from hmlc_cli.reading.options import ReadOptions, Role
from hmlc_cli.reading.packed import vector
from hmlc_cli.reading.selection import present_columns, select_columns
from hmlc_cli.reading.values import Numbers, is_integer, is_missing
from hmlc_cli.reading.words import Words, texts

_SMALL_WORDS = re.compile(r"\b(the|is|are|was|this|that|it|my|we|you|to|a|an)\b|[.?!]$")
_NO_CLASS = re.compile(r"\d{4}-\d\d-\d\d.*|.*\.(jpe?g|png|tiff?|txt|pdf|wav)", re.IGNORECASE)
_PROBABILITY = re.compile(r"0([.,]\d+)?|1([.,]0+)?|[\d.]+e-\d+")
_ARXIV_ID = re.compile(r"\d\d(0[1-9]|1[0-2])\.\d{4,5}")


class Sample:
    """The work of describing one table: the columns that have each role, and those that are still `free`."""

    def __init__(self, body: Body, role: Role, options: ReadOptions) -> None:
        self.body, self.role, self.options = body, role, options
        self.stated, self.known, self.numbers = body.table.stated, options.known_folded, Numbers(body.decimal)
        self.names = body.header or [""] * body.width
        self.columns = [Column(self, position) for position in range(body.width)]
        self.free = [column for column in self.columns if column.name or any(column.cells)]
        self.roles: dict[str, list[Column]] = {name: [] for name in ROLES}

    @cached_property
    def is_ragged(self) -> bool:
        return bool(self.body.rest or self.columns[-1].array.null_count) and not self.body.table.is_named

    @property
    def levels(self) -> list["Column"]:
        """The free columns of text that are headed as levels, if there are several."""
        found = [column for column in self.free if column.is_called(LEVEL_WORD) and column.is_text]
        return found if len(found) > 1 else []

    def ask(self, question: str) -> HmlcError:
        return HmlcError(f"{self.body.table.name}: {question}")

    def give(self, role: str, columns: Iterable["Column"]) -> list["Column"]:
        """Give a role to those of some columns that are free."""
        free = dict.fromkeys(self.free)
        self.roles[role] += [column for column in columns if free.pop(column, False) is None]
        self.free = list(free)
        return self.roles[role]

    def flagged(self, flag: str) -> list["Column"]:
        """The columns that one of the options picks, all of which must be there."""
        spec, what = getattr(self.options, flag), f"{self.body.table.name}: --{flag.replace('_', '-')}"
        return [self.columns[at] for at in select_columns(self.names, spec, what)] if spec else []

    def present(self, spec: str | None) -> list["Column"]:
        """Those that are there, of the columns that a flag for several files picks."""
        return [self.columns[at] for found in present_columns(self.names, spec).values() for at in found]

    def named(self, *names: str | None) -> list["Column"]:
        return [self.columns[self.names.index(name)] for name in names if name in self.names]

    def joined(self, columns: Sequence["Column"]) -> list[str]:
        """Some cells of each of the first rows, as one text."""
        return self.body.joined([column.position for column in columns], slice(40)).cells()


class Column:
    def __init__(self, sample: Sample, position: int) -> None:
        self._sample, self._numbers = sample, sample.numbers
        self.position, self.name = position, sample.names[position]
        self.is_index = bool(
            sample.body.header and SAVED_INDEX.fullmatch(self.name) and (self.name or not position)
        )
        self._words = words(self.name)
        self.array = sample.body.table.cells[position]
        self.is_nested = bool(self.array.type.num_fields)
        self.is_map, self.is_bytes = pa.types.is_map(self.array.type), pa.types.is_binary(self.array.type)

    def __str__(self) -> str:
        return self._sample.body.name(self.position)

    def is_called(self, *patterns: re.Pattern[str]) -> bool:
        return bool(self.name) and any(pattern.fullmatch(self._words) for pattern in patterns)

    @property
    def unfitness(self) -> int:
        return unfitness(self.name, self._sample.role)

    @property
    def whole(self) -> Words:
        """Every cell, and not only the sample's."""
        return self._sample.body.words(self.position)

    @cached_property
    def cells(self) -> list[str]:
        if self.is_map or self.is_bytes:
            return []
        half = sample_size(self._sample.body.table) // 2
        return texts(self.array[:half]) + texts(self.array[max(half, len(self.array) - half) :])

    @cached_property
    def given(self) -> list[str]:
        """The cells that are not missing; from anywhere, if the sample has none."""
        found = [cell for cell in self.cells if not is_missing(cell)]
        if found or not self.cells:
            return found
        return list(islice((cell for cell in self.whole.words if not is_missing(cell)), len(self.cells)))

    @cached_property
    def is_number(self) -> bool:
        """Whether the cells are numbers but for a few slips, and not codes such as a known class 01.2."""
        if self.is_nested or self.is_bytes or self.name in self._sample.stated.categories:
            return False
        if not self._numbers.mostly(self.given):
            return False
        if self.is_called(CLASS_WORD) and not all(map(self._numbers.holds, self.given)):
            return not any(re.search(r"[2-9]|\d\D*\d", cell) for cell in self.given)  # "16 0" is no slip
        are_ids = self.position == 0 and all(map(_ARXIV_ID.fullmatch, self.given))
        are_codes = are_ids or all(fold(cell) in self._sample.known for cell in self.given)
        return not are_codes or all(
            re.fullmatch(r"-?[1-9]\d*|0|[01]\.0|[^\W\d]+", cell) for cell in self.given
        )

    @property
    def is_text(self) -> bool:
        return not (self.is_number or self.is_nested or self.is_bytes)

    @cached_property
    def is_label(self) -> bool:
        """Whether the column holds label values, but for a few slips, which will be errors."""
        most = min(max(1, len(self.cells) // 20), (len(self.cells) - 1) // 2)
        return self.is_number and sum(not self._numbers.is_code(cell) for cell in self.given) <= most

    @cached_property
    def says_classes(self) -> bool:
        """Whether the heading says that the cells name or score classes, and they could."""
        if not self.is_called(CLASS_WORD, TRUTH_WORD, DECISION_WORD, SCORE_WORD) and self.name != "y":
            return False
        if not self.is_number:
            return not self.is_bytes
        are_values = self.is_class or self.is_probability or self.is_called(SCORE_WORD) or self.name == "y"
        if are_values or not self.given:
            return not are_values
        return (self.is_whole or self.is_called(CLASS_WORD)) and not (
            self.is_label and len(self.whole.words) < 4
        )

    @property
    def is_class(self) -> bool:
        """Whether the column is named after a known class, and holds its labels or scores."""
        return bool(self.name) and fold(self.name) in self._sample.known and self.is_number

    @property
    def is_whole(self) -> bool:
        return self.is_number and bool(self.given) and all(map(is_integer, self.given))

    @property
    def is_probability(self) -> bool:
        return self.is_number and not self.is_whole and all(map(_PROBABILITY.fullmatch, self.given))

    @property
    def is_unique(self) -> bool:
        return not repeats(self.cells) and len(self.whole.words) == len(self.array)

    @property
    def is_counter(self) -> bool:
        """Whether the cells are whole numbers, most of them different, as ids are."""
        distinct = set(filter(self._numbers.holds, self.given)) if self.is_number else set()
        are_whole = all(map(is_integer, distinct)) and not distinct <= {"0", "1"}
        return are_whole and 2 * len(set(self.given)) > len(self.cells)

    @cached_property
    def is_vector(self) -> bool:
        """Whether each cell holds several numbers."""
        if self.is_nested and not self.is_map and not pa.types.is_string(self.array.type.value_type):
            return not pa.types.is_null(self.array.type.value_type)
        if self.is_number or self.is_map or self.is_bytes:
            return False
        rows = [vector(cell) for cell in self.given[:20]]
        items = [item for row in rows for item in row]
        may_have_slips = self.is_nested and self.is_called(SCORE_WORD)
        are_numbers = self._numbers.mostly(items) if may_have_slips else all(map(self._numbers.holds, items))
        return are_numbers and max(map(len, rows), default=0) > 1

    @cached_property
    def is_date(self) -> bool:
        return self.is_text and bool(dates.fitting_forms(self.given))


def are_prose(cells: Sequence[str], known: frozenset[str]) -> bool:
    """Whether cells are sentences, dates or file names, which no one means as classes."""
    cells = [cell for cell in cells if cell and not known.issuperset(map(fold, re.split("[;|]", cell)))]
    sentences = {cell for cell in cells if cell.count(" ") > 2 and _SMALL_WORDS.search(cell)}
    return bool(cells) and (2 * len(sentences) >= len(cells) or all(map(_NO_CLASS.fullmatch, cells)))
