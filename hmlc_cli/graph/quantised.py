"""An index of dense rows: faiss's inverted file of 4-bit product codes."""

import math

import numpy as np
from numpy.typing import NDArray

TRAINING_ROWS_PER_CELL = 40
ADDED_ROWS = 1 << 16  # at a time


class QuantisedIndex:
    """The rows are clustered into cells, and a search probes only the cells that are nearest to the query."""

    def __init__(self, points: NDArray[np.float32], random: np.random.Generator) -> None:
        import faiss

        count, width = len(points), _padded(points[:0]).shape[1]
        self.cells = max(min(round(2 * math.sqrt(count)), count // TRAINING_ROWS_PER_CELL), 1)
        self.index = faiss.IndexIVFPQFastScan(faiss.IndexFlatL2(width), width, self.cells, width // 2, 4)
        self.index.by_residual = False  # residual codes need a new look-up table for every cell probed
        for clustering in (self.index.cp, self.index.pq.cp):
            clustering.seed, clustering.min_points_per_centroid = int(random.integers(2**31)), 1
        faiss.omp_set_num_threads(1)
        self.index.train(_padded(points[random.permutation(count)[: self.cells * TRAINING_ROWS_PER_CELL]]))
        for start in range(0, count, ADDED_ROWS):
            self.index.add(_padded(points[start : start + ADDED_ROWS]))

    def search(self, queries: NDArray[np.float32], probes: int, count: int) -> NDArray[np.int64]:
        """About each query's `count` nearest rows, and -1 where the probed cells hold fewer."""
        import faiss

        faiss.omp_set_num_threads(1)  # each thread has its own setting
        settings = faiss.SearchParametersIVF()
        settings.nprobe = probes
        return self.index.search(_padded(queries), count, params=settings)[1]


def _padded(points: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each code covers two columns."""
    return np.pad(points, ((0, 0), (0, points.shape[1] % 2)))
