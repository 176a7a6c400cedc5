"""JSON Lines, or one JSON document of the same records."""

import json
from array import array
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.formats import codes, pairs
from hmlc_cli.formats.binary import arrays
from hmlc_cli.formats.headings import CLASS_WORD, SPLITS, VALUE_WORD, names_id, words
from hmlc_cli.formats.matrix import Matrix
from hmlc_cli.formats.numbers import Numbers
from hmlc_cli.formats.options import ReadOptions, Role
from hmlc_cli.formats.source import Source
from hmlc_cli.formats.table import REMARK_MARKS
from hmlc_cli.formats.text import open_text
from hmlc_cli.formats.vocabulary import TextColumn, Vocabulary

_LABEL_KEYS = ["labels", "label", "tags", "classes", "class", "terms", "categories", "targets", "target", "y"]
_KEYS = {
    "labels": ["truth", "y true", *_LABEL_KEYS],
    "scores": [
        "scores",
        "predictions",
        "probabilities",
        "probs",
        "logits",
        "preds",
        "y pred",
        "y score",
        *_LABEL_KEYS,
    ],
    "features": ["features", "embedding", "embeddings", "x", "vector"],
}
_Record = tuple[str, Any]  # where it is, and its value


def read_json(source: Source, role: Role, options: ReadOptions) -> Matrix:
    """Each record is a row, with a list of labels, a vector or values by class; or it is one pair."""
    records = _records(source)
    first = next(records, None)
    if first is None:
        raise HmlcError(f"{source.name} holds no records")
    id_key, content_key = _find_keys(first[1], role, options)
    is_long = content_key is None and _as_pair(first[1], id_key) is not None
    rows, ids, places, splits = _Rows(), [], [], []
    for place, record in chain([first], records):
        if (id_key or content_key) and not isinstance(record, dict):
            raise HmlcError(f"{place} is not an object, as the first record is")
        for key in (id_key, content_key):
            if key is not None and key not in record:
                raise HmlcError(f"{place} has no {key!r}, as the first record has; add it")
        if id_key is not None:
            if not isinstance(record[id_key], str | int | float) or record[id_key] == "":
                raise HmlcError(f"{place}: {id_key!r} must be a name or a number")
            ids.append(str(record.pop(id_key)).strip())
        if isinstance(record, dict) and str(record.get("split")).lower() in SPLITS:
            splits.append(SPLITS[record.pop("split").lower()])
        rows.add(_content([record] if is_long else record, content_key), place)
        places.append(place)
    column = TextColumn.of(ids or map(str, range(len(places))))
    if not is_long and not rows.one_label_each and (repeat := column.first_repeat()):
        again, first_time = repeat
        raise HmlcError(f"{places[again]} repeats the id {ids[again]!r} of {places[first_time]}; keep one")
    matrix = rows.matrix(source.name, column, places, role, options, is_long)
    split = np.array(splits, np.uint8) if len(splits) == matrix.shape[0] == len(places) else None
    return replace(matrix, ids=matrix.ids if ids else None, split=split)


def _records(source: Source) -> Iterator[_Record]:
    with open_text(source) as stream:
        lines = (
            (n, line)
            for n, line in enumerate(stream, 1)
            if line.strip() and not line.startswith(REMARK_MARKS)
        )
        head = [next(lines), *([second] if (second := next(lines, None)) else [])]
        try:
            json.loads(head[0][1])
            line_by_line = len(head) > 1
        except (ValueError, RecursionError):
            line_by_line = source.suffix in (".jsonl", ".ndjson") and len(head[0][1].strip()) > 1
        if line_by_line:
            for number, line in chain(head, lines):
                yield f"{source.name}, line {number}", _parse(line, source.name, number)
            return
    with open_text(source) as stream:
        document = _parse(stream.read(), source.name, 1)
    if isinstance(document, dict) and not any(
        names_id(key) or words(key) in chain(*_KEYS.values()) for key in document
    ):
        document = [{"id": key, "y": value} for key, value in document.items()]
    for number, record in enumerate(document if isinstance(document, list) else [document], 1):
        yield f"{source.name}, record {number}", record


def _parse(text: str, name: str, first_line: int) -> Any:
    try:
        return json.loads(text.rstrip())
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise HmlcError(f"{name}, line {line}, column {error.colno} is not JSON: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise HmlcError(f"{name}, line {first_line} cannot be read as JSON: {error}") from None


def _find_keys(record: Any, role: Role, options: ReadOptions) -> tuple[str | None, str | None]:
    """The keys of the id and of the row's content. With no content key, the other keys are the classes."""
    if not isinstance(record, dict):
        return None, None
    ids = [key for key in record if names_id(key) and not isinstance(record[key], float | list | dict)]
    id_key = options.id_column or min(ids, key=lambda key: words(key) != "id", default=None)
    id_key = None if id_key == "none" else id_key
    if options.label_columns and role == "labels":
        return id_key, options.label_columns
    if _as_pair(record, id_key) is not None:
        return id_key, None
    by_words = {words(key): key for key in record if key != id_key}
    nested = [key for key in by_words.values() if isinstance(record[key], list | dict)]
    usual = [by_words[key] for key in _KEYS[role] if key in by_words]
    if len(by_words) > 1:
        usual = [key for key in usual if not isinstance(record[key], int | float)]
    return id_key, next(iter(usual), nested[0] if len(nested) == 1 else None)


def _as_pair(record: Any, id_key: str | None = None) -> tuple[str, Any] | None:
    """The class and value in ``{"class": "cat", "score": 0.9}`` or ``["cat", 0.9]``."""
    if isinstance(record, list):
        return (
            (record[0], record[1])
            if len(record) == 2 and isinstance(record[0], str) and not isinstance(record[1], str)
            else None
        )
    if not isinstance(record, dict) or len(record) > 5:
        return None
    keys = [key for key in record if key != id_key and not isinstance(record[key], list | dict)]
    name = next(
        (
            k
            for k in keys
            if isinstance(record[k], str) and (k in ("feature", "name") or CLASS_WORD.fullmatch(words(k)))
        ),
        None,
    )
    value = next((key for key in keys if key != name and VALUE_WORD.fullmatch(words(key))), None)
    return None if name is None or value is None else (record[name], record[value])


def _content(record: Any, key: str | None) -> Any:
    content = record if key is None else record[key]
    if not isinstance(content, list) or not content:
        return content
    if isinstance(content[0], list | dict) and all(found := [_as_pair(item) for item in content]):
        return dict(found)  # type: ignore[arg-type]
    if key is not None and isinstance(content[0], float):  # parallel lists of names and scores
        for names in map(record.get, _LABEL_KEYS):
            if isinstance(names, list) and len(names) == len(content) and isinstance(names[0], str):
                return dict(zip(names, content, strict=True))
    return content


class _Rows:
    """Gathers the rows' contents, which must be all lists of names, all vectors or all values by class."""

    def __init__(self) -> None:
        self.form: str | None = None
        self.lists: list[list[str]] = []
        self.lengths: list[int] = []
        self.values = array("d")
        self.classes = Vocabulary()
        self.keys: list[np.ndarray] = []
        self.last_keys: list[str] | None = None
        self.numbers = Numbers()
        self.one_label_each = True

    def add(self, content: Any, place: str) -> None:
        self.one_label_each &= isinstance(content, str)
        content = [content] if isinstance(content, str | int | float) else content
        form = "object" if isinstance(content, dict) else "vector"
        if content and isinstance(content, list) and isinstance(content[0], str):
            form = "list of names"
        if content and (self.form or form) != form:
            raise HmlcError(f"{place} holds a {form}, but earlier records hold a {self.form}; use one form")
        self.form = form if content else self.form
        self.lengths.append(len(content or ()))
        self.lists.append(
            ["?"]
            if content is None
            else [str(item).strip() for item in content]
            if form == "list of names"
            else []
        )
        if content and form == "object":
            if (keys := list(content)) != self.last_keys:
                self.keys.append(self.classes.encode(key.strip() for key in keys))
            else:
                self.keys.append(self.keys[-1])
            self.last_keys = keys
        if content and form != "list of names":
            self._add_numbers(list(content.values()) if form == "object" else content, place)

    def _add_numbers(self, items: list, place: str) -> None:
        try:
            self.values.fromlist(items)
        except (TypeError, OverflowError):
            texts = ["" if item is None else str(item) for item in items]
            try:
                self.values.fromlist([self.numbers[text] for text in texts])
            except ValueError as error:
                wrong = [text[:40] for text in texts if not self.numbers.holds(text)] or [error]
                raise HmlcError(
                    f"{place}: {listing(wrong, 1)} is not a number; correct or remove it"
                ) from None

    def matrix(
        self, source: str, ids: TextColumn, places: list[str], role: Role, options: ReadOptions, is_long: bool
    ) -> Matrix:
        values, lengths, count = np.frombuffer(self.values), np.array(self.lengths), len(places)
        regular = bool((lengths == lengths[0]).all())
        if self.form == "object":
            if (
                regular
                and not is_long
                and all(keys is self.keys[0] for keys in self.keys)
                and len(self.classes) == lengths[0]
            ):
                wide = Matrix(values.reshape(count, -1), source, ids.words, self.classes.words, oriented=True)
                return arrays.interpret(wide, role, options)
            record = np.repeat(np.arange(count), lengths)
            rows = TextColumn(ids.codes[record], ids.words)
            classes = TextColumn(np.concatenate(self.keys), self.classes.words)
            return pairs.from_pairs(source, rows, classes, values, lambda i: places[record[i]], role, options)
        if self.form == "vector":
            whole = role != "features" and bool((values % 1 == 0).all() and values.min() >= 0)
            indicators = regular and lengths[0] > 1 and all(map(codes.is_code, np.unique(values)))
            if not whole or indicators or options.layout == "wide":
                if not regular:
                    row = int(np.argmax(lengths != lengths[0]))
                    raise HmlcError(
                        f"{places[row]} has {lengths[row]} values, but the first record has {lengths[0]}"
                    )
                return arrays.interpret(
                    Matrix(values.reshape(count, -1), source, ids.words, oriented=True), role, options
                )
            numbers = np.split(values.astype(np.int64).astype(str), np.cumsum(lengths)[:-1])
            self.lists = [unknown or row.tolist() for unknown, row in zip(self.lists, numbers, strict=True)]
        elif role == "features":
            raise HmlcError(
                f"{source} holds names, not features; give each record a list of numbers under 'features'"
            )
        return pairs.from_lists(
            source, ids.words, len(ids.words), ids.codes, self.lists, np.arange(count), role, options
        )
