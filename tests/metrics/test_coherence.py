import numpy as np
import pytest

from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.metrics.coherence import hierarchical_loss, violations
from hmlc_cli.metrics.pair import Pair
from tests.metrics.cases import CASES, awkward, brute_ahl, random_dag


def ahl(truth, scores, hierarchy, levels):
    pair = Pair.of(truth, scores)
    return hierarchical_loss(pair, hierarchy, levels, pair.truth)


@pytest.mark.parametrize(("kind", "seed"), CASES)
def test_matches_brute_force(kind, seed):
    m = (8, 10, 23, 55)[seed]
    truth, scores = awkward(kind, seed, m=m)
    hierarchy = random_dag(seed, m, most_parents=3)
    for levels in (hierarchy.levels, 2 * hierarchy.levels - np.arange(m) % 2):
        found = ahl(truth, scores, hierarchy, levels).of()
        assert found == pytest.approx(brute_ahl(truth, scores, hierarchy, levels))
    broken = [row[child] > row[parent] for row in scores for parent, child in hierarchy.edges]
    assert violations(Pair.of(truth, scores), hierarchy).of() == pytest.approx(np.mean(broken))


def test_coherent_scores_full_of_ties_have_no_loss():
    hierarchy = random_dag(0, 30)
    truth, scores = awkward("tied", 0, m=30)
    scores = hierarchy.propagate_max(scores)
    assert ahl(truth, scores, hierarchy, hierarchy.levels).of() == 0
    assert violations(Pair.of(truth, scores), hierarchy).of() == 0


def test_undefined_with_no_edge_or_no_k():
    truth, scores = awkward("tied", 0, m=8)
    flat = Hierarchy(list("abcdefgh"))
    assert np.isnan(violations(Pair.of(truth, scores), flat).of())
    assert np.isnan(ahl(truth, scores, flat, flat.levels).of())
    small = Hierarchy(list("abcde"), [(0, 1)])
    assert np.isnan(ahl(truth[:, :5], scores[:, :5], small, small.levels).of())
