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
from hmlc_cli.matrices import ScoreMatrix
from hmlc_cli.metrics.counts import LabelCounts, count_labels
from hmlc_cli.metrics.ranking import ratio
from hmlc_cli.progress import Progress, silent
from hmlc_cli.workflows.scoring import measures, resampling
from hmlc_cli.workflows.scoring.information import class_information
from hmlc_cli.workflows.scoring.inputs import Files
from hmlc_cli.workflows.scoring.measures import Grader, grade
from hmlc_cli.workflows.scoring.problem import Predictions, Problem, read_problem
from hmlc_cli.workflows.scoring.settings import USUAL_THRESHOLD, Settings

log = logging.getLogger(__name__)

VERSION = 1


def score(files: Files, settings: Settings, progress: Progress = silent) -> dict[str, Any]:
    """Grade the predictions. The result holds only JSON types, with None for an undefined value."""
    named = measures.metric_names(settings.metrics)  # a misspelt one should not wait for the reading
    with ExitStack() as closing:
        problem = read_problem(files, settings, closing)
        wanted = {
            group.path: named or _usual_metrics(problem, group.is_whole, settings) for group in problem.groups
        }
        _check_scale(problem.predictions, wanted["all",], settings)
        result = _report(problem, wanted, settings, progress)
    if files.earlier is not None:
        result["conventions"] |= {"cells": "gained", "knowledge": settings.knowledge}
    return result


def _usual_metrics(problem: Problem, is_whole: bool, settings: Settings) -> list[str]:
    names, predictions = list(measures.EVERY_GROUP), problem.predictions
    if predictions.rule and predictions.follows_rule and predictions.rule.one_path:
        names += measures.ONE_PATH
    if is_whole:
        names += [
            *measures.WHOLE_GROUPS,
            *(("fmax_weighted", "smin_weighted") if settings.information else ()),
        ]
    return names


def _check_scale(predictions: Predictions, names: list[str], settings: Settings) -> None:
    thresholded = settings.per_class or any(map(measures.uses_threshold, names))
    on_grid = settings.cafa and any(map(measures.uses_grid, names))
    if predictions.scale == "labels":
        log.info("the predictions are hard labels, so ranking metrics see only ties; scores would say more")
    if predictions.scale == "unbounded":
        if on_grid or (thresholded and settings.metrics and predictions.cut is None):
            raise HmlcError(
                "the scores are far above 1, so a probability cannot be their threshold; "
                "give --threshold on their scale, --logits, or --no-logits to take them as they are"
            )
        if thresholded and predictions.cut is None:
            log.info("the scores are far above 1, so what needs a threshold is undefined; give --threshold")
    if (thresholded or on_grid) and predictions.scale.startswith("log") and settings.logits is None:
        log.info(
            "the scores are taken for %s; if they are not, give --logits or --no-logits", predictions.scale
        )
    if thresholded:
        predictions.note_idle_rule()


def _report(
    problem: Problem, wanted: measures.Wanted, settings: Settings, progress: Progress
) -> dict[str, Any]:
    names, counts = wanted["all",], count_labels(problem.reference)
    conventions, weights, gains = _conventions(problem, settings), None, None
    if any(map(measures.uses_weights, names)):
        weights, conventions["information"] = class_information(problem, settings.information)
    if needy := list(filter(measures.uses_propensities, names)):
        if not problem.has_training:
            raise HmlcError(
                f"{needy[0]} weights each class by how rare it was in training; give --train-labels"
            )
        gains = counts.inverse_propensities()[problem.classes.graded]
        conventions["propensities"] = f"A 0.55 and B 1.5, on the labels of {problem.reference_name}"

    def titled(title: str) -> Progress:
        return lambda done, total, detail="": progress(done, total, title)

    grader = Grader(problem, problem.predictions, settings.cafa, weights, gains)
    on_rows, estimates = partial(grade, grader, wanted), grade(grader, wanted, None, titled("metrics"))
    result = _nested(estimates)
    if settings.baseline:
        chance = replace(grader, predictions=_baseline(problem, counts))
        result["baseline"] = _nested(grade(chance, wanted, None, titled("baseline")))
    copied = problem.copied()
    if copied.any():
        result["without_copies"] = _nested(on_rows(np.flatnonzero(~copied)))
    units = problem.units() if settings.bootstrap or settings.tags else np.empty(0, np.uint64)
    if settings.bootstrap:
        found = resampling.intervals(on_rows, estimates, units, settings, titled("bootstrap"))
        result["intervals"] = _nested(found)
    if settings.tags:  # which mark a result for `hmlc compare`
        result["jackknife"] = _nested(resampling.jackknife(on_rows, estimates, units, titled("jackknife")))
    if settings.per_class:
        result["per_class"] = _per_class(grader.of_group(problem.groups[0]))
    sizes = {group.path: _sizes(grader.of_group(group)) for group in problem.groups}
    result["counts"] = (
        sizes["all",] | problem.counts | {"copied_rows": int(copied.sum()), "groups": _nested(sizes)}
    )
    return result | {"conventions": conventions, "tags": dict(settings.tags), "version": VERSION}


def _baseline(problem: Problem, counts: LabelCounts) -> Predictions:
    """Each class's share of positives, as the scores of every row."""
    hierarchy, threshold = problem.classes.truth, problem.predictions.threshold
    shares = counts.frequencies(hierarchy).astype(np.float32)
    shares = shares if problem.assigned else hierarchy.propagate_max(shares)
    scores = ScoreMatrix(shares[None, problem.classes.graded])
    cut = threshold if 0 < threshold < 1 else USUAL_THRESHOLD
    return Predictions(scores, "probabilities", scores, cut, cut)


def _conventions(problem: Problem, settings: Settings) -> dict[str, Any]:
    predictions, rule = problem.predictions, problem.predictions.rule
    conventions: dict[str, Any] = {
        "convention": settings.convention,
        "rows": problem.rows.split_name,
        "cells": "all" if problem.rows.hidden is None else "hidden",
        "truth": f"{'as assigned' if problem.assigned else 'closed upward'}; unknown cells left out",
        "scores": predictions.scale,
        "propagation": "maximum" if settings.cafa else "none",
        "missing": settings.on_missing or "error",
        "excluded": sorted(set(problem.classes.truth.names) - set(problem.hierarchy.names)),
        "ap": "ties at their worst rank; rows with no positive skipped",
        "auprc": "step-wise; macro averages skip classes with no positive",
        "top_k": "ties to the shallower class, then to class order",
        "threshold": predictions.threshold,
        "threshold_on_scores": predictions.threshold if predictions.follows_rule else predictions.cut,
        "stored_threshold": rule and rule.threshold,
        "fmax": "thresholds 0.01 to 0.99" if settings.cafa else "every score as a threshold",
        "fmax_averages": "precision over rows that predict something, recall over "
        + ("all graded rows" if settings.cafa else "rows that have a positive"),
        "baseline": f"label frequency in {problem.reference_name}" if settings.baseline else None,
    }
    if rule and predictions.follows_rule:
        conventions["rule"] = rule.describe()
    if settings.bootstrap:
        conventions["bootstrap"] = {
            "method": resampling.BOOTSTRAP_METHOD,
            "resamples": settings.bootstrap,
            "confidence": settings.confidence,
            "seed": settings.seed,
        }
    return conventions


def _per_class(grader: Grader) -> dict[str, dict[str, Any]]:
    problem, areas = grader.problem, grader.class_areas()
    counts = count_labels(problem.truth, grader.rows)
    columns = {
        "level": problem.levels,
        "leaf": problem.is_leaf,
        "positives": counts.positives,
        "known": counts.known,
        "prevalence": ratio(counts.positives, counts.known),
        "auprc": areas[0],
        "roc_auc": areas[1],
    }
    if problem.predictions.cut is not None:
        outcomes = grader.outcomes()
        columns |= {"precision": outcomes.precision, "recall": outcomes.recall, "f1": outcomes.f1}
    by_class = zip(*(values.tolist() for values in columns.values()), strict=True)
    return {
        name: dict(zip(columns, map(_plain, values), strict=True))
        for name, values in zip(problem.hierarchy.names, by_class, strict=True)
    }


def _sizes(grader: Grader) -> dict[str, int]:
    rows, classes = grader.pair().shape
    counts = count_labels(grader.problem.truth, grader.rows, grader.columns)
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
