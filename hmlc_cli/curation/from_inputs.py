"""What a row's inputs say about its classes, learned from the other rows alone."""

import logging
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.curation.evidence import Evidence
from hmlc_cli.curation.tags import Tags
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.provenance import FITTED, Provenance
from hmlc_cli.graph.index import RowIndex
from hmlc_cli.graph.instances import find_neighbors
from hmlc_cli.graph.scaling import Features, Scaling
from hmlc_cli.graph.settings import GraphSettings
from hmlc_cli.learners.baselines.ridge import choose_kernels, fit_kernel, scalings_for
from hmlc_cli.learners.baselines.targets import Targets
from hmlc_cli.learners.contract import Runtime
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.matrices import ScoreMatrix
from hmlc_cli.matrices.csr import only_cells, rows_of
from hmlc_cli.matrices.products import by_rows, from_rows, largest, with_values
from hmlc_cli.text.vectoriser import Records, Vectoriser

log = logging.getLogger(__name__)

NEIGHBORS = 100
TEXT_NEIGHBORS = 48
MOST_KERNEL_CELLS = 20_000_000
FEWEST_ROWS = 3


def usable_inputs(data: DataFile, rows: NDArray[np.intp], embed: bool, runtime: Runtime) -> Inputs:
    """Those that have not seen the labels. If there are none, it may `embed` the images."""
    inputs = Inputs.of(data, ("features", "text", "graph"))[rows]
    if inputs.graph is not None and not inputs.graph.is_network and len(inputs.kinds) > 1:
        inputs = replace(inputs, graph=None)  # it was made from the other inputs, and adds nothing to them
    if Provenance.of(data, "features").rows(inputs.ids, (*FITTED, "out-of-fold")).any():
        log.info("leaving out /features, which come from a model that was fitted on the labels in doubt")
        inputs = replace(inputs, features=None)
    if inputs.kinds or not (embed and data.has("images")):
        return inputs
    from hmlc_cli.maple.launch.devices import require_extra

    require_extra()
    from hmlc_cli.workflows.embedding import default_features

    log.info("embedding the images; `hmlc embed` does that once for all audits")
    return replace(inputs, features=default_features(data, rows, runtime))


def gather_evidence(tags: Tags, inputs: Inputs, given: ScoreMatrix | None, seed: int) -> Evidence:
    """From the inputs of each group of copies. `given` scores take the place of the models fitted here."""
    neighbors, scores, labels = [], [] if given is None else [given], tags.by_group
    (n, m), features = labels.shape, inputs.features
    if n < FEWEST_ROWS:
        return Evidence(tags, [], scores)
    records = [] if inputs.text is None else [Records(texts=inputs.text)]
    is_dense = isinstance(features, np.ndarray)
    if features is not None and (is_dense or n * features.shape[1] <= MOST_KERNEL_CELLS):
        features = inputs.checked_features()
        scaling = Scaling.fit(features, "standard" if is_dense else "l2", impute=True)
        if n * m <= MOST_KERNEL_CELLS:
            targets = Targets.of(labels.astype(np.int8).toarray())
            scalings = [Scaling.fit(features, method, impute=True) for method in scalings_for(features)]
            choice = choose_kernels(features, targets, scalings, 2, seed)[0]
            if given is None:
                scores.append(ScoreMatrix.of(fit_kernel(features, targets, choice, seed)[1]))
            scaling = choice.scaling
        neighbors.append(_nearest_points(scaling.apply(features), seed))
    elif features is not None:
        records.append(Records(features=inputs.checked_features("none", impute=False)))
    for part in records:
        index = RowIndex(Vectoriser.fit(part).transform(part)[0])
        neighbors.append(_places(cosines := _nearest_records(index)))
        if given is None:
            scores.append(_local_ridge(index, cosines, labels))
    if graph := inputs.graph:
        # Each of several networks also votes by itself, so that a useless one can be given no weight.
        for weights in [graph.weights, *(graph.networks.values() if len(graph.networks) > 1 else ())]:
            ties = weights[inputs.rows][:, inputs.rows]
            neighbors.append(_places(largest(with_values(ties, ties.data), NEIGHBORS)))
    return Evidence(tags, neighbors, scores)


def _nearest_points(points: Features, seed: int) -> csr_array:
    n = points.shape[0]
    found = find_neighbors(points, GraphSettings(k=NEIGHBORS, seed=seed)).indices
    places = np.tile(np.arange(1, found.shape[1] + 1), n)
    return from_rows(places, found.ravel(), np.full(n, found.shape[1]), n).sorted_indices()


def _nearest_records(index: RowIndex) -> csr_array:
    def search(block: slice) -> csr_array:
        found = index.nearest(index.rows[block], TEXT_NEIGHBORS)
        return only_cells(found, found.indices != block.start + rows_of(found))

    return by_rows(search, index.rows.shape[0])


def _local_ridge(index: RowIndex, cosines: csr_array, tags: csr_array) -> ScoreMatrix:
    scores = by_rows(lambda block: index.ridge_weights(cosines[block], 1.0) @ tags, cosines.shape[0])
    return ScoreMatrix.of(scores, 0)


def _places(weights: csr_array) -> csr_array:
    """Each neighbour's place, from 1. Equal ones, as in a network without weights, share their mean place."""
    rows = rows_of(weights)
    keys = (rows << 32) - weights.data.view(np.int32)  # positive floats order as their bits do
    first, last = (np.searchsorted(np.sort(keys), keys, side) for side in ("left", "right"))
    return with_values(weights, (first + last + 1) / 2 - weights.indptr[rows]).sorted_indices()
