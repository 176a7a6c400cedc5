"""Training any learner on a data file: once for a model, or in folds for scores that never saw their row."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.closure import closed_upward
from hmlc_cli.data.codes import UNKNOWN, VAL
from hmlc_cli.data.copies import joined
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.folds import draw_folds
from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.data.provenance import Provenance, Use
from hmlc_cli.data.rules import Aim, PathChoice, Rule
from hmlc_cli.errors import HmlcError, UsageError, counted
from hmlc_cli.learners.auto import Auto
from hmlc_cli.learners.contract import Learner, Model, Runtime
from hmlc_cli.learners.fitting import Grid, held_out_scores, settle
from hmlc_cli.learners.stored import Trained
from hmlc_cli.learners.training_set import Prior, TrainingSet
from hmlc_cli.matrices import ScoreMatrix
from hmlc_cli.workflows.deciding.learning import learn_rule
from hmlc_cli.workflows.deciding.promising import promised_rule, with_vouching_rows
from hmlc_cli.workflows.prediction import add_classes_of, with_top

log = logging.getLogger(__name__)

USUAL_AIM = Aim()


def train(data: DataFile, learner: Learner, runtime: Runtime, **more: Any) -> Trained:
    """A model with its decision rule. `more` is for `prepare`."""
    learner, training = prepare(data, learner, runtime, **more)
    return finish(learner, learner.fit(training, runtime), data, training, runtime)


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
    """The learner with its settings chosen, and what it is to fit. `earlier` is a model to continue from."""
    if earlier is None:
        training = _training_set(data, learner, runtime, aim)
    else:
        learner, training = _continuing(data, learner, runtime, aim, Trained(earlier))
    training = replace(training, prior=prior)
    if promise := training.aim.promise:
        # Labels that have reached the features, a teacher or an earlier model cannot vouch.
        spent = labels_behind(data, training.without_labels()).rows(data.ids)
        training = with_vouching_rows(training, spent, promise, learner.seed)
    if hold_out_val:
        training = training.without_rows(training.split == VAL)
    learner, training = settle(learner, training, runtime, grid)
    if learner.costly and training.aim.serves_rare:
        if learner.refit:
            raise UsageError("--aim f1_macro needs validation rows that are not fitted; drop --refit")
        training = training.with_validation_rows(learner.seed)
    return learner, training


def finish(
    learner: Learner, model: Model, data: DataFile, training: TrainingSet, runtime: Runtime
) -> Trained:
    """A fitted model with its decision rule, and the record of the labels behind both."""
    trained = _with_rule(learner, model, training, runtime)
    record = labels_behind(data, training)
    if (promise := training.aim.promise) and (rows := training.vouching) is not None:
        labels = closed_upward(data.label_matrix()[rows], training.hierarchy, training.derived)
        scores = trained.scores(training.inputs[rows], with_top(runtime, data, len(rows), trained.usual_top))
        trained.rule = promised_rule(
            trained.rule, promise, scores, labels, training.hierarchy, np.arange(len(rows)), data.name
        )
        record |= Provenance.of_labels(data, labels.place_rows(rows, data.n_rows, UNKNOWN), "tuned")
    trained.seal(data, record)
    return trained


def score_own_rows(data: DataFile, learner: Learner, runtime: Runtime) -> None:
    """Write /scores for every row just as a method gives them, with no model file and no rule."""
    learner, training = prepare(data, learner, runtime, aim=Aim(paths="many"))
    trained = Trained.of(learner, learner.fit(training, runtime), training)
    runtime = with_top(runtime, data, data.n_rows, trained.usual_top)
    scores = trained.scores(training.inputs, runtime, coherent=False)
    data.set_scores(scores, f"baseline-{trained.method}", labels_behind(data, training).store(data))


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
    paths: PathChoice = "auto",
) -> None:
    """Write /scores: each row's from a model neither tuned nor fitted on its labels or its group's."""
    whole = replace(_training_set(data, learner, runtime, Aim(paths=paths)), refit=True)
    together = joined(whole.groups(), groups)
    whole = replace(whole, groups=lambda: together)
    runtime = with_top(replace(runtime, until_saved=None), data, data.n_rows, whole.usual_top)
    parts = draw_folds(whole.matrix, folds, learner.seed, together)
    rows, blocks, rules, kinds = [], [], [], set()
    for number in range(folds):
        chosen, training = settle(learner, whole.without_rows(parts == number), runtime, grid)
        trained = _with_rule(chosen, chosen.fit(training, runtime), training, runtime)
        rows.append(np.flatnonzero(parts == number))
        blocks.append(trained.scores(whole.inputs[rows[-1]], runtime, True, assigned))
        rules.append(trained.rule)
        kinds.update(trained.kinds)
        log.info("fold %d of %d: scored %s", len(rows), folds, counted(len(rows[-1]), "row"))
    # Only the common threshold is kept. A class's own, learned on other folds, would have seen each row.
    rule = Rule(float(np.mean([rule.threshold for rule in rules])), rules[0].paths)
    rule = replace(rule, to_leaves=all(each.to_leaves for each in rules))
    used = replace(whole, inputs=whole.inputs.only([*kinds, "graph"]))
    attrs = {"folds": folds, "coherent": not assigned, "assigned": assigned or None} | rule.attrs()
    attrs |= labels_behind(data, used, "out-of-fold").store(data)
    scores = ScoreMatrix.stack(blocks).place_rows(np.concatenate(rows), data.n_rows, np.nan)
    data.set_scores(scores, trained.method, attrs)


def _training_set(data: DataFile, learner: Learner, runtime: Runtime, aim: Aim) -> TrainingSet:
    training = replace(TrainingSet.of(data, learner.needs, runtime.image_root), aim=aim)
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
    file, aim = earlier.file, aim.after(earlier.rule)
    if isinstance(learner, Auto):
        learner = learner.as_method("maple" if file.kind == "zero-shot" else file.kind)
    learner = learner.continuing(file)
    # A network that saw only negatives of an old class would unlearn it.
    add_classes_of(earlier, data, unknown=learner.costly)
    if aim.paths == "auto" and file.kind != "zero-shot" and "paths" in file.root_attrs:
        aim = replace(aim, paths="many" if earlier.distribution is None else "one")
    training = _training_set(data, learner, runtime, aim)
    return learner, replace(training, inputs=earlier.matched(training.inputs), earlier=file)


def _with_rule(learner: Learner, model: Model, training: TrainingSet, runtime: Runtime) -> Trained:
    trained = Trained.of(learner, model, training)
    if training.aim.promise is None or training.one_path:  # else the promise alone sets the threshold
        rule, distribution = learn_rule(training, held_out_scores(learner, trained, training, runtime))
        only_leaves = distribution is not None and not distribution.inner.any()
        trained.rule, trained.distribution = replace(rule, to_leaves=only_leaves), distribution
    return trained
