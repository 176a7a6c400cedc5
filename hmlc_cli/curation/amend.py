"""Putting a reviewer's answers into a data file's labels, with all that follows from them."""

import logging
from dataclasses import replace

import numpy as np

from hmlc_cli.curation.answers import Answers
from hmlc_cli.data.amendments import Amendments, apply_answers, keep_for_grading  # noqa: F401
from hmlc_cli.data.closure import closed_upward
from hmlc_cli.data.codes import NEGATIVE, POSITIVE, TEST
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.sparse import values_at
from hmlc_cli.errors import HmlcError, counted

log = logging.getLogger(__name__)


def amend(data: DataFile, answers: Answers, truth: bool = False) -> Amendments:
    """Change /labels and, with `truth`, /truth. Returns what this adds to /amendments."""
    rows, columns, labels = answers.rows, answers.columns, answers.labels
    earlier, is_test = Amendments.of(data), data.split() == TEST
    tested = is_test[rows]
    if tested.any() and not truth:
        at = int(tested.argmax())
        raise HmlcError(
            f"{answers.places[at]}: {data.ids[rows[at]]!r} is a test row, whose labels no learner "
            "may see\nremove the line, or add --truth to correct the labels that `hmlc score` grades by"
        )
    data.require("truth" if tested.any() else "labels")
    _refuse_contradictions(data, answers, earlier)
    record = [apply_answers(data, "labels", rows[~tested], columns[~tested], labels[~tested])]
    if truth and data.has("truth"):
        changes = apply_answers(data, "truth", rows, columns, labels)
        record.append(changes[is_test[changes.rows]])
    elif data.has("truth") and (
        count := (values_at(data.matrix("truth"), rows, columns) == 1 - labels).sum()
    ):
        log.info(
            "/truth, which `hmlc score` grades by, differs from %s; --truth corrects it too",
            counted(count, "answer"),
        )
    made = Amendments.joined(record)
    made = replace(made, round=made.round + earlier.round.max(initial=0) + 1)
    made = made[np.lexsort((made.columns, ~made.answered, made.rows))]
    if len(made):
        made.append_to(data)
    return made


def _refuse_contradictions(data: DataFile, answers: Answers, earlier: Amendments) -> None:
    """A no above a yes replaces a general label by a specific one. If the row never had it, one is a slip."""
    hierarchy, rows, columns = data.hierarchy(), answers.rows, answers.columns
    has = np.zeros(len(rows), bool)
    for path in filter(data.has, ("labels", "truth")):
        closed = closed_upward(data.matrix(path)[rows], hierarchy, data.derived())
        has |= values_at(closed, np.arange(len(rows)), columns) == POSITIVE
    earlier = earlier[earlier.was == POSITIVE]
    had = set(zip(earlier.rows.tolist(), earlier.columns.tolist(), strict=True))
    cells = list(zip(rows.tolist(), columns.tolist(), strict=True))
    denied = {
        cells[at]: at for at in np.flatnonzero((answers.labels == NEGATIVE) & ~has) if cells[at] not in had
    }
    for at in np.flatnonzero(answers.labels == POSITIVE):
        row, column = cells[at]
        for above in hierarchy.with_ancestors([column]):
            if (row, above) in denied:
                raise HmlcError(
                    f"row {data.ids[row]!r} has {data.classes[column]!r} ({answers.places[at]}) but not "
                    f"{data.classes[above]!r} ({answers.places[denied[row, above]]}), though it lies above\n"
                    "change one of the two answers"
                )
