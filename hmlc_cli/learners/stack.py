"""Stacking: any methods' scores, combined by a small network that learns from their held-out scores."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.folds import draw_folds
from hmlc_cli.errors import HmlcError, UsageError
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.learners.baselines.closure import OwnLabels
from hmlc_cli.learners.contract import HeldOut, Learner, Model, Runtime
from hmlc_cli.learners.ensemble.stacker import Stacker, fit_stacker
from hmlc_cli.learners.fitting import fit, settle, silenced
from hmlc_cli.learners.inputs import Inputs, Kind
from hmlc_cli.learners.registry import make_learner
from hmlc_cli.learners.stored import Trained, from_bytes
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.matrices import LabelMatrix, ScoreMatrix
from hmlc_cli.settings import setting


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
        return self.joined([_scores(member, inputs, runtime) for member in self.trained])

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
    folds: int = setting(5, "Members are fitted this many more times, unless one is a network.", least=2)

    @property
    def needs(self) -> tuple[Kind, ...]:  # type: ignore[override]
        return tuple(
            dict.fromkeys(kind for text in self.members.split(",") for kind in self._member(text).needs)
        )

    def fit(self, training: TrainingSet, runtime: Runtime) -> StackModel:
        learners = [self._member(text) for text in self.members.split(",")]
        runtime = replace(runtime, top=training.usual_top) if training.is_large else runtime
        apart, folds = self._held_out(training, any(learner.costly for learner in learners))
        parts = [np.flatnonzero(folds == number) for number in range(folds.max() + 1)]
        members, held_out, kinds = [], [], set[Any]()
        for learner in learners:
            learner, seen = settle(learner, apart if learner.costly else training, runtime)
            member = Trained.of(learner, learner.fit(seen, runtime), seen)
            kinds.update(member.kinds)
            blocks = []
            for number, part in enumerate(parts):
                blind = member
                if np.isin(part, seen.labelled).any():
                    with silenced():
                        blind = fit(learner, training.without_rows(folds == number), runtime)
                blocks.append(_scores(blind, training.inputs[part], runtime))
            members.append(np.frombuffer(member.file.to_bytes(), np.uint8))
            held_out.append(ScoreMatrix.stack(blocks))
        rows = np.concatenate(parts)
        labels, settled = _targets(apart.with_validation() if len(parts) == 1 else training)
        scored, values = _side_by_side(held_out)
        cells = (
            np.searchsorted(np.union1d(training.labelled, rows), rows)[scored.cell_rows],
            scored.stored.indices,
        )
        model = StackModel(
            members, fit_stacker(values, cells, labels, settled, self.seed), settled, training.hierarchy
        )
        model.reads = (*kinds, "graph")
        model.held_out = HeldOut(rows, model.joined(held_out))
        return model

    def _held_out(self, training: TrainingSet, costly: bool) -> tuple[TrainingSet, NDArray[np.intp]]:
        """What a costly member fits, and each row's fold, or -1. With such a member, there is only one."""
        if costly:
            training = training.with_validation_rows(self.seed)
            folds = np.where(np.isin(np.arange(training.shape[0]), training.validation_rows), 0, -1)
        elif (count := min(self.folds, len(training.distinct))) > 1:
            folds = np.where(
                training.matrix.labelled(),
                draw_folds(training.matrix, count, self.seed, training.groups()),
                -1,
            )
        if len(training.distinct) < 2 or folds.max() < 0:
            raise HmlcError(f"{training.name} has too few labelled rows, and stacking must hold some out")
        return training, folds

    def _member(self, text: str) -> Learner:
        method, *pairs = text.strip().split(":")
        if method == "stack" or not all("=" in pair for pair in pairs):
            raise UsageError(f"members: {text!r} must be another method, with any :KEY=VALUE after it")
        given = dict(pair.split("=", 1) for pair in pairs)
        learner = make_learner(method, {"seed": self.seed, **given})
        return learner.with_settings({"refit": self.refit and not learner.costly})


def _scores(trained: Trained, inputs: Inputs, runtime: Runtime) -> ScoreMatrix:
    blocks = trained.blocks(trained.matched(inputs), runtime)
    return ScoreMatrix.stack([block.top(runtime.top) if runtime.top else block for block in blocks])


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
