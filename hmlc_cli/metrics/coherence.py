"""How far scores break the hierarchy. Each offence is charged to the child, so any classes can be summed.

The pair must have all the hierarchy's classes as its columns.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.hierarchy.cells import cell_edges
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import NEGATIVE, UNKNOWN, CellMatrix, LabelMatrix, ScoreMatrix
from hmlc_cli.metrics.counts import count_labels
from hmlc_cli.metrics.pair import Pair
from hmlc_cli.metrics.ranking import ratio
from hmlc_cli.metrics.top_k import places_in_rows, top_masks

AHL_SIZES = (5, 10, 20, 50, 100, 150)


@dataclass(frozen=True)
class Offences:
    """For each class, how often it offends and how often it could."""

    found: NDArray[np.int64]
    chances: NDArray[np.int64]

    def rate(self, classes: NDArray | slice = slice(None)) -> float:
        return float(ratio(self.found[classes].sum(), self.chances[classes].sum()))


def violations(pair: Pair, hierarchy: Hierarchy) -> Offences:
    """The (row, edge) pairs with child > parent, by any amount."""
    n, m = pair.shape
    found = np.zeros(m, dtype=np.int64)
    if pair.shares_scores:
        found += n * np.bincount(upsets(pair.scores, hierarchy)[1], minlength=m)
    elif len(hierarchy.edges):
        for run in pair.runs():
            found += np.bincount(upsets(pair.scores[run], hierarchy)[1], minlength=m)
    return Offences(found, n * np.bincount(hierarchy.edges[:, 1], minlength=m))


def hierarchical_loss(
    pair: Pair, hierarchy: Hierarchy, levels: NDArray, whole_truth: LabelMatrix | None = None
) -> Offences:
    """ML-MG's AHL (equation 11), over each k of `AHL_SIZES` below the number of classes.

    A known cell offends if it is in its row's top k while a parent that is truly negative is not. The top k
    is the prediction's own, among all classes, with ties to the lower of the `levels` and then the earlier
    class. Where the pair's truth holds only the cells to be graded, `whole_truth` says which are negative.
    """
    m = len(hierarchy)
    sizes, found = [k for k in AHL_SIZES if k < m], np.zeros(m, dtype=np.int64)
    if not sizes or not len(hierarchy.edges):
        return Offences(found, found)
    chances = count_labels(pair.truth, pair.rows).known * len(sizes)
    order = np.argsort(levels, kind="stable")
    place = np.argsort(order)
    if pair.shares_scores:
        if not len(upsets(pair.scores, hierarchy)[0]):
            return Offences(found, chances)
        leaders = pair.scores.take_columns(order).top(sizes[-1]).take_columns(place)
        pair = replace(pair, scores=_repeated(leaders, len(pair.truth)))
    for run in pair.runs():
        # Only a child that outscores its parent can offend, which spares coherent scores the sort.
        scores = pair.scores[run]
        rows, children, parents = upsets(scores, hierarchy)
        if not len(rows):
            continue
        tops = _tops_reached(scores.take_columns(order), sizes)
        lead = tops.at(rows, place[children]) - tops.at(rows, place[parents])
        rows, children, parents, lead = (part[lead > 0] for part in (rows, children, parents, lead))
        labels = pair.truth[run]
        closed = labels if whole_truth is None else whole_truth[run]
        lead *= (closed.at(rows, parents) == NEGATIVE) & (labels.at(rows, children) != UNKNOWN)
        first = np.flatnonzero(np.diff(rows * m + children, prepend=-1))  # a cell's edges are adjacent
        found += np.bincount(children[first], np.maximum.reduceat(lead, first), m).astype(np.int64)
    return Offences(found, chances)


def upsets(scores: ScoreMatrix, hierarchy: Hierarchy) -> tuple[NDArray, NDArray, NDArray]:
    """The row, child and parent wherever a child outscores its parent, by row and then by child."""
    if scores.is_thin:
        edges, values = cell_edges(scores.stored, hierarchy), scores.stored.data
        broken = values[edges.child] > np.where(edges.parent >= 0, values[edges.parent], -np.inf)
        cells = edges.child[broken]
        return scores.cell_rows[cells], scores.stored.indices[cells], edges.parent_class[broken]
    parents, children = hierarchy.edges[np.argsort(hierarchy.edges[:, 1], kind="stable")].T
    broken = scores.dense().take(children, axis=1) > scores.dense().take(parents, axis=1)
    edge = np.broadcast_to(np.arange(len(parents)), broken.shape)[broken]
    return np.arange(len(scores)).repeat(np.count_nonzero(broken, axis=1)), children[edge], parents[edge]


def _tops_reached(scores: ScoreMatrix, sizes: list[int]) -> CellMatrix:
    """In how many of the top k each cell lies."""
    if not scores.is_thin:
        return CellMatrix(sum(mask.view(np.int8) for mask in top_masks(scores.dense(), sizes)))
    rows, values = scores.cell_rows, scores.stored.data
    reached = np.empty(len(values), np.int8)
    reached[np.lexsort((-values, rows))] = len(sizes) - np.searchsorted(sizes, places_in_rows(rows), "right")
    return scores.with_values(reached * (values > -np.inf), 0)


def _repeated(row: ScoreMatrix, times: int) -> ScoreMatrix:
    return ScoreMatrix.fetched(
        (times, row.shape[1]), times * row.held_cells, times, lambda rows: row[rows * 0]
    )
