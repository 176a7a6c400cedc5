"""Solving a data file with ML-MG, and storing the scores with all that the solver reports."""

from dataclasses import dataclass

import numpy as np

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.rules import Aim
from hmlc_cli.learners.contract import Runtime
from hmlc_cli.learners.mlmg.learner import MlMg, Outcome
from hmlc_cli.learners.training_set import Prior, TrainingSet
from hmlc_cli.matrices.csr import with_data
from hmlc_cli.mlmg.settings import ModelSettings, SolverSettings
from hmlc_cli.mlmg.solve import calibrated
from hmlc_cli.workflows.training import labels_behind, prepare

REPORTED = ("objective", "gap", "allowed_gap", "iterations", "seconds", "converged")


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
    return solve_with(data, learner)[0]


def solve_with(data: DataFile, given: MlMg, prior: Prior | None = None) -> tuple[Outcome, TrainingSet]:
    data.require("labels")
    if given.keep_graph and given.search != "all":
        data.require("graph/instances")
    # A saved model is to give the scores that are stored here, which are not made a distribution.
    learner, training = prepare(data, given, Runtime(), prior=prior, aim=Aim(paths="many"))
    assert isinstance(learner, MlMg)
    outcome = learner.solve(training)
    problem, solution, solver = outcome.problem, outcome.solution, learner.solver
    if not learner.keep_graph:
        outcome.graph.store(data)
    record = labels_behind(data, training).store(data)
    data.set_scores(calibrated(problem, solution.scores, learner.model.calibration), "solve-mlmg", record)
    data.put("graph/classes", problem.class_graph)
    attrs = {name: getattr(solution, name) for name in REPORTED} | vars(learner.model)
    attrs |= {"method": solver.method, "tol": solver.tol, "prior_weight": problem.prior_weight}
    attrs |= {"refit": training.refit, "ensemble": learner.ensemble}
    if (cells := solution.cells) is not None:
        attrs |= {"covers": "candidates", "candidate_cells": cells.nnz}
    data.put("solver", None, attrs)
    for name, series in solution.trace.items():
        data.put(f"solver/trace/{name}", series)
    if learner.model.calibration != "none":
        data.put("solver/z", solution.scores)
    if problem.prior_weight:
        data.put("solver/prior", problem.prior.held_like(solution.scores))
    if cells is not None:
        data.put("solver/candidates", with_data(cells, np.ones(cells.nnz, dtype=bool)))
    return outcome, training
