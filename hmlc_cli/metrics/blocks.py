"""Walk large matrices a block at a time, so that no metric copies a whole one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError

ROW_BLOCK_CELLS = 1 << 19  # small enough for a block and its temporaries to stay in cache
COLUMN_BLOCK_CELLS = 1 << 22


@dataclass(frozen=True)
class Selection:
    """Some rows and columns of a matrix (None is all), gathered only when a block is asked for."""

    matrix: NDArray
    rows: NDArray[np.intp] | None = None
    columns: NDArray[np.intp] | None = None

    @property
    def shape(self) -> tuple[int, int]:
        n, m = self.matrix.shape
        return (n if self.rows is None else len(self.rows), m if self.columns is None else len(self.columns))

    def __getitem__(self, key: tuple[slice, slice]) -> NDArray:
        rows = key[0] if self.rows is None else self.rows[key[0]]
        if self.matrix.strides[0] == 0 and len(self.matrix):  # one row, broadcast: gather it once
            row = self.matrix[0, key[1] if self.columns is None else self.columns[key[1]]]
            return np.broadcast_to(row, (len(range(self.shape[0])[key[0]]), len(row)))
        if self.columns is None:
            return self.matrix[rows, key[1]]
        columns = self.columns[key[1]]
        if self.rows is not None and 4 * len(columns) < self.matrix.shape[1]:
            return self.matrix[np.ix_(self.rows[key[0]], columns)]
        return np.take(self.matrix[rows], columns, axis=1)


Matrix = NDArray | Selection


def row_blocks(truth: Matrix, scores: Matrix) -> Iterator[tuple[NDArray[np.int8], NDArray[np.floating]]]:
    """Consecutive rows of both matrices, with the scores as floats. Blocks may be views: do not write."""
    n, m = _common_shape(truth, scores)
    step = max(1, ROW_BLOCK_CELLS // max(m, 1))
    for start in range(0, n if m else 0, step):
        key = (slice(start, start + step), slice(None))
        yield _checked(truth[key], scores[key])


def column_blocks(truth: Matrix, scores: Matrix) -> Iterator[tuple[NDArray[np.int8], NDArray[np.floating]]]:
    """Consecutive columns of both matrices, transposed so that each class is a row."""
    n, m = _common_shape(truth, scores)
    step = max(8, COLUMN_BLOCK_CELLS // max(n, 1))
    for start in range(0, m if n else 0, step):
        columns = slice(start, start + step)
        labels, values = _transposed(truth, columns), _transposed(scores, columns)
        lines = max(1, ROW_BLOCK_CELLS // n)
        for first in range(0, len(labels), lines):
            yield _checked(labels[first : first + lines], values[first : first + lines])


def known_only(truth: NDArray[np.int8], scores: NDArray[np.floating]) -> NDArray[np.floating]:
    """A copy of the scores with NaN, which sorts last and passes no threshold, in each unknown cell."""
    if truth.min() >= 0:
        return np.array(scores, order="C")
    return np.where(truth < 0, np.nan, scores)


def _transposed(matrix: Matrix, columns: slice) -> NDArray:
    n, step = matrix.shape[0], 1024  # a strip that fits the cache transposes several times faster
    first = matrix[:1, columns]
    result = np.empty((first.shape[1], n), dtype=first.dtype)
    for start in range(0, n, step):
        result[:, start : start + step] = matrix[start : start + step, columns].T
    return result


def _common_shape(truth: Matrix, scores: Matrix) -> tuple[int, int]:
    if len(truth.shape) != 2 or truth.shape != scores.shape:
        raise HmlcError(
            f"the truth has shape {truth.shape} and the scores {scores.shape}; both must be rows x classes"
        )
    return truth.shape[0], truth.shape[1]


def _checked(truth: NDArray, scores: NDArray) -> tuple[NDArray[np.int8], NDArray[np.floating]]:
    # Widening only: two scores that differ must never become equal.
    scores = np.ascontiguousarray(scores, dtype=np.result_type(scores.dtype, np.float32))
    if np.isnan(scores.min()) and (np.isnan(scores) & (truth >= 0)).any():
        raise HmlcError("a score is NaN where the truth is known; drop that row or mark its truth unknown")
    return np.ascontiguousarray(truth, dtype=np.int8), scores
