"""Choosing each row's candidate classes, for more classes than a dense Z could hold."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csr_array

from hmlc_cli.compiled import kernel
from hmlc_cli.data.closure import closed_upward, raised
from hmlc_cli.hierarchy.cells import cell_edges
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import UNKNOWN, CellMatrix, LabelMatrix, ScoreMatrix
from hmlc_cli.matrices.csr import only_cells, rows_of, with_data
from hmlc_cli.matrices.kernels import Csr
from hmlc_cli.matrices.products import by_rows, from_rows, largest, spread, stack, view, zeros
from hmlc_cli.mlmg.problem import Problem, summable
from hmlc_cli.resources import require_memory

FEWEST_ROUNDS, MOST_ROUNDS = 2, 12
SETTLED_GROWTH = 1.05
BYTES_PER_CELL = 70


def choose_candidates(problem: Problem, count: int) -> csr_array:
    """Each row's positives and best `count` classes, with their ancestors, and a guess at their scores.

    The guess comes from rounds in which every row takes its best scores given those of the last round.
    """
    (n, m), hierarchy = problem.labels.shape, problem.hierarchy
    labels = closed_upward(problem.labels, hierarchy)
    positive = labels.positives().astype(np.float32)
    open_rows = n if count >= m else np.count_nonzero(labels.absent == UNKNOWN)
    needed = BYTES_PER_CELL * (open_rows * min(count, m) + labels.stored.nnz)
    require_memory(needed, f"solving for {count:,} candidates in each of {open_rows:,} rows")
    if count >= m:
        return from_rows(positive.toarray().ravel(), np.tile(np.arange(m), n), np.full(n, m), m)
    z = positive
    for done in range(1, MOST_ROUNDS + 1):
        before, z = z.nnz, _proposed(problem, labels, z, count)
        if done >= FEWEST_ROUNDS and (z.nnz <= SETTLED_GROWTH * before or not problem.beta):
            break
    return raised(ScoreMatrix.of(z.maximum(positive)), hierarchy).stored


def each_edge_once(graph: csr_array) -> csr_array:
    """The H for which the graph is H + H'. An edge is at the end that has fewer, so that no list is long."""
    rank = np.argsort(np.argsort(np.diff(graph.indptr), kind="stable"))
    shares = (1 + np.sign(rank[graph.indices] - rank[rows_of(graph)])) / 2
    return only_cells(with_data(graph, graph.data * shares), shares > 0)


def edges_among(cells: csr_array, hierarchy: Hierarchy) -> tuple[NDArray[np.uint64], NDArray[np.uint32]]:
    """Where each row's edges start, and their (parent, child) places in the row, deepest child first."""
    edges = []
    for _, block in CellMatrix.of(cells, 0).blocks():
        found = cell_edges(block.stored, hierarchy)
        rows, levels = block.cell_rows[found.child], hierarchy.levels[block.stored.indices[found.child]]
        places = np.column_stack([found.parent, found.child]) - block.stored.indptr[rows, None]
        edges.append(places[np.lexsort((-levels, rows))].astype(np.uint32))
    ends = np.diff(hierarchy.parent_matrix.indptr)[cells.indices].cumsum()
    return np.r_[0, ends][cells.indptr].astype(np.uint64), np.vstack(edges)


def _proposed(problem: Problem, labels: LabelMatrix, z: csr_array, count: int) -> csr_array:
    """In each row, the cells that would score highest with all others held at Z."""
    usual = problem.rewards(labels.absent) / 2
    scales = np.maximum(problem.beta + problem.gamma + problem.pulls, 1e-30)
    rewards = with_data(labels.stored, problem.rewards(labels.stored.data) / 2 - spread(usual, labels.stored))
    # One product sums what a cell gets from the row's neighbours, its other classes, its prior and its label.
    sources = stack([z, each_edge_once(problem.class_affinity), csr_array(summable(problem.prior)), rewards])
    own = [sparse.diags_array(values, format="csr") for values in (problem.pulls, np.ones(len(labels)))]
    beta, gamma = problem.beta, problem.gamma
    weights = sparse.hstack([beta * problem.instance_affinity, gamma * z, *own], "csr", np.float32)
    left, right = view(weights), view(sources)

    def propose(rows: slice) -> csr_array:
        values, columns, counts = _positive_sums(left, right, rows.start, usual[rows], zeros(right.width))
        best = largest(from_rows(values, columns, counts, right.width), count)
        return with_data(best, np.minimum(best.data / spread(scales[rows], best), 1))

    return by_rows(propose, len(labels))


@kernel
def _positive_sums(left: Csr, right: Csr, first: int, added: NDArray, totals: NDArray) -> tuple:
    """For rows from `first` on, the entries of `left @ right` that are positive once a row's `added` is.

    Returns their values, their columns and each row's count. `totals` holds zeros, before and after.
    """
    most = np.int64(0)
    for source in left.columns[left.starts[first] : left.starts[first + len(added)]]:
        most += np.int64(right.starts[source + 1] - right.starts[source])
    values, columns = np.empty(most + 1, np.float32), np.empty(most + 1, np.int32)
    counts, end = np.empty(len(added), np.int64), 0
    for line in range(len(added)):
        start = touched = end
        for p in range(left.starts[first + line], left.starts[first + line + 1]):
            for q in range(right.starts[left.columns[p]], right.starts[left.columns[p] + 1]):
                columns[touched] = right.columns[q]
                touched += totals[right.columns[q]] == 0
                totals[right.columns[q]] += left.values[p] * right.values[q]
        for column in columns[start:touched]:
            total, totals[column] = totals[column], 0
            columns[end], values[end] = column, total + added[line]
            end += (total != 0) & (values[end] > 0)
        counts[line] = end - start
    return values[:end], columns[:end], counts
