"""The convex problem of ML-MG (equation 6), and what a solver returns."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hmlc_cli.errors import HmlcError
from hmlc_cli.graph.weights import laplacian, normalized
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import NEGATIVE, POSITIVE, LabelMatrix, ScoreMatrix


@dataclass
class Problem:
    """Minimise over n x m matrices Z in [0, 1] with parent >= child:

    -<Ybar, Z> + beta tr(Z' L_X Z) + gamma tr(Z L_C Z') + prior_weight |Z - prior|^2

    Ybar is `positive_weight` at a positive label, minus `negative_weight` at a negative, and 0 at an unknown.
    L_X and L_C are the normalised Laplacians of `instance_graph` and `class_graph`. A row of NaN in
    `prior` is left out of its term. With `candidates`, Z is held at 0 outside about so many cells of a row.
    """

    labels: Any  # n x m, int8; an array becomes a `LabelMatrix`
    instance_graph: sparse.csr_array
    class_graph: sparse.csr_array
    hierarchy: Hierarchy
    beta: float = 1.0
    gamma: float = 0.1
    positive_weight: float = 100.0
    negative_weight: float = 1.0
    prior: Any = None  # n x m, float32; an array becomes a `ScoreMatrix`
    prior_weight: float = 0.0
    candidates: int | None = None

    def __post_init__(self) -> None:
        self.labels = LabelMatrix.of(self.labels)
        n, m = self.labels.shape
        if (self.instance_graph.shape, self.class_graph.shape, len(self.hierarchy)) != ((n, n), (m, m), m):
            raise HmlcError(f"the graphs and the hierarchy do not fit {n} x {m} labels")
        for name in ("beta", "gamma", "positive_weight", "negative_weight", "prior_weight"):
            if not 0 <= getattr(self, name) < np.inf:
                raise HmlcError(f"{name} must be a finite number, at least 0, not {getattr(self, name)}")
        if self.prior is None:
            self.prior, self.prior_weight = ScoreMatrix.empty((n, m), np.float32(np.nan)), 0.0
        self.prior = ScoreMatrix.of(self.prior)
        if self.prior.shape != (n, m):
            raise HmlcError(f"the prior does not fit {n} x {m} labels")
        if self.smoothness == 0:
            raise HmlcError("with beta and gamma both 0 nothing ties an unknown cell to a label; raise one")

    @property
    def smoothness(self) -> float:
        return self.beta + self.gamma + self.prior_weight

    def rewards(self, labels: NDArray[np.int8]) -> NDArray[np.float64]:
        """Ybar, for some labels."""
        signs = [labels == POSITIVE, labels == NEGATIVE]
        return np.select(signs, [self.positive_weight, -self.negative_weight], 0.0)

    @cached_property
    def pulls(self) -> NDArray[np.float64]:
        """The weight of the prior in each row."""
        return self.prior.predicted() * float(self.prior_weight)

    @cached_property
    def instance_affinity(self) -> sparse.csr_array:
        return normalized(self.instance_graph)

    @cached_property
    def class_affinity(self) -> sparse.csr_array:
        return normalized(self.class_graph)

    def curvatures(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """R and C, for which the objective's gradient is R Z + Z C - Ybar - 2 pulls x prior."""
        of_rows = laplacian(self.instance_affinity, 2 * self.beta, 2 * self.pulls)
        return of_rows, laplacian(self.class_affinity, 2 * self.gamma)

    def constant(self) -> float:
        """The objective at Z = 0."""
        total = 0.0
        for rows, block in self.prior.blocks():
            pulled = block[np.flatnonzero(self.pulls[rows])]
            if pulled.is_thin:
                total += np.square(pulled.stored.data, dtype=float).sum()
                counts = pulled.absent_counts
                total += np.square(pulled.absent[counts > 0], dtype=float) @ counts[counts > 0]
            else:
                total += np.square(pulled.dense(), dtype=float).sum()
        if not np.isfinite(total):
            raise HmlcError("the prior has a value that is not finite")
        return self.prior_weight * float(total)

    def row_components(self) -> NDArray[np.int32]:
        """Each row's connected component of the instance graph."""
        from scipy.sparse.csgraph import connected_components

        if self.beta == 0:
            return np.arange(len(self.labels), dtype=np.int32)
        return connected_components(self.instance_affinity, connection="strong")[1]

    def reached(self) -> NDArray[np.bool_]:
        """The cells that a positive label or the prior reaches. The rest have no unique answer."""
        from scipy.sparse.csgraph import connected_components

        links = self.hierarchy.parent_matrix + self.gamma * self.class_affinity
        of_row, of_class = self.row_components(), connected_components(links, directed=False)[1]
        reached = np.zeros((of_row.max() + 1, of_class.max() + 1), dtype=bool)
        rows, classes = self.labels.positives().nonzero()
        reached[of_row[rows], of_class[classes]] = True
        reached[of_row[self.pulls > 0]] = True
        return reached[of_row][:, of_class]


@dataclass
class Solution:
    """A feasible Z, whose objective exceeds the optimum by at most `gap`."""

    scores: ScoreMatrix
    cells: sparse.csr_array | None  # the candidates, if it covers those alone
    objective: float
    gap: float
    allowed_gap: float
    # For each iteration: seconds, change (the mean step of a cell), and objective and gap or else NaN.
    trace: dict[str, NDArray[np.float64]]

    @property
    def z(self) -> NDArray[np.float32]:
        return self.scores.dense()

    @property
    def converged(self) -> bool:
        return self.gap <= self.allowed_gap

    @property
    def iterations(self) -> int:
        return len(self.trace["gap"])

    @property
    def seconds(self) -> float:
        return float(self.trace["seconds"][-1])


def incidence(edges: NDArray[np.integer], classes: int) -> sparse.csr_array:
    """Phi, classes x edges: 1 at each edge's parent and -1 at its child."""
    cells = edges.ravel(), np.arange(edges.size) // 2
    return sparse.csr_array((np.tile([1.0, -1.0], len(edges)), cells), shape=(classes, len(edges)))


def summable(scores: ScoreMatrix) -> Any:
    """An array or a SciPy matrix, whichever is smaller, in which a cell with no score is 0."""
    return scores.stored if scores.is_thin else np.fmax(scores.dense(), 0)
