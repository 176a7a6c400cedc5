"""The classes under a row's most specific positives, of which the row may say nothing."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Literal

import numpy as np

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import counted, listing
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import Classes, match_classes
from hmlc_cli.matrices import NEGATIVE, UNKNOWN, CellMatrix, LabelMatrix
from hmlc_cli.matrices.csr import moves
from hmlc_cli.resources import require_memory

if TYPE_CHECKING:
    from scipy.sparse import csr_array

log = logging.getLogger(__name__)

Meaning = Literal["negative", "unknown"]

_ONE_PATH_ROWS = 0.9  # with this share of rows on one path, the file gives each row one class
_MOST_INNER_LABELS = 0.1  # of the labels in any other file; with more, inner classes are meant for themselves


def settle_descendants(
    labels: LabelMatrix,
    classes: Classes,
    hierarchy: Hierarchy,
    meaning: Meaning | None,
    written: CellMatrix | None = None,
) -> LabelMatrix:
    """Make unknown what lies under a positive with no positive child, but for the `written` cells.

    With no `meaning`, that is done where such labels are exceptions among labels that reach a leaf.
    """
    names = classes.names if isinstance(classes, Hierarchy) else classes
    numbered = {name: name for name in names if name.isdecimal()}  # the caller judges whether those fit
    nodes = match_classes(classes, hierarchy, "the data", renames=numbered).positions
    if meaning == "negative" or hierarchy.is_leaf[nodes[nodes >= 0]].all():
        return labels
    node_of = moves(nodes, len(hierarchy))
    specific = _most_specific(labels.positives() @ node_of, hierarchy)
    above = hierarchy.parent_matrix @ hierarchy.lineage > 0  # each node's ancestors
    under = (node_of @ above).T.tocsr()  # each node's descendants, as columns of the labels
    sizes = specific @ np.diff(under.indptr).astype(np.int64)
    if not sizes.any():
        return labels
    if meaning is None:
        meaning = "unknown" if _mostly_reach_leaves(specific, hierarchy) else "negative"
        coarse = [
            hierarchy.names[node] for node in np.unique(specific.indices) if not hierarchy.is_leaf[node]
        ]
        log.info(
            "%s a class and none below it (%s), where those are taken as %s; see `hmlc import --descendants`",
            *(counted(np.count_nonzero(sizes), "row has", "rows have"), listing(coarse, 2), meaning),
        )
    if meaning == "negative":
        return labels
    require_memory(30 * float(sizes.sum()), "the classes under the positives (see --absent unknown)")
    below = CellMatrix.of(specific @ under, False) & (labels == NEGATIVE)
    return labels.filled(below if written is None else below & ~written, UNKNOWN)


def customary_meaning(data: DataFile) -> Meaning | None:
    """What a file holds just under its rows' most specific positives, or None if no class is there."""
    if not data.has("truth"):
        return None
    truth, hierarchy = data.label_matrix("truth"), data.hierarchy()
    specific = _most_specific(truth.positives(), hierarchy)
    children = truth.at(*(specific @ hierarchy.parent_matrix.T).nonzero())
    if not len(children):
        return None
    return "unknown" if np.mean(children == UNKNOWN) > 0.5 else "negative"


def _most_specific(positives: csr_array, hierarchy: Hierarchy) -> csr_array:
    return positives > (positives @ hierarchy.parent_matrix @ hierarchy.lineage > 0)


def _mostly_reach_leaves(specific: csr_array, hierarchy: Hierarchy) -> bool:
    """Whether a label that stops short of a leaf is an exception. Classes that stand alone say nothing."""
    counts = np.diff(specific.indptr)
    is_one_path = np.mean(counts[counts > 0] == 1) >= _ONE_PATH_ROWS
    nodes = specific.indices[~(hierarchy.is_leaf & hierarchy.is_root)[specific.indices]]
    return bool(np.mean(~hierarchy.is_leaf[nodes]) < (0.5 if is_one_path else _MOST_INNER_LABELS))
