"""Bringing labels and scores, dense or sparse, into the graded order a block of rows at a time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data import sparse
from hmlc_cli.data.closure import closed_upward, most_specific, without_derived
from hmlc_cli.data.codes import IMPLIED, NEGATIVE, POSITIVE, UNKNOWN
from hmlc_cli.data.lazy import LazyRows, held_cells, is_sparse, row_cells, rows_per_block
from hmlc_cli.data.sparse import SparseMatrix, cellwise, count, stack_rows, take_columns
from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy import cells
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import match
from hmlc_cli.reading.named import NamedMatrix, take
from hmlc_cli.resources import require_memory

BLOCK_CELLS = 1 << 22


def taken(values: Any, rows: NDArray[np.intp], columns: NDArray[np.intp], fill: float) -> sparse.Matrix:
    """`take`, also from a matrix that is not held."""
    if isinstance(values, LazyRows):
        values, rows = values[rows[rows >= 0]], np.where(rows >= 0, np.cumsum(rows >= 0) - 1, -1)
    return take(values, rows, columns, fill)


def closed_labels(
    matrix: NamedMatrix, rows: NDArray[np.intp], hierarchy: Hierarchy, absent: int, assigned: bool = False
) -> tuple[sparse.Matrix, int]:
    """Labels over the hierarchy's classes, closed upward, and the number of positives that this added.

    `absent` is what a list's silence about a class means. A parent that a table lacks is derived. With
    `assigned` nothing is added, and a derived class, which nobody assigned, is negative wherever it is known.
    """
    columns = match(hierarchy.names, matrix.names or [])
    lacking = absent if matrix.listed else UNKNOWN
    derived = (columns < 0) & (lacking != NEGATIVE) | (match(hierarchy.names, list(matrix.derived)) >= 0)
    blocks, added = [], 0
    for some in _pieces(matrix.values, rows, len(hierarchy)):
        labels = given = taken(matrix.values, some, columns, lacking)
        if not is_sparse(given) and lacking == NEGATIVE and (columns < 0).any():
            labels = given = sparse.fill_rows(given, matrix.values[some].max(axis=1, initial=-1) < 0, UNKNOWN)
        if len(hierarchy.edges):
            labels = closed_upward(given, hierarchy, derived)
        if not assigned:
            added += count(cellwise(lambda new, old: (new == POSITIVE) & (old != POSITIVE), labels, given))
        elif IMPLIED.items() <= (matrix.inference or {}).items():  # its reader has closed it
            labels = most_specific(labels, hierarchy)
        elif len(hierarchy.edges):
            labels = without_derived(given, labels, derived)
        blocks.append(labels)
    return stack_rows(blocks), int(added)


def gathered_scores(
    matrix: NamedMatrix,
    rows: NDArray[np.intp],
    columns: NDArray[np.intp],
    hierarchy: Hierarchy,
    kept: NDArray[np.intp],
    raised: NDArray[np.bool_],
) -> Any:
    """The scores of the `kept` classes. `columns` locates each class of the hierarchy, and -1 is absent.

    An absent row, class or pair is minus infinity, and the `raised` classes are at least their children's
    maximum. Dense scores that need no change are not copied, and large sparse ones stay in their file.
    """
    if is_sparse(matrix.values):
        return _gathered_cells(matrix, rows, columns, hierarchy, kept, raised)
    values = matrix.values
    if values.dtype.kind != "f":
        values = values.astype(np.result_type(values.dtype, np.float32))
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
            raise _stray_nan(matrix, rows[block][row], repr(hierarchy.names[column]))
        if raised.any():
            scores = hierarchy.propagate_max(scores, only=raised)
        if not in_place:
            result[block] = scores if len(kept) == len(columns) else scores[:, kept]
    return result


def _gathered_cells(
    matrix: NamedMatrix, rows: NDArray, columns: NDArray, hierarchy: Hierarchy, kept: NDArray, raised: NDArray
) -> SparseMatrix | LazyRows:
    values = matrix.values

    def fetch(some: NDArray[np.intp]) -> Any:
        block: Any = taken(values, rows[some], columns, -np.inf)
        stored, missing = block.stored, np.isnan(block.stored.data)
        if not matrix.listed and missing.any():
            cell = missing.argmax()
            raise _stray_nan(
                matrix, rows[some[block.cell_rows[cell]]], repr(hierarchy.names[stored.indices[cell]])
            )
        if not matrix.listed and (open_rows := np.isnan(block.absent) & (block.absent_counts > 0)).any():
            raise _stray_nan(matrix, rows[some[open_rows.argmax()]], "the classes that it does not store")
        stored = cells.only_cells(stored, ~missing)
        if raised.any():
            stored = cells.propagate_max(stored, hierarchy, raised)
        return take_columns(SparseMatrix(stored, np.full(len(some), -np.inf, stored.dtype)), kept, -np.inf)

    size = min(held_cells(values), int(row_cells(values) * len(rows)))
    return LazyRows((len(rows), len(kept)), values.dtype, size, len(rows), fetch).held_if_small()


def _stray_nan(matrix: NamedMatrix, row: int, what: str) -> HmlcError:
    return HmlcError(
        f"{matrix.source}: row {(matrix.ids or [])[row]!r} has a NaN score for {what}; "
        "give it a score (only a whole row of NaN means not predicted)"
    )


def unpredicted(matrix: NamedMatrix, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Which of `rows` are all NaN. In a list, such a row is a prediction of no class."""
    values, empty = matrix.values, np.zeros(len(rows), dtype=bool)
    if 0 in values.shape or (matrix.listed and not matrix.stored):
        return empty
    if is_sparse(values):
        inside = np.flatnonzero(rows >= 0)
        for some in _pieces(values, inside[np.argsort(rows[inside])], 0):
            empty[some] = count(cellwise(np.isnan, values[rows[some]]), axis=1) == values.shape[1]
        return empty
    suspects = np.flatnonzero((rows >= 0) & np.isnan(values[:, 0])[rows])
    for some in _pieces(values, suspects, 0):
        empty[some] = np.isnan(values[rows[some]]).all(axis=1)
    return empty


def row_slices(rows: int, columns: int) -> Iterator[slice]:
    """Consecutive ranges of rows, each small enough to copy."""
    step = max(256, BLOCK_CELLS // max(columns, 1))  # with fewer rows, the loops over edges would dominate
    return (slice(start, start + step) for start in range(0, rows, step))


def _pieces(values: Any, rows: NDArray[np.intp], classes: int) -> Iterator[NDArray[np.intp]]:
    """Some rows of a matrix, in runs that are small enough to copy with that many classes."""
    if not is_sparse(values):
        return (rows[some] for some in row_slices(max(len(rows), 1), max(classes, values.shape[1])))
    step = rows_per_block(values)
    return (rows[start : start + step] for start in range(0, max(len(rows), 1), step))
