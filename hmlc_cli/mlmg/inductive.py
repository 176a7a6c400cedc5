"""Scores for rows that were not in the graph.

A new row is joined to the solved rows as `knn-graph` would have joined it, and the objective is minimised
over that row alone. With its neighbours held fixed, the graph term is a pull towards their weighted scores.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hmlc_cli.data.codes import UNKNOWN
from hmlc_cli.data.sparse import Matrix, SparseMatrix, dense
from hmlc_cli.graph.exact import ExactSearch, Neighbors
from hmlc_cli.graph.instances import is_slow
from hmlc_cli.graph.inverted import InvertedIndex
from hmlc_cli.graph.scaling import Features, Scaling
from hmlc_cli.graph.text import by_cosine
from hmlc_cli.graph.weights import kernel_weights
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.mlmg.calibration import Calibration, calibrate
from hmlc_cli.mlmg.candidates import CandidateProblem
from hmlc_cli.mlmg.fast import solve_fast
from hmlc_cli.mlmg.problem import Problem
from hmlc_cli.progress import Progress, silent
from hmlc_cli.text.vectoriser import TextVectoriser

SEARCHED_PER_NEIGHBOR = 8  # how far to look for solved rows that would count the new row among their own k
ROW_SWEEPS = 60


@dataclass
class SolvedGraph:
    points: Features  # scaled
    scaling: Scaling
    k: int
    bandwidth_neighbor: int
    bandwidths: NDArray[np.float64]
    reach: NDArray[np.float64]  # each row's distance to its k-th neighbour
    degrees: NDArray[np.float64]
    inflow: NDArray[np.float64]
    z: Matrix
    class_graph: sparse.csr_array
    beta: float
    gamma: float
    prior_weight: float
    use_hierarchy: bool
    calibration: Calibration
    factors: NDArray[np.float64] | None  # those that balanced the graph
    candidates: int | None = None  # if z is sparse
    vectoriser: TextVectoriser | None = None  # if the points are texts

    def neighbors(self, features: Features, progress: Progress = silent) -> Neighbors:
        count = min(max(SEARCHED_PER_NEIGHBOR * self.k, self.bandwidth_neighbor), len(self.z))
        queries = self.scaling.apply(features)
        if isinstance(self._search, InvertedIndex):
            found = self._search.of_queries(sparse.csr_array(queries), count)
        else:
            found = self._search.of_queries(queries, count, progress)
        return by_cosine(found, queries) if self.vectoriser else found

    @cached_property
    def _search(self) -> ExactSearch | InvertedIndex:
        points, is_new = self.points, self.candidates or self.vectoriser
        if is_new and isinstance(points, sparse.csr_array) and is_slow(points):
            return InvertedIndex(points)
        return ExactSearch(points)

    def predict(self, found: Neighbors, hierarchy: Hierarchy, prior: Any = None) -> Matrix:
        affinity = self.affinity(found)
        pull, shape = self.beta + self.prior_weight, (len(found.indices), self.z.shape[1])
        spread = affinity.astype(np.float32) @ _values(self.z)
        target = np.float32(self.beta / pull if pull else 0) * spread
        if prior is not None:
            target = target + np.float32(self.prior_weight / pull if pull else 0) * _values(prior)
        kind: Any = Problem
        labels: Matrix = SparseMatrix.empty(shape, np.int8(UNKNOWN))
        if self.candidates:
            kind, target = partial(CandidateProblem, candidates=self.candidates), SparseMatrix.of(target, 0)
        problem = kind(
            labels if self.candidates else dense(labels),
            sparse.csr_array((shape[0], shape[0])),
            self.class_graph,
            hierarchy if self.use_hierarchy else Hierarchy(hierarchy.names),
            beta=0,
            gamma=self.gamma,
            prior=target,
            prior_weight=pull,
        )
        # Stopping on the gap of all the rows would make each one's result depend on the others.
        sweeps = round(ROW_SWEEPS * (1 + self.gamma / (pull or 1)) ** 0.5)
        z = solve_fast(problem, tol=-1, max_iter=sweeps, check_every=sweeps).z
        return self._calibrated(z, affinity.sum(axis=1))

    def solved_scores(self, rows: NDArray) -> Matrix:
        return self._calibrated(self.z[rows], self.inflow[rows])

    def _calibrated(self, z: Matrix, inflow: NDArray) -> Matrix:
        return calibrate(z, self.calibration, inflow, self.beta, self.prior_weight)

    def affinity(self, found: Neighbors) -> sparse.csr_array:
        """Each new row's normalised weights to the solved rows."""
        widths = np.maximum(found.distances[:, : self.bandwidth_neighbor][:, -1], self.bandwidths.min())
        widths = np.ones(len(widths)) if self.vectoriser else widths
        joined = (np.arange(found.indices.shape[1]) < self.k) | (found.distances < self.reach[found.indices])
        linked = Neighbors(found.indices, np.where(joined, found.distances, np.inf))
        weights = kernel_weights(linked, widths, self.bandwidths).astype(np.float64)
        if self.factors is not None:
            weights.data *= self.factors[weights.indices]
        own = np.repeat(weights.sum(axis=1), np.diff(weights.indptr))
        if self.factors is None:
            weights.data /= np.sqrt(own * (self.degrees[weights.indices] + weights.data))
        else:  # balanced, the new row's weights sum to 1, and its neighbours' degrees stay as they are
            weights.data /= own * np.sqrt(np.maximum(self.degrees[weights.indices], 1))
        return weights


def _values(scores: Matrix) -> Any:
    """For arithmetic, in which a score that is not stored is 0."""
    return scores.stored if isinstance(scores, SparseMatrix) else scores
