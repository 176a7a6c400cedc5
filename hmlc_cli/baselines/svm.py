"""The ML-MG paper's baseline: one LIBSVM classifier per class, on the rows where that class is known."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.svm import SVC

from hmlc_cli.baselines.kernel import KernelRidge, kernel_matrix
from hmlc_cli.data.codes import POSITIVE, UNKNOWN
from hmlc_cli.graph.scaling import Features, Scaling
from hmlc_cli.progress import Progress, silent
from hmlc_cli.resources import require_memory, thread_count

NEVER = 20.0  # the margin of a class that is known with only one sign


def svm_scores(
    features: Features, labels: NDArray[np.int8], scaling: Scaling, c: float, progress: Progress = silent
) -> NDArray[np.float32]:
    """The sigmoid of each margin, with scikit-learn's default Gaussian kernel, computed only once."""
    rows = np.flatnonzero(labels.max(axis=1) != UNKNOWN)
    points, labels = scaling.apply(features[rows]), labels[rows]
    n, m = labels.shape
    require_memory(8.0 * n * n * (1 + thread_count()), f"an SVM on {n:,} rows")
    variance = float((points * points).mean(dtype=np.float64) - points.mean(dtype=np.float64) ** 2)
    gamma = 1 / (points.shape[1] * variance) if variance > 0 else 1.0
    kernel = kernel_matrix(points, gamma).astype(np.float64)
    coefficients, biases = np.zeros((n, m), dtype=np.float32), np.zeros(m, dtype=np.float32)

    def fit(column: int) -> int:
        known = np.flatnonzero(labels[:, column] != UNKNOWN)
        positive = labels[known, column] == POSITIVE
        if positive.all() or not positive.any():
            biases[column] = NEVER if positive.any() else -NEVER
        else:
            among = kernel if len(known) == n else kernel[np.ix_(known, known)]
            machine = SVC(C=c, kernel="precomputed").fit(among, positive)
            coefficients[known[machine.support_], column] = machine.dual_coef_[0]
            biases[column] = machine.intercept_[0]
        return column + 1

    pool = ThreadPoolExecutor(thread_count())
    try:
        for done in pool.map(fit, range(m)):
            progress(done, m)
    finally:
        pool.shutdown(cancel_futures=True)
    return expit(KernelRidge(scaling, gamma, points, coefficients, biases).predict(features))
