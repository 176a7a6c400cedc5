"""Whether a table's first row is its header. Evidence for one side decides."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import filterfalse, zip_longest
from typing import NamedTuple

from hmlc_cli.hierarchy.matching import fold
from hmlc_cli.reading.headings import (
    CLASS_WORD,
    LEVEL_WORD,
    LIKELY_ID,
    REMARK_WORD,
    SCORE_WORD,
    SURE_ID,
    words,
)
from hmlc_cli.reading.options import ReadOptions, Role
from hmlc_cli.reading.values import PADDED, PROBABILITY, Numbers, is_integer, is_missing

Row = list[str]

_COLUMNS_JUDGED = 200
_CODE = re.compile(r"\d|\.[a-z]{3,4}$|^.$", re.IGNORECASE)  # a digit, a file's extension, or one character
_PACKED = re.compile(r"^[\[{].*[\]}]$|[;|]|[:= (]-?\d*\.\d")  # a list, or classes with scores


class _Cell(NamedTuple):
    text: str  # in the first row
    under: Row  # the cells below it that are not missing


@dataclass(frozen=True)
class HeaderRule:
    """The rule for a table of labels, scores or features."""

    role: Role
    options: ReadOptions
    numbers: Numbers

    def __call__(self, first: Row, below: list[Row]) -> bool | None:
        """None if there is evidence for both sides, or for neither."""
        first = first[:_COLUMNS_JUDGED]
        if self._is_certain(first):
            return True
        has_heading, has_code = any(map(self.is_heading, first)), any(map(_CODE.search, first))
        if not below:
            return has_heading and not has_code

        columns = zip_longest(first, *(row[: len(first)] for row in below), fillvalue="")
        cells = [_Cell(text, [cell for cell in under if not is_missing(cell)]) for text, *under in columns]
        corner, over_text, over_numbers = cells[0], list[_Cell](), list[_Cell]()
        for cell in cells:
            if not is_missing(cell.text):
                (over_numbers if self._are_numbers(cell.under) else over_text).append(cell)
        numbers = list(filter(self._is_number, over_numbers))
        values = list(filter(self._is_value, numbers))
        names = list(filterfalse(self._is_number, over_numbers))
        are_ids = all(map(is_integer, filter(self.numbers.holds, corner.under)))
        if are_ids and any(row[1:] for row in (first, *below)):  # of which one need not be a number
            names = [cell for cell in names if cell is not corner]
        is_an_id = is_like_ids(corner.text, below) and not all(map(self.numbers.is_code, corner.under))

        lacks_one_name = not corner.text and len(corner.under) == len(below)
        is_headed = bool(names) or lacks_one_name or (has_heading and not is_an_id)
        are_adjacent = "\0".join(cell.text for cell in numbers) in "\0".join(first)
        is_first_id = are_ids and numbers == [corner]
        if are_adjacent and not is_first_id and self._counts_columns(numbers, is_headed):
            return True
        is_unlike = not values and any(map(self._is_unlike, numbers))
        speaks_for = is_headed or is_unlike or _heads_ids(corner)

        if any(any(row[len(first) :]) for row in below) and len(first) < _COLUMNS_JUDGED:  # as in a list
            over_text += names
        is_row = is_an_id or 0 < len(values) >= len(names) or self._names_classes(corner, over_text, below)
        is_row |= not (is_headed or (speaks_for and numbers)) and (has_code or not first[-1])
        return None if speaks_for == is_row else speaks_for

    def is_heading(self, cell: str) -> bool:
        """Whether a cell is one of the usual headings."""
        name = words(cell)
        if fold(cell) in self.options.known_folded or name in ("", "no") or _PACKED.search(cell):
            return False
        if name == "pred" or CLASS_WORD.fullmatch(name) or LEVEL_WORD.fullmatch(name):
            return True
        kinds = (SURE_ID, LIKELY_ID, REMARK_WORD, SCORE_WORD)
        is_usual = any(kind.fullmatch(name) for kind in kinds)
        return is_usual and not _CODE.search(cell) and len(name.split()) < 4

    def _is_certain(self, first: Row) -> bool:
        """Whether a flag names a cell, or the row is as `export` or pandas writes a header."""
        named, known = self.options.named_columns, self.options.known_folded
        if any(cell in named and fold(cell) not in known for cell in first):
            return True
        if first[0] == "id":
            return len(first) > 1 and all(map(self.is_heading, first[1:]))
        return first == ["", *map(str, range(len(first) - 1))]

    def _are_numbers(self, cells: Row) -> bool:
        are_numbers = self.numbers.mostly(cells) if len(cells) > 4 else all(map(self.numbers.holds, cells))
        return are_numbers and not all(map(PADDED.match, cells))

    def _is_number(self, cell: _Cell) -> bool:
        """Not a heading such as y or no, nor a code such as 01, where the cells below are unlike those."""
        is_lone_word = cell.text.isalpha() and not any(map(str.isalpha, cell.under))
        is_lone_code = PADDED.match(cell.text) and not any(map(PADDED.match, cell.under))
        return self.numbers.holds(cell.text) and not (is_lone_word or is_lone_code)

    def _is_value(self, cell: _Cell) -> bool:
        is_probability = PROBABILITY.fullmatch(cell.text.lstrip("-")) and cell.text not in self.options.known
        return bool(is_probability) or self.numbers.is_code(cell.text)

    def _counts_columns(self, numbers: list[_Cell], is_headed: bool) -> bool:
        """Whether numbers go 0, 1, 2 or 1, 2, 3, as pandas names columns, and are no labels or ids."""
        top, below = [cell.text for cell in numbers], {text for cell in numbers for text in cell.under}
        start = int(top[:1] == ["1"] and len(top) > 1)
        if not top or top != [str(number) for number in range(start, start + len(top))]:
            return False
        are_numbered = any(is_integer(cell) and int(cell) > 1 for cell in below)  # rows or classes
        if is_headed:
            return len(top) > 1 or not are_numbered
        could_be_labels = top == ["0", "1"] and not below.isdisjoint(top)
        return len(top) > 1 and not could_be_labels and (self.role == "features" or not are_numbered)

    def _is_unlike(self, number: _Cell) -> bool:
        """Whether a number that is no label stands above labels, or a class's number above scores."""

        def is_class(text: str) -> bool:
            return is_integer(text) or text in self.options.known

        if all(map(self.numbers.is_code, number.under)):
            return self.role != "features"
        are_classes = any(map(is_class, set(number.under) - {"0", "1"}))
        return self.role == "scores" and is_class(number.text) and not are_classes

    def _names_classes(self, corner: _Cell, over_text: list[_Cell], below: list[Row]) -> bool:
        """Whether a cell is a list, comes again below, or is a known class above known classes."""
        known = self.options.known_folded
        is_list = not self.is_heading(corner.text) and any(cell is not corner for cell in over_text)
        anywhere = names_in(cell for row in below for cell in row[:_COLUMNS_JUDGED]) if is_list else set()
        for text, under in over_text:
            theirs = names_in(under)
            comes_again = not names_in([text]).isdisjoint(anywhere or theirs)
            if comes_again or _PACKED.search(text) or (fold(text) in known and known & theirs):
                return True
        return False


def _heads_ids(cell: _Cell) -> bool:
    """Whether a word stands above ids with digits."""
    return (
        bool(cell.text and cell.under) and all(map(_CODE.search, cell.under)) and not _CODE.search(cell.text)
    )


def is_like_ids(cell: str, rows: list[Row]) -> bool:
    """Whether a cell is like some rows' first: a file of their type, or a name that differs in a counter."""

    def shape(name: str) -> str:
        return re.sub(r"\d+", "0", re.sub(r".*(?=\.[A-Za-z]{3,4}$)|^\D$", "x", name))

    return bool(_CODE.search(cell)) and shape(cell) in [shape(row[0]) for row in rows[:5]]


def names_in(cells: Iterable[str]) -> set[str]:
    """The cells and their parts, folded."""
    return {fold(name) for cell in set(cells) for name in (cell, *re.split("[;|,]| (?=#)", cell)) if name}
