"""Turning the evidence for a cell into a probability, by a logistic regression or a small network."""

from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import Bounds, minimize
from scipy.special import expit
from threadpoolctl import threadpool_limits

from hmlc_cli.matrices import kernels
from hmlc_cli.neural import Adam, Floats, Layers, Product, forward, gradients, new_layers, relu

HIDDEN = (64, 32)
BATCH = 512
STEP = 0.004
DECAY = 0.05
PASSES = 8
MOST_BATCHES = 3000  # more do not help


class Examples(NamedTuple):
    table: Floats
    guesses: Floats  # logits, which are corrected; so few examples still give a sensible result
    truth: Floats
    weights: Floats

    def only(self, chosen: NDArray[np.bool_]) -> "Examples":
        return Examples(*(part[chosen] for part in self))


def affine_by_row(values: Floats, layer: Floats) -> Floats:
    """Slower than BLAS, but a row's result does not depend on the rows that come with it."""
    outputs = np.empty((len(values), layer.shape[1]), np.float32)
    kernels.affine(values, layer[:-1], layer[-1], outputs)
    return outputs


@dataclass(frozen=True)
class Reranker:
    centres: Floats
    scales: Floats
    layers: Layers
    activation: str = "relu"  # or tanh, in the first models that stacked

    def probabilities(self, table: Floats, guesses: Floats, product: Product = affine_by_row) -> Floats:
        activation = relu if self.activation == "relu" else np.tanh
        return expit(guesses + forward(self.layers, self.standardised(table), activation, product)[:, 0])

    def standardised(self, table: Floats) -> Floats:
        return np.clip((table - self.centres) * self.scales, -8, 8, order="C")


def fit_logistic(examples: Examples, decay: NDArray, lowest: NDArray | float = -np.inf) -> Floats:
    """A weight for each column and then a bias, each with its `decay` against the summed log loss."""
    table, guesses, truth, weights = examples
    inputs, count = np.column_stack([table, np.ones(len(table), np.float32)]), max(len(table), 1)

    def loss(values: NDArray) -> tuple[float, NDArray]:
        logits = guesses + inputs @ values.astype(np.float32)
        total = (weights * (np.logaddexp(np.float32(0), logits) - truth * logits)).sum(dtype=np.float64)
        gradient = (weights * (expit(logits) - truth)) @ inputs + decay * values
        return (total + decay @ values**2 / 2) / count, gradient / count

    with threadpool_limits(1):  # the products are too small to share, and waiting threads spin
        found = minimize(
            loss, np.zeros(len(decay)), jac=True, bounds=Bounds(lowest), options={"maxiter": 100}
        )
    return found.x.astype(np.float32)


def fit_reranker(examples: Examples, rng: np.random.Generator) -> Reranker:
    """Minimise the log loss by AdamW, with a step that falls to 0."""
    count, width = examples.table.shape
    sample = examples.table[:: 1 + count // 100_000] if count else np.zeros((1, width), np.float32)
    layers = new_layers([width, *HIDDEN, 1], rng)
    layers[-1][:] = 0
    network = Reranker(sample.mean(axis=0), 1 / (sample.std(axis=0) + 0.02), layers)
    orders = (rng.permutation(count) for _ in range(PASSES))
    every = (order[start : start + BATCH] for order in orders for start in range(0, count, BATCH))
    batches = list(islice(every, MOST_BATCHES))
    adam = Adam(layers, memory=0.99)
    with threadpool_limits(1):  # the sums' order, and so the result, would follow the number of threads
        for done, batch in enumerate(batches):
            step = STEP * (1 - done / len(batches))
            inputs = network.standardised(examples.table[batch])
            adam.step(gradients(layers, inputs, partial(_loss_slope, examples, batch)), step)
            for layer in layers:
                layer *= 1 - step * DECAY
    return network


def _loss_slope(examples: Examples, batch: NDArray[np.intp], outputs: Floats) -> Floats:
    misses = expit(examples.guesses[batch] + outputs[:, 0]) - examples.truth[batch]
    return (misses * examples.weights[batch] / len(batch))[:, None]
