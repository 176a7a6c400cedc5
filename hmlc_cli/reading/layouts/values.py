"""The labels or scores of each layout: a matrix where every class has a value, else the listed cells."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.hierarchy.matching import bare, fold, repeats
from hmlc_cli.reading import packed
from hmlc_cli.reading.cells import STEP, Listed, to_matrix, typed
from hmlc_cli.reading.describing.columns import Column, joined
from hmlc_cli.reading.describing.description import Description
from hmlc_cli.reading.formats import nested
from hmlc_cli.reading.layouts import rows
from hmlc_cli.reading.named import NamedMatrix
from hmlc_cli.reading.table import as_array
from hmlc_cli.reading.values import NO_NAME, Place
from hmlc_cli.reading.words import JOINT, Words
from hmlc_cli.resources import require_memory, thread_count

_BLOCK_COLUMNS = 32


def shape_values(found: Description) -> NamedMatrix:
    shaped, options = _LAYOUTS[found.layout](found), found.options
    matrix = to_matrix(shaped, found.role, options) if isinstance(shaped, Listed) else shaped
    if found.role == "labels" and not (matrix.shape[1] or options.classes or options.text):
        raise HmlcError(f"{found.table.name} names no class; check --delimiter and --label-columns")
    taken = [str(column.position) for column in found.values + found.classes * (found.layout != "long")]
    return replace(matrix, taken=taken, hierarchy=found.table.stated.hierarchy)


def wide(found: Description) -> NamedMatrix | Listed:
    """A column for each class."""
    table, columns = found.table, found.values
    names = [column.name for column in columns] if found.body.header else []
    if "" in names:
        unnamed = columns[names.index("")]
        raise found.ask(f"column {unnamed} has no name; name it, or pass --ignore-columns {unnamed}")
    if repeated := repeats(names):
        raise found.ask(f"the header repeats {listing(repeated)}; rename or remove a column")
    if table.stated.omits and any(column.array.null_count for column in columns):
        given = ~np.column_stack(list(map(rows.nulls, columns)))
        lines, classes = given.nonzero()
        numbers = np.column_stack(list(map(rows.numbers, columns)))[given]
        return _listed(found, lines, Words(classes.astype(np.int32), names), numbers)

    dtype = np.dtype(np.float32 if found.role == "labels" else np.float64)
    require_memory(len(table) * len(columns) * dtype.itemsize, f"{table.name} ({len(table):,} rows)")
    values = np.empty((len(table), len(columns)), dtype)

    def fill(start: int) -> None:
        some = slice(start, start + _BLOCK_COLUMNS)
        values[:, some] = np.array(list(map(rows.numbers, columns[some]))).T

    with ThreadPoolExecutor(thread_count()) as pool:
        list(pool.map(fill, range(0, len(columns), _BLOCK_COLUMNS)))
    only_ticks = found.role == "labels" and _has_only_ticks(found, values)
    if only_ticks and found.options.absent == "negative":
        values = np.nan_to_num(values)
    matrix = _matrix(found, values, names, lambda row, column: columns[column].place(row))
    return replace(matrix, used={"absent"}) if only_ticks else matrix


def vectors(found: Description) -> NamedMatrix:
    """A value for every class in one cell."""
    return _matrix(found, rows.vectors(found.values[0]), [])


def long(found: Description) -> Listed:
    """A line for each row and class. One with neither a class nor a value lists only its row."""
    classes, values, lines, titles = found.classes[0].words, rows.numbers(found.values[0]), None, {}
    for column in found.classes[1:]:
        titles = dict(zip(classes.cells(), column.words.cells(), strict=True))
    if "" in classes.words:
        if (lacking := (classes.codes == classes.words.index("")) & ~np.isnan(values)).any():
            raise HmlcError(f"{found.table.place(lacking.argmax())} has no class; add one or remove the line")
        lines, classes = classes.split(lambda word: [word] if word else [])
        values = values[lines]
    return _listed(found, lines, classes, values, titles=titles, unique=False)


def lists(found: Description) -> Listed:
    """The names of each row's classes."""
    cells = joined(found.values)
    parts = {item: _names(found, item) for cell in cells.words for item in cell.split(JOINT)}
    named = {cell: [name for item in cell.split(JOINT) for name in parts[item]] for cell in cells.words}
    classes = found.options.known.union(name for names in named.values() if len(names) > 1 for name in names)
    unknown = {"?", *NO_NAME.difference(classes)}
    is_unknown = np.array([not unknown.isdisjoint(named[cell]) for cell in cells.words])[cells.codes]
    lines, names = cells.split(lambda cell: [name for name in named[cell] if name not in unknown])
    # Where a cell holds a whole list, a second line for an id is a slip.
    are_whole_lists = found.values[0].is_nested or any(len(names) > 1 for names in parts.values())
    return _listed(found, lines, names, None, is_unknown, unique=are_whole_lists)


def levels(found: Description) -> Listed:
    """A path from the top of the hierarchy, each step of which is a class."""
    cells = joined(found.values)

    def paths(cell: str) -> Iterable[str]:
        path = ""
        for step in cell.split(JOINT):
            ends_early = path.endswith(STEP + step) and not step.isdigit()  # as in "cat, cat"
            if step not in ("", "-", *NO_NAME) and not ends_early:
                path += STEP + step
                yield path

    is_unknown = np.array(["?" in cell and not any(paths(cell)) for cell in cells.words])[cells.codes]
    return _listed(found, *cells.split(paths), None, is_unknown, unique=False)


def pairs(found: Description) -> NamedMatrix | Listed:
    """Classes with their values, in the cells of a row."""
    if found.values[0].kind != "map":
        return _written_pairs(found)
    cells, stated = mapped_cells(found, found.values[0]), found.table.stated
    names, places = cells.classes.words, np.arange(len(cells.rows))
    is_full = (
        len(places) == cells.count * len(names) > 0 and (cells.classes.codes == places % len(names)).all()
    )
    if is_full and not (stated.titles or stated.declared or STEP in names[0]):
        return _matrix(found, np.reshape(cells.values, (-1, len(names))), names)  # type: ignore[arg-type]
    return cells


_LAYOUTS: dict[str | None, Callable[[Description], NamedMatrix | Listed]] = {
    "wide": wide,
    "vectors": vectors,
    "long": long,
    "list": lists,
    "levels": levels,
    "pairs": pairs,
}


def mapped_cells(found: Description, column: Column) -> Listed:
    """Those of a column of mappings from names to numbers."""
    maps = column.array.combine_chunks()
    offsets = np.from_dlpack(maps.offsets)
    part, lines = slice(offsets[0], offsets[-1]), np.arange(len(maps)).repeat(np.diff(offsets))
    return _listed(found, lines, Words.of_column(maps.keys[part]), as_array(maps.items[part]))


def _written_pairs(found: Description) -> Listed:
    cells, titles = joined(found.values), dict[str, str]()
    if found.classes:  # their names are in a column of their own
        both = zip(found.classes[0].words.cells(), cells.cells(), strict=True)
        cells = Words.of(values if values in NO_NAME else names + STEP + values for names, values in both)

    def pairs_in(cell: str) -> list[tuple[str, Any]]:
        names, _, values = cell.rpartition(STEP)
        if values in ("", "[]", "{}", *NO_NAME):
            return []
        given: Any
        if found.classes:
            classes = packed.names_for(names, len(numbers := packed.vector(values)))
            given = classes and list(zip(classes, numbers, strict=True))
        elif packed.is_nested(literal := packed.literal(values)):
            by_class = nested.column([literal], titles)
            given = by_class[0].as_py() if pa.types.is_map(by_class.type) else None
        else:
            given = packed.scored(values)
        if not given:
            shown = cell.replace(JOINT, " ").replace(STEP, " ")[:60]
            place = found.table.place(cells.first(cell))
            raise HmlcError(f"{place}: {shown!r} does not give each class one number")
        return given

    each = {cell: pairs_in(cell) for cell in cells.words}
    numbers = [["" if number is None else str(number) for _, number in row] for row in each.values()]
    lines, classes = cells.split(lambda cell: [name.strip() for name, _ in each[cell]])
    values = rows.numbers_in(found.values[0], cells, numbers)[1]
    is_unknown = np.array([cell in NO_NAME for cell in cells.words])[cells.codes]
    return _listed(found, lines, classes, values, is_unknown, titles)


def _names(found: Description, item: str) -> list[str]:
    """The classes in one cell, or in one item of a list."""
    item = bare(item) if found.table.stated.labels else item  # Annif's brackets are no part of a URI
    if found.options.separator == "none" or fold(item) in found.known:
        return [item] if item else []
    if (printed := packed.printed_names(item)) is not None:
        return printed
    parts = item.split() if found.separator == " " else item.split(found.separator or JOINT)
    return [name for part in parts if (name := part.strip())]


def _has_only_ticks(found: Description, values: NDArray) -> bool:
    """In a sheet of nothing but 1 and empty cells, only the user can say what the empty ones mean."""
    if found.table.is_named or found.options.zeros == "unknown" or not values.all():
        return False
    written = {found.body.numbers[cell] for column in found.values for cell in column.words.words if cell}
    if written != {1} or not np.isnan(values).any():
        return False
    if found.options.absent is None:
        raise HmlcError(
            f"{found.table.name} has only positive labels and empty cells; "
            "say what those mean with --absent negative or --absent unknown"
        )
    return True


def _matrix(found: Description, values: NDArray, names: list[str], place: Place | None = None) -> NamedMatrix:
    def in_row(row: int, column: int) -> str:
        return f"{found.table.place(row)}, {repr(names[column]) if names else f'value {column + 1}'}"

    ids = rows.row_ids(found)
    matrix = NamedMatrix(values, found.table.name, ids.words if ids else None, names or None)
    return typed(matrix, found.role, found.options, place or in_row)


def _listed(
    found: Description,
    lines: NDArray[np.intp] | None,
    classes: Words,
    values: NDArray | None,
    is_unknown: NDArray[np.bool_] | bool = False,
    titles: dict[str, str] | None = None,
    unique: bool = True,
) -> Listed:
    """`lines` says which of the table's lines lists each cell, unless each lists one."""
    table, ids = found.table, rows.row_ids(found, unique)
    row_of, count = rows.row_numbers(found, ids)
    # JSON's null says nothing of a row, whereas its empty list says that no class applies.
    is_silent = table.is_named and found.layout not in ("long", "wide", None)
    is_unknown = is_unknown | (np.all(list(map(rows.nulls, found.values)), axis=0) if is_silent else False)
    return Listed(
        table.name,
        ids.words if ids else None,
        count,
        row_of if lines is None else row_of[lines],
        classes,
        values,
        place=lambda cell: table.place(cell if lines is None else lines[cell]),
        unknown_rows=row_of[np.flatnonzero(is_unknown)],
        titles={**table.stated.titles, **(titles or {})},
        declared=table.stated.declared,
    )
