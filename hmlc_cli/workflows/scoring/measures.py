"""Every metric by name: which pass over the cells it needs, and how to read its value from that pass."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import UsageError
from hmlc_cli.metrics import cafa, coherence, decisions, ranking, top_k
from hmlc_cli.metrics.counts import count_labels
from hmlc_cli.metrics.pair import Pair
from hmlc_cli.progress import Progress, silent
from hmlc_cli.resources import thread_count
from hmlc_cli.workflows.scoring.predictions import Predictions
from hmlc_cli.workflows.scoring.problem import Group, Problem
from hmlc_cli.workflows.scoring.scale import as_probabilities, on_scale

EVERY_GROUP = ("ap", "top5_accuracy", "auprc", "auprc_macro")
WHOLE_GROUPS = ("ahl", "violations", "h_precision", "h_recall", "h_f1", "fmax", "smin")
ONE_PATH = ("f1_weighted", "answered", "answer_precision", "answer_depth", "calibration_error")
NEED_NO_NEGATIVES = ("recall_micro", "h_recall", "violations")
USUAL_K = (1, 3, 5)
MOST_THREADS = 4  # each holds its own blocks, a few hundred MB on a large file
THREADS_ABOVE_CELLS = 1 << 16

Wanted = Mapping[tuple[str, ...], Sequence[str]]  # metrics, by group path
Values = dict[tuple[str, ...], dict[str, float]]


@dataclass(frozen=True)
class Grader:
    """One set of predictions, on some of the problem's rows and classes. Its methods are the passes."""

    problem: Problem
    predictions: Predictions
    is_cafa: bool = False
    weights: NDArray[np.float64] | None = None  # each class's information
    inverse_propensities: NDArray[np.float64] | None = None
    rows: NDArray[np.intp] | None = None
    columns: NDArray[np.intp] | None = None
    recall_over_empty_rows: bool = False

    def of_group(self, group: Group, all_classes: bool = False) -> Grader:
        rows = self.rows
        if group.rows is not None and not group.rows.all():
            rows = np.flatnonzero(group.rows) if rows is None else rows[group.rows[rows]]
        columns = None if all_classes or len(group.columns) == len(self.problem.hierarchy) else group.columns
        # A target whose only annotations are excluded stays in CAFA's benchmark.
        return replace(
            self, rows=rows, columns=columns, recall_over_empty_rows=self.is_cafa and group.is_whole
        )

    def pair(self, decided: bool = False, closed: bool = False) -> Pair:
        truth = self.problem.closed_truth if closed else self.problem.truth
        scores = self.predictions.decisions if decided else self.predictions.scores
        return Pair(truth, scores, self.rows, self.columns)

    def own(self, by_class: Any) -> Any:
        return by_class if by_class is None or self.columns is None else by_class[self.columns]

    @property
    def cut(self) -> float:
        assert self.predictions.cut is not None
        return self.predictions.cut

    def ap(self) -> float:
        return ranking.mean_defined(ranking.row_ap(self.pair()))

    def auprc(self) -> float:
        return ranking.pooled_curve(self.pair()).auprc

    def roc_auc(self) -> float:
        return ranking.roc_auc(self.pair())

    def class_areas(self) -> NDArray[np.float64]:
        return ranking.class_areas(self.pair())

    def top(self, k: int) -> top_k.TopK:
        return top_k.top_k(self.pair(), k, self.own(self.problem.levels), self.own(self.inverse_propensities))

    def calibration(self) -> float:
        if self.predictions.scale == "unbounded":  # such scores claim no probability
            return np.nan
        return top_k.calibration_error(self.pair(), partial(as_probabilities, scale=self.predictions.scale))

    def outcomes(self) -> decisions.Outcomes:
        return decisions.outcomes(self.pair(decided=True), self.cut)

    def closed_outcomes(self) -> decisions.Outcomes:
        return decisions.outcomes(self.pair(decided=True, closed=True), self.cut, self.problem.hierarchy)

    def answers(self) -> decisions.Answers:
        pair, levels = self.pair(decided=True, closed=True), self.own(self.problem.levels)
        return decisions.answers(pair, self.cut, self.problem.hierarchy, levels)

    def confusions(self) -> int:
        leaves = np.flatnonzero(self.own(self.problem.is_leaf))
        return decisions.count_confusions(self.pair(decided=True).among(leaves), self.cut)

    def loss(self) -> coherence.Offences:
        problem = self.problem
        return coherence.hierarchical_loss(
            self.pair(), problem.hierarchy, problem.levels, problem.whole_truth
        )

    def violations(self) -> coherence.Offences:
        return coherence.violations(self.pair(), self.problem.hierarchy)

    def per_class(self) -> dict[str, NDArray]:
        """Each class's own figures, by name. An undefined one is NaN."""
        problem, counts = self.problem, count_labels(self.problem.truth, self.rows)
        found = dict(zip(("auprc", "roc_auc"), self.class_areas(), strict=True))
        if self.predictions.cut is not None:
            outcomes = self.outcomes()
            found |= {"precision": outcomes.precision, "recall": outcomes.recall, "f1": outcomes.f1}
        if not problem.has_negatives:
            found |= {name: np.full(len(counts.known), np.nan) for name in found if name != "recall"}
        about = {"level": problem.levels, "leaf": problem.is_leaf, "positives": counts.positives}
        return (
            about
            | {"known": counts.known, "prevalence": ranking.ratio(counts.positives, counts.known)}
            | found
        )

    def best(self, weights: NDArray[np.float64] | None = None) -> cafa.Best:
        grid = cafa.cafa_grid(self.predictions.scores.dtype) if self.is_cafa else None
        if grid is not None:
            grid = np.array([on_scale(step, self.predictions.scale) for step in grid.tolist()], grid.dtype)
        return cafa.best_over_thresholds(self.pair(), grid, weights, self.recall_over_empty_rows)

    def best_weighted(self) -> cafa.Best:
        return self.best(self.own(self.weights))


@dataclass(frozen=True)
class Measure:
    """A metric. Those with the same `survey`, which is a pass over the cells, share its result.

    A `by_class` survey sees every class and answers for each, so `read` is told the group's columns.
    """

    survey: Callable[[Grader], Any]
    read: Callable[..., Any] = float
    by_class: bool = False


def grade(
    grader: Grader, wanted: Wanted, rows: NDArray[np.intp] | None = None, progress: Progress = silent
) -> Values:
    """The `wanted` metrics of each group, on all graded rows or on some. Each pass is made once."""
    grader, passes, readings = replace(grader, rows=rows), {}, []
    values: Values = {path: dict.fromkeys(names, np.nan) for path, names in wanted.items()}
    for group in grader.problem.groups:
        for name in wanted[group.path]:
            if grader.predictions.cut is None and uses_threshold(name):
                continue
            if not grader.problem.has_negatives and name not in NEED_NO_NEGATIVES:
                continue
            metric = measure(name)
            part = grader.of_group(group, metric.by_class)
            columns = None if part.columns is None else part.columns.tobytes()
            key = (metric.survey, id(group.rows), columns, uses_grid(name) and part.recall_over_empty_rows)
            passes[key] = partial(metric.survey, part)
            readings.append((group, name, metric, key))

    results: dict[Hashable, Any] = {}
    cells = max(grader.predictions.scores.held_cells, grader.problem.truth.held_cells)
    with ThreadPoolExecutor(min(thread_count(), MOST_THREADS) if cells > THREADS_ABOVE_CELLS else 1) as pool:
        for key, result in zip(passes, pool.map(lambda survey: survey(), passes.values()), strict=True):
            results[key] = result
            progress(len(results), len(passes))
    for group, name, metric, key in readings:
        value = metric.read(results[key], group.columns) if metric.by_class else metric.read(results[key])
        values[group.path][name] = value if is_count(name) else float(value)
    return values


def _pooled(survey: Callable[[Grader], decisions.Outcomes], name: str) -> Measure:
    return Measure(survey, lambda counts, columns: getattr(counts.pooled(columns), name), by_class=True)


def _macro(area: int) -> Measure:
    return Measure(Grader.class_areas, lambda areas, at: ranking.mean_defined(areas[area, at]), by_class=True)


_FIXED = {
    "ap": Measure(Grader.ap),
    "auprc": Measure(Grader.auprc),
    "auprc_macro": _macro(0),
    "roc_auc": Measure(Grader.roc_auc),
    "roc_auc_macro": _macro(1),
    "precision_micro": _pooled(Grader.outcomes, "precision"),
    "recall_micro": _pooled(Grader.outcomes, "recall"),
    "f1_micro": _pooled(Grader.outcomes, "f1"),
    "f1_macro": Measure(Grader.outcomes, decisions.Outcomes.f1_macro, by_class=True),
    "f1_weighted": Measure(Grader.outcomes, decisions.Outcomes.f1_weighted, by_class=True),
    "hamming_loss": _pooled(Grader.outcomes, "hamming_loss"),
    "confusions": Measure(Grader.confusions, int),
    "answered": Measure(Grader.answers, attrgetter("answered")),
    "answer_precision": Measure(Grader.answers, attrgetter("precision")),
    "answer_depth": Measure(Grader.answers, attrgetter("depth")),
    "calibration_error": Measure(Grader.calibration),
    "ahl": Measure(Grader.loss, coherence.Offences.rate, by_class=True),
    "violations": Measure(Grader.violations, coherence.Offences.rate, by_class=True),
    "h_precision": _pooled(Grader.closed_outcomes, "precision"),
    "h_recall": _pooled(Grader.closed_outcomes, "recall"),
    "h_f1": _pooled(Grader.closed_outcomes, "f1"),
    "fmax": Measure(Grader.best, attrgetter("fmax")),
    "fmax_threshold": Measure(Grader.best, attrgetter("fmax_threshold")),
    "smin": Measure(Grader.best, attrgetter("smin")),
    "smin_threshold": Measure(Grader.best, attrgetter("smin_threshold")),
    "fmax_weighted": Measure(Grader.best_weighted, attrgetter("fmax")),
    "smin_weighted": Measure(Grader.best_weighted, attrgetter("smin")),
}
_AT_K = re.compile(r"(precision|recall|f1|ndcg|psp|psndcg)_at_([1-9]\d*)|top([1-9]\d*)_accuracy")
_SYNONYMS = {"auprc_micro": "auprc", "roc_auc_micro": "roc_auc", "lrap": "ap"}


def measure(name: str) -> Measure:
    """The metric of a name that `metric_names` returned."""
    if name in _FIXED:
        return _FIXED[name]
    found = _AT_K.fullmatch(name)
    assert found is not None
    return Measure(_top(int(found[2] or found[3])), attrgetter(found[1] or "accuracy"))


@cache
def _top(k: int) -> Callable[[Grader], top_k.TopK]:
    """One survey for each k, so that its metrics share it."""
    return partial(Grader.top, k=k)


def value_range(name: str) -> tuple[float, float]:
    """The least and greatest value of a metric. Most are fractions."""
    if name.endswith("_threshold"):
        return -np.inf, np.inf
    return 0.0, np.inf if name.startswith("smin") or is_count(name) or is_time(name) else 1.0


def is_count(name: str) -> bool:
    """Whether the figure grows with the number of rows."""
    return name == "confusions"


def is_time(name: str) -> bool:
    """`hmlc experiment` adds these to its results."""
    return name.endswith("seconds")


def uses_threshold(name: str) -> bool:
    """Or otherwise depends on the scale of the scores."""
    deciding = (Grader.outcomes, Grader.closed_outcomes, Grader.answers, Grader.confusions)
    return measure(name).survey in (*deciding, Grader.calibration)


def uses_grid(name: str) -> bool:
    return measure(name).survey in (Grader.best, Grader.best_weighted)


def uses_weights(name: str) -> bool:
    return measure(name).survey is Grader.best_weighted


def uses_propensities(name: str) -> bool:
    return name.startswith(("psp_", "psndcg_"))


def spell_metric(given: str) -> str:
    """A metric's key, from any usual spelling: `P@5` is `precision_at_5`."""
    name = given.lower().replace("-", "_").replace("@", "_at_")
    return re.sub(r"^r_at_", "recall_at_", re.sub(r"^p_at_", "precision_at_", _SYNONYMS.get(name, name)))


def metric_names(items: Sequence[str]) -> list[str]:
    """The keys that --metrics asks for. `default` and `all` stand for several."""
    at_k = [f"{kind}_at_{k}" for kind in ("precision", "recall", "ndcg", "f1") for k in USUAL_K]
    sets = {"default": [*EVERY_GROUP, *WHOLE_GROUPS], "all": [*EVERY_GROUP, *WHOLE_GROUPS, *_FIXED, *at_k]}
    names = []
    for given in (part.strip() for item in items for part in item.split(",")):
        name = spell_metric(given)
        if name in sets or name in _FIXED or _AT_K.fullmatch(name):
            names += sets.get(name, [name])
        elif name:
            raise UsageError(f"--metrics: there is no metric {given!r}; `hmlc score --help` lists them")
    return list(dict.fromkeys(names))
