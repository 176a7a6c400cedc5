"""Choosing any learner's settings by how well it finds known labels that were held out."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from hmlc_cli import settings
from hmlc_cli.columns import aligned
from hmlc_cli.data.container import Container
from hmlc_cli.errors import HmlcError, UsageError, counted, listing
from hmlc_cli.learners.contract import Learner, Runtime, Scores
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.learners.tuning_folds import Fold, make_folds
from hmlc_cli.matrices import LabelMatrix, ScoreMatrix
from hmlc_cli.metrics import ranking
from hmlc_cli.progress import stage

log = logging.getLogger(__name__)

Some = TypeVar("Some", bound=Learner)

METRICS = ("ap", "auprc", "auprc_macro", "roc_auc")
GROUPS = 10  # of held-out rows, whose spread gives a standard error
MOST_COMBINATIONS = 12  # a larger grid is searched one setting at a time


@dataclass
class Trial:
    learner: Any
    value: float
    by_group: NDArray[np.float64]

    def clearly_beats(self, other: Trial) -> bool:
        """Better by more than the standard error of the paired difference, so that noise changes nothing."""
        differences = self.by_group - other.by_group
        differences = differences[~np.isnan(differences)]
        error = differences.std(ddof=1) / len(differences) ** 0.5 if len(differences) > 1 else np.inf
        return bool(self.value - other.value > error + 1e-4)


@dataclass
class Choice:
    """What a search tried."""

    metrics: list[str]
    tried: dict[str, list]  # each varied setting's value in every trial
    values: list[float]

    def store(self, file: Container, path: str, command: str) -> None:
        file.put(path, None, {"metrics": self.metrics, "command": command})
        file.put(f"{path}/value", np.array(self.values))
        for key, column in self.tried.items():
            as_text = any(value is None or isinstance(value, str) for value in column)
            file.put(f"{path}/{key}", list(map(settings.as_text, column)) if as_text else np.array(column))


def check_metrics(metric: str) -> list[str]:
    names = [name.strip() for name in metric.split(",")]
    if unknown := [name for name in names if name not in METRICS]:
        raise UsageError(f"metric: cannot tune for {listing(unknown)}; choose from {', '.join(METRICS)}")
    return names


class Judge:
    """Runs trials on the same folds. `scorer` gives a learner's scores for the rows of a numbered fold."""

    def __init__(self, folds: list[Fold], metric: str, scorer: Callable[[Any, int], Scores]) -> None:
        self.folds, self.metrics, self.scorer = folds, check_metrics(metric), scorer
        self.answers = LabelMatrix.stack([fold.answers for fold in folds])
        self.trials: dict[Learner, Trial] = {}

    def trial(self, learner: Learner) -> Trial:
        if learner not in self.trials:
            parts = [ScoreMatrix.of(self.scorer(learner, number)) for number in range(len(self.folds))]
            scores = ScoreMatrix.stack(parts)
            groups = [self._measure(scores, slice(g, None, GROUPS)) for g in range(min(GROUPS, len(scores)))]
            self.trials[learner] = Trial(learner, self._measure(scores, slice(None)), np.array(groups))
        return self.trials[learner]

    def _measure(self, scores: ScoreMatrix, rows: slice) -> float:
        return float(
            np.mean([getattr(ranking, name)(self.answers[rows], scores[rows]) for name in self.metrics])
        )

    def conclude(self, best: Some, varied: Sequence[str]) -> Some:
        """Show the trials, and return the winner with the varied settings fixed."""
        tried = {key: [settings.values(learner)[key] for learner in self.trials] for key in varied}
        rows = [[*varied, ", ".join(self.metrics), ""]]
        for number, (learner, trial) in enumerate(self.trials.items()):
            shown = [settings.as_text(column[number]) for column in tried.values()]
            rows.append([*shown, f"{trial.value:.4f}", "chosen" if learner == best else ""])
        held_out = f"{counted(len(self.answers), 'row')} held out in {counted(len(self.folds), 'fold')}"
        log.info("tried %s on %s:\n%s", counted(len(self.trials), "setting"), held_out, aligned(rows, left=0))
        choice = Choice(self.metrics, tried, [trial.value for trial in self.trials.values()])
        return replace(best, fixed=best.fixed.union(varied), trials=choice)


def tune(
    learner: Some, grid: Mapping[str, Sequence[Any]], training: TrainingSet, runtime: Runtime, asked: bool
) -> Some:
    """The learner with the best of the grid's values. Unless the user `asked`, it may keep its defaults."""
    folds, obstacle = make_folds(training, learner.seed)
    if not folds:
        if asked:
            raise HmlcError(f"cannot tune: {obstacle}\nchoose the values yourself, with --set")
        log.info("nothing was searched: %s", obstacle)
        return learner
    shown = [training.showing(fold.given) for fold in folds]

    def scorer(candidate: Learner, number: int) -> Scores:
        model = candidate.choose(shown[number], runtime).fit(shown[number], runtime)
        return model.predict(training.inputs[folds[number].rows], runtime)

    judge, best = Judge(folds, learner.metric, scorer), learner
    together = np.prod([len(options) for options in grid.values()]) <= MOST_COMBINATIONS
    with stage("trying settings") as progress:
        for keys in [list(grid)] if together else [[key] for key in grid]:
            trials = []
            for combination in itertools.product(*(grid[key] for key in keys)):
                progress(len(judge.trials), None)
                trials.append(judge.trial(best.with_settings(dict(zip(keys, combination, strict=True)))))
            best = max(trials, key=lambda trial: trial.value).learner
    return judge.conclude(best, list(grid))
