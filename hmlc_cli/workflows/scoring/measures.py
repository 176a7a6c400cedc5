"""Every metric by name: which pass over the cells it needs, and how to read its value from that pass."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import UsageError
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.metrics import cafa, coherence, decisions, ranking
from hmlc_cli.metrics.blocks import Matrix, Selection
from hmlc_cli.metrics.leaf_confusions import count_confusions
from hmlc_cli.metrics.top_k import TopK, top_k

EVERY_GROUP = ("ap", "top5_accuracy", "auprc", "auprc_macro")
WHOLE_GROUPS = ("ahl", "violations", "h_precision", "h_recall", "h_f1", "fmax", "smin")
USUAL_K = (1, 3, 5)


@dataclass(frozen=True)
class View:
    """All that a pass may read, cut down to one group's rows and classes."""

    truth: Selection
    closed_truth: Matrix  # the same, unless --assigned
    whole_truth: Matrix
    scores: Selection
    hierarchy: Hierarchy  # for passes over whole rows only
    levels: NDArray[np.int32]
    is_leaf: NDArray[np.bool_]
    gains: NDArray[np.float64] | None  # the inverse propensities
    threshold: float
    grid: NDArray[np.floating] | None
    weights: NDArray[np.float64] | None
    recall_over_empty_rows: bool


@dataclass(frozen=True)
class Measure:
    """A metric. Those with the same `survey` share its result.

    A `by_class` survey sees every class and answers for each, so `read` is told the group's columns.
    """

    survey: Callable[[View], Any]
    read: Callable[..., Any] = float
    by_class: bool = False


@dataclass(frozen=True)
class _Top:
    k: int

    def __call__(self, view: View) -> TopK:
        return top_k(view.truth, view.scores, self.k, view.levels, view.gains)


def class_areas(view: View) -> NDArray[np.float64]:
    return ranking.class_areas(view.truth, view.scores)


def class_decisions(view: View) -> decisions.Confusion:
    return decisions.confusion(view.truth, view.scores, view.threshold)


def _closed_decisions(view: View) -> decisions.Confusion:
    return decisions.confusion(view.closed_truth, view.scores, view.threshold, view.hierarchy)


def _confusions(view: View) -> int:
    leaves = np.flatnonzero(view.is_leaf) if view.truth.columns is None else view.truth.columns[view.is_leaf]
    truth, scores = (replace(matrix, columns=leaves) for matrix in (view.truth, view.scores))
    return count_confusions(truth, scores, view.threshold)


def _loss(view: View) -> coherence.Offences:
    return coherence.hierarchical_loss(view.truth, view.scores, view.hierarchy, view.levels, view.whole_truth)


def _violations(view: View) -> coherence.Offences:
    return coherence.violations(view.scores, view.hierarchy)


def _best(view: View) -> cafa.Best:
    return cafa.best_over_thresholds(view.truth, view.scores, view.grid, None, view.recall_over_empty_rows)


def _best_weighted(view: View) -> cafa.Best:
    return cafa.best_over_thresholds(
        view.truth, view.scores, view.grid, view.weights, view.recall_over_empty_rows
    )


def _pooled(survey: Callable[[View], decisions.Confusion], name: str) -> Measure:
    return Measure(survey, lambda counts, columns: getattr(counts.pooled(columns), name), by_class=True)


def _f1_macro(counts: decisions.Confusion, columns: NDArray[np.intp]) -> float:
    return ranking.mean_defined(counts.f1[columns][counts.positives[columns] > 0])


_FIXED = {
    "ap": Measure(lambda view: ranking.ap(view.truth, view.scores)),
    "auprc": Measure(lambda view: ranking.auprc(view.truth, view.scores)),
    "auprc_macro": Measure(class_areas, lambda areas, at: ranking.mean_defined(areas[0, at]), by_class=True),
    "roc_auc": Measure(lambda view: ranking.roc_auc(view.truth, view.scores)),
    "roc_auc_macro": Measure(
        class_areas, lambda areas, at: ranking.mean_defined(areas[1, at]), by_class=True
    ),
    "precision_micro": _pooled(class_decisions, "precision"),
    "recall_micro": _pooled(class_decisions, "recall"),
    "f1_micro": _pooled(class_decisions, "f1"),
    "f1_macro": Measure(class_decisions, _f1_macro, by_class=True),
    "hamming_loss": _pooled(class_decisions, "hamming_loss"),
    "confusions": Measure(_confusions, int),
    "ahl": Measure(_loss, coherence.Offences.rate, by_class=True),
    "violations": Measure(_violations, coherence.Offences.rate, by_class=True),
    "h_precision": _pooled(_closed_decisions, "precision"),
    "h_recall": _pooled(_closed_decisions, "recall"),
    "h_f1": _pooled(_closed_decisions, "f1"),
    "fmax": Measure(_best, attrgetter("fmax")),
    "fmax_threshold": Measure(_best, attrgetter("fmax_threshold")),
    "smin": Measure(_best, attrgetter("smin")),
    "smin_threshold": Measure(_best, attrgetter("smin_threshold")),
    "fmax_weighted": Measure(_best_weighted, attrgetter("fmax")),
    "smin_weighted": Measure(_best_weighted, attrgetter("smin")),
}
_AT_K = re.compile(r"(precision|recall|f1|ndcg|psp|psndcg)_at_([1-9]\d*)|top([1-9]\d*)_accuracy")
_SYNONYMS = {"auprc_micro": "auprc", "roc_auc_micro": "roc_auc", "lrap": "ap"}


def measure(name: str) -> Measure:
    """The metric of a name that `metric_names` returned."""
    if name in _FIXED:
        return _FIXED[name]
    found = _AT_K.fullmatch(name)
    assert found is not None
    return Measure(_Top(int(found[2] or found[3])), attrgetter(found[1] or "accuracy"))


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
    return measure(name).survey in (class_decisions, _closed_decisions, _confusions)


def uses_grid(name: str) -> bool:
    return measure(name).survey in (_best, _best_weighted)


def uses_weights(name: str) -> bool:
    return measure(name).survey is _best_weighted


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
            close = difflib.get_close_matches(
                name, {*sets["all"], "psp_at_5", "psndcg_at_5"}, n=2, cutoff=0.3
            )
            hint = f"did you mean {' or '.join(close)}? " if close else ""
            raise UsageError(f"--metrics: there is no metric {given!r}; {hint}`hmlc score --help` lists them")
    return list(dict.fromkeys(names))
