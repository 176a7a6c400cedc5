"""The hierarchy as sparse matrices, to carry a row's few scores up and down it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csr_array

from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices.products import only, unit_rows, values_at, with_values


@dataclass(frozen=True)
class Tree:
    """Row c of `parents` averages over c's parents. Row c of `lineage` marks c and all its ancestors."""

    parents: csr_array
    lineage: csr_array
    levels: NDArray[np.int32]
    is_leaf: NDArray[np.bool_]

    @classmethod
    def build(cls, hierarchy: Hierarchy) -> "Tree":
        size, (upper, lower) = len(hierarchy), hierarchy.edges.T
        parents = csr_array((np.ones(len(upper), np.float32), (lower, upper)), (size, size))
        lineage = parents + sparse.eye_array(size, dtype=np.float32, format="csr")
        for _ in range(int(hierarchy.levels.max(initial=1) - 1).bit_length()):
            lineage = with_values(lineage @ lineage, 1)
        return cls(unit_rows(parents, 1), lineage.sorted_indices(), hierarchy.levels, hierarchy.is_leaf)

    def most_specific(self, cells: csr_array) -> csr_array:
        """A 1 for each cell that no other in its row implies."""
        ones = with_values(cells, 1)
        return only(ones, values_at(ones @ self.lineage, ones) == 1)

    def any_below(self, chances: csr_array) -> csr_array:
        """For each cell and each of its ancestors, the chance of at least one cell at or below it.

        A parent's sum has every term of its child's, in the same order, so rounding cannot put it lower.
        """
        sums = with_values(chances, -np.log1p(-np.clip(chances.data, 1e-12, 1 - 1e-6))) @ self.lineage
        return with_values(sums, -np.expm1(-sums.data.astype(np.float64))).sorted_indices()
