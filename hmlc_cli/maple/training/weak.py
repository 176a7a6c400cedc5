"""What coarse, partial and positive-only labels say about the cells that they leave unknown."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.closure import closed_upward
from hmlc_cli.data.presumed import share_from_counts
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import NEGATIVE, POSITIVE, UNKNOWN, LabelMatrix

# A rule about a parent is dropped once more than this share of the rows that can test it break it.
TOLERATED = 0.1
MOST_REPEATS = 8


@dataclass(frozen=True)
class Rules:
    """How a data set's labels are to be read, as its training rows show."""

    hierarchy: Hierarchy
    rules_out: NDArray[np.bool_]  # where this class is negative, so are its children
    exhausted: NDArray[np.bool_]  # where it is positive, so is at least one child
    presumed: float = 0.0  # from 0 to 1: how far a label is unknown because nobody lists an absence

    @classmethod
    def of(cls, given: LabelMatrix, hierarchy: Hierarchy, at_least_one: bool) -> Rules:
        closed, up = closed_upward(given, hierarchy), hierarchy.parent_matrix
        # For each parent, the rows that test either rule, and those that break it.
        with_child, denied, whole, childless = counts = np.zeros((4, len(hierarchy)), np.int64)
        for rows, block in closed.blocks(dense=True) if len(hierarchy.edges) else ():
            labels = block.dense()
            some = (labels == POSITIVE) @ up
            # Only whole rows count: one known child shows that the rule holds, but it takes all to break it.
            knows = (labels == POSITIVE) & ~((labels == UNKNOWN) @ up)
            counts += np.sum([some, some & (given[rows].dense() == NEGATIVE), knows, knows & ~some], axis=1)
        rules_out = ~hierarchy.is_leaf & (denied <= TOLERATED * with_child)
        exhausted = ~hierarchy.is_leaf & (childless <= TOLERATED * whole) & at_least_one
        positives, negatives = ((closed == sign).count(axis=0) for sign in (POSITIVE, NEGATIVE))
        used, count = np.flatnonzero(positives + negatives), int(closed.labelled().sum())
        presumed = share_from_counts(positives[used], negatives[used], count, hierarchy.among(used))
        return cls(hierarchy, rules_out, exhausted, presumed)

    def deduce(self, given: LabelMatrix) -> LabelMatrix:
        """The labels with all that follows: ancestors, children ruled out, and a parent's last open child."""
        closed = closed_upward(given, self.hierarchy)
        if not len(self.hierarchy.edges) or not (closed.labelled() & (closed == UNKNOWN).any_in()).any():
            return closed
        blocks = [
            LabelMatrix.of(self._downward(block.dense().copy())).held_as(sparse=closed.is_large)
            for _, block in closed.blocks(dense=True)
        ]
        return closed_upward(LabelMatrix.stack(blocks), self.hierarchy)

    def _downward(self, labels: NDArray[np.int8]) -> NDArray[np.int8]:
        up = self.hierarchy.parent_matrix
        while (found := (((labels == NEGATIVE) & self.rules_out) @ up.T) & (labels == UNKNOWN)).any():
            labels[found] = NEGATIVE
        one_left = self.exhausted & ((labels != NEGATIVE) @ up.astype(np.int32) == 1)
        while (found := (((labels == POSITIVE) & one_left) @ up.T) & (labels == UNKNOWN)).any():
            labels[found] = POSITIVE
        return labels


def repeats(partial: NDArray[np.bool_]) -> NDArray[np.int64]:
    """How often an epoch takes each row, so that many partly labelled rows do not swamp a few whole ones.

    The whole ones make up as much as a third of it. Only they tell siblings apart, and with fewer passes
    a rare class takes the rows that "at least one" should have given to a sibling.
    """
    ratio = int(partial.sum()) / max(int((~partial).sum()), 1)
    return np.where(partial, 1, np.clip(round(ratio / 2), 1, MOST_REPEATS))
