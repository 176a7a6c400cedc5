"""A list of codes, with or without names."""

from __future__ import annotations

import logging
import re
from collections.abc import Sequence

from hmlc_cli.errors import HmlcError, UsageError
from hmlc_cli.formats.headings import words
from hmlc_cli.formats.source import Source
from hmlc_cli.formats.table import Row, Table, tidy
from hmlc_cli.hierarchy.codes import Entry, from_codes
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.reading.vocabularies.rows import (
    NAME_HEADINGS,
    all_rows,
    bounded_text,
    choose_columns,
    content_lines,
    doubt_comments,
    find_column,
    note_columns,
    top_rows,
)

log = logging.getLogger(__name__)

_CODE = re.compile(r"[^\s,;\"]*\d[^\s,;\"]*|[A-Z]{1,5}")
_SPACED = re.compile(r"([^\s,;\"|]+?):?(?: +(?:- +)?([^\t]*))?")
_DESCRIPTION_HEADINGS = ("description", "definition")


def read_codes(source: Source, columns: Sequence[str] = (), header: bool | None = None) -> Hierarchy:
    """Read `1.1 Urban fabric` lines, or a table's code and name `columns`, found by heading or by content."""
    if len(columns) > 2:
        raise UsageError("--columns takes the column of codes and, after a comma, that of names")
    entries = None if columns or source.kind != "text" else _spaced_entries(source, header)
    if entries is None:
        entries = _table_entries(Table(source), columns, header)
    if not entries:
        raise HmlcError(f"{source.name}: holds no codes; list them one a line, like '1.1 Urban fabric'")
    for entry in entries:
        if not _CODE.fullmatch(entry.code):
            raise HmlcError(
                f"{source.name}, line {entry.line}: {entry.code!r} is not a code; "
                "correct it, or say where the codes are with --columns CODE,NAME"
            )
    if all(re.fullmatch(r"\d+\.0", entry.code) for entry in entries):  # whole numbers, saved as floats
        entries = [entry._replace(code=entry.code.removesuffix(".0")) for entry in entries]
    codes = {entry.code for entry in entries}
    if all(re.fullmatch(r"\d+\.\d+", code) and f"{code.split('.')[0]}.0" in codes for code in codes):
        top = entries[0].code.split(".")[0]
        log.warning(
            "%s: took %s.0 for a class under %s; if a spreadsheet added the .0, save the codes as text",
            *(source.name, top, top),
        )
    return from_codes(entries, source.name)


def _spaced_entries(source: Source, header: bool | None) -> list[Entry] | None:
    """The entries of a text in which a space ends each code, so that names may hold commas."""
    lines = [(number, _SPACED.fullmatch(tidy(line))) for number, line in content_lines(bounded_text(source))]
    entries = [Entry(number, found[1], found[2]) for number, found in lines if found]
    is_headed = header or (header is None and bool(entries) and _is_code_heading(entries[0].code))
    body = entries[int(is_headed) :]
    if len(entries) < len(lines) or 2 * sum(bool(_CODE.fullmatch(entry.code)) for entry in body) < len(body):
        return None
    doubt_comments(bounded_text(source).split("\n"), source.name)
    return body


def _table_entries(table: Table, columns: Sequence[str], header: bool | None) -> list[Entry]:
    rows = all_rows(table)
    if not rows:
        return []
    chosen, position = choose_columns(table, rows, columns) if columns else ([], None)
    if position is None and header is not False:
        headed = (i for i, row in top_rows(table, rows) if _is_header(row, table.width))
        position = next(headed, 0 if header else None)
    above = Row(0, []) if position is None else rows[position]
    rows = rows if position is None else rows[position + 1 :]
    description = find_column(above, _DESCRIPTION_HEADINGS)
    if chosen:
        code, name = chosen[0], chosen[1] if len(chosen) > 1 else None
    else:
        code = _code_column(above, rows, table.width)
        name = find_column(above, NAME_HEADINGS + _DESCRIPTION_HEADINGS)
        if name is None or name == code:
            name = int(code == 0)
    about = None if description == name else description
    note_columns(table, above, (code, name, about))
    return [Entry(r.line, r.cell(code), r.cell(name) or None, r.cell(about) or None) for r in rows]


def _code_column(header: Row, rows: list[Row], width: int) -> int:
    """The column headed as codes; of several or none, the one that holds the most different codes."""
    headed = [column for column, text in enumerate(header.cells) if _is_code_heading(text)]
    return max(
        headed or range(width),
        key=lambda column: len({t for r in rows if _CODE.fullmatch(t := r.cell(column))}),
    )


def _is_header(row: Row, width: int) -> bool:
    if sum(map(bool, row.cells)) < min(width, 2) or any(text[:1].isdecimal() for text in row.cells):
        return False
    is_named = any(map(_is_code_heading, row.cells)) or find_column(row, NAME_HEADINGS) is not None
    return is_named and not any(
        _CODE.fullmatch(text) and re.fullmatch(r"[A-Z]\d.*", text) for text in row.cells
    )


def _is_code_heading(text: str) -> bool:
    return bool(re.fullmatch(r"(\w+ )?codes?( \d+)?|icd ?\d*( code)?", words(text)))
