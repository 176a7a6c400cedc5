import numpy as np
import pytest
from sklearn import metrics as reference
from sklearn.calibration import calibration_curve

from hmlc_cli.metrics.pair import Pair
from hmlc_cli.metrics.top_k import calibration_error, propensity_scored, top_k
from tests.metrics.cases import CASES, awkward, brute_top_k


@pytest.mark.parametrize(("kind", "seed"), CASES)
def test_matches_brute_force(kind, seed):
    truth, scores = awkward(kind, seed)
    levels = np.random.default_rng(seed).integers(1, 4, truth.shape[1])
    for k in (1, 3, 5, 50):
        found, expected = top_k(Pair.of(truth, scores), k, levels), brute_top_k(truth, scores, k, levels)
        assert found == pytest.approx(expected)


def test_without_ties_matches_scikit_learn():
    truth, scores = awkward("distinct", 0, m=12)
    top = scores >= np.sort(scores, axis=1)[:, [-5]]
    found, annotated = top_k(Pair.of(truth, scores), 5, np.zeros(12)), truth.any(axis=1)
    assert found["accuracy"] == pytest.approx(reference.jaccard_score(truth, top, average="samples"))
    assert found["precision"] == pytest.approx(reference.precision_score(truth, top, average="samples"))
    assert found["ndcg"] == pytest.approx(reference.ndcg_score(truth[annotated], scores[annotated], k=5))


def test_ties_go_to_the_shallower_class_and_then_the_earlier():
    truth, scores = np.array([[0, 1, 0]]), np.ones((1, 3))
    assert top_k(Pair.of(truth, scores), 1, np.array([2, 1, 1]))["precision"] == 1
    assert top_k(Pair.of(truth, scores), 1, np.zeros(3))["precision"] == 0


def test_propensity_metrics_match_napkinxc():
    napkin = pytest.importorskip("napkinxc.metrics", reason="the reference needs napkinXC")
    truth, scores = awkward("distinct", 0, m=12)
    training = awkward("distinct", 2, n=60, m=12)[0]
    gains = napkin.Jain_et_al_inverse_propensity(training)
    lists = [np.flatnonzero(row).tolist() for row in truth], np.argsort(-scores).tolist()
    for k in (1, 3, 5):
        found = propensity_scored(Pair.of(truth, scores), k, np.zeros(12), training.sum(axis=0), 60)
        assert found["psp"] == pytest.approx(napkin.psprecision_at_k(*lists, gains, k)[-1])
        assert found["psndcg"] == pytest.approx(napkin.psndcg_at_k(*lists, gains, k)[-1])


def test_propensity_metrics_of_a_worked_case():
    truth, scores = np.array([[1, 1, 0], [0, 0, 1]]), np.array([[3, 1, 2], [2, 1, 3]])
    counts, second = np.array([50, 0, 7]), 1 / np.log2(3)
    a, b, c = 1 + (np.log(100) - 1) * (2.5 / (counts + 1.5)) ** 0.55
    found = propensity_scored(Pair.of(truth, scores), 2, np.zeros(3), counts, 100)
    assert found["psp"] == pytest.approx((a + c) / (a + b + c))
    assert found["psndcg"] == pytest.approx((a / (1 + second) + c) / ((b + a * second) / (1 + second) + c))


def test_calibration_error_matches_scikit_learns_curve():
    random = np.random.default_rng(0)
    scores = random.dirichlet(np.ones(3), 400)
    truth = np.eye(3)[random.integers(3, size=400)]
    claimed, right = scores.max(axis=1), truth[np.arange(400), scores.argmax(axis=1)]
    sizes = np.bincount((claimed * 10).astype(int))
    expected = np.average(
        abs(np.subtract(*calibration_curve(right, claimed, n_bins=10))), weights=sizes[sizes > 0]
    )
    assert calibration_error(Pair.of(truth, scores), np.asarray) == pytest.approx(expected)
