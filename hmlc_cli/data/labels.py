"""A file's labels as they were given, and as they are stored with all that the hierarchy implies."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import GIVEN, HIDDEN, NEGATIVE, OVER_NEGATIVE, OVER_UNKNOWN, POSITIVE, UNKNOWN
from hmlc_cli.data.datafile import ORIGIN_OF, DataFile, LabelPath
from hmlc_cli.data.inference import Completion, inferred
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import CellMatrix, LabelMatrix
from hmlc_cli.matrices.csr import only_cells


@dataclass
class Labels:
    """Labels and, for each cell, why it is what it is. Given labels say nothing of the derived classes."""

    values: LabelMatrix
    origin: CellMatrix

    @classmethod
    def given(cls, values: LabelMatrix, hidden: CellMatrix | None = None) -> "Labels":
        """Labels of which nothing was inferred, and perhaps some cells were hidden."""
        if hidden is None or not hidden.count():
            if values.is_thin:
                return cls(values, CellMatrix.empty(values.shape, np.uint8(GIVEN)))
            return cls(values, CellMatrix(np.broadcast_to(np.uint8(GIVEN), values.shape)))  # takes no room
        return cls(values, hidden.map(lambda cells: np.where(cells, np.uint8(HIDDEN), np.uint8(GIVEN))))

    def hide(self, cells: CellMatrix) -> None:
        self.values, self.origin = self.values.filled(cells, UNKNOWN), self.origin.filled(cells, HIDDEN)


def infer(given: Labels, hierarchy: Hierarchy, derived: NDArray[np.bool_], completion: Completion) -> Labels:
    """Add to `given` all that the hierarchy implies.

    The origin of thin labels does not mark the derived classes, which would fill it.
    """
    own = own_classes(hierarchy, derived)
    before = _only(given.values, own)
    after = inferred(before, hierarchy, derived, completion)

    def explained(marked: NDArray, old: NDArray, new: NDArray, origin: NDArray) -> NDArray[np.uint8]:
        over = np.where(old == UNKNOWN, np.uint8(OVER_UNKNOWN), np.uint8(OVER_NEGATIVE))
        return np.where(np.where(marked, old, np.int8(UNKNOWN)) == new, origin, over * marked)

    return Labels(
        after, CellMatrix.classwise(explained, own | (not before.is_thin), before, after, given.origin)
    )


def retract(values: LabelMatrix, origin: CellMatrix, hierarchy: Hierarchy, derived: NDArray) -> LabelMatrix:
    """The labels with all inference undone."""
    return _only(LabelMatrix.cellwise(not_inferred, values, origin), own_classes(hierarchy, derived))


def not_inferred(values: NDArray[np.int8], origin: NDArray[np.uint8]) -> NDArray[np.int8]:
    values = values.copy()
    values[origin == OVER_UNKNOWN] = UNKNOWN
    values[(origin == OVER_NEGATIVE) & (values == POSITIVE)] = NEGATIVE
    return values


def own_classes(hierarchy: Hierarchy, derived: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The classes whose labels do not simply follow from their children's."""
    return ~derived | hierarchy.is_leaf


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
    return Labels.given(retract(stored, origin, data.hierarchy(), derived), hidden)


def mark_lost(given: Labels, truth: LabelMatrix, rows: NDArray[np.bool_], classes: NDArray[np.bool_]) -> None:
    """In some rows and classes, mark as hidden what the truth knows and the labels do not."""
    lost = (given.values == UNKNOWN) & (truth != UNKNOWN) & (given.origin != HIDDEN)
    given.origin = given.origin.filled(lost.within(rows, classes), HIDDEN)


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


def store_inferred(data: DataFile, path: LabelPath, given: Labels, completion: Completion) -> Labels:
    """Infer from `given` and make the result the file's /labels or /truth."""
    derived = data.derived()
    result = infer(given, data.hierarchy(), derived, completion)
    data.set_codes(path, result.values, {} if completion == "none" else {"completion": completion})
    origin = result.origin
    if data.is_sparse(path):  # to mark the derived classes would fill it
        origin = CellMatrix.classwise(_marked_only_in, ~derived, origin)
    # The truth's derived classes can be undone without a record.
    marked = (origin != GIVEN).count(axis=0) > 0
    if (marked if path == "labels" else marked & ~derived).any():
        data.set_codes(ORIGIN_OF[path], origin)
    else:
        data.drop(ORIGIN_OF[path])
    return result


def _marked_only_in(classes: NDArray[np.bool_], origin: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.where(classes | (origin != OVER_UNKNOWN), origin, np.uint8(GIVEN))


def keep_truth(data: DataFile) -> None:
    """Copy /labels to a missing /truth, before anything is hidden."""
    if not data.has("truth"):
        store_inferred(data, "truth", Labels.given(read_given(data, "labels").values), completion_of(data))
