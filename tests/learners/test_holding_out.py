"""Whatever is learned from held-out scores must find nothing in labels drawn at random."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from hmlc_cli.data.mask import mask_labels
from hmlc_cli.errors import HmlcError
from hmlc_cli.learners.baselines.forest import Trees
from hmlc_cli.learners.contract import Runtime
from hmlc_cli.learners.fitting import fit, held_out_scores, settle
from hmlc_cli.learners.registry import make_learner
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.learners.tuning_folds import make_folds
from hmlc_cli.matrices import ScoreMatrix
from hmlc_cli.workflows.training import cross_validate, train
from tests.data.samples import data_with


def noise(copied, rows=120):
    """The first `copied` rows come twice."""
    random, order = np.random.default_rng(0), np.r_[np.arange(rows), np.arange(copied)]
    data = data_with((random.random((rows, 6)) < 0.4)[order], list("abcdef"), [])
    data.set_features(random.normal(size=(rows, 8))[order])
    return data


@pytest.mark.parametrize("copied", [40, 120])
@pytest.mark.parametrize("method", ["kernel", "forest", "svm", "stack"])
def test_a_copy_does_not_give_a_held_out_row_away(method, copied):
    settings = {"svm": {"c": 100}, "stack": {"folds": 2}}.get(method)
    learner, training = settle(
        make_learner(method, settings), TrainingSet.of(noise(copied), ["features"]), Runtime()
    )
    held_out = held_out_scores(learner, fit(learner, training, Runtime()), training, Runtime())
    assert roc_auc_score(training.labels[held_out.rows], ScoreMatrix.of(held_out.scores).dense()) < 0.66


def test_copies_stay_together_in_cross_validation_and_in_tuning():
    cross_validate(data := noise(120), make_learner("forest"), Runtime(), folds=2)
    assert roc_auc_score(data.labels(), data.scores()) < 0.6
    mask_labels(masked := noise(120), 0.3)
    for data in (noise(120), masked):
        for fold in make_folds(TrainingSet.of(data, ["features"]), 0)[0]:
            assert (fold.given.dense()[(fold.rows + 120) % 240][fold.answers.dense() != -1] == -1).all()


def test_tuning_that_was_asked_for_is_not_skipped():
    with pytest.raises(HmlcError, match="cannot tune"):
        train(noise(0, rows=5), make_learner("svm"), Runtime(), grid={"c": ["1", "2"]})


def test_a_stack_fits_a_costly_member_once_and_learns_which_member_to_trust(monkeypatch):
    fitted, usual = [], Trees.fit

    def counted_fit(self, training, runtime):
        fitted.append(len(training.labelled))
        return usual(self, training, runtime)

    counted_fit.__annotations__ = usual.__annotations__
    monkeypatch.setattr(Trees, "fit", counted_fit)
    monkeypatch.setattr(Trees, "costly", True)
    data = noise(0, rows=400)
    data.set_codes("labels", data.features()[:, :6] > 0.3)
    trained = train(data, make_learner("stack", {"members": "forest,frequency", "refit": True}), Runtime())
    new = np.random.default_rng(1).normal(size=(400, 8)).astype(np.float32)
    scores = trained.scores(replace(trained.inputs(data), features=new), Runtime()).dense()
    assert fitted == [320] and np.mean((scores > trained.rule.threshold) == (new[:, :6] > 0.3)) > 0.78
