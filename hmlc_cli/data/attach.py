"""Changing a data file's classes: by a hierarchy or a new release of one, by more classes, or by names."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.amendments import Amendments
from hmlc_cli.data.closure import given_positives, has_implied_ancestors
from hmlc_cli.data.datafile import DataFile, LabelPath
from hmlc_cli.data.descendants import Meaning, unsaid_cells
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
# The classes that a release brought, and how many rows the file had then.
INTRODUCED = ("hierarchy/introduced/classes", "hierarchy/introduced/rows")
_CLASS_LISTS = ("amendments/classes", "hierarchy/once_derived", INTRODUCED[0])

Given = dict[LabelPath, Labels]


def attach_hierarchy(
    data: DataFile,
    hierarchy: Hierarchy,
    renames: Mapping[str, str] | None = None,
    all_leaves: bool = False,
    descendants: Meaning | None = None,
    written: CellMatrix | None = None,
) -> None:
    """Give a data file a hierarchy, in place of any it has, and add the derived classes to its labels.

    Classes are found by key, so this also applies a new release. With `all_leaves`, or if the file has no
    classes, the leaves that it lacks are added with unknown labels. What lies under a row's most specific
    labels is as `descendants` says, or else as a file's first hierarchy suggests. The `written` cells, or
    else those that reviewers answered, stay as they are.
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
    given = carried_labels(data, positions, derived, data.n_rows)
    is_first = not (data.has("hierarchy") or has_implied_ancestors(data))
    may_settle = "truth" in given and (descendants or is_first)
    unsaid = unsaid_cells(given["truth"].values, matched, whole, descendants) if may_settle else None
    if unsaid is not None:
        if written is None:
            written = CellMatrix.marking(answers.rows, answers.columns, (data.n_rows, data.n_classes))
        doubt(given, unsaid & ~move_columns(written, positions, len(matched), False))
    keep_retired(data, retire(data, {int(own[i]): key for i, key in fit.retired.items()}, given, matched))
    store_classes(data, matched, derived, whole, given, is_attached=True)


def add_classes(
    data: DataFile, names: Iterable[str], vocabulary: Hierarchy | None = None, unknown: bool = False
) -> None:
    """Give each of these classes labels of its own. They are the file's vocabulary's, or else `vocabulary`'s.

    Such a class is negative in each row that has negatives, but `unknown` if asked, and unknown in the rows
    that are older than the class.
    """
    whole = data.vocabulary().joined(vocabulary or Hierarchy([]))
    hierarchy, derived = with_classes(data, list(names), whole)
    if not np.array_equal(derived, data.derived()):
        older = data.n_rows if unknown else older_rows(data, hierarchy)
        given = carried_labels(data, np.arange(data.n_classes), derived, older)
        store_classes(data, hierarchy, derived, whole, given)


def with_classes(data: DataFile, names: list[str], vocabulary: Hierarchy) -> tuple[Hierarchy, NDArray]:
    """The file's classes, then these and their ancestors; and which of all those are derived."""
    hierarchy = vocabulary.down_to(names, first=data.classes)
    derived = np.pad(data.derived(), (0, len(hierarchy) - data.n_classes), constant_values=True)
    derived[[hierarchy.index[name] for name in names]] = False
    return hierarchy, derived


def note_introduced(data: DataFile, names: Sequence[str]) -> None:
    """Record that nobody could have given these classes to the rows that the file has now."""
    if names:
        counts = dict(data.read_pairs(*INTRODUCED)) | dict.fromkeys(names, data.n_rows)
        data.put(INTRODUCED[0], list(counts))
        data.put(INTRODUCED[1], np.array(list(counts.values()), np.int64))


def older_rows(data: DataFile, hierarchy: Hierarchy) -> NDArray[np.intp]:
    """For each class, how many of the file's rows were labelled before the vocabulary had it."""
    counts = dict(data.read_pairs(*INTRODUCED))
    return np.array([int(counts.get(name, 0)) for name in hierarchy.names], np.intp)


def carried_labels(
    data: DataFile, positions: NDArray[np.intp], derived: NDArray[np.bool_], older: NDArray[np.intp] | int
) -> Given:
    """The file's given labels, with each class at its position among others, of which some are `derived`.

    Where several meet, a positive wins, then a hidden label, then a negative. A class to which none comes is
    negative, except in its count of `older` rows, and in rows with unknowns but no negative.
    """
    own, carried = ~data.derived(), Given()
    positions = np.where(own, positions, -1)
    is_new = ~derived & ~np.isin(np.arange(len(derived)), positions)

    def moved(labels: LabelMatrix, rows: NDArray[np.intp]) -> LabelMatrix:
        is_open = ~(labels == NEGATIVE).any_in(own) & ((labels == UNKNOWN).any_in(own) | ~own.any())
        labels = move_columns(labels, positions, len(derived), None if labels.is_thin else UNKNOWN)
        for count in np.unique(np.where(is_new, older, 0)[is_new]):
            is_unknown, classes = is_open | (rows < count), is_new & (older == count)
            for some, label in ((is_unknown, UNKNOWN), (~is_unknown, NEGATIVE)):
                labels = labels.filled((labels != label).within(some, classes, exact=True), label)
        return labels

    for path in stored_matrices(data):
        given, blocks, listed = read_given(data, path), [], 0
        for rows, block in given.values.blocks() if data.n_rows else [(slice(0, 0), given.values)]:
            blocks.append(moved(block, np.arange(rows.start, rows.stop)))
            listed += blocks[-1].held_cells if block.is_thin else 0
            require_memory(BYTES_PER_LISTED_CELL * listed, f"adding {counted(is_new.sum(), 'class')}")
        values = LabelMatrix.stack(blocks)
        carried[path] = Labels(values)
        if given.hidden.count():
            carried[path].hide(move_columns(given.hidden, positions, len(derived)) & (values != POSITIVE))
    return carried


def store_classes(
    data: DataFile,
    hierarchy: Hierarchy,
    derived: NDArray[np.bool_],
    vocabulary: Hierarchy,
    given: Given,
    is_attached: bool = False,
) -> None:
    """Replace the file's classes and labels. It gains a hierarchy if one `is_attached` or has edges."""
    completion = completion_of(data)
    data.set_classes(hierarchy.names)
    if is_attached or data.has("hierarchy") or len(vocabulary.edges):
        data.set_hierarchy(hierarchy, derived, vocabulary)
    else:
        data.drop("scores")
        data.put_vocabulary(vocabulary.joined(hierarchy))
    for path, labels in given.items():
        store_inferred(data, path, Labels(labels.values, labels.hidden.within(classes=~derived)), completion)


def doubt(given: Given, cells: CellMatrix) -> None:
    """Make the negatives among some cells unknown."""
    if cells.count():
        for labels in given.values():
            labels.values = labels.values.filled(cells & (labels.values == NEGATIVE), UNKNOWN)


def retire(data: DataFile, keys: Mapping[int, str], given: Given, later: Hierarchy) -> list[tuple[str, str]]:
    """The id and the key of each positive label in the columns `keys`.

    In `given`, such a row is then not known to lack the classes of `later` that may take its place.
    """
    if not keys or not given:
        return []
    lost: Any = sum(given_positives(data, path)[:, list(keys)] for path in stored_matrices(data))
    column_of, retired = {key: column for column, key in enumerate(later.keys)}, list(keys.values())
    cells = [(row, retired[at]) for row, at in sorted(zip(*lost.nonzero(), strict=True))]
    doubted = {
        (row, column_of[k]) for row, key in cells for k in later.retired[key].consider if k in column_of
    }
    rows, columns = np.array(list(doubted), np.intp).reshape(-1, 2).T
    doubt(given, CellMatrix.marking(rows, columns, (data.n_rows, len(later))))
    return [(data.ids[row], key) for row, key in cells]


def kept_retired(data: DataFile) -> list[tuple[str, str]]:
    return data.read_pairs(f"{RETIRED}/ids", f"{RETIRED}/classes")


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
