"""Extremely randomised trees, grown on a sketch of the labels and kept as plain arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hmlc_cli.data.codes import POSITIVE
from hmlc_cli.graph.scaling import Features, Scaling
from hmlc_cli.learners.baselines.supervised import SupervisedModel, Supervision, near_unit
from hmlc_cli.learners.baselines.targets import Targets
from hmlc_cli.learners.contract import Learner, Runtime
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.resources import thread_count

TREES = 200
SKETCH_COLUMNS = 16
SMALLEST_LEAF = 3
MOST_ROWS = 20_000
BLOCK_ROWS = 512


@dataclass
class Forest:
    """The nodes of all trees in one numbering. A leaf is its own child."""

    scaling: Scaling
    roots: NDArray[np.int32]
    feature: NDArray[np.int32]
    threshold: NDArray[np.float64]
    children: NDArray[np.int32]  # nodes x 2
    leaf_values: sparse.csr_array  # nodes x classes

    def leaves(self, features: Features) -> NDArray[np.int32]:
        points = self.scaling.apply(features)
        result = np.empty((points.shape[0], len(self.roots)), dtype=np.int32)
        for start in range(0, len(result), BLOCK_ROWS):
            block = points[start : start + BLOCK_ROWS]
            block = block.toarray() if isinstance(block, sparse.csr_array) else block
            nodes = np.tile(self.roots, len(block))
            moving = np.arange(len(nodes))
            while len(moving):
                at = nodes[moving]
                right = block[moving // len(self.roots), self.feature[at]] > self.threshold[at]
                nodes[moving] = self.children[at, right.astype(np.intp)]
                moving = moving[nodes[moving] > at]
            result[start : start + BLOCK_ROWS] = nodes.reshape(len(block), -1)
        return result

    def predict(self, features: Features) -> NDArray[np.float32]:
        leaves = self.leaves(features)
        return self.average(leaves, np.ones(leaves.shape, dtype=bool))

    def average(self, leaves: NDArray, used: NDArray[np.bool_]) -> NDArray[np.float32]:
        shares = used / np.maximum(used.sum(axis=1, keepdims=True, dtype=np.float32), 1)
        return (_membership(leaves, shares, len(self.feature)) @ self.leaf_values).toarray()


@dataclass
class ForestModel(SupervisedModel):
    forest: Forest

    def own_scores(self, inputs: Inputs) -> NDArray[np.float32]:
        return near_unit(self.forest.predict(inputs.checked_features()))


@dataclass(frozen=True, kw_only=True)
class Trees(Learner):
    """A forest of extremely randomised trees."""

    def fit(self, training: TrainingSet, runtime: Runtime) -> ForestModel:
        taught, features = Supervision(training), training.inputs.checked_features()
        forest, out_of_bag = fit_forest(features[taught.rows], Targets.of(taught.labels), self.seed)
        return taught.finish(ForestModel(forest), near_unit(out_of_bag))


def fit_forest(features: Features, targets: Targets, seed: int = 0) -> tuple[Forest, NDArray[np.float32]]:
    """The forest, and each row's prediction by the trees that did not draw it."""
    from sklearn.ensemble import ExtraTreesRegressor

    n, d = features.shape
    scaling = Scaling.fit(features, "standard", impute=True)
    rows = np.random.default_rng(seed).permutation(n)[:MOST_ROWS]
    sketch, points = targets.sketch(rows, SKETCH_COLUMNS, seed), scaling.apply(features[rows])
    if isinstance(points, sparse.csr_array):
        points.indices, points.indptr = points.indices.astype(np.int32), points.indptr.astype(np.int32)
    grown = ExtraTreesRegressor(
        TREES,
        min_samples_leaf=SMALLEST_LEAF,
        max_features=min(round(2 * d**0.5), d),
        bootstrap=True,
        n_jobs=thread_count(),
        random_state=seed % 2**32,
    ).fit(points, sketch if sketch.shape[1] > 1 else sketch.ravel())
    trees = [estimator.tree_ for estimator in grown.estimators_]
    roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]], dtype=np.int32)
    local = np.vstack([np.column_stack([tree.children_left, tree.children_right]) for tree in trees])
    offsets = np.repeat(roots, [tree.node_count for tree in trees])[:, None]
    forest = Forest(
        scaling,
        roots,
        np.concatenate([np.maximum(tree.feature, 0) for tree in trees], dtype=np.int32),
        np.concatenate([tree.threshold for tree in trees]),
        np.where(local < 0, np.arange(len(local))[:, None], local + offsets).astype(np.int32),
        sparse.csr_array((0, 0)),
    )
    leaves, drawn = forest.leaves(features), np.zeros((n, TREES), dtype=bool)
    for tree, sample in enumerate(grown.estimators_samples_):
        drawn[rows[sample], tree] = True
    members = _membership(leaves[rows], drawn[rows], len(local)).T.tocsr()
    positives = sparse.csr_array((targets.labels[rows] == POSITIVE) / targets.known_rate)
    per_member = sparse.diags_array(1 / np.maximum(members.sum(axis=1), 1))
    forest.leaf_values = sparse.csr_array(per_member @ members @ positives, dtype=np.float32)
    return forest, forest.average(leaves, ~drawn)


def _membership(leaves: NDArray, weights: NDArray, nodes: int) -> sparse.csr_array:
    rows, trees = np.nonzero(weights)
    return sparse.csr_array(
        (weights[rows, trees], (rows, leaves[rows, trees])), (len(leaves), nodes), np.float32
    )
