"""Copying labels and scores into the graded order, a block of rows at a time."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import NEGATIVE, POSITIVE, UNKNOWN
from hmlc_cli.data.labels import Labels, infer
from hmlc_cli.errors import HmlcError
from hmlc_cli.formats.matrix import Matrix, match, take
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.resources import require_memory

BLOCK_CELLS = 1 << 22


def closed_labels(
    matrix: Matrix, rows: NDArray[np.intp], hierarchy: Hierarchy, absent: int
) -> tuple[NDArray[np.int8], int]:
    """Labels over the hierarchy's classes, closed upward, and the number of positives that this added.

    `absent` is what a list's silence about a class means. A parent that a table lacks is derived.
    """
    columns = match(hierarchy.names, matrix.names or [])
    lacking = absent if matrix.listed else UNKNOWN
    if not len(hierarchy.edges):
        return take(matrix.values, rows, columns, lacking), 0
    derived = (columns < 0) & (lacking != NEGATIVE) | (match(hierarchy.names, list(matrix.derived)) >= 0)
    result, added = np.empty((len(rows), len(hierarchy)), dtype=np.int8), 0
    for block in row_slices(len(rows), max(len(hierarchy), matrix.shape[1])):
        given = take(matrix.values, rows[block], columns, lacking)
        result[block] = infer(Labels(given, np.zeros(given.shape, np.uint8)), hierarchy, derived, "up").values
        added += int(np.count_nonzero(result[block] == POSITIVE) - np.count_nonzero(given == POSITIVE))
    return result, added


def gathered_scores(
    matrix: Matrix,
    rows: NDArray[np.intp],
    columns: NDArray[np.intp],
    hierarchy: Hierarchy,
    kept: NDArray[np.intp],
    propagate: bool,
) -> NDArray[np.floating]:
    """The scores of the `kept` classes. `columns` locates each class of the hierarchy, and -1 is absent.

    An absent row, leaf or pair is minus infinity, and an absent parent its children's maximum. `propagate`
    raises every parent to that maximum. Scores that need no change are not copied.
    """
    values = matrix.values
    if values.dtype.kind != "f":
        values = values.astype(np.result_type(values.dtype, np.float32))
    raised = ~hierarchy.is_leaf & (propagate | (columns < 0))
    whole = len(kept) == len(columns) and all(
        np.array_equal(wanted, np.arange(size))
        for wanted, size in zip((rows, columns), values.shape, strict=True)
    )
    in_place = whole and not raised.any() and not matrix.listed
    if not in_place:
        require_memory(len(rows) * len(kept) * values.itemsize, f"aligning {matrix.source}")
    result = values if in_place else np.empty((len(rows), len(kept)), dtype=values.dtype)
    for block in row_slices(len(rows), max(len(hierarchy), values.shape[1])):
        scores = values[block] if in_place else take(values, rows[block], columns, -np.inf)
        if matrix.listed:
            scores = np.fmax(scores, -np.inf)
        elif np.isnan(scores.min()):
            row, column = np.argwhere(np.isnan(scores))[0]
            raise HmlcError(
                f"{matrix.source}: row {(matrix.ids or [])[rows[block][row]]!r} has a NaN score for "
                f"{hierarchy.names[column]!r}; give it a score (only a whole row of NaN means not predicted)"
            )
        if raised.any():
            scores = hierarchy.propagate_max(scores, only=raised)
        if not in_place:
            result[block] = scores if len(kept) == len(columns) else scores[:, kept]
    return result


def unpredicted(matrix: Matrix, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Which of `rows` are all NaN. In a list, such a row is a prediction of no class."""
    values, empty = matrix.values, np.zeros(len(rows), dtype=bool)
    if values.size and (matrix.stored or not matrix.listed):
        suspects = np.flatnonzero((rows >= 0) & np.isnan(values[:, 0])[rows])
        for block in row_slices(len(suspects), values.shape[1]):
            empty[suspects[block]] = np.isnan(values[rows[suspects[block]]]).all(axis=1)
    return empty


def row_slices(rows: int, columns: int) -> Iterator[slice]:
    """Consecutive ranges of rows, each small enough to copy."""
    step = max(256, BLOCK_CELLS // max(columns, 1))  # with fewer rows, the loops over edges would dominate
    return (slice(start, start + step) for start in range(0, rows, step))
