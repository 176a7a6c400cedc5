"""Hiding training labels at random."""

import logging
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import NEGATIVE, POSITIVE, TRAIN, UNKNOWN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.implied import any_below, has_implied_ancestors
from hmlc_cli.data.inference import BLOCK_ROWS
from hmlc_cli.data.labels import completion_of, keep_truth, read_given, store_inferred
from hmlc_cli.errors import HmlcError, check_choice, counted
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import CellMatrix, LabelMatrix
from hmlc_cli.matrices.csr import only_cells

log = logging.getLogger(__name__)

Among = Literal["leaves", "all"]
Unit = Literal["cells", "rows", "positives"]


def mask_labels(
    data: DataFile,
    missing: float,
    among: Among = "leaves",
    unit: Unit = "cells",
    seed: int = 0,
) -> None:
    """Hide a share of the training rows' known cells: each independently, or in that share of the rows.

    The unit "positives" hides that share of the positives and every negative, which leaves a list of tags.
    """
    if not 0 <= missing <= 1:
        raise HmlcError(f"the share to hide must be between 0 and 1, not {missing}")
    check_choice("among", among, Among)
    check_choice("unit", unit, Unit)
    keep_truth(data)
    completion = completion_of(data)
    given = read_given(data, "labels")
    hierarchy = data.hierarchy()
    classes = hierarchy.is_leaf if among == "leaves" else np.ones(data.n_classes, dtype=bool)
    labels = data.label_matrix() if among == "all" else given.values
    labels = labels.fill_rows(data.split() != TRAIN, UNKNOWN)
    known, random = labels != UNKNOWN, np.random.default_rng(seed)
    if unit == "rows":
        rows = random.permutation(np.flatnonzero(known.any_in(classes)))
        chosen = known_within(labels, rows[: round(missing * len(rows))], classes, data.derived())
    elif unit == "positives":
        chosen = _draw_stored(labels == POSITIVE, classes, missing, random) | (labels == NEGATIVE)
    else:
        chosen = _draw_cells(labels, classes, missing, random)
    candidates = counted(int(known.count(axis=0)[classes].sum()), "known training cell")
    log.info("hid %s of %s", f"{chosen.count(axis=0)[classes].sum():,}", candidates)
    if has_implied_ancestors(data):
        telling = _telling_ancestors(chosen, given.values, hierarchy).within(classes=~data.derived())
        chosen |= telling
        log.info(
            "hid %s of the classes above them, which followed from those", counted(telling.count(), "cell")
        )
    given.hide(chosen)
    store_inferred(data, "labels", given, completion)


def known_within(
    labels: LabelMatrix, rows: NDArray[np.intp], classes: NDArray, derived: NDArray
) -> CellMatrix:
    """The known cells of some rows and classes, to be hidden. The derived classes will follow anyway."""
    chosen = np.isin(np.arange(len(labels)), rows)
    return (labels != UNKNOWN).within(chosen, classes | derived if labels.is_large else classes, exact=True)


def _draw_cells(
    labels: LabelMatrix, classes: NDArray, share: float, random: np.random.Generator
) -> CellMatrix:
    """Each known cell with the same chance."""
    if labels.is_large and (share == 0 or (labels.absent == UNKNOWN).all()):
        return _draw_stored(labels != UNKNOWN, classes, share, random)
    if (
        labels.is_large
    ):  # to keep the negatives would give the hidden positives away, as the only unknown cells
        n, m = labels.shape
        raise HmlcError(
            f"{n:,} x {m:,} cells are too many to hide negatives one by one\n"
            "--unit rows hides whole rows, and --unit positives a share of the positives with every negative"
        )
    chosen = (labels.dense() != UNKNOWN) & classes
    for start in range(0, len(chosen), BLOCK_ROWS):
        block = chosen[start : start + BLOCK_ROWS]
        block &= random.random(block.shape) < share
    return CellMatrix(chosen)


def _draw_stored(
    cells: CellMatrix, classes: NDArray, share: float, random: np.random.Generator
) -> CellMatrix:
    listed = cells.cells_of(True) if cells.is_large else cells.as_csr()
    drawn = classes[listed.indices] & (random.random(listed.nnz) < share)
    return CellMatrix.of(only_cells(listed, drawn), False)


def _telling_ancestors(hidden: CellMatrix, labels: LabelMatrix, hierarchy: Hierarchy) -> CellMatrix:
    """The known ancestors, not yet hidden, whose value rests on a hidden cell.

    An ancestor stays if a visible positive implies it, or if it is a row's most specific label.
    """
    positive = labels == POSITIVE
    named = positive & ~any_below(positive, hierarchy)
    implied = any_below(named & ~hidden, hierarchy)
    return any_below(hidden, hierarchy) & ~(hidden | named | implied | (labels == UNKNOWN))
