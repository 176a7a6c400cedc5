"""LEML: Yu, Jain, Kar and Dhillon, "Large-scale Multi-label Learning with Missing Labels", 2014.

A linear map of low rank, fitted to the known cells alone:

    minimise  1/2 sum over known (i, j) of (Y_ij - x_i' W h_j)^2  +  lambda/2 (|W|^2 + |H|^2)

by solving for W and H in turn with conjugate gradients. Our choices: the squared loss, of the paper's three;
features and labels are centred, which gives each class an intercept; lambda is a share of the least value
that makes the map zero; and the features are held densely, along their principal axes.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh, svd
from scipy.sparse.linalg import LinearOperator, cg

from hmlc_cli.data.codes import UNKNOWN
from hmlc_cli.graph.scaling import ScaleMethod
from hmlc_cli.learners.baselines.targets import Targets
from hmlc_cli.learners.contract import Learner, Runtime
from hmlc_cli.learners.rivals import shared
from hmlc_cli.learners.rivals.shared import Floats, LinearMap
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.settings import setting

STEPS = 2  # of conjugate gradients in each half of a round


@dataclass(frozen=True, kw_only=True)
class Leml(Learner):
    """LEML, a rival of ML-MG: a linear map of low rank, fitted to the known cells."""

    penalty: float = setting(
        0.03, "As a share of the one that leaves no map.", positive=True, grid=(0.001, 0.01, 0.03, 0.1, 0.3)
    )
    rank: int = setting(50, "The greatest rank of the map.", positive=True, grid=(50, 10, 200))
    rounds: int = setting(5, "How often each factor is solved for.", positive=True)
    scale: ScaleMethod = setting("minmax", shared.SCALE)

    def fit(self, training: TrainingSet, runtime: Runtime) -> LinearMap:
        n, m, d = len(training.labelled), training.shape[1], shared.feature_count(training)
        shared.check_size(training, "LEML", 4 * n * d + 4 * min(n, d) ** 2 + 6 * (n + d) * m)
        scaling, points, centre, length = shared.centred_points(training, self.scale)
        targets = Targets.of(shared.with_negatives(training)[training.labelled])
        weights = fit_map(points, targets, self.rank, self.penalty, self.rounds)
        return LinearMap(scaling, centre, weights / np.float32(length), targets.mean)


def fit_map(points: Floats, targets: Targets, rank: int, share: float, rounds: int) -> Floats:
    """W H', for centred labels."""
    spread, axes = _principal_axes(points)
    x, known, rate = points @ axes, targets.labels != UNKNOWN, targets.known_rate
    pull = x.T @ targets.centred
    if not pull.any():
        return np.zeros((points.shape[1], len(rate)), np.float32)
    penalty = np.float32(share * np.linalg.norm(pull, 2))
    left, values, right = svd(pull / (spread[:, None] * rate + penalty), full_matrices=False)
    w, h = left[:, :rank] * np.sqrt(values[:rank]), right[:rank].T * np.sqrt(values[:rank])
    for _ in range(rounds):
        w = _improved(
            w,
            lambda v, h=h: x.T @ ((x @ v @ h.T * known) @ h) + penalty * v,
            pull @ h,
            (spread, h.T @ (rate[:, None] * h), penalty),
        )
        u = x @ w
        h = _improved(
            h, lambda v, u=u: (u @ v.T * known).T @ u + penalty * v, pull.T @ w, (rate, u.T @ u, penalty)
        )
    return axes @ (w @ h.T)


def _principal_axes(points: Floats) -> tuple[Floats, Floats]:
    """The summed squares along each, and the axes as columns."""
    wide = points.shape[1] > len(points)
    spread, vectors = eigh(points @ points.T if wide else points.T @ points, driver="evd")
    kept = spread > 1e-6 * spread[-1]
    spread, vectors = spread[kept], vectors[:, kept]
    return spread, points.T @ vectors / np.sqrt(spread) if wide else vectors


def _improved(
    start: Floats, hessian: Callable[..., Floats], wanted: Floats, usual: tuple[Floats, Floats, np.float32]
) -> Floats:
    """A few steps towards hessian(V) = wanted.

    With `usual` = (a, G, lambda), the Hessian would be diag(a) V G + lambda V if each class's known cells
    were spread evenly over the rows. That is the preconditioner, and it is exact when all are known.
    """
    values, turn = eigh(usual[1])
    divisors = np.outer(usual[0], np.maximum(values, 0)) + usual[2]

    def operator(function: Callable[[NDArray], NDArray]) -> LinearOperator:
        return LinearOperator(
            (start.size,) * 2, lambda flat: function(flat.reshape(start.shape)).ravel(), dtype=np.float32
        )

    inverse = operator(lambda v: (v @ turn / divisors) @ turn.T)
    found = cg(operator(hessian), wanted.ravel(), start.ravel(), rtol=1e-4, maxiter=STEPS, M=inverse)[0]
    return found.reshape(start.shape)
