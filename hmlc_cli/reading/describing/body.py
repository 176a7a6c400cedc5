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
    if not len(table):
        raise HmlcError(f"{table.name} has no rows")
    if table.is_named:
        return Body(table, [name.strip() for name in table.cells.column_names], Numbers(options.decimal))
    rows = table.head(table.sample_size)
    # A few new rows may not show their decimal mark, which is then that of the training rows.
    earlier = options.columns.decimal if options.columns and table.delimiter != "," else None
    numbers = Numbers(options.decimal or find_decimal({cell for row in rows for cell in row[:50]}) or earlier)
    if options.header is False:
        return Body(table, None, numbers)
    rule = HeaderRule(role, options, numbers)
    start, is_headed = _by_headings(table, rows, is_header) if is_header else _by_rule(table, rows, rule)
    table, (first, *below) = _skip(table, start), rows[start:]
    if is_headed or options.header:
        header = ["", *first] if _lacks_corner(first, below, numbers) else first
        first_line, table = table.lines[0] + 1, _without_repeats(table.part(slice(1, None)), first, numbers)
    else:  # numpy.savetxt writes its header as a comment
        first_line, header = table.lines[0] if start else 1, table.comments.get(table.lines[0] - 1, [])
        if len(header) != len(first) or not (is_header or rule)(header, rows[start:]):
            return Body(table, None, numbers, first_line)
    if not len(table):
        raise HmlcError(f"{table.name} has a header but no rows; if that line is data, pass --no-header")
    while not header[-1]:
        header = header[:-1]
    return Body(_without_total(table.resized(len(header)), numbers), header, numbers, first_line)


def below_titles(table: Table) -> Table:
    """Where each row needs two cells, those that stand alone at the top are titles, unless they are ids."""
    rows = [] if table.is_named else table.head(_MOST_TITLES + 2)
    for at, row in enumerate(rows):
        if not (row[0] and _filled(row) == 1 < _filled(rows[-1])) or is_like_ids(row[0], rows[at + 1 :]):
            return _skip(table, at)
    return table


def _by_headings(table: Table, rows: list[Row], is_header: IsHeader) -> tuple[int, bool]:
    """Where the first header is, if only titles stand above it."""
    widest = max(map(_filled, rows))
    for at, row in enumerate(rows[: _MOST_TITLES + 1]):
        if is_header(row, rows[at + 1 :]):
            return at, True
        if _filled(row) == widest and not (np.diff(table.lines[at : at + 2]) > 1).any():
            break  # a title is shorter than the rows, or has a blank line after it
    return 0, False


def _by_rule(table: Table, rows: list[Row], rule: HeaderRule) -> tuple[int, bool]:
    """Where the first row below any titles is, and whether it is a header."""
    start = _count_titles(table, rows, rule) or _count_phrases(table, rows, rule)
    first, below = rows[start], [row for row in rows[start + 1 :] if row != rows[start]]
    is_headed = rule.options.header or _lacks_corner(first, below, rule.numbers) or rule(first, below)
    if is_headed is None:
        raise HmlcError(
            f"{table.place(start)} ({', '.join(first)[:60]!r}) could be a header or a row; "
            "pass --header or --no-header"
        )
    return start, is_headed


def _skip(table: Table, count: int) -> Table:
    if not count:
        return table
    titles = listing(" ".join(row).strip()[:40] for row in table.head(count))
    log.info("%s: skipped %s: %s", table.name, counted(count, "line"), titles)
    return table.part(slice(count, None))


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _count_titles(table: Table, rows: list[Row], rule: HeaderRule) -> int:
    """How many rows stand above a header, and are shorter than it or set apart from it."""
    filled = list(map(_filled, rows[: _MOST_TITLES + 2]))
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
        if all(is_title(row, at) for row in range(at)) and rule(rows[at], rows[at + 1 :]):
            return at
    return 0


def _count_phrases(table: Table, rows: list[Row], rule: HeaderRule) -> int:
    """With no header below them, titles are phrases that stand alone above wider rows."""
    for at, (cell, *_) in enumerate(rows[: _MOST_TITLES + 1]):
        data = rows[at + 1 :]
        if not _filled(rows[at]) == 1 < max(map(_filled, data), default=0) or rule.is_heading(cell):
            return at
        is_class = fold(cell) in rule.options.known_folded | names_in(chain(*data))
        is_apart = table.lines[at + 1] > table.lines[at] + 1
        if is_class or is_like_ids(cell, data) or not (" " in cell or is_apart):
            return at
        if not is_apart and cell.count(" ") < 2 + data[0][0].count(" "):
            raise HmlcError(
                f"{table.place(at)} could be a title or a row; start it with '# ', or pass --no-header"
            )
    return _MOST_TITLES + 1


def _lacks_corner(first: Row, below: list[Row], numbers: Numbers) -> bool:
    """R writes nothing above its row names, so its header is one cell short."""
    below = [row for row in below if row != first]
    if not below or any(len(row) != len(first) + 1 for row in below):
        return False
    if any(map(numbers.holds, first)) or is_like_ids(first[0], below):
        return False
    are_counted = len(below) > 3 and [row[0] for row in below] == [str(n + 1) for n in range(len(below))]
    if names_id(first[0]):
        return are_counted
    could_run_on = not {row[-2] for row in below}.isdisjoint(row[-1] for row in below)  # as a list does
    return (are_counted and not could_run_on) or all(row[-1] and numbers.holds(row[-1]) for row in below)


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
    firsts = table.cells[0][-2:].to_pylist()
    if len(table) < 3 or not _TOTAL.fullmatch(firsts[1]) or firsts[0] == firsts[1]:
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
