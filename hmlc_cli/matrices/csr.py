"""The stored cells of SciPy's CSR matrices. Column indices must be sorted in each row; stored zeros stay."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def new_csr(*arguments: Any, **options: Any) -> csr_array:
    """`csr_array`. SciPy takes longer to import than a command on a small dense file takes to run."""
    from scipy.sparse import csr_array

    return csr_array(*arguments, **options)


def unchecked_csr(data: NDArray, indices: NDArray, pointers: NDArray, width: int) -> csr_array:
    """`csr_array`, without the checks, which take longer than all the work on a single row."""
    matrix = copy(_blank(len(pointers) - 1, width))
    matrix.data, matrix.indices, matrix.indptr = data, indices, pointers
    return matrix


@lru_cache(64)
def _blank(rows: int, width: int) -> csr_array:
    return new_csr((rows, width))


def moves(positions: NDArray[np.intp], width: int) -> csr_array:
    """The factor that takes each column of a boolean matrix to its position among `width`, or at -1 away."""
    kept = np.flatnonzero(positions >= 0)
    return new_csr((np.ones(len(kept), bool), (kept, positions[kept])), (len(positions), width))


def rows_of(matrix: csr_array) -> NDArray[np.intp]:
    """The row of each stored cell."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def find(matrix: csr_array, rows: NDArray[np.integer], columns: NDArray[np.integer]) -> NDArray[np.intp]:
    """The position in the matrix's `data` of each cell, or -1 if it is not stored."""
    if not matrix.nnz:
        return np.full(len(rows), -1)
    stored = rows_of(matrix) * matrix.shape[1] + matrix.indices
    wanted = rows.astype(np.int64, copy=False) * matrix.shape[1] + columns
    places = np.minimum(np.searchsorted(stored, wanted), matrix.nnz - 1)
    return np.where(stored[places] == wanted, places, -1)


def with_data(matrix: csr_array, data: NDArray) -> csr_array:
    """The same cells with other values."""
    return unchecked_csr(data, matrix.indices, matrix.indptr, matrix.shape[1])


def only_cells(matrix: csr_array, kept: NDArray[np.bool_]) -> csr_array:
    """The matrix without the stored cells that the mask leaves out."""
    if kept.all():
        return matrix
    cells = kept.nonzero()[0]
    pointers = cells.searchsorted(matrix.indptr).astype(matrix.indptr.dtype)
    return unchecked_csr(matrix.data[cells], matrix.indices[cells], pointers, matrix.shape[1])


def from_mask(values: NDArray, kept: NDArray[np.bool_]) -> csr_array:
    """The cells of an array that a mask of the same shape marks."""
    index = np.int32 if values.size < 1 << 31 else np.int64
    pointers = np.r_[0, np.count_nonzero(kept, axis=1).cumsum()].astype(index)
    columns = np.broadcast_to(np.arange(values.shape[1], dtype=index), values.shape)[kept]
    return new_csr((values[kept], columns, pointers), shape=values.shape)


def union(matrices: Sequence[csr_array]) -> tuple[csr_array, list[NDArray[np.bool_]]]:
    """The cells that any of the matrices stores, and for each matrix which of those are its own."""
    # Each matrix marks its cells with a bit of its own, so that one sum finds them all.
    marks = [with_data(each, np.full(each.nnz, 1 << bit, np.uint16)) for bit, each in enumerate(matrices)]
    cells = sum(marks[1:], marks[0])
    cells.sum_duplicates()
    return cells, [cells.data & (1 << bit) != 0 for bit in range(len(matrices))]
