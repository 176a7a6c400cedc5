"""Putting a reviewer's answers into a data file's labels, with all that follows from them."""

import logging

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.curation.answers import Answers
from hmlc_cli.data.amendments import Amendments
from hmlc_cli.data.codes import GIVEN, HIDDEN, NEGATIVE, POSITIVE, TEST, UNKNOWN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.labels import ORIGIN_OF, Labels, completion_of, infer, retract
from hmlc_cli.data.labels import Matrix as LabelPath
from hmlc_cli.data.regions import equal
from hmlc_cli.data.sparse import Matrix, SparseMatrix, cellwise, dense, values_at
from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.hierarchy.dag import Hierarchy

log = logging.getLogger(__name__)

BLOCK_CELLS = 1 << 22
Cells = tuple[NDArray[np.intp], NDArray[np.intp], NDArray]  # rows, columns and values


def amend(data: DataFile, answers: Answers, truth: bool = False) -> Amendments:
    """Change /labels and, with `truth`, /truth. Returns what this adds to /amendments.

    A yes makes every ancestor positive, and a no makes every descendant negative.
    """
    hierarchy, earlier = data.hierarchy(), Amendments.of(data)
    tested = data.split()[answers.rows] == TEST
    if tested.any() and not truth:
        at = int(tested.argmax())
        raise HmlcError(
            f"{answers.places[at]}: {data.ids[answers.rows[at]]!r} is a test row, whose labels no learner "
            "may see\nremove the line, or add --truth to correct the labels that `hmlc score` grades by"
        )
    data.require("truth" if tested.any() else "labels")
    _check_consistent(data, hierarchy, answers, earlier.standing())
    cells = (answers.rows, answers.columns, answers.labels)
    record = []
    if not tested.all():
        record.append(_apply(data, "labels", hierarchy, _some(cells, ~tested)))
    if truth and data.has("truth") and len(answers.rows):
        changes = _apply(data, "truth", hierarchy, cells)
        record.append(tuple(part[data.split()[changes[0]] == TEST] for part in changes))
    elif data.has("truth") and (count := (values_at(data.matrix("truth"), *cells[:2]) == 1 - cells[2]).sum()):
        log.info(
            "/truth, which `hmlc score` grades by, differs from %s; --truth corrects it too",
            counted(count, "answer"),
        )
    if not record:
        return earlier[np.arange(0)]
    rows, columns, was, now, answered = map(np.concatenate, zip(*record, strict=True))
    number = np.full(len(rows), earlier.round.max(initial=0) + 1, np.int32)
    made = Amendments(rows, columns, was, now, answered, number)[np.lexsort((columns, ~answered, rows))]
    made.append_to(data)
    return made


def keep_for_grading(data: DataFile) -> None:
    """Put the answers for rows that have become test rows into /truth, which is all that such rows keep."""
    answers, hierarchy = Amendments.of(data).standing(), data.hierarchy()
    follows = (data.derived() & ~hierarchy.is_leaf)[answers.columns] & (answers.now == POSITIVE)
    answers = answers[(data.split()[answers.rows] == TEST) & ~follows]
    if len(answers):
        _apply(data, "truth", hierarchy, (answers.rows, answers.columns, answers.now))


def _check_consistent(data: DataFile, hierarchy: Hierarchy, answers: Answers, earlier: Amendments) -> None:
    """No row may have a yes below a no. A new answer replaces an earlier one for the same cell."""
    earlier = earlier[np.isin(earlier.rows, answers.rows)]
    places = [f"an answer in round {number}" for number in earlier.round.tolist()] + answers.places
    rows, columns, labels = (
        np.concatenate(parts).tolist()
        for parts in (
            (earlier.rows, answers.rows),
            (earlier.columns, answers.columns),
            (earlier.now, answers.labels),
        )
    )
    said = {cell: at for at, cell in enumerate(zip(rows, columns, strict=True))}
    for (row, column), at in said.items():
        for ancestor in hierarchy.with_ancestors([column]) if labels[at] == POSITIVE else ():
            if labels[other := said.get((row, ancestor), at)] == NEGATIVE:
                child, parent = data.classes[column], data.classes[ancestor]
                raise HmlcError(
                    f"row {data.ids[row]!r} has {child!r} ({places[at]}) but not {parent!r} "
                    f"({places[other]}), though it lies above\nchange one of the two answers"
                    + ("; a new answer replaces an earlier one" if min(at, other) < len(earlier) else "")
                )


def _apply(data: DataFile, path: LabelPath, hierarchy: Hierarchy, answers: Cells) -> tuple[NDArray, ...]:
    """Amend one matrix. Returns the rows, columns, old and new labels, and which cells were answered."""
    labels, origin = data.matrix(path), data.matrix(ORIGIN_OF[path])
    derived, completion = data.derived() & ~hierarchy.is_leaf, completion_of(data)
    # Where the derived classes' origin is not kept, it stays so.
    tracked = ~derived | (path == "labels" and data.has("origin"))
    touched, record, origins = np.unique(answers[0]), [], []
    for rows in np.array_split(touched, 1 + len(touched) * len(hierarchy) // BLOCK_CELLS):
        old = Labels(dense(labels[rows]), dense(origin[rows]))
        some, columns, values = _some(answers, np.isin(answers[0], rows))
        said = np.full(old.values.shape, UNKNOWN, np.int8)
        said[np.searchsorted(rows, some), columns] = values
        new = infer(
            _answered(old, said, hierarchy, derived, completion != "none"), hierarchy, derived, completion
        )
        if len(unmet := np.argwhere((said != UNKNOWN) & (new.values != said))):
            raise HmlcError(
                f"row {data.ids[rows[unmet[0, 0]]]!r}: {data.classes[unmet[0, 1]]!r} has no labels of its "
                "own, and only follows from the classes under it\nanswer yes for one of those"
            )
        lines, columns = cells = np.nonzero((new.values != old.values) | (said != UNKNOWN))
        record.append((rows[lines], columns, old.values[cells], new.values[cells], said[cells] != UNKNOWN))
        lines, columns = cells = np.nonzero((new.origin != old.origin) & tracked)
        origins.append((rows[lines], columns, new.origin[cells]))
    changes = tuple(map(np.concatenate, zip(*record, strict=True)))
    data.set_codes(path, _with_cells(labels, changes[0], changes[1], changes[3]))
    if any(len(part[0]) for part in origins):
        data.set_codes(ORIGIN_OF[path], _with_cells(origin, *map(np.concatenate, zip(*origins, strict=True))))
    return changes


def _answered(
    old: Labels, said: NDArray[np.int8], hierarchy: Hierarchy, derived: NDArray, completed: bool
) -> Labels:
    """The labels as given, with the answers in. A completed file's ancestors are left to inference."""
    values = retract(old.values, old.origin, hierarchy, derived)
    denied = (said == NEGATIVE).T.copy()
    for parent, child in hierarchy.edges_upward[::-1].tolist():
        denied[child] |= denied[parent]
    affirmed = said == POSITIVE if completed else hierarchy.propagate_max(said == POSITIVE)
    settled = (denied.T | affirmed) & ~derived
    values[settled] = affirmed[settled]
    return Labels(values, np.where((old.origin == HIDDEN) & ~settled, np.uint8(HIDDEN), np.uint8(GIVEN)))


def _some(cells: Cells, kept: NDArray[np.bool_]) -> Cells:
    return cells[0][kept], cells[1][kept], cells[2][kept]


def _with_cells(matrix: Matrix, rows: NDArray, columns: NDArray, values: NDArray) -> Matrix:
    if not isinstance(matrix, SparseMatrix):
        matrix = matrix.copy()
        matrix[rows, columns] = values
        return matrix
    untouched = np.iinfo(matrix.dtype).max
    changes = SparseMatrix.from_cells(rows, columns, values, matrix.shape, untouched)
    return cellwise(np.where, equal(changes, untouched), matrix, changes)
