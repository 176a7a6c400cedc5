import clarabel
import numpy as np
import pytest
from scipy import sparse
from sklearn.isotonic import isotonic_regression

from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy import projection
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.projection import project
from tests.metrics.cases import random_dag


def solve_qp(values, hierarchy):
    m, (parents, children) = len(hierarchy), hierarchy.edges.T
    identity = sparse.identity(m, format="csr")
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-12
    constraints = (identity[children] - identity[parents]).tocsc()
    cones = [clarabel.NonnegativeConeT(len(parents))]
    solver = clarabel.DefaultSolver(
        identity.tocsc(), -values, constraints, np.zeros(len(parents)), cones, settings
    )
    return np.array(solver.solve().x)


@pytest.mark.parametrize("most_parents", [1, 2, 6])
@pytest.mark.parametrize("seed", range(4))
def test_matches_a_qp_solver(seed, most_parents, monkeypatch):
    monkeypatch.setattr(projection, "BLOCK_CELLS", 100)
    hierarchy = random_dag(seed, 15 + 30 * seed, most_parents)
    random = np.random.default_rng(seed)
    noise = random.random((2, len(hierarchy)))
    scores = np.vstack([noise, np.round(noise * 3) / 3, noise + 0.3 * hierarchy.levels])
    projected = project(scores, hierarchy)
    parents, children = hierarchy.edges.T
    assert (projected[:, parents] >= projected[:, children]).all()
    for values, found in zip(scores, projected, strict=True):
        expected = solve_qp(values, hierarchy)
        assert found == pytest.approx(expected, abs=1e-5)
        assert ((found - values) ** 2).sum() <= ((expected - values) ** 2).sum() + 1e-9


def test_a_long_chain_is_isotonic_regression():
    m = 2000
    chain = Hierarchy([str(i) for i in range(m)], [(i, i + 1) for i in range(m - 1)])
    values = np.random.default_rng(0).normal(size=m) - np.arange(m) / 500
    assert project(values[None], chain)[0] == pytest.approx(
        isotonic_regression(values, increasing=False), abs=1e-12
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_coherent_scores_are_kept_bit_for_bit(dtype):
    hierarchy = random_dag(0, 40, 3)
    once = project(np.random.default_rng(0).random((50, 40)).astype(dtype), hierarchy)
    assert once.dtype == dtype
    assert np.array_equal(project(once, hierarchy), once)


def test_infinite_scores_are_refused():
    with pytest.raises(HmlcError, match="finite"):
        project(np.array([[0.0, np.inf]]), Hierarchy(["a", "b"], [(0, 1)]))
