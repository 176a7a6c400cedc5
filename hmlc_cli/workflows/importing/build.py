"""From the files that a user names to a data file."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from hmlc_cli.data.attach import attach_hierarchy, name_classes
from hmlc_cli.data.codes import TEST, TRAIN, VAL
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.descendants import settle_descendants
from hmlc_cli.errors import HmlcError, UsageError
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.images.bands import Bands
from hmlc_cli.matrices import NEGATIVE, UNKNOWN
from hmlc_cli.progress import Progress, silent
from hmlc_cli.reading.named import NamedMatrix
from hmlc_cli.reading.opening import Spec
from hmlc_cli.reading.options import DEFAULTS, Meaning, ReadOptions
from hmlc_cli.reading.read import read_dataset, read_features, read_labels, read_scores
from hmlc_cli.reading.sides import beside
from hmlc_cli.resources import memory_limit
from hmlc_cli.workflows.importing.features import add_inputs, without_labels
from hmlc_cli.workflows.importing.ids import assign_splits, row_ids
from hmlc_cli.workflows.importing.images import add_images, add_table_images, folder_labels
from hmlc_cli.workflows.importing.parts import Part, find_classes, pair, stack_labels
from hmlc_cli.workflows.importing.scores import add_scores, only_predicted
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
    known = [*options.known_classes, *_spellings(inputs.hierarchy), *inputs.renames, *inputs.class_names]
    parts, later = _read_parts(inputs, replace(options, known_classes=known))
    labels = [part.labels for part in parts if part.labels is not None]
    hierarchy, classes = inputs.hierarchy or _carried(labels), _classes(labels, options)
    scores = None
    if inputs.scores is not None:
        scores = read_scores(inputs.scores, later.for_file("scores") if parts else later)
        for matrix in reversed(labels):
            scores = beside(scores, matrix)
        if not labels and not classes:
            classes = find_classes([scores])
        elif options.classes is None and all(matrix.listed for matrix in labels):
            classes += only_predicted(scores, classes, inputs.hierarchy, inputs.renames)
    options.warn_unused(scores, *(matrix for part in parts for matrix in part.matrices))
    if inputs.descendants and hierarchy is None:
        raise UsageError("--descendants needs --hierarchy, to know what lies under a class")

    rows = parts or [Part(TRAIN, scores, None)]
    data = DataFile.create(row_ids(rows, inputs.ids), classes, "the imported data")
    split = np.concatenate([part.splits() for part in rows])
    assign_splits(split, data.ids, inputs.val_ids, inputs.test_ids, inputs.images is not None)
    data.set_codes("split", split)
    titles = {name: title for matrix in labels for name, title in (matrix.titles or {}).items() if title}
    if titles:
        data.put_vocabulary(Hierarchy(classes).titled(titles))
    if labels and (classes or inputs.images is None):
        _add_labels(data, parts, hierarchy, inputs, options)
    add_inputs(data, parts)
    if options.text and not data.has("text"):
        raise UsageError("--text found no text; give the file that has it as TABLE or --features")
    if hierarchy is not None:
        attach_hierarchy(data, hierarchy, inputs.renames, is_settled=True)
    if inputs.class_names:
        name_classes(data, inputs.class_names, inputs.renames)
    if inputs.images is not None:
        add_images(data, inputs.images, inputs.bands, inputs.pack, progress)
    else:
        add_table_images(data, parts, progress)
    if scores is not None:
        add_scores(data, scores, inputs.renames, _stays_sparse([scores], data, 8, options))
    summarise(data)
    return data


def _read_parts(inputs: Inputs, given: ReadOptions) -> tuple[list[Part], ReadOptions]:
    """The parts, each read in the light of those before it; and the options for any further file."""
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
        if not labels and split == TRAIN and inputs.images and inputs.test == inputs.val == Files():
            labels = folder_labels(inputs.images, inputs.bands, inputs.hierarchy, options)
        if labels is None and features is None:
            continue
        part = pair(split, labels, features, options)
        part = without_labels(part) if files.features and not given.feature_columns else part
        parts.append(part)
        given = given.after(labels) if labels else given
        if part.features and part.features.columns and part.features.stated:
            given = replace(given, columns=part.features.columns)
    if given.text and given.label_columns and not any(part.labels for part in parts):
        raise HmlcError(
            f"--label-columns {given.label_columns}: no file has such a column or key; correct the name"
        )
    return parts, given


def _spellings(hierarchy: Hierarchy | None) -> list[str]:
    if hierarchy is None:
        return []
    aliases = [alias for about in hierarchy.info.values() for alias in about.aliases]
    others = [*hierarchy.keys, *hierarchy.titles, *aliases]
    return [*hierarchy.names, *(text for text in others if not text.isdecimal())]


def _classes(labels: list[NamedMatrix], options: ReadOptions) -> list[str]:
    if not options.classes:
        return find_classes(labels) if labels else []
    first = labels[0] if labels else None
    derived = first.hierarchy.index.keys() - first.names if first and first.hierarchy and first.names else ()
    return [name for name in options.classes if name not in derived]


def _carried(labels: list[NamedMatrix]) -> Hierarchy | None:
    carried = [matrix.hierarchy for matrix in labels if matrix.hierarchy is not None]
    if len(carried) < 2:
        return carried[0] if carried else None
    pairs = [pair for hierarchy in carried for pair in hierarchy.pairs()]
    return Hierarchy.from_pairs(pairs, [name for each in carried for name in each.names], carried[0].info)


def _stays_sparse(matrices: list[NamedMatrix], data: DataFile, cell_bytes: int, options: ReadOptions) -> bool:
    """Only listed cells are stored for those who ask, for text, and where all would not fit in memory."""
    if options.sparse or any(matrix.is_sparse_file for matrix in matrices):
        return True
    if not all(matrix.listed or matrix.values.is_large for matrix in matrices):
        return False
    cells = data.n_rows * data.n_classes
    if options.text or data.holds_sparse or cell_bytes * cells > memory_limit()[0]:
        return True
    if cells > _MANY_CELLS:
        log.info("writing all %s cells; --sparse would keep only those that are listed", f"{cells:,}")
    return False


def _add_labels(
    data: DataFile, parts: list[Part], hierarchy: Hierarchy | None, inputs: Inputs, options: ReadOptions
) -> None:
    labelled = [part for part in parts if part.labels is not None]
    labels = [part.labels for part in parts if part.labels is not None]
    (truth, written), inference = stack_labels(parts, data.classes, options), labels[0].inference
    # Clus's rows give their most specific classes, and a data file's were settled when it was made.
    if hierarchy is not None and (inputs.descendants or inference is None):
        classes = data.hierarchy().renamed(inputs.renames) if data.has("class_names") else None
        spelled = classes or [inputs.renames.get(name, name) for name in data.classes]
        truth = settle_descendants(truth, spelled, hierarchy, inputs.descendants, written)
    truth = truth.held_as(_stays_sparse(labels, data, 4, options))
    is_complete = options.classes is None and labelled[-1].absent_label == NEGATIVE
    listed = {"listed": True} if is_complete and all(matrix.listed for matrix in labels) else {}
    data.set_codes("truth", truth, {**(inference or {}), **listed})
    data.set_codes("labels", truth.fill_rows(data.split() == TEST, UNKNOWN), inference)
