"""A Parquet file, or a folder of them as Spark writes it, with what pandas and Hugging Face note in it."""

import json
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.formats.frames import from_arrow
from hmlc_cli.reading.formats.nested import joined
from hmlc_cli.reading.headings import SPLITS
from hmlc_cli.reading.opening import Source
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.table import Stated, Table
from hmlc_cli.resources import require_memory


def matches(source: Source, options: ReadOptions) -> bool:
    return source.kind == "parquet" or (source.kind == "folder" and bool(_parts(source.path)))


def parse(source: Source, options: ReadOptions) -> Table:
    try:
        table = _read(source)
        notes = table.schema.metadata or {}
        features = json.loads(notes.get(b"huggingface", "{}")).get("info", {}).get("features", {})
        classes = {name: names for name, about in features.items() if (names := _class_names(about))}
        table, index = _with_index(table, json.loads(notes.get(b"pandas", "{}")))
        named = [
            pair for pair in zip(table.column_names, table.columns, strict=True) for pair in _opened(*pair)
        ]
        columns = [_with_names(cells, classes[name]) if name in classes else cells for name, cells in named]
    except (pa.ArrowException, OSError, json.JSONDecodeError) as error:
        raise source.damaged(error) from error
    if not len(table):
        raise HmlcError(f"{source.name} has a header but no rows")
    labels = next(iter(classes)) if len(classes) == 1 else None
    declared = tuple(classes[labels]) if labels and options.label_columns in (None, labels) else ()
    stated = Stated(id=index, declared=declared, labels=labels if declared else None)
    return from_arrow(source.name, pa.table(columns, [name for name, _ in named]), stated)


def _parts(folder: Path) -> list[Path]:
    """The files of data, less the likes of ``_SUCCESS`` and ``_temporary/``."""
    paths = sorted(folder.rglob("*.parquet"))
    return [p for p in paths if p.is_file() and not any(n[0] in "._" for n in p.relative_to(folder).parts)]


def _read(source: Source) -> pa.Table:
    from pyarrow import parquet

    tables, size, is_folder = [], 0, source.kind == "folder"
    for path in _parts(source.path) if is_folder else [source.plain_path]:
        with parquet.ParquetFile(path) as file:
            size += 8 * file.metadata.num_rows * file.metadata.num_columns
            require_memory(size, source.name)
            table = file.read()
        for name, value in _named_by(path.relative_to(source.path)).items() if is_folder else ():
            if name not in table.column_names:
                table = table.append_column(name, pa.repeat(value, len(table)))
        tables.append(table)
    if len({frozenset(table.column_names) for table in tables}) > 1:
        raise HmlcError(f"the Parquet files in {source.name} have different columns; name one file")
    return pa.concat_tables(tables, promote_options="permissive") if len(tables) > 1 else tables[0]


def _named_by(path: Path) -> dict[str, str]:
    """What a part's path says of its rows: Spark's ``year=2024/``, or Hugging Face's ``test-00000``."""
    named = {}
    for part in path.parts:
        key, is_partition, value = map(unquote, part.partition("="))
        if is_partition and part != path.name:
            named[key] = value
        elif (start := re.split("[-.]", part)[0]) in SPLITS:
            named["split"] = start
    return named


def _with_index(table: pa.Table, pandas: dict[str, Any]) -> tuple[pa.Table, str | None]:
    """The table with pandas's index first, and its name. pandas notes a range in place of storing it."""
    if len(levels := pandas.get("index_columns", ())) != 1:
        return table, None
    if isinstance(index := levels[0], str):
        if index not in table.column_names:
            return table, None
        name = "" if index == "__index_level_0__" else index
        return table.drop_columns(index).add_column(0, name, table[index]), name
    numbers, name = range(index["start"], index["stop"], index["step"]), str(index["name"] or "")
    if len(numbers) != len(table) or (numbers == range(len(table)) and not name):
        return table, None
    return table.add_column(0, name, pa.array(numbers)), name


def _opened(name: str, cells: pa.ChunkedArray) -> list[tuple[str, pa.ChunkedArray]]:
    """Hugging Face stores an image as its bytes and its path, either of which may be missing."""
    if not pa.types.is_struct(cells.type) or {field.name for field in cells.type} != {"bytes", "path"}:
        return [(name, cells)]
    parts = dict(zip((field.name for field in cells.type), cells.flatten(), strict=True))
    named = [(name, parts["bytes"]), (f"{name}.path", parts["path"])]
    return [(title, part) for title, part in named if part.null_count < len(part)]


def _class_names(feature: Any) -> list[str] | None:
    """The names of Hugging Face's ClassLabel, or of a list of them."""
    feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
    return (
        feature.get("names") if isinstance(feature, dict) and feature.get("_type") == "ClassLabel" else None
    )


def _with_names(numbers: pa.ChunkedArray, names: list[str]) -> pa.ChunkedArray:
    """A row that is not labelled has the number -1."""

    def named(cells: pa.Array) -> pa.Array:
        if pa.types.is_nested(cells.type):
            lists = cells.to_pylist()
            return pa.array(
                [row and [names[n] for n in row if n >= 0] for row in lists], pa.list_(pa.string())
            )
        return pa.array(names).take(pc.if_else(pc.less(cells, 0), None, cells))

    return joined([named(chunk) for chunk in numbers.chunks], {})
