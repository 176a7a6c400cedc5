"""A small neural network that turns the evidence for a cell into a probability."""

from dataclasses import dataclass, fields
from functools import partial
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from threadpoolctl import threadpool_limits

from hmlc_cli.matrices import kernels
from hmlc_cli.neural import Adam, Floats, Layers, forward, gradients, new_layers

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

    def __getitem__(self, chosen: NDArray[np.bool_]) -> "Examples":
        return Examples(*(getattr(self, field.name)[chosen] for field in fields(self)))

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
    layers: Layers

    def probabilities(self, table: Floats, guesses: Floats) -> Floats:
        return expit(guesses + forward(self.layers, self.standardised(table), product=_affine)[:, 0])

    def standardised(self, table: Floats) -> Floats:
        return np.clip((table - self.centres) * self.scales, -8, 8)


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


def _affine(values: Floats, layer: Floats) -> Floats:
    outputs = np.empty((len(values), layer.shape[1]), np.float32)
    kernels.affine(values, layer[:-1], layer[-1], outputs)
    return outputs
