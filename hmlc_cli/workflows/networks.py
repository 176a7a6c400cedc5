"""Giving a data file the networks that tables of edges describe."""

import logging
import os
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.graph.instances import Graph
from hmlc_cli.graph.weights import balancing_factors, in_units, rescaled
from hmlc_cli.hierarchy.matching import match
from hmlc_cli.reading.links import read_networks
from hmlc_cli.reading.opening import Spec
from hmlc_cli.workflows.updating.rows import add_rows

log = logging.getLogger(__name__)


def attach_networks(data: DataFile, specs: Sequence[Spec], balance: bool = False) -> None:
    """Each column of weights is a network. A node that is no row becomes one, with unknown labels."""
    tables = [read_networks(spec) for spec in specs]
    new: dict[str, None] = {}
    for table in tables:
        if (found := match(table.nodes, data.ids)).max() < 0:
            raise HmlcError(
                f"{table.source} has none of the ids of {data.name}: it has {listing(table.nodes, 3)}, "
                f"and the rows are {listing(data.ids, 3)}; name them alike"
            )
        new |= dict.fromkeys(table.nodes[node] for node in np.flatnonzero(found < 0))
    if new:
        log.info("added %s with no labels, for the nodes %s", counted(len(new), "row"), listing(new))
        add_rows(data, list(new))
    networks: dict[str, csr_array] = {}
    for table in tables:
        rows, file = match(table.nodes, data.ids), os.path.basename(table.source)
        ends = np.sort([rows[table.first], rows[table.second]], axis=0).astype(np.int64)
        for column, weights in table.weights.items():
            name = file if len(table.weights) == 1 else f"{file}: {column}"
            name += f" ({len(networks) + 1})" * (name in networks)
            if (network := _network(ends, weights, data.n_rows, name)).nnz:
                networks[name] = network
    if not networks:
        raise HmlcError("--edges joins no two rows")
    # In the one graph of them all, the average edge of each weighs the same.
    first, *others = networks.values()
    whole = sum(map(in_units, others), in_units(first)) if others else first
    Graph(rescaled(whole, balancing_factors(whole)) if balance else whole, networks=networks).store(data)


def _network(ends: NDArray[np.int64], weights: NDArray, rows: int, name: str) -> csr_array:
    """Symmetric weights from each edge's lower and higher row. Of two for one pair, the larger counts."""
    heaviest = np.argsort(-weights, kind="stable")
    heaviest = heaviest[((ends[0] != ends[1]) & (weights > 0))[heaviest]]
    kept = heaviest[np.unique((ends[0] * rows + ends[1])[heaviest], return_index=True)[1]]
    loops = np.count_nonzero(ends[0] == ends[1])
    note = f"; left out {counted(loops, 'edge')} from a row to itself" if loops else ""
    log.info("%s: %s%s", name, counted(len(kept), "edge"), note)
    upper = csr_array((weights[kept], tuple(ends[:, kept])), (rows, rows), np.float32)
    return upper + upper.T
