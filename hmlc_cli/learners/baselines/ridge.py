"""Gaussian kernel ridge regression, with leave-one-out predictions in closed form."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import eigh, lapack
from threadpoolctl import threadpool_limits

from hmlc_cli.graph.scaling import Features, ScaleMethod, Scaling, stored_values
from hmlc_cli.learners.baselines.supervised import SupervisedModel, Supervision, near_unit
from hmlc_cli.learners.baselines.targets import Targets
from hmlc_cli.learners.contract import Learner, Runtime
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.resources import require_memory
from hmlc_cli.settings import setting

log = logging.getLogger(__name__)

MOST_EXACT_ROWS = 12_000  # beyond this, the low-rank (Nystrom) form
LANDMARKS = 4_000
SEARCH_ROWS = 2_000
SEARCH_COLUMNS = 128
BLOCK_ROWS = 2_048
SHARPNESS = [2.0**power for power in range(-3, 6)]
RIDGES = [0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0]
# On the grid of those two. A sharper kernel needs less ridge, so the valley runs along a diagonal.
MOVES = [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1), (1, -1), (-1, 1)]


@dataclass(frozen=True)
class KernelChoice:
    """A kernel, exp(-gamma |x - y|^2) on scaled features, a ridge, and their leave-one-out error."""

    scaling: Scaling
    gamma: float
    ridge: float
    error: float


@dataclass
class KernelRidge:
    scaling: Scaling
    gamma: float
    landmarks: Features
    coefficients: NDArray[np.float32]
    mean: NDArray[np.float32]

    def predict(self, features: Features) -> NDArray[np.float32]:
        result = np.empty((features.shape[0], len(self.mean)), dtype=np.float32)
        for rows, block in _kernel_blocks(self.scaling.apply(features), self.landmarks, self.gamma):
            result[rows] = block @ self.coefficients + self.mean
        return result


@dataclass
class KernelModel(SupervisedModel):
    ridge: KernelRidge

    def own_scores(self, inputs: Inputs) -> NDArray[np.float32]:
        return near_unit(self.ridge.predict(inputs.checked_features(self.ridge.scaling.method)))


@dataclass(frozen=True, kw_only=True)
class Kernel(Learner):
    """Gaussian kernel ridge regression, tuned by leave-one-out error; low-rank above 12,000 labelled rows."""

    scale: ScaleMethod | None = setting(None, "How to scale the features. Default: the best.")

    def fit(self, training: TrainingSet, runtime: Runtime) -> KernelModel:
        taught, features = Supervision(training), training.inputs.checked_features(self.scale or "none")
        methods = [self.scale] if self.scale else scalings_for(features)
        scalings = [Scaling.fit(features, method, impute=True) for method in methods]
        points, targets = features[taught.rows], Targets.of(taught.labels)
        choice = choose_kernels(points, targets, scalings, 2, self.seed, training.distinct)[0]
        log.info(
            "chose --scale %s, gamma %.3g and ridge %g", choice.scaling.method, choice.gamma, choice.ridge
        )
        ridge, left_out = fit_kernel(points, targets, choice, self.seed)
        return taught.finish(KernelModel(ridge), near_unit(left_out))


def scalings_for(features: Features) -> list[ScaleMethod]:
    """The ways to scale that these features allow."""
    if features.shape[1] == 1:  # scaling a row by its length would leave only the sign
        return ["standard", "none"]
    histograms: list[ScaleMethod] = [] if (stored_values(features) < 0).any() else ["hellinger"]
    return ["standard", "minmax", "l2", "none", *histograms]


def choose_kernels(
    features: Features,
    targets: Targets,
    scalings: Sequence[Scaling],
    count: int,
    seed: int,
    among: NDArray[np.intp] | None = None,
) -> list[KernelChoice]:
    """The best width and ridge for each of the `count` best scalings, by leave-one-out error on a sample.

    The sample is from `among` some rows, since copies of a row would reward a kernel that merely remembers.
    """
    shuffled = np.random.default_rng(seed).permutation(features.shape[0] if among is None else among)
    rows = np.sort(shuffled[:SEARCH_ROWS])
    with threadpool_limits(1):  # on a busy node, threads make these small factorisations ten times slower
        wanted = targets.sketch(rows, SEARCH_COLUMNS, seed)
        searches = [_Search(scaling, features[rows], wanted) for scaling in scalings]
        searches.sort(key=lambda search: search.error(*search.start))
        return sorted((search.descend() for search in searches[:count]), key=lambda choice: choice.error)


def fit_kernel(
    features: Features, targets: Targets, choice: KernelChoice, seed: int = 0
) -> tuple[KernelRidge, NDArray[np.float32]]:
    """The model, and each row's prediction by the model fitted without it."""
    points = choice.scaling.apply(features)
    n = points.shape[0]
    if n <= MOST_EXACT_ROWS:
        require_memory(4.0 * n * n, f"kernel ridge on {n:,} rows")
        landmarks, kernel = points, kernel_matrix(points, choice.gamma)
        coefficients, residuals = _solve_exactly(kernel, targets.centred, choice.ridge)
    else:
        landmarks = points[np.sort(np.random.default_rng(seed).permutation(n)[:LANDMARKS])]
        coefficients, residuals = _solve_low_rank(points, landmarks, targets.centred, choice)
    held_out = (targets.centred - residuals) / targets.known_rate + targets.mean
    coefficients = coefficients / targets.known_rate
    return KernelRidge(choice.scaling, choice.gamma, landmarks, coefficients, targets.mean), held_out


def kernel_matrix(points: Features, gamma: float) -> NDArray[np.float32]:
    kernel = np.empty((points.shape[0],) * 2, dtype=np.float32)
    for rows, block in _kernel_blocks(points, points, gamma):
        kernel[rows] = block
    return kernel


def squared_distances(queries: Features, points: Features) -> NDArray[np.float32]:
    if isinstance(points, sparse.csr_array):
        queries = sparse.csr_array(queries)
        result = (queries @ points.T).toarray()
    else:
        centre = points.mean(axis=0)  # features far from the origin would cancel in float32
        queries = (queries.toarray() if isinstance(queries, sparse.csr_array) else queries) - centre
        points = points - centre
        result = queries @ points.T
    result *= -2
    result += (queries * queries).sum(axis=1)[:, None]
    result += (points * points).sum(axis=1)
    return np.maximum(result, 0, out=result)


def typical_distance(points: Features) -> float:
    """The median of the squared distances that are not 0, in a sample."""
    sample = points[:: 1 + points.shape[0] // 1000]
    return _median(squared_distances(sample, sample))


def _median(squared: NDArray[np.float32]) -> float:
    apart = squared[::10][squared[::10] > 0]
    return float(np.median(apart)) if apart.size else 1.0


class _Search:
    """Steepest descent over the grid of widths and ridges, for one scaling."""

    start = (SHARPNESS.index(2), RIDGES.index(0.3))

    def __init__(self, scaling: Scaling, features: Features, wanted: NDArray[np.float32]) -> None:
        points = scaling.apply(features)
        self.scaling, self.wanted = scaling, wanted
        with np.errstate(over="ignore", invalid="ignore"):
            self.distances = squared_distances(points, points)
        np.fill_diagonal(self.distances, 0)
        self.typical = _median(self.distances)
        self.error = cache(self._error)

    def _error(self, sharpness: int, ridge: int) -> float:
        if not (np.isfinite(self.distances.max()) and self.typical > 1e-30):  # beyond float32 unless scaled
            return np.inf
        kernel = _gaussian(self.distances.copy(), SHARPNESS[sharpness] / self.typical)
        return float(np.square(_solve_exactly(kernel, self.wanted, RIDGES[ridge])[1]).sum(dtype=np.float64))

    def descend(self) -> KernelChoice:
        best, here = self.start, None
        while best != here:
            here = best
            near = [(here[0] + i, here[1] + j) for i, j in MOVES]
            inside = [(i, j) for i, j in near if 0 <= i < len(SHARPNESS) and 0 <= j < len(RIDGES)]
            best = min(inside, key=lambda point: self.error(*point))
        gamma = SHARPNESS[best[0]] / self.typical
        return KernelChoice(self.scaling, gamma, RIDGES[best[1]], self.error(*best))


def _gaussian(distances: NDArray[np.float32], gamma: float) -> NDArray[np.float32]:
    distances *= np.float32(-gamma)
    # Entries that would be negligible anyway must not become subnormal, which is slow.
    return np.exp(np.maximum(distances, -25, out=distances), out=distances)


def _kernel_blocks(queries: Features, points: Features, gamma: float) -> Iterator[tuple[slice, NDArray]]:
    for start in range(0, queries.shape[0], BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        yield rows, _gaussian(squared_distances(queries[rows], points), gamma)


def _solve_exactly(kernel: NDArray[np.float32], wanted: NDArray, ridge: float) -> tuple[NDArray, NDArray]:
    """The dual coefficients and the leave-one-out residuals. `kernel` is overwritten."""
    while True:
        np.fill_diagonal(kernel, 1 + ridge)
        factor, failed = lapack.spotrf(kernel.T, lower=True, overwrite_a=True, clean=False)
        if not failed:
            break
        # Rounding outweighed the ridge. Restore from the other triangle, and try a larger one.
        for row in range(len(kernel)):
            kernel[row, row:] = kernel[row:, row]
        ridge *= 10
    coefficients = lapack.spotrs(factor, wanted, lower=True)[0]
    inverse = lapack.strtri(factor, lower=True, overwrite_c=True)[0]
    diagonal = np.array([column[i:] @ column[i:] for i, column in enumerate(inverse.T)])
    return np.ascontiguousarray(coefficients), coefficients / diagonal[:, None]


def _solve_low_rank(
    points: Features, landmarks: Features, wanted: NDArray, choice: KernelChoice
) -> tuple[NDArray, NDArray]:
    """Ridge regression in the span of the landmarks, a block of rows at a time."""
    values, vectors = eigh(kernel_matrix(landmarks, choice.gamma), driver="evd")
    kept = values > 1e-6 * values[-1]
    basis = vectors[:, kept] / np.sqrt(values[kept])
    gram, moments = choice.ridge * np.eye(basis.shape[1]), np.zeros((basis.shape[1], wanted.shape[1]))
    for rows, block in _kernel_blocks(points, landmarks, choice.gamma):
        mapped = block @ basis
        gram += mapped.T @ mapped
        moments += mapped.T @ wanted[rows]
    whitening = lapack.dtrtri(np.linalg.cholesky(gram), lower=True)[0].T
    basis, weights = (basis @ whitening).astype(np.float32), (whitening.T @ moments).astype(np.float32)
    residuals = np.empty_like(wanted)
    for rows, block in _kernel_blocks(points, landmarks, choice.gamma):
        mapped = block @ basis
        leverage = np.minimum(np.einsum("ij,ij->i", mapped, mapped), 0.999)
        residuals[rows] = (wanted[rows] - mapped @ weights) / (1 - leverage[:, None])
    return basis @ weights, residuals
