"""What the labels alone say: how many of each class are positive, and how many are known."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.presumed import share_from_counts
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import POSITIVE, UNKNOWN, LabelMatrix
from hmlc_cli.metrics.pair import BLOCK_CELLS


@dataclass(frozen=True)
class LabelCounts:
    positives: NDArray[np.int64]  # by class
    known: NDArray[np.int64]
    labelled_rows: int  # with a known cell
    annotated_rows: int  # with a positive

    def frequencies(self, hierarchy: Hierarchy) -> NDArray[np.float64]:
        """Each class's share of positives. Unknown cells are negatives as far as those went unrecorded."""
        presumed, rows = 0.0, self.labelled_rows
        if (self.known < rows).any():
            presumed = share_from_counts(self.positives, self.known - self.positives, rows, hierarchy)
        return self.positives / np.maximum(self.known + presumed * (rows - self.known), 1)

    def inverse_propensities(self, a: float = 0.55, b: float = 1.5) -> NDArray[np.float64]:
        """How much a hit on each class counts, the rarer the more (Jain, Prabhu and Varma, 2016)."""
        scale = (np.log(max(self.labelled_rows, 1)) - 1) * (b + 1) ** a
        return 1 + max(scale, 0) * (self.positives + b) ** -a


def count_labels(
    labels: LabelMatrix, rows: NDArray[np.intp] | None = None, columns: NDArray[np.intp] | None = None
) -> LabelCounts:
    """Of some rows and columns. None is all."""
    positives, known = np.zeros((2, labels.shape[1] if columns is None else len(columns)), dtype=np.int64)
    labelled = annotated = 0
    step = max(1, int(BLOCK_CELLS / (1 + labels.row_cells)))
    for start in range(0, len(labels if rows is None else rows), step):
        block = labels[slice(start, start + step) if rows is None else rows[start : start + step]]
        block = block if columns is None else block.take_columns(columns)
        positives += (block == POSITIVE).count(axis=0)
        known += (block != UNKNOWN).count(axis=0)
        highest = block.row_max()
        labelled += int(np.count_nonzero(highest != UNKNOWN))
        annotated += int(np.count_nonzero(highest == POSITIVE))
    return LabelCounts(positives, known, labelled, annotated)
