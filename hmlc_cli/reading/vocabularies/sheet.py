"""A small table of text about classes, whose columns are found by their headings."""

import logging
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.yaml_tree import too_large
from hmlc_cli.limits import HIERARCHY_BYTES
from hmlc_cli.reading.describing.body import find_body
from hmlc_cli.reading.formats import read_table
from hmlc_cli.reading.headings import words
from hmlc_cli.reading.opening import Source, open_text
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.values import NO_NAME

log = logging.getLogger(__name__)

ANY_NAME = r"(\w+ )?(name|label|title|description|caption|heading)( \w+)?"
NAME_HEADINGS = ("label", "name", "class", "class name", "label name", "category", "term", "node", "title")
MISSING = NO_NAME | {"", "-", "None"}


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""


@dataclass(frozen=True)
class Sheet:
    name: str
    header: list[str]  # empty if there is none
    rows: list[Row]
    chosen: list[int]  # the columns that --columns names
    delimiter: str | None

    @cached_property
    def width(self) -> int:
        return max(map(len, [self.header, *(row.cells for row in self.rows)]))

    def place(self, row: Row) -> str:
        return f"{self.name}, line {row.line}"

    def column(self, headings: Iterable[str]) -> int | None:
        return find_column(self.header, headings)

    def note_unused(self, *used: int | None) -> None:
        if unused := [text for column, text in enumerate(self.header) if text and column not in used]:
            log.info("%s: ignored %s: %s", self.name, counted(len(unused), "column"), listing(unused))


def find_column(header: Sequence[str], headings: Iterable[str], other_than: int | None = None) -> int | None:
    """The column with the first of these headings, which are patterns, that the header has."""
    found = {column: words(text) for column, text in enumerate(header) if column != other_than}
    return next((c for wanted in headings for c, name in found.items() if re.fullmatch(wanted, name)), None)


def read_sheet(
    source: Source,
    is_header: Callable[[list[str]], bool],
    header: bool | None = None,
    columns: Sequence[str] = (),
    delimiter: str | None = None,
) -> Sheet:
    """The header is the first row, below any titles, that has the headings in `columns` or `is_header`."""
    if source.kind == "text":
        bounded_text(source)
    by_number, wanted = all(map(str.isdecimal, columns)), set(map(words, columns))

    def has_headings(cells: list[str], below: object) -> bool:
        return is_header(_trimmed(cells)) if by_number else wanted <= set(map(words, cells))

    options = ReadOptions(delimiter=delimiter, header=header)
    body = find_body(read_table(source, options), options=options, is_header=has_headings)
    table, heading = body.table, body.header or []
    rows = list(map(Row, table.lines.tolist(), map(_trimmed, table.head())))
    chosen = [int(name) - 1 if by_number else find_column(heading, [words(name)]) for name in columns]
    found = [column for column in chosen if column is not None]
    sheet = Sheet(table.name, heading, rows, found, table.delimiter)
    if len(found) < len(chosen) or not all(0 <= column < sheet.width for column in found):
        raise HmlcError(
            f"{table.name}: --columns {','.join(columns)} does not fit the first row, "
            f"{listing(heading or rows[0].cells, 12)}; give its headings, or column numbers from 1"
        )
    return sheet


def _trimmed(cells: list[str]) -> list[str]:
    while cells and not cells[-1]:
        cells = cells[:-1]
    return [unicodedata.normalize("NFC", cell) for cell in cells]


def bounded_text(source: Source) -> str:
    """The text of a file, unless it is past the limit, which holds after decompression."""
    if source.path.stat().st_size > HIERARCHY_BYTES:
        raise too_large(source.name)
    blocks, length = [], 0
    with open_text(source) as stream:
        while block := stream.read(1 << 20):
            blocks.append(block)
            if (length := length + len(block)) > HIERARCHY_BYTES:
                raise too_large(source.name)
    return "".join(blocks)
