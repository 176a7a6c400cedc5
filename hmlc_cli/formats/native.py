"""Our own data file as a source of labels, scores, features or names."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from hmlc_cli.data.codes import IMPLIED, NEGATIVE, UNKNOWN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.labels import Matrix as LabelPath
from hmlc_cli.data.labels import read_given
from hmlc_cli.data.provenance import Provenance
from hmlc_cli.data.regions import equal, filled
from hmlc_cli.data.sparse import SparseMatrix, count, dense, take_columns
from hmlc_cli.reading.values import refuse_stray_nan
from hmlc_cli.formats.source import Source
from hmlc_cli.reading.named import NamedMatrix
from hmlc_cli.reading.options import ReadOptions, Role

log = logging.getLogger(__name__)


def open_data_file(source: Source) -> DataFile:
    """Open a source that is a data file, which the caller closes."""
    return DataFile.from_stream(open(source.plain_path, "rb"), source.name)


def matrix_of(data: DataFile, path: str, sparse: bool = False) -> NamedMatrix:
    """/labels, /truth, /scores or /features with all that describes it."""
    names: list[str] | None = data.classes
    if path == "features":
        names = data.read_strings("feature_names") if data.has("feature_names") else None
    readers = {"labels": data.labels, "truth": data.truth, "scores": data.scores, "features": data.features}
    return NamedMatrix(
        data.matrix(path) if sparse and path != "features" else readers[path](),
        data.name,
        data.ids,
        names,
        oriented=True,
        hierarchy=data.hierarchy() if data.has("hierarchy") and path != "features" else None,
        split=data.split() if data.has("split") else None,
    )


def native_path(source: Source, role: Role) -> str | None:
    """The part of a data file that `read_native` would read: "" for its default, None if it is not one."""
    part = (source.part or "").strip("/")
    return part if part in ("", role) or (part, role) == ("truth", "labels") else None


def given_labels(data: DataFile, path: LabelPath, sparse: bool = False) -> NamedMatrix:
    """/labels or /truth as they were given: without the derived classes, and with all inference undone."""
    kept = np.flatnonzero(~data.derived())
    values: Any = take_columns(read_given(data, path).values, kept, UNKNOWN)
    return NamedMatrix(
        values if sparse else dense(values, f"{data.name}: a dense copy of /{path}"),
        data.name,
        data.ids,
        [data.classes[column] for column in kept],
        oriented=True,
        split=data.split(),
        inference={key: value for key, value in data.attrs(path).items() if key in ("completion", *IMPLIED)},
    )


def read_native(source: Source, role: Role, options: ReadOptions) -> NamedMatrix:
    """Labels come from /truth where there is one, unless ``file.h5:/labels`` asks."""
    with open_data_file(source) as data:
        if role == "features" and data.has("text") and not data.has("features"):
            nothing = np.empty((data.n_rows, 0), np.float32)
            return NamedMatrix(
                nothing, data.name, data.ids, [], oriented=True, split=data.split(), text=data.text()
            )
        if role == "labels":
            labels = _read_labels(data, native_path(source, role) or None, options)
            titles = (
                dict(zip(data.classes, data.class_names(), strict=True)) if data.has("class_names") else None
            )
            return replace(labels, titles=titles, is_version_2=data.holds_sparse)
        text = data.text() if role == "features" and data.has("text") else None
        matrix = replace(
            matrix_of(data, role, options.sparse), text=text, is_version_2=data.is_sparse("scores")
        )
        if role == "scores" and not isinstance(matrix.values, SparseMatrix):
            refuse_stray_nan(matrix.values, matrix.place)
        return replace(matrix, provenance=Provenance.of(data, role))


def _read_labels(data: DataFile, part: str | None, options: ReadOptions) -> NamedMatrix:
    from_truth = part == "truth" or (part is None and data.has("truth"))
    if from_truth and part is None and count(data.hidden()):
        log.warning(
            "%s: read /truth, which has the hidden labels too; FILE:/labels reads the rest", data.name
        )
    matrix = given_labels(data, "truth" if from_truth else "labels", options.sparse)
    if options.zeros == "unknown":
        matrix = replace(matrix, values=filled(matrix.values, equal(matrix.values, NEGATIVE), UNKNOWN))
    return replace(matrix, hierarchy=data.whole_hierarchy()) if data.has("hierarchy") else matrix
