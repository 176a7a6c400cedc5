"""Random ML-MG problems, and the same problems written out for general QP solvers."""

import numpy as np
from scipy import sparse

from hmlc_cli.graph.exact import ExactSearch
from hmlc_cli.graph.settings import GraphSettings
from hmlc_cli.graph.weights import class_weights, weigh
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.mlmg.problem import Problem
from hmlc_cli.mlmg.settings import SolverSettings
from hmlc_cli.mlmg.solve import solve


def solve_fast(problem, **settings):
    return solve(problem, SolverSettings(**settings))


def solve_admm(problem, **settings):
    return solve(problem, SolverSettings(method="admm", **settings))


def random_problem(seed, dag=False, n=40, m=10, missing=0.5, **settings):
    random = np.random.default_rng(seed)
    features = random.normal(size=(n, 3)).astype(np.float32)
    order = random.permutation(m)
    edges = [
        (order[parent], order[child])
        for child in range(1, m - 1)
        for parent in random.integers(child, size=random.integers(1, 4) if dag else 1)
    ]
    labels = (features @ random.normal(size=(3, m)) + random.normal(size=(n, m)) > 1.5).astype(np.int8)
    labels[random.random((n, m)) < missing] = -1
    labels[-n // 4 :] = -1
    graph = weigh(ExactSearch(features).of_points(5), GraphSettings(k=5, bandwidth_neighbor=3))[0]
    hierarchy = Hierarchy([f"c{i}" for i in range(m)], edges)
    return Problem(labels, graph, class_weights(labels, 3), hierarchy, **settings)


def laplacian(weights):
    weights = sparse.csr_array(weights, dtype=np.float64)
    degree = weights.sum(axis=1)
    scale = sparse.diags_array(np.divide(1, np.sqrt(degree), out=np.zeros(len(degree)), where=degree > 0))
    return scale @ (sparse.diags_array(degree) - weights) @ scale


def quadratic_program(problem):
    """P, q, c and A, for: minimise z'Pz / 2 + q'z + c with 0 <= z <= 1 and Az >= 0; z is Z row by row."""
    n, m = problem.labels.shape
    p = 2 * problem.beta * sparse.kron(laplacian(problem.instance_graph), sparse.eye_array(m))
    p = p + 2 * problem.gamma * sparse.kron(sparse.eye_array(n), laplacian(problem.class_graph))
    labels = problem.labels.dense().ravel()
    q = problem.negative_weight * (labels == 0) - problem.positive_weight * (labels == 1).astype(float)
    c = 0.0
    if problem.prior_weight:
        prior = problem.prior.dense().astype(float).ravel()
        p = p + 2 * problem.prior_weight * sparse.eye_array(n * m)
        q = q - 2 * problem.prior_weight * prior
        c = problem.prior_weight * prior @ prior
    phi = np.zeros((len(problem.hierarchy.edges), m))
    for row, (parent, child) in enumerate(problem.hierarchy.edges):
        phi[row, parent], phi[row, child] = 1, -1
    return sparse.csc_array(p), q, c, sparse.kron(sparse.eye_array(n), sparse.csr_array(phi), format="csr")


def objective(problem, z):
    p, q, c, _ = quadratic_program(problem)
    z = z.astype(np.float64).ravel()
    return z @ (p @ z) / 2 + q @ z + c


def clarabel_optimum(problem, free=None):
    """The optimal Z according to Clarabel, made exactly feasible so that its objective is attainable.

    Z is 0 outside the mask `free`.
    """
    import clarabel

    p, q, _, a = quadratic_program(problem)
    free = np.ones(len(q), bool) if free is None else free.ravel()
    p, q, a, z = p[free][:, free], q[free], a[:, free], np.zeros(len(q))
    a = a[np.diff(a.indptr) > 0]
    identity = sparse.eye_array(len(q))
    constraints = sparse.csc_matrix(sparse.vstack([identity, -identity, -a]))
    bounds = np.concatenate([np.ones(len(q)), np.zeros(len(q) + a.shape[0])])
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-12
    cones = [clarabel.NonnegativeConeT(len(bounds))]
    result = clarabel.DefaultSolver(
        sparse.csc_matrix(sparse.triu(p)), q, constraints, bounds, cones, settings
    ).solve()
    assert "Solved" in str(result.status)
    z[free] = np.clip(result.x, 0, 1)
    return problem.hierarchy.propagate_max(z.reshape(problem.labels.shape))
