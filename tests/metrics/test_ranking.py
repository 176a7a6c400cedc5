from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics as reference

from hmlc_cli.errors import HmlcError
from hmlc_cli.metrics import ranking
from hmlc_cli.metrics.pair import Pair
from hmlc_cli.metrics.ranking import ap, auprc, auprc_macro, class_areas, pooled_curve, row_ap
from tests.metrics.cases import CASES, awkward, finite_ranks


def roc_auc(truth, scores):
    return ranking.roc_auc(Pair.of(truth, scores))


ALL = (ap, auprc, auprc_macro, roc_auc)


def close(value):
    return pytest.approx(value, abs=1e-12, nan_ok=True)


@pytest.mark.parametrize(("kind", "seed"), CASES)
def test_ap_matches_scikit_learn(kind, seed):
    truth, scores = awkward(kind, seed)
    expected = [
        reference.label_ranking_average_precision_score([t[t >= 0]], [s[t >= 0]]) if (t == 0).any() else 1
        for t, s in zip(truth, finite_ranks(scores), strict=True)
        if (t == 1).any()
    ]
    assert ap(truth, scores) == close(np.mean(expected))


@pytest.mark.parametrize(("kind", "seed"), CASES)
def test_pooled_areas_match_scikit_learn(kind, seed):
    truth, scores = awkward(kind, seed)
    known = truth[truth >= 0], finite_ranks(scores)[truth >= 0]
    assert auprc(truth, scores) == close(reference.average_precision_score(*known))
    assert roc_auc(truth, scores) == close(reference.roc_auc_score(*known))


@pytest.mark.parametrize(("kind", "seed"), CASES)
def test_class_areas_match_scikit_learn(kind, seed):
    truth, scores = awkward(kind, seed)
    columns = [(t[t >= 0], s[t >= 0]) for t, s in zip(truth.T, finite_ranks(scores).T, strict=True)]
    precisions = [reference.average_precision_score(t, s) if t.any() else np.nan for t, s in columns]
    areas = [reference.roc_auc_score(t, s) if 0 < t.sum() < len(t) else np.nan for t, s in columns]
    assert class_areas(Pair.of(truth, scores)) == close(np.array([precisions, areas]))
    assert auprc_macro(truth, scores) == close(np.nanmean(precisions))


def test_curve_points_are_scikit_learns():
    truth, scores = awkward("tied", 0)
    curve = pooled_curve(Pair.of(truth, scores))
    precision, recall, thresholds = reference.precision_recall_curve(truth.ravel(), scores.ravel())
    at = np.searchsorted(thresholds, curve.thresholds)
    assert (curve.precision, curve.recall) == (close(precision[at]), close(recall[at]))


def test_a_hand_worked_row_ranks_ties_worst():
    assert ap(np.array([[1, 0, 1, 0]]), np.array([[0.9, 0.9, 0.2, 0.1]])) == close((1 / 2 + 2 / 3) / 2)


@pytest.mark.parametrize("metric", ALL)
@pytest.mark.parametrize("truth", [np.zeros((3, 2)), np.full((3, 2), -1), np.zeros((0, 2)), np.zeros((3, 0))])
def test_no_positive_is_undefined(metric, truth):
    assert np.isnan(metric(truth, np.ones(truth.shape)))


@pytest.mark.parametrize("metric", [row_ap, class_areas, ranking.roc_auc])
def test_a_selection_equals_its_copy_and_inputs_are_untouched(metric):
    truth, scores = awkward("distinct", 1, m=40)
    truth.flags.writeable = scores.flags.writeable = False
    rows = np.array([5, 3, 3, 20, 9, 1])
    for columns in (np.arange(39, 2, -1), np.array([7, 0, 12])):
        expected = metric(Pair.of(truth[np.ix_(rows, columns)], scores[np.ix_(rows, columns)]))
        assert metric(replace(Pair.of(truth, scores), rows=rows, columns=columns)) == close(expected)


@pytest.mark.parametrize("metric", ALL)
def test_nan_is_refused_only_where_the_truth_is_known(metric):
    truth, scores = awkward("distinct", 1)
    assert metric(truth, np.where(truth < 0, np.nan, scores)) == close(metric(truth, scores))
    with pytest.raises(HmlcError, match="NaN"):
        metric(truth, np.where(truth == 0, np.nan, scores))


def test_shapes_must_agree():
    with pytest.raises(HmlcError, match=r"\(2, 3\).*\(3, 2\)"):
        ap(np.ones((2, 3)), np.ones((3, 2)))
