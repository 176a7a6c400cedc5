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
COLUMN_BLOCK_CELLS = 1 << 22

Kind = TypeVar("Kind", bound=CellMatrix)
Run = slice | NDArray[np.intp]  # some rows of a matrix


@dataclass(frozen=True)
class Block:
    """Consecutive rows as arrays, which may be views: do not write. Scored cells are in class order."""

    labels: NDArray[np.int8]
    values: NDArray[np.floating]
    # The class of each cell, where rows hold only some. Short rows end in unknown cells of class -1.
    columns: NDArray[np.integer] | None = None
    rest: NDArray[np.int64] | int = 0  # each row's negatives that are left out

    def __post_init__(self) -> None:
        if np.isnan(self.values.min()) and (np.isnan(self.values) & (self.labels != UNKNOWN)).any():
            raise HmlcError(
                "a score is NaN where the truth is known; drop that row or mark its truth unknown"
            )

    @property
    def known(self) -> NDArray[np.int64]:
        """How many known cells each row has, with the rest."""
        n, m = self.labels.shape
        held = np.count_nonzero(self.labels >= 0, axis=1) if self.labels.min() < 0 else np.full(n, m)
        return held + self.rest

    def known_values(self) -> NDArray[np.floating]:
        """A copy of the scores with NaN, which sorts last and passes no threshold, in each unknown cell."""
        return np.where(self.labels < 0, np.nan, self.values) if self.labels.min() < 0 else self.values.copy()

    def classes(self, cells: NDArray[np.intp]) -> NDArray[np.integer]:
        """The class of each of some cells, which are positions in the flattened block."""
        return cells % self.labels.shape[1] if self.columns is None else self.columns.ravel()[cells]


class Cells(NamedTuple):
    """Known cells in no order. With `counts`, each stands for that many of its class."""

    columns: NDArray[np.integer]
    positive: NDArray[np.bool_]
    values: NDArray[np.floating]
    counts: NDArray[np.int64] | None = None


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

    @property
    def shares_scores(self) -> bool:
        return len(self.scores) == 1 != len(self.truth)

    @cached_property
    def is_thin(self) -> bool:
        """Whether its blocks leave cells out."""
        return (self.truth if self.shares_scores else self.scores).is_thin

    @cached_property
    def shared(self) -> NDArray[np.floating] | None:
        """The scores of the cells that its blocks leave out, by class, unless those were not predicted."""
        return self.in_columns(self.scores).dense()[0] if self.shares_scores and self.is_thin else None

    def among(self, columns: NDArray[np.intp]) -> Pair:
        """With some of its own columns."""
        return replace(self, columns=columns if self.columns is None else self.columns[columns])

    def in_columns(self, matrix: Kind) -> Kind:
        return matrix if self.columns is None else matrix.take_columns(self.columns)

    def runs(self) -> Iterator[Run]:
        """Its rows in turn, few enough at a time to copy."""
        n, m = self.shape
        width = self.truth.row_cells + self.scores.row_cells * (not self.shares_scores)
        step = max(1, int(BLOCK_CELLS / (1 + width if self.is_thin else self.truth.shape[1] or 1)))
        for start in range(0, n if m else 0, step):
            yield slice(start, start + step) if self.rows is None else self.rows[start : start + step]

    def part(self, matrix: Kind, run: Run) -> Kind:
        """A run of rows of the truth or the scores, or of another matrix of that shape."""
        return self.in_columns(matrix[run]).held_as(sparse=self.is_thin)

    def parts(self) -> Iterator[tuple[LabelMatrix, ScoreMatrix]]:
        """Each run of both. Thin shared scores come only at the cells that the truth stores."""
        for run in self.runs():
            labels = self.part(self.truth, run)
            if self.shared is not None:
                yield labels, ScoreMatrix.of(labels.with_values(self.shared[labels.stored.indices], -np.inf))
            else:
                yield (
                    labels,
                    self.part(self.scores, np.zeros(len(labels), int) if self.shares_scores else run),
                )

    def blocks(self) -> Iterator[Block]:
        for labels, scores in self.parts():
            yield from packed(labels, scores) if self.is_thin else [Block(labels.dense(), scores.dense())]

    def known_cells(self) -> Iterator[Cells]:
        """All known cells of a thin pair, a block at a time, and last the rest of each class."""
        m = self.shape[1]
        rest = np.zeros(m, np.int64)
        for block in self.blocks():
            assert block.columns is not None
            known, has_rest = block.labels != UNKNOWN, np.greater(block.rest, 0)
            held = np.bincount(block.columns[has_rest].ravel() + 1, minlength=m + 1)[1:]
            rest += np.count_nonzero(has_rest) - held
            yield Cells(block.columns[known], block.labels[known] == POSITIVE, block.values[known])
        columns = np.flatnonzero(rest)
        values = np.full(len(columns), -np.inf, np.float32) if self.shared is None else self.shared[columns]
        yield Cells(columns, np.zeros(len(columns), bool), values, rest[columns])

    def class_blocks(self) -> Iterator[Block]:
        """Blocks of a pair that is not thin, turned so that each class is a row."""
        (n, m), truth = self.shape, self.truth.dense()
        scores = np.broadcast_to(self.scores.dense(), truth.shape)
        step, lines = max(8, COLUMN_BLOCK_CELLS // max(n, 1)), max(1, BLOCK_CELLS // max(n, 1))
        for start in range(0, m if n else 0, step):
            columns = slice(start, min(start + step, m))
            labels, values = self._turned(truth, columns), self._turned(scores, columns)
            for first in range(0, len(labels), lines):
                yield Block(labels[first : first + lines], values[first : first + lines])

    def _turned(self, array: NDArray, columns: slice) -> NDArray:
        turned = np.empty((columns.stop - columns.start, self.shape[0]), array.dtype)
        for start in range(0, self.shape[0], 1024):  # a strip that fits the cache turns several times faster
            strip = slice(start, start + 1024)
            rows = strip if self.rows is None else self.rows[strip]
            some = array[rows, columns] if self.columns is None else array[rows][:, self.columns[columns]]
            turned[:, strip] = some.T
        return turned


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
        values, columns = (
            scores.absent[rows, None].repeat(shape[1], 1),
            np.full(shape, -1, given.indices.dtype),
        )
        values[is_scored], columns[is_scored] = scores.stored.data[ours], scores.stored.indices[ours]
        codes = np.where(is_scored, labels.absent[rows, None], np.int8(UNKNOWN))
        cells = label_rows[theirs] - start, places[theirs]
        codes[cells], columns[cells] = given.data[theirs], given.indices[theirs]
        yield Block(codes, values, columns, rest[rows])
        start += count
