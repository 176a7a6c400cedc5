"""Pairing labels with features, and stacking the training, validation and test parts."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data import sparse
from hmlc_cli.data.codes import SPLIT_NAMES, TRAIN, UNKNOWN
from hmlc_cli.data.sparse import SparseMatrix
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.formats.numbers import is_integer
from hmlc_cli.hierarchy.matching import match, repeats, unmatched
from hmlc_cli.reading.named import NamedMatrix, orient, take
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.resources import require_memory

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
    if (
        labels.source == features.source
        and labels.ids == features.ids
        and labels.shape[0] == features.shape[0]
        and labels.oriented
    ):
        return Part(split, labels, features, options.absent_label)
    if (
        labels.names
        and set(labels.names) <= set(features.names or ())
        and not all(map(is_integer, labels.names))
    ):
        log.warning(
            "%s has a feature named after every class; if those are the labels, pass --ignore-columns",
            features.source,
        )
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
    fill = options.empty_label if labels.listed else UNKNOWN
    if lost := [features.ids[i] for i in np.flatnonzero(rows < 0)]:
        log.warning(
            "%s lacks %s of %s, whose labels are therefore %s: %s",
            *(labels.source, counted(len(lost), "row"), features.source),
            *("unknown" if fill == UNKNOWN else "all negative (see --empty)", listing(lost)),
        )
    values = take(labels.values, rows, np.arange(labels.shape[1]), fill)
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
    return replace(features, values=np.ascontiguousarray(values[:, 1:]), ids=first, names=names)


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
    """Every row's id. Rows with none are numbered from 0."""
    counters = [part.ids in (None, list(map(str, range(len(part))))) for part in parts]
    if all(counters):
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
            new = [matrix.names[i] for i in unmatched(match(classes, matrix.names), len(matrix.names))]
            if classes and len(new) == len(matrix.names) and not matrix.listed:
                raise HmlcError(
                    f"{matrix.source} has the classes {listing(new, 3)}, and none of {listing(classes, 3)}; "
                    "give all the label files the same class names"
                )
            classes += new
    if all(matrix.listed for matrix in matrices) and all(map(is_integer, classes)):
        classes.sort(key=int)
    return classes or list(map(str, range(matrices[0].shape[1])))


def stack_labels(parts: Sequence[Part], classes: Sequence[str], options: ReadOptions) -> sparse.Matrix:
    """The labels of all parts, over `classes`; sparse if those of all the parts are."""
    blocks: list[sparse.Matrix] = []
    for part in parts:
        if (labels := part.labels) is None:
            blocks.append(SparseMatrix.empty((len(part), len(classes)), np.int8(UNKNOWN)))
        elif labels.names is None:
            fixed = part.features is not None or part is parts[0]
            blocks.append(
                orient(replace(labels, oriented=labels.oriented or fixed), None, len(classes)).values
            )
        else:
            columns = match(classes, labels.names)
            _report_classes(labels, classes, columns, options)
            values = labels.values if labels.listed or (columns >= 0).all() else sparse.dense(labels.values)
            blocks.append(
                take(values, np.arange(len(part)), columns, part.absent_label if labels.listed else UNKNOWN)
            )
    if not all(isinstance(block, SparseMatrix) for block in blocks):
        rows = sum(map(len, parts))
        require_memory(4 * rows * len(classes), f"the labels ({rows:,} x {len(classes):,})")
        blocks = [sparse.dense(block) for block in blocks]
    return sparse.stack_rows(blocks)


def _report_classes(
    labels: NamedMatrix, classes: Sequence[str], columns: NDArray, options: ReadOptions
) -> None:
    names = labels.names or []
    lacking = [classes[i] for i in np.flatnonzero(columns < 0).tolist()]
    extra = [names[i] for i in unmatched(columns, len(names))]
    if lacking and options.classes is not None and (not labels.listed or len(extra) == len(names) > 0):
        others = f" (it has {listing(extra)})" if extra else ""
        raise HmlcError(f"{labels.source} lacks {listing(lacking)} of --classes{others}; spell them alike")
    if lacking and not labels.listed:
        log.warning("%s has no column for %s, which are unknown in its rows", labels.source, listing(lacking))
    if extra:
        log.warning(
            "%s: left out %s not in --classes: %s",
            labels.source,
            counted(len(extra), "class"),
            listing(extra),
        )
