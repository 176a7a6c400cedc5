"""Whether a difference between paired runs could be chance: in the choice of seeds, or of test rows."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Test = Literal["t", "wilcoxon"]


def p_value(differences: NDArray[np.float64], moves: NDArray[np.float64] | None, test: Test) -> float:
    """Two-sided, for a mean difference of 0. `moves` is pairs x parts: the jackknife of each difference.

    Seeds that share their test rows share those rows' luck, which no number of seeds averages out. So the
    mean's variance is the sum of that over seeds and that over rows, with Satterthwaite's degrees of freedom.
    """
    from scipy.special import stdtr

    pairs, sources = len(differences), []  # each a variance and its degrees of freedom
    if pairs > 1:
        sources.append((differences.var(ddof=1) / pairs, pairs - 1))
    if pairs and moves is not None:
        freedom = moves.shape[1] - 1
        sources.append((freedom * moves.mean(axis=0).var(), freedom))
    if not sources:
        return math.nan
    if not differences.any():
        return 1.0
    p, variance = 0.0, sum(part for part, _ in sources)
    if variance:
        degrees = 1 / sum((part / variance) ** 2 / freedom for part, freedom in sources)
        p = float(2 * stdtr(degrees, -abs(differences.mean()) / math.sqrt(variance)))
    if test == "t":
        return p
    from scipy.stats import wilcoxon

    # Ranks of pairs know nothing of rows, so both tests must reject.
    return max(float(wilcoxon(differences).pvalue), 0.0 if moves is None else p)
