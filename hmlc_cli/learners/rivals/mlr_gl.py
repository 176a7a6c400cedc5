"""MLR-GL: Bucak, Jin and Jain, "Multi-label Learning with Incomplete Class Assignments", 2011.

Kernel functions rank each row's positive classes k above its other classes l:

    minimise  1/2 sum of |f_j|^2  +  C sum over rows and l of sqrt(sum over k of max(0, 1 - f_k + f_l)^2)

The square root, a group lasso, lets the errors gather in a few l: the forgotten tags. Negative and unknown
cells are alike to it. As in the paper, the dual is solved one row at a time. Our choices: each row's step is
a pass of projected gradients over l, and the Gaussian kernel is on Euclidean, not chi-squared, distances.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from hmlc_cli.compiled import compiled
from hmlc_cli.data.codes import POSITIVE
from hmlc_cli.graph.scaling import ScaleMethod, Scaling
from hmlc_cli.learners.baselines.ridge import KernelRidge, kernel_matrix, squared_distances, typical_distance
from hmlc_cli.learners.contract import Learner, Model, Runtime
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.rivals import shared
from hmlc_cli.learners.rivals.shared import Floats
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.progress import Progress, silent
from hmlc_cli.settings import setting

BLOCK_ROWS = 128


@dataclass
class MlrGlModel(Model):
    functions: KernelRidge

    def predict(self, inputs: Inputs, runtime: Runtime) -> Floats:
        return expit(self.functions.predict(inputs.checked_features(self.functions.scaling.method)))


@dataclass(frozen=True, kw_only=True)
class MlrGl(Learner):
    """MLR-GL, a rival of ML-MG: a kernel ranker that forgives a few forgotten tags in each row."""

    c: float = setting(0.3, "Weight of the ranking errors.", positive=True, grid=(0.03, 0.3, 3, 30))
    sharpness: float = setting(
        2.0, "The kernel is exp(-this) at the median distance.", positive=True, grid=(1, 2, 4, 8)
    )
    rounds: int = setting(8, "Passes over the rows.", positive=True)
    scale: ScaleMethod = setting("minmax", shared.SCALE)

    def fit(self, training: TrainingSet, runtime: Runtime) -> MlrGlModel:
        n, m, d = len(training.labelled), training.shape[1], shared.feature_count(training)
        shared.check_size(training, "MLR-GL", n * (n + 2_048 + 3 * d + 4 * m))
        tagged = training.labels.max(axis=1) == POSITIVE  # no other row has a pair to rank
        rows = np.flatnonzero(tagged) if tagged.any() else training.labelled
        labels, features = training.labels[rows], training.inputs.checked_features(self.scale)
        shared.check_size(training, "MLR-GL", n * n + m * int((labels == POSITIVE).sum()))
        scaling = Scaling.fit(features, self.scale, impute=True)
        points = scaling.apply(features[rows])
        sample = points[:: 1 + len(rows) // 1_000]
        gamma = self.sharpness / typical_distance(squared_distances(sample, sample))
        kernel = kernel_matrix(points, gamma)
        with runtime.stages("fitting") as progress:
            coefficients = fit_ranker(kernel, labels == POSITIVE, self.c, self.rounds, self.seed, progress)
        return MlrGlModel(KernelRidge(scaling, gamma, points, coefficients, np.zeros(m, np.float32)))


def fit_ranker(
    kernel: Floats, positive: NDArray[np.bool_], c: float, rounds: int, seed: int, progress: Progress = silent
) -> Floats:
    """The A for which f = kernel A. Each (row, k, l) has a multiplier: at least 0, of length <= C over k."""
    starts, classes = np.append(0, positive.sum(axis=1).cumsum()), np.nonzero(positive)[1].copy()
    multipliers = np.zeros(len(classes) * positive.shape[1], np.float32)
    coefficients, random = np.zeros(positive.shape, np.float32), np.random.default_rng(seed)
    for done in range(rounds):
        progress(done, rounds)
        for rows in np.array_split(random.permutation(len(kernel)), math.ceil(len(kernel) / BLOCK_ROWS)):
            block = kernel[rows]
            values = block @ coefficients
            _visit(
                rows, block[:, rows].copy(), values, coefficients, multipliers, starts, classes, positive, c
            )
    return coefficients


@compiled
def _visit(
    rows: NDArray,
    kernel: Floats,
    values: Floats,
    coefficients: Floats,
    multipliers: Floats,
    starts: NDArray,
    classes: NDArray,
    positive: NDArray,
    c: float,
) -> None:
    """Improve the multipliers of some rows in turn. `kernel` and `values` (f) are of those rows alone."""
    m = values.shape[1]
    stepped, change = np.empty(m), np.empty(m, np.float32)
    for at in range(len(rows)):
        row, f, own = rows[at], values[at], kernel[at, at]
        first, count = starts[row], starts[row + 1] - starts[row]
        change[:] = 0
        for other in range(m):
            if positive[row, other]:
                continue
            group, squares = first * m + other * count, 0.0
            for k in range(count):
                error = 1 - f[classes[first + k]] + f[other]
                stepped[k] = max(multipliers[group + k] + error / (own * (1 + count)), 0.0)
                squares += stepped[k] ** 2
            shorten = c / math.sqrt(squares) if squares > c * c else 1.0
            for k in range(count):
                step = stepped[k] * shorten - multipliers[group + k]
                multipliers[group + k] += step
                change[classes[first + k]] += step
                change[other] -= step
                f[classes[first + k]] += own * step
                f[other] -= own * step
        for j in range(m):
            coefficients[row, j] += change[j]
        for later in range(at + 1, len(rows)):
            similarity = kernel[at, later]
            for j in range(m):
                values[later, j] += similarity * change[j]
