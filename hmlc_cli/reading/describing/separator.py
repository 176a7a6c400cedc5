"""The mark between the classes in one cell."""

import re
import unicodedata
from collections import Counter

from hmlc_cli.errors import listing
from hmlc_cli.hierarchy.matching import fold
from hmlc_cli.reading.describing.columns import joined
from hmlc_cli.reading.describing.description import Description
from hmlc_cli.reading.packed import printed_names
from hmlc_cli.reading.values import is_integer, is_missing
from hmlc_cli.reading.words import JOINT

_ALWAYS = "|;@\n\t"
_OFTEN_IN_NAMES = ("-", "_", ".", ":", "'", "\u2019")
_NO_NAME = re.compile(r"""^[\[{]+["']|^\[[^\]]*$""")  # a piece of a printed list
_PROBABILITY = re.compile(r"(?<![\w.])0\.\d")


def find_separator(found: Description) -> str | None:
    """It is " " for any run of spaces. A known class is never divided."""
    if flag := found.options.separator:
        return {"space": " ", "none": None}.get(flag, flag)
    rows = joined(found.values).words
    cells = list(dict.fromkeys(item for row in rows for item in row.split(JOINT) if not is_missing(item)))
    plain = [cell for cell in cells if fold(cell) not in found.known and printed_names(cell) is None]
    scores = list(filter(_PROBABILITY.search, plain)) if found.role == "scores" else []
    if odd := [*filter(_NO_NAME.search, plain), *scores * (2 * len(scores) >= len(plain))]:
        raise found.ask(
            f"{listing(odd, 2)} look like scores or part of a list; write a list in double quotes and a "
            "score as class:score, or pass --separator none if these are classes"
        )
    if any(column.is_nested for column in found.values):
        return None
    # Ids that repeat, or several cells in a row, show that a space or a comma is part of a name.
    one_each = JOINT in "".join(rows) or not all(column.is_unique for column in found.id)
    return _separator(found, plain, {*found.known, *map(fold, cells)}, one_each)


def _separator(found: Description, cells: list[str], classes: set[str], one_each: bool) -> str | None:
    if sure := next((mark for mark in _ALWAYS if mark in "".join(cells)), None):
        cells = list({part.strip() for cell in cells for part in cell.split(sure)})
        classes = classes.union(map(fold, cells))
    doubts = []
    for mark in [mark for mark in _marks(cells) if not sure or mark in ",;|"]:
        parts = {cell: [fold(part) for part in cell.split(mark) if part.strip()] for cell in cells}
        uses = Counter(part for each in parts.values() for part in set(each))
        are_numbers, recur = all(map(is_integer, uses)), max(uses.values()) > 1
        are_classes = mark in (",", " ") if are_numbers else found.known.issuperset(uses)
        if not sure and (are_classes or (mark == "," and not one_each and (found.known or recur))):
            return mark
        holding = [cell for cell in cells if mark in cell and not are_numbers]
        if sure or one_each or mark in _OFTEN_IN_NAMES:
            lists = [cell for cell in holding if classes.issuperset(parts[cell])]
        else:
            reused = {cell for cell in holding if mark == "," or all(uses[part] > 1 for part in parts[cell])}
            lists = [cell for cell in holding if parts[cell][-1] in classes or cell in reused]
        if 2 * len(lists) >= len(holding) and len(lists) > (mark in _OFTEN_IN_NAMES):  # one may be chance
            doubts.append((mark, lists))
    for mark, lists in doubts[:1]:
        raise found.ask(
            f"{listing(lists, 2)} could each be one class or several; pass --separator "
            f"{'space' if mark == ' ' else repr(mark)} or --separator {repr(sure) if sure else 'none'}"
        )
    return sure


def _marks(cells: list[str]) -> list[str]:
    """The punctuation between words, with a comma first and a space last. An accent is part of its letter."""
    runs = (run.strip() for cell in cells[:1000] for run in re.findall(r"(?<=[\w)])[^\w()]+(?=\w)|_", cell))
    common = [mark for mark, _ in Counter(runs).most_common(6) if mark]
    marks = [mark for mark in common if all(unicodedata.category(sign)[0] in "PS" for sign in mark)]
    return [mark for mark in dict.fromkeys([",", *marks, " "]) if any(mark in cell for cell in cells)]
