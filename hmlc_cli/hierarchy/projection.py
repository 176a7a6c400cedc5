"""Exact isotonic regression on a DAG: the nearest scores, in least squares, with parent >= child.

The method is recursive partitioning. Among connected classes with mean c, those whose solution lies above c
are the set closed under parents with the greatest sum of (score - c), which is a minimum cut. The two sides
are then independent problems, and a set that no cut improves takes its mean. It ends after finitely many
cuts, with no tolerance to choose.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.compiled import compiled
from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.cells import cell_edges
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices.csr import with_data
from hmlc_cli.progress import tracked
from hmlc_cli.resources import thread_count

BLOCK_CELLS = 1 << 18


def project(scores: NDArray, hierarchy: Hierarchy) -> NDArray[np.floating]:
    """Project each row of finite scores. Classes in no conflict keep their value; no edge is violated."""
    result = np.array(scores, dtype=np.result_type(scores.dtype, np.float32), order="C")
    edges, step = hierarchy.edges_upward.astype(np.int64), max(1, BLOCK_CELLS // max(len(hierarchy), 1))

    def project_block(block: NDArray) -> None:
        if not np.isfinite(block).all():
            raise HmlcError("isotonic projection needs finite scores")
        exact = block.astype(np.float64)
        _project_rows(exact, edges)
        block[:] = exact  # rounding keeps the order

    blocks = [result[start : start + step] for start in range(0, len(result) if len(edges) else 0, step)]
    with ThreadPoolExecutor(thread_count()) as pool:
        list(tracked("projecting", pool.map(project_block, blocks), len(blocks)))
    return result


def project_cells(scores: csr_array, hierarchy: Hierarchy) -> csr_array:
    """`project` the stored cells, which must include their ancestors. All rows make one problem, in parts."""
    edges = np.hstack(cell_edges(scores, hierarchy).upward(scores, hierarchy)).T.astype(np.int64, order="C")
    values = scores.data.astype(np.float64)[None]
    _project_rows(values, edges)
    return with_data(scores, values[0].astype(scores.dtype))


@compiled
def _project_rows(rows: NDArray, edges: NDArray) -> None:
    m = rows.shape[1]
    starts = np.empty(m + 2, np.int64)
    arcs = np.empty((2 * len(edges), 2), np.int64)
    for values in rows:
        _link_conflicts(values, edges, starts, arcs)
        if starts[m]:
            _partition(values, starts, arcs)
            for edge in range(len(edges)):  # two means can be out of order by a rounding error
                values[edges[edge, 0]] = max(values[edges[edge, 0]], values[edges[edge, 1]])


@compiled
def _link_conflicts(values: NDArray, edges: NDArray, starts: NDArray, arcs: NDArray) -> None:
    """List the edges that can bind, from both ends: `arcs[starts[c]:starts[c + 1]]` are those of class c.

    An arc is (other class, 2 * edge), plus 1 if it leads down. A solution lies between the least score at or
    above a class and the greatest at or below it, so an edge whose two ranges do not overlap cannot bind.
    """
    highest, lowest = values.copy(), values.copy()
    for edge in range(len(edges)):
        highest[edges[edge, 0]] = max(highest[edges[edge, 0]], highest[edges[edge, 1]])
    for edge in range(len(edges) - 1, -1, -1):
        lowest[edges[edge, 1]] = min(lowest[edges[edge, 1]], lowest[edges[edge, 0]])
    starts[:] = 0
    for edge in range(len(edges)):
        if lowest[edges[edge, 0]] < highest[edges[edge, 1]]:
            starts[edges[edge, 0] + 2] += 1
            starts[edges[edge, 1] + 2] += 1
    for node in range(2, len(starts)):
        starts[node] += starts[node - 1]
    for down in range(2):  # upward arcs first, since excess usually drains upward
        for edge in range(len(edges)):
            if lowest[edges[edge, 0]] < highest[edges[edge, 1]]:
                node = edges[edge, 1 - down]
                arcs[starts[node + 1], 0] = edges[edge, down]
                arcs[starts[node + 1], 1] = 2 * edge + down
                starts[node + 1] += 1


@compiled
def _partition(values: NDArray, starts: NDArray, arcs: NDArray) -> None:
    m = len(values)
    group = np.zeros(m, np.int64)  # an edge counts only within a group; -1 is finished
    members, search = np.empty(m, np.int64), np.zeros((4, m), np.int64)
    excess, flow = np.empty(m), np.empty(len(arcs) // 2)
    newest = 0
    for seed in range(m):
        while group[seed] >= 0:
            # Make the seed's connected component a group of its own.
            old, own, upper = group[seed], newest + 1, newest + 2
            newest += 2
            members[0], group[seed], size, visited, total = seed, own, 1, 0, 0.0
            while visited < size:
                node = members[visited]
                visited += 1
                total += values[node]
                for arc in range(starts[node], starts[node + 1]):
                    flow[arcs[arc, 1] >> 1] = 0.0
                    if group[arcs[arc, 0]] == old:
                        group[arcs[arc, 0]], members[size] = own, arcs[arc, 0]
                        size += 1
            mean = total / size
            for i in range(size):
                excess[members[i]] = values[members[i]] - mean
            cut = 0
            for i in range(size - 1, -1, -1):
                while group[members[i]] == own and excess[members[i]] > 0:
                    cut += _drain(members[i], upper, group, excess, flow, starts, arcs, search)
            if cut in (0, size):  # the whole can be cut off only by a rounding error
                for i in range(size):
                    values[members[i]], group[members[i]] = mean, -1


@compiled
def _drain(
    source: int,
    upper: int,
    group: NDArray,
    excess: NDArray,
    flow: NDArray,
    starts: NDArray,
    arcs: NDArray,
    search: NDArray,
) -> int:
    """Send excess from `source` to the nearest class below the mean: up any edge, or back down one in use.

    If there is none, all the classes reached lie above the cut: move them to `upper` and return their number.
    """
    queue, seen, came_from, came_by = search[0], search[1], search[2], search[3]
    queue[0], seen[source], size, visited, sink = source, 1, 1, 0, -1
    while visited < size and sink < 0:
        node = queue[visited]
        visited += 1
        for arc in range(starts[node], starts[node + 1]):
            other, way = arcs[arc, 0], arcs[arc, 1]
            if group[other] == group[source] and not seen[other] and (way & 1 == 0 or flow[way >> 1] > 0):
                queue[size], seen[other], came_from[other], came_by[other] = other, 1, node, way
                size += 1
                if excess[other] < 0:
                    sink = other
                    break
    for i in range(size):
        seen[queue[i]] = 0
    if sink < 0:
        for i in range(size):
            group[queue[i]] = upper
        return size
    amount, node = min(excess[source], -excess[sink]), sink
    while node != source:
        if came_by[node] & 1:
            amount = min(amount, flow[came_by[node] >> 1])
        node = came_from[node]
    node = sink
    while node != source:
        flow[came_by[node] >> 1] += -amount if came_by[node] & 1 else amount
        node = came_from[node]
    excess[source] -= amount
    excess[sink] += amount
    return 0
