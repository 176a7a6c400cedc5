"""Solving a data file with ML-MG, and storing the scores with all that the solver reports."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.learners.contract import Runtime
from hmlc_cli.learners.mlmg.learner import MlMg, Outcome
from hmlc_cli.learners.training_set import Prior, TrainingSet
from hmlc_cli.matrices.csr import with_data
from hmlc_cli.mlmg.candidates import CandidateProblem
from hmlc_cli.mlmg.settings import ModelSettings, SolverSettings
from hmlc_cli.mlmg.solve import calibrated
from hmlc_cli.workflows.deciding.learning import Aim
from hmlc_cli.workflows.training import labels_behind, prepare


@dataclass(frozen=True)
class Recipe:
    model: ModelSettings
    ensemble: bool = False  # learn the prior from the features


def solve_file(
    data: DataFile,
    recipe: Recipe | None = None,
    solver: SolverSettings | None = None,
    refit: bool = False,
) -> Outcome:
    """Solve for a file's labels, and write /scores, /graph/classes and /solver."""
    recipe, solver = recipe or Recipe(ModelSettings()), solver or SolverSettings()
    learner = MlMg(model=recipe.model, ensemble=recipe.ensemble, solver=solver, seed=solver.seed, refit=refit)
    return solve_with(data, learner, Runtime(), None)[0]


def solve_with(
    data: DataFile, given: MlMg, runtime: Runtime, prior: Prior | None
) -> tuple[Outcome, TrainingSet]:
    data.require("labels")
    if given.keep_graph and given.search != "all":
        data.require("graph/instances")
    # A saved model is to give the scores that are stored here, which are not made a distribution.
    learner, training = prepare(data, given, runtime, prior=prior, aim=Aim(paths="many"))
    assert isinstance(learner, MlMg)
    outcome = learner.solve(training, runtime)
    problem, solution, solver = outcome.problem, outcome.solution, learner.solver
    if not learner.keep_graph:
        outcome.graph.store(data)
    record = labels_behind(data, training).store(data)
    data.set_scores(calibrated(problem, solution.scores, learner.model), "solve-mlmg", record)
    data.put("graph/classes", problem.class_graph)
    attrs = {
        name: getattr(solution, name) for name in ("objective", "gap", "iterations", "seconds", "converged")
    }
    attrs |= {"method": solver.method, "tol": solver.tol, "allowed_gap": problem.allowed_gap(solver.tol)}
    attrs |= vars(learner.model)
    attrs |= {"refit": training.refit, "prior_weight": problem.pull, "ensemble": learner.ensemble}
    if learner.model.candidates:
        attrs |= {"covers": "candidates", "candidate_cells": problem.size}
    data.put("solver", None, attrs)
    for name, series in vars(solution.trace).items():
        data.put(f"solver/trace/{name}", np.array(series))
    if learner.model.calibration != "none":
        data.put("solver/z", solution.scores)
    if problem.pull:
        data.put("solver/prior", problem.prior)
    if isinstance(problem, CandidateProblem):
        data.put("solver/candidates", with_data(problem.cells, np.ones(problem.size, dtype=bool)))
    return outcome, training
