"""The records of a JSON file: one a line, a list of them, or an object that holds them."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.formats.headings import names_id
from hmlc_cli.formats.jsonl.keys import usual_keys
from hmlc_cli.formats.rows import warn_ignored
from hmlc_cli.formats.source import Source
from hmlc_cli.formats.table import REMARK_MARKS
from hmlc_cli.formats.text import open_text
from hmlc_cli.hierarchy.matching import repeats
from hmlc_cli.reading.options import ReadOptions, Role

_CHECKED_LINES = 200  # for repeated keys, which would slow the parser on every line


def read_records(source: Source, role: Role, options: ReadOptions) -> Iterator[tuple[str, Any]]:
    """Each record, after its place for a message."""
    with open_text(source) as stream:
        lines = (
            pair for pair in enumerate(stream, 1) if pair[1].strip() and not pair[1].startswith(REMARK_MARKS)
        )
        head = list(islice(lines, 2))
        if len(head) == 2 and _is_whole(head[0][1]):
            for number, line in chain(head, lines):
                yield (
                    f"{source.name}, line {number}",
                    _parse(line, source.name, number, number <= _CHECKED_LINES),
                )
            return
    with open_text(source) as stream:
        text = "".join("\n" if line.startswith(REMARK_MARKS) else line for line in stream)
    for number, record in enumerate(_as_records(_parse(text, source.name, 1), role, source.name, options), 1):
        yield f"{source.name}, record {number}", record


def read_json_names(source: Source) -> list[str]:
    """A list of names, or a mapping between names and their numbers."""
    with open_text(source) as stream:
        document = _parse(stream.read(), source.name, 1)
    if isinstance(document, dict) and all(isinstance(number, int) for number in document.values()):
        document = sorted(document, key=document.__getitem__)
    elif isinstance(document, dict) and all(map(str.isdecimal, document)):
        document = [document[number] for number in sorted(document, key=int)]
    if not isinstance(document, list) or not all(isinstance(name, str | int) for name in document):
        raise HmlcError(f"{source.name} must be a JSON list of names, or a mapping of names to numbers")
    return [str(name).strip() for name in document]


def _is_whole(line: str) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


def _parse(text: str, name: str, first_line: int, is_checked: bool = True) -> Any:
    def checked(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(record := dict(pairs)) < len(pairs):
            raise ValueError(f"an object repeats the key {listing(repeats(k for k, _ in pairs))}; keep one")
        return record

    try:
        return json.loads(text.rstrip(), object_pairs_hook=checked if is_checked else None)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise HmlcError(f"{name}, line {line}, column {error.colno} is not JSON: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise HmlcError(f"{name}, line {first_line} cannot be read as JSON: {error}") from None


def _as_records(document: Any, role: Role, name: str, options: ReadOptions) -> list[Any]:
    """The rows of a list, of an object keyed by id, or of an object of parallel lists."""
    if not isinstance(document, dict):
        return document
    if (frame := _data_frame(document)) is not None:
        return frame
    flags = (options.score_columns if role == "scores" else options.label_columns, options.text)
    stated = [key for flag in flags for key in (flag or "").split(",") if key in document]
    id_key = next(filter(names_id, document), None)
    key = next(iter(stated or usual_keys(document, role)), None)
    if id_key is None and key is None:
        records = all(
            isinstance(row, dict) and ("id" in row or any(isinstance(v, list | dict) for v in row.values()))
            for row in document.values()
        )
        return [{"id": row_id, **(row if records else {role: row})} for row_id, row in document.items()]
    ids, rows = document.get(id_key), document.get(key)
    if not isinstance(rows, list) or not (
        isinstance(ids, list) or (rows and all(isinstance(row, list) for row in rows))
    ):
        return [document]
    if isinstance(ids, list) and len(ids) != len(rows):
        raise HmlcError(f"{name} has {len(ids):,} {id_key} for {len(rows):,} rows of {key}; give one each")
    classes = document.get("classes") if key != "classes" else None
    if isinstance(classes, list) and all(_is_vector(row, classes) for row in rows):
        document[key] = [dict(zip(map(str, classes), row, strict=True)) for row in rows]
        del document["classes"]
    columns = {
        k: cells for k, cells in document.items() if isinstance(cells, list) and len(cells) == len(rows)
    }
    warn_ignored(name, "key", [k for k in document if k not in columns], False)
    names = ["id" if k == id_key and k != options.id_column else k for k in columns]
    return [dict(zip(names, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def _data_frame(document: dict[str, Any]) -> list[Any] | None:
    """The rows of pandas's to_json, as "columns" if one has the ids, or as "split" or "table"."""
    if document.keys() == {"schema", "data"}:
        return document["data"]
    if document.keys() == {"columns", "index", "data"}:
        names, rows = (
            ["id", *map(str, document["columns"])],
            zip(document["index"], document["data"], strict=False),
        )
        return [dict(zip(names, [index, *row], strict=False)) for index, row in rows]
    ids = document.get(next(filter(names_id, document), ""))
    if (
        not isinstance(ids, dict)
        or len(set(map(str, ids.values()))) < len(ids)
        or not all(map(str.isdigit, ids))
    ):
        return None
    if all(isinstance(column, dict) and column.keys() == ids.keys() for column in document.values()):
        return [{name: column[index] for name, column in document.items()} for index in ids]
    return None


def _is_vector(row: Any, classes: list) -> bool:
    return isinstance(row, list) and len(row) == len(classes) > 0 and not isinstance(row[0], str)
