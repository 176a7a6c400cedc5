"""What several rivals need: their features, a linear model, and the rows that they solved."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hmlc_cli.data.codes import NEGATIVE
from hmlc_cli.data.presumed import presume_negatives
from hmlc_cli.data.row_keys import RowKeys, digests, feature_digests
from hmlc_cli.graph.scaling import ScaleMethod, Scaling
from hmlc_cli.learners.baselines.supervised import near_unit
from hmlc_cli.learners.contract import Model, Runtime
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.resources import require_memory

Floats = NDArray[np.float32]

SCALE = "How to scale the features."


def dense_points(inputs: Inputs, scaling: Scaling) -> Floats:
    features = inputs.checked_features(scaling.method)
    n, d = features.shape
    require_memory(8.0 * n * d, f"a dense copy of {n:,} x {d:,} features")
    points = scaling.apply(features)
    return points.toarray() if isinstance(points, sparse.csr_array) else points


def centred_points(training: TrainingSet, scale: ScaleMethod) -> tuple[Scaling, Floats, Floats, float]:
    """The scaling, the labelled rows about their centre, that centre, and the length that they are in.

    Their mean squared length is 1, so that one range of penalties suits any features.
    """
    scaling = Scaling.fit(training.inputs.checked_features(scale), scale, impute=True)
    points = dense_points(training.inputs[training.labelled], scaling)
    centre = points.mean(axis=0, dtype=np.float64).astype(np.float32)
    points = points - centre
    length = float(np.sqrt(np.einsum("ij,ij->", points, points, dtype=np.float64) / len(points))) or 1.0
    return scaling, points / np.float32(length), centre, length


def check_size(training: TrainingSet, method: str, numbers: float) -> None:
    """Refuse a fit that would hold more `numbers` in float32 than there is memory for."""
    (n, m), d = training.shape, feature_count(training)
    require_memory(4.0 * numbers, f"{method} on {n:,} rows, {d:,} features and {m:,} classes")


def feature_count(training: TrainingSet) -> int:
    return 0 if training.inputs.features is None else training.inputs.features.shape[1]


def with_negatives(training: TrainingSet) -> NDArray[np.int8]:
    """For a method that fits only known cells. From positives alone it would learn that all is positive."""
    labels = training.labels
    return labels if (labels == NEGATIVE).any() else presume_negatives(labels, training.hierarchy)


@dataclass
class LinearMap(Model):
    scaling: Scaling
    centre: Floats
    weights: Floats
    mean: Floats

    def predict(self, inputs: Inputs, runtime: Runtime) -> Floats:
        return near_unit((dense_points(inputs, self.scaling) - self.centre) @ self.weights + self.mean)


@dataclass
class SolvedRows:
    """The rows that a transductive method solved for, known by their ids and features."""

    ids: NDArray[np.uint64]
    features: NDArray[np.uint64] | None
    scores: Floats

    @classmethod
    def of(cls, inputs: Inputs, scores: Floats) -> Self:
        features = None if inputs.features is None else feature_digests(inputs.features)
        return cls(digests(inputs.ids), features, scores)


@dataclass
class TransductiveModel(Model):
    """A solved row gets the scores that it had. Any other is solved alone, with those held fixed."""

    solved: SolvedRows

    def new_scores(self, inputs: Inputs) -> Floats:
        raise NotImplementedError

    def predict(self, inputs: Inputs, runtime: Runtime) -> Floats:
        same = inputs.places_among(RowKeys(self.solved.ids, features=self.solved.features), inputs.features)
        scores = self.solved.scores[same]
        if len(new := np.flatnonzero(same < 0)):
            scores[new] = self.new_scores(inputs[new])
        return scores
