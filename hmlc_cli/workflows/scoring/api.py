"""Grading from Python: arrays by position, and data frames by their index and column names."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.frames import (
    by_name,
    column_names,
    is_frame,
    is_numbering,
    label_codes,
    numbers,
    row_names,
)
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.fitting import fit_vocabulary
from hmlc_cli.hierarchy.matching import repeats
from hmlc_cli.matrices import NEGATIVE, LabelMatrix, ScoreMatrix
from hmlc_cli.metrics import ranking
from hmlc_cli.metrics.pair import as_scores
from hmlc_cli.reading.named import NamedMatrix
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.vocabularies.load import load_hierarchy
from hmlc_cli.settings import declared, parse
from hmlc_cli.workflows.scoring import report
from hmlc_cli.workflows.scoring.inputs import Files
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
    earlier: Any = None,
    **settings: Any,
) -> dict[str, Any]:
    """What `hmlc score --format json` gives, for arrays, SciPy matrices, data frames, files or a mixture.

    `classes` names the columns of arrays. The other keywords are the command's flags, such as
    ``metrics="ap,ndcg@5"``, ``threshold=0.3``, ``assigned=True`` or ``bootstrap=200``.
    """
    if hierarchy is not None and not isinstance(hierarchy, Hierarchy):
        hierarchy = load_hierarchy(hierarchy)
    chosen = _settings(settings)
    predicted = _given(scores, _scores, "the scores", classes)
    true, training, known = (
        _given(values, _labels, source, classes)
        for values, source in ((truth, "the truth"), (train_labels, "train_labels"), (earlier, "earlier"))
    )
    if isinstance(predicted, NamedMatrix) and isinstance(true, NamedMatrix):
        predicted, true = _named_alike(predicted, true, hierarchy)
        training = _without_numbering(training, true) if isinstance(training, NamedMatrix) else training
    files = Files(predicted, true, training, hierarchy, known, ReadOptions(classes=classes))
    return report.score(files, chosen)


def _settings(given: dict[str, Any]) -> Settings:
    given = {key: list(value) if np.ndim(value) else value for key, value in given.items()}  # an array too
    known = [field.name for field in fields(Settings)]
    if unknown := [key for key in given if key not in known]:
        raise HmlcError(f"score has no setting {listing(unknown)}; it has {', '.join(known)}")
    flags = {key: value for key, value in given.items() if key in declared(Settings)}
    return Settings(**given | parse(Settings, flags))


def _paired(truth: Any, scores: Any) -> tuple[Any, Any]:
    in_order = by_name(scores, row_names(truth), column_names(truth), "the frame of scores")
    return _labels(truth, "the truth"), _scores(in_order, "the scores")


def _labels(values: Any, what: str) -> LabelMatrix:
    if not hasattr(values, "tocsr"):
        return LabelMatrix.of(label_codes(values, what))
    matrix = LabelMatrix.of(values, NEGATIVE)
    return matrix.with_values(label_codes(matrix.stored.data, what), NEGATIVE)


def _scores(values: Any, what: str) -> ScoreMatrix:
    values = numbers(values, what)
    return as_scores(values.astype(np.result_type(values.dtype, np.float32), copy=False))


def _given(given: Any, convert: Callable[[Any, str], Any], source: str, classes: Sequence[str] | None) -> Any:
    """Numbers are a matrix of rows x classes. A file, or a frame that holds text, is read as any table is."""
    if given is None or isinstance(given, str | os.PathLike | DataFile):
        return given
    if is_frame(given) and any(isinstance(cell, str | list) for cell in given.head(1).to_numpy().ravel()):
        return given
    if len(shape := np.shape(given)) != 2 or 0 in shape:
        raise HmlcError(f"{source} must be a matrix of rows x classes, but the shape is {shape}")
    names = column_names(given)
    if repeated := repeats(names or ()):
        raise HmlcError(f"{listing(repeated)} is repeated in {source}, so it cannot be matched by name")
    has_ancestors_too = classes is not None and names is None and len(classes) < shape[1]
    if classes is not None and (names is None or is_numbering(names)) and not has_ancestors_too:
        if len(classes) != shape[1]:
            raise HmlcError(f"`classes` has {len(classes)} names for the {shape[1]} columns of {source}")
        names = [str(name) for name in classes]
    return NamedMatrix(convert(given, source), source, row_names(given), names, oriented=True)


def _named_alike(
    scores: NamedMatrix, truth: NamedMatrix, hierarchy: Hierarchy | None
) -> tuple[NamedMatrix, ...]:
    """Rows with the same ids in the same order need not be distinct. A hierarchy can name the columns."""
    scores, truth = _without_numbering(scores, truth), _without_numbering(truth, scores)
    if repeated := repeats(truth.ids or ()) or repeats(scores.ids or ()):
        if truth.ids != scores.ids:
            raise HmlcError(f"the index repeats {listing(repeated)}, so rows cannot be matched by name")
        scores, truth = replace(scores, ids=None), replace(truth, ids=None)
    if hierarchy is None:
        return scores, truth
    if truth.names is None and (scores.names is None or truth.shape[1] != scores.shape[1]):
        truth = replace(truth, names=unnamed_classes(hierarchy, truth.shape[1], truth.source))
    if scores.names is None and truth.names is not None and scores.shape[1] > len(truth.names):
        with_ancestors = fit_vocabulary(truth.names, hierarchy).hierarchy().names
        scores = replace(scores, names=with_ancestors if len(with_ancestors) == scores.shape[1] else None)
    return scores, truth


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
