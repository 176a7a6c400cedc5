"""Metrics of the decided classes, whose scores reach a threshold. Unknown cells never count."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.hierarchy import cells
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import NEGATIVE, POSITIVE, UNKNOWN, CellMatrix, LabelMatrix, ScoreMatrix
from hmlc_cli.matrices.csr import new_csr
from hmlc_cli.metrics.counts import count_labels
from hmlc_cli.metrics.pair import Pair
from hmlc_cli.metrics.ranking import mean_defined, ratio

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class Outcomes:
    """Counts of known cells, one for each class, or single numbers once pooled."""

    hits: NDArray[np.int64]
    predicted: NDArray[np.int64]
    positives: NDArray[np.int64]
    known: NDArray[np.int64]

    def pooled(self, classes: NDArray | slice = slice(None)) -> Outcomes:
        """The counts summed over some classes, for micro averages."""
        counts = (self.hits, self.predicted, self.positives, self.known)
        return Outcomes(*(count[classes].sum() for count in counts))

    @property
    def precision(self) -> NDArray[np.float64]:
        return ratio(self.hits, self.predicted)

    @property
    def recall(self) -> NDArray[np.float64]:
        return ratio(self.hits, self.positives)

    @property
    def f1(self) -> NDArray[np.float64]:
        return ratio(2 * self.hits, self.predicted + self.positives)

    @property
    def hamming_loss(self) -> NDArray[np.float64]:
        return ratio(self.predicted + self.positives - 2 * self.hits, self.known)

    def f1_macro(self, classes: NDArray[np.intp]) -> float:
        return mean_defined(self.f1[classes][self.positives[classes] > 0])

    def f1_weighted(self, classes: NDArray[np.intp]) -> float:
        support = self.positives[classes]
        return float(ratio(np.nan_to_num(self.f1[classes]) @ support, support.sum()))


@dataclass(frozen=True)
class Answers:
    """Means over rows. A row's answer is all that is decided for it, and is right if no part is wrong."""

    answered: float
    precision: float  # over the answered rows
    depth: float  # the answer's level over the deepest true one; 0 for no answer or a wrong one


@dataclass(frozen=True)
class LeafConfusions:
    """Those of the MAPLE paper's Table 7."""

    pairs: csr_array  # [i, j] counts the rows in which true leaf i was missed and leaf j wrongly predicted
    missed: int
    wrong: int

    @property
    def total(self) -> int:
        return int(self.pairs.sum())

    def among(self, leaves: NDArray[np.intp]) -> NDArray[np.int64]:
        return self.pairs[leaves][:, leaves].toarray()


def outcomes(pair: Pair, threshold: float, closure: Hierarchy | None = None) -> Outcomes:
    """With a `closure`, a decided class also decides its ancestors, as the hierarchical metrics ask."""
    hits, predicted = np.zeros((2, pair.shape[1]), dtype=np.int64)
    for labels, decided in _decisions(pair, threshold, closure):
        hits += (decided & (labels == POSITIVE)).count(axis=0)
        predicted += (decided & (labels != UNKNOWN)).count(axis=0)
    counts = count_labels(pair.truth, pair.rows, pair.columns)
    return Outcomes(hits, predicted, counts.positives, counts.known)


def answers(pair: Pair, threshold: float, closure: Hierarchy, levels: NDArray[np.integer]) -> Answers:
    """The truth is closed upward, so an answer is right if the true class is it or lies under it."""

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
        found = [is_answered, reached > 0, reached]
        per_row.append(
            ratio(np.array(found), np.array([labels.labelled(), is_answered, deepest(labels == 1)]))
        )
    return Answers(*map(mean_defined, np.concatenate(per_row, axis=1)))


def count_confusions(pair: Pair, threshold: float) -> int:
    """In each row, the missed classes times the wrong ones."""
    return sum(int(missed.count(axis=1) @ wrong.count(axis=1)) for missed, wrong in _errors(pair, threshold))


def leaf_confusions(pair: Pair, threshold: float) -> LeafConfusions:
    pairs, all_missed, all_wrong = new_csr((pair.shape[1], pair.shape[1]), dtype=np.int64), 0, 0
    for missed, wrong in _errors(pair, threshold):
        pairs += missed.as_csr().astype(np.int64).T @ wrong.as_csr()
        all_missed, all_wrong = all_missed + missed.count(), all_wrong + wrong.count()
    return LeafConfusions(new_csr(pairs), all_missed, all_wrong)


def _errors(pair: Pair, threshold: float) -> Iterator[tuple[CellMatrix, CellMatrix]]:
    for labels, decided in _decisions(pair, threshold, None):
        yield (labels == POSITIVE) & ~decided, (labels == NEGATIVE) & decided


def _decisions(
    pair: Pair, threshold: float, closure: Hierarchy | None
) -> Iterator[tuple[LabelMatrix, CellMatrix]]:
    """The labels of each run of rows, and its decided cells. `closure` is over all columns, chosen or not."""
    whole = replace(pair, columns=None)

    def decide(scores: ScoreMatrix) -> CellMatrix:
        # A Python float is rounded to the scores' precision, so a stored 0.7 passes a threshold of 0.7.
        decided = scores >= float(threshold)
        if closure is not None and pair.is_thin:
            decided = CellMatrix.of(cells.propagate_max(decided.as_csr(), closure))
        elif closure is not None:
            decided = CellMatrix(closure.propagate_max(decided.dense()))
        return pair.in_columns(decided)

    for_all = decide(whole.part(pair.scores, slice(1))) if pair.shares_scores else None
    for run in pair.runs():
        labels = pair.part(pair.truth, run)
        if for_all is None:
            yield labels, decide(whole.part(pair.scores, run))
        else:
            yield labels, for_all[np.zeros(len(labels), int)]
