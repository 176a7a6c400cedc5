"""JSON: a record on each line, a list of records, or an object that holds them."""

import json
import logging
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.hierarchy.matching import repeats
from hmlc_cli.limits import NESTING
from hmlc_cli.reading.formats.nested import NAMES, Titles, column, joined, normalised
from hmlc_cli.reading.headings import OF_CLASSES, names_id, words
from hmlc_cli.reading.opening import Source, open_text
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.table import Stated, Table
from hmlc_cli.resources import require_memory

log = logging.getLogger(__name__)

VALUES = "values"  # the column of records that are bare lists, or of an object keyed by id

_START = re.compile(r'\{\s*("|$)|\[\s*([\[{"\d\]-]|true|false|null|$)')
_PRINTED_ARRAY = re.compile(r"\[[^,]*\d\.? +[^,]*\]")  # NumPy's [1 0 0]
_COMMENT = re.compile(r"^(#|// |```).*", re.M)
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_WRAPPERS = ("data", "records", "rows", "items", "examples", "documents")  # {"data": [record, ...]}
_CHECKED_LINES = 200  # for repeated keys, which would slow the parser on every line
_MOST_COLUMNS = 1000  # an object with more keys is keyed by id
_BLOCK_BYTES = 1 << 21
_BATCH_RECORDS = 2000  # held as Python's objects, which take ten times the memory


def matches(source: Source, options: ReadOptions) -> bool:
    first = "".join(source.first_lines[:1])
    return bool(_START.match(first)) and not _PRINTED_ARRAY.fullmatch(first[:1000])


def parse(source: Source, options: ReadOptions) -> Table:
    with suppress(ValueError, TypeError, RecursionError):  # which Python's parser will take, or explain
        return _by_arrow(source)
    return from_records(source.name, *read_records(source, options))


def _by_arrow(source: Source) -> Table:
    """The quick way, for many lines that all have the first one's keys, of text or of lists of names."""
    from pyarrow import json as arrow_json

    first = json.loads(source.first_lines[0]) if len(source.first_lines) > 9 else None
    if source.encoding != "utf-8" or source.part or not isinstance(first, dict):
        raise ValueError(source.name)
    schema = pa.schema({key: NAMES if isinstance(cell, list) else pa.string() for key, cell in first.items()})
    strict, blocks = arrow_json.ParseOptions(schema, unexpected_field_behavior="error"), []
    with source.open() as stream:
        while data := stream.read(_BLOCK_BYTES) + stream.readline(_BLOCK_BYTES):
            whole = arrow_json.ReadOptions(use_threads=False, block_size=len(data))
            block = arrow_json.read_json(pa.BufferReader(data), whole, strict)
            block.validate(full=True)
            if len(block) != data.count(b"\n", 0, -1) + 1:  # then the lines could not be numbered
                raise ValueError(source.name)
            blocks.append([normalised(cells.chunk(0), {}) for cells in block.columns])
            require_memory(2 * pa.total_allocated_bytes(), source.name)
    columns = dict(zip(first, map(pa.chunked_array, zip(*blocks, strict=True)), strict=True))
    return _table(source.name, columns, range(1, sum(len(block[0]) for block in blocks) + 1), "line", {})


def read_records(source: Source, options: ReadOptions) -> tuple[Iterable[tuple[int, Any]], str]:
    """The numbered records, and what the numbers count."""
    values = read_values(source)
    if len(head := list(islice(values, 2))) == 2:
        return chain(head, values), "line"
    return enumerate(_as_records(head[0][1], source.name, options), 1), "record"


def names(source: Source, what: str) -> list[str]:
    """A list of names, or a mapping between names and their numbers."""
    document, *others = (value for _, value in read_values(source))
    if isinstance(document, dict) and all(isinstance(number, int) for number in document.values()):
        document = sorted(document, key=document.__getitem__)
    elif isinstance(document, dict) and all(map(str.isdecimal, document)):
        document = [document[number] for number in sorted(document, key=int)]
    if others or not isinstance(document, list) or not all(isinstance(name, str | int) for name in document):
        raise HmlcError(f"{source.name} must be a JSON list of names, or a mapping of names to numbers")
    return [str(name).strip() for name in document]


def read_values(source: Source) -> Iterator[tuple[int, Any]]:
    """The value on each line, after the line's number; or else the whole file as one."""
    with open_text(source, long_lines=True) as stream:
        lines = (pair for pair in enumerate(stream, 1) if pair[1].strip() and not _COMMENT.match(pair[1]))
        number, first = next(lines, (1, ""))
        bare = _STRING.sub("", first)
        if bare.count("{") + bare.count("[") > bare.count("}") + bare.count("]"):
            first += _COMMENT.sub("", stream.read())
        for line, text in chain([(number, first)], lines):
            check = _distinct_keys if line < number + _CHECKED_LINES else None
            yield line, loads(text, source.name, line, object_pairs_hook=check)


def loads(text: str, name: str, line: int = 1, **hooks: Any) -> Any:
    """Parse JSON that starts on this line of a file."""
    try:
        value = json.loads(text.rstrip(), **hooks)
        if text.count("[") + text.count("{") > NESTING and _is_too_deep(value):
            raise RecursionError
    except json.JSONDecodeError as error:
        place = f"{name}, line {line + error.lineno - 1}, column {error.colno}"
        raise HmlcError(f"{place} is not JSON: {error.msg}") from None
    except RecursionError:
        raise HmlcError(f"{name}, line {line} is nested over {NESTING} deep, which is the limit") from None
    except ValueError as error:
        raise HmlcError(f"{name}, line {line} cannot be read as JSON: {error}") from None
    return value


def from_records(name: str, records: Iterable[tuple[int, Any]], unit: str) -> Table:
    """A column for each key of numbered records."""
    chunks: dict[str, list[pa.Array]] = {}
    lines: list[int] = []
    records, titles, are_objects = iter(records), Titles(), None
    while batch := list(islice(records, _BATCH_RECORDS)):
        are_objects = isinstance(batch[0][1], dict) if are_objects is None else are_objects
        if odd := [line for line, record in batch if isinstance(record, dict) != are_objects]:
            kind = "an object" if are_objects else "a list"
            raise HmlcError(f"{name}, {unit} {odd[0]} is not {kind}, as the first is")
        rows = [record if are_objects else {VALUES: record} for _, record in batch]
        keys = dict.fromkeys(chain(chunks, *rows))
        require_memory(2 * pa.total_allocated_bytes() + 8 * len(keys) * len(rows), name)
        for key in keys:
            chunks.setdefault(key, [pa.nulls(len(lines))]).append(_key_column(rows, key, titles))
        lines += [line for line, _ in batch]
    if not chunks:
        raise HmlcError(f"{name} holds no records")
    return _table(name, {key: joined(parts, titles) for key, parts in chunks.items()}, lines, unit, titles)


def _table(name: str, columns: dict[str, Any], lines: Sequence[int], unit: str, titles: Titles) -> Table:
    cells = pa.table(list(columns.values()), [key.strip() for key in columns])
    stated = Stated(labels=VALUES if columns.keys() - {"id"} == {VALUES} else None, titles=titles, omits=True)
    return Table(name, cells, np.array(lines), unit, "JSON records", stated)


def _key_column(rows: list[dict[str, Any]], key: str, titles: Titles) -> pa.Array:
    """Among numbers, a written null is NaN, to tell it from a key that is left out."""
    cells = column([row.get(key) for row in rows], titles)
    if cells.null_count and (pa.types.is_primitive(cells.type) or cells.type == pa.null()):
        return column([math.nan if row.get(key, 0) is None else row.get(key) for row in rows], titles)
    return cells


def _as_records(document: Any, name: str, options: ReadOptions) -> list[Any]:
    """The rows of a list, of pandas's to_json, of an object of parallel lists, or of one keyed by id."""
    if not isinstance(document, dict):
        return document
    wrapped = [rows for key, rows in document.items() if key in _WRAPPERS and _is_list_of(dict, rows)]
    if len(wrapped) == 1 and "id" not in document:
        return wrapped[0]
    if document.keys() == {"columns", "index", "data"}:
        keys = ["id", *map(str, document["columns"])]
        rows = zip(document["index"], document["data"], strict=False)
        return [dict(zip(keys, [index, *row], strict=False)) for index, row in rows]
    flagged = ",".join(filter(None, (options.label_columns, options.score_columns, options.text))).split(",")
    if len(document) > _MOST_COLUMNS or not any(key in flagged or _is_heading(key) for key in document):
        return [{"id": key, **(row if _is_record(row) else {VALUES: row})} for key, row in document.items()]
    ids = document.get(next(filter(names_id, document), None))
    if isinstance(ids, dict) and all(isinstance(cells, dict) for cells in document.values()):
        return [{key: cells.get(index) for key, cells in document.items()} for index in ids]
    tables = [cells for cells in document.values() if _is_list_of(list, cells)]
    if isinstance(ids, list) or (ids is None and tables):
        return _parallel_records(document, len(ids or tables[0]), name)
    return [document]


def _parallel_records(document: dict[str, Any], count: int, name: str) -> list[dict[str, Any]]:
    """``{"ids": [...], "classes": [...], "scores": [[...], ...]}``, in which "classes" names the numbers."""
    columns = {key: cells for key, cells in document.items() if isinstance(cells, list)}
    classes = columns.get("classes")
    for key, rows in document.items() if classes and not _is_list_of(list, classes) else ():
        if _is_list_of(list, rows) and all(len(row) == len(classes or ()) for row in rows):
            columns[key] = [dict(zip(map(str, classes or ()), row, strict=True)) for row in rows]
            columns.pop("classes", None)
    if others := [key for key, cells in document.items() if not isinstance(cells, list)]:
        log.info("%s: ignored %s, as only lists describe the rows", name, listing(others))
    for key, cells in columns.items():
        if len(cells) != count:
            raise HmlcError(f"{name} has {len(cells):,} {key} for {count:,} rows; give one for each")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _is_heading(key: str) -> bool:
    return bool(names_id(key) or OF_CLASSES.fullmatch(words(key))) and not re.search(r"\d", key)


def _is_record(row: Any) -> bool:
    """Whether an object has more than a number for each class."""
    kinds = set(map(type, row.values())) if isinstance(row, dict) else set()
    return bool(kinds & {str, list, dict}) or (bool(kinds) and "id" in row)


def _is_list_of(kind: type, cells: Any) -> bool:
    return isinstance(cells, list) and bool(cells) and all(isinstance(row, kind) for row in cells)


def _distinct_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(pairs)) < len(pairs):
        raise ValueError(f"an object repeats the key {listing(repeats(key for key, _ in pairs))}; keep one")
    return record


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(NESTING):
        inside = chain.from_iterable(item.values() if isinstance(item, dict) else item for item in level)
        if not (level := [item for item in inside if isinstance(item, list | dict)]):
            return False
    return True
