"""What the readers of hierarchy tables share: bounded text, rows, and finding columns by heading."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable, Sequence

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.formats.headings import words
from hmlc_cli.formats.source import Source
from hmlc_cli.formats.table import Row, Table
from hmlc_cli.formats.text import open_text
from hmlc_cli.hierarchy.yaml_tree import MAX_BYTES, too_large

log = logging.getLogger(__name__)

NAME_HEADINGS = ("label", "name", "class", "class name", "label name", "category", "term", "node", "title")
NUMBERED_LEVEL = re.compile(r"(?:.* )?(?:l|lvl|level|tier|depth) ?(\d+)")
_COMMENTS = ("#", "```")
_RANK = re.compile(
    NUMBERED_LEVEL.pattern + r"|(sub|super)? ?(class|category|group|family|type|domain|order)( \d+)?"
    r"|kingdom|phylum|genus|species|breed|coarse|fine|leaf|label|name|parent|child|grandparent|path|make|model"
)


def check_size(source: Source) -> None:
    """Refuse a file past the limit before anything reads it."""
    if source.path.stat().st_size > MAX_BYTES:
        raise too_large(source.name)


def bounded_text(source: Source) -> str:
    """The text of a file. The limit holds after decompression too."""
    check_size(source)
    with open_text(source) as stream:
        text = stream.read(MAX_BYTES + 1)
    if len(text) > MAX_BYTES:
        raise too_large(source.name)
    return text


def content_lines(text: str) -> list[tuple[int, str]]:
    """The numbered lines that are neither blank nor comments."""
    lines = ((number, line.strip()) for number, line in enumerate(text.split("\n"), 1))
    return [(number, line) for number, line in lines if line and not line.startswith(_COMMENTS)]


def all_rows(table: Table) -> list[Row]:
    """Every row but the leading comments. A short first row is more often a root than a title."""
    comments = {row.line for row in table.titles if row.cells[0].startswith("#")}
    rows = table.rows((table.titles or table.sample)[0].line)
    kept, skipped = list[Row](), list[Row]()
    for row in rows:
        (skipped if row.line in comments or _is_comment(row) else kept).append(row)
    doubt_comments((table.delimiter.join(row.cells) for row in skipped), table.name)
    return kept


def doubt_comments(lines: Iterable[str], source_name: str) -> None:
    """Name the lines that were passed over as comments, but could be classes such as #cat."""
    if doubtful := [line for line in lines if re.match(r"#[^\s#!=*-]", line)]:
        log.warning(
            "%s: took %s for a comment; a class that starts with # needs YAML, with its name in quotes",
            *(source_name, listing(doubtful)),
        )


def note_columns(table: Table, header: Row, used: Sequence[int | None]) -> None:
    """Name the headed columns that a reader has no use for."""
    if unused := [text for column, text in enumerate(header.cells) if text and column not in used]:
        log.info("%s: did not use %s: %s", table.name, counted(len(unused), "column"), listing(unused))


def _is_comment(row: Row) -> bool:
    return row.cells[0].startswith(_COMMENTS) and not any(row.cells[1:])


def top_rows(table: Table, rows: Sequence[Row]) -> list[tuple[int, Row]]:
    """The rows that could be the header, with their positions: the first, or one below a title."""
    return list(enumerate(rows[: len(table.titles) + 1]))


def find_column(header: Row, headings: Iterable[str]) -> int | None:
    """The column with the first of these headings that the header has."""
    found = [words(text) for text in header.cells]
    return next((found.index(wanted) for wanted in headings if wanted in found), None)


def names_levels(row: Row) -> bool:
    """Whether a row reads as the headings of levels, such as `level 1, level 2` or `genus, species`."""
    cells = [words(text) for text in row.cells if text]
    return 2 * sum(bool(_RANK.fullmatch(text)) for text in cells) > len(cells)


def choose_columns(table: Table, rows: Sequence[Row], wanted: Sequence[str]) -> tuple[list[int], int | None]:
    """Resolve `--columns`, as headings or numbers from 1. Headings also give the header's position."""
    for position, row in top_rows(table, rows):
        columns = [find_column(row, [words(name)]) for name in wanted]
        if None not in columns and not all(name.isdecimal() for name in wanted):
            return [column for column in columns if column is not None], position
    width = max(len(row.cells) for row in rows)
    if all(name.isdecimal() and 1 <= int(name) <= width for name in wanted):
        return [int(name) - 1 for name in wanted], None
    raise HmlcError(
        f"{table.name}: --columns {','.join(wanted)} does not fit the first row, "
        f"{listing(table.sample[0].cells, 12)}; give its headings, or column numbers from 1"
    )
