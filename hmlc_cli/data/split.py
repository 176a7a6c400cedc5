"""Choosing the validation and test rows, and K-shot training sets."""

import logging

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmlc_cli.data.amendments import keep_for_grading
from hmlc_cli.data.codes import HIDDEN, POSITIVE, SPLIT_NAMES, TEST, TRAIN, UNKNOWN, VAL
from hmlc_cli.data.copies import copies_in, joined
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.folds import draw_parts
from hmlc_cli.data.inference import inferred
from hmlc_cli.data.labels import completion_of, keep_truth, mark_lost, own_classes, read_given, store_inferred
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.matrices import CellMatrix, LabelMatrix

log = logging.getLogger(__name__)


def split_rows(
    data: DataFile,
    test: float | None = None,
    val: float | None = None,
    seed: int = 0,
    groups: ArrayLike | None = None,
) -> None:
    """Draw test and validation rows, as fractions of all labelled rows; None keeps those rows as they are.

    `groups` names a group for each row. A group goes to one part, and so do the copies of a row.
    """
    keep_truth(data)
    completion = completion_of(data)
    split = data.split().copy()
    given = read_given(data, "labels")
    truth = read_given(data, "truth").values
    # A cell that learners could not see before stays hidden, even if its row passes through the test set.
    hierarchy, derived, was_test = data.hierarchy(), data.derived(), split == TEST
    own = own_classes(hierarchy, derived)
    mark_lost(given, truth, ~was_test, own)
    hidden = given.origin == HIDDEN
    if was_test.any():
        restored = truth.filled(hidden, UNKNOWN).fill_rows(~was_test, UNKNOWN)
        given.values = LabelMatrix.cellwise(np.maximum, restored, given.values.fill_rows(was_test, UNKNOWN))

    labelled = (given.values != UNKNOWN).any_in(own) | hidden.any_in()
    asked = {code: share for code, share in ((VAL, val), (TEST, test)) if share is not None}
    split[np.isin(split, list(asked))] = TRAIN
    together = copies_in(data)
    if copied := np.count_nonzero(np.bincount(together)[together] > 1):
        log.info("%s have a copy, and stay with it", counted(copied, "row"))
    if groups is not None:
        _check_straddling(data, groups := np.asarray(groups).reshape(data.n_rows), split)
        together = joined(together, groups)
    free = ~np.isin(together, together[split != TRAIN])  # a copy of a row that stays is not drawn
    pool = np.flatnonzero(free & labelled)
    sizes = [_size(share, int(labelled.sum())) for share in asked.values()]
    if sum(sizes) >= len(pool):
        raise HmlcError(
            f"{data.name}: setting {counted(sum(sizes), 'row')} aside leaves none of the {len(pool):,} "
            "labelled rows for training; lower --test or --val"
        )
    positives = inferred(given.values[pool], hierarchy, derived, "up") == POSITIVE
    parts = draw_parts(
        positives, [len(pool) - sum(sizes), *sizes], np.random.default_rng(seed), together[pool]
    )
    side = np.full(data.n_rows, TRAIN, np.uint8)
    side[together[pool]] = np.array([TRAIN, *asked])[parts]
    split = np.where(free, side[together], split)

    # Where the test rows were set aside first, `mask` and `--shots` passed them by.
    if was_test.any() and hidden.count() and not hidden.any_in()[was_test].any():
        given.hide((given.values != UNKNOWN).within(was_test, own))
        log.info("the former test rows' labels stay hidden too; to train on them, split before hiding any")
    given.values = given.values.fill_rows(split == TEST, UNKNOWN)
    data.set_codes("split", split)
    store_inferred(data, "labels", given, completion)
    keep_for_grading(data)
    log.info("%d training, %d validation and %d test rows", *np.bincount(split, minlength=3))


def _check_straddling(data: DataFile, groups: NDArray, split: NDArray) -> None:
    """Refuse groups that have rows both in a part that stays and elsewhere."""
    for code in np.setdiff1d(split, TRAIN).tolist():
        if len(shared := np.intersect1d(groups[split == code], groups[split != code])):
            rows = listing(data.ids[row] for row in np.flatnonzero(groups == shared[0]))
            raise HmlcError(
                f"{data.name}: its {SPLIT_NAMES[code]} rows share {counted(len(shared), 'group')} with "
                f"other rows, such as that of {rows}; draw them again too, with --{SPLIT_NAMES[code]}"
            )


def keep_shots(data: DataFile, shots: int, seed: int = 0) -> None:
    """Keep the labels of `shots` positive training rows per leaf class, and hide those of all other rows."""
    if shots < 1:
        raise HmlcError(f"the number of shots must be at least 1, not {shots}")
    keep_truth(data)
    completion = completion_of(data)
    kept = _draw_shots(data, data.visible_labels() == POSITIVE, shots, seed)
    given = read_given(data, "labels")
    given.hide((data.label_matrix() != UNKNOWN).within(~kept))
    store_inferred(data, "labels", given, completion)
    log.info("kept the labels of %s", counted(int(kept.sum()), "training row"))


def _draw_shots(data: DataFile, positives: CellMatrix, shots: int, seed: int) -> NDArray[np.bool_]:
    random = np.random.default_rng(seed)
    kept = np.zeros(data.n_rows, dtype=bool)
    short, by_class = [], positives.as_csr().tocsc()
    for leaf in np.flatnonzero(data.hierarchy().is_leaf):
        # The order does not depend on `shots`, so a larger draw contains a smaller one.
        rows = random.permutation(by_class.indices[by_class.indptr[leaf] : by_class.indptr[leaf + 1]])
        kept[rows[:shots]] = True
        if len(rows) < shots:
            short.append(data.classes[leaf])
    if not kept.any():
        raise HmlcError(f"{data.name}: no training row has a positive leaf label to draw shots from")
    if short:
        log.info("fewer than %s to draw for %s", counted(shots, "positive training row"), listing(short))
    return kept


def _size(share: float, rows: int) -> int:
    if not 0 <= share < 1:
        raise HmlcError(f"a fraction of the rows must be at least 0 and below 1, not {share}")
    return max(round(share * rows), 1) if share else 0
