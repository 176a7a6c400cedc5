"""Indexes, which find a query's nearest rows at a cost that hardly grows with their number."""

import math
import threading
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.matrices import kernels
from hmlc_cli.matrices.csr import only_cells
from hmlc_cli.matrices.products import (
    from_rows,
    inverted,
    largest,
    lengths,
    products_at,
    top_products,
    view,
    with_values,
    zeros,
)

READS_PER_NEIGHBOR = 1000
MOST_COMPARED_ROWS = 10_000  # more dense rows than these are searched in the nearest cells alone
PROBES = 24
TRAINING_ROWS_PER_CELL = 40
ADDED_ROWS = 1 << 16  # at a time

_making = threading.Lock()  # or each thread of the first search would make an index of its own


class QuantisedIndex:
    """Dense rows in faiss's inverted file of 4-bit product codes. A search probes its nearest cells."""

    def __init__(self, points: NDArray[np.float32], random: np.random.Generator) -> None:
        faiss, count, width = _faiss(), len(points), _padded(points[:0]).shape[1]
        self.cells = max(min(round(2 * math.sqrt(count)), count // TRAINING_ROWS_PER_CELL), 1)
        self.index = faiss.IndexIVFPQFastScan(faiss.IndexFlatL2(width), width, self.cells, width // 2, 4)
        self.index.by_residual = False  # residual codes need a new look-up table for every cell probed
        for clustering in (self.index.cp, self.index.pq.cp):
            clustering.seed, clustering.min_points_per_centroid = int(random.integers(2**31)), 1
        self.index.train(_padded(points[random.permutation(count)[: self.cells * TRAINING_ROWS_PER_CELL]]))
        for start in range(0, count, ADDED_ROWS):
            self.index.add(_padded(points[start : start + ADDED_ROWS]))

    def search(self, queries: NDArray[np.float32], probes: int, count: int) -> NDArray[np.int64]:
        """About each query's `count` nearest rows, and -1 where the probed cells hold fewer."""
        settings = _faiss().SearchParametersIVF(nprobe=probes)
        return self.index.search(_padded(queries), count, params=settings)[1]


@dataclass(frozen=True)
class RowIndex:
    """Rows of unit length. An index proposes some for a query, which are then measured exactly.

    For sparse rows it lists, for each term, the rows in which that weighs most. It is made at the first
    search, so a model stores only the rows.
    """

    rows: csr_array
    longest_list: int = 2000

    @cached_property
    def is_dense(self) -> bool:
        return self.rows.nnz == self.rows.shape[0] * self.rows.shape[1] > 0 and self.rows.has_sorted_indices

    def nearest(
        self, queries: csr_array, count: int, allowed: NDArray[np.bool_] | None = None, depth: float = 1
    ) -> csr_array:
        """The exact, positive cosines of each query to about its `count` nearest `allowed` rows."""
        if self.is_dense:
            found = self._dense_candidates(queries, 2 * count, depth)
        else:
            found = self.candidates(queries, 2 * count, int(depth * READS_PER_NEIGHBOR * max(count, 30)))
        if allowed is not None:
            found = only_cells(found, allowed[found.indices])
        cosines = with_values(found, products_at(queries, self.rows, found))
        return largest(only_cells(cosines, cosines.data > 0), count)

    def candidates(self, queries: csr_array, count: int, reads: int) -> csr_array:
        """The `count` likeliest sparse rows for each query, from so many `reads` of the lists."""
        with _making:
            lists = self._lists
        return top_products(queries, lists, count, reads)

    def ridge_weights(self, cosines: csr_array, ridge: float) -> csr_array:
        """Weights with which the neighbours' labels add up to a kernel ridge regression fitted on them.

        Unlike votes, they count what several neighbours share with the query only once.
        """
        most = int(lengths(cosines).max(initial=1))
        # Whole vector registers, and as many whatever the other queries are.
        table = np.empty((most * self._longest_row // 2, -(-most // 32) * 32), np.float32)
        weights, uses = np.zeros(cosines.nnz, np.float32), zeros(self.rows.shape[1]).view(np.int32)
        kernels.ridge_weights(view(self.rows), view(cosines), ridge, uses, table, weights)
        return with_values(cosines, weights)

    @cached_property
    def _longest_row(self) -> int:
        return int(lengths(self.rows).max(initial=0))

    @cached_property
    def _lists(self) -> csr_array:
        return inverted(self.rows, self.longest_list)

    @cached_property
    def _cells(self) -> QuantisedIndex:
        return QuantisedIndex(self.rows.data.reshape(self.rows.shape), np.random.default_rng(0))

    def _dense_candidates(self, queries: csr_array, count: int, depth: float) -> csr_array:
        rows = self.rows.data.reshape(self.rows.shape)
        if len(rows) > MOST_COMPARED_ROWS:
            with _making:
                cells = self._cells
            found = cells.search(queries.toarray(), round(depth * PROBES), count)
        else:
            found = _faiss().knn(queries.toarray(), rows, count, _faiss().METRIC_INNER_PRODUCT)[1]
        found.sort()
        real = found >= 0
        return from_rows(np.ones(real.sum()), found[real], real.sum(axis=1), len(rows))


def _faiss() -> Any:
    import faiss

    faiss.omp_set_num_threads(1)  # each thread has its own setting
    return faiss


def _padded(points: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each code covers two columns."""
    return np.pad(points, ((0, 0), (0, points.shape[1] % 2)))
