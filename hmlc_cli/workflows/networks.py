"""Giving a data file the networks that tables of edges describe."""

import logging
import os
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.graph.instances import Graph
from hmlc_cli.graph.networks import network_of, summed
from hmlc_cli.graph.weights import balancing_factors, rescaled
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
        for column, weights in table.weights.items():
            name = file if len(table.weights) == 1 else f"{file}: {column}"
            name += f" ({len(networks) + 1})" * (name in networks)
            if (network := network_of(rows[table.first], rows[table.second], weights, data.n_rows, name)).nnz:
                networks[name] = network
    weights = summed(networks)
    Graph(rescaled(weights, balancing_factors(weights)) if balance else weights, networks=networks).store(
        data
    )
