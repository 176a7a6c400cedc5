"""Telling two sets of cells apart by evidence: a logistic regression, corrected by a small network."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from hmlc_cli.curation.evidence import CONTEXT, FOLDS, Floats
from hmlc_cli.sparse.reranker import Examples, Reranker, fit_logistic, fit_reranker

DECAY = 5.0  # against a loss summed over cells: with few of them, the evidence's own rough guess stands
FEWEST_FOR_NETWORK = 500  # positives


@dataclass(frozen=True)
class Judge:
    centres: Floats
    scales: Floats
    weights: Floats  # the last is the bias
    networks: tuple[Reranker, ...] = ()  # for each fold, one that has not seen it, and so cannot recall it

    def log_odds(self, table: Floats) -> NDArray[np.float64]:
        """A network ranks better, but alone it is too sure where cells are few, so the two are averaged."""
        table, folds = table[:, :-1], table[:, -1]
        result = self.linear(table).astype(np.float64)
        for fold, network in enumerate(self.networks):
            lines = folds == fold
            corrected = network.probabilities(table[lines], result[lines].astype(np.float32))
            result[lines] = (result[lines] + logit(corrected.astype(np.float64).clip(1e-9, 1 - 1e-6))) / 2
        return result

    def linear(self, table: Floats) -> Floats:
        return table[:, 0] + ((table - self.centres) * self.scales) @ self.weights[:-1] + self.weights[-1]


def fit_judge(positives: Floats, negatives: Floats, weights: NDArray, rng: np.random.Generator) -> Judge:
    """From lines of `Slots.table`. `weights` are those of the negatives."""
    lines = np.vstack([positives, negatives])
    table, folds = lines[:, :-1], lines[:, -1]
    truth = (np.arange(len(table)) < len(positives)).astype(np.float32)
    weights = np.concatenate([np.ones(len(positives)), weights]).astype(np.float32)
    judge = _fit_linear(table, truth, weights)
    if len(positives) < FEWEST_FOR_NETWORK:
        return judge
    examples = Examples(table, judge.linear(table), truth, weights)
    rests = (examples.only(folds != fold) for fold in range(FOLDS))
    return replace(judge, networks=tuple(fit_reranker(rest, rng) for rest in rests))


def _fit_linear(table: Floats, truth: Floats, weights: Floats) -> Judge:
    sample = table if len(table) else np.zeros((1, table.shape[1]), np.float32)
    centres, scales = sample.mean(axis=0), 1 / (sample.std(axis=0) + np.float32(0.1))
    decay = np.append(np.full(table.shape[1], DECAY), 0.01)
    # Leaving a label out lowers its own cell's score a little. Where scores are flat, a negative weight
    # would read the label back from that.
    lowest = np.r_[-1 / scales[0], np.full(CONTEXT, -np.inf), np.zeros(len(decay) - CONTEXT - 2), -np.inf]
    examples = Examples((table - centres) * scales, table[:, 0], truth, weights)
    return Judge(centres, scales, fit_logistic(examples, decay, lowest))
