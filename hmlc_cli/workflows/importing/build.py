"""From the files that a user names to a data file."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path

import numpy as np

from hmlc_cli.data.attach import attach_hierarchy
from hmlc_cli.data.codes import NEGATIVE, TEST, TRAIN, UNKNOWN, VAL
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.provenance import Provenance
from hmlc_cli.data.sparse import SparseMatrix, dense, fill_rows
from hmlc_cli.errors import HmlcError, UsageError, counted, listing
from hmlc_cli.formats.class_names import add_class_names
from hmlc_cli.formats.coco import name_detections
from hmlc_cli.formats.naming import check_sides, meet
from hmlc_cli.formats.source import Spec
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import match, unmatched
from hmlc_cli.images.bands import Bands
from hmlc_cli.progress import Progress, silent
from hmlc_cli.reading.named import NamedMatrix
from hmlc_cli.reading.options import DEFAULTS, Meaning, ReadOptions
from hmlc_cli.reading.read import read_dataset, read_features, read_labels, read_scores
from hmlc_cli.resources import memory_limit
from hmlc_cli.workflows.importing import parts as joining
from hmlc_cli.workflows.importing.descendants import settle_descendants
from hmlc_cli.workflows.importing.features import stack_features, stack_text
from hmlc_cli.workflows.importing.ids import assign_splits, row_ids
from hmlc_cli.workflows.importing.images import add_images, folder_labels
from hmlc_cli.workflows.importing.parts import Part
from hmlc_cli.workflows.importing.scores import add_scores
from hmlc_cli.workflows.importing.summary import summarise

log = logging.getLogger(__name__)

_MANY_CELLS = 10**8


@dataclass(frozen=True)
class Files:
    """The files of one split: a `table` of both features and labels, or either apart."""

    table: Spec | None = None
    features: Spec | None = None
    labels: Spec | None = None


@dataclass(frozen=True)
class Inputs:
    """All that `hmlc import` can be given."""

    train: Files = Files()
    val: Files = Files()
    test: Files = Files()
    ids: Spec | None = None
    val_ids: Spec | None = None
    test_ids: Spec | None = None
    scores: Spec | None = None
    images: Path | None = None
    bands: Bands | None = None
    pack: bool = False
    hierarchy: Hierarchy | None = None
    renames: Mapping[str, str] = field(default_factory=dict)
    class_names: Mapping[str, str] = field(default_factory=dict)
    test_zeros: Meaning | None = None
    descendants: Meaning | None = None


def import_data(inputs: Inputs, options: ReadOptions = DEFAULTS, progress: Progress = silent) -> DataFile:
    """Read and join the inputs. /truth has every label, and /labels none of the test rows'."""
    known = [*(inputs.hierarchy.names if inputs.hierarchy else ()), *inputs.renames, *inputs.class_names]
    reading = replace(options, known_classes=[*options.known_classes, *known], sparse=True)
    parts = _read_parts(inputs, reading)
    labels = [part.labels for part in parts if part.labels is not None]
    classes = list(options.classes or (joining.find_classes(labels) if labels else ()))
    if options.classes and labels and labels[0].hierarchy and labels[0].names:
        derived = labels[0].hierarchy.index.keys() - set(labels[0].names)
        classes = [name for name in classes if name not in derived]
    scores = None
    if inputs.scores is not None:
        reading = replace(reading, known_classes=[*reading.known_classes, *classes])
        scores = read_scores(inputs.scores, reading.for_file("scores") if parts else reading)
        for matrix in reversed(labels):
            check_sides(scores, matrix)
            scores = meet(name_detections(scores, matrix), matrix)
        if not labels and not classes:
            classes = joining.find_classes([scores])
        elif options.classes is None and all(matrix.listed for matrix in labels):
            classes += _only_predicted(scores, classes, inputs.hierarchy)
    options.warn_unheeded()
    if any(matrix and matrix.is_version_2 for matrix in (*labels, scores)):
        options = replace(options, sparse=True)
    rows = parts or [Part(TRAIN, scores, None)]
    data = DataFile.create(row_ids(rows, inputs.ids), classes, "the imported data")
    split = np.concatenate([part.splits() for part in rows])
    assign_splits(split, data.ids, inputs.val_ids, inputs.test_ids, inputs.images is not None)
    data.set_codes("split", split)
    hierarchy = inputs.hierarchy or _carried(labels)
    if inputs.descendants and hierarchy is None:
        raise UsageError("--descendants needs --hierarchy, to know what lies under a class")
    if labels and (classes or inputs.images is None):
        _add_labels(data, parts, hierarchy, inputs, options)
    _add_inputs(data, parts, options)
    if hierarchy is not None and (classes or not options.text):
        attach_hierarchy(data, hierarchy, inputs.renames)
    if inputs.class_names:
        add_class_names(data, inputs.class_names, inputs.renames)
    elif titles := {
        name: title for matrix in labels for name, title in (matrix.titles or {}).items() if title
    }:
        data.set_class_names(titles)
    if inputs.images is not None:
        add_images(data, inputs.images, inputs.bands, inputs.pack, progress)
    if scores is not None:
        add_scores(data, scores, inputs.renames, _stays_sparse(scores.values, data, 8, options))
    summarise(data, options.zeros)
    return data


def _read_parts(inputs: Inputs, given: ReadOptions) -> list[Part]:
    parts = []
    for split, files in ((TRAIN, inputs.train), (VAL, inputs.val), (TEST, inputs.test)):
        if files.features and files.features == files.labels:  # so that no label becomes a feature
            files = Files(table=files.labels)
        own = (
            replace(given, zeros=inputs.test_zeros, absent=None)
            if split == TEST and inputs.test_zeros
            else given
        )
        options = own.for_file("labels") if files.features or inputs.scores or own.only_for else own
        labels, features = read_dataset(files.table, options) if files.table else (None, None)
        if files.labels:
            labels = read_labels(files.labels, options)
        if files.features:
            if features is not None:
                raise HmlcError(f"{features.source} has features already; give it as labels to use others")
            features = read_features(
                files.features, own.for_file("features") if labels or inputs.scores else own
            )
        if (
            labels is None
            and split == TRAIN
            and inputs.images is not None
            and inputs.test == inputs.val == Files()
        ):
            labels = folder_labels(inputs.images, inputs.bands, inputs.hierarchy, options)
        if labels is not None or features is not None:
            parts.append(joining.pair(split, labels, features, options))
    if given.text and given.label_columns and not any(part.labels for part in parts):
        raise HmlcError(
            f"--label-columns {given.label_columns}: no file has such a column or key; correct the name"
        )
    return parts


def _stays_sparse(values: object, data: DataFile, cell_bytes: int, options: ReadOptions) -> bool:
    """Version 2 is for those who ask for it, and for matrices that would not fit in memory otherwise."""
    if options.sparse or not isinstance(values, SparseMatrix):
        return options.sparse
    cells = data.n_rows * data.n_classes
    if options.text or data.holds_sparse or cell_bytes * cells > memory_limit()[0]:
        return True
    if cells > _MANY_CELLS:
        log.info("writing all %s cells; --sparse would keep only those that are listed", f"{cells:,}")
    return False


def _add_labels(
    data: DataFile, parts: list[Part], hierarchy: Hierarchy | None, inputs: Inputs, options: ReadOptions
) -> None:
    labelled = [(part.labels, part.absent_label) for part in parts if part.labels is not None]
    truth, inference = joining.stack_labels(parts, data.classes, options), labelled[0][0].inference
    if hierarchy is not None:
        names = [inputs.renames.get(name, name) for name in data.classes]
        truth = settle_descendants(truth, names, hierarchy, inputs.descendants)
    if not _stays_sparse(truth, data, 4, options):
        truth = dense(truth)
    elif not isinstance(truth, SparseMatrix):
        truth = SparseMatrix.from_dense(truth, (NEGATIVE, UNKNOWN))
    silent_is_negative = options.classes is None and labelled[-1][1] == NEGATIVE
    listed = {"listed": True} if silent_is_negative and all(matrix.listed for matrix, _ in labelled) else {}
    data.set_codes("truth", truth, {**(inference or {}), **listed})
    data.set_codes("labels", fill_rows(truth, data.split() == TEST, UNKNOWN), inference)


def _add_inputs(data: DataFile, parts: list[Part], options: ReadOptions) -> None:
    if text := stack_text(parts):
        data.set_text(text)
        if blank := [data.ids[row] for row, cell in enumerate(text) if not cell or cell.isspace()]:
            log.warning("%s no text: %s", counted(len(blank), "row has", "rows have"), listing(blank))
    elif options.text:
        raise UsageError("--text found no text; give the file that has it as TABLE or --features")
    if features := stack_features(parts):
        records = [part.features.provenance for part in parts if part.features and part.features.provenance]
        data.set_features(*features, reduce(Provenance.__or__, records).store(data) if records else None)


def _only_predicted(scores: NamedMatrix, classes: list[str], hierarchy: Hierarchy | None) -> list[str]:
    """The classes that a list of labels never names, so that predicting them counts as a mistake."""
    covered = list(classes)
    if hierarchy is not None:
        nodes = match(classes, hierarchy.names)
        covered += {hierarchy.names[i] for i in hierarchy.with_ancestors(nodes[nodes >= 0].tolist())} - set(
            classes
        )
    names = scores.names or []
    extra = unmatched(match(covered, names), len(names))
    return [names[i] for i in extra] if len(extra) < len(names) or scores.listed else []


def _carried(labels: list[NamedMatrix]) -> Hierarchy | None:
    carried = [matrix.hierarchy for matrix in labels if matrix.hierarchy is not None]
    if len(carried) < 2:
        return carried[0] if carried else None
    pairs = [pair for hierarchy in carried for pair in hierarchy.pairs()]
    return Hierarchy.from_pairs(
        pairs, [name for hierarchy in carried for name in hierarchy.names], carried[0].info
    )
