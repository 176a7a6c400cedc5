"""Posing the ML-MG problem from labels and settings, checking it, solving it, and rescaling the result."""

import logging
import math
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hmlc_cli.data.closure import closed_upward
from hmlc_cli.data.presumed import are_tags
from hmlc_cli.errors import counted, listing
from hmlc_cli.graph.weights import class_weights
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import NEGATIVE, POSITIVE, LabelMatrix, ScoreMatrix
from hmlc_cli.mlmg import admm
from hmlc_cli.mlmg.problem import Problem, Solution
from hmlc_cli.mlmg.settings import Calibration, ModelSettings, SolverSettings
from hmlc_cli.mlmg.tiling import Tiling
from hmlc_cli.progress import stage
from hmlc_cli.resources import require_memory, thread_count

log = logging.getLogger(__name__)

MOST_ITERATIONS = {"fast": 3000, "balanced": 5000, "printed": 20}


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
    return Problem(labels, *graphs, *weights, prior, settings.prior_weight, settings.candidates)


def solve(problem: Problem, settings: SolverSettings | None = None, start: NDArray | None = None) -> Solution:
    """Iterate until the duality gap is small enough. `start` is a dense Z, in place of the settings' one."""
    settings = settings or SolverSettings()
    is_fast = settings.method == "fast"
    last = settings.max_iter or MOST_ITERATIONS["fast" if is_fast else settings.admm.schedule]
    check_every = settings.check_every or (25 if is_fast else 1)
    with ThreadPoolExecutor(thread_count()) as pool, stage("solving") as progress:
        tiling = Tiling(problem, pool)
        if start is None:
            tiling.start(np.random.default_rng(settings.seed) if settings.start == "random" else None)
        else:
            tiling.z[:] = start.ravel()
        # Not relative to the objective, which saturated positives dominate.
        allowed = settings.tol * problem.smoothness * len(tiling.z)
        gap_per_distance = 0.5 / tiling.arrays.step  # a guess, which each certificate corrects
        began, trace, last_check = time.perf_counter(), [], 0
        iterations = tiling.sweeps() if is_fast else admm.rounds(tiling, settings.admm)
        for done, distance in enumerate(iterations, 1):
            # A certificate costs more than a sweep, so wait until the distance moved predicts success.
            estimate = gap_per_distance * distance
            due = estimate <= allowed or done - last_check >= check_every or done == last
            objective, gap = tiling.certify() if due else (math.nan, math.nan)
            trace.append((time.perf_counter() - began, distance / max(len(tiling.z), 1), objective, gap))
            progress(done, None, f"gap about {gap if due else estimate:.2g}, stopping at {allowed:.2g}")
            if gap <= allowed or done == last:
                break
            if due:
                last_check, gap_per_distance = done, gap / distance if distance else gap_per_distance
    series = dict(zip(("seconds", "change", "objective", "gap"), np.array(trace).T, strict=True))
    return Solution(tiling.scores(), tiling.cells, objective, gap, allowed, series)


def calibrate(
    z: ScoreMatrix, kind: Calibration, inflow: NDArray, beta: float, pull: NDArray | float
) -> ScoreMatrix:
    """Rescale each row, so that rows compare with one another. No row's ranking changes.

    `degree` undoes the growth of scores with a row's degree; `max` makes each row's best class 1.
    `inflow` is each row's summed normalised graph weights, and `pull` the weight of its prior.
    """
    if kind == "none":
        return z
    gains = np.where(inflow > 0, 1 + (inflow - 1) * beta / np.maximum(beta + pull, 1e-300), 1)
    factors = np.maximum(z.row_max() if kind == "max" else gains, 1e-20).astype(np.float32)

    def rescaled(values: NDArray, factors: NDArray) -> NDArray:
        if kind == "max":
            return values / factors
        # Dividing the odds leaves 0 and 1 in place. Each step is monotone, so rounding breaks no edge.
        with np.errstate(divide="ignore", over="ignore"):
            return np.where(values > 0, np.reciprocal(1 + factors * (1 / values - 1)), values)

    if z.is_thin:
        return z.with_values(rescaled(z.stored.data, factors[z.cell_rows]), z.absent)
    return ScoreMatrix(rescaled(z.dense(), factors[:, None])).held_like(z)


def calibrated(
    problem: Problem, z: ScoreMatrix, kind: Calibration, rows: NDArray | slice = slice(None)
) -> ScoreMatrix:
    """The scores of some rows of a solution."""
    inflow = problem.instance_affinity.sum(axis=1)
    return calibrate(z[rows], kind, inflow[rows], problem.beta, problem.pulls[rows])


def check_memory(
    shape: Sequence[int], hierarchy: Hierarchy, links: int, solver: SolverSettings, with_prior: bool
) -> None:
    (n, m), edges = shape, len(hierarchy.edges)
    # The labels, two copies of Z and the multipliers; ADMM also keeps its working arrays in float64.
    per_row = 9 * m + 4 * edges if solver.method == "fast" else 90 * m + 56 * edges
    needed = n * (per_row + 4 * m * with_prior + 120) + 32 * links
    require_memory(needed, f"solving for {n:,} rows x {m:,} classes")


def check_labels(problem: Problem, hierarchy: Hierarchy, ids: Sequence[str]) -> None:
    """Say where the labels leave the answer meaningless or arbitrary."""
    labels = problem.labels
    if problem.prior_weight:
        return
    labelled = labels.labelled()
    positives, negatives = ((labels == sign).count(axis=0) for sign in (POSITIVE, NEGATIVE))
    if are_tags(positives, negatives, int(labelled.sum()), hierarchy):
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
