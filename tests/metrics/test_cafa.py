import numpy as np
import pytest

from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import LabelMatrix
from hmlc_cli.metrics import cafa
from hmlc_cli.metrics.cafa import best_over_thresholds, cafa_grid, information_accretion
from hmlc_cli.metrics.pair import Pair
from hmlc_cli.metrics.sweep import promising_thresholds
from tests.metrics.cases import CASES, awkward, brute_fmax_smin


@pytest.fixture(params=["every threshold", "screened"])
def search(request, monkeypatch):
    if request.param == "screened":
        monkeypatch.setattr(cafa, "SCREEN_ABOVE_CELLS", 0)


@pytest.mark.parametrize(("kind", "seed"), CASES)
def test_exact_optima_match_brute_force(kind, seed, search):
    truth, scores = awkward(kind, seed)
    empty = seed >= 2
    best = best_over_thresholds(Pair.of(truth, scores), recall_over_empty_rows=empty)
    assert (best.fmax, best.smin) == pytest.approx(brute_fmax_smin(truth, scores, None, None, empty))
    assert brute_fmax_smin(truth, scores, [best.fmax_threshold], None, empty)[0] == pytest.approx(best.fmax)
    assert brute_fmax_smin(truth, scores, [best.smin_threshold])[1] == pytest.approx(best.smin)


@pytest.mark.parametrize(("kind", "seed"), CASES)
def test_weights_and_a_grid_match_brute_force(kind, seed):
    truth, scores = awkward(kind, seed)
    weights = np.random.default_rng(seed).random(truth.shape[1]) * 5
    weights[0] = 0
    for grid in (None, np.array([0.125, 0.5, 0.75])):
        best = best_over_thresholds(Pair.of(truth, scores), grid, weights)
        assert (best.fmax, best.smin) == pytest.approx(brute_fmax_smin(truth, scores, grid, weights))


@pytest.mark.parametrize("spread", [1, 0.02])
@pytest.mark.parametrize("signal", [0, 0.4])
def test_screening_rules_out_thresholds_but_never_the_best(signal, spread):
    random = np.random.default_rng(1)
    truth = (random.random((150, 12)) < 0.3).astype(np.int8)
    scores = 0.5 + spread * (random.random(truth.shape) + signal * truth)
    thresholds = np.unique(scores)
    for_f, for_s = promising_thresholds(Pair.of(truth, scores), thresholds, False)
    found = brute_fmax_smin(truth, scores, for_f)[0], brute_fmax_smin(truth, scores, for_s)[1]
    assert found == pytest.approx(brute_fmax_smin(truth, scores))
    assert max(len(for_f), len(for_s)) < len(thresholds) * 0.7


def test_corners(search):
    truth = np.array([[1, 0, 1], [0, 0, 0]])
    perfect = best_over_thresholds(Pair.of(truth, truth))
    assert (perfect.fmax, perfect.smin) == (1, 0)
    silent = best_over_thresholds(Pair.of(truth, np.full(truth.shape, -np.inf)))
    assert (silent.fmax, silent.smin) == (0, 1)
    assert np.isnan(best_over_thresholds(Pair.of(0 * truth, truth)).fmax)


def test_the_grid_treats_written_scores_alike_in_both_precisions():
    written = np.arange(101) / 100
    expected = written[:, None] >= np.arange(0.01, 1, 0.01)
    for dtype in map(np.dtype, (np.float32, np.float64)):
        assert ((written.astype(dtype)[:, None] >= cafa_grid(dtype)) == expected).all()


def test_information_accretion_by_hand():
    hierarchy = Hierarchy(["a", "b", "both", "unseen"], [(0, 2), (1, 2), (0, 3)])
    labels = np.array([[1, 1, 1, 0], [1, 1, 0, 0], [1, 0, 0, -1], [0, 0, 0, 0]], dtype=np.int8)
    assert information_accretion(LabelMatrix(labels), hierarchy) == pytest.approx(
        np.log2([5 / 4, 5 / 3, 3 / 2, 3])
    )
