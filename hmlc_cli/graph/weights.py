"""The two graphs of ML-MG: similar instances, and classes that occur together."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hmlc_cli.graph.exact import CosineNeighbors, Neighbors
from hmlc_cli.graph.settings import GraphSettings
from hmlc_cli.matrices import LabelMatrix

BALANCING_ROUNDS = 30
POWER = 2  # of a cosine. Distances between texts are too nearly equal for a bandwidth to tell them apart


def by_cosine(found: Neighbors, queries: sparse.csr_array) -> CosineNeighbors:
    """The neighbours of some texts, at the distances d for which exp(-d^2) is the cosine's power."""
    cosines = np.minimum(1 - found.distances**2 / 2, 1)
    cosines[(cosines < 1e-5) | (queries[:, [-1]].toarray() > 0)] = 0
    with np.errstate(divide="ignore"):
        distances = np.sqrt(POWER * np.log(1 / cosines))
    return CosineNeighbors(found.indices, distances, found.method, found.recall)


def bandwidths(neighbors: Neighbors, bandwidth_neighbor: int) -> NDArray[np.float64]:
    """Each point's distance to its h-th neighbour (epsilon in section 3.3).

    A point with that many duplicates takes the smallest bandwidth of the others, so that weights stay finite.
    """
    if neighbors.distances.shape[1] == 0 or isinstance(neighbors, CosineNeighbors):
        return np.ones(len(neighbors.distances))
    widths = neighbors.distances[:, :bandwidth_neighbor][:, -1]
    positive = widths[widths > 0] if widths.any() else neighbors.distances[neighbors.distances > 0]
    return np.maximum(widths, positive.min() if positive.size else 1)


def kernel_weights(neighbors: Neighbors, own: NDArray, others: NDArray) -> sparse.csr_array:
    """exp(-distance^2 / (own bandwidth x neighbour's bandwidth)) from each query to its neighbours."""
    n, k = neighbors.indices.shape
    weights = np.exp(-(neighbors.distances**2) / (own[:, None] * others[neighbors.indices]))
    weights = weights.astype(np.float32)
    weights[weights < np.finfo(np.float32).tiny] = 0
    pointers = np.arange(n + 1, dtype=np.int32 if n * k < 2**31 else np.int64) * k
    matrix = sparse.csr_array(
        (weights.ravel(), neighbors.indices.flatten(), pointers), shape=(n, len(others))
    )
    matrix.eliminate_zeros()
    matrix.sort_indices()
    return matrix


def weigh(neighbors: Neighbors, settings: GraphSettings) -> tuple[sparse.csr_array, dict[str, NDArray]]:
    """W_X, which joins two points if either is near the other; and what joining a new row takes."""
    widths = bandwidths(neighbors, settings.bandwidth_neighbor)
    nearest = Neighbors(neighbors.indices[:, : settings.k], neighbors.distances[:, : settings.k])
    directed = kernel_weights(nearest, widths, widths)
    weights = directed.maximum(directed.T).tocsr()
    per_row = {"bandwidths": widths, "reach": nearest.distances.max(axis=1, initial=0)}
    if settings.balance:
        per_row["factors"] = balancing_factors(weights)
        weights = rescaled(weights, per_row["factors"])
    return weights, per_row


def balancing_factors(weights: sparse.csr_array) -> NDArray[np.float64]:
    """The s for which the rows of diag(s) W diag(s) sum to about 1, by symmetric Sinkhorn iteration.

    Some graphs, such as a star, have no exact answer, so the number of rounds is fixed.
    """
    precise, factors = weights.astype(np.float64), np.ones(weights.shape[0])
    for _ in range(BALANCING_ROUNDS):
        degree = factors * (precise @ factors)
        factors /= np.sqrt(np.where(degree > 0, degree, 1))
    return factors


def rescaled(weights: sparse.csr_array, factors: NDArray[np.float64]) -> sparse.csr_array:
    """diag(factors) W diag(factors), exactly symmetric if W is."""
    result = weights.copy()
    products = np.repeat(factors, np.diff(result.indptr)) * factors[result.indices]
    np.multiply(result.data, products, out=result.data, casting="same_kind")
    result.eliminate_zeros()
    return result


def class_weights(labels: LabelMatrix | NDArray[np.int8], neighbors: int = 10) -> sparse.csr_array:
    """W_C: the cosine of classes' positive columns, each class's largest kept, symmetric by the maximum."""
    m = labels.shape[1]
    rows, columns = LabelMatrix.of(labels).positives().nonzero()
    positives = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=labels.shape)
    together = (positives.T @ positives).tocoo()
    counts = np.bincount(columns, minlength=m).astype(np.float64)
    distinct = together.row != together.col
    first, second, shared = together.row[distinct], together.col[distinct], together.data[distinct]
    cosine = np.sqrt(shared**2 / (counts[first] * counts[second]))  # equal ratios give equal floats
    order = np.lexsort((second, -cosine, first))
    kept = order[np.arange(len(order)) - np.searchsorted(first[order], first[order]) < neighbors]
    directed = sparse.csr_array((cosine[kept].astype(np.float32), (first[kept], second[kept])), shape=(m, m))
    return directed.maximum(directed.T).tocsr()


def in_units(network: sparse.csr_array) -> sparse.csr_array:
    """With an average edge of 1."""
    return (network / network.data.mean(dtype=np.float64) if network.nnz else network).astype(np.float32)


def degrees(weights: sparse.csr_array) -> NDArray[np.float64]:
    return weights.astype(np.float64, copy=False).sum(axis=1)


def normalized(weights: sparse.csr_array) -> sparse.csr_array:
    """D^-1/2 W D^-1/2 in float64."""
    precise = sparse.csr_array(weights, dtype=np.float64)
    degree = degrees(precise)
    return rescaled(precise, 1 / np.sqrt(np.where(degree > 0, degree, 1)))


def laplacian(affinity: sparse.csr_array, weight: float, added: NDArray | float = 0) -> sparse.csr_array:
    """`weight` x (I minus a `normalized` graph), but zero in the rows that have no edge; plus a diagonal."""
    diagonal = float(weight) * (np.diff(affinity.indptr) > 0) + added
    return sparse.diags_array(diagonal, format="csr") - weight * affinity
