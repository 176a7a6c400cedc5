"""What each column of a user's table means, and the features that it becomes.

A data file and a model both keep this, so a model encodes a new row just as it did its training rows,
whichever other rows come with it.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.matching import fold, match
from hmlc_cli.resources import require_memory

if TYPE_CHECKING:
    from hmlc_cli.data.container import Container

Kind = Literal["number", "category", "date", "vector"]

DATE_PARTS = ("year", "season_sin", "season_cos", "weekday_sin", "weekday_cos")
TIME_PARTS = ("hour_sin", "hour_cos")
_MOST_DENSE_VALUES = 1000  # of all categories together; with more, the features are sparse


def value_key(value: str) -> str:
    """What the spellings of one value of a category have in common."""
    return fold(value).removesuffix(".")


@dataclass(frozen=True)
class Column:
    """A column of features."""

    name: str
    kind: Kind = "number"
    parts: tuple[str, ...] = ()  # a category's values, a date's encoding, or a vector's places
    format: str = ""  # how dates are written, for strptime; or "comma", for numbers with decimal commas

    @cached_property
    def feature_names(self) -> list[str]:
        pattern = {"category": "{}={}", "date": "{}:{}", "vector": "{}[{}]"}.get(self.kind)
        return [pattern.format(self.name, part) for part in self.parts] if pattern else [self.name]

    def fits(self, other: Column) -> bool:
        """Whether the features of another file's column can be made into this one's."""
        return other.kind == self.kind and (self.kind != "vector" or other.parts == self.parts)

    def places(self, values: Iterable[str]) -> NDArray[np.intp]:
        """The place of each value among a category's, or -1."""
        return np.array([self._places.get(value_key(value), -1) for value in values], np.intp)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {value_key(value): place for place, value in enumerate(self.parts)}


@dataclass(frozen=True)
class Columns:
    """The columns of features, in the order of the features, and the names of those that make up the text."""

    features: tuple[Column, ...] = ()
    text: tuple[str, ...] = ()

    @classmethod
    def named(cls, feature_names: Sequence[str]) -> Columns:
        """What features say by their names alone: a run of ``soil=clay``, ``soil=loam`` is a category."""
        columns: list[Column] = []
        for (name, kind), run in groupby(map(_meaning, feature_names), lambda meaning: meaning[:2]):
            parts = tuple(part for *_, part in run)
            columns += [Column(name)] * len(parts) if kind == "number" else [Column(name, kind, parts)]
        return cls(tuple(columns))

    @classmethod
    def load(cls, file: Container) -> Columns:
        """Those of a data file or a model. Features without names have none."""
        text = tuple(file.read_strings("text_columns")) if file.has("text_columns") else ()
        if not file.has("feature_columns"):
            names = file.read_strings("feature_names") if file.has("feature_names") else []
            return replace(cls.named(names), text=text)
        try:
            entries = [json.loads(entry) for entry in file.read_strings("feature_columns")]
            return cls(tuple(Column(**each | {"parts": tuple(each["parts"])}) for each in entries), text)
        except (ValueError, TypeError, KeyError) as error:
            raise file.error("feature_columns", "does not describe columns; remove it") from error

    def store(self, file: Container) -> None:
        if self.features:
            file.put("feature_names", self.feature_names)
        if self.features != Columns.named(self.feature_names).features:
            file.put("feature_columns", [json.dumps(asdict(column)) for column in self.features])
        if self.text:
            file.put("text_columns", list(self.text))

    def only(self, kinds: Collection[str]) -> Columns:
        """Those that a model needs, which reads "features", "text" or both."""
        return Columns(self.features if "features" in kinds else (), self.text if "text" in kinds else ())

    @property
    def decimal(self) -> str | None:
        return "comma" if any(column.format == "comma" for column in self.features) else None

    @property
    def names(self) -> list[str]:
        return [*self.text, *(column.name for column in self.features)]

    @cached_property
    def feature_names(self) -> list[str]:
        return [name for column in self.features for name in column.feature_names]

    @cached_property
    def feature_kinds(self) -> NDArray[np.str_]:
        """The kind of the column behind each feature."""
        return np.array([column.kind for column in self.features], str)[self.feature_sources]

    @cached_property
    def feature_sources(self) -> NDArray[np.intp]:
        """The position in `features` of the column behind each feature."""
        return np.repeat(np.arange(len(self.features)), [len(c.feature_names) for c in self.features])

    @cached_property
    def is_sparse(self) -> bool:
        return int(np.count_nonzero(self.feature_kinds == "category")) > _MOST_DENSE_VALUES

    def joined(self, other: Columns) -> Columns:
        """With the columns, values and parts that only `other` has."""
        columns = {fold(column.name): column for column in self.features}
        for column in other.features:
            ours = columns.setdefault(fold(column.name), column)
            if ours is not column and ours.kind == column.kind:
                new = [
                    part for part, at in zip(column.parts, ours.places(column.parts), strict=True) if at < 0
                ]
                columns[fold(column.name)] = replace(ours, parts=(*ours.parts, *new))
        return Columns(tuple(columns.values()), self.text or other.text)

    def encode(self, values: Iterable[NDArray], rows: int) -> Any:
        """The features, as float32, from an array for each column.

        That holds numbers, a matrix of them, datetime64, or for a category each row's place among its values.
        A place of -1 is a value that the category lacks, which sets none of its features. NaN is missing.
        """
        blocks = (self._encoded(*pair) for pair in zip(self.features, values, strict=True))
        if self.is_sparse:
            from scipy import sparse

            return sparse.hstack(list(map(sparse.csr_array, blocks)), "csr", np.float32)
        require_memory(8 * rows * len(self.feature_names), f"{rows:,} x {len(self.feature_names):,} features")
        by_feature, start = np.empty((len(self.feature_names), rows), np.float32), 0
        with np.errstate(over="ignore"):  # what overflows is refused with the infinite values
            for block in blocks:
                by_feature[start : start + block.shape[1]] = block.T
                start += block.shape[1]
        return np.ascontiguousarray(by_feature.T)

    def carry(self, features: Any, theirs: Columns, source: str, owner: str) -> Any:
        """Features that were encoded by other columns, as these columns would have encoded them."""
        if theirs.feature_names == self.feature_names:
            return features
        found = match([c.name for c in self.features], [c.name for c in theirs.features]).tolist()
        pairs = [
            (ours, theirs.features[at]) for ours, at in zip(self.features, found, strict=True) if at >= 0
        ]
        fitting = {ours.name for ours, other in pairs if ours.fits(other)}
        if lacking := [column.name for column in self.features if column.name not in fitting]:
            raise HmlcError(
                f"{source} lacks {counted(len(lacking), 'feature')} of {owner}: {listing(lacking)}"
            )
        starts = np.searchsorted(theirs.feature_sources, found)
        if (self.feature_kinds == "number").all():
            return features[:, starts]
        blocks = []
        for (column, other), start in zip(pairs, starts, strict=True):
            block = features[:, start : start + len(other.feature_names)]
            if column.kind == "category":
                blocks.append(_places(block, column.places(other.parts)))
                continue
            block = block if isinstance(block, np.ndarray) else block.toarray()
            if column.kind == "date":  # one with no time of day is at midnight
                block = np.hstack([block, block[:, :1] * 0 + [0, 1]])[:, : len(column.parts)]
            blocks.append(block)
        return self.encode(blocks, features.shape[0])

    def _encoded(self, column: Column, values: NDArray) -> Any:
        if values.dtype.kind == "M":
            parts = _date_parts(values)
            return np.column_stack([parts[part] for part in column.parts])
        if column.kind != "category":
            return values.reshape(len(values), -1)
        rows = np.flatnonzero(values >= 0)
        cells, shape = (rows, values[rows].astype(np.int32)), (len(values), len(column.parts))
        if self.is_sparse:
            from scipy import sparse

            return sparse.csr_array((np.ones(len(rows), np.float32), cells), shape)
        block = np.zeros(shape, np.float32)
        block[cells], block[np.isnan(values)] = 1, np.nan
        return block


def _meaning(feature: str) -> tuple[str, Kind, str]:
    found = re.fullmatch(r"(.+?)(?:=(.+)|\[(\d+)\])", feature)
    if not found:
        return feature, "number", ""
    return found[1], "category" if found[2] else "vector", found[2] or found[3]


def _date_parts(dates: NDArray[np.datetime64]) -> Mapping[str, NDArray]:
    """Years since 2000; and the season, weekday and hour each on a circle, so December is by January."""
    days = (dates - np.datetime64("2000-01-01", "s")) / np.timedelta64(1, "D")
    parts = {"year": days / 365.2425}
    for name, turns in (("season", parts["year"]), ("weekday", np.floor(days) / 7), ("hour", days)):
        angle = 2 * np.pi * (turns % 1)
        parts |= {f"{name}_sin": np.sin(angle), f"{name}_cos": np.cos(angle)}
    return parts


def _places(one_hot: Any, places: NDArray[np.intp]) -> NDArray[np.float64]:
    """Each row's place among a category's values, given the place of each of its one-hot features."""
    found = one_hot @ (places + 1.0) - 1
    if not isinstance(one_hot, np.ndarray):  # which stores nothing for a missing value
        found[one_hot.sum(axis=1) == 0] = np.nan
    return found
