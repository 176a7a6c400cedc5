"""Which rows and cells are graded: never, unless asked, the labels that the scores were fitted on."""

from __future__ import annotations

import logging
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import HIDDEN, OVER_UNKNOWN, SPLIT_NAMES, TEST
from hmlc_cli.data.provenance import FITTED, Provenance, Use, behind_hierarchy
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.matching import match, unmatched
from hmlc_cli.matrices import UNKNOWN, CellMatrix
from hmlc_cli.workflows.scoring.classes import ClassPlan
from hmlc_cli.workflows.scoring.settings import Settings
from hmlc_cli.workflows.scoring.sides import Side

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RowPlan:
    """The graded rows, as positions in each file."""

    in_truth: NDArray[np.intp]
    in_predictions: NDArray[np.intp]  # -1 where the row ranks everything last
    split_name: str
    hidden: CellMatrix | None  # graded rows x graded classes, if only the hidden cells are graded
    counts: dict[str, int]


def plan_rows(
    predictions: Side, truth: Side, classes: ClassPlan, settings: Settings, gained: NDArray[np.bool_] | None
) -> RowPlan:
    """The rows that have `gained` a label, if that is asked; else the test rows, the hidden cells, or all."""
    found = match(truth.ids, predictions.ids)
    if predictions.ids and (found < 0).all():
        raise HmlcError(
            f"{predictions.source} ({listing(predictions.ids, 3)}) and {truth.source} "
            f"({listing(truth.ids, 3)}) have no id in common; spell them alike, or choose with --id-column"
        )
    known, split = truth.labels.labelled(), _split(predictions, truth, found)
    split_name, cells, hidden = settings.rows or (None if gained is None else "all"), settings.cells, None
    if split_name is None and cells != "hidden" and (known & (split == TEST)).any():
        split_name = "test"
    if cells == "hidden" or (cells is None and split_name is None):
        hidden = _hidden_cells(predictions, truth, found, classes)
        if hidden is None and cells == "hidden":
            raise HmlcError("--cells hidden: no cell is hidden; run `hmlc mask` first, or drop the flag")
        if hidden is None and (split == TEST).any():
            raise HmlcError(
                f"{truth.source} has no truth for its test rows; give it with --truth FILE, "
                "or choose other rows with --rows"
            )

    split_name = split_name or "all"
    chosen = np.ones(len(found), dtype=bool) if gained is None else gained.copy()
    if split_name != "all":  # with the rows that the predictions lack, which must not vanish unreported
        chosen &= (split == SPLIT_NAMES.index(split_name)) | (split < 0)
    if hidden is not None:
        chosen &= hidden.any_in()
    rows = np.flatnonzero(chosen & known)
    if not len(rows):
        raise HmlcError(
            f"{truth.source} has no {'row' if split_name == 'all' else f'{split_name} row'} with "
            f"{'a known label' if hidden is None else 'a hidden cell'}; "
            "choose other rows with --rows, or make a split with `hmlc split`"
        )

    positions = np.where(predictions.has_scores(found[rows]), found[rows], -1)
    extra = [predictions.ids[row] for row in unmatched(found, len(predictions.ids)).tolist()]
    missing = [truth.ids[row] for row in rows[positions < 0]]
    _report(predictions.source, missing, extra, len(rows), settings)
    if settings.on_missing == "skip":
        rows, positions = rows[positions >= 0], positions[positions >= 0]
    counts = {"missing_rows": len(missing), "extra_rows": len(extra)}
    counts["rows_without_truth"] = int((chosen & ~known).sum())
    return RowPlan(rows, positions, split_name, None if hidden is None else hidden[rows], counts)


def count_fitted(
    predictions: Side, rows: RowPlan, classes: ClassPlan, cells: CellMatrix, settings: Settings
) -> int:
    """Count the graded `cells` that the scores were fitted on, and refuse them unless --rows asks.

    Grading those measures memory, not skill.
    """
    data, scored = predictions.data, np.flatnonzero(rows.in_predictions >= 0)
    if data is None:
        return 0
    record, in_data = Provenance.of(data, "scores"), rows.in_predictions[scored]
    ids = [data.ids[row] for row in in_data.tolist()] if record else []
    called = dict(zip(classes.positions.tolist(), data.classes, strict=True))
    names = [called.get(node, classes.truth.names[node]) for node in classes.graded.tolist()]

    def seen(*uses: Use) -> int:
        return record.overlap(ids, names, lambda some: cells[scored[some]], uses)

    fitted = seen(*FITTED)
    if total := fitted or seen("tuned"):
        how = "tuned on" if not fitted else "fitted on up to" if seen("presumed") else "fitted on"
        fault = f"the scores in {data.name} were {how} {total:,} of the graded labels"
    elif shaped := behind_hierarchy(data)[in_data].sum():
        fault = f"the hierarchy of {data.name} was built with the labels of {counted(shaped, 'graded row')}"
    else:
        return 0
    if settings.rows is None and (total or rows.hidden is None):
        raise HmlcError(
            f"{fault}\nrun `hmlc split` or `hmlc mask` before any training, use `hmlc cross-validate`, "
            f"choose other --rows, or insist with --rows {rows.split_name}"
        )
    level = logging.INFO if settings.rows == "val" and not fitted else logging.WARNING
    log.log(level, "%s, so the figures may overstate how well they generalise", fault)
    return fitted


def _split(predictions: Side, truth: Side, found: NDArray[np.intp]) -> NDArray[np.int8]:
    """Each truth row's split: the truth's own, or else that of the same id among the predictions, or -1."""
    ours, theirs = truth.matrix.split, predictions.matrix.split
    if ours is not None and ours.any():
        return ours.astype(np.int8)
    if theirs is not None and theirs.any():
        return np.where(found >= 0, theirs.astype(np.int8)[found], np.int8(-1))
    return np.zeros(len(found), np.int8)


def _hidden_cells(
    predictions: Side, truth: Side, found: NDArray[np.intp], classes: ClassPlan
) -> CellMatrix | None:
    for data, rows in ((truth.data, np.arange(len(found))), (predictions.data, found)):
        if data is None or not data.has("origin"):
            continue
        origin = data.origin_matrix()
        hidden = classes.cells(data, origin == HIDDEN, rows)
        if not hidden.count():
            continue
        if data.has("truth"):
            refilled = (origin == OVER_UNKNOWN) & (data.origin_matrix("truth") != OVER_UNKNOWN)
            refilled &= data.label_matrix("truth") != UNKNOWN
            if count := int(refilled.count(axis=0)[~data.derived()].sum()):
                cells = counted(count, "hidden cell")
                log.info("%s: did not grade %s that complete-labels filled in again", data.name, cells)
        return hidden
    return None


def _report(source: str, missing: list[str], extra: list[str], graded: int, settings: Settings) -> None:
    if extra:
        log.info(
            "%s: did not grade %s that the truth lacks: %s",
            source,
            counted(len(extra), "row"),
            listing(extra),
        )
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
