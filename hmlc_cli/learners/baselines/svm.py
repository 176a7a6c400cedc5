"""The ML-MG paper's baseline: one LIBSVM classifier per class, on the rows where that class is known."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.svm import SVC

from hmlc_cli.data.codes import POSITIVE, UNKNOWN
from hmlc_cli.graph.scaling import Features, ScaleMethod, Scaling
from hmlc_cli.learners.baselines.ridge import KernelRidge, kernel_matrix
from hmlc_cli.learners.baselines.supervised import SupervisedModel, Supervision
from hmlc_cli.learners.contract import Learner, Runtime
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.progress import tracked
from hmlc_cli.resources import require_memory, thread_count
from hmlc_cli.settings import setting

NEVER = 20.0  # the margin of a class that is known with only one sign


@dataclass
class SvmModel(SupervisedModel):
    margins: KernelRidge

    def own_scores(self, inputs: Inputs) -> NDArray[np.float32]:
        return expit(self.margins.predict(inputs.checked_features(self.margins.scaling.method)))


@dataclass(frozen=True, kw_only=True)
class Svm(Learner):
    """The ML-MG paper's baseline: one Gaussian SVM per class."""

    scale: ScaleMethod = setting("minmax", "How to scale the features.")
    c: float = setting(1.0, "Inverse penalty.", positive=True)

    def fit(self, training: TrainingSet, runtime: Runtime) -> SvmModel:
        taught, features = Supervision(training), training.inputs.checked_features(self.scale)
        scaling = Scaling.fit(features, self.scale, impute=True)
        return taught.finish(SvmModel(fit_svm(features[taught.rows], taught.labels, scaling, self.c)))


def fit_svm(features: Features, labels: NDArray[np.int8], scaling: Scaling, c: float) -> KernelRidge:
    """Each class's margin, with scikit-learn's default Gaussian kernel, computed only once."""
    points = scaling.apply(features)
    n, m = labels.shape
    require_memory(8.0 * n * n * (1 + thread_count()), f"an SVM on {n:,} rows")
    variance = float((points * points).mean(dtype=np.float64) - points.mean(dtype=np.float64) ** 2)
    gamma = 1 / (points.shape[1] * variance) if variance > 0 else 1.0
    kernel = kernel_matrix(points, gamma).astype(np.float64)
    coefficients, biases = np.zeros((n, m), dtype=np.float32), np.zeros(m, dtype=np.float32)

    def fit(column: int) -> None:
        known = np.flatnonzero(labels[:, column] != UNKNOWN)
        positive = labels[known, column] == POSITIVE
        if positive.all() or not positive.any():
            biases[column] = NEVER if positive.any() else -NEVER
        else:
            among = kernel if len(known) == n else kernel[np.ix_(known, known)]
            machine = SVC(C=c, kernel="precomputed").fit(among, positive)
            coefficients[known[machine.support_], column] = machine.dual_coef_[0]
            biases[column] = machine.intercept_[0]

    with ThreadPoolExecutor(thread_count()) as pool:
        list(tracked("fitting", pool.map(fit, range(m)), m))
    return KernelRidge(scaling, gamma, points, coefficients, biases)
