"""Moved to `hmlc_cli.reading.links`."""

import numpy as np
from scipy import sparse

from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.matching import match
from hmlc_cli.reading.links import read_groups, read_networks

__all__ = ["read_edges", "read_groups"]


def read_edges(spec, ids):
    found = read_networks(spec)
    rows = match(found.nodes, ids)
    if (rows < 0).any():
        raise HmlcError(f"{found.source}: the data has no row {found.nodes[int(rows.argmin())]!r}")
    weights = np.zeros((len(ids),) * 2, np.float32)
    np.maximum.at(weights, (rows[found.first], rows[found.second]), [*found.weights.values()][-1])
    np.fill_diagonal(weights, 0)
    return sparse.csr_array(np.maximum(weights, weights.T))
