"""Hiding training labels at random."""

import logging
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import POSITIVE, TRAIN, UNKNOWN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.implied import any_below, has_implied_ancestors
from hmlc_cli.data.labels import BLOCK_ROWS, completion_of, keep_truth, read_given, store_inferred
from hmlc_cli.errors import HmlcError, check_choice, counted
from hmlc_cli.hierarchy.dag import Hierarchy

log = logging.getLogger(__name__)

Among = Literal["leaves", "all"]
Unit = Literal["cells", "rows"]


def mask_labels(
    data: DataFile,
    missing: float,
    among: Among = "leaves",
    unit: Unit = "cells",
    seed: int = 0,
) -> None:
    """Hide a share of the training rows' known cells: each independently, or in that share of the rows."""
    if not 0 <= missing <= 1:
        raise HmlcError(f"the share to hide must be between 0 and 1, not {missing}")
    check_choice("among", among, Among)
    check_choice("unit", unit, Unit)
    keep_truth(data)
    completion = completion_of(data)
    given = read_given(data, "labels")
    chosen = (data.labels() if among == "all" else given.values) != UNKNOWN
    chosen[data.split() != TRAIN] = False
    if among == "leaves":
        chosen[:, ~data.hierarchy().is_leaf] = False
    candidates = int(np.count_nonzero(chosen))
    random = np.random.default_rng(seed)
    if unit == "rows":
        rows = random.permutation(np.flatnonzero(chosen.any(axis=1)))
        chosen[rows[round(missing * len(rows)) :]] = False
    else:
        for start in range(0, data.n_rows, BLOCK_ROWS):
            block = chosen[start : start + BLOCK_ROWS]
            block &= random.random(block.shape) < missing
    log.info("hid %s of %s", f"{np.count_nonzero(chosen):,}", counted(candidates, "known training cell"))
    if has_implied_ancestors(data):
        count = _add_telling_ancestors(chosen, given.values, data.hierarchy())
        log.info("hid %s of the classes above them, which followed from those", counted(count, "cell"))
    given.hide(chosen)
    store_inferred(data, "labels", given, completion)


def _add_telling_ancestors(hidden: NDArray[np.bool_], labels: NDArray[np.int8], hierarchy: Hierarchy) -> int:
    """Add to `hidden` the ancestors whose value rests on a hidden cell, and count them.

    An ancestor stays if a visible positive implies it, or if it is a row's most specific label.
    """
    count = 0
    for start in range(0, len(labels), BLOCK_ROWS):
        values, block = labels[start : start + BLOCK_ROWS], hidden[start : start + BLOCK_ROWS]
        positive = values == POSITIVE
        named = positive & ~any_below(positive, hierarchy)
        stays = named | any_below(named & ~block, hierarchy)
        telling = any_below(block, hierarchy) & ~stays & ~block & (values != UNKNOWN)
        block |= telling
        count += int(np.count_nonzero(telling))
    return count
