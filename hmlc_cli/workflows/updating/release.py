"""Applying a new release of the vocabulary."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from hmlc_cli.data.attach import attach_hierarchy, note_introduced
from hmlc_cli.data.closure import given_positives
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.labels import keep_implied, stored_matrices
from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.hierarchy.dag import Hierarchy, Retired
from hmlc_cli.hierarchy.matching import follow, match_classes
from hmlc_cli.matrices.csr import moves
from hmlc_cli.workflows.updating.changes import Change, called, of_cells, of_classes


def apply_release(data: DataFile, release: Hierarchy, renames: Mapping[str, str]) -> list[Change]:
    """`renames` says what became of classes in a vocabulary that has no identifiers."""
    old, before, is_later = data.vocabulary(), data.hierarchy(), data.has("hierarchy")
    stored = {path: data.label_matrix(path).positives() for path in stored_matrices(data)}
    given = [given_positives(data, path) for path in stored]
    attach_hierarchy(data, _with_departures(data, _with_renames(release, renames, old)))

    after, changes = data.hierarchy(), _class_changes(old, data.vocabulary()) if is_later else []
    note_introduced(data, [change.name for change in changes if change.kind == "new class"])
    columns = follow(before, after)
    step = moves(columns, len(after))
    moved = [c for c in np.flatnonzero(columns >= 0).tolist() if _is_replaced(before, c, after, columns[c])]
    for path, cells in zip(stored, given, strict=True):
        keep_implied(data, path, stored[path] @ step)
        was, now = cells @ before.lineage > 0, cells @ step @ after.lineage > 0
        for column in moved:
            rows, detail = cells[:, [column]].nonzero()[0], f"to {called(after, columns[column])}"
            changes += of_cells("label moved", data.ids, before, (rows, [column] * len(rows)), detail)
        changes += of_cells("no longer implied", data.ids, before, (was > cells + now @ step.T).nonzero())
        changes += of_cells("now implied", data.ids, after, (now > was @ step).nonzero())
    return list(dict.fromkeys(changes))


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
    live = {*release.keys, *(key for about in release.info.values() for key in about.former)}
    retired = old.retired | departed
    for key, about in release.retired.items():
        earlier = retired.get(key, about)
        retired[key] = Retired(earlier.title, about.consider or earlier.consider)
    retired = {key: about for key, about in retired.items() if key in departed or key not in live}
    return Hierarchy(release.names, release.edges, release.info, release.name, release.source, retired)


def _is_replaced(old: Hierarchy, node: int, new: Hierarchy, successor: int) -> bool:
    key, name = old.keys[node], new.names[successor]
    return old.names[node] != name and key != new.keys[successor] and key in new.about(name).former


def _class_changes(old: Hierarchy, new: Hierarchy) -> list[Change]:
    successors, changes = follow(old, new), []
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
                place = f"under {parents}" if parents else "to the top"
                changes.append(Change("moved", "", name, title, place))
    return changes + of_classes("new class", new, np.setdiff1d(np.arange(len(new)), successors))


def candidates(vocabulary: Hierarchy, key: str) -> str:
    """The classes that may take the place of a retired one."""
    keys = vocabulary.retired.get(key, Retired()).consider
    nodes = match_classes(keys, vocabulary).positions if keys else ()
    return "; ".join(f"consider {called(vocabulary, node)}" for node in nodes if node >= 0)
