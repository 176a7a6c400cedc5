"""The scores to grade and the decisions that follow from them: a model's, or the baseline's."""

from __future__ import annotations

import logging
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.closure import most_specific
from hmlc_cli.data.rules import Rule
from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import ScoreMatrix
from hmlc_cli.metrics.counts import LabelCounts
from hmlc_cli.workflows.scoring.classes import ClassPlan
from hmlc_cli.workflows.scoring.inputs import Inputs
from hmlc_cli.workflows.scoring.scale import Scale, find_scale, on_scale
from hmlc_cli.workflows.scoring.settings import USUAL_THRESHOLD, Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Predictions:
    """A class is decided on where `decisions` reaches `cut`."""

    scores: ScoreMatrix
    scale: Scale
    decisions: ScoreMatrix
    cut: float | None  # None if no threshold was given, and the scale suggests none
    threshold: float  # as the user knows it: a probability, even where the scores are logits
    stored_rule: Rule | None = None  # that came with the scores
    rule: Rule | None = None  # the same, if the decisions follow it

    def note_idle_rule(self) -> None:
        stored = self.stored_rule
        if stored and not self.rule and (stored.one_path or stored.threshold != self.cut):
            log.info(
                "the threshold in use is %g; for the stored rule (%s), give --threshold stored",
                *(self.threshold, stored.describe()),
            )


def of_model(inputs: Inputs, rows: NDArray[np.intp], classes: ClassPlan, settings: Settings) -> Predictions:
    """Some `rows` of the predictions, over the graded classes."""
    side, threshold = inputs.predictions, settings.threshold
    given = side.scores.take_rows(rows, -np.inf)
    scores = classes.scores(given)
    scale, rule = find_scale(scores, settings.logits), Rule.of(side.data.attrs("scores") if side.data else {})
    has_no_threshold = threshold is None and scale == "unbounded"
    if threshold != "stored" and not (has_no_threshold and rule):
        value = USUAL_THRESHOLD if threshold is None else float(threshold)
        return Predictions(
            scores, scale, scores, None if has_no_threshold else on_scale(value, scale), value, rule
        )
    if rule is None:
        raise HmlcError(f"--threshold stored: {side.source} stores no threshold; give a number")
    hierarchy = Hierarchy(side.names) if inputs.assigned and not rule.one_path else side.classes
    decisions = given.by_blocks(lambda block: _decided(rule, block, hierarchy, inputs.assigned))
    return Predictions(scores, scale, classes.scores(decisions), 1, rule.threshold, rule, rule)


def of_baseline(model: Predictions, counts: LabelCounts, classes: ClassPlan, assigned: bool) -> Predictions:
    """Each class's share of positives as the scores of every row, which decide as the model's do."""
    shares = counts.frequencies(classes.truth).astype(np.float32)
    whole = ScoreMatrix((shares if assigned else classes.truth.propagate_max(shares))[None])
    scores = decisions = whole.take_columns(classes.graded)
    cut = model.threshold if 0 < model.threshold < 1 else USUAL_THRESHOLD
    if model.rule and model.rule.one_path:
        rule = Rule(model.threshold, "one", assigned=assigned)
        decisions = _decided(rule, whole, classes.truth, assigned).take_columns(classes.graded)
    return Predictions(scores, "probabilities", decisions, cut, cut)


def _decided(rule: Rule, scores: ScoreMatrix, hierarchy: Hierarchy, assigned: bool) -> ScoreMatrix:
    """A score of 1 for each class that the rule decides on."""
    labels = rule.decide(scores, hierarchy)
    labels = most_specific(labels, hierarchy) if assigned else labels
    return ScoreMatrix.of(labels.positives().astype(np.float32))
