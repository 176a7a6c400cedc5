"""Several models' scores for a cell as one probability: a logistic regression, which a reranker corrects."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.matrices import NEGATIVE, POSITIVE, UNKNOWN, LabelMatrix
from hmlc_cli.neural import affine
from hmlc_cli.sparse.reranker import Examples, Reranker, fit_logistic, fit_reranker

MOST_CELLS = 60_000  # of each sign, to train on
DECAY = 10.0  # against a loss summed over cells
FEWEST_POSITIVES = 3
TRUSTED_POSITIVES = 50
BLOCK_CELLS = 1 << 14  # at a time, so that the network's units stay in cache


@dataclass
class Stacker:
    frequency: NDArray[np.float32]
    known_rate: NDArray[np.float32]
    centre: NDArray[np.float32]
    spread: NDArray[np.float32]
    weights: NDArray[np.float32]  # of the regression, with its bias last
    reranker: Reranker
    trust: float  # the rest of the weight goes to the plain mean of the scores

    def predict(self, scores: Sequence[NDArray], classes: NDArray | None = None) -> NDArray[np.float32]:
        """From arrays of rows x classes, or from lists of cells whose `classes` are given."""
        shape = scores[0].shape
        classes = np.broadcast_to(np.arange(shape[-1]) if classes is None else classes, shape)
        result = np.empty(shape, dtype=np.float32)
        step = max(BLOCK_CELLS // math.prod(shape[1:]), 1)
        for start in range(0, len(result), step):
            parts, some = [values[start : start + step] for values in scores], classes[start : start + step]
            inputs = _inputs(parts, self.frequency[some], self.known_rate[some]).reshape(-1, len(self.centre))
            inputs = (inputs - self.centre) / self.spread
            chances = self.reranker.probabilities(inputs, affine(inputs, self.weights), product=affine)
            result[start : start + step] = chances.reshape(some.shape)
        if self.trust < 1:
            # So few labels cannot rule a class out, so its smoothed frequency has a say too.
            plain = 0.9 * np.clip(np.mean(scores, axis=0), 0, 1) + 0.1 * self.frequency[classes]
            result += np.float32(1 - self.trust) * (plain - result)
        return result


def fit_stacker(
    scores: Sequence[NDArray[np.float32]],
    cells: tuple[NDArray, NDArray],
    labels: LabelMatrix,
    classes: NDArray[np.bool_],
    seed: int,
) -> Stacker:
    """Fit held-out `scores` to the known labels of `classes`. `cells` gives each score's row and class."""
    random = np.random.default_rng(seed)
    known = (labels != UNKNOWN).count(axis=0)
    positives = (labels == POSITIVE).count(axis=0)
    overall = (positives.sum() + 1) / (known.sum() + 2)
    frequency = ((positives + 0.5) / (known + 0.5 + np.maximum(0.5 / overall - 0.5, 0.5))).astype(np.float32)
    known_rate = (np.maximum(known, 1) / len(labels)).astype(np.float32)

    # Easy negatives are thinned out; an offset in the logit undoes the bias of that.
    truth, judged = labels.at(*cells), classes[cells[1]]
    positive, negative = (truth == POSITIVE) & judged, (truth == NEGATIVE) & judged
    hardness = np.clip(scores[0], 0, 1) + np.float32(0.2) * frequency[cells[1]] + np.float32(1e-4)
    keep_negative = np.minimum(hardness * np.float32(MOST_CELLS / max(hardness[negative].sum(), 1e-9)), 1)
    keep_positive = min(MOST_CELLS / max(int(positive.sum()), 1), 1)
    draws = random.random(truth.shape, dtype=np.float32)
    drawn = np.nonzero((positive & (draws < keep_positive)) | (negative & (draws < keep_negative)))
    offset = np.log(np.float32(keep_positive) / keep_negative[drawn])
    wanted, columns = truth[drawn].astype(np.float32), np.broadcast_to(cells[1], truth.shape)[drawn]

    inputs = _inputs([values[drawn] for values in scores], frequency[columns], known_rate[columns])
    centre, spread = inputs.mean(axis=0), np.maximum(inputs.std(axis=0), np.float32(0.05))
    examples = Examples((inputs - centre) / spread, offset, wanted, np.ones_like(wanted))
    weights = fit_logistic(examples, np.append(np.full(len(centre), DECAY), 0))
    reranker = fit_reranker(examples._replace(guesses=offset + affine(examples.table, weights)), random)
    # Holding out one of a class's few positives leaves it scored lowest, which teaches the wrong lesson.
    trust = min(float(positives[classes & (positives >= FEWEST_POSITIVES)].sum()) / TRUSTED_POSITIVES, 1.0)
    return Stacker(frequency, known_rate, centre, spread, weights, reranker, trust)


def _inputs(scores: Sequence[NDArray], frequency: NDArray, known_rate: NDArray) -> NDArray[np.float32]:
    """Each score, as it is and on a scale that resolves small values, then the class's statistics."""
    unit = 0.1 * frequency + np.float32(0.002)
    rows = [part for values in scores for part in (np.clip(values, -0.5, 1.5), np.arcsinh(values / unit))]
    columns = np.broadcast_arrays(*rows, np.log(frequency / (1 - frequency)), np.log(known_rate))
    return np.moveaxis(np.stack(columns), 0, -1)
