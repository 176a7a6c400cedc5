"""A list of codes, with or without names."""

import re
from collections.abc import Sequence
from dataclasses import replace

from hmlc_cli.errors import HmlcError, UsageError
from hmlc_cli.hierarchy.codes import Entry, from_codes
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.reading.headings import words
from hmlc_cli.reading.opening import Source
from hmlc_cli.reading.vocabularies.doubts import doubt
from hmlc_cli.reading.vocabularies.sheet import NAME_HEADINGS, Row, Sheet, find_column, read_sheet

_CODE = re.compile(r"[^\s,;\"]*\d[^\s,;\"]*|[A-Z]{1,5}")
_CODE_HEADING = re.compile(r"(\w+ )?codes?( \d+)?|icd ?\d*( code)?")
_SPACED = re.compile(r"([^\s,;\"|]+?):?(?: +(?:- +)?(.*))?")  # a space ends the code; a name may hold commas
_DESCRIPTIONS = ("description", "definition")


def read_codes(
    source: Source, columns: Sequence[str] = (), header: bool | None = None, as_written: bool = False
) -> Hierarchy:
    """Read `1.1 Urban fabric` lines, or a table's code and name `columns`, found by heading or by content."""
    if len(columns) > 2:
        raise UsageError("--columns takes the column of codes and, after a comma, that of names")
    sheet = (None if columns else _spaced(source, header)) or read_sheet(source, _is_header, header, columns)
    code, name = [*sheet.chosen, None][:2] if sheet.chosen else _find_columns(sheet)
    about = None if sheet.column(_DESCRIPTIONS) == name else sheet.column(_DESCRIPTIONS)
    sheet.note_unused(code, name, about)
    if wrong := next((row for row in sheet.rows if not _CODE.fullmatch(row.cell(code))), None):
        raise HmlcError(
            f"{sheet.place(wrong)}: {wrong.cell(code)!r} is not a code; "
            "correct it, or say where the codes are with --columns CODE,NAME"
        )
    entries = [Entry(r.line, r.cell(code), r.cell(name) or None, r.cell(about) or None) for r in sheet.rows]
    codes = {entry.code for entry in entries}
    tops = [code.split(".")[0] for code in codes if re.fullmatch(r"\d\d?\.\d+", code)]
    if all(re.fullmatch(r"\d+\.0", text) for text in codes):  # whole numbers, saved as floats
        entries = [entry._replace(code=entry.code.removesuffix(".0")) for entry in entries]
    elif len(tops) == len(codes) and all(f"{top}.0" in codes for top in tops) and not as_written:
        remedy = "if a spreadsheet added the .0, save the codes as text"
        raise doubt(f"{sheet.name} puts {min(tops)}.0 under {min(tops)}", remedy)
    return from_codes(entries, sheet.name)


def _spaced(source: Source, header: bool | None) -> Sheet | None:
    """The file as two columns, if it is lines that each start with a code."""
    lines = read_sheet(source, lambda cells: _is_header(cells[0].split()[:1]), header, delimiter="\t")
    found = [(row.line, _SPACED.fullmatch(row.cell(0))) for row in lines.rows]
    rows = [Row(line, [parts[1], parts[2] or ""]) for line, parts in found if parts]
    coded = sum(bool(_CODE.fullmatch(row.cell(0))) for row in rows)
    if lines.width > 1 or len(rows) < len(found) or 2 * coded < len(rows):
        return None
    return replace(lines, header=[], rows=rows, chosen=[0, 1])


def _is_header(cells: list[str]) -> bool:
    is_named = any(_CODE_HEADING.fullmatch(words(text)) for text in cells)
    is_named |= len(cells) > 1 and find_column(cells, NAME_HEADINGS) is not None
    return is_named and not any(re.match(r"[A-Z]?\d", text) for text in cells)


def _find_columns(sheet: Sheet) -> tuple[int, int]:
    """The column headed as codes, or of several or none that with the most different codes; and the names."""
    headed = [column for column, text in enumerate(sheet.header) if _CODE_HEADING.fullmatch(words(text))]

    def codes_in(column: int) -> int:
        return len({row.cell(column) for row in sheet.rows if _CODE.fullmatch(row.cell(column))})

    code, name = max(headed or range(sheet.width), key=codes_in), sheet.column(NAME_HEADINGS + _DESCRIPTIONS)
    return code, int(code == 0) if name in (None, code) else name or 0
