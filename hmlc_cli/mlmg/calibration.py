"""Rescaling each row of Z so that rows compare with one another. No row's ranking changes."""

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.matrices import ScoreMatrix
from hmlc_cli.mlmg.settings import Calibration


def calibrate(
    z: ScoreMatrix, kind: Calibration, inflow: NDArray, beta: float, pull: NDArray | float
) -> ScoreMatrix:
    """`degree` undoes the growth of scores with a row's degree; `max` makes each row's best class 1.

    `inflow` is each row's summed normalised graph weights, and `pull` the weight of its prior.
    """
    if kind == "none":
        return z
    gains = np.where(inflow > 0, 1 + (inflow - 1) * beta / np.maximum(beta + pull, 1e-300), 1)
    factors = np.maximum(z.row_max() if kind == "max" else gains, 1e-20).astype(np.float32)

    def rescaled(values: NDArray, factors: NDArray) -> NDArray:
        if kind == "max":
            return values / factors
        # Dividing the odds leaves 0 and 1 in place. Each step is monotone, so rounding breaks no edge.
        with np.errstate(divide="ignore", over="ignore"):
            return np.where(values > 0, np.reciprocal(1 + factors * (1 / values - 1)), values)

    if z.is_thin:
        return z.with_values(rescaled(z.stored.data, factors[z.cell_rows]), z.absent)
    return ScoreMatrix(rescaled(z.dense(), factors[:, None])).held_like(z)
