"""`hmlc score` as a function: files and settings in, the JSON result out."""

from __future__ import annotations

import logging
import math
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hmlc_cli.errors import HmlcError
from hmlc_cli.metrics.counts import count_labels
from hmlc_cli.metrics.ranking import ratio
from hmlc_cli.progress import Progress, silent
from hmlc_cli.workflows.scoring import measures, resampling
from hmlc_cli.workflows.scoring.grader import Grader
from hmlc_cli.workflows.scoring.information import class_information
from hmlc_cli.workflows.scoring.inputs import Files, Inputs, read_inputs
from hmlc_cli.workflows.scoring.problem import Group, Problem, align
from hmlc_cli.workflows.scoring.settings import USUAL_THRESHOLD, Settings

log = logging.getLogger(__name__)

VERSION = 1


def score(files: Files, settings: Settings, progress: Progress = silent) -> dict[str, Any]:
    """Grade the predictions. The result holds only JSON types, with None for an undefined value."""
    measures.metric_names(settings.metrics)  # a misspelt one should not wait for the reading
    with ExitStack() as closing:
        return report(read_inputs(files, settings, closing), settings, progress)


def report(inputs: Inputs, settings: Settings, progress: Progress = silent) -> dict[str, Any]:
    """`score`, once the inputs are read."""
    named = measures.metric_names(settings.metrics)
    if inputs.training is None and (needy := list(filter(measures.uses_propensities, named))):
        raise HmlcError(f"{needy[0]} weights each class by how rare it was in training; give --train-labels")
    problem = align(inputs, settings)
    weighted = ("fmax_weighted", "smin_weighted") if settings.information else ()
    wanted = {
        group.path: named
        or [*measures.EVERY_GROUP, *((*measures.WHOLE_GROUPS, *weighted) if group.is_whole else ())]
        for group in problem.groups
    }
    names = wanted["all",]
    conventions = _conventions(problem, settings, names)
    weights = None
    if any(map(measures.uses_weights, names)):
        weights, conventions["information"] = class_information(problem, settings.information)

    counts, gains = count_labels(problem.reference), None
    if any(map(measures.uses_propensities, names)):
        gains = counts.inverse_propensities()[problem.graded]
        conventions["propensities"] = f"A 0.55 and B 1.5, on the labels of {problem.reference_name}"

    grader = Grader(problem, problem.scores, problem.scale, problem.threshold.cut, settings, weights, gains)
    estimates = grader.values(wanted, progress=_titled(progress, "metrics"))
    result = _nested(estimates)
    if settings.baseline:
        shares = counts.frequencies(problem.full_hierarchy).astype(np.float32)
        shares = shares if settings.assigned else problem.full_hierarchy.propagate_max(shares)
        cut = problem.threshold.value if 0 < problem.threshold.value < 1 else USUAL_THRESHOLD
        frequencies = np.broadcast_to(shares[problem.graded], problem.truth.shape)
        chance = replace(grader, scores=frequencies, scale="probabilities", threshold=cut)
        result["baseline"] = _nested(chance.values(wanted, progress=_titled(progress, "baseline")))
    grade, units = partial(grader.values, wanted), problem.units
    if settings.bootstrap:
        found = resampling.intervals(grade, estimates, units, settings, _titled(progress, "bootstrap"))
        result["intervals"] = _nested(found)
    if settings.tags:  # which mark a result for `hmlc compare`
        found = resampling.jackknife(grade, estimates, units, _titled(progress, "jackknife"))
        result["jackknife"] = _nested(found)
    if settings.per_class:
        result["per_class"] = _per_class(grader)
    sizes = {group.path: _sizes(grader, group) for group in problem.groups}
    result["counts"] = sizes["all",] | problem.counts | {"groups": _nested(sizes)}
    return result | {"conventions": conventions, "tags": dict(settings.tags), "version": VERSION}


def _conventions(problem: Problem, settings: Settings, names: list[str]) -> dict[str, Any]:
    thresholded = settings.per_class or any(map(measures.uses_threshold, names))
    if thresholded:
        problem.threshold.say_if_not_stored()
    if thresholded or (settings.cafa and any(map(measures.uses_grid, names))):
        if problem.scale in ("logits", "log-probabilities") and settings.logits is None:
            log.info("thresholds take the scores for %s; if not, give --logits or --no-logits", problem.scale)
        elif problem.scale == "unbounded":
            log.warning("the scores lie outside 0 to 1, and thresholds take them as they are; see --logits")
    if problem.scale == "labels":
        log.info("the predictions are hard labels, so ranking metrics see only ties; scores would say more")
    conventions: dict[str, Any] = {
        "convention": settings.convention,
        "rows": problem.split_name,
        "cells": "hidden" if problem.hidden_only else "all",
        "truth": f"{'as assigned' if settings.assigned else 'closed upward'}; unknown cells left out",
        "scores": problem.scale,
        "propagation": "maximum" if settings.cafa else "none",
        "missing": settings.on_missing or "error",
        "excluded": sorted(set(problem.full_hierarchy.names) - set(problem.hierarchy.names)),
        "ap": "ties at their worst rank; rows with no positive skipped",
        "auprc": "step-wise; macro averages skip classes with no positive",
        "top_k": "ties to the shallower class, then to class order",
        "threshold": problem.threshold.value,
        "threshold_on_scores": problem.threshold.cut,
        "stored_threshold": problem.threshold.stored,
        "fmax": "thresholds 0.01 to 0.99" if settings.cafa else "every score as a threshold",
        "fmax_averages": "precision over rows that predict something, recall over "
        + ("all graded rows" if settings.cafa else "rows that have a positive"),
        "baseline": f"label frequency in {problem.reference_name}" if settings.baseline else None,
    }
    if settings.bootstrap:
        conventions["bootstrap"] = {
            "method": resampling.BOOTSTRAP_METHOD,
            "resamples": settings.bootstrap,
            "confidence": settings.confidence,
            "seed": settings.seed,
        }
    return conventions


def _per_class(grader: Grader) -> dict[str, dict[str, Any]]:
    problem = grader.problem
    view = grader.view(problem.groups[0], all_classes=True)
    areas, counts = measures.class_areas(view), measures.class_decisions(view)
    columns = {
        "level": problem.levels,
        "leaf": problem.full_hierarchy.is_leaf[problem.graded],
        "positives": counts.positives,
        "known": counts.known,
        "prevalence": ratio(counts.positives, counts.known),
        "auprc": areas[0],
        "roc_auc": areas[1],
        "precision": counts.precision,
        "recall": counts.recall,
        "f1": counts.f1,
    }
    by_class = zip(*(values.tolist() for values in columns.values()), strict=True)
    return {
        name: dict(zip(columns, map(_plain, values), strict=True))
        for name, values in zip(problem.hierarchy.names, by_class, strict=True)
    }


def _sizes(grader: Grader, group: Group) -> dict[str, int]:
    truth = grader.view(group, all_classes=False).truth
    rows, classes = truth.shape
    counts = count_labels(truth)
    known = int(counts.known.sum())
    return {
        "rows": rows,
        "classes": classes,
        "cells": known,
        "unknown_cells": rows * classes - known,
        "positives": int(counts.positives.sum()),
        "rows_without_positive": rows - counts.annotated_rows,
        "classes_without_positive": int(np.count_nonzero(counts.positives == 0)),
    }


def _nested(values: dict) -> dict[str, Any]:
    """From group paths to the result's layout: ``{"all": ..., "levels": {"1": ...}}``."""
    tree: dict[str, Any] = {}
    for (*branches, last), entries in values.items():
        node = tree.setdefault(branches[0], {}) if branches else tree
        node[last] = {name: _plain(value) for name, value in entries.items()}
    return tree


def _plain(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _titled(progress: Progress, title: str) -> Progress:
    return lambda done, total, detail="": progress(done, total, title)
