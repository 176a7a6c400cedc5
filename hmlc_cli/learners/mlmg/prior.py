"""ML-MG's prior: one learned from the inputs, another model's scores, or their mean."""

import numpy as np

from hmlc_cli.learners.contract import Model, Runtime
from hmlc_cli.learners.ensemble.learner import fit_ensemble
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.network import Network
from hmlc_cli.learners.sparse import Sparse
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.matrices import UNKNOWN, ScoreMatrix
from hmlc_cli.mlmg.settings import FEWEST_CANDIDATES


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


def learn_prior(training: TrainingSet, seed: int) -> tuple[Model | None, ScoreMatrix]:
    """The fitted model, if it can score new rows, and its probabilities for the rows."""
    if not has_network(training):
        return _from_inputs(training, seed)
    model, inputs = Network(seed=seed).fit(training, Runtime()), training.inputs
    prior = best_scores(model, inputs, usual_candidates(training) if training.is_large else None)
    return None, prior if inputs.kinds == ["graph"] else mean_of(prior, _from_inputs(training, seed)[1])


def _from_inputs(training: TrainingSet, seed: int) -> tuple[Model, ScoreMatrix]:
    if not learns_sparsely(training):
        ensemble, prior = fit_ensemble(training, seed)
        return ensemble, ScoreMatrix.of(prior)
    training.inputs.require(Sparse.needs, "a learned prior")
    model = Sparse(seed=seed).fit(training, Runtime())
    rows = np.flatnonzero((training.matrix == UNKNOWN).row_max())
    best = best_scores(model, training.inputs[rows], usual_candidates(training))
    return model, best.place_rows(rows, training.shape[0], np.nan)


def best_scores(model: Model, inputs: Inputs, top: int | None) -> ScoreMatrix:
    """A model's scores, with 0 for all but each row's `top` best."""
    runtime, step = Runtime(top=top), model.block_rows or len(inputs)
    blocks = np.split(np.arange(len(inputs)), range(step, len(inputs), step))
    parts = (ScoreMatrix.of(model.predict(inputs[rows], runtime)) for rows in blocks)
    if top is None:
        return ScoreMatrix.stack(list(parts))
    return ScoreMatrix.of(ScoreMatrix.stack([part.top(top) for part in parts]).stored, 0)


def mean_of(first: ScoreMatrix, second: ScoreMatrix) -> ScoreMatrix:
    """In a row that only one has, that one."""
    return ScoreMatrix.cellwise(
        lambda a, b: np.where(np.isnan(b), a, np.where(np.isnan(a), b, (a + b) / 2)), first, second
    )


def with_given(learned: ScoreMatrix | None, training: TrainingSet) -> ScoreMatrix | None:
    """The prior, from a learned one and any that the user gave."""
    if training.prior is None:
        return learned
    return training.prior.values if learned is None else mean_of(learned, training.prior.values)
