"""ML-MG's prior: one learned from the inputs, another model's scores, or their mean."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from hmlc_cli.learners.contract import Model, Runtime
from hmlc_cli.learners.ensemble.learner import fit_ensemble
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.network import Network
from hmlc_cli.learners.sparse import Sparse
from hmlc_cli.learners.training_set import Prior, TrainingSet
from hmlc_cli.matrices import UNKNOWN, ScoreMatrix
from hmlc_cli.mlmg.settings import FEWEST_CANDIDATES
from hmlc_cli.progress import no_stages


def usual_candidates(training: TrainingSet) -> int:
    """Enough to hold a row's labels with all their ancestors five times. Each takes much memory."""
    return max(FEWEST_CANDIDATES, training.usual_top // 3)


def has_network(training: TrainingSet) -> bool:
    """Whether the graph says something that no other input does."""
    graph = training.inputs.graph
    return graph is not None and (graph.is_network or training.inputs.kinds == ["graph"])


def learns_sparsely(training: TrainingSet) -> bool:
    """Whether the prior comes from the sparse method, and not from the ensemble."""
    return training.is_large or training.inputs.features is None


def learn_prior(
    training: TrainingSet, seed: int, runtime: Runtime, stage: str
) -> tuple[Model | None, ScoreMatrix]:
    """The fitted model, if it can score new rows, and its probabilities for the rows."""
    if not has_network(training):
        return _from_inputs(training, seed, runtime, stage)
    model, inputs = Network(seed=seed).fit(training, runtime), training.inputs
    prior = best_scores(model, inputs, usual_candidates(training) if training.is_large else None)
    if inputs.kinds == ["graph"]:
        return None, prior
    return None, _mean(prior, _from_inputs(training, seed, runtime, stage)[1])


def _from_inputs(training: TrainingSet, seed: int, runtime: Runtime, stage: str) -> tuple[Model, ScoreMatrix]:
    if not learns_sparsely(training):
        with runtime.stages(stage) as progress:
            ensemble, prior = fit_ensemble(training, seed, progress)
        return ensemble, ScoreMatrix.of(prior)
    training.inputs.require(Sparse.needs, "a learned prior")
    model = Sparse(seed=seed).fit(training, replace(runtime, stages=lambda _: runtime.stages(stage)))
    rows = np.flatnonzero((training.matrix == UNKNOWN).row_max())
    best = best_scores(model, training.inputs[rows], usual_candidates(training))
    return model, best.place_rows(rows, training.shape[0], np.nan)


def best_scores(model: Model, inputs: Inputs, top: int | None) -> ScoreMatrix:
    """A model's scores, with 0 for all but each row's `top` best."""
    runtime, step = Runtime(top=top, stages=no_stages), model.block_rows or len(inputs)
    blocks = np.split(np.arange(len(inputs)), range(step, len(inputs), step))
    parts = (ScoreMatrix.of(model.predict(inputs[rows], runtime)) for rows in blocks)
    if top is None:
        return ScoreMatrix.stack(list(parts))
    return ScoreMatrix.of(ScoreMatrix.stack([part.top(top) for part in parts]).stored, 0)


def joined_prior(learned: ScoreMatrix | None, given: Prior | None) -> ScoreMatrix | None:
    """Either, or their mean in the rows that both have."""
    if given is None or learned is None:
        return learned if given is None else ScoreMatrix.of(given.values)
    return _mean(learned, ScoreMatrix.of(given.values))


def _mean(first: ScoreMatrix, second: ScoreMatrix) -> ScoreMatrix:
    return ScoreMatrix.cellwise(
        lambda a, b: np.where(np.isnan(b), a, np.where(np.isnan(a), b, (a + b) / 2)), first, second
    )
