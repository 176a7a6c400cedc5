"""What every layout reads alike: numbers, vectors, ids and the split, with each row's length checked."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.reading.describing.columns import Column
from hmlc_cli.reading.describing.description import Description
from hmlc_cli.reading.headings import SPLITS
from hmlc_cli.reading.packed import vector
from hmlc_cli.reading.table import as_array, strings
from hmlc_cli.reading.values import AmbiguousNumber, Numbers, is_missing
from hmlc_cli.reading.words import Words, spread

_COMMONLY_MISSING = strings(["", "?", "NA", "N/A", "null"])


def numbers(column: Column) -> NDArray[np.float64]:
    """A column's numbers, with NaN where one is missing. Arrow reads plain digits and the usual blanks."""
    cells = column.array
    if pa.types.is_string(cells.type) and column.body.numbers.decimal == "comma":
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")  # a point is not plain
    if not pa.types.is_temporal(cells.type):
        with suppress(pa.ArrowException):
            return as_array(cells)
        with suppress(pa.ArrowException):
            is_blank = pc.is_in(cells, _COMMONLY_MISSING)
            return as_array(pc.if_else(is_blank, pa.nulls(len(cells), cells.type), cells))
    return numbers_in(column, column.words, [[cell] for cell in column.words.words])[1]


def numbers_in(
    column: Column, cells: Words, lists: list[list[str]], parsed: Numbers | None = None
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """The row and the value of every number, given the list of them that each distinct cell holds."""
    values, parsed = [], column.body.numbers if parsed is None else parsed
    for cell, items in zip(cells.words, lists, strict=True):
        for item in items:
            try:
                values.append(parsed[item])
            except ValueError as error:
                problem = "is not a number; correct it, or skip the column with --ignore-columns"
                if isinstance(error, AmbiguousNumber):
                    problem = "has a decimal or a thousands comma; pass --decimal comma or point"
                raise HmlcError(f"{column.place(cells.first(cell))}: {item[:40]!r} {problem}") from None
    rows, at = spread(np.fromiter(map(len, lists), np.intp), cells.codes)
    return rows, np.array(values)[at]


def nulls(column: Column) -> NDArray[np.bool_]:
    return as_array(column.array.is_null()) > 0


def vectors(column: Column) -> NDArray:
    """The numbers in each cell of a column, as a row. A missing cell is a row of NaN."""
    cells, table = column.array, column.body.table
    if pa.types.is_list(cells.type) and not pa.types.is_string(cells.type.value_type):
        lengths, items = (
            np.nan_to_num(as_array(pc.list_value_length(cells))),
            as_array(pc.list_flatten(cells)),
        )
    else:
        lists = [[] if is_missing(cell) else vector(cell) for cell in column.words.words]
        rows, items = numbers_in(column, column.words, lists, None if table.is_named else Numbers("point"))
        lengths = np.bincount(rows, minlength=len(table)).astype(float)
    is_given = lengths > 0
    width = int(lengths[is_given.argmax()])
    if (is_ragged := is_given & (lengths != width)).any():
        row = int(is_ragged.argmax())
        raise HmlcError(
            f"{table.place(row)} has {counted(lengths[row], 'value')}, but the first row has {width}; "
            "give all the same, or pass --layout list if these are the numbers of classes"
        )
    if is_given.all():
        return items.reshape(len(table), width)
    values = np.full((len(table), width), np.nan)
    values[is_given] = items.reshape(int(is_given.sum()), width)
    return values


def row_ids(found: Description, unique: bool = True) -> Words | None:
    if not found.id:
        return None
    ids, table = found.id[0].words.as_whole_numbers(), found.table
    if "" in ids.words:
        raise HmlcError(f"{table.place(ids.first(''))} has no id; add one or remove the row")
    if unique and len(ids.words) < len(ids.codes):
        again = int(np.argmax(ids.codes != np.arange(len(ids.codes))))
        first = int(ids.codes[again])
        raise HmlcError(
            f"{table.place(again)} repeats the id {ids.words[first]!r} of {table.unit} {table.lines[first]}; "
            "keep one, or choose another column, or none, with --id-column"
        )
    return ids


def row_numbers(found: Description, ids: Words | None) -> tuple[NDArray[np.integer], int]:
    """Each line's row, and the number of rows. Where lines hold only classes, a blank one is a row too."""
    body, table = found.body, found.table
    if ids is not None:
        return ids.codes, len(ids.words)
    if table.is_named or len(found.values) < table.width or (body.header and table.width > 1):
        return np.arange(len(table)), len(table)
    comments = sorted(line for line in table.comments if line >= body.first_line)
    rows = table.lines - body.first_line - np.searchsorted(comments, table.lines)
    return rows, int(rows[-1]) + 1


def row_splits(found: Description) -> NDArray[np.uint8] | None:
    """Each row's split, from that of each line."""
    if not found.split:
        return None
    column, (row_of, count) = found.split[0], row_numbers(found, row_ids(found, unique=False))
    if wrong := [word for word in column.words.words if word.lower() not in SPLITS]:
        place = column.place(column.words.first(wrong[0]))
        raise HmlcError(f"{place}: {wrong[0]!r} is not a split; write train, val or test")
    by_line = np.array([SPLITS[word.lower()] for word in column.words.words], np.uint8)[column.words.codes]
    splits = np.zeros(count, np.uint8)
    splits[row_of] = by_line
    if (moved := splits[row_of] != by_line).any():
        raise HmlcError(f"{column.place(int(moved.argmax()))}: that id is in two splits; choose one")
    return splits


def check_lengths(found: Description) -> None:
    """Only a row's list of classes may end early or run on."""
    table, is_list = found.table, found.layout in ("list", "levels", "pairs")
    if not table.is_ragged:
        return
    needed = found.features + found.text + found.ignored + ([] if is_list else found.values)
    last = max(needed, key=lambda column: column.position, default=None)
    may_run_on = is_list and found.columns[-1] in found.values and not found.text
    is_wrong = table.runs_on & (not may_run_on)
    if last and not (is_list and all(column.position < last.position for column in found.values)):
        is_wrong |= nulls(last)
    if is_wrong.any():
        row = int(is_wrong.argmax())
        cells, others = len(table.head(row + 1)[-1]), "the header has" if found.body.header else "others have"
        raise HmlcError(
            f"{table.place(row)} has {counted(cells, 'cell')} where {others} {table.width}; "
            "add or remove cells, and quote any that holds the delimiter"
        )
