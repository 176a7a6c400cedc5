"""Metrics of each row's k best classes.

Equal scores go to the class with the lower `priority`, by default the earlier one. Unknown cells are removed
before the ranking, so they take no place in it. A class that was not predicted (minus infinity) takes none
either: a place that the predictions leave empty is a miss.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.matrices import NEGATIVE, POSITIVE, UNKNOWN, LabelMatrix, ScoreMatrix
from hmlc_cli.metrics.pair import Block, Pair, packed
from hmlc_cli.metrics.ranking import mean_defined, ratio

CALIBRATION_BINS = 10


@dataclass(frozen=True)
class TopK:
    """Means over rows. Accuracy and precision skip rows with no known cell; the others, with no positive."""

    accuracy: float  # the Jaccard index of the top k and the true set
    precision: float
    recall: float
    f1: float
    ndcg: float
    psp: float  # with each hit counted by its class's gain, as a share of the best possible
    psndcg: float


def top_k(pair: Pair, k: int, priority: NDArray | None = None, gains: NDArray | None = None) -> TopK:
    """Grade the top k of every row; a row with fewer known cells has that many places."""
    if priority is not None:
        order = np.argsort(priority, kind="stable")
        pair, gains = pair.among(order), None if gains is None else gains[order]
    k = min(k, pair.shape[1])
    discount = 1 / np.log2(np.arange(2, k + 2))
    ideal = np.concatenate([[0.0], np.cumsum(discount)])
    per_row = [np.empty((5, 0))]
    gained = np.zeros((2, 2))  # by the ranking and by the best one; plain and discounted
    for block, cells, place in _rankings(pair, k):
        n, m = block.labels.shape
        hit = block.labels.ravel()[cells] == POSITIVE
        cells, place = cells[hit], place[hit]
        true = np.flatnonzero(block.labels == POSITIVE)
        hits, positives = np.bincount(cells // m, minlength=n), np.bincount(true // m, minlength=n)
        places, best = np.minimum(block.known, k), ideal[np.minimum(positives, k)]
        per_row.append(
            np.array(
                [
                    ratio(hits, places + positives - hits),
                    ratio(hits, places),
                    ratio(hits, positives),
                    ratio(2 * hits, (places + positives) * (positives > 0)),
                    ratio(np.bincount(cells // m, discount[place], n), best),
                ]
            )
        )
        if gains is not None:
            true = true[np.lexsort((-gains[block.classes(true)], true // m))]
            true_place = places_in_rows(true // m)
            for sums, some, at in ((gained[0], cells, place), (gained[1], true, true_place)):
                gain = gains[block.classes(some[at < k])]
                sums += gain.sum(), (gain * discount[at[at < k]] / best[some[at < k] // m]).sum()
    return TopK(*map(mean_defined, np.concatenate(per_row, axis=1)), *ratio(gained[0], gained[1]).tolist())


def calibration_error(pair: Pair, probability: Callable[[NDArray], NDArray]) -> float:
    """How far the score of each row's best class lies from the share of right ones among like scores."""
    excess, rows = np.zeros(CALIBRATION_BINS), 0
    for block, cells, _ in _rankings(pair, 1):
        claimed = probability(block.values.ravel()[cells])
        bins = np.minimum(claimed * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(np.intp)
        excess += np.bincount(bins, claimed - block.labels.ravel()[cells], CALIBRATION_BINS)
        rows += len(cells)
    return float(ratio(np.abs(excess).sum(), rows))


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


def _rankings(pair: Pair, k: int) -> Iterator[tuple[Block, NDArray[np.intp], NDArray[np.intp]]]:
    """Each block, its rows' top k in order as positions in the flattened block, and their places."""
    for block in pair.blocks() if pair.shared is None else _leading_blocks(pair, pair.shared, k):
        values, m = block.known_values(), block.labels.shape[1]
        cells = np.flatnonzero(next(top_masks(values, [min(k, m)])))
        cells = cells[np.lexsort((-values.ravel()[cells], cells // m))]
        yield block, cells, places_in_rows(cells // m)


def _leading_blocks(pair: Pair, shared: NDArray[np.floating], k: int) -> Iterator[Block]:
    """Blocks with enough of the shared scores for each row's top k: the best k, and one for each unknown."""
    leaders = np.argsort(-shared, kind="stable")

    def leading(labels: LabelMatrix) -> ScoreMatrix:
        is_open, stored_rows = labels.absent == NEGATIVE, labels.cell_rows
        unknown = np.bincount(stored_rows[labels.stored.data == UNKNOWN], minlength=len(labels))
        rows = np.repeat(np.arange(len(labels)), np.minimum(k + unknown, len(shared)) * is_open)
        closed = ~is_open[stored_rows]  # such a row knows only what it stores
        columns = np.concatenate([leaders[places_in_rows(rows)], labels.stored.indices[closed]])
        rows = np.concatenate([rows, stored_rows[closed]])
        return ScoreMatrix.from_cells(rows, columns, shared[columns], labels.shape, -np.inf)

    for run, _ in pair.parts():
        step = max(1, len(run) * 8 // k)
        for labels in (run[start : start + step] for start in range(0, len(run), step)):
            yield from packed(labels, leading(labels))
