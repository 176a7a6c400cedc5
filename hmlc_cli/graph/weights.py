"""The two graphs of ML-MG: similar instances, and classes that occur together."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hmlc_cli.graph.exact import CosineNeighbors, Neighbors
from hmlc_cli.matrices import LabelMatrix

BALANCING_ROUNDS = 30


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
    weights = np.exp(-(neighbors.distances**2) / (own[:, None] * others[neighbors.indices])).astype(
        np.float32
    )
    weights[weights < np.finfo(np.float32).tiny] = 0
    pointers = np.arange(n + 1, dtype=np.int32 if n * k < 2**31 else np.int64) * k
    matrix = sparse.csr_array(
        (weights.ravel(), neighbors.indices.flatten(), pointers), shape=(n, len(others))
    )
    matrix.eliminate_zeros()
    matrix.sort_indices()
    return matrix


def instance_weights(neighbors: Neighbors, widths: NDArray[np.float64]) -> sparse.csr_array:
    """W_X: two points are joined where either is among the other's neighbours."""
    directed = kernel_weights(neighbors, widths, widths)
    return directed.maximum(directed.T).tocsr()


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


def degrees(weights: sparse.csr_array) -> NDArray[np.float64]:
    return weights.astype(np.float64).sum(axis=1)


def normalized(weights: sparse.csr_array) -> sparse.csr_array:
    """D^-1/2 W D^-1/2 in float64."""
    result = sparse.csr_array(weights, dtype=np.float64, copy=True)
    result.eliminate_zeros()
    degree = result.sum(axis=1)
    scale = 1 / np.sqrt(np.where(degree > 0, degree, 1))
    result.data *= np.repeat(scale, np.diff(result.indptr))
    result.data *= scale[result.indices]
    return result


def laplacian(affinity: sparse.csr_array) -> sparse.csr_array:
    """I minus a `normalized` graph, but zero in the rows that have no edge."""
    return sparse.diags_array((np.diff(affinity.indptr) > 0).astype(float), format="csr") - affinity
