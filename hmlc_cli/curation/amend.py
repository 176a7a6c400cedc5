"""Putting a reviewer's answers into a data file's labels, with all that follows from them."""

import logging
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.curation.answers import Answer
from hmlc_cli.data.amendments import Amendments, apply_answers
from hmlc_cli.data.attach import add_classes
from hmlc_cli.data.codes import TEST
from hmlc_cli.data.datafile import DataFile, LabelPath
from hmlc_cli.data.labels import stored_matrices
from hmlc_cli.errors import HmlcError
from hmlc_cli.matrices import NEGATIVE, POSITIVE, UNKNOWN, LabelMatrix

log = logging.getLogger(__name__)


def amend(data: DataFile, answers: list[Answer], truth: bool = False) -> Amendments:
    """Change /labels and, with `truth`, /truth. Returns what this adds to /amendments."""
    is_test = data.split() == TEST
    if tested := next((answer for answer in answers if is_test[answer.row]), None):
        if not truth:
            raise HmlcError(
                f"{tested.place}: {data.ids[tested.row]!r} is a test row, whose labels no learner may see\n"
                "remove the line, or add --truth to correct the labels that `hmlc score` grades by"
            )
        data.require("truth")
    if not data.has("labels"):
        unknown = LabelMatrix.empty((data.n_rows, data.n_classes), np.int8(UNKNOWN))
        data.set_codes("labels", unknown.held_as(sparse=data.holds_sparse))
    affirmed = dict.fromkeys(answer.name for answer in answers if answer.label == POSITIVE)
    if new := [name for name in affirmed if name not in data.hierarchy().index]:
        add_classes(data, new)
    index, earlier = data.hierarchy().index, Amendments.of(data)
    answers = [answer for answer in answers if answer.name in index]  # no row has the other classes anyway
    _refuse_contradictions(data, answers, earlier)

    cells = np.array([(each.row, index[each.name], each.label) for each in answers], np.intp).reshape(-1, 3)
    record = [_apply(data, "labels", cells[~is_test[cells[:, 0]]])]
    if truth and data.has("truth"):
        changes = _apply(data, "truth", cells)
        record.append(changes[is_test[changes.rows]])
    elif data.has("truth") and (data.label_matrix("truth").at(*cells.T[:2]) == 1 - cells[:, 2]).any():
        log.info("`hmlc score` still grades by the labels as they were imported; --truth corrects those too")
    made = Amendments.joined(record)
    made = replace(made, round=made.round + earlier.round.max(initial=0) + 1)
    made = made[np.lexsort((made.columns, ~made.answered, made.rows))]
    if len(made):
        made.append_to(data)
    return made


def _apply(data: DataFile, path: LabelPath, cells: NDArray[np.intp]) -> Amendments:
    """A class that only followed from those under it gets labels of its own, if a yes needs that."""
    rows, columns, labels = cells.T
    changes = apply_answers(data, path, rows, columns, labels)
    if len(unmet := columns[data.label_matrix(path).at(rows, columns) < labels]):
        add_classes(data, [data.classes[column] for column in np.unique(unmet)])
        changes = Amendments.joined([changes, apply_answers(data, path, rows, columns, labels)]).net()
    return changes


def _refuse_contradictions(data: DataFile, answers: list[Answer], earlier: Amendments) -> None:
    """A no above a yes replaces a general label by a specific one. If the row never had it, one is a slip."""
    hierarchy, rows = data.hierarchy(), np.unique([answer.row for answer in answers]).astype(np.intp)
    had = set(
        zip(earlier.rows[earlier.was == POSITIVE], earlier.columns[earlier.was == POSITIVE], strict=True)
    )
    for path in stored_matrices(data):
        lines, columns = (data.label_matrix(path)[rows].positives() @ hierarchy.lineage).nonzero()
        had.update(zip(rows[lines], columns, strict=True))
    denied = {(each.row, hierarchy.index[each.name]): each for each in answers if each.label == NEGATIVE}
    for yes in (answer for answer in answers if answer.label == POSITIVE):
        for above in hierarchy.with_ancestors([hierarchy.index[yes.name]]):
            if (no := denied.get((yes.row, above))) and (yes.row, above) not in had:
                raise HmlcError(
                    f"row {data.ids[yes.row]!r} has {yes.name!r} ({yes.place}) but not {no.name!r} "
                    f"({no.place}), though it lies above\nchange one of the two answers"
                )
