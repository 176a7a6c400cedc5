"""Predictions and truth as aligned matrices, with the groups of classes to report on."""

from __future__ import annotations

import logging
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.closure import most_specific
from hmlc_cli.data.copies import copies_in
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.provenance import FITTED, Provenance
from hmlc_cli.data.row_keys import digests
from hmlc_cli.data.rules import Rule
from hmlc_cli.errors import HmlcError, UsageError, counted
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import NEGATIVE, POSITIVE, UNKNOWN, CellMatrix, LabelMatrix, ScoreMatrix
from hmlc_cli.metrics.counts import count_labels
from hmlc_cli.metrics.decisions import outcomes
from hmlc_cli.metrics.pair import Pair
from hmlc_cli.workflows.scoring.classes import ClassPlan, plan_classes
from hmlc_cli.workflows.scoring.gains import Gains, find_gains
from hmlc_cli.workflows.scoring.inputs import Files, Inputs, read_inputs
from hmlc_cli.workflows.scoring.rows import RowPlan, count_fitted, plan_rows
from hmlc_cli.workflows.scoring.scale import Scale, find_scale, on_scale
from hmlc_cli.workflows.scoring.settings import USUAL_THRESHOLD, Settings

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
class Predictions:
    """A model's, or the baseline's. A class is decided on where `decisions` reaches `cut`."""

    scores: ScoreMatrix
    scale: Scale
    decisions: ScoreMatrix
    cut: float | None  # None if no threshold was given, and the scale suggests none
    threshold: float  # as the user knows it: a probability, even where the scores are logits
    rule: Rule | None = None  # that came with the scores
    follows_rule: bool = False

    def note_idle_rule(self) -> None:
        if self.rule and not self.follows_rule and (self.rule.one_path or self.rule.threshold != self.cut):
            log.info(
                "the threshold in use is %g; for the stored rule (%s), give --threshold stored",
                *(self.threshold, self.rule.describe()),
            )


@dataclass(frozen=True)
class Problem:
    predictions: Predictions
    truth: LabelMatrix  # closed upward, or as assigned; unknown in each cell that is not graded
    closed_truth: LabelMatrix  # the same, closed in any case
    whole_truth: LabelMatrix  # that, with the cells that are not graded
    has_negatives: bool
    assigned: bool
    classes: ClassPlan
    hierarchy: Hierarchy  # of the graded classes
    groups: list[Group]
    rows: RowPlan
    scored_file: DataFile | None
    ids: list[str]  # of the truth's rows
    reference: LabelMatrix  # what class frequencies are learned from, over all of `classes.truth`
    reference_name: str
    has_training: bool  # or else the reference is the graded truth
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
        units = digests(self.ids[row] for row in self.rows.in_truth.tolist())
        if self.scored_file is None or (places := self.rows.in_predictions).min() < 0:
            return units
        _, first, group = np.unique(
            copies_in(self.scored_file)[places], return_index=True, return_inverse=True
        )
        return units[first][group]

    def copied(self) -> NDArray[np.bool_]:
        """Whether each row is a copy of one that the scores were fitted on."""
        data, places = self.scored_file, self.rows.in_predictions
        record = Provenance.of(data, "scores") if data else Provenance()
        if data is None or not any(part.use in FITTED for part in record.parts):
            return np.zeros(len(places), bool)
        return record.copied_rows(data)[places] & (places >= 0)


def read_problem(files: Files, settings: Settings, closing: ExitStack) -> Problem:
    """Match rows by id and classes by key, and settle what is graded."""
    if settings.assigned and settings.cafa:
        raise UsageError("--convention cafa closes the truth upward, and --assigned does not; drop one")
    if settings.knowledge != "any" and files.earlier is None:
        raise UsageError("--knowledge needs what was known: give the earlier release with --earlier FILE")
    inputs = read_inputs(files, settings, closing)
    truth, classes = inputs.truth, plan_classes(inputs, settings)
    full, graded, namespaces = classes.truth, classes.graded, _namespaces(classes.truth)
    gains = None
    if inputs.earlier is not None:
        gains = find_gains(truth, inputs.earlier, classes, namespaces, settings.knowledge)
    rows = plan_rows(inputs.predictions, truth, classes, settings, gains.anywhere if gains else None)
    predictions = _predictions(inputs, rows, classes, settings)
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
        reference = classes.vocabulary.labels(training, labelled, full, is_thin, inputs.assigned)[0]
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
        return (closed == POSITIVE).any_in(None if namespace is None else namespaces[namespace])

    levels, annotated = full.levels[graded], graded_in(None)
    members: dict[tuple[str, ...], NDArray] = {("all",): levels > 0, ("leaf",): full.is_leaf[graded]}
    members |= {("levels", str(level)): levels == level for level in np.unique(levels)}
    groups = [Group(path, np.flatnonzero(inside), annotated) for path, inside in members.items()]
    for name, inside in namespaces.items():
        groups.append(Group(("namespaces", name), np.flatnonzero(inside[graded]), graded_in(name)))
    return Problem(
        predictions=predictions,
        truth=labels,
        closed_truth=closed_truth,
        whole_truth=whole,
        has_negatives=has_negatives,
        assigned=inputs.assigned,
        classes=classes,
        hierarchy=full.among(graded),
        groups=groups,
        rows=rows,
        scored_file=inputs.predictions.data,
        ids=truth.ids,
        reference=reference,
        reference_name=reference_name,
        has_training=training is not None,
        counts=rows.counts | classes.counts | {"positives_added_by_closure": added, "fitted_cells": fitted},
    )


def _namespaces(hierarchy: Hierarchy) -> dict[str, NDArray[np.bool_]]:
    """The classes of each, if there are several."""
    names = sorted({about.namespace for about in hierarchy.info.values() if about.namespace})
    spaces = np.array([hierarchy.about(name).namespace for name in hierarchy.names if len(names) > 1])
    found = {name: spaces == name for name in names if name in spaces}
    return found if len(found) > 1 else {}


def _predictions(inputs: Inputs, rows: RowPlan, classes: ClassPlan, settings: Settings) -> Predictions:
    side = inputs.predictions
    given = side.scores.take_rows(rows.in_predictions, -np.inf)
    scores = classes.scores(given)
    scale, attrs = find_scale(scores, settings.logits), side.data.attrs("scores") if side.data else {}
    rule = Rule.of(attrs)
    threshold = settings.threshold
    if threshold is None and rule and settings.logits is None and scale not in ("probabilities", "labels"):
        threshold = "stored"  # on such a scale the usual threshold means nothing
    if threshold != "stored":
        value = USUAL_THRESHOLD if threshold is None else float(threshold)
        cut = None if scale == "unbounded" and threshold is None else on_scale(value, scale)
        return Predictions(scores, scale, scores, cut, value, rule)
    if rule is None:
        raise HmlcError(f"--threshold stored: {side.source} stores no threshold; give a number")

    closure = Hierarchy(side.names) if inputs.assigned and not rule.one_path else side.classes

    def decide(block: ScoreMatrix) -> ScoreMatrix:
        decided = rule.decide(block, closure)
        decided = most_specific(decided, closure) if inputs.assigned else decided
        return ScoreMatrix.of(decided.positives().astype(np.float32))

    return Predictions(scores, scale, classes.scores(given.by_blocks(decide)), 1, rule.threshold, rule, True)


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
