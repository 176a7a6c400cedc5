"""Which cells are exported: all, each row's best, those above a threshold, or the newly found."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data import sparse
from hmlc_cli.data.codes import NEGATIVE, POSITIVE, UNKNOWN
from hmlc_cli.data.lazy import blocks_of, is_sparse
from hmlc_cli.data.sparse import SparseMatrix, values_at
from hmlc_cli.hierarchy import cells
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.reading.named import NamedMatrix

BLOCK_CELLS = 1 << 18
# What a predicted cell rests on: itself, a predicted class below it, or a given one below it.
OWN, ECHO, FOLLOWS = 0, 1, 2


@dataclass(frozen=True)
class Pairs:
    """Some cells of a matrix, in the order of writing. `given` is what /labels says of them."""

    rows: NDArray[np.intp]
    columns: NDArray[np.integer]
    values: NDArray
    given: NDArray[np.int8] | None = None
    grounds: NDArray[np.int8] | None = None

    def __getitem__(self, some: NDArray) -> "Pairs":
        parts: list[Any] = [None if part is None else part[some] for part in vars(self).values()]
        return Pairs(*parts)


@dataclass(frozen=True)
class Cut:
    """Which scores predict their class."""

    top: int | None = None
    threshold: float | None = None
    labels: sparse.Matrix | None = None  # its positives are left out, and their ancestors come last
    echoes: bool = False  # whether to look for ancestors that only repeat their children, which come late
    specific: bool = False  # whether to leave out all that would come late


def blocks(matrix: NamedMatrix, size: int = BLOCK_CELLS) -> Iterator[tuple[int, NDArray]]:
    """Dense blocks of rows, each with the number of its first."""
    step = max(1, size // max(1, matrix.shape[1]))
    for start in range(0, matrix.shape[0], step):
        block = matrix.values[start : start + step]
        yield start, block.toarray() if hasattr(block, "toarray") else sparse.dense(block)


def every_pair(matrix: NamedMatrix, skip_nan: bool) -> Iterator[Pairs]:
    """Every cell by row. Of sparse features' zeros, only enough to name every row and column."""
    for start, block in blocks(matrix):
        kept = ~np.isnan(block) if skip_nan else np.ones(block.shape, dtype=bool)
        if hasattr(matrix.values, "toarray"):
            kept = block != 0
            kept[0] |= start == 0
            kept[~kept.any(axis=1), 0] = True
        rows, columns = np.nonzero(kept)
        yield Pairs(rows + start, columns, block[kept])


def stored_pairs(matrix: NamedMatrix) -> Iterator[Pairs]:
    """The cells that a sparse matrix stores."""
    for rows, block in blocks_of(matrix.values):
        yield Pairs(block.cell_rows + rows.start, block.stored.indices, block.stored.data)


def positive_pairs(labels: NamedMatrix) -> Iterator[Pairs]:
    for some, block in blocks_of(labels.values):
        rows, columns = _positives(block).nonzero()
        yield Pairs(rows + some.start, columns, np.full(len(rows), POSITIVE, np.int8))


def best_pairs(scores: NamedMatrix, cut: Cut) -> Iterator[Pairs]:
    """Each row's classes from the best down. One that was not predicted is never among them.

    Ties go to the shallower class, then to class order, so that coherent scores never give a child alone.
    """
    hierarchy = scores.hierarchy if scores.hierarchy and len(scores.hierarchy.edges) else None
    levels = hierarchy.levels if hierarchy else np.ones(scores.shape[1])
    is_plain = cut.labels is None and not (hierarchy and cut.echoes)
    for some, block in blocks_of(scores.values):
        passed = _passing(block, cut.threshold, cut.top if is_plain else None)
        found = Pairs(cells.rows_of(passed), passed.indices, passed.data)
        grounds = np.full(passed.nnz, OWN, np.int8)
        if hierarchy and cut.echoes:
            grounds[_echoes(passed, hierarchy, by_score=cut.top is not None)] = ECHO
        if cut.labels is not None:
            labels = cut.labels[some]
            found = replace(found, given=values_at(labels, found.rows, found.columns))
            if hierarchy:
                implied = cells.with_ancestors(_positives(labels), hierarchy, True)
                grounds[cells.find(implied, found.rows, found.columns) >= 0] = FOLLOWS
        found = replace(found, grounds=grounds)
        kept = (found.given != POSITIVE) & ((grounds == OWN) | (not cut.specific))
        order = np.flatnonzero(kept)
        order = order[
            np.lexsort([key[order] for key in (levels[found.columns], -found.values, grounds, found.rows)])
        ]
        if cut.top is not None:
            rows = found.rows[order]
            order = order[np.arange(len(rows)) - np.searchsorted(rows, rows) < cut.top]
        yield replace(found, rows=found.rows + some.start)[order]


def new_pairs(scores: NamedMatrix, cut: Cut) -> Pairs | None:
    """The `best_pairs` of all rows together: those that stand on their own, the best first; then the rest."""
    parts = [vars(pairs).values() for pairs in best_pairs(scores, cut)]
    if not parts:
        return None
    rows, columns, values, given, grounds = map(np.concatenate, zip(*parts, strict=True))
    return Pairs(rows, columns, values, given, grounds)[np.lexsort((-values, grounds))]


def in_pieces(pairs: Pairs) -> Iterator[Pairs]:
    count = len(pairs.rows)
    return (
        pairs[np.arange(start, min(start + BLOCK_CELLS, count))] for start in range(0, count, BLOCK_CELLS)
    )


def decided(scores: NamedMatrix, cut: Cut) -> NamedMatrix:
    """Labels that are positive at the `best_pairs`. A row that was not predicted is unknown."""
    labels = []
    for (some, block), pairs in zip(blocks_of(scores.values), best_pairs(scores, cut), strict=True):
        unpredicted = np.isnan(block.absent) if is_sparse(block) else np.isnan(block[:, :1]).any(axis=1)
        places = pairs.rows - some.start, pairs.columns, np.full(len(pairs.rows), POSITIVE, np.int8)
        labels.append(SparseMatrix.from_cells(*places, block.shape, np.where(unpredicted, UNKNOWN, NEGATIVE)))
    values = sparse.stack_rows(labels or [SparseMatrix.empty(scores.shape, np.int8(NEGATIVE))])
    return replace(scores, values=values if is_sparse(scores.values) else sparse.dense(values))


def _passing(block: Any, threshold: float | None, top: int | None) -> Any:
    """The scores that reach the threshold, as CSR. `top` may cut those that cannot be among a row's best."""
    from scipy.sparse import csr_array

    values = block.stored.data if is_sparse(block) else block
    # In the scores' own precision, so that a score printed as 0.7 reaches the threshold 0.7.
    kept = values > -np.inf if threshold is None else values >= values.dtype.type(threshold)
    if is_sparse(block):
        return cells.only_cells(block.stored, kept)
    if top is not None and top < block.shape[1]:
        kept &= block >= np.partition(np.where(kept, block, -np.inf), -top, axis=1)[:, -top, None]
    return csr_array((block[kept], np.nonzero(kept)[1], np.r_[0, kept.sum(axis=1).cumsum()]), block.shape)


def _echoes(passed: Any, hierarchy: Hierarchy, by_score: bool) -> NDArray[np.bool_]:
    """Which cells only repeat what lies below them.

    Under a threshold, those with a descendant that passes. A ranking has no such line, so there it is those
    whose children's scores add up to half their own: the row then more likely belongs to one of these.
    """
    if not by_score:
        parents = cells.with_data(passed, np.ones(passed.nnz, bool)) @ hierarchy.parent_matrix
        parents.sort_indices()
        return (
            cells.find(cells.with_ancestors(parents, hierarchy, True), cells.rows_of(passed), passed.indices)
            >= 0
        )
    edges, values = cells.cell_edges(passed, hierarchy), passed.data
    parent, child = edges.parent[edges.parent >= 0], edges.child[edges.parent >= 0]
    below = np.bincount(parent, np.maximum(values[child], 0), len(values))
    echoes = (below > 0) & (2 * below >= values)
    echoes[parent[values[child] >= values[parent]]] = True
    return echoes


def _positives(labels: sparse.Matrix) -> Any:
    from scipy.sparse import csr_array

    return labels.cells_of(POSITIVE) if isinstance(labels, SparseMatrix) else csr_array(labels == POSITIVE)
