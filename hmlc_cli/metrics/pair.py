"""A truth and its scores, walked a few rows at a time, so that no metric copies a whole matrix.

Where the scores are thin, a `Block` holds only the cells that have a score or a stored label, and counts the
rest: negatives that nobody wrote down. The same goes for a thin truth beside one row of scores that all rows
share, which is how the baseline is graded.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError
from hmlc_cli.matrices import NEGATIVE, POSITIVE, UNKNOWN, CellMatrix, LabelMatrix, ScoreMatrix
from hmlc_cli.matrices.csr import find

BLOCK_CELLS = 1 << 19  # small enough for a block and its temporaries to stay in cache

Kind = TypeVar("Kind", bound=CellMatrix)
Run = slice | NDArray[np.intp]  # some rows of a matrix


@dataclass(frozen=True)
class Block:
    """Consecutive rows as arrays, which may be views: do not write. Scored cells are in class order."""

    labels: NDArray[np.int8]
    values: NDArray[np.floating]
    classes: NDArray[np.integer]  # of each cell; short rows end in unknown cells of class -1
    rest: NDArray[np.int64]  # each row's negatives that are left out

    def __post_init__(self) -> None:
        if np.isnan(self.values.min()) and (np.isnan(self.values) & (self.labels != UNKNOWN)).any():
            raise HmlcError("a score is NaN where the truth is known; drop the row or make its truth unknown")

    @property
    def known(self) -> NDArray[np.int64]:
        """How many known cells each row has, with the rest."""
        unknown = np.count_nonzero(self.labels < 0, axis=1) if self.labels.min() < 0 else 0
        return self.labels.shape[1] - unknown + self.rest

    def known_values(self) -> NDArray[np.floating]:
        """The scores with NaN, which sorts last and passes no threshold, in each unknown cell."""
        return np.where(self.labels < 0, np.nan, self.values) if self.labels.min() < 0 else self.values


class Counts(NamedTuple):
    positives: NDArray[np.int64]  # by class
    known: NDArray[np.int64]
    labelled_rows: int  # with a known cell
    annotated_rows: int  # with a positive


@dataclass(frozen=True, eq=False)
class Pair:
    """Some rows, which may repeat, and some columns of two matrices. None is all of them."""

    truth: LabelMatrix
    scores: ScoreMatrix  # of the same shape, or one row that all rows share
    rows: NDArray[np.intp] | None = None
    columns: NDArray[np.intp] | None = None

    @classmethod
    def of(cls, truth: Any, scores: Any) -> Pair:
        """From arrays too."""
        if len(truth.shape) != 2 or truth.shape != scores.shape:
            raise HmlcError(
                f"the truth has shape {truth.shape} and the scores {scores.shape}; both need rows x classes"
            )
        truth = truth if isinstance(truth, CellMatrix) else truth.astype(np.int8, copy=False)
        return cls(LabelMatrix.of(truth), as_scores(scores))

    @property
    def shape(self) -> tuple[int, int]:
        n, m = self.truth.shape
        return n if self.rows is None else len(self.rows), m if self.columns is None else len(self.columns)

    @cached_property
    def shared(self) -> NDArray[np.floating] | None:
        """Each class's score, if all rows have the same."""
        return self.in_columns(self.scores).dense()[0] if len(self.scores) == 1 != len(self.truth) else None

    @cached_property
    def is_thin(self) -> bool:
        """Whether its blocks leave cells out."""
        return (self.scores if self.shared is None else self.truth).is_thin

    @cached_property
    def counts(self) -> Counts:
        return count_labels(self.truth, self.rows, self.columns)

    def among(self, columns: NDArray[np.intp]) -> Pair:
        """With some of its own columns."""
        return replace(self, columns=columns if self.columns is None else self.columns[columns])

    def in_columns(self, matrix: Kind) -> Kind:
        return matrix if self.columns is None else matrix.take_columns(self.columns)

    def runs(self, room: int = 0) -> Iterator[Run]:
        """Its rows in turn, few enough at a time to copy, with `room` for more cells in each thin row."""
        held = self.truth.row_cells + (self.scores.row_cells if self.shared is None else room)
        if self.shape[1]:
            yield from _runs(self.truth, self.rows, held if self.is_thin else self.truth.shape[1])

    def part(self, matrix: Kind, run: Run) -> Kind:
        """A run of rows of the truth or the scores, or of another matrix of that shape."""
        return self.in_columns(matrix[run]).held_as(sparse=self.is_thin)

    def blocks(self) -> Iterator[Block]:
        for run in self.runs():
            labels = self.part(self.truth, run)
            if self.shared is None:
                scores = self.part(self.scores, run)
            elif self.is_thin:
                scores = ScoreMatrix.of(labels.with_values(self.shared[labels.stored.indices], -np.inf))
            else:
                scores = ScoreMatrix(np.broadcast_to(self.shared, labels.shape))
            if self.is_thin:
                yield from packed(labels, scores)
            else:
                classes = np.broadcast_to(np.arange(labels.shape[1]), labels.shape)
                codes, values = (np.ascontiguousarray(each.dense()) for each in (labels, scores))
                yield Block(codes, values, classes, np.zeros(len(labels), np.int64))


def count_labels(labels: LabelMatrix, rows: NDArray | None = None, columns: NDArray | None = None) -> Counts:
    """Of some rows and columns. None is all."""
    positives, known = np.zeros((2, labels.shape[1] if columns is None else len(columns)), dtype=np.int64)
    labelled = annotated = 0
    for run in _runs(labels, rows, labels.row_cells):
        block = labels[run] if columns is None else labels[run].take_columns(columns)
        positives += (block == POSITIVE).count(axis=0)
        known += (block != UNKNOWN).count(axis=0)
        highest = block.row_max()
        labelled += int(np.count_nonzero(highest != UNKNOWN))
        annotated += int(np.count_nonzero(highest == POSITIVE))
    return Counts(positives, known, labelled, annotated)


def _runs(matrix: CellMatrix, rows: NDArray[np.intp] | None, row_cells: float) -> Iterator[Run]:
    step = max(1, int(BLOCK_CELLS / (1 + row_cells)))
    for start in range(0, len(matrix if rows is None else rows), step):
        yield slice(start, start + step) if rows is None else rows[start : start + step]


def cells_of(mask: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """`np.nonzero` of a matrix, several times faster."""
    return np.divmod(np.flatnonzero(mask), mask.shape[1])


def as_scores(values: Any) -> ScoreMatrix:
    """Whole numbers and short floats are widened, so that two scores that differ never become equal."""
    scores = ScoreMatrix.of(values)
    wide = np.result_type(scores.dtype, np.float32)
    return scores if scores.dtype == wide else scores.map(lambda cells: cells.astype(wide))


def packed(labels: LabelMatrix, scores: ScoreMatrix) -> Iterator[Block]:
    """Rows of the cells that either stores, the scored ones first, cut so that little is padding."""
    label_rows, given = labels.cell_rows, labels.stored
    scored = np.diff(scores.stored.indptr)
    places = find(scores.stored, label_rows, given.indices)
    unscored = np.flatnonzero(places < 0)
    added = np.bincount(label_rows[unscored], minlength=len(labels))
    places -= scores.stored.indptr[label_rows]
    places[unscored] = np.arange(len(unscored)) + (scored + added - np.cumsum(added))[label_rows[unscored]]
    widths, start = np.maximum(scored + added, 1), 0
    rest = np.where(labels.absent == NEGATIVE, labels.shape[1] - scored - added, 0)
    while start < len(labels):
        widest = np.maximum.accumulate(widths[start : start + BLOCK_CELLS])
        count = max(1, int(np.searchsorted(widest * np.arange(1, len(widest) + 1), 2 * BLOCK_CELLS)))
        rows, shape = slice(start, start + count), (count, widest[count - 1])
        is_scored = np.arange(shape[1]) < scored[rows, None]
        ours, theirs = (slice(*m.indptr[[start, start + count]]) for m in (scores.stored, given))
        values = scores.absent[rows, None].repeat(shape[1], 1)
        columns = np.full(shape, -1, given.indices.dtype)
        values[is_scored], columns[is_scored] = scores.stored.data[ours], scores.stored.indices[ours]
        codes = np.where(is_scored, labels.absent[rows, None], np.int8(UNKNOWN))
        cells = label_rows[theirs] - start, places[theirs]
        codes[cells], columns[cells] = given.data[theirs], given.indices[theirs]
        yield Block(codes, values, columns, rest[rows])
        start += count
