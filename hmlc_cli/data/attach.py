"""Changing a data file's classes: by a hierarchy or a new release of one, by more classes, or by names."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.amendments import Amendments, given_positives
from hmlc_cli.data.codes import HIDDEN
from hmlc_cli.data.datafile import DataFile, LabelPath
from hmlc_cli.data.descendants import doubt_negatives, settle_descendants
from hmlc_cli.data.implied import has_implied_ancestors
from hmlc_cli.data.inference import Completion
from hmlc_cli.data.labels import Labels, completion_of, read_given, store_inferred, stored_matrices
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.dag import Hierarchy, check_depth
from hmlc_cli.hierarchy.fitting import fit_vocabulary, inheriting
from hmlc_cli.hierarchy.matching import follow, match_classes, move_columns, words
from hmlc_cli.matrices import NEGATIVE, POSITIVE, UNKNOWN, CellMatrix, LabelMatrix
from hmlc_cli.matrices.cell_matrix import BYTES_PER_LISTED_CELL
from hmlc_cli.resources import require_memory

log = logging.getLogger(__name__)

RETIRED = "retired_labels"  # `ids` and `classes`: the labels whose class was retired with no replacement
INTRODUCED = "hierarchy/introduced"  # `classes`, and how many `rows` the file had when a release brought each
_CLASS_LISTS = ("amendments/classes", "hierarchy/once_derived", f"{INTRODUCED}/classes")


def attach_hierarchy(
    data: DataFile,
    hierarchy: Hierarchy,
    renames: Mapping[str, str] | None = None,
    all_leaves: bool = False,
    is_settled: bool = False,
) -> None:
    """Give a data file a hierarchy, in place of any it has, and add the derived classes to its labels.

    Classes are found by key, so this also applies a new release. With `all_leaves`, or if the file has no
    classes, the leaves that it lacks are added with unknown labels. A file's first hierarchy also decides, as
    `import` does, what lies under a row's most specific labels, unless that `is_settled`.
    """
    check_depth(int(hierarchy.levels.max(initial=0)), "the hierarchy")
    old, own = data.vocabulary(), np.flatnonzero(~data.derived())
    given_names = [data.classes[column] for column in own]
    fit = fit_vocabulary(old.over(given_names), hierarchy, renames)
    whole, used = fit.vocabulary, set(fit.classes)
    spare = [name for name, leaf in zip(whole.names, whole.is_leaf, strict=True) if leaf and name not in used]
    if spare and data.n_classes and not all_leaves:
        log.info("the hierarchy has %s in no row: %s", counted(len(spare), "leaf", "leaves"), listing(spare))
        spare = []
    matched = fit.hierarchy(spare)
    successors = {old.names[i]: whole.names[node] for i, node in enumerate(follow(old, whole)) if node >= 0}
    successors |= {name: new for name, new in zip(given_names, fit.names, strict=True) if new is not None}
    whole = inheriting(whole, old, successors, data.hierarchy())
    answers = Amendments.of(data).net()
    for path in filter(data.has, _CLASS_LISTS):
        data.put(path, [successors.get(name, name) for name in data.read_strings(path)])

    is_same = fit.names == given_names and set(matched.names) == set(data.classes)
    if is_same and data.has("hierarchy") and set(matched.pairs()) == set(data.hierarchy().pairs()):
        data.put_vocabulary(whole)
        return
    positions = np.full(data.n_classes, -1)
    positions[own] = fit.positions(matched)
    derived = np.arange(len(matched)) >= len(used) + len(spare)
    given = carried_labels(data, positions, np.where(derived, 0, data.n_rows))
    if "truth" in given and not (is_settled or data.has("hierarchy") or has_implied_ancestors(data)):
        truth, answers = given["truth"].values, answers[positions[answers.columns] >= 0]
        answered = _mask(answers.rows, positions[answers.columns], truth.shape)
        doubt_negatives(given.values(), settle_descendants(truth, matched, whole, None, answered) != truth)
    lost = retired_labels(data, {int(own[i]): key for i, key in fit.retired.items()})
    doubt_candidates(given, lost, data.ids, matched)
    keep_retired(data, lost)
    completion = completion_of(data)
    data.set_classes(matched.names)
    data.set_hierarchy(matched, derived, whole)
    _store(data, given, completion)


def add_classes(
    data: DataFile, names: Iterable[str], vocabulary: Hierarchy | None = None, unknown: bool = False
) -> None:
    """Give each of these classes labels of its own. They are the file's vocabulary's, or else `vocabulary`'s.

    Such a class is negative in each row that has negatives, but `unknown` if asked, and unknown in the rows
    that are older than the class.
    """
    whole = data.vocabulary().joined(vocabulary or Hierarchy([]))
    hierarchy, derived = with_classes(data, names, whole)
    if len(hierarchy) == data.n_classes and (derived == data.derived()).all():
        return
    older = np.full(len(hierarchy), data.n_rows) if unknown else older_rows(data, hierarchy)
    given = carried_labels(data, np.arange(data.n_classes), np.where(derived, 0, older))
    store_classes(data, hierarchy, derived, whole, given, completion_of(data))


def with_classes(
    data: DataFile, names: Iterable[str], vocabulary: Hierarchy
) -> tuple[Hierarchy, NDArray[np.bool_]]:
    """The file's classes, then these and their ancestors; and which of all those are derived."""
    names = list(names)
    vocabulary = vocabulary.over([*vocabulary.names, *names])
    ancestors = vocabulary.with_ancestors(vocabulary.index[name] for name in names)
    hierarchy = vocabulary.over([*data.classes, *names, *(vocabulary.names[node] for node in ancestors)])
    derived = np.pad(data.derived(), (0, len(hierarchy) - data.n_classes), constant_values=True)
    derived[[hierarchy.index[name] for name in names]] = False
    return hierarchy, derived


def note_introduced(data: DataFile, names: Sequence[str]) -> None:
    """Record that nobody could have given these classes to the rows that the file has now."""
    if names:
        counts = _introduced(data) | dict.fromkeys(names, data.n_rows)
        data.put(f"{INTRODUCED}/classes", list(counts))
        data.put(f"{INTRODUCED}/rows", np.array(list(counts.values()), np.int64))


def _introduced(data: DataFile) -> dict[str, int]:
    if not data.has(INTRODUCED):
        return {}
    return dict(zip(data.read_strings(f"{INTRODUCED}/classes"), data.read(f"{INTRODUCED}/rows"), strict=True))


def older_rows(data: DataFile, hierarchy: Hierarchy) -> NDArray[np.intp]:
    """For each class, how many of the file's rows were labelled before the vocabulary had it."""
    counts = _introduced(data)
    return np.array([counts.get(name, 0) for name in hierarchy.names], np.intp)


def carried_labels(
    data: DataFile, positions: NDArray[np.intp], unknown_rows: NDArray[np.integer]
) -> dict[LabelPath, Labels]:
    """The file's given labels, with each class at its position among others.

    Where several meet, a positive wins, then a hidden label, then a negative. A class to which none comes is
    negative, except in as many first rows as `unknown_rows` says, and in rows with unknowns but no negative.
    """
    own, carried = ~data.derived(), dict[LabelPath, Labels]()
    positions = np.where(own, positions, -1)
    for path in stored_matrices(data):
        if carried and _truth_is_labels(data):  # which halves the time and the memory
            carried[path] = replace(carried["labels"])
            continue
        given = read_given(data, path)
        values = _moved_labels(given.values, own, positions, unknown_rows)
        carried[path] = Labels.given(values)
        if (hidden := given.origin == HIDDEN).count():
            hidden = move_columns(hidden, positions, len(unknown_rows)) & (values != POSITIVE)
            carried[path] = Labels.given(values.filled(hidden, UNKNOWN), hidden)
    return carried


def _truth_is_labels(data: DataFile) -> bool:
    is_equal = not (data.label_matrix() != data.label_matrix("truth")).count()
    return is_equal and completion_of(data) == "none" and not (data.origin_matrix() == HIDDEN).count()


def _moved_labels(
    labels: LabelMatrix,
    own: NDArray[np.bool_],
    positions: NDArray[np.intp],
    unknown_rows: NDArray[np.integer],
) -> LabelMatrix:
    is_new, blocks = ~np.isin(np.arange(len(unknown_rows)), positions), []
    cells = 0
    for rows, block in labels.blocks():
        block = block.take_columns(np.flatnonzero(own))
        is_open = ~(block == NEGATIVE).any_in() & ((block == UNKNOWN).any_in() | ~own.any())
        moved = move_columns(block, positions[own], len(unknown_rows), None if block.is_thin else NEGATIVE)
        for count in np.unique(unknown_rows[is_new]):
            wanted = np.where(is_open | (np.arange(rows.start, rows.stop) < count), UNKNOWN, NEGATIVE)
            lines = np.flatnonzero(wanted != (block.absent if block.is_thin else NEGATIVE))
            columns = np.flatnonzero(is_new & (unknown_rows == count))
            cells += len(lines) * len(columns) * moved.is_thin
            require_memory(BYTES_PER_LISTED_CELL * cells, f"marking {len(columns):,} new classes as unknown")
            moved = moved.with_cells(
                lines.repeat(len(columns)), np.tile(columns, len(lines)), wanted[lines].repeat(len(columns))
            )
        blocks.append(moved)
    return LabelMatrix.stack(blocks or [LabelMatrix.empty((0, len(unknown_rows)), np.int8(UNKNOWN))])


def store_classes(
    data: DataFile,
    hierarchy: Hierarchy,
    derived: NDArray[np.bool_],
    vocabulary: Hierarchy,
    given: Mapping[LabelPath, Labels],
    completion: Completion,
) -> None:
    """Replace the file's classes and labels. A file with no hierarchy gains one only if there are edges."""
    data.set_classes(hierarchy.names)
    if data.has("hierarchy") or len(vocabulary.edges):
        data.set_hierarchy(hierarchy, derived, vocabulary)
    else:
        data.drop("scores")
        data.put_vocabulary(vocabulary.joined(hierarchy))
    _store(data, given, completion)


def _store(data: DataFile, given: Mapping[LabelPath, Labels], completion: Completion) -> None:
    own = ~data.derived()
    for path, labels in given.items():
        hidden = (labels.origin == HIDDEN).within(classes=own)
        store_inferred(data, path, Labels.given(labels.values, hidden), completion)


def retired_labels(data: DataFile, keys: Mapping[int, str]) -> list[tuple[str, str]]:
    """The id and the key of each positive label in the columns `keys`."""
    columns, cells = np.array(list(keys), np.intp), set[tuple[int, int]]()
    for path in stored_matrices(data) if keys else ():
        cells.update(zip(*given_positives(data, path)[:, columns].nonzero(), strict=True))
    return [(data.ids[row], keys[columns[at]]) for row, at in sorted(cells)]


def doubt_candidates(
    given: Mapping[LabelPath, Labels],
    lost: Sequence[tuple[str, str]],
    ids: Sequence[str],
    hierarchy: Hierarchy,
) -> None:
    """A row that had a retired class is not known to lack the classes that may take its place."""
    if not lost:
        return
    row_of, column_of = ({key: i for i, key in enumerate(keys)} for keys in (ids, hierarchy.keys))
    cells = {
        (row_of[row], column_of[other])
        for row, key in lost
        for other in hierarchy.retired[key].consider
        if other in column_of
    }
    rows, columns = np.array(sorted(cells), np.intp).reshape(-1, 2).T
    doubt_negatives(given.values(), _mask(rows, columns, (len(ids), len(hierarchy))))


def _mask(rows: NDArray[np.intp], columns: NDArray[np.intp], shape: tuple[int, int]) -> CellMatrix:
    return CellMatrix.from_cells(rows, columns, np.ones(len(rows), bool), shape, False)


def kept_retired(data: DataFile) -> list[tuple[str, str]]:
    if not data.has(RETIRED):
        return []
    return list(
        zip(data.read_strings(f"{RETIRED}/ids"), data.read_strings(f"{RETIRED}/classes"), strict=True)
    )


def keep_retired(data: DataFile, labels: Sequence[tuple[str, str]]) -> None:
    earlier = kept_retired(data)
    everything = list(dict.fromkeys([*earlier, *labels]))
    if new := everything[len(earlier) :]:
        log.info(
            "%s of retired classes with no replacement, kept apart in /%s: %s",
            *(counted(len(new), "label"), RETIRED, listing(dict.fromkeys(key for _, key in new))),
        )
        data.put(f"{RETIRED}/ids", [row for row, _ in everything])
        data.put(f"{RETIRED}/classes", [key for _, key in everything])


def name_classes(data: DataFile, titles: Mapping[str, str], renames: Mapping[str, str] | None = None) -> None:
    """Say what people call each code. The file's classes may be spelled by either."""
    vocabulary = data.vocabulary()
    match = match_classes(Hierarchy([]).titled(titles), vocabulary, "--class-names", data.name, renames)
    is_own = np.isin(np.arange(len(vocabulary)), [vocabulary.index[name] for name in data.classes])
    nameless = match.lacking(is_own)
    if data.classes and len(nameless) == data.n_classes:
        raise HmlcError(
            f"--class-names has {listing(titles, 3)}, but the classes are {listing(data.classes, 3)}; "
            "give a table with the classes in its first column and their names in its second"
        )
    if nameless:
        log.info("--class-names lacks %s: %s", counted(len(nameless), "class"), listing(nameless))
    vocabulary = vocabulary.titled(dict(zip(match.names, titles.values(), strict=True)))
    coded = {
        name: replace(vocabulary.about(name), code=code)
        for code, name in zip(match.given, match.names, strict=True)
        if name != code
        and name == titles.get(code)
        and not vocabulary.about(name).code
        and words(name) != words(code)
    }
    data.put_vocabulary(vocabulary.with_info(coded))
