"""C-HMCNN: Giunchiglia and Lukasiewicz, "Coherent Hierarchical Multi-Label Classification Networks", 2020.

A network with two hidden layers scores every class, and a class's output is the highest score in its subtree.
The loss is cross-entropy on that, except that a positive class draws only on descendants that are positive.
Our choices: batches of 128 rows with a running average of the weights, for the paper's 4 at a tiny learning
rate; a width and a rate that follow the number of features, where the paper sets them for each data set; and,
since the paper has no unknown cells, two ways with them to choose from.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit

from hmlc_cli.data.closure import closed_upward
from hmlc_cli.graph.scaling import ScaleMethod, Scaling
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.learners.contract import Learner, Model, Runtime
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.rivals import shared
from hmlc_cli.learners.rivals.shared import Floats
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.learners.tuning import Judge
from hmlc_cli.learners.tuning_folds import make_folds
from hmlc_cli.matrices import NEGATIVE, POSITIVE, UNKNOWN, LabelMatrix
from hmlc_cli.neural import Adam, forward, gradients, new_layers
from hmlc_cli.progress import stage, tracked
from hmlc_cli.settings import setting

DROPOUTS = (0.7, 0.4)
EPOCHS = (2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192)  # where the held-out labels are consulted
FEWEST_STEPS = 48
LEAST_GAIN = 0.002  # over two stops, for a run to go on
USUAL_EPOCHS = 48
AVERAGED_EPOCHS = 2


@dataclass
class CHmcnnModel(Model):
    scaling: Scaling
    layers: list[Floats]
    hierarchy: Hierarchy

    def predict(self, inputs: Inputs, runtime: Runtime) -> Floats:
        logits = forward(self.layers, shared.dense_points(inputs, self.scaling))
        return self.hierarchy.propagate_max(expit(logits))


@dataclass(frozen=True, kw_only=True)
class OnFeatures(Learner):
    """C-HMCNN, a rival of MAPLE, on features: a network in which a parent is the maximum over its subtree."""

    epochs: int | None = setting(None, "Default: until held-out labels stop gaining.", positive=True)
    dropout: float | None = setting(None, "Of the hidden units. Default: the best of 0.7 and 0.4.", most=0.99)
    unknown: Literal["skip", "negative"] | None = setting(None, "What unknown cells are. Default: the best.")
    width: int | None = setting(None, "Of each hidden layer. Default: 512 to 1,024.", positive=True)
    batch: int = setting(128, "Rows in each step.", positive=True)
    learning_rate: float | None = setting(None, "Adam's. Default: 0.002 at most.", positive=True)
    weight_decay: float = setting(1e-5, "Of the mean loss over cells, as in the paper.")
    scale: ScaleMethod = setting("standard", shared.SCALE)

    def choose(self, training: TrainingSet, runtime: Runtime) -> Self:
        """Early stopping on one fold, for each dropout and then for the other way with unknown cells."""
        self._check_size(training)
        has_unknown = (training.labels[training.labelled] == UNKNOWN).any()
        varied = [key for key in ("dropout", "unknown", "epochs") if getattr(self, key) is None]
        varied = [key for key in varied if has_unknown or key != "unknown"]
        if not (varied and (folds := make_folds(training, self.seed)[0][:1])):
            return self
        shown, held_out = training.showing(folds[0].given), training.inputs[folds[0].rows]
        latest: list[Floats] = []
        judge = Judge(folds, self.metric, lambda learner, number: latest.pop())
        batches = -(-len(shown.labelled) // self.batch)
        stops = [self.epochs] if self.epochs else [stop for stop in EPOCHS if stop * batches >= FEWEST_STEPS]

        def follow(learner: Self) -> None:
            values: list[float] = []
            for epoch, network in enumerate(islice(learner.networks(shown), stops[-1]), 1):
                progress(epoch, None)
                if epoch in stops:
                    latest.append(network.predict(held_out, runtime))
                    values.append(judge.trial(learner.with_settings({"epochs": epoch})).value)
                    if max(values[-2:]) < max(values[:-2], default=-np.inf) + LEAST_GAIN:
                        return

        def best() -> Any:
            return max(judge.trials.values(), key=lambda trial: trial.value).learner

        with stage("trying settings") as progress:
            for dropout in DROPOUTS if self.dropout is None else [self.dropout]:
                follow(self.with_settings({"dropout": dropout, "unknown": self.unknown or "negative"}))
            if "unknown" in varied:
                follow(best().with_settings({"unknown": "skip"}))
        return judge.conclude(best(), varied)

    def fit(self, training: TrainingSet, runtime: Runtime) -> CHmcnnModel:
        self._check_size(training)
        networks, epochs = self.networks(training), self.epochs or USUAL_EPOCHS
        for _ in tracked("training", range(epochs)):
            network = next(networks)
        return network

    def networks(self, training: TrainingSet) -> Iterator[CHmcnnModel]:
        """The network after each epoch, without end."""
        random, hierarchy = np.random.default_rng(self.seed), training.hierarchy
        scaling = Scaling.fit(training.inputs.checked_features(self.scale), self.scale, impute=True)
        points = shared.dense_points(training.inputs[training.labelled], scaling)
        labels = closed_upward(LabelMatrix(training.labels[training.labelled]), hierarchy).dense()
        labels = labels if self.unknown == "skip" else np.maximum(labels, np.int8(NEGATIVE))
        sizes = [points.shape[1], *[self._width(training)] * 2, len(hierarchy)]
        layers = new_layers(sizes, random)
        counts = [(labels == sign).sum(axis=0) + 0.5 for sign in (POSITIVE, NEGATIVE)]
        layers[-1][-1] = np.log(counts[0] / counts[1])
        adam, loss = Adam(layers), MaxConstraintLoss(hierarchy)
        averages = [np.zeros_like(layer) for layer in layers]
        batches = -(-len(points) // self.batch)
        # Adam moves every weight about equally far, so a unit's sum moves with the number of its inputs.
        rate = self.learning_rate or min(2e-3, 0.4 / points.shape[1])
        dropout = DROPOUTS[0] if self.dropout is None else self.dropout
        while True:
            for rows in np.array_split(random.permutation(len(points)), batches):
                loss_slope = partial(loss.slope, labels=labels[rows])
                slopes = gradients(layers, points[rows], loss_slope, dropout=dropout, random=random)
                for layer, slope in zip(layers, slopes, strict=True):
                    slope += self.weight_decay * layer
                adam.step(slopes, rate)
                for layer, average in zip(layers, averages, strict=True):
                    average += (layer - average) / min(1 + (adam.steps - 1) / 8, AVERAGED_EPOCHS * batches)
            yield CHmcnnModel(scaling, [average.copy() for average in averages], hierarchy)

    def _check_size(self, training: TrainingSet) -> None:
        (n, m), d, width = training.shape, shared.feature_count(training), self._width(training)
        shared.check_size(training, "C-HMCNN", n * (2 * d + 3 * m + 2 * width) + 9 * width * (d + width + m))

    def _width(self, training: TrainingSet) -> int:
        return self.width or min(max(512, shared.feature_count(training)), 1024, 2 * training.shape[0])


class MaxConstraintLoss:
    """The paper's MCLoss, as a mean over cells. An unknown one adds none, and may carry a positive parent."""

    def __init__(self, hierarchy: Hierarchy) -> None:
        self.above, self.below = hierarchy.lineage.T.tocsr().nonzero()
        self.starts, count = np.searchsorted(self.above, np.arange(len(hierarchy))), len(self.below)
        self.gather = sparse.csr_array((np.ones(count, np.float32), (self.below, np.arange(count))))

    def slope(self, logits: Floats, labels: NDArray[np.int8]) -> Floats:
        by_class, positive = np.ascontiguousarray(labels.T), np.ascontiguousarray(labels.T == POSITIVE)
        barred = positive[self.above] & (by_class == NEGATIVE)[self.below]
        candidates = np.where(barred, np.float32(-np.inf), np.ascontiguousarray(logits.T)[self.below])
        highest = np.maximum.reduceat(candidates, self.starts)
        errors = (expit(highest) - positive) * (by_class != UNKNOWN) / np.float32(labels.size)
        return (self.gather @ (errors[self.above] * (candidates == highest[self.above]))).T
