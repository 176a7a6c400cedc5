"""Applying a new release of the vocabulary."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.data.attach import INTRODUCED, attach_hierarchy, given_positives
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.labels import stored_matrices
from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.hierarchy.dag import Hierarchy, Retired
from hmlc_cli.hierarchy.matching import follow, match_classes
from hmlc_cli.workflows.updating.changes import Change, called, of_cells
from hmlc_cli.workflows.updating.positives import closed, keep_implied, moved


def apply_release(data: DataFile, release: Hierarchy, renames: Mapping[str, str]) -> list[Change]:
    """`renames` says what became of classes in a vocabulary that has no identifiers."""
    old, before, is_later = data.vocabulary(), data.hierarchy(), data.has("hierarchy")
    stored = {path: data.label_matrix(path).positives() for path in stored_matrices(data)}
    given = [given_positives(data, path) for path in stored]

    release = _with_departures(data, _with_renames(release, renames, old))
    attach_hierarchy(data, release)
    new, after = data.vocabulary(), data.hierarchy()
    successors = follow(old, new)
    places = successors[[old.index[name] for name in before.names]]
    columns = np.array(
        [after.index.get(new.names[node], -1) if node >= 0 else -1 for node in places], np.intp
    )
    rows, shape = np.arange(data.n_rows), (data.n_rows, data.n_classes)
    for path, positives in stored.items():
        keep_implied(data, path, moved(positives, rows, columns, shape))

    changes = _class_changes(old, new, successors) if is_later else []
    _note_introduced(data, [change.name for change in changes if change.kind == "new class"])
    for cells in given:
        changes += _label_changes(data.ids, cells, before, after, columns)
    return list(dict.fromkeys(changes))


def _label_changes(
    ids: list[str], given: csr_array, before: Hierarchy, after: Hierarchy, columns: NDArray[np.intp]
) -> list[Change]:
    """`columns` has the place `after` the release of each class `before` it."""
    changes = []
    for old in (old for old, new in enumerate(columns) if new >= 0 and _is_replaced(before, old, after, new)):
        cells = given[:, [old]].nonzero()[0]
        detail = f"to {called(after, columns[old])}"
        changes += of_cells("label moved", ids, before, (cells, [old] * len(cells)), detail)
    kept = np.flatnonzero(columns >= 0)
    step = csr_array((np.ones(len(kept), bool), (kept, columns[kept])), (len(before), len(after)))
    was, now = closed(given, before), closed(given @ step, after)
    changes += of_cells("no longer implied", ids, before, (was > given + now @ step.T).nonzero())
    return changes + of_cells("now implied", ids, after, (now > was @ step).nonzero())


def _with_renames(release: Hierarchy, renames: Mapping[str, str], old: Hierarchy) -> Hierarchy:
    """The release, saying for itself which class replaces each renamed one. OLD=OLD keeps a class."""
    ours = {name: successor for name, successor in renames.items() if name in old.index}
    release = release.over([*release.names, *(name for name in ours if ours[name] == name)])
    match = match_classes(list(ours.values()), release, "--rename", "the new release")
    if match.extra:
        raise HmlcError(match.message())
    for name, successor in zip(ours, match.names, strict=True):
        if name != successor:
            about, key = release.about(successor), old.keys[old.index[name]]
            former = tuple(dict.fromkeys([*about.former, key, name]))
            release = release.with_info({successor: replace(about, former=former)})
    return release


def _with_departures(data: DataFile, release: Hierarchy) -> Hierarchy:
    """The release, in which each class that it has dropped in silence is retired in favour of its parents."""
    old = data.vocabulary()
    own = old.over([data.classes[column] for column in np.flatnonzero(~data.derived())])
    match, successors = match_classes(own, release, data.name, "the new release"), follow(old, release)
    was_placed = ~(old.is_root & old.is_leaf) | [bool(old.about(name).code) for name in old.names]
    match.refuse_misspellings(
        [name for name in own.names if old.about(name).code or not was_placed[old.index[name]]]
    )
    lacking = [name for name in match.extra if was_placed[old.index[name]]]
    if 2 * len(lacking) > len(own) + len(match.retired):
        raise HmlcError(
            f"the new release lacks most classes of {data.name}: {listing(lacking)}\n"
            "is it the same vocabulary? To attach another, give it to hmlc complete-labels --hierarchy"
        )
    matched = own.index.keys() - match.extra
    departed = {
        old.keys[node]: Retired(old.titles[node], tuple(old.keys[parent] for parent in old.parents[node]))
        for node in np.flatnonzero((successors < 0) & was_placed)
        if old.names[node] not in matched
    }
    retired = old.retired | departed
    for key, about in release.retired.items():
        earlier = retired.get(key, about)
        retired[key] = Retired(earlier.title, about.consider or earlier.consider)
    revived = follow(Hierarchy(list(retired)), release) >= 0
    retired = {
        key: about
        for (key, about), is_back in zip(retired.items(), revived, strict=True)
        if not is_back or key in departed
    }
    return Hierarchy(release.names, release.edges, release.info, release.name, release.source, retired)


def _is_replaced(old: Hierarchy, node: int, new: Hierarchy, successor: int) -> bool:
    return old.keys[node] != new.keys[successor] and old.keys[node] in new.about(new.names[successor]).former


def _class_changes(old: Hierarchy, new: Hierarchy, successors: NDArray[np.intp]) -> list[Change]:
    changes = []
    for node, successor in enumerate(successors.tolist()):
        name, title = old.names[node], old.titles[node]
        if successor < 0:
            changes.append(Change("retired", "", name, title, candidates(new, old.keys[node])))
        elif _is_replaced(old, node, new, successor):
            changes.append(Change("merged", "", name, title, f"into {called(new, successor)}"))
        else:
            if title != new.titles[successor]:
                changes.append(Change("renamed", "", name, title, f"to {new.titles[successor]}"))
            if set(successors[old.parents[node]].tolist()) != set(new.parents[successor]):
                parents = "; ".join(called(new, parent) for parent in new.parents[successor])
                changes.append(
                    Change("moved", "", name, title, f"under {parents}" if parents else "to the top")
                )
    unclaimed = np.setdiff1d(np.arange(len(new)), successors)
    return changes + [Change("new class", "", new.names[node], new.titles[node]) for node in unclaimed]


def candidates(vocabulary: Hierarchy, key: str) -> str:
    """The classes that may take the place of a retired one."""
    keys = vocabulary.retired.get(key, Retired()).consider
    nodes = match_classes(keys, vocabulary).positions if keys else ()
    return "; ".join(f"consider {called(vocabulary, node)}" for node in nodes if node >= 0)


def _note_introduced(data: DataFile, names: list[str]) -> None:
    """Nobody could have given these classes to the rows that the file has now."""
    if not names:
        return
    earlier = data.read_strings(f"{INTRODUCED}/classes") if data.has(INTRODUCED) else []
    rows = data.read(f"{INTRODUCED}/rows").tolist() if earlier else []
    data.put(f"{INTRODUCED}/classes", earlier + names)
    data.put(f"{INTRODUCED}/rows", np.array(rows + [data.n_rows] * len(names), np.int64))
