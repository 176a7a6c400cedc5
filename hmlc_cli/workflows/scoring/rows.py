"""Which rows and cells are graded: never, unless asked, the labels that the scores were fitted on."""

from __future__ import annotations

import logging
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import OVER_UNKNOWN, SPLIT_NAMES, TEST, UNKNOWN, VAL
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.provenance import FITTED, Provenance, Use, behind_hierarchy
from hmlc_cli.data.sparse import Matrix, SparseMatrix, cellwise, count, dense
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.matching import match, unmatched
from hmlc_cli.workflows.scoring.gather import taken, unpredicted
from hmlc_cli.workflows.scoring.naming import Side
from hmlc_cli.workflows.scoring.settings import Settings
from hmlc_cli.workflows.scoring.spelling import Speller

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RowPlan:
    """The graded rows, as positions in each file."""

    in_truth: NDArray[np.intp]
    in_predictions: NDArray[np.intp]  # -1 where the row ranks everything last
    split_name: str
    hidden: Matrix | None  # graded rows x classes, if only the hidden cells are graded
    counts: dict[str, int]


def plan_rows(
    predictions: Side, truth: Side, classes: list[str], speller: Speller, settings: Settings
) -> RowPlan:
    """The test rows; with none, the hidden cells; with neither, every row that has some truth."""
    found = match(truth.ids, predictions.ids)
    if predictions.ids and (found < 0).all():
        raise HmlcError(
            f"{predictions.matrix.source} ({listing(predictions.ids, 3)}) and {truth.matrix.source} "
            f"({listing(truth.ids, 3)}) have no id in common; spell them alike, or choose with --id-column"
        )
    values = truth.matrix.values
    known = values.max(axis=1, initial=UNKNOWN) > UNKNOWN
    in_split = _Splits(predictions, truth, found)

    split_name, cells = settings.rows, settings.cells
    if split_name is None and cells != "hidden" and (in_split.surely(TEST) & known).any():
        split_name = "test"
    hidden = None
    if cells == "hidden" or (cells is None and split_name is None):
        hidden = _hidden_cells(predictions, truth, found, classes, speller)
        if hidden is None and cells == "hidden":
            raise HmlcError("--cells hidden: no cell is hidden; run `hmlc mask` first, or drop the flag")
    if split_name is None and hidden is None and cells is None and in_split.surely(TEST).any():
        raise HmlcError(
            f"{truth.matrix.source} has no truth for its test rows; give it with --truth FILE, "
            "or choose other rows with --rows"
        )

    chosen = np.ones(len(found), dtype=bool)
    if split_name not in (None, "all"):
        chosen = in_split.maybe(SPLIT_NAMES.index(split_name))
    if hidden is not None:
        chosen &= count(hidden, axis=1) > 0
    rows = np.flatnonzero(chosen & known)
    if not len(rows):
        what = f"{split_name} row" if split_name not in (None, "all") else "row"
        cell = "a known label" if hidden is None else "a hidden cell"
        raise HmlcError(
            f"{truth.matrix.source} has no {what} with {cell}; "
            "choose other rows with --rows, or make a split with `hmlc split`"
        )

    positions = found[rows]
    positions[unpredicted(predictions.matrix, positions)] = -1
    extra = unmatched(found, len(predictions.ids))
    counts = {
        "missing_rows": int((positions < 0).sum()),
        "extra_rows": len(extra),
        "rows_without_truth": int((chosen & ~known).sum()),
    }
    _report(predictions, [truth.ids[row] for row in rows[positions < 0]], extra, len(rows), settings)
    if settings.on_missing == "skip":
        rows, positions = rows[positions >= 0], positions[positions >= 0]
    return RowPlan(rows, positions, split_name or "all", None if hidden is None else hidden[rows], counts)


def check_fitted(
    predictions: Side, plan: RowPlan, truth: Matrix, classes: list[str], speller: Speller, settings: Settings
) -> int:
    """Count the graded labels that the scores were fitted on, and refuse them unless --rows asks.

    Grading those measures memory, not skill.
    """
    data = predictions.data
    if data and (shaped := behind_hierarchy(data)[plan.in_predictions[plan.in_predictions >= 0]].sum()):
        log.warning(
            "the hierarchy of %s was built with the labels of %s; build it after split and mask",
            *(data.name, counted(shaped, "graded row")),
        )
    if data is None or not (record := Provenance.of(data, "scores")):
        return 0
    ours = match(classes, speller(data.classes))
    names = [data.classes[c] if c >= 0 else name for name, c in zip(classes, ours.tolist(), strict=True)]
    scored = np.flatnonzero(plan.in_predictions >= 0)
    ids = [data.ids[row] for row in plan.in_predictions[scored].tolist()]

    def seen(*uses: Use) -> int:
        return record.overlap(
            ids, names, lambda rows: cellwise(lambda t: t != UNKNOWN, truth[scored[rows]]), uses
        )

    fitted = seen(*FITTED)
    if not (total := fitted or seen("tuned")):
        return 0
    how = f"{'fitted' if fitted else 'tuned'} on {'up to ' if fitted and seen('presumed') else ''}{total:,}"
    fault = f"the scores in {predictions.matrix.source} were {how} of the graded labels"
    if settings.rows is not None:
        level = logging.WARNING if fitted or settings.rows != "val" else logging.INFO
        log.log(level, "%s, so the figures overstate how well they generalise", fault)
        return fitted
    remedy = "hold some out first with `hmlc split` or `hmlc mask`, or use `hmlc cross-validate`"
    if Provenance.of(data, "features").withheld(data):
        remedy = (
            "its /features come from a model that saw them: train that after `hmlc split` and `hmlc mask`"
        )
    elif record.withheld(data, (*FITTED, "tuned")):
        remedy = "fit the model again on this file, after `hmlc split` and `hmlc mask`"
    elif (data.split() == VAL).any() and "val" not in record.splits(data):
        remedy = "grade the validation rows with --rows val"
    raise HmlcError(f"{fault}\n{remedy}, or insist with --rows all")


class _Splits:
    """Each truth row's split: the truth's own, or else that of the same id among the predictions."""

    def __init__(self, predictions: Side, truth: Side, found: NDArray[np.intp]) -> None:
        self.codes = np.zeros(len(found), dtype=np.int8)
        if truth.matrix.split is not None and truth.matrix.split.any():
            self.codes[:] = truth.matrix.split
        elif predictions.matrix.split is not None and predictions.matrix.split.any():
            self.codes[:] = np.where(found >= 0, predictions.matrix.split.astype(np.int8)[found], -1)

    def surely(self, code: int) -> NDArray[np.bool_]:
        return self.codes == code

    def maybe(self, code: int) -> NDArray[np.bool_]:
        """With the rows that the predictions lack, which must not vanish unreported."""
        return (self.codes == code) | (self.codes < 0)


def _hidden_cells(
    predictions: Side, truth: Side, found: NDArray[np.intp], classes: list[str], speller: Speller
) -> Matrix | None:
    for data, rows in ((truth.data, np.arange(len(found))), (predictions.data, found)):
        if data is not None and data.has("origin"):
            columns = match(classes, speller(data.classes))
            hidden = taken(data.hidden(), rows, columns, False)
            if isinstance(hidden, SparseMatrix) and (columns < 0).any() and hidden.absent.any():
                hidden = dense(hidden, f"matching the hidden cells of {data.name}") & (columns >= 0)
            if count(hidden):
                _note_implied(data)
                return hidden
    return None


def _note_implied(data: DataFile) -> None:
    def refilled(origin: NDArray, truth: NDArray, truth_origin: NDArray) -> NDArray[np.bool_]:
        return (origin == OVER_UNKNOWN) & (truth != UNKNOWN) & (truth_origin != OVER_UNKNOWN)

    if data.has("truth"):
        cells = cellwise(refilled, *map(data.matrix, ("origin", "truth", "truth_origin")))
        if implied := int(count(cells, axis=0)[~data.derived()].sum()):
            shown = counted(implied, "hidden cell")
            log.warning("%s: did not grade %s that complete-labels filled in again", data.name, shown)


def _report(
    predictions: Side, missing: list[str], extra: NDArray[np.intp], graded: int, settings: Settings
) -> None:
    source = predictions.matrix.source
    if len(extra):
        shown = listing(predictions.ids[row] for row in extra.tolist())
        log.info("%s: did not grade %s that the truth lacks: %s", source, counted(len(extra), "row"), shown)
    if not missing:
        return
    lacks = f"{source} has no scores for {len(missing):,} of the {counted(graded, 'row')} to grade"
    if len(missing) == graded and settings.on_missing != "lowest":
        raise HmlcError(f"{lacks}; predict those rows, or choose others with --rows")
    if settings.on_missing is None:
        raise HmlcError(
            f"{lacks}: {listing(missing)}\nsay what to do with --missing skip or --missing lowest"
        )
    fate = "they are skipped" if settings.on_missing == "skip" else "all their classes rank last"
    log.warning("%s (%s); %s", lacks, listing(missing), fate)
