"""From a judge's log odds to the chance of a mistake.

Mistakes alone would give the label in doubt some odds, the *floor*. Right labels add to that. With x the
judge's log odds above the floor's, they are taken to add exp(a x + b - c exp(-x)) times the floor: a perfect
judge would have exp(x) - 1, which likewise falls away near the floor.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

REACH = 3.0  # of x: beyond it, cells would only bend the curve where it matters least
USUAL, FIRMNESS = np.array([1, 0, 0.5]), np.array([4, 0.5, 0.3])  # of a, b and c
BOUNDS = [(0.5, 2.5), (-20, 20), (0, 10)]
MODESTY = 3.0  # log odds of a mistake grow only slowly beyond this, so that none is certain


def fit_calibration(
    scores: NDArray, floors: NDArray | float, observed: int, weights: NDArray
) -> Callable[[NDArray, NDArray | float], NDArray]:
    """The first `observed` cells have the label in doubt; the others, with `weights`, look like mistakes."""
    near = scores < np.log(floors) + REACH
    first, weights = (np.arange(len(scores)) < observed)[near], np.append(np.ones(observed), weights)[near]
    floors = np.broadcast_to(floors, near.shape)[near]
    terms = _terms(scores[near], floors)

    def loss(curve: NDArray) -> tuple[float, NDArray]:
        right = floors * np.exp(np.minimum(curve @ terms, 50))
        odds, pull = floors + right, (curve - USUAL) * FIRMNESS
        total = weights @ (np.log1p(odds) - first * np.log(odds)) + pull @ (curve - USUAL) / 2
        return total, terms @ (weights * right * (1 / (1 + odds) - first / odds)) + pull

    curve = minimize(loss, USUAL, jac=True, bounds=BOUNDS).x

    def chances(scores: NDArray, floors: NDArray | float) -> NDArray:
        log_odds = -curve @ _terms(scores, floors)
        return expit(np.minimum(log_odds, MODESTY * np.arcsinh(np.maximum(log_odds, 0) / MODESTY)))

    return chances


def _terms(scores: NDArray, floors: NDArray | float) -> NDArray:
    x = scores - np.log(floors)
    return np.stack([x, np.ones(len(x)), -np.exp(-np.maximum(x, -2))])
