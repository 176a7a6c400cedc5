"""Whether a row is a header, judged by the rows below it."""

import re
from collections.abc import Iterable, Set
from dataclasses import dataclass

from hmlc_cli.hierarchy.matching import fold
from hmlc_cli.reading.headings import CLASS_WORD, LEVEL_WORD, REMARK_WORD, SCORE_WORD, names_id, words
from hmlc_cli.reading.options import Role
from hmlc_cli.reading.values import Numbers, is_integer, is_missing

Row = list[str]

_COLUMNS_JUDGED = 200
_CODE = re.compile(r"\d|\.[a-z]{3,4}$|^.$", re.IGNORECASE)  # a digit, a file's extension, or one character
_PACKED = re.compile(r"^[\[{].*[\]}]$|[;|]|[:= (]-?\d*\.\d")  # a list, or classes with scores
_PROBABILITY = re.compile(r"-?0?[.,]\d+|[\d.]+e-\d+")


@dataclass(frozen=True)
class Context:
    """What a row is judged by, beside the rows below it."""

    role: Role
    numbers: Numbers
    known: Set[str]  # classes, folded
    flagged: Set[str]  # the names that flags give to columns


def is_header(first: Row, below: list[Row], context: Context) -> bool | None:
    """True or False where there is evidence for one side only."""
    if any(cell in context.flagged and fold(cell) not in context.known for cell in first):
        return True
    first = first[:_COLUMNS_JUDGED]
    headings = [is_heading(cell, context) for cell in first]
    if len(first) > 1 and all(headings[1:]) and (first[0] == "id" or (headings[0] and names_id(first[0]))):
        return True
    is_headed = any(headings)
    if not below:
        return is_headed and not any(map(_CODE.search, first))
    are_ids = is_like(first[0], below) and not all(context.numbers.is_code(row[0]) for row in below)
    is_headed &= not are_ids
    under = [[row[c] for row in below if c < len(row) and not is_missing(row[c])] for c in range(len(first))]
    cells = [
        (c, cell, _kind(cell, under[c], context)) for c, cell in enumerate(first) if not is_missing(cell)
    ]
    numbers = [(c, cell) for c, cell, kind in cells if kind in ("value", "number")]
    values = sum(kind == "value" for *_, kind in cells)
    titles = sum(kind == "title" and (c > 0 or len(first) == 1) for c, _, kind in cells)
    is_headed |= titles > 0 or (not first[0] and len(under[0]) == len(below) and bool(cells))
    if _count_columns(numbers, under, is_headed, context):
        return True

    is_coded = bool(_CODE.search(first[0]))
    speaks_for = is_headed or bool(
        under[0] and first[0] and not is_coded and all(map(_CODE.search, under[0]))
    )
    speaks_for |= not values and any(_is_unlike(cell, under[c], context) for c, cell in numbers)

    speaks_against = are_ids or 0 < values >= titles
    is_list = not headings[0] and any(kind == "text" and (c or len(first) == 1) for c, _, kind in cells)
    everywhere = names_in(cell for row in below for cell in row[:_COLUMNS_JUDGED]) if is_list else set()
    for c, cell, kind in cells:
        theirs = names_in(under[c]) if kind == "text" else set()
        speaks_against |= kind == "text" and not (everywhere or theirs).isdisjoint(names_in([cell]))
        speaks_against |= fold(cell) in context.known and not context.known.isdisjoint(theirs)
        speaks_against |= kind == "text" and bool(_PACKED.search(cell))
    if not is_headed and not (speaks_for and numbers):
        speaks_against |= not first[-1] or any(map(_CODE.search, first))
    return None if speaks_for == speaks_against else speaks_for


def _kind(cell: str, under: Row, context: Context) -> str:
    """Above numbers: a label or probability ("value"), another "number", or a "title". Else "text"."""
    are_numbers = context.numbers.mostly(under) if len(under) > 4 else all(map(context.numbers.holds, under))
    if not are_numbers or all(map(_is_padded, under)):
        return "text"
    is_lone_word = cell.isalpha() and not any(map(str.isalpha, under))  # a heading such as y or no
    if (
        is_lone_word
        or not context.numbers.holds(cell)
        or (_is_padded(cell) and not any(map(_is_padded, under)))
    ):
        return "title"
    is_probability = _PROBABILITY.fullmatch(cell) and cell not in context.known
    return "value" if is_probability or context.numbers.is_code(cell) else "number"


def _count_columns(
    numbers: list[tuple[int, str]], under: list[Row], is_headed: bool, context: Context
) -> bool:
    """Whether a row's numbers go 0, 1, 2 or 1, 2, 3, as the values in the rows below could not."""
    top, below = [cell for _, cell in numbers], {cell for c, _ in numbers for cell in under[c]}
    start = int(top[:1] == ["1"] and len(top) > 1)
    if not top or top != [str(number) for number in range(start, start + len(top))]:
        return False
    is_an_id = numbers == [(0, "0")] and all(map(is_integer, below))
    if is_an_id or numbers[-1][0] - numbers[0][0] >= len(numbers):  # or they do not stand side by side
        return False
    over_lists = context.role != "features" and any(is_integer(cell) and int(cell) > 1 for cell in below)
    return is_headed or (not over_lists and len(top) > 1 and (top[-1] != "1" or below.isdisjoint(top)))


def _is_unlike(number: str, under: Row, context: Context) -> bool:
    """Whether a number stands above labels, or a whole one or a known class above scores."""
    if context.role == "features" or all(map(context.numbers.is_code, under)):
        return context.role != "features" and not context.numbers.is_code(number)
    is_class = is_integer(number) or number in context.known
    are_classes = any((is_integer(cell) and int(cell) > 1) or cell in context.known for cell in under)
    return context.role == "scores" and is_class and not are_classes


def is_heading(cell: str, context: Context) -> bool:
    heading = words(cell)
    if fold(cell) in context.known or heading in ("", "no") or _PACKED.search(cell):
        return False
    if CLASS_WORD.fullmatch(heading) or LEVEL_WORD.fullmatch(heading):
        return len(cell) > 4 or not _CODE.search(cell)  # L1 may as well be a class
    is_usual = names_id(cell) or REMARK_WORD.fullmatch(heading) or SCORE_WORD.fullmatch(heading)
    return bool(is_usual) and not _CODE.search(cell) and len(heading.split()) < 4


def _is_padded(cell: str) -> bool:
    return is_integer(cell) and cell != str(int(cell))


def is_like(cell: str, rows: list[Row]) -> bool:
    """Whether a cell is like some rows' ids: a file of their type, or a name that differs in a counter."""
    cells = [cell, *(row[0] for row in rows[:5])]
    ours, *theirs = (re.sub(r"\d+|^.$", "0", re.sub(r".*(?=\.[A-Za-z]{3,4}$)", "", each)) for each in cells)
    return ours in theirs and bool(_CODE.search(ours))


def names_in(cells: Iterable[str]) -> set[str]:
    return {fold(name) for cell in set(cells) for name in (cell, *re.split("[;|,]| (?=#)", cell)) if name}


def lacks_corner(first: Row, below: list[Row], context: Context) -> bool:
    """R writes nothing above its row names, so its header is one cell short."""
    if not below or any(len(row) != len(first) + 1 for row in below):
        return False
    if any(map(context.numbers.holds, first)) or is_like(first[0], below):
        return False
    if names_id(first[0]):
        return len(below) > 3 and [row[0] for row in below] == [str(n + 1) for n in range(len(below))]
    return all(row[-1] and context.numbers.holds(row[-1]) for row in below)
