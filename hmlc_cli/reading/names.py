"""A list of class names or row ids: one a line, or a column of a table."""

import re
from functools import partial

from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.describing.body import below_titles, find_body
from hmlc_cli.reading.describing.columns import filled_columns
from hmlc_cli.reading.describing.header import HeaderRule, Row
from hmlc_cli.reading.formats import read_table
from hmlc_cli.reading.headings import CLASS_WORD, LIKELY_ID, SURE_ID, names_id, words
from hmlc_cli.reading.opening import Source
from hmlc_cli.reading.options import DEFAULTS, ReadOptions
from hmlc_cli.reading.values import Numbers, is_integer
from hmlc_cli.reading.words import JOINT

# Without a second column to show it, only these mark a header: "tag" and "image" may well be classes.
_LONE_HEADERS = {
    "classes": re.compile("class(es| names?)?|labels|label name|tags|terms"),
    "ids": re.compile(f"name|image|file|path|sample|{SURE_ID.pattern}"),
}
_LONE_TABLE_HEADERS = ("label", "name", "category")
_NUMBER = re.compile(r"-?[\d.]+")
_CLASS_NUMBER = re.compile("idx|(class |label )?(id|index)")


def read_name_list(source: Source, what: str) -> list[str]:
    """The names in a table, in its order or in that of its column of class numbers."""
    table = read_table(source)
    if table.delimiter not in (None, "\t") and not _has_columns(table.head(), table.delimiter, source, what):
        table = read_table(source, ReadOptions(delimiter="\t"))
    elif table.delimiter == " ":  # "12 traffic light"
        table = table.resized(2)
    if len(table) == 1 and not table.is_named:  # all on one line
        return list(filter(None, table.head()[0]))

    body = find_body(below_titles(table), is_header=partial(_is_header, source, what))
    if not (columns := filled_columns(body)):
        raise HmlcError(f"{table.name} lists no {what}")
    usual = (SURE_ID if what == "ids" else CLASS_WORD, LIKELY_ID)
    headed = [column for heading in usual for column in columns if column.is_called(heading)]
    if what == "ids":
        fit = [c for c in headed + columns if not c.is_number or c is columns[0] or c.heading == "id"]
    else:
        fit = [column for column in headed + columns if not body.numbers.mostly(column.given)]
    chosen = (fit or columns)[0]
    if "" in chosen.words.words:
        raise HmlcError(f"{chosen.place(chosen.words.first(''))} has no name; add one or remove the row")
    if what == "ids":
        return chosen.words.words
    names = [name.replace(JOINT, " ") for name in chosen.words.cells()]
    for column in [c for c in columns if c.is_called(_CLASS_NUMBER)] if body.header else columns[:1]:
        if column is not chosen and all(map(is_integer, numbers := column.words.cells())):
            return [names[at] for at in sorted(range(len(names)), key=lambda at: int(numbers[at]))]
    return names


def _is_header(source: Source, what: str, first: Row, below: list[Row]) -> bool:
    """Ids come in a table of labels, and follow its rule. Any word may be a class, so theirs is stricter."""
    heading = words(first[0])
    heads_a_table = source.suffix in (".csv", ".tsv", ".xlsx") and heading in _LONE_TABLE_HEADERS
    is_sure = heads_a_table or bool(_LONE_HEADERS[what].fullmatch(heading))
    if not any(first[1:]):
        return is_sure
    if what == "ids":
        return not is_integer(first[0]) and bool(HeaderRule("labels", DEFAULTS, Numbers())(first, below))
    if any(map(_NUMBER.fullmatch, first)):
        return is_sure or not first[0]
    names = [words(cell) for cell in first if cell and not re.search(r"\d", cell)]
    is_usual = not first[0] or any(CLASS_WORD.fullmatch(n) or names_id(n) or n == "code" for n in names)
    return is_usual or any(all(map(_NUMBER.fullmatch, cells)) for cells in zip(*below, strict=False))


def _has_columns(rows: list[Row], delimiter: str | None, source: Source, what: str) -> bool:
    """In a plain list, a space or a comma is part of a name."""
    firsts = [row[0] for row in rows]
    if delimiter == " ":  # "12 traffic light", or "img1.jpg 0 1"
        numbers = firsts if what == "classes" else [row[-1] for row in rows]
        return all(map(is_integer, numbers)) and len(set(firsts)) == len(firsts) > 1
    is_prose = delimiter == "," and len(rows) > 1 and ", " in source.start  # "tench, Tinca tinca"
    is_regular = all(len(row) > 1 for row in rows[len(rows) > 3 :])
    return source.suffix == ".csv" or (is_regular and (any(map(is_integer, rows[-1])) or not is_prose))
