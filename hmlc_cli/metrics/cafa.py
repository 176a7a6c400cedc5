"""CAFA's Fmax and Smin: the best row-averaged F and semantic distance over all thresholds.

Going down a row's ranking, each cell moves that row's precision by a step. Summing the steps by score, then
cumulatively from the top, gives the sum of all rows' precisions at every threshold, in one pass. Cells that
no threshold separates may come in any order, because their steps telescope.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import NEGATIVE, POSITIVE, UNKNOWN, CellMatrix, LabelMatrix
from hmlc_cli.matrices.csr import with_data
from hmlc_cli.metrics.pair import BLOCK_CELLS, Pair, cells_of, count_labels
from hmlc_cli.metrics.ranking import ratio, search_rows, sorted_rows

STRETCHES = 32  # into which the thresholds are cut, to rule out the lowest
ROUNDING = 1e-9  # far above the error of the sums


def cafa_grid(dtype: np.dtype) -> NDArray[np.floating]:
    """CAFA-evaluator's thresholds, 0.01 to 0.99, for scores of the given precision.

    Its grid carries rounding error, so that a score written 0.06 misses the threshold 0.060000000000000005.
    Published values depend on that; a narrower type gets the grid that treats its 0.06 the same way.
    """
    grid = np.arange(0.01, 1, 0.01)
    written = np.round(grid, 2)
    nearest = written.astype(np.result_type(dtype, np.float32))
    return np.where(grid > written, np.nextafter(nearest, 2), nearest)


def best_over_thresholds(
    pair: Pair, grid: NDArray | None = None, weights: NDArray | None = None, over_empty_rows: bool = False
) -> dict[str, float]:
    """Fmax and Smin, each with a threshold that reaches it: of an ascending `grid`, or else any score.

    Precision is averaged over the rows that predict something, and recall over those that have a positive
    (`over_empty_rows`: over all, an empty one counting 0). Missed and wrong labels are averaged over the rows
    that have a known cell. `weights` counts each class by its information instead of once.
    Thresholds that predict nothing are passed over, unless all do.
    """
    names, rows = ("fmax", "fmax_threshold", "smin", "smin_threshold"), pair.counts.labelled_rows
    weights = np.ones(pair.shape[1]) if weights is None else weights
    if not (positives := float(pair.counts.positives @ weights)):
        return dict.fromkeys(names, np.nan)
    thresholds = _candidates(pair, weights) if grid is None else grid
    if pair.shared is not None:
        totals = _shared_sweep(pair, thresholds, weights)
    else:
        if grid is None and len(thresholds) and (weights == 1).all():
            thresholds = _promising(pair, thresholds, over_empty_rows)
        totals = _sweep(pair, thresholds, weights, thresholds.min(initial=np.inf))
    f, s = _f_and_distance(totals, rows, over_empty_rows)
    if np.isnan(s).all():
        return dict(zip(names, (0.0, np.nan, positives / rows, np.nan), strict=True))
    best_f, best_s = np.nanargmax(f), np.nanargmin(s)
    found = f[best_f], thresholds[best_f], s[best_s], thresholds[best_s]
    return dict(zip(names, map(float, found), strict=True))


def information_accretion(labels: LabelMatrix, hierarchy: Hierarchy) -> NDArray[np.float64]:
    """Each class's -log2 P(class | all its parents), in bits, from labels that are closed upward.

    Rows where the class is unknown are left out. One row that has every class is added, so that a class never
    seen has a finite weight.
    """
    # Siblings share the search for the rows that have all their parents.
    families: dict[tuple[int, ...], int] = {}
    family = np.array([families.setdefault(tuple(sorted(up)), len(families)) for up in hierarchy.parents])
    counts, eligible = count_labels(labels), np.zeros(len(hierarchy))
    if labels.is_thin:
        heads = hierarchy.parent_matrix[np.unique(family, return_index=True)[1]].astype(np.int32)
        for _, block in labels.blocks():
            present = block.positives() @ heads.T
            is_complete = present.data == np.diff(heads.indptr)[present.indices]
            has_all = CellMatrix.of(with_data(present, is_complete))
            rows, columns, is_open = block.cell_rows, block.stored.indices, block.absent == NEGATIVE
            eligible += (is_open.astype(np.int64) @ has_all.stored)[family]
            change = (block.stored.data != UNKNOWN).astype(np.int8) - is_open[rows]
            eligible += np.bincount(columns, change * has_all.at(rows, family[columns]), len(eligible))
    else:
        values = labels.dense()
        complete = np.array([(values[:, list(up)] == POSITIVE).all(axis=1) for up in families])
        eligible += np.count_nonzero(complete[family].T & (values != UNKNOWN), axis=0)
    return np.log2((1 + np.where(hierarchy.is_root, counts.known, eligible)) / (1 + counts.positives))


def _candidates(pair: Pair, weights: NDArray) -> NDArray[np.floating]:
    """Negatives alone never help, so an optimum lies at a positive's score, or at the highest that counts."""
    if pair.shared is not None:
        found = [pair.shared[pair.counts.positives > 0]]
        highest = [pair.shared.max(where=pair.counts.known * weights > 0, initial=-np.inf)]
    else:
        found, highest = [], []
        for block in pair.blocks():
            counted = (block.labels != UNKNOWN) & (weights.all() or weights[block.classes] > 0)
            found.append(block.values[block.labels == POSITIVE])
            highest.append(block.values.max(where=counted, initial=-np.inf))
    values = np.append(np.concatenate(found), max(highest))
    return np.unique(values[values > -np.inf])


def _f_and_distance(totals: NDArray, rows: int, over_empty_rows: bool) -> tuple[NDArray, NDArray]:
    """At each threshold, from the sums of a `_sweep`. Both are NaN where nothing is predicted."""
    precision, covered, recall, hits, wrong = totals[:, 1:]
    annotated, positives = totals[2:4, 0]  # with all the cells, each row that has a positive has recall 1
    precision = np.clip(ratio(precision, covered), 0, 1)
    recall = recall / annotated * (round(annotated) / rows if over_empty_rows else 1)
    distance = np.hypot(positives - hits, wrong) / rows
    return ratio(2 * precision * recall, precision + recall, 0), np.where(covered > 0, distance, np.nan)


def _promising(pair: Pair, thresholds: NDArray, over_empty_rows: bool) -> NDArray[np.floating]:
    """The thresholds from the lowest that may be the best, so that most cells need no sweep.

    Counting gives the true sums at a few marks, and a bound up to the next: at best no negative comes before
    the positives in between. A stretch whose bound loses to some true value is ruled out.
    """
    marks = thresholds[np.linspace(0, len(thresholds) - 1, min(STRETCHES, pair.shape[1]) + 1).astype(int)]
    width = len(marks) + 1
    true_sums, bounds = np.zeros((2, 5, width))
    for block in pair.blocks():
        (rows, values, ordered), n = sorted_rows(block), len(block.labels)
        places = rows * width + np.searchsorted(marks, values, "right")
        hits = _from_the_top(np.bincount(places, minlength=n * width).reshape(n, width))
        wrong = search_rows(ordered, np.arange(n)[:, None], np.r_[-np.inf, marks], np.greater_equal) - hits
        recall = ratio(hits, hits[:, :1], 0)
        for totals, counted in ((true_sums, wrong), (bounds, np.c_[wrong[:, 1:], wrong[:, -1]])):
            by_row = ratio(hits, hits + counted, 0), hits + counted > 0, recall, hits, counted
            totals += [part.sum(axis=0) for part in by_row]
    f, s = _f_and_distance(true_sums, pair.counts.labelled_rows, over_empty_rows)
    best_f, best_s = _f_and_distance(bounds, pair.counts.labelled_rows, over_empty_rows)
    may_win = (best_f >= np.nanmax(f) - ROUNDING) | (best_s <= np.nanmin(s) + ROUNDING)
    return thresholds[thresholds >= marks[np.argmax(may_win)]]


def _sweep(pair: Pair, thresholds: NDArray, weights: NDArray, floor: float) -> NDArray[np.float64]:
    """Five sums over rows: of precision, of having a prediction, of recall, of hits and of wrong labels.

    Each is given for all the cells, and then at each threshold. Negatives below the `floor` are left out.
    """
    changes = np.zeros((5, len(thresholds) + 1))
    for block in pair.blocks():
        cells = cells_of((block.labels == POSITIVE) | ((block.labels == NEGATIVE) & (block.values >= floor)))
        rows, values, sizes = cells[0], block.values[cells], weights[block.classes[cells]]
        order = np.argsort(values)  # a search in order stays in cache
        order = order[sizes[order] > 0]
        slots, order = np.searchsorted(thresholds, values[order], "right")[::-1], order[::-1]
        by_row = np.argsort(rows[order].astype(np.min_scalar_type(len(block.labels))), kind="stable")
        slots, order = slots[by_row], order[by_row]
        rows, sizes, gains = rows[order], sizes[order], (sizes * block.labels[cells])[order]
        first = np.diff(rows, prepend=-1) != 0
        precision = _running(gains, first) / _running(sizes, first)
        steps = precision - np.where(first, 0, np.roll(precision, 1))
        recall = ratio(gains, np.bincount(rows, gains)[rows], 0)
        for total, change in zip(changes, (steps, first * 1.0, recall, gains, sizes - gains), strict=True):
            np.add.at(total, slots, change)
    return _from_the_top(changes)


def _shared_sweep(pair: Pair, thresholds: NDArray, weights: NDArray) -> NDArray[np.float64]:
    """The same sums where all rows have the same scores, so that those that know every cell predict alike."""
    assert pair.shared is not None
    (n, m), width = pair.shape, len(thresholds) + 1
    slots = np.searchsorted(thresholds, pair.shared, "right")

    def passing(classes: NDArray, counts: NDArray) -> NDArray[np.float64]:
        """For each line of `counts`, the weight of those of its cells that each threshold predicts."""
        places = np.arange(len(counts))[:, None] * width + slots[classes]
        sums = np.bincount(places.ravel(), (counts * weights[classes]).ravel(), len(counts) * width)
        return _from_the_top(sums.reshape(-1, width))

    recall, hits = _sweep(pair, thresholds, weights, np.nan)[2:4]  # no negative reaches NaN
    negatives = pair.counts.known - pair.counts.positives
    everything, wrong = passing(np.arange(m), np.array([np.ones(m), negatives]))
    precision, covered = ratio(hits, everything, 0), n * (everything > 0)
    for block in pair.blocks():  # correct for each row that has unknown cells
        partial = np.flatnonzero(block.known < m)
        for rows in np.array_split(partial, 1 + len(partial) * width // BLOCK_CELLS):
            labels, classes, has_rest = block.labels[rows], block.classes[rows], block.rest[rows, None] > 0
            change = (labels != UNKNOWN).astype(np.int8) - (has_rest & (classes >= 0))
            own = passing(classes, labels == POSITIVE)
            predicted = everything * has_rest + passing(classes, change)
            predicted[predicted < ROUNDING] = 0  # sums of weights cancel only to within rounding
            precision += ratio(own, predicted, 0).sum(axis=0) - ratio(own.sum(axis=0), everything, 0)
            covered -= np.count_nonzero((predicted == 0) & (everything > 0), axis=0)
    return np.array([precision, covered, recall, hits, wrong])


def _from_the_top(changes: NDArray) -> NDArray[np.float64]:
    return np.cumsum(changes[:, ::-1], axis=1)[:, ::-1]


def _running(values: NDArray[np.float64], first: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Cumulative sums that restart wherever `first` is set."""
    before = np.cumsum(values) - values
    return before - before[first][np.cumsum(first) - 1] + values
