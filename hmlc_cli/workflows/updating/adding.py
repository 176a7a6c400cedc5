"""Taking in another data file's rows, labels, classes and answers."""

import logging
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.data import attach
from hmlc_cli.data.amendments import Amendments
from hmlc_cli.data.codes import HIDDEN, TEST, TRAIN
from hmlc_cli.data.datafile import DataFile, LabelPath
from hmlc_cli.data.labels import Labels, completion_of, keep_truth, stored_matrices
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import ClassMatch, follow, match_classes
from hmlc_cli.matrices import NEGATIVE, UNKNOWN, CellMatrix, LabelMatrix
from hmlc_cli.workflows.updating.changes import Change, of_cells
from hmlc_cli.workflows.updating.positives import closed, keep_implied, moved
from hmlc_cli.workflows.updating.rows import append_rows, place_rows

log = logging.getLogger(__name__)

Given = dict[LabelPath, Labels]


def add_file(
    data: DataFile, other: DataFile, renames: Mapping[str, str], new_is_negative: bool
) -> list[Change]:
    """A class that the vocabulary lacked is unknown in the old rows, unless `new_is_negative`."""
    known, old_rows = data.vocabulary(), data.n_rows
    own = np.flatnonzero(~other.derived()) if stored_matrices(other) else np.zeros(0, np.intp)
    match = match_classes(
        other.hierarchy().over([other.classes[c] for c in own]), known, other.name, data.name, renames
    )
    vocabulary, names = _widened(data, other, match, renames)
    hierarchy, derived = attach.with_classes(data, filter(None, names), vocabulary)
    columns = np.array(
        [hierarchy.index.get(name or "", -1) for name in _spelled(other, own, names, vocabulary)], np.intp
    )
    rows, differs = place_rows(data, other)
    new = np.flatnonzero(rows >= old_rows)
    shape = (old_rows + len(new), len(hierarchy))

    changes = [Change("new row", other.ids[row]) for row in new]
    changes += [
        Change("conflict", other.ids[row], detail=f"{other.name} has other inputs")
        for row in np.flatnonzero(differs)
    ]
    unseen = [node for node, name in enumerate(hierarchy.names) if name not in known.index]
    changes += [Change("new class", "", hierarchy.names[node], hierarchy.titles[node]) for node in unseen]
    if data.has("labels"):
        keep_truth(data)
    unknown_rows = _unknown_rows(data, hierarchy, attach.older_rows(data, hierarchy))
    unknown_rows[unseen] = old_rows
    is_open = ~derived & (not new_is_negative)
    ours = _placed(
        attach.carried_labels(data, np.arange(data.n_classes), unknown_rows * is_open),
        np.arange(old_rows),
        shape,
        data,
    )
    theirs = attach.carried_labels(other, columns, _their_unknown_rows(other, hierarchy) * ~derived)
    lost = attach.retired_labels(other, {int(own[i]): key for i, key in match.retired.items()})
    attach.doubt_candidates(theirs, lost, other.ids, hierarchy)
    theirs = _placed(theirs, rows, shape, data)
    stored = {path: data.label_matrix(path).positives() for path in stored_matrices(data)}
    has_labels, completion = stored or stored_matrices(other), completion_of(data if stored else other)

    append_rows(data, other, new)
    split = data.split().copy()
    is_unused = (split[rows] == TRAIN) & ~ours["truth"].values.labelled()[rows]
    split[rows[is_unused]] = other.split()[is_unused]
    data.set_codes("split", split)
    merged = _merged(ours, theirs, split == TEST, np.isin(np.arange(shape[0]), rows[other.split() == TEST]))
    is_same = shape == (old_rows, data.n_classes) and (derived == data.derived()).all()
    if not is_same or any(
        (merged[path].values != ours[path].values).within(classes=~derived).count() for path in merged
    ):
        wanted = {
            path: moved(cells, np.arange(old_rows), np.arange(data.n_classes), shape)
            for path, cells in stored.items()
        }
        attach.store_classes(data, hierarchy, derived, vocabulary, merged if has_labels else {}, completion)
        implied = closed(theirs["truth"].values.positives(), hierarchy).multiply(
            ~np.isin(np.arange(shape[1]), columns[own])
        )
        for path in stored_matrices(data):
            keep_implied(data, path, csr_array(implied) + wanted.get(path, csr_array(shape, dtype=bool)))
    if len(own) and not other.attrs("truth").get("listed") and data.attrs("truth").get("listed"):
        data.set_codes("truth", data.label_matrix("truth"), {"listed": False})
    attach.keep_retired(data, [(data.ids[rows[other_row]], key) for other_row, key in _by_row(lost, other)])
    _add_answers(data, other, rows, columns)
    return changes + _label_changes(data, other, ours["truth"].values, theirs["truth"].values, old_rows)


def _widened(
    data: DataFile, other: DataFile, match: ClassMatch, renames: Mapping[str, str]
) -> tuple[Hierarchy, list[str | None]]:
    """The vocabulary with the classes that only `other` has, and the name in it of each class of `match`."""
    known, theirs = data.vocabulary(), other.vocabulary()
    sources = [name for name, derived in zip(other.classes, other.derived(), strict=True) if not derived][
        : len(match.given)
    ]
    if len(known.edges):
        placed = [
            name
            for name, source in zip(match.given, sources, strict=True)
            if theirs.parents[theirs.index[source]]
        ]
        match.refuse_misspellings([*renames.values(), *placed])
    spelling = {
        name: known.names[node] if node >= 0 else f"{name} ({key})" if name in known.index else name
        for name, key, node in zip(theirs.names, theirs.keys, follow(theirs, known).tolist(), strict=True)
    }
    spelling |= {
        source: name
        for source, name, node in zip(sources, match.names, match.positions, strict=True)
        if node >= 0 or source in renames
    }
    names = [None if i in match.retired else spelling[source] for i, source in enumerate(sources)]
    new = [
        theirs.index[source]
        for source, name in zip(sources, names, strict=True)
        if name and name not in known.index
    ]
    needed = [theirs.names[node] for node in theirs.with_ancestors(new)]
    pairs = [(spelling[parent], spelling[child]) for parent, child in theirs.over(needed).pairs()]
    info = {spelling[name]: theirs.about(name) for name in needed}
    branch = Hierarchy.from_pairs([pair for pair in pairs if pair[1] not in known.index], info, info)
    return known.joined(branch), names


def _spelled(
    other: DataFile, own: NDArray[np.intp], names: list[str | None], vocabulary: Hierarchy
) -> list[str | None]:
    """Each class of `other`, derived ones too, as the vocabulary spells it."""
    spelled = [
        vocabulary.names[node] if node >= 0 else None for node in follow(other.hierarchy(), vocabulary)
    ]
    for column, name in zip(own, names, strict=True):
        spelled[column] = name
    return spelled


def _unknown_rows(data: DataFile, hierarchy: Hierarchy, older: NDArray[np.intp]) -> NDArray[np.intp]:
    """A list of labels denies the classes that it could have named. A table says nothing of other columns."""
    if data.attrs("truth").get("listed"):
        return older
    return np.where(np.arange(len(hierarchy)) < data.n_classes, older, data.n_rows)


def _their_unknown_rows(other: DataFile, hierarchy: Hierarchy) -> NDArray[np.intp]:
    is_listed = bool(other.attrs("truth").get("listed"))
    theirs = other.vocabulary() if is_listed else other.hierarchy()
    could_name = np.isin(np.arange(len(hierarchy)), follow(theirs, hierarchy)) | (
        is_listed and not other.has("hierarchy")
    )
    return np.where(could_name, 0, other.n_rows)


def _placed(given: Given, rows: NDArray[np.intp], shape: tuple[int, int], data: DataFile) -> Given:
    """Labels and truth at some rows of a longer file. The one stands in for the other, if it is missing."""
    placed: Given = {}
    is_sparse = data.holds_sparse or not stored_matrices(data)
    for path, labels in given.items():
        values, hidden = labels.values, labels.origin == HIDDEN
        if is_sparse and data.holds_sparse:
            values, hidden = values.held_as(sparse=True), hidden.held_as(sparse=True)
        placed[path] = attach.as_given(
            values.place_rows(rows, shape[0], UNKNOWN), hidden.place_rows(rows, shape[0], False)
        )
    nothing = attach.as_given(LabelMatrix.empty(shape, np.int8(UNKNOWN)))
    return {
        "labels": placed.get("labels", nothing),
        "truth": placed.get("truth", placed.get("labels", nothing)),
    }


def _merged(ours: Given, theirs: Given, is_test: NDArray[np.bool_], their_test: NDArray[np.bool_]) -> Given:
    """A positive wins, and then a negative. What is hidden or held out for testing stays so."""
    truth = LabelMatrix.cellwise(np.maximum, ours["truth"].values, theirs["truth"].values)
    offered = LabelMatrix.cellwise(
        np.maximum, theirs["labels"].values, theirs["truth"].values.fill_rows(~their_test, UNKNOWN)
    )
    visible = ours["labels"].values
    hidden: CellMatrix = (ours["labels"].origin == HIDDEN) | (
        (theirs["labels"].origin == HIDDEN) & (visible == UNKNOWN)
    )
    labels = (
        LabelMatrix.cellwise(np.maximum, visible, offered).filled(hidden, UNKNOWN).fill_rows(is_test, UNKNOWN)
    )
    return {
        "labels": attach.as_given(labels, hidden.fill_rows(is_test, False)),
        "truth": attach.as_given(truth),
    }


def _by_row(labels: list[tuple[str, str]], other: DataFile) -> list[tuple[int, str]]:
    row_of = {name: row for row, name in enumerate(other.ids)}
    return [(row_of[name], key) for name, key in [*attach.kept_retired(other), *labels] if name in row_of]


def _add_answers(data: DataFile, other: DataFile, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> None:
    """Those of `other`, for the cells that this file's own reviewers have left alone."""
    ours, theirs = Amendments.of(data), Amendments.of(other)
    theirs = theirs[columns[theirs.columns] >= 0]
    theirs = replace(
        theirs,
        rows=rows[theirs.rows],
        columns=columns[theirs.columns],
        round=theirs.round + ours.round.max(initial=0),
    )
    theirs = theirs[
        ~np.isin(theirs.rows * data.n_classes + theirs.columns, ours.rows * data.n_classes + ours.columns)
    ]
    if len(theirs):
        theirs.append_to(data)


def _label_changes(
    data: DataFile, other: DataFile, ours: LabelMatrix, theirs: LabelMatrix, old_rows: int
) -> list[Change]:
    """In the old rows: the positives gained, and those that a table denies."""
    hierarchy, ours, theirs = data.hierarchy(), ours[:old_rows], theirs[:old_rows]
    had, offered = ours.positives(), theirs.positives()
    changes = of_cells("label added", data.ids, hierarchy, (offered > had).nonzero(), f"by {other.name}")
    if not other.attrs("truth").get("listed"):
        rows, columns = (had > closed(offered, hierarchy)).nonzero()
        denied = theirs.at(rows, columns) == NEGATIVE
        changes += of_cells(
            "conflict",
            data.ids,
            hierarchy,
            (rows[denied], columns[denied]),
            f"stays, though {other.name} denies it",
        )
    return changes
