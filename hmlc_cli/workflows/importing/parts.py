"""The training, validation and test parts, each read and its labels paired with its features."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import TEST, TRAIN, VAL
from hmlc_cli.data.columns import Column, Columns
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.matching import match, match_classes, unmatched
from hmlc_cli.matrices import POSITIVE, UNKNOWN
from hmlc_cli.reading.named import NamedMatrix, orient
from hmlc_cli.reading.opening import Spec
from hmlc_cli.reading.options import Meaning, ReadOptions
from hmlc_cli.reading.read import read_dataset, read_features, read_labels

log = logging.getLogger(__name__)

_AGREEMENT = 0.95  # a feature that is named after a class, and agrees so often with it, is its labels


class Files(NamedTuple):
    """The files of one split: a `table` of both features and labels, or either apart."""

    table: Spec | None = None
    features: Spec | None = None
    labels: Spec | None = None


@dataclass(frozen=True)
class Part:
    """Rows that came from the same files. At least one matrix is given; two have the same rows."""

    split: int
    labels: NamedMatrix | None
    features: NamedMatrix | None  # with any text
    absent_label: int = UNKNOWN  # of a class that its list of labels never names

    @property
    def matrices(self) -> list[NamedMatrix]:
        return [matrix for matrix in (self.labels, self.features) if matrix is not None]

    @property
    def ids(self) -> list[str] | None:
        return next((matrix.ids for matrix in self.matrices if matrix.ids is not None), None)

    def __len__(self) -> int:
        return self.matrices[0].shape[0]

    def splits(self) -> NDArray[np.uint8]:
        """Each row's split: that of the part, or for the main part what a column says."""
        for matrix in self.matrices:
            if matrix.split is not None and matrix.split.any() and self.split == TRAIN:
                log.info("%s says which rows are train, val and test", matrix.source)
                return matrix.split
        return np.full(len(self), self.split, np.uint8)


def read_parts(
    files: Sequence[Files],
    given: ReadOptions,
    test_zeros: Meaning | None,
    has_scores: bool,
    folders: NamedMatrix | None,
) -> tuple[list[Part], ReadOptions]:
    """The parts, each read in the light of those before it; and the options for any further file.

    `folders` are the labels that a folder of images gives to the training rows.
    """
    parts = []
    for split, (table, feature_file, label_file) in zip((TRAIN, VAL, TEST), files, strict=True):
        if feature_file and feature_file == label_file:  # so that no label becomes a feature
            table, feature_file, label_file = label_file, None, None
        own = replace(given, zeros=test_zeros, absent=None) if split == TEST and test_zeros else given
        options = own.for_file("labels") if feature_file or has_scores or own.only_for else own
        labels, features = read_dataset(table, options) if table else (None, None)
        labels = read_labels(label_file, options) if label_file else labels
        labels = labels or (folders if split == TRAIN else None)
        if feature_file:
            if features is not None:
                raise HmlcError(f"{features.source} has features already; give it as labels to use others")
            own = own.for_file("features") if labels or has_scores else own
            features = read_features(feature_file, replace(own, known_ids=(labels and labels.ids) or ()))
        if labels and features:
            labels, features = _paired(labels, features, options)
            features = (
                _without_labels(features, labels) if feature_file and not own.feature_columns else features
            )
        if labels or features:
            parts.append(Part(split, labels, features, options.absent_label))
        given = given.after(labels) if labels else given
        if features and features.columns and features.stated:
            given = replace(given, columns=features.columns)
    if given.text and given.label_columns and not any(part.labels for part in parts):
        raise HmlcError(f"--label-columns {given.label_columns}: no file has such a column or key")
    return parts, given


def _paired(
    labels: NamedMatrix, features: NamedMatrix, options: ReadOptions
) -> tuple[NamedMatrix, NamedMatrix]:
    """With the same rows: by id where both have ids, and else by position."""
    is_one_table = labels.oriented and labels.source == features.source
    if labels.ids == features.ids and (labels.ids or is_one_table):
        return replace(labels, oriented=True), features
    if labels.ids is None or features.ids is None:
        return _by_position(labels, features)
    labels = orient(labels, features.ids, None)
    assert labels.ids is not None
    rows = match(features.ids, labels.ids)
    if len(extra := unmatched(rows, len(labels.ids))):
        raise HmlcError(
            f"{features.source} lacks {counted(len(extra), 'row')} of {labels.source}: "
            f"{listing(labels.ids[i] for i in extra)}; add their features or remove their labels"
        )
    fill = options.empty_label if labels.listed and options.empty else UNKNOWN
    if lost := [features.ids[i] for i in np.flatnonzero(rows < 0)]:
        meaning = "all negative" if fill != UNKNOWN else "unknown" + " (see --empty)" * labels.listed
        log.info(
            "%s lacks %s of %s, whose labels are therefore %s: %s",
            *(labels.source, counted(len(lost), "row"), features.source, meaning, listing(lost)),
        )
    splits = None if labels.split is None else np.where(rows < 0, TRAIN, labels.split[rows]).astype(np.uint8)
    return replace(
        labels, values=labels.values.take_rows(rows, fill), ids=features.ids, split=splits
    ), features


def _by_position(labels: NamedMatrix, features: NamedMatrix) -> tuple[NamedMatrix, NamedMatrix]:
    def is_bare(matrix: NamedMatrix) -> bool:
        return not matrix.oriented and matrix.ids is None and matrix.names is None

    if is_bare(labels) and features.shape[0] in labels.shape:
        labels = orient(labels, features.shape[0], None)
    if not is_bare(labels) and is_bare(features) and labels.shape[0] in features.shape:
        features = orient(features, labels.shape[0], None)
    if labels.shape[0] != features.shape[0]:
        could_turn = labels.shape[1] == features.shape[1] and is_bare(features)
        raise HmlcError(
            f"{features.source} has {counted(features.shape[0], 'row')}, but {labels.source} has "
            f"{labels.shape[0]:,}; give both the same rows, or ids to match by"
            + (" (if their instances are columns, pass --orientation columns)" if could_turn else "")
        )
    if labels.ids is not None or features.ids is not None:
        unnamed = labels if labels.ids is None else features
        log.info("%s has no ids, so its rows are matched by position", unnamed.source)
    return labels, features


def _without_labels(features: NamedMatrix, labels: NamedMatrix) -> NamedMatrix:
    """Leave out the columns of a features file that are the labels again, lest a model learn from them."""
    if not (labels.names and features.names) or features.listed:
        return features
    columns = features.columns or Columns.named(features.names)
    numbered = all(map(str.isdecimal, labels.names))  # then features may be numbered alike
    places = [-1] * len(features.names) if numbered else match(features.names, labels.names).tolist()
    has_every_class = sum(at >= 0 for at in places) == len(labels.names) > 1

    def is_labels(column: Column, feature: int) -> bool:
        if column.kind == "category":
            found = match_classes(column.parts, labels.classes).positions
            return not numbered and 2 * int(np.count_nonzero(found >= 0)) > len(found)
        if column.kind != "number" or places[feature] < 0:
            return False
        values, given = features.values[:, [feature]], labels.values.take_columns(np.array([places[feature]]))
        values, given = (values if isinstance(values, np.ndarray) else values.toarray()), given.dense()
        if not np.isin(np.nan_to_num(values), (-1, 0, 0.5, 1)).all():
            return False
        agrees = (values == 1) == (given == POSITIVE)
        by_label = [agrees[given == label].mean() for label in np.unique(given) if label != UNKNOWN]
        return has_every_class or min(by_label, default=0) >= _AGREEMENT

    starts = np.searchsorted(columns.feature_sources, np.arange(len(columns.features))).tolist()
    is_left = np.array(list(map(is_labels, columns.features, starts)), bool)
    if not is_left.any():
        return features
    left = listing(columns.features[at].name for at in np.flatnonzero(is_left))
    log.warning("%s: left out %s, as labels and no features; see --feature-columns", features.source, left)
    values = features.values[:, np.flatnonzero(~is_left[columns.feature_sources])]
    kept = replace(columns, features=tuple(columns.features[at] for at in np.flatnonzero(~is_left)))
    return replace(features, values=values, names=kept.feature_names, columns=kept)
