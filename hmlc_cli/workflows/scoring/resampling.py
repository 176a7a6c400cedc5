"""How much a figure owes to the choice of rows: intervals for a reader, a jackknife for `hmlc compare`."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.progress import Progress
from hmlc_cli.workflows.scoring.measures import Values, is_count, value_range
from hmlc_cli.workflows.scoring.settings import Settings

BOOTSTRAP_METHOD = "percentiles over resampled rows, shifted so that their median is the estimate"
PARTS = 10
MOST_JACKKNIFE_ROWS = 10_000

Lists = dict[tuple[str, ...], dict[str, list[float] | None]]
Grade = Callable[[NDArray[np.intp]], Values]  # on some rows, which may repeat


def intervals(
    grade: Grade, estimates: Values, units: NDArray[np.uint64], settings: Settings, progress: Progress
) -> Lists:
    """The bootstrap's [low, high] for each estimate. Rows of one unit, which are copies, go together."""
    _, first, unit = np.unique(units, return_index=True, return_inverse=True)
    unit = np.argsort(np.argsort(first))[unit]  # numbered as they come, so that ids do not change the draws
    random, draws = np.random.default_rng(settings.seed), []
    for done in range(1, settings.bootstrap + 1):
        times = np.bincount(random.integers(len(first), size=len(first)), minlength=len(first))
        draws.append(grade(np.repeat(np.arange(len(unit)), times[unit])))
        progress(done, settings.bootstrap)

    def interval(name: str, estimate: float, drawn: NDArray[np.float64]) -> list[float] | None:
        drawn, tail = drawn[np.isfinite(drawn)], (1 - settings.confidence) / 2
        if not len(drawn):
            return None
        # Repeating a rare class's positives inflates its average precision, by so much that plain percentiles
        # of auprc_macro can lie wholly above the estimate. The spread is sound; the shift removes the bias.
        low, middle, high = np.quantile(drawn, [tail, 0.5, 1 - tail])
        return np.clip(estimate + np.array([low - middle, high - middle]), *value_range(name)).tolist()

    return _for_each(estimates, draws, interval)


def jackknife(grade: Grade, estimates: Values, units: NDArray[np.uint64], progress: Progress) -> Lists:
    """How each figure moves when each of `PARTS` parts of the rows is left out, about the mean of the moves.

    A row's part follows from the digest of its id, so it is the same in every run, and the moves of two runs
    can be subtracted. A sample stands in for very many rows, and its moves are scaled to those of the whole.
    """
    rows = np.sort(np.argsort(units, kind="stable")[:MOST_JACKKNIFE_ROWS])
    share, draws, too_few = len(rows) / len(units), [], len(np.unique(units)) < PARTS
    for part in range(PARTS):
        draws.append(grade(rows[units[rows] % PARTS != part]))
        progress(part + 1, PARTS)

    def moves(name: str, estimate: float, drawn: NDArray[np.float64]) -> list[float] | None:
        if too_few or not np.isfinite(drawn).all():
            return None
        scale = share ** (-0.5 if is_count(name) else 0.5)
        return [float(f"{move:.6g}") for move in (drawn - drawn.mean()) * scale]

    return _for_each(estimates, draws, moves)


def _for_each(
    estimates: Values, draws: Sequence[Values], summary: Callable[[str, float, NDArray], list[float] | None]
) -> Lists:
    return {
        path: {
            name: summary(name, estimate, np.array([draw[path][name] for draw in draws], dtype=float))
            if np.isfinite(estimate)
            else None
            for name, estimate in values.items()
        }
        for path, values in estimates.items()
    }
