"""A table's rows of data: those below its titles and its header, and above any totals."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain

import numpy as np

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.matching import fold
from hmlc_cli.reading.describing.header import HeaderRule, Row, is_like_ids, names_in
from hmlc_cli.reading.headings import names_id
from hmlc_cli.reading.options import DEFAULTS, ReadOptions, Role
from hmlc_cli.reading.table import Table
from hmlc_cli.reading.values import Numbers, find_decimal, is_missing
from hmlc_cli.reading.words import Words

log = logging.getLogger(__name__)

IsHeader = Callable[[Row, list[Row]], bool | None]  # of a row and those below it

_MOST_TITLES = 8
_TOTAL = re.compile(r"\W*(\w+ )?((sub)?totals?|sum(me)?|gesamt\w*|mean|average|avg|overall)( \w+)?\W*", re.I)


@dataclass(frozen=True)
class Body:
    table: Table
    header: list[str] | None  # with a cell for each column
    numbers: Numbers  # which knows the decimal mark
    first_line: int = 1  # where a list without ids has its first row, which may be blank


def find_body(
    table: Table, role: Role = "labels", options: ReadOptions = DEFAULTS, is_header: IsHeader | None = None
) -> Body:
    """A table of classes, groups or edges has headings of its own, by which `is_header` knows it."""
    if table.is_named:
        return Body(table, [name.strip() for name in table.cells.column_names], Numbers(options.decimal))
    rows, start, header = table.head(table.sample_size), 0, None
    # A few new rows may not show their decimal mark, which is then that of the training rows.
    earlier = options.columns.decimal if options.columns and table.delimiter != "," else None
    numbers = Numbers(options.decimal or find_decimal({cell for row in rows for cell in row[:50]}) or earlier)
    rule = HeaderRule(role, options, numbers)
    is_header = is_header or rule
    if options.header is not False:
        start = _count_titles(table, rows, rule, is_header)
        first, below = rows[start], [row for row in rows[start + 1 :] if row != rows[start]]
        if _lacks_corner(first, below, numbers):
            header = ["", *first]
        elif verdict := options.header or is_header(first, below):
            header = first
        elif verdict is None:
            raise HmlcError(
                f"{table.place(start)} ({', '.join(first)[:60]!r}) could be a header or a row; "
                "pass --header or --no-header"
            )
    if start:
        titles = listing(" ".join(row).strip()[:40] for row in rows[:start])
        log.info("%s: skipped %s: %s", table.name, counted(start, "line"), titles)

    first_line = int(table.lines[start]) + bool(header) if start or header else 1
    comment = table.comments.get(int(table.lines[start]) - 1, []) if options.header is None else []
    table = table.part(slice(start + bool(header), None))
    if header:
        table = _without_repeats(table, rows[start], numbers)
    elif len(comment) == len(rows[start]) and is_header(comment, rows[start:]):  # as numpy.savetxt writes it
        header = comment
    else:
        return Body(table, None, numbers, first_line)
    if not len(table):
        raise HmlcError(f"{table.name} has a header but no rows; if that line is data, pass --no-header")
    while not header[-1]:
        header = header[:-1]
    return Body(_without_total(table.resized(len(header)), numbers), header, numbers, first_line)


def _count_titles(table: Table, rows: list[Row], rule: HeaderRule, is_header: IsHeader) -> int:
    """Titles are the shorter rows above a header; or without one, phrases alone above wider rows."""
    filled = [sum(map(bool, row)) for row in rows[: _MOST_TITLES + 2]]
    usual = [sum(map(rule.is_heading, row[:9])) for row in rows[: len(filled)]]
    is_apart = np.diff(table.lines[: len(filled)]) > 1  # a blank line follows

    def is_title(row: int, header: int) -> bool:
        cells, data = rows[row], chain(*(each[:20] for each in rows[header + 1 :]))
        is_shorter = filled[row] < filled[header] or filled[row] == is_apart[header - 1] == 1
        is_outdone = is_apart[header - 1] or (usual[header] and " " in "".join(cells))
        if not ((is_shorter and usual[row] < 2) or (is_outdone and not usual[row])):
            return False
        return not is_like_ids(cells[0], rows[header:]) and names_in(cells[1:]).isdisjoint(names_in(data))

    for at in range(1, len(filled) - 1):
        if all(is_title(row, at) for row in range(at)) and is_header(rows[at], rows[at + 1 :]):
            return at
    at = 0
    while at + 1 < len(filled) and filled[at] == 1 < max(filled[at:]) and not usual[at]:
        cell, data = rows[at][0], rows[at + 1 :]
        is_class = fold(cell) in rule.options.known_folded | names_in(chain(*data))
        if is_class or is_like_ids(cell, data) or not (" " in cell or is_apart[at]):
            break
        if not is_apart[at] and cell.count(" ") < 2 + data[0][0].count(" "):
            raise HmlcError(
                f"{table.place(at)} could be a title or a row; start it with '# ', or pass --no-header"
            )
        at += 1
    return at


def _lacks_corner(first: Row, below: list[Row], numbers: Numbers) -> bool:
    """R writes nothing above its row names, so its header is one cell short."""
    if not below or any(len(row) != len(first) + 1 for row in below):
        return False
    if any(map(numbers.holds, first)) or is_like_ids(first[0], below) or first[0] == below[0][0]:
        return False
    are_counted = len(below) > 3 and [row[0] for row in below] == [str(n + 1) for n in range(len(below))]
    return are_counted if names_id(first[0]) else all(row[-1] and numbers.holds(row[-1]) for row in below)


def _without_repeats(table: Table, header: Row, numbers: Numbers) -> Table:
    """Files that were joined with cat have their header again."""
    named = [c for c, cell in enumerate(header[: table.width]) if not numbers.holds(cell)]
    cells = Words.of_column(table.cells[named[0]]) if named else None
    if cells is None or header[named[0]] not in cells.words:
        return table
    found = np.flatnonzero(cells.codes == cells.words.index(header[named[0]])).tolist()
    again = [row for row in found if table.part(slice(row, row + 1)).head() == [header]]
    return table.part(*map(slice, [0, *(row + 1 for row in again)], [*again, None]))


def _without_total(table: Table, numbers: Numbers) -> Table:
    """A last row is no data if it is called a total or a mean, and is that of the rows above."""
    if len(table) < 3 or not _TOTAL.fullmatch(table.cells[0][-1].as_py()):
        return table
    above, last = table.part(slice(-1)), table.part(slice(-1, None)).head()[0][: table.width]
    columns = [c for c, cell in enumerate(last) if not is_missing(cell) and numbers.holds(cell)]
    if all(numbers.is_code(last[c]) for c in columns):
        return table
    for c in columns[:3]:
        cells = [cell for cell in Words.of_column(above.cells[c]).cells() if not is_missing(cell)]
        try:
            total, stated = sum(numbers[cell] for cell in cells), numbers[last[c]]
        except ValueError:
            return table
        if not np.isclose(stated, [total, total / max(len(cells), 1)], rtol=0.01).any():
            return table
    log.info("%s: skipped %r, which sums up the rows above", table.place(-1), last[0])
    return above
