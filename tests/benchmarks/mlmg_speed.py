"""The solver, the graph and start-up beside their peers: python -m tests.benchmarks.mlmg_speed"""

import compileall
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import osqp
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.graph.instances import GraphSettings, Points, find_neighbors, read_graph
from hmlc_cli.graph.weights import class_weights, weigh
from hmlc_cli.metrics.ranking import ap
from hmlc_cli.mlmg.solve import ModelSettings, pose, solve
from tests.mlmg.reference import laplacian, objective, quadratic_program
from tests.support import REPOSITORY, import_corel5k, shell

SLICE_ROWS = 150
SKLEARN_SCRIPT = """
import h5py
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import minmax_scale
points = minmax_scale(h5py.File("data.h5")["features"][()])
NearestNeighbors(n_neighbors=20, algorithm="brute").fit(points).kneighbors()
"""


def fastest(function, repeats=5):
    """The least wall time of several calls, and the last result."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - began)
    return min(times), result


def algorithm_1(problem, rounds=20, steps=5):
    """Algorithm 1 in float32 NumPy, with a sparse L_X, BLAS for the class terms and few temporaries."""
    labels = problem.labels.dense()
    ybar = np.where(labels == 1, 100, np.where(labels == 0, -1, 0)).astype(np.float32)
    b = (2 * problem.beta * laplacian(problem.instance_graph)).tocsr().astype(np.float32)
    class_term = (2 * problem.gamma * laplacian(problem.class_graph)).toarray().astype(np.float32)
    edges = problem.hierarchy.edges
    phi = np.zeros((labels.shape[1], len(edges)), np.float32)
    phi[edges[:, 0], np.arange(len(edges))], phi[edges[:, 1], np.arange(len(edges))] = 1, -1
    z = (labels == 1).astype(np.float32)
    slack, multipliers, rho = np.zeros_like(z @ phi), np.zeros_like(z @ phi), 1.0
    for _ in range(rounds):
        a = (multipliers - rho * slack) @ phi.T - ybar
        c = class_term + rho * (phi @ phi.T)
        for _ in range(steps):
            gradient = b @ z
            gradient += z @ c
            gradient += a
            gradient /= rho  # the step is the same, and float32 does not overflow
            curve = float(np.vdot(gradient, b @ gradient)) + float(np.vdot(gradient, gradient @ c))
            gradient *= rho * float(np.vdot(gradient, gradient)) / curve
            z -= gradient
            np.clip(z, 0, 1, out=z)
        margins = z @ phi
        slack = np.maximum(0, margins + multipliers / rho)
        multipliers += rho * (margins - slack)
        rho *= 5
    return z


def with_osqp(problem):
    p, q, _, a = quadratic_program(problem)
    constraints = sparse.csc_matrix(sparse.vstack([sparse.eye_array(len(q)), a]))
    upper = np.concatenate([np.ones(len(q)), np.full(a.shape[0], np.inf)])
    began = time.perf_counter()
    solver = osqp.OSQP()
    solver.setup(
        sparse.csc_matrix(p),
        q,
        constraints,
        np.zeros(len(upper)),
        upper,
        eps_abs=1e-6,
        eps_rel=1e-6,
        verbose=False,
    )
    result = solver.solve(raise_error=True)
    return time.perf_counter() - began, result.x.reshape(problem.labels.shape)


def report(what, ours, peer, peer_name, target):
    print(
        f"{what:34}{ours:8.3f} s  {peer_name:34}{peer:8.3f} s  {peer / ours:7.2f}x  (target {target})",
        flush=True,
    )


def main(folder):
    compileall.compile_dir(REPOSITORY / "hmlc_cli", quiet=1)  # as an installed package is
    shell(f"{import_corel5k()} -o data.h5; hmlc knn-graph data.h5 --scale minmax -o graph.h5", folder)
    with DataFile.open(Path(folder, "graph.h5")) as data:
        labels, graph, hierarchy = data.visible_labels(), read_graph(data), data.hierarchy()
        points = Points.of(data.features(), GraphSettings(scale="minmax")).values
        truth = np.where((data.split() == 2)[:, None], hierarchy.propagate_max(data.truth()), -1)

    def command(line, repeats=5):
        return fastest(lambda: shell(line, folder), repeats)[0]

    problem = pose(labels, graph, hierarchy, ModelSettings())
    ours, solution = fastest(lambda: solve(pose(labels, graph, hierarchy, ModelSettings())))
    peer, z = fastest(lambda: algorithm_1(problem), 3)
    report("certified solve", ours, peer, "Algorithm 1, NumPy", "20x")
    report(
        "whole solve-mlmg command",
        command("hmlc solve-mlmg graph.h5 -o out.h5"),
        peer,
        "Algorithm 1, NumPy",
        "2x",
    )
    print(
        f"  test AP {ap(truth, solution.z):.3f} in {solution.iterations} sweeps; the peer {ap(truth, z):.3f}"
    )

    rows = np.linspace(0, len(labels) - 1, SLICE_ROWS).astype(int)
    neighbors = find_neighbors(points[rows], GraphSettings())
    small = replace(
        problem,
        labels=problem.labels[rows],
        instance_graph=weigh(neighbors, GraphSettings())[0],
        class_graph=class_weights(labels[rows]),
    )
    ours, solution = fastest(lambda: solve(replace(small)))
    peer, z = with_osqp(small)
    report(f"certified solve, {SLICE_ROWS} rows", ours, peer, "OSQP", "100x")
    print(f"  objective {solution.objective:.3f}; OSQP's is {objective(small, z):.3f}")

    ours, _ = fastest(lambda: find_neighbors(points, GraphSettings()))
    peer, _ = fastest(lambda: NearestNeighbors(n_neighbors=20, algorithm="brute").fit(points).kneighbors())
    report("neighbour search", ours, peer, "scikit-learn, brute force", "1x")
    Path(folder, "peer.py").write_text(SKLEARN_SCRIPT)
    ours = command("hmlc knn-graph data.h5 --scale minmax -o graph.h5")
    report(
        "whole knn-graph command", ours, command(f"{sys.executable} peer.py"), "a scikit-learn script", "1x"
    )

    peer = command(f"{sys.executable} -c 'import h5py'", 15)
    for line in ("hmlc --help", "hmlc info out.h5"):
        report(line, command(line, 15), peer, "python -c 'import h5py'", "0.33x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
