"""Python's values as Arrow columns, of the few types that later steps know.

Those are Arrow's plain types, lists of them, and `BY_CLASS` for every way of pairing classes with numbers.
Whatever else is nested or mixed becomes JSON text.
"""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import timedelta
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmlc_cli.reading.headings import CLASS_WORD, DECISION_WORD, SCORE_WORD, VALUE_WORD, words
from hmlc_cli.reading.table import INVISIBLE, strings, validity
from hmlc_cli.reading.values import Numbers

NAMES = pa.list_(pa.string())
BY_CLASS = pa.map_(pa.string(), pa.float64())
Titles = dict[str, str]  # gains the name of each class that is given by both identifier and name

_LISTS = (list, tuple, set, frozenset, np.ndarray)
_MISFIT = (pa.ArrowException, OverflowError, LookupError, TypeError, ValueError)


def column(values: Sequence[Any], titles: Titles) -> pa.Array:
    """A column of any values. None is null."""
    if not _any_nested(values):
        return _plain(values)
    rows = values
    if not set(map(type, values)) <= {list, type(None)}:
        values = [list(value) if isinstance(value, _LISTS) else value for value in values]
        rows = [value if isinstance(value, list | None) else [value] for value in values]
    if not _any_nested(items := list(chain.from_iterable(filter(None, rows)))):
        return _lists(rows, _plain(items))
    with suppress(*_MISFIT):
        return by_class([None if value is None else _pairs(value, titles) for value in values])
    return strings(list(map(_as_text, values)))


def by_class(rows: Sequence[dict[Any, Any] | None]) -> pa.Array:
    """A `BY_CLASS` column. The numbers may be written as text."""
    names = _plain(list(chain.from_iterable(filter(None, rows)))).cast(pa.string())
    numbers = list(chain.from_iterable(row.values() for row in rows if row))
    try:
        values = pa.array(numbers, pa.float64())
    except _MISFIT:
        parsed = Numbers()
        values = pa.array(
            [None if number is None else parsed[str(number)] for number in numbers], pa.float64()
        )
    if names.null_count:
        raise ValueError("a class has no name")
    pairs = pa.StructArray.from_arrays([names, values], fields=[BY_CLASS.key_field, BY_CLASS.item_field])
    return _lists(rows, pairs, BY_CLASS)


def joined(chunks: Sequence[pa.Array], titles: Titles) -> pa.ChunkedArray:
    """One column of parts that were typed separately."""
    if len({chunk.type for chunk in chunks}) == 1:
        return pa.chunked_array(chunks)
    with suppress(*_MISFIT):
        schemas = [pa.schema({"cells": kind}) for kind in {chunk.type for chunk in chunks}]
        (kind,) = pa.unify_schemas(schemas, promote_options="permissive").types
        return pa.chunked_array([chunk.cast(kind) for chunk in chunks], kind)
    return pa.chunked_array([column([value for chunk in chunks for value in chunk.to_pylist()], titles)])


def normalised(cells: pa.Array, titles: Titles) -> pa.Array:
    """A column of any of Arrow's types."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return normalised(cells.dictionary_decode(), titles)
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        return pc.utf8_trim(cells.cast(pa.string()), INVISIBLE)
    if kind in (pa.large_binary(), pa.binary_view()):
        return cells.cast(pa.binary())
    if pa.types.is_float16(kind) or pa.types.is_decimal(kind):
        return cells.cast(pa.float64())
    if pa.types.is_duration(kind):  # as seconds
        return pc.divide(cells, pa.scalar(timedelta(seconds=1)))
    if pa.types.is_primitive(kind) or kind in (pa.null(), pa.binary(), BY_CLASS):
        return cells
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    if is_list and not pa.types.is_nested(kind.value_type):
        lists = cells.cast(pa.list_(kind.value_type))
        items, start = normalised(lists.values, titles), lists.offset
        return pa.Array.from_buffers(
            pa.list_(items.type), len(lists), lists.buffers()[:2], -1, start, [items]
        )
    return column(cells.to_pylist(), titles)


def _plain(values: Sequence[Any]) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    if kinds != {str}:
        with suppress(*_MISFIT):
            if bool in kinds and kinds & {int, float}:
                values = [None if value is None else float(value) for value in values]
            return normalised(pa.array(values), {}) if kinds else pa.nulls(len(values))
        values = list(map(_as_text, values))
    return strings([value and value.strip(INVISIBLE) for value in values])


def _lists(rows: Sequence[Any], items: pa.Array, kind: pa.DataType | None = None) -> pa.Array:
    """Lists, or None, as long as `rows`, of these items."""
    offsets = np.cumsum([0, *(len(row or ()) for row in rows)], dtype=np.int32)
    buffers = [validity(rows), pa.py_buffer(offsets)]
    return pa.Array.from_buffers(kind or pa.list_(items.type), len(rows), buffers, children=[items])


def _pairs(value: Any, titles: Titles) -> dict[Any, Any]:
    """From a mapping, a list of pairs or of objects, or a list of classes beside one of numbers."""
    if isinstance(value, dict):
        return value
    if all(isinstance(item, dict) for item in value):
        pairs = [_object_pair(item, titles) for item in value]
    elif not all(isinstance(item, _LISTS) for item in value):
        raise ValueError(value)
    elif len(value) == 2 and all(isinstance(name, str) and not Numbers().holds(name) for name in value[0]):
        pairs = list(zip(*value, strict=True))
    else:
        pairs = [(second, first) if isinstance(first, float) else (first, second) for first, second in value]
    if any(isinstance(name, float) for name, _ in pairs):
        raise ValueError(value)
    if len(found := dict(pairs)) < len(pairs):  # as several detections of one class
        found |= dict(sorted(pairs, key=lambda pair: pair[1]))
    return found


def _object_pair(item: dict[str, Any], titles: Titles) -> tuple[Any, Any]:
    """The class and the number of ``{"label": "cat", "score": 0.9}``. With no number, it is 1."""
    given = {key: value for key, value in item.items() if value is not None and value != ""}
    numeric = [key for key in given if VALUE_WORD.fullmatch(words(key)) and not _is_name(given[key])]
    number = min(numeric, key=lambda key: not SCORE_WORD.fullmatch(words(key)), default=None)
    keys = [key for key in given if CLASS_WORD.fullmatch(words(key)) or DECISION_WORD.fullmatch(words(key))]
    keys = list(dict.fromkeys(["uri", *keys, "name", "feature", "id", "code"]))
    name, *others = [str(given[key]).strip() for key in keys if key in given and key != number]
    if others:
        titles[name] = others[0]
    return name, given[number] if number else 1


def _is_name(value: Any) -> bool:
    return isinstance(value, str) and not Numbers().holds(value)


def _any_nested(values: Iterable[Any]) -> bool:
    return any(issubclass(kind, (dict, *_LISTS)) for kind in set(map(type, values)))


def _as_text(value: Any) -> str | None:
    if value is None:
        return None
    return (
        json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | dict) else str(value)
    )
