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

from hmlc_cli.graph.approx import ListSearch
from hmlc_cli.graph.exact import ExactSearch, Neighbors
from hmlc_cli.graph.instances import Graph, Points, is_slow
from hmlc_cli.graph.scaling import Features, Scaling
from hmlc_cli.graph.weights import by_cosine, degrees, kernel_weights
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import UNKNOWN, LabelMatrix, ScoreMatrix
from hmlc_cli.mlmg.problem import Problem, summable
from hmlc_cli.mlmg.settings import Calibration, ModelSettings, SolverSettings
from hmlc_cli.mlmg.solve import calibrate, solve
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
            prior_weight=problem.prior_weight,
            use_hierarchy=settings.use_hierarchy,
            calibration=settings.calibration,
            factors=graph.per_row.get("factors"),
            candidates=settings.candidates,
            vectoriser=points.vectoriser,
        )

    def affinity(self, points: Features) -> sparse.csr_array:
        """The normalised weights from some new points to the solved rows."""
        count = min(max(SEARCHED_PER_NEIGHBOR * self.k, self.bandwidth_neighbor), len(self.z))
        found = self._search.of_queries(points, count)
        if self.vectoriser:
            found, widths = by_cosine(found, points), np.ones(points.shape[0])
        else:
            widths = np.maximum(found.distances[:, : self.bandwidth_neighbor][:, -1], self.bandwidths.min())
        joined = (np.arange(count) < self.k) | (found.distances < self.reach[found.indices])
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

    def problem(self, affinity: sparse.csr_array, hierarchy: Hierarchy, prior: ScoreMatrix | None) -> Problem:
        """That of new rows with such weights. Its prior blends their neighbours and their own prior."""
        count, pull = affinity.shape[0], self.beta + self.prior_weight
        target = np.float32(self.beta / (pull or 1)) * (affinity.astype(np.float32) @ self._summable)
        if prior is not None:
            target = target + np.float32(self.prior_weight / (pull or 1)) * summable(prior)
        return Problem(
            LabelMatrix.empty(target.shape, np.int8(UNKNOWN)),
            sparse.csr_array((count, count)),
            self.class_graph,
            hierarchy if self.use_hierarchy else Hierarchy(hierarchy.names),
            beta=0,
            gamma=self.gamma,
            prior=ScoreMatrix.of(target, 0 if sparse.issparse(target) else None),
            prior_weight=pull,
            candidates=self.candidates,
        )

    def joined(
        self, affinity: sparse.csr_array, hierarchy: Hierarchy, prior: ScoreMatrix | None
    ) -> ScoreMatrix:
        """The scores of new rows with such weights."""
        problem = self.problem(affinity, hierarchy, prior)
        # Stopping on the gap of all the rows would make each one's result depend on the others.
        sweeps = round(ROW_SWEEPS * (1 + self.gamma / (problem.prior_weight or 1)) ** 0.5)
        z = solve(problem, SolverSettings(tol=-1, max_iter=sweeps, check_every=sweeps)).scores
        return calibrate(z, self.calibration, affinity.sum(axis=1), self.beta, self.prior_weight)

    def solved_scores(self, rows: NDArray) -> ScoreMatrix:
        return calibrate(self.z[rows], self.calibration, self.inflow[rows], self.beta, self.prior_weight)

    @cached_property
    def _search(self) -> ExactSearch:
        is_indexed = sparse.issparse(self.points) and is_slow(self.points)
        return ListSearch(self.points) if is_indexed else ExactSearch(self.points)

    @cached_property
    def _summable(self) -> Any:
        return summable(self.z)
