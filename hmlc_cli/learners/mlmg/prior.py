"""ML-MG's prior: one learned from the inputs, another model's scores, or their mean."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from hmlc_cli.learners.contract import Model, Runtime
from hmlc_cli.learners.ensemble.learner import fit_ensemble
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.sparse import Sparse, SparseModel
from hmlc_cli.learners.training_set import Prior, TrainingSet
from hmlc_cli.matrices import UNKNOWN, LabelMatrix, ScoreMatrix
from hmlc_cli.progress import no_stages

KEPT_CLASSES = 100


def learns_sparsely(training: TrainingSet) -> bool:
    """Whether the prior comes from the sparse method, and not from the ensemble."""
    return training.is_large or training.inputs.features is None


def learn_prior(training: TrainingSet, seed: int, runtime: Runtime, stage: str) -> tuple[Model, ScoreMatrix]:
    """The fitted model, and its probabilities for the rows."""
    if not learns_sparsely(training):
        with runtime.stages(stage) as progress:
            ensemble, prior = fit_ensemble(training, seed, progress)
        return ensemble, ScoreMatrix.of(prior)
    training.inputs.require(Sparse.needs, "a learned prior")
    model = Sparse(seed=seed).fit(training, replace(runtime, stages=lambda _: runtime.stages(stage)))
    rows = np.flatnonzero((LabelMatrix.of(training.matrix) == UNKNOWN).row_max())
    return model, sparse_prior(model, training.inputs[rows]).place_rows(rows, training.shape[0], np.nan)


def sparse_prior(model: SparseModel, inputs: Inputs) -> ScoreMatrix:
    runtime, step = Runtime(top=KEPT_CLASSES, stages=no_stages), model.block_rows
    blocks = np.split(np.arange(len(inputs)), range(step, len(inputs), step))
    scores = ScoreMatrix.stack([model.predict(inputs[rows], runtime) for rows in blocks])
    return ScoreMatrix.of(scores.stored, 0)


def joined_prior(learned: ScoreMatrix | None, given: Prior | None) -> ScoreMatrix | None:
    """Either, or their mean in the rows that both have."""
    if given is None or learned is None:
        return learned if given is None else ScoreMatrix.of(given.values)
    return ScoreMatrix.cellwise(
        lambda a, b: np.where(np.isnan(b), a, np.where(np.isnan(a), b, (a + b) / 2)),
        learned,
        ScoreMatrix.of(given.values),
    )
