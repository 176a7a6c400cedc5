"""Reviewers' answers in a data file: what they do to the labels, and their record in /amendments."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.closure import not_completed
from hmlc_cli.data.codes import GIVEN, HIDDEN, NEGATIVE, OVER_NEGATIVE, OVER_UNKNOWN, POSITIVE, TEST, UNKNOWN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.labels import ORIGIN_OF, Labels, completion_of, infer, own_classes, retract
from hmlc_cli.data.labels import Matrix as LabelPath
from hmlc_cli.data.regions import as_csr, equal
from hmlc_cli.data.row_keys import digests, positions
from hmlc_cli.data.sparse import Matrix, SparseMatrix, cellwise, dense
from hmlc_cli.errors import HmlcError

PATH = "amendments"
NUMBERS = ("was", "now", "answered", "round")
BLOCK_CELLS = 1 << 22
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
    def of(cls, data: DataFile) -> "Amendments":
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
    def joined(cls, parts: Sequence["Amendments"]) -> "Amendments":
        empty = [np.zeros(0, kind) for kind in (np.intp, np.intp, np.int8, np.int8, bool, np.int32)]
        return cls(*map(np.concatenate, zip(empty, *(vars(part).values() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, some: NDArray) -> "Amendments":
        return Amendments(*(part[some] for part in vars(self).values()))

    def standing(self) -> "Amendments":
        """The answers that no later one has overturned, in their own cell or through the hierarchy."""
        latest = self.net()
        return latest[latest.answered]

    def net(self) -> "Amendments":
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
    ancestors follow. So a no above a yes only takes away the general label that the row had.
    """
    hierarchy, completion = data.hierarchy(), completion_of(data)
    values, origin, own = (
        data.matrix(path),
        data.matrix(ORIGIN_OF[path]),
        own_classes(hierarchy, data.derived()),
    )
    with_ancestors = comes_with_ancestors(data, path)
    touched, record, origins = np.unique(rows), [], []
    for block in np.array_split(touched, 1 + len(touched) * len(hierarchy) // BLOCK_CELLS):
        old, here = Labels(dense(values[block]), dense(origin[block])), np.isin(rows, block)
        said = np.full(old.values.shape, UNKNOWN, np.int8)
        said[np.searchsorted(block, rows[here]), columns[here]] = labels[here]

        denied = (said == NEGATIVE).T.copy()
        for parent, child in hierarchy.edges_upward[::-1].tolist():
            denied[child] |= denied[parent]
        affirmed = hierarchy.propagate_max(said == POSITIVE) if with_ancestors else said == POSITIVE
        settled = (denied.T | affirmed) & own
        given = np.where(settled, affirmed, retract(old.values, old.origin, hierarchy, ~own))
        hidden = np.where((old.origin == HIDDEN) & ~settled, np.uint8(HIDDEN), np.uint8(GIVEN))
        new = infer(Labels(given, hidden), hierarchy, ~own, completion)

        # Where the file leaves ancestors out, only an added label brings its own, and as inferred ones.
        added = hierarchy.propagate_max((given == POSITIVE) & (old.values != POSITIVE))
        kept = hierarchy.propagate_max(given == POSITIVE) & (old.values == POSITIVE)
        follows = (added | kept) & (new.values != POSITIVE)
        new.origin[follows] = np.where(new.values[follows] == UNKNOWN, OVER_UNKNOWN, OVER_NEGATIVE)
        new.values[follows] = POSITIVE

        if len(unmet := np.argwhere((said == POSITIVE) & (new.values != POSITIVE))):
            raise HmlcError(
                f"row {data.ids[block[unmet[0, 0]]]!r}: {data.classes[unmet[0, 1]]!r} has no labels of its "
                "own, and only follows from the classes under it\nanswer yes for one of those"
            )
        lines, classes = cells = np.nonzero((new.values != old.values) | (said != UNKNOWN))
        answered, no_round = said[cells] == new.values[cells], np.zeros(len(lines), np.int32)
        record.append(
            Amendments(block[lines], classes, old.values[cells], new.values[cells], answered, no_round)
        )
        # Where the derived classes' origin is not kept, it stays so.
        tracked = own | (path == "labels" and data.has("origin"))
        lines, classes = cells = np.nonzero((new.origin != old.origin) & tracked)
        origins.append((block[lines], classes, new.origin[cells]))
    changes = Amendments.joined(record)
    amended = _with_cells(values, changes.rows, changes.columns, changes.now)
    data.set_codes(path, amended, {"completion": completion})
    if any(len(part[0]) for part in origins):
        data.set_codes(ORIGIN_OF[path], _with_cells(origin, *map(np.concatenate, zip(*origins, strict=True))))
    return changes


def keep_for_grading(data: DataFile) -> None:
    """Put the answers for rows that have become test rows into /truth, which is all that such rows keep."""
    answers = Amendments.of(data).standing()
    answers = answers[data.split()[answers.rows] == TEST]
    if len(answers):
        apply_answers(data, "truth", answers.rows, answers.columns, answers.now)


def comes_with_ancestors(data: DataFile, path: LabelPath) -> bool:
    """Whether the source gave each label's ancestors too, so that only the most specific were chosen."""
    hierarchy = data.hierarchy()
    own = np.flatnonzero(own_classes(hierarchy, data.derived()))
    given = as_csr(equal(not_completed(data, path), POSITIVE))[:, own].astype(np.int32)
    parents = given @ hierarchy.parent_matrix[own][:, own]
    return bool(parents.multiply(given).sum() > CLOSED_SHARE * parents.sum())


def _with_cells(matrix: Matrix, rows: NDArray, columns: NDArray, values: NDArray) -> Matrix:
    if not isinstance(matrix, SparseMatrix):
        matrix = matrix.copy()
        matrix[rows, columns] = values
        return matrix
    untouched = np.iinfo(matrix.dtype).max
    changes = SparseMatrix.from_cells(rows, columns, values, matrix.shape, untouched)
    return cellwise(np.where, equal(changes, untouched), matrix, changes)
