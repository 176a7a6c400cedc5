"""A list of paths, or a table with one column for each level."""

from __future__ import annotations

import csv
import logging
import re
from collections.abc import Sequence

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.formats.hierarchies.rows import (
    all_rows,
    bounded_text,
    cell,
    choose_columns,
    content_lines,
    find_column,
    heading,
    names_levels,
)
from hmlc_cli.formats.source import Source
from hmlc_cli.formats.table import Row, Table, tidy
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.paths import Naming, from_paths

log = logging.getLogger(__name__)

_SEPARATORS = (" > ", "/", "->", ">", "::", "|", "\\")
_PATH_HEADINGS = ("path", "paths", "full path", "class path", "category path", "lineage")
_BLANKS = frozenset(["", "-", "NA", "N/A", "#N/A", "NULL", "nan", "NaN"])  # an unused level


def read_paths(
    source: Source,
    columns: Sequence[str] = (),
    header: bool | None = None,
    separator: str | None = None,
    naming: Naming = "short",
) -> Hierarchy:
    """Read `a/b/c` lines, a column of such paths, or levels from left to right (or in `columns`)."""
    rows = None if columns or source.kind != "text" else _path_lines(source, header, separator)
    if rows is None:
        rows = _table_rows(Table(source), columns, header, separator)
    if all(len(row.cells) == 1 for row in rows):
        separator = separator or _usual_separator([row.cells[0] for row in rows])
        rows = [Row(row.line, _split(row.cells[0], separator)) for row in rows]
    for row in rows:
        if not row.cells or not all(row.cells):
            raise HmlcError(
                f"{source.name}, line {row.line}: a level of this path is empty; "
                "give every class with all its ancestors, on one line"
            )
    if not rows:
        raise HmlcError(f"{source.name}: holds no paths; list them one a line, like animal/dog/beagle")
    if all(len(row.cells) == 1 for row in rows):
        log.warning("%s: no path has a second level; if one should, give --separator", source.name)
    try:
        return from_paths([row.cells for row in rows], separator or "/", naming)
    except HmlcError as error:
        raise HmlcError(f"{source.name}: {error}") from None


def _path_lines(source: Source, header: bool | None, separator: str | None) -> list[Row] | None:
    """The lines of a text, unless it is more like a table. Names in a path may hold commas."""
    lines = [(number, tidy(line)) for number, line in content_lines(bounded_text(source))]
    texts = [line for _, line in lines]
    paths = sum(map(str.__contains__, texts, [separator or _usual_separator(texts)] * len(texts)))
    unquoted = [re.sub(r'^"[^"]*"$', "", line) for line in texts]
    tables = sum(bool(re.search(r"[,;]\S", line)) for line in unquoted)
    if separator not in (",", ";", "\t") and (any("\t" in line for line in texts) or 2 * tables > paths):
        return None
    rows = [
        Row(n, [next(csv.reader([line]))[0] if not bare else line])
        for (n, line), bare in zip(lines, unquoted, strict=True)
    ]
    is_headed = header or (header is None and bool(rows) and heading(rows[0].cells[0]) in _PATH_HEADINGS)
    return rows[int(is_headed) :]


def _table_rows(
    table: Table, columns: Sequence[str], header: bool | None, separator: str | None
) -> list[Row]:
    rows = all_rows(table)
    chosen, position = choose_columns(table, rows, columns) if columns and rows else ([], None)
    if position is None and header is not False:
        start = rows[: len(table.titles) + 1]
        headed = (i for i, row in enumerate(start) if _is_header(row, table.width))
        position = next(headed, 0 if header else None)
    if position is not None:
        above, rows = rows[position], rows[position + 1 :]
        if not chosen and (column := find_column(above, _PATH_HEADINGS)) is not None:
            chosen = [column]
        elif not chosen:
            log.info("%s: the levels, from the top, are %s", table.name, listing(above.cells, 10))
    elif (
        header is None
        and len(rows) > 3
        and set(rows[0].cells).isdisjoint(c for r in rows[1:] for c in r.cells)
    ):
        log.warning("%s: read as a path; if it is a header, add --header", table.place(rows[0].line))
    levels = []
    for row in rows:
        cells = [cell(row, column) for column in chosen] if chosen else list(row.cells)
        while len(cells) > 1 and cells[-1] in _BLANKS:
            cells.pop()
        levels.append(Row(row.line, cells))
    if separator and any(len(row.cells) > 1 and separator in row.cells[-1] + row.cells[0] for row in levels):
        raise HmlcError(
            f"{table.name}: has several columns; name the one that holds the paths with --columns"
        )
    return levels


def _is_header(row: Row, width: int) -> bool:
    is_wide = sum(map(bool, row.cells)) >= min(width, 2)
    return is_wide and (names_levels(row) or find_column(row, _PATH_HEADINGS) is not None)


def _usual_separator(texts: Sequence[str]) -> str:
    counts = {separator: sum(separator in text for text in texts) for separator in _SEPARATORS}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else "/"


def _split(path: str, separator: str) -> list[str]:
    return [tidy(step) for step in path.removeprefix(separator).removesuffix(separator).split(separator)]
