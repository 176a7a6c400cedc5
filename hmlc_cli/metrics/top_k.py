"""Metrics of each row's k best classes.

Equal scores go to the class with the lower `priority`, by default the earlier one. Unknown cells are removed
before the ranking, so they take no place in it.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.metrics.blocks import Matrix, known_only, row_blocks
from hmlc_cli.metrics.ranking import mean_defined, ratio


@dataclass(frozen=True)
class TopK:
    """Means over rows. Recall and nDCG skip rows with no positive; the others, rows with no known cell."""

    accuracy: float  # the Jaccard index of the top k and the true set
    precision: float
    recall: float
    ndcg: float


def top_k(truth: Matrix, scores: Matrix, k: int, priority: NDArray | None = None) -> TopK:
    """Grade the top k of every row; a row with fewer known cells offers them all."""
    order = tie_order(priority)
    k = min(k, truth.shape[1])
    discount = 1 / np.log2(np.arange(2, k + 2))
    ideal = np.concatenate([[0.0], np.cumsum(discount)])
    per_row = [np.empty((4, 0))]
    for labels, values in row_blocks(truth, scores):
        if order is not None:
            labels, values = np.take(labels, order, axis=1), np.take(values, order, axis=1)
        (n, m), values = labels.shape, known_only(labels, values)
        cells = np.flatnonzero(top_mask(values, descending(values), k))
        cells = cells[np.lexsort((-values.ravel()[cells], cells // m))]  # stable: ties keep their order
        row, hit = cells // m, labels.ravel()[cells] == 1
        taken = np.bincount(row, minlength=n)
        place = np.arange(len(cells)) - (np.cumsum(taken) - taken)[row]
        hits = np.bincount(row[hit], minlength=n)
        gain = np.bincount(row[hit], discount[place[hit]], n)
        positives = np.bincount(np.flatnonzero(labels == 1) // m, minlength=n)
        per_row.append(
            ratio(
                np.array([hits, hits, hits, gain]),
                np.array([taken + positives - hits, taken, positives, ideal[np.minimum(positives, k)]]),
            )
        )
    return TopK(*map(mean_defined, np.concatenate(per_row, axis=1)))


def tie_order(priority: NDArray | None) -> NDArray[np.intp] | None:
    """The columns by rising priority, then position; None where they already stand so."""
    if priority is None or (np.diff(priority) >= 0).all():
        return None
    return np.argsort(priority, kind="stable")


def descending(values: NDArray[np.floating]) -> NDArray[np.floating]:
    """Each row's values from the highest down, with NaN last."""
    ordered = np.negative(values)
    ordered.sort(axis=1)
    return np.negative(ordered, out=ordered)


def top_mask(values: NDArray[np.floating], ordered: NDArray[np.floating], k: int) -> NDArray[np.bool_]:
    """Mark each row's k highest values, given `ordered = descending(values)`. Ties go left; NaN loses."""
    cut = np.fmax(ordered[:, k - 1 : k], -np.inf)  # NaN where the row has fewer than k values
    mask = values >= cut
    if k < values.shape[1] and (crowded := np.flatnonzero(ordered[:, k] == cut[:, 0])).size:
        tied = values[crowded] == cut[crowded]
        room = np.count_nonzero(ordered[crowded, :k] == cut[crowded], axis=1).astype(np.int32)
        mask[crowded] &= ~tied | (np.cumsum(tied, axis=1, dtype=np.int32) <= room[:, None])
    return mask
