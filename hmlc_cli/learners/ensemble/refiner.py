"""Kernel ridge on another model's predictions, so that rows which lean to like classes share labels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.folds import draw_folds
from hmlc_cli.graph.scaling import Features, Scaling
from hmlc_cli.learners.baselines.ridge import KernelChoice, KernelRidge, fit_kernel, typical_distance
from hmlc_cli.learners.baselines.targets import Targets, principal_axes
from hmlc_cli.matrices import NEGATIVE, LabelMatrix

PROFILE_COLUMNS = 300
RIDGE = 1.0
FOLDS = 5
ENOUGH_ROWS = 2500  # if they were fully labelled


@dataclass
class Refiner:
    axes: NDArray[np.float32]
    kernel: KernelRidge

    def predict(self, first: NDArray[np.float32]) -> NDArray[np.float32]:
        return self.kernel.predict(_profiles(first, self.axes))


def fit_refiner(
    first: NDArray[np.float32], targets: Targets, seed: int
) -> tuple[Refiner, NDArray[np.float32]]:
    """Fit to the first model's held-out predictions.

    The leave-one-out result is honest only for unknown cells: a row's labels are in the other rows' inputs,
    and can be read back from there. For known cells, see `cross_predict`.
    """
    # A class with few known cells is predicted noisily, so it weighs less in a row's profile.
    trust = np.sqrt(targets.known_rate)
    axes = trust[:, None] * principal_axes(first * trust, PROFILE_COLUMNS, seed)
    profiles = _profiles(first, axes)
    gamma = 1 / max(typical_distance(profiles), 1e-4)
    ridge = RIDGE / float(targets.known_rate.mean()) ** 0.5  # fewer known cells make noisier targets
    choice = KernelChoice(Scaling.fit(profiles, "none"), gamma, ridge, 0)
    kernel, left_out = fit_kernel(profiles, targets, choice, seed)
    return Refiner(axes, kernel), left_out


def cross_predict(
    features: Features, labels: NDArray[np.int8], choice: KernelChoice, seed: int, groups: NDArray
) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """Enough rows to learn from, and their refined scores with both stages fitted on other folds."""
    count = min(FOLDS, len(np.unique(groups)))
    folds, rows, scores = draw_folds(LabelMatrix(np.maximum(labels, NEGATIVE)), count, seed, groups), [], []
    for number in range(count):
        fold = np.flatnonzero(folds == number)
        rest = np.flatnonzero(folds != number) if count > 1 else fold
        targets = Targets.of(labels[rest])
        kernel, first = fit_kernel(features[rest], targets, choice, seed)
        scores.append(fit_refiner(first, targets, seed)[0].predict(kernel.predict(features[fold])))
        rows.append(fold)
        if sum(map(len, rows)) * targets.known_rate.mean() >= ENOUGH_ROWS:
            break
    return np.concatenate(rows), np.vstack(scores)


def _profiles(scores: NDArray[np.float32], axes: NDArray[np.float32]) -> NDArray[np.float32]:
    """Predictions as directions: which classes a row leans to, whatever its confidence."""
    projected = scores @ axes
    return projected / np.maximum(np.linalg.norm(projected, axis=1, keepdims=True), np.float32(1e-12))
