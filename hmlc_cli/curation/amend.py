"""Putting a reviewer's answers into a data file's labels, with all that follows from them."""

import logging
import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.amendments import LABELS, Amendments, apply_answers
from hmlc_cli.data.attach import add_classes
from hmlc_cli.data.codes import TEST
from hmlc_cli.data.datafile import DataFile, LabelPath
from hmlc_cli.data.labels import stored_matrices
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.matching import fold, match, match_classes
from hmlc_cli.matrices import NEGATIVE, POSITIVE, UNKNOWN, LabelMatrix
from hmlc_cli.reading.describing.body import find_body
from hmlc_cli.reading.formats import read_table
from hmlc_cli.reading.opening import Spec
from hmlc_cli.reading.table import Table
from hmlc_cli.writing.content import Lines

log = logging.getLogger(__name__)

COLUMNS = ("id", "class", "label")
NEEDED = (
    "the answers need one column each of id, class and label\n"
    "head a column `label`, with 1 where the row has the class, and quote any delimiter in a name"
)
MEANINGS = dict.fromkeys(("1", "yes", "y", "true", "positive"), POSITIVE)
MEANINGS |= dict.fromkeys(("0", "no", "n", "false", "negative"), NEGATIVE)
MEANINGS |= dict.fromkeys(("", "skip", "?", "na", "n/a", "nan", "none", "null", "unknown"), UNKNOWN)


class Answer(NamedTuple):
    row: int
    name: str  # of the class, in the file's vocabulary
    label: int
    place: str  # where it was said, for messages


def read_answers(spec: Spec, data: DataFile) -> list[Answer]:
    """No cell is there twice. Other columns, and lines with no label, are passed over."""
    table, lines = _lines(read_table(spec))
    meant = [(id_, name, _meaning(text, table.place(at))) for at, (id_, name, text) in enumerate(lines)]
    said = [(at, id_, name, label) for at, (id_, name, label) in enumerate(meant) if label != UNKNOWN]
    if skipped := len(lines) - len(said):
        log.info("%s: passing over %s with no answer", table.name, counted(skipped, "line"))
    ids, names = sorted({id_ for _, id_, _, _ in said}), sorted({name for _, _, name, _ in said})
    rows = dict(zip(ids, match(ids, data.ids).tolist(), strict=True))
    found = match_classes(names, data.vocabulary(), table.name, data.name)
    classes, unknown = dict(zip(names, found.names, strict=True)), set(found.extra)
    answers: dict[tuple[int, str], Answer] = {}
    for at, id_, name, label in said:
        new = Answer(rows[id_], classes[name], label, table.place(at))
        if new.row < 0:
            raise HmlcError(f"{new.place}: {data.name} has no row {id_!r}; it has {listing(data.ids, 3)}")
        if name in unknown:
            raise HmlcError(f"{new.place}: there is no class {name!r}\n{found.message()}")
        if (first := answers.setdefault((new.row, new.name), new)).label != label:
            raise HmlcError(f"{new.place} answers the opposite of {first.place}; keep one of them")
    return list(answers.values())


def _lines(table: Table) -> tuple[Table, list[list[str]]]:
    """The rows below any header, and each one's id, class and label. Three columns need no header."""

    def is_header(cells: list[str], below: object = None) -> bool:
        return {*COLUMNS} <= {*map(fold, cells)}

    if all(map(is_header, table.head())):  # pages that were saved before any answer
        return table, []
    body = find_body(table, is_header=is_header)
    rows, headings = body.table.head(), list(map(fold, body.header or COLUMNS))
    is_narrow = not body.header and max(map(len, rows)) < len(COLUMNS)
    if is_narrow or any(headings.count(name) != 1 for name in COLUMNS):
        raise HmlcError(f"{table.name}: {NEEDED}")
    for at, row in enumerate(rows):
        if any(row[len(headings) :]):
            raise HmlcError(f"{body.table.place(at)}: {NEEDED}")
    named = (dict(zip(headings, row, strict=False)) for row in rows)
    return body.table, [[cells.get(name, "") for name in COLUMNS] for cells in named]


def _meaning(text: str, place: str) -> int:
    word = re.sub(r"^([01])([.,]0+)?(e\+?0+)?$", r"\1", fold(text))
    if word not in MEANINGS:
        raise HmlcError(f"{place}: {text!r} is no answer; write 1 or yes, 0 or no, or nothing")
    return MEANINGS[word]


def amend(data: DataFile, answers: list[Answer], truth: bool = False) -> None:
    """Change /labels and, with `truth`, /truth, and add to /amendments."""
    is_test, had_scores = data.split() == TEST, data.has("scores")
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
    changed = made.was != made.now
    log.info(
        "%s: %s changed and %s confirmed; %s more changed through the hierarchy%s",
        counted(made.answered.sum(), "answer"),
        counted((changed & made.answered).sum(), "label"),
        f"{(made.answered & ~changed).sum():,}",
        f"{(changed & ~made.answered).sum():,}",
        "; dropped /scores" if had_scores and not data.has("scores") else "",
    )


def amendments_table(data: DataFile) -> Lines:
    record = Amendments.of(data)
    columns: dict = {"id": data.ids, "class": data.classes, "was": LABELS, "now": LABELS}
    columns |= {"cause": ["hierarchy", "answer"], "round": record.round.dtype}
    was, now = record.was % len(LABELS), record.now % len(LABELS)  # so that unknown, -1, is the last
    causes = record.answered.astype(np.intp)
    return Lines(columns, [(record.rows, record.columns, was, now, causes, record.round)])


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
