"""Making training labels coarse, or cutting them to a few positives."""

import logging

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import GIVEN, POSITIVE, TEST, TRAIN, UNKNOWN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.inference import inferred
from hmlc_cli.data.labels import (
    Labels,
    completion_of,
    keep_truth,
    mark_lost,
    read_given,
    store_inferred,
    stored_matrices,
)
from hmlc_cli.data.mask import known_within
from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.matrices import CellMatrix, LabelMatrix

log = logging.getLogger(__name__)


def coarsen_labels(data: DataFile, share: float, level: int = 1, seed: int = 0) -> None:
    """In a share of the labelled training rows, hide every class deeper than `level`. Roots are level 1."""
    if not 0 <= share <= 1:
        raise HmlcError(f"the share of rows to coarsen must be between 0 and 1, not {share}")
    hierarchy = data.hierarchy()
    deep = hierarchy.levels > level
    if level < 1 or not deep.any():
        depth = int(hierarchy.levels.max(initial=1))
        remedy = f"give --to-level from 1 to {depth - 1}" if depth > 1 else "give --hierarchy"
        raise HmlcError(f"{data.name} has {counted(depth, 'level')}, so cannot be cut at {level}; {remedy}")
    keep_truth(data)
    labelled = np.flatnonzero((data.split() == TRAIN) & data.label_matrix().labelled())
    rows = np.random.default_rng(seed).permutation(labelled)[: round(share * len(labelled))]
    if len(rows):
        cut = np.zeros(data.n_classes, dtype=bool)
        cut[hierarchy.edges[deep[hierarchy.edges[:, 1]], 0]] = True
        cut &= ~deep
        _make_given(data, cut & data.derived())
        completion, given = completion_of(data), read_given(data, "labels")
        closed = inferred(given.values, hierarchy, data.derived(), "up")
        implied = (closed == POSITIVE).within(np.isin(np.arange(data.n_rows), rows), cut)
        given = Labels(given.values.filled(implied, POSITIVE), given.origin.filled(implied, GIVEN))
        given.hide(known_within(data.label_matrix(), rows, deep, data.derived()))
        store_inferred(data, "labels", given, completion)
    log.info("cut %s of %s at level %d", f"{len(rows):,}", counted(len(labelled), "training row"), level)


def keep_positives(data: DataFile, count: int, seed: int = 0) -> None:
    """Leave each training row `count` of its positive leaves, drawn at random, and hide all else in it."""
    if count < 1:
        raise HmlcError(f"the number of positives to keep must be at least 1, not {count}")
    keep_truth(data)
    completion, given = completion_of(data), read_given(data, "labels")
    training = data.split() == TRAIN
    rows, classes = (given.values == POSITIVE).within(training, data.hierarchy().is_leaf).as_csr().nonzero()
    order = np.lexsort((np.random.default_rng(seed).random(len(rows)), rows))
    drawn = order[np.arange(len(rows)) - np.searchsorted(rows, rows) < count]
    kept = CellMatrix.from_cells(
        rows[drawn], classes[drawn], np.ones(len(drawn), bool), given.values.shape, False
    )
    given.hide((data.label_matrix() != UNKNOWN).within(training) & ~kept)
    store_inferred(data, "labels", given, completion)
    log.info("kept %s of %s, and hid all else", f"{len(drawn):,}", counted(len(rows), "positive leaf label"))


def _make_given(data: DataFile, classes: NDArray[np.bool_]) -> None:
    """Turn derived classes into labels of their own, which outlast the hiding of their children."""
    if not classes.any():
        return
    completion, derived = completion_of(data), data.derived()
    matrices = {matrix: read_given(data, matrix) for matrix in stored_matrices(data)}
    for labels in matrices.values():
        whole = inferred(labels.values, data.hierarchy(), derived, completion)
        taken = (whole != labels.values).within(classes=classes)
        labels.values = LabelMatrix.cellwise(np.where, taken, whole, labels.values)
    mark_lost(matrices["labels"], matrices["truth"].values, data.split() != TEST, classes)
    once = data.never_assigned() & ~derived | classes
    data.put("hierarchy/once_derived", [data.classes[column] for column in np.flatnonzero(once)])
    data.put("hierarchy/derived", derived & ~classes)
    for matrix, labels in matrices.items():
        store_inferred(data, matrix, labels, completion)
