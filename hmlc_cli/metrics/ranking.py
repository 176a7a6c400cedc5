"""Average precision and ROC AUC: per row, per class and pooled over all cells.

`truth` is rows x classes with 1 positive, 0 negative and -1 unknown; unknown cells are left out. Scores are
compared in their own precision and may be infinite. An undefined result is NaN.

Nothing here needs the permutation that sorts the scores, only how many lie above each positive. That takes
a plain sort, which NumPy vectorises, and a binary search for each positive.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.metrics.blocks import Matrix, column_blocks, known_only, row_blocks

POOLED_BLOCK_CELLS = 1 << 24  # each block is searched once for every positive, so blocks must be few


def ap(truth: Matrix, scores: Matrix) -> float:
    """ML-MG's AP: label-ranking average precision, ties at their worst rank, over rows with a positive."""
    return mean_defined(row_ap(truth, scores))


def auprc(truth: Matrix, scores: Matrix) -> float:
    """MAPLE's AUPRC: the step-wise average precision of all known cells pooled (micro)."""
    return pooled_curve(truth, scores).auprc


def auprc_macro(truth: Matrix, scores: Matrix) -> float:
    """The mean of each class's average precision, over the classes that have a positive."""
    return mean_defined(class_areas(truth, scores)[0])


def row_ap(truth: Matrix, scores: Matrix) -> NDArray[np.float64]:
    """Each row's label-ranking average precision."""
    return _areas(row_blocks(truth, scores), truth.shape[0], with_roc=False)[0]


def class_areas(truth: Matrix, scores: Matrix) -> NDArray[np.float64]:
    """Each class's average precision and its ROC AUC, as two rows."""
    return _areas(column_blocks(truth, scores), truth.shape[1], with_roc=True)


def mean_defined(values: NDArray[np.float64]) -> float:
    """The mean of the values that are not NaN."""
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if defined.size else np.nan


def ratio(numerator: NDArray | float, denominator: NDArray | float) -> NDArray[np.float64]:
    """A quotient that is NaN where the denominator is 0."""
    result = np.full(np.broadcast(numerator, denominator).shape, np.nan)
    return np.divide(numerator, denominator, out=result, where=np.not_equal(denominator, 0))


@dataclass(frozen=True)
class Curve:
    """The pooled precision-recall curve, with a point at each distinct score of a positive, lowest first."""

    thresholds: NDArray[np.floating]
    positives: NDArray[np.int64]  # positive cells with exactly this score
    predicted: NDArray[np.int64]  # known cells with at least this score
    known: int

    @property
    def precision(self) -> NDArray[np.float64]:
        return self._hits / self.predicted

    @property
    def recall(self) -> NDArray[np.float64]:
        return self._hits / self.positives.sum()

    @property
    def auprc(self) -> float:
        return float(ratio((self.precision * self.positives).sum(), self.positives.sum()))

    @property
    def _hits(self) -> NDArray[np.int64]:
        return np.cumsum(self.positives[::-1])[::-1]


def pooled_curve(truth: Matrix, scores: Matrix) -> Curve:
    """The precision-recall curve of all known cells."""
    thresholds, positives = positive_scores(truth, scores)
    below, known = _count_below(truth, scores, thresholds, with_ties=False)
    return Curve(thresholds, positives, known - below, known)


def roc_auc(truth: Matrix, scores: Matrix) -> float:
    """The chance that a positive cell outscores a negative one, a tie counting half (micro)."""
    thresholds, positives = positive_scores(truth, scores)
    twice_below, known = _count_below(truth, scores, thresholds, with_ties=True)
    total = float(positives.sum())
    # Mann-Whitney: the positives' mid-ranks, less the pairs among themselves.
    wins = ((twice_below * positives.astype(np.float64)).sum() - total**2) / 2
    return float(ratio(wins, total * (known - total)))


def positive_scores(truth: Matrix, scores: Matrix) -> tuple[NDArray[np.floating], NDArray[np.int64]]:
    """The distinct scores of positive cells, ascending, and how many positives have each."""
    found = [values[labels == 1] for labels, values in row_blocks(truth, scores)]
    return np.unique(np.concatenate(found) if found else np.empty(0), return_counts=True)


def _count_below(
    truth: Matrix, scores: Matrix, thresholds: NDArray[np.floating], with_ties: bool
) -> tuple[NDArray[np.int64], int]:
    """Known cells below each threshold (`with_ties`: plus those at or below it), and all known cells."""
    below, known = np.zeros(len(thresholds), dtype=np.int64), 0
    for ordered in _known_scores(truth, scores, max(POOLED_BLOCK_CELLS, 2 * len(thresholds))):
        ordered.sort()
        known += len(ordered)
        below += np.searchsorted(ordered, thresholds, side="left")
        if with_ties:
            below += np.searchsorted(ordered, thresholds, side="right")
    return below, known


def _known_scores(truth: Matrix, scores: Matrix, at_least: int) -> Iterator[NDArray[np.floating]]:
    """The scores of the known cells, in new arrays of `at_least` values, but for the last."""
    parts, size = [], 0
    for labels, values in row_blocks(truth, scores):
        parts.append(values.ravel() if labels.min() >= 0 else values[labels >= 0])
        size += len(parts[-1])
        if size >= at_least:
            joined, parts, size = np.concatenate(parts), [], 0
            yield joined
    if parts:
        yield np.concatenate(parts)


def _areas(blocks: Iterable[tuple[NDArray, NDArray]], lines: int, with_roc: bool) -> NDArray[np.float64]:
    """Average precision, and ROC AUC if asked, along each line of the blocks."""
    result, done = np.full((2, lines), np.nan), 0
    for labels, values in blocks:
        n, m = labels.shape
        ordered = known_only(labels, values)
        ordered.sort(axis=1)
        known = np.count_nonzero(labels >= 0, axis=1) if labels.min() < 0 else np.full(n, m)
        cells = np.flatnonzero(labels == 1)
        line, wanted = cells // m, values.ravel()[cells]
        positives = np.bincount(line, minlength=n)
        below = _search_lines(ordered, line, wanted, np.less)
        # Sorting (line, below) as one integer orders each line's positives, with tied ones equal.
        keys = np.sort(line * m + below)
        hits = np.cumsum(positives)[line] - np.searchsorted(keys, keys)
        precision = hits / (known[line] - (keys - line * m))
        result[0, done : done + n] = ratio(np.bincount(line, precision, n), positives)
        if with_roc:
            twice_below = below + _search_lines(ordered, line, wanted, np.less_equal)
            wins = (np.bincount(line, twice_below, n) - positives**2) / 2
            result[1, done : done + n] = ratio(wins, positives * (known - positives))
        done += n
    return result


def _search_lines(ordered: NDArray, line: NDArray, wanted: NDArray, precedes: np.ufunc) -> NDArray[np.int64]:
    """How many values of its own sorted line precede each wanted value: all the binary searches in step."""
    flat, size = ordered.ravel(), ordered.shape[1]
    start = line * size
    position = start.copy()
    while size > 1:
        half = size // 2
        position += half * precedes(flat[position + (half - 1)], wanted)
        size -= half
    return position + precedes(flat[position], wanted) - start
