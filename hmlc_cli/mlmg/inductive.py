"""Scores for rows that were not in the graph.

A new row is joined to the solved rows as `knn-graph` would have joined it, and the objective is minimised
over that row alone. With its neighbours held fixed, the graph term is a pull towards their weighted scores.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hmlc_cli.graph.exact import ExactSearch, Neighbors
from hmlc_cli.graph.instances import Graph, Points, is_slow
from hmlc_cli.graph.inverted import InvertedIndex
from hmlc_cli.graph.scaling import Features, Scaling
from hmlc_cli.graph.text import by_cosine
from hmlc_cli.graph.weights import degrees, kernel_weights
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import UNKNOWN, LabelMatrix, ScoreMatrix
from hmlc_cli.mlmg.calibration import Calibration, calibrate
from hmlc_cli.mlmg.candidates import CandidateProblem, listed_prior
from hmlc_cli.mlmg.fast import solve_fast
from hmlc_cli.mlmg.problem import Problem, summable
from hmlc_cli.mlmg.settings import ModelSettings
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
    z: ScoreMatrix
    class_graph: sparse.csr_array
    beta: float
    gamma: float
    prior_weight: float
    use_hierarchy: bool
    calibration: Calibration
    factors: NDArray[np.float64] | None  # those that balanced the graph
    candidates: int | None = None  # if z holds those alone
    vectoriser: TextVectoriser | None = None  # if the points are texts

    @classmethod
    def of(
        cls,
        graph: Graph,
        features: Features | None,
        text: list[str] | None,
        problem: Problem,
        z: ScoreMatrix,
        settings: ModelSettings,
    ) -> Self | None:
        """None unless the graph was made from these features or texts."""
        points = graph.points
        if points is None and graph.scaling and features is not None:
            points = Points(graph.scaling.apply(features), graph.scaling)
        elif points is None and graph.settings and not graph.scaling and text is not None:
            points = Points.of(text, graph.settings)
        if points is None or graph.settings is None:
            return None
        return cls(
            points=points.values,
            scaling=points.scaling or Scaling.fit(points.values, "none"),
            k=graph.settings.k,
            bandwidth_neighbor=graph.settings.bandwidth_neighbor,
            bandwidths=graph.per_row["bandwidths"],
            reach=graph.per_row["reach"],
            degrees=degrees(problem.instance_graph),
            inflow=problem.instance_affinity.sum(axis=1),
            z=z,
            class_graph=problem.class_graph,
            beta=problem.beta,
            gamma=problem.gamma,
            prior_weight=problem.pull,
            use_hierarchy=settings.use_hierarchy,
            calibration=settings.calibration,
            factors=graph.per_row.get("factors"),
            candidates=settings.candidates,
            vectoriser=points.vectoriser,
        )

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
        is_indexed = isinstance(self.points, sparse.csr_array) and is_slow(self.points)
        return InvertedIndex(self.points) if is_indexed else ExactSearch(self.points)

    @cached_property
    def _summable(self) -> Any:
        return summable(self.z)

    def predict(
        self, found: Neighbors, hierarchy: Hierarchy, prior: ScoreMatrix | None = None
    ) -> ScoreMatrix:
        return self.joined(self.affinity(found), hierarchy, prior)

    def joined(
        self, affinity: sparse.csr_array, hierarchy: Hierarchy, prior: ScoreMatrix | None
    ) -> ScoreMatrix:
        """The scores of rows that have these normalised weights to the solved ones."""
        count, pull = affinity.shape[0], self.beta + self.prior_weight
        target = np.float32(self.beta / pull if pull else 0) * (affinity.astype(np.float32) @ self._summable)
        if prior is not None:
            target = target + np.float32(self.prior_weight / pull if pull else 0) * summable(
                ScoreMatrix.of(prior)
            )
        labels, wanted = LabelMatrix.empty(target.shape, np.int8(UNKNOWN)), ScoreMatrix.of(target, 0)
        order = hierarchy if self.use_hierarchy else Hierarchy(hierarchy.names)
        graphs = sparse.csr_array((count, count)), self.class_graph, order
        weights: dict = {"beta": 0, "gamma": self.gamma, "prior_weight": pull}
        if self.candidates:
            weights["candidates"] = self.candidates
            problem: Problem = CandidateProblem(labels, *graphs, prior=listed_prior(wanted), **weights)
        else:
            problem = Problem(labels.dense(), *graphs, prior=wanted.dense(), **weights)
        # Stopping on the gap of all the rows would make each one's result depend on the others.
        sweeps = round(ROW_SWEEPS * (1 + self.gamma / (pull or 1)) ** 0.5)
        z = solve_fast(problem, tol=-1, max_iter=sweeps, check_every=sweeps).scores
        return self._calibrated(z, affinity.sum(axis=1))

    def solved_scores(self, rows: NDArray) -> ScoreMatrix:
        return self._calibrated(self.z[rows], self.inflow[rows])

    def _calibrated(self, z: ScoreMatrix, inflow: NDArray) -> ScoreMatrix:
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
