from dataclasses import replace

import numpy as np
import pytest

from hmlc_cli import resources
from hmlc_cli.matrices import ScoreMatrix
from hmlc_cli.mlmg import tiling
from hmlc_cli.mlmg.solve import calibrate
from tests.mlmg.reference import clarabel_optimum, objective, random_problem, solve_fast


def restricted(problem, candidates):
    return replace(problem, candidates=candidates)


def prior_of(seed, shape):
    random = np.random.default_rng(seed)
    return (random.random(shape) * (random.random(shape) < 0.3)).astype(np.float32)


def scores(solution):
    return np.maximum(solution.scores.dense(), 0)


@pytest.mark.parametrize(
    "beta, gamma, pull", [(1, 0.1, 0), (0.1, 10, 0), (50, 0, 0), (0.3, 0.1, 1), (0, 1, 2)]
)
@pytest.mark.parametrize("seed, missing, dag", [(0, 0.5, True), (1, 0.95, False), (2, 0, True)])
def test_it_reaches_clarabels_optimum_over_the_candidates(seed, missing, dag, beta, gamma, pull):
    prior = {"prior": prior_of(seed, (40, 20)), "prior_weight": pull} if pull else {}
    whole = random_problem(seed, dag, m=20, missing=missing, beta=beta, gamma=gamma, **prior)
    solution = solve_fast(restricted(whole, 3), check_every=1)
    free = ScoreMatrix.of(solution.cells).dense() >= 0
    assert free.mean() < 0.9 and free[whole.labels.dense() == 1].all()
    np.testing.assert_array_equal(whole.hierarchy.propagate_max(free), free)
    z, optimum = scores(solution), objective(whole, clarabel_optimum(whole, free))
    assert solution.converged and not z[~free].any() and z.max() <= 1
    np.testing.assert_array_equal(whole.hierarchy.propagate_max(z), z)
    assert solution.objective == pytest.approx(objective(whole, z), abs=1e-7)
    assert (solution.trace["objective"] - optimum <= solution.trace["gap"]).all()
    assert solution.gap <= 1e-6 * (beta + gamma + pull) * free.sum()


@pytest.mark.parametrize("with_prior", [False, True])
def test_with_every_class_a_candidate_it_is_the_dense_solver(with_prior):
    prior = prior_of(0, (40, 10))
    prior[::3] = np.nan
    whole = random_problem(3, dag=True, prior=prior if with_prior else None, prior_weight=0.5)
    expected, found = solve_fast(whole, tol=1e-7), solve_fast(restricted(whole, 10), tol=1e-7)
    assert found.objective == pytest.approx(expected.objective, abs=found.gap + expected.gap)
    np.testing.assert_allclose(scores(found), expected.z, atol=1e-4)
    for kind in ("degree", "max"):
        rest = (kind, whole.instance_affinity.sum(axis=1), whole.beta, whole.pulls)
        np.testing.assert_array_equal(
            calibrate(found.scores, *rest).dense().clip(0),
            calibrate(ScoreMatrix(scores(found)), *rest).dense(),
        )


def test_the_candidates_hold_each_rows_best_classes_even_far_from_a_label():
    whole = random_problem(4, n=300, m=40, missing=0)
    whole.labels.dense()[15:] = -1
    exact, problem = solve_fast(whole).z, restricted(whole, 20)
    found = scores(solve_fast(problem))
    kept = np.take_along_axis(found, np.argsort(-exact, axis=1)[:, :5], axis=1) > 0
    assert kept[15:].mean() > 0.95


def test_threads_change_no_bit(monkeypatch):
    whole, results = random_problem(5, dag=True, n=400, m=20), []
    monkeypatch.setattr(tiling, "CELLS_PER_THREAD", 1)
    for threads in (1, 3):
        monkeypatch.setattr(resources, "_chosen_threads", threads)
        results.append(scores(solve_fast(restricted(whole, 4))))
    np.testing.assert_array_equal(*results)
