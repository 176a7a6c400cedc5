from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from hmlc_cli import resources
from hmlc_cli.errors import HmlcError
from hmlc_cli.graph.weights import class_weights
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import ScoreMatrix
from hmlc_cli.mlmg.problem import Problem
from hmlc_cli.mlmg.settings import AdmmSettings
from tests.mlmg.reference import clarabel_optimum, objective, random_problem, solve_admm, solve_fast

GRID = [(1, 0.1), (0.1, 0), (0.1, 10), (50, 0), (50, 10)]
SOLVERS = pytest.mark.parametrize("solver", [solve_fast, solve_admm])


def assert_feasible(problem, z):
    parents, children = problem.hierarchy.edges.T
    assert z.dtype == np.float32
    assert z.min() >= 0 and z.max() <= 1
    assert (z[:, parents] >= z[:, children]).all()


def assert_certified(problem, solution, optimum):
    assert_feasible(problem, solution.z)
    assert solution.converged
    assert solution.objective == pytest.approx(objective(problem, solution.z), abs=1e-7)
    assert (
        objective(problem, solution.z) - optimum
        <= solution.gap
        <= 1e-6 * problem.smoothness * solution.z.size
    )


@pytest.mark.parametrize("beta, gamma", GRID)
@pytest.mark.parametrize("dag", [False, True])
@pytest.mark.parametrize("seed, missing", [(0, 0.5), (1, 0.95), (2, 0.0)])
def test_both_solvers_reach_clarabels_optimum(seed, missing, dag, beta, gamma):
    problem = random_problem(seed, dag, missing=missing, beta=beta, gamma=gamma)
    optimum = objective(problem, clarabel_optimum(problem))
    assert_certified(problem, solve_fast(problem), optimum)
    assert_certified(problem, solve_admm(problem, check_every=10), optimum)


@SOLVERS
@pytest.mark.parametrize("beta, gamma", GRID)
def test_the_gap_bounds_the_excess_at_every_iteration(solver, beta, gamma):
    problem = random_problem(3, dag=True, beta=beta, gamma=gamma)
    optimum = objective(problem, clarabel_optimum(problem))
    trace = solver(problem, start="random", max_iter=40, check_every=1).trace
    assert (trace["objective"] - optimum <= trace["gap"]).all()
    assert trace["objective"][0] - optimum > 1e-3


@SOLVERS
@pytest.mark.parametrize("weight", [0.05, 5])
def test_a_prior_gives_clarabels_unique_optimum(solver, weight):
    prior = np.random.default_rng(0).uniform(-0.2, 1.2, (40, 10)).astype(np.float32)
    problem = random_problem(4, dag=True, prior=prior, prior_weight=weight)
    expected = clarabel_optimum(problem)
    solution = solver(problem)
    assert_certified(problem, solution, objective(problem, expected))
    np.testing.assert_allclose(solution.z, expected, atol=1e-3)


@SOLVERS
@pytest.mark.parametrize("settings", [{"beta": 0, "gamma": 1}, {"positive_weight": 1, "negative_weight": 3}])
def test_unusual_weights(solver, settings):
    problem = random_problem(5, dag=True, **settings)
    assert_certified(problem, solver(problem), objective(problem, clarabel_optimum(problem)))


def test_a_deep_chain_is_solved():
    chain = Hierarchy([f"c{i}" for i in range(40)], [(i, i + 1) for i in range(39)])
    problem = replace(random_problem(6, n=20, m=40), hierarchy=chain)
    assert_certified(problem, solve_fast(problem), objective(problem, clarabel_optimum(problem)))


@SOLVERS
def test_stopping_early_is_reported_and_still_feasible(solver):
    problem = random_problem(0, dag=True)
    solution = solver(problem, max_iter=2)
    assert not solution.converged and solution.iterations == 2
    assert_feasible(problem, solution.z)


@pytest.mark.parametrize("reuse", [1, 5])
def test_the_printed_schedule_stops_short_where_the_balanced_one_converges(reuse):
    problem = random_problem(0, dag=True)
    printed = solve_admm(problem, admm=AdmmSettings("printed", step_reuse=reuse))
    balanced = solve_admm(problem, admm=AdmmSettings(step_reuse=reuse), check_every=10)
    assert_feasible(problem, printed.z)
    assert printed.iterations == 20 and not printed.converged
    assert balanced.converged and balanced.objective < printed.objective - 0.01


def test_the_thread_count_changes_no_bit(monkeypatch):
    problem = random_problem(7, dag=True, n=3000, m=120)
    results = []
    for threads in (1, 2, 5):
        monkeypatch.setattr(resources, "_chosen_threads", threads)
        results.append(solve_fast(problem, max_iter=8))
    assert all((r.z == results[0].z).all() and r.gap == results[0].gap for r in results)


def test_permuting_rows_and_classes_permutes_the_scores():
    problem = random_problem(8, dag=True)
    rows, classes = (np.random.default_rng(0).permutation(size) for size in problem.labels.shape)
    permuted = Problem(
        problem.labels.dense()[rows][:, classes],
        problem.instance_graph[rows][:, rows],
        problem.class_graph[classes][:, classes],
        problem.hierarchy.over([problem.hierarchy.names[c] for c in classes]),
    )
    np.testing.assert_allclose(solve_fast(permuted).z, solve_fast(problem).z[rows][:, classes], atol=1e-4)


@SOLVERS
def test_what_no_positive_reaches_stays_zero_under_a_random_start(solver):
    # Rows 0 and 1 are joined, as are the unlabelled rows 2 and 3; row 4 is isolated, and class b unlabelled.
    graph = sparse.csr_array(([1.0] * 4, ([0, 1, 2, 3], [1, 0, 3, 2])), shape=(5, 5))
    labels = np.full((5, 2), -1, dtype=np.int8)
    labels[0, 0] = 1
    problem = Problem(labels, graph, class_weights(labels), Hierarchy(["a", "b"]))
    z = solver(problem, start="random").z
    np.testing.assert_allclose(z[:2, 0], 1, atol=1e-4)
    assert not z[2:].any() and not z[:, 1].any()


@pytest.mark.parametrize("settings", [{"beta": 0, "gamma": 0}, {"beta": -1}, {"gamma": np.nan}])
def test_meaningless_weights_are_refused(settings):
    with pytest.raises(HmlcError, match=r"beta|gamma"):
        random_problem(0, **settings)


def test_the_cells_that_a_sparse_prior_leaves_out_count_too():
    listed = sparse.csr_array(([0.9], ([0], [1])), (40, 20), np.float32)
    problem = replace(random_problem(4, m=20), prior=ScoreMatrix.of(listed, 0.5), prior_weight=1.0)
    as_array = solve_fast(replace(problem, prior=problem.prior.dense()))
    assert solve_fast(problem).objective == pytest.approx(as_array.objective)
    with pytest.raises(HmlcError, match="not finite"):  # a score that is left out ranks last
        solve_fast(replace(problem, prior=listed))
