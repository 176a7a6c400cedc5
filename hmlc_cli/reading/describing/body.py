"""Where a table's rows of data start: below its titles, and its header if it has one."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.matching import fold
from hmlc_cli.reading.describing.description import Body
from hmlc_cli.reading.describing.header import (
    Context,
    Row,
    is_header,
    is_heading,
    is_like,
    lacks_corner,
    names_in,
)
from hmlc_cli.reading.options import ReadOptions, Role
from hmlc_cli.reading.table import Table, columns_of, numbered
from hmlc_cli.reading.values import Numbers, find_decimal, is_missing
from hmlc_cli.reading.words import Words

log = logging.getLogger(__name__)


_MOST_TITLES = 8
_SAMPLE_ROWS, _LEAST_SAMPLE_ROWS, _SAMPLE_CELLS = 200, 24, 50_000
_TOTAL = re.compile(r"\W*(\w+ )?((sub)?totals?|sum(me)?|gesamt\w*|mean|average|avg|overall)( \w+)?\W*", re.I)


def sample_size(table: Table) -> int:
    return min(_SAMPLE_ROWS, max(_LEAST_SAMPLE_ROWS, _SAMPLE_CELLS // max(table.cells.num_columns, 1)))


def find_body(table: Table, role: Role, options: ReadOptions) -> Body:
    """The rows of data, and the header over them."""
    if table.is_named:
        return Body(table, [name.strip() for name in table.cells.column_names], decimal=options.decimal)
    rows = table.head(sample_size(table))
    decimal = options.decimal or find_decimal({cell for row in rows for cell in row[:50]})
    context = Context(role, Numbers(decimal), options.known_folded, options.named_columns)
    start, header = 0, None
    if options.header is not False:
        start = _count_titles(table, rows, context)
        header = _header(table, start, rows, options.header, context)
    if start:
        titles = listing(" ".join(row).strip()[:40] for row in rows[:start])
        log.info("%s: skipped %s: %s", table.name, counted(start, "line"), titles)
    first_line = int(table.lines[start]) + bool(header) if start or header else 1
    rows_left = some_rows(table, [(start + bool(header), len(table.lines))])
    if header is not None:
        rows_left = _without_repeats(rows_left, rows[start], context)
    elif options.header is None:
        header = _commented_header(table, start, rows, context)
    if header is None:
        return Body(rows_left, None, first_line, decimal)
    if not len(rows_left.lines):
        raise HmlcError(f"{table.name} has a header but no rows; if that line is data, pass --no-header")
    while len(header) > 1 and not header[-1]:
        header = header[:-1]
    return Body(_without_total(_widened(rows_left, len(header)), context), header, first_line, decimal)


def _header(table: Table, at: int, rows: list[Row], stated: bool | None, context: Context) -> Row | None:
    first, below = rows[at], [row for row in rows[at + 1 :] if row != rows[at]]
    if lacks_corner(first, below, context):
        return ["", *first]
    verdict = stated or is_header(first, below, context)
    if verdict is None:
        raise HmlcError(
            f"{table.place(at)} ({', '.join(first)[:60]!r}) could be a header or a row; "
            "pass --header or --no-header"
        )
    return first if verdict else None


def _commented_header(table: Table, at: int, rows: list[Row], context: Context) -> Row | None:
    """numpy.savetxt writes its header as a comment."""
    cells = table.comments.get(int(table.lines[at]) - 1)
    return cells if cells and len(cells) == len(rows[at]) and is_header(cells, rows[at:], context) else None


def _count_titles(table: Table, rows: list[Row], context: Context) -> int:
    """Titles are what stands above a header, or else phrases that stand alone above wider rows."""
    filled = [sum(map(bool, row)) for row in rows[: _MOST_TITLES + 2]]
    is_apart = np.diff(table.lines[: len(filled)]) > 1

    def is_title(row: int, header: int) -> bool:
        cells, is_headed = rows[row], [is_heading(cell, context) for cell in rows[row][:9]]
        if is_like(cells[0], rows[header:]) or is_headed[:2] == [True, True]:
            return False
        if filled[row] >= filled[header] and not filled[row] == is_apart[header - 1] == 1:
            outdone = " " in "".join(cells) and any(is_heading(cell, context) for cell in rows[header][:9])
            if any(is_headed) or not (is_apart[header - 1] or outdone):
                return False
        return names_in(cells[1:]).isdisjoint(names_in(chain(*(each[:20] for each in rows[header + 1 :]))))

    for at in range(1, len(filled) - 1):
        if all(is_title(row, at) for row in range(at)) and is_header(rows[at], rows[at + 1 :], context):
            return at
    at = 0
    while at + 1 < len(filled) and filled[at] == 1 < max(filled[at:]):
        cell, data = rows[at][0], rows[at + 1 :]
        is_data = fold(cell) in context.known or fold(cell) in names_in(name for row in data for name in row)
        if is_data or is_like(cell, data) or not (" " in cell or is_apart[at]):
            break
        if not is_apart[at] and cell.count(" ") < 2 + data[0][0].count(" "):
            raise HmlcError(
                f"{table.place(at)} could be a title or a row; start it with '# ', or pass --no-header"
            )
        at += 1
    return at


def _widened(table: Table, width: int) -> Table:
    """With a column for each heading, where most rows end early."""
    if width <= table.cells.num_columns:
        return table
    rows = table.head()
    cells = numbered(columns_of(rows, max(width, *map(len, rows)), None if table.delimiter else ""))
    return replace(table, cells=cells, overflow=None)


def _without_repeats(table: Table, header: Row, context: Context) -> Table:
    """Files that were joined with cat have their header again."""
    named = [c for c, cell in enumerate(header[: table.cells.num_columns]) if not context.numbers.holds(cell)]
    cells = Words.of_column(table.cells[named[0]]) if named else None
    if cells is None or header[named[0]] not in cells.words:
        return table
    found = np.flatnonzero(cells.codes == cells.words.index(header[named[0]])).tolist()
    again = [row for row in found if some_rows(table, [(row, row + 1)]).head() == [header]]
    return some_rows(
        table, list(zip([0, *(row + 1 for row in again)], [*again, len(cells.codes)], strict=True))
    )


def _without_total(table: Table, context: Context) -> Table:
    """A last row is no data if it is called a total or a mean, and is that of the rows above."""
    count = len(table.lines) - 1
    last = some_rows(table, [(count, count + 1)]).head()[0][: table.cells.num_columns]
    columns = [c for c, cell in enumerate(last) if c and not is_missing(cell) and context.numbers.holds(cell)]
    if count < 2 or not _TOTAL.fullmatch(last[0]) or all(context.numbers.is_code(last[c]) for c in columns):
        return table
    for c in columns[:3]:
        above = [cell for cell in Words.of_column(table.cells[c][:count]).cells() if not is_missing(cell)]
        try:
            total, stated = sum(context.numbers[cell] for cell in above), context.numbers[last[c]]
        except ValueError:
            return table
        if not np.isclose(stated, [total, total / max(len(above), 1)], rtol=0.01).any():
            return table
    log.info("%s: skipped %r, which sums up the rows above", table.place(count), last[0])
    return some_rows(table, [(0, count)])


def some_rows(table: Table, runs: Sequence[tuple[int, int]]) -> Table:
    """The rows from each start up to each end."""
    cells = pa.concat_tables([table.cells[start:end] for start, end in runs])
    lines, overflow = np.concatenate([table.lines[start:end] for start, end in runs]), table.overflow
    if overflow is not None:
        chunks = [chunk for start, end in runs for chunk in overflow[start:end].chunks]
        overflow = pa.chunked_array(chunks, overflow.type)
    return replace(table, cells=cells, lines=lines, overflow=overflow)
