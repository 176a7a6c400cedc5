"""Networks that the user brings, such as citations or protein interactions, and walks along them."""

import logging
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.graph.weights import degrees, rescaled

log = logging.getLogger(__name__)


def network_of(first: NDArray, second: NDArray, weights: NDArray, rows: int, name: str) -> sparse.csr_array:
    """Symmetric weights from a list of edges. Of two for one pair, the larger counts."""
    kept = np.flatnonzero((first != second) & (weights > 0))
    pairs = np.minimum(first, second)[kept].astype(np.int64) * rows + np.maximum(first, second)[kept]
    order = np.lexsort((-weights[kept], pairs))
    order = order[np.diff(pairs[order], prepend=-1) > 0]
    loops = np.count_nonzero(first == second)
    note = f"; left out {counted(loops, 'edge')} from a row to itself" if loops else ""
    log.info("%s: %s%s", name, counted(len(order), "edge"), note)
    upper = sparse.csr_array((weights[kept][order], np.divmod(pairs[order], rows)), (rows, rows), np.float32)
    return upper + upper.T


def summed(networks: dict[str, sparse.csr_array]) -> sparse.csr_array:
    """One graph of them all, in which the average edge of each weighs the same."""
    if not networks:
        raise HmlcError("--edges joins no two rows")
    first, *others = networks.values()
    return sum(map(_in_units, others), _in_units(first)) if others else first


def step_matrix(network: sparse.csr_array) -> sparse.csr_array:
    """The weights, divided by the root of each end's degree.

    Every row counts as having one more average edge, which leads nowhere. So one with weak ties gets little.
    """
    weights = _in_units(network)
    return rescaled(weights, 1 / np.sqrt(degrees(weights) + 1))


def walk(step: sparse.csr_array, values: NDArray[np.float32], length: int) -> Iterator[NDArray[np.float32]]:
    """What reaches each row from the values of all rows, after one step, after two, and so on."""
    for _ in range(length):
        yield (values := step @ values)


def _in_units(network: sparse.csr_array) -> sparse.csr_array:
    return (network / network.data.mean(dtype=np.float64) if network.nnz else network).astype(np.float32)
