"""The records of a JSON file, and which of their keys mean what."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from hmlc_cli.errors import HmlcError
from hmlc_cli.formats.headings import (
    CLASS_WORD,
    DECISION_WORD,
    SCORE_WORD,
    TRUTH_WORD,
    VALUE_WORD,
    names_id,
    unfitness,
    words,
)
from hmlc_cli.formats.numbers import Numbers
from hmlc_cli.formats.options import ReadOptions, Role
from hmlc_cli.formats.source import Source
from hmlc_cli.formats.table import REMARK_MARKS
from hmlc_cli.formats.text import open_text

_LABEL_KEYS = ("labels", "label", "tags", "classes", "class", "terms", "categories", "targets", "target", "y")
_FEATURE_KEYS = ("features", "embedding", "embeddings", "x", "vector")
_MOST_PAIR_KEYS = 5  # in a larger object, "label" and "score" are more likely two of many classes


def read_records(source: Source, role: Role) -> Iterator[tuple[str, Any]]:
    """Each record, after its place for a message."""
    with open_text(source) as stream:
        lines = (
            pair for pair in enumerate(stream, 1) if pair[1].strip() and not pair[1].startswith(REMARK_MARKS)
        )
        head = list(islice(lines, 2))
        if len(head) == 2 and _is_whole(head[0][1]):
            for number, line in chain(head, lines):
                yield f"{source.name}, line {number}", _parse(line, source.name, number)
            return
    with open_text(source) as stream:
        text = "".join("\n" if line.startswith(REMARK_MARKS) else line for line in stream)
    for number, record in enumerate(_as_records(_parse(text, source.name, 1), role, source.name), 1):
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


def find_id_key(record: Any, options: ReadOptions) -> str | None:
    if not isinstance(record, dict) or options.id_column == "none":
        return None
    keys = [key for key, value in record.items() if names_id(key) and type(value) in (str, int)]
    keys = [key for key in keys if record[key] not in (0, 1) or "id" in words(key) or words(key) == "index"]
    return options.id_column or min(keys, key=lambda key: words(key) != "id", default=None)


def find_content_key(record: Any, id_key: str | None, role: Role, options: ReadOptions) -> str | None:
    """The key of a row's labels, scores or features; None if its other keys are the classes themselves."""
    if not isinstance(record, dict):
        return None
    if options.label_columns and role == "labels":
        return options.label_columns
    keys = [key for key in record if key != id_key]
    usual = _usual_keys({key: record[key] for key in keys}, role)
    if sum(isinstance(record[key], int | float) for key in keys) > 1:
        usual = [key for key in usual if not isinstance(record[key], int | float)]
    nested = [key for key in keys if isinstance(record[key], list | dict)]
    return next(iter(usual), nested[0] if len(nested) == 1 else None)


def _usual_keys(record: dict[str, Any], role: Role) -> list[str]:
    """The keys that may hold what `role` asks for, the likeliest first."""
    by_words = {words(key): key for key in record}
    if role == "features":
        return [by_words[key] for key in _FEATURE_KEYS if key in by_words]
    patterns = (TRUTH_WORD,) if role == "labels" else (SCORE_WORD, DECISION_WORD)
    sided = [
        key
        for name, key in by_words.items()
        if any(pattern.fullmatch(name) for pattern in patterns)
        and not (SCORE_WORD.fullmatch(name) and isinstance(record[key], int | float))
    ]
    return sorted(sided, key=lambda key: unfitness(key, role)) + [
        by_words[key] for key in _LABEL_KEYS if key in by_words
    ]


def find_pair_keys(record: Any, role: Role, id_key: str | None = None) -> tuple[Any, Any] | None:
    """Where the class and the value are in ``{"class": "cat", "score": 0.9}`` or ``["cat", 0.9]``."""
    if isinstance(record, list):
        return (0, 1) if [isinstance(item, str) for item in record] == [True, False] else None
    if not isinstance(record, dict) or len(record) > _MOST_PAIR_KEYS:
        return None
    keys = [key for key, value in record.items() if key != id_key and not isinstance(value, list | dict)]
    names = [key for key in keys if key in ("feature", "name") or CLASS_WORD.fullmatch(words(key))]
    guesses = [key for key in keys if DECISION_WORD.fullmatch(words(key)) and _is_name(record[key])]
    if guesses and role == "labels":  # the numbers then describe the predicted class
        return None
    name = next((key for key in guesses + names if isinstance(record[key], str) or key == "class"), None)
    values = [key for key in keys if key != name and VALUE_WORD.fullmatch(words(key))]
    values = [key for key in values if not _is_name(record[key])]
    value = min(values, key=lambda key: unfitness(key, role), default=None)
    return None if name is None or value is None else (name, value)


def _is_name(value: Any) -> bool:
    """Whether this is like ``"pred": "cat"``, which is no value of another key's class."""
    return isinstance(value, str) and not Numbers().holds(value)


def content_of(record: Any, key: str | None, role: Role) -> Any:
    """A row's content, with a list of pairs, or parallel lists of names and scores, made into an object."""
    content = record if key is None else record[key]
    if not isinstance(content, list) or not content:
        return content
    if keys := find_pair_keys(content[0], role):
        return {str(item[keys[0]]): item[keys[1]] for item in content}
    if key is not None and SCORE_WORD.fullmatch(words(key)):
        for names in map(record.get, _usual_keys(record, "scores")):
            if isinstance(names, list) and len(names) == len(content) and isinstance(names[0], str):
                return dict(zip(names, content, strict=True))
    return content


def _is_whole(line: str) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


def _parse(text: str, name: str, first_line: int) -> Any:
    try:
        return json.loads(text.rstrip())
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise HmlcError(f"{name}, line {line}, column {error.colno} is not JSON: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise HmlcError(f"{name}, line {first_line} cannot be read as JSON: {error}") from None


def _as_records(document: Any, role: Role, name: str) -> list[Any]:
    """The rows of a list, of an object keyed by id, or of an object of parallel lists."""
    if not isinstance(document, dict):
        return document
    id_key = next(filter(names_id, document), None)
    key = next(iter(_usual_keys(document, role)), None)
    if id_key is None and key is None:
        return [{"id": row_id, "y": value} for row_id, value in document.items()]
    ids, rows = document.get(id_key), document.get(key)
    if not isinstance(rows, list) or not (
        isinstance(ids, list) or all(isinstance(row, list) for row in rows)
    ):
        return [document]
    if isinstance(ids, list) and len(ids) != len(rows):
        raise HmlcError(f"{name} has {len(ids):,} {id_key} for {len(rows):,} rows of {key}; give one each")
    if (
        isinstance(classes := document.get("classes"), list)
        and key != "classes"
        and all(_is_vector(row, classes) for row in rows)
    ):
        rows = [dict(zip(map(str, classes), row, strict=True)) for row in rows]
    if isinstance(ids, list):
        return [{"id": row_id, key: row} for row_id, row in zip(ids, rows, strict=True)]
    return [{key: row} for row in rows]


def _is_vector(row: Any, classes: list) -> bool:
    return isinstance(row, list) and len(row) == len(classes) > 0 and not isinstance(row[0], str)
