import numpy as np
import pytest
from sklearn import metrics as reference
from sklearn.calibration import calibration_curve

from hmlc_cli.matrices import LabelMatrix
from hmlc_cli.metrics.counts import count_labels
from hmlc_cli.metrics.pair import Pair
from hmlc_cli.metrics.top_k import calibration_error, top_k
from tests.metrics.cases import CASES, awkward, brute_top_k


@pytest.mark.parametrize(("kind", "seed"), CASES)
def test_matches_brute_force(kind, seed):
    truth, scores = awkward(kind, seed)
    levels = np.random.default_rng(seed).integers(1, 4, truth.shape[1])
    for k in (1, 3, 5, 50):
        found, expected = top_k(Pair.of(truth, scores), k, levels), brute_top_k(truth, scores, k, levels)
        assert {name: getattr(found, name) for name in expected} == pytest.approx(expected)


def test_without_ties_matches_scikit_learn():
    truth, scores = awkward("distinct", 0, m=12)
    top = scores >= np.sort(scores, axis=1)[:, [-5]]
    found, annotated = top_k(Pair.of(truth, scores), 5), truth.any(axis=1)
    assert found.accuracy == pytest.approx(reference.jaccard_score(truth, top, average="samples"))
    assert found.precision == pytest.approx(reference.precision_score(truth, top, average="samples"))
    assert found.ndcg == pytest.approx(reference.ndcg_score(truth[annotated], scores[annotated], k=5))


def test_ties_go_to_the_shallower_class_and_then_the_earlier():
    truth, scores = np.array([[0, 1, 0]]), np.ones((1, 3))
    assert top_k(Pair.of(truth, scores), 1, np.array([2, 1, 1])).precision == 1
    assert top_k(Pair.of(truth, scores), 1).precision == 0


def test_propensity_metrics_match_napkinxc():
    napkin = pytest.importorskip("napkinxc.metrics", reason="the reference needs napkinXC")
    truth, scores = awkward("distinct", 0, m=12)
    training = awkward("distinct", 2, n=60, m=12)[0]
    gains = napkin.Jain_et_al_inverse_propensity(training)
    assert count_labels(LabelMatrix(training)).inverse_propensities() == pytest.approx(gains)
    lists = [np.flatnonzero(row).tolist() for row in truth], np.argsort(-scores).tolist()
    for k in (1, 3, 5):
        found = top_k(Pair.of(truth, scores), k, gains=gains)
        assert found.psp == pytest.approx(napkin.psprecision_at_k(*lists, gains, k)[-1])
        assert found.psndcg == pytest.approx(napkin.psndcg_at_k(*lists, gains, k)[-1])


def test_propensity_metrics_of_a_worked_case():
    truth, scores = np.array([[1, 1, 0], [0, 0, 1]]), np.array([[3, 1, 2], [2, 1, 3]])
    found, second = top_k(Pair.of(truth, scores), 2, gains=np.array([1.0, 4.0, 2.0])), 1 / np.log2(3)
    assert found.psp == pytest.approx((1 + 2) / (5 + 2))
    assert found.psndcg == pytest.approx((1 / (1 + second) + 2) / ((4 + second) / (1 + second) + 2))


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
