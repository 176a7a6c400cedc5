"""From the classes that were assigned to all that they imply, and back."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import NEGATIVE, POSITIVE
from hmlc_cli.data.datafile import ORIGIN_OF, DataFile, LabelPath
from hmlc_cli.data.inference import inferred
from hmlc_cli.data.labels import not_inferred
from hmlc_cli.hierarchy import cells
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import LabelMatrix, ScoreMatrix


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
        lambda block: ScoreMatrix(cells.propagate_max(block.stored, hierarchy, only), block.absent)
    )


def most_specific(closed: LabelMatrix, hierarchy: Hierarchy) -> LabelMatrix:
    """Closed labels in which each positive that has a positive child is negative instead."""
    rows, parents = (closed.positives() @ hierarchy.parent_matrix).nonzero()
    return closed.with_cells(rows, parents, NEGATIVE)


def not_completed(data: DataFile, path: LabelPath) -> LabelMatrix:
    """/labels or /truth without what was inferred, except in the derived classes."""
    if not data.has(ORIGIN_OF[path]):
        return data.label_matrix(path)
    return LabelMatrix.cellwise(not_inferred, data.label_matrix(path), data.origin_matrix(path))


def as_assigned(data: DataFile, path: LabelPath) -> LabelMatrix:
    """/labels or /truth with only the positives that somebody gave.

    Labels that came with every ancestor do not say which those were, so they give the most specific.
    """
    hierarchy, derived = data.hierarchy(), data.never_assigned()
    given = not_completed(data, path)
    closed = closed_upward(given, hierarchy, derived)
    added = ((closed == POSITIVE) & (given != POSITIVE)).count(axis=0)
    if added[~derived].any():
        return without_derived(given, closed, derived)
    return most_specific(closed, hierarchy)


def without_derived(given: LabelMatrix, closed: LabelMatrix, derived: NDArray[np.bool_]) -> LabelMatrix:
    """The given labels, in which a derived class, which nobody assigned, is negative wherever it is known."""

    def own_or_denied(is_own: NDArray, own: NDArray, implied: NDArray) -> NDArray:
        return np.where(is_own, own, np.minimum(implied, NEGATIVE))

    return LabelMatrix.classwise(own_or_denied, ~derived, given, closed)
