"""The threshold at which precision or recall can be promised, from a sample of rows.

Pooled precision is at least P exactly when a row's `right - P x accepted` has a mean of at least 0, and
recall is alike with `true` for `accepted`. Rows are independent, though their cells are not. Each threshold
is tested by betting on that gain row after row (Waudby-Smith and Ramdas, "Estimating means of bounded random
variables by betting"), in an order that no label affects (Angelopoulos et al., "Learn then Test").
Where no row has more than one cell, as with one path, the exact binomial test takes the place of the bets.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from hmlc_cli.data.rules import Measure

STEP = 1.01  # each threshold accepts this many times the cells of the one before
MOST_STAKE = 0.99  # of the wealth that the worst possible row would take
START_RATIO = 3  # each start accepts this many times the cells of the one before
USUAL_STARTS = 3


@dataclass(frozen=True)
class Sample:
    """The scored cells of some rows in random order."""

    rows: NDArray[np.integer]
    scores: NDArray[np.floating]
    right: NDArray  # what accepting each adds to the row's right cells
    counted: NDArray[np.bool_]  # and to its accepted ones: nothing, if it takes another's place
    positives: NDArray[np.integer]  # in each row, scored or not
    crowded: NDArray[np.floating]  # for each k, the highest k-th best score that any row may have
    most_positives: int  # that any row may have


@dataclass(frozen=True)
class Step:
    """What a threshold does to each row."""

    threshold: float
    right: NDArray[np.float64]
    sizes: NDArray[np.float64]  # what `right` is a share of: the accepted cells, or the true ones
    most: int  # the greatest size that a row may have


def certify(sample: Sample, measure: Measure, level: float, confidence: float) -> float | None:
    """The lowest threshold that promises the precision, or the highest that promises the recall.

    Testing stops at a failure. Precision is hard to show where few cells are accepted, so there it starts
    afresh at a few places, each with a part of the risk. A run that reaches the next start adds its part.
    """
    allowed, starts, part, risk, found = 1 - confidence, None, 0.0, 0.0, None
    for step in _steps(sample, measure):
        if starts is None:
            if (starts := _starts(step, level, allowed) if measure == "precision" else [0]) is None:
                continue
            part = allowed / len(starts)
        while starts and step.sizes.sum() >= starts[0]:
            starts, risk = starts[1:], risk + part
        if risk and _passes(step, measure, level, risk):
            found = step.threshold
        elif starts:
            risk = 0
        else:
            break
    return found


def _passes(step: Step, measure: Measure, level: float, risk: float) -> bool:
    if step.most <= 1:
        return bool(bdtrc(round(step.right.sum()) - 1, round(step.sizes.sum()), level) <= risk)
    # The bettor's best moment may count. But some threshold always shows a recall, so there only the end
    # does: that costs little, and leaves room for the noise of a finite batch of new rows.
    wealth = _wealth(step, level, risk)
    return bool((wealth.max() if measure == "precision" else wealth[-1]) >= -np.log(risk))


def _starts(step: Step, level: float, allowed: float) -> list[float] | None:
    """The numbers of accepted cells at which to start, from this step's up to one a row.

    None if a test would hardly pass at this step, even with every accepted cell right.
    """
    rows, accepted = len(step.sizes), step.sizes.sum()
    wanted = np.clip(-rows * np.log(level) / 2, -np.log(allowed), _ample(allowed))
    if np.log1p((1 - level) * step.sizes * _most_bet(step, level)).sum() < wanted:
        return None
    count = 1 + int(np.log(max(rows / accepted, 1)) / np.log(START_RATIO))
    return [accepted * START_RATIO**number for number in range(count)]


def _ample(allowed: float) -> float:
    """A log of wealth with room to spare, since a sample that suffices on average fails half the time."""
    return 1.5 * np.log(USUAL_STARTS / allowed)


def rows_needed(sample: Sample, measure: Measure, level: float, confidence: float) -> int | None:
    """About how many rows like these would show the level. None if these do not even reach it."""
    growth, stakes = 0.0, np.geomspace(0.02, MOST_STAKE, 12)[:, None]
    for step in _steps(sample, measure):
        gains = (step.right - level * step.sizes)[step.sizes > 0]
        if gains.sum() > 0:
            growth = max(growth, np.log1p(stakes * gains / (level * step.most)).sum(axis=1).max())
    if not growth:
        return None
    factor = max(_ample(1 - confidence) / growth, 1.5)
    return int(float(f"{factor * len(sample.positives):.2g}"))


def _most_bet(step: Step, level: float) -> float:
    return MOST_STAKE / (level * max(step.most, 1))


def _wealth(step: Step, level: float, risk: float) -> NDArray[np.float64]:
    """The log of what the bettor has after each row. Each bet depends on the earlier rows alone."""
    gains, count = step.right - level * step.sizes, len(step.sizes)
    seen, at_level = (np.cumsum(values) - values for values in (gains**2, level * (1 - level) * step.sizes))
    variance = (np.maximum(seen, at_level) + 1e-12) / np.maximum(np.arange(count), 1)
    # Until some rows have had a say, the guess is that one more would stake a single cell.
    variance += level * (1 - level) / (1 + np.arange(count))
    bets = np.minimum(np.sqrt(-2 * np.log(risk) / (count * variance)), _most_bet(step, level))
    return np.cumsum(np.log1p(bets * gains))


def _steps(sample: Sample, measure: Measure) -> Iterator[Step]:
    """From the safest threshold onwards: the highest for precision, and the lowest for recall."""
    count, total = len(sample.positives), len(sample.scores)
    if not total:
        return
    ranks = np.geomspace(1, total, int(np.log(total) / np.log(STEP)) + 2).round().astype(np.int64)
    thresholds = np.unique(np.sort(sample.scores)[total - ranks])
    if measure == "recall":
        cells = np.flatnonzero(sample.right)
        cells = cells[np.argsort(sample.scores[cells])]
        right, done = np.bincount(sample.rows[cells], minlength=count).astype(np.float64), 0
        for threshold, below in zip(
            thresholds, np.searchsorted(sample.scores[cells], thresholds), strict=True
        ):
            right, done = right - np.bincount(sample.rows[cells[done:below]], minlength=count), below
            yield Step(float(threshold), right, sample.positives.astype(np.float64), sample.most_positives)
        return
    cells = np.argsort(sample.scores)
    right, accepted, done = np.zeros(count), np.zeros(count), total
    for threshold, first in zip(
        thresholds[::-1], np.searchsorted(sample.scores[cells], thresholds)[::-1], strict=True
    ):
        new, done = cells[first:done], first
        accepted = accepted + np.bincount(sample.rows[new], sample.counted[new], count)
        right = right + np.bincount(sample.rows[new], sample.right[new], count)
        yield Step(float(threshold), right, accepted, int(np.count_nonzero(sample.crowded >= threshold)))
