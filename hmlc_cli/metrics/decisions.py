"""Metrics of the labels that one threshold predicts: precision, recall, F1 and Hamming loss."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.metrics.blocks import Matrix, row_blocks
from hmlc_cli.metrics.ranking import ratio


@dataclass(frozen=True)
class Confusion:
    """Counts of known cells, one for each class, or single numbers once pooled."""

    hits: NDArray[np.int64]
    predicted: NDArray[np.int64]
    positives: NDArray[np.int64]
    known: NDArray[np.int64]

    def pooled(self, classes: NDArray | slice = slice(None)) -> Confusion:
        """The counts summed over some classes, for micro averages."""
        counts = (self.hits, self.predicted, self.positives, self.known)
        return Confusion(*(count[classes].sum() for count in counts))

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


def confusion(truth: Matrix, scores: Matrix, threshold: float, closure: Hierarchy | None = None) -> Confusion:
    """Count each class's outcomes when a score of at least `threshold` predicts it.

    With a `closure`, a predicted class also predicts its ancestors, as hierarchical precision and recall ask.
    """
    counts = np.zeros((4, truth.shape[1]), dtype=np.int64)
    for labels, values in row_blocks(truth, scores):
        # A Python float is rounded to the scores' precision, so a stored 0.7 passes a threshold of 0.7.
        predicted = values >= float(threshold)
        if closure is not None:
            predicted = closure.propagate_max(predicted)
        positive, known = labels == 1, labels >= 0
        for total, cells in zip(
            counts, (predicted & positive, predicted & known, positive, known), strict=True
        ):
            total += cells.sum(axis=0, dtype=np.int32)
    return Confusion(*counts)
