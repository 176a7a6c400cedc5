"""The solver's compiled loops on candidates: for some cells of a row, what `kernels` does for all.

`slots` gives each class's place among the cells of the row in hand, and a spare place, `widest`, for
any other class.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.compiled import kernel
from hmlc_cli.matrices.kernels import offer
from hmlc_cli.mlmg.kernels import HALF, NEGLIGIBLE, ONE, ZERO


class Rows(NamedTuple):
    """A CSR matrix. Unsigned indices spare each access the test for a negative one."""

    starts: NDArray[np.uint64]
    columns: NDArray[np.uint32]
    values: NDArray


class Arrays(NamedTuple):
    """A `CandidateProblem` as kernels take it."""

    tiles: NDArray[np.int32]
    cells: Rows  # with the coefficients of the objective's linear term
    neighbors: Rows
    links: Rows  # each edge of the class graph once
    linked: NDArray[np.bool_]
    edge_starts: NDArray[np.uint64]
    edges: NDArray[np.uint32]  # each row's (parent, child) places, deepest child first
    pulls: NDArray[np.float64]
    widest: int  # the most cells of a row
    beta: float
    gamma: float


@kernel
def list_edges(cells: Rows, parents: Rows, levels: NDArray, edges: NDArray) -> None:
    """Fill `edges` for cells that include their ancestors."""
    slots, done = np.zeros(len(levels), np.uint32), 0
    for i in range(len(cells.starts) - 1):
        columns, deepest = cells.columns[cells.starts[i] : cells.starts[i + 1]], 0
        for a in range(len(columns)):
            slots[columns[a]], deepest = a, max(deepest, levels[columns[a]])
        for level in range(deepest, 1, -1):
            for a in range(len(columns)):
                if levels[columns[a]] == level:
                    for k in range(parents.starts[columns[a]], parents.starts[columns[a] + 1]):
                        edges[done, 0], edges[done, 1] = slots[parents.columns[k]], a
                        done += 1


@kernel
def _gradient(p: Arrays, z: NDArray, i: int, slots: NDArray, gradient: NDArray) -> None:
    """Fill `gradient` for a row's cells. `slots` holds `widest` throughout, before and after."""
    first, last = p.cells.starts[i], p.cells.starts[i + 1]
    columns, values, linear = p.cells.columns[first:last], z[first:last], p.cells.values[first:last]
    own = 2 * p.pulls[i] + (2 * p.beta if p.neighbors.starts[i + 1] > p.neighbors.starts[i] else 0.0)
    for a in range(len(columns)):
        slots[columns[a]] = a
        gradient[a] = linear[a] + (own + 2 * p.gamma * p.linked[columns[a]]) * values[a]
    theirs, starts = p.cells.columns, p.cells.starts
    for k in range(p.neighbors.starts[i], p.neighbors.starts[i + 1]):
        j, weight = p.neighbors.columns[k], 2 * p.beta * p.neighbors.values[k]
        for cell in range(starts[j], starts[j + 1]):
            gradient[slots[theirs[cell]]] -= weight * z[cell]
    for a in range(len(columns)):
        for k in range(p.links.starts[columns[a]], p.links.starts[columns[a] + 1]):
            b, strength = slots[p.links.columns[k]], 2 * p.gamma * p.links.values[k]
            if b != p.widest:
                gradient[a] -= strength * values[b]
                gradient[b] -= strength * values[a]
    for column in columns:
        slots[column] = p.widest


@kernel
def _project(v: NDArray, edges: NDArray, multipliers: NDArray, passes: int, settled: float) -> None:
    for e in range(len(edges)):
        v[edges[e, 0]] += multipliers[e]
        v[edges[e, 1]] -= multipliers[e]
    for _ in range(passes if len(edges) else 0):
        moving = False
        for e in range(len(edges)):
            upper, lower = v[edges[e, 0]], v[edges[e, 1]]
            move = max(HALF * (lower - upper), -multipliers[e])
            multipliers[e] += move
            v[edges[e, 0]], v[edges[e, 1]] = upper + move, lower - move
            moving |= (abs(move) > settled) & (max(upper, lower) > ZERO) & (min(upper, lower) < ONE)
        if not moving:
            break
    for a in range(len(v)):
        v[a] = min(v[a], ONE) if v[a] > NEGLIGIBLE else ZERO
    for e in range(len(edges)):
        v[edges[e, 0]] = max(v[edges[e, 0]], v[edges[e, 1]])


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
    """As `kernels.sweep`. Z and `previous` are one column, with a line for each cell."""
    z, previous = z.reshape(-1), previous.reshape(-1)
    slots, gradient = np.full(len(p.linked), p.widest, np.uint32), np.zeros(p.widest + 1)
    room = np.empty(p.widest, np.float32)
    for tile in range(first, last):
        distance, alignment = 0.0, 0.0
        for i in p.tiles[tile]:
            if i < 0 or p.cells.starts[i] == p.cells.starts[i + 1]:
                continue
            _gradient(p, z, i, slots, gradient)
            start, stop = p.cells.starts[i], p.cells.starts[i + 1]
            values, before, v = z[start:stop], previous[start:stop], room[: stop - start]
            for a in range(len(v)):
                v[a] = values[a] - step * gradient[a]
            start, stop = p.edge_starts[i], p.edge_starts[i + 1]
            _project(v, p.edges[start:stop], multipliers[start:stop], passes, np.float32(settled))
            for a in range(len(v)):
                distance += abs(v[a] - values[a])
                alignment += (v[a] - values[a]) * (v[a] - before[a])
                values[a] = v[a]
        sums[tile, 0], sums[tile, 1] = distance, alignment


@kernel
def certify(
    first: int, last: int, p: Arrays, z: NDArray, multipliers: NDArray, scale: float, sums: NDArray
) -> None:
    """As `kernels.certify`, but the objective lacks its constant term."""
    z = z.reshape(-1)
    slots, g = np.full(len(p.linked), p.widest, np.uint32), np.zeros(p.widest + 1)
    for tile in range(first, last):
        twice_objective, gap = 0.0, 0.0
        for i in p.tiles[tile]:
            if i < 0:
                break
            _gradient(p, z, i, slots, g)
            start, stop = p.cells.starts[i], p.cells.starts[i + 1]
            values, linear = z[start:stop], p.cells.values[start:stop]
            for a in range(len(values)):
                twice_objective += (g[a] + linear[a]) * values[a]
            for e in range(p.edge_starts[i], p.edge_starts[i + 1]):
                parent, child, multiplier = p.edges[e, 0], p.edges[e, 1], scale * multipliers[e]
                g[parent] -= multiplier
                g[child] += multiplier
                gap += multiplier * (np.float64(values[parent]) - values[child])
            for a in range(len(values)):
                gap += g[a] * (np.float64(values[a]) - (1.0 if g[a] < 0 else 0.0))
        sums[tile, 0], sums[tile, 1] = twice_objective / 2, gap


@kernel
def _add(totals: NDArray, touched: NDArray, count: int, matrix: Rows, row: int, scale: float) -> int:
    """Add a row of a matrix to `totals`, and its new columns to the `count` that are `touched`."""
    for k in range(matrix.starts[row], matrix.starts[row + 1]):
        column = matrix.columns[k]
        touched[count] = column
        count += totals[column] == 0
        totals[column] += max(scale * matrix.values[k], 1e-30)
    return count


@kernel
def propose(
    first: int,
    z: Rows,
    neighbors: Rows,
    links: Rows,
    prior: Rows,
    labels: Rows,
    absent: NDArray,
    pulls: NDArray,
    beta: float,
    gamma: float,
    columns: NDArray,
    values: NDArray,
) -> None:
    """For some rows from `first` on, the cells that would score highest with all others held at Z.

    They go to `columns` and `values`, as heaps. `labels` and `absent` hold half the rewards, Ybar / 2.
    """
    width = len(links.starts) - 1
    totals, touched = np.zeros(width), np.empty(width + 1, np.uint32)
    for line in range(len(values)):
        i, count = first + line, 0
        for k in range(neighbors.starts[i], neighbors.starts[i + 1]):
            count = _add(totals, touched, count, z, neighbors.columns[k], beta * neighbors.values[k])
        for k in range(z.starts[i], z.starts[i + 1]):
            count = _add(totals, touched, count, links, z.columns[k], gamma * z.values[k])
        count = _add(totals, touched, count, prior, np.uint32(i), pulls[i])
        for k in range(labels.starts[i], labels.starts[i + 1]):
            column = labels.columns[k]
            if totals[column] != 0 or labels.values[k] > 0:
                touched[count] = column
                count += totals[column] == 0
                totals[column] += labels.values[k] - absent[i]
        best, heap = columns[line], values[line]
        for column in touched[:count]:
            value = np.float32((totals[column] + absent[i]) / (beta + gamma + pulls[i]))
            if value > heap[0]:
                offer(best, heap, np.int64(column), value)
            totals[column] = 0
