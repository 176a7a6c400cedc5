"""Average precision and ROC AUC: per row, per class and pooled over all cells.

Unknown cells are left out. Scores are compared in their own precision and may be infinite; minus infinity was
not predicted. An undefined result is NaN.

Nothing here needs the permutation that sorts the scores, only how many lie above each positive. That takes
a plain sort, which NumPy vectorises, and a binary search for each positive.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.metrics.pair import Block, Pair

_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")
POOLED_BLOCK_CELLS = 1 << 24  # each block is searched once for every positive, so blocks must be few


def ap(truth: Any, scores: Any) -> float:
    """ML-MG's AP: label-ranking average precision, ties at their worst rank, over rows with a positive."""
    return mean_defined(row_ap(Pair.of(truth, scores)))


def auprc(truth: Any, scores: Any) -> float:
    """MAPLE's AUPRC: the step-wise average precision of all known cells pooled (micro)."""
    return pooled_curve(Pair.of(truth, scores)).auprc


def auprc_macro(truth: Any, scores: Any) -> float:
    """The mean of each class's average precision, over the classes that have a positive."""
    return mean_defined(class_areas(Pair.of(truth, scores))[0])


def row_ap(pair: Pair) -> NDArray[np.float64]:
    """Each row's label-ranking average precision."""
    return _areas(pair.blocks(), pair.shape[0], pair.shared, with_roc=False)[0]


def class_areas(pair: Pair) -> NDArray[np.float64]:
    """Each class's average precision and its ROC AUC, as two rows."""
    if pair.is_thin:
        return _thin_class_areas(pair)
    return _areas(pair.class_blocks(), pair.shape[1], None, with_roc=True)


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


def pooled_curve(pair: Pair) -> Curve:
    """The precision-recall curve of all known cells."""
    thresholds, positives = positive_scores(pair)
    below, known = _count_below(pair, thresholds, with_ties=False)
    return Curve(thresholds, positives, known - below, known)


def roc_auc(pair: Pair) -> float:
    """The chance that a positive cell outscores a negative one, a tie counting half (micro)."""
    thresholds, positives = positive_scores(pair)
    twice_below, known = _count_below(pair, thresholds, with_ties=True)
    total = float(positives.sum())
    # Mann-Whitney: the positives' mid-ranks, less the pairs among themselves.
    wins = ((twice_below * positives.astype(np.float64)).sum() - total**2) / 2
    return float(ratio(wins, total * (known - total)))


def positive_scores(pair: Pair) -> tuple[NDArray[np.floating], NDArray[np.int64]]:
    """The distinct scores of positive cells, ascending, and how many positives have each."""
    found = [block.values[block.labels == 1] for block in pair.blocks()]
    return np.unique(np.concatenate(found) if found else np.empty(0), return_counts=True)


def _count_below(
    pair: Pair, thresholds: NDArray[np.floating], with_ties: bool
) -> tuple[NDArray[np.int64], int]:
    """Known cells below each threshold (`with_ties`: plus those at or below it), and all known cells."""
    below, known = np.zeros(len(thresholds), dtype=np.int64), 0
    for ordered, counts in _known_scores(pair, max(POOLED_BLOCK_CELLS, 2 * len(thresholds))):
        known += len(ordered) if counts is None else int(counts[-1])
        for side in _SIDES[: 1 + with_ties]:
            places = np.searchsorted(ordered, thresholds, side)
            below += places if counts is None else counts[places]
    return below, known


def _known_scores(pair: Pair, at_least: int) -> Iterator[tuple[NDArray, NDArray | None]]:
    """Known scores in sorted runs of `at_least`; where each stands for several cells, the cells before it."""
    parts, size = [], 0
    if pair.is_thin:
        found = ((cells.values, cells.counts) for cells in pair.known_cells())
    else:
        blocks = pair.blocks()
        found = ((b.values.ravel() if b.labels.min() >= 0 else b.values[b.labels >= 0], None) for b in blocks)
    for values, counts in found:
        if counts is not None:
            order = np.argsort(values)
            yield values[order], np.concatenate([[0], np.cumsum(counts[order])])
            continue
        parts.append(values)
        size += len(values)
        if size >= at_least:
            yield _emptied(parts), None
            size = 0
    if parts:
        yield _emptied(parts), None


def _emptied(parts: list[NDArray]) -> NDArray:
    """The values of all the parts, sorted."""
    joined = np.concatenate(parts)
    parts.clear()
    joined.sort()
    return joined


def _areas(
    blocks: Iterable[Block], lines: int, shared: NDArray | None, with_roc: bool
) -> NDArray[np.float64]:
    """Average precision, and ROC AUC if asked, along each line of the blocks."""
    result, done = np.full((2, lines), np.nan), 0
    for block in blocks:
        n, m = block.labels.shape
        ordered = block.known_values()
        ordered.sort(axis=1)
        known = block.known
        cells = np.flatnonzero(block.labels == 1)
        line, wanted = cells // m, block.values.ravel()[cells]
        positives = np.bincount(line, minlength=n)
        below = _search_lines(ordered, line, wanted, np.less) + _rest_below(block, shared, line, wanted)
        # Sorting (line, below) as one integer orders each line's positives, with tied ones equal.
        width = max(int(known.max()), 1)
        keys = np.sort(line * width + below)
        hits = np.cumsum(positives)[line] - np.searchsorted(keys, keys)
        precision = hits / (known[line] - (keys - line * width))
        result[0, done : done + n] = ratio(np.bincount(line, precision, n), positives)
        if with_roc:
            twice_below = below + _search_lines(ordered, line, wanted, np.less_equal)
            wins = (np.bincount(line, twice_below, n) - positives**2) / 2
            result[1, done : done + n] = ratio(wins, positives * (known - positives))
        done += n
    return result


def _rest_below(
    block: Block, shared: NDArray | None, line: NDArray, wanted: NDArray
) -> NDArray[np.int64] | int:
    """How many of the negatives that its line leaves out lie below each wanted value."""
    if block.columns is None:
        return 0
    rest = np.asarray(block.rest)[line]
    if shared is None:
        return rest * (wanted > -np.inf)
    ordered = np.sort(np.where(block.columns < 0, np.nan, block.values), axis=1)
    held = _search_lines(ordered, line, wanted, np.less)
    return np.where(rest, np.searchsorted(np.sort(shared), wanted) - held, 0)


def _thin_class_areas(pair: Pair) -> NDArray[np.float64]:
    """Rows cannot be turned into columns here, so each cell is tallied at its class's next positive down."""
    m = pair.shape[1]
    found = [(c.columns[c.positive], c.values[c.positive]) for c in pair.known_cells()]
    columns, values = map(np.concatenate, zip(*found, strict=True))
    if not len(values):
        return np.full((2, m), np.nan)
    thresholds = np.unique(values)
    span = np.int64(len(thresholds) + 1)
    steps, positives = np.unique(columns * span + _searched(thresholds, values), return_counts=True)
    del found, columns, values
    owner = steps // span
    known, reached, tied = np.zeros(m), np.zeros(len(steps)), np.zeros(len(steps))
    for cells in pair.known_cells():
        known += np.bincount(cells.columns, cells.counts, m)
        counts = np.ones(len(cells.values)) if cells.counts is None else cells.counts.astype(float)
        passed = _searched(thresholds, cells.values)
        keys = cells.columns * span + passed
        step = _searched(steps, keys) - 1
        inside = (step >= 0) & (owner[step] == cells.columns)
        np.add.at(reached, step[inside], counts[inside])
        equal = (steps[step] == keys) & (thresholds[passed - 1] == cells.values)
        np.add.at(tied, step[equal], counts[equal])

    def from_the_top(counts: NDArray) -> NDArray:
        return np.cumsum(np.bincount(owner, counts, m))[owner] - np.cumsum(counts) + counts

    reached, total = from_the_top(reached), np.bincount(owner, positives, m)
    precision = np.bincount(owner, positives * from_the_top(positives) / reached, m)
    wins = np.bincount(owner, positives * (known[owner] - reached + tied / 2), m) - total**2 / 2
    return np.array([ratio(precision, total), ratio(wins, total * (known - total))])


def _searched(ordered: NDArray, wanted: NDArray) -> NDArray[np.intp]:
    """How many ordered values are at most each wanted one. A search in order stays in cache."""
    order, result = np.argsort(wanted), np.empty(len(wanted), np.intp)
    result[order] = np.searchsorted(ordered, wanted[order], side="right")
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
