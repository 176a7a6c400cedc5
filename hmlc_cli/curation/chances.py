"""From a judge's log odds to how common mistakes are, and to each label's chance of being one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

LONGER = 3  # the long tail, over the short one
USUAL_SHARE, USUAL_WEIGHT = 0.05, 10  # what is presumed of mistakes, as if from so many labels
WEAK = (0.35, 0.8)  # rates that are likelier to mean weak evidence than so many mistakes
STEEPEST = 2  # times the step between the tails: how far the rate may still fall beyond the short one
LIKENESS = 1.2  # real mistakes may be this much commoner or rarer in a tail than their stand-ins

REACH = 3.0  # of x: beyond it, cells would only bend the curve where it matters least
USUAL, FIRMNESS = np.array([1, 0, 0.5]), np.array([4, 0.5, 0.3])  # of a, b and c
BOUNDS = [(0.5, 2.5), (-20, 20), (0, 10)]
MODESTY = 3.0  # log odds of a mistake grow only slowly beyond this, so that none is certain


@dataclass(frozen=True)
class Tails:
    """The labels that look most like mistakes. Each array is for a short tail, and a long one that holds it.

    Mistakes fill any tail at the same rate. Right labels add to that, and more in a longer tail. So the rate
    in a tail is an upper bound, and the lower bound follows the trend towards a tail of no length.
    """

    found: NDArray  # the labels that lie in it
    among: NDArray  # how many would, if all were mistakes

    @property
    def rates(self) -> NDArray:
        return (self.found + USUAL_SHARE * USUAL_WEIGHT) / (self.among + USUAL_WEIGHT)

    @property
    def is_weak(self) -> bool:
        return bool(self.rates[0] > WEAK[0])

    def share(self) -> float:
        """A best guess, on which the probabilities rest."""
        short, long = self.rates
        # As far as the trend stands out from the noise of the counts.
        trend = (long - short) / (1 + 6 / (long * (self.among[0] + USUAL_WEIGHT)))
        share = np.clip(long - 1.5 * trend, short / 3, max(short, long - trend))
        return float(share * np.interp(short, WEAK, (1, 0.05)))

    def bounds(self) -> tuple[float, float]:
        """The least and the greatest share, each with two standard errors of the counts to spare."""
        (in_short, in_long), among = self.found, np.maximum(self.among, 1e-9)
        short, long = self.found / among
        of_short, of_long = (1 + STEEPEST) / among[0], STEEPEST / among[1]
        error = np.sqrt((of_short - of_long) ** 2 * in_short + of_long**2 * (in_long - in_short))
        least = min(short - STEEPEST * (long - short), long) - 2 * error
        most = (in_long + 2 * np.sqrt(in_long + 1) + 2) / among[1]
        return max(least / LIKENESS, 0), min(most * LIKENESS, 1)


def fit_calibration(
    scores: NDArray, floors: NDArray | float, observed: int, weights: NDArray
) -> Callable[[NDArray, NDArray | float], NDArray]:
    """The first `observed` cells have the label in doubt; the others, with `weights`, look like mistakes.

    Mistakes alone would give the label in doubt some odds, the *floor*. With x the judge's log odds above the
    floor's, right labels are taken to add exp(a x + b - c exp(-x)) times the floor: a perfect judge would
    have exp(x) - 1, which likewise falls away near the floor.
    """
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
