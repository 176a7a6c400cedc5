"""Numbers as people write them (decimal commas, percentages, TRUE, NA), and what they mean as labels."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError
from hmlc_cli.matrices import NEGATIVE, UNKNOWN
from hmlc_cli.reading.options import ReadOptions

Place = Callable[[int, int], str]  # names a row and a column for a message

MISSING = frozenset(
    {"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "unknown", "missing", "-", "."}
)
# Where a class could stand, only these say that none does: "Unknown" and "none" may well be classes.
NO_NAME = frozenset({"?", "NA", "N/A", "#N/A", "nan", "NaN", "null", "NULL"})
WHOLE = re.compile(r"[0-9]+(\.0)?")  # pandas makes floats of a column in which a cell is missing
PADDED = re.compile(r"0\d")  # 007 and 01.10 are codes
PROBABILITY = re.compile(r"0?[.,]\d+|0|1([.,]0+)?|[\d.]+e-\d+")
_WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "wahr", "ja", "vrai", "oui", "verdadero", "present"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n", "falsch", "nein", "faux", "non", "falso", "absent"), 0.0),
    **dict.fromkeys(MISSING | {"\u2013", "\u2014", "--"}, math.nan),
}
_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{decimal}]\d*)?")
    for mark, decimal in ((",", "."), (".", ","), (" '\u2019", ".,"))
}
_WITH_MARK = re.compile(r"[+\-\u2212]?[\d.,]*([.,])\d+([eE][+-]?\d+)?\s?%?")
_PLAIN_NUMBERS = re.compile(r"(?:-?[0-9]++(?:\.[0-9]++)?(?:\0|$))++")
_CELLS_JUDGED = 40
_REMEMBERED = 1 << 14
_BLOCK_CELLS = 1 << 20


class AmbiguousNumber(ValueError):
    """1,234 with nothing to say whether that is more or less than 2."""


class Numbers(dict[str, float]):
    """Maps a cell to its value, raising ValueError for text. Cells that repeat are parsed once."""

    def __init__(self, decimal: str | None = None) -> None:
        self.decimal = decimal

    def __missing__(self, cell: str) -> float:
        value = self._parse(cell)
        if len(self) < _REMEMBERED:
            self[cell] = value
        return value

    def holds(self, cell: str) -> bool:
        """Whether the cell is a number, a truth value or a word for "missing"."""
        try:
            self[cell]
        except ValueError as error:
            return isinstance(error, AmbiguousNumber)
        return True

    def mostly(self, cells: Sequence[str]) -> bool:
        """Whether a column is one of numbers, perhaps with some slips."""
        if _PLAIN_NUMBERS.fullmatch("\0".join(cells[:_CELLS_JUDGED])):  # the quick way, for a wide table
            return True
        given = list(islice((cell for cell in cells if not is_missing(cell)), _CELLS_JUDGED))
        held = [cell for cell in given if self.holds(cell)]
        if len(held) == len(given):
            return True
        # A lone truth word is a value of a category, as F is beside M.
        sure = sum(not cell.isalpha() or (len(cell) > 1 and len(set(held)) > 1) for cell in held)
        return 2 * sure >= len(given) + (len(given) > 2)

    def is_code(self, cell: str) -> bool:
        """Whether the cell can stand for a label."""
        try:
            return self[cell] in (0, 1, -1, 0.5) or math.isnan(self[cell])
        except ValueError:
            return False

    def _parse(self, cell: str) -> float:
        if "_" in cell:  # float() would take the id 12_3 for 123
            raise ValueError(cell)
        if self.decimal != "comma":
            try:
                return float(cell)
            except ValueError:
                pass
        text = unicodedata.normalize("NFKC", cell.strip()).lower().replace("\u2212", "-")
        if text in _WORDS:
            return _WORDS[text]
        if text != (amount := text.strip("$\u20ac\xa3\xa5 ")) and amount[-1:].isdigit():  # of money
            return self._parse(amount)
        if text.endswith("%"):
            return float(f"{self._parse(text[:-1]) / 100:.15g}")
        for marks, pattern in _GROUPED.items():
            if not pattern.fullmatch(text):
                continue
            if marks in ",." and len(re.findall("[.,]", text)) == 1:
                if marks == "," and self.decimal is None:
                    raise AmbiguousNumber(cell)
                if marks == ("," if self.decimal == "comma" else "."):
                    break
            text = re.sub(f"[{marks}]", "", text)
            break
        return float(text.replace(",", "."))


def find_decimal(cells: Iterable[str]) -> str | None:
    """The decimal mark, "point" or "comma", if some cells prove one and none proves the other."""
    marks = set()
    for cell in cells:
        if (found := _WITH_MARK.fullmatch(cell)) and not _GROUPED[found[1]].fullmatch(cell.rstrip("% ")):
            marks.add(found[1])
    return {".": "point", ",": "comma"}[marks.pop()] if len(marks) == 1 else None


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def is_category_value(cell: str) -> bool:
    """In a column of categories, "none" is one of them."""
    return not is_missing(cell) or cell.lower() == "none"


def is_integer(cell: str) -> bool:
    return cell.isascii() and cell.isdigit()


def as_labels(values: NDArray, place: Place, source: str, options: ReadOptions) -> NDArray[np.int8]:
    """Label values, checked, with 0 and -1 as the options say. NaN and 0.5 are unknown."""
    codes, step = np.empty(values.shape, np.int8), max(1, _BLOCK_CELLS // max(1, values.shape[1]))
    for start in range(0, len(values), step):
        block, out = values[start : start + step], codes[start : start + step]
        is_one, is_zero = block == 1, block == 0
        out[:] = is_one if options.zeros == "negative" else np.where(is_zero, UNKNOWN, is_one)
        if (is_plain := is_one | is_zero).all():
            continue
        is_minus, is_unknown = block == -1, (block == 0.5) | (block != block)
        if (wrong := ~(is_plain | is_minus | is_unknown)).any():
            row, column = np.argwhere(wrong)[0]
            raise HmlcError(
                f"{place(start + row, column)}: {block[row, column]:g} is not a label; "
                "write 1 or 0, and leave an unknown one empty or as ?, NA or 0.5. "
                "If the column holds no labels, pass --ignore-columns or --label-columns"
            )
        if options.minus_one is None and is_minus.any():
            raise HmlcError(
                f"{source} has labels of -1, which some files use for negative and others for unknown; "
                "say which with --minus-one unknown or negative (and --zeros unknown, if 0 is the unknown)"
            )
        out[is_unknown], out[is_minus] = UNKNOWN, NEGATIVE if options.minus_one == "negative" else UNKNOWN
    return codes


def refuse_stray_nan(scores: NDArray, place: Place) -> NDArray:
    """A row of NaN was not predicted; any other NaN is an error."""
    step = max(1, _BLOCK_CELLS // max(1, scores.shape[1]))
    for start in range(0, len(scores), step):
        missing = np.isnan(scores[start : start + step])
        if missing.any() and (stray := missing & ~missing.all(axis=1, keepdims=True)).any():
            row, column = np.argwhere(stray)[0]
            raise HmlcError(
                f"{place(start + row, column)}: the score is missing or NaN; "
                "give one, or make the whole row NaN if it was not predicted"
            )
    return scores
