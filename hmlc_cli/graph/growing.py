"""The neighbours of rows that have been joined by others, without searching among the first ones again."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hmlc_cli.graph.exact import ExactSearch, Neighbors
from hmlc_cli.graph.scaling import Features
from hmlc_cli.matrices.csr import rows_of
from hmlc_cli.progress import Progress

MEASURED_AGAIN = 3  # x k of a row's earlier edges
SAMPLE_ROWS = 200


def grown_neighbors(
    points: Features, earlier: sparse.csr_array, reach: NDArray | None, k: int, progress: Progress
) -> tuple[Neighbors | None, float]:
    """Each row's k nearest and their recall on a sample, or None if a whole search would be as quick.

    An old row's neighbours are among its `earlier` ones and the new rows. It is searched afresh if its k-th
    is no longer at its `reach`, because a weight was too small to store or the points have changed.
    """
    search, count, old = ExactSearch(points), points.shape[0], earlier.shape[0]
    before = search.rank(np.arange(old), _heaviest(earlier, MEASURED_AGAIN * k), k)
    last = before.distances[:, -1]
    is_intact = np.isfinite(last) if reach is None else np.isclose(last, reach, 1e-4)
    again = np.r_[np.flatnonzero(~is_intact), old:count]
    if old == count or 2 * len(again) > count:
        return None, 0
    added = ExactSearch(points[old:]).of_queries(points[:old], min(k, count - old))
    near = np.where(added.distances <= last[:, None], added.indices + old, -1)
    found = Neighbors.empty(count, k)
    found[:old] = search.rank(np.arange(old), np.hstack([before.indices, near]), k)
    found[again] = search.of_points(k, again, progress)
    sample = np.arange(0, count, 1 + count // SAMPLE_ROWS)
    return found, float(np.mean(found.distances[sample] <= search.of_points(k, sample).distances[:, -1:]))


def _heaviest(weights: sparse.csr_array, count: int) -> NDArray[np.int32]:
    """The columns of each row's largest weights, then -1."""
    rows = rows_of(weights)
    places = np.arange(weights.nnz) - weights.indptr[rows]
    ranked, kept = weights.indices[np.lexsort((-weights.data, rows))], places < count
    columns = np.full((weights.shape[0], count), -1, np.int32)
    columns[rows[kept], places[kept]] = ranked[kept]
    return columns
