"""What kind of numbers the scores are, which matters only where a threshold is applied."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.workflows.scoring.gather import row_slices

Scale = Literal["probabilities", "logits", "labels", "other"]

LOGITS_REACH_BELOW = -0.5  # a regression onto 0/1 labels overshoots, but not this far
ROUNDING = 1e-4


def find_scale(scores: NDArray[np.floating], logits: bool | None) -> Scale:
    """Tell the scale from the finite scores, unless `logits` says."""
    if logits:
        return "logits"
    lowest, highest, hard = math.inf, -math.inf, True
    for rows in row_slices(*scores.shape):
        values = scores[rows]
        if np.isinf([values.min(), values.max()]).any():
            values = values[np.isfinite(values)]
        if values.size:
            lowest, highest = min(lowest, float(values.min())), max(highest, float(values.max()))
            hard = hard and bool(((values == 1) | (values == 0) | (values == -1)).all())
    if hard:
        return "labels"
    if lowest < LOGITS_REACH_BELOW and logits is None:
        return "logits"
    return "probabilities" if lowest >= -ROUNDING and highest <= 1 + ROUNDING else "other"


def on_scale(threshold: float, scale: Scale) -> float:
    """A probability as a score. A sigmoid of the scores would do the same, but round large ones into ties.

    A threshold that cannot be a probability is a score already.
    """
    return math.log(threshold / (1 - threshold)) if scale == "logits" and 0 < threshold < 1 else threshold
