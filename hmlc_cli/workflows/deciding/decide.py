"""Giving a file's scores a rule that carries a guarantee."""

import logging
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.closure import as_assigned, closed_upward
from hmlc_cli.data.codes import UNKNOWN, VAL
from hmlc_cli.data.copies import copies_in
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.provenance import FITTED, PROVENANCE, Provenance
from hmlc_cli.data.rules import Measure, Promise, Rule, without_rule
from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.matrices import LabelMatrix, ScoreMatrix
from hmlc_cli.workflows.deciding.promising import (
    COMPLETE_THEM,
    INCOMPLETE,
    complete_rows,
    promised_rule,
    without_copies,
)
from hmlc_cli.workflows.other_scores import Scores

log = logging.getLogger(__name__)

BEFORE = "decided_after"  # the scores' record without the labels that chose the threshold
ROUTE = "hmlc train DATA --hold-out-val | hmlc predict DATA --model - --rows all | hmlc decide ..."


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
    answering = rule.one_path and promise.measure == "precision"
    if rule.assigned and not answering:
        labels = as_assigned(data, "labels")
    else:
        labels = closed_upward(data.label_matrix(), hierarchy, data.derived())
    graded = labels.take_columns(np.flatnonzero(hierarchy.is_leaf | (promise.classes == "all")))
    record = _record_before(data)
    usable, exact = _usable_rows(data, record, scores, graded, promise.measure)
    rows = np.random.default_rng(seed).permutation(without_copies(np.flatnonzero(usable), copies_in(data)))
    rule = promised_rule(rule, replace(promise, exact=exact), scores, labels, hierarchy, rows, data.name)
    vouching = Provenance.of_labels(data, data.label_matrix().fill_rows(~usable, UNKNOWN), "tuned")
    attrs = without_rule(attrs) | rule.attrs() | (record | vouching).store(data)
    data.put("scores", scores, attrs | {BEFORE: [part.digest for part in record.parts]})


def _record_before(data: DataFile) -> Provenance:
    """The labels behind the scores. Those behind a threshold that is being replaced do not count."""
    attrs = data.attrs("scores")
    return (
        Provenance.load(data, {PROVENANCE: attrs[BEFORE]})
        if BEFORE in attrs
        else Provenance.of(data, "scores")
    )


def _usable_rows(
    data: DataFile, record: Provenance, scores: ScoreMatrix, labels: LabelMatrix, measure: Measure
) -> tuple[NDArray[np.bool_], bool]:
    """The rows that can vouch for the scores, and whether they are independent."""
    folded = record.rows(data.ids, ["out-of-fold"])
    rows = ((data.split() == VAL) | folded) & labels.labelled()
    if not rows.any():
        raise HmlcError(
            f"{data.name} has no labelled validation row to check the scores on\n"
            f"set some aside with `hmlc split --val 0.2`, and then: {ROUTE}"
        )
    for unfit, cause, remedy in (
        (record.rows(data.ids, (*FITTED, "tuned")), "fitted or tuned the model", f"keep them out: {ROUTE}"),
        (~scores.predicted(), "have no scores", "score them too, with `hmlc predict --rows all`"),
        (~complete_rows(labels, measure), INCOMPLETE[measure], COMPLETE_THEM),
    ):
        if unfit[rows].all():
            raise HmlcError(
                f"the validation rows of {data.name} {cause}, so cannot vouch for its {measure}\n{remedy}"
            )
        if left_out := np.count_nonzero(unfit[rows]):
            log.info("leaving out %s that %s", counted(left_out, "validation row"), cause)
        rows = rows & ~unfit
    if (labels == UNKNOWN).any_in()[rows].any():
        log.info("an accepted cell whose label is unknown counts as wrong")
    if not record:
        log.info("the model must not have seen the validation rows; hmlc did not make it, and cannot check")
    if folded[rows].any():
        log.warning("the promise is approximate: in cross-validation each row helped to score the others")
    return rows, not folded[rows].any()
