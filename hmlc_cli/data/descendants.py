"""The classes under a row's most specific positives, of which the row may say nothing."""

import logging
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.closure import specific_cells
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import counted, listing
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import POSITIVE, UNKNOWN, CellMatrix, LabelMatrix
from hmlc_cli.resources import require_memory

log = logging.getLogger(__name__)

Meaning = Literal["negative", "unknown"]

_ONE_PATH_ROWS = 0.9  # with this share of rows on one path, the file gives each row one class
_MOST_INNER_LABELS = 0.1  # of the labels in any other file; with more, inner classes are meant for themselves


def unsaid_cells(
    labels: LabelMatrix, hierarchy: Hierarchy, vocabulary: Hierarchy, meaning: Meaning | None
) -> CellMatrix | None:
    """The cells under a positive with no positive child, if they are to be unknown.

    With no `meaning`, they are where such labels are exceptions among labels that reach a leaf.
    """
    if meaning == "negative" or not (labels == POSITIVE).count(axis=0)[~hierarchy.is_leaf].any():
        return None
    specific = specific_cells(labels.positives(), hierarchy)
    under = (hierarchy.parent_matrix @ hierarchy.lineage > 0).T.tocsr()  # each class's descendants
    sizes = specific @ np.diff(under.indptr).astype(np.int64)
    if meaning is None and sizes.any():
        nodes = np.array([vocabulary.index[name] for name in hierarchy.names])[specific.indices]
        are_exceptions = _mostly_reach_leaves(nodes, np.diff(specific.indptr), vocabulary)
        meaning = "unknown" if are_exceptions else "negative"
        coarse = [vocabulary.names[node] for node in np.unique(nodes) if not vocabulary.is_leaf[node]]
        log.info(
            "%s a class and none below it (%s), where those are taken as %s; see `hmlc import --descendants`",
            *(counted(np.count_nonzero(sizes), "row has", "rows have"), listing(coarse, 2), meaning),
        )
    if meaning != "unknown":
        return None
    require_memory(30 * float(sizes.sum()), "the classes under the positives (see --absent unknown)")
    return CellMatrix.of(specific @ under, False)


def customary_meaning(data: DataFile) -> Meaning | None:
    """What a file holds just under its rows' most specific positives, or None if no class is there."""
    if not data.has("truth"):
        return None
    truth, hierarchy = data.label_matrix("truth"), data.hierarchy()
    specific = specific_cells(truth.positives(), hierarchy)
    children = truth.at(*(specific @ hierarchy.parent_matrix.T).nonzero())
    if not len(children):
        return None
    return "unknown" if np.mean(children == UNKNOWN) > 0.5 else "negative"


def _mostly_reach_leaves(nodes: NDArray, row_counts: NDArray, vocabulary: Hierarchy) -> bool:
    """Whether a label that stops short of a leaf is an exception. Classes that stand alone say nothing."""
    is_one_path = np.mean(row_counts[row_counts > 0] == 1) >= _ONE_PATH_ROWS
    nodes = nodes[~(vocabulary.is_leaf & vocabulary.is_root)[nodes]]
    return bool(np.mean(~vocabulary.is_leaf[nodes]) < (0.5 if is_one_path else _MOST_INNER_LABELS))
