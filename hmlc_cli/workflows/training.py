"""Training any learner on a data file: once for a model, or in folds for scores that never saw their row."""

from __future__ import annotations

import logging
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.closure import closed_upward
from hmlc_cli.data.codes import UNKNOWN, VAL
from hmlc_cli.data.copies import joined
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.folds import draw_folds
from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.data.provenance import Provenance, Use
from hmlc_cli.data.row_keys import RowKeys
from hmlc_cli.data.rules import Rule
from hmlc_cli.errors import HmlcError, UsageError, counted
from hmlc_cli.learners.auto import Auto
from hmlc_cli.learners.contract import Learner, Model, Runtime
from hmlc_cli.learners.fitting import Grid, held_out_scores, settle
from hmlc_cli.learners.registry import make_learner
from hmlc_cli.learners.stored import Trained
from hmlc_cli.learners.training_set import Prior, TrainingSet
from hmlc_cli.matrices import ScoreMatrix
from hmlc_cli.workflows.deciding.learning import Aim, learn_rule
from hmlc_cli.workflows.deciding.promising import promised_rule, with_vouching_rows
from hmlc_cli.workflows.prediction import add_classes_of, with_top

log = logging.getLogger(__name__)

USUAL_AIM = Aim()


def train(
    data: DataFile,
    learner: Learner,
    runtime: Runtime,
    grid: Grid | None = None,
    prior: Prior | None = None,
    earlier: ModelFile | None = None,
    hold_out_val: bool = False,
    aim: Aim | None = USUAL_AIM,
) -> Trained:
    """A model, with a decision rule unless there is no `aim`. `earlier` is a model to continue from."""
    aim = aim.after(earlier.rule()) if aim and earlier else aim
    learner, training = prepare(
        data, learner, runtime, grid, prior, earlier, hold_out_val, aim or Aim(paths="many")
    )
    return finish(learner, learner.fit(training, runtime), data, training, runtime, aim)


def prepare(
    data: DataFile,
    learner: Learner,
    runtime: Runtime,
    grid: Grid | None = None,
    prior: Prior | None = None,
    earlier: ModelFile | None = None,
    hold_out_val: bool = False,
    aim: Aim = USUAL_AIM,
) -> tuple[Learner, TrainingSet]:
    """The learner with its settings chosen, and what it is to fit."""
    if earlier is None:
        training = _training_set(data, learner, runtime, aim)
    else:
        learner, training = _continuing(data, learner, runtime, aim, Trained(earlier))
    training = replace(training, prior=prior)
    if aim.promise is not None:
        # Labels that have reached the features, a teacher or an earlier model cannot vouch.
        spent = labels_behind(data, training.without_labels()).rows(data.ids)
        training = with_vouching_rows(training, spent, aim.promise, learner.seed)
    if hold_out_val:
        training = training.without_rows(training.split == VAL)
    learner, training = settle(learner, training, runtime, grid)
    if learner.costly and aim.goal == "f1_macro":
        if learner.refit:
            raise UsageError("--aim f1_macro needs validation rows that are not fitted; drop --refit")
        training = training.with_validation_rows(learner.seed)
    return learner, training


def finish(
    learner: Learner,
    model: Model,
    data: DataFile,
    training: TrainingSet,
    runtime: Runtime,
    aim: Aim | None = USUAL_AIM,
) -> Trained:
    """A fitted model with its decision rule, the labels behind both, and the commands that made its data."""
    trained = _with_rule(learner, model, training, runtime, aim)
    record = labels_behind(data, training)
    if aim and aim.promise and (rows := training.vouching) is not None:
        hierarchy, rows = training.hierarchy, np.random.default_rng(learner.seed).permutation(rows)
        labels = closed_upward(data.label_matrix()[rows], hierarchy, training.derived)
        runtime = with_top(runtime, data, len(rows), trained.usual_top)
        scores = trained.scores(training.inputs[rows], runtime)
        rule = promised_rule(
            trained.rule, aim.promise, scores, labels, hierarchy, np.arange(len(rows)), data.name
        )
        trained.keep(rule, trained.distribution)
        record |= Provenance.of_labels(data, labels.place_rows(rows, data.n_rows, UNKNOWN), "tuned")
    trained.remember(record, RowKeys.of(data))
    trained.file.put_vocabulary(data.vocabulary())
    trained.file.put("history", data.history())
    return trained


def labels_behind(data: DataFile, training: TrainingSet, use: Use = "fitted") -> Provenance:
    """All the labels that have reached whatever was learned from a training set."""
    record = Provenance.of_labels(data, training.matrix, use)
    if training.validated and not training.refit:
        record |= Provenance.of_labels(data, training.validation(), "tuned")
    if {"features", "graph"} & set(training.inputs.kinds):
        record |= Provenance.of(data, "features").passed_on()
    if training.prior and training.prior.provenance:
        record |= training.prior.provenance.passed_on()
    if training.earlier is not None:
        record |= Trained(training.earlier).record_in(data, training.inputs).passed_on()
    return record


def cross_validate(
    data: DataFile,
    learner: Learner,
    runtime: Runtime,
    folds: int = 5,
    groups: NDArray[np.intp] | None = None,
    grid: Grid | None = None,
    assigned: bool = False,
    aim: Aim = USUAL_AIM,
) -> None:
    """Write /scores: each row's from a model neither tuned nor fitted on its labels or its group's."""
    whole = replace(_training_set(data, learner, runtime, aim), refit=True)
    together = joined(whole.groups(), groups)
    whole = replace(whole, groups=lambda: together)
    runtime = with_top(runtime, data, data.n_rows, whole.usual_top)
    parts = draw_folds(whole.matrix, folds, learner.seed, together)
    rows, blocks, rules, kinds = [], [], [], set()
    for number in range(folds):
        chosen, training = settle(learner, whole.without_rows(parts == number), runtime, grid)
        trained = _with_rule(chosen, chosen.fit(training, runtime), training, runtime, aim)
        rows.append(np.flatnonzero(parts == number))
        blocks.append(trained.scores(whole.inputs[rows[-1]], runtime, True, assigned))
        rules.append(trained.rule)
        kinds.update(trained.kinds)
        log.info("fold %d of %d: scored %s", len(rows), folds, counted(len(rows[-1]), "row"))
    # Only the common threshold is kept. A class's own, learned on other folds, would have seen each row.
    rule = Rule(float(np.mean([rule.threshold for rule in rules])), rules[0].paths)
    used = replace(whole, inputs=whole.inputs.only([*kinds, "graph"]))
    attrs = {"folds": folds, "coherent": not assigned, "assigned": assigned or None} | rule.attrs()
    attrs |= labels_behind(data, used, "out-of-fold").store(data)
    scores = ScoreMatrix.stack(blocks).place_rows(np.concatenate(rows), data.n_rows, np.nan)
    data.set_scores(scores, trained.method, attrs)


def _training_set(data: DataFile, learner: Learner, runtime: Runtime, aim: Aim) -> TrainingSet:
    training = TrainingSet.of(data, learner.needs, runtime.image_root)
    if "features" in training.inputs.kinds and (cells := Provenance.of(data, "features").withheld(data)):
        raise HmlcError(
            f"the /features of {data.name} come from a model that saw {counted(cells, 'label')} now hidden "
            "or in the test rows; embed with a backbone, or train that model after `split` and `mask`"
        )
    if aim.paths != "auto":
        return replace(training, one_path=aim.paths == "one")
    if training.one_path:
        log.info("each row lies on one path, so siblings exclude one another (else give --paths many)")
    return training


def _continuing(
    data: DataFile, learner: Learner, runtime: Runtime, aim: Aim, earlier: Trained
) -> tuple[Learner, TrainingSet]:
    """With the earlier model's settings, inputs and paths, and its classes too, so that none is forgotten."""
    file = earlier.file
    if isinstance(learner, Auto):
        learner = make_learner(
            "maple" if file.kind == "zero-shot" else file.kind, learner.given, learner.config
        )
    learner = learner.continuing(file)
    # A network that saw only negatives of an old class would unlearn it.
    add_classes_of(earlier, data, unknown=learner.costly)
    if aim.paths == "auto" and file.kind != "zero-shot" and "paths" in file.root_attrs:
        aim = replace(aim, paths="many" if earlier.distribution is None else "one")
    training = _training_set(data, learner, runtime, aim)
    return learner, replace(training, inputs=earlier.matched(training.inputs), earlier=file)


def _with_rule(
    learner: Learner, model: Model, training: TrainingSet, runtime: Runtime, aim: Aim | None
) -> Trained:
    trained = Trained.of(learner, model, training)
    if aim and (aim.promise is None or training.one_path):  # else the promise alone sets the threshold
        trained.keep(*learn_rule(training, held_out_scores(learner, trained, training, runtime), aim.goal))
    return trained
