"""A data frame of pandas, Polars or Arrow. None of the first two is imported."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.formats.nested import Titles, column, joined, normalised
from hmlc_cli.reading.headings import SURE_ID, words
from hmlc_cli.reading.opening import Source
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.table import Stated, Table


def matches(source: Source, options: ReadOptions) -> bool:
    return source.kind == "frame"


def parse(source: Source, options: ReadOptions) -> Table:
    frame, titles = source.frame, Titles()
    if not hasattr(frame, "iloc"):
        if not hasattr(frame, "__arrow_c_stream__"):
            raise HmlcError(f"a {type(frame).__name__} is neither a file's name nor a data frame")
        return from_arrow(source.name, pa.table(frame), Stated())
    named, index = [(str(name), series) for name, series in frame.items()], None
    if frame.index.name or not np.array_equal(frame.index, np.arange(len(frame))):
        index = str(frame.index.name or "")
        named.insert(0, (index, frame.index.map(str) if frame.index.nlevels > 1 else frame.index))
    cells = pa.table([_from_pandas(series, titles) for _, series in named], [name for name, _ in named])
    return from_arrow(source.name, cells, Stated(id=index, titles=titles))


def from_arrow(name: str, table: pa.Table, stated: Stated) -> Table:
    """A table of any of Arrow's types. An index with no name holds the ids unless a column is named so."""
    titles, names = Titles(stated.titles), [heading.strip() for heading in table.column_names]
    columns = [
        joined([normalised(chunk, titles) for chunk in cells.chunks or [pa.nulls(0)]], titles)
        for cells in table.columns
    ]
    categories = tuple(field.name.strip() for field in table.schema if pa.types.is_dictionary(field.type))
    if stated.id == "" and any(SURE_ID.fullmatch(words(heading)) for heading in names):
        stated = replace(stated, id=None, ignored=("",))
    stated = replace(stated, titles=titles, categories=categories)
    return Table(name, pa.table(columns, names), np.arange(1, len(table) + 1), "row", stated=stated)


def _from_pandas(series: Any, titles: Titles) -> pa.Array | pa.ChunkedArray:
    if series.dtype == object:  # may hold anything, and Arrow would make a field of each key of a mapping
        return column([None if na else cell for cell, na in zip(series, series.isna(), strict=True)], titles)
    return pa.array(series.sparse.to_dense() if hasattr(series, "sparse") else series, from_pandas=True)
