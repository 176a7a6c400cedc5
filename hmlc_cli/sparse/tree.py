"""The hierarchy as sparse matrices, to carry a row's few scores up and down it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices.csr import only_cells
from hmlc_cli.matrices.products import stack, times, unit_rows, values_at, with_values


@dataclass(frozen=True)
class Tree:
    """Row c of `parents` averages over c's parents. Row c of `lineage` marks c and all its ancestors."""

    parents: csr_array
    lineage: csr_array
    levels: NDArray[np.int32]
    is_leaf: NDArray[np.bool_]

    @classmethod
    def build(cls, hierarchy: Hierarchy) -> "Tree":
        parents = unit_rows(with_values(hierarchy.parent_matrix, 1), 1)
        return cls(parents, hierarchy.lineage, hierarchy.levels, hierarchy.is_leaf)

    @cached_property
    def mean_lineage(self) -> csr_array:
        return unit_rows(self.lineage, 1)

    def most_specific(self, cells: csr_array) -> csr_array:
        """A 1 for each cell that no other in its row implies."""
        ones = with_values(cells, 1)
        return only_cells(ones, values_at(ones @ self.lineage, ones) == 1)

    def any_below(self, chances: csr_array) -> csr_array:
        """For each cell and each of its ancestors, the chance of at least one cell at or below it.

        A parent's sum has every term of its child's, in the same order, so rounding cannot put it lower.
        """
        sums = times(with_values(chances, -np.log1p(-chances.data.clip(1e-12, 1 - 1e-6))), self.lineage)
        return stack([with_values(sums, -np.expm1(-sums.data.astype(np.float64)))])
