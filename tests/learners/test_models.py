import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

from hmlc_cli.graph.scaling import Scaling
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.learners.baselines import ridge as kernel
from hmlc_cli.learners.baselines.forest import fit_forest
from hmlc_cli.learners.baselines.linear import fit_each_class
from hmlc_cli.learners.baselines.own_labels import OwnLabels, close
from hmlc_cli.learners.baselines.svm import fit_svm
from hmlc_cli.learners.baselines.targets import Targets
from hmlc_cli.learners.ensemble.learner import EVIDENCE_RIDGE, _from_other_labels, fit_ensemble
from hmlc_cli.learners.ensemble.refiner import cross_predict
from hmlc_cli.learners.ensemble.stacker import fit_stacker
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.matrices import LabelMatrix
from tests.data.samples import data_with


def stacker_of(scores, labels):
    cells = np.arange(len(labels))[:, None], np.arange(labels.shape[1])
    return fit_stacker(scores, cells, LabelMatrix(labels), np.ones(labels.shape[1], bool), 0)


LAYOUTS = pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])


def prior_for(features, given):
    data = data_with(given, list("abcd"[: len(given[0])]), [])
    data.set_features(np.float32(features))
    return fit_ensemble(TrainingSet.of(data, ["features"]), seed=0)[1]


def problem(n=120, missing=0.0, seed=0):
    random = np.random.default_rng(seed)
    features = random.normal(size=(n, 4)).astype(np.float32)
    truth = (features[:, :3] + 0.5 * random.normal(size=(n, 3)) > [0, 0.5, 1]).astype(np.int8)
    return features, np.where(random.random(truth.shape) < missing, np.int8(-1), truth), truth


@LAYOUTS
@pytest.mark.parametrize("low_rank", [False, True])
def test_kernel_ridge_and_its_leave_one_out_match_scikit_learn(layout, low_rank, monkeypatch):
    features, labels, _ = problem()
    monkeypatch.setattr(kernel, "BLOCK_ROWS", 50)
    if low_rank:  # every row is a landmark, so the form is exact
        monkeypatch.setattr(kernel, "MOST_EXACT_ROWS", 10)
    choice = kernel.KernelChoice(Scaling.fit(features, "none"), gamma=0.3, ridge=0.5, error=0)
    model, held_out = kernel.fit_kernel(layout(features), Targets.of(labels), choice)
    mean, reference = labels.mean(axis=0), KernelRidge(0.5, kernel="rbf", gamma=0.3)
    expected = reference.fit(features, labels - mean).predict(features + 0.1) + mean
    np.testing.assert_allclose(model.predict(layout(features + np.float32(0.1))), expected, atol=2e-3)
    without_first = reference.fit(features[1:], labels[1:] - mean).predict(features[:1]) + mean
    np.testing.assert_allclose(held_out[:1], without_first, atol=2e-3)


def test_the_kernel_search_finds_the_scaling_that_the_data_needs():
    features, labels, _ = problem()
    features[:, 3] *= 1000
    scalings = [Scaling.fit(features, method) for method in ("none", "l2", "standard")]
    assert kernel.choose_kernels(features, Targets.of(labels), scalings, 2, 0)[0].scaling.method == "standard"


@LAYOUTS
def test_logistic_regression_matches_scikit_learn_on_the_known_cells(layout):
    features, labels, _ = problem(missing=0.4)
    weights = fit_each_class(layout(features), labels, c=0.5)
    for column, known in enumerate((labels != -1).T):
        reference = LogisticRegression(C=0.5, tol=1e-8).fit(features[known], labels[known, column])
        np.testing.assert_allclose(
            weights[:, column], [*reference.coef_[0], *reference.intercept_], atol=5e-3
        )


@LAYOUTS
def test_the_svm_matches_scikit_learn_on_the_known_cells(layout):
    features, labels, _ = problem(missing=0.2)
    labels[:, 2] = np.minimum(labels[:, 2], 0)
    labels[labels.max(axis=1) == -1] = 0
    scores = expit(
        fit_svm(layout(features), labels, Scaling.fit(features, "none"), c=1.0).predict(layout(features))
    )
    known = labels[:, 0] != -1
    margins = (
        SVC(gamma=1 / (4 * features.var())).fit(features[known], labels[known, 0]).decision_function(features)
    )
    np.testing.assert_allclose(scores[:, 0], 1 / (1 + np.exp(-margins)), atol=2e-3)
    assert scores[:, 2].max() < 1e-6


@LAYOUTS
def test_the_forest_learns_and_its_out_of_bag_scores_do_not_memorise(layout):
    features, labels, _ = problem(n=400)
    labels[:, 2] = np.random.default_rng(1).integers(2, size=400)
    forest, out_of_bag = fit_forest(layout(features), Targets.of(labels))
    assert roc_auc_score(labels[:, 0], out_of_bag[:, 0]) > 0.88
    assert roc_auc_score(labels[:, 2], out_of_bag[:, 2]) < 0.6
    assert roc_auc_score(labels[:, 2], forest.predict(layout(features))[:, 2]) > 0.8


def test_the_stacker_recovers_probabilities_despite_thinning_the_negatives():
    random = np.random.default_rng(0)
    chance = random.beta(0.2, 4, size=(4000, 50)).astype(np.float32)
    labels = (random.random(chance.shape) < chance).astype(np.int8)
    scores = [np.sqrt(chance), random.random(chance.shape, dtype=np.float32)]
    predicted = stacker_of(scores, labels).predict(scores)
    assert np.abs(predicted - chance).mean() < 0.1 * chance.mean()


def test_on_a_tiny_set_the_stacker_does_not_learn_from_noise():
    random = np.random.default_rng(0)
    labels = (random.random((60, 4)) < 0.3).astype(np.int8)
    seen, new = random.uniform(0.1, 0.5, size=(2, 4, 60, 4)).astype(np.float32)
    predicted = stacker_of(list(seen), labels).predict(list(new))
    assert np.abs(predicted - labels.mean(axis=0)).mean() < 0.05


def test_evidence_from_other_labels_uses_neither_the_cell_nor_its_row():
    targets = Targets.of(problem(missing=0.3)[1])
    x = targets.centred
    expected = Ridge(EVIDENCE_RIDGE, fit_intercept=False).fit(x[1:, 1:], x[1:, 0]).predict(x[:1, 1:])[0]
    assert _from_other_labels(targets)[0, 0] == pytest.approx(
        expected / targets.known_rate[0] + targets.mean[0], abs=1e-5
    )


@pytest.mark.parametrize(
    "parent, expected", [("derived", 1 - 0.7**2), ("independent", 1 - 0.7**3), ("closed", 0.51)]
)
def test_hidden_children_raise_a_parent_only_if_its_labels_omit_them(parent, expected):
    random = np.random.default_rng(0)
    given = (random.random((20000, 3)) < 0.3).astype(np.int8)
    if parent == "closed":
        given[:, 0] = given[:, 1:].max(axis=1)
    given[:, 1:][random.random((20000, 2)) < 0.8] = -1
    own = OwnLabels(
        given, Hierarchy(list("pab"), [(0, 1), (0, 2)]), np.array([parent == "derived", False, False])
    )
    chances = np.tile(Targets.of(own.values).mean, (20000, 1))
    assert close(chances, own.influence(chances))[0, 0] == pytest.approx(expected, abs=0.02)
    assert own.settled().tolist() == [parent == "closed", True, True]


def test_the_ensemble_fills_a_cell_from_its_rows_other_labels_where_features_say_nothing():
    random = np.random.default_rng(0)
    truth = np.repeat(random.random((300, 2)) < 0.4, 2, axis=1).astype(np.int8)
    hidden = (random.random(truth.shape) < 0.5) & [False, True, False, True]
    features = random.normal(size=(300, 3)).astype(np.float32)
    prior = prior_for(features, np.where(hidden, -1, truth))
    assert roc_auc_score(truth[hidden], prior[hidden]) > 0.99


@pytest.mark.parametrize("given", [[[1], [-1], [-1]], [[1], [0], [-1]], [[0, 0], [0, -1], [-1, -1]]])
@pytest.mark.parametrize("features", [np.zeros((3, 1)), [[1e30, np.nan], [0, np.nan], [5, np.nan]]])
def test_the_ensemble_gives_probabilities_on_degenerate_data(given, features):
    prior = prior_for(features, given)
    assert ((prior >= 0) & (prior <= 1)).all()


def test_the_refiners_cross_predictions_know_nothing_of_random_labels():
    random = np.random.default_rng(0)
    features = random.normal(size=(300, 2)).astype(np.float32)
    labels = (random.random((300, 40)) < 0.3).astype(np.int8)
    choice = kernel.KernelChoice(Scaling.fit(features, "none"), gamma=0.1, ridge=3, error=0)
    rows, scores = cross_predict(features, labels, choice, 0, np.arange(300))
    assert sorted(rows) == list(range(300))
    assert roc_auc_score(labels[rows], scores) == pytest.approx(0.5, abs=0.04)
