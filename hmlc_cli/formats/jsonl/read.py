"""JSON records as a matrix. Each is a row (a list of labels, a vector, or values by class) or one pair."""

from array import array
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import UNKNOWN
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.formats.binary.arrays import interpret
from hmlc_cli.formats.codes import is_code
from hmlc_cli.formats.headings import SCORE_WORD, SPLITS, words
from hmlc_cli.formats.jsonl import records
from hmlc_cli.formats.matrix import Matrix
from hmlc_cli.formats.numbers import Numbers
from hmlc_cli.formats.options import ReadOptions, Role
from hmlc_cli.formats.pairs import from_lists, from_pairs
from hmlc_cli.formats.source import Source
from hmlc_cli.formats.vocabulary import TextColumn, Vocabulary

_NAMES, _VECTOR, _BY_CLASS = "a list of names", "a list of numbers", "values by class"


def read_json(source: Source, role: Role, options: ReadOptions) -> Matrix:
    found = records.read_records(source, role)
    if (first := next(found, None)) is None:
        raise HmlcError(f"{source.name} holds no records")
    id_key = records.find_id_key(first[1], options)
    pair_keys = records.find_pair_keys(first[1], role, id_key) if id_key is not None else None
    key = None if pair_keys else records.find_content_key(first[1], id_key, role, options)
    if key is not None and SCORE_WORD.fullmatch(words(key)):
        options = replace(options, layout=options.layout or "wide")
    rows, ids, splits = _Rows(source.name, role, options), [], []
    for place, record in chain([first], found):
        if isinstance(first[1], dict) and not isinstance(record, dict):
            raise HmlcError(f"{place} is not an object, as the first record is")
        try:
            if id_key is not None:
                ids.append(_as_id(record.pop(id_key), place))
            if isinstance(record, dict) and str(record.get("split")).lower() in SPLITS:
                splits.append(SPLITS[record.pop("split").lower()])
            content = (
                {str(record[pair_keys[0]]): record[pair_keys[1]]}
                if pair_keys
                else records.content_of(record, key, role)
            )
        except (LookupError, TypeError) as error:
            raise HmlcError(f"{place} has no {error}, as the first record or item has; add it") from None
        rows.add(content, place)
    column = TextColumn.of(ids or map(str, range(len(rows.places))))
    if not pair_keys and not rows.one_name_each and (repeat := column.first_repeat()):
        again, earlier = repeat
        raise HmlcError(
            f"{rows.places[again]} repeats the id {ids[again]!r} of {rows.places[earlier]}; keep one"
        )
    matrix = rows.matrix(column, is_long=bool(pair_keys))
    split = np.array(splits, np.uint8) if len(splits) == len(column.words) == len(column.codes) else None
    return replace(matrix, ids=matrix.ids if ids else None, split=split)


def _as_id(value: Any, place: str) -> str:
    if not isinstance(value, str | int | float) or not (text := str(value).strip()):
        raise HmlcError(f"{place}: the id must be a name or a number")
    return text


class _Rows:
    """Gathers the records' contents, which must all have one form."""

    def __init__(self, source: str, role: Role, options: ReadOptions) -> None:
        self.source, self.role, self.options = source, role, options
        self.form: str | None = None
        self.one_name_each = True
        self.places: list[str] = []
        self.lengths: list[int] = []
        self.lists: dict[int, list[str]] = {}  # by record
        self.values = array("d")
        self.classes = Vocabulary()
        self.keys: list[NDArray[np.int32]] = []  # records with the same keys in a row share one array
        self._last_keys: list[str] | None = None
        self._numbers = Numbers()

    def add(self, content: Any, place: str) -> None:
        self.one_name_each &= isinstance(content, str)
        content = [content] if isinstance(content, str | int | float) else content
        if content is None:
            self.lists[len(self.places)] = ["?"]
        elif content:
            form = (
                _BY_CLASS if isinstance(content, dict) else _NAMES if isinstance(content[0], str) else _VECTOR
            )
            if (self.form or form) != form:
                raise HmlcError(f"{place} holds {form}, but earlier records hold {self.form}; use one form")
            self.form = form
            if form == _NAMES:
                self.lists[len(self.places)] = [name for item in content if (name := str(item).strip())]
            elif form == _VECTOR:
                self._add_numbers(content, place)
            else:
                keys, same = list(content), list(content) == self._last_keys
                self.keys.append(self.keys[-1] if same else self.classes.encode(map(str.strip, keys)))
                self._last_keys = keys
                self._add_numbers(list(content.values()), place)
        self.lengths.append(len(content or ()))
        self.places.append(place)

    def matrix(self, ids: TextColumn, is_long: bool) -> Matrix:
        values, lengths = np.frombuffer(self.values), np.array(self.lengths)
        if self.form == _BY_CLASS:
            is_full = (lengths == len(self.classes)).all() and all(keys is self.keys[0] for keys in self.keys)
            if is_full and not is_long:
                return self._wide(values, ids, self.classes.words)
            record = np.repeat(np.arange(len(lengths)), lengths)
            rows, classes = (
                TextColumn(ids.codes[record], ids.words),
                TextColumn(np.concatenate(self.keys), self.classes.words),
            )
            matrix = from_pairs(
                self.source, rows, classes, values, lambda i: self.places[record[i]], self.role, self.options
            )
            matrix.values[ids.codes[list(self.lists)]] = (
                UNKNOWN if self.role == "labels" else np.nan
            )  # null rows
            return matrix
        if self.form == _VECTOR and not self._numbers_classes(values, lengths):
            if (ragged := lengths != lengths[0]).any():
                place, count = self.places[ragged.argmax()], counted(int(lengths[ragged.argmax()]), "value")
                raise HmlcError(
                    f"{place} has {count}, but the first record has {lengths[0]}; give all the same"
                )
            return self._wide(values, ids, None)
        if self.role == "features":
            raise HmlcError(
                f"{self.source} has no features; give each record a list of numbers as 'features'"
            )
        if self.form == _VECTOR:
            numbers = np.split(values.astype(np.int64).astype(str), np.cumsum(lengths)[:-1])
            self.lists = {record: row.tolist() for record, row in enumerate(numbers)} | self.lists
        lists = [self.lists.get(record, []) for record in range(len(lengths))]
        which = np.arange(len(lists))
        return from_lists(
            self.source, ids.words, len(ids.words), ids.codes, lists, which, self.role, self.options
        )

    def _wide(self, values: NDArray, ids: TextColumn, names: list[str] | None) -> Matrix:
        raw = Matrix(values.reshape(len(self.places), -1), self.source, ids.words, names)
        return interpret(raw, self.role, self.options)

    def _numbers_classes(self, values: NDArray, lengths: NDArray) -> bool:
        """Whether the vectors list classes by number, as opposed to having a value for each class."""
        if self.role == "features" or self.options.layout == "wide" or values.min() < 0 or (values % 1).any():
            return False
        indicators = (lengths == lengths[0]).all() and lengths[0] > 1 and all(map(is_code, np.unique(values)))
        return self.options.layout == "list" or not indicators

    def _add_numbers(self, items: list, place: str) -> None:
        try:
            self.values.fromlist(items)
        except (TypeError, OverflowError):
            texts = ["" if item is None else str(item) for item in items]
            try:
                self.values.fromlist([self._numbers[text] for text in texts])
            except ValueError as error:
                wrong = listing([text[:40] for text in texts if not self._numbers.holds(text)] or [error], 1)
                raise HmlcError(f"{place}: {wrong} is not a number; correct or remove it") from None
