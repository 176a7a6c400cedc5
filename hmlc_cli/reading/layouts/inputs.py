"""A table's features and text, encoded as its description's columns say."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hmlc_cli.data.columns import Column
from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.dates import parse_date
from hmlc_cli.reading.describing.description import Body, Description
from hmlc_cli.reading.layouts import rows
from hmlc_cli.reading.named import NamedMatrix
from hmlc_cli.reading.values import is_category_value, is_missing
from hmlc_cli.reading.words import JOINT, texts


def features(found: Description) -> NamedMatrix:
    body, columns = found.body, found.columns
    pairs = zip(found.features, columns.features, strict=True)
    values = columns.encode((_values(body, *pair) for pair in pairs), len(body))
    is_plain = not found.text and all(column.kind == "number" for column in columns.features)
    matrix = NamedMatrix(values, body.table.name, oriented=not is_plain)
    if body.header or not is_plain:
        matrix = replace(matrix, names=columns.feature_names, columns=columns)
    return with_rows(matrix, found)


def with_rows(matrix: NamedMatrix, found: Description) -> NamedMatrix:
    """With the ids, and any text and images."""
    cells, ids = found.body.table.cells, rows.row_ids(found)
    return replace(
        matrix,
        ids=ids.words if ids else None,
        text=list(_joined_texts(cells.select(found.text))) if found.text else None,
        images=cells[found.images[0]] if found.images else None,
    )


def _joined_texts(cells: pa.Table) -> Iterator[str]:
    """A line for each column. Few rows are taken at a time, so that the parts' memory is used again."""
    for batch in cells.to_batches(1000):
        for row in zip(*(texts(column, "") for column in batch.columns), strict=True):
            yield "\n".join(row).replace(JOINT, " ")


def _values(body: Body, position: int, column: Column) -> NDArray:
    if column.kind == "number":
        return rows.numbers(body, position)
    if column.kind == "vector":
        vectors = rows.vectors(body, position)
        if vectors.shape[1] not in (0, len(column.parts)):
            raise HmlcError(
                f"{body.place(0, position)} has {vectors.shape[1]} values, and not {len(column.parts)}"
            )
        return vectors if vectors.size else np.full((len(body), len(column.parts)), np.nan)
    cells = body.words(position)
    if column.kind == "category":
        is_given = list(map(is_category_value, cells.words))
        return np.where(is_given, column.places(cells.words), np.nan)[cells.codes]
    dates = [None if is_missing(cell) else parse_date(cell, column.format) for cell in cells.words]
    for cell, date in zip(cells.words, dates, strict=True):
        if date is None and not is_missing(cell):
            place = body.place(cells.first(cell), position)
            raise HmlcError(
                f"{place}: {cell[:40]!r} is not a date; write it as 2024-02-01, or leave it empty"
            )
    return np.array(dates, "datetime64[s]")[cells.codes]
