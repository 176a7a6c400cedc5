import numpy as np
import pytest
from sklearn import metrics as reference

from hmlc_cli.metrics.decisions import confusion
from tests.metrics.cases import CASES, awkward, random_dag


@pytest.mark.parametrize(("kind", "seed"), CASES)
def test_pooled_counts_match_scikit_learn(kind, seed):
    truth, scores = awkward(kind, seed)
    hierarchy = random_dag(seed, truth.shape[1])
    predicted = scores >= 0.5
    closed = np.zeros_like(predicted)
    for row, marks in zip(closed, predicted, strict=True):
        row[hierarchy.with_ancestors(np.flatnonzero(marks).tolist())] = True
    for closure, labels in ((None, predicted), (hierarchy, closed)):
        found = confusion(truth, scores, 0.5, closure).pooled()
        known = truth[truth >= 0], labels[truth >= 0]
        expected = reference.precision_recall_fscore_support(*known, average="binary")[:3]
        assert (found.precision, found.recall, found.f1) == pytest.approx(expected)
        assert found.hamming_loss == pytest.approx(reference.hamming_loss(*known))


def test_each_class_matches_scikit_learn():
    truth, scores = awkward("tied", 0)
    expected = reference.f1_score(truth, scores >= 0.5, average=None, zero_division=np.nan)
    assert confusion(truth, scores, 0.5).f1 == pytest.approx(expected, nan_ok=True)


def test_a_float32_score_passes_the_threshold_it_was_written_as():
    assert confusion(np.ones((1, 1)), np.array([[0.7]], dtype=np.float32), np.float64(0.7)).hits == 1
