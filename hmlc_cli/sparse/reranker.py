"""A small neural network that turns the evidence for a cell into a probability."""

from dataclasses import dataclass, fields
from itertools import islice, pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from threadpoolctl import threadpool_limits

from hmlc_cli.matrices import kernels

Floats = NDArray[np.float32]

HIDDEN = (64, 32)
BATCH = 512
STEP = 0.004
DECAY = 0.05
PASSES = 8
MOST_BATCHES = 3000  # more do not help


@dataclass(frozen=True)
class Examples:
    table: Floats
    guesses: Floats  # logits, which the network corrects; so few examples still give a sensible result
    truth: Floats
    weights: Floats
    unseen: NDArray[np.bool_]  # the class had no row to learn from

    @classmethod
    def joined(cls, parts: list["Examples"]) -> "Examples":
        """Empties `parts`, to free their memory."""
        columns = {field.name: [getattr(part, field.name) for part in parts] for field in fields(cls)}
        parts.clear()
        return cls(**{name: np.concatenate(arrays) for name, arrays in columns.items()})


@dataclass(frozen=True)
class Reranker:
    centres: Floats
    scales: Floats
    weights: list[Floats]
    biases: list[Floats]

    def probabilities(self, table: Floats, guesses: Floats) -> Floats:
        values = self.standardised(table)
        for weights, biases in zip(self.weights, self.biases, strict=True):
            outputs = np.empty((len(values), len(biases)), np.float32)
            kernels.affine(values, weights, biases, outputs)
            values = np.maximum(outputs, 0)
        return expit(guesses + outputs[:, 0])

    def standardised(self, table: Floats) -> Floats:
        return np.clip((table - self.centres) * self.scales, -8, 8)


def fit_reranker(examples: Examples, rng: np.random.Generator) -> Reranker:
    """Minimise the log loss by AdamW, with a step that falls to 0."""
    count, width = examples.table.shape
    sample = examples.table[:: 1 + count // 100_000] if count else np.zeros((1, width), np.float32)
    sizes = [width, *HIDDEN, 1]
    weights = [
        (rng.standard_normal(shape) / np.sqrt(shape[0])).astype(np.float32) for shape in pairwise(sizes)
    ]
    weights[-1][:] = 0
    biases = [np.zeros(size, np.float32) for size in sizes[1:]]
    network = Reranker(sample.mean(axis=0), 1 / (sample.std(axis=0) + 0.02), weights, biases)
    orders = (rng.permutation(count) for _ in range(PASSES))
    every = (order[start : start + BATCH] for order in orders for start in range(0, count, BATCH))
    batches = list(islice(every, MOST_BATCHES))
    parameters = weights + biases
    means, squares = ([np.zeros_like(values) for values in parameters] for _ in range(2))
    with threadpool_limits(1):  # the sums' order, and so the result, would follow the number of threads
        for done, batch in enumerate(batches):
            step = STEP * (1 - done / len(batches))
            gradients = _gradients(network, examples, batch)
            for values, gradient, mean, square in zip(parameters, gradients, means, squares, strict=True):
                mean += 0.1 * (gradient - mean)
                square += 0.01 * (gradient**2 + 1e-16 - square)
                values -= step * (mean / np.sqrt(square) + DECAY * values)
    return network


def _gradients(network: Reranker, examples: Examples, batch: NDArray[np.intp]) -> list[Floats]:
    layers = [network.standardised(examples.table[batch])]
    for weights, biases in zip(network.weights, network.biases, strict=True):
        outputs = layers[-1] @ weights + biases
        layers.append(np.maximum(outputs, 0))
    misses = expit(examples.guesses[batch] + outputs[:, 0]) - examples.truth[batch]
    errors = (misses * examples.weights[batch] / len(batch))[:, None]
    of_weights: list[Floats] = []
    of_biases: list[Floats] = []
    for weights, inputs in zip(network.weights[::-1], layers[-2::-1], strict=True):
        of_weights.insert(0, inputs.T @ errors)
        of_biases.insert(0, errors.sum(axis=0))
        errors = errors @ weights.T * (inputs > 0)
    return of_weights + of_biases
