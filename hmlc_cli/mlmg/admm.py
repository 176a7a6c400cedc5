"""The paper's solver: ADMM (Algorithm 1) with projected gradient steps for Z.

As printed it stops short of the optimum: multiplying rho by 5 each round freezes the iterate, and cells at
their bounds dominate a line search along the raw gradient. By default this searches along the projected
direction and keeps the two residuals in balance.
"""

from collections.abc import Iterator
from itertools import count

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.mlmg.problem import incidence
from hmlc_cli.mlmg.settings import AdmmSettings
from hmlc_cli.mlmg.tiling import Tiling

PRINTED_GROWTH = 5
LARGEST_RHO = 1e30
STEP_DAMPING = 0.9
BALANCE_EVERY = 10
IMBALANCE = 5


def rounds(tiling: Tiling, settings: AdmmSettings) -> Iterator[float]:
    """How far each round moved Z. It leaves a feasible Z and its multipliers in `tiling`."""
    problem, printed = tiling.problem, settings.schedule == "printed"
    edges, (of_rows, of_classes) = problem.hierarchy.edges_upward, problem.curvatures()
    phi = incidence(edges, len(problem.hierarchy))
    linear = -problem.rewards(problem.labels.dense())
    linear -= 2 * problem.pulls[:, None] * np.nan_to_num(problem.prior.dense())
    z = tiling.z.reshape(linear.shape).astype(np.float64)
    slack = np.zeros((len(z), len(edges)))  # Q
    multipliers = np.zeros_like(slack)  # Lambda, which is never positive in the paper's signs
    rho = settings.rho or (1.0 if printed else 2 * problem.smoothness)
    size = safe_size = 1 / (4 * problem.smoothness + rho)  # of a step; it carries over from round to round
    conflicts, step_numbers = (phi @ phi.T).tocsr(), count()

    def bend(values: NDArray) -> NDArray:
        """The product with the curvature of equation 7."""
        return of_rows @ values + (of_columns @ values.T).T  # the term is symmetric

    for number in count(1):
        before, of_columns = z, of_classes + rho * conflicts
        gradient = linear + (multipliers - rho * slack) @ phi.T + bend(z)
        for _ in range(settings.steps):
            search = next(step_numbers) % settings.step_reuse == 0
            size *= 1 if search else STEP_DAMPING
            if printed and search and (curve := np.vdot(gradient, bend(gradient))) > 0:
                size = np.vdot(gradient, gradient) / curve  # equations 8 and 9 of the supplement
            move = np.clip(z - size * gradient, 0, 1) - z
            bent, share = bend(move), 1.0
            if not printed and (curve := np.vdot(move, bent)) > 0:
                # Stop at the minimum along the move, which keeps even a reused step size from going uphill.
                share = min(max(-np.vdot(gradient, move) / curve, 0), 1)
                size = min(np.vdot(move, move) / curve, 1e6 * safe_size) if search else size
            z = z + share * move
            gradient += share * bent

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
        tiling.take(problem.hierarchy.propagate_max(np.clip(z, 0, 1).astype(np.float32)), -multipliers)
        yield float(np.abs(z - before).sum())
