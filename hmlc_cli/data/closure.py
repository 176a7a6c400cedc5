"""From the classes that were assigned to all that they imply, and back."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import IMPLIED, NEGATIVE, POSITIVE, UNKNOWN
from hmlc_cli.data.datafile import ORIGIN_OF, DataFile, LabelPath
from hmlc_cli.data.inference import inferred
from hmlc_cli.data.labels import not_inferred, own_classes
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


def given_positives(data: DataFile, path: LabelPath) -> Any:
    """Those that came from the source or a reviewer, and not from inference, as a SciPy matrix."""
    own = own_classes(data.hierarchy(), data.derived())
    return (not_completed(data, path) == POSITIVE).within(classes=own).as_csr()


def ancestors_given(data: DataFile, path: LabelPath) -> float:
    """The share of the given positives' ancestors that were given too; NaN if none could have been."""
    hierarchy, given = data.hierarchy(), given_positives(data, path)
    ancestors = (given @ hierarchy.parent_matrix @ hierarchy.lineage > 0).multiply(~data.never_assigned())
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
