"""Stacking: any methods' scores, combined by a small network that learns from their held-out scores."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError, UsageError
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.learners.baselines.own_labels import OwnLabels
from hmlc_cli.learners.contract import HeldOut, Learner, Model, Runtime
from hmlc_cli.learners.ensemble.stacker import Stacker, fit_stacker
from hmlc_cli.learners.fitting import settle, unseen_scores
from hmlc_cli.learners.inputs import Inputs, Kind
from hmlc_cli.learners.registry import make_learner
from hmlc_cli.learners.stored import Trained, from_bytes
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.matrices import LabelMatrix, ScoreMatrix
from hmlc_cli.settings import setting

ENOUGH_ROWS = 4000  # to learn the join from


@dataclass
class StackModel(Model):
    members: list[NDArray[np.uint8]]  # the bytes of a model file each
    stacker: Stacker
    settled: NDArray[np.bool_]  # the classes that it was fitted on; the others take the members' mean
    hierarchy: Hierarchy

    @cached_property
    def trained(self) -> list[Trained]:
        return [from_bytes(member.tobytes(), "a member of the stack") for member in self.members]

    def predict(self, inputs: Inputs, runtime: Runtime) -> ScoreMatrix:
        return self.joined([member.scores(inputs, runtime) for member in self.trained])

    def joined(self, scores: list[ScoreMatrix]) -> ScoreMatrix:
        scored, values = _side_by_side(scores)
        rows, classes = scored.cell_rows, scored.stored.indices
        plain = np.mean(values, axis=0).clip(0, 1)
        return scored.with_cells(
            rows, classes, np.where(self.settled[classes], self.stacker.predict(values, classes), plain)
        )


@dataclass(frozen=True, kw_only=True)
class Stack(Learner):
    """Combines any methods, by a small network fitted to their held-out scores."""

    members: str = setting(
        "kernel,forest", "The methods, each with any settings: linear:c=0.1:scale=l2,forest."
    )
    folds: int = setting(5, "A member with no held-out scores is fitted this many more times.", least=2)

    @property
    def needs(self) -> tuple[Kind, ...]:  # type: ignore[override]
        return tuple(
            dict.fromkeys(kind for text in self.members.split(",") for kind in self._member(text).needs)
        )

    def fit(self, training: TrainingSet, runtime: Runtime) -> StackModel:
        learners = [self._member(text) for text in self.members.split(",")]
        runtime = replace(runtime, top=training.usual_top) if training.is_large else runtime
        # A costly member is fitted only once, so the join can learn only from the validation rows.
        costly = any(learner.costly for learner in learners)
        apart = training.with_validation_rows(self.seed) if costly else training
        rows = apart.validation_rows if costly else training.labelled
        if len(training.distinct) < 2 or not len(rows):
            raise HmlcError(f"{training.name} has too few labelled rows, and stacking must hold some out")
        members = []
        for learner in learners:
            learner, seen = settle(learner, apart if learner.costly else training, runtime)
            trained = Trained.of(learner, learner.fit(seen, runtime), seen)
            members.append((learner, trained, seen))
            own = trained.model.held_out
            if own and len(shared := np.intersect1d(rows, own.rows)) >= min(0.8 * len(rows), ENOUGH_ROWS):
                rows = shared
        folds = 1 if costly else self.folds
        held_out = [unseen_scores(*member, rows, runtime, folds) for member in members]
        judged = apart.with_validation() if costly else training
        (labels, settled), (scored, values) = _targets(judged), _side_by_side(held_out)
        cells = np.searchsorted(judged.labelled, rows)[scored.cell_rows], scored.stored.indices
        files = [np.frombuffer(trained.file.to_bytes(), np.uint8) for _, trained, _ in members]
        model = StackModel(
            files, fit_stacker(values, cells, labels, settled, self.seed), settled, training.hierarchy
        )
        model.reads = ("graph", *(kind for _, trained, _ in members for kind in trained.kinds))
        model.held_out = HeldOut(rows, model.joined(held_out))
        return model

    def _member(self, text: str) -> Learner:
        method, *pairs = text.strip().split(":")
        if method == "stack" or not all("=" in pair for pair in pairs):
            raise UsageError(f"members: {text!r} must be another method, with any :KEY=VALUE after it")
        given = dict(pair.split("=", 1) for pair in pairs)
        learner = make_learner(method, {"seed": self.seed, **given})
        return learner.with_settings({"refit": self.refit and not learner.costly})


def _side_by_side(scores: list[ScoreMatrix]) -> tuple[ScoreMatrix, list[NDArray[np.float32]]]:
    """The cells that any member scores, and each member's scores in them: 0 where it has none."""
    scored = ScoreMatrix.cellwise(lambda *values: reduce(np.maximum, values), *scores)
    return scored, [
        np.nan_to_num(each.at(scored.cell_rows, scored.stored.indices), neginf=0) for each in scores
    ]


def _targets(training: TrainingSet) -> tuple[LabelMatrix, NDArray[np.bool_]]:
    """The labelled rows' labels, and the classes in which no unknown descendant could overturn them."""
    if training.is_large:
        return training.matrix[training.labelled], np.ones(training.shape[1], bool)
    own = OwnLabels(training.given()[training.labelled], training.hierarchy, training.derived)
    return LabelMatrix(own.values), own.settled()
