"""The compiled inner loops of the solver and of its certificate.

Work goes by tiles: rows that share no graph edge and have the same classes. A tile is transposed into scratch
space, class by lane, so that the class graph and the hierarchy run on vector instructions. On candidates each
row has classes of its own, so a tile has one lane.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.compiled import kernel
from hmlc_cli.matrices.kernels import Csr

ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)
NEGLIGIBLE = np.float32(1e-25)  # flushed to 0, since subnormal numbers are slow
PROJECTION_PASSES = 30
SETTLED = np.float32(1e-7)

# Threads would contend for the count of references to each array, at every row. Such a kernel borrows its
# caller's arrays, and neither it nor what it calls can allocate: numba would refuse to compile that.
uncounted = partial(kernel, _nrt=False)


class Arrays(NamedTuple):
    """A `Problem` and the solver's state. An array of cells holds the rows end to end."""

    lanes: tuple[int, ...]  # over one if dense. A tuple's length is in its type, so each case compiles apart
    tiles: NDArray[np.int32]  # tiles x lanes: their rows, then -1
    starts: NDArray[np.uint64]  # of each row's cells
    classes: NDArray[np.uint32]  # of the cells, or if dense of any one row's
    edge_starts: NDArray[np.uint64]  # of each row's edges, unless dense
    edges: NDArray[np.uint32]  # (parent, child) places in a row, deepest child first
    of_rows: Csr  # the curvatures, in float64
    of_classes: Csr  # unless dense, only one of each two mirrored entries, and half of the diagonal
    labels: NDArray[np.int8]
    prior: NDArray[np.float32]  # read only in rows with a pull
    pulls: NDArray[np.float64]
    positive_weight: float
    negative_weight: float
    widest: int  # the most cells of a row
    step: float
    z: NDArray[np.float32]
    previous: NDArray[np.float32]
    multipliers: NDArray[np.float32]  # each tile's edges x lanes, times the step
    sums: NDArray[np.float64]  # two results for each tile


@kernel
def colour_greedily(graph: Csr) -> NDArray[np.int32]:
    """A colour for each node that none of its neighbours has."""
    n = len(graph.starts) - 1
    colours, taken_by = np.zeros(n, np.int32), np.full(n + 1, -1, np.int32)
    for i in range(n):
        for other in graph.columns[graph.starts[i] : graph.starts[i + 1]]:
            if other < i:
                taken_by[colours[other]] = i
        while taken_by[colours[i]] == i:
            colours[i] += 1
    return colours


@kernel
def _structure(p: Arrays, tile: int) -> tuple[NDArray, NDArray, NDArray]:
    """A tile's classes, the edges among them, and the multipliers of those."""
    if len(p.lanes) > 1:
        return p.classes, p.edges, p.multipliers[tile * len(p.edges) : (tile + 1) * len(p.edges)]
    i = p.tiles[tile, 0]
    first, last = p.edge_starts[i], p.edge_starts[i + 1]
    return p.classes[p.starts[i] : p.starts[i + 1]], p.edges[first:last], p.multipliers[first:last]


@kernel
def _linear_term(p: Arrays, i: int, row: NDArray) -> None:
    """Fill `row` with the gradient at Z = 0."""
    real, cells = row.dtype.type, slice(p.starts[i], p.starts[i + 1])
    labels, positive, negative = p.labels[cells], real(p.positive_weight), real(p.negative_weight)
    for a in range(len(labels)):
        row[a] = -positive if labels[a] > 0 else negative if labels[a] == 0 else real(0)
    if p.pulls[i] > 0:
        prior, pull = p.prior[cells], real(2 * p.pulls[i])
        for a in range(len(prior)):
            row[a] -= pull * prior[a]


@kernel
def _add_product(total: NDArray, left: Csr, i: int, right: NDArray) -> None:
    """total += left[i] @ right, four rows of `right` a pass to save stores."""
    real, k, last = total.dtype.type, np.int64(left.starts[i]), np.int64(left.starts[i + 1])
    rows, weights = left.columns, left.values
    while k + 4 <= last:
        r0, r1, r2, r3 = rows[k], rows[k + 1], rows[k + 2], rows[k + 3]
        w0, w1, w2, w3 = real(weights[k]), real(weights[k + 1]), real(weights[k + 2]), real(weights[k + 3])
        for c in range(right.shape[1]):
            total[c] += w0 * right[r0, c] + w1 * right[r1, c] + w2 * right[r2, c] + w3 * right[r3, c]
        k += 4
    for rest in range(k, last):
        r0, w0 = rows[rest], real(weights[rest])
        for c in range(right.shape[1]):
            total[c] += w0 * right[r0, c]


@kernel
def _add_products_on_candidates(total: NDArray, p: Arrays, i: int, places: NDArray) -> None:
    """total += row i of R Z + Z C. `places` sends any other class to the spare end of `total`."""
    real, z, links = total.dtype.type, p.z, p.of_classes
    classes, own = p.classes[p.starts[i] : p.starts[i + 1]], z[p.starts[i] : p.starts[i + 1]]
    for a in range(len(classes)):
        places[classes[a]] = a
    for k in range(p.of_rows.starts[i], p.of_rows.starts[i + 1]):
        j, weight = p.of_rows.columns[k], real(p.of_rows.values[k])
        for cell in range(p.starts[j], p.starts[j + 1]):
            total[places[p.classes[cell]]] += weight * z[cell]
    for a in range(len(classes)):
        for k in range(links.starts[classes[a]], links.starts[classes[a] + 1]):
            b = places[links.columns[k]]
            if b != p.widest:
                total[a] += links.values[k] * own[b]
                total[b] += links.values[k] * own[a]
    for a in range(len(classes)):
        places[classes[a]] = p.widest


def scratch_space(p: Arrays, real: type) -> tuple[NDArray, NDArray, NDArray]:
    """For one thread: room for a tile's rows and for their transpose, and the place of each class."""
    lanes, places = len(p.lanes), np.full(len(p.of_classes.starts), p.widest, np.uint32)
    return np.zeros((2, lanes, p.widest + 1), real), np.empty((2, p.widest, lanes), real), places


@kernel
def _gradient(p: Arrays, tile: int, width: int, scratch: tuple) -> tuple[NDArray, NDArray]:
    """A tile's Z and the objective's gradient, class by lane, in the precision of the scratch space."""
    rows, transposed, places = scratch
    values, gradient = transposed[0, :width], transposed[1, :width]
    for lane in range(len(p.lanes)):
        i = p.tiles[tile, lane]
        if i < 0:
            for a in range(width):
                rows[0, lane, a] = rows[1, lane, a] = 0
            continue
        own = p.z[p.starts[i] : p.starts[i + 1]]
        for a in range(width):
            rows[0, lane, a] = own[a]
        _linear_term(p, i, rows[1, lane])
        if len(p.lanes) > 1:
            _add_product(rows[1, lane], p.of_rows, i, p.z.reshape(-1, width))
        else:
            _add_products_on_candidates(rows[1, lane], p, i, places)
    for a in range(width):
        for lane in range(len(p.lanes)):
            values[a, lane] = rows[0, lane, a]
        for lane in range(len(p.lanes)):
            gradient[a, lane] = rows[1, lane, a]
    for a in range(width if len(p.lanes) > 1 else 0):
        _add_product(gradient[a], p.of_classes, a, values)
    return values, gradient


@kernel
def _project(v: NDArray, edges: NDArray, multipliers: NDArray, lanes: int) -> None:
    """Project each lane of `v` onto the constraints: isotonic regression by dual ascent, then clipping."""
    for e in range(len(edges)):
        parent, child = edges[e, 0], edges[e, 1]
        for lane in range(lanes):
            v[parent, lane] += multipliers[e, lane]
            v[child, lane] -= multipliers[e, lane]
    for _ in range(PROJECTION_PASSES):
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
                matters = (abs(move) > SETTLED) & (max(upper, lower) > ZERO) & (min(upper, lower) < ONE)
                moving = np.int32(moving | np.int32(matters))
        if not moving:
            break
    for a in range(len(v)):
        for lane in range(lanes):
            v[a, lane] = min(v[a, lane], ONE) if v[a, lane] > NEGLIGIBLE else ZERO
    for e in range(len(edges)):  # the ascent is inexact; this makes the result feasible exactly
        parent, child = edges[e, 0], edges[e, 1]
        for lane in range(lanes):
            v[parent, lane] = max(v[parent, lane], v[child, lane])


@uncounted
def sweep(first: int, last: int, p: Arrays, scratch: tuple) -> None:
    """Take one projected gradient step on each row of some tiles, in place.

    A tile's `sums` are how far it moved, and that move's product with its whole change since `previous`.
    """
    step = np.float32(p.step)
    for tile in range(first, last):
        classes, edges, multipliers = _structure(p, tile)
        values, v = _gradient(p, tile, len(classes), scratch)
        lanes = v.shape[1] if len(p.lanes) > 1 else 1  # a constant 32 would be unrolled, and not vectorised
        for a in range(len(v)):
            for lane in range(lanes):
                v[a, lane] = values[a, lane] - step * v[a, lane]
        _project(v, edges, multipliers, lanes)
        p.sums[tile, 0] = p.sums[tile, 1] = 0
        for lane in range(len(p.lanes)):
            i = p.tiles[tile, lane]
            if i < 0:
                break
            z, previous = p.z[p.starts[i] : p.starts[i + 1]], p.previous[p.starts[i] : p.starts[i + 1]]
            before, moved, aligned = scratch[0][0, lane], ZERO, ZERO
            for a in range(len(z)):
                z[a] = v[a, lane]
            for a in range(len(z)):
                moved += abs(z[a] - before[a])
                aligned += (z[a] - before[a]) * (z[a] - previous[a])
            p.sums[tile, 0] += moved
            p.sums[tile, 1] += aligned


@kernel
def extrapolate(first: int, last: int, z: NDArray, previous: NDArray, momentum: float) -> None:
    """Remember some cells of Z in `previous`, and carry them on along their last change."""
    for cell in range(np.uint64(first), np.uint64(last)):
        z[cell], previous[cell] = z[cell] + np.float32(momentum) * (z[cell] - previous[cell]), z[cell]


@uncounted
def certify(first: int, last: int, p: Arrays, scratch: tuple) -> None:
    """Put each tile's share of the objective, less its constant, and of the duality gap in `sums`.

    Z must be feasible. The gap, <G, Z> - sum(min(0, G - Lambda Phi')), is summed in float64, in the equal
    form whose terms are all non-negative, so that nothing cancels.
    """
    linear = scratch[0][1, 0]
    for tile in range(first, last):
        classes, edges, multipliers = _structure(p, tile)
        values, g = _gradient(p, tile, len(classes), scratch)
        twice_objective, gap = 0.0, 0.0
        for lane in range(len(p.lanes)):
            i = p.tiles[tile, lane]
            if i < 0:
                break
            _linear_term(p, i, linear)
            for a in range(len(classes)):
                twice_objective += (g[a, lane] + linear[a]) * values[a, lane]
        for e in range(len(edges)):
            parent, child = edges[e, 0], edges[e, 1]
            for lane in range(g.shape[1]):
                multiplier = multipliers[e, lane] / p.step
                g[parent, lane] -= multiplier
                g[child, lane] += multiplier
                gap += multiplier * (values[parent, lane] - values[child, lane])
        for a in range(len(classes)):
            for lane in range(g.shape[1]):
                gap += g[a, lane] * (values[a, lane] - (1.0 if g[a, lane] < 0 else 0.0))
        p.sums[tile, 0], p.sums[tile, 1] = twice_objective / 2, gap
