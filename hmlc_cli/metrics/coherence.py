"""How far scores break the hierarchy. Each offence is charged to the child, so any classes can be summed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.metrics.blocks import Matrix, row_blocks
from hmlc_cli.metrics.ranking import ratio
from hmlc_cli.metrics.top_k import descending, top_mask

AHL_SIZES = (5, 10, 20, 50, 100, 150)


@dataclass(frozen=True)
class Offences:
    """For each class, how often it offends and how often it could."""

    found: NDArray[np.int64]
    chances: NDArray[np.int64]

    def rate(self, classes: NDArray | slice = slice(None)) -> float:
        return float(ratio(self.found[classes].sum(), self.chances[classes].sum()))


def violations(truth: Matrix, scores: Matrix, hierarchy: Hierarchy) -> Offences:
    """The (row, edge) pairs with child > parent, by any amount. The truth plays no part."""
    parents, children = hierarchy.edges.T
    by_edge = np.zeros(len(parents), dtype=np.int64)
    for _, values in row_blocks(truth, scores) if len(parents) else ():
        by_edge += _broken(values, parents, children).sum(axis=0, dtype=np.int32)
    found = np.bincount(children, by_edge, len(hierarchy)).astype(np.int64)
    return Offences(found, truth.shape[0] * np.bincount(children, minlength=len(hierarchy)))


def hierarchical_loss(
    truth: Matrix, scores: Matrix, hierarchy: Hierarchy, priority: NDArray, whole_truth: Matrix | None = None
) -> Offences:
    """ML-MG's AHL (equation 11), over each k of `AHL_SIZES` below the number of classes.

    A known cell offends if it is in its row's top k while a parent that is truly negative is not. The top k
    is the prediction's own, among all classes, with ties to the lower `priority` and then the earlier class.
    Where `truth` holds only the cells to be graded, `whole_truth` says which parents are negative.
    """
    m = len(hierarchy)
    sizes = [k for k in AHL_SIZES if k < m]
    found, known = np.zeros(m, dtype=np.int64), np.zeros(m, dtype=np.int64)
    if not sizes or not len(hierarchy.edges):
        return Offences(found, known)
    order = np.argsort(priority, kind="stable")
    by_child = hierarchy.edges[np.argsort(hierarchy.edges[:, 1], kind="stable")]
    parents, children = by_child.T
    ranked_parents, ranked_children = np.argsort(order)[by_child].T
    wholes = row_blocks(truth if whole_truth is None else whole_truth, scores)
    for (labels, values), (whole, _) in zip(row_blocks(truth, scores), wholes, strict=True):
        known += (labels >= 0).sum(axis=0, dtype=np.int32)
        # Only a child that outranks its parent can offend, which spares coherent scores the sort.
        suspect = _broken(values, parents, children)
        late = np.flatnonzero(ranked_parents > ranked_children)
        suspect[:, late] |= values[:, children[late]] == values[:, parents[late]]
        suspect &= (np.take(whole, parents, axis=1) == 0) & (np.take(labels, children, axis=1) >= 0)
        row, edge = np.divmod(np.flatnonzero(suspect), len(parents))
        if not len(row):
            continue
        values = np.take(values, order, axis=1)
        ordered = descending(values)
        child_cells, parent_cells = row * m + ranked_children[edge], row * m + ranked_parents[edge]
        for k in sizes:
            top = top_mask(values, ordered, k).ravel()
            cells = child_cells[top[child_cells] & ~top[parent_cells]]
            once = cells[np.diff(cells, prepend=-1) != 0]  # a cell's edges are adjacent
            found[order] += np.bincount(once % m, minlength=m)
    return Offences(found, known * len(sizes))


def _broken(values: NDArray, parents: NDArray, children: NDArray) -> NDArray[np.bool_]:
    return np.take(values, children, axis=1) > np.take(values, parents, axis=1)
