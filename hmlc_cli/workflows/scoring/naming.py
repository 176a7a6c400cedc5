"""Turning two matrices the same way round, and lending names to an axis that has none."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace

import numpy as np

from hmlc_cli.data.codes import SPLIT_NAMES
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.hierarchy.matching import match
from hmlc_cli.reading.named import NamedMatrix

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Side:
    """Predictions or truth, and the data file that they came from, if they did."""

    matrix: NamedMatrix
    data: DataFile | None = None

    @property
    def ids(self) -> list[str]:
        return self.matrix.ids or []

    @property
    def names(self) -> list[str]:
        return self.matrix.names or []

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
    ours, theirs = truth.matrix, predictions.matrix
    if all(
        _is_bare(matrix) and not matrix.oriented and len(matrix.values) < matrix.shape[1]
        for matrix in (ours, theirs)
    ):
        log.info(
            "neither file has names, so rows are taken for instances; if not, give --orientation columns"
        )
    if not ours.oriented and (theirs.oriented or (_is_bare(ours) and not _is_bare(theirs))):
        truth = replace(truth, matrix=_turned(ours, predictions, split_name, "--truth-orientation"))
    else:
        predictions = replace(predictions, matrix=_turned(theirs, truth, split_name, "--orientation"))
    return _named(predictions, truth, split_name), _named(truth, predictions, split_name)


def named_columns(matrix: NamedMatrix, other: Side) -> list[str]:
    """A matrix's class names, or those that it borrows from the other side."""
    names = matrix.names if matrix.names is not None else other.names_for(matrix.shape[1])
    if names is None and other.matrix.listed:
        raise HmlcError(
            f"{matrix.source} does not name its columns, and {other.matrix.source} lists its classes in no "
            "fixed order; name the columns with --classes FILE"
        )
    if names is None:
        raise HmlcError(
            f"{matrix.source} has {counted(matrix.shape[1], 'unnamed column')} but {other.matrix.source} has "
            f"{counted(other.matrix.shape[1], 'class')}; name the columns with --classes FILE"
        )
    return names


def _turned(matrix: NamedMatrix, leader: Side, split_name: str | None, flag: str) -> NamedMatrix:
    n, m = matrix.shape
    if matrix.oriented:
        return matrix
    if not _is_bare(matrix):
        if _share(matrix.names, leader.names) or _share(matrix.ids, leader.ids):
            return matrix
        crossed = _share(matrix.ids, leader.names) or _share(matrix.names, leader.ids)
        return _transposed(matrix) if crossed else matrix

    def fits(rows: int, columns: int) -> bool:
        return leader.ids_for(rows, split_name) is not None and leader.names_for(columns) is not None

    if not fits(m, n) or (n, m) == (1, 1):
        return matrix
    if fits(n, m):
        raise HmlcError(
            f"{matrix.source} is {n:,} x {m:,} with no names, so it fits either way round; "
            f"say where its instances are with {flag} rows or {flag} columns"
        )
    return _transposed(matrix)


def _transposed(matrix: NamedMatrix) -> NamedMatrix:
    log.info("%s has one instance a column, so it was transposed", matrix.source)
    return matrix.transposed()


def _share(ours: list[str] | None, theirs: list[str]) -> bool:
    return bool(ours and theirs and (match(ours, theirs) >= 0).any())


def _named(side: Side, other: Side, split_name: str | None) -> Side:
    matrix, count = side.matrix, side.matrix.shape[0]
    ids = matrix.ids if matrix.ids is not None else other.ids_for(count, split_name)
    if ids is None:
        raise HmlcError(
            f"{matrix.source} has {counted(count, 'row')} but {other.matrix.source} has "
            f"{other.matrix.shape[0]:,}; without ids on both sides to match by, the sizes must agree"
        )
    names = named_columns(matrix, other)
    borrowed = [
        what
        for what, own, lent in (("rows", matrix.ids, other.ids), ("classes", matrix.names, other.names))
        if own is None and lent
    ]
    if borrowed:
        log.info(
            "%s does not name its %s, so they are taken in the order of %s",
            *(matrix.source, " or ".join(borrowed), other.matrix.source),
        )
    return replace(side, matrix=replace(matrix, ids=ids, names=names))


def _is_bare(matrix: NamedMatrix) -> bool:
    return matrix.ids is None and matrix.names is None


def _numbers(count: int, first: int = 0) -> list[str]:
    return [str(number) for number in range(first, first + count)]


def _as_numbers(names: list[str], count: int) -> list[str] | None:
    """`count` consecutive numbers, if `names` are some of them and show whether they start at 0 or at 1."""
    for first, witness in ((0, "0"), (1, str(count))):
        if witness in names and set(names).issubset(numbers := _numbers(count, first)):
            return numbers
    return None
