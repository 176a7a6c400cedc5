"""What every layout reads alike: numbers, vectors, ids and the split, with each row's length checked."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.reading.describing.description import Body, Description
from hmlc_cli.reading.headings import SPLITS
from hmlc_cli.reading.packed import vector
from hmlc_cli.reading.table import strings
from hmlc_cli.reading.values import AmbiguousNumber, Numbers, is_missing
from hmlc_cli.reading.words import Words

_COMMONLY_MISSING = strings(["", "?", "NA", "N/A", "null"])


def numbers(body: Body, column: int) -> NDArray[np.float64]:
    """A column's numbers, with NaN where one is missing."""
    cells = body.table.cells[column]
    with suppress(pa.ArrowException):
        if pa.types.is_string(cells.type):
            return _plain_numbers(cells, body.decimal)
        if not pa.types.is_temporal(cells.type):
            return as_array(cells)
    words = body.words(column)
    parsed = Numbers(body.decimal)
    return np.array([number(word, parsed, body, words, column) for word in words.words])[words.codes]


def number(text: str, parsed: Numbers, body: Body, words: Words, column: int, cell: str = "") -> float:
    """One number, which is a cell among the `words` or else part of a `cell`."""
    try:
        return parsed[text]
    except AmbiguousNumber:
        problem = "has a decimal or a thousands comma; pass --decimal comma or point"
    except ValueError:
        problem = "is not a number; correct it, or skip the column with --ignore-columns"
    raise HmlcError(f"{body.place(words.first(cell or text), column)}: {text[:40]!r} {problem}")


def as_array(cells: pa.Array | pa.ChunkedArray) -> NDArray[np.float64]:
    """Arrow's numbers as NumPy's. `to_numpy` would import pandas."""
    values = cells.cast(pa.float64(), safe=False)
    if not len(values):
        return np.empty(0)
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    return np.asarray(pa.record_batch([values], ["values"]).to_tensor(null_to_nan=True)).ravel()


def nulls(cells: pa.Array | pa.ChunkedArray) -> NDArray[np.bool_]:
    return as_array(cells.is_null()) > 0


def vectors(body: Body, column: int) -> NDArray:
    """The numbers in each cell of a column, as a row. A missing cell is a row of NaN."""
    cells = body.table.cells[column]
    if pa.types.is_list(cells.type) and not pa.types.is_string(cells.type.value_type):
        lengths, items = (
            np.nan_to_num(as_array(pc.list_value_length(cells))),
            as_array(pc.list_flatten(cells)),
        )
    else:
        words, parsed = body.words(column), Numbers(body.decimal if body.table.is_named else "point")
        lists = [[] if is_missing(word) else vector(word) for word in words.words]
        pairs = zip(words.words, lists, strict=True)
        rows = [[number(item, parsed, body, words, column, word) for item in each] for word, each in pairs]
        lengths = np.array(list(map(len, rows)))[words.codes]
        items = np.array([item for code in words.codes.tolist() for item in rows[code]])
    is_given = lengths > 0
    width = int(lengths[is_given.argmax()])
    if (is_ragged := is_given & (lengths != width)).any():
        row = int(is_ragged.argmax())
        raise HmlcError(
            f"{body.table.place(row)} has {counted(lengths[row], 'value')}, but the first row has {width}; "
            "give all the same, or pass --layout list if these are the numbers of classes"
        )
    if is_given.all():
        return items.reshape(len(body), width)
    values = np.full((len(body), width), np.nan)
    values[is_given] = items.reshape(int(is_given.sum()), width)
    return values


def row_ids(found: Description, unique: bool = True) -> Words | None:
    if not found.id:
        return None
    ids, table = found.body.words(found.id[0]).as_whole_numbers(), found.body.table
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
    body = found.body
    if ids is not None:
        return ids.codes, len(ids.words)
    if body.table.is_named or len(found.values) < body.width or (body.header and body.width > 1):
        return np.arange(len(body)), len(body)
    comments = sorted(line for line in body.table.comments if line >= body.first_line)
    rows = body.table.lines - body.first_line - np.searchsorted(comments, body.table.lines)
    return rows, int(rows[-1]) + 1


def row_splits(found: Description) -> NDArray[np.uint8] | None:
    """Each row's split, from that of each line."""
    if not found.split:
        return None
    body, column = found.body, found.split[0]
    cells, (row_of, count) = body.words(column), row_numbers(found, row_ids(found, unique=False))
    if wrong := [word for word in cells.words if word.lower() not in SPLITS]:
        place = body.place(cells.first(wrong[0]), column)
        raise HmlcError(f"{place}: {wrong[0]!r} is not a split; write train, val or test")
    by_line = np.array([SPLITS[word.lower()] for word in cells.words], np.uint8)[cells.codes]
    splits = np.zeros(count, np.uint8)
    splits[row_of] = by_line
    if (moved := splits[row_of] != by_line).any():
        raise HmlcError(f"{body.place(int(moved.argmax()), column)}: that id is in two splits; choose one")
    return splits


def check_lengths(found: Description) -> None:
    """Only a row's list of classes may end early or run on."""
    body, is_list = found.body, found.layout in ("list", "levels", "pairs")
    if body.table.is_named:
        return
    needed = [*found.features, *found.text, *found.ignored] + [*found.values] * (not is_list)
    is_wrong = np.zeros(len(body), bool)
    if needed and not (is_list and max(needed) > max(found.values)):
        is_wrong |= body.table.cells[max(needed)].null_count > 0 and nulls(body.table.cells[max(needed)])
    if body.rest and (found.text or not is_list or body.width - 1 not in found.values):
        is_wrong |= np.array(list(map(bool, body.rest)))
    if is_wrong.any():
        row = int(is_wrong.argmax())
        cells = counted(len(body.table.head(row + 1)[-1]), "cell")
        raise HmlcError(
            f"{body.table.place(row)} has {cells} where {'the header has' if body.header else 'others have'} "
            f"{body.width}; add or remove cells, and quote any that holds the delimiter"
        )


def _plain_numbers(cells: pa.ChunkedArray, decimal: str | None) -> NDArray[np.float64]:
    """The quick way, which raises Arrow's error for anything but digits and the commonest blanks."""
    if decimal == "comma":  # a point then groups thousands, which is not plain
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
    with suppress(pa.ArrowInvalid):
        return as_array(cells)
    return as_array(pc.if_else(pc.is_in(cells, _COMMONLY_MISSING), pa.nulls(len(cells), cells.type), cells))
