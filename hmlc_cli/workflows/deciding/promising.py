"""A rule that carries a guarantee, from labelled rows that the model has not seen."""

import logging
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.closure import as_assigned, closed_upward
from hmlc_cli.data.codes import VAL
from hmlc_cli.data.copies import copies_in
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.provenance import FITTED, PROVENANCE, Provenance
from hmlc_cli.data.rules import Promise, Rule, without_rule
from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.matrices import NEGATIVE, POSITIVE, UNKNOWN, LabelMatrix, ScoreMatrix
from hmlc_cli.workflows.deciding.guarantee import Sample, certify, rows_needed
from hmlc_cli.workflows.other_scores import Scores

log = logging.getLogger(__name__)

BEFORE = "decided_after"  # the scores' record without the labels that chose the threshold
ROUTE = "hmlc train DATA --hold-out-val | hmlc predict DATA --model - --rows all | hmlc decide ..."
MORE_ROWS = "label more, set more aside with `hmlc split --val`, or ask for less"

Mask = NDArray[np.bool_]


def decide(
    data: DataFile, promise: Promise, given: Scores | None = None, seed: int = 0, by_cell: bool = False
) -> None:
    """Store a rule with the file's /scores, which `given` ones replace. `by_cell` overrules one path."""
    if given is not None:
        attrs = (given.record.store(data) if given.record else {}) | {"assigned": given.assigned or None}
        data.set_scores(given.values, "import", attrs)
    scores, attrs, hierarchy = data.score_matrix(), data.attrs("scores"), data.hierarchy()
    rule = Rule.of(attrs)
    if rule is None or by_cell:
        rule = Rule(assigned=bool(attrs.get("assigned")))
    if rule.assigned and not _is_for_answers(rule, promise):
        labels = as_assigned(data, "labels")
    else:
        labels = closed_upward(data.label_matrix(), hierarchy, data.derived())
    # The labels behind a threshold that is being replaced do not count.
    record = Provenance.of(data, "scores")
    record = Provenance.load(data, {PROVENANCE: attrs[BEFORE]}) if BEFORE in attrs else record
    folded = record.rows(data.ids, ["out-of-fold"])
    usable = _able_to_vouch(
        (data.split() == VAL) | folded,
        labels.take_columns(_promised_classes(promise, hierarchy)),
        promise,
        data.name,
        (record.rows(data.ids, (*FITTED, "tuned")), "fitted or tuned the model", f"keep them out: {ROUTE}"),
        (~scores.predicted(), "have no scores", "score them too, with `hmlc predict --rows all`"),
    )
    if not record:
        log.info("the model must not have seen the validation rows; hmlc did not make it, and cannot check")
    if folded[usable].any():
        log.warning("the promise is approximate: in cross-validation each row helped to score the others")
        promise = replace(promise, exact=False)
    rows = _shuffled_without_copies(usable, copies_in(data), seed)
    rule = promised_rule(rule, promise, scores, labels, hierarchy, rows, data.name)
    vouching = Provenance.of_labels(data, data.label_matrix().fill_rows(~usable, UNKNOWN), "tuned")
    attrs = without_rule(attrs) | rule.attrs() | (record | vouching).store(data)
    data.put("scores", scores, attrs | {BEFORE: [part.digest for part in record.parts]})


def with_vouching_rows(training: TrainingSet, spent: Mask, promise: Promise, seed: int) -> TrainingSet:
    """With the validation rows, or else a fifth of the labelled ones, hidden; but not the `spent` ones."""
    apart = training.without_rows(spent).with_validation_rows(seed)
    leaves = apart.validation().take_columns(_promised_classes(promise, training.hierarchy))
    usable = _able_to_vouch(apart.split == VAL, leaves, promise, training.name)
    rows = _shuffled_without_copies(usable, training.groups(), seed)
    if len(rows) < (fewest := np.ceil(np.log(1 - promise.confidence) / np.log(promise.level))):
        raise HmlcError(
            f"{counted(len(rows), 'row')} of {training.name} can be kept from the fit, too few to promise "
            f"{promise.measure} {promise.level:g}; with no error at all, {fewest:.0f} would do\n{MORE_ROWS}"
        )
    log.info("keeping %s from the fit, to vouch for the %s", counted(len(rows), "row"), promise.measure)
    return replace(training.without_rows(apart.split == VAL), vouching=rows)


def _able_to_vouch(
    rows: Mask, labels: LabelMatrix, promise: Promise, name: str, *unfit: tuple[Mask, str, str]
) -> Mask:
    """The `rows` that have enough labels, less those that are `unfit` for a cause, which has a remedy."""
    if not (rows := rows & labels.labelled()).any():
        raise HmlcError(f"{name} has no labelled validation row that the model has not seen\n{MORE_ROWS}")
    lacking, fault = (labels == UNKNOWN).any_in(), "have unknown labels"
    if promise.measure == "precision":  # which counts an accepted unknown cell as wrong
        lacking, fault = lacking & ~(labels == NEGATIVE).any_in(), "have no known negative"
    complete_them = "check every class in those rows, and import them with their negatives"
    for barred, cause, remedy in (*unfit, (lacking, fault, complete_them)):
        if barred[rows].all():
            raise HmlcError(f"the validation rows of {name} {cause}, so they can promise nothing\n{remedy}")
        if left_out := np.count_nonzero(barred[rows]):
            log.info("leaving out %s that %s", counted(left_out, "validation row"), cause)
        rows = rows & ~barred
    return rows


def _shuffled_without_copies(usable: Mask, groups: NDArray[np.intp], seed: int) -> NDArray[np.intp]:
    """The tests take rows as independent and in random order, and a copy shows nothing new."""
    rows = np.flatnonzero(usable)
    firsts = np.sort(np.unique(groups[rows], return_index=True)[1])
    return np.random.default_rng(seed).permutation(rows[firsts])


def _promised_classes(promise: Promise, hierarchy: Hierarchy) -> NDArray[np.intp]:
    return np.flatnonzero(hierarchy.is_leaf | (promise.classes == "all"))


def _is_for_answers(rule: Rule, promise: Promise) -> bool:
    """With one path, precision is that of the answers. Recall needs several classes a row."""
    return rule.one_path and promise.measure == "precision"


def promised_rule(
    rule: Rule,
    promise: Promise,
    scores: ScoreMatrix,
    labels: LabelMatrix,
    hierarchy: Hierarchy,
    rows: NDArray[np.intp],
    name: str,
) -> Rule:
    """What takes the place of `rule`, if the `rows`, in random order, vouch for the promise."""
    if _is_for_answers(rule, promise):
        rule, promise = replace(rule, thresholds=None), replace(promise, classes="all")
        sample = sample_of_answers(rule, scores[rows], labels[rows], hierarchy)
    else:
        rule, columns = Rule(assigned=rule.assigned), _promised_classes(promise, hierarchy)
        sample = sample_of(scores.take_columns(columns), labels.take_columns(columns), rows)
    terms = promise.measure, promise.level, promise.confidence
    if (threshold := certify(sample, *terms)) is None:
        wanted, held = f"{promise.measure} {promise.level:g}", counted(len(rows), "validation row")
        if needed := rows_needed(sample, *terms):
            raise HmlcError(
                f"{name} has {held}, too few to promise {wanted}; about {needed:,} are needed\n{MORE_ROWS}"
            )
        remedy = "keep more with `hmlc predict --top`" if promise.measure == "recall" else "improve the model"
        raise HmlcError(f"no threshold gives {wanted} in the {held} of {name}\nask for less, or {remedy}")
    rule = replace(rule, threshold=threshold, promise=replace(promise, rows=len(rows)))
    log.info(
        "threshold %.6g: with confidence %g, %s is at least %g in rows like the %s that were checked\n%s",
        *(threshold, promise.confidence, promise.measure, promise.level, f"{len(rows):,}"),
        _outcome(rule, promise, sample),
    )
    return rule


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


def sample_of_answers(rule: Rule, scores: ScoreMatrix, labels: LabelMatrix, hierarchy: Hierarchy) -> Sample:
    """The cells of each row's path. The first gives the row an answer, and each later one replaces that."""
    cells, steps = rule.descend(scores, hierarchy)
    lines, was_right, changes = [], np.zeros(len(scores), np.int8), []
    for step in steps:
        rows = np.searchsorted(cells.indptr, step, "right") - 1
        right = labels.at(rows, cells.indices[step]) == POSITIVE
        lines.append(rows)
        changes.append(right - was_right[rows])
        was_right[rows] = right
    values = cells.data[np.concatenate(steps)]
    first, ones = np.arange(len(values)) < len(steps[0]), np.ones(len(scores), int)
    return Sample(np.concatenate(lines), values, np.concatenate(changes), first, ones, np.array([np.inf]), 1)


def _outcome(rule: Rule, promise: Promise, sample: Sample) -> str:
    passed = sample.scores >= rule.threshold
    accepted, right = int(sample.counted[passed].sum()), int(sample.right[passed].sum())
    if rule.one_path:
        return f"there it answers {counted(accepted, 'row')}, with precision {right / accepted:.3f}"
    crowd = counted(np.count_nonzero(sample.crowded >= rule.threshold), "accepted class")
    most = crowd if promise.measure == "precision" else counted(sample.most_positives, "true class")
    return (
        f"there it accepts {counted(accepted, 'cell')}, with precision {right / accepted:.3f} "
        f"and recall {right / sample.positives.sum():.3f}\n"
        f"the promise takes it that, as in this file, no row has more than {most}"
    )
