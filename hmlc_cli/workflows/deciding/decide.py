"""Giving a file's scores a threshold that carries a guarantee."""

import logging
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.closure import as_assigned, closed_upward
from hmlc_cli.data.codes import NEGATIVE, POSITIVE, UNKNOWN, VAL
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.lazy import blocks_of, is_sparse, part_of
from hmlc_cli.data.provenance import FITTED, PROVENANCE, Provenance
from hmlc_cli.data.regions import equal
from hmlc_cli.data.sparse import Matrix, cellwise, count, dense, fill_rows, take_columns, values_at
from hmlc_cli.errors import HmlcError, UsageError, check_choice, counted
from hmlc_cli.workflows.deciding.guarantee import Measure, Sample, certify, rows_needed
from hmlc_cli.workflows.other_scores import Scores, scored_rows

log = logging.getLogger(__name__)

Classes = Literal["leaves", "all"]

BEFORE = "decided_after"  # the scores' record without the labels that chose the threshold
ROUTE = "hmlc train DATA --hold-out-val | hmlc predict DATA --model - --rows all | hmlc decide ..."


@dataclass(frozen=True)
class Promise:
    measure: Measure
    level: float
    confidence: float = 0.95
    classes: Classes = "leaves"

    def __post_init__(self) -> None:
        check_choice("measure", self.measure, Measure)
        check_choice("classes", self.classes, Classes)
        for name, value in ((self.measure, self.level), ("confidence", self.confidence)):
            if not 0 < value < 1:
                raise UsageError(
                    f"--{name} must lie between 0 and 1, and no sample can show 1; not {value:g}"
                )


@dataclass(frozen=True)
class Decision:
    """A threshold, and what it did in the rows that chose it."""

    threshold: float
    rows: int
    accepted: int
    right: int
    true: int
    most: int  # the promise is for rows with no more accepted cells (precision) or true ones (recall)


def decide(data: DataFile, promise: Promise, given: Scores | None = None, seed: int = 0) -> Decision:
    """Store a threshold with the file's /scores, which `given` ones replace."""
    if given is not None:
        attrs = (given.record.store(data) if given.record else {}) | (
            {"assigned": True} if given.assigned else {}
        )
        data.set_scores(given.values, "import", attrs)
    scores, attrs, hierarchy = data.matrix("scores"), data.attrs("scores"), data.hierarchy()
    record = _record_before(data)
    labels = (
        as_assigned(data, "labels")
        if attrs.get("assigned")
        else closed_upward(data.matrix("labels"), hierarchy, data.derived())
    )
    columns = np.flatnonzero(hierarchy.is_leaf | (promise.classes == "all"))
    graded = take_columns(labels, columns, UNKNOWN)
    usable, exact = _usable_rows(data, record, scored_rows(scores), graded, promise.measure)
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(usable))
    sample = sample_of(part_of(scores, None, columns), graded, rows)
    threshold = certify(sample, promise.measure, promise.level, promise.confidence)
    if threshold is None:
        raise HmlcError(_why_not(data, sample, promise))
    accepted = sample.scores >= threshold
    most = (sample.crowded >= threshold).sum() if promise.measure == "precision" else sample.most_positives
    decision = Decision(
        threshold,
        len(rows),
        *map(int, (accepted.sum(), sample.true[accepted].sum(), sample.positives.sum(), most)),
    )
    attrs = {key: value for key, value in attrs.items() if not key.startswith("decided")}
    attrs |= (
        record | Provenance.of_labels(data, fill_rows(data.matrix("labels"), ~usable, UNKNOWN), "tuned")
    ).store(data)
    attrs |= {
        "threshold": threshold,
        "decided": promise.classes,
        BEFORE: [part.digest for part in record.parts],
    }
    facts = {
        promise.measure: promise.level,
        "confidence": promise.confidence,
        "rows": len(rows),
        "exact": exact,
    }
    attrs |= {f"decided_{name}": value for name, value in facts.items()}
    data.put_matrix("scores", scores, attrs)
    return decision


def sample_of(scores: Matrix, labels: Matrix, rows: NDArray[np.intp]) -> Sample:
    """The cells of some rows. All the others only tell how many cells a row may have."""
    crowded = np.full(scores.shape[1], -np.inf, scores.dtype)
    for _, block in blocks_of(scores):
        if is_sparse(block):
            values = block.stored.data[np.lexsort((-block.stored.data, block.cell_rows))]
            np.fmax.at(crowded, np.arange(len(values)) - block.stored.indptr[block.cell_rows], values)
        else:
            crowded = np.fmax(crowded, np.fmax.reduce(np.sort(block, axis=1)[:, ::-1]))
    positive = cellwise(lambda codes: codes == POSITIVE, labels)
    positives, own = count(positive, axis=1), scores[rows]
    lines: NDArray[np.integer]
    if isinstance(own, np.ndarray):
        lines, values = np.repeat(np.arange(len(rows), dtype=np.int32), own.shape[1]), own.ravel()
        true = np.ravel(dense(positive[rows]))
    else:
        lines, values = own.cell_rows, own.stored.data
        true = values_at(positive[rows], lines, own.stored.indices)
    kept = values > -np.inf
    return Sample(lines[kept], values[kept], true[kept], positives[rows], crowded, int(positives.max()))


def _record_before(data: DataFile) -> Provenance:
    """The labels behind the scores. Those behind a threshold that is being replaced do not count."""
    attrs = data.attrs("scores")
    if BEFORE in attrs:
        return Provenance.load(data, {PROVENANCE: attrs[BEFORE]})
    record = Provenance.of(data, "scores")
    if PROVENANCE not in attrs and data.has("solver/search"):  # such a file does not say what tuned it
        validation = fill_rows(data.matrix("labels"), data.split() != VAL, UNKNOWN)
        record |= Provenance.of_labels(data, validation, "tuned")
    return record


def _usable_rows(
    data: DataFile, record: Provenance, scored: NDArray[np.bool_], labels: Matrix, measure: Measure
) -> tuple[NDArray[np.bool_], bool]:
    """The rows that can vouch for the scores, and whether they are independent."""
    negatives, unknown = (count(equal(labels, code), axis=1) for code in (NEGATIVE, UNKNOWN))
    folded = record.rows(data.ids, ["out-of-fold"])
    rows = ((data.split() == VAL) | folded) & (unknown < labels.shape[1])
    if not rows.any():
        raise HmlcError(
            f"{data.name} has no labelled validation row to check the scores on\n"
            f"set some aside with `hmlc split --val 0.2`, and then: {ROUTE}"
        )
    incomplete = (unknown > 0) & ((negatives == 0) | (measure == "recall"))
    for unfit, cause, remedy in (
        (record.rows(data.ids, (*FITTED, "tuned")), "fitted or tuned the model", f"keep them out: {ROUTE}"),
        (~scored, "have no scores", "score them too, with `hmlc predict --rows all`"),
        (
            incomplete,
            "have unknown labels" if measure == "recall" else "have no known negative",
            "check every class in those rows, and import them with their negatives",
        ),
    ):
        if unfit[rows].all():
            raise HmlcError(
                f"the validation rows of {data.name} {cause}, so cannot vouch for its {measure}\n{remedy}"
            )
        if left_out := np.count_nonzero(unfit[rows]):
            log.warning("leaving out %s that %s", counted(left_out, "validation row"), cause)
        rows = rows & ~unfit
    if unknown[rows].any():
        log.info("an accepted cell whose label is unknown counts as wrong")
    if not record:
        log.info("the model must not have seen the validation rows; hmlc did not make it, and cannot check")
    if folded[rows].any():
        log.warning("the promise is approximate: in cross-validation each row helped to score the others")
    return rows, not folded[rows].any()


def _why_not(data: DataFile, sample: Sample, promise: Promise) -> str:
    measure, level, rows = promise.measure, promise.level, counted(len(sample.positives), "validation row")
    if needed := rows_needed(sample, measure, level, promise.confidence):
        return (
            f"{data.name} has {rows}, too few to promise {measure} {level:g} with confidence "
            f"{promise.confidence:g}; about {needed:,} are needed\n"
            f"label more, or ask for less with --{measure} or --confidence"
        )
    if not sample.positives.any():
        return f"no class is positive in the {rows} of {data.name}; label more"
    if measure == "recall":
        return (
            f"the scores that {data.name} keeps reach recall "
            f"{sample.true.sum() / sample.positives.sum():.3g} at most in its {rows}\n"
            "keep more with `hmlc predict --top`, or ask for less"
        )
    least = np.ceil(np.log(1 - promise.confidence) / np.log(level))
    return (
        f"no threshold gives precision {level:g} in the {rows} of {data.name}\n"
        "ask for less, or improve the model"
        + (
            f"; even with no error, about {least:.0f} accepted cells are needed"
            if sample.true.sum() < least
            else ""
        )
    )
