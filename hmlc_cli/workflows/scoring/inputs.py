"""Reading the predictions, the truth, the training labels and the hierarchy that they carry."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hmlc_cli.data.closure import not_completed
from hmlc_cli.data.codes import IMPLIED, NEGATIVE, TRAIN, UNKNOWN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.labels import Matrix as LabelPath
from hmlc_cli.data.lazy import stored_scores
from hmlc_cli.data.sparse import cellwise, take_columns
from hmlc_cli.errors import HmlcError, UsageError
from hmlc_cli.formats.coco import name_detections
from hmlc_cli.formats.naming import check_sides, meet
from hmlc_cli.formats.native import open_data_file
from hmlc_cli.formats.source import Source, Spec, open_source
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.reading.named import NamedMatrix, orient
from hmlc_cli.reading.options import DEFAULTS, ReadOptions
from hmlc_cli.reading.read import is_data_file, read_labels, read_scores
from hmlc_cli.workflows.importing.descendants import settle_descendants
from hmlc_cli.workflows.scoring.naming import Side, name_both, named_columns
from hmlc_cli.workflows.scoring.settings import Settings


@dataclass(frozen=True)
class Files:
    """What to read, and how. Only a data file's predictions can do without `truth`."""

    predictions: Spec
    truth: Spec | None = None
    train_labels: Spec | None = None
    hierarchy: Hierarchy | None = None
    prediction_options: ReadOptions = DEFAULTS
    truth_options: ReadOptions = DEFAULTS


@dataclass(frozen=True)
class Inputs:
    predictions: Side
    truth: Side
    training: NamedMatrix | None  # labels of the training rows only
    training_beside_truth: bool  # both are parts of one data file
    hierarchy: Hierarchy | None
    absent: int = NEGATIVE  # what a list's silence about a class means


def open_data(source: Source, path: str, closing: ExitStack) -> DataFile | None:
    """The source as a data file, or None if it is anything else or asks for a part other than `path`."""
    if (source.part or path).strip("/") != path or not is_data_file(source):
        return None
    return closing.enter_context(open_data_file(source))


def read_inputs(files: Files, settings: Settings, closing: ExitStack) -> Inputs:
    """Read everything. Large sparse scores are read as they are used, so `closing` must outlast their use."""
    files = replace(
        files,
        prediction_options=replace(files.prediction_options, sparse=True),
        truth_options=replace(files.truth_options, sparse=True),
    )
    source = open_source(files.predictions)
    truth_source = source if files.truth is None else open_source(files.truth)
    scored = open_data(source, "scores", closing)
    graded = scored if files.truth is None else open_data(truth_source, "truth", closing)
    if files.truth is None and scored is None:
        raise UsageError(f"{source.name} holds no truth to compare with; give it with --truth FILE")

    # Files with other classes are graded as their sources would have been: as lists, on the whole hierarchy.
    apart = scored is None or graded is None or scored.classes != graded.classes
    owner = next((data for data in (graded, scored) if data and data.has("hierarchy")), None)
    if files.hierarchy is not None or owner is None:
        hierarchy, owner = files.hierarchy, None
    elif apart:
        hierarchy = owner.whole_hierarchy()
    else:
        hierarchy = owner.hierarchy(described=files.truth is not None or _has_namespaces(owner))
    known = [*(hierarchy.names if hierarchy else ()), *(scored.classes if scored else ())]

    if scored is not None:
        scored.require("scores")
    if graded is None:
        truth = read_labels(truth_source, replace(files.truth_options, known_classes=known))
    elif graded.has("truth") or graded.has("labels"):
        path: LabelPath = "truth" if graded.has("truth") else "labels"
        truth = _labels_of(graded, path, graded is owner, settings.assigned)
        listed = apart and bool(graded.attrs("truth").get("listed"))
        truth = replace(truth, listed=listed, taken=[truth_source.key(path)], titles=_titles(graded))
    else:
        raise HmlcError(f"{graded.name} has no /truth or /labels; give the truth with --truth FILE")
    if graded is not None and files.truth_options.zeros == "unknown":
        values = cellwise(lambda codes: np.where(codes == NEGATIVE, np.int8(UNKNOWN), codes), truth.values)
        truth = replace(truth, values=values)
    if files.hierarchy is None and truth.hierarchy is not None:  # an ARFF file's own
        hierarchy, owner = truth.hierarchy, None
    known += truth.names or ()
    if scored is None:
        predictions = read_scores(source, replace(files.prediction_options, known_classes=known))
        check_sides(predictions, truth)
        predictions = meet(name_detections(predictions, truth), truth)
    else:
        predictions = _matrix_of(scored, stored_scores(scored))
        predictions = replace(predictions, listed=apart and bool(scored.attrs("scores").get("listed")))
        if apart:
            truth = meet(truth, replace(predictions, titles=_titles(scored)))

    if hierarchy is not None and truth.names is not None and truth.ids is not None and not truth.oriented:
        truth = orient(truth, None, hierarchy.names)
    if files.prediction_options.orientation == "rows" and truth.shape == predictions.shape:
        truth = replace(truth, oriented=True) if truth.ids is None and truth.names is None else truth
    predicted, true = name_both(Side(predictions, scored), Side(truth, graded), settings.rows)
    if hierarchy and not (graded or truth.hierarchy or settings.cafa or settings.assigned):
        settle_descendants(true.matrix.values, true.matrix.names or [], hierarchy, None)  # only counts

    labelled = next((data for data in (graded, scored) if data and data.has("labels")), None)
    training = None
    if files.train_labels is not None:
        training = _read_training(files, true, known, closing)
    elif labelled is not None:
        training = _training_rows(_labels_of(labelled, "labels", labelled is owner, settings.assigned))
    beside = files.train_labels is None and labelled is graded
    if beside and training is not None:
        training = replace(training, listed=truth.listed)
    return Inputs(predicted, true, training, beside, hierarchy, files.truth_options.absent_label)


def _titles(data: DataFile) -> dict[str, str] | None:
    return dict(zip(data.classes, data.class_names(), strict=True)) if data.has("class_names") else None


def _has_namespaces(data: DataFile) -> bool:
    # Parsing a large document takes longer than the scoring, so look first.
    return data.has("hierarchy/yaml") and "namespace" in data.read_strings("hierarchy/yaml")[0]


def _matrix_of(data: DataFile, values: Any, assigned: bool = False) -> NamedMatrix:
    is_derived = data.never_assigned() if assigned else data.derived()
    is_derived = is_derived & ~data.hierarchy().is_leaf if is_derived.any() else is_derived
    derived = [data.classes[column] for column in np.flatnonzero(is_derived)]
    return NamedMatrix(
        values,
        data.name,
        data.ids,
        data.classes,
        oriented=True,
        split=data.split(),
        stored=True,
        derived=derived,
    )


def _labels_of(data: DataFile, path: LabelPath, own_hierarchy: bool, assigned: bool = False) -> NamedMatrix:
    """/truth or /labels; as assigned or under another hierarchy, without what the file's own implied."""
    if not data.has("hierarchy") or (own_hierarchy and not assigned):
        return _matrix_of(data, data.matrix(path))
    inference = {key: value for key, value in data.attrs(path).items() if key in IMPLIED}
    labels = replace(_matrix_of(data, not_completed(data, path), assigned), inference=inference)
    if own_hierarchy:
        return labels
    kept = np.flatnonzero(~(data.never_assigned() if assigned else data.derived()))
    names = [data.classes[column] for column in kept]
    return replace(labels, values=take_columns(labels.values, kept, UNKNOWN), names=names, derived=())


def _training_rows(labels: NamedMatrix) -> NamedMatrix | None:
    values = labels.values
    if labels.split is not None and labels.split.any():
        values = values[labels.split == TRAIN]
    if not (values.max(axis=1, initial=UNKNOWN) > UNKNOWN).any():
        return None
    return replace(labels, values=values, ids=None, split=None)


def _read_training(files: Files, truth: Side, known: Sequence[str], closing: ExitStack) -> NamedMatrix:
    assert files.train_labels is not None
    source = open_source(files.train_labels)
    if data := open_data(source, "labels", closing):
        labels = _labels_of(data, "labels", own_hierarchy=False)
    else:
        labels = read_labels(source, replace(files.truth_options, known_classes=known))
        labels = replace(labels, names=named_columns(labels, truth))
    if (training := _training_rows(labels)) is None:
        raise HmlcError(
            f"{source.name} has no known training label; drop --train-labels, or name another file"
        )
    return training
