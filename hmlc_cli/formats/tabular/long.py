"""Tables with a line for each id, class and value."""

import logging
from dataclasses import replace

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.formats.headings import CLASS_WORD, DECISION_WORD, VALUE_WORD, unfitness
from hmlc_cli.formats.matrix import Matrix
from hmlc_cli.formats.pairs import from_pairs
from hmlc_cli.formats.tabular.columns import Columns

log = logging.getLogger(__name__)

_MOST_COLUMNS = 6  # in a wider table, "label" and "score" are more likely two of many classes


def find_long(columns: Columns) -> tuple[int, int, int] | None:
    """The id, class and value columns, if the table is long."""
    forced = columns.options.layout == "long" or columns.header == ["id", "feature", "value"]
    free = [c for c in columns.free if columns.name(c) or len(columns.free) == 3]  # less a pandas index
    if forced and len(free) < 3:
        raise HmlcError(f"{columns.table.name}: --layout long needs an id, a class and a value in each row")
    if len(free) < 3 or (columns.role == "features" and not forced):
        return None
    if (forced or len(free) <= _MOST_COLUMNS) and (named := _by_name(columns, free)):
        return named
    first, second, third = free[:3]
    if forced:
        return first, second, third
    if len(free) > 3 or not columns.is_number(third) or not any(columns.cells[third]):
        return None
    repeats = not columns.is_unique(first)
    if not columns.is_number(second):
        return (
            (first, second, third)
            if (repeats or not columns.header) and not columns.is_class(second)
            else None
        )
    if columns.header or not repeats or not columns.is_integer(second) or columns.is_label(second):
        return None
    if not columns.is_number(first):
        return first, second, third
    if columns.is_integer(first):
        raise HmlcError(
            f"{columns.table.name} could hold three classes, or a row number, a class number and a value; "
            "pass --layout wide or --layout long"
        )
    return None


def _by_name(columns: Columns, free: list[int]) -> tuple[int, int, int] | None:
    values = [c for c in columns.named(VALUE_WORD) if columns.is_number(c) and not columns.is_class(c)]

    def names_classes(column: int) -> bool:
        if not columns.is_number(column) or (columns.name(column) == "class" and len(free) - len(values) < 4):
            return True
        other_sign = not columns.is_unique(free[0]) or not columns.is_label(column)
        return other_sign and not any("." in cell for cell in columns.cells[column]) and len(free) < 5

    def unfit(column: int) -> int:
        return unfitness(columns.name(column), columns.role)

    namers = list(filter(names_classes, columns.named(CLASS_WORD)))
    guesses = [c for c in columns.named(DECISION_WORD) if not columns.is_number(c)]
    if guesses and columns.role == "labels":  # the numbers then describe the predicted class
        return None
    namers += guesses
    # "label" may be the value or name the class.
    values = [c for c in values if set(namers) - {c}]
    if not values:
        return None
    value = min(values, key=lambda c: (unfit(c), c in namers))
    class_column = min(  # CAFA has "target, term"
        set(namers) - {value}, key=lambda c: (c == free[0], columns.is_number(c), unfit(c), c)
    )
    columns.find_id([class_column, *values])
    rest = [c for c in free if c not in (class_column, value)]
    if others := [c for c in values if c in rest]:
        names = columns.name(value), listing(map(columns.name, others))
        log.info("%s: took the %s from %r, not %s", columns.table.name, columns.role, *names)
    return rest[0] if columns.id is None else columns.id, class_column, value


def read_long(columns: Columns, id_column: int, class_column: int, value_column: int) -> Matrix:
    columns.id = id_column
    cells = columns.grid.read([value_column], [class_column, *columns.about_rows])
    matrix = from_pairs(
        columns.table.name,
        cells.texts[id_column],
        cells.texts[class_column],
        cells.numbers[:, 0],
        lambda pair: columns.table.place(cells.lines[pair]),
        columns.role,
        columns.options,
    )
    return replace(matrix, split=columns.splits(cells))
