"""Gathering a matrix from what each record holds: names, a number for every class, or values by class."""

import re
import sys
from array import array
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.formats import lists
from hmlc_cli.formats.binary.arrays import interpret
from hmlc_cli.formats.cells import scored, vector
from hmlc_cli.formats.codes import is_code
from hmlc_cli.formats.entries import Pairs
from hmlc_cli.formats.numbers import Numbers
from hmlc_cli.formats.pairs import from_lists, from_pairs
from hmlc_cli.formats.table import JOINT
from hmlc_cli.formats.vocabulary import TextColumn, Vocabulary
from hmlc_cli.hierarchy.matching import fold, repeats
from hmlc_cli.reading.named import NamedMatrix
from hmlc_cli.reading.options import ReadOptions, Role

_NAMES, _VECTOR, _BY_CLASS = "a list of names", "a list of numbers", "values by class"


class Contents:
    """The records' contents, which must all have one form. None is a row that is unknown or not predicted."""

    def __init__(self, source: str, role: Role, options: ReadOptions) -> None:
        self.source, self.role, self.options = source, role, options
        self.form: str | None = None
        self.places: list[str] = []
        self.one_name_each = True
        self._lengths, self._values, self._keys = array("i"), array("d"), array("i")
        self._lists: dict[tuple[str, ...], int] = {(): 0, ("?",): 1}
        self._which = array("i")  # each record's entry in `_lists`
        self._classes, self._titles, self._numbers = Vocabulary(), dict[str, str](), Numbers()
        self._last_names: tuple[Sequence[str], array] = ((), array("i"))

    @property
    def _known(self) -> set[str]:
        return {*map(fold, self.options.classes or ()), *map(fold, self.options.known_classes)}

    def add(self, content: Any, place: str) -> None:
        self.one_name_each &= isinstance(content, str | None)
        content = [content] if isinstance(content, str | int | float) else content
        names, before = ("?",) if content is None else (), len(self._values)
        if isinstance(content, Pairs):
            self._add_pairs(content, place)
        elif content and isinstance(content[0], str):
            self._expect(_NAMES, place)
            names = tuple([sys.intern(name) for item in content if (name := str(item).strip())])  # type: ignore[assignment]
        elif content:
            self._expect(_VECTOR, place)
            self._add_numbers(content, place)
        self._which.append(self._lists.setdefault(names, len(self._lists)))
        self._lengths.append(len(self._values) - before)
        self.places.append(place)

    def add_vector(self, items: list[str], place: str) -> None:
        """A number for every class, still as text."""
        self.add([self._number(item, place) for item in items], place)

    def matrix(self, ids: TextColumn | None, listed: bool = False) -> NamedMatrix:
        """`listed` says that values by class may leave some out, even if every record has the same."""
        values, lengths = np.frombuffer(self._values), np.frombuffer(self._lengths, np.int32)
        which, rows = (
            np.frombuffer(self._which, np.int32),
            ids or TextColumn.of(map(str, range(len(lengths)))),
        )
        known, names = which != 1, ids.words if ids else None
        if self.form == _BY_CLASS:
            return replace(
                self._by_class(values, lengths, known, rows, listed), ids=names, titles=self._titles or None
            )
        if self.form == _VECTOR and not self._numbers_classes(values, lengths[known]):
            return self._wide(values, lengths, known, names, None)
        if self.role == "features":
            raise HmlcError(
                f"{self.source} has no features; give each record a list of numbers as 'features'"
            )
        named: Sequence[Sequence[str]] = list(self._lists)
        if (parsed := self._parse_texts(which)) is not None:
            return parsed.matrix(ids, listed=True)
        at = rows.codes
        if self.form == _VECTOR:
            numbers, inverse = np.unique(values.astype(np.int64), return_inverse=True)
            at, which = np.r_[at, at.repeat(lengths)], np.r_[which, inverse + len(named)]
            named = [*named, *([str(number)] for number in numbers.tolist())]
        elif self.one_name_each:
            cells = ["".join(item) for item in named]
            named = lists.split_labels(cells, self.source, self.options, one_each=True)
        elif self.options.separator is None:
            lists.notice_joins({*chain(*named)}, self.source, self._known, None)
        else:
            items = list({*chain(*named)})
            parts = dict(zip(items, lists.split_labels(items, self.source, self.options, True), strict=True))
            named = [[part for name in item for part in parts[name]] for item in named]
        return from_lists(self.source, names, len(rows.words), at, named, which, self.role, self.options)

    def _parse_texts(self, which: NDArray) -> "Contents | None":
        """The same records, if their strings are vectors or pairs: ``"1 0 0"``, ``["cat:0.9"]``."""
        cells = list(map(JOINT.join, self._lists))
        sample, parsed = cells[2:42], Contents(self.source, self.role, replace(self.options, layout="wide"))
        if self.options.layout == "list" or not (self.one_name_each or JOINT in "".join(sample)):
            return None
        if lists.holds_vectors(sample, self.role, self._known):
            for at, place in zip(which, self.places, strict=True):
                parsed.add_vector(vector(cells[at]), place) if at > 1 else parsed.add(None, place)
            return parsed
        are_scores = self.role == "scores" and re.search(r"\.\d", "".join(sample))
        if not (are_scores and lists.holds_pairs(sample, self.role, self._known)):
            return None
        for at, place in zip(which, self.places, strict=True):
            if at > 1 and not (pairs := scored(cells[at])):
                raise HmlcError(
                    f"{place}: {cells[at][:60]!r} does not give each class one number; correct it"
                )
            parsed.add(Pairs(*zip(*pairs or (), strict=True)) if at > 1 else None if at else [], place)
        return parsed

    def _by_class(
        self, values: NDArray, lengths: NDArray, known: NDArray, rows: TextColumn, listed: bool
    ) -> NamedMatrix:
        classes = TextColumn(np.frombuffer(self._keys, np.int32), self._classes.words)
        if self._titles:  # a record may give only the name of a class whose identifier another gives
            shared = set(repeats(self._titles.values()))
            meant = {title: name for name, title in self._titles.items() if title not in shared}
            classes = classes.mapped(lambda name: name if name in self._titles else meant.get(name, name))
        count = len(classes.words)
        if (
            not (listed or self._titles)
            and (lengths == count).all()
            and (classes.codes.reshape(-1, count) == np.arange(count)).all()
        ):
            return self._wide(values, lengths, known, rows.words, classes.words)
        ends = np.cumsum(lengths)

        def place(pair: int) -> str:
            return self.places[np.searchsorted(ends, pair, "right")]

        cells = TextColumn(rows.codes.repeat(lengths), rows.words)
        return from_pairs(
            self.source, cells, classes, values, place, self.role, self.options, rows.codes[~known]
        )

    def _wide(
        self,
        values: NDArray,
        lengths: NDArray,
        known: NDArray,
        ids: list[str] | None,
        names: list[str] | None,
    ) -> NamedMatrix:
        width = int(lengths[known][0])
        if (ragged := known & (lengths != width)).any():
            place, count = self.places[ragged.argmax()], counted(int(lengths[ragged.argmax()]), "value")
            raise HmlcError(
                f"{place} has {count}, but the first record has {width}; give all the same"
                + ", or pass --layout list if these are the numbers of classes" * (self.role == "labels")
            )
        values = values.reshape(-1, width)
        if not known.all():
            values, given = np.full((len(known), width), np.nan), values
            values[known] = given
        return interpret(NamedMatrix(values, self.source, ids, names), self.role, self.options)

    def _numbers_classes(self, values: NDArray, lengths: NDArray) -> bool:
        """Whether the vectors list classes by number, as opposed to having a value for each class."""
        if (
            self.role == "features"
            or self.options.layout == "wide"
            or not (values >= 0).all()
            or (values % 1).any()
        ):
            return False
        is_even = (lengths == lengths[0]).all() and lengths[0] > 1
        indicators = all(map(is_code, np.unique(values))) and (is_even or lengths.max() > 2)
        return self.options.layout == "list" or not indicators

    def _expect(self, form: str, place: str) -> None:
        if (self.form or form) != form:
            raise HmlcError(f"{place} holds {form}, but earlier records hold {self.form}; use one form")
        self.form = form

    def _add_pairs(self, pairs: Pairs, place: str) -> None:
        if not pairs.names:
            return
        self._expect(_BY_CLASS, place)
        if pairs.names != self._last_names[0]:
            self._last_names = (
                pairs.names,
                array("i", [self._classes[str(name).strip()] for name in pairs.names]),
            )
        self._keys.extend(self._last_names[1])
        if any(pairs.titles):
            self._titles.update(
                (n, t) for n, t in zip(pairs.names, pairs.titles, strict=True) if t and t != n
            )
        self._add_numbers(list(pairs.numbers), place)

    def _add_numbers(self, items: list, place: str) -> None:
        try:
            self._values.fromlist(items)
        except (TypeError, OverflowError):
            self._values.fromlist([self._number("" if item is None else str(item), place) for item in items])

    def _number(self, text: str, place: str) -> float:
        try:
            return self._numbers[text]
        except ValueError:
            raise HmlcError(
                f"{place}: {listing([text[:40]])} is not a number; correct or remove it"
            ) from None
