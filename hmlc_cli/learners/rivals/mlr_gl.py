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
from hmlc_cli.learners.baselines.ridge import KernelRidge, kernel_matrix, typical_distance
from hmlc_cli.learners.contract import Learner, Model, Runtime
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.rivals import shared
from hmlc_cli.learners.rivals.shared import Floats
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.progress import tracked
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
        gamma = self.sharpness / typical_distance(points)
        kernel = kernel_matrix(points, gamma)
        coefficients = fit_ranker(kernel, labels == POSITIVE, self.c, self.rounds, self.seed)
        return MlrGlModel(KernelRidge(scaling, gamma, points, coefficients, np.zeros(m, np.float32)))


def fit_ranker(kernel: Floats, positive: NDArray[np.bool_], c: float, rounds: int, seed: int) -> Floats:
    """The A for which f = kernel A. Each (row, k, l) has a multiplier: at least 0, of length <= C over k."""
    starts = np.append(0, positive.sum(axis=1).cumsum()) * positive.shape[1]  # of each row's multipliers
    multipliers, coefficients = np.zeros(starts[-1], np.float32), np.zeros(positive.shape, np.float32)
    random = np.random.default_rng(seed)
    for _ in tracked("fitting", range(rounds)):
        for rows in np.array_split(random.permutation(len(kernel)), math.ceil(len(kernel) / BLOCK_ROWS)):
            block = kernel[rows]
            among, values = block[:, rows].copy(), block @ coefficients
            coefficients[rows] += _visit(among, values, positive[rows], starts[rows], multipliers, c)
    return coefficients


@compiled
def _visit(
    kernel: Floats, values: Floats, positive: NDArray, starts: NDArray, duals: Floats, c: float
) -> Floats:
    """Improve the multipliers of some rows in turn, and return the change of A. `values` are their f."""
    changes, stepped = np.zeros_like(values), np.empty(values.shape[1])
    for row in range(len(values)):
        f, change, own, classes = values[row], changes[row], kernel[row, row], np.flatnonzero(positive[row])
        for other in np.flatnonzero(~positive[row]):
            group, squares = starts[row] + other * len(classes), 0.0
            for k in range(len(classes)):
                error = 1 - f[classes[k]] + f[other]
                stepped[k] = max(duals[group + k] + error / (own * (1 + len(classes))), 0.0)
                squares += stepped[k] ** 2
            shorten = c / math.sqrt(squares) if squares > c * c else 1.0
            for k in range(len(classes)):
                step = stepped[k] * shorten - duals[group + k]
                duals[group + k] += step
                change[classes[k]] += step
                change[other] -= step
                f[classes[k]] += own * step
                f[other] -= own * step
        for later in range(row + 1, len(values)):
            similarity = kernel[row, later]
            for j in range(len(change)):
                values[later, j] += similarity * change[j]
    return changes
