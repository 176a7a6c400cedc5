"""Where a table's data starts, and whether a header comes before it."""

import logging
import re
from collections.abc import Sequence, Set
from itertools import takewhile

from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.formats.headings import CLASS_WORD, SURE_ID, names_id, words
from hmlc_cli.formats.matrix import fold
from hmlc_cli.formats.numbers import Numbers, is_integer
from hmlc_cli.formats.options import Role
from hmlc_cli.formats.table import CAFA_PREAMBLE, Row, Table, is_remark

log = logging.getLogger(__name__)

_ROWS_JUDGED = 40
_MOST_TITLES = 5


def split_header(
    table: Table, role: Role, values: Numbers, known: Set[str], stated: bool | None
) -> tuple[Row | None, list[Row]]:
    """The header, if there is one, and the sample's rows of data. `known` holds folded class names."""
    rows = table.sample[_count_full_titles(table.sample, values) :]
    first = _uncommented(rows[0].cells, table.width)
    below = [row.cells for row in rows[1 : 1 + _ROWS_JUDGED]]
    has_header = stated
    if stated is not False and _lacks_corner(first, below, values):
        first, has_header = ["", *first], True
    elif stated is None:
        has_header = _is_header(first, below, role, values, known)
    if not has_header:
        comment = table.titles[-1] if table.titles and stated is None else Row(0, [""])
        if comment.cells[0] == "#" and len(comment.cells) == table.width + 1:
            return Row(comment.line, comment.cells[1:]), rows
        return None, _short_first_rows(table) + rows
    if not below:
        raise HmlcError(f"{table.name} has a header but no rows; if that line is data, pass --no-header")
    return Row(rows[0].line, first), rows[1:]


def _lacks_corner(first: list[str], below: list[list[str]], values: Numbers) -> bool:
    """R writes nothing above its row names, so its header is one cell short."""
    longer = all(len(cells) == len(first) + 1 and cells[-1] and values.holds(cells[-1]) for cells in below)
    return bool(below) and longer and not names_id(first[0]) and not any(map(values.holds, first))


def _uncommented(cells: list[str], width: int) -> list[str]:
    """numpy.savetxt writes its header as a comment."""
    if cells[0] == "#" and len(cells) == width + 1:
        return cells[1:]
    return [cells[0].lstrip("# "), *cells[1:]] if cells[0].startswith("#") else list(cells)


def _count_full_titles(rows: list[Row], values: Numbers) -> int:
    """Titles of several cells show only by a better header below them."""
    wordy = list(
        takewhile(lambda row: not any(cell and values.holds(cell) for cell in row.cells), rows[:_MOST_TITLES])
    )
    for count, row in enumerate(wordy[: len(rows) - 1]):
        if any(SURE_ID.fullmatch(words(cell)) and not _has_digit(cell) for cell in row.cells[:2]):
            return count
    if not 1 < len(wordy) < min(len(rows), _MOST_TITLES):
        return 0
    title, header, data = wordy[0].cells, wordy[-1].cells, rows[len(wordy)].cells
    fuller = sum(map(bool, title[1:])) < sum(map(bool, header[1:])) == len(data) - 1
    return len(wordy) - 1 if fuller and values.mostly(data[1:]) else 0


def _short_first_rows(table: Table) -> list[Row]:
    """With no header below them, what looked like titles may be data, such as an id with no labels."""
    data: list[Row] = []
    for row in reversed(table.titles):
        name, next_line = row.cells[0], (data or table.sample)[0].line
        if " " in name or name in CAFA_PREAMBLE or is_remark(row.cells) or next_line > row.line + 1:
            break
        data.insert(0, row)
    if skipped := [row for row in table.titles if row not in data and not is_remark(row.cells)]:
        log.info("%s: skipped %s above the table", table.name, counted(len(skipped), "line"))
    return data


def _is_header(
    first: list[str], below: list[list[str]], role: Role, values: Numbers, known: Set[str]
) -> bool:
    under = [[cells[c] for cells in below if c < len(cells)] for c in range(len(first))]
    texts_below = {cell for cells in below for cell in cells}
    if first[0] == "id":
        return True
    like_data = bool(below) and _is_like(first[0], below[0][0])
    if any(_is_usual_heading(name) and fold(name) not in known and name not in texts_below for name in first):
        return not like_data
    if not below:
        return False
    numeric = [c for c, cells in enumerate(under) if any(cells) and values.mostly(cells)]
    if not first[0] and all(under[0]) and all(first[1:]):
        return True
    if role != "features" and _names_known_classes(first, under, numeric, values, known):
        return True
    if words_on_top := sum(not values.holds(first[c]) for c in numeric):
        # One word is a slip in a row of data if the row's text is like that of the others.
        like_data |= any(first[c] in under[c] for c in set(range(len(first))).difference(numeric) if first[c])
        return 2 * words_on_top + (0 in numeric) > len(numeric) and not (like_data and words_on_top == 1)
    if numeric:
        return _numbers_its_columns([first[c] for c in numeric], [under[c] for c in numeric], role, values)
    # All is text: "protein, function" above "P1, binding".
    classes = known or set(map(fold, texts_below))
    plain = len(first) > 1 and not any(map(_has_digit, first))
    return plain and all(map(_has_digit, under[0])) and classes.isdisjoint(map(fold, first))


def _names_known_classes(
    first: list[str], under: list[list[str]], numeric: list[int], values: Numbers, known: Set[str]
) -> bool:
    """Whether classes that look like numbers, such as 01 or 1.2, stand above labels or scores."""
    columns = [c for c in numeric if c or fold(first[0]) in known]
    top, rest = [first[c] for c in columns], {cell for c in columns for cell in under[c]}
    if len(set(top)) < max(len(top), 2) or not known >= set(map(fold, top)) or all(map(values.is_code, top)):
        return False
    are_scores = not any(map(is_integer, rest - {"0", "1"})) and not known >= rest
    return are_scores or all(map(values.is_code, rest))


def _is_usual_heading(name: str) -> bool:
    return (
        bool(words(name))
        and not _has_digit(name)
        and name.lower() != "no"
        and (names_id(name) or bool(CLASS_WORD.fullmatch(words(name))))
    )


def _is_like(corner: str, below: str) -> bool:
    """Whether two cells are names that differ only in their digits, as ids do."""
    pattern = re.sub(r"\d+", "0", corner)
    return "0" in pattern and any(map(str.isalpha, pattern)) and pattern == re.sub(r"\d+", "0", below)


def _numbers_its_columns(top: list[str], under: Sequence[list[str]], role: Role, values: Numbers) -> bool:
    """Whether distinct numbers stand above cells of another kind, as in pandas's default header."""
    if len(set(top)) < len(top) or len(top) < 2:
        return False
    rest = {cell for cells in under[1:] for cell in cells}
    if role == "labels":  # class codes, such as 111 or 1.2; a single one may be a slip
        strange = sum(not values.is_code(cell) for cell in top)
        return (strange > 1 or top in (["0", "1", "2"], ["1", "2"])) and all(map(values.is_code, rest))
    if not all(map(is_integer, top)):
        return False
    counts_up = int(top[0]) <= 1 and list(map(int, top)) == list(range(int(top[0]), int(top[0]) + len(top)))
    if role == "scores" and len(top) > 2 and counts_up and all(map(values.is_code, rest)):
        return True
    fractions = not any(map(is_integer, rest)) or (len(top) > 2 and not all(map(is_integer, rest)))
    return fractions and (counts_up or role == "scores")


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))
