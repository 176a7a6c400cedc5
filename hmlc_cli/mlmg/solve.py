"""Posing the ML-MG problem from labels and settings, checking it, and solving it."""

import logging
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hmlc_cli.data.closure import closed_upward
from hmlc_cli.data.presumed import share_from_counts
from hmlc_cli.errors import counted, listing
from hmlc_cli.graph.weights import class_weights
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import NEGATIVE, POSITIVE, LabelMatrix, ScoreMatrix
from hmlc_cli.mlmg.admm import solve_admm
from hmlc_cli.mlmg.calibration import calibrate
from hmlc_cli.mlmg.candidates import CandidateProblem, listed_prior
from hmlc_cli.mlmg.fast import solve_fast
from hmlc_cli.mlmg.problem import Problem, Solution
from hmlc_cli.mlmg.settings import ModelSettings, SolverSettings
from hmlc_cli.progress import Progress, silent
from hmlc_cli.resources import require_memory

log = logging.getLogger(__name__)


def pose(
    labels: LabelMatrix,
    graph: sparse.csr_array,
    hierarchy: Hierarchy,
    settings: ModelSettings,
    prior: ScoreMatrix | None = None,
) -> Problem:
    """The problem for some training labels, with the class graph built from them."""
    labels = closed_upward(labels, hierarchy) if settings.fill else labels
    order = hierarchy if settings.use_hierarchy else Hierarchy(hierarchy.names)
    graphs = graph, class_weights(labels, settings.class_neighbors), order
    weights = settings.beta, settings.gamma, settings.positive_weight, settings.negative_weight
    if settings.candidates:
        listed = None if prior is None else listed_prior(prior)
        return CandidateProblem(labels, *graphs, *weights, listed, settings.prior_weight, settings.candidates)
    whole = None if prior is None else prior.dense("a dense copy of the prior")
    return Problem(labels.dense(), *graphs, *weights, whole, settings.prior_weight)


def solve(problem: Problem, settings: SolverSettings | None = None, progress: Progress = silent) -> Solution:
    settings = settings or SolverSettings()
    start = problem.start(settings.start, settings.seed)
    limits = (settings.tol, settings.max_iter, settings.check_every)
    if settings.method == "admm":
        return solve_admm(problem, start, *limits, progress, settings.admm)
    return solve_fast(problem, start, *limits, progress)


def calibrated(
    problem: Problem, z: ScoreMatrix, settings: ModelSettings, rows: NDArray | slice = slice(None)
) -> ScoreMatrix:
    """The scores of some rows of a solution."""
    inflow = problem.instance_affinity.sum(axis=1)[rows]
    return calibrate(
        ScoreMatrix.of(z)[rows], settings.calibration, inflow, problem.beta, problem.row_pulls[rows]
    )


def check_memory(
    shape: Sequence[int], hierarchy: Hierarchy, links: int, solver: SolverSettings, with_prior: bool
) -> None:
    (n, m), edges = shape, len(hierarchy.edges)
    # The labels, two copies of Z and the multipliers; ADMM also keeps its working arrays in float64.
    per_row = 9 * m + 4 * edges if solver.method == "fast" else 90 * m + 56 * edges
    needed = n * (per_row + 4 * m * with_prior + 120) + 20 * links
    require_memory(needed, f"solving for {n:,} rows x {m:,} classes")


def check_labels(problem: Problem, hierarchy: Hierarchy, ids: Sequence[str]) -> None:
    """Say where the labels leave the answer meaningless or arbitrary."""
    labels = problem.label_matrix
    if problem.pull:
        return
    labelled = labels.labelled()
    positives, negatives = ((labels == sign).count(axis=0) for sign in (POSITIVE, NEGATIVE))
    if share_from_counts(positives, negatives, int(labelled.sum()), hierarchy) > 0.5:
        log.warning(
            "there are few known negatives or none, so scores drift upward and mostly track each "
            "row's degree; solve with --auto or --prior"
        )
    if lacking := np.flatnonzero(~problem.hierarchy.propagate_max(positives > 0)).tolist():
        names = listing(hierarchy.names[c] for c in lacking)
        log.info("no positive training label for %s: %s", counted(len(lacking), "class"), names)
    component = problem.row_components()
    stranded = np.flatnonzero(~np.isin(component, component[labelled]))
    if len(stranded):
        log.warning(
            "the graph joins %s to no known label, so their scores are 0: %s; try a larger -k in knn-graph",
            counted(len(stranded), "row"),
            listing(ids[row] for row in stranded.tolist()),
        )
