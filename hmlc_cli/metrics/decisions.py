"""Metrics of the decided classes, whose scores reach a threshold. Unknown cells never count."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.closure import raised
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import NEGATIVE, POSITIVE, UNKNOWN, CellMatrix, LabelMatrix, ScoreMatrix
from hmlc_cli.metrics.pair import Pair
from hmlc_cli.metrics.ranking import Share, mean_defined, ratio


def outcomes(pair: Pair, threshold: float, closure: Hierarchy | None = None) -> dict[str, Share]:
    """With a `closure`, a decided class also decides its ancestors, as the hierarchical metrics ask."""
    hits, predicted = np.zeros((2, pair.shape[1]), dtype=np.int64)
    for labels, decided in _decisions(pair, threshold, closure):
        hits += (decided & (labels == POSITIVE)).count(axis=0)
        predicted += (decided & (labels != UNKNOWN)).count(axis=0)
    positives = pair.counts.positives
    f1 = Share(2 * hits, predicted + positives)
    return {
        "precision_micro": Share(hits, predicted),
        "recall_micro": Share(hits, positives),
        "f1_micro": f1,
        "f1_macro": Share.mean(ratio(*f1), positives > 0),
        "f1_weighted": Share.mean(ratio(*f1), positives),
        "hamming_loss": Share(predicted + positives - 2 * hits, pair.counts.known),
    }


def answers(
    pair: Pair, threshold: float, closure: Hierarchy, levels: NDArray[np.integer]
) -> dict[str, float]:
    """A row's answer is all that is decided for it, and is right if no part is wrong.

    The truth is closed upward, so that is if the true class is the answer or lies under it.
    """

    def deepest(mask: CellMatrix) -> NDArray[np.integer]:
        rows, columns = mask.as_csr().nonzero() if pair.is_thin else mask.dense().nonzero()
        found = np.zeros(len(mask), levels.dtype)
        np.maximum.at(found, rows, levels[columns])
        return found

    per_row = [np.empty((3, 0))]
    for labels, decided in _decisions(pair, threshold, closure):
        is_wrong = (decided & (labels == NEGATIVE)).any_in()
        reached = deepest(decided & (labels == POSITIVE)) * ~is_wrong
        is_answered = is_wrong | (reached > 0)
        answered, precision = ratio(is_answered, labels.labelled()), ratio(reached > 0, is_answered)
        per_row.append(np.array([answered, precision, ratio(reached, deepest(labels == POSITIVE))]))
    names = ("answered", "answer_precision", "answer_depth")
    return dict(zip(names, map(mean_defined, np.hstack(per_row)), strict=True))


def count_confusions(pair: Pair, threshold: float) -> int:
    """Those of the MAPLE paper's Table 7: in each row, the missed classes times the wrong ones."""
    return sum(int(missed.count(axis=1) @ wrong.count(axis=1)) for missed, wrong in errors(pair, threshold))


def errors(pair: Pair, threshold: float) -> Iterator[tuple[CellMatrix, CellMatrix]]:
    """The missed cells and the wrong ones of each run of rows."""
    for labels, decided in _decisions(pair, threshold, None):
        yield (labels == POSITIVE) & ~decided, (labels == NEGATIVE) & decided


def _decisions(
    pair: Pair, threshold: float, closure: Hierarchy | None
) -> Iterator[tuple[LabelMatrix, CellMatrix]]:
    """The labels of each run of rows, and its decided cells. `closure` is over all columns, chosen or not."""

    def decide(scores: ScoreMatrix) -> CellMatrix:
        # A Python float is rounded to the scores' precision, so a stored 0.7 passes a threshold of 0.7.
        decided = ScoreMatrix.of(scores >= float(threshold))
        return pair.part(decided if closure is None else raised(decided, closure), slice(None))

    for_all = None if pair.shared is None else decide(pair.scores)
    for run in pair.runs():
        labels = pair.part(pair.truth, run)
        yield labels, decide(pair.scores[run]) if for_all is None else for_all[np.zeros(len(labels), int)]
