"""Pairing labels with features, and stacking the training, validation and test parts."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import SPLIT_NAMES, TRAIN
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.matching import ClassMatch, match, match_classes, repeats, unmatched
from hmlc_cli.matrices import NEGATIVE, UNKNOWN, CellMatrix, LabelMatrix
from hmlc_cli.reading.named import NamedMatrix, orient
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.values import is_integer

log = logging.getLogger(__name__)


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


def pair(split: int, labels: NamedMatrix | None, features: NamedMatrix | None, options: ReadOptions) -> Part:
    """Match labels with features, by id where both have ids, and else by position."""
    if labels is None or features is None:
        return Part(split, labels, features, options.absent_label)
    is_one_table = (labels.source, labels.ids, labels.shape[0]) == (
        features.source,
        features.ids,
        features.shape[0],
    )
    if is_one_table and labels.oriented:
        return Part(split, labels, features, options.absent_label)
    features = _with_ids_from(labels, features)
    if labels.ids is None or features.ids is None:
        return Part(split, *_by_position(labels, features), options.absent_label)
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
    values = labels.values.take_rows(rows, fill)
    splits = None if labels.split is None else np.where(rows < 0, TRAIN, labels.split[rows]).astype(np.uint8)
    return Part(
        split, replace(labels, values=values, ids=features.ids, split=splits), features, options.absent_label
    )


def _with_ids_from(labels: NamedMatrix, features: NamedMatrix) -> NamedMatrix:
    """Whole numbers pass for a feature, until they turn out to be the labels' ids."""
    values = features.values
    if features.ids is not None or not isinstance(values, np.ndarray) or values.shape[1] < 2:
        return features
    first = [f"{value:.15g}" for value in values[:, 0].tolist()] if labels.ids else []
    if not labels.ids or len(first) < 3 or repeats(first) or not set(first).issuperset(labels.ids):
        return features
    log.info("%s: the first column holds the ids of %s, so it is no feature", features.source, labels.source)
    names = features.names and features.names[1:]
    columns = features.columns and replace(features.columns, features=features.columns.features[1:])
    return replace(
        features, values=np.ascontiguousarray(values[:, 1:]), ids=first, names=names, columns=columns
    )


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


def stack_ids(parts: Sequence[Part]) -> list[str]:
    """Every row's id. Rows with none, or that each file counts afresh, are numbered from 0."""
    starts = (0, 1) if len(parts) > 1 else (0,)
    if all(part.ids in (None, *([*map(str, range(n, n + len(part)))] for n in starts)) for part in parts):
        return list(map(str, range(sum(map(len, parts)))))
    ids = [
        name
        for part in parts
        for name in part.ids or (f"{SPLIT_NAMES[part.split]}-{row}" for row in range(len(part)))
    ]
    if repeated := repeats(ids):
        sources = " and ".join(part.matrices[0].source for part in parts if repeated[0] in (part.ids or ()))
        raise HmlcError(
            f"{sources} share {counted(len(repeated), 'id')}: {listing(repeated)}; "
            "a row belongs to one split, so remove them from one file or give them other ids"
        )
    return ids


def find_classes(matrices: Sequence[NamedMatrix]) -> list[str]:
    """The classes of all the label files, in order of appearance; numbers from 0 if none has names."""
    classes: list[str] = []
    for matrix in matrices:
        if matrix.names is not None:
            new = match_classes(matrix.classes, classes, matrix.source, matrices[0].source).extra
            if classes and len(new) == len(matrix.names) and not matrix.listed:
                raise HmlcError(
                    f"{matrix.source} has the classes {listing(new, 3)}, and none of {listing(classes, 3)}; "
                    "give all the label files the same class names"
                )
            classes += new
    if all(matrix.listed for matrix in matrices) and all(map(is_integer, classes)):
        classes.sort(key=int)
    return classes or list(map(str, range(matrices[0].shape[1])))


def stack_labels(
    parts: Sequence[Part], classes: Sequence[str], options: ReadOptions
) -> tuple[LabelMatrix, CellMatrix]:
    """The labels of all parts, over `classes`; and the cells that a list gives a value in so many words."""
    blocks, written = [], []
    for part in parts:
        labels, shape = part.labels, (len(part), len(classes))
        if labels is None:
            block = LabelMatrix.empty(shape, np.int8(UNKNOWN))
        elif labels.names is None:
            is_fixed = labels.oriented or part.features is not None or part is parts[0]
            block = orient(replace(labels, oriented=is_fixed), None, len(classes)).values
        else:
            target = "the other labels" if options.classes is None else "--classes"
            found = match_classes(labels.classes, classes, labels.source, target)
            _report_classes(labels, found, options)
            block = found.take(labels.values, None if labels.listed else UNKNOWN)
        blocks.append(block)
        is_listed = labels is not None and labels.listed
        cells = CellMatrix.of(block.cells_of(NEGATIVE), False) if is_listed else None
        written.append(CellMatrix.empty(shape, np.False_) if cells is None else cells)
    return LabelMatrix.stack(blocks), CellMatrix.stack(written)


def _report_classes(labels: NamedMatrix, found: ClassMatch, options: ReadOptions) -> None:
    if options.classes is not None and (not labels.listed or len(found.extra) == len(found.given) > 0):
        found.require()
    if (lacking := found.lacking()) and not labels.listed:
        log.warning("%s has no column for %s, which are unknown in its rows", labels.source, listing(lacking))
    if found.extra:
        log.warning("%s; left them out", found.message())
