"""Fitting a hierarchy to the classes of a data set."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import GIVEN, HIDDEN, UNKNOWN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.labels import Labels, completion_of, origin_of, read_given, store_inferred, stored_matrices
from hmlc_cli.data.regions import equal, within
from hmlc_cli.data.sparse import Matrix, cellwise, take_columns
from hmlc_cli.errors import counted, listing
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.fitting import fit_vocabulary
from hmlc_cli.hierarchy.matching import match_classes

log = logging.getLogger(__name__)


def match_hierarchy(
    classes: Sequence[str], hierarchy: Hierarchy, renames: Mapping[str, str] | None = None
) -> Hierarchy:
    return fit_vocabulary(classes, hierarchy, renames).hierarchy()


def refuse_misspellings(lacking: Sequence[str], spare: Sequence[str]) -> None:
    match_classes(lacking, spare, "the labels").refuse_misspellings()


def attach_hierarchy(
    data: DataFile, hierarchy: Hierarchy, renames: Mapping[str, str] | None = None, all_leaves: bool = False
) -> None:
    """Give a data file a hierarchy, in place of any it has, and add the derived classes to its labels.

    With `all_leaves`, or if the file has no classes, leaves that it lacks are added with unknown labels.
    """
    kept = np.flatnonzero(~data.derived())
    fit = fit_vocabulary(data.hierarchy().among(kept), hierarchy, renames)
    whole, used = fit.vocabulary, set(fit.classes)
    spare = [name for name, leaf in zip(whole.names, whole.is_leaf, strict=True) if leaf and name not in used]
    if spare and not (all_leaves or not data.n_classes):
        log.info(
            "left out %s of the hierarchy with no labels: %s",
            counted(len(spare), "leaf", "leaves"),
            listing(spare),
        )
        spare = []
    matched = fit.hierarchy(spare)
    same_classes = fit.names == [data.classes[i] for i in kept] and set(matched.names) == set(data.classes)
    if same_classes and data.has("hierarchy") and sorted(matched.pairs()) == sorted(data.hierarchy().pairs()):
        data.describe_hierarchy(matched, whole)
        return
    completion = completion_of(data)
    given = {matrix: read_given(data, matrix) for matrix in stored_matrices(data)}
    derived = np.arange(len(matched)) >= len(used) + len(spare)
    columns, synonyms = np.full(len(matched), -1), {}
    for column, node in zip(kept.tolist(), fit.positions(matched).tolist(), strict=True):
        if node >= 0 and columns[node] >= 0:
            synonyms[column] = int(columns[node])
        elif node >= 0:
            columns[node] = column
    data.set_classes(matched.names)
    data.set_hierarchy(matched, derived, whole)
    for matrix, labels in given.items():
        merged = _merged(labels, columns, synonyms)
        origin = origin_of(within(equal(merged.origin, HIDDEN), classes=~derived))
        store_inferred(data, matrix, Labels(merged.values, origin), completion)


def add_unlisted(data: DataFile, other: Hierarchy) -> None:
    """Add the classes of `other` that sparse labels lack. Each is what its row's unlisted classes are."""
    ours = data.hierarchy(described=True)
    if not (new := [name for name in other.names if name not in ours.index]):
        return
    log.info("added %s that no row of %s lists", counted(len(new), "class"), data.name)
    pairs = ours.pairs() + [pair for pair in other.pairs() if pair[1] not in ours.index]
    both = Hierarchy.from_pairs(pairs, ours.names + new, ours.info)
    completion, derived = completion_of(data), np.pad(data.derived(), (0, len(new)))
    columns = np.pad(np.arange(len(ours)), (0, len(new)), constant_values=-1)
    given = {matrix: read_given(data, matrix) for matrix in stored_matrices(data)}
    absent = {matrix: data.read(f"{matrix}/absent")[:, None] for matrix in given}
    data.set_classes(both.names)
    if pairs or data.has("hierarchy"):
        data.set_hierarchy(both, derived)
    for matrix, labels in given.items():
        values = take_columns(labels.values, columns, absent[matrix])
        store_inferred(data, matrix, Labels(values, take_columns(labels.origin, columns, GIVEN)), completion)


def _merged(labels: Labels, columns: NDArray[np.intp], synonyms: Mapping[int, int]) -> Labels:
    """Some columns. Among a column and its synonyms a positive wins, then a hidden label, then a negative."""

    def taken(some: NDArray[np.intp]) -> Labels:
        return Labels(take_columns(labels.values, some, UNKNOWN), take_columns(labels.origin, some, GIVEN))

    def strength(part: Labels) -> Matrix:
        return cellwise(
            lambda label, why: np.where(why == HIDDEN, np.int8(1), 2 * label), part.values, part.origin
        )

    result, waiting = taken(columns), dict(synonyms)
    while waiting:
        turn = {into: column for column, into in waiting.items()}
        waiting = {column: into for column, into in waiting.items() if turn[into] != column}
        other = taken(np.array([turn.get(column, column) for column in columns.tolist()]))
        better = cellwise(np.greater, strength(other), strength(result))
        result = Labels(
            cellwise(np.where, better, other.values, result.values),
            cellwise(np.where, better, other.origin, result.origin),
        )
    return result
