"""FastTag: Chen, Zheng and Weinberger, "Fast Image Tagging", 2013.

A map B enriches a row's tags, and a map W predicts the enriched tags from its features:

    minimise  |Y B - X W|^2  +  ridge |W|^2  +  gamma E|Y - Y~ B|^2

where Y~ is Y with each tag dropped at random. A cell that is not known to be positive is an absent tag. Our
choices: W has an intercept; the optimum is found in closed form, where the paper alternates; and the paper's
extensions (weights and refits for rare tags, stacked maps, a chi-squared feature map) are left out.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve

from hmlc_cli.data.codes import POSITIVE
from hmlc_cli.graph.scaling import ScaleMethod
from hmlc_cli.learners.contract import Learner, Runtime
from hmlc_cli.learners.rivals import shared
from hmlc_cli.learners.rivals.shared import Floats, LinearMap
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.settings import setting


@dataclass(frozen=True, kw_only=True)
class FastTag(Learner):
    """FastTag, a rival of ML-MG: enriches each row's tags, and predicts those by ridge regression."""

    ridge: float = setting(3.0, "The penalty on the weights.", positive=True, grid=(0.1, 0.3, 1, 3, 10, 30))
    gamma: float = setting(10.0, "Weight of restoring dropped tags.", positive=True, grid=(1, 10, 100))
    noise: float = setting(0.3, "The chance that a tag is dropped.", most=0.99, grid=(0, 0.3, 0.6, 0.9))
    scale: ScaleMethod = setting("minmax", shared.SCALE)

    def fit(self, training: TrainingSet, runtime: Runtime) -> LinearMap:
        n, m, d = len(training.labelled), training.shape[1], shared.feature_count(training)
        shared.check_size(training, "FastTag", 4 * n * d + 5 * min(n, d) ** 2 + 4 * (n + d) * m + 12 * m * m)
        scaling, points, centre, length = shared.centred_points(training, self.scale)
        labels = training.labels[training.labelled]
        weights, mean = fit_maps(points, (labels == POSITIVE).astype(np.float32), self)
        return LinearMap(scaling, centre, weights / np.float32(length), mean)


def fit_maps(points: Floats, tags: Floats, settings: FastTag) -> tuple[Floats, Floats]:
    """W and its intercept, for centred points. W is B times the ridge regression of the tags themselves."""
    mean = tags.mean(axis=0)
    centred, wide = tags - mean, points.shape[1] > len(points)
    gram = (points @ points.T if wide else points.T @ points).astype(np.float64)
    gram[np.diag_indices_from(gram)] += settings.ridge
    pull = points.T @ centred
    plain = solve(gram, centred if wide else pull, assume_a="pos").astype(np.float32)
    plain = points.T @ plain if wide else plain
    unexplained = centred.T @ centred - pull.T @ plain

    together, kept = (tags.T @ tags).astype(np.float64), 1 - settings.noise
    dropped = kept**2 * together + np.diag(kept * settings.noise * together.diagonal() + 1e-3)  # E[Y~' Y~]
    enrich = np.linalg.solve(dropped + unexplained / settings.gamma, kept * together).astype(np.float32)
    return plain @ enrich, mean @ enrich
