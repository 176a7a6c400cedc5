"""Choosing the validation and test rows, and K-shot training sets."""

import logging

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmlc_cli.data.amendments import keep_for_grading
from hmlc_cli.data.closure import closed_upward, own_classes
from hmlc_cli.data.codes import POSITIVE, SPLIT_NAMES, TEST, TRAIN, UNKNOWN, VAL
from hmlc_cli.data.copies import copies_in, joined
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.folds import draw_parts
from hmlc_cli.data.labels import editing_labels, read_given
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.matrices import LabelMatrix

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
    shares = {code: share for code, share in ((VAL, val), (TEST, test)) if share is not None}
    if wrong := [share for share in shares.values() if not 0 <= share < 1]:
        raise HmlcError(f"a fraction of the rows must be at least 0 and below 1, not {wrong[0]}")
    was_test, own = data.split() == TEST, own_classes(data.hierarchy(), data.derived())
    with editing_labels(data) as given:
        # A cell that learners could not see before stays hidden, even if its row passes through the test set.
        truth = read_given(data, "truth").values
        given.mark_lost(truth, ~was_test, own)
        hidden = given.hidden
        if was_test.any():
            restored = truth.filled(hidden, UNKNOWN).fill_rows(~was_test, UNKNOWN)
            others = given.values.fill_rows(was_test, UNKNOWN)
            given.values = LabelMatrix.cellwise(np.maximum, restored, others)
        labelled = (given.values != UNKNOWN).any_in(own) | hidden.any_in()
        split = _draw_split(data, given.values, labelled, shares, seed, groups)
        # Where the test rows were set aside first, `mask` and `--shots` passed them by.
        if was_test.any() and hidden.count() and not hidden.any_in()[was_test].any():
            given.hide((given.values != UNKNOWN).within(was_test, own))
            log.info("the former test rows' labels stay hidden too; to train on them, split before hiding")
        given.values = given.values.fill_rows(split == TEST, UNKNOWN)
        data.set_codes("split", split)
    keep_for_grading(data)
    log.info("%d training, %d validation and %d test rows", *np.bincount(split, minlength=3))


def _draw_split(
    data: DataFile,
    labels: LabelMatrix,
    labelled: NDArray[np.bool_],
    shares: dict[int, float],
    seed: int,
    groups: ArrayLike | None,
) -> NDArray[np.uint8]:
    """The file's split, with the parts that have `shares` drawn again from the labelled rows."""
    split, together = np.where(np.isin(data.split(), list(shares)), TRAIN, data.split()), copies_in(data)
    if copied := np.count_nonzero(np.bincount(together)[together] > 1):
        log.info("%s have a copy, and stay with it", counted(copied, "row"))
    if groups is not None:
        _check_straddling(data, groups := np.asarray(groups).reshape(data.n_rows), split)
        together = joined(together, groups)
    free = ~np.isin(together, together[split != TRAIN])  # a copy of a row that stays is not drawn
    pool = np.flatnonzero(free & labelled)
    sizes = [max(round(share * int(labelled.sum())), 1) if share else 0 for share in shares.values()]
    if sum(sizes) >= len(pool):
        raise HmlcError(
            f"{data.name}: setting {counted(sum(sizes), 'row')} aside leaves none of the {len(pool):,} "
            "labelled rows for training; lower --test or --val"
        )
    positives = closed_upward(labels[pool], data.hierarchy(), data.derived()) == POSITIVE
    random, side = np.random.default_rng(seed), np.full(data.n_rows, TRAIN, np.uint8)
    parts = draw_parts(positives, [len(pool) - sum(sizes), *sizes], random, together[pool])
    side[together[pool]] = np.array([TRAIN, *shares])[parts]
    return np.where(free, side[together], split)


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
    random, kept, short = np.random.default_rng(seed), np.zeros(data.n_rows, dtype=bool), []
    by_class = data.visible_labels().positives().tocsc()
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
    with editing_labels(data) as given:
        given.hide((data.label_matrix() != UNKNOWN).within(~kept))
    log.info("kept the labels of %s", counted(int(kept.sum()), "training row"))
