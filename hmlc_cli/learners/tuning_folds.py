"""Known cells set aside to judge settings by, in the pattern of the cells that are to be filled."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.closure import closed_upward
from hmlc_cli.data.codes import NEGATIVE, POSITIVE, TEST, UNKNOWN, VAL
from hmlc_cli.data.folds import draw_folds
from hmlc_cli.data.presumed import presumed_share
from hmlc_cli.data.provenance import FITTED
from hmlc_cli.learners.baselines.own_labels import OwnLabels
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.matrices import LabelMatrix
from hmlc_cli.matrices.cell_matrix import MOST_DENSE_CELLS

FOLDS = 5
ENOUGH_ROWS = 800  # no further fold is run once this many rows have been held out
MOST_JUDGED_ROWS = 5000
FEWEST_ROWS = 10


@dataclass
class Fold:
    given: LabelMatrix  # all that may be fitted
    rows: NDArray[np.intp]
    answers: LabelMatrix  # for `rows`; unknown in the cells that are not judged


def make_folds(training: TrainingSet, seed: int, with_prior: bool = True) -> tuple[list[Fold], str]:
    """Folds whose labels no prior has seen, and the reason in case there are none."""
    prior, ids = training.prior, training.inputs.ids
    if not (prior and (prior.provenance is None or (seen := prior.provenance.rows(ids, FITTED)).any())):
        return _folds(training, seed, False, with_prior), "there are too few known labels to hold any out"
    usable = prior.provenance is None or not seen[training.split == VAL].any()
    obstacle = f"only labelled validation rows can judge {prior.name}, if it was fitted without --refit"
    return _folds(training, seed, True, with_prior) if usable else [], obstacle


def _fold_of_large(training: TrainingSet, seed: int, validation_only: bool) -> list[Fold]:
    """Validation rows if there are any, else others: as many as can be judged densely."""
    whole = training.with_validation()
    checked = whole.validation_rows
    pool = checked if len(checked) or validation_only else np.flatnonzero(whole.set_aside(seed))
    most = min(MOST_DENSE_CELLS // whole.shape[1], MOST_JUDGED_ROWS)
    rows, groups = np.sort(np.random.default_rng(seed).permutation(pool)[:most]), whole.groups()
    given = training.matrix.fill_rows(np.isin(groups, groups[rows]), UNKNOWN)
    return [Fold(given, rows, whole.matrix[rows])] if len(rows) else []


def _folds(training: TrainingSet, seed: int, validation_only: bool, with_prior: bool) -> list[Fold]:
    """The validation rows if they have labels, then, unless those are enough, folds of the known cells.

    A parent's negatives may hide an unknown positive descendant. A prior that finds those would be marked
    down, so `with_prior` judges only the classes that are free of them (see `OwnLabels.settled`). The graph
    alone is tuned better with the given parents judged too. The list is empty where there is too little to
    hold out.
    """
    if training.is_large:
        return _fold_of_large(training, seed, validation_only)
    random = np.random.default_rng(seed)
    given = training.with_validation().given()
    labelled = np.flatnonzero(given.max(axis=1) != UNKNOWN)
    own = OwnLabels(given[labelled], training.hierarchy, training.derived)
    answers = np.where(own.settled(), own.values, np.int8(UNKNOWN))
    if not (with_prior or training.implied):
        answers = np.where(
            own.derived, answers, closed_upward(LabelMatrix(own.values), own.hierarchy).dense()
        )
    validation = training.split[labelled] == VAL

    def fold(held: NDArray[np.bool_], judged: NDArray[np.int8]) -> Fold:
        """Hide some cells of the labelled rows."""
        remaining = given.copy()
        remaining[labelled] = np.where(held, UNKNOWN, given[labelled])
        rows = np.sort(random.permutation(np.flatnonzero(judged.max(axis=1) != UNKNOWN))[:MOST_JUDGED_ROWS])
        return Fold(LabelMatrix(remaining), labelled[rows], LabelMatrix(judged[rows]))

    def row_fold(rows: NDArray[np.bool_]) -> Fold:
        return fold(rows[:, None], np.where(rows[:, None], answers, np.int8(UNKNOWN)))

    def cell_fold(held: NDArray[np.bool_]) -> Fold:
        judged = held | ((given[labelled] == UNKNOWN) & (answers == NEGATIVE))  # the presumed negatives
        return fold(held, np.where(judged, answers, np.int8(UNKNOWN)))

    folds = [row_fold(validation)] if validation.any() else []
    if validation_only or (folds and not training.refit):
        return _usable(folds)
    pool, groups = np.flatnonzero(~validation), np.unique(training.groups()[labelled], return_inverse=True)[1]
    if len(np.unique(groups[pool])) < FEWEST_ROWS:
        return _usable(folds)
    if _fills_whole_rows(training.split, given, labelled, own):
        part = np.full(len(labelled), -1)
        part[pool] = draw_folds(LabelMatrix(np.maximum(answers[pool], NEGATIVE)), FOLDS, seed, groups[pool])
        candidates = (row_fold(part == number) for number in range(FOLDS))
    else:
        part = random.integers(FOLDS, size=answers.shape, dtype=np.uint8)[groups]  # alike in copies
        hideable = (given[labelled] != UNKNOWN) & own.partial
        folds, candidates = [], (cell_fold(hideable & (part == number)) for number in range(FOLDS))
    while sum(len(done.rows) for done in folds) < ENOUGH_ROWS:
        if (following := next(candidates, None)) is None:
            break
        folds.append(following)
    return _usable(folds)


def _usable(folds: list[Fold]) -> list[Fold]:
    return [fold for fold in folds if (fold.answers == POSITIVE).count() and (fold.given == POSITIVE).count()]


def _fills_whole_rows(split: NDArray, given: NDArray[np.int8], labelled: NDArray, own: OwnLabels) -> bool:
    scattered = int((given[labelled][:, own.partial] == UNKNOWN).sum())
    in_empty_rows = (len(given) - len(labelled)) * int((~own.derived).sum())
    tags = presumed_share(given, own.hierarchy) > 0.5
    return in_empty_rows >= scattered or (bool((split == TEST).any()) and not tags)
