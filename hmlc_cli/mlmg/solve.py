"""Posing, solving and storing the ML-MG problem of a data file."""

import logging
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hmlc_cli.data.codes import NEGATIVE, POSITIVE, UNKNOWN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.graph.instances import read_graph
from hmlc_cli.graph.weights import class_weights
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.mlmg.admm import AdmmSettings, solve_admm
from hmlc_cli.mlmg.fast import solve_fast
from hmlc_cli.mlmg.problem import Problem, Solution, Start
from hmlc_cli.progress import Progress, silent
from hmlc_cli.resources import require_memory

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ModelSettings:
    """What decides the optimum."""

    beta: float = 1.0
    gamma: float = 0.1
    positive_weight: float = 100.0
    negative_weight: float = 1.0
    class_neighbors: int = 10
    use_hierarchy: bool = True
    prior_weight: float = 1.0


@dataclass(frozen=True)
class SolverSettings:
    """How the optimum is found."""

    method: Literal["fast", "admm"] = "fast"
    tol: float = 1e-6
    max_iter: int | None = None
    start: Start = "zero"
    seed: int = 0
    check_every: int | None = None
    admm: AdmmSettings = field(default_factory=AdmmSettings)


def pose(
    labels: NDArray[np.int8],
    graph: sparse.csr_array,
    hierarchy: Hierarchy,
    settings: ModelSettings,
    prior: NDArray[np.float32] | None = None,
) -> Problem:
    """The problem for some training labels, with the class graph built from them."""
    return Problem(
        labels,
        graph,
        class_weights(labels, settings.class_neighbors),
        hierarchy if settings.use_hierarchy else Hierarchy(hierarchy.names),
        settings.beta,
        settings.gamma,
        settings.positive_weight,
        settings.negative_weight,
        prior,
        settings.prior_weight,
    )


def solve(problem: Problem, settings: SolverSettings | None = None, progress: Progress = silent) -> Solution:
    settings = settings or SolverSettings()
    start = problem.start(settings.start, settings.seed)
    limits = (settings.tol, settings.max_iter, settings.check_every)
    if settings.method == "admm":
        return solve_admm(problem, start, *limits, progress, settings.admm)
    return solve_fast(problem, start, *limits, progress)


def solve_file(
    data: DataFile,
    model: ModelSettings | None = None,
    solver: SolverSettings | None = None,
    refit: bool = False,
    progress: Progress = silent,
) -> Solution:
    """Solve for a file's labels and graph, and write /scores, /graph/classes and /solver."""
    model, solver = model or ModelSettings(), solver or SolverSettings()
    data.require("labels")
    data.require("graph/instances")
    check_memory(data, solver)
    problem = pose(data.training_labels(refit), read_graph(data), data.hierarchy(), model)
    check_labels(problem, data)
    solution = solve(problem, solver, progress)
    store_solution(data, problem, solution, solver, refit)
    return solution


def check_memory(data: DataFile, solver: SolverSettings, with_prior: bool = False) -> None:
    n, m = data.n_rows, data.n_classes
    edges = len(data.hierarchy().edges)
    links = data.shape("graph/instances/data")[0] if data.has("graph/instances/data") else 0
    # The labels, two copies of Z and the multipliers; ADMM also keeps its working arrays in float64.
    per_row = 9 * m + 4 * edges if solver.method == "fast" else 90 * m + 56 * edges
    needed = n * (per_row + 4 * m * with_prior + 120) + 20 * links
    require_memory(needed, f"solving for {n:,} rows x {m:,} classes")


def check_labels(problem: Problem, data: DataFile) -> None:
    """Say where the labels leave the answer meaningless or arbitrary."""
    labels = problem.labels
    if labels.size == 0 or labels.max() == UNKNOWN:
        raise HmlcError(
            f"{data.name} has no known label in a training row, so there is nothing to learn from; "
            "hide fewer labels, or add --refit to use the validation rows"
        )
    if labels.min() != UNKNOWN:
        log.warning(
            "there is no unknown cell to fill, and a known negative stays near 0; "
            "to find forgotten tags, import with --zeros unknown and solve with --auto or --prior"
        )
    if problem.pull:
        return
    if not (labels == NEGATIVE).any():
        log.warning(
            "there is no known negative, so scores drift upward and mostly track each row's degree; "
            "solve with --auto or --prior"
        )
    if lacking := np.flatnonzero(~problem.hierarchy.propagate_max(labels.max(axis=0) == POSITIVE)).tolist():
        names = listing(data.classes[c] for c in lacking)
        log.info("no positive training label for %s: %s", counted(len(lacking), "class"), names)
    component = problem.row_components()
    stranded = np.flatnonzero(~np.isin(component, component[labels.max(axis=1) != UNKNOWN]))
    if len(stranded):
        log.warning(
            "the graph joins %s to no known label, so their scores are 0: %s; try a larger -k in knn-graph",
            counted(len(stranded), "row"),
            listing(data.ids[row] for row in stranded),
        )


def store_solution(
    data: DataFile, problem: Problem, solution: Solution, solver: SolverSettings, refit: bool
) -> None:
    data.set_scores(solution.z, "solve-mlmg", problem.labels, refit)
    data.put("graph/classes", problem.class_graph)
    attrs = {
        name: getattr(solution, name) for name in ("objective", "gap", "iterations", "seconds", "converged")
    }
    attrs |= {
        name: getattr(problem, name) for name in ("beta", "gamma", "positive_weight", "negative_weight")
    }
    attrs |= {"method": solver.method, "tol": solver.tol, "allowed_gap": problem.allowed_gap(solver.tol)}
    data.put("solver", None, attrs | {"prior_weight": problem.pull, "edges": len(problem.hierarchy.edges)})
    for name, values in vars(solution.trace).items():
        data.put(f"solver/trace/{name}", np.array(values))
