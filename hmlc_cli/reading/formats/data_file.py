"""Our own data file as a source of labels, scores, features or names."""

from __future__ import annotations

import logging
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hmlc_cli.data.codes import HIDDEN, IMPLIED
from hmlc_cli.errors import HmlcError
from hmlc_cli.matrices import NEGATIVE, UNKNOWN
from hmlc_cli.reading.formats import archives
from hmlc_cli.reading.named import Matrices, NamedMatrix
from hmlc_cli.reading.opening import Source, Spec, open_source
from hmlc_cli.reading.options import DEFAULTS, ReadOptions, Role
from hmlc_cli.reading.values import refuse_stray_nan

if TYPE_CHECKING:
    from hmlc_cli.data.datafile import DataFile, LabelPath

log = logging.getLogger(__name__)

names = archives.names


def matches(source: Source, options: ReadOptions) -> bool:
    if source.kind != "hdf5":
        return False
    import h5py

    try:
        with open(source.plain_path, "rb") as stream, h5py.File(stream, "r") as file:
            return "hmlc" in str(file.attrs.get("format"))
    except (OSError, KeyError, RuntimeError, OverflowError) as error:
        raise HmlcError(f"{source.name} is truncated or damaged HDF5; copy or write it again") from error


def is_data_file(spec: Spec) -> bool:
    """Whether this is a file of hmlc's own, as opposed to another program's HDF5 or anything else."""
    return matches(open_source(spec), DEFAULTS)


def open_data_file(source: Source) -> DataFile:
    """Open a source that is a data file, which the caller closes."""
    from hmlc_cli.data.datafile import DataFile

    return DataFile.from_stream(open(source.plain_path, "rb"), source.name)


def read(source: Source, options: ReadOptions, role: Role, with_inputs: bool) -> Matrices:
    """Labels come from /truth where there is one, unless ``file.h5:/labels`` asks."""
    part = (source.part or "").strip("/")
    if part not in ("", role) and (part, role) != ("truth", "labels"):
        return archives.read(source, options, role, with_inputs)
    with open_data_file(source) as data:
        if role == "features":
            return Matrices(None, _inputs(data))
        has_inputs = with_inputs and not part and (data.has("features") or data.has("text"))
        values = _scores(data) if role == "scores" else _labels(data, part, options)
        return Matrices(values, _inputs(data) if has_inputs else None)


def given_labels(data: DataFile, path: LabelPath) -> NamedMatrix:
    """/labels or /truth as they were given: without the derived classes, and with all inference undone."""
    from hmlc_cli.data.labels import read_given

    kept = np.flatnonzero(~data.derived())
    return replace(
        _about(data, read_given(data, path).values.take_columns(kept)),
        names=[data.classes[column] for column in kept],
        inference={key: value for key, value in data.attrs(path).items() if key in ("completion", *IMPLIED)},
    )


def _about(data: DataFile, values: Any) -> NamedMatrix:
    """A matrix with all that the file says of its rows and classes."""
    return NamedMatrix(
        values,
        data.name,
        data.ids,
        data.classes,
        oriented=True,
        split=data.split() if data.has("split") else None,
        titles=dict(zip(data.classes, data.class_names(), strict=True)) if data.has("class_names") else None,
        is_sparse_file=data.holds_sparse,
        reading="a data file",
    )


def _labels(data: DataFile, part: str, options: ReadOptions) -> NamedMatrix:
    from_truth = part == "truth" or (not part and data.has("truth"))
    if from_truth and not part and (data.origin_matrix() == HIDDEN).count():
        log.info("%s: read /truth, which has the hidden labels too; FILE:/labels reads the rest", data.name)
    matrix = given_labels(data, "truth" if from_truth else "labels")
    values = matrix.values
    if options.zeros == "unknown":
        values = values.filled(values == NEGATIVE, UNKNOWN)
    return replace(matrix, values=values, hierarchy=data.vocabulary() if data.has("hierarchy") else None)


def _scores(data: DataFile) -> NamedMatrix:
    from hmlc_cli.data.provenance import Provenance

    matrix = _about(data, data.score_matrix())
    if not matrix.values.is_thin:
        refuse_stray_nan(matrix.values.dense(), matrix.place)
    hierarchy = data.hierarchy() if data.has("hierarchy") else None
    return replace(matrix, hierarchy=hierarchy, provenance=Provenance.of(data, "scores"))


def _inputs(data: DataFile) -> NamedMatrix:
    from hmlc_cli.data.columns import Columns
    from hmlc_cli.data.provenance import Provenance

    text, columns = data.text() if data.has("text") else None, Columns.load(data)
    if text and not data.has("features"):
        matrix = replace(_about(data, np.empty((data.n_rows, 0), np.float32)), names=[])
    else:
        matrix = replace(_about(data, data.features()), names=columns.feature_names or None)
        matrix = replace(matrix, provenance=Provenance.of(data, "features"))
    return replace(matrix, text=text, columns=columns, titles=None)
