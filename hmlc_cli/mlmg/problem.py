"""The convex problem of ML-MG (equation 6), and what a solver returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hmlc_cli.errors import HmlcError
from hmlc_cli.graph.weights import normalized
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import POSITIVE, UNKNOWN, LabelMatrix, ScoreMatrix
from hmlc_cli.mlmg.settings import Start


@dataclass(frozen=True)
class Problem:
    """Minimise over n x m matrices Z in [0, 1] with parent >= child:

    -<Ybar, Z> + beta tr(Z' L_X Z) + gamma tr(Z L_C Z') + prior_weight |Z - prior|^2

    Ybar is `positive_weight` at a positive label, minus `negative_weight` at a negative, and 0 at an unknown.
    L_X and L_C are the normalised Laplacians of `instance_graph` and `class_graph`. A row of NaN in
    `prior` is left out of its term.
    """

    labels: Any  # n x m, int8
    instance_graph: sparse.csr_array
    class_graph: sparse.csr_array
    hierarchy: Hierarchy
    beta: float = 1.0
    gamma: float = 0.1
    positive_weight: float = 100.0
    negative_weight: float = 1.0
    prior: Any = None  # n x m, float32
    prior_weight: float = 0.0

    def __post_init__(self) -> None:
        n, m = self.labels.shape
        if (
            self.instance_graph.shape != (n, n)
            or self.class_graph.shape != (m, m)
            or len(self.hierarchy) != m
        ):
            raise HmlcError(f"the graphs and the hierarchy do not fit {n} x {m} labels")
        if self.prior is not None and self.prior.shape != (n, m):
            raise HmlcError(f"the prior does not fit {n} x {m} labels")
        for name in ("beta", "gamma", "positive_weight", "negative_weight", "prior_weight"):
            if not 0 <= getattr(self, name) < np.inf:
                raise HmlcError(f"{name} must be a finite number, at least 0, not {getattr(self, name)}")
        if self.smoothness == 0:
            raise HmlcError("with beta and gamma both 0 nothing ties an unknown cell to a label; raise one")

    @property
    def label_matrix(self) -> LabelMatrix:
        return LabelMatrix.of(self.labels)

    @property
    def pull(self) -> float:
        """The weight of the prior, or 0 without one."""
        return 0.0 if self.prior is None else self.prior_weight

    @cached_property
    def row_pulls(self) -> NDArray[np.float64]:
        if self.prior is None:
            return np.zeros(len(self.labels))
        lacking = np.isnan(self.prior[:, 0])
        if not np.isfinite(self.prior.sum(axis=1, dtype=np.float64)[~lacking]).all():
            raise HmlcError("the prior has a value that is not finite")
        return np.where(lacking, 0, float(self.prior_weight))

    @property
    def size(self) -> int:
        """The number of scores that are solved for."""
        return self.labels.size

    @property
    def smoothness(self) -> float:
        return self.beta + self.gamma + self.pull

    @cached_property
    def instance_affinity(self) -> sparse.csr_array:
        return normalized(self.instance_graph)

    @cached_property
    def class_affinity(self) -> sparse.csr_array:
        return normalized(self.class_graph)

    def allowed_gap(self, tol: float) -> float:
        """The gap to stop at. It is not relative to the objective, which saturated positives dominate."""
        return tol * self.smoothness * self.size

    def start(self, kind: Start = "zero", seed: int = 0) -> NDArray[np.float32]:
        """The known labels, with 0 or uniform random numbers (or else the prior) in the unknown cells."""
        z = (self.labels == POSITIVE).astype(np.float32)
        if kind == "random":
            noise = np.random.default_rng(seed).random(z.shape, dtype=np.float32)
            np.copyto(z, noise, where=(self.labels == UNKNOWN) & self._reached())
        elif self.prior is not None and self.pull:
            np.clip(self.prior, 0, 1, out=z, where=(self.labels == UNKNOWN) & (self.row_pulls > 0)[:, None])
        return z

    def as_scores(self, z: NDArray[np.float32]) -> Any:
        """Z as rows x classes, from the form that `start` has."""
        return z

    def row_components(self) -> NDArray[np.int32]:
        """Each row's connected component of the instance graph."""
        from scipy.sparse.csgraph import connected_components

        if self.beta == 0:
            return np.arange(len(self.labels), dtype=np.int32)
        return connected_components(self.instance_affinity, connection="strong")[1]

    def _reached(self) -> NDArray[np.bool_]:
        """The cells that a positive label or the prior reaches. The rest have no unique answer."""
        from scipy.sparse.csgraph import connected_components

        edges = self.hierarchy.edges
        links = sparse.csr_array((np.ones(len(edges)), tuple(edges.T)), shape=self.class_graph.shape)
        links = links + self.class_affinity if self.gamma else links
        of_row, of_class = self.row_components(), connected_components(links, directed=False)[1]
        reached = np.zeros((of_row.max() + 1, of_class.max() + 1), dtype=bool)
        rows, classes = np.nonzero(self.labels == POSITIVE)
        reached[of_row[rows], of_class[classes]] = True
        reached[of_row[self.row_pulls > 0]] = True
        return reached[of_row][:, of_class]


@dataclass
class Trace:
    """One entry per iteration. The objective and the gap are NaN where the certificate was not evaluated."""

    seconds: list[float] = field(default_factory=list)
    change: list[float] = field(default_factory=list)  # the mean absolute step of a cell
    objective: list[float] = field(default_factory=list)
    gap: list[float] = field(default_factory=list)

    def add(self, seconds: float, change: float, objective: float, gap: float) -> None:
        self.seconds.append(seconds)
        self.change.append(change)
        self.objective.append(objective)
        self.gap.append(gap)


@dataclass
class Solution:
    """A feasible Z, whose objective exceeds the optimum by at most `gap`."""

    z: Any  # n x m, float32; a `ScoreMatrix` for a `CandidateProblem`
    converged: bool
    trace: Trace

    @property
    def scores(self) -> ScoreMatrix:
        return ScoreMatrix.of(self.z)

    @property
    def objective(self) -> float:
        return self.trace.objective[-1]

    @property
    def gap(self) -> float:
        return self.trace.gap[-1]

    @property
    def iterations(self) -> int:
        return len(self.trace.gap)

    @property
    def seconds(self) -> float:
        return self.trace.seconds[-1]


def summable(scores: ScoreMatrix) -> Any:
    """An array or a SciPy matrix, whichever is smaller, in which a cell with no score is 0."""
    return scores.stored if scores.is_thin else np.fmax(scores.dense(), 0)
