"""Learning classes whose descendants have unknown cells.

Such a class cannot simply be completed: it would look negative wherever the descendant that makes it positive
is unknown, or, if derived, be known mostly where it is positive. So each class is learned from its own given
labels, and its probability is then raised for the chance of each such descendant.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hmlc_cli.data.codes import NEGATIVE, POSITIVE, UNKNOWN
from hmlc_cli.data.presumed import presume_negatives
from hmlc_cli.hierarchy.dag import Hierarchy

PSEUDO_COUNT = 5


class OwnLabels:
    """Given labels of labelled rows, completed from the children with no unknown cell at or below them.

    Where negatives were recorded less often than positives, some are presumed.
    """

    def __init__(self, given: NDArray[np.int8], hierarchy: Hierarchy, derived: NDArray[np.bool_]) -> None:
        self.hierarchy = hierarchy
        derived = derived & ~hierarchy.is_leaf
        self.partial = (given == UNKNOWN).any(axis=0) & ~derived
        self.open = hierarchy.propagate_max(self.partial)
        by_class = presume_negatives(given, hierarchy).T.copy()
        by_class[derived] = NEGATIVE
        for parent, child in hierarchy.edges_upward.tolist():
            if not self.open[child]:
                by_class[parent, by_class[child] == POSITIVE] = POSITIVE
        self.values = np.ascontiguousarray(by_class.T)
        self.derived = derived

    def settled(self) -> NDArray[np.bool_]:
        """The classes whose known cells no unknown descendant is expected to overturn."""
        implied = self.hierarchy.propagate_max(self.values) == POSITIVE
        contradicted = (implied & (self.values == NEGATIVE)).any(axis=0) | self.derived
        below = np.zeros(len(self.hierarchy), dtype=bool)
        np.logical_or.at(below, self.hierarchy.edges[:, 0], self.open[self.hierarchy.edges[:, 1]])
        return ~(below & contradicted)

    def influence(self, held_out: NDArray[np.float32]) -> sparse.csr_array:
        """Entry (d, c): how much of d's chance adds to that of its ancestor c, from 1 (independent) to 0.

        It is 0 where the given labels of c already cover d, and 1 on the diagonal.
        """
        edges = [(p, c) for p, c in self.hierarchy.edges_upward.tolist() if self.open[c]]
        implied = self.hierarchy.propagate_max(self.values) == POSITIVE
        missed, expected = np.zeros(len(edges)), np.zeros(len(edges))
        for number, (parent, child) in enumerate(edges):
            rows = implied[:, child] & (self.values[:, parent] != UNKNOWN) & ~self.derived[parent]
            missed[number] = np.count_nonzero(self.values[rows, parent] == NEGATIVE)
            expected[number] = (1 - held_out[rows, parent]).sum()
        pooled = missed.sum() / max(expected.sum(), 1e-9)
        strengths = np.minimum((missed + PSEUDO_COUNT * pooled) / (expected + PSEUDO_COUNT), 1)
        sources = [{c: 1.0} for c in range(len(self.hierarchy))]
        for (parent, child), strength in zip(edges, strengths, strict=True):
            for source, weight in sources[child].items():
                reaching = weight * (1.0 if self.derived[parent] else strength)
                sources[parent][source] = min(sources[parent].get(source, 1.0), reaching)
        entries = [(weight, d, c) for c, found in enumerate(sources) for d, weight in found.items() if weight]
        weights, *cells = zip(*entries, strict=True)
        return sparse.csr_array((weights, cells), shape=(len(sources),) * 2, dtype=np.float32)


def close(own: NDArray[np.float32], influence: sparse.csr_array) -> NDArray[np.float32]:
    """Each class's probability from its own and its descendants', by a weighted noisy OR."""
    if influence.nnz == influence.shape[0]:
        return own
    return np.ascontiguousarray(-np.expm1(np.log1p(-np.minimum(own, np.float32(1 - 1e-7))) @ influence))
