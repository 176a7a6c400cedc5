"""The classes under a row's most specific positives, of which the row may say nothing."""

import logging

import numpy as np

from hmlc_cli.data.codes import NEGATIVE, POSITIVE, UNKNOWN
from hmlc_cli.data.sparse import Matrix, SparseMatrix, cellwise
from hmlc_cli.errors import counted, listing
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.spelling import other_names, unambiguous, words
from hmlc_cli.reading.options import Meaning
from hmlc_cli.resources import require_memory

log = logging.getLogger(__name__)


def settle_descendants(
    labels: Matrix, classes: list[str], hierarchy: Hierarchy, meaning: Meaning | None
) -> Matrix:
    """Make unknown what lies under a positive with no positive child; with no `meaning`, count such rows.

    A negative that a `SparseMatrix` stores was written down in a list, and stays.
    """
    nodes = _nodes(classes, hierarchy)
    if meaning == "negative" or hierarchy.is_leaf[nodes[nodes >= 0]].all():
        return labels
    from scipy.sparse import csr_array

    from hmlc_cli.hierarchy.cells import with_ancestors

    found = np.flatnonzero(nodes >= 0)
    node_of = csr_array((np.ones(len(found), bool), (found, nodes[found])), (len(classes), len(hierarchy)))
    above = with_ancestors(hierarchy.parent_matrix, hierarchy, True)  # each node's ancestors
    under = csr_array((node_of @ above).T)  # each node's descendants, as columns of the labels
    positive = (
        labels.cells_of(POSITIVE) if isinstance(labels, SparseMatrix) else csr_array(labels == POSITIVE)
    )
    positive = positive @ node_of
    specific = positive > (positive @ above)
    sizes = specific @ np.diff(under.indptr).astype(np.int64)
    if meaning is None:
        is_negative = labels.absent == NEGATIVE if isinstance(labels, SparseMatrix) else True
        rows = np.flatnonzero((sizes > 0) & is_negative)
        if len(rows) and (
            isinstance(labels, SparseMatrix)
            or (labels[rows][(specific[rows] @ under).nonzero()] == NEGATIVE).any()
        ):
            coarse = [
                hierarchy.names[i] for i in np.unique(specific[rows].indices) if not hierarchy.is_leaf[i]
            ]
            log.warning(
                "%s a positive class with no positive child (%s), and all under it is taken as negative; "
                "if those were only not looked at, use `hmlc import --descendants unknown`",
                *(counted(len(rows), "row has", "rows have"), listing(coarse, 2)),
            )
        return labels
    require_memory(30 * float(sizes.sum()), "the classes under the positives (see --absent unknown)")
    below = specific @ under
    if isinstance(labels, SparseMatrix):
        below = below > labels.cells_of(NEGATIVE)
    mask = SparseMatrix.of(below, False)
    return cellwise(
        lambda value, hide: np.where(hide & (value == NEGATIVE), np.int8(UNKNOWN), value), labels, mask
    )


def _nodes(classes: list[str], hierarchy: Hierarchy) -> np.ndarray:
    """Each class's node, by its name, alias or code, or -1."""
    index = hierarchy.index
    if not index.keys() >= set(classes):
        spellings = [*((name, name) for name in index), *other_names(hierarchy)]
        loose = unambiguous((words(other), name) for other, name in spellings)
        exact = unambiguous(spellings)
        classes = [
            name if name in index else exact.get(name) or loose.get(words(name), name) for name in classes
        ]
    return np.array([index.get(name, -1) for name in classes], np.intp)
