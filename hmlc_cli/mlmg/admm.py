"""The paper's solver: ADMM (Algorithm 1) with projected gradient steps for Z.

As printed it stops short of the optimum: multiplying rho by 5 each round freezes the iterate, and cells at
their bounds dominate a line search along the raw gradient. By default this searches along the projected
direction and keeps the two residuals in balance.
"""

import math
import time

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hmlc_cli.graph.weights import laplacian
from hmlc_cli.matrices import NEGATIVE, POSITIVE
from hmlc_cli.mlmg import kernels
from hmlc_cli.mlmg.problem import Problem, Solution, Trace
from hmlc_cli.mlmg.settings import AdmmSettings
from hmlc_cli.mlmg.tiling import Tiling
from hmlc_cli.progress import Progress, silent

MAX_ROUNDS = {"balanced": 5000, "printed": 20}
PRINTED_GROWTH = 5
LARGEST_RHO = 1e30
STEP_DAMPING = 0.9
BALANCE_EVERY = 10
IMBALANCE = 5


class _Lagrangian:
    """Equation 7 as a function of Z: <linear, Z> + <Z, curvature(Z)> / 2."""

    def __init__(self, problem: Problem) -> None:
        self.instance_term = 2 * problem.beta * laplacian(problem.instance_affinity)
        self.instance_term += sparse.diags_array(2 * problem.row_pulls)
        self.class_term = 2 * problem.gamma * laplacian(problem.class_affinity)
        edges = problem.hierarchy.edges_upward
        self.phi = sparse.csr_array(
            (np.tile([1.0, -1.0], len(edges)), (edges.ravel(), np.repeat(np.arange(len(edges)), 2))),
            shape=(len(problem.hierarchy), len(edges)),
        )
        self.linear = np.where(problem.labels == NEGATIVE, float(problem.negative_weight), 0.0)
        self.linear[problem.labels == POSITIVE] = -problem.positive_weight
        if problem.prior is not None:
            self.linear -= 2 * problem.pull * np.nan_to_num(problem.prior).astype(np.float64)

        self.rho = math.nan

    def set_rho(self, rho: float) -> None:
        if rho != self.rho:
            self.rho, self.column_term = rho, (self.class_term + rho * (self.phi @ self.phi.T)).tocsr()

    def curvature(self, z: NDArray) -> NDArray:
        result = self.instance_term @ z
        result += (self.column_term @ z.T).T  # the term is symmetric
        return result


class _Descent:
    """Projected gradient steps on the Lagrangian; the step size carries over from round to round."""

    def __init__(self, lagrangian: _Lagrangian, settings: AdmmSettings, safe_step: float) -> None:
        self.lagrangian, self.settings = lagrangian, settings
        self.size = self.safe_step = safe_step
        self.taken = 0

    def run(self, z: NDArray, linear: NDArray) -> NDArray:
        gradient = linear + self.lagrangian.curvature(z)
        step = self._printed_step if self.settings.schedule == "printed" else self._projected_step
        for _ in range(self.settings.steps):
            search = self.taken % self.settings.step_reuse == 0
            self.size *= 1 if search else STEP_DAMPING
            move, bent = step(z, gradient, search)
            z = z + move
            gradient += bent
            self.taken += 1
        return z

    def _printed_step(self, z: NDArray, gradient: NDArray, search: bool) -> tuple[NDArray, NDArray]:
        """Equations 8 and 9 of the supplement."""
        if search and (curve := np.vdot(gradient, self.lagrangian.curvature(gradient))) > 0:
            self.size = np.vdot(gradient, gradient) / curve
        move = np.clip(z - self.size * gradient, 0, 1) - z
        return move, self.lagrangian.curvature(move)

    def _projected_step(self, z: NDArray, gradient: NDArray, search: bool) -> tuple[NDArray, NDArray]:
        move = np.clip(z - self.size * gradient, 0, 1) - z
        bent = self.lagrangian.curvature(move)
        curve = np.vdot(move, bent)
        if curve > 0:
            # Stop at the minimum along the move, which keeps even a reused step size from going uphill.
            share = min(max(-np.vdot(gradient, move) / curve, 0), 1)
            if search:
                self.size = min(np.vdot(move, move) / curve, 1e6 * self.safe_step)
            move *= share
            bent *= share
        return move, bent


def solve_admm(
    problem: Problem,
    start: NDArray[np.float32] | None = None,
    tol: float = 1e-6,
    max_iter: int | None = None,
    check_every: int | None = None,
    progress: Progress = silent,
    settings: AdmmSettings | None = None,
) -> Solution:
    """Run rounds of ADMM until the duality gap is at most `problem.allowed_gap(tol)`."""
    kernels.load()
    began = time.perf_counter()
    settings = settings or AdmmSettings()
    printed = settings.schedule == "printed"
    rho = settings.rho or (1.0 if printed else 2 * problem.smoothness)
    lagrangian = _Lagrangian(problem)
    descent = _Descent(lagrangian, settings, 1 / (4 * problem.smoothness + rho))
    phi = lagrangian.phi
    z = (problem.start() if start is None else start).astype(np.float64)
    slack = np.zeros((len(z), phi.shape[1]))  # Q
    multipliers = np.zeros_like(slack)  # Lambda, which is never positive in the paper's signs
    allowed = problem.allowed_gap(tol)
    last_round = max_iter or MAX_ROUNDS[settings.schedule]
    trace = Trace()
    with Tiling(problem) as tiling:
        for number in range(1, last_round + 1):
            lagrangian.set_rho(rho)
            before, z = z, descent.run(z, lagrangian.linear + (multipliers - rho * slack) @ phi.T)
            margins, old_slack = z @ phi, slack
            shifted = margins + multipliers / rho
            slack = np.maximum(shifted, 0)  # equation 9
            multipliers = rho * np.minimum(shifted, 0)  # equation 10
            if printed:
                rho = min(rho * PRINTED_GROWTH, LARGEST_RHO)
            elif number % BALANCE_EVERY == 0:
                primal, dual = np.linalg.norm(margins - slack), np.linalg.norm(slack - old_slack)
                rho *= 2 if primal > IMBALANCE * dual else 0.5 if dual > IMBALANCE * primal else 1
                rho = min(max(rho, 1e-3 * problem.smoothness), 1e3 * problem.smoothness)

            objective = gap = math.nan
            if number % (check_every or 1) == 0 or number == last_round:
                feasible = problem.hierarchy.propagate_max(np.clip(z, 0, 1).astype(np.float32, order="C"))
                objective, gap = tiling.certify(feasible, tiling.by_tile(-multipliers))
                progress(number, None, f"gap {gap:.2g}, stopping at {allowed:.2g}")
            trace.add(time.perf_counter() - began, np.abs(z - before).mean(), objective, gap)
            if gap <= allowed:
                break
    return Solution(feasible, gap <= allowed, trace)
