"""What kind of numbers the scores are, which matters only where they are read as probabilities."""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.matrices import ScoreMatrix

# "other" is no further from 0 to 1 than a regression onto labels overshoots. "unbounded" is, as votes are.
Scale = Literal["probabilities", "logits", "log-probabilities", "labels", "other", "unbounded"]

LOGITS_REACH_BELOW = -0.5
MOST_OVERSHOOT = 3
ROUNDING = 1e-4


def find_scale(scores: Any, logits: bool | None = None) -> Scale:
    """Tell the scale from the scores. `logits` says that they are logits, or to take them as they are."""
    if logits:
        return "logits"
    lowest, highest, hard, has_gaps = math.inf, -math.inf, True, False
    for _, block in ScoreMatrix.of(scores).blocks():
        values = block.stored.data if block.is_thin else block.dense()
        if values.size and not np.isfinite([values.min(), values.max()]).all():
            values = values[np.isfinite(values)]
        has_gaps |= values.size < math.prod(block.shape)
        if values.size:
            lowest, highest = min(lowest, float(values.min())), max(highest, float(values.max()))
            hard = hard and bool(((values == 1) | (values == 0) | (values == -1)).all())
    # A list leaves out the unlikely classes, so its log-probabilities need not reach far down.
    is_logarithm = (highest <= ROUNDING and lowest < LOGITS_REACH_BELOW) or (
        lowest <= highest <= 0 and has_gaps
    )
    if hard and not (logits is None and is_logarithm and lowest == 0):  # log(1), and minus infinity
        return "labels"
    if logits is None and is_logarithm:
        return "log-probabilities"
    if logits is None and lowest < LOGITS_REACH_BELOW:
        return "logits"
    if logits is None and highest > MOST_OVERSHOOT:
        return "unbounded"
    return "probabilities" if lowest >= -ROUNDING and highest <= 1 + ROUNDING else "other"


def as_probabilities(values: NDArray[np.floating], scale: Scale) -> NDArray[np.floating]:
    """Scores from 0 to 1. Unbounded ones have no such reading, so the caller must refuse or rescale them."""
    if scale == "logits":
        return np.exp(-np.logaddexp(0, -values))
    return np.clip(np.exp(values) if scale == "log-probabilities" else values, 0, 1)


def on_scale(threshold: float, scale: Scale) -> float:
    """A probability as a score. Converting the scores would do the same, but round large ones into ties.

    A threshold that cannot be a probability is a score already.
    """
    if scale == "logits" and 0 < threshold < 1:
        return math.log(threshold / (1 - threshold))
    return math.log(threshold) if scale == "log-probabilities" and 0 < threshold <= 1 else threshold
