"""`hmlc score` as a function: files and settings in, the JSON result out."""

from __future__ import annotations

import logging
import math
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import NEGATIVE, POSITIVE
from hmlc_cli.metrics.ranking import ratio
from hmlc_cli.progress import Progress, silent
from hmlc_cli.workflows.scoring import bootstrap, measures
from hmlc_cli.workflows.scoring.gather import row_slices
from hmlc_cli.workflows.scoring.grader import Grader
from hmlc_cli.workflows.scoring.information import class_information
from hmlc_cli.workflows.scoring.inputs import Files, read_inputs
from hmlc_cli.workflows.scoring.problem import Group, Problem, align
from hmlc_cli.workflows.scoring.scale import on_scale
from hmlc_cli.workflows.scoring.settings import Settings

log = logging.getLogger(__name__)

VERSION = 1


def score(files: Files, settings: Settings, progress: Progress = silent) -> dict[str, Any]:
    """Grade the predictions. The result holds only JSON types, with None for an undefined value."""
    named = measures.metric_names(settings.metrics)
    with ExitStack() as closing:
        problem = align(
            read_inputs(files, settings.rows, closing), settings, files.truth_options.zeros == "unknown"
        )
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

    grader = Grader(problem, problem.scores, problem.scale, settings, weights)
    estimates = grader.values(wanted, progress=_titled(progress, "metrics"))
    result = _nested(estimates)
    if settings.baseline:
        frequencies = np.broadcast_to(_frequencies(problem), problem.truth.shape)
        as_probability = settings if 0 < settings.threshold < 1 else replace(settings, threshold=0.5)
        chance = Grader(problem, frequencies, "probabilities", as_probability, weights)
        result["baseline"] = _nested(chance.values(wanted, progress=_titled(progress, "baseline")))
    if settings.bootstrap:
        result["intervals"] = _nested(
            bootstrap.intervals(grader, wanted, estimates, _titled(progress, "bootstrap"))
        )
    if settings.per_class:
        result["per_class"] = _per_class(grader)
    sizes = {group.path: _sizes(grader, group) for group in problem.groups}
    result["counts"] = sizes["all",] | problem.counts | {"groups": _nested(sizes)}
    return result | {"conventions": conventions, "tags": dict(settings.tags), "version": VERSION}


def _conventions(problem: Problem, settings: Settings, names: list[str]) -> dict[str, Any]:
    thresholded = settings.per_class or any(map(measures.uses_threshold, names))
    if thresholded or (settings.cafa and any(map(measures.uses_grid, names))):
        if problem.scale == "logits" and settings.logits is None:
            log.warning(
                "the scores reach well below 0, so thresholds take them for logits; if not, --no-logits"
            )
        elif problem.scale == "other" and settings.logits is None:
            log.warning("the scores lie outside 0 to 1, and thresholds take them as they are; see --logits")
    if problem.scale == "labels":
        log.info("the predictions are hard labels, so ranking metrics see only ties; scores would say more")
    conventions: dict[str, Any] = {
        "convention": settings.convention,
        "rows": problem.split_name,
        "cells": "hidden" if problem.hidden_only else "all",
        "truth": "closed upward; unknown cells left out",
        "scores": problem.scale,
        "propagation": "maximum" if settings.cafa else "none",
        "missing": settings.on_missing or "error",
        "excluded": sorted(set(problem.full_hierarchy.names) - set(problem.hierarchy.names)),
        "ap": "ties at their worst rank; rows with no positive skipped",
        "auprc": "step-wise; macro averages skip classes with no positive",
        "top_k": "ties to the shallower class, then to class order",
        "threshold": settings.threshold,
        "threshold_on_scores": on_scale(settings.threshold, problem.scale),
        "fmax": "thresholds 0.01 to 0.99" if settings.cafa else "every score as a threshold",
        "fmax_averages": "precision over rows that predict something, recall over "
        + ("all graded rows" if settings.cafa else "rows that have a positive"),
        "baseline": f"label frequency in {problem.reference_name}" if settings.baseline else None,
    }
    if settings.bootstrap:
        conventions["bootstrap"] = {
            "method": bootstrap.METHOD,
            "resamples": settings.bootstrap,
            "confidence": settings.confidence,
            "seed": settings.seed,
        }
    return conventions


def _frequencies(problem: Problem) -> NDArray[np.float32]:
    """The share of each class's known labels that are positive; with no negative at all, of all its rows."""
    positives, negatives = np.zeros((2, len(problem.full_hierarchy)), dtype=np.int64)
    for rows in row_slices(*problem.reference.shape):
        labels = problem.reference[rows]
        positives += (labels == POSITIVE).sum(axis=0)
        negatives += (labels == NEGATIVE).sum(axis=0)
    shares = np.nan_to_num(
        ratio(positives, positives + negatives if negatives.any() else len(problem.reference))
    )
    return problem.full_hierarchy.propagate_max(shares.astype(np.float32))[problem.graded]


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
    known = positives = annotated = 0
    seen = np.zeros(classes, dtype=bool)
    for block in row_slices(rows, classes):
        labels = truth[block, :]
        positive = labels == POSITIVE
        known += int(np.count_nonzero(labels >= 0))
        positives += int(np.count_nonzero(positive))
        annotated += int(np.count_nonzero(positive.any(axis=1)))
        seen |= positive.any(axis=0)
    return {
        "rows": rows,
        "classes": classes,
        "cells": known,
        "unknown_cells": rows * classes - known,
        "positives": positives,
        "rows_without_positive": rows - annotated,
        "classes_without_positive": int(classes - seen.sum()),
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
