"""Labels, scores, features and names from a file or a data frame: open, parse, describe, shape.

Steps 3 and 4 are imported only for a table, since Arrow takes longer to import than most arrays to read.
"""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, cast, get_args, get_origin, get_type_hints

import numpy as np

from hmlc_cli.errors import HmlcError, UsageError, check_choice, counted, listing
from hmlc_cli.hierarchy.matching import match, match_classes, repeats
from hmlc_cli.reading import formats
from hmlc_cli.reading.named import Matrices, NamedMatrix, orient
from hmlc_cli.reading.opening import Frame, Source, Spec, open_source
from hmlc_cli.reading.options import DEFAULTS, ReadOptions, Role
from hmlc_cli.reading.table import Table
from hmlc_cli.reading.values import is_integer

if TYPE_CHECKING:
    from hmlc_cli.data.columns import Columns

log = logging.getLogger(__name__)

_FLAG_TYPES = get_type_hints(ReadOptions, localns={"Columns": object})
_DELIMITER_WORDS: dict[Any, str] = {"tab": "\t", "\\t": "\t", "space": " "}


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
    values["delimiter"] = mark = _DELIMITER_WORDS.get(values.get("delimiter"), values.get("delimiter"))
    if mark is not None and (len(mark) != 1 or mark in '"\r\n'):
        raise UsageError("--delimiter takes one character, or the word tab or space")
    if isinstance(values.get("classes"), str | os.PathLike):
        values["classes"] = read_names(values["classes"])
    return ReadOptions(**values)


def read_labels(spec: Spec | Frame, options: ReadOptions = DEFAULTS) -> NamedMatrix:
    return cast(NamedMatrix, _read(open_source(spec), "labels", options).values)


def read_scores(spec: Spec | Frame, options: ReadOptions = DEFAULTS) -> NamedMatrix:
    """Probabilities, logits or hard labels. A whole row of NaN was not predicted."""
    if not options.label_columns or options.score_columns or options.scope != options.only_for:
        return cast(NamedMatrix, _read(open_source(spec), "scores", options).values)
    # The flags describe this file alone, so --label-columns names its columns.
    scores = read_scores(spec, replace(options, score_columns=options.label_columns, label_columns=None))
    return replace(scores, used={*scores.used, "label_columns"})


def read_features(spec: Spec | Frame, options: ReadOptions = DEFAULTS) -> NamedMatrix:
    """Features as float32, dense or sparse, and any text. NaN is a missing value."""
    return cast(NamedMatrix, _read(open_source(spec), "features", options).inputs)


def read_dataset(spec: Spec | Frame, options: ReadOptions = DEFAULTS) -> Matrices:
    """The labels and any features or text of a file that holds both. Only text may come without labels."""
    return _read(open_source(spec), "labels", options, with_inputs=True)


def read_frame(frame: Frame, text: Sequence[str] = ()) -> NamedMatrix:
    """A data frame of inputs, of which the columns `text` are text, and the others features as in a file."""
    return read_features(frame, ReadOptions(text=",".join(text) or None, features_beside_text=True))


def read_inputs(spec: Spec | Frame, columns: "Columns", options: ReadOptions = DEFAULTS) -> NamedMatrix:
    """New rows for a model: its columns, found by name and encoded as its training rows were."""
    named = columns if columns.features or columns.text else None
    inputs = read_features(spec, replace(options, columns=named, text=",".join(columns.text) or options.text))
    if not (columns.features and inputs.names):
        return inputs
    theirs = inputs.columns or columns.named(inputs.names)
    values = columns.carry(inputs.values, theirs, inputs.source, "the model")
    return replace(inputs, values=values, names=columns.feature_names, columns=columns)


def read_names(spec: Spec, what: Literal["classes", "ids"] = "classes") -> list[str]:
    """Names from a list, a table's column, Mulan's XML, a JSON list, an array or a data file."""
    source = open_source(spec)
    if (names := formats.read_names(source, what)) is None:
        from hmlc_cli.reading.names import read_name_list

        names = read_name_list(source, what)
    if repeated := repeats(names):
        raise HmlcError(f"{source.name} repeats {listing(repeated)}; keep one of each")
    return names


def _read(source: Source, role: Role, options: ReadOptions, with_inputs: bool = False) -> Matrices:
    """The labels or scores and the inputs, as far as asked for, with a note on how they were read."""
    try:
        parsed = formats.parse(source, options, role, with_inputs)
        if isinstance(parsed, Table):
            from hmlc_cli.reading.describing.describe import describe
            from hmlc_cli.reading.layouts.shape import shape

            parsed = shape(describe(parsed, role, options, with_inputs or role == "features"))
    except HmlcError as error:
        error.args = (options.with_advice(str(error)),)
        raise
    values = None if role == "features" else parsed.values
    inputs = parsed.inputs if role == "features" or with_inputs else None
    if (shown := values or inputs) is None:
        raise HmlcError(f"{source.name} has no {role}" + (", only labels" if role == "features" else ""))
    log.info("%s: read as %s", shown.source, shown.reading)
    if values is not None:
        member = (values.source.removeprefix(source.name) or source.part or "").strip(":/")
        parts = [f"{member}:{column}" for column in values.taken] or [member]
        values = _with_classes(replace(values, taken=list(map(source.key, parts))), options)
    return Matrices(values, inputs and _finite(inputs))


def _with_classes(matrix: NamedMatrix, options: ReadOptions) -> NamedMatrix:
    """--classes names the columns that have no names, or only numbers."""
    if options.classes is None:
        return matrix
    classes = list(options.classes)
    if matrix.names is None:
        return replace(orient(matrix, None, len(classes)), names=classes)
    if matrix.hierarchy or not all(map(is_integer, matrix.names)):
        return matrix
    if (match_classes(matrix.names, classes).positions >= 0).any():
        return matrix
    numbers = [int(name) for name in matrix.names]
    fitting = [first for first in (0, 1) if all(first <= number < first + len(classes) for number in numbers)]
    fitting = [first for first in fitting if options.first_index in (None, first)]
    if len(fitting) > 1 and numbers:
        raise HmlcError(
            f"{matrix.source} numbers its classes, and they could start at 0 or 1; pass --first-index 0 or 1"
        )
    if not fitting:
        raise HmlcError(
            f"{matrix.source} numbers its classes from {min(numbers)} to {max(numbers)}, "
            f"which does not fit the {counted(len(classes), 'name')} in --classes"
        )
    if not matrix.listed:
        return replace(matrix, names=[classes[number - fitting[0]] for number in numbers])
    columns = match([str(fitting[0] + at) for at in range(len(classes))], list(map(str, numbers)))
    return replace(matrix, values=matrix.values.take_columns(columns), names=classes)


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
