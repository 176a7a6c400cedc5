"""Reading the predictions, the truth and the labels that were known before, with names on both axes."""

from __future__ import annotations

import logging
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.closure import not_completed
from hmlc_cli.data.codes import IMPLIED, SPLIT_NAMES, TRAIN
from hmlc_cli.data.datafile import DataFile, LabelPath
from hmlc_cli.errors import HmlcError, UsageError, counted
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import NEGATIVE, UNKNOWN, CellMatrix, LabelMatrix, ScoreMatrix
from hmlc_cli.metrics.pair import as_scores
from hmlc_cli.reading.formats.data_file import is_data_file, open_data_file
from hmlc_cli.reading.named import NamedMatrix, orient, turned
from hmlc_cli.reading.opening import Source, Spec, open_source
from hmlc_cli.reading.options import DEFAULTS, Orientation, ReadOptions
from hmlc_cli.reading.read import read_labels, read_scores
from hmlc_cli.reading.sides import beside
from hmlc_cli.workflows.scoring.settings import Settings

log = logging.getLogger(__name__)

Given = Spec | NamedMatrix | DataFile  # a file, or what is in memory already


@dataclass(frozen=True)
class Files:
    """What to read, and how. Only a data file's predictions can do without `truth`."""

    predictions: Given
    truth: Given | None = None
    train_labels: Given | None = None
    hierarchy: Hierarchy | None = None
    earlier: Given | None = None
    options: ReadOptions = DEFAULTS
    truth_orientation: Orientation | None = None


@dataclass(frozen=True)
class Side:
    """Scores or labels, and the data file that they came from, if they did."""

    matrix: NamedMatrix
    data: DataFile | None = None

    def with_matrix(self, **changes: Any) -> Side:
        return replace(self, matrix=replace(self.matrix, **changes))

    @property
    def source(self) -> str:
        return self.matrix.source

    @property
    def ids(self) -> list[str]:
        return self.matrix.ids or []

    @property
    def names(self) -> list[str]:
        return self.matrix.names or []

    @property
    def is_bare(self) -> bool:
        return self.matrix.ids is None and self.matrix.names is None

    @property
    def labels(self) -> LabelMatrix:
        return LabelMatrix.of(self.matrix.values)

    @cached_property
    def scores(self) -> ScoreMatrix:
        return as_scores(self.matrix.values)

    @cached_property
    def classes(self) -> Hierarchy:
        """Its columns, with whatever keys and titles it has for them."""
        if self.data is not None:
            stored = self.data.hierarchy()
            return stored if stored.names == self.names else stored.over(self.names)
        given = self.matrix.classes
        return given if isinstance(given, Hierarchy) else Hierarchy(given)

    def has_scores(self, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Which of some rows, with -1 for an absent one, were predicted. A list may predict no class."""
        found, width = rows >= 0, len(self.names)
        if not found.any() or (self.matrix.listed and not self.matrix.stored):
            return found
        blocks = (CellMatrix.cellwise(np.isnan, block) for _, block in self.scores.blocks())
        gaps = np.concatenate([block.count(axis=1) for block in blocks])[rows]
        if not self.matrix.listed and (stray := rows[found & (gaps > 0) & (gaps < width)][:1]).size:
            name = self.names[np.isnan(self.scores[stray].dense()).argmax()]
            raise HmlcError(
                f"{self.source}: row {self.ids[stray[0]]!r} has a NaN score for {name!r}; "
                "give it a score (only a whole row of NaN means not predicted)"
            )
        return found & (gaps < width)

    def ids_for(self, count: int, split_name: str | None) -> list[str] | None:
        """The ids that `count` unnamed rows must stand for: all of these, or those of one split."""
        if self.matrix.ids is None:
            return _numbers(count) if count == self.matrix.shape[0] else None
        if count == len(self.ids):
            numbered = _as_numbers(self.ids, count) if self.matrix.listed else None
            return numbered or self.ids
        if self.matrix.split is None or split_name == "all":
            return None
        rows = np.flatnonzero(self.matrix.split == SPLIT_NAMES.index(split_name or "test"))
        return [self.ids[row] for row in rows.tolist()] if len(rows) == count else None

    def names_for(self, count: int) -> list[str] | None:
        """The classes that `count` unnamed columns must stand for: all, those imported, or the leaves."""
        if self.matrix.names is None:
            return _numbers(count) if count == self.matrix.shape[1] else None
        if self.matrix.listed:  # its classes come in no order of their own
            return _as_numbers(self.names, count)
        if count == len(self.names):
            return self.names
        for kept in (~self.data.derived(), self.data.hierarchy().is_leaf) if self.data else ():
            if self.data and kept.sum() == count:
                return [self.data.classes[column] for column in np.flatnonzero(kept)]
        return None


class Inputs:
    """The files as read. Very many scores are read as they are used, so `closing` must outlast that."""

    def __init__(self, files: Files, settings: Settings, closing: ExitStack) -> None:
        scored = _opened(files.predictions, "scores", closing)
        if files.truth is None and not isinstance(scored, DataFile):
            name = scored.name if isinstance(scored, Source) else scored.source
            raise UsageError(f"{name} holds no truth to compare with; give it with --truth FILE")
        graded = scored if files.truth is None else _opened(files.truth, "truth", closing)
        data_files = [data for data in (graded, scored) if isinstance(data, DataFile)]
        made_so = isinstance(scored, DataFile) and bool(scored.attrs("scores").get("assigned"))
        self.assigned = (made_so and not settings.cafa) if settings.assigned is None else settings.assigned

        # Files with other classes are graded as their sources would be: as lists, on the whole vocabulary.
        apart = len(data_files) < 2 or data_files[0].classes != data_files[1].classes
        owners = [data for data in data_files if data.has("hierarchy") and files.hierarchy is None]
        hierarchy, owner = files.hierarchy, owners[0] if owners else None
        if owner is not None:
            hierarchy = owner.vocabulary() if apart else owner.hierarchy()
        predicted = scored.classes if isinstance(scored, DataFile) else []
        options = replace(files.options, known_classes=[*(hierarchy.names if hierarchy else ()), *predicted])
        read = []

        def labels_in(given: Given, *paths: LabelPath) -> Side:
            given = _opened(given, paths[0], closing)
            if isinstance(given, DataFile):
                return _stored_labels(given, paths, given is owner, self.assigned)
            if isinstance(given, Source):
                for_labels = replace(options.for_file("truth"), orientation=files.truth_orientation)
                given = read_labels(given, for_labels)
                read.append(given)
            return Side(given)

        truth = labels_in(graded, "truth", "labels")
        if truth.data is not None:
            truth = truth.with_matrix(listed=apart and truth.matrix.listed)
            if options.zeros == "unknown":
                truth = truth.with_matrix(values=truth.labels.filled(truth.labels == NEGATIVE, UNKNOWN))
        elif files.hierarchy is None and truth.matrix.hierarchy is not None:  # an ARFF file's own
            hierarchy, owner = truth.matrix.hierarchy, None
        if hierarchy is not None and truth.ids and truth.names:
            truth = replace(truth, matrix=orient(truth.matrix, None, hierarchy.names))
        options = options.after(truth.matrix)

        for_scores = replace(options.for_file("predictions"), zeros="negative", minus_one=None)
        predictions = read_predictions(scored, for_scores, closing)
        if predictions.data is None:
            predictions = Side(beside(predictions.matrix, truth.matrix))
        elif not apart:
            predictions = predictions.with_matrix(listed=False)
        if options.orientation == "rows" and truth.matrix.shape == predictions.matrix.shape:
            truth = truth.with_matrix(oriented=True) if truth.is_bare else truth
        predictions, truth = _name_both(predictions, truth, settings.rows)
        self.predictions, self.truth, self.hierarchy = predictions, truth, hierarchy
        self.absent = options.absent_label  # what a list's silence about a class means

        self.earlier: Side | None = None  # the labels of an earlier release
        self.training: Side | None = None
        if files.earlier is not None:
            given = labels_in(files.earlier, "truth", "labels")
            self.training = self.earlier = _name_both(given, truth, "all")[0]
        elif labelled := next((data for data in data_files if data.has("labels")), None):
            given = labels_in(labelled, "labels")
            self.training = _training_rows(given.with_matrix(listed=truth.matrix.listed))
        if files.train_labels is not None:
            given = labels_in(files.train_labels, "labels")
            self.training = _training_rows(given.with_matrix(names=_named_columns(given, truth)))
            if self.training is None:
                raise HmlcError(f"{given.source} has no known training label; give other --train-labels")
        options.warn_unused(predictions.matrix, *read)


def read_predictions(given: Given, options: ReadOptions, closing: ExitStack) -> Side:
    """Scores from a data file, which stays open until `closing` ends, or from a file of any other kind."""
    given = _opened(given, "scores", closing)
    if isinstance(given, DataFile):
        return _stored(given, given.score_matrix(), "scores")
    return Side(read_scores(given, options) if isinstance(given, Source) else given)


def _opened(given: Given, path: str, closing: ExitStack) -> Source | NamedMatrix | DataFile:
    """A data file is opened as one, unless it is named with a part other than `path`."""
    if isinstance(given, NamedMatrix | DataFile):
        return given
    source = open_source(given)
    if (source.part or path).strip("/") != path or not is_data_file(source):
        return source
    return closing.enter_context(open_data_file(source))


def _stored(data: DataFile, values: CellMatrix, path: str) -> Side:
    listed = bool(data.attrs(path).get("listed"))
    matrix = NamedMatrix(
        values, data.name, data.ids, data.classes, listed, oriented=True, split=data.split(), stored=True
    )
    return Side(matrix, data)


def _stored_labels(
    data: DataFile, paths: tuple[LabelPath, ...], owns_hierarchy: bool, assigned: bool
) -> Side:
    """The first of `paths`. As assigned, or under another hierarchy, without what the file's own implied."""
    path = next(filter(data.has, paths), None)
    if path is None:
        raise HmlcError(f"{data.name} has no /{' or /'.join(paths)}; give the labels as with --truth FILE")
    as_stored = not data.has("hierarchy") or (owns_hierarchy and not assigned)
    values: LabelMatrix = data.label_matrix(path) if as_stored else not_completed(data, path)
    side = _stored(data, values, path).with_matrix(listed=bool(data.attrs("truth").get("listed")))
    if not as_stored:
        side = side.with_matrix(inference={k: v for k, v in data.attrs(path).items() if k in IMPLIED})
    derived = data.never_assigned() if assigned else data.derived()
    if owns_hierarchy or as_stored:
        return side.with_matrix(derived=[data.classes[column] for column in np.flatnonzero(derived)])
    kept = np.flatnonzero(~derived)
    return side.with_matrix(values=values.take_columns(kept), names=[data.classes[column] for column in kept])


def _training_rows(side: Side) -> Side | None:
    rows = side.labels.labelled()
    if side.matrix.split is not None and side.matrix.split.any():
        rows &= side.matrix.split == TRAIN
    if not rows.any():
        return None
    return side.with_matrix(values=side.labels.take_rows(np.flatnonzero(rows), UNKNOWN), ids=None, split=None)


def _name_both(predictions: Side, truth: Side, split_name: str | None) -> tuple[Side, Side]:
    """Both sides with one instance a row and with names on both axes, to be matched by name from here on."""
    if all(side.is_bare and not side.matrix.oriented for side in (predictions, truth)):
        log.info("neither file has names, so rows are taken for instances; see --orientation")
    predictions_lead = predictions.matrix.oriented or (truth.is_bare and not predictions.is_bare)
    if predictions_lead and not truth.matrix.oriented:
        truth = _turned(truth, predictions, split_name, "--truth-orientation")
    else:
        predictions = _turned(predictions, truth, split_name, "--orientation")
    return _named(predictions, truth, split_name), _named(truth, predictions, split_name)


def _named_columns(side: Side, other: Side) -> list[str]:
    """A side's class names, or those that it borrows from the other."""
    count = side.matrix.shape[1]
    if (names := other.names_for(count) if side.matrix.names is None else side.names) is not None:
        return names
    raise HmlcError(
        f"the classes of {other.source} cannot name the {counted(count, 'column')} of {side.source}; "
        "name them with --classes FILE"
    )


def _turned(side: Side, leader: Side, split_name: str | None, flag: str) -> Side:
    def fits(rows: int, columns: int) -> bool:
        return leader.ids_for(rows, split_name) is not None and leader.names_for(columns) is not None

    return replace(side, matrix=turned(side.matrix, leader.ids, leader.names, fits, flag))


def _named(side: Side, other: Side, split_name: str | None) -> Side:
    matrix, count = side.matrix, side.matrix.shape[0]
    ids = matrix.ids if matrix.ids is not None else other.ids_for(count, split_name)
    if ids is None:
        raise HmlcError(
            f"{side.source} has {counted(count, 'row')} but {other.source} has "
            f"{other.matrix.shape[0]:,}; without ids on both sides to match by, the sizes must agree"
        )
    names = _named_columns(side, other)
    axes = (("rows", matrix.ids, other.ids), ("classes", matrix.names, other.names))
    if borrowed := " or ".join(what for what, own, lent in axes if own is None and lent):
        order = f"so they are taken in the order of {other.source}"
        log.info("%s does not name its %s, %s", side.source, borrowed, order)
    return side.with_matrix(ids=ids, names=names)


def _numbers(count: int, first: int = 0) -> list[str]:
    return [str(number) for number in range(first, first + count)]


def _as_numbers(names: list[str], count: int) -> list[str] | None:
    """`count` consecutive numbers, if `names` are some of them and show whether they start at 0 or at 1."""
    for first, witness in ((0, "0"), (1, str(count))):
        if witness in names and set(names).issubset(numbers := _numbers(count, first)):
            return numbers
    return None
