"""A table's column, and the kind of thing that it holds, as its first and last rows show."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import filterfalse, islice
from typing import Literal

import pyarrow as pa

from hmlc_cli.hierarchy.matching import fold, repeats
from hmlc_cli.reading import dates, headings
from hmlc_cli.reading.describing.body import Body
from hmlc_cli.reading.packed import vector
from hmlc_cli.reading.values import PADDED, PROBABILITY, is_integer, is_missing
from hmlc_cli.reading.words import JOINT, Words, texts

# Codes, such as 007, name rows or classes as text does, but as features they are numbers.
Kind = Literal[
    "labels", "whole", "fractions", "numbers", "codes", "vectors", "lists", "map", "dates", "text", "bytes"
]

_ARXIV_ID = re.compile(r"\d\d(0[1-9]|1[0-2])\.\d{4,5}")
_PLAIN = re.compile(r"-?[1-9]\d*|0|[01]\.0|[^\W\d]+")  # a number or label, even if a class is so called
_SMALL_WORDS = re.compile(r"\b(the|is|are|was|this|that|it|my|we|you|to|a|an)\b|[.?!]$")
_NO_CLASS = re.compile(r"\d{4}-\d\d-\d\d.*|.*\.(jpe?g|png|tiff?|txt|pdf|wav)", re.IGNORECASE)


class Column:
    def __init__(self, body: Body, position: int, known: frozenset[str] = frozenset()) -> None:
        """`known` are the classes met elsewhere, folded."""
        self.body, self.position, self._known = body, position, known
        self.name, self.array = body.header[position] if body.header else "", body.table.cells[position]
        self.heading, self.is_nested = headings.words(self.name), bool(self.array.type.num_fields)
        is_unnamed = body.header and not self.name and not position
        self.is_index = bool(is_unnamed or headings.SAVED_INDEX.fullmatch(self.name))

    def __str__(self) -> str:
        return self.name or str(self.position + 1)

    def place(self, row: int) -> str:
        """The start of a message about one cell."""
        return f"{self.body.table.place(row)}, column {repr(self.name) if self.name else self}"

    def is_called(self, *patterns: re.Pattern[str]) -> bool:
        return bool(self.name) and any(pattern.fullmatch(self.heading) for pattern in patterns)

    @cached_property
    def words(self) -> Words:
        """Every cell."""
        return Words.of_column(self.array)

    @cached_property
    def sample(self) -> list[str]:
        """The first and last cells."""
        if pa.types.is_map(self.array.type) or pa.types.is_binary(self.array.type):
            return []
        half = self.body.table.sample_size // 2
        return texts(self.array[:half]) + texts(self.array[max(half, len(self.array) - half) :])

    @cached_property
    def given(self) -> list[str]:
        """The sample's cells that are not missing; from anywhere, if it has none."""
        if (found := [cell for cell in self.sample if not is_missing(cell)]) or not self.sample:
            return found
        return list(islice((cell for cell in self.words.words if not is_missing(cell)), len(self.sample)))

    @cached_property
    def kind(self) -> Kind:
        """A few slips among numbers or labels do not change it, so that they are errors later."""
        if pa.types.is_map(self.array.type):
            return "map"
        if pa.types.is_binary(self.array.type):
            return "bytes"
        if self.is_nested or not self._holds_numbers():
            if self._holds_vectors():
                return "vectors"
            return "lists" if self.is_nested else "dates" if dates.fitting_forms(self.given) else "text"
        if any(map(PADDED.match, self.given)) and fold(self.name) not in self._known:
            return "codes"
        slips = filterfalse(self.body.numbers.is_code, self.given)
        most = min(max(1, len(self.sample) // 20), (len(self.sample) - 1) // 2)
        if not any(islice(slips, max(most, 0), None)):
            return "whole" if self._numbers_classes() else "labels"
        if all(map(is_integer, self.given)):
            return "whole"
        return "fractions" if all(map(PROBABILITY.fullmatch, self.given)) else "numbers"

    @property
    def is_number(self) -> bool:
        return self.kind in ("labels", "whole", "fractions", "numbers")

    @property
    def is_text(self) -> bool:
        return not (self.is_number or self.is_nested or self.kind == "bytes")

    @property
    def is_whole(self) -> bool:
        return self.kind == "whole" or (self.kind == "codes" and all(map(is_integer, self.given)))

    @property
    def is_class(self) -> bool:
        """Whether the column is named after a known class, and holds its labels or scores."""
        return bool(self.name) and fold(self.name) in self._known and self.is_number

    @property
    def is_unique(self) -> bool:
        return not repeats(self.sample) and len(self.words.words) == len(self.array)

    @property
    def is_prose(self) -> bool:
        return are_prose(self.sample, self._known)

    @cached_property
    def is_about_classes(self) -> bool:
        """Whether the heading says that the cells name or score classes, and is not itself a class's name."""
        if not (self.is_called(headings.OF_CLASSES) or self.name == "y") or self.kind == "bytes":
            return False
        if self.is_number and (self.is_class or self.is_called(headings.SCORE_WORD) or self.name == "y"):
            return False
        if self.kind == "numbers":
            return self.is_called(headings.CLASS_WORD)
        return not self.given or self.kind not in ("labels", "fractions")

    def _holds_numbers(self) -> bool:
        """An arXiv id, or the known class 1.10, is no number."""
        numbers, given = self.body.numbers, self.given
        if self.name in self.body.table.stated.categories or not numbers.mostly(given):
            return False
        if self.is_called(headings.CLASS_WORD) and not all(map(numbers.holds, given)):
            return not any(re.search(r"[2-9]|\d\D*\d", cell) for cell in given)  # "16 0" is no slip
        could_be_ids = self.position == 0 or self.is_called(headings.LIKELY_ID, headings.NUMBERING_WORD)
        if could_be_ids and given and all(map(_ARXIV_ID.fullmatch, given)):
            return False
        return not all(fold(cell) in self._known for cell in given) or all(map(_PLAIN.fullmatch, given))

    def _holds_vectors(self) -> bool:
        if self.is_nested and not pa.types.is_string(self.array.type.value_type):
            return not pa.types.is_null(self.array.type.value_type)
        rows, numbers = [vector(cell) for cell in self.given[:20] if not is_integer(cell)], self.body.numbers
        items = [item for row in rows for item in row]
        may_have_slips = self.is_nested and self.is_called(headings.SCORE_WORD)
        are_numbers = numbers.mostly(items) if may_have_slips else all(map(numbers.holds, items))
        return are_numbers and max(map(len, rows), default=0) > 1

    def _numbers_classes(self) -> bool:
        """A lone column of class numbers, if sorted, may start and end with nothing but 0 and 1."""
        is_headed = self.is_called(headings.OF_CLASSES) and not re.search(r"\d", self.name)
        if not (is_headed if self.body.header else self.body.table.width < 3):
            return False
        others = [cell for cell in self.words.words if not self.body.numbers.is_code(cell)]
        return bool(others) and all(is_integer(cell.removesuffix(".0")) for cell in others)


def filled_columns(body: Body) -> list[Column]:
    return [column for at in range(body.table.width) if any((column := Column(body, at)).sample)]


def joined(columns: Sequence[Column], count: int | None = None) -> Words:
    """Some cells of each row, or of the first rows, as one text."""
    if len(columns) == 1 and count is None:
        return columns[0].words
    rows = zip(*(texts(column.array[:count]) for column in columns), strict=True)
    return Words.of(JOINT.join(filter(None, row)) for row in rows)


def are_prose(cells: Sequence[str], known: frozenset[str] = frozenset()) -> bool:
    """Whether cells are sentences, dates or file names, which no one means as classes."""
    cells = [cell for cell in cells if cell and not known.issuperset(map(fold, re.split("[;|]", cell)))]
    sentences = {cell for cell in cells if cell.count(" ") > 2 and _SMALL_WORDS.search(cell)}
    return bool(cells) and (2 * len(sentences) >= len(cells) or all(map(_NO_CLASS.fullmatch, cells)))
