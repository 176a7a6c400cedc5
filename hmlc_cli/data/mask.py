"""Hiding training labels: at random, below some level, or all but a few positives."""

import logging
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.closure import (
    closed_upward,
    has_implied_ancestors,
    inferred,
    raised_mask,
    specific_cells,
)
from hmlc_cli.data.codes import NEGATIVE, POSITIVE, TEST, TRAIN, UNKNOWN
from hmlc_cli.data.datafile import ORIGIN_OF, DataFile
from hmlc_cli.data.labels import completion_of, editing_labels, keep_truth, read_given, store_inferred
from hmlc_cli.errors import HmlcError, check_choice, counted
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import CellMatrix, LabelMatrix
from hmlc_cli.matrices.csr import only_cells

log = logging.getLogger(__name__)

Among = Literal["leaves", "all"]
Unit = Literal["cells", "rows", "positives"]


def mask_labels(
    data: DataFile, missing: float, among: Among = "leaves", unit: Unit = "cells", seed: int = 0
) -> None:
    """Hide a share of the training rows' known cells: each independently, or in that share of the rows.

    The unit "positives" hides that share of the positives and every negative, which leaves a list of tags.
    """
    _check_share(missing)
    check_choice("among", among, Among)
    check_choice("unit", unit, Unit)
    classes, random = data.hierarchy().is_leaf | (among == "all"), np.random.default_rng(seed)
    with editing_labels(data) as given:
        labels = data.label_matrix() if among == "all" else given.values
        labels = labels.fill_rows(data.split() != TRAIN, UNKNOWN)
        known = labels != UNKNOWN
        if unit == "rows":
            rows = _draw_rows(known.any_in(classes), missing, random)
            chosen = _known_within(labels, rows, classes, data.derived())
        elif unit == "positives":
            chosen = _draw_cells(labels == POSITIVE, classes, missing, random) | (labels == NEGATIVE)
        elif not labels.is_large:  # every cell has its own draw, so a second mask with one seed hides no more
            draws = [random.random(block.shape) < missing for _, block in labels.blocks(dense=True)]
            chosen = CellMatrix(known.dense() & classes & np.vstack(draws or [classes]))
        elif missing == 0 or (labels.absent == UNKNOWN).all():
            chosen = _draw_cells(known, classes, missing, random)
        else:  # to keep the negatives would give the hidden positives away, as the only unknown cells
            raise HmlcError(
                f"{data.n_rows:,} x {data.n_classes:,} cells are too many to hide negatives one by one\n"
                "--unit rows hides whole rows, and --unit positives some positives with every negative"
            )
        candidates = counted(int(known.count(axis=0)[classes].sum()), "known training cell")
        log.info("hid %s of %s", f"{chosen.count(axis=0)[classes].sum():,}", candidates)
        if has_implied_ancestors(data):
            above = _telling_ancestors(chosen, given.values, data.hierarchy()).within(classes=~data.derived())
            chosen |= above
            log.info("hid %s of the classes above them, which followed", counted(above.count(), "cell"))
        given.hide(chosen)


def coarsen_labels(data: DataFile, share: float, level: int = 1, seed: int = 0) -> None:
    """In a share of the labelled training rows, hide every class deeper than `level`. Roots are level 1."""
    _check_share(share)
    hierarchy = data.hierarchy()
    deep = hierarchy.levels > level
    if level < 1 or not deep.any():
        depth = int(hierarchy.levels.max(initial=1))
        remedy = f"give --to-level from 1 to {depth - 1}" if depth > 1 else "give --hierarchy"
        raise HmlcError(f"{data.name} has {counted(depth, 'level')}, so cannot be cut at {level}; {remedy}")
    labelled = (data.split() == TRAIN) & data.label_matrix().labelled()
    rows = _draw_rows(labelled, share, np.random.default_rng(seed))
    cut = (deep @ hierarchy.parent_matrix) & ~deep & rows.any()
    _make_given(data, cut & data.derived())
    with editing_labels(data) as given:
        implied = (closed_upward(given.values, hierarchy, data.derived()) == POSITIVE).within(rows, cut)
        given.values, given.hidden = given.values.filled(implied, POSITIVE), given.hidden & ~implied
        given.hide(_known_within(data.label_matrix(), rows, deep, data.derived()))
    log.info("cut %s of %s at level %d", f"{rows.sum():,}", counted(labelled.sum(), "training row"), level)


def keep_positives(data: DataFile, count: int, seed: int = 0) -> None:
    """Leave each training row `count` of its positive leaves, drawn at random, and hide all else in it."""
    if count < 1:
        raise HmlcError(f"the number of positives to keep must be at least 1, not {count}")
    training = data.split() == TRAIN
    with editing_labels(data) as given:
        leaves = (given.values == POSITIVE).within(training, data.hierarchy().is_leaf)
        rows, classes = leaves.as_csr().nonzero()
        order = np.lexsort((np.random.default_rng(seed).random(len(rows)), rows))
        drawn = order[np.arange(len(rows)) - np.searchsorted(rows, rows) < count]
        kept = CellMatrix.marking(rows[drawn], classes[drawn], given.values.shape)
        given.hide((data.label_matrix() != UNKNOWN).within(training) & ~kept)
    log.info("kept %s of %s, and hid all else", f"{len(drawn):,}", counted(len(rows), "positive leaf label"))


def _check_share(share: float) -> None:
    if not 0 <= share <= 1:
        raise HmlcError(f"the share to hide must be between 0 and 1, not {share}")


def _draw_rows(among: NDArray[np.bool_], share: float, random: np.random.Generator) -> NDArray[np.bool_]:
    rows = random.permutation(np.flatnonzero(among))
    return np.isin(np.arange(len(among)), rows[: round(share * len(rows))])


def _draw_cells(cells: CellMatrix, classes: NDArray, share: float, random: np.random.Generator) -> CellMatrix:
    listed = cells.cells_of(True) if cells.is_large else cells.as_csr()
    return CellMatrix.of(only_cells(listed, classes[listed.indices] & (random.random(listed.nnz) < share)))


def _known_within(labels: LabelMatrix, rows: NDArray, classes: NDArray, derived: NDArray) -> CellMatrix:
    """The known cells of some rows and classes, to be hidden. The derived classes will follow anyway."""
    return (labels != UNKNOWN).within(rows, classes | derived if labels.is_large else classes, exact=True)


def _telling_ancestors(hidden: CellMatrix, labels: LabelMatrix, hierarchy: Hierarchy) -> CellMatrix:
    """The known ancestors, not yet hidden, whose value rests on a hidden cell.

    An ancestor stays if a visible positive implies it, or if it is a row's most specific label.
    """
    stays = raised_mask(CellMatrix.of(specific_cells(labels.positives(), hierarchy)) & ~hidden, hierarchy)
    return raised_mask(hidden, hierarchy) & ~(hidden | stays | (labels == UNKNOWN))


def _make_given(data: DataFile, classes: NDArray[np.bool_]) -> None:
    """Turn derived classes into labels of their own, which outlast the hiding of their children."""
    if not classes.any():
        return
    keep_truth(data)
    completion, derived = completion_of(data), data.derived()
    given = {path: read_given(data, path) for path in ORIGIN_OF}
    for labels in given.values():
        whole = inferred(labels.values, data.hierarchy(), derived, completion)
        taken = (whole != labels.values).within(classes=classes)
        labels.values = LabelMatrix.cellwise(np.where, taken, whole, labels.values)
    given["labels"].mark_lost(given["truth"].values, data.split() != TEST, classes)
    once = data.never_assigned() & ~derived | classes
    data.put("hierarchy/once_derived", [data.classes[column] for column in np.flatnonzero(once)])
    data.put("hierarchy/derived", derived & ~classes)
    for path, labels in given.items():
        store_inferred(data, path, labels, completion)
