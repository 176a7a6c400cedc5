"""How far scores break the hierarchy. Each offence is charged to the child, so any classes can be summed.

The pair must have all the hierarchy's classes as its columns.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.hierarchy.cells import cell_edges
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import NEGATIVE, UNKNOWN, CellMatrix, LabelMatrix, ScoreMatrix
from hmlc_cli.metrics.pair import Pair, cells_of
from hmlc_cli.metrics.ranking import Share
from hmlc_cli.metrics.top_k import places_in_rows, top_masks

AHL_SIZES = (5, 10, 20, 50, 100, 150)


def violations(pair: Pair, hierarchy: Hierarchy) -> Share:
    """The (row, edge) pairs with child > parent, by any amount."""
    n, m = pair.shape
    found = np.zeros(m, dtype=np.int64)
    if pair.shared is not None:
        found += n * np.bincount(upsets(pair.scores, hierarchy)[1], minlength=m)
    elif len(hierarchy.edges):
        for run in pair.runs():
            found += np.bincount(upsets(pair.scores[run], hierarchy)[1], minlength=m)
    return Share(found, n * np.bincount(hierarchy.edges[:, 1], minlength=m))


def hierarchical_loss(pair: Pair, hierarchy: Hierarchy, levels: NDArray, whole_truth: LabelMatrix) -> Share:
    """ML-MG's AHL (equation 11), over each k of `AHL_SIZES` below the number of classes.

    A known cell offends if it is in its row's top k while a parent that is truly negative is not. The top k
    is the prediction's own, among all classes, with ties to the lower of the `levels` and then the earlier
    class. The pair's truth may hold only the cells to be graded, so `whole_truth` says which are negative.
    """
    m = len(hierarchy)
    sizes, found = [k for k in AHL_SIZES if k < m], np.zeros(m, dtype=np.int64)
    if not sizes or not len(hierarchy.edges):
        return Share(found, found)
    order, chances = np.argsort(levels, kind="stable"), pair.counts.known * len(sizes)
    place, leaders = np.argsort(order), None
    if pair.shared is not None:
        if not len(upsets(pair.scores, hierarchy)[0]):
            return Share(found, chances)
        leaders = pair.scores.take_columns(order).top(sizes[-1]).take_columns(place)
    for run in pair.runs(room=sizes[-1]):
        labels = pair.truth[run]
        scores = pair.scores[run] if leaders is None else leaders[np.zeros(len(labels), int)]
        # Only a child that outscores its parent can offend, which spares coherent scores the sort.
        rows, children, parents = upsets(scores, hierarchy)
        if not len(rows):
            continue
        tops = _tops_reached(scores.take_columns(order), sizes)
        lead = tops.at(rows, place[children]) - tops.at(rows, place[parents])
        rows, children, parents, lead = (part[lead > 0] for part in (rows, children, parents, lead))
        lead *= (whole_truth[run].at(rows, parents) == NEGATIVE) & (labels.at(rows, children) != UNKNOWN)
        first = np.flatnonzero(np.diff(rows * m + children, prepend=-1))  # a cell's edges are adjacent
        found += np.bincount(children[first], np.maximum.reduceat(lead, first), m).astype(np.int64)
    return Share(found, chances)


def upsets(scores: ScoreMatrix, hierarchy: Hierarchy) -> tuple[NDArray, NDArray, NDArray]:
    """The row, child and parent wherever a child outscores its parent, by row and then by child."""
    if scores.is_thin:
        edges, values = cell_edges(scores.stored, hierarchy), scores.stored.data
        broken = values[edges.child] > np.where(edges.parent >= 0, values[edges.parent], -np.inf)
        cells = edges.child[broken]
        return scores.cell_rows[cells], scores.stored.indices[cells], edges.parent_class[broken]
    parents, children = hierarchy.edges[np.argsort(hierarchy.edges[:, 1], kind="stable")].T
    rows, edge = cells_of(scores.dense().take(children, axis=1) > scores.dense().take(parents, axis=1))
    return rows, children[edge], parents[edge]


def _tops_reached(scores: ScoreMatrix, sizes: list[int]) -> CellMatrix:
    """In how many of the top k each cell lies."""
    if not scores.is_thin:
        return CellMatrix(sum(mask.view(np.int8) for mask in top_masks(scores.dense(), sizes)))
    rows, values = scores.cell_rows, scores.stored.data
    reached = np.empty(len(values), np.int8)
    reached[np.lexsort((-values, rows))] = len(sizes) - np.searchsorted(sizes, places_in_rows(rows), "right")
    return scores.with_values(reached * (values > -np.inf), 0)
