"""Fitting any learner: check its inputs, settle its settings, fit it, and score rows that it has not seen."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli import settings
from hmlc_cli.data.folds import draw_folds
from hmlc_cli.errors import HmlcError, UsageError
from hmlc_cli.learners.auto import Auto
from hmlc_cli.learners.contract import HeldOut, Learner, Runtime
from hmlc_cli.learners.registry import method_of
from hmlc_cli.learners.stored import Trained
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.learners.tuning import check_metrics, tune
from hmlc_cli.matrices import ScoreMatrix

Grid = Mapping[str, Sequence[Any]]

FEWEST_ROWS, MOST_ROWS = 25, 15_000  # that are worth a second fit, and that are scored


def settle(
    learner: Learner, training: TrainingSet, runtime: Runtime, grid: Grid | None = None
) -> tuple[Learner, TrainingSet]:
    """The learner with nothing left open, and what it is to fit. `grid` adds to the values it would try."""
    learner = learner.pick(training, runtime) if isinstance(learner, Auto) else learner
    check_metrics(learner.metric)
    training, kind = _checked(learner, training), type(learner)
    tried = {
        key: about.grid
        for key, about in settings.declared(kind).items()
        if about.grid and key not in learner.fixed
    }
    for key, options in (grid or {}).items():
        parsed = [settings.parse(kind, {key: option}).popitem() for option in options]
        tried[parsed[0][0]] = [value for _, value in parsed]
    if tried:
        learner = tune(learner, tried, training, runtime, asked=bool(grid))
    chosen = learner.choose(training, runtime)
    return chosen, _checked(chosen, training)


def fit(learner: Learner, training: TrainingSet, runtime: Runtime) -> Trained:
    learner, training = settle(learner, training, runtime)
    return Trained.of(learner, learner.fit(training, runtime), training)


def held_out_scores(
    learner: Learner, trained: Trained, training: TrainingSet, runtime: Runtime
) -> HeldOut | None:
    """The model's own, else its scores of the validation rows, else a second fit's of rows set aside."""
    if (own := trained.model.held_out) and len(own.rows):
        return own
    rows, top = training.validation_rows, training.usual_top if training.is_large else None
    if training.refit or not len(rows):
        if learner.costly or training.earlier is not None or len(training.distinct) < FEWEST_ROWS:
            return None
        rows = np.flatnonzero(training.set_aside(learner.seed))
    rows = np.sort(np.random.default_rng(learner.seed).permutation(rows)[:MOST_ROWS])
    runtime = replace(runtime, top=top)
    return HeldOut(rows, unseen_scores(learner, trained, training, rows, runtime, coherent=False))


def unseen_scores(
    learner: Learner,
    trained: Trained,
    training: TrainingSet,
    rows: NDArray[np.intp],
    runtime: Runtime,
    folds: int = 1,
    coherent: bool = True,
) -> ScoreMatrix:
    """Scores for some rows, made without their labels in the cheapest way: at worst by `folds` more fits."""
    if not np.isin(rows, training.labelled).any():
        return trained.scores(training.inputs[rows], runtime, coherent)
    if (own := trained.model.held_out) and np.isin(rows, own.rows).all():
        order = np.argsort(own.rows)
        scores = ScoreMatrix.of(own.scores)[order[np.searchsorted(own.rows[order], rows)]]
        return trained.best(trained.cohered(scores) if coherent else scores, runtime.top)
    groups, blocks = training.groups(), []
    folds = min(folds, len(np.unique(groups[rows])))
    parts = draw_folds(training.matrix[rows], folds, learner.seed, groups[rows])
    for number in range(parts.max() + 1):
        part = rows[parts == number]
        with silenced():
            blind = fit(learner, training.without_rows(np.isin(groups, groups[part])), runtime)
        blocks.append(blind.scores(training.inputs[part], runtime, coherent))
    return ScoreMatrix.stack(blocks)[np.argsort(np.argsort(parts, kind="stable"))]


@contextmanager
def silenced() -> Iterator[None]:
    """For a second fit, which would only repeat the first one's notes."""
    logger = logging.getLogger("hmlc_cli")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def _checked(learner: Learner, training: TrainingSet) -> TrainingSet:
    method = method_of(learner)
    if training.prior is not None and not learner.takes_prior:
        raise UsageError(f"the method {method} cannot learn from the scores in {training.prior.name}")
    training.inputs.require(learner.needs, f"the method {method}")
    training = replace(training, inputs=training.inputs.only(learner.needs), refit=learner.refit)
    if not learner.uses_labels:
        training = training.without_labels()
    if not len(training.labelled) and learner.needs_labels(training):
        raise HmlcError(
            f"{training.name} has no known label in a training row, so there is nothing to learn from; "
            "import labels, hide fewer, or add --refit to use the validation rows"
        )
    return training
