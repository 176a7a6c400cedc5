"""Judging one choice of settings by solving with held-out cells."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.implied import as_implied
from hmlc_cli.data.labels import completion_of, with_inference
from hmlc_cli.errors import UsageError, listing
from hmlc_cli.graph.exact import Neighbors
from hmlc_cli.graph.instances import GraphSettings, find_neighbors, read_graph, scaled_features, weigh
from hmlc_cli.metrics import ranking
from hmlc_cli.mlmg.fast import solve_fast
from hmlc_cli.mlmg.solve import calibrated, pose
from hmlc_cli.workflows.mlmg.folds import Fold
from hmlc_cli.workflows.mlmg.recipe import Recipe

METRICS = {
    "ap": ranking.ap,
    "auprc": ranking.auprc,
    "auprc_macro": ranking.auprc_macro,
    "roc_auc": ranking.roc_auc,
}
GROUPS = 10  # of held-out rows, whose spread gives a standard error
MOST_NEIGHBORS = 40
TOLERANCE = 1e-5
MOST_SWEEPS = 150


@dataclass
class Trial:
    recipe: Recipe
    value: float
    by_group: NDArray[np.float64]

    def clearly_beats(self, other: Trial) -> bool:
        """Better by more than the standard error of the paired difference, so that noise changes nothing."""
        differences = self.by_group - other.by_group
        differences = differences[~np.isnan(differences)]
        error = differences.std(ddof=1) / len(differences) ** 0.5 if len(differences) > 1 else np.inf
        return bool(self.value - other.value > error + 1e-4)


def check_metrics(names: Sequence[str]) -> None:
    if unknown := [name for name in names if name not in METRICS]:
        raise UsageError(f"--metric: cannot tune for {listing(unknown)}; choose from {', '.join(METRICS)}")


class Judge:
    """Runs trials on the same folds, reusing graphs and priors, and starting each solve from the last."""

    def __init__(
        self,
        data: DataFile,
        folds: list[Fold],
        metrics: Sequence[str],
        prior_of: Callable[[int, Recipe], NDArray[np.float32] | None],
    ) -> None:
        self.data, self.folds, self.metrics, self.prior_of = data, folds, metrics, prior_of
        self.hierarchy = data.hierarchy()
        self.labels = [
            with_inference(data, as_implied(data, fold.given), completion_of(data)) for fold in folds
        ]
        self.answers = np.vstack([fold.answers for fold in folds])
        self.trials: dict[Recipe, Trial] = {}
        self._starts: dict[tuple[int, bool], NDArray[np.float32]] = {}
        self._neighbors: dict[str, Neighbors] = {}
        self._graph: tuple[GraphSettings | None, sparse.csr_array] | None = None

    def trial(self, recipe: Recipe) -> Trial:
        if recipe not in self.trials:
            scores = np.vstack([self._solve(number, recipe) for number in range(len(self.folds))])
            groups = [
                self._measure(self.answers[g::GROUPS], scores[g::GROUPS])
                for g in range(min(GROUPS, len(scores)))
            ]
            self.trials[recipe] = Trial(recipe, self._measure(self.answers, scores), np.array(groups))
        return self.trials[recipe]

    def _measure(self, answers: NDArray[np.int8], scores: NDArray[np.float32]) -> float:
        return float(np.mean([METRICS[name](answers, scores) for name in self.metrics]))

    def _solve(self, number: int, recipe: Recipe) -> NDArray[np.float32]:
        prior = self.prior_of(number, recipe)
        problem = pose(self.labels[number], self._weights(recipe.graph), self.hierarchy, recipe.model, prior)
        key = (number, prior is None)
        self._starts[key] = solve_fast(problem, self._starts.get(key), TOLERANCE, MOST_SWEEPS).z
        return calibrated(problem, self._starts[key], recipe.model, self.folds[number].rows)

    def _weights(self, settings: GraphSettings | None) -> sparse.csr_array:
        if self._graph is None or self._graph[0] != settings:
            self._graph = (settings, read_graph(self.data) if settings is None else self._build(settings))
        return self._graph[1]

    def _build(self, settings: GraphSettings) -> sparse.csr_array:
        if settings.scale not in self._neighbors:
            points, _ = scaled_features(self.data, settings.scale, settings.impute)
            self._neighbors[settings.scale] = find_neighbors(
                points, replace(settings, k=MOST_NEIGHBORS)
            ).neighbors
        return weigh(self._neighbors[settings.scale], settings)[0]
