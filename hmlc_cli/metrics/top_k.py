"""Metrics of each row's k best classes.

Equal scores go to the class with the lower `priority`, and then the earlier one. Unknown cells are removed
before the ranking, so they take no place in it. A class that was not predicted (minus infinity) takes none
either: a place that the predictions leave empty is a miss.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.matrices import NEGATIVE, POSITIVE, UNKNOWN, ScoreMatrix
from hmlc_cli.metrics.pair import Block, Pair, cells_of, packed
from hmlc_cli.metrics.ranking import mean_defined, ratio

CALIBRATION_BINS = 10
PROPENSITY_A, PROPENSITY_B = 0.55, 1.5


def top_k(pair: Pair, k: int, priority: NDArray) -> dict[str, float]:
    """Means over rows. Accuracy and precision skip rows with no known cell; the others, with no positive."""
    per_row = [np.empty((5, 0))]
    for block, rows, _, ranks in _hits(pair.among(np.argsort(priority, kind="stable")), k):
        n, positives = len(block.labels), np.count_nonzero(block.labels == POSITIVE, axis=1)
        hits, places = np.bincount(rows, minlength=n), np.minimum(block.known, k)
        accuracy = ratio(hits, places + positives - hits)  # the Jaccard index of the top k and the true set
        f1 = ratio(2 * hits, (places + positives) * (positives > 0))
        ndcg = ratio(np.bincount(rows, _discount(ranks), n), _ideal(positives, k))
        per_row.append(np.array([accuracy, ratio(hits, places), ratio(hits, positives), f1, ndcg]))
    names = ("accuracy", "precision", "recall", "f1", "ndcg")
    return dict(zip(names, map(mean_defined, np.hstack(per_row)), strict=True))


def propensity_scored(pair: Pair, k: int, priority: NDArray, counts: NDArray, total: int) -> dict[str, float]:
    """Precision and nDCG with a hit worth the more, the rarer its class (Jain, Prabhu and Varma, 2016).

    `counts` are each class's positives in `total` training rows.
    """
    order, scale = np.argsort(priority, kind="stable"), max(np.log(max(total, 1)) - 1, 0)
    worth = 1 + scale * ((PROPENSITY_B + 1) / (counts[order] + PROPENSITY_B)) ** PROPENSITY_A
    sums = np.zeros((2, 2))  # of this ranking and of the best; plain and discounted
    for block, rows, cells, ranks in _hits(pair.among(order), k):
        true = cells_of(block.labels == POSITIVE)
        ideal, best = _ideal(np.bincount(true[0]), k), worth[block.classes[true]]
        best_ranks = places_in_rows(true[0])
        best = best[np.lexsort((-best, true[0]))] * (best_ranks < k)
        found = worth[block.classes[rows, cells]]
        sums[0] += found.sum(), found @ (_discount(ranks) / ideal[rows])
        sums[1] += best.sum(), best @ (_discount(best_ranks) / ideal[true[0]])
    return dict(zip(("psp", "psndcg"), ratio(*sums), strict=True))


def calibration_error(pair: Pair, probability: Callable[[NDArray], NDArray]) -> float:
    """How far the score of each row's best class lies from the share of right ones among like scores."""
    excess, count = np.zeros(CALIBRATION_BINS), 0
    for block, rows, cells, _ in _rankings(pair, 1):
        claimed = probability(block.values[rows, cells])
        bins = np.minimum(claimed * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(np.intp)
        excess += np.bincount(bins, claimed - block.labels[rows, cells], CALIBRATION_BINS)
        count += len(rows)
    return float(ratio(np.abs(excess).sum(), count))


def places_in_rows(rows: NDArray[np.integer]) -> NDArray[np.intp]:
    """0, 1, 2 and so on within each run of equal, rising row numbers."""
    sizes = np.bincount(rows)
    return np.arange(len(rows)) - (np.cumsum(sizes) - sizes)[rows]


def top_masks(values: NDArray[np.floating], sizes: Sequence[int]) -> Iterator[NDArray[np.bool_]]:
    """For each k, mark each row's k highest values. Ties go left; NaN and minus infinity are never marked."""
    values = values if values.min() > -np.inf else np.where(values == -np.inf, np.nan, values)
    ordered = np.negative(values)
    ordered.sort(axis=1)  # NaN comes last
    np.negative(ordered, out=ordered)
    for k in sizes:
        cut = np.fmax(ordered[:, k - 1 : k], -np.inf)  # NaN where the row has fewer than k values
        mask = values >= cut
        if k < values.shape[1] and (crowded := np.flatnonzero(ordered[:, k] == cut[:, 0])).size:
            tied = values[crowded] == cut[crowded]
            room = np.count_nonzero(ordered[crowded, :k] == cut[crowded], axis=1).astype(np.int32)
            mask[crowded] &= ~tied | (np.cumsum(tied, axis=1, dtype=np.int32) <= room[:, None])
        yield mask


def _discount(ranks: NDArray) -> NDArray[np.float64]:
    return 1 / np.log2(ranks + 2)


def _ideal(positives: NDArray, k: int) -> NDArray[np.float64]:
    """The discounted gain of rows whose positives all come first."""
    return np.r_[0, _discount(np.arange(positives.max(initial=0))).cumsum()][np.minimum(positives, k)]


def _hits(pair: Pair, k: int) -> Iterator[tuple[Block, NDArray, NDArray, NDArray]]:
    for block, rows, cells, ranks in _rankings(pair, k):
        hit = block.labels[rows, cells] == POSITIVE
        yield block, rows[hit], cells[hit], ranks[hit]


def _rankings(pair: Pair, k: int) -> Iterator[tuple[Block, NDArray, NDArray, NDArray]]:
    """Each block, and the cells of its rows' top k: their rows, their places in the block and their ranks."""
    is_partial = pair.shared is not None and pair.is_thin
    for block in _leading_blocks(pair, k) if is_partial else pair.blocks():
        values = block.known_values()
        rows, cells = cells_of(next(top_masks(values, [min(k, values.shape[1])])))
        yield block, rows, cells[np.lexsort((-values[rows, cells], rows))], places_in_rows(rows)


def _leading_blocks(pair: Pair, k: int) -> Iterator[Block]:
    """Blocks with enough of the shared scores for each row's top k: the best k, and one for each unknown."""
    assert pair.shared is not None
    leaders = np.argsort(-pair.shared, kind="stable")
    for labels in (pair.part(pair.truth, run) for run in pair.runs(room=k)):
        is_open, stored_rows = labels.absent == NEGATIVE, labels.cell_rows
        unknown = np.bincount(stored_rows[labels.stored.data == UNKNOWN], minlength=len(labels))
        rows = np.repeat(np.arange(len(labels)), np.minimum(k + unknown, len(leaders)) * is_open)
        closed = ~is_open[stored_rows]  # such a row knows only what it stores
        columns = np.concatenate([leaders[places_in_rows(rows)], labels.stored.indices[closed]])
        rows = np.concatenate([rows, stored_rows[closed]])
        scores = ScoreMatrix.from_cells(rows, columns, pair.shared[columns], labels.shape, -np.inf)
        yield from packed(labels, scores)
