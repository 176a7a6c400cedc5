"""`hmlc score` as a function: files and settings in, the JSON result out."""

from __future__ import annotations

import logging
import math
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError
from hmlc_cli.metrics.counts import count_labels
from hmlc_cli.progress import Progress, silent
from hmlc_cli.workflows.scoring import measures, resampling
from hmlc_cli.workflows.scoring.information import class_information
from hmlc_cli.workflows.scoring.inputs import Files
from hmlc_cli.workflows.scoring.measures import Grader, grade
from hmlc_cli.workflows.scoring.predictions import Predictions, of_baseline
from hmlc_cli.workflows.scoring.problem import Problem, read_problem
from hmlc_cli.workflows.scoring.settings import Settings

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
        return _report(problem, wanted, settings, progress)


def _usual_metrics(problem: Problem, is_whole: bool, settings: Settings) -> list[str]:
    names, predictions = list(measures.EVERY_GROUP), problem.predictions
    if predictions.rule and predictions.rule.one_path:
        names += measures.ONE_PATH
    if is_whole:
        names += measures.WHOLE_GROUPS
        names += ("fmax_weighted", "smin_weighted") if settings.information else ()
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
    conventions, weights, rarities = _conventions(problem, settings), None, None
    if any(map(measures.uses_weights, names)):
        weights, conventions["information"] = class_information(problem, settings.information)
    if needy := list(filter(measures.uses_propensities, names)):
        if problem.inputs.training is None:
            raise HmlcError(
                f"{needy[0]} weights each class by how rare it was in training; give --train-labels"
            )
        rarities = counts.inverse_propensities()[problem.classes.graded]
        conventions["propensities"] = f"A 0.55 and B 1.5, on the labels of {problem.reference_name}"

    def titled(title: str) -> Progress:
        return lambda done, total, detail="": progress(done, total, title)

    grader = Grader(problem, problem.predictions, settings.cafa, weights, rarities)
    chance = None
    if settings.baseline:
        baseline = of_baseline(problem.predictions, counts, problem.classes, problem.inputs.assigned)
        chance = replace(grader, predictions=baseline)
    units = problem.units() if settings.bootstrap or settings.tags else None

    def figures(rows: NDArray[np.intp] | None) -> dict[str, Any]:
        """On all the graded rows, or on some."""

        def resampled(drawn: NDArray[np.intp]) -> measures.Values:
            return grade(grader, wanted, drawn if rows is None else rows[drawn])

        estimates = grade(grader, wanted, rows, titled("metrics"))
        parts: dict[str, Any] = (
            {"baseline": grade(chance, wanted, rows, titled("baseline"))} if chance else {}
        )
        if units is not None and len(own := units if rows is None else units[rows]):
            if settings.bootstrap:
                parts["intervals"] = resampling.intervals(
                    resampled, estimates, own, settings, titled("bootstrap")
                )
            if settings.tags:  # which mark a result for `hmlc compare`
                parts["jackknife"] = resampling.jackknife(resampled, estimates, own, titled("jackknife"))
        return _nested(estimates) | {name: _nested(part) for name, part in parts.items()}

    result, copied = figures(None), problem.copied()
    if copied.any():
        result["without_copies"] = figures(np.flatnonzero(~copied))
    if settings.per_class:
        columns = grader.of_group(problem.groups[0]).per_class()
        by_class = zip(*(values.tolist() for values in columns.values()), strict=True)
        result["per_class"] = {
            name: dict(zip(columns, map(_plain, values), strict=True))
            for name, values in zip(problem.hierarchy.names, by_class, strict=True)
        }
    sizes = {group.path: _sizes(grader.of_group(group)) for group in problem.groups}
    result["counts"] = (
        sizes["all",] | problem.counts | {"copied_rows": int(copied.sum()), "groups": _nested(sizes)}
    )
    return result | {"conventions": conventions, "tags": dict(settings.tags), "version": VERSION}


def _conventions(problem: Problem, settings: Settings) -> dict[str, Any]:
    predictions, rule = problem.predictions, problem.predictions.rule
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
        "stored_threshold": predictions.stored_rule and predictions.stored_rule.threshold,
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
            "method": resampling.BOOTSTRAP_METHOD,
            "resamples": settings.bootstrap,
            "confidence": settings.confidence,
            "seed": settings.seed,
        }
    return conventions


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
