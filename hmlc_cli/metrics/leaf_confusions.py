"""The leaf confusions of the MAPLE paper's Table 7."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.metrics.blocks import Matrix, row_blocks


@dataclass(frozen=True)
class LeafConfusions:
    pairs: csr_array  # [i, j] counts the rows in which true leaf i was missed and leaf j wrongly predicted
    missed: int
    wrong: int

    @property
    def total(self) -> int:
        return int(self.pairs.sum())

    def among(self, leaves: NDArray[np.intp]) -> NDArray[np.int64]:
        return self.pairs[leaves][:, leaves].toarray()


def leaf_confusions(truth: Matrix, scores: Matrix, threshold: float) -> LeafConfusions:
    """Count over leaf columns, where a score of at least `threshold` predicts. Unknown cells never count."""
    pairs = csr_array((truth.shape[1], truth.shape[1]), dtype=np.int64)
    all_missed = all_wrong = 0
    for labels, values in row_blocks(truth, scores):
        predicted = values >= float(threshold)
        missed, wrong = (
            csr_array(cells).astype(np.int64)
            for cells in ((labels == 1) & ~predicted, (labels == 0) & predicted)
        )
        pairs = pairs + missed.T @ wrong
        all_missed, all_wrong = all_missed + missed.nnz, all_wrong + wrong.nnz
    return LeafConfusions(csr_array(pairs), all_missed, all_wrong)
