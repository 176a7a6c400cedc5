"""Taking in another data file's rows, labels, classes and answers."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data import attach
from hmlc_cli.data.amendments import Amendments
from hmlc_cli.data.attach import Given
from hmlc_cli.data.codes import TEST
from hmlc_cli.data.container import Kind
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.descendants import customary_meaning, unsaid_cells
from hmlc_cli.data.labels import Labels, completion_of, keep_implied, keep_truth, stored_matrices
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import follow, match_classes
from hmlc_cli.matrices import NEGATIVE, UNKNOWN, LabelMatrix
from hmlc_cli.workflows.updating.changes import Change, of_cells, of_classes
from hmlc_cli.workflows.updating.rows import take_rows


def add_file(data: DataFile, other: DataFile, renames: Mapping[str, str], deny_new: bool) -> list[Change]:
    """A class that the old rows could not have had is unknown in them, or with `deny_new` negative."""
    known, old_rows = data.vocabulary(), data.n_rows
    rows, changes = take_rows(data, other)
    if not stored_matrices(other):
        return changes
    if not data.has("labels"):
        nothing = LabelMatrix.empty((data.n_rows, data.n_classes), np.int8(UNKNOWN))
        attrs = {"completion": completion_of(data if data.has("truth") else other)}
        data.set_codes("labels", nothing.held_as(data.holds_sparse or other.holds_sparse), attrs)
    keep_truth(data)
    vocabulary, names, retired = _widened(data, other, renames)
    given_names = [name for name, is_derived in zip(names, other.derived(), strict=True) if not is_derived]
    hierarchy, derived = attach.with_classes(data, list(filter(None, given_names)), vocabulary)
    columns = np.array([hierarchy.index.get(name or "", -1) for name in names], np.intp)
    new = [node for node, name in enumerate(hierarchy.names) if name not in known.index]
    changes += of_classes("new class", hierarchy, new)

    older = 0 if deny_new else _unknown_rows(data, hierarchy)
    ours = attach.carried_labels(data, np.arange(data.n_classes), derived, older)
    is_open_list = _is_list(other) and not other.has("hierarchy")  # which could have named any class
    older = 0 if is_open_list else _unknown_rows(other, hierarchy)
    theirs = attach.carried_labels(other, columns, derived, older)
    if "truth" in theirs and len(vocabulary.edges):
        _doubt_unsaid(data, other, ours, theirs, hierarchy, vocabulary)
    lost = attach.retire(other, retired, theirs, hierarchy)
    offered = _placed((theirs.get("truth") or theirs["labels"]).values, rows, data, UNKNOWN)
    changes += _label_changes(data, other, hierarchy, ours["truth"].values[:old_rows], offered[:old_rows])
    merged = _merged(data, ours, theirs.get("labels"), offered, rows, other.split())
    is_changed = ((merged[path].values != ours[path].values).any_in(~derived).any() for path in merged)
    if not np.array_equal(derived, data.derived()) or any(is_changed):
        stored = {path: data.label_matrix(path).positives() for path in merged}
        attach.store_classes(data, hierarchy, derived, vocabulary, merged)
        is_unsaid = ~np.isin(np.arange(len(hierarchy)), columns[~other.derived()])
        implied = (offered.positives() @ hierarchy.lineage > 0).multiply(is_unsaid).tocsr()
        for path, earlier in stored.items():
            earlier.resize(implied.shape)
            keep_implied(data, path, implied + earlier)
    if _is_list(data) and given_names and not _is_list(other):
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
    edges = [(parent, child) for parent, child in pairs if parent and child and child in new]
    return known.joined(Hierarchy.from_pairs(edges, new, new)), names, match.retired


def _is_list(file: DataFile) -> bool:
    return bool(file.attrs("truth").get("listed"))


def _unknown_rows(file: DataFile, hierarchy: Hierarchy) -> NDArray[np.intp]:
    """A list of labels denies the classes that it could have named. A table says nothing of other columns."""
    possible = follow(file.vocabulary() if _is_list(file) else file.hierarchy(), hierarchy)
    was_possible = np.isin(np.arange(len(hierarchy)), possible)
    return np.where(was_possible, attach.older_rows(file, hierarchy), file.n_rows)


def _doubt_unsaid(
    data: DataFile, other: DataFile, ours: Given, theirs: Given, hierarchy: Hierarchy, vocabulary: Hierarchy
) -> None:
    """Make the breeds unknown in a new row labelled only `dog`, if that is the custom.

    A file with a hierarchy has decided that. Any other, which may have few rows, goes by the old ones.
    """
    meaning = (customary_meaning(other) or "negative") if other.has("hierarchy") else customary_meaning(data)
    labels = LabelMatrix.stack([given["truth"].values for given in ([theirs] if meaning else [ours, theirs])])
    if (unsaid := unsaid_cells(labels, hierarchy, vocabulary, meaning)) is not None:
        attach.doubt(theirs, unsaid[len(labels) - other.n_rows :])


def _placed(matrix: Kind, rows: NDArray[np.intp], data: DataFile, fill: float) -> Kind:
    """A matrix of the other file's rows, as one of this file's."""
    return (matrix.held_as(sparse=True) if data.holds_sparse else matrix).place_rows(rows, data.n_rows, fill)


def _merged(
    data: DataFile, ours: Given, theirs: Labels | None, truth: LabelMatrix, rows: NDArray, split: NDArray
) -> Given:
    """A positive wins, and then a negative. What is hidden or held out for testing stays so.

    The other file has the labels `theirs` and the `split` at these `rows`. Its `truth` is already in place.
    """
    labels, hidden, is_test = ours["labels"].values, ours["labels"].hidden, data.split() == TEST
    if theirs is not None:
        if theirs.hidden.count():
            hidden |= _placed(theirs.hidden, rows, data, False) & (labels == UNKNOWN)
        labels = LabelMatrix.cellwise(np.maximum, labels, _placed(theirs.values, rows, data, UNKNOWN))
    held_out = truth.fill_rows(~np.isin(np.arange(data.n_rows), rows[split == TEST]), UNKNOWN)
    labels = LabelMatrix.cellwise(np.maximum, labels, held_out).filled(hidden, UNKNOWN)
    return {
        "labels": Labels(labels.fill_rows(is_test, UNKNOWN), hidden.fill_rows(is_test, False)),
        "truth": Labels(LabelMatrix.cellwise(np.maximum, ours["truth"].values, truth)),
    }


def _add_answers(data: DataFile, other: DataFile, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> None:
    """Those of `other`, for the cells that this file's own reviewers have left alone."""
    ours, theirs = Amendments.of(data), Amendments.of(other)
    rounds = theirs.round + ours.round.max(initial=0)
    theirs = replace(theirs, rows=rows[theirs.rows], columns=columns[theirs.columns], round=rounds)
    if len(theirs := except_cells_of(theirs[theirs.columns >= 0], ours)):
        theirs.append_to(data)


def except_cells_of(answers: Amendments, others: Amendments) -> Amendments:
    """Those whose cells are not among the others'."""
    cells, taken = (some.rows.astype(np.int64) << 32 | some.columns for some in (answers, others))
    return answers[~np.isin(cells, taken)]


def _label_changes(
    data: DataFile, other: DataFile, hierarchy: Hierarchy, ours: LabelMatrix, theirs: LabelMatrix
) -> list[Change]:
    """In the old rows: the positives gained, and those that a table denies."""
    had, offered = ours.positives(), theirs.positives()
    changes = of_cells("label added", data.ids, hierarchy, (offered > had).nonzero(), f"by {other.name}")
    if _is_list(other):
        return changes
    rows, columns = (had > (offered @ hierarchy.lineage > 0)).nonzero()
    denied, detail = theirs.at(rows, columns) == NEGATIVE, f"stays, though {other.name} denies it"
    return changes + of_cells("conflict", data.ids, hierarchy, (rows[denied], columns[denied]), detail)
