"""Grading from Python: arrays by position, and data frames by their index and column names."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, Literal, get_args, get_origin, get_type_hints

import numpy as np

from hmlc_cli.data.attach import match_hierarchy
from hmlc_cli.data.frames import by_name, column_names, is_numbering, label_codes, numbers, row_names
from hmlc_cli.data.sparse import SparseMatrix
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import repeats
from hmlc_cli.metrics import ranking
from hmlc_cli.reading.named import NamedMatrix
from hmlc_cli.reading.vocabularies.load import load_hierarchy
from hmlc_cli.workflows.scoring import report
from hmlc_cli.workflows.scoring.inputs import Files, Inputs
from hmlc_cli.workflows.scoring.naming import Side, name_both, named_columns
from hmlc_cli.workflows.scoring.settings import Settings


def ap(truth: Any, scores: Any) -> float:
    """Average precision along each row's ranking, averaged over the rows that have a positive."""
    return ranking.ap(*_paired(truth, scores))


def auprc(truth: Any, scores: Any) -> float:
    """The area under the precision-recall curve of all known cells together (micro)."""
    return ranking.auprc(*_paired(truth, scores))


def auprc_macro(truth: Any, scores: Any) -> float:
    """The area under each class's precision-recall curve, averaged over the classes that have a positive."""
    return ranking.auprc_macro(*_paired(truth, scores))


def score(
    scores: Any,
    truth: Any = None,
    hierarchy: Hierarchy | str | os.PathLike[str] | None = None,
    *,
    classes: Sequence[str] | None = None,
    train_labels: Any = None,
    **settings: Any,
) -> dict[str, Any]:
    """What `hmlc score --format json` gives, for arrays, SciPy matrices or data frames, or else for files.

    `classes` names the columns of arrays. The other keywords are the command's flags, such as
    ``metrics="ap,ndcg@5"``, ``threshold=0.3``, ``assigned=True`` or ``bootstrap=200``.
    """
    if hierarchy is not None and not isinstance(hierarchy, Hierarchy):
        hierarchy = load_hierarchy(hierarchy)
    chosen = _settings(settings)
    are_files = {
        isinstance(given, str | os.PathLike) for given in (scores, truth, train_labels) if given is not None
    }
    if are_files == {True}:
        files = Files(scores, truth, train_labels, hierarchy)
        options = replace(files.truth_options, classes=classes)
        return report.score(replace(files, prediction_options=options, truth_options=options), chosen)
    if True in are_files or truth is None:
        raise HmlcError("give scores and truth both as arrays or data frames, or both as files")

    true = _matrix(truth, _labels(truth, "the truth"), "the truth", classes)
    predicted = _matrix(scores, _scores(scores, "the scores"), "the scores", classes)
    predicted, true = _without_numbering(predicted, true), _without_numbering(true, predicted)
    for matrix in (true, predicted):
        if repeated := repeats(matrix.names or ()) or (
            true.ids != predicted.ids and repeats(matrix.ids or ())
        ):
            raise HmlcError(
                f"{listing(repeated)} is repeated in {matrix.source}, so it cannot be matched by name"
            )
    if true.ids == predicted.ids:
        true, predicted = replace(true, ids=None), replace(predicted, ids=None)
    if hierarchy is not None:
        if true.names is None and (predicted.names is None or true.shape[1] != predicted.shape[1]):
            true = replace(true, names=unnamed_classes(hierarchy, true.shape[1], true.source))
        if predicted.names is None and true.names is not None and predicted.shape[1] > len(true.names):
            with_ancestors = match_hierarchy(true.names, hierarchy).names
            fits = len(with_ancestors) == predicted.shape[1]
            predicted = replace(predicted, names=with_ancestors if fits else None)
    sides = name_both(Side(predicted), Side(true), None)
    training = None
    if train_labels is not None:
        training = _matrix(train_labels, _labels(train_labels, "train_labels"), "train_labels", classes)
        training = replace(
            training, names=named_columns(_without_numbering(training, true), sides[1]), ids=None
        )
    return report.report(Inputs(*sides, training, False, hierarchy), chosen)


def _settings(given: dict[str, Any]) -> Settings:
    known, hints = [field.name for field in fields(Settings)], get_type_hints(Settings)
    if unknown := [key for key in given if key not in known]:
        raise HmlcError(f"score has no setting {listing(unknown)}; it has {', '.join(known)}")
    for key, value in given.items():
        kinds = [kind for kind in (hints[key], *get_args(hints[key])) if get_origin(kind) is Literal]
        if kinds and isinstance(value, str) and value not in get_args(kinds[0]):
            raise HmlcError(f"{key} cannot be {value!r}; the words are {listing(get_args(kinds[0]))}")
    lists: dict[str, Any] = {
        key: [given[key]] for key in ("metrics", "exclude") if isinstance(given.get(key), str)
    }
    return Settings(**(given | lists))


def _paired(truth: Any, scores: Any) -> tuple[Any, Any]:
    in_order = by_name(scores, row_names(truth), column_names(truth), "the frame of scores")
    return _labels(truth, "the truth"), _scores(in_order, "the scores")


def _labels(values: Any, what: str) -> Any:
    if not hasattr(values, "tocsr"):
        return label_codes(values, what)
    matrix = SparseMatrix.of(values, 0)
    return matrix.with_values(label_codes(matrix.stored.data, what), 0)


def _scores(values: Any, what: str) -> Any:
    values = numbers(values, what)
    if not hasattr(values, "tocsr"):
        return values
    return SparseMatrix.of(values.astype(np.result_type(values.dtype, np.float32)), -np.inf)


def _matrix(given: Any, values: Any, source: str, classes: Sequence[str] | None) -> NamedMatrix:
    if len(values.shape) != 2 or 0 in values.shape:
        raise HmlcError(f"{source} must be a matrix of rows x classes, but the shape is {values.shape}")
    names = column_names(given)
    if classes is not None and (names is None or is_numbering(names)):
        if names is None and len(classes) < values.shape[1]:  # perhaps with their ancestors
            return NamedMatrix(values, source, oriented=True)
        if len(classes) != values.shape[1]:
            raise HmlcError(
                f"`classes` has {len(classes)} names for the {values.shape[1]} columns of {source}"
            )
        names = [str(name) for name in classes]
    return NamedMatrix(values, source, row_names(given), names, oriented=True)


def _without_numbering(matrix: NamedMatrix, other: NamedMatrix) -> NamedMatrix:
    """pandas numbers an axis that nobody named. Beside other names, that is no name."""
    for axis in ("ids", "names"):
        own, theirs = getattr(matrix, axis), getattr(other, axis)
        if own and theirs and is_numbering(own) and set(own).isdisjoint(theirs):
            matrix = replace(matrix, **{axis: None})  # type: ignore[arg-type]
    return matrix


def unnamed_classes(hierarchy: Hierarchy, count: int, source: str) -> list[str]:
    """Columns with no names are all the hierarchy's classes, or else its leaves, in its order."""
    leaves = [name for name, is_leaf in zip(hierarchy.names, hierarchy.is_leaf, strict=True) if is_leaf]
    for names in (hierarchy.names, leaves):
        if len(names) == count:
            return names
    raise HmlcError(
        f"{source} has {counted(count, 'unnamed column')}, but the hierarchy has "
        f"{counted(len(hierarchy), 'class')}, {len(leaves):,} of them leaves; pass a data frame, or `classes`"
    )
