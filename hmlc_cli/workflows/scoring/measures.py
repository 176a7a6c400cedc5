"""Every metric by name, and the pass over the cells that gives it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import UsageError
from hmlc_cli.metrics import cafa, coherence, decisions, ranking, top_k
from hmlc_cli.metrics.pair import Pair
from hmlc_cli.metrics.ranking import Share
from hmlc_cli.progress import tracked
from hmlc_cli.resources import thread_count
from hmlc_cli.workflows.scoring.problem import Predictions, Problem
from hmlc_cli.workflows.scoring.scale import as_probabilities, on_scale

PASSES = {
    "rows": ("ap",),
    "pooled": ("auprc",),
    "roc": ("roc_auc",),
    "classes": ("auprc_macro", "roc_auc_macro"),
    "outcomes": ("precision_micro", "recall_micro", "f1_micro", "f1_macro", "f1_weighted", "hamming_loss"),
    "confusions": ("confusions",),
    "answers": ("answered", "answer_precision", "answer_depth"),
    "calibration": ("calibration_error",),
    "loss": ("ahl",),
    "violations": ("violations",),
    "closed": ("h_precision", "h_recall", "h_f1"),
    "best": ("fmax", "fmax_threshold", "smin", "smin_threshold"),
    "weighted": ("fmax_weighted", "smin_weighted"),
}
PASS_OF = {name: kind for kind, names in PASSES.items() for name in names}
BY_CLASS = ("classes", "outcomes", "loss", "violations", "closed")  # these give a `Share`, for any group
DECIDING = ("outcomes", "closed", "answers", "confusions", "calibration")  # these depend on the scale
AT_K = re.compile(r"(precision|recall|f1|ndcg|psp|psndcg)_at_([1-9]\d*)|top([1-9]\d*)_accuracy")
SYNONYMS = {"auprc_micro": "auprc", "roc_auc_micro": "roc_auc", "lrap": "ap"}

EVERY_GROUP = ("ap", "top5_accuracy", "auprc", "auprc_macro")
WHOLE_GROUPS = ("ahl", "violations", "h_precision", "h_recall", "h_f1", "fmax", "smin")
ONE_PATH = ("f1_weighted", "answered", "answer_precision", "answer_depth", "calibration_error")
NEED_NO_NEGATIVES = ("recall_micro", "h_recall", "violations")
MOST_THREADS = 4  # each holds its own blocks, a few hundred MB on a large file
THREADS_ABOVE_CELLS = 1 << 16

Place = tuple[str, ...]  # of a figure in the result: its group's, and then its metric


def grade(
    problem: Problem, predictions: Predictions, wanted: Sequence[Place], rows: NDArray[np.intp] | None = None
) -> dict[Place, float]:
    """The `wanted` figures, on all graded rows or on some. Those of the same pass and cells share it."""
    pairs: dict[tuple, Pair] = {}
    readings = {}
    for place in wanted:
        group, name = problem.groups[place[:-1]], place[-1]
        if predictions.cut is None and uses_threshold(name):
            continue
        if not problem.has_negatives and name not in NEED_NO_NEGATIVES:
            continue
        if at_k := AT_K.fullmatch(name):
            kind = "propensity" if name.startswith("ps") else "top"
            key, k = at_k[1] or "accuracy", min(int(at_k[2] or at_k[3]), len(problem.levels))
        else:
            kind, key, k = PASS_OF[name], name, 0
        seen = group._replace(columns=np.arange(len(problem.levels))) if kind in BY_CLASS else group
        cells = (id(group.rows), seen.columns.tobytes())
        pair = pairs.setdefault(cells, problem.pair(seen, predictions.scores, rows))
        # A target whose only annotations are excluded stays in CAFA's benchmark.
        over_empty_rows = problem.settings.cafa and group.is_whole and uses_grid(name)
        readings[place] = (kind, pair, k, over_empty_rows), key

    tasks = list(dict.fromkeys(task for task, _ in readings.values()))
    is_large = max(predictions.scores.held_cells, problem.truth.held_cells) > THREADS_ABOVE_CELLS
    with ThreadPoolExecutor(min(thread_count(), MOST_THREADS) if is_large else 1) as pool:
        done = pool.map(lambda task: _run_pass(problem, predictions, *task), tasks)
        results = dict(zip(tasks, tracked("scoring", done, len(tasks)), strict=True))
    values = dict.fromkeys(wanted, np.nan)
    for place, (task, key) in readings.items():
        value = results[task][key]
        values[place] = value.of(problem.groups[place[:-1]].columns) if isinstance(value, Share) else value
    return values


def _run_pass(
    problem: Problem, predictions: Predictions, kind: str, pair: Pair, k: int, over_empty_rows: bool
) -> Mapping[str, Any]:
    """One of the `PASSES`, or one of the two over a top k."""
    own = slice(None) if pair.columns is None else pair.columns
    cut, scale = predictions.cut or 0, predictions.scale
    hierarchy, levels = problem.hierarchy, problem.levels[own]
    decided = replace(pair, scores=predictions.decisions)
    closed = replace(decided, truth=problem.closed_truth)
    match kind:
        case "rows":
            return {"ap": ranking.mean_defined(ranking.row_ap(pair))}
        case "pooled":
            return {"auprc": ranking.pooled_curve(pair).auprc}
        case "roc":
            return {"roc_auc": ranking.roc_auc(pair)}
        case "classes":
            return dict(zip(PASSES[kind], map(Share.mean, ranking.class_areas(pair)), strict=True))
        case "outcomes":
            return decisions.outcomes(decided, cut)
        case "closed":
            found = decisions.outcomes(closed, cut, hierarchy)
            return {f"h_{name}": found[f"{name}_micro"] for name in ("precision", "recall", "f1")}
        case "answers":
            return decisions.answers(closed, cut, hierarchy, levels)
        case "confusions":
            leaves = np.flatnonzero(problem.is_leaf[own])
            return {kind: decisions.count_confusions(decided.among(leaves), cut)}
        case "calibration":  # unbounded scores claim no probability
            error = top_k.calibration_error(pair, partial(as_probabilities, scale=scale))
            return {"calibration_error": np.nan if scale == "unbounded" else error}
        case "loss":
            return {"ahl": coherence.hierarchical_loss(pair, hierarchy, levels, problem.whole_truth)}
        case "violations":
            return {kind: coherence.violations(pair, hierarchy)}
        case "top":
            return top_k.top_k(pair, k, levels)
        case "propensity":
            positives, _, rows, _ = problem.reference_counts
            return top_k.propensity_scored(pair, k, levels, positives[problem.classes.graded][own], rows)
    grid = cafa.cafa_grid(predictions.scores.dtype) if problem.settings.cafa else None
    if grid is not None:
        grid = np.array([on_scale(step, scale) for step in grid.tolist()], grid.dtype)
    if kind == "best":
        return cafa.best_over_thresholds(pair, grid, None, over_empty_rows)
    best = cafa.best_over_thresholds(pair, grid, problem.information[0][own], over_empty_rows)
    return {f"{name}_weighted": value for name, value in best.items()}


def per_class(problem: Problem) -> dict[str, NDArray]:
    """Each class's own figures, by name. An undefined one is NaN."""
    model = problem.predictions
    pair = problem.pair(problem.groups["all",], model.scores)
    found = dict(zip(("auprc", "roc_auc"), ranking.class_areas(pair), strict=True))
    if model.cut is not None:
        outcomes = decisions.outcomes(replace(pair, scores=model.decisions), model.cut)
        found |= {name: ranking.ratio(*outcomes[f"{name}_micro"]) for name in ("precision", "recall", "f1")}
    if not problem.has_negatives:
        found |= {name: values * np.nan for name, values in found.items() if name != "recall"}
    positives, known = pair.counts.positives, pair.counts.known
    about = {"level": problem.levels, "leaf": problem.is_leaf, "positives": positives, "known": known}
    return about | {"prevalence": ranking.ratio(positives, known)} | found


def value_range(name: str) -> tuple[float, float]:
    """The least and greatest value of a metric, or of a time that `hmlc experiment` adds."""
    if name.endswith("_threshold"):
        return -np.inf, np.inf
    is_count = name in ("confusions", "level", "positives", "known")
    return 0.0, np.inf if is_count or name.startswith("smin") or name.endswith("seconds") else 1.0


def uses_threshold(name: str) -> bool:
    return PASS_OF.get(name) in DECIDING


def uses_grid(name: str) -> bool:
    return name.startswith(("fmax", "smin"))


def spell_metric(given: str) -> str:
    """A metric's key, from any usual spelling: `P@5` is `precision_at_5`."""
    name = given.lower().replace("-", "_").replace("@", "_at_")
    return re.sub(r"^r_at_", "recall_at_", re.sub(r"^p_at_", "precision_at_", SYNONYMS.get(name, name)))


def metric_names(items: Sequence[str]) -> list[str]:
    """The keys that --metrics asks for. `default` and `all` stand for several."""
    at_k = [f"{kind}_at_{k}" for kind in ("precision", "recall", "ndcg", "f1") for k in (1, 3, 5)]
    sets = {"default": [*EVERY_GROUP, *WHOLE_GROUPS], "all": [*EVERY_GROUP, *WHOLE_GROUPS, *PASS_OF, *at_k]}
    names = []
    for given in items:
        name = spell_metric(given)
        if name in sets or name in PASS_OF or AT_K.fullmatch(name):
            names += sets.get(name, [name])
        else:
            raise UsageError(f"--metrics: there is no metric {given!r}; `hmlc score --help` lists them")
    return list(dict.fromkeys(names))
