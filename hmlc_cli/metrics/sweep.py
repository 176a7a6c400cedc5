"""Row-averaged precision and recall at many thresholds, in one pass over the cells.

Going down a row's ranking, each cell moves that row's precision by a step. Summing the steps by score, then
cumulatively from the top, gives the sum of all rows' precisions at every threshold. Cells that no threshold
separates may come in any order, because their steps telescope.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.metrics.pair import Pair
from hmlc_cli.metrics.ranking import ratio

_DROPPED_BITS = 14  # a bucket holds the float32 values that agree in the other 18 bits
_LINE_CELLS = 1 << 18
_BUCKETS = 1 << (32 - _DROPPED_BITS)


@dataclass(frozen=True)
class Totals:
    """Sums over rows at each threshold, lowest threshold first."""

    precision_sum: NDArray[np.float64]
    covered: NDArray[np.float64]  # rows that predict something
    recall_sum: NDArray[np.float64]
    hits: NDArray[np.float64]
    wrong: NDArray[np.float64]
    positives: float
    rows: int  # with a known cell
    annotated_rows: int  # with a positive

    def f(self, recall_over_empty_rows: bool) -> NDArray[np.float64]:
        """The harmonic mean of precision and recall; NaN where nothing is predicted."""
        precision = np.clip(ratio(self.precision_sum, self.covered), 0, 1)
        recall = np.minimum(
            ratio(self.recall_sum, self.rows if recall_over_empty_rows else self.annotated_rows), 1
        )
        return 2 * precision * recall / np.maximum(precision + recall, np.finfo(float).tiny)

    def s(self) -> NDArray[np.float64]:
        """The length of (missed, wrong) per row; NaN where nothing is predicted."""
        distance = ratio(np.hypot(self.positives - self.hits, self.wrong), self.rows)
        return np.where(self.covered > 0, distance, np.nan)


def sweep(pair: Pair, thresholds: NDArray, weights: NDArray[np.float64] | None) -> Totals:
    """The exact totals at ascending `thresholds`. Only cells between the first and the last are sorted."""
    if pair.shared is not None:
        return _shared_sweep(
            pair, np.searchsorted(thresholds, pair.shared, "right"), len(thresholds), weights
        )
    tally = _Tally(len(thresholds))
    low, high = (thresholds[0], thresholds[-1]) if len(thresholds) else (np.nan, np.nan)
    weight = np.ones(pair.shape[1]) if weights is None else weights
    for block in pair.blocks():
        labels, values, (n, m) = block.labels, block.values, block.labels.shape
        sizes = None if weights is None else weights if block.columns is None else weights[block.columns]
        counts, positive = (labels >= 0) if sizes is None else (labels >= 0) & (sizes > 0), labels == 1
        positives = _row_sums(positive, sizes)
        tally.count_rows(block.known, positives)

        # Every threshold predicts the cells from `high` up, so each row starts from those.
        certain = counts & (values >= high)
        predicted, hits = _row_sums(certain, sizes), _row_sums(certain & positive, sizes)
        precision = np.nan_to_num(ratio(hits, predicted))
        start = (precision, predicted > 0, np.nan_to_num(ratio(hits, positives)), hits, predicted - hits)
        tally.changes[:, -1] += np.sum(start, axis=1)

        cells = np.flatnonzero(counts & (values >= low) & ~certain)
        cells = cells[np.argsort(values.ravel()[cells])]  # a search in order stays in cache
        slots = np.searchsorted(thresholds, values.ravel()[cells], side="right")[::-1]
        cells = cells[::-1]
        by_row = np.argsort((cells // m).astype(np.min_scalar_type(n)), kind="stable")
        cells, slots = cells[by_row], slots[by_row]
        row = cells // m
        first = np.diff(row, prepend=-1) != 0
        size = weight[block.classes(cells)]
        gain = size * positive.ravel()[cells]
        after = (hits[row] + _running(gain, first)) / (predicted[row] + _running(size, first))
        step = after - np.where(first, precision[row], np.roll(after, 1))
        recall = np.divide(gain, positives[row], out=np.zeros(len(gain)), where=gain > 0)
        newly_covered = (first & (predicted[row] == 0)).astype(np.float64)
        for total, change in zip(
            tally.changes, (step, newly_covered, recall, gain, size - gain), strict=True
        ):
            np.add.at(total, slots, change)
    return tally.totals()


def promising_thresholds(
    pair: Pair, thresholds: NDArray, recall_over_empty_rows: bool
) -> tuple[NDArray, NDArray]:
    """The runs of ascending `thresholds` that must hold the best unweighted F, and the best S.

    A cheap sweep over buckets of scores gives the true measures at each bucket's lower end, and bounds within
    it: at best all its positives come first. A bucket whose bound loses to some true value is ruled out.
    """
    tally, rises = _Tally(_BUCKETS - 1), np.zeros(_BUCKETS)
    for block in pair.blocks():
        labels, values, m = block.labels, block.values, block.labels.shape[1]
        keys = _buckets(values)
        keys[(labels < 0) | (values == -np.inf)] = 0
        keys <<= 1
        keys |= labels == 1
        keys = np.negative(keys, out=keys)
        keys.sort(axis=1)  # best bucket first, and its positives first
        positive, buckets = keys & 1, (np.negative(keys) >> 1).astype(np.intp)
        hits = np.cumsum(positive, axis=1, dtype=np.int32)
        step = np.diff(hits / np.arange(1, m + 1), axis=1, prepend=0).ravel()
        tally.count_rows(block.known, hits[:, -1])
        found = np.flatnonzero(positive.astype(bool))
        found_buckets = buckets.ravel()[found]
        precision_sum, covered, recall_sum, hit, wrong = tally.changes
        np.add.at(precision_sum, buckets.ravel(), step)
        np.add.at(covered, buckets[:, 0], 1.0)
        np.add.at(recall_sum, found_buckets, 1 / hits[found // m, -1])
        np.add.at(hit, found_buckets, 1.0)
        np.add.at(wrong, buckets.ravel(), 1.0)
        np.add.at(wrong, found_buckets, -1.0)
        np.add.at(rises, found_buckets, step[found])
    ends = tally.totals()
    if not ends.annotated_rows or not ends.covered.any():
        return thresholds, thresholds
    hopes = replace(
        ends,
        precision_sum=np.append(ends.precision_sum[1:], 0) + rises[1:],
        covered=np.maximum(np.append(ends.covered[1:], 0), 1),
        wrong=np.append(ends.wrong[1:], 0),
    )
    slack = 1e-9  # far above the rounding error of the sums
    good_f = hopes.f(recall_over_empty_rows) >= np.nanmax(ends.f(recall_over_empty_rows)) - slack
    good_s = hopes.s() <= np.nanmin(ends.s()) + slack
    places = _buckets(thresholds) - 1
    f_run, s_run = np.flatnonzero(good_f[places]), np.flatnonzero(good_s[places])
    return thresholds[f_run[0] : f_run[-1] + 1], thresholds[s_run[0] : s_run[-1] + 1]


def _shared_sweep(
    pair: Pair, slots: NDArray[np.intp], count: int, weights: NDArray[np.float64] | None
) -> Totals:
    """`sweep` where all rows have the same scores, which pass `slots` of the `count` thresholds.

    Rows that know every cell predict alike, so they are summed as one. Each other row has its own line.
    """
    weight = np.ones(len(slots)) if weights is None else weights
    tally, sums = _Tally(count), np.zeros((5, count))

    def passing(lines: NDArray, columns: NDArray, sizes: NDArray, height: int) -> NDArray:
        by_slot = np.bincount(
            lines * (count + 1) + slots[columns], sizes * weight[columns], height * (count + 1)
        )
        return np.cumsum(by_slot.reshape(height, count + 1)[:, :0:-1], axis=1)[:, ::-1]

    everything = passing(np.zeros_like(slots), np.arange(len(slots)), np.ones(len(slots)), 1)
    for labels, _ in pair.parts():
        rows, columns, codes = labels.cell_rows, labels.stored.indices, labels.stored.data
        is_open = labels.absent == 0
        positives = np.bincount(rows, (codes == 1) * weight[columns], len(labels))
        change = (codes >= 0).astype(np.float64) - is_open[rows]  # to what a row with no stored cell predicts
        known = is_open * len(slots) + np.bincount(rows, change, len(labels)).astype(np.int64)
        tally.count_rows(known, positives)
        apart = ~is_open | (known < len(slots))
        line = np.cumsum(apart) * apart  # line 0 is for the rows that know all
        members, opened = np.bincount(line), np.bincount(line, is_open) > 0
        share = np.nan_to_num(ratio(codes == 1, positives[rows]))
        sums[2] += passing(np.zeros_like(rows), columns, share, 1)[0]
        order, step = np.argsort(line[rows], kind="stable"), max(1, _LINE_CELLS // (count + 1))
        cuts = np.searchsorted(line[rows][order], np.arange(step, len(members), step))
        for first, cells in zip(range(0, len(members), step), np.split(order, cuts), strict=True):
            these, place = slice(first, first + step), (line[rows[cells]] - first, columns[cells])
            hits = passing(*place, codes[cells] == 1, len(members[these]))
            predicted = everything * opened[these, None] + passing(*place, change[cells], len(hits))
            covered = predicted > 1e-9  # sums of weights cancel only to within rounding
            sums[0] += np.divide(hits, predicted, out=np.zeros(hits.shape), where=covered).sum(axis=0)
            sums[1] += members[these] @ covered
            sums[3] += hits.sum(axis=0)
            sums[4] += members[these] @ predicted - hits.sum(axis=0)
    return Totals(
        sums[0], sums[1], sums[2], sums[3], sums[4], tally.positives, tally.rows, tally.annotated_rows
    )


class _Tally:
    """What each threshold adds to the totals of the next higher one. Slot 0 is for cells below them all."""

    def __init__(self, thresholds: int) -> None:
        self.changes = np.zeros((5, thresholds + 1))
        self.positives, self.rows, self.annotated_rows = 0.0, 0, 0

    def count_rows(self, known: NDArray[np.int64], positives: NDArray) -> None:
        self.positives += float(positives.sum())
        self.rows += int(np.count_nonzero(known))
        self.annotated_rows += int(np.count_nonzero(positives))

    def totals(self) -> Totals:
        precision_sum, covered, recall_sum, hits, wrong = np.cumsum(self.changes[:, :0:-1], axis=1)[:, ::-1]
        return Totals(
            precision_sum, covered, recall_sum, hits, wrong, self.positives, self.rows, self.annotated_rows
        )


def _buckets(values: NDArray[np.floating]) -> NDArray[np.int32]:
    """A number from 1 up that never falls as the value rises, read off its leading bits."""
    with np.errstate(over="ignore"):
        bits = (values.astype(np.float32, copy=False) + np.float32(0)).view(np.int32)  # -0.0 + 0 is 0.0
    bits ^= (bits >> 31) & 0x7FFFFFFF
    bits >>= _DROPPED_BITS
    bits += _BUCKETS // 2
    return bits


def _row_sums(cells: NDArray[np.bool_], weights: NDArray[np.float64] | None) -> NDArray[np.float64]:
    if weights is None:
        return cells.sum(axis=1, dtype=np.int32).astype(np.float64)
    return cells @ weights if weights.ndim == 1 else (cells * weights).sum(axis=1)


def _running(values: NDArray[np.float64], first: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Cumulative sums that restart wherever `first` is set."""
    before = np.cumsum(values) - values
    return before - before[first][np.cumsum(first) - 1] + values
