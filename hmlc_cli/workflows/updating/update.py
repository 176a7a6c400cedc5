"""`hmlc update`, for the command line and for Python."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from typing import Literal

import numpy as np

from hmlc_cli.data import attach
from hmlc_cli.data.amendments import Amendments, apply_answers
from hmlc_cli.data.closure import closed_upward
from hmlc_cli.data.codes import HIDDEN, TEST
from hmlc_cli.data.datafile import DataFile, LabelPath
from hmlc_cli.data.labels import stored_matrices
from hmlc_cli.errors import HmlcError, UsageError, check_choice, listing
from hmlc_cli.files import StrPath
from hmlc_cli.hierarchy.dag import Hierarchy, Retired
from hmlc_cli.hierarchy.matching import follow
from hmlc_cli.matrices import POSITIVE
from hmlc_cli.reading.vocabularies.load import load_hierarchy
from hmlc_cli.workflows.updating.adding import add_file, except_cells_of
from hmlc_cli.workflows.updating.changes import Change, called, of_cells, summary, write_changes
from hmlc_cli.workflows.updating.release import apply_release, candidates

log = logging.getLogger(__name__)

NewClasses = Literal["unknown", "negative"]


def update(
    data: DataFile | StrPath,
    add: DataFile | StrPath | Iterable[DataFile | StrPath] = (),
    hierarchy: Hierarchy | StrPath | None = None,
    changes: StrPath | None = None,
    rename: Mapping[str, str] | None = None,
    new_classes: NewClasses = "unknown",
) -> DataFile:
    """Apply a new release of the vocabulary, and `add` other data files. `changes` gets a table of it all.

    Returns the data, changed in memory only.
    """
    check_choice("new_classes", new_classes, NewClasses)
    data, renames = data if isinstance(data, DataFile) else DataFile.open(data), rename or {}
    others = [add] if isinstance(add, DataFile | str | PathLike) else list(add)
    if hierarchy is None and not others:
        raise UsageError("nothing to update with; give --add FILE, --hierarchy FILE or both")
    files = [file if isinstance(file, DataFile) else DataFile.open(file) for file in others]
    renamable = {name for file in files for name in file.classes}
    renamable.update(() if hierarchy is None else data.vocabulary().names)
    if absent := [name for name in renames if name not in renamable]:
        raise HmlcError(f"--rename: no class to update is called {listing(absent)}; check its spelling")

    set_aside, classes = set(attach.kept_retired(data)), data.hierarchy()
    not_in_truth = _overturned(data, "truth")
    made = []
    if hierarchy is not None:
        release = hierarchy if isinstance(hierarchy, Hierarchy) else load_hierarchy(hierarchy)
        made += apply_release(data, release, renames)
    for other in files:
        if other.has("hierarchy") and not data.has("hierarchy"):  # it places the old classes too
            made += apply_release(data, other.vocabulary(), {})
        made += add_file(data, other, renames, new_classes == "negative")
    made += _restore_retired(data) + _not_carried(data, set_aside)
    not_in_truth = replace(not_in_truth, columns=follow(classes, data.hierarchy())[not_in_truth.columns])
    conflicts = _uphold_answers(data, not_in_truth)
    refused = {(change.row, change.name) for change in conflicts}
    made = [c for c in made if c.kind != "label added" or (c.row, c.name) not in refused] + conflicts
    log.info("%s", summary(made))
    if changes is not None:
        write_changes(made, changes)
    return data


def _restore_retired(data: DataFile) -> list[Change]:
    """Give back the labels that were kept apart, where the vocabulary now has a class for them."""
    vocabulary, kept = data.vocabulary(), attach.kept_retired(data)
    keys = list(dict.fromkeys(key for _, key in kept))
    heirs = dict(zip(keys, follow(Hierarchy(keys), vocabulary).tolist(), strict=True))
    back = [(row, key) for row, key in kept if heirs[key] >= 0]
    if not back:
        return []
    names = [vocabulary.names[heirs[key]] for _, key in back]
    attach.add_classes(data, dict.fromkeys(names))
    row_of = {name: row for row, name in enumerate(data.ids)}
    rows = np.array([row_of[row] for row, _ in back])
    columns = np.array([data.hierarchy().index[name] for name in names])
    for path in stored_matrices(data):
        some = (data.split()[rows] != TEST) | (path == "truth")
        some &= data.origin_matrix(path).at(rows, columns) != HIDDEN
        apply_answers(data, path, rows[some], columns[some], np.full(some.sum(), POSITIVE))
    data.drop(attach.RETIRED)
    attach.keep_retired(data, [(row, key) for row, key in kept if heirs[key] < 0])
    return [Change("label moved", row, key, "", f"to {called(vocabulary, heirs[key])}") for row, key in back]


def _not_carried(data: DataFile, earlier: set[tuple[str, str]]) -> list[Change]:
    vocabulary = data.vocabulary()
    labels = [label for label in attach.kept_retired(data) if label not in earlier]
    keys = {key for _, key in labels}
    about = {
        key: (vocabulary.retired.get(key, Retired()).title or "", candidates(vocabulary, key)) for key in keys
    }
    return [Change("label not carried", row, key, *about[key]) for row, key in labels]


def _uphold_answers(data: DataFile, not_in_truth: Amendments) -> list[Change]:
    """Put back each answer that the update has overturned. Those that were never in /truth stay out of it."""
    if not data.has("amendments"):
        return []
    answered = zip(data.read_strings("amendments/classes"), data.read("amendments/answered"), strict=True)
    dropped = {name for name, is_answer in answered if is_answer} - set(data.classes)
    attach.add_classes(data, sorted(dropped & data.vocabulary().index.keys()), unknown=True)
    changes = []
    for path in stored_matrices(data):
        answers = _overturned(data, path)
        if path == "truth":
            answers = except_cells_of(answers, not_in_truth)
        if len(answers):
            attach.add_classes(data, [data.classes[c] for c in answers.columns[answers.now == POSITIVE]])
            made = apply_answers(data, path, answers.rows, answers.columns, answers.now)
            made = made[(made.was == POSITIVE) != (made.now == POSITIVE)]
            cells, detail = (made.rows, made.columns), "a reviewer's answer stands"
            changes += of_cells("conflict", data.ids, data.hierarchy(), cells, detail)
    return list(dict.fromkeys(changes))


def _overturned(data: DataFile, path: LabelPath) -> Amendments:
    """The answers that /labels or /truth does not follow, though it shows their cells."""
    answers = Amendments.of(data).standing()
    if not len(answers) or not data.has(path):
        return answers
    labels = closed_upward(data.label_matrix(path)[answers.rows], data.hierarchy(), data.derived())
    is_shown = data.origin_matrix(path).at(answers.rows, answers.columns) != HIDDEN
    is_shown &= (data.split()[answers.rows] != TEST) | (path == "truth")
    return answers[(labels.at(np.arange(len(answers)), answers.columns) != answers.now) & is_shown]
