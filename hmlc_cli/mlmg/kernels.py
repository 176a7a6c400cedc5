"""The compiled inner loops of the solver and of its certificate.

Work goes by tiles of `LANES` rows that share no graph edge. A tile is transposed into scratch space, class by
lane, so that the class graph and the hierarchy, whose structure is the same for every row, run on vector
instructions. A tile's unused lanes have row -1.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.compiled import kernel

LANES = 32
ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)
NEGLIGIBLE = np.float32(1e-25)  # flushed to 0, since subnormal numbers are slow


class Arrays(NamedTuple):
    """A `Problem` as kernels take it."""

    tiles: NDArray[np.int32]
    labels: NDArray[np.int8]
    row_pointers: NDArray[np.int64]
    row_neighbors: NDArray[np.int32]
    row_weights: NDArray[np.float64]
    class_pointers: NDArray[np.int64]
    class_neighbors: NDArray[np.int32]
    class_weights: NDArray[np.float64]
    edges: NDArray[np.int32]  # deepest child first
    prior: NDArray[np.float32]  # read only in rows with a pull
    pulls: NDArray[np.float64]
    beta: float
    gamma: float
    positive_weight: float
    negative_weight: float


@kernel
def colour_greedily(pointers: NDArray, neighbors: NDArray) -> NDArray[np.int32]:
    """A colour for each node that none of its neighbours has."""
    n = len(pointers) - 1
    colours = np.empty(n, np.int32)
    taken_by = np.empty(n + 1, np.int32)
    for i in range(n + 1):
        taken_by[i] = -1
    for i in range(n):
        for k in range(pointers[i], pointers[i + 1]):
            if neighbors[k] < i:
                taken_by[colours[neighbors[k]]] = i
        colour = 0
        while taken_by[colour] == i:
            colour += 1
        colours[i] = colour
    return colours


@kernel
def _add_rows(
    total: NDArray, scale: float, matrix: NDArray, first: int, last: int, rows: NDArray, weights: NDArray
) -> None:
    """total += scale * sum of weights[k] * matrix[rows[k]], four rows a pass to save stores."""
    real = total.dtype.type
    k = first
    while k + 4 <= last:
        r0, r1, r2, r3 = rows[k], rows[k + 1], rows[k + 2], rows[k + 3]
        w0, w1 = real(scale * weights[k]), real(scale * weights[k + 1])
        w2, w3 = real(scale * weights[k + 2]), real(scale * weights[k + 3])
        for c in range(len(total)):
            total[c] += w0 * matrix[r0, c] + w1 * matrix[r1, c] + w2 * matrix[r2, c] + w3 * matrix[r3, c]
        k += 4
    while k < last:
        r0, w0 = rows[k], real(scale * weights[k])
        for c in range(len(total)):
            total[c] += w0 * matrix[r0, c]
        k += 1


@kernel
def _gradient(p: Arrays, z: NDArray, tile: int, rows: NDArray, values: NDArray, gradient: NDArray) -> None:
    """Fill `values` with a tile's Z, and `gradient` with the objective's gradient in its own precision.

    `rows` is scratch space for both before they are transposed.
    """
    real = gradient.dtype.type
    m = z.shape[1]
    labels, prior = p.labels, p.prior
    positive, negative = real(p.positive_weight), real(p.negative_weight)
    for lane in range(LANES):
        i, row = p.tiles[tile, lane], rows[lane]
        if i < 0:
            for c in range(m):
                row[c] = rows[LANES + lane, c] = 0
            continue
        first, last = p.row_pointers[i], p.row_pointers[i + 1]
        own = real(2 * p.beta if last > first else 0)
        for c in range(m):
            label = labels[i, c]
            row[c] = own * z[i, c] + (-positive if label > 0 else negative if label == 0 else real(0))
        pull = real(2 * p.pulls[i])
        if pull > 0:
            for c in range(m):
                row[c] += pull * (real(z[i, c]) - prior[i, c])
        _add_rows(row, -2 * p.beta, z, first, last, p.row_neighbors, p.row_weights)
        for c in range(m):
            rows[LANES + lane, c] = z[i, c]
    for c in range(m):
        for lane in range(LANES):
            gradient[c, lane] = rows[lane, c]
        for lane in range(LANES):
            values[c, lane] = rows[LANES + lane, c]
    if p.gamma > 0:
        own = real(2 * p.gamma)
        for c in range(m):
            first, last = p.class_pointers[c], p.class_pointers[c + 1]
            if last > first:
                for lane in range(values.shape[1]):
                    gradient[c, lane] += own * values[c, lane]
                _add_rows(gradient[c], -2 * p.gamma, values, first, last, p.class_neighbors, p.class_weights)


@kernel
def _project(v: NDArray, edges: NDArray, multipliers: NDArray, passes: int, settled: float) -> None:
    """Project each lane of `v` onto the constraints: isotonic regression by dual ascent, then clipping."""
    lanes = v.shape[1]
    for e in range(len(edges)):
        parent, child = edges[e, 0], edges[e, 1]
        for lane in range(lanes):
            v[parent, lane] += multipliers[e, lane]
            v[child, lane] -= multipliers[e, lane]
    for _ in range(passes if len(edges) else 0):
        moving = np.int32(0)
        for e in range(len(edges)):
            parent, child = edges[e, 0], edges[e, 1]
            for lane in range(lanes):
                upper, lower = v[parent, lane], v[child, lane]
                move = max(HALF * (lower - upper), -multipliers[e, lane])
                multipliers[e, lane] += move
                v[parent, lane] = upper + move
                v[child, lane] = lower - move
                # A move between two values beyond the same bound changes nothing after clipping.
                matters = (abs(move) > settled) & (max(upper, lower) > ZERO) & (min(upper, lower) < ONE)
                moving = np.int32(moving | np.int32(matters))
        if not moving:
            break
    cells = v.reshape(-1)
    for cell in range(len(cells)):
        cells[cell] = min(cells[cell], ONE) if cells[cell] > NEGLIGIBLE else ZERO
    for e in range(len(edges)):  # the ascent is inexact; this makes the result feasible exactly
        parent, child = edges[e, 0], edges[e, 1]
        for lane in range(lanes):
            v[parent, lane] = max(v[parent, lane], v[child, lane])


@kernel
def sweep(
    first: int,
    last: int,
    p: Arrays,
    z: NDArray,
    previous: NDArray,
    multipliers: NDArray,
    step: float,
    passes: int,
    settled: float,
    sums: NDArray,
) -> None:
    """Take one projected gradient step on each row of some tiles, in place.

    A tile's `sums` are how far it moved, and that move's product with its whole change since `previous`.
    """
    m = z.shape[1]
    rows = np.empty((2 * LANES, m), np.float32)
    values, v = np.empty((m, LANES), np.float32), np.empty((m, LANES), np.float32)
    old, new = values.reshape(-1), v.reshape(-1)
    for tile in range(first, last):
        _gradient(p, z, tile, rows, values, v)
        for cell in range(len(new)):
            new[cell] = old[cell] - np.float32(step) * new[cell]
        _project(v, p.edges, multipliers[tile], passes, np.float32(settled))
        distance, alignment = 0.0, 0.0
        for lane in range(LANES):
            i = p.tiles[tile, lane]
            if i < 0:
                break
            row = rows[lane]
            for c in range(m):
                row[c] = v[c, lane]
            moved, aligned = ZERO, ZERO
            for c in range(m):
                move = row[c] - z[i, c]
                moved += abs(move)
                aligned += move * (row[c] - previous[i, c])
                z[i, c] = row[c]
            distance += float(moved)
            alignment += float(aligned)
        sums[tile, 0], sums[tile, 1] = distance, alignment


@kernel
def extrapolate(first: int, last: int, z: NDArray, previous: NDArray, momentum: float) -> None:
    """Remember some rows of Z in `previous`, and carry them on along their last change."""
    for i in range(first, last):
        for c in range(z.shape[1]):
            value = z[i, c]
            z[i, c] = value + np.float32(momentum) * (value - previous[i, c])
            previous[i, c] = value


@kernel
def certify(
    first: int, last: int, p: Arrays, z: NDArray, multipliers: NDArray, scale: float, sums: NDArray
) -> None:
    """Put each tile's share of the objective and of the duality gap in `sums`, in float64.

    Z must be feasible. Lambda is `scale` times `multipliers`. The gap, <G, Z> - sum(min(0, G - Lambda Phi')),
    is summed in the equal form whose terms are all non-negative, so that nothing cancels.
    """
    m = z.shape[1]
    labels, prior = p.labels, p.prior
    rows = np.empty((2 * LANES, m), np.float64)
    values, g = np.empty((m, LANES), np.float32), np.empty((m, LANES), np.float64)
    for tile in range(first, last):
        _gradient(p, z, tile, rows, values, g)
        twice_objective, gap = 0.0, 0.0
        for lane in range(LANES):
            i = p.tiles[tile, lane]
            if i < 0:
                break
            for c in range(m):
                label = labels[i, c]
                weight = p.positive_weight if label > 0 else -p.negative_weight if label == 0 else 0.0
                twice_objective -= weight * z[i, c]
            pull = p.pulls[i]
            if pull > 0:
                for c in range(m):
                    twice_objective += 2 * pull * prior[i, c] * (np.float64(prior[i, c]) - z[i, c])
        for c in range(m):
            for lane in range(g.shape[1]):
                twice_objective += g[c, lane] * values[c, lane]
        for e in range(len(p.edges)):
            parent, child = p.edges[e, 0], p.edges[e, 1]
            for lane in range(g.shape[1]):
                multiplier = scale * multipliers[tile, e, lane]
                g[parent, lane] -= multiplier
                g[child, lane] += multiplier
                gap += multiplier * (np.float64(values[parent, lane]) - values[child, lane])
        for c in range(m):
            for lane in range(g.shape[1]):
                gap += g[c, lane] * (np.float64(values[c, lane]) - (1.0 if g[c, lane] < 0 else 0.0))
        sums[tile, 0], sums[tile, 1] = twice_objective / 2, gap


@cache
def load() -> None:
    """Compile the kernels, or read them from the cache, so that a solver's clock need not count it."""
    z, multipliers, sums = np.empty((0, 0), np.float32), np.empty((0, 0, 0), np.float32), np.empty((0, 0))
    graph = (np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0))
    table = np.empty((0, 0), np.int32)
    arrays = Arrays(
        table, np.empty((0, 0), np.int8), *graph, *graph, table, z, np.empty(0), 0.0, 0.0, 0.0, 0.0
    )
    colour_greedily(*graph[:2])
    sweep(0, 0, arrays, z, z, multipliers, 0.0, 0, 0.0, sums)
    extrapolate(0, 0, z, z, 0.0)
    certify(0, 0, arrays, z, multipliers, 0.0, sums)
