"""Where a table's data starts: below its titles, and its header if it has one."""

from hmlc_cli.errors import HmlcError
from hmlc_cli.formats.headings import CLASS_WORD, names_id, words
from hmlc_cli.formats.table import CAFA_PREAMBLE, Row, Table, is_remark
from hmlc_cli.formats.tabular.header import Evidence, are_alike, heads_a_list, heads_ids, is_header
from hmlc_cli.hierarchy.matching import fold

_MOST_TITLES = 5


def split_header(table: Table, by: Evidence, stated: bool | None) -> tuple[list[Row], Row | None, list[Row]]:
    """The sample as the titles, the header if there is one, and the rows of data."""
    rows = table.titles + table.sample
    if table.is_typed:
        return [], rows[0], rows[1:]
    at = len(table.titles) if stated is False else _count_titles(rows, len(table.titles), by)
    first = _uncommented(rows[at].cells, table.width, by)
    below = [row.cells for row in rows[at + 1 :] if row.cells != rows[at].cells]
    if stated is not False and _lacks_corner(first, below, by):
        first, stated = ["", *first], True
    verdict = is_header(first, below, by) if stated is None else stated
    if at and stated is not False and not is_header(first, below, by):
        line, cells = rows[at - 1]
        if cells[0] == "#" and len(cells) == table.width + 1:  # numpy.savetxt's header
            return rows[: at - 1], Row(line, cells[1:]), rows[at:]
        if len(cells) == 1 and CLASS_WORD.fullmatch(words(cells[0])):
            return rows[: at - 1], rows[at - 1], rows[at:]
    if verdict and at + 1 == len(rows):
        raise HmlcError(f"{table.name} has a header but no rows; if that line is data, pass --no-header")
    if verdict:
        return rows[:at], Row(rows[at].line, first), rows[at + 1 :]
    remedy = "header or a row; pass --header or"
    while verdict is False and at and not (verdict := _is_title(rows[at - 1], rows[at], stated, by)):
        at, remedy = at - 1, "title or a row; start it with '# ', or pass"
    if verdict is None:
        shown = ", ".join(rows[at].cells)[:60]
        raise HmlcError(f"{table.place(rows[at].line)} ({shown!r}) could be a {remedy} --no-header")
    return rows[:at], None, rows[at:]


def _is_title(row: Row, below: Row, stated: bool | None, by: Evidence) -> bool | None:
    """With no header below it, a short row may also be an id with no labels."""
    name, is_apart = row.cells[0], below.line > row.line + 1
    if is_remark(row.cells) or (name.partition(" ")[0] in CAFA_PREAMBLE and name not in below.cells):
        return True
    if stated is not None or are_alike(name, below.cells[0]) or not (" " in name or is_apart):
        return False
    is_wordy = name.count(" ") > 1 + below.cells[0].count(" ")
    return is_wordy or is_apart or by.values.mostly(below.cells[1:]) or None


def _count_titles(rows: list[Row], short: int, by: Evidence) -> int:
    """Beyond the `short` rows at the top, a title shows only by a better header below it."""
    for at, (_, cells) in enumerate(rows[: min(short + _MOST_TITLES, len(rows) - 1)]):
        data, later = rows[at + 1].cells, {cell for row in rows[at + 1 : at + 20] for cell in row.cells}
        if at > short and any(by.values.holds(c) or c in later for c in filter(None, rows[at - 1].cells)):
            break
        above_numbers = len(data) == len(cells) > 1 and all(data[1:]) and by.values.mostly(data[1:])
        above_numbers = above_numbers and not any(map(by.values.holds, cells[1:]))
        above_names = heads_a_list(cells) and (at <= short or later.isdisjoint(cells))
        has_id = any(map(heads_ids, cells[:2]))
        if has_id and not is_remark(cells) and (above_numbers or above_names):
            return at
        if at >= short and (has_id or above_numbers):
            fuller = sum(map(bool, rows[short].cells[1:])) < sum(map(bool, cells[1:]))
            return at if above_numbers and fuller else short
    return short


def _lacks_corner(first: list[str], below: list[list[str]], by: Evidence) -> bool:
    """R writes nothing above its row names, so its header is one cell short."""
    if not below or any(len(cells) != len(first) + 1 for cells in below) or any(map(by.values.holds, first)):
        return False
    numbers, seconds = ([cells[c] for cells in below] for c in (0, 1))
    is_numbered = numbers == list(map(str, range(int(numbers[0] == "1"), len(below) + (numbers[0] == "1"))))
    if names_id(first[0]):
        return is_numbered and len(set(seconds)) == len(below) > 3
    return all(cells[-1] and by.values.holds(cells[-1]) for cells in below)


def _uncommented(cells: list[str], width: int, by: Evidence) -> list[str]:
    """A header may be written as a comment, but ``#cat`` is a name unless ``cat`` is the class."""
    if cells[0] == "#" and len(cells) == width + 1:
        return cells[1:]
    marks_a_class = fold(cells[0]) not in by.known and fold(cells[0][1:]) in by.known
    return [cells[0].lstrip("# ") if cells[0].startswith("# ") or marks_a_class else cells[0], *cells[1:]]
