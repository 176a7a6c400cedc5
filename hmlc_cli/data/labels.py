"""A file's labels as they were given, and as they are stored with all that the hierarchy implies."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.closure import Completion, inferred, not_inferred, own_classes
from hmlc_cli.data.codes import GIVEN, HIDDEN, NEGATIVE, OVER_NEGATIVE, OVER_UNKNOWN, POSITIVE, UNKNOWN
from hmlc_cli.data.datafile import ORIGIN_OF, DataFile, LabelPath
from hmlc_cli.errors import counted, listing
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import CellMatrix, LabelMatrix
from hmlc_cli.matrices.csr import only_cells

log = logging.getLogger(__name__)


class Labels:
    """Labels as they were given, with nothing inferred. They say nothing of the derived classes."""

    def __init__(self, values: LabelMatrix, hidden: CellMatrix | None = None) -> None:
        if hidden is None or not hidden.count():  # then it takes no room
            nothing = np.broadcast_to(False, values.shape)
            hidden = CellMatrix.empty(values.shape, np.False_) if values.is_thin else CellMatrix(nothing)
        self.values, self.hidden = values, hidden

    def hide(self, cells: CellMatrix) -> None:
        self.values, self.hidden = self.values.filled(cells, UNKNOWN), self.hidden | cells

    def mark_lost(self, truth: LabelMatrix, rows: NDArray[np.bool_], classes: NDArray[np.bool_]) -> None:
        """In some rows and classes, mark as hidden what the truth knows and the labels do not."""
        self.hidden |= ((self.values == UNKNOWN) & (truth != UNKNOWN) & ~self.hidden).within(rows, classes)


def infer(
    given: Labels, hierarchy: Hierarchy, derived: NDArray, completion: Completion, is_sparse: bool = False
) -> tuple[LabelMatrix, CellMatrix]:
    """The labels with all that the hierarchy implies, and their origin.

    The origin of sparse labels does not mark the derived classes, which would fill it.
    """
    own = own_classes(hierarchy, derived)
    before = _only(given.values, own)
    after = inferred(before, hierarchy, derived, completion)

    def explained(marked: NDArray, old: NDArray, new: NDArray, hidden: NDArray) -> NDArray[np.uint8]:
        over = np.where(old == UNKNOWN, np.uint8(OVER_UNKNOWN), np.uint8(OVER_NEGATIVE))
        is_as_given = np.where(marked, old, np.int8(UNKNOWN)) == new
        return np.where(is_as_given, hidden * np.uint8(HIDDEN), over * marked)

    marked = own | (not (is_sparse or before.is_thin))
    return after, CellMatrix.classwise(explained, marked, before, after, given.hidden)


def retract(values: LabelMatrix, origin: CellMatrix, hierarchy: Hierarchy, derived: NDArray) -> LabelMatrix:
    """The labels with all inference undone."""
    return _only(LabelMatrix.cellwise(not_inferred, values, origin), own_classes(hierarchy, derived))


def _only(labels: LabelMatrix, classes: NDArray[np.bool_]) -> LabelMatrix:
    """The other classes become unknown. Thin labels just leave them out."""
    if labels.is_thin:
        return LabelMatrix(only_cells(labels.stored, classes[labels.stored.indices]), labels.absent)
    return LabelMatrix(np.where(classes, labels.dense(), np.int8(UNKNOWN)))


def stored_matrices(data: DataFile) -> list[LabelPath]:
    """Those of /labels and /truth that the file has."""
    return [path for path in ORIGIN_OF if data.has(path)]


def read_given(data: DataFile, path: LabelPath) -> Labels:
    """/labels or /truth with all inference undone: what the input gave, less what has been hidden."""
    stored, origin, derived = data.label_matrix(path), data.origin_matrix(path), data.derived()
    hidden, over_unknown = origin == HIDDEN, origin == OVER_UNKNOWN
    if path == "labels" and data.has("truth") and over_unknown.count(axis=0)[~derived].any():
        # Inference overwrote the mark of any hidden cell that it filled; only hiding loses a given value.
        in_truth = (data.label_matrix("truth") != UNKNOWN) & (data.origin_matrix("truth") != OVER_UNKNOWN)
        hidden |= (over_unknown & in_truth).within(classes=~derived)
    return Labels(retract(stored, origin, data.hierarchy(), derived), hidden)


def completion_of(data: DataFile) -> Completion:
    """How far the file's labels have been completed."""
    for path in ORIGIN_OF:
        recorded = data.attrs(path).get("completion")
        if recorded in ("none", "up", "both"):
            return recorded
    if not data.has("origin") or not data.has("labels"):
        return "none"
    origin, own = data.origin_matrix(), ~data.derived()
    found = (origin == OVER_UNKNOWN) | (origin == OVER_NEGATIVE)
    if not found.count(axis=0)[own].any():
        return "none"
    return "both" if (found & (data.label_matrix() == NEGATIVE)).count(axis=0)[own].any() else "up"


def store_inferred(data: DataFile, path: LabelPath, given: Labels, completion: Completion) -> LabelMatrix:
    """Infer from `given` and make the result the file's /labels or /truth."""
    derived, is_sparse = data.derived(), any(map(data.is_sparse, ORIGIN_OF))
    values, origin = infer(given, data.hierarchy(), derived, completion, is_sparse)
    data.set_codes(path, values, {} if completion == "none" else {"completion": completion})
    # The truth's derived classes can be undone without a record.
    if (origin != GIVEN).count(axis=0)[~derived | (path == "labels")].any():
        data.set_codes(ORIGIN_OF[path], origin)
    else:
        data.drop(ORIGIN_OF[path])
    return values


def keep_implied(data: DataFile, path: LabelPath, wanted: Any) -> None:
    """Make the `wanted` cells positive, as inferred ones, where a positive under them implies it.

    A class that was derived from its children, and now has labels of its own, would lose them otherwise.
    """
    values, origin = data.label_matrix(path), data.origin_matrix(path)
    positives = values.positives()
    rows, columns = (wanted.multiply(positives @ data.hierarchy().lineage > 0) > positives).nonzero()
    if (shown := origin.at(rows, columns) != HIDDEN).any():
        rows, columns = rows[shown], columns[shown]
        over = np.where(values.at(rows, columns) == UNKNOWN, OVER_UNKNOWN, OVER_NEGATIVE)
        data.set_codes(path, values.with_cells(rows, columns, POSITIVE), {"completion": completion_of(data)})
        data.set_codes(ORIGIN_OF[path], origin.with_cells(rows, columns, over))


def keep_truth(data: DataFile) -> None:
    """Copy /labels to a missing /truth, before anything is hidden."""
    if not data.has("truth"):
        store_inferred(data, "truth", Labels(read_given(data, "labels").values), completion_of(data))


@contextmanager
def editing_labels(data: DataFile) -> Iterator[Labels]:
    """The given /labels, for the block to hide some. All else is then inferred again from what is left."""
    keep_truth(data)
    given, completion = read_given(data, "labels"), completion_of(data)
    yield given
    store_inferred(data, "labels", given, completion)


@dataclass
class Changes:
    """What completion did to one matrix, as counts per class."""

    positives: NDArray[np.int64]  # unknown cells that became positive
    conflicts: NDArray[np.int64]  # negatives that became positive
    negatives: NDArray[np.int64]  # unknown cells that became negative


def complete_labels(data: DataFile, negatives: bool = False) -> dict[LabelPath, Changes]:
    """Make every ancestor of a positive positive, in /labels and /truth, over an explicit negative too.

    With `negatives`, the unknown descendants of a negative then become negative.
    """
    completion: Completion = "both" if negatives or completion_of(data) == "both" else "up"
    if not data.has("truth"):
        data.require("labels")
    given = {path: read_given(data, path) for path in stored_matrices(data)}
    steps, changes = ((UNKNOWN, POSITIVE), (NEGATIVE, POSITIVE), (UNKNOWN, NEGATIVE)), {}
    for path, labels in given.items():
        before, after = data.label_matrix(path), store_inferred(data, path, labels, completion)
        changes[path] = Changes(*(((before == old) & (after == new)).count(axis=0) for old, new in steps))
        _report(path, changes[path], data.classes)
    return changes


def _report(matrix: str, changes: Changes, classes: list[str]) -> None:
    positives, conflicts, negatives = (int(counts.sum()) for counts in vars(changes).values())
    worst = [classes[column] for column in np.argsort(-changes.conflicts)[:3] if changes.conflicts[column]]
    log.info(
        "/%s: added %s and %s; %s",
        *(matrix, counted(positives + conflicts, "positive"), counted(negatives, "negative")),
        counted(conflicts, "conflict") + (f" with a negative, most in {listing(worst)}" if worst else ""),
    )
    for name, *counts in zip(classes, *vars(changes).values(), strict=True):
        if any(counts):
            log.debug("  %s: %d positive over unknown, %d over negative, %d negative", name, *counts)
