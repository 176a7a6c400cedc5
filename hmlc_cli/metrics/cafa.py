"""CAFA's Fmax and Smin: the best row-averaged F and semantic distance over all thresholds."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import NEGATIVE, POSITIVE, UNKNOWN, CellMatrix, LabelMatrix
from hmlc_cli.matrices.csr import with_data
from hmlc_cli.metrics.counts import count_labels
from hmlc_cli.metrics.pair import Pair
from hmlc_cli.metrics.ranking import positive_scores
from hmlc_cli.metrics.sweep import promising_thresholds, sweep

SCREEN_ABOVE_CELLS = 1 << 16  # below this, trying every threshold is quicker than ruling some out


@dataclass(frozen=True)
class Best:
    """The two optima, each with a threshold that reaches it."""

    fmax: float
    fmax_threshold: float
    smin: float
    smin_threshold: float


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
    pair: Pair,
    thresholds: NDArray[np.floating] | None = None,
    weights: NDArray[np.float64] | None = None,
    recall_over_empty_rows: bool = False,
) -> Best:
    """Fmax and Smin over ascending `thresholds`; by default, exactly, over every score above minus infinity.

    Precision is averaged over the rows that predict something, and recall over those that have a positive
    (`recall_over_empty_rows`: over all, an empty one counting 0). Missed and wrong labels are averaged over
    the rows that have a known cell. `weights` counts each class by its information instead of once.
    Thresholds that predict nothing are passed over, unless all do.
    """
    for_f = for_s = _candidates(pair) if thresholds is None else thresholds
    is_large = pair.shape[0] * pair.shape[1] > SCREEN_ABOVE_CELLS and pair.shared is None
    if thresholds is None and weights is None and is_large:
        for_f, for_s = promising_thresholds(pair, for_f, recall_over_empty_rows)
    f_totals = sweep(pair, for_f, weights)
    s_totals = f_totals if for_s is for_f else sweep(pair, for_s, weights)
    if not f_totals.annotated_rows:
        return Best(np.nan, np.nan, np.nan, np.nan)
    if not f_totals.covered.any():
        return Best(0.0, np.nan, f_totals.positives / f_totals.rows, np.nan)
    f, s = f_totals.f(recall_over_empty_rows), s_totals.s()
    best_f, best_s = np.nanargmax(f), np.nanargmin(s)
    return Best(float(f[best_f]), float(for_f[best_f]), float(s[best_s]), float(for_s[best_s]))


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
            has_all = CellMatrix.of(
                with_data(present, present.data == np.diff(heads.indptr)[present.indices])
            )
            rows, columns, is_open = block.cell_rows, block.stored.indices, block.absent == NEGATIVE
            eligible += (is_open.astype(np.int64) @ has_all.stored)[family]
            change = (block.stored.data != UNKNOWN).astype(np.int8) - is_open[rows]
            eligible += np.bincount(columns, change * has_all.at(rows, family[columns]), len(eligible))
    else:
        values = labels.dense()
        complete = np.array([(values[:, list(up)] == POSITIVE).all(axis=1) for up in families])
        eligible += np.count_nonzero(complete[family].T & (values != UNKNOWN), axis=0)
    return np.log2((1 + np.where(hierarchy.is_root, counts.known, eligible)) / (1 + counts.positives))


def _candidates(pair: Pair) -> NDArray[np.floating]:
    # Lowering a threshold past negatives alone helps neither measure, so an optimum lies at a positive's
    # score, or at the highest score of all.
    if pair.shared is not None:
        known = count_labels(pair.truth, pair.rows, pair.columns).known
        highest = [pair.shared.max(where=known > 0, initial=-np.inf)]
    else:
        highest = [b.values.max(where=b.labels >= 0, initial=-np.inf) for b in pair.blocks()]
    found = positive_scores(pair)[0]
    if highest and not (len(found) and found[-1] == max(highest)):
        found = np.append(found, max(highest))
    return found[found > -np.inf]
