from dataclasses import asdict

import numpy as np
import pytest
from sklearn import metrics as reference

from hmlc_cli.metrics.top_k import top_k
from tests.metrics.cases import CASES, awkward, brute_top_k


@pytest.mark.parametrize(("kind", "seed"), CASES)
def test_matches_brute_force(kind, seed):
    truth, scores = awkward(kind, seed)
    levels = np.random.default_rng(seed).integers(1, 4, truth.shape[1])
    for k in (1, 3, 5, 50):
        assert asdict(top_k(truth, scores, k, levels)) == pytest.approx(brute_top_k(truth, scores, k, levels))


def test_without_ties_matches_scikit_learn():
    truth, scores = awkward("distinct", 0, m=12)
    top = scores >= np.sort(scores, axis=1)[:, [-5]]
    found, annotated = top_k(truth, scores, 5), truth.any(axis=1)
    assert found.accuracy == pytest.approx(reference.jaccard_score(truth, top, average="samples"))
    assert found.precision == pytest.approx(reference.precision_score(truth, top, average="samples"))
    assert found.ndcg == pytest.approx(reference.ndcg_score(truth[annotated], scores[annotated], k=5))


def test_ties_go_to_the_shallower_class_and_then_the_earlier():
    truth, scores = np.array([[0, 1, 0]]), np.ones((1, 3))
    assert top_k(truth, scores, 1, np.array([2, 1, 1])).precision == 1
    assert top_k(truth, scores, 1).precision == 0
