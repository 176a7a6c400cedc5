"""Intervals from resampling the graded rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.progress import Progress
from hmlc_cli.workflows.scoring.grader import Grader, Values
from hmlc_cli.workflows.scoring.measures import value_range

METHOD = "percentiles over resampled rows, shifted so that their median is the estimate"


def intervals(
    grader: Grader, wanted: Mapping[tuple[str, ...], Sequence[str]], estimates: Values, progress: Progress
) -> dict[tuple[str, ...], dict[str, list[float] | None]]:
    """The [low, high] of each estimate; None where it is undefined."""
    settings, rows = grader.settings, len(grader.problem.truth)
    random = np.random.default_rng(settings.seed)
    draws: list[Values] = []
    for done in range(1, settings.bootstrap + 1):
        draws.append(grader.values(wanted, np.sort(random.integers(rows, size=rows))))
        progress(done, settings.bootstrap)
    return {
        path: {
            name: _interval(
                np.array([draw[path][name] for draw in draws]), estimate, name, settings.confidence
            )
            for name, estimate in values.items()
        }
        for path, values in estimates.items()
    }


def _interval(
    draws: NDArray[np.float64], estimate: float, name: str, confidence: float
) -> list[float] | None:
    draws = draws[np.isfinite(draws)]
    if not len(draws) or not np.isfinite(estimate):
        return None
    # Repeating a rare class's positives inflates its average precision, by so much that plain percentiles of
    # auprc_macro can lie wholly above the estimate. The spread is sound; the shift removes the bias.
    low, middle, high = np.quantile(draws, [(1 - confidence) / 2, 0.5, (1 + confidence) / 2])
    return np.clip(estimate + np.array([low - middle, high - middle]), *value_range(name)).tolist()
