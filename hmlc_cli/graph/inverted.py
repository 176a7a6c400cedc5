"""The nearest sparse rows by Euclidean distance, found among the nearest by cosine."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.graph.approx import ApproximateSearch
from hmlc_cli.graph.exact import Neighbors, search_in_blocks
from hmlc_cli.graph.index import RowIndex
from hmlc_cli.matrices.csr import rows_of
from hmlc_cli.matrices.products import from_rows, products_at, unit_rows

READS_PER_PROBE = 2500
MOST_PROBES = 32  # so that the time for a row does not grow with the number of rows
USUAL_PROBES = 14
ROUNDING = 2e-6  # of a squared distance, relative to the squared norms


class _DeepIndex(RowIndex):
    longest_list = READS_PER_PROBE * MOST_PROBES


class InvertedIndex:
    """The rows with the largest cosines are candidates, and so are the shortest, which may be near."""

    def __init__(self, points: csr_array) -> None:
        self.points, self.directions = points, _DeepIndex(unit_rows(points))
        self.norms = _squared_norms(points)
        self.shortest = np.argsort(self.norms, kind="stable")

    def search(
        self, queries: csr_array, k: int, probes: int, candidates: int, own: NDArray | None = None
    ) -> Neighbors:
        """`own` gives each query's place among the points, where it is not its own neighbour."""
        count, fillers = queries.shape[0], np.sort(self.shortest[: k + 1])
        cells = self.directions.candidates(queries, candidates, READS_PER_PROBE * probes)
        lengths = np.full(count, len(fillers))
        cells = cells + from_rows(np.ones(lengths.sum()), np.tile(fillers, count), lengths, cells.shape[1])
        rows = rows_of(cells)
        norms = _squared_norms(queries)[rows] + self.norms[cells.indices]
        squared = norms - 2 * products_at(queries, self.points, cells)
        squared[squared < ROUNDING * norms] = 0
        if own is not None:
            squared[cells.indices == own[rows]] = np.inf
        nearest = np.lexsort((squared, rows))[cells.indptr[:-1, None] + np.arange(k)]
        return Neighbors(cells.indices[nearest].astype(np.int32), np.sqrt(squared[nearest]))

    def of_queries(self, queries: csr_array, k: int) -> Neighbors:
        """About the k nearest points of each of some new rows."""

        def search(rows: slice) -> Neighbors:
            return self.search(queries[rows], k, USUAL_PROBES, k + k // 2)

        return search_in_blocks(search, queries.shape[0], k, 512)


class InvertedSearch(ApproximateSearch):
    sample_rows, rounding, most_probes = 200, 1e-5, MOST_PROBES

    def _build(self, random: np.random.Generator) -> None:
        self.index = InvertedIndex(csr_array(self.exact.points))
        self.most_candidates = min(8 * self.k, self.n)

    def _search(self, rows: NDArray, probes: int, candidates: int) -> Neighbors:
        found = self.index.search(self.index.points[rows], self.k, probes, candidates, rows)
        return Neighbors(found.indices, found.distances * self.exact.unit)


def _squared_norms(rows: csr_array) -> NDArray[np.float64]:
    return csr_array((rows.data.astype(float) ** 2, rows.indices, rows.indptr), rows.shape).sum(axis=1)
