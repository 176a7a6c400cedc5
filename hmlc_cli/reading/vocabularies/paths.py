"""A list of paths, or a table with one column for each level."""

from __future__ import annotations

import logging
import re
from collections.abc import Sequence

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.formats.headings import words
from hmlc_cli.formats.source import Source
from hmlc_cli.formats.table import Row, Table, tidy
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.paths import Naming, from_paths
from hmlc_cli.reading.vocabularies.direction import doubt_level_order
from hmlc_cli.reading.vocabularies.rows import (
    NAME_HEADINGS,
    NUMBERED_LEVEL,
    all_rows,
    bounded_text,
    choose_columns,
    content_lines,
    doubt_comments,
    find_column,
    names_levels,
    top_rows,
)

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
                "give every class with all its ancestors, or choose the levels with --columns"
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
    rows = [Row(number, [_unquote(line)]) for number, line in content_lines(bounded_text(source))]
    texts = [row.cells[0] for row in rows]
    divider = separator or _usual_separator(texts)
    paths = sum(divider in text for text in texts)
    tables = sum(bool(re.search(r"[,;]\S" if paths else "[,;]", text)) for text in texts)
    if separator not in (",", ";", "\t") and (any("\t" in text for text in texts) or 2 * tables > paths):
        return None
    doubt_comments(bounded_text(source).split("\n"), source.name)
    is_headed = header or (header is None and bool(rows) and words(texts[0]) in _PATH_HEADINGS)
    return rows[int(is_headed) :]


def _unquote(line: str) -> str:
    return tidy(line[1:-1] if re.fullmatch(r'"[^"]*"', line) else line)


def _table_rows(
    table: Table, columns: Sequence[str], header: bool | None, separator: str | None
) -> list[Row]:
    rows = all_rows(table)
    chosen, position = choose_columns(table, rows, columns) if columns and rows else ([], None)
    if position is None and header is not False and rows:
        headed = (i for i, row in top_rows(table, rows) if _is_header(row, table.width))
        position = next(headed, 0 if header else None)
    if position is not None:
        above, rows = rows[position], rows[position + 1 :]
        if not chosen:
            chosen = _level_columns(above)
            log.info(
                "%s: reading, from the top, %s", table.name, listing((above.cell(c) for c in chosen), 10)
            )
    elif (
        header is None and len(rows) > 3 and {*rows[0].cells}.isdisjoint(c for r in rows[1:] for c in r.cells)
    ):
        log.warning("%s: read as a path; if it is a header, add --header", table.place(rows[0].line))
    levels = []
    for row in rows:
        cells = [row.cell(column) for column in chosen] if chosen else list(row.cells)
        while len(cells) > 1 and cells[-1] in _BLANKS:
            cells.pop()
        levels.append(Row(row.line, cells))
    wide = [row.cells for row in levels if len(row.cells) > 1]
    divider = separator or _usual_separator([text for cells in wide for text in cells])
    if 2 * sum(any(divider in text for text in cells) for cells in wide) > len(wide) > 1 and not columns:
        raise HmlcError(
            f"{table.name}: has both several columns and {divider!r} within them; "
            "name the column of paths, or those of the levels, with --columns"
        )
    if not columns:
        doubt_level_order(wide, table.name)
    return levels


def _is_header(row: Row, width: int) -> bool:
    is_wide = sum(map(bool, row.cells)) >= min(width, 2)
    is_named = names_levels(row) or find_column(row, _PATH_HEADINGS) is not None
    return is_wide and (is_named or len(_numbered_levels(row)) > 1)


def _level_columns(header: Row) -> list[int]:
    """A column of paths; else numbered levels in their order, then a label; else all but ids and codes."""
    if (path := find_column(header, _PATH_HEADINGS)) is not None:
        return [path]
    if len(numbered := _numbered_levels(header)) > 1:
        label = find_column(header, ("leaf", *NAME_HEADINGS))
        return numbered if label is None else [*numbered, label]
    return [c for c, text in enumerate(header.cells) if words(text) not in ("", "id", "index", "code")]


def _numbered_levels(header: Row) -> list[int]:
    found = [(NUMBERED_LEVEL.fullmatch(words(text)), column) for column, text in enumerate(header.cells)]
    return [column for _, column in sorted((int(level[1]), column) for level, column in found if level)]


def _usual_separator(texts: Sequence[str]) -> str:
    counts = {separator: sum(separator in text for text in texts) for separator in _SEPARATORS}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else "/"


def _split(path: str, separator: str) -> list[str]:
    return [tidy(step) for step in path.removeprefix(separator).removesuffix(separator).split(separator)]
