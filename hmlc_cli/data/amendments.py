"""Reviewers' answers in a data file: what they do to the labels, and their record in /amendments."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.closure import ancestors_given, own_classes
from hmlc_cli.data.codes import TEST
from hmlc_cli.data.datafile import DataFile, LabelPath
from hmlc_cli.data.labels import Labels, completion_of, keep_implied, read_given, store_inferred
from hmlc_cli.data.row_keys import digests, positions
from hmlc_cli.matrices import NEGATIVE, POSITIVE, CellMatrix

PATH = "amendments"
NUMBERS = ("was", "now", "answered", "round")
LABELS = ["negative", "positive", "unknown"]  # by their codes
CLOSED_SHARE = 0.8  # if this many labels came with their parents, the parents were filled in and not observed


@dataclass(frozen=True)
class Amendments:
    """One entry for each cell, the oldest first. Where a label was confirmed, `was` equals `now`."""

    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    was: NDArray[np.int8]
    now: NDArray[np.int8]
    answered: NDArray[np.bool_]  # False if it followed from an answer, through the hierarchy
    round: NDArray[np.int32]  # 1 for the first run of `amend`

    @classmethod
    def of(cls, data: DataFile) -> Amendments:
        """Cells are stored by name, so those of rows or classes that the file has lost are left out."""
        if not data.has(PATH):
            return cls.joined([])
        rows, columns = (
            positions(digests(data.read_strings(f"{PATH}/{part}")), digests(names))
            for part, names in (("ids", data.ids), ("classes", data.classes))
        )
        was, now, answered, number = (data.read(f"{PATH}/{part}") for part in NUMBERS)
        if len({len(part) for part in (rows, columns, was, now, answered, number)}) > 1:
            raise data.error(PATH, "must hold lists of one length")
        return cls(rows, columns, was, now, answered.astype(bool), number)[(rows >= 0) & (columns >= 0)]

    @classmethod
    def joined(cls, parts: Sequence[Amendments]) -> Amendments:
        empty = [np.zeros(0, kind) for kind in (np.intp, np.intp, np.int8, np.int8, bool, np.int32)]
        return cls(*map(np.concatenate, zip(empty, *(vars(part).values() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, some: NDArray) -> Amendments:
        return Amendments(*(part[some] for part in vars(self).values()))

    def standing(self) -> Amendments:
        """The answers that no later one has overturned, in their own cell or through the hierarchy."""
        latest = self.net()
        return latest[latest.answered]

    def net(self) -> Amendments:
        """Each cell's latest entry, with the label that it had before its first."""
        keys = self.rows.astype(np.int64) << 32 | self.columns
        first = np.unique(keys, return_index=True)[1]
        last = self[len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1]]
        return replace(last, was=self.was[first])

    def append_to(self, data: DataFile) -> None:
        for part, names, places in (("ids", data.ids, self.rows), ("classes", data.classes, self.columns)):
            earlier = data.read_strings(f"{PATH}/{part}") if data.has(f"{PATH}/{part}") else []
            data.put(f"{PATH}/{part}", earlier + [names[place] for place in places.tolist()])
        for part in NUMBERS:
            before = [data.read(f"{PATH}/{part}")] if data.has(f"{PATH}/{part}") else []
            data.put(f"{PATH}/{part}", np.concatenate([*before, getattr(self, part)]))


def apply_answers(
    data: DataFile, path: LabelPath, rows: NDArray[np.intp], columns: NDArray[np.intp], labels: NDArray
) -> Amendments:
    """Change /labels or /truth, and return the cells that were answered or changed, without recording them.

    Each no makes its class and all under it negative. Then each yes makes its class positive, and the
    ancestors follow. So a no above a yes only takes away the general label that the row had. A derived class
    just follows its children, whatever the answer.
    """
    hierarchy, old, given = data.hierarchy(), data.label_matrix(path), read_given(data, path)
    own = own_classes(hierarchy, data.derived())
    yes, no = (
        CellMatrix.marking(rows[labels == label], columns[labels == label], old.shape).as_csr()
        for label in (POSITIVE, NEGATIVE)
    )
    affirmed = yes @ hierarchy.lineage > 0 if comes_with_ancestors(data, path) else yes
    values, hidden = given.values, given.hidden
    for cells, label in ((no @ hierarchy.lineage.T, NEGATIVE), (affirmed, POSITIVE)):
        settled = CellMatrix.of(cells.multiply(own) > 0)
        values, hidden = values.filled(settled, label), hidden & ~settled
    if (values != given.values).count():
        # Where the file leaves ancestors out, only an added label brings its own, and as inferred ones.
        wanted = (values.positives() > old.positives()) @ hierarchy.lineage + old.positives() > 0
        hidden &= ~CellMatrix.of(wanted)  # even if they were hidden
        store_inferred(data, path, Labels(values, hidden), completion_of(data))
        keep_implied(data, path, wanted)
    new = data.label_matrix(path)
    rows, columns = ((new != old).as_csr() + yes + no).nonzero()
    was, now, is_yes, is_no = (CellMatrix.of(cells).at(rows, columns) for cells in (old, new, yes, no))
    answered = np.where(now == POSITIVE, is_yes, is_no & (now == NEGATIVE))
    return Amendments(rows, columns, was, now, answered, np.zeros(len(now), np.int32))


def keep_for_grading(data: DataFile) -> None:
    """Put the answers for rows that have become test rows into /truth, which is all that such rows keep."""
    answers = Amendments.of(data).standing()
    answers = answers[data.split()[answers.rows] == TEST]
    if len(answers):
        apply_answers(data, "truth", answers.rows, answers.columns, answers.now)


def comes_with_ancestors(data: DataFile, path: LabelPath) -> bool:
    """Whether the source gave each label's ancestors too, so that only the most specific were chosen."""
    return ancestors_given(data, path) > CLOSED_SHARE
