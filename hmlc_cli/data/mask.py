"""Hiding training labels at random."""

import logging
from typing import Literal

import numpy as np

from hmlc_cli.data.codes import TRAIN, UNKNOWN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.labels import BLOCK_ROWS, completion_of, keep_truth, read_given, store_inferred
from hmlc_cli.errors import HmlcError, counted

log = logging.getLogger(__name__)


def mask_labels(
    data: DataFile,
    missing: float,
    among: Literal["leaves", "all"] = "leaves",
    unit: Literal["cells", "rows"] = "cells",
    seed: int = 0,
) -> None:
    """Hide a share of the training rows' known cells: each independently, or in that share of the rows."""
    if not 0 <= missing <= 1:
        raise HmlcError(f"the share to hide must be between 0 and 1, not {missing}")
    keep_truth(data)
    completion = completion_of(data)
    given = read_given(data, "labels")
    chosen = (data.labels() if among == "all" else given.values) != UNKNOWN
    chosen[data.split() != TRAIN] = False
    if among == "leaves":
        chosen[:, ~data.hierarchy().is_leaf] = False
    candidates = np.count_nonzero(chosen)
    random = np.random.default_rng(seed)
    if unit == "rows":
        rows = random.permutation(np.flatnonzero(chosen.any(axis=1)))
        chosen[rows[round(missing * len(rows)) :]] = False
    else:
        for start in range(0, data.n_rows, BLOCK_ROWS):
            block = chosen[start : start + BLOCK_ROWS]
            block &= random.random(block.shape) < missing
    log.info("hid %s of %s", f"{np.count_nonzero(chosen):,}", counted(candidates, "known training cell"))
    given.hide(chosen)
    store_inferred(data, "labels", given, completion)
