"""A rule that carries a guarantee, from labelled rows that the model has not seen."""

import logging
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import VAL
from hmlc_cli.data.rules import Measure, Promise, Rule, best_path, summed_upward
from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.matrices import NEGATIVE, POSITIVE, UNKNOWN, LabelMatrix, ScoreMatrix
from hmlc_cli.workflows.deciding.guarantee import Sample, certify, rows_needed

log = logging.getLogger(__name__)

INCOMPLETE = {"precision": "have no known negative", "recall": "have unknown labels"}
COMPLETE_THEM = "check every class in those rows, and import them with their negatives"


def complete_rows(labels: LabelMatrix, measure: Measure) -> NDArray[np.bool_]:
    """Precision needs rows with a known negative, and recall rows with no unknown label."""
    whole = ~(labels == UNKNOWN).any_in()
    return whole | (labels == NEGATIVE).any_in() if measure == "precision" else whole


def without_copies(rows: NDArray[np.intp], groups: NDArray[np.intp]) -> NDArray[np.intp]:
    """The first of each group. The tests take rows as independent, and a copy shows nothing new."""
    return rows[np.sort(np.unique(groups[rows], return_index=True)[1])]


def fewest_rows(promise: Promise) -> int:
    """That could show the level, with one right cell each and no wrong one."""
    return int(np.ceil(np.log(1 - promise.confidence) / np.log(promise.level)))


def with_vouching_rows(
    training: TrainingSet, spent: NDArray[np.bool_], promise: Promise, seed: int
) -> TrainingSet:
    """With the validation rows, or else a fifth of the labelled ones, hidden; but not the `spent` ones."""
    measure, name = promise.measure, training.name
    apart = training.without_rows(spent).with_validation_rows(seed)
    aside = apart.validation_rows
    leaves = apart.labels_of(aside).take_columns(np.flatnonzero(training.hierarchy.is_leaf))
    rows = aside[leaves.labelled() & complete_rows(leaves, measure)]
    if len(aside) and not len(rows):
        raise HmlcError(f"the rows of {name} {INCOMPLETE[measure]}, so cannot vouch for it\n{COMPLETE_THEM}")
    rows = without_copies(rows, training.groups())
    if len(rows) < fewest_rows(promise):
        raise HmlcError(
            f"{counted(len(rows), 'row')} of {name} can be kept from the fit, too few to promise {measure} "
            f"{promise.level:g}; with no error at all, {fewest_rows(promise)} would do\n"
            f"label more, set more aside with `hmlc split --val`, or ask for less with --{measure}"
        )
    log.info("keeping %s from the fit, to vouch for the %s", counted(len(rows), "row"), measure)
    return replace(training.without_rows(apart.split == VAL), vouching=rows)


def promised_rule(
    rule: Rule,
    promise: Promise,
    scores: ScoreMatrix,
    labels: LabelMatrix,
    hierarchy: Hierarchy,
    rows: NDArray[np.intp],
    name: str,
) -> Rule:
    """What takes the place of `rule`, if the `rows`, in random order, vouch for the promise.

    With one path, precision is that of the answers. Recall needs several classes a row, as with many paths.
    """
    one_path = rule.one_path and promise.measure == "precision"
    if one_path:
        promise = replace(promise, classes="all")
        sample = sample_of_answers(scores[rows], labels[rows], hierarchy, rule.assigned)
    else:
        columns = np.flatnonzero(hierarchy.is_leaf | (promise.classes == "all"))
        sample = sample_of(scores.take_columns(columns), labels.take_columns(columns), rows)
    threshold = certify(sample, promise.measure, promise.level, promise.confidence)
    if threshold is None:
        raise HmlcError(_why_not(name, sample, promise))
    _report(sample, promise, threshold, one_path)
    return Rule(
        threshold, "one" if one_path else "many", None, replace(promise, rows=len(rows)), rule.assigned
    )


def sample_of(scores: ScoreMatrix, labels: LabelMatrix, rows: NDArray[np.intp]) -> Sample:
    """The cells of some rows. All the others only tell how many cells a row may have."""
    crowded = np.full(scores.shape[1], -np.inf, scores.dtype)
    for _, block in scores.blocks():
        values = block.stored.data[np.lexsort((-block.stored.data, block.cell_rows))]
        np.fmax.at(crowded, np.arange(len(values)) - block.stored.indptr[block.cell_rows], values)
    positives, own = (labels == POSITIVE).count(axis=1), scores[rows]
    kept = own.stored.data > -np.inf
    lines, values = own.cell_rows[kept], own.stored.data[kept]
    true = labels.at(rows[lines], own.stored.indices[kept]) == POSITIVE
    return Sample(
        lines, values, true, np.ones(len(true), bool), positives[rows], crowded, int(positives.max())
    )


def sample_of_answers(
    scores: ScoreMatrix, labels: LabelMatrix, hierarchy: Hierarchy, assigned: bool
) -> Sample:
    """The cells of each row's path. The first gives the row an answer, and each later one replaces that."""
    cells = summed_upward(scores.stored, hierarchy) if assigned else scores.stored
    lines, was_right, changes = [], np.zeros(len(scores), np.int8), []
    for step in (steps := best_path(cells, hierarchy)):
        rows = np.searchsorted(cells.indptr, step, "right") - 1
        right = labels.at(rows, cells.indices[step]) == POSITIVE
        lines.append(rows)
        changes.append(right - was_right[rows])
        was_right[rows] = right
    values = cells.data[np.concatenate(steps)]
    first, ones = np.arange(len(values)) < len(steps[0]), np.ones(len(scores), int)
    return Sample(np.concatenate(lines), values, np.concatenate(changes), first, ones, np.array([np.inf]), 1)


def _report(sample: Sample, promise: Promise, threshold: float, one_path: bool) -> None:
    passed, rows = sample.scores >= threshold, len(sample.positives)
    accepted, right = int(sample.counted[passed].sum()), int(sample.right[passed].sum())
    if one_path:
        result = f"there it answers {counted(accepted, 'row')}, with precision {right / accepted:.3f}"
    else:
        if promise.measure == "precision":
            most = counted(int(np.count_nonzero(sample.crowded >= threshold)), "accepted class")
        else:
            most = counted(sample.most_positives, "true class")
        result = (
            f"there it accepts {counted(accepted, 'cell')}, with precision {right / accepted:.3f} "
            f"and recall {right / sample.positives.sum():.3f}\n"
            f"the promise takes it that, as in this file, no row has more than {most}"
        )
    log.info(
        "threshold %.6g: with confidence %g, %s is at least %g in rows like the %s that were checked\n%s",
        *(threshold, promise.confidence, promise.measure, promise.level, f"{rows:,}", result),
    )


def _why_not(name: str, sample: Sample, promise: Promise) -> str:
    measure, level, rows = promise.measure, promise.level, counted(len(sample.positives), "validation row")
    if needed := rows_needed(sample, measure, level, promise.confidence):
        return (
            f"{name} has {rows}, too few to promise {measure} {level:g} with confidence "
            f"{promise.confidence:g}; about {needed:,} are needed\n"
            f"label more, set more aside with `hmlc split --val`, or lower --{measure} or --confidence"
        )
    if not sample.positives.any():
        return f"no class is positive in the {rows} of {name}; label more"
    if measure == "recall":
        return (
            f"the scores that {name} keeps reach recall "
            f"{sample.right.sum() / sample.positives.sum():.3g} at most in its {rows}\n"
            "keep more with `hmlc predict --top`, or ask for less"
        )
    message = (
        f"no threshold gives precision {level:g} in the {rows} of {name}\nask for less, or improve the model"
    )
    if sample.right.sum() < fewest_rows(promise):
        message += f"; even with no error, about {fewest_rows(promise)} accepted cells are needed"
    return message
