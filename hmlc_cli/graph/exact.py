"""Exact nearest neighbours, a tile of the distance matrix at a time.

A float32 matrix product gives a lower bound on every distance. Only the pairs that the bound cannot rule out
are measured, from their differences, so the result is exact whatever the product's rounding, and the same for
any number of threads. Ties go to the earlier row.
"""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from threadpoolctl import threadpool_limits

from hmlc_cli.graph.scaling import Features, stored_values
from hmlc_cli.graph.settings import SearchMethod
from hmlc_cli.progress import stage
from hmlc_cli.resources import thread_count

TILE_ROWS = 512
TILE_COLUMNS = 8192
MEASURED_CELLS = 1 << 16  # of differences at a time, to stay in cache

Pairs = tuple[NDArray[np.integer], NDArray[np.integer]]  # queries, in order, and a point for each


@dataclass
class Neighbors:
    """Each query's nearest points, nearest first, and their Euclidean distances."""

    indices: NDArray[np.int32]
    distances: NDArray[np.float64]
    method: SearchMethod = "exact"
    recall: float = 1.0  # measured on a sample, if it is "approx"

    @classmethod
    def empty(cls, count: int, k: int) -> Neighbors:
        return cls(np.empty((count, k), np.int32), np.empty((count, k)))

    def __setitem__(self, rows: slice | NDArray, found: Neighbors) -> None:
        self.indices[rows], self.distances[rows] = found.indices, found.distances


class CosineNeighbors(Neighbors):
    """Neighbours whose distances give their weights as they are, with every bandwidth 1."""


def pairs_in(candidates: NDArray[np.integer]) -> Pairs:
    """From a line of points for each query, in which -1 is none."""
    return np.nonzero(candidates >= 0)[0], candidates[candidates >= 0]


class ExactSearch:
    """Points prepared for exact search."""

    tile_rows, tile_columns = TILE_ROWS, TILE_COLUMNS

    def __init__(self, points: Features) -> None:
        values = stored_values(points)
        largest = max(values.max(), -values.min()) if values.size else 0
        # Squares must neither overflow nor vanish in float32, and a power of two rounds nothing.
        self.unit = 1.0 if largest == 0 or 1e-6 < largest < 1e9 else 2.0 ** float(np.frexp(largest)[1])
        self.points = self._in_units(points)
        self.centre = None if sparse.issparse(points) else self.points.mean(axis=0, dtype=np.float64)
        terms = np.diff(points.indptr).max() if isinstance(points, sparse.csr_array) else points.shape[1]
        self.rounding = 2 * (int(terms) + 16) * float(np.finfo(np.float32).eps) / 2
        self.centred, self.norms = self._centred(self.points)

    def of_points(self, k: int, rows: NDArray[np.integer] | None = None) -> Neighbors:
        """The k nearest other points of each point, or of those in `rows`."""
        rows = np.arange(self.points.shape[0]) if rows is None else rows
        return self._search(self.points, rows, rows, k)

    def of_queries(self, queries: Features, k: int) -> Neighbors:
        """The k nearest points of each of some new rows."""
        if sparse.issparse(self.points):
            queries = sparse.csr_array(queries)
        elif isinstance(queries, sparse.csr_array):
            queries = queries.toarray()
        rows = np.arange(queries.shape[0])
        return self._search(self._in_units(queries), rows, np.full(len(rows), -1), k)

    def rank(self, queries: Features, own: NDArray[np.integer], pairs: Pairs, k: int) -> Neighbors:
        """The k nearest among some pairs. A query is not paired with the point that is its `own`."""
        query, point = (side[pairs[1] != own[pairs[0]]] for side in pairs)
        found = _Best(len(own), k)
        found.offer(query, point, self._measure(queries, query, point))
        return found.result(self.unit)

    def _search(self, queries: Features, rows: NDArray, own: NDArray, k: int) -> Neighbors:
        def search(part: slice) -> Neighbors:
            return self._search_block(queries[rows[part]], own[part], k)

        result, step = Neighbors.empty(len(rows), k), self.tile_rows
        parts = [slice(start, start + step) for start in range(0, len(rows) if k else 0, step)]
        with threadpool_limits(1), ThreadPoolExecutor(thread_count()) as pool, stage("searching") as progress:
            for part, found in zip(parts, pool.map(search, parts), strict=True):
                result[part] = found
                progress(part.start, len(rows))
        return result

    def _search_block(self, queries: Features, own: NDArray[np.integer], k: int) -> Neighbors:
        count = queries.shape[0]
        centred, norms = self._centred(queries)
        best = _Best(count, k)
        width = max(self.tile_columns, k + 1)
        for start in range(0, self.points.shape[0], width):
            # A squared distance is at least the query's norm plus its entry in this tile.
            tile = (centred * -2) @ self.centred[start : start + width].T
            tile = tile.toarray() if isinstance(tile, sparse.sparray) else tile
            tile += self.norms[start : start + width]
            inside = np.flatnonzero((own >= start) & (own < start + width))
            tile[inside, own[inside] - start] = np.inf
            if start == 0:
                query = np.repeat(np.arange(count), k)
                point = np.argpartition(tile, k - 1, axis=1)[:, :k].ravel()
                best.offer(query, point, self._measure(queries, query, point))
                tile[query, point] = np.inf
            limit = (best.worst() * (1 + self.rounding) - norms).astype(np.float32)
            if start > 0:
                limit[best.worst() == 0] = -np.inf  # later duplicates lose the tie
            query, point = np.divmod(np.flatnonzero(tile <= limit[:, None]), tile.shape[1])
            best.offer(query, point + start, self._measure(queries, query, point + start))
        return best.result(self.unit)

    def _measure(self, queries: Features, query: NDArray, point: NDArray) -> NDArray[np.float32]:
        """Squared distances of pairs."""
        squared = np.empty(len(query), dtype=np.float32)
        step = 8192 if sparse.issparse(queries) else max(MEASURED_CELLS // queries.shape[1], 16)
        for start in range(0, len(query), step):
            part = slice(start, start + step)
            difference = self.points[point[part]]
            difference -= queries[query[part]]
            squared[part] = _squared_norms(difference)
        return squared

    def _in_units(self, features: Features) -> Features:
        return features if self.unit == 1 else (features.astype(np.float64) / self.unit).astype(np.float32)

    def _centred(self, features: Features) -> tuple[Features, NDArray[np.float32]]:
        """Rows about the mean, and their squared norms less the most that rounding can add to a distance."""
        centred = features if self.centre is None else features - self.centre.astype(np.float32)
        return centred, _squared_norms(centred) * np.float32(1 - 2 * self.rounding)


class _Best:
    """Each query's k nearest points so far, as sorted keys: the squared distance's bits, then the index."""

    NONE = np.uint64(0x7F800000FFFFFFFF)  # infinitely far, index -1

    def __init__(self, queries: int, k: int) -> None:
        self.keys = np.full((queries, k), self.NONE)

    def offer(self, query: NDArray, point: NDArray, squared: NDArray[np.float32]) -> None:
        """Add pairs, given in order of query."""
        if len(query):
            slot = np.arange(len(query)) - np.searchsorted(query, query)
            offered = np.full((len(self.keys), slot.max() + 1), self.NONE)
            offered[query, slot] = squared.view(np.uint32).astype(np.uint64) << 32 | point.astype(np.uint64)
            self.keys = np.sort(np.hstack([self.keys, offered]), axis=1)[:, : self.keys.shape[1]]

    def worst(self) -> NDArray[np.float64]:
        return _squared_in(self.keys[:, -1])

    def result(self, unit: float) -> Neighbors:
        return Neighbors(self.keys.astype(np.uint32).view(np.int32), np.sqrt(_squared_in(self.keys)) * unit)


def _squared_in(keys: NDArray[np.uint64]) -> NDArray[np.float64]:
    return (keys >> 32).astype(np.uint32).view(np.float32).astype(np.float64)


def _squared_norms(rows: Features) -> NDArray[np.float32]:
    if isinstance(rows, sparse.csr_array):
        return rows.multiply(rows).sum(axis=1)
    return np.einsum("ij,ij->i", rows, rows)
