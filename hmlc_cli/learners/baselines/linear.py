"""Logistic regression for all classes at once, on their known cells."""

import logging
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from hmlc_cli.data.codes import POSITIVE, UNKNOWN, VAL
from hmlc_cli.graph.scaling import Features, ScaleMethod, Scaling
from hmlc_cli.learners.baselines.supervised import SupervisedModel, Supervision
from hmlc_cli.learners.contract import Learner, Runtime
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.settings import setting

log = logging.getLogger(__name__)

C_PATH = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
ITERATIONS = 300
FEWEST_ROWS_TO_CHOOSE = 10


@dataclass
class LinearModel(SupervisedModel):
    scaling: Scaling
    weights: NDArray[np.float32]

    def own_scores(self, inputs: Inputs) -> NDArray[np.float32]:
        return expit(logits(self.scaling.apply(inputs.checked_features(self.scaling.method)), self.weights))


@dataclass(frozen=True, kw_only=True)
class Linear(Learner):
    """Logistic regression."""

    scale: ScaleMethod = setting("standard", "How to scale the features.")
    c: float | None = setting(None, "Inverse penalty. Default: chosen on held-out rows.", positive=True)

    def choose(self, training: TrainingSet, runtime: Runtime) -> Self:
        if self.c is not None or len(training.distinct) < FEWEST_ROWS_TO_CHOOSE:
            return self
        aside = training.split == VAL
        if len(training.validation_rows) and not aside[training.labelled].all():
            training = training.with_validation()
        else:
            aside = training.set_aside(self.seed)
        taught = Supervision(training)
        held_out = aside[taught.rows]
        c = choose_c(self._scaled(training, taught.rows)[1], taught.labels, held_out)
        log.info("chose -C %g on %s held-out rows", c, f"{np.count_nonzero(held_out):,}")
        return self.with_settings({"c": c})

    def fit(self, training: TrainingSet, runtime: Runtime) -> LinearModel:
        taught = Supervision(training)
        scaling, points = self._scaled(training, taught.rows)
        return taught.finish(LinearModel(scaling, fit_each_class(points, taught.labels, self.c or 1.0)))

    def _scaled(self, training: TrainingSet, rows: NDArray) -> tuple[Scaling, Features]:
        features = training.inputs.checked_features(self.scale)
        scaling = Scaling.fit(features, self.scale, impute=True)
        return scaling, scaling.apply(features[rows])


def fit_each_class(
    points: Features, labels: NDArray[np.int8], c: float, start: NDArray | None = None
) -> NDArray[np.float32]:
    """Weights, with the biases in a last row, that minimise |w|^2 / 2 + C x the summed log loss."""
    known, positive = labels != UNKNOWN, labels == POSITIVE
    if start is None:
        start = np.zeros((points.shape[1] + 1, labels.shape[1]))
        start[-1] = np.log((positive.sum(axis=0) + 0.5) / (known.sum(axis=0) - positive.sum(axis=0) + 0.5))
    # In these units rare and frequent classes curve alike, so one quasi-Newton search suits them all.
    curvature = known.sum(axis=0) * expit(start[-1]) * expit(-start[-1]) + 1e-3
    unit = np.vstack([np.tile((curvature + 1 / c) ** -0.5, (points.shape[1], 1)), curvature**-0.5])

    def loss(flat: NDArray) -> tuple[float, NDArray]:
        weights = (flat.reshape(unit.shape) * unit).astype(np.float32)
        values = logits(points, weights)
        slope = (expit(values) - positive) * known
        gradient = np.vstack([points.T @ slope + weights[:-1] / c, slope.sum(axis=0)])
        penalty = np.square(weights[:-1]).sum(dtype=np.float64) / (2 * c)
        return _log_loss(values, labels) + penalty, (gradient * unit).ravel()

    options = {"maxiter": ITERATIONS, "ftol": 1e-7}
    found = minimize(loss, (start / unit).ravel(), jac=True, method="L-BFGS-B", options=options).x
    return (found.reshape(unit.shape) * unit).astype(np.float32)


def logits(points: Features, weights: NDArray[np.float32]) -> NDArray[np.float32]:
    return points @ weights[:-1] + weights[-1]


def choose_c(points: Features, labels: NDArray[np.int8], held_out: NDArray[np.bool_]) -> float:
    """Weaken the penalty until the log loss of the `held_out` rows rises."""
    fit, check = np.flatnonzero(~held_out), np.flatnonzero(held_out)
    best, weights = (np.inf, C_PATH[0]), None
    for c in C_PATH:
        weights = fit_each_class(points[fit], labels[fit], c, weights)
        loss = _log_loss(logits(points[check], weights), labels[check])
        if loss >= best[0]:
            break
        best = (loss, c)
    return best[1]


def _log_loss(values: NDArray, labels: NDArray[np.int8]) -> float:
    losses = np.logaddexp(np.float32(0), np.where(labels == POSITIVE, -values, values))
    return float((losses * (labels != UNKNOWN)).sum(dtype=np.float64))
