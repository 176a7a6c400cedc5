"""From the classes that were assigned to all that they imply, and back."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import IMPLIED, NEGATIVE, OVER_NEGATIVE, OVER_UNKNOWN, POSITIVE, UNKNOWN
from hmlc_cli.data.datafile import ORIGIN_OF, DataFile, LabelPath
from hmlc_cli.hierarchy.cells import propagate_max, with_ancestors
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import CellMatrix, LabelMatrix, ScoreMatrix
from hmlc_cli.matrices.csr import new_csr, only_cells, rows_of, with_data
from hmlc_cli.resources import require_memory

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# "none" infers only the derived classes, "up" also the ancestors of positives, and "both" also the
# descendants of negatives.
Completion = Literal["none", "up", "both"]

BLOCK_ROWS = 16384
BYTES_PER_CELL = 60  # of a sparse matrix that is being stored, with its origin and their temporaries


def inferred(
    given: LabelMatrix, hierarchy: Hierarchy, derived: NDArray[np.bool_], completion: Completion
) -> LabelMatrix:
    """The labels with all that the hierarchy implies.

    A derived class is positive if a child is, negative if all its children are, and else unknown.
    """
    if not len(hierarchy.edges) or not len(given):
        return given
    if not given.is_thin:
        return LabelMatrix(_infer_dense(given.dense(), hierarchy, derived, completion))
    blocks, cells = [], 0
    for _, block in given.blocks():
        block = _upward(block, hierarchy, derived, completion != "none")
        if completion == "both":
            block = _upward(_downward(block, hierarchy), hierarchy, derived, True)
        blocks.append(block)
        cells += block.held_cells
        require_memory(BYTES_PER_CELL * cells, "listing the labels that follow from the hierarchy")
    return LabelMatrix.stack(blocks)


def closed_upward(
    given: LabelMatrix, hierarchy: Hierarchy, derived: NDArray[np.bool_] | None = None
) -> LabelMatrix:
    """The ancestors of a positive are positive. A `derived` class is negative if all its children are."""
    return inferred(given, hierarchy, np.zeros(len(hierarchy), bool) if derived is None else derived, "up")


def raised(scores: ScoreMatrix, hierarchy: Hierarchy, only: NDArray[np.bool_] | None = None) -> ScoreMatrix:
    """With each parent, or `only` some, raised to its highest child."""
    if not scores.is_thin:
        return ScoreMatrix(hierarchy.propagate_max(scores.dense(), only))
    return scores.by_blocks(
        lambda block: ScoreMatrix(propagate_max(block.stored, hierarchy, only), block.absent)
    )


def raised_mask(mask: CellMatrix, hierarchy: Hierarchy) -> CellMatrix:
    """With the ancestors of its true cells true, also in rows that list their false ones."""
    if not mask.is_thin:
        return CellMatrix(hierarchy.propagate_max(mask.dense()))
    exceptions = only_cells(mask.stored, mask.stored.data != mask.absent[mask.cell_rows])
    below = (with_data(exceptions, np.ones(exceptions.nnz, bool)) @ hierarchy.lineage).sorted_indices()
    are_all = below.data == hierarchy.lineage.sum(axis=0)[below.indices]  # of the classes at or under it
    return CellMatrix.of(with_data(below, ~(are_all & mask.absent[rows_of(below)])), mask.absent)


def most_specific(closed: LabelMatrix, hierarchy: Hierarchy) -> LabelMatrix:
    """Closed labels in which each positive that has a positive child is negative instead."""
    rows, parents = (closed.positives() @ hierarchy.parent_matrix).nonzero()
    return closed.with_cells(rows, parents, NEGATIVE)


def ancestors_of(cells: csr_array, hierarchy: Hierarchy) -> csr_array:
    """In each row of a boolean SciPy matrix, the classes above those that it marks."""
    return cells @ hierarchy.parent_matrix @ hierarchy.lineage > 0


def specific_cells(cells: csr_array, hierarchy: Hierarchy) -> csr_array:
    """The cells of a boolean SciPy matrix with none marked under them, whether or not it is closed."""
    return cells > ancestors_of(cells, hierarchy)


def not_inferred(values: NDArray[np.int8], origin: NDArray[np.uint8]) -> NDArray[np.int8]:
    """The labels with each inferred cell as it was before."""
    values = values.copy()
    values[origin == OVER_UNKNOWN] = UNKNOWN
    values[(origin == OVER_NEGATIVE) & (values == POSITIVE)] = NEGATIVE
    return values


def own_classes(hierarchy: Hierarchy, derived: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The classes whose labels do not simply follow from their children's."""
    return ~derived | hierarchy.is_leaf


def not_completed(data: DataFile, path: LabelPath) -> LabelMatrix:
    """/labels or /truth without what was inferred, except in the derived classes."""
    if not data.has(ORIGIN_OF[path]):
        return data.label_matrix(path)
    return LabelMatrix.cellwise(not_inferred, data.label_matrix(path), data.origin_matrix(path))


def given_positives(data: DataFile, path: LabelPath) -> csr_array:
    """Those that came from the source or a reviewer, and not from inference."""
    own = own_classes(data.hierarchy(), data.derived())
    return (not_completed(data, path) == POSITIVE).within(classes=own).as_csr()


def ancestors_given(data: DataFile, path: LabelPath) -> float:
    """The share of the given positives' ancestors that were given too; NaN if none could have been."""
    hierarchy, given = data.hierarchy(), given_positives(data, path)
    ancestors = ancestors_of(given, hierarchy).multiply(~data.never_assigned())
    return ancestors.multiply(given).sum() / ancestors.sum() if ancestors.sum() else np.nan


def as_assigned(data: DataFile, path: LabelPath) -> LabelMatrix:
    """/labels or /truth with only the positives that somebody gave.

    Labels that came with every ancestor do not say which those were, so they give the most specific.
    """
    hierarchy, derived = data.hierarchy(), data.never_assigned()
    given = not_completed(data, path)
    closed = closed_upward(given, hierarchy, derived)
    if ancestors_given(data, path) < 1:
        return without_derived(given, closed, derived)
    return most_specific(closed, hierarchy)


def without_derived(given: LabelMatrix, closed: LabelMatrix, derived: NDArray[np.bool_]) -> LabelMatrix:
    """The given labels, in which a derived class, which nobody assigned, is negative wherever it is known."""

    def own_or_denied(is_own: NDArray, own: NDArray, implied: NDArray) -> NDArray:
        return np.where(is_own, own, np.minimum(implied, NEGATIVE))

    return LabelMatrix.classwise(own_or_denied, ~derived, given, closed)


def has_implied_ancestors(data: DataFile) -> bool:
    """Whether the source named only each row's most specific classes, as a Clus file does.

    `mask` then also hides the ancestors that rested on a hidden cell, so an ancestor is known mostly where it
    is positive. Learners need the labels `as_named`, in which cells are missing at random.
    """
    return IMPLIED.items() <= data.attrs("labels").items()


def any_below(cells: NDArray[np.bool_], hierarchy: Hierarchy) -> NDArray[np.bool_]:
    """For each cell of a mask, whether one of its class's descendants is set in that row."""
    return hierarchy.propagate_max(cells) @ hierarchy.parent_matrix


def as_named(labels: NDArray[np.int8], hierarchy: Hierarchy) -> NDArray[np.int8]:
    """An ancestor is positive only where its row names it. Labels with nothing hidden stay as they are."""
    unknown = labels == UNKNOWN
    unknown &= ~unknown.all(axis=1, keepdims=True)
    if not unknown.any():
        return labels
    followed = any_below(labels == POSITIVE, hierarchy) | (unknown & any_below(unknown, hierarchy))
    return np.where(followed, np.int8(NEGATIVE), labels)


def as_implied(named: NDArray[np.int8], hierarchy: Hierarchy) -> NDArray[np.int8]:
    """The inverse of `as_named`."""
    labels = np.where(any_below(named == UNKNOWN, hierarchy), np.int8(UNKNOWN), named)
    return np.where(hierarchy.propagate_max(named) == POSITIVE, np.int8(POSITIVE), labels)


def _infer_dense(given: NDArray, hierarchy: Hierarchy, derived: NDArray, completion: Completion) -> NDArray:
    values = np.empty_like(given)
    parents = [c for c in np.argsort(-hierarchy.levels, kind="stable").tolist() if hierarchy.children[c]]

    def upward(by_class: NDArray[np.int8], complete: bool) -> None:
        for parent in parents:
            if derived[parent] or complete:
                children = by_class[hierarchy.children[parent]]
                if derived[parent]:
                    by_class[parent, by_class[parent] == NEGATIVE] = UNKNOWN
                    by_class[parent, ~children.any(axis=0)] = NEGATIVE
                by_class[parent, children.max(axis=0) == POSITIVE] = POSITIVE

    for start in range(0, len(values), BLOCK_ROWS):
        by_class = given[start : start + BLOCK_ROWS].T.copy()
        upward(by_class, completion != "none")
        if completion == "both":
            for parent, child in hierarchy.edges_upward[::-1].tolist():
                by_class[child, (by_class[parent] == NEGATIVE) & (by_class[child] == UNKNOWN)] = NEGATIVE
            upward(by_class, True)
        values[start : start + BLOCK_ROWS] = by_class.T
    return values


def _upward(given: LabelMatrix, hierarchy: Hierarchy, derived: NDArray, complete: bool) -> LabelMatrix:
    derived = derived & ~hierarchy.is_leaf
    labels = LabelMatrix(only_cells(given.stored, ~derived[given.stored.indices]), given.absent)
    positive = labels.cells_of(POSITIVE)
    if derived.any():
        unknown = with_ancestors(labels.cells_of(UNKNOWN), hierarchy, True, only=derived)
        negative = labels.cells_of(NEGATIVE)  # stored only in the rows that are otherwise unknown
        step = only_cells(hierarchy.parent_matrix, derived[hierarchy.parent_matrix.indices])
        while (found := _with_all(negative, step) > negative).nnz:
            negative = negative + found
        labels = _marked(_marked(labels, unknown, UNKNOWN), negative, NEGATIVE)
    positive = given.cells_of(POSITIVE) if complete else positive
    return _marked(labels, with_ancestors(positive, hierarchy, True, None if complete else derived), POSITIVE)


def _downward(closed: LabelMatrix, hierarchy: Hierarchy) -> LabelMatrix:
    """All under a negative becomes negative. A row that is then mostly negative lists its other cells."""
    down, under = hierarchy.parent_matrix.T.tocsr(), hierarchy.lineage.T.tocsr().astype(bool)
    negative = closed.cells_of(NEGATIVE)
    sizes = (negative > negative @ down) @ np.diff(under.indptr).astype(np.int64)
    has_unknown = np.diff(closed.cells_of(UNKNOWN).indptr) > 0
    mostly = np.where(closed.absent == NEGATIVE, has_unknown, 2 * sizes > len(hierarchy))
    require_memory(BYTES_PER_CELL * float(sizes[~mostly].sum()), "listing the negatives")
    result = _marked(closed, only_cells(negative, ~mostly[rows_of(negative)]) @ under, NEGATIVE)

    # Those rows are walked from the roots, through the cells that are not negative.
    def not_negative(cells: csr_array) -> csr_array:
        return only_cells(cells, closed.at(rows_of(cells), cells.indices) != NEGATIVE)

    stored = with_data(closed.stored, np.ones(closed.stored.nnz, bool))
    roots = only_cells(stored, mostly[closed.cell_rows] & hierarchy.is_root[stored.indices])
    turned = new_csr((mostly & (closed.absent == UNKNOWN))[:, None])
    kept = found = not_negative(roots + turned @ new_csr(hierarchy.is_root[None]))
    while found.nnz:
        require_memory(BYTES_PER_CELL * float((kept @ np.diff(down.indptr)).sum()), "listing unknown cells")
        kept = kept + (found := not_negative(_with_all(kept, down) > kept))
    emptied = result.fill_rows(mostly, NEGATIVE)
    return _marked(_marked(emptied, kept, UNKNOWN), closed.cells_of(POSITIVE), POSITIVE)


def _with_all(cells: csr_array, step: csr_array) -> csr_array:
    """Where a step along edges leads from some cells, if all edges that lead there start among them."""
    reached = cells @ step.astype(np.int32)
    wanted = np.bincount(step.indices, minlength=step.shape[1])
    return only_cells(with_data(reached, np.ones(reached.nnz, bool)), reached.data == wanted[reached.indices])


def _marked(labels: LabelMatrix, cells: csr_array, value: int) -> LabelMatrix:
    """The labels with a value in the cells that a SciPy matrix marks."""
    return labels.filled(CellMatrix.of(cells, False), value) if cells.nnz else labels
