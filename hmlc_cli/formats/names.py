"""A list of class names or row ids: one a line, or a column of a table."""

from hmlc_cli.errors import HmlcError
from hmlc_cli.formats.headings import CLASS_WORD, LIKELY_ID, SURE_ID, words
from hmlc_cli.formats.numbers import Numbers, is_integer
from hmlc_cli.formats.source import Source
from hmlc_cli.formats.table import BLANKS, Row, Table

# Without a second column to show it, only these mark a header: "tag" and "image" may well be classes.
_LONE_HEADERS = {
    "classes": {"class", "classes", "class name", "class names", "labels", "label name", "tags", "terms"},
    "ids": {"id", "ids", "name", "image", "file", "path", "sample"},
}


def read_name_list(source: Source, what: str) -> list[str]:
    """The "classes" or "ids" of a text file or sheet, in order."""
    table = Table(source)
    if not table.is_sheet and not _has_columns(table):
        table = Table(source, "\t")
    rows = [
        row
        for row in table.rows(None if table.width > 1 else 1)
        if not row.cells[0].startswith(("# ", "sep="))
    ]
    if len(rows) == 1 and len(rows[0].cells) > 1:  # all on one line
        rows = [Row(rows[0].line, [cell]) for cell in rows[0].cells if cell]
    if not rows:
        raise HmlcError(f"{table.name} lists no {what}")
    column, has_header = _find_column(rows, table, what)
    lines: dict[str, int] = {}
    for line, cells in rows[has_header:]:
        name = cells[column] if column < len(cells) else ""
        if not name:
            raise HmlcError(
                f"{table.place(line)} has no name in column {column + 1}; fill it in or remove the row"
            )
        if name in lines and what == "classes":
            raise HmlcError(f"{table.place(line)} repeats the class {name!r} of line {lines[name]}; keep one")
        lines.setdefault(name, line)
    if not lines:
        raise HmlcError(f"{table.name} has a header but lists no {what}")
    return list(lines)


def _has_columns(table: Table) -> bool:
    """In a plain list, a space or a comma is part of a name."""
    if table.delimiter == BLANKS:  # but not in "0 cat", "n01440764 tench" or "img1.jpg 0 1"
        numbered = all(is_integer(row.cells[0]) for row in table.sample)
        return numbered or (
            all(all(map(is_integer, row.cells[1:])) for row in table.sample) and table.width > 2
        )
    return table.source.suffix == ".csv" or all(len(row.cells) > 1 for row in table.sample)


def _find_column(rows: list[Row], table: Table, what: str) -> tuple[int, bool]:
    top, below = rows[0].cells, [row.cells for row in rows[1:50]]
    filled = [c for c in range(len(top)) if any(c < len(cells) and cells[c] for cells in [top, *below])]
    titles = [words(cell) for cell in top]
    if len(filled) == 1:
        title = titles[filled[0]]
        is_sheet = table.source.suffix in (".csv", ".tsv", ".xlsx")
        named = (
            SURE_ID.fullmatch(title) if what == "ids" else is_sheet and title in ("label", "name", "category")
        )
        return filled[0], title in _LONE_HEADERS[what] or bool(named)
    numbers = Numbers()
    counts = [all(c < len(cells) and numbers.holds(cells[c]) for cells in below) for c in range(len(top))]
    patterns = (SURE_ID, LIKELY_ID) if what == "ids" else (CLASS_WORD, LIKELY_ID)
    named_columns = [c for pattern in patterns for c in filled if top[c] and pattern.fullmatch(titles[c])]
    named_columns = [
        c for c in named_columns if not any(map(str.isdigit, top[c])) and (c == filled[0] or not counts[c])
    ]
    has_header = (
        bool(named_columns)
        or not top[filled[0]]
        or any(counts[c] and not numbers.holds(top[c]) for c in filled)
    )
    if what == "ids":
        return (named_columns or filled)[0], has_header
    texts = [c for c in named_columns + filled if not counts[c]]
    if table.delimiter == BLANKS and counts[0]:  # "12 traffic light"
        rows[:] = [Row(line, [cells[0], " ".join(cells[1:])]) for line, cells in rows]
    return (texts or filled)[0], has_header
