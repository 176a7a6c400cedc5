"""Approximate nearest neighbours: an index proposes candidates, which are then measured exactly."""

import logging

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.graph.exact import ExactSearch, Neighbors, search_in_blocks
from hmlc_cli.graph.quantised import QuantisedIndex
from hmlc_cli.progress import Progress, silent

log = logging.getLogger(__name__)

BLOCK_ROWS = 2048


class ApproximateSearch:
    """An index, whose effort is raised until a sample reaches `target` recall.

    It works on fixed blocks of rows, so neither threads nor shards change the result.
    """

    sample_rows = 1000
    rounding = 0.0  # of the distances that it reports
    most_probes: int

    def __init__(self, exact: ExactSearch, k: int, target: float, seed: int = 0) -> None:
        self.exact, self.k, self.n = exact, k, exact.points.shape[0]
        self.most_candidates = self.n
        random = np.random.default_rng(seed)
        order = random.permutation(self.n)
        self._build(random)
        self.probes, self.candidates = self._tune(order[: self.sample_rows], target)
        # Measured on other rows than it was tuned on, if there are enough.
        fresh = order[-self.sample_rows :]
        self.recall = self._recall(
            self._search(fresh, self.probes, self.candidates), exact.of_points(k, fresh)
        )

    def of_points(self, rows: slice, progress: Progress = silent) -> Neighbors:
        """The nearest other points of a range of points."""
        first, last = rows.start - rows.start % BLOCK_ROWS, rows.stop + -rows.stop % BLOCK_ROWS
        whole = np.arange(first, min(last, self.n))

        def search(part: slice) -> Neighbors:
            found = self._search(whole[part], self.probes, self.candidates)
            short = np.flatnonzero(found.indices[:, -1] < 0)  # their cells held fewer than k points
            if len(short):
                found[short] = self.exact.of_points(self.k, whole[part][short])
            return found

        found = search_in_blocks(search, len(whole), self.k, BLOCK_ROWS, progress)
        wanted = slice(rows.start - first, rows.stop - first)
        return Neighbors(found.indices[wanted], found.distances[wanted])

    def _build(self, random: np.random.Generator) -> None:
        """Make the index."""
        raise NotImplementedError

    def _search(self, rows: NDArray, probes: int, candidates: int) -> Neighbors:
        raise NotImplementedError

    def _tune(self, rows: NDArray, target: float) -> tuple[int, int]:
        """Raise whichever of the probes and the candidates measured gains more."""
        truth = self.exact.of_points(self.k, rows)
        options = [(min(4, self.most_probes), min(2 * self.k, self.n))]
        while True:
            recall, (probes, candidates) = max(
                (self._recall(self._search(rows, *o), truth), o) for o in options
            )
            log.debug(
                "%d of %d probes and %d candidates: recall %.3f", probes, self.most_probes, candidates, recall
            )
            more_probes, more_candidates = (
                min(probes * 3 // 2 + 1, self.most_probes),
                min(max(candidates * 3 // 2, 2), self.most_candidates),
            )
            options = list({(more_probes, candidates), (probes, more_candidates)} - {(probes, candidates)})
            if recall >= target or not options:
                return probes, candidates

    def _recall(self, found: Neighbors, truth: Neighbors) -> float:
        """The share of found neighbours that are no farther than the true k-th, so that ties count."""
        return float((found.distances <= truth.distances[:, -1:] * (1 + self.rounding)).mean())


class QuantisedSearch(ApproximateSearch):
    """For dense rows. A probe is one of the index's cells."""

    def _build(self, random: np.random.Generator) -> None:
        self.index = QuantisedIndex(np.asarray(self.exact.centred), random)
        self.most_probes = self.index.cells

    def _search(self, rows: NDArray, probes: int, candidates: int) -> Neighbors:
        return self.exact.rank(rows, self.index.search(self.exact.centred[rows], probes, candidates), self.k)
