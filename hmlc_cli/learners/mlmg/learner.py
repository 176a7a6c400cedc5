"""ML-MG: find the graph and the prior, and solve for every row's scores."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace

import numpy as np

from hmlc_cli.errors import UsageError, counted
from hmlc_cli.graph.instances import Graph, make_graph
from hmlc_cli.learners.contract import HeldOut, Model, Runtime
from hmlc_cli.learners.mlmg.model import MlMgModel, Posed
from hmlc_cli.learners.mlmg.prior import has_network, learn_prior, usual_candidates, with_given
from hmlc_cli.learners.mlmg.search import search
from hmlc_cli.learners.mlmg.settings import OF_GRAPH, ON_NETWORKS, MlMgSettings
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.matrices import ScoreMatrix
from hmlc_cli.mlmg.inductive import SolvedGraph
from hmlc_cli.mlmg.problem import Problem, Solution
from hmlc_cli.mlmg.settings import AdmmSettings
from hmlc_cli.mlmg.solve import calibrated, check_labels, check_memory, pose, solve

log = logging.getLogger(__name__)

HELD_OUT_ROWS = 5000


@dataclass
class Outcome:
    learner: MlMg
    graph: Graph
    problem: Problem
    solution: Solution
    ensemble: Model | None

    def model(self, training: TrainingSet) -> MlMgModel:
        inputs, settings, problem, z = training.inputs, self.learner.model, self.problem, self.solution.scores
        solved = SolvedGraph.of(self.graph, inputs.features, inputs.text, problem, z, settings)
        scores = None if solved else calibrated(problem, z, settings.calibration)
        prior = problem.prior if problem.prior_weight else None
        posed = Posed(settings, problem.labels, problem.instance_graph, prior, None if solved else z)
        model = MlMgModel(inputs.ids, solved, scores, self.ensemble, training.hierarchy, posed)
        model.held_out = _held_out(solved, problem, training, self.ensemble) if solved else None
        return model


@dataclass(frozen=True, kw_only=True)
class MlMg(MlMgSettings):
    """ML-MG: spreads labels over similar rows and related classes, with parent >= child."""

    needs = ("features", "text", "graph")
    takes_prior = True

    def check_solver(self) -> None:
        if self.solver.method != "admm" and self.solver.admm != AdmmSettings():
            raise UsageError("--schedule, --rho and the step options need --method admm")

    def choose(self, training: TrainingSet, runtime: Runtime) -> MlMg:
        self.check_solver()
        learner, stored = self, training.inputs.graph
        if training.is_large and not self.model.candidates:
            learner = self.with_settings({"candidates": usual_candidates(training)})
        if self.solver.method == "admm" and learner.model.candidates:
            raise UsageError("admm solves for every cell, and not on candidates; use the solver fast")
        is_rebuilt = self.search == "all" and not has_network(training)
        if stored is None or self.fixed & OF_GRAPH or is_rebuilt or not self.keep_graph:
            learner = learner.with_settings({"keep_graph": False})
        elif stored.settings is not None:
            learner = replace(learner, graph=stored.settings)
        elif stored.networks and training.prior is None and self.search == "none":
            learner = learner.with_defaults({"ensemble": True})
            learner = learner.with_defaults(ON_NETWORKS if learner.ensemble else {})
        if self.search == "none":
            return learner
        return search(learner, training).with_settings({"search": "none"})

    def fit(self, training: TrainingSet, runtime: Runtime) -> MlMgModel:
        if training.prior is not None:
            raise UsageError(
                "a saved ML-MG model cannot compute another model's scores for new rows; use ensemble"
            )
        return self.solve(training).model(training)

    def solve(self, training: TrainingSet) -> Outcome:
        graph = training.inputs.graph
        if graph is None or not self.keep_graph:
            graph = make_graph(self.graph_inputs(training.inputs), self.graph)
        if not self.model.candidates:
            with_prior = self.ensemble or training.prior is not None
            check_memory(training.shape, training.hierarchy, graph.weights.nnz, self.solver, with_prior)
        ensemble, learned = learn_prior(training, self.seed) if self.ensemble else (None, None)
        prior = with_given(learned, training)
        problem = pose(training.matrix, graph.weights, training.hierarchy, self.model, prior)
        check_labels(problem, training.hierarchy, training.inputs.ids)
        solution = solve(problem, self.solver)
        _report(solution)
        return Outcome(self, graph, problem, solution, ensemble)


def _report(solution: Solution) -> None:
    summary = f"{counted(solution.iterations, 'iteration')}, {solution.seconds:.2f} s, gap {solution.gap:.2g}"
    if solution.cells is not None:
        cells = " x ".join(f"{length:,}" for length in solution.cells.shape)
        summary += f" over {solution.cells.nnz:,} candidates among {cells} cells; the rest are held at 0"
    if solution.converged:
        log.info("solved: %s", summary)
    else:
        log.warning("stopped short of gap %.2g: %s; raise --max-iter or --tol", solution.allowed_gap, summary)


def _held_out(
    solved: SolvedGraph, problem: Problem, training: TrainingSet, ensemble: Model | None
) -> HeldOut | None:
    """Labelled rows, scored as new ones would be: by their neighbours, and the prior's held-out scores.

    A copy would give a row's labels back to it, and so would unlabelled neighbours, which took theirs from
    it. So there are none unless most rows are labelled and have no copy.
    """
    rows, prior = training.labelled[training.uncopied], None
    if ensemble is not None:
        if ensemble.held_out is None:
            return None
        rows, places, _ = np.intersect1d(ensemble.held_out.rows, rows, return_indices=True)
        prior = ScoreMatrix.of(ensemble.held_out.scores)[places]
    if 2 * np.count_nonzero(training.uncopied) < training.shape[0] or not len(rows):
        return None
    some = slice(None, None, 1 + len(rows) // HELD_OUT_ROWS)
    rows, prior = rows[some], None if prior is None else prior[some]
    return HeldOut(rows, solved.joined(problem.instance_affinity[rows], training.hierarchy, prior))
