"""An Excel sheet, as text: the one in ``book.xlsx:Sheet``, or else the only one with a table."""

import datetime
import warnings
import zipfile
from itertools import islice
from typing import Any

import numpy as np

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.reading.opening import Source
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.table import Table, columns_of, numbered, tidy
from hmlc_cli.resources import require_memory


def matches(source: Source, options: ReadOptions) -> bool:
    return source.kind == "xlsx"


def parse(source: Source, options: ReadOptions) -> Table:
    rows = {number: cells for number, cells in enumerate(_sheet_rows(source), 1) if cells}
    comments = {n: [cells[0][2:]] for n, cells in rows.items() if len(cells) == 1 and cells[0][:2] == "# "}
    if not (rows := {number: cells for number, cells in rows.items() if number not in comments}):
        raise HmlcError(f"{source.name} is empty")
    width = max(map(len, rows.values()))
    require_memory(64 * len(rows) * width, source.name)
    cells = numbered(columns_of([*rows.values()], width, ""))
    return Table(source.name, cells, np.array([*rows]), "row", delimiter="\t", comments=comments)


def _sheet_rows(source: Source) -> list[list[str]]:
    import openpyxl

    with open(source.plain_path, "rb") as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions that it drops
        try:
            require_memory(4 * max(part.file_size for part in zipfile.ZipFile(stream).filelist), source.name)
            sheet = _choose_sheet(openpyxl.load_workbook(stream, read_only=True, data_only=True), source)
            return [_as_row(row) for row in sheet.iter_rows()]
        except HmlcError:
            raise
        except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
            raise source.damaged(error) from error


def _as_row(row: tuple) -> list[str]:
    cells = [tidy(_as_text(cell)) for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _choose_sheet(book: Any, source: Source) -> Any:
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # many programs declare a wrong size
    titles = [sheet.title for sheet in book.worksheets]
    if source.part:
        if source.part not in titles:
            raise HmlcError(f"{source.name}: no such sheet; the workbook has {listing(titles)}")
        return book[source.part]
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    filled = [
        [sum(value is not None for value in row) for row in islice(sheet.iter_rows(values_only=True), 50)]
        for sheet in visible
    ]
    for least in (2, 1):  # a sheet of notes has one cell a row
        found = [s for s, counts in zip(visible, filled, strict=True) if max(counts, default=0) >= least]
        if len(found) > 1:
            raise HmlcError(
                f"{source.name} has tables on the sheets {listing(sheet.title for sheet in found)}; "
                f"name one, as in '{source.name}:{found[0].title}'"
            )
        if found:
            return found[0]
    raise HmlcError(f"{source.name} is empty")


def _as_text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if type(value) in (int, float) and float(value).is_integer() and abs(value) < 1e15:
        shown = cell.number_format  # "000" shows the number 7 as the id 007
        return str(int(value)).zfill(len(shown) if shown and not shown.strip("0") else 0)
    return str(value)
