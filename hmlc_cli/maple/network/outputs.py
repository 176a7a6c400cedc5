"""What the model predicts: which classes have a logit, their levels, and which have a label token."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor

from hmlc_cli.hierarchy.dag import Hierarchy


@dataclass(frozen=True)
class Outputs:
    """The classes that have a logit, and each level as positions among them."""

    classes: list[int]
    levels: list[list[int]]

    @classmethod
    def of(cls, hierarchy: Hierarchy, leaves_only: bool) -> Outputs:
        if leaves_only:
            leaves = np.flatnonzero(hierarchy.is_leaf).tolist()
            return cls(leaves, [list(range(len(leaves)))])
        levels = [np.flatnonzero(hierarchy.levels == level).tolist() for level in np.unique(hierarchy.levels)]
        return cls(list(range(len(hierarchy))), levels)


def upper_classes(hierarchy: Hierarchy, levels: int | None) -> NDArray[np.intp]:
    """The classes of the top `levels`, or all."""
    return np.flatnonzero(hierarchy.levels <= (len(hierarchy) if levels is None else levels))


def owners_among(hierarchy: Hierarchy, upper: NDArray[np.intp]) -> list[int]:
    """For each class, the position in `upper` of itself, or else of its deepest ancestor there."""
    owners = np.full(len(hierarchy), -1)
    owners[upper] = np.arange(len(upper))
    for child in np.argsort(hierarchy.levels, kind="stable")[len(upper) :].tolist():
        owners[child] = owners[max(hierarchy.parents[child], key=hierarchy.levels.__getitem__)]
    return owners.tolist()


def pairs_of(matrix: csr_array) -> Tensor:
    """The rows and the columns of a SciPy matrix's cells. As a tensor it would take the classes squared."""
    return torch.from_numpy(np.stack(matrix.nonzero())).long()


def carry(values: Tensor, pairs: Tensor, width: int, how: str = "sum", start: float = 0) -> Tensor:
    """Rows x `width`: each column's sum or ``amax`` of the columns of `values` that are paired with it."""
    moved = values.index_select(1, pairs[0])
    result = values.new_full((values.shape[0], width), start)
    return result.scatter_reduce(1, pairs[1].expand_as(moved), moved, how)
