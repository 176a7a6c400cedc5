"""Reading the predictions, the truth, the labels that were known before, and the hierarchy."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np

from hmlc_cli.data.closure import not_completed
from hmlc_cli.data.codes import IMPLIED, TRAIN
from hmlc_cli.data.datafile import DataFile, LabelPath
from hmlc_cli.errors import HmlcError, UsageError
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import NEGATIVE, UNKNOWN, CellMatrix, LabelMatrix
from hmlc_cli.reading.formats.data_file import is_data_file, open_data_file
from hmlc_cli.reading.named import NamedMatrix, orient
from hmlc_cli.reading.opening import Source, Spec, open_source
from hmlc_cli.reading.options import DEFAULTS, Orientation, ReadOptions
from hmlc_cli.reading.read import read_labels, read_scores
from hmlc_cli.reading.sides import beside
from hmlc_cli.workflows.scoring.settings import Settings
from hmlc_cli.workflows.scoring.sides import Side, name_both, named_columns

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
class Inputs:
    predictions: Side
    truth: Side
    training: Side | None  # the labels of the training rows
    earlier: Side | None  # those of an earlier release
    hierarchy: Hierarchy | None
    assigned: bool
    absent: int  # what a list's silence about a class means


def read_inputs(files: Files, settings: Settings, closing: ExitStack) -> Inputs:
    """Read everything. Very many scores are read as they are used, so `closing` must outlast their use."""
    scored = opened(files.predictions, "scores", closing)
    if files.truth is None and not isinstance(scored, DataFile):
        name = scored.name if isinstance(scored, Source) else scored.source
        raise UsageError(f"{name} holds no truth to compare with; give it with --truth FILE")
    graded = scored if files.truth is None else opened(files.truth, "truth", closing)
    data_files = [data for data in (graded, scored) if isinstance(data, DataFile)]
    assigned = settings.assigned
    if assigned is None:
        made_so = isinstance(scored, DataFile) and scored.attrs("scores").get("assigned")
        assigned = bool(made_so) and not settings.cafa

    # Files with other classes are graded as their sources would have been: as lists, on the whole vocabulary.
    apart = len(data_files) < 2 or data_files[0].classes != data_files[1].classes
    hierarchy, owner = files.hierarchy, None
    if hierarchy is None and (owner := next((data for data in data_files if data.has("hierarchy")), None)):
        hierarchy = owner.vocabulary() if apart else owner.hierarchy()
    known = [
        *(hierarchy.names if hierarchy else ()),
        *(scored.classes if isinstance(scored, DataFile) else ()),
    ]
    options, read = replace(files.options, known_classes=known), []

    def labels_in(given: Source | NamedMatrix | DataFile, *paths: LabelPath) -> Side:
        if isinstance(given, DataFile):
            return _stored_labels(given, paths, given is owner, assigned)
        if isinstance(given, Source):
            given = read_labels(
                given, replace(options.for_file("truth"), orientation=files.truth_orientation)
            )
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
    predictions, truth = name_both(predictions, truth, settings.rows)

    earlier = training = None
    if files.earlier is not None:
        earlier = labels_in(opened(files.earlier, "truth", closing), "truth", "labels")
        training = earlier = name_both(earlier, truth, "all")[0]
    elif labelled := next((data for data in data_files if data.has("labels")), None):
        training = _training_rows(labels_in(labelled, "labels").with_matrix(listed=truth.matrix.listed))
    if files.train_labels is not None:
        given = labels_in(opened(files.train_labels, "labels", closing), "labels")
        if (training := _training_rows(given.with_matrix(names=named_columns(given, truth)))) is None:
            raise HmlcError(
                f"{given.source} has no known training label; drop --train-labels, or name another file"
            )
    options.warn_unused(predictions.matrix, *read)
    return Inputs(predictions, truth, training, earlier, hierarchy, assigned, options.absent_label)


def read_predictions(given: Given, options: ReadOptions, closing: ExitStack) -> Side:
    """Scores from a data file, which stays open until `closing` ends, or from a file of any other kind."""
    given = opened(given, "scores", closing)
    if isinstance(given, DataFile):
        return _stored(given, given.score_matrix(), "scores")
    return Side(read_scores(given, options) if isinstance(given, Source) else given)


def opened(given: Given, path: str, closing: ExitStack) -> Source | NamedMatrix | DataFile:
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
