"""The cells of an Excel sheet, as text."""

import datetime
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.formats.source import Source


def sheet_rows(source: Source) -> Iterator[tuple[int, list[str]]]:
    """Each row's number and cells, from the sheet in ``book.xlsx:Sheet`` or the only one with a table."""
    import openpyxl

    with open(source.plain_path, "rb") as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions that it drops
        try:
            sheet = _choose_sheet(openpyxl.load_workbook(stream, read_only=True, data_only=True), source)
            for number, row in enumerate(sheet.iter_rows(), 1):
                yield number, [_as_text(cell) for cell in row]
        except HmlcError:
            raise
        except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
            raise source.damaged(error) from error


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
