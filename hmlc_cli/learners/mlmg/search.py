"""ML-MG's two searches: the paper's grid of beta and gamma, and one setting at a time for all the rest."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hmlc_cli import settings
from hmlc_cli.data.closure import closed_upward
from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.graph.exact import Neighbors
from hmlc_cli.graph.instances import Points
from hmlc_cli.graph.settings import GraphSettings
from hmlc_cli.graph.weights import weigh
from hmlc_cli.learners.baselines.ridge import scalings_for
from hmlc_cli.learners.ensemble.learner import Ensemble
from hmlc_cli.learners.mlmg.prior import has_network, learn_prior, learns_sparsely, with_given
from hmlc_cli.learners.mlmg.settings import OF_GRAPH, ON_NETWORKS, MlMgSettings
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.learners.tuning import Choice, Judge, Trial, check_metrics
from hmlc_cli.learners.tuning_folds import Fold, make_folds
from hmlc_cli.matrices import LabelMatrix, ScoreMatrix
from hmlc_cli.mlmg.settings import SolverSettings
from hmlc_cli.mlmg.solve import calibrated, pose, solve
from hmlc_cli.progress import Progress, stage, tracked
from hmlc_cli.resources import require_memory

log = logging.getLogger(__name__)

PAPER_GRID = {"beta": (0.1, 1.0, 5.0, 10.0, 50.0), "gamma": (0.0, 0.01, 0.1, 1.0, 10.0)}
# A prior of weight 1 carries most of the signal, so the graph terms beside it are smaller.
PRIOR_GRID = {"beta": (0.01, 0.1, 0.3, 1.0, 3.0), "gamma": (0.0, 0.01, 0.1)}
PLAIN_START = {"beta": 1.0, "gamma": 0.1, "k": 20, "fill": True, "calibration": "degree"}
NEIGHBORS = (5, 10, 20, 40)
SEARCHED = ("ensemble", "scale", "k", "balance", "beta", "gamma", "fill", "calibration")
ROUGHLY = SolverSettings(tol=1e-5, max_iter=150)

MlMg = TypeVar("MlMg", bound=MlMgSettings)


def search(learner: MlMg, training: TrainingSet) -> MlMg:
    """The settings that best find held-out labels. Those that were given stay as they are."""
    everything = learner.search == "all"
    start = learner.with_defaults(_start(training) if everything else {})
    folds, obstacle = make_folds(
        training, learner.seed, with_prior=start.ensemble or training.prior is not None
    )
    if not folds:
        if not everything:
            raise HmlcError(f"{obstacle}\nset --beta and --gamma yourself")
        log.warning("nothing was searched: %s", obstacle)
        return replace(start, trials=Choice(check_metrics(learner.metric), {}, []))
    cells = training.shape[0] * training.shape[1]
    if not learner.model.candidates:
        require_memory(cells * (15.0 * len(folds) + 20), f"a search over {counted(cells, 'cell')}")
    elif training.is_large:  # the scores are closed upward, and so must the answers be
        closed = [closed_upward(LabelMatrix.of(fold.answers), training.hierarchy) for fold in folds]
        folds = [replace(fold, answers=answers) for fold, answers in zip(folds, closed, strict=True)]
    solver = FoldSolver(training, folds, start)
    judge = Judge(folds, learner.metric, solver.scores)
    if not everything:
        return judge.conclude(_grid_search(judge, start), list(PAPER_GRID))
    scales = [model.kernels[0].scaling.method for model, _ in solver.learned if isinstance(model, Ensemble)]
    if scales and "scale" not in learner.fixed:
        start = start.with_settings({"scale": max(scales, key=scales.count)})
    fixed = learner.fixed | OF_GRAPH if start.keep_graph else learner.fixed
    with stage("trying settings") as progress:
        return judge.conclude(_coordinate_search(judge, start, training, fixed, progress), SEARCHED)


class FoldSolver:
    """Rough solves on the folds that reuse graphs and priors, each starting from the last."""

    def __init__(self, training: TrainingSet, folds: list[Fold], start: MlMgSettings) -> None:
        self.training, self.folds, self.start = training, folds, start
        self.shown = [training.showing(fold.given) for fold in folds]
        self.learned = [learn_prior(shown, start.seed) for shown in self.shown if start.ensemble]
        self.latest: dict[tuple[int, bool], NDArray[np.float32]] = {}
        self.neighbors, self.weights = cache(self._neighbors), lru_cache(1)(self._weights)

    def scores(self, learner: MlMgSettings, number: int) -> ScoreMatrix:
        prior = with_given(self.learned[number][1] if learner.ensemble else None, self.training)
        stored = self.training.inputs.graph
        weights = stored.weights if stored and learner.keep_graph else self.weights(learner.graph)
        problem = pose(self.shown[number].matrix, weights, self.training.hierarchy, learner.model, prior)
        key = (number, prior is None)
        solution = solve(problem, ROUGHLY, self.latest.get(key))
        if not learner.model.candidates:  # which differ between trials
            self.latest[key] = solution.z
        return calibrated(problem, solution.scores, learner.model.calibration, self.folds[number].rows)

    def _weights(self, graph: GraphSettings) -> sparse.csr_array:
        return weigh(self.neighbors(replace(graph, k=max(*NEIGHBORS, graph.k), balance=False)), graph)[0]

    def _neighbors(self, graph: GraphSettings) -> Neighbors:
        return Points.of(self.start.graph_inputs(self.training.inputs), graph).neighbors(graph)


def _start(training: TrainingSet) -> dict[str, object]:
    """Unlabelled neighbours lend probabilities, not noisy labels, so few labels call for more graph."""
    if has_network(training):
        return {"ensemble": True, **ON_NETWORKS}
    labelled_share, features = len(training.labelled) / training.shape[0], training.inputs.features
    beta, k = (1.0, 10) if labelled_share < 0.1 else (0.3, 10) if labelled_share < 0.4 else (0.1, 5)
    scale = "l2" if training.is_large and sparse.issparse(features) else "standard"
    graph = {"k": k, "scale": "none" if features is None else scale, "balance": True}
    return {"ensemble": True, "beta": beta, "gamma": 0.01, "fill": True, "calibration": "degree", **graph}


def _grid_search(judge: Judge, start: MlMg) -> MlMg:
    """The best of the paper's grid, walked back and forth so that each solve starts near its answer."""
    betas, gammas = (
        (settings.values(start)[key],) if key in start.fixed else grid for key, grid in PAPER_GRID.items()
    )
    pairs = [(beta, gamma) for i, gamma in enumerate(gammas) for beta in betas[:: -1 if i % 2 else 1]]
    pairs = [pair for pair in pairs if any(pair)] or pairs  # both at 0 leave nothing to solve
    learners = [start.with_settings({"beta": beta, "gamma": gamma}) for beta, gamma in pairs]
    trials = [judge.trial(learner) for learner in tracked("trying settings", learners)]
    return max(trials, key=lambda trial: trial.value).learner


def _coordinate_search(
    judge: Judge, start: MlMg, training: TrainingSet, fixed: frozenset[str], progress: Progress
) -> MlMg:
    """From `start`, which has the ensemble, change one setting at a time wherever that is clearly better."""
    best, has_prior = judge.trial(start), training.prior is not None
    is_scaled = not (start.keep_graph or learns_sparsely(training))
    scalings = scalings_for(training.inputs.checked_features()) if is_scaled else ()

    def consider(*changes: Mapping[str, object]) -> Trial:
        trials = []
        for change in changes:
            progress(len(judge.trials), None)
            learner = best.learner.with_settings({key: change[key] for key in change if key not in fixed})
            if learner.model.beta or learner.model.gamma or learner.ensemble or has_prior:
                trials.append(judge.trial(learner))
        better = [trial for trial in trials if trial.clearly_beats(best)]
        return max(better, key=lambda trial: trial.value, default=best)

    if "ensemble" not in fixed:
        best = consider({"ensemble": False, **({} if has_prior else PLAIN_START)})
    grid = PRIOR_GRID if best.learner.ensemble or has_prior else PAPER_GRID
    choices: dict[str, Sequence[object]] = {"beta": grid["beta"], "scale": scalings, "k": NEIGHBORS}
    choices |= {"balance": (True, False), "gamma": grid["gamma"], "fill": (True, False)}
    choices["calibration"] = ("none", "degree", "max")
    weighed_on = best.learner.graph
    for key, values in choices.items():
        best = consider(*({key: value} for value in values))
    if best.learner.graph != weighed_on:  # a better graph may deserve more weight
        best = consider(*({"beta": value} for value in grid["beta"]))
    return best.learner
