"""Any model's decision rule, learned from scores of rows that it was not fitted on."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from hmlc_cli.data.closure import closed_upward, raised
from hmlc_cli.data.rules import Promise, Rule
from hmlc_cli.errors import HmlcError, UsageError, check_choice
from hmlc_cli.hierarchy.matching import match_classes
from hmlc_cli.learners.contract import HeldOut
from hmlc_cli.learners.distribution import Distribution, own_classes
from hmlc_cli.learners.stored import Trained
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.matrices import ScoreMatrix
from hmlc_cli.workflows.deciding.thresholds import best_thresholds, favouring_rare

log = logging.getLogger(__name__)

Goal = Literal["f1_micro", "f1_macro"]
PathChoice = Literal["auto", "one", "many"]

MOST_CELLS = 10_000_000  # of held-out scores, to choose thresholds by
MOST_CALIBRATION_CELLS = 1_000_000


@dataclass(frozen=True)
class Aim:
    """What a rule is to be good at."""

    goal: Goal | None = None  # as f1_micro
    paths: PathChoice = "auto"
    promise: Promise | None = None

    @classmethod
    def of(
        cls,
        aim: Goal | None = None,
        paths: PathChoice = "auto",
        precision: float | None = None,
        recall: float | None = None,
        confidence: float = 0.95,
    ) -> Aim:
        """From the flags of these names."""
        check_choice("aim", aim or "f1_micro", Goal)
        check_choice("paths", paths, PathChoice)
        if (precision is not None) + (recall is not None) + (aim == "f1_macro") > 1:
            raise UsageError("a rule serves one aim; give one of --aim, --precision and --recall")
        if precision is not None:
            return cls(aim, paths, Promise("precision", precision, confidence))
        return cls(aim, paths, None if recall is None else Promise("recall", recall, confidence))

    def after(self, earlier: Rule) -> Aim:
        """Where it asks for nothing, the aim of the model that is continued, so that no promise lapses."""
        if self.goal or self.promise:
            return self
        promise = earlier.promise and replace(earlier.promise, exact=True)
        return replace(self, goal=None if earlier.thresholds is None else "f1_macro", promise=promise)


def learn_rule(
    training: TrainingSet, held_out: HeldOut | None, goal: Goal | None
) -> tuple[Rule, Distribution | None]:
    """The rule, and with one path the distribution that its scores are to be."""
    hierarchy, distribution = training.hierarchy, None
    if training.one_path:
        distribution = Distribution.proportional(training.matrix, hierarchy)
    if held_out is None:
        return _untaught(training, distribution, goal)
    scores = ScoreMatrix.of(held_out.scores)
    most = (MOST_CELLS if distribution is None else MOST_CALIBRATION_CELLS) / max(scores.row_cells, 1)
    some = np.sort(np.random.default_rng(0).permutation(len(scores))[: int(most) + 1])
    scores, labels = scores[some], training.labels_of(held_out.rows[some])
    if distribution is None:
        closed = closed_upward(labels, hierarchy, training.derived)
        return best_thresholds(
            raised(scores, hierarchy), closed, hierarchy, training.derived, goal == "f1_macro"
        ), None
    classes = own_classes(labels, hierarchy)
    if not len(settled := np.flatnonzero(classes >= 0)):
        return _untaught(training, distribution, goal)
    scores, classes, thresholds = scores[settled], classes[settled], None
    distribution = distribution.calibrated(scores, classes, hierarchy)
    if goal == "f1_macro":
        counts = np.bincount(own_classes(training.matrix, hierarchy) + 1, minlength=len(hierarchy) + 1)[1:]
        thresholds = favouring_rare(distribution.apply(scores, hierarchy), classes, counts, hierarchy)
    return Rule(0.0, "one", thresholds), distribution


def _untaught(
    training: TrainingSet, distribution: Distribution | None, goal: Goal | None
) -> tuple[Rule, Distribution | None]:
    """With no held-out row: the rule of the model that it continues, or else that for probabilities."""
    rule = Rule() if distribution is None else Rule(0.0, "one")
    if training.earlier is not None:
        earlier = Trained(training.earlier)
        match, old = match_classes(earlier.hierarchy, training.hierarchy), earlier.rule
        if distribution is not None and earlier.distribution is not None:
            inner = np.isin(np.arange(len(training.hierarchy)), match.positions[earlier.distribution.inner])
            inner = (distribution.inner | inner) & ~training.hierarchy.is_leaf
            distribution = replace(earlier.distribution, inner=inner)
        has_goal = (old.thresholds is not None) == (goal == "f1_macro")
        if has_goal and old.paths == rule.paths and old.promise is None:  # which would no longer hold
            rule = old.over(match.columns)
    if goal == "f1_macro" and rule.thresholds is None:
        raise HmlcError(
            f"--aim f1_macro needs held-out scores, and no row of {training.name} could be held out\n"
            "train on more rows and without --init, or leave out --aim"
        )
    return rule, distribution
