"""From labels to what the network is trained towards, a batch at a time."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.maple.network.outputs import Outputs
from hmlc_cli.matrices import NEGATIVE, POSITIVE, UNKNOWN, LabelMatrix, ScoreMatrix

FEWEST_WHOLE_ROWS = 10  # to call a level single-label, where other rows know it only in part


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
