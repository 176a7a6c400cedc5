"""Which cells are exported: all, each row's best, those above a threshold, or the newly found."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import POSITIVE, UNKNOWN
from hmlc_cli.formats.matrix import Matrix

_BLOCK_CELLS = 1 << 18


@dataclass(frozen=True)
class Pairs:
    """Some cells of a matrix, in the order of writing. `given` is what /labels says of them."""

    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    values: NDArray
    given: NDArray[np.int8] | None = None


def blocks(matrix: Matrix) -> Iterator[tuple[int, NDArray]]:
    """Dense blocks of rows, each with the number of its first."""
    step = max(1, _BLOCK_CELLS // max(1, matrix.shape[1]))
    for start in range(0, matrix.shape[0], step):
        block = matrix.values[start : start + step]
        yield start, block if isinstance(block, np.ndarray) else block.toarray()


def every_pair(matrix: Matrix, skip_nan: bool) -> Iterator[Pairs]:
    """Every cell by row. Of a sparse matrix's zeros, only enough to name every row and column."""
    for start, block in blocks(matrix):
        kept = ~np.isnan(block) if skip_nan else np.ones(block.shape, dtype=bool)
        if not isinstance(matrix.values, np.ndarray):
            kept = block != 0
            kept[0] |= start == 0
            kept[~kept.any(axis=1), 0] = True
        rows, columns = np.nonzero(kept)
        yield Pairs(rows + start, columns, block[kept])


def best_pairs(
    scores: Matrix, top: int | None, threshold: float | None, labels: NDArray[np.int8] | None = None
) -> Iterator[Pairs]:
    """Each row's classes from the best down, less the positives of `labels`.

    Ties go to the shallower class, then to class order, so that coherent scores never give a child alone.
    """
    levels = scores.hierarchy.levels if scores.hierarchy else np.ones(scores.shape[1])
    for start, block in blocks(scores):
        # In the scores' own precision, so that a score printed as 0.7 reaches the threshold 0.7.
        kept = ~np.isnan(block) if threshold is None else block >= block.dtype.type(threshold)
        if labels is not None:
            kept &= labels[start : start + len(block)] != POSITIVE
        if top is not None and top < block.shape[1]:
            kept &= block >= np.partition(np.where(kept, block, -np.inf), -top, axis=1)[:, -top, None]
        rows, columns = np.nonzero(kept)
        order = np.lexsort((levels[columns], -block[kept], rows))
        rows, columns = rows[order], columns[order]
        if top is not None:
            within = np.arange(len(rows)) - np.searchsorted(rows, rows) < top
            rows, columns = rows[within], columns[within]
        yield Pairs(rows + start, columns, block[rows, columns])


def new_pairs(
    scores: Matrix, labels: NDArray[np.int8], top: int | None, threshold: float | None
) -> Iterator[Pairs]:
    """The `best_pairs` that `labels` does not have as positive, from the best of all rows down."""
    found = list(best_pairs(scores, top, threshold, labels))
    if not found:
        return
    rows, columns, values = map(
        np.concatenate, zip(*((p.rows, p.columns, p.values) for p in found), strict=True)
    )
    order = np.argsort(-values, kind="stable")
    for start in range(0, len(order), _BLOCK_CELLS):
        part = order[start : start + _BLOCK_CELLS]
        yield Pairs(rows[part], columns[part], values[part], labels[rows[part], columns[part]])


def decided(scores: Matrix, top: int | None, threshold: float | None) -> Matrix:
    """Labels that are positive at the `best_pairs`. A row that was not predicted is unknown."""
    labels = np.zeros(scores.shape, np.int8)
    for pairs in best_pairs(scores, top, threshold):
        labels[pairs.rows, pairs.columns] = POSITIVE
    labels[np.isnan(scores.values[:, :1]).any(axis=1)] = UNKNOWN
    return replace(scores, values=labels)
