"""From labels, which may be coarse, partial or only positive, to what the network is trained towards."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.closure import closed_upward
from hmlc_cli.data.presumed import share_from_counts
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.maple.network.outputs import Outputs
from hmlc_cli.maple.settings import FEWEST_WHOLE_ROWS
from hmlc_cli.matrices import NEGATIVE, POSITIVE, UNKNOWN, LabelMatrix, ScoreMatrix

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


@dataclass(frozen=True)
class Examples:
    """Rows of the data file, with a target and a weight for each of the model's `outputs`."""

    rows: NDArray[np.int64]
    labels: LabelMatrix  # of all the classes, with what follows from them
    hierarchy: Hierarchy
    outputs: NDArray[np.intp]
    presumed: float = 0.0  # see `Rules`
    teacher: ScoreMatrix | None = None  # NaN where it has no score
    teacher_weight: float = 0.0

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice | NDArray) -> Examples:
        teacher = None if self.teacher is None else self.teacher[part]
        return replace(self, rows=self.rows[part], labels=self.labels[part], teacher=teacher)

    def cells(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Targets and weights: a label weighs 1, a teacher's score `teacher_weight`, an unknown cell 0."""
        labels = self.labels.dense()
        targets, weights = (labels == POSITIVE).astype(np.float32), (labels != UNKNOWN).astype(np.float32)
        if self.teacher is not None:
            scores = self.teacher.dense()
            ruled_out = (labels == NEGATIVE) @ self.hierarchy.lineage.T > 0
            taught = (labels == UNKNOWN) & ~np.isnan(scores)
            targets[taught] = np.where(ruled_out, 0, scores)[taught]
            weights[taught] = self.teacher_weight
        return targets.take(self.outputs, axis=1), weights.take(self.outputs, axis=1)

    def informative(self) -> Examples:
        """Without the rows that have no target."""
        used = (self.labels.take_columns(self.outputs) != UNKNOWN).any_in()
        if self.teacher is not None:
            used = used | self.teacher.map(np.isfinite).any_in()
        return self[np.flatnonzero(used)]

    @cached_property
    def _totals(self) -> NDArray[np.float64]:
        """For each output: the sum of its weighted targets, the sum of its weights, and its known cells."""
        totals = np.zeros((3, len(self.outputs)))
        for part, _ in self.labels.blocks(dense=True):
            targets, weights = self[part].cells()
            totals += [(targets * weights).sum(axis=0), weights.sum(axis=0), (weights > 0).sum(axis=0)]
        return totals

    @property
    def known_share(self) -> float:
        return self._totals[2].mean() / len(self) if len(self) else 1.0

    def frequencies(self) -> NDArray[np.float32]:
        """Each output's share of positives."""
        positives, weights, known = self._totals
        return ((positives + 0.5) / (weights + self.presumed * (len(self) - known) + 1)).astype(np.float32)


def single_label_levels(labels: LabelMatrix, outputs: Outputs, one_path: bool = False) -> list[list[int]]:
    """The levels where each row that knows them whole has a positive, and no row has two.

    Where the rows are taken to lie on `one_path`, the few that have two are let pass.
    """
    single = []
    for level in outputs.levels:
        cells = labels.take_columns(np.array(outputs.classes)[level])
        known, positives = (cells != UNKNOWN).count(axis=1), (cells == POSITIVE).count(axis=1)
        whole = known == len(level)
        enough = whole.sum() >= max(1, min(np.count_nonzero(known), FEWEST_WHOLE_ROWS))
        if len(level) > 1 and enough and positives[whole].all() and (one_path or positives.max() == 1):
            single.append(level)
    return single


def repeats(partial: NDArray[np.bool_]) -> NDArray[np.int64]:
    """How often an epoch takes each row, so that many partly labelled rows do not swamp a few whole ones.

    The whole ones make up as much as a third of it. Only they tell siblings apart, and with fewer passes
    a rare class takes the rows that "at least one" should have given to a sibling.
    """
    ratio = int(partial.sum()) / max(int((~partial).sum()), 1)
    return np.where(partial, 1, np.clip(round(ratio / 2), 1, MOST_REPEATS))
