"""MC-Pos: Cabral et al., "Matrix Completion for Multi-label Image Classification", 2011.

The features, a column of ones and the labels of all rows form one matrix Z, which is completed at low rank:

    minimise  mu |Z|_*  +  sum over features of (z - x)^2 / (z + x)
                        +  lambda sum over known labels y = +-1 of log(1 + exp(-gamma y z)) / gamma

with no feature below 0. Our choices: ADMM in place of fixed-point continuation, with a limit on the rank;
the features' mean is scaled to 1, and mu to the matrix's size; a new row is completed in the fitted basis.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh, qr
from scipy.special import expit

from hmlc_cli.data.codes import NEGATIVE, POSITIVE, UNKNOWN
from hmlc_cli.errors import HmlcError
from hmlc_cli.graph.scaling import ScaleMethod, Scaling
from hmlc_cli.learners.contract import Learner, Runtime
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.rivals import shared
from hmlc_cli.learners.rivals.shared import Floats, SolvedRows, TransductiveModel
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.progress import tracked
from hmlc_cli.settings import setting

RHO = 1.0  # ADMM's penalty: the chi-squared loss curves by about this much at a feature of average size
BLOCK_CELLS = 1 << 16


@dataclass
class McPosModel(TransductiveModel):
    scaling: Scaling
    unit: float
    basis: Floats
    kept: Floats  # the share of each singular value that shrinking leaves
    gamma: float
    rounds: int

    def new_scores(self, inputs: Inputs) -> Floats:
        points = np.maximum(shared.dense_points(inputs, self.scaling) / np.float32(self.unit), 0)
        labels = np.full((len(points), self.solved.scores.shape[1]), UNKNOWN, np.int8)
        split = Splitting(points, labels, 0, self.gamma)
        for _ in range(self.rounds):
            split.follow((split.target @ self.basis * self.kept) @ self.basis.T)
        return split.scores()


@dataclass(frozen=True, kw_only=True)
class McPos(Learner):
    """MC-Pos, a rival of ML-MG: completes the matrix of features and labels at low rank."""

    shrink: float = setting(
        0.5, "Weight of low rank: mu / (rows^0.5 + columns^0.5).", positive=True, grid=(0.2, 0.5, 1, 2)
    )
    weight: float = setting(10.0, "Weight of the labels, lambda.", positive=True, grid=(3, 10, 30, 100))
    gamma: float = setting(3.0, "Steepness of the labels' loss.", positive=True)
    rank: int = setting(200, "The greatest rank.", positive=True)
    rounds: int = setting(20, "Rounds of the solver.", positive=True)
    scale: ScaleMethod = setting("minmax", shared.SCALE)

    def fit(self, training: TrainingSet, runtime: Runtime) -> McPosModel:
        (n, m), inputs = training.shape, training.inputs
        shared.check_size(training, "MC-Pos", 6 * n * (shared.feature_count(training) + m))
        scaling = Scaling.fit(inputs.checked_features(self.scale), self.scale, impute=True)
        points = shared.dense_points(inputs, scaling)
        if points.min() < 0:
            raise HmlcError(f"MC-Pos is for histograms, and with scale={self.scale} a feature is below 0")
        unit = float(points.mean(dtype=np.float64)) or 1.0
        split = Splitting(points / np.float32(unit), shared.with_negatives(training), self.weight, self.gamma)
        mu = self.shrink * float(np.sqrt(split.z.shape).sum())
        basis, kept = complete(split, mu, self.rank, self.rounds, self.seed)
        solved = SolvedRows.of(inputs, split.scores())
        return McPosModel(solved, scaling, unit, basis, kept, self.gamma, self.rounds)


class Splitting:
    """ADMM's half for the losses: `z` obeys them and the constraints, and `target` is to be made low-rank."""

    def __init__(self, points: Floats, labels: NDArray[np.int8], weight: float, gamma: float) -> None:
        self.points, self.weight, self.gamma, self.d = points, weight, gamma, points.shape[1]
        self.signs = (labels == POSITIVE).astype(np.float32) - (labels == NEGATIVE)
        odds = ((labels == POSITIVE).sum(axis=0) + 0.5) / ((labels == NEGATIVE).sum(axis=0) + 0.5)
        start = np.broadcast_to(np.log(odds) / gamma, labels.shape)
        self.z = np.hstack([points, np.ones((len(points), 1)), start], dtype=np.float32)
        self.target = self.z.copy()

    def follow(self, low_rank: Floats) -> None:
        """Move each cell of `z` by one Newton step towards its best, and update the multipliers."""
        step, d = max(BLOCK_CELLS // self.z.shape[1], 1), self.d
        for start in range(0, len(self.z), step):
            rows = slice(start, start + step)
            z, x, signs = self.z[rows], self.points[rows], self.signs[rows]
            wanted = low_rank[rows] + z - self.target[rows]

            total = z[:, :d] + x + np.float32(1e-12)
            ratio = np.square(2 * x / total) / RHO
            slope = z[:, :d] - wanted[:, :d] + 1 / RHO - ratio
            z[:, :d] = np.maximum(z[:, :d] - slope / (1 + 2 * ratio / total), 0)

            pull, own = self.weight / RHO, z[:, d + 1 :]
            slope = own - wanted[:, d + 1 :] - pull * signs * expit(-self.gamma * signs * own)
            half = np.maximum(np.abs(own) * (self.gamma / 2), 1e-3)  # a curvature that never overshoots
            own -= slope / (1 + pull * self.gamma / 4 * np.abs(signs) * np.tanh(half) / half)
            self.target[rows] = 2 * z - wanted

    def scores(self) -> Floats:
        return expit(self.gamma * self.z[:, self.d + 1 :])


def complete(split: Splitting, mu: float, rank: int, rounds: int, seed: int) -> tuple[Floats, Floats]:
    """Solve in place. The singular vectors are carried from round to round, by one power step each."""
    shape = (split.z.shape[1], min(rank, *split.z.shape))
    parts = split.target @ np.random.default_rng(seed).standard_normal(shape, np.float32)
    for _ in tracked("completing", range(rounds)):
        basis = qr(split.target.T @ parts, mode="economic")[0]
        parts = split.target @ basis
        precise = parts.astype(np.float64)
        squares, turn = eigh(precise.T @ precise, driver="evd")
        kept = (1 - mu / np.sqrt(np.maximum(RHO**2 * squares, mu**2))).astype(np.float32)
        parts, basis = parts @ turn.astype(np.float32), basis @ turn.astype(np.float32)
        split.follow((parts * kept) @ basis.T)
    return basis[:, kept > 0], kept[kept > 0]
