"""Dataclasses of arrays stored in a file, field by field and without pickle."""

import dataclasses
import types
import typing
from typing import Any, TypeVar

import numpy as np

from hmlc_cli.data.container import Container
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import CellMatrix

Record = TypeVar("Record")


def store_record(file: Container, path: str, record: Any) -> None:
    """Numbers and strings become attributes; arrays, records, lists and dictionaries go under `path`.

    A field that holds the hierarchy is left out, since the file has that already.
    """
    if isinstance(record, CellMatrix) and record.held()[1] is not None:
        record = {"stored": record.stored, "absent": record.absent}
    elif dataclasses.is_dataclass(record):
        record = {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
    elif isinstance(record, list) and not (record and isinstance(record[0], str)):
        record = {str(number): item for number, item in enumerate(record)}
    if not isinstance(record, dict):
        file.put(path, record)
        return
    scalars = {
        name: value for name, value in record.items() if isinstance(value, str | int | float | np.generic)
    }
    file.put(path, None, scalars)
    for name, value in record.items():
        if name not in scalars and value is not None and not isinstance(value, Hierarchy):
            store_record(file, f"{path}/{name}", value)


def load_record(file: Container, path: str, kind: type[Record], hierarchy: Hierarchy | None = None) -> Record:
    """Read what `store_record` wrote. The types come from `kind`, never from the file."""
    return _load(file, path, kind, hierarchy)


def _load(file: Container, path: str, hint: Any, hierarchy: Hierarchy | None) -> Any:
    group, _, name = path.rpartition("/")
    if group and name in (attrs := file.attrs(group)):
        return attrs[name]
    union = typing.get_origin(hint) in (types.UnionType, typing.Union)
    options = typing.get_args(hint) if union else (hint,)
    kind, arguments = typing.get_origin(options[0]) or options[0], typing.get_args(options[0])
    if kind is Hierarchy:
        return hierarchy
    if not file.has(path):
        if type(None) not in options:
            raise file.error(path, "is missing; make the file again")
        return None
    matrix = kind if isinstance(kind, type) and issubclass(kind, CellMatrix) else None
    if file.has(f"{path}/stored") and file.has(f"{path}/absent"):
        return (matrix or CellMatrix)(file.read_sparse(f"{path}/stored"), file.read(f"{path}/absent"))
    if matrix:
        return matrix(file.read(path))
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        hints, names = typing.get_type_hints(kind), [field.name for field in dataclasses.fields(kind)]
        return kind(**{name: _load(file, f"{path}/{name}", hints[name], hierarchy) for name in names})
    if kind in (list, dict):
        names = [*file.attrs(path), *file.children(path)]
        if kind is dict:
            return {name: _load(file, f"{path}/{name}", arguments[1], hierarchy) for name in names}
        if arguments == (str,) and not file.is_group(path):
            return file.read_strings(path)
        return [_load(file, f"{path}/{number}", arguments[0], hierarchy) for number in range(len(names))]
    return file.read_sparse(path) if file.is_sparse(path) else file.read(path)
