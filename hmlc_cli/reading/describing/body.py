"""Where a table's rows of data start: below its titles, and its header if it has one."""

import logging
import re
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pyarrow as pa

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.matching import fold
from hmlc_cli.reading.describing.description import Body
from hmlc_cli.reading.headings import CLASS_WORD, LEVEL_WORD, REMARK_WORD, SCORE_WORD, names_id, words
from hmlc_cli.reading.options import ReadOptions, Role
from hmlc_cli.reading.table import Table, columns_of, numbered
from hmlc_cli.reading.values import Numbers, find_decimal, is_integer, is_missing
from hmlc_cli.reading.words import Words

log = logging.getLogger(__name__)

Row = list[str]

_COLUMNS_JUDGED = 200
_CODE = re.compile(r"\d|\.[a-z]{3,4}$|^.$", re.IGNORECASE)  # a digit, a file's extension, or one character
_PACKED = re.compile(r"^[\[{].*[\]}]$|[;|]|[:= (]-?\d*\.\d")  # a list, or classes with scores
_PROBABILITY = re.compile(r"-?0?[.,]\d+|[\d.]+e-\d+")
_MOST_TITLES = 8
_SAMPLE_ROWS, _LEAST_SAMPLE_ROWS, _SAMPLE_CELLS = 200, 24, 50_000
_TOTAL = re.compile(r"\W*(\w+ )?((sub)?totals?|sum(me)?|gesamt\w*|mean|average|avg|overall)( \w+)?\W*", re.I)


@dataclass(frozen=True)
class Context:
    """What a row is judged by, beside the rows below it."""

    role: Role
    numbers: Numbers
    known: Set[str]  # classes, folded
    flagged: Set[str]  # the names that flags give to columns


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
    if _lacks_corner(first, below, context):
        return ["", *first]
    verdict = stated or _is_header(first, below, context)
    if verdict is None:
        raise HmlcError(
            f"{table.place(at)} ({', '.join(first)[:60]!r}) could be a header or a row; "
            "pass --header or --no-header"
        )
    return first if verdict else None


def _commented_header(table: Table, at: int, rows: list[Row], context: Context) -> Row | None:
    """numpy.savetxt writes its header as a comment."""
    cells = table.comments.get(int(table.lines[at]) - 1)
    return cells if cells and len(cells) == len(rows[at]) and _is_header(cells, rows[at:], context) else None


def _count_titles(table: Table, rows: list[Row], context: Context) -> int:
    """Titles are what stands above a header, or else phrases that stand alone above wider rows."""
    filled = [sum(map(bool, row)) for row in rows[: _MOST_TITLES + 2]]
    is_apart = np.diff(table.lines[: len(filled)]) > 1

    def is_title(row: int, header: int) -> bool:
        cells, is_headed = rows[row], [_is_heading(cell, context) for cell in rows[row][:9]]
        if _is_like(cells[0], rows[header:]) or is_headed[:2] == [True, True]:
            return False
        if filled[row] >= filled[header] and not filled[row] == is_apart[header - 1] == 1:
            outdone = " " in "".join(cells) and any(_is_heading(cell, context) for cell in rows[header][:9])
            if any(is_headed) or not (is_apart[header - 1] or outdone):
                return False
        return _names_in(cells[1:]).isdisjoint(_names_in(chain(*(each[:20] for each in rows[header + 1 :]))))

    for at in range(1, len(filled) - 1):
        if all(is_title(row, at) for row in range(at)) and _is_header(rows[at], rows[at + 1 :], context):
            return at
    at = 0
    while at + 1 < len(filled) and filled[at] == 1 < max(filled[at:]):
        cell, data = rows[at][0], rows[at + 1 :]
        is_data = fold(cell) in context.known or fold(cell) in _names_in(name for row in data for name in row)
        if is_data or _is_like(cell, data) or not (" " in cell or is_apart[at]):
            break
        if not is_apart[at] and cell.count(" ") < 2 + data[0][0].count(" "):
            raise HmlcError(
                f"{table.place(at)} could be a title or a row; start it with '# ', or pass --no-header"
            )
        at += 1
    return at


def _is_header(first: Row, below: list[Row], context: Context) -> bool | None:
    """True or False where there is evidence for one side only."""
    if any(cell in context.flagged and fold(cell) not in context.known for cell in first):
        return True
    first = first[:_COLUMNS_JUDGED]
    headings = [_is_heading(cell, context) for cell in first]
    if len(first) > 1 and all(headings[1:]) and (first[0] == "id" or (headings[0] and names_id(first[0]))):
        return True
    is_headed = any(headings)
    if not below:
        return is_headed and not any(map(_CODE.search, first))
    are_ids = _is_like(first[0], below) and not all(context.numbers.is_code(row[0]) for row in below)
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
    everywhere = _names_in(cell for row in below for cell in row[:_COLUMNS_JUDGED]) if is_list else set()
    for c, cell, kind in cells:
        theirs = _names_in(under[c]) if kind == "text" else set()
        speaks_against |= kind == "text" and not (everywhere or theirs).isdisjoint(_names_in([cell]))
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


def _is_heading(cell: str, context: Context) -> bool:
    heading = words(cell)
    if fold(cell) in context.known or heading in ("", "no") or _PACKED.search(cell):
        return False
    if CLASS_WORD.fullmatch(heading) or LEVEL_WORD.fullmatch(heading):
        return len(cell) > 4 or not _CODE.search(cell)  # L1 may as well be a class
    is_usual = names_id(cell) or REMARK_WORD.fullmatch(heading) or SCORE_WORD.fullmatch(heading)
    return bool(is_usual) and not _CODE.search(cell) and len(heading.split()) < 4


def _is_padded(cell: str) -> bool:
    return is_integer(cell) and cell != str(int(cell))


def _is_like(cell: str, rows: list[Row]) -> bool:
    """Whether a cell is like some rows' ids: a file of their type, or a name that differs in a counter."""
    cells = [cell, *(row[0] for row in rows[:5])]
    ours, *theirs = (re.sub(r"\d+|^.$", "0", re.sub(r".*(?=\.[A-Za-z]{3,4}$)", "", each)) for each in cells)
    return ours in theirs and bool(_CODE.search(ours))


def _names_in(cells: Iterable[str]) -> set[str]:
    return {fold(name) for cell in set(cells) for name in (cell, *re.split("[;|,]| (?=#)", cell)) if name}


def _lacks_corner(first: Row, below: list[Row], context: Context) -> bool:
    """R writes nothing above its row names, so its header is one cell short."""
    if not below or any(len(row) != len(first) + 1 for row in below):
        return False
    if any(map(context.numbers.holds, first)) or _is_like(first[0], below):
        return False
    if names_id(first[0]):
        return len(below) > 3 and [row[0] for row in below] == [str(n + 1) for n in range(len(below))]
    return all(row[-1] and context.numbers.holds(row[-1]) for row in below)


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
