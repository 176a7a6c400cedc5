"""Small neural networks in NumPy, for the methods that must work without torch.

A network is a list of layers. Each is a matrix of weights, inputs x outputs, with the biases in a last row.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Layers = list[Floats]
Product = Callable[[Floats, Floats], Floats]  # of some rows and a layer


def new_layers(sizes: Sequence[int], random: np.random.Generator) -> Layers:
    """Random layers between so many inputs, hidden units and outputs, drawn as torch draws them."""
    return [(random.uniform(-1, 1, (a + 1, b)) / a**0.5).astype(np.float32) for a, b in pairwise(sizes)]


def affine(values: Floats, layer: Floats) -> Floats:
    return values @ layer[:-1] + layer[-1]


def relu(sums: Floats) -> Floats:
    return np.maximum(sums, 0, out=sums)


def forward(layers: Layers, inputs: Floats, activation: Callable = relu, product: Product = affine) -> Floats:
    """The outputs, a row for each row of `inputs`."""
    for layer in layers[:-1]:
        inputs = activation(product(inputs, layer))
    return product(inputs, layers[-1])


def gradients(
    layers: Layers,
    inputs: Floats,
    loss_slope: Callable[[Floats], Floats],
    dropout: float = 0,
    random: np.random.Generator | None = None,
) -> Layers:
    """A loss's slope in each layer, by backpropagation. `loss_slope` gives its slope in the outputs."""
    values, gates = [inputs], []
    for layer in layers[:-1]:
        hidden = relu(affine(values[-1], layer))
        gate: NDArray = hidden > 0
        if dropout and random:
            kept = (random.random(hidden.shape, np.float32) >= dropout) * np.float32(1 / (1 - dropout))
            hidden, gate = hidden * kept, gate * kept
        values.append(hidden)
        gates.append(gate)
    slope, slopes = loss_slope(affine(values[-1], layers[-1])), []
    for layer in reversed(layers):
        slopes.append(np.vstack([values.pop().T @ slope, slope.sum(axis=0)]))
        if gates:
            slope = np.dot(slope, layer[:-1].T) * gates.pop()
    return slopes[::-1]


class Adam:
    """Moves layers, in place, down their slopes. `memory` is the decay of the mean squared slope."""

    def __init__(self, layers: Layers, memory: float = 0.999) -> None:
        self.layers, self.memory, self.steps = layers, memory, 0
        self.means = [np.zeros_like(layer) for layer in layers]
        self.squares = [np.zeros_like(layer) for layer in layers]

    def step(self, slopes: Layers, rate: float) -> None:
        self.steps += 1
        rate *= (1 - self.memory**self.steps) ** 0.5 / (1 - 0.9**self.steps)
        for layer, slope, mean, square in zip(self.layers, slopes, self.means, self.squares, strict=True):
            mean += 0.1 * (slope - mean)
            # The small constant keeps the squares of a dead unit from becoming subnormal, which is slow.
            square += (1 - self.memory) * (slope * slope + 1e-20 - square)
            layer -= rate * mean / (np.sqrt(square) + 1e-8)
