"""Predictions and truth as aligned matrices, with the groups of classes to report on."""

from __future__ import annotations

import logging
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import TRAIN
from hmlc_cli.data.copies import copies_in
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.provenance import FITTED, Provenance
from hmlc_cli.data.row_keys import digests
from hmlc_cli.errors import HmlcError, UsageError, counted
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import NEGATIVE, POSITIVE, UNKNOWN, CellMatrix, LabelMatrix
from hmlc_cli.metrics.counts import count_labels
from hmlc_cli.metrics.decisions import outcomes
from hmlc_cli.metrics.pair import Pair
from hmlc_cli.workflows.scoring.classes import ClassPlan, namespaces, plan_classes
from hmlc_cli.workflows.scoring.gains import Gains, find_gains
from hmlc_cli.workflows.scoring.inputs import Files, Inputs, read_inputs
from hmlc_cli.workflows.scoring.predictions import Predictions, of_model
from hmlc_cli.workflows.scoring.rows import RowPlan, count_fitted, plan_rows
from hmlc_cli.workflows.scoring.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Group:
    """Classes that are graded together, and their place in the result: ``("levels", "2")``."""

    path: tuple[str, ...]
    columns: NDArray[np.intp]
    rows: NDArray[np.bool_] | None = None  # None is every graded row

    @property
    def is_whole(self) -> bool:
        """Whether the classes make up a hierarchy, roots to leaves."""
        return self.path[0] in ("all", "namespaces")


@dataclass(frozen=True)
class Problem:
    predictions: Predictions
    truth: LabelMatrix  # closed upward, or as assigned; unknown in each cell that is not graded
    closed_truth: LabelMatrix  # the same, closed in any case
    whole_truth: LabelMatrix  # that, with the cells that are not graded
    has_negatives: bool
    classes: ClassPlan
    hierarchy: Hierarchy  # of the graded classes
    groups: list[Group]
    rows: RowPlan
    inputs: Inputs
    reference: LabelMatrix  # what class frequencies are learned from, over all of `classes.truth`
    reference_name: str
    counts: dict[str, int]

    @property
    def levels(self) -> NDArray[np.int32]:
        """As they were before any class was excluded."""
        return self.classes.truth.levels[self.classes.graded]

    @property
    def is_leaf(self) -> NDArray[np.bool_]:
        return self.classes.truth.is_leaf[self.classes.graded]

    def units(self) -> NDArray[np.uint64]:
        """A digest of each row's id, for resampling. Copies are not independent, so they share one."""
        truth, scored, rows = self.inputs.truth, self.inputs.predictions, self.rows
        units = digests(truth.ids[row] for row in rows.in_truth.tolist())
        for data, places in ((truth.data, rows.in_truth), (scored.data, rows.in_predictions)):
            if data is not None and _has_inputs(data) and places.min() >= 0:
                _, first, group = np.unique(copies_in(data)[places], return_index=True, return_inverse=True)
                return units[first][group]
        return units

    def copied(self) -> NDArray[np.bool_]:
        """Whether each row copies a fitted one: by the scores' record, or else by the truth's split."""
        scored, truth, rows = self.inputs.predictions.data, self.inputs.truth.data, self.rows
        record = Provenance.of(scored, "scores") if scored and _has_inputs(scored) else Provenance()
        if scored and any(part.use in FITTED for part in record.parts):
            return record.copied_rows(scored)[rows.in_predictions] & (rows.in_predictions >= 0)
        if truth and _has_inputs(truth) and (held_out := truth.split()[rows.in_truth] != TRAIN).any():
            groups = copies_in(truth)
            return held_out & np.isin(groups[rows.in_truth], groups[truth.split() == TRAIN])
        return np.zeros(len(rows.in_truth), bool)


def _has_inputs(data: DataFile) -> bool:
    return any(map(data.has, ("text", "features", "images")))


def read_problem(files: Files, settings: Settings, closing: ExitStack) -> Problem:
    """Match rows by id and classes by key, and settle what is graded."""
    if settings.knowledge != "any" and files.earlier is None:
        raise UsageError("--knowledge needs what was known: give the earlier release with --earlier FILE")
    inputs = read_inputs(files, settings, closing)
    truth, classes = inputs.truth, plan_classes(inputs, settings)
    full, graded, spaces = classes.truth, classes.graded, namespaces(classes.truth)
    gains = find_gains(truth, inputs.earlier, classes, settings.knowledge) if inputs.earlier else None
    rows = plan_rows(inputs.predictions, truth, classes, settings, gains.anywhere if gains else None)
    predictions = of_model(inputs, rows.in_predictions, classes, settings)
    is_thin = predictions.scores.is_thin

    def to_grade(labels: LabelMatrix) -> LabelMatrix:
        labels = labels if rows.hidden is None else labels.filled(~rows.hidden, UNKNOWN)
        return labels if gains is None else labels.filled(gains.known[rows.in_truth], UNKNOWN)

    closed, added = classes.vocabulary.labels(truth, rows.in_truth, full, is_thin)
    given, whole = closed, closed.take_columns(graded)
    labels = closed_truth = to_grade(whole)
    if inputs.assigned:
        given, added = classes.vocabulary.labels(truth, rows.in_truth, full, is_thin, assigned=True)
        labels = to_grade(given.take_columns(graded))
    has_negatives = bool((labels == NEGATIVE).count())
    _check(labels, has_negatives, predictions, inputs)
    suspects = labels != UNKNOWN if gains is None else _gains_seen(labels, inputs, rows, classes, gains)
    fitted = count_fitted(inputs.predictions, rows, classes, suspects, settings)

    reference, reference_name = given, "the graded truth, for want of training labels"
    if training := inputs.training:
        labelled = np.flatnonzero(training.labels.labelled())
        wider = classes.vocabulary.widened(full, training)
        reference = classes.vocabulary.labels(training, labelled, wider, is_thin, inputs.assigned)[0]
        reference = reference.take_columns(np.arange(len(full)))
        reference_name = counted(
            len(labelled), "earlier row" if training is inputs.earlier else "training row"
        )
        is_beside = training.data is not None and training.data is truth.data and rows.hidden is None
        if fitted or (is_beside and rows.split_name in ("all", "train")):
            reference_name += ", the graded ones among them"

    def graded_in(namespace: str | None) -> NDArray[np.bool_] | None:
        if gains is not None:
            return None if namespace is None else gains.rows[namespace][rows.in_truth]
        if namespace is None and not settings.cafa:  # CAFA's benchmark is the annotated targets
            return None
        return (closed == POSITIVE).any_in(None if namespace is None else spaces[namespace])

    levels, annotated = full.levels[graded], graded_in(None)
    members: dict[tuple[str, ...], NDArray] = {("all",): levels > 0, ("leaf",): full.is_leaf[graded]}
    members |= {("levels", str(level)): levels == level for level in np.unique(levels)}
    groups = [Group(path, np.flatnonzero(inside), annotated) for path, inside in members.items()]
    for name, inside in spaces.items():
        groups.append(Group(("namespaces", name), np.flatnonzero(inside[graded]), graded_in(name)))
    return Problem(
        predictions=predictions,
        truth=labels,
        closed_truth=closed_truth,
        whole_truth=whole,
        has_negatives=has_negatives,
        classes=classes,
        hierarchy=full.among(graded),
        groups=groups,
        rows=rows,
        inputs=inputs,
        reference=reference,
        reference_name=reference_name,
        counts=rows.counts | classes.counts | {"positives_added_by_closure": added, "fitted_cells": fitted},
    )


def _gains_seen(
    labels: LabelMatrix, inputs: Inputs, rows: RowPlan, classes: ClassPlan, gains: Gains
) -> CellMatrix:
    """The gained labels that would be a leak if they were fitted. The others were fitted as negatives."""
    gained, data = labels == POSITIVE, inputs.predictions.data
    seen = gained.within(rows=gains.is_new[rows.in_truth])
    if data is None or not data.has("labels"):
        return seen
    return seen | (gained & classes.cells(data, data.label_matrix() == POSITIVE, rows.in_predictions))


def _check(labels: LabelMatrix, has_negatives: bool, predictions: Predictions, inputs: Inputs) -> None:
    """Refuse or point out inputs whose figures would not mean what their reader thinks."""
    counts, truth, side = count_labels(labels), inputs.truth.source, inputs.predictions
    if not counts.labelled_rows:
        raise HmlcError(
            f"{truth} has no known label in the cells to grade; see --rows, --cells and --exclude"
        )
    if not counts.annotated_rows:
        log.warning("%s has no positive in the graded cells, so most metrics are undefined", truth)
    elif not has_negatives:
        log.warning(
            "%s has no known negative in the graded cells, so any ranking is perfect and only recall is "
            "defined; give --truth FILE with its zeros read as negatives",
            truth,
        )
    if (
        predictions.scale == "labels"
        and not outcomes(Pair(labels, predictions.scores), 0.5).pooled().hamming_loss
    ):
        log.warning("the predictions equal the truth; was %s graded against itself?", side.source)
    attrs = side.data.attrs("scores") if side.data and len(side.classes.edges) else {}
    if inputs.assigned and not attrs.get("assigned") and attrs.get("method", "import") != "import":
        log.warning(
            "%s ranks ancestors above their classes, which --assigned counts as mistakes; "
            "use `hmlc predict --assigned`",
            side.source,
        )
