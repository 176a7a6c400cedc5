"""Which scores are exported, and in what order: each row's best, those that pass, or the newly found."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.hierarchy import cells
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import POSITIVE, LabelMatrix, ScoreMatrix
from hmlc_cli.matrices.csr import find, rows_of, with_data

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# What a predicted cell rests on: itself, a predicted class below it, or a given one below it.
OWN, ECHO, FOLLOWS = 0, 1, 2


class Ranked(NamedTuple):
    """Some scores, in the order of writing."""

    rows: NDArray[np.intp]
    columns: NDArray[np.integer]
    scores: NDArray
    grounds: NDArray[np.int8]

    def take(self, some: NDArray | slice) -> Ranked:
        return Ranked(*(part[some] for part in self))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Cut:
    """Which scores predict their class."""

    hierarchy: Hierarchy
    top: int | None = None
    threshold: float | None = None
    given: LabelMatrix | None = None  # its positives are left out, and their ancestors come last
    echoes: bool = False  # whether to look for ancestors that only repeat their children, which come late
    specific: bool = False  # whether to leave out all that would come late


def ranked(scores: ScoreMatrix, cut: Cut) -> Iterator[tuple[slice, NDArray[np.bool_], Ranked]]:
    """For each run of rows: which were predicted, and each one's classes from the best down.

    Ties go to the shallower class, then to class order, so that coherent scores never give a child alone.
    """
    hierarchy, echoes = cut.hierarchy, cut.echoes and len(cut.hierarchy.edges) > 0
    for some, block in scores.blocks():
        passed = _passing(block, cut.threshold, None if echoes or cut.given is not None else cut.top)
        rows, columns = rows_of(passed), passed.indices
        grounds, kept = np.full(passed.nnz, OWN, np.int8), np.ones(passed.nnz, bool)
        if echoes:
            grounds[_echoes(passed, hierarchy, by_score=cut.top is not None)] = ECHO
        if cut.given is not None:
            given = cut.given[some]
            grounds[find(cells.with_ancestors(given.positives(), hierarchy, True), rows, columns) >= 0] = (
                FOLLOWS
            )
            kept = given.at(rows, columns) != POSITIVE
        order = np.flatnonzero(kept & (grounds == OWN) if cut.specific else kept)
        order = order[
            np.lexsort([key[order] for key in (hierarchy.levels[columns], -passed.data, grounds, rows)])
        ]
        if cut.top is not None:
            order = order[np.arange(len(order)) - np.searchsorted(rows[order], rows[order]) < cut.top]
        yield some, block.predicted(), Ranked(rows + some.start, columns, passed.data, grounds).take(order)


def _passing(block: ScoreMatrix, threshold: float | None, top: int | None) -> csr_array:
    """The scores that reach the threshold. `top` may cut those that cannot be among a row's best."""
    # In the scores' own precision, so that a score printed as 0.7 reaches the threshold 0.7.
    mask = block > -np.inf if threshold is None else block >= threshold
    if top is not None:
        best, least = block.top(top), np.full(len(block), np.inf, block.dtype)
        np.minimum.at(least, best.cell_rows, best.stored.data)
        mask &= block >= ScoreMatrix.empty(block.shape, least)
    passed = mask.as_csr()
    return with_data(passed, block.at(rows_of(passed), passed.indices))


def _echoes(passed: csr_array, hierarchy: Hierarchy, by_score: bool) -> NDArray[np.bool_]:
    """Which cells only repeat what lies below them.

    Under a threshold, those with a descendant that passes. A ranking has no such line, so there it is those
    whose children's scores add up to half their own: the row then more likely belongs to one of these.
    """
    if not by_score:
        parents = with_data(passed, np.ones(passed.nnz, bool)) @ hierarchy.parent_matrix
        parents.sort_indices()
        return find(cells.with_ancestors(parents, hierarchy, True), rows_of(passed), passed.indices) >= 0
    edges, values = cells.cell_edges(passed, hierarchy), passed.data
    parent, child = edges.parent[edges.parent >= 0], edges.child[edges.parent >= 0]
    below = np.bincount(parent, np.maximum(values[child], 0), len(values))
    echoes = (below > 0) & (2 * below >= values)
    echoes[parent[values[child] >= values[parent]]] = True
    return echoes
