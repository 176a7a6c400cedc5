"""Predictions and truth as aligned matrices, with the groups of classes to report on."""

from __future__ import annotations

import logging
from contextlib import ExitStack
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.closure import closed_upward, most_specific
from hmlc_cli.data.presumed import share_from_counts
from hmlc_cli.data.rules import Rule
from hmlc_cli.errors import HmlcError, UsageError, counted, listing
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import POSITIVE, LabelMatrix, ScoreMatrix
from hmlc_cli.metrics.cafa import information_accretion
from hmlc_cli.metrics.decisions import outcomes
from hmlc_cli.metrics.pair import Counts, Pair, count_labels
from hmlc_cli.reading.opening import open_source
from hmlc_cli.reading.vocabularies.sheet import read_sheet
from hmlc_cli.workflows.scoring.classes import ClassPlan
from hmlc_cli.workflows.scoring.inputs import Files, Inputs
from hmlc_cli.workflows.scoring.rows import RowPlan, namespaces
from hmlc_cli.workflows.scoring.scale import Scale, find_scale, on_scale
from hmlc_cli.workflows.scoring.settings import Settings

log = logging.getLogger(__name__)

USUAL_THRESHOLD = 0.5


class Group(NamedTuple):
    """Classes that are graded together."""

    columns: NDArray[np.intp]
    rows: NDArray[np.bool_] | None  # None is every graded row
    is_whole: bool  # whether the classes make up a hierarchy, roots to leaves


class Predictions(NamedTuple):
    """A model's, or the baseline's. A class is decided on where `decisions` reaches `cut`."""

    scores: ScoreMatrix
    scale: Scale
    decisions: ScoreMatrix
    cut: float | None  # None if no threshold was given, and the scale suggests none
    threshold: float  # as the user knows it: a probability, even where the scores are logits
    rule: Rule | None = None  # that the decisions follow


class Problem:
    """Rows matched by id and classes by key. Its `groups` go by their place in the result: ("levels", "2").

    `truth` is closed upward, or as assigned, and unknown in each cell that is not graded. `closed_truth` is
    the same, closed in any case, and `whole_truth` also has the cells that are not graded.
    """

    def __init__(self, files: Files, settings: Settings, closing: ExitStack) -> None:
        if settings.knowledge != "any" and files.earlier is None:
            raise UsageError("--knowledge needs what was known: give the earlier release with --earlier FILE")
        self.settings = settings
        self.inputs = inputs = Inputs(files, settings, closing)
        self.classes = classes = ClassPlan(inputs, settings)
        self.rows = rows = RowPlan(classes)
        full, graded = classes.truth, classes.graded
        self.hierarchy = full.among(graded)
        self.levels, self.is_leaf = full.levels[graded], full.is_leaf[graded]  # before any class was excluded
        self.stored_rule = Rule.of(inputs.predictions.data.attrs("scores") if inputs.predictions.data else {})
        self.predictions = self._predictions()

        is_thin = self.predictions.scores.is_thin
        closed, added = classes.labels(inputs.truth, rows.in_truth, full, is_thin)
        given, self.whole_truth = closed, closed.take_columns(graded)
        self.truth = self.closed_truth = rows.to_grade(self.whole_truth)
        if inputs.assigned:
            given, added = classes.labels(inputs.truth, rows.in_truth, full, is_thin, assigned=True)
            self.truth = rows.to_grade(given.take_columns(graded))
        self.has_negatives = self._check()
        fitted = rows.count_fitted(self.truth)
        self.counts = rows.counts | classes.counts
        self.counts |= {"positives_added_by_closure": added, "fitted_cells": fitted}
        self.groups = self._groups(closed)

        # What class frequencies are learned from, over all of `classes.truth`.
        self.reference, self.reference_name = given, "the graded truth, for want of training labels"
        if training := inputs.training:
            labelled, wider = np.flatnonzero(training.labels.labelled()), classes.widened(training)
            labels = classes.labels(training, labelled, wider, is_thin, inputs.assigned)[0]
            self.reference = labels.take_columns(np.arange(len(full)))
            kind = "earlier row" if training is inputs.earlier else "training row"
            self.reference_name = counted(len(labelled), kind)
            is_beside = training.data and training.data is inputs.truth.data and rows.hidden is None
            if fitted or (is_beside and rows.split_name in ("all", "train")):
                self.reference_name += ", the graded ones among them"

    def pair(self, group: Group, scores: ScoreMatrix, rows: NDArray[np.intp] | None = None) -> Pair:
        """A group's cells, in all the graded rows or in some."""
        if group.rows is not None and not group.rows.all():
            rows = np.flatnonzero(group.rows) if rows is None else rows[group.rows[rows]]
        columns = None if len(group.columns) == len(self.levels) else group.columns
        return Pair(self.truth, scores, rows, columns)

    @cached_property
    def reference_counts(self) -> Counts:
        return count_labels(self.reference)

    @cached_property
    def baseline(self) -> Predictions:
        """Each class's share of positives as the scores of every row, which decide as the model's do."""
        positives, known, rows, _ = self.reference_counts
        full, model = self.classes.truth, self.predictions
        # Unknown cells are negatives as far as those went unrecorded.
        presumed = share_from_counts(positives, known - positives, rows, full) if (known < rows).any() else 0
        shares = (positives / np.maximum(known + presumed * (rows - known), 1)).astype(np.float32)
        whole = ScoreMatrix((shares if self.inputs.assigned else full.propagate_max(shares))[None])
        scores = decisions = whole.take_columns(self.classes.graded)
        if model.rule and model.rule.one_path:
            rule = Rule(model.threshold, "one", assigned=self.inputs.assigned)
            decisions = self._decided(rule, whole, full).take_columns(self.classes.graded)
        cut = model.threshold if 0 < model.threshold < 1 else USUAL_THRESHOLD
        return Predictions(scores, "probabilities", decisions, cut, cut)

    @cached_property
    def information(self) -> tuple[NDArray[np.float64], str]:
        """The weight of each graded class, from a file or else from the labels, and where it came from."""
        full, names = self.classes.truth, self.hierarchy.names
        if self.settings.information is None:
            labels = closed_upward(self.reference, full) if self.inputs.assigned else self.reference
            bits = information_accretion(labels, full)[self.classes.graded]
            return bits, f"information accretion in {self.reference_name}"
        source, given = _read_weights(self.settings.information)
        spelled, weights = list(given), np.array([*given.values(), np.nan])
        # A retired id may be listed beside the class that replaced it, whose own weight counts.
        matched = weights[self.classes.match(spelled, source, self.hierarchy).columns]
        bits = np.array([given.get(name, other) for name, other in zip(names, matched, strict=True)])
        if np.isnan(bits).all():
            raise HmlcError(
                f"{source} ({listing(given, 3)}) weights none of the classes ({listing(names, 3)})"
            )
        if lacking := [names[column] for column in np.flatnonzero(np.isnan(bits))]:
            some = counted(len(lacking), "class")
            log.warning("%s lacks %s, given weight 0: %s", source, some, listing(lacking))
        return np.nan_to_num(bits), source

    def note_idle_rule(self) -> None:
        rule, used = self.stored_rule, self.predictions
        if rule and not used.rule and (rule.one_path or rule.threshold != used.cut):
            remedy = f"for the stored rule ({rule.describe()}), give --threshold stored"
            log.info("the threshold in use is %g; %s", used.threshold, remedy)

    def _predictions(self) -> Predictions:
        side, threshold, rule = self.inputs.predictions, self.settings.threshold, self.stored_rule
        given = side.scores.take_rows(self.rows.in_predictions, -np.inf)
        scores = self.classes.scores(given)
        scale = find_scale(scores, self.settings.logits)
        has_no_threshold = threshold is None and scale == "unbounded"
        if threshold != "stored" and not (has_no_threshold and rule):
            value = USUAL_THRESHOLD if threshold is None else float(threshold)
            cut = None if has_no_threshold else on_scale(value, scale)
            return Predictions(scores, scale, scores, cut, value)
        if rule is None:
            raise HmlcError(f"--threshold stored: {side.source} stores no threshold; give a number")
        hierarchy = Hierarchy(side.names) if self.inputs.assigned and not rule.one_path else side.classes
        decisions = given.by_blocks(lambda block: self._decided(rule, block, hierarchy))
        return Predictions(scores, scale, self.classes.scores(decisions), 1, rule.threshold, rule)

    def _decided(self, rule: Rule, scores: ScoreMatrix, hierarchy: Hierarchy) -> ScoreMatrix:
        """A score of 1 for each class that the rule decides on."""
        labels = rule.decide(scores, hierarchy)
        labels = most_specific(labels, hierarchy) if self.inputs.assigned else labels
        return ScoreMatrix.of(labels.positives().astype(np.float32))

    def _groups(self, closed: LabelMatrix) -> dict[tuple[str, ...], Group]:
        graded, gains, rows = self.classes.graded, self.rows.gains, None
        if self.settings.cafa and not gains:  # its benchmark is the annotated targets
            rows = closed.row_max() == POSITIVE
        groups: dict[tuple[str, ...], Group] = {("all",): Group(np.arange(len(graded)), rows, True)}
        groups["leaf",] = Group(np.flatnonzero(self.is_leaf), rows, False)
        for level in np.unique(self.levels):
            groups["levels", str(level)] = Group(np.flatnonzero(self.levels == level), rows, False)
        for name, inside in namespaces(self.classes.truth).items():
            rows = gains.rows[name][self.rows.in_truth] if gains else (closed == POSITIVE).any_in(inside)
            groups["namespaces", name] = Group(np.flatnonzero(inside[graded]), rows, True)
        return groups

    def _check(self) -> bool:
        """Refuse or point out inputs whose figures would mislead. Returns whether a negative is known."""
        truth, side = self.inputs.truth.source, self.inputs.predictions
        pair = Pair(self.truth, self.predictions.scores)
        has_negatives = bool((pair.counts.known > pair.counts.positives).any())
        if not pair.counts.labelled_rows:
            raise HmlcError(
                f"{truth} has no known label in the graded cells; see --rows, --cells and --exclude"
            )
        if not pair.counts.annotated_rows:
            log.warning("%s has no positive in the graded cells, so most metrics are undefined", truth)
        elif not has_negatives:
            fault = f"{truth} has no known negative in the graded cells, so any ranking is perfect"
            log.warning(
                "%s and only recall is defined; give a --truth with its zeros read as negatives", fault
            )
        if self.predictions.scale == "labels" and not outcomes(pair, 0.5)["hamming_loss"].of():
            log.warning("the predictions equal the truth; was %s graded against itself?", side.source)
        attrs = side.data.attrs("scores") if side.data and len(side.classes.edges) else {}
        if self.inputs.assigned and not attrs.get("assigned") and attrs.get("method", "import") != "import":
            fault = f"{side.source} ranks ancestors above their classes, which --assigned counts as mistakes"
            log.warning("%s; use `hmlc predict --assigned`", fault)
        return has_negatives


def _read_weights(path: str) -> tuple[str, dict[str, float]]:
    """A class and its weight on each line, as in CAFA's IA.txt, under an optional header."""
    sheet = read_sheet(open_source(path), is_header=lambda cells: not _weighted(cells)[0])
    weights: dict[str, float] = {}
    for row in sheet.rows:
        name, weight = _weighted(row.cells)
        if not 0 <= weight < np.inf:
            raise HmlcError(f"{sheet.place(row)}: expected a class and a weight of 0 or more")
        if weights.setdefault(name, weight) != weight:
            raise HmlcError(f"{sheet.place(row)} gives {name!r} a second, different weight; keep one")
    return sheet.name, weights


def _weighted(cells: list[str]) -> tuple[str, float]:
    """A line's class and weight; no name and NaN if it holds anything else."""
    try:
        name, text = filter(None, cells)
        return name, float(text.replace(",", "."))
    except ValueError:
        return "", np.nan
