"""The hierarchy among the stored cells of a CSR matrix of rows x classes, in time that grows with those.

A cell that is not stored lies below all that are. Column indices must be sorted within each row. Temporaries
take about 100 bytes a cell, so pass a large matrix a block of rows at a time.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices.csr import find, only_cells, rows_of, with_data

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class CellEdges(NamedTuple):
    """Every edge above a stored cell. Cells are positions in the matrix's `data`, in the child's order."""

    child: NDArray[np.intp]
    parent: NDArray[np.intp]  # -1 where the parent is not stored
    parent_class: NDArray[np.integer]

    def upward(self, matrix: csr_array, hierarchy: Hierarchy) -> list[tuple[NDArray, NDArray]]:
        """The (parents, children) that are both stored, a level of children at a time from the deepest."""
        inside = self.parent >= 0
        parent, child = self.parent[inside], self.child[inside]
        height = hierarchy.levels.max(initial=0) - hierarchy.levels[matrix.indices[child]]
        order = np.argsort(height.astype(np.min_scalar_type(height.max(initial=0))), kind="stable")
        cuts = np.flatnonzero(np.diff(height[order])) + 1
        return list(zip(np.split(parent[order], cuts), np.split(child[order], cuts), strict=True))


def cell_edges(matrix: csr_array, hierarchy: Hierarchy) -> CellEdges:
    above = hierarchy.parent_matrix[matrix.indices]
    child = rows_of(above)
    return CellEdges(child, find(matrix, rows_of(matrix)[child], above.indices), above.indices)


def with_ancestors(
    matrix: csr_array, hierarchy: Hierarchy, fill: float, only: NDArray[np.bool_] | None = None
) -> csr_array:
    """Also store, as `fill`, each ancestor of a stored cell that is reached through the classes `only`."""
    step = hierarchy.parent_matrix
    step = step if only is None else only_cells(step, only[step.indices])
    reached = newest = with_data(matrix, np.ones(matrix.nnz, dtype=bool))
    while (newest := (newest @ step) > reached).nnz:
        reached = reached + newest
    if reached.nnz == matrix.nnz:
        return matrix
    reached.sort_indices()
    data = np.full(reached.nnz, fill, dtype=matrix.dtype)
    data[find(reached, rows_of(matrix), matrix.indices)] = matrix.data
    return with_data(reached, data)


def propagate_max(
    matrix: csr_array, hierarchy: Hierarchy, only: NDArray[np.bool_] | None = None
) -> csr_array:
    """`Hierarchy.propagate_max` of floats or of a mask. The result also stores the ancestors."""
    closed = with_ancestors(matrix, hierarchy, -np.inf if matrix.dtype.kind == "f" else 0, only)
    values = closed.data.copy()
    for parents, children in cell_edges(closed, hierarchy).upward(closed, hierarchy):
        raised = slice(None) if only is None else only[closed.indices[parents]]
        np.maximum.at(values, parents[raised], values[children[raised]])
    return with_data(closed, values)
