"""Labels, scores, features and names from a file of any supported kind, which is told from its content."""

import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, cast, get_args, get_origin, get_type_hints

import numpy as np

from hmlc_cli.errors import HmlcError, UsageError, check_choice, listing
from hmlc_cli.formats import annif
from hmlc_cli.formats.arff.mulan import read_label_xml
from hmlc_cli.formats.binary import arrays
from hmlc_cli.formats.binary.members import has_usual_member, read_member, read_member_names
from hmlc_cli.formats.coco import read_coco
from hmlc_cli.formats.fasttext import read_fasttext
from hmlc_cli.formats.gaf import read_gaf
from hmlc_cli.formats.jsonl.records import read_json_names
from hmlc_cli.formats.libsvm import read_libsvm
from hmlc_cli.formats.names import What, read_name_list
from hmlc_cli.formats.naming import name_classes
from hmlc_cli.formats.recognise import recognise
from hmlc_cli.formats.source import Source, Spec, open_source
from hmlc_cli.hierarchy.matching import repeats
from hmlc_cli.reading.named import NamedMatrix, orient
from hmlc_cli.reading.options import DEFAULTS, ReadOptions, Role

log = logging.getLogger(__name__)

_FLAG_TYPES = get_type_hints(ReadOptions)
_DELIMITER_WORDS: dict[Any, str] = {"tab": "\t", "\\t": "\t", "space": " "}
_READERS = {
    "libsvm": read_libsvm,
    "fasttext": read_fasttext,
    "corpus": annif.read_corpus,
    "suggestions": annif.read_suggestions,
    "folder": annif.read_folder,
}
_TITLES = {"arff": "ARFF", "libsvm": "LIBSVM", "gaf": "ontology annotations", "coco": "COCO"}
# The flags that a format always obeys. Readers add those that they only sometimes have a use for.
_HEEDED = {
    "table": ("layout", "header", "delimiter", "decimal", "id_column"),
    "json": ("layout", "id_column"),
    "arff": ("id_column", "label_columns", "label_xml"),
    "libsvm": ("layout",),
    "fasttext": ("id_column",),
    "gaf": ("evidence",),
    "coco": ("absent",),
}


def options_from_flags(flags: Mapping[str, Any]) -> ReadOptions:
    """The options for flags as a user gives them: `classes` may be a file, and columns a list."""
    values: dict[str, Any] = {
        name: (",".join(map(str, value)) or None)
        if isinstance(value, list | tuple) and name != "classes"
        else value
        for name, value in flags.items()
    }
    for name, value in values.items():
        if name not in _FLAG_TYPES:
            raise UsageError(f"there is no option {name!r}; see the flags of `hmlc import`")
        for choices in (_FLAG_TYPES[name], *get_args(_FLAG_TYPES[name])):
            if value is not None and get_origin(choices) is Literal:
                check_choice(name, value, choices)
    values["delimiter"] = _DELIMITER_WORDS.get(values.get("delimiter"), values.get("delimiter"))
    if isinstance(values.get("classes"), str | os.PathLike):
        values["classes"] = read_names(values["classes"])
    return replace(ReadOptions(**values), paths={})


def read_labels(spec: Spec, options: ReadOptions = DEFAULTS) -> NamedMatrix:
    """Labels as int8: 1 positive, 0 negative, -1 unknown."""
    return cast(NamedMatrix, _read(open_source(spec), "labels", options)[0])


def read_scores(spec: Spec, options: ReadOptions = DEFAULTS) -> NamedMatrix:
    """Probabilities, logits or hard labels. A whole row of NaN was not predicted."""
    return cast(NamedMatrix, _read(open_source(spec), "scores", options.for_scores())[0])


def read_features(spec: Spec, options: ReadOptions = DEFAULTS) -> NamedMatrix:
    """Features as float32, dense or sparse, and any text. NaN is a missing value."""
    return cast(NamedMatrix, _read(open_source(spec), "features", options)[1])


def read_dataset(
    spec: Spec, options: ReadOptions = DEFAULTS
) -> tuple[NamedMatrix | None, NamedMatrix | None]:
    """The labels and any features or text of a file that holds both. Only text may come without labels."""
    return _read(open_source(spec), "labels", options, with_inputs=True)


def read_names(spec: Spec, what: What = "classes") -> list[str]:
    """Names from a list, a table's column, Mulan's XML, a JSON list, an array or a data file."""
    source = open_source(spec)
    form = recognise(source)
    if form == "npy":
        return _distinct(arrays.as_strings(arrays.read_npy(source), source.name), source)
    if form in ("hdf5", "npz", "mat"):
        return _distinct(read_member_names(source, what), source)
    if form == "xml":
        return read_label_xml(source).names
    if form == "json":
        return _distinct(read_json_names(source), source)
    return read_name_list(source, what)


def is_data_file(spec: Spec) -> bool:
    """Whether this is a file of hmlc's own, as opposed to another program's HDF5 or anything else."""
    source = open_source(spec)
    if source.kind != "hdf5":
        return False
    import h5py

    try:
        with open(source.plain_path, "rb") as stream, h5py.File(stream, "r") as file:
            return "hmlc" in str(file.attrs.get("format"))
    except (OSError, KeyError, RuntimeError, OverflowError) as error:
        raise HmlcError(f"{source.name} is truncated or damaged HDF5; copy or write it again") from error


def _read(
    source: Source, role: Role, options: ReadOptions, with_inputs: bool = False
) -> tuple[NamedMatrix | None, NamedMatrix | None]:
    """The labels or scores and the inputs, as far as asked for, with a note on how they were read."""
    try:
        form = recognise(source, role, options)
        values, inputs = _read_form(source, form, role, options, with_inputs)
    except HmlcError as error:
        error.args = (options.with_advice(str(error)),)
        raise
    options.heeded.update(_HEEDED.get(form, ()))
    if role == "features" or not with_inputs:
        values, inputs = (None, inputs) if role == "features" else (values, None)
    if (shown := values or inputs) is None:
        raise HmlcError(f"{source.name} has no {role}" + (", only labels" if role == "features" else ""))
    log.info("%s: read as %s", shown.source, shown.reading or _TITLES.get(form, f"an array of {role}"))
    if values is not None:
        member = (values.source.removeprefix(source.name) or source.part or "").strip(":/")
        parts = [f"{member}:{column}" for column in values.taken] or [member]
        taken = list(map(source.key, parts))
        values = name_classes(replace(values, taken=taken), role, options, form not in ("table", "json"))
    return values, inputs and _finite(inputs)


def _read_form(
    source: Source, form: str, role: Role, options: ReadOptions, with_inputs: bool
) -> tuple[NamedMatrix | None, NamedMatrix | None]:
    if form == "table":
        from hmlc_cli.formats.tabular.read import read_table

        values, inputs = read_table(source, role, options, with_inputs)
        if options.orientation and not (values and inputs):
            values, inputs = (
                each and orient(each, None, None, options.orientation) for each in (values, inputs)
            )
        return values, inputs
    if form == "json":
        from hmlc_cli.formats.jsonl.read import read_json

        return read_json(source, role, options, with_inputs)
    if form == "arff":
        from hmlc_cli.formats.arff.read import read_arff

        return read_arff(source, options) if with_inputs else read_arff(source, options, role)
    if form in _READERS:
        values, inputs = _READERS[form](source, role, options)
        if form == "libsvm" and role == "labels" and not with_inputs and not (values and values.names):
            raise HmlcError(
                f"{source.name} has only index:value pairs; if they are labels, pass --layout pairs"
            )
        return values, inputs
    if form == "xml":
        raise HmlcError(f"{source.name} is XML or HTML, not {role}; Mulan's label file goes to --label-xml")
    matrix = _read_one(source, form, role, options)
    has_both = with_inputs and _has_features(source, form)
    return (
        (None, matrix)
        if role == "features"
        else (matrix, _read_one(source, form, "features", options) if has_both else None)
    )


def _read_one(source: Source, form: str, role: Role, options: ReadOptions) -> NamedMatrix:
    if form in ("gaf", "coco"):
        return (read_gaf if form == "gaf" else read_coco)(source, role, options)
    if form == "tagprop":
        return arrays.interpret(arrays.read_tagprop(source), role, options)
    if form == "npy":
        return arrays.interpret(NamedMatrix(arrays.read_npy(source), source.name), role, options)
    if is_data_file(source):
        from hmlc_cli.formats import native

        if native.native_path(source, role) is not None:
            return replace(native.read_native(source, role, options), reading="a data file")
    return arrays.interpret(read_member(source, role), role, options)


def _has_features(source: Source, form: str) -> bool:
    if form not in ("hdf5", "npz", "mat") or source.part:
        return False
    if is_data_file(source):
        from hmlc_cli.formats.native import open_data_file

        with open_data_file(source) as data:
            return data.has("features") or data.has("text")
    return has_usual_member(source, "features")


def _finite(features: NamedMatrix) -> NamedMatrix:
    values = features.values
    stored = values if isinstance(values, np.ndarray) else values.data
    if stored.size and np.isinf([np.fmin.reduce(stored, None), np.fmax.reduce(stored, None)]).any():
        rows, columns = (abs(values) == np.inf).nonzero()
        raise HmlcError(
            f"{features.place(rows[0], columns[0])} is infinite or beyond float32; "
            "rescale it, or write NaN if it is missing"
        )
    return features


def _distinct(names: list[str], source: Source) -> list[str]:
    if len(set(names)) < len(names):
        raise HmlcError(f"{source.name} repeats {listing(repeats(names))}; keep one of each")
    return names
