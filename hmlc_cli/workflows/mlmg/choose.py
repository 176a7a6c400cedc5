"""Choosing a data file's settings on its own known cells, and reporting what was tried."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.baselines.kernel import scalings_for
from hmlc_cli.data.codes import UNKNOWN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.labels import require_known
from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.graph.instances import GraphSettings
from hmlc_cli.graph.scaling import ScaleMethod
from hmlc_cli.progress import Stages, no_stages
from hmlc_cli.resources import require_memory
from hmlc_cli.workflows.columns import aligned
from hmlc_cli.workflows.mlmg import search
from hmlc_cli.workflows.mlmg.folds import Fold, make_folds
from hmlc_cli.workflows.mlmg.prior import Prior
from hmlc_cli.workflows.mlmg.recipe import Recipe
from hmlc_cli.workflows.mlmg.run import joined_prior, learn_prior
from hmlc_cli.workflows.mlmg.trials import Judge, Trial, check_metrics

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Search:
    auto: bool = True  # False searches only the paper's grid of beta and gamma, on the file's graph
    metrics: Sequence[str] = ("ap", "auprc")  # their mean is maximised
    fixed: Collection[str] = ()  # settings to keep as the starting recipe has them
    seed: int = 0


@dataclass
class Choice:
    recipe: Recipe
    trials: list[Trial]
    varied: Sequence[str]
    metrics: Sequence[str]

    def store(self, data: DataFile, command: str) -> None:
        """Add the trials, and the command that repeats the winner, to the /solver of the solved file."""
        data.put("solver/search", None, {"metrics": list(self.metrics), "command": command})
        data.put("solver/search/value", np.array([trial.value for trial in self.trials]))
        for name in self.varied:
            column = [trial.recipe.get(name) for trial in self.trials]
            data.put(
                f"solver/search/{name}",
                column if isinstance(self.recipe.get(name), str) else np.array(column),
            )

    def table(self) -> str:
        rows = [[*self.varied, ", ".join(self.metrics), ""]]
        for trial in self.trials:
            settings = [_text(trial.recipe.get(name)) for name in self.varied]
            rows.append([*settings, f"{trial.value:.4f}", "chosen" if trial.recipe == self.recipe else ""])
        return aligned(rows, left=0)


def choose_settings(
    data: DataFile,
    start: Recipe,
    how: Search,
    refit: bool,
    prior: Prior | None = None,
    stages: Stages = no_stages,
) -> Choice:
    """Search by cross-validation on the known cells of /labels; /truth is never read."""
    check_metrics(how.metrics)
    data.require("features" if how.auto else "graph/instances")
    labels = data.training_labels(refit)
    require_known(labels, data)
    labelled_share = float((labels.max(axis=1) != UNKNOWN).mean())
    del labels
    if how.auto:
        start = Recipe(start.model, GraphSettings(scale="standard", impute=True, seed=how.seed), True)
        start = search.starting_from(start, search.prior_start(labelled_share), how.fixed)
    folds, obstacle = _folds_for(data, prior, start.ensemble, refit, how.seed)
    if not folds:
        if not how.auto:
            raise HmlcError(f"{obstacle}\nset --beta and --gamma yourself")
        log.warning("nothing was searched: %s", obstacle)
        return Choice(start, [], (), how.metrics)
    cells = data.n_rows * data.n_classes
    require_memory(cells * (14.0 * len(folds) + 20), f"a search over {counted(cells, 'cell')}")

    @cache
    def learned(number: int) -> tuple[ScaleMethod, NDArray[np.float32]]:
        with stages(f"learning the prior of fold {number + 1}") as progress:
            ensemble, values = learn_prior(data, folds[number].given, how.seed, progress)
        return ensemble.kernels[0].scaling.method, values

    def prior_of(number: int, recipe: Recipe) -> NDArray[np.float32] | None:
        return joined_prior(learned(number)[1] if recipe.ensemble else None, prior)

    scales = [learned(number)[0] for number in range(len(folds)) if start.ensemble]
    if how.auto and scales:
        start = start.changed(scale=max(scales, key=scales.count))
    judge = Judge(data, folds, how.metrics, prior_of)
    with stages("trying settings") as progress:
        if how.auto:
            best = search.coordinate_search(
                judge, start, prior is not None, scalings_for(data.features()), how.fixed, progress
            )
        else:
            best = search.grid_search(judge, start, how.fixed, progress)
    choice = Choice(
        best, list(judge.trials.values()), search.SEARCHED if how.auto else ("beta", "gamma"), how.metrics
    )
    held_out = f"{counted(len(judge.answers), 'row')} held out in {counted(len(folds), 'fold')}"
    log.info("tried %s on %s:\n%s", counted(len(choice.trials), "setting"), held_out, choice.table())
    return choice


def _folds_for(
    data: DataFile, prior: Prior | None, ensemble: bool, refit: bool, seed: int
) -> tuple[list[Fold], str]:
    """Folds whose labels the prior has not seen, and the reason if there are none."""
    if prior is None or prior.fitted_splits == []:
        folds = make_folds(data, refit, seed, with_prior=ensemble or prior is not None)
        return folds, "there are too few known labels to hold any out"
    unseen = "val" not in (prior.fitted_splits or ())
    folds = make_folds(data, refit, seed, validation_only=True) if unseen else []
    return folds, f"only labelled validation rows can judge {prior.name}, if it was fitted without --refit"


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:g}" if isinstance(value, float) else str(value)
