"""Average precision and ROC AUC: per row, per class and pooled over all cells.

Unknown cells are left out. Scores are compared in their own precision and may be infinite; minus infinity was
not predicted. An undefined result is NaN.

Nothing here needs the permutation that sorts the scores, only how many *reach* each positive's, or exceed it.
That takes a plain sort, which NumPy vectorises, and a binary search for each positive.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.matrices import POSITIVE, UNKNOWN, LabelMatrix, ScoreMatrix
from hmlc_cli.metrics.pair import BLOCK_CELLS, Block, Pair, cells_of

POOLED_BLOCKS = 32  # are sorted together, since each sorted run is searched for every positive


def ap(truth: Any, scores: Any) -> float:
    """ML-MG's AP: label-ranking average precision, ties at their worst rank, over rows with a positive."""
    return mean_defined(row_ap(Pair.of(truth, scores)))


def auprc(truth: Any, scores: Any) -> float:
    """MAPLE's AUPRC: the step-wise average precision of all known cells pooled (micro)."""
    return pooled_curve(Pair.of(truth, scores)).auprc


def auprc_macro(truth: Any, scores: Any) -> float:
    """The mean of each class's average precision, over the classes that have a positive."""
    return mean_defined(class_areas(Pair.of(truth, scores))[0])


def mean_defined(values: NDArray[np.float64]) -> float:
    """The mean of the values that are not NaN."""
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if defined.size else np.nan


def ratio(numerator: Any, denominator: Any, undefined: float = np.nan) -> NDArray[np.float64]:
    """A quotient that is `undefined` where the denominator is 0."""
    result = np.full(np.broadcast(numerator, denominator).shape, undefined, dtype=np.float64)
    return np.divide(numerator, denominator, out=result, where=np.not_equal(denominator, 0))


class Share(NamedTuple):
    """A metric as a part and a whole for each class, so that those of any classes can be summed."""

    part: NDArray
    whole: NDArray

    @classmethod
    def mean(cls, values: NDArray[np.float64], weights: Any = 1) -> Share:
        """The mean of the classes' values that are not NaN."""
        return cls(np.nan_to_num(values) * weights, ~np.isnan(values) * weights)

    def of(self, classes: NDArray | slice = slice(None)) -> float:
        return float(ratio(self.part[classes].sum(), self.whole[classes].sum()))


def row_ap(pair: Pair) -> NDArray[np.float64]:
    """Each row's label-ranking average precision."""
    found = [np.empty(0)]
    for block in pair.blocks():
        rows, values, ordered = sorted_rows(block)
        reaching = search_rows(ordered, rows, values, np.greater_equal)
        if pair.shared is None:
            reaching += block.rest[rows] * (values == -np.inf)
        elif block.rest.any():  # the rest are all the classes but those held
            held = -np.sort(np.where(block.classes < 0, np.nan, -block.values), axis=1)
            others = np.searchsorted(np.sort(-pair.shared), -values, "right")
            others -= search_rows(held, rows, values, np.greater_equal)
            reaching += others * (block.rest[rows] > 0)
        found.append(_average_precisions(rows, reaching, len(ordered)))
    return np.concatenate(found) if pair.shape[1] else np.full(pair.shape[0], np.nan)


def class_areas(pair: Pair) -> NDArray[np.float64]:
    """Each class's average precision and its ROC AUC, as two rows."""
    if pair.shared is not None or not all(pair.shape):  # all the cells of a class are tied
        positives, known = pair.counts.positives, pair.counts.known
        pairs = positives * (known - positives)
        return np.array([ratio(positives, known * (positives > 0)), ratio(pairs / 2, pairs)])
    if pair.is_thin:
        return _thin_class_areas(pair)
    turned = LabelMatrix(pair.truth.dense().T), ScoreMatrix(pair.scores.dense().T)
    found = []
    for block in Pair(*turned, rows=pair.columns, columns=pair.rows).blocks():
        lines, values, ordered = sorted_rows(block)
        reaching = search_rows(ordered, lines, values, np.greater_equal)
        exceeding = search_rows(ordered, lines, values, np.greater)
        found.append(_areas(lines, reaching, exceeding, block.known))
    return np.hstack(found)


class Curve(NamedTuple):
    """The pooled precision-recall curve, with a point at each distinct score of a positive, highest first."""

    thresholds: NDArray[np.floating]
    positives: NDArray[np.int64]  # positive cells with exactly this score
    predicted: NDArray[np.int64]  # known cells that reach it

    @property
    def precision(self) -> NDArray[np.float64]:
        return np.cumsum(self.positives) / self.predicted

    @property
    def recall(self) -> NDArray[np.float64]:
        return np.cumsum(self.positives) / self.positives.sum()

    @property
    def auprc(self) -> float:
        return float(ratio((self.precision * self.positives).sum(), self.positives.sum()))


def pooled_curve(pair: Pair) -> Curve:
    """The precision-recall curve of all known cells."""
    values = [block.values[block.labels == POSITIVE] for block in pair.blocks()]
    negated, positives = np.unique(-np.concatenate(values or [np.empty(0)]), return_counts=True)
    predicted = _pooled_above(pair, -negated, "right")
    if np.inf in negated:  # which the cells that the blocks leave out reach too
        predicted[-1] = pair.counts.known.sum()
    return Curve(-negated, positives, predicted)


def roc_auc(pair: Pair) -> float:
    """The chance that a positive cell outscores a negative one, a tie counting half (micro)."""
    thresholds, positives, reaching = pooled_curve(pair)
    ranks = (reaching + _pooled_above(pair, thresholds, "left")) / 2
    return float(_wins(ranks @ positives, float(positives.sum()), float(pair.counts.known.sum())))


def _pooled_above(pair: Pair, thresholds: NDArray, side: Literal["left", "right"]) -> NDArray[np.int64]:
    """How many known cells exceed each threshold ("left"), or reach it ("right")."""
    if pair.shared is None:
        return _places((-block.known_values().ravel() for block in pair.blocks()), -thresholds, side)
    order = np.argsort(-pair.shared)
    classes = np.searchsorted(-pair.shared[order], -thresholds, side)
    return np.r_[0, pair.counts.known[order].cumsum()][classes]


def _places(blocks: Iterator[NDArray], wanted: NDArray, side: Literal["left", "right"]) -> NDArray[np.int64]:
    """`np.searchsorted` among all the blocks' values, without holding them all."""
    places = np.zeros(len(wanted), np.int64)
    while batch := list(islice(blocks, max(POOLED_BLOCKS, 2 * len(wanted) // BLOCK_CELLS))):
        values = np.concatenate(batch)
        batch.clear()
        values.sort()
        places += np.searchsorted(values, wanted, side)
    return places


def _thin_class_areas(pair: Pair) -> NDArray[np.float64]:
    """Thin rows cannot be turned into columns, so all cells are ranked as one list: by class, then score."""
    found = [(b.classes[b.labels == POSITIVE], b.values[b.labels == POSITIVE]) for b in pair.blocks()]
    classes, values = map(np.concatenate, zip(*found, strict=True))
    steps, known = np.unique(np.append(values, values.dtype.type(-np.inf))), pair.counts.known
    span = np.int64(2 * len(steps) + 1)

    def keys(classes: NDArray, values: NDArray) -> NDArray[np.int64]:
        """Integers in that order, in which a score counts only as at a positive's, or between two."""
        order, step = np.argsort(values), np.empty(len(values), np.intp)
        step[order] = np.searchsorted(steps, values[order], "right")  # a search in order stays in cache
        return (classes + 1) * span - 2 * step + (values == steps[step - 1]) - 1

    own = np.sort(keys(classes, values))
    classes, unscored = own // span, own % span == span - 2
    cells = (keys(b.classes[b.labels != UNKNOWN], b.values[b.labels != UNKNOWN]) for b in pair.blocks())
    places = _places(cells, np.concatenate([own + 1, own, classes * span]), "left").reshape(3, -1)
    reaching, exceeding = places[:2] - places[2]
    return _areas(classes, np.where(unscored, known[classes], reaching), exceeding, known)


def _areas(lines: NDArray, reaching: NDArray, exceeding: NDArray, known: NDArray) -> NDArray[np.float64]:
    """Each line's average precision and ROC AUC, from how many of its cells lie above each positive."""
    count = len(known)
    ranks, positives = np.bincount(lines, (reaching + exceeding) / 2, count), np.bincount(lines, None, count)
    return np.array([_average_precisions(lines, reaching, count), _wins(ranks, positives, known)])


def _average_precisions(lines: NDArray, reaching: NDArray, count: int) -> NDArray[np.float64]:
    """Of `count` lines. Sorting (line, reaching) as one integer orders each line's positives, ties equal."""
    width, positives = reaching.max(initial=0) + 1, np.bincount(lines, minlength=count)
    keys = np.sort(lines * width + reaching)
    hits = np.searchsorted(keys, keys, "right") - (np.cumsum(positives) - positives)[lines]
    return ratio(np.bincount(lines, hits / (keys - lines * width), count), positives)


def _wins(ranks: Any, positives: Any, known: Any) -> NDArray[np.float64]:
    """Mann and Whitney's share, from the sum of the positives' mid-ranks, less the pairs among themselves."""
    pairs = positives * (known - positives)
    return ratio(pairs - (ranks - positives**2 / 2), pairs)


def sorted_rows(block: Block) -> tuple[NDArray[np.intp], NDArray, NDArray]:
    """The row and score of each positive, and each row's known scores from the highest down."""
    rows, places = cells_of(block.labels == POSITIVE)
    ordered = np.negative(block.known_values())
    ordered.sort(axis=1)
    return rows, block.values[rows, places], np.negative(ordered, out=ordered)


def search_rows(ordered: NDArray, rows: NDArray, wanted: NDArray, precedes: np.ufunc) -> NDArray[np.int64]:
    """How many values of its own sorted row precede each wanted value: all the binary searches in step."""
    flat, size = ordered.ravel(), ordered.shape[1]
    start = rows * size
    position = start + np.zeros(wanted.shape, np.intp)
    while size > 1:
        half = size // 2
        position += half * precedes(flat[position + (half - 1)], wanted)
        size -= half
    return position + precedes(flat[position], wanted) - start
