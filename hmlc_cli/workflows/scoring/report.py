"""`hmlc score` as a function: files and settings in, the JSON result out."""

from __future__ import annotations

import logging
import math
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.copies import numbered
from hmlc_cli.errors import HmlcError
from hmlc_cli.metrics.pair import Pair
from hmlc_cli.progress import tracked
from hmlc_cli.workflows.scoring import measures
from hmlc_cli.workflows.scoring.inputs import Files
from hmlc_cli.workflows.scoring.measures import Place, grade
from hmlc_cli.workflows.scoring.problem import Problem
from hmlc_cli.workflows.scoring.settings import Settings

log = logging.getLogger(__name__)

VERSION = 1
PARTS = 10  # of a jackknife
MOST_JACKKNIFE_ROWS = 10_000

Values = dict[Place, float]


def score(files: Files, settings: Settings) -> dict[str, Any]:
    """Grade the predictions. The result holds only JSON types, with None for an undefined value."""
    named = measures.metric_names(settings.metrics)  # a misspelt one should not wait for the reading
    with ExitStack() as closing:
        problem = Problem(files, settings, closing)
        rule, groups = problem.predictions.rule, problem.groups
        usual = [*measures.EVERY_GROUP, *(measures.ONE_PATH if rule and rule.one_path else ())]
        whole = [
            *usual,
            *measures.WHOLE_GROUPS,
            *(measures.PASSES["weighted"] if settings.information else ()),
        ]
        _check_scale(problem, named or whole)
        conventions = _conventions(problem, named or whole)
        wanted = [(*at, name) for at in groups for name in named or (whole if groups[at].is_whole else usual)]
        result, copied = _figures(problem, wanted, None), problem.rows.copies.of_fitted
        if copied.any():
            result["without_copies"] = _figures(problem, wanted, np.flatnonzero(~copied))
        if settings.per_class:
            columns = measures.per_class(problem)
            by_class = zip(*(values.tolist() for values in columns.values()), strict=True)
            result["per_class"] = {
                name: dict(zip(columns, map(_plain, values), strict=True))
                for name, values in zip(problem.hierarchy.names, by_class, strict=True)
            }
        sizes = _nested({at: _sizes(problem.pair(groups[at], problem.predictions.scores)) for at in groups})
    result["counts"] = sizes["all"] | problem.counts | {"copied_rows": int(copied.sum()), "groups": sizes}
    return result | {"conventions": conventions, "tags": dict(settings.tags), "version": VERSION}


def _figures(problem: Problem, wanted: list[Place], rows: NDArray[np.intp] | None) -> dict[str, Any]:
    """The model's and what goes beside them, on all the graded rows or on some."""
    estimates = grade(problem, problem.predictions, wanted, rows)
    result, settings = _nested(estimates), problem.settings
    if settings.baseline:
        result["baseline"] = _nested(grade(problem, problem.baseline, wanted, rows))
    rows = np.arange(len(problem.truth)) if rows is None else rows
    if settings.bootstrap and len(rows):
        result["intervals"] = _nested(_intervals(problem, estimates, rows))
    if settings.tags and len(rows):  # which mark a result for `hmlc compare`
        result["jackknife"] = _nested(_jackknife(problem, estimates, rows))
    return result


def _intervals(problem: Problem, estimates: Values, rows: NDArray[np.intp]) -> dict[Place, list | None]:
    """The bootstrap's [low, high] for each estimate. Rows that are copies are drawn together."""
    unit = numbered(problem.rows.copies.units[rows])  # as they come, so that ids do not change the draws
    settings, count = problem.settings, unit.max() + 1
    random, draws = np.random.default_rng(settings.seed), []
    for _ in tracked("bootstrap", range(settings.bootstrap)):
        times = np.bincount(random.integers(count, size=count), minlength=count)
        draws.append(grade(problem, problem.predictions, list(estimates), np.repeat(rows, times[unit])))
    found, tail = dict.fromkeys(estimates), (1 - settings.confidence) / 2
    for place, estimate in estimates.items():
        drawn = [draw[place] for draw in draws if math.isfinite(draw[place])]
        if drawn and math.isfinite(estimate):
            # Repeating a rare class's positives inflates its average precision, by so much that plain
            # percentiles of auprc_macro can lie wholly above the estimate. The shift removes that bias.
            low, middle, high = np.quantile(drawn, [tail, 0.5, 1 - tail])
            bounds = estimate + np.array([low - middle, high - middle])
            found[place] = np.clip(bounds, *measures.value_range(place[-1])).tolist()
    return found


def _jackknife(problem: Problem, estimates: Values, rows: NDArray[np.intp]) -> dict[Place, list | None]:
    """How each figure moves when each of `PARTS` parts of the rows is left out, about the mean of the moves.

    A row's part follows from the digest of its id, so it is the same in every run, and the moves of two runs
    can be subtracted. A sample stands in for very many rows, and its moves are scaled to those of the whole.
    """
    units, found = problem.rows.copies.units[rows], dict.fromkeys(estimates)
    if len(np.unique(units)) < PARTS:
        return found
    sample = np.sort(np.argsort(units, kind="stable")[:MOST_JACKKNIFE_ROWS])
    parts = [rows[sample[units[sample] % PARTS != part]] for part in range(PARTS)]
    wanted, share = list(estimates), len(sample) / len(rows)
    draws = [grade(problem, problem.predictions, wanted, part) for part in tracked("jackknife", parts)]
    for place, estimate in estimates.items():
        drawn = np.array([draw[place] for draw in draws])
        if math.isfinite(estimate) and np.isfinite(drawn).all():
            scale = share ** (-0.5 if place[-1] == "confusions" else 0.5)  # a sum over rows, or a mean
            found[place] = [float(f"{move:.6g}") for move in (drawn - drawn.mean()) * scale]
    return found


def _check_scale(problem: Problem, names: list[str]) -> None:
    settings, scale, cut = problem.settings, problem.predictions.scale, problem.predictions.cut
    thresholded = settings.per_class or any(map(measures.uses_threshold, names))
    on_grid = settings.cafa and any(map(measures.uses_grid, names))
    if scale == "labels":
        log.info("the predictions are hard labels, so ranking metrics see only ties; scores would say more")
    if scale == "unbounded":
        if on_grid or (thresholded and settings.metrics and cut is None):
            raise HmlcError(
                "the scores are far above 1, so a probability cannot be their threshold; "
                "give --threshold on their scale, --logits, or --no-logits to take them as they are"
            )
        if thresholded and cut is None:
            log.info("the scores are far above 1, so what needs a threshold is undefined; give --threshold")
    if (thresholded or on_grid) and scale.startswith("log") and settings.logits is None:
        log.info("the scores are taken for %s; if they are not, give --logits or --no-logits", scale)
    if thresholded:
        problem.note_idle_rule()


def _conventions(problem: Problem, names: list[str]) -> dict[str, Any]:
    settings, predictions, rule = problem.settings, problem.predictions, problem.predictions.rule
    conventions: dict[str, Any] = {
        "convention": settings.convention,
        "rows": problem.rows.split_name,
        "cells": "all" if problem.rows.hidden is None else "hidden",
        "truth": f"{'as assigned' if problem.inputs.assigned else 'closed upward'}; unknown cells left out",
        "scores": predictions.scale,
        "propagation": "maximum" if settings.cafa else "none",
        "missing": settings.on_missing or "error",
        "excluded": sorted(set(problem.classes.truth.names) - set(problem.hierarchy.names)),
        "ap": "ties at their worst rank; rows with no positive skipped",
        "auprc": "step-wise; macro averages skip classes with no positive",
        "top_k": "ties to the shallower class, then to class order",
        "threshold": predictions.threshold,
        "threshold_on_scores": predictions.threshold if rule else predictions.cut,
        "stored_threshold": problem.stored_rule and problem.stored_rule.threshold,
        "fmax": "thresholds 0.01 to 0.99" if settings.cafa else "every score as a threshold",
        "fmax_averages": "precision over rows that predict something, recall over "
        + ("all graded rows" if settings.cafa else "rows that have a positive"),
        "baseline": f"label frequency in {problem.reference_name}" if settings.baseline else None,
    }
    if rule:
        conventions["rule"] = rule.describe()
    if problem.inputs.earlier:
        conventions |= {"cells": "gained", "knowledge": settings.knowledge}
    if settings.bootstrap:
        conventions["bootstrap"] = {
            "method": "percentiles over resampled rows, shifted so that their median is the estimate",
            "resamples": settings.bootstrap,
            "confidence": settings.confidence,
            "seed": settings.seed,
        }
    if set(names) & set(measures.PASSES["weighted"]):
        conventions["information"] = problem.information[1]
    if needy := [name for name in names if name.startswith(("psp_", "psndcg_"))]:
        if problem.inputs.training is None:
            raise HmlcError(f"{needy[0]} weights a class by how rare it was in training; give --train-labels")
        conventions["propensities"] = f"A 0.55 and B 1.5, on the labels of {problem.reference_name}"
    return conventions


def _sizes(pair: Pair) -> dict[str, int]:
    (rows, classes), (positives, known, _, annotated_rows) = pair.shape, pair.counts
    return {
        "rows": rows,
        "classes": classes,
        "cells": int(known.sum()),
        "unknown_cells": rows * classes - int(known.sum()),
        "positives": int(positives.sum()),
        "rows_without_positive": rows - annotated_rows,
        "classes_without_positive": int(np.count_nonzero(positives == 0)),
    }


def _nested(values: dict[Place, Any]) -> dict[str, Any]:
    """From places to the result's layout: ``{"all": ..., "levels": {"1": ...}}``."""
    tree: dict[str, Any] = {}
    for (*branches, last), value in values.items():
        node = tree
        for branch in branches:
            node = node.setdefault(branch, {})
        node[last] = _plain(value)
    return tree


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
