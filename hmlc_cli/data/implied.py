"""Labels whose source named only each row's most specific classes, once some are hidden.

`mask` then also hides the ancestors that rested on a hidden cell, so an ancestor is known mostly where it is
positive. Learners need the labels as they were named, in which cells are missing at random.
"""

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import IMPLIED, NEGATIVE, POSITIVE, UNKNOWN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.inference import marked, with_all
from hmlc_cli.hierarchy.cells import with_ancestors
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import CellMatrix
from hmlc_cli.matrices.csr import only_cells


def has_implied_ancestors(data: DataFile) -> bool:
    return IMPLIED.items() <= data.attrs("labels").items()


def any_below(cells: CellMatrix, hierarchy: Hierarchy) -> CellMatrix:
    """For each cell of a mask, whether one of its class's descendants is set in that row.

    In a thin row whose absent cells are set, the answer holds only for the cells that are not.
    """
    if not cells.is_thin:
        return CellMatrix(_any_below(cells.dense(), hierarchy))
    above = with_ancestors(cells.cells_of(True) @ hierarchy.parent_matrix, hierarchy, True)
    unset = cells.with_values(~cells.stored.data & cells.absent[cells.cell_rows], False).stored
    clear = only_cells(unset, hierarchy.is_leaf[unset.indices])
    while (more := with_all(clear, hierarchy.parent_matrix).multiply(unset) > clear).nnz:
        clear = clear + more
    return marked(marked(CellMatrix.empty(cells.shape, cells.absent), above, True), clear, False)


def _any_below(cells: NDArray[np.bool_], hierarchy: Hierarchy) -> NDArray[np.bool_]:
    own, found = cells.T.copy(), np.zeros(cells.shape[::-1], dtype=bool)
    for parent, child in hierarchy.edges_upward.tolist():
        found[parent] |= own[child] | found[child]
    return found.T


def as_named(labels: NDArray[np.int8], hierarchy: Hierarchy) -> NDArray[np.int8]:
    """An ancestor is positive only where its row names it. Labels with nothing hidden stay as they are."""
    labelled = labels.max(axis=1, keepdims=True) != UNKNOWN
    if not ((labels == UNKNOWN) & labelled).any():
        return labels
    followed = _any_below(labels == POSITIVE, hierarchy) | (
        (labels == UNKNOWN) & _any_below(labels == UNKNOWN, hierarchy)
    )
    return np.where(followed & labelled, np.int8(NEGATIVE), labels)


def as_implied(named: NDArray[np.int8], hierarchy: Hierarchy) -> NDArray[np.int8]:
    """The inverse of `as_named`."""
    labels = np.where(_any_below(named == UNKNOWN, hierarchy), np.int8(UNKNOWN), named)
    return np.where(hierarchy.propagate_max(named) == POSITIVE, np.int8(POSITIVE), labels)
