"""CSSAG: Bi and Kwok, "Multi-Label Classification on Tree- and DAG-Structured Hierarchies", 2011.

It picks K classes of a row, each with all its parents, so as to maximise the sum of their scores. It relaxes
that to a linear programme, pools each child that outscores a parent with it into a supernode at their mean,
and takes supernodes from the best down. Those pools are the level sets of the isotonic projection, so we take
them from it: that is the paper's algorithm on a tree, and the programme's exact optimum on any DAG. The last
supernode may not fit whole; of that we take the classes with the highest score at or below them.
"""

import numpy as np

from hmlc_cli.hierarchy import cells
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import ScoreMatrix
from hmlc_cli.matrices.csr import find, only_cells, rows_of, with_data


def chosen_cells(pooled: ScoreMatrix, scores: ScoreMatrix, hierarchy: Hierarchy, top: int) -> ScoreMatrix:
    """Each row's `top` classes, with the values that `pooled`, the projection of `scores`, has for them."""
    blocks = []
    for part, block in pooled.blocks():
        found = _candidates(block, top).stored
        rows, columns = rows_of(found), found.indices
        own = cells.propagate_max(with_data(found, scores[part].at(rows, columns)), hierarchy)
        best_below = own.data[find(own, rows, columns)]
        rank = np.empty(found.nnz, np.intp)  # no key puts a child before its parent
        order = np.lexsort((hierarchy.levels[columns], -best_below, -found.data, rows))
        rank[order] = np.arange(found.nnz) - found.indptr[rows]
        blocks.append(ScoreMatrix.of(only_cells(found, (rank < top) & (found.data > -np.inf))))
    return ScoreMatrix.stack(blocks) if blocks else pooled


def _candidates(pooled: ScoreMatrix, top: int) -> ScoreMatrix:
    """Without the cells that lie below each row's best `top`, where there are many."""
    if pooled.is_thin:
        return pooled
    values, place = pooled.dense(), max(pooled.shape[1] - top, 0)
    return ScoreMatrix(np.where(values >= np.partition(values, place)[:, [place]], values, -np.inf))
