"""Approximate nearest neighbours: an index proposes points, and only those are measured."""

import logging
import math

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.graph.exact import ExactSearch, Neighbors, Pairs, pairs_in
from hmlc_cli.graph.index import QuantisedIndex, RowIndex
from hmlc_cli.graph.scaling import Features
from hmlc_cli.matrices.products import from_rows, products_at, reduce_rows, unit_rows
from hmlc_cli.progress import stage

log = logging.getLogger(__name__)

BLOCK_ROWS = 2048
READS_PER_PROBE = 2500
ROUNDING = 2e-6  # of a squared distance between sparse rows, relative to their squared norms


class IndexedSearch(ExactSearch):
    """It makes so many `probes` of its index, for `spare` x k candidates. With no probes it is exact."""

    probes, spare = 14, 1.5  # until they are tuned
    most_probes: int
    most_spare = math.inf
    sample_rows = 1000

    def tuned_neighbors(self, k: int, rows: slice, target: float, shuffled: NDArray[np.intp]) -> Neighbors:
        """The nearest others of a range of points, with the effort that gives a sample that recall."""
        # The recall is measured on other rows than it is tuned on, if there are enough.
        recall = self._tune(k, target, shuffled[: self.sample_rows], shuffled[-self.sample_rows :])
        # Whole blocks are searched, so that shards do not change the result.
        first, last = rows.start - rows.start % BLOCK_ROWS, rows.stop + -rows.stop % BLOCK_ROWS
        found = self.of_points(k, np.arange(first, min(last, len(shuffled))))
        wanted = slice(rows.start - first, rows.stop - first)
        return Neighbors(found.indices[wanted], found.distances[wanted], "approx", recall)

    @stage("tuning the search")
    def _tune(self, k: int, target: float, tuned_on: NDArray[np.intp], judged_on: NDArray[np.intp]) -> float:
        """Raise whichever of `probes` and `spare` gains more, until the target is met. Returns the recall."""
        self.probes = 0
        exact_tuned, exact_judged = self.of_points(k, tuned_on), self.of_points(k, judged_on)
        self.tile_rows = BLOCK_ROWS

        def recall(effort: tuple[int, float], sample: NDArray[np.intp], exact: Neighbors) -> float:
            """The share of found neighbours that are no farther than the true k-th, so that ties count."""
            self.probes, self.spare = effort
            return float((self.of_points(k, sample).distances <= exact.distances[:, -1:]).mean())

        most_spare = min(self.most_spare, max(self.points.shape[0] / k, 2))
        efforts = {(min(4, self.most_probes), 2.0)}
        while True:
            reached, (probes, spare) = max((recall(each, tuned_on, exact_tuned), each) for each in efforts)
            log.debug("%d probes and %.1f x k candidates: recall %.3f", probes, spare, reached)
            more_probes = min(probes * 3 // 2 + 1, self.most_probes), spare
            more_spare = probes, min(spare * 1.5, most_spare)
            efforts = {more_probes, more_spare} - {(probes, spare)}
            if reached >= target or not efforts:
                return recall((probes, spare), judged_on, exact_judged)

    def _proposed(self, queries: Features, k: int) -> Pairs:
        raise NotImplementedError

    def _search_block(self, queries: Features, own: NDArray[np.integer], k: int) -> Neighbors:
        if not self.probes:
            return super()._search_block(queries, own, k)
        found = self.rank(queries, own, self._proposed(queries, k), k)
        if len(short := np.flatnonzero(found.indices[:, -1] < 0)):  # fewer than k were proposed
            found[short] = super()._search_block(queries[short], own[short], k)
        return found


class CellSearch(IndexedSearch):
    """For dense rows. A probe is one of the index's cells."""

    def __init__(self, points: Features, random: np.random.Generator) -> None:
        super().__init__(points)
        self.index = QuantisedIndex(np.asarray(self.centred), random)
        self.most_probes = self.index.cells

    def _proposed(self, queries: Features, k: int) -> Pairs:
        return pairs_in(self.index.search(self._centred(queries)[0], self.probes, math.ceil(self.spare * k)))


class ListSearch(IndexedSearch):
    """For sparse rows. Those with the largest cosines are proposed, and the shortest, which may be near."""

    most_probes, most_spare = 32, 8  # so that the time for a row does not grow with the number of rows
    sample_rows = 200

    def __init__(self, points: Features) -> None:
        super().__init__(points)
        self.index = RowIndex(unit_rows(csr_array(self.points)), READS_PER_PROBE * self.most_probes)
        self.squares = _squares(self.points)
        self.shortest = np.argsort(self.squares, kind="stable")

    def _proposed(self, queries: Features, k: int) -> Pairs:
        found = self.index.candidates(queries, math.ceil(self.spare * k), READS_PER_PROBE * self.probes)
        short, count = np.sort(self.shortest[: k + 1]), queries.shape[0]
        columns = np.tile(short, count)
        always = from_rows(np.ones(len(columns)), columns, np.full(count, len(short)), found.shape[1])
        return (found + always).nonzero()

    def _measure(self, queries: Features, query: NDArray, point: NDArray) -> NDArray[np.float32]:
        """From products, which are far quicker than differences."""
        counts = np.bincount(query, minlength=queries.shape[0])
        pairs = from_rows(np.ones(len(point)), point, counts, len(self.squares))
        squares = _squares(queries)[query] + self.squares[point]
        squared = squares - 2 * products_at(queries, self.points, pairs)
        return np.where(squared < ROUNDING * squares, 0, squared).astype(np.float32)


def _squares(rows: csr_array) -> NDArray[np.float64]:
    return reduce_rows(np.add, np.square(rows.data, dtype=float), rows)
