"""What a row's inputs say about its classes, learned from the other rows alone."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import expit

from hmlc_cli.curation.tags import Tags
from hmlc_cli.data.sparse import Matrix, SparseMatrix
from hmlc_cli.graph.instances import find_neighbors
from hmlc_cli.graph.scaling import Features, Scaling
from hmlc_cli.graph.settings import GraphSettings
from hmlc_cli.learners.baselines.ridge import choose_kernels, fit_kernel, scalings_for
from hmlc_cli.learners.baselines.targets import Targets
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.progress import Stages
from hmlc_cli.sparse.matrices import (
    by_rows,
    from_rows,
    largest,
    only,
    ranks,
    spread,
    with_values,
)
from hmlc_cli.sparse.neighbors import RowIndex
from hmlc_cli.text.vectoriser import Records, Vectoriser
from hmlc_cli.workflows.scoring.scale import find_scale

NEIGHBORS = 100
TEXT_NEIGHBORS = 48
MOST_KERNEL_CELLS = 20_000_000
FEWEST_ROWS = 3


@dataclass(frozen=True)
class Witnesses:
    """Each matrix has a line for each audited row."""

    neighbors: list[csr_array]  # for each kind of input, the nearest other rows, numbered from 1
    opinions: list[NDArray[np.float32] | csr_array]  # each a model's chance for every cell, roughly 0 to 1


def hear(inputs: Inputs, tags: Tags, scores: Matrix | None, seed: int, stages: Stages) -> Witnesses:
    """`inputs` and `scores` are those of the audited rows. Scores take the place of a model fitted here."""
    neighbors, opinions = [], [] if scores is None else [_as_chances(scores)]
    (n, m), features = tags.given.shape, inputs.features
    if n < FEWEST_ROWS:
        return Witnesses([], opinions)
    records = [] if inputs.text is None else [Records(texts=inputs.text)]
    if features is not None and (
        isinstance(features, np.ndarray) or n * features.shape[1] <= MOST_KERNEL_CELLS
    ):
        features = inputs.checked_features()
        scaling = Scaling.fit(features, "standard" if isinstance(features, np.ndarray) else "l2", impute=True)
        if n * m <= MOST_KERNEL_CELLS:
            with stages("fitting"):
                targets = Targets.of(tags.given.astype(np.int8).toarray())
                scalings = [Scaling.fit(features, method, impute=True) for method in scalings_for(features)]
                choice = choose_kernels(features, targets, scalings, 2, seed)[0]
                opinions += [fit_kernel(features, targets, choice, seed)[1]] if scores is None else []
            scaling = choice.scaling
        neighbors.append(_nearest(scaling.apply(features), seed, stages))
    elif features is not None:
        records.append(Records(features=inputs.checked_features("none", impute=False)))
    for part in records:
        with stages("finding similar rows"):
            index = RowIndex.build(Vectoriser.fit(part).transform(part)[0])
            cosines = _others(index)
            opinions += [_local_ridge(index, cosines, tags.given)] if scores is None else []
        neighbors.append(with_values(cosines, 1 + ranks(cosines)))
    if not neighbors and inputs.graph is not None:
        weights = largest(
            with_values(edges := inputs.graph.weights[inputs.rows][:, inputs.rows], edges.data), NEIGHBORS
        )
        neighbors.append(with_values(weights, 1 + ranks(weights)))
    return Witnesses(neighbors, opinions)


def _nearest(points: Features, seed: int, stages: Stages) -> csr_array:
    n = points.shape[0]
    with stages("finding similar rows") as progress:
        settings = replace(GraphSettings(), k=NEIGHBORS, seed=seed)
        found = find_neighbors(points, settings, progress=progress).neighbors.indices
    places = np.tile(np.arange(1, found.shape[1] + 1), n)
    return from_rows(places, found.ravel(), np.full(n, found.shape[1]), n).sorted_indices()


def _others(index: RowIndex) -> csr_array:
    def search(block: slice) -> csr_array:
        found = index.nearest(index.rows[block], TEXT_NEIGHBORS)
        return only(found, found.indices != spread(np.arange(block.start, block.stop), found))

    return by_rows(search, index.rows.shape[0])


def _local_ridge(index: RowIndex, cosines: csr_array, given: csr_array) -> csr_array:
    return by_rows(lambda block: index.ridge_weights(cosines[block], 1.0) @ given, cosines.shape[0])


def _as_chances(scores: Matrix) -> NDArray[np.float32] | csr_array:
    values = scores.stored.data if isinstance(scores, SparseMatrix) else scores
    scale, finite = find_scale(scores, None), values[np.isfinite(values)]
    if scale == "logits":
        values = expit(values)
    elif scale == "other" and finite.max() > 3:
        values = (values - finite.min()) / max(np.ptp(finite), 1e-30)
    values = np.nan_to_num(values, neginf=0, posinf=1).astype(np.float32)
    return with_values(scores.stored, values) if isinstance(scores, SparseMatrix) else values
