"""Each rival's own solver against a general one, on the objective as its paper states it."""

import numpy as np
import pytest
from scipy import sparse
from scipy.linalg import solve_sylvester
from scipy.optimize import minimize
from scipy.sparse.csgraph import laplacian
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel

from hmlc_cli import resources
from hmlc_cli.errors import HmlcError
from hmlc_cli.graph.weights import class_weights
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.learners.baselines.targets import Targets
from hmlc_cli.learners.contract import Runtime
from hmlc_cli.learners.fitting import fit
from hmlc_cli.learners.registry import make_learner
from hmlc_cli.learners.rivals import c_hmcnn, fasttag, leml, mc_pos, mlr_gl
from hmlc_cli.learners.stored import from_bytes
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.neural import gradients
from tests.data.samples import data_with

FIXED = {
    "leml": {"penalty": 0.03, "rank": 3},
    "fasttag": {"ridge": 1, "gamma": 10, "noise": 0.3},
    "mc-pos": {"shrink": 0.1, "weight": 3},
    "mlr-gl": {"c": 0.3, "sharpness": 1},
    "mlml-exact": {"beta": 1, "gamma": 0.1},
    "mlml-approx": {"beta": 1, "gamma": 0.1},
    "c-hmcnn": {"epochs": 30, "width": 16, "dropout": 0.1, "unknown": "skip", "batch": 16},
}


def problem(n=14, d=4, m=4, missing=0.3, seed=0):
    random = np.random.default_rng(seed)
    features = random.random((n, d)).astype(np.float32)
    truth = (features[:, np.arange(m) % d] + 0.1 * random.normal(size=(n, m)) > 0.55).astype(np.int8)
    return features, np.where(random.random(truth.shape) < missing, np.int8(-1), truth), truth


def training_of(features, labels):
    data = data_with(labels, list("abcdefgh"[: labels.shape[1]]), [])
    data.set_features(features)
    return TrainingSet.of(data, ["features"])


def least(objective, *shapes, seed=0, **options):
    """The matrices that minimise a function of them, by L-BFGS on finite differences."""
    ends = np.cumsum([np.prod(shape) for shape in shapes])

    def parts(flat):
        return [part.reshape(shape) for part, shape in zip(np.split(flat, ends[:-1]), shapes, strict=True)]

    start = np.random.default_rng(seed).random(ends[-1])
    options = {"maxfun": 10**6, "ftol": 1e-12, **options}
    return parts(minimize(lambda flat: objective(*parts(flat)), start, method="L-BFGS-B", options=options).x)


@pytest.mark.parametrize("n, d, rank", [(14, 4, 4), (14, 4, 1), (6, 8, 4)])
def test_leml_reaches_the_optimum_over_the_known_cells(n, d, rank):
    x, labels, _ = problem(n, d)
    x, targets = x - x.mean(axis=0), Targets.of(labels)
    penalty = 0.1 * np.linalg.norm(x.T @ targets.centred, 2)

    def objective(w, h):
        errors = (x @ w @ h.T - targets.centred)[labels >= 0]
        return (errors**2).sum() / 2 + penalty / 2 * ((w**2).sum() + (h**2).sum())

    w, h = least(objective, (d, rank), (4, rank))
    np.testing.assert_allclose(leml.fit_map(x, targets, rank, 0.1, 100), w @ h.T, atol=0.01)


@pytest.mark.parametrize("n, d", [(14, 4), (6, 8)])
def test_fasttag_reaches_the_optimum_over_every_way_to_drop_tags(n, d):
    x, labels, _ = problem(n, d, m=3)
    x, tags = x - x.mean(axis=0), np.float32(labels == 1)
    ways = [(np.array(kept), 0.7 ** sum(kept) * 0.3 ** (3 - sum(kept))) for kept in np.ndindex(2, 2, 2)]

    def objective(w, intercept, b):
        restoring = sum(chance * ((tags - (tags * kept) @ b) ** 2).sum() for kept, chance in ways)
        return ((tags @ b - x @ w - intercept) ** 2).sum() + 0.5 * (w**2).sum() + 2 * restoring

    expected = least(objective, (d, 3), (3,), (3, 3))
    found = fasttag.fit_maps(x, tags, fasttag.FastTag(ridge=0.5, gamma=2, noise=0.3))
    np.testing.assert_allclose(np.vstack(found), np.vstack(expected[:2]), atol=2e-3)


def test_mc_pos_reaches_the_optimum_of_the_nuclear_norm_problem():
    x, labels, _ = problem(5, 3, 2)
    x[0, 0], labels[-1] = 0, -1
    signs, mu = np.where(labels < 0, 0, 2 * labels - 1), 0.3

    def objective(features, own):
        z = np.hstack([features, np.ones((5, 1)), own])
        nuclear = np.sqrt(np.linalg.svd(z, compute_uv=False) ** 2 + 1e-8).sum()
        labelled = (np.logaddexp(0, -3 * signs * own) / 3)[signs != 0].sum()
        return mu * nuclear + ((features - x) ** 2 / (features + x + 1e-12)).sum() + 2 * labelled

    roots, own = least(lambda roots, own: objective(roots**2, own), (5, 3), (5, 2))
    split = mc_pos.Splitting(x, labels, weight=2, gamma=3)
    mc_pos.complete(split, mu, rank=10, rounds=300, seed=0)
    assert objective(split.z[:, :3], split.z[:, 4:]) == pytest.approx(objective(roots**2, own), abs=2e-3)
    np.testing.assert_allclose(split.scores(), expit(3 * own), atol=0.02)


def test_mc_pos_completes_a_new_row_as_it_did_the_same_row_unlabelled():
    x, labels, _ = problem(40)
    labels[30:] = -1
    training = training_of(x, labels)
    model = mc_pos.McPos(shrink=0.2, rounds=200).fit(training, Runtime())
    rows = training.inputs[np.arange(30, 40)]
    np.testing.assert_allclose(model.new_scores(rows), model.predict(rows, Runtime()), atol=0.01)


def test_mlr_gl_reaches_the_optimum_of_the_primal():
    x, labels, _ = problem(7, missing=0.1)
    positive, kernel = labels == 1, rbf_kernel(x, gamma=2)
    pairs = positive[:, :, None] & ~positive[:, None, :]

    def objective(a):
        f = kernel @ a
        errors = np.maximum(1 - f[:, :, None] + f[:, None, :], 0) * pairs
        return (a * f).sum() / 2 + 0.2 * np.sqrt((errors**2).sum(axis=1) + 1e-8).sum()

    found, (expected,) = mlr_gl.fit_ranker(kernel, positive, 0.2, 200, 0), least(objective, labels.shape)
    assert pairs.sum(axis=1).max() > 1
    assert objective(found) == pytest.approx(objective(expected), abs=1e-3)
    np.testing.assert_allclose(kernel @ found, kernel @ expected, atol=0.01)


@pytest.mark.parametrize("method", ["mlml-exact", "mlml-approx"])
def test_mlml_matches_dense_algebra(method):
    from hmlc_cli.graph.instances import make_graph

    x, labels, _ = problem(30)
    training, learner = training_of(x, labels), make_learner(method, {"beta": 2, "gamma": 0.5, "k": 5})
    over_rows = np.eye(30) + 2 * laplacian(make_graph(x, learner.graph).weights.toarray(), normed=True)
    over_classes = 0.5 * laplacian(class_weights(labels).toarray(), normed=True)
    y = np.where(labels < 0, 0, 2 * labels - 1)
    expected = solve_sylvester(over_rows, over_classes, y)
    if method == "mlml-approx":
        expected = np.linalg.inv(over_rows) @ y @ np.linalg.inv(np.eye(4) + over_classes)
    found = learner.fit(training, Runtime()).predict(training.inputs, Runtime())
    np.testing.assert_allclose(2 * found - 1, expected, atol=1e-3)


@pytest.mark.parametrize("method", ["mlml-exact", "mlml-approx"])
def test_mlml_scores_a_new_row_nearly_as_it_would_in_the_graph(method):
    x, labels, _ = problem(200)
    labels[-3:] = -1
    whole, learner = training_of(x, labels), make_learner(method, {"beta": 1, "gamma": 1, "scale": "none"})
    rows = whole.inputs[np.arange(197, 200)]
    inside = learner.fit(whole, Runtime()).predict(rows, Runtime())
    outside = learner.fit(training_of(x[:-3], labels[:-3]), Runtime()).predict(rows, Runtime())
    assert np.abs(outside - inside).max() < 0.1 * np.abs(inside - 0.5).max()


def test_c_hmcnn_follows_the_slope_of_the_max_constraint_loss():
    random, subtrees = np.random.default_rng(0), [[0, 1, 2, 3], [1, 3], [2, 3], [3], [4]]
    hierarchy = Hierarchy(list("abcde"), [(0, 1), (0, 2), (1, 3), (2, 3)])
    labels = np.int8([[1, 1, 0, 0, 1], [1, 1, 1, 1, 0], [0, 0, 0, 0, -1], [1, -1, 0, 0, 0], [1, 0, 0, 0, 1]])
    x, layers = random.normal(size=(5, 3)), [random.normal(size=shape) for shape in [(4, 6), (7, 6), (7, 5)]]

    def loss():
        values = x
        for layer in layers[:-1]:
            values = np.maximum(values @ layer[:-1] + layer[-1], 0)
        h, total = expit(values @ layers[-1][:-1] + layers[-1][-1]), 0
        for row, c in zip(*np.nonzero(labels >= 0), strict=True):
            below, y = h[row, subtrees[c]], labels[row, subtrees[c]] != 0
            total -= np.log((below * y).max() if labels[row, c] else 1 - below.max())
        return total / labels.size

    found = gradients(layers, x, lambda logits: c_hmcnn.MaxConstraintLoss(hierarchy).slope(logits, labels))
    for layer, slope in zip(layers, found, strict=True):
        for cell in np.ndindex(layer.shape):
            before = loss()
            layer[cell] += 1e-6
            assert slope[cell] == pytest.approx((loss() - before) / 1e-6, abs=1e-4)


def test_c_hmcnn_stops_where_the_held_out_labels_are_best():
    x, labels, _ = problem(60)
    learner = make_learner("c-hmcnn-features", {"width": 8}).choose(training_of(x, labels), Runtime())
    tried, best = learner.trials.tried, np.argmax(learner.trials.values)
    assert set(tried["dropout"]) == {0.7, 0.4} and set(tried["unknown"]) == {"skip", "negative"}
    assert all(getattr(learner, key) == values[best] for key, values in tried.items())


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("method", FIXED)
def test_a_saved_model_learns_and_scores_each_new_row_alone(method, layout):
    x, labels, truth = problem(160)
    trained = fit(make_learner(method, FIXED[method]), training_of(layout(x[:120]), labels[:120]), Runtime())
    trained = from_bytes(trained.file.to_bytes(), "model.h5")
    new = training_of(layout(x), labels).inputs[np.arange(120, 160)]
    scores = trained.scores(new, Runtime()).dense()
    assert roc_auc_score(truth[120:], logit(scores.clip(1e-6, 1 - 1e-6))) > 0.8
    np.testing.assert_allclose(trained.scores(new[np.array([7])], Runtime()), scores[[7]], atol=1e-5)


@pytest.mark.parametrize("method", FIXED)
def test_a_problem_too_large_for_memory_is_refused_before_it_starts(method, monkeypatch):
    monkeypatch.setattr(resources, "memory_limit", lambda: (1 << 20, "the SLURM job"))
    x, labels, _ = problem(200_000, m=8)
    with pytest.raises(HmlcError, match=r"on 200,000 rows, 4 features and 8 classes needs .* of memory"):
        fit(make_learner(method, FIXED[method]), training_of(x, labels), Runtime())


def test_mc_pos_refuses_negative_features():
    x, labels, _ = problem()
    with pytest.raises(HmlcError, match="for histograms"):
        mc_pos.McPos(scale="standard").fit(training_of(x, labels), Runtime())


@pytest.mark.parametrize("method", ["leml", "mc-pos"])
def test_a_list_of_positives_alone_is_not_read_as_all_positive(method):
    features, _, truth = problem(n=80)
    training = training_of(features, np.where(truth == 1, 1, -1))
    scores = fit(make_learner(method, FIXED[method]), training, Runtime()).scores(training.inputs, Runtime())
    assert roc_auc_score(truth, scores.dense()) > 0.75 and scores.dense().mean() < 0.7
