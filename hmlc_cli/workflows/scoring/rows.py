"""Which rows and cells are graded: never, unless asked, the labels that the scores were fitted on."""

from __future__ import annotations

import logging
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import HIDDEN, OVER_UNKNOWN, SPLIT_NAMES, TEST, TRAIN
from hmlc_cli.data.copies import copies_in
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.provenance import FITTED, Provenance, Use, behind_hierarchy
from hmlc_cli.data.row_keys import digests
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import match, unmatched
from hmlc_cli.matrices import POSITIVE, UNKNOWN, CellMatrix, LabelMatrix
from hmlc_cli.workflows.scoring.classes import ClassPlan
from hmlc_cli.workflows.scoring.inputs import Side

log = logging.getLogger(__name__)


class Gains:
    """What the truth has gained since an earlier release, over all its rows and the graded classes.

    Both releases are read through today's hierarchy, so an edge that was added gains nothing.
    """

    def __init__(self, earlier: Side, classes: ClassPlan) -> None:
        truth, graded, knowledge = classes.inputs.truth, classes.graded, classes.settings.knowledge
        found = _matched_rows(truth, earlier, "drop --earlier if all rows are new")
        # What was known must not pass for a gain, even where it is misspelt or its class is not graded.
        classes.match(earlier.classes, earlier.source).refuse_misspellings(classes.settings.rename.values())
        wider = classes.widened(earlier)
        before = classes.labels(earlier, found, wider, is_thin=True)[0] == POSITIVE
        now = classes.labels(truth, np.arange(len(found)), classes.truth, is_thin=True)[0] == POSITIVE
        self.known, self.is_new = before.take_columns(graded), found < 0
        gained = now.take_columns(graded) & ~self.known
        knew_any = (earlier.labels.row_max() == POSITIVE)[found] & ~self.is_new
        self.rows = {}  # for each namespace, those that are graded in it
        for name, inside in (namespaces(wider) or {"": np.ones(len(wider), bool)}).items():
            knew = before.any_in(inside) if name else knew_any
            fits = {"none": ~knew_any, "limited": knew_any & ~knew, "partial": knew}
            self.rows[name] = gained.any_in(inside[graded]) & fits.get(knowledge, True)
        self.anywhere = np.any(list(self.rows.values()), axis=0)
        if not self.anywhere.any():
            raise HmlcError(
                f"no row of the truth has gained a label since {earlier.source}, with --knowledge {knowledge}"
            )


class Copies(NamedTuple):
    units: NDArray[np.uint64]  # a digest of each row's id, which its copies share
    of_fitted: NDArray[np.bool_]  # whether each row copies one that was fitted


class RowPlan:
    """The rows that have gained a label, if that is asked; else the test rows, the hidden cells, or all.

    `in_truth` and `in_predictions` are their positions in each file; a row at -1 ranks everything last.
    """

    def __init__(self, classes: ClassPlan) -> None:
        inputs, settings = classes.inputs, classes.settings
        self.inputs, self.settings, self.classes = inputs, settings, classes
        predictions, truth = inputs.predictions, inputs.truth
        self.gains = gains = Gains(inputs.earlier, classes) if inputs.earlier else None
        found = _matched_rows(truth, predictions, "choose with --id-column")
        known, split = truth.labels.labelled(), _split(predictions, truth, found)
        name, cells, hidden = settings.rows or ("all" if gains else None), settings.cells, None
        if name is None and cells != "hidden" and (known & (split == TEST)).any():
            name = "test"
        if cells == "hidden" or (cells is None and name is None):
            hidden = _hidden_cells(classes, found)
            if hidden is None and cells == "hidden":
                raise HmlcError("--cells hidden: no cell is hidden; run `hmlc mask` first, or drop the flag")
            if hidden is None and (split == TEST).any():
                raise HmlcError(
                    f"{truth.source} has no truth for its test rows; give --truth FILE, or other --rows"
                )

        self.split_name = name = name or "all"
        chosen = gains.anywhere.copy() if gains else np.ones(len(found), dtype=bool)
        if name != "all":  # with the rows that the predictions lack, which must not vanish unreported
            chosen &= (split == SPLIT_NAMES.index(name)) | (split < 0)
        if hidden is not None:
            chosen &= hidden.any_in()
        rows = np.flatnonzero(chosen & known)
        if not len(rows):
            raise HmlcError(
                f"{truth.source} has no {'row' if name == 'all' else f'{name} row'} with "
                f"{'a known label' if hidden is None else 'a hidden cell'}; "
                "choose other rows with --rows, or make a split with `hmlc split`"
            )

        positions = np.where(predictions.has_scores(found[rows]), found[rows], -1)
        if extra := [predictions.ids[row] for row in unmatched(found, len(predictions.ids)).tolist()]:
            some = f"{counted(len(extra), 'row')} that the truth lacks"
            log.info("%s: did not grade %s: %s", predictions.source, some, listing(extra))
        if missing := [truth.ids[row] for row in rows[positions < 0]]:
            total = counted(len(rows), "row")
            lacks = f"{predictions.source} has no scores for {len(missing):,} of the {total} to grade"
            if len(missing) == len(rows) and settings.on_missing != "lowest":
                raise HmlcError(f"{lacks}; predict those rows, or choose others with --rows")
            settings.settle_missing(f"{lacks}: {listing(missing)}")
        kept = (positions >= 0) | (settings.on_missing != "skip")
        self.in_truth, self.in_predictions = rows[kept], positions[kept]
        self.hidden = None if hidden is None else hidden[self.in_truth]  # if only those cells are graded
        self.counts = {"missing_rows": len(missing), "extra_rows": len(extra)}
        self.counts["rows_without_truth"] = int((chosen & ~known).sum())
        self._record = Provenance.of(predictions.data, "scores") if predictions.data else Provenance()

    def to_grade(self, labels: LabelMatrix) -> LabelMatrix:
        """The labels of these rows and the graded classes, unknown in each cell that is not graded."""
        labels = labels if self.hidden is None else labels.filled(~self.hidden, UNKNOWN)
        return labels.filled(self.gains.known[self.in_truth], UNKNOWN) if self.gains else labels

    def count_fitted(self, labels: LabelMatrix) -> int:
        """Count the graded labels that the scores were fitted on, and refuse them unless --rows asks.

        Grading those measures memory, not skill.
        """
        data, asked = self.inputs.predictions.data, self.settings.rows
        if data is None:
            return 0
        cells = labels != UNKNOWN
        if self.gains:  # a gain is no leak where it was fitted as a negative
            gained = labels == POSITIVE
            cells = gained.within(rows=self.gains.is_new[self.in_truth])
            if data.has("labels"):
                had = self.classes.cells(data, data.label_matrix() == POSITIVE, self.in_predictions)
                cells |= gained & had
        scored = np.flatnonzero(self.in_predictions >= 0)
        in_data, names = self.in_predictions[scored], self.classes.spelled(data)
        ids = [data.ids[row] for row in in_data.tolist()] if self._record else []

        def seen(*uses: Use) -> int:
            return self._record.overlap(ids, names, lambda some: cells[scored[some]], uses)

        fitted = seen(*FITTED)
        if total := fitted or seen("tuned"):
            how = "tuned on" if not fitted else "fitted on up to" if seen("presumed") else "fitted on"
            fault = f"the scores in {data.name} were {how} {total:,} of the graded labels"
        elif shaped := behind_hierarchy(data)[in_data].sum():
            fault = (
                f"the hierarchy of {data.name} was built with the labels of {counted(shaped, 'graded row')}"
            )
        else:
            return 0
        if asked is None and (total or self.hidden is None):
            raise HmlcError(
                f"{fault}\nrun `hmlc split` or `hmlc mask` before any training, use `hmlc cross-validate`, "
                f"choose other --rows, or insist with --rows {self.split_name}"
            )
        level = logging.INFO if asked == "val" and not fitted else logging.WARNING
        log.log(level, "%s, so the figures may overstate how well they generalise", fault)
        return fitted

    @cached_property
    def copies(self) -> Copies:
        """The scores' record tells which rows were fitted, or else the truth's split."""
        truth, scored = (_with_inputs(side) for side in (self.inputs.truth, self.inputs.predictions))
        units = digests(self.inputs.truth.ids[row] for row in self.in_truth.tolist())
        is_recorded = any(part.use in FITTED for part in self._record.parts)
        if scored and (is_recorded or not truth):
            groups, places = copies_in(scored), self.in_predictions
            copied = self._record.copied_rows(scored, groups)
        elif truth:
            groups, places, trained = copies_in(truth), self.in_truth, truth.split() == TRAIN
            copied = np.isin(groups, groups[trained]) & ~trained
        else:
            return Copies(units, np.zeros(len(units), bool))
        own = np.where(places >= 0, groups[places], -1 - np.arange(len(places)))
        _, first, group = np.unique(own, return_index=True, return_inverse=True)
        return Copies(units[first][group], copied[places] & (places >= 0))


def namespaces(hierarchy: Hierarchy) -> dict[str, NDArray[np.bool_]]:
    """The classes of each, if there are several."""
    names = sorted({about.namespace for about in hierarchy.info.values() if about.namespace})
    spaces = np.array([hierarchy.about(name).namespace for name in hierarchy.names if len(names) > 1])
    found = {name: spaces == name for name in names if name in spaces}
    return found if len(found) > 1 else {}


def _with_inputs(side: Side) -> DataFile | None:
    return side.data if side.data and any(map(side.data.has, ("text", "features", "images"))) else None


def _matched_rows(truth: Side, other: Side, remedy: str) -> NDArray[np.intp]:
    """The position of each of the truth's rows in another file, or -1."""
    found = match(truth.ids, other.ids)
    if other.ids and (found < 0).all():
        raise HmlcError(
            f"{other.source} ({listing(other.ids, 3)}) and {truth.source} ({listing(truth.ids, 3)}) "
            f"have no id in common; spell them alike, or {remedy}"
        )
    return found


def _split(predictions: Side, truth: Side, found: NDArray[np.intp]) -> NDArray[np.int8]:
    """Each truth row's split: the truth's own, or else that of the same id among the predictions, or -1."""
    ours, theirs = truth.matrix.split, predictions.matrix.split
    if ours is not None and ours.any():
        return ours.astype(np.int8)
    if theirs is not None and theirs.any():
        return np.where(found >= 0, theirs.astype(np.int8)[found], np.int8(-1))
    return np.zeros(len(found), np.int8)


def _hidden_cells(classes: ClassPlan, found: NDArray[np.intp]) -> CellMatrix | None:
    truth, predictions = classes.inputs.truth, classes.inputs.predictions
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
