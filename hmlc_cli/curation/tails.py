"""How common mistakes are, from the labels that look most like one.

Mistakes fill any tail of the evidence at the same rate. Right labels add to that, and more in a longer tail.
So the rate in a tail is an upper bound, and the lower bound follows the trend towards a tail of no length.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

LONGER = 3  # the long tail, over the short one
USUAL_SHARE, USUAL_WEIGHT = 0.05, 10  # what is presumed of mistakes, as if from so many labels
WEAK = (0.35, 0.8)  # rates that are likelier to mean weak evidence than so many mistakes
STEEPEST = 2  # times the step between the tails: how far the rate may still fall beyond the short one
LIKENESS = 1.2  # real mistakes may be this much commoner or rarer in a tail than their stand-ins


@dataclass(frozen=True)
class Tails:
    """Each array is for a short tail, and for a long one that holds it."""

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
