"""A list of class names or row ids: one a line, or a column of a table."""

from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.formats import read_table
from hmlc_cli.reading.headings import CLASS_WORD, LIKELY_ID, SURE_ID, words
from hmlc_cli.reading.opening import Source
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.values import Numbers, is_integer

Row = list[str]

# Without a second column to show it, only these mark a header: "tag" and "image" may well be classes.
_LONE_HEADERS = {
    "classes": {"class", "classes", "class name", "class names", "labels", "label name", "tags", "terms"},
    "ids": {"id", "ids", "name", "image", "file", "path", "sample"},
}
_LONE_TABLE_HEADERS = {"label", "name", "category"}
_INDEX_HEADERS = {"index", "idx", "id", "class id", "label id", "class index"}


def read_name_list(source: Source, what: str) -> list[str]:
    """The names in a table, in its order or in that of its column of class numbers."""
    table = read_table(source)
    rows = table.head()
    if table.delimiter in (" ", ",", ";", "|") and not _has_columns(rows, table.delimiter, source, what):
        table = read_table(source, ReadOptions(delimiter="\t"))
        rows = table.head()
    elif table.delimiter == " " and what == "classes":  # "12 traffic light"
        rows = [[cells[0], " ".join(cells[1:])] for cells in rows]
    lines = table.lines.tolist()
    if table.is_named:
        rows, lines = [table.cells.column_names, *rows], [0, *lines]
    elif len(rows) == 1:  # all on one line
        rows = [[cell] for cell in rows[0] if cell]
        lines *= len(rows)
    width = max(map(len, rows))
    rows = [row + [""] * (width - len(row)) for row in rows]
    while sum(map(bool, rows[0])) == 1 < sum(map(bool, rows[-1])) and rows[0][0] and len(rows) > 2:  # a title
        rows, lines = rows[1:], lines[1:]
    column, has_header = _find_column(rows, source, what)
    has_header |= table.is_named
    if not (body := list(zip(rows, lines, strict=True))[has_header:]):
        raise HmlcError(f"{table.name} has a header but lists no {what}")
    indices = [c for c, title in enumerate(rows[0]) if words(title) in _INDEX_HEADERS] if has_header else [0]
    for c in indices[:1] if what == "classes" else ():
        if c != column and all(is_integer(row[c]) for row, _ in body):
            body.sort(key=lambda pair: int(pair[0][indices[0]]))
    first_lines: dict[str, int] = {}
    for row, line in body:
        place = f"{table.name}, {table.unit} {line}"
        if not (name := row[column]):
            raise HmlcError(f"{place} has no name in column {column + 1}; add one or remove the row")
        if name in first_lines and what == "classes":
            raise HmlcError(
                f"{place} repeats the class {name!r} of {table.unit} {first_lines[name]}; keep one"
            )
        first_lines.setdefault(name, line)
    return list(first_lines)


def _has_columns(rows: list[Row], delimiter: str, source: Source, what: str) -> bool:
    """In a plain list, a space or a comma is part of a name."""
    firsts = [row[0] for row in rows]
    if delimiter == " ":  # "12 traffic light", or "img1.jpg 0 1"
        numbers = firsts if what == "classes" else [row[-1] for row in rows]
        return all(map(is_integer, numbers)) and len(set(firsts)) == len(firsts) > 1
    is_prose = delimiter == "," and len(rows) > 1 and ", " in source.start  # "tench, Tinca tinca"
    is_regular = all(len(row) > 1 for row in rows[len(rows) > 3 :])
    return source.suffix == ".csv" or (is_regular and (any(map(is_integer, rows[-1])) or not is_prose))


def _find_column(rows: list[Row], source: Source, what: str) -> tuple[int, bool]:
    """The column of names, and whether the first row is a header."""
    top, titles = rows[0], [words(cell) for cell in rows[0]]
    filled = [c for c in range(len(top)) if any(row[c] for row in rows[:50])]
    if len(filled) == 1:
        title = titles[filled[0]]
        in_table = source.suffix in (".csv", ".tsv", ".xlsx") and title in _LONE_TABLE_HEADERS
        names_ids = what == "ids" and bool(SURE_ID.fullmatch(title))
        return filled[0], title in _LONE_HEADERS[what] or in_table or names_ids
    numbers = Numbers()
    numeric = [c for c in filled if all(numbers.holds(row[c]) for row in rows[1:50])]
    named = [
        c
        for pattern in (SURE_ID if what == "ids" else CLASS_WORD, LIKELY_ID)
        for c in filled
        if titles[c] and pattern.fullmatch(titles[c]) and not any(map(str.isdigit, top[c]))
    ]
    has_header = not all(numbers.holds(top[c]) for c in numeric) if numeric else bool(named)
    has_header |= filled[0] in named or not top[filled[0]]
    may_be_numbers = [c for c in filled if c == filled[0] or titles[c] == "id"] if what == "ids" else []
    return next((c for c in named + filled if c not in numeric or c in may_be_numbers), filled[0]), has_header
