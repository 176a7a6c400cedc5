"""Dataclasses of arrays stored in a file, field by field and without pickle."""

import dataclasses
import typing
from typing import Any, TypeVar

from hmlc_cli.data.container import Container

Record = TypeVar("Record")


def store_record(file: Container, path: str, record: Any) -> None:
    """Numbers and strings become attributes; arrays, records and lists of records go under `path`."""
    values = {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
    scalars = {name: value for name, value in values.items() if isinstance(value, str | int | float)}
    file.put(path, None, scalars)
    for name, value in values.items():
        if dataclasses.is_dataclass(value):
            store_record(file, f"{path}/{name}", value)
        elif isinstance(value, list):
            for number, item in enumerate(value):
                store_record(file, f"{path}/{name}/{number}", item)
        elif value is not None and name not in scalars:
            file.put(f"{path}/{name}", value)


def load_record(file: Container, path: str, kind: type[Record]) -> Record:
    """Read what `store_record` wrote. The types come from `kind`, never from the file."""
    attrs = file.attrs(path)
    values: dict[str, Any] = {}
    for name, hint in typing.get_type_hints(kind).items():
        place, options = f"{path}/{name}", (hint, *typing.get_args(hint))
        nested = next((o for o in options if isinstance(o, type) and dataclasses.is_dataclass(o)), None)
        if name in attrs:
            values[name] = attrs[name]
        elif nested and typing.get_origin(hint) is list:
            values[name] = [
                load_record(file, f"{place}/{i}", nested) for i in range(len(file.children(place)))
            ]
        elif not file.has(place):
            if type(None) not in options:
                raise file.error(place, "is missing; make the file again")
            values[name] = None
        elif nested:
            values[name] = load_record(file, place, nested)
        else:
            values[name] = file.read_sparse(place) if file.is_sparse(place) else file.read(place)
    return kind(**values)
