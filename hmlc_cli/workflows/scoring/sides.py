"""Predictions and truth as they were read; turning them alike, and lending names to an axis that has none."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import SPLIT_NAMES
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import match
from hmlc_cli.matrices import CellMatrix, LabelMatrix, ScoreMatrix
from hmlc_cli.metrics.pair import as_scores
from hmlc_cli.reading.named import NamedMatrix

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Side:
    """Scores or labels, and the data file that they came from, if they did."""

    matrix: NamedMatrix
    data: DataFile | None = None

    def with_matrix(self, **changes: Any) -> Side:
        return replace(self, matrix=replace(self.matrix, **changes))

    @property
    def source(self) -> str:
        return self.matrix.source

    @property
    def ids(self) -> list[str]:
        return self.matrix.ids or []

    @property
    def names(self) -> list[str]:
        return self.matrix.names or []

    @property
    def is_bare(self) -> bool:
        return self.matrix.ids is None and self.matrix.names is None

    @property
    def labels(self) -> LabelMatrix:
        return LabelMatrix.of(self.matrix.values)

    @cached_property
    def scores(self) -> ScoreMatrix:
        return as_scores(self.matrix.values)

    @cached_property
    def classes(self) -> Hierarchy:
        """Its columns, with whatever keys and titles it has for them."""
        if self.data is not None:
            stored = self.data.hierarchy()
            return stored if stored.names == self.names else stored.over(self.names)
        given = self.matrix.classes
        return given if isinstance(given, Hierarchy) else Hierarchy(given)

    def has_scores(self, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Which of some rows, with -1 for an absent one, were predicted. A list may predict no class."""
        found, width = rows >= 0, len(self.names)
        if not found.any() or (self.matrix.listed and not self.matrix.stored):
            return found
        blocks = (CellMatrix.cellwise(np.isnan, block) for _, block in self.scores.blocks())
        gaps = np.concatenate([block.count(axis=1) for block in blocks])[rows]
        if not self.matrix.listed and (stray := rows[found & (gaps > 0) & (gaps < width)][:1]).size:
            name = self.names[np.isnan(self.scores[stray].dense()).argmax()]
            raise HmlcError(
                f"{self.source}: row {self.ids[stray[0]]!r} has a NaN score for {name!r}; "
                "give it a score (only a whole row of NaN means not predicted)"
            )
        return found & (gaps < width)

    def ids_for(self, count: int, split_name: str | None) -> list[str] | None:
        """The ids that `count` unnamed rows must stand for: all of these, or those of one split."""
        if self.matrix.ids is None:
            return _numbers(count) if count == self.matrix.shape[0] else None
        if count == len(self.ids):
            numbered = _as_numbers(self.ids, count) if self.matrix.listed else None
            return numbered or self.ids
        if self.matrix.split is None or split_name == "all":
            return None
        rows = np.flatnonzero(self.matrix.split == SPLIT_NAMES.index(split_name or "test"))
        return [self.ids[row] for row in rows.tolist()] if len(rows) == count else None

    def names_for(self, count: int) -> list[str] | None:
        """The classes that `count` unnamed columns must stand for: all, those imported, or the leaves."""
        if self.matrix.names is None:
            return _numbers(count) if count == self.matrix.shape[1] else None
        if self.matrix.listed:  # its classes come in no order of their own
            return _as_numbers(self.names, count)
        if count == len(self.names):
            return self.names
        for kept in (~self.data.derived(), self.data.hierarchy().is_leaf) if self.data else ():
            if self.data and kept.sum() == count:
                return [self.data.classes[column] for column in np.flatnonzero(kept)]
        return None


def name_both(predictions: Side, truth: Side, split_name: str | None) -> tuple[Side, Side]:
    """Both sides with one instance a row and with names on both axes, to be matched by name from here on."""
    if all(side.is_bare and not side.matrix.oriented for side in (predictions, truth)):
        log.info("neither file has names, so rows are taken for instances; see --orientation")
    if not truth.matrix.oriented and (
        predictions.matrix.oriented or (truth.is_bare and not predictions.is_bare)
    ):
        truth = _turned(truth, predictions, split_name, "--truth-orientation")
    else:
        predictions = _turned(predictions, truth, split_name, "--orientation")
    return _named(predictions, truth, split_name), _named(truth, predictions, split_name)


def named_columns(side: Side, other: Side) -> list[str]:
    """A side's class names, or those that it borrows from the other."""
    count = side.matrix.shape[1]
    if (names := other.names_for(count) if side.matrix.names is None else side.names) is not None:
        return names
    raise HmlcError(
        f"the classes of {other.source} cannot name the {counted(count, 'column')} of {side.source}; "
        "name them with --classes FILE"
    )


def _turned(side: Side, leader: Side, split_name: str | None, flag: str) -> Side:
    def share(ours: list[str], theirs: list[str]) -> bool:
        return bool((match(ours, theirs) >= 0).any())

    def fits(rows: int, columns: int) -> bool:
        return leader.ids_for(rows, split_name) is not None and leader.names_for(columns) is not None

    n, m = side.matrix.shape
    if side.matrix.oriented or share(side.names, leader.names) or share(side.ids, leader.ids):
        return side
    if side.is_bare:
        is_crossed = fits(m, n) and (n, m) != (1, 1)
    else:
        is_crossed = share(side.ids, leader.names) or share(side.names, leader.ids)
    if not is_crossed:
        return side
    if side.is_bare and fits(n, m):
        raise HmlcError(
            f"{side.source} is {n:,} x {m:,} with no names, so it fits either way round; "
            f"say where its instances are with {flag} rows or {flag} columns"
        )
    log.info("%s has one instance a column, so it was transposed", side.source)
    return replace(side, matrix=side.matrix.transposed())


def _named(side: Side, other: Side, split_name: str | None) -> Side:
    matrix, count = side.matrix, side.matrix.shape[0]
    ids = matrix.ids if matrix.ids is not None else other.ids_for(count, split_name)
    if ids is None:
        raise HmlcError(
            f"{side.source} has {counted(count, 'row')} but {other.source} has "
            f"{other.matrix.shape[0]:,}; without ids on both sides to match by, the sizes must agree"
        )
    names = named_columns(side, other)
    axes = (("rows", matrix.ids, other.ids), ("classes", matrix.names, other.names))
    if borrowed := " or ".join(what for what, own, lent in axes if own is None and lent):
        log.info(
            "%s does not name its %s, so they are taken in the order of %s",
            side.source,
            borrowed,
            other.source,
        )
    return side.with_matrix(ids=ids, names=names)


def _numbers(count: int, first: int = 0) -> list[str]:
    return [str(number) for number in range(first, first + count)]


def _as_numbers(names: list[str], count: int) -> list[str] | None:
    """`count` consecutive numbers, if `names` are some of them and show whether they start at 0 or at 1."""
    for first, witness in ((0, "0"), (1, str(count))):
        if witness in names and set(names).issubset(numbers := _numbers(count, first)):
            return numbers
    return None
