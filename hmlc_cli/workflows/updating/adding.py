"""Taking in another data file's rows, labels, classes and answers."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data import attach
from hmlc_cli.data.amendments import Amendments
from hmlc_cli.data.codes import HIDDEN, TEST, TRAIN
from hmlc_cli.data.datafile import DataFile, LabelPath
from hmlc_cli.data.descendants import customary_meaning, doubt_negatives, settle_descendants
from hmlc_cli.data.labels import Labels, completion_of, keep_truth, stored_matrices
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import follow, match_classes
from hmlc_cli.matrices import NEGATIVE, UNKNOWN, CellMatrix, LabelMatrix
from hmlc_cli.workflows.updating.changes import Change, of_cells
from hmlc_cli.workflows.updating.positives import closed, keep_implied, stored_positives
from hmlc_cli.workflows.updating.rows import append_rows, place_rows

Given = dict[LabelPath, Labels]


def add_file(data: DataFile, other: DataFile, renames: Mapping[str, str], deny_new: bool) -> list[Change]:
    """A class that the old rows could not have had is unknown in them, or with `deny_new` negative."""
    known, old_rows = data.vocabulary(), data.n_rows
    rows, changes = place_rows(data, other)
    vocabulary, names, retired = _widened(data, other, renames)
    is_own = ~other.derived() & bool(stored_matrices(other))
    hierarchy, derived = attach.with_classes(data, filter(None, np.array(names, object)[is_own]), vocabulary)
    columns = np.array([hierarchy.index.get(name or "", -1) for name in names], np.intp)
    changes += [
        Change("new class", "", name, title)
        for name, title in zip(hierarchy.names, hierarchy.titles, strict=True)
        if name not in known.index
    ]

    if data.has("labels"):
        keep_truth(data)
    unknown_rows = _unknown_rows(data, hierarchy) * (~derived & (not deny_new))
    ours = attach.carried_labels(data, np.arange(data.n_classes), unknown_rows)
    is_open_list = _is_list(other) and not other.has("hierarchy")  # which could have named any class
    theirs = attach.carried_labels(
        other, columns, _unknown_rows(other, hierarchy) * (~derived & (not is_open_list))
    )
    if "truth" in theirs and len(vocabulary.edges):
        doubt_negatives(theirs.values(), _unsaid(data, other, ours, theirs, hierarchy, vocabulary))
    lost = attach.retired_labels(other, retired)
    attach.doubt_candidates(theirs, lost, other.ids, hierarchy)
    stored, completion = stored_positives(data), completion_of(data if ours else other)

    append_rows(data, other, np.flatnonzero(rows >= old_rows))
    if ours or theirs:
        ours = _placed(ours, np.arange(old_rows), data, hierarchy)
        theirs = _placed(theirs, rows, data, hierarchy)
        merged = _merged(data, ours, theirs, rows, other.split())
        changes += _label_changes(
            data, other, hierarchy, ours["truth"].values[:old_rows], theirs["truth"].values[:old_rows]
        )
        is_same = data.n_rows == old_rows and np.array_equal(derived, data.derived())
        if not is_same or any(
            (merged[path].values != ours[path].values).any_in(~derived).any() for path in merged
        ):
            attach.store_classes(data, hierarchy, derived, vocabulary, merged, completion)
            implied = closed(theirs["truth"].values.positives(), hierarchy)
            implied = implied.multiply(~np.isin(np.arange(len(hierarchy)), columns[is_own])).tocsr()
            for path in merged:
                earlier = stored.get(path, implied[:0])
                earlier.resize(implied.shape)
                keep_implied(data, path, implied + earlier)
    if _is_list(data) and is_own.any() and not _is_list(other):
        data.set_codes("truth", data.label_matrix("truth"), {"listed": False})
    ids = {name: data.ids[row] for name, row in zip(other.ids, rows.tolist(), strict=True)}
    attach.keep_retired(data, [(ids[name], key) for name, key in [*attach.kept_retired(other), *lost]])
    _add_answers(data, other, rows, columns)
    return changes


def _widened(
    data: DataFile, other: DataFile, renames: Mapping[str, str]
) -> tuple[Hierarchy, list[str | None], dict[int, str]]:
    """The vocabulary with the new classes of `other`, the name in it of each class, and the retired keys."""
    known, theirs = data.vocabulary(), other.hierarchy()
    if not stored_matrices(other):
        return known, [None] * len(theirs), {}
    match = match_classes(theirs, known, other.name, data.name, renames)
    if len(known.edges):
        placed = np.array(match.given, object)[~(theirs.is_root & theirs.is_leaf)]
        match.refuse_misspellings({*renames.values(), *placed})
    names = match.distinct_names(theirs.keys)
    new = {
        name: theirs.about(old)
        for old, name in zip(theirs.names, names, strict=True)
        if name and name not in known.index
    }
    pairs = [(names[parent], names[child]) for parent, child in theirs.edges.tolist()]
    branches = Hierarchy.from_pairs(
        [(up, down) for up, down in pairs if up and down and down in new], new, new
    )
    return known.joined(branches), names, match.retired


def _is_list(file: DataFile) -> bool:
    return bool(file.attrs("truth").get("listed"))


def _unknown_rows(file: DataFile, hierarchy: Hierarchy) -> NDArray[np.intp]:
    """A list of labels denies the classes that it could have named. A table says nothing of other columns."""
    possible = follow(file.vocabulary() if _is_list(file) else file.hierarchy(), hierarchy)
    return np.where(
        np.isin(np.arange(len(hierarchy)), possible), attach.older_rows(file, hierarchy), file.n_rows
    )


def _unsaid(
    data: DataFile, other: DataFile, ours: Given, theirs: Given, hierarchy: Hierarchy, vocabulary: Hierarchy
) -> CellMatrix:
    """The breeds in a new row labelled only `dog`, if they are unknown.

    A file with a hierarchy has decided that. Any other, which may have few rows, goes by the old ones.
    """
    meaning = (customary_meaning(other) or "negative") if other.has("hierarchy") else customary_meaning(data)
    if meaning == "negative":
        return CellMatrix.empty((other.n_rows, len(hierarchy)), np.False_)
    old = [ours["truth"].values] if ours and meaning is None else []
    labels = LabelMatrix.stack([*old, theirs["truth"].values])
    opened = settle_descendants(labels, hierarchy, vocabulary, meaning) != labels
    return opened[len(labels) - other.n_rows :]


def _placed(given: Given, rows: NDArray[np.intp], data: DataFile, hierarchy: Hierarchy) -> Given:
    """Labels and truth at some rows of the file. The labels stand in for a truth that is missing."""
    nothing = LabelMatrix.empty((data.n_rows, len(hierarchy)), np.int8(UNKNOWN))
    placed: Given = {"labels": Labels.given(nothing)}
    for path, labels in given.items():
        values, hidden = labels.values, labels.origin == HIDDEN
        if data.holds_sparse:
            values, hidden = values.held_as(sparse=True), hidden.held_as(sparse=True)
        placed[path] = Labels.given(
            values.place_rows(rows, data.n_rows, UNKNOWN), hidden.place_rows(rows, data.n_rows, False)
        )
    placed.setdefault("truth", placed["labels"])
    return placed


def _merged(
    data: DataFile, ours: Given, theirs: Given, rows: NDArray[np.intp], their_split: NDArray
) -> Given:
    """A positive wins, and then a negative. What is hidden or held out for testing stays so.

    A row keeps its split, unless it has had no labels, and so has never been learned from.
    """
    split, their_test = data.split().copy(), np.isin(np.arange(data.n_rows), rows[their_split == TEST])
    is_unused = (split[rows] == TRAIN) & ~ours["truth"].values.labelled()[rows]
    split[rows[is_unused]] = their_split[is_unused]
    data.set_codes("split", split)
    labels, hidden = ours["labels"].values, ours["labels"].origin == HIDDEN
    if (their_hidden := theirs["labels"].origin == HIDDEN).count():
        hidden |= their_hidden & (labels == UNKNOWN)
    for offered in (theirs["labels"].values, theirs["truth"].values.fill_rows(~their_test, UNKNOWN)):
        labels = LabelMatrix.cellwise(np.maximum, labels, offered)
    labels = labels.filled(hidden, UNKNOWN).fill_rows(split == TEST, UNKNOWN)
    truth = LabelMatrix.cellwise(np.maximum, ours["truth"].values, theirs["truth"].values)
    return {
        "labels": Labels.given(labels, hidden.fill_rows(split == TEST, False)),
        "truth": Labels.given(truth),
    }


def _add_answers(data: DataFile, other: DataFile, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> None:
    """Those of `other`, for the cells that this file's own reviewers have left alone."""
    ours, theirs = Amendments.of(data), Amendments.of(other)
    rounds = theirs.round + ours.round.max(initial=0)
    theirs = replace(theirs, rows=rows[theirs.rows], columns=columns[theirs.columns], round=rounds)
    cells, taken = (some.rows * data.n_classes + some.columns for some in (theirs, ours))
    if len(theirs := theirs[(theirs.columns >= 0) & ~np.isin(cells, taken)]):
        theirs.append_to(data)


def _label_changes(
    data: DataFile, other: DataFile, hierarchy: Hierarchy, ours: LabelMatrix, theirs: LabelMatrix
) -> list[Change]:
    """In the old rows: the positives gained, and those that a table denies."""
    had, offered = ours.positives(), theirs.positives()
    changes = of_cells("label added", data.ids, hierarchy, (offered > had).nonzero(), f"by {other.name}")
    if _is_list(other):
        return changes
    rows, columns = (had > closed(offered, hierarchy)).nonzero()
    denied, detail = theirs.at(rows, columns) == NEGATIVE, f"stays, though {other.name} denies it"
    return changes + of_cells("conflict", data.ids, hierarchy, (rows[denied], columns[denied]), detail)
