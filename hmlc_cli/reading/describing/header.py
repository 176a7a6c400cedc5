"""Whether a table's first row is its header. Evidence for one side decides."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import zip_longest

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


@dataclass(frozen=True)
class HeaderRule:
    """The rule for a table of labels, scores or features."""

    role: Role
    options: ReadOptions
    numbers: Numbers

    def __call__(self, first: Row, below: list[Row]) -> bool | None:
        """None if there is evidence for both sides, or for neither."""
        first, known = first[:_COLUMNS_JUDGED], self.options.known_folded
        if any(cell in self.options.named_columns and fold(cell) not in known for cell in first):
            return True
        if first[0] == "id" and first[1:] and all(map(self.is_heading, first[1:])):  # as `export` writes
            return True
        has_heading, has_code = any(map(self.is_heading, first)), any(map(_CODE.search, first))
        if not below:
            return has_heading and not has_code

        filled = [c for c, cell in enumerate(first) if not is_missing(cell)]
        columns = zip_longest(first, *(row[: len(first)] for row in below), fillvalue="")
        under = [[cell for cell in cells[1:] if not is_missing(cell)] for cells in columns]
        over_text = [c for c in filled if not self._are_numbers(under[c])]
        over_numbers = [c for c in filled if c not in over_text]
        numbers = [c for c in over_numbers if self._is_number(first[c], under[c])]
        values = [c for c in numbers if self._is_value(first[c])]
        are_ids = len(first) > 1 and all(map(is_integer, under[0]))  # among which one need not be a number
        names = [c for c in over_numbers if c not in numbers and (c or not are_ids)]
        is_an_id = is_like_ids(first[0], below) and not all(map(self.numbers.is_code, under[0]))
        has_corner = not first[0] and bool(filled) and len(under[0]) == len(below)

        is_headed = bool(names) or has_corner or (has_heading and not is_an_id)
        if self._counts_columns([first[c] for c in numbers], [under[c] for c in numbers], is_headed):
            return True
        heads_ids = (
            bool(first[0] and under[0]) and all(map(_CODE.search, under[0])) and not _CODE.search(first[0])
        )
        is_unlike = not values and any(self._is_unlike(first[c], under[c]) for c in numbers)
        speaks_for = is_headed or is_unlike or heads_ids

        is_row = is_an_id or 0 < len(values) >= len(names)
        is_row |= self._names_classes(first, over_text, under, below)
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

    def _are_numbers(self, cells: Row) -> bool:
        are_numbers = self.numbers.mostly(cells) if len(cells) > 4 else all(map(self.numbers.holds, cells))
        return are_numbers and not all(map(PADDED.match, cells))

    def _is_number(self, cell: str, under: Row) -> bool:
        """Not a heading such as y or no, nor a code such as 01, where the cells below are unlike those."""
        is_lone_word = cell.isalpha() and not any(map(str.isalpha, under))
        is_lone_code = PADDED.match(cell) and not any(map(PADDED.match, under))
        return self.numbers.holds(cell) and not (is_lone_word or is_lone_code)

    def _is_value(self, cell: str) -> bool:
        is_probability = PROBABILITY.fullmatch(cell.lstrip("-")) and cell not in self.options.known
        return bool(is_probability) or self.numbers.is_code(cell)

    def _counts_columns(self, top: Row, under: list[Row], is_headed: bool) -> bool:
        """Whether numbers go 0, 1, 2 or 1, 2, 3, as pandas names columns, and are no labels or ids."""
        start, below = int(top[:1] == ["1"] and len(top) > 1), {cell for cells in under for cell in cells}
        if not top or top != [str(number) for number in range(start, start + len(top))]:
            return False
        are_numbered = any(is_integer(cell) and int(cell) > 1 for cell in below)  # rows or classes
        if is_headed:
            return len(top) > 1 or not are_numbered
        could_be_labels = top == ["0", "1"] and not below.isdisjoint(top)
        return len(top) > 1 and not could_be_labels and (self.role == "features" or not are_numbered)

    def _is_unlike(self, number: str, under: Row) -> bool:
        """Whether a number that is no label stands above labels, or a class's number above scores."""
        if self.role == "features":
            return False
        if all(map(self.numbers.is_code, under)):
            return True
        is_class = is_integer(number) or number in self.options.known
        are_classes = any(is_integer(cell) or cell in self.options.known for cell in set(under) - {"0", "1"})
        return self.role == "scores" and is_class and not are_classes

    def _names_classes(self, first: Row, over_text: list[int], under: list[Row], below: list[Row]) -> bool:
        """Whether a cell is a list, comes again below, or is a known class above known classes."""
        known, is_list = self.options.known_folded, not self.is_heading(first[0]) and any(over_text)
        anywhere = names_in(cell for row in below for cell in row[:_COLUMNS_JUDGED]) if is_list else set()
        for c in over_text:
            theirs = names_in(under[c])
            comes_again = not names_in([first[c]]).isdisjoint(anywhere or theirs)
            if comes_again or _PACKED.search(first[c]) or (fold(first[c]) in known and known & theirs):
                return True
        return False


def is_like_ids(cell: str, rows: list[Row]) -> bool:
    """Whether a cell is like some rows' first: a file of their type, or a name that differs in a counter."""

    def shape(name: str) -> str:
        return re.sub(r"\d+|^.$", "0", re.sub(r".*(?=\.[A-Za-z]{3,4}$)", "", name))

    return bool(_CODE.search(cell)) and shape(cell) in [shape(row[0]) for row in rows[:5]]


def names_in(cells: Iterable[str]) -> set[str]:
    """The cells and their parts, folded."""
    return {fold(name) for cell in set(cells) for name in (cell, *re.split("[;|,]| (?=#)", cell)) if name}
