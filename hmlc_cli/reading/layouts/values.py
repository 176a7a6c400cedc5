"""The labels or scores of each layout: a matrix where every class has a value, else the listed cells."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.hierarchy.matching import bare, repeats
from hmlc_cli.reading import packed
from hmlc_cli.reading.cells import STEP, Listed
from hmlc_cli.reading.describing.description import Description
from hmlc_cli.reading.formats import nested
from hmlc_cli.reading.layouts import rows
from hmlc_cli.reading.named import NamedMatrix
from hmlc_cli.reading.options import Role
from hmlc_cli.reading.values import Numbers, encode, refuse_stray_nan
from hmlc_cli.reading.words import JOINT, Words, spread
from hmlc_cli.resources import require_memory, thread_count

_UNKNOWN = ("?", "NA", "N/A", "#N/A", "nan", "NaN", "null", "NULL")
_BLOCK_COLUMNS = 32


def wide(found: Description, role: Role) -> NamedMatrix | Listed:
    """A column for each class."""
    body, chosen = found.body, found.values
    names, ids = _class_names(found), rows.row_ids(found)
    if body.table.stated.omits and any(body.table.cells[column].null_count for column in chosen):
        given = np.column_stack([~rows.nulls(body.table.cells[column]) for column in chosen])
        lines, columns = given.nonzero()
        numbers = np.column_stack([rows.numbers(body, column) for column in chosen])[given]
        return _listed(found, ids, lines, Words(columns.astype(np.int32), names or []), numbers)
    dtype = np.dtype(np.int8 if role == "labels" else np.float64)
    require_memory(len(body) * len(chosen) * dtype.itemsize, f"{body.table.name} ({len(body):,} rows)")
    values = np.empty((len(body), len(chosen)), dtype)

    def fill(start: int) -> None:
        some = chosen[start : start + _BLOCK_COLUMNS]
        block = np.array([rows.numbers(body, column) for column in some])
        if role == "labels":
            block = encode(block, lambda column, row: body.place(row, some[column]))
        values[:, start : start + len(some)] = block.T

    with ThreadPoolExecutor(thread_count()) as pool:
        list(pool.map(fill, range(0, len(chosen), _BLOCK_COLUMNS)))
    if role == "scores":
        refuse_stray_nan(values, lambda row, column: body.place(row, chosen[column]))
    return NamedMatrix(values, body.table.name, ids.words if ids else None, names)


def vectors(found: Description, role: Role) -> NamedMatrix:
    """A value for every class in one cell."""
    return _matrix(found, rows.vectors(found.body, found.values[0]), None, role)


def long(found: Description, role: Role) -> Listed:
    """A line for each row and class. One with neither a class nor a value lists only its row."""
    body, ids = found.body, rows.row_ids(found, unique=False)
    classes, values = body.words(found.classes[0]), rows.numbers(body, found.values[0])
    lines: NDArray[np.intp] | None = None
    if "" in classes.words:
        is_blank = classes.codes == classes.words.index("")
        if (lacking := is_blank & ~np.isnan(values)).any():
            raise HmlcError(
                f"{body.table.place(int(lacking.argmax()))} has no class; add one or remove the line"
            )
        lines, classes = classes.split(lambda word: [word] if word else [])
        values = values[lines]
    titles = {}
    for column in found.classes[1:]:
        titles = dict(zip(body.words(found.classes[0]).cells(), body.words(column).cells(), strict=True))
    return _listed(found, ids, lines, classes, values, titles=titles)


def lists(found: Description, role: Role) -> Listed:
    """The names of each row's classes."""
    body, cells = found.body, found.body.joined(found.values)
    parts = {item: _names(found, item) for cell in cells.words for item in cell.split(JOINT)}
    are_whole_lists = any(len(names) > 1 for names in parts.values())  # so a second line for an id is a slip
    ids = rows.row_ids(found, are_whole_lists or bool(body.table.cells[found.values[0]].type.num_fields))
    named = {cell: [name for item in cell.split(JOINT) for name in parts[item]] for cell in cells.words}
    classes = found.whole_names.union(name for names in named.values() if len(names) > 1 for name in names)
    unknown = {"?", *set(_UNKNOWN).difference(classes)}
    is_unknown = np.array([not unknown.isdisjoint(named[cell]) for cell in cells.words])[cells.codes]
    lines, names = cells.split(lambda cell: [name for name in named[cell] if name not in unknown])
    return _listed(found, ids, lines, names, None, is_unknown | _are_null(found))


def levels(found: Description, role: Role) -> Listed:
    """A path from the top of the hierarchy, each step of which is a class."""
    cells = found.body.joined(found.values)

    def paths(cell: str) -> Iterable[str]:
        path = ""
        for step in cell.split(JOINT):
            ends_early = path.endswith(STEP + step) and not step.isdigit()  # as in "cat, cat"
            if step not in ("", "-", *_UNKNOWN) and not ends_early:
                path += STEP + step
                yield path

    is_unknown = np.array(["?" in cell and not any(paths(cell)) for cell in cells.words])[cells.codes]
    ids = rows.row_ids(found, unique=False)
    return _listed(found, ids, *cells.split(paths), None, is_unknown | _are_null(found))


def pairs(found: Description, role: Role, column: int | None = None) -> NamedMatrix | Listed:
    """Classes with their values, in the cells of a row or in those of one `column`."""
    cells = found.body.table.cells[found.values[0] if column is None else column]
    if not pa.types.is_map(cells.type):
        return _written_pairs(found)
    cells, stated = cells.combine_chunks(), found.body.table.stated
    offsets = np.from_dlpack(cells.offsets)
    part, lengths = slice(offsets[0], offsets[-1]), np.diff(offsets)
    classes, values = Words.of_column(cells.keys[part]), rows.as_array(cells.items[part])
    count = len(classes.words)
    is_full = count and (lengths == count).all() and (classes.codes == np.arange(len(values)) % count).all()
    if is_full and column is None and not (stated.titles or stated.declared or STEP in classes.words[0]):
        return _matrix(found, values.reshape(-1, count), classes.words, role)
    lines = np.arange(len(lengths)).repeat(lengths)
    return _listed(found, rows.row_ids(found), lines, classes, values, rows.nulls(cells))


LAYOUTS: dict[str, Callable[[Description, Role], NamedMatrix | Listed]] = {
    "wide": wide,
    "vectors": vectors,
    "long": long,
    "list": lists,
    "levels": levels,
    "pairs": pairs,
}


def _written_pairs(found: Description) -> Listed:
    body, titles = found.body, dict[str, str]()
    cells, parsed = body.joined(found.values), Numbers(body.decimal)
    if found.classes:  # their names are in a column of their own
        both = zip(body.words(found.classes[0]).cells(), cells.cells(), strict=True)
        cells = Words.of(values if values in _UNKNOWN else names + STEP + values for names, values in both)

    def pairs_in(cell: str) -> list[tuple[str, object]]:
        names, _, values = cell.rpartition(STEP)
        found_pairs: Any
        if values in ("", "[]", "{}", *_UNKNOWN):
            return []
        if found.classes:
            names_of = packed.names_for(names, len(numbers := packed.vector(values)))
            found_pairs = names_of and list(zip(names_of, numbers, strict=True))
        elif packed.is_nested(literal := packed.literal(values)):
            by_class = nested.column([literal], titles)
            found_pairs = by_class[0].as_py() if pa.types.is_map(by_class.type) else None
        else:
            found_pairs = packed.scored(values)
        if not found_pairs:
            shown = cell.replace(JOINT, " ").replace(STEP, " ")[:60]
            raise HmlcError(
                f"{body.table.place(cells.first(cell))}: {shown!r} does not give each class one number"
            )
        return found_pairs

    each = [pairs_in(cell) for cell in cells.words]
    number = partial(rows.number, parsed=parsed, body=body, words=cells, column=found.values[0])
    values = [
        number("" if value is None else str(value), cell=cell)
        for cell, row in zip(cells.words, each, strict=True)
        for _, value in row
    ]
    names = Words.of(name.strip() for row in each for name, _ in row)
    lines, at = spread(np.fromiter(map(len, each), np.intp), cells.codes)
    is_unknown = np.array([cell in _UNKNOWN for cell in cells.words])[cells.codes]
    classes = Words(names.codes[at], names.words)
    return _listed(found, rows.row_ids(found), lines, classes, np.array(values)[at], is_unknown, titles)


def _names(found: Description, item: str) -> list[str]:
    if found.body.table.stated.labels:  # Annif's brackets are no part of a URI
        item = bare(item)
    if item in found.whole_names:
        return [item] if item else []
    if (printed := packed.printed_names(item)) is not None:
        return printed
    parts = (
        [item] if found.separator is None else item.split(None if found.separator == " " else found.separator)
    )
    return [name for part in parts if (name := part.strip())]


def _are_null(found: Description) -> NDArray[np.bool_]:
    """The rows of which a format such as JSON says nothing. An empty list says that no class applies."""
    table = found.body.table
    return np.all([rows.nulls(table.cells[column]) for column in found.values], axis=0) & table.is_named


def _class_names(found: Description) -> list[str] | None:
    body = found.body
    if not body.header:
        return None
    names = [body.header[column] for column in found.values]
    if "" in names:
        column = found.values[names.index("")] + 1
        raise HmlcError(
            f"{body.table.name}: column {column} has no name; name it, or pass --ignore-columns {column}"
        )
    if repeated := repeats(names):
        raise HmlcError(
            f"{body.table.name}: the header repeats {listing(repeated)}; rename or remove a column"
        )
    return names


def _matrix(found: Description, values: NDArray, names: list[str] | None, role: Role) -> NamedMatrix:
    table, ids = found.body.table, rows.row_ids(found)

    def place(row: int, column: int) -> str:
        return f"{table.place(row)}, {repr(names[column]) if names else f'value {column + 1}'}"

    if role != "features":
        values = encode(values, place) if role == "labels" else refuse_stray_nan(values, place)
    return NamedMatrix(values, table.name, ids.words if ids else None, names)


def _listed(
    found: Description,
    ids: Words | None,
    lines: NDArray[np.intp] | None,
    classes: Words,
    values: NDArray | None,
    is_unknown: NDArray[np.bool_] | None = None,
    titles: dict[str, str] | None = None,
) -> Listed:
    """`lines` says which of the table's lines lists each cell, unless each lists one."""
    table, (row_of, count) = found.body.table, rows.row_numbers(found, ids)
    return Listed(
        table.name,
        ids.words if ids else None,
        count,
        row_of if lines is None else row_of[lines],
        classes,
        values,
        place=lambda cell: table.place(cell if lines is None else lines[cell]),
        unknown_rows=() if is_unknown is None else row_of[is_unknown],
        titles={**table.stated.titles, **(titles or {})},
        declared=table.stated.declared,
    )
