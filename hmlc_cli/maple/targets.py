"""What the model predicts and is trained towards: levels, known cells and a teacher's soft targets."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import NEGATIVE, POSITIVE, UNKNOWN
from hmlc_cli.hierarchy.dag import Hierarchy


@dataclass(frozen=True)
class Outputs:
    """The classes that have a logit, and each level as positions among them."""

    classes: list[int]
    levels: list[list[int]]

    @classmethod
    def of(cls, hierarchy: Hierarchy, flat: bool) -> Outputs:
        if flat:
            leaves = np.flatnonzero(hierarchy.is_leaf).tolist()
            return cls(leaves, [list(range(len(leaves)))])
        levels = [np.flatnonzero(hierarchy.levels == level).tolist() for level in np.unique(hierarchy.levels)]
        return cls(list(range(len(hierarchy))), levels)

    def single_label_levels(self, labels: NDArray[np.int8]) -> list[list[int]]:
        """The levels where every row that says anything has one positive and no unknown cell."""
        single = []
        for level in self.levels:
            block = labels[:, self.classes][:, level]
            block = block[(block != UNKNOWN).any(axis=1)]
            one_each = (block != UNKNOWN).all() and ((block == POSITIVE).sum(axis=1) == 1).all()
            if len(level) > 1 and len(block) and one_each:
                single.append(level)
        return single


def weigh(
    labels: NDArray[np.int8], hierarchy: Hierarchy, soft: NDArray[np.float32] | None, soft_weight: float
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Each cell's target and weight: a label weighs 1, a soft target `soft_weight`, and an unknown cell 0."""
    targets = (labels == POSITIVE).astype(np.float32)
    weights = (labels != UNKNOWN).astype(np.float32)
    if soft is not None:
        ruled_out = labels == NEGATIVE
        for parent, child in hierarchy.edges_upward[::-1].tolist():
            ruled_out[:, child] |= ruled_out[:, parent]
        taught = (labels == UNKNOWN) & ~np.isnan(soft)
        targets[taught] = np.where(ruled_out, 0, soft)[taught]
        weights[taught] = soft_weight
    return targets, weights
