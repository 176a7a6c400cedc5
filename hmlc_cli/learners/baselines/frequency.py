"""The floor for any method: the same scores for every row."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import POSITIVE, UNKNOWN
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.learners.baselines.supervised import SupervisedModel, Supervision
from hmlc_cli.learners.contract import Learner, Runtime, Scores
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.matrices import LabelMatrix, ScoreMatrix


@dataclass
class FrequencyModel(SupervisedModel):
    shares: NDArray[np.float32]

    def own_scores(self, inputs: Inputs) -> NDArray[np.float32]:
        return np.tile(self.shares, (len(inputs), 1))

    def predict(self, inputs: Inputs, runtime: Runtime) -> Scores:
        row = super().predict(inputs[np.arange(len(inputs))[:1]], runtime)
        return _repeated(row, len(inputs), runtime.top)

    def assigned(self, inputs: Inputs, runtime: Runtime, hierarchy: Hierarchy) -> Scores:
        row = super().assigned(inputs[np.arange(len(inputs))[:1]], replace(runtime, top=None), hierarchy)
        return _repeated(row, len(inputs), runtime.top)


def _repeated(row: Scores, times: int, top: int | None) -> Scores:
    """With `top`, only the best scores are copied, so that the time does not grow with rows x classes."""
    return (ScoreMatrix.of(row).top(top) if top else row)[np.zeros(times, np.intp)]


@dataclass(frozen=True, kw_only=True)
class Frequency(Learner):
    """Each class's share of positives among its known cells."""

    needs = ()

    def fit(self, training: TrainingSet, runtime: Runtime) -> FrequencyModel:
        taught = None if training.is_large else Supervision(training)
        labels = LabelMatrix(taught.labels) if taught else training.matrix
        positives, known = (labels == POSITIVE).count(axis=0), (labels != UNKNOWN).count(axis=0)
        if not taught and (known == positives).all():  # a list of tags
            known = len(training.labelled)
        model = FrequencyModel((positives / np.maximum(known, 1)).astype(np.float32))
        return taught.finish(model) if taught else model
