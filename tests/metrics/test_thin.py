"""Every pass over thin matrices, and over one row of scores for all, against the same pass over arrays."""

import numpy as np
import pytest

from hmlc_cli.matrices import LabelMatrix, ScoreMatrix, cell_matrix
from hmlc_cli.metrics import cafa, coherence, decisions, ranking
from hmlc_cli.metrics.pair import Pair
from hmlc_cli.metrics.top_k import calibration_error, propensity_scored, top_k
from tests.metrics.cases import awkward, random_dag

M = 14


def surveyed(pair, hierarchy, weights):
    leaves = pair.among(np.flatnonzero(hierarchy.is_leaf))
    levels, best = hierarchy.levels, [cafa.best_over_thresholds(pair, None, w) for w in (None, weights)]
    return {
        "ap": [ranking.row_ap(pair), ranking.row_ap(leaves)],
        "pooled": [ranking.pooled_curve(pair).auprc, ranking.roc_auc(pair)],
        "classes": ranking.class_areas(pair),
        "top": [[*top_k(pair, k, levels).values()] for k in (1, 4, 50)],
        "rare": [[*propensity_scored(pair, k, levels, 9 * weights, 50).values()] for k in (1, 4, 50)],
        "calibration": calibration_error(pair, lambda values: np.clip(values, 0, 1)),
        "outcomes": [[*decisions.outcomes(pair, 0.4, h).values()] for h in (None, hierarchy)],
        "answers": [*decisions.answers(leaves, 0.4, hierarchy, levels[hierarchy.is_leaf]).values()],
        "confusions": decisions.count_confusions(leaves, 0.4),
        "violations": coherence.violations(pair, hierarchy),
        "ahl": coherence.hierarchical_loss(pair, hierarchy, levels, pair.truth),
        "best": [(each["fmax"], each["smin"]) for each in best],
        "counts": np.hstack(pair.counts),
    }


@pytest.mark.parametrize("kind", ["distinct", "tied", "infinite", "shared"])
@pytest.mark.parametrize("seed", range(4))
def test_thin_equals_dense(kind, seed, monkeypatch):
    monkeypatch.setattr(cell_matrix, "THIN", 0)
    random, hierarchy = np.random.default_rng(seed), random_dag(seed, M)
    truth, scores = awkward("tied" if kind == "shared" else kind, seed, m=M)
    truth[5:8][truth[5:8] == 0] = -1
    weights, rows = random.integers(0, 4, M) / 3, np.sort(random.integers(0, 24, 30))
    whole, labels = LabelMatrix(truth), LabelMatrix(truth).held_as(sparse=True)
    if kind == "shared":
        thin = ScoreMatrix(hierarchy.propagate_max(scores[3:4]) if seed < 2 else scores[3:4])
        scores = np.broadcast_to(thin.dense(), scores.shape)
    else:
        scores = np.where(random.random(scores.shape) < random.random((24, 1)) ** 2, -np.inf, scores)
        thin = ScoreMatrix(scores).held_as(sparse=True)

    expected = surveyed(Pair.of(truth[rows], scores[rows]), hierarchy, weights)
    for pair in [(labels, thin), (whole, thin), (labels, ScoreMatrix(scores))]:
        found = surveyed(Pair(*pair, rows), hierarchy, weights)
        for name, value in expected.items():
            np.testing.assert_allclose(found[name], value, atol=1e-12, err_msg=name)
    np.testing.assert_allclose(*(cafa.information_accretion(each, hierarchy) for each in (labels, whole)))
