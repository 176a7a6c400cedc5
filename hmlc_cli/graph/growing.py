"""The neighbours of rows that have been joined by others, without searching among the first ones again."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hmlc_cli.graph.exact import ExactSearch, Neighbors, pairs_in
from hmlc_cli.graph.scaling import Features
from hmlc_cli.matrices.products import largest

MEASURED_AGAIN = 3  # x k of a row's earlier edges
SAMPLE_ROWS = 200


def grown_neighbors(
    points: Features, earlier: sparse.csr_array, reach: NDArray | None, k: int
) -> Neighbors | None:
    """Each row's k nearest, or None if a whole search would be as quick.

    An old row's neighbours are among its `earlier` ones and the new rows. It is searched afresh if its k-th
    is no longer at its `reach`, because a weight was too small to store or the points have changed.
    """
    search, count, old = ExactSearch(points), points.shape[0], np.arange(earlier.shape[0])
    before = search.rank(search.points, old, largest(earlier, MEASURED_AGAIN * k).nonzero(), k)
    last = before.distances[:, -1]
    is_intact = np.isfinite(last) if reach is None else np.isclose(last, reach, 1e-4)
    again = np.r_[np.flatnonzero(~is_intact), len(old) : count]
    if len(old) == count or 2 * len(again) > count:
        return None
    added = ExactSearch(points[len(old) :]).of_queries(points[old], min(k, count - len(old)))
    near = np.where(added.distances <= last[:, None], added.indices + len(old), -1)
    found = Neighbors.empty(count, k)
    found[old] = search.rank(search.points, old, pairs_in(np.hstack([before.indices, near])), k)
    found[again] = search.of_points(k, again)
    sample = np.arange(0, count, 1 + count // SAMPLE_ROWS)
    found.recall = float(np.mean(found.distances[sample] <= search.of_points(k, sample).distances[:, -1:]))
    return found
