"""A table's features, text and images, encoded as its description says."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hmlc_cli.data import columns as stored
from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.cells import to_matrix
from hmlc_cli.reading.dates import parse_date
from hmlc_cli.reading.describing.columns import Column
from hmlc_cli.reading.describing.description import Description
from hmlc_cli.reading.layouts import rows, values
from hmlc_cli.reading.named import NamedMatrix
from hmlc_cli.reading.values import is_category_value, is_missing
from hmlc_cli.reading.words import JOINT, texts


def shape_inputs(found: Description) -> NamedMatrix:
    table, ids = found.table, rows.row_ids(found)
    return replace(
        _by_name(found) if any(column.kind == "map" for column in found.features) else _by_column(found),
        ids=ids.words if ids else None,
        text=list(_joined_texts(table.cells.select([c.position for c in found.text])))
        if found.text
        else None,
        images=found.images[0].array if found.images else None,
    )


def _by_column(found: Description) -> NamedMatrix:
    meanings = found.meanings
    features = meanings.encode(map(_values, found.features, meanings.features), len(found.table))
    is_plain = not found.text and all(meaning.kind == "number" for meaning in meanings.features)
    matrix = NamedMatrix(features, found.table.name, oriented=not is_plain)
    if is_plain and not found.body.header:
        return matrix
    return replace(matrix, names=meanings.feature_names, columns=meanings)


def _by_name(found: Description) -> NamedMatrix:
    if len(found.features) > 1:
        raise found.ask("it has features by name, and others too; pick some with --feature-columns")
    return to_matrix(values.mapped_cells(found, found.features[0]), "features", found.options)


def _joined_texts(cells: pa.Table) -> Iterator[str]:
    """A line for each column. Few rows are taken at a time, so that the parts' memory is used again."""
    for batch in cells.to_batches(1000):
        for row in zip(*(texts(column, "") for column in batch.columns), strict=True):
            yield "\n".join(row).replace(JOINT, " ")


def _values(column: Column, meaning: stored.Column) -> NDArray:
    if meaning.kind == "number":
        return rows.numbers(column)
    if meaning.kind == "vector":
        vectors, width = rows.vectors(column), len(meaning.parts)
        if vectors.shape[1] not in (0, width):
            raise HmlcError(f"{column.place(0)} has {vectors.shape[1]} values, and not {width}")
        return vectors if vectors.size else np.full((len(vectors), width), np.nan)
    cells = column.words
    if meaning.kind == "category":
        is_given = list(map(is_category_value, cells.words))
        return np.where(is_given, meaning.places(cells.words), np.nan)[cells.codes]
    dates = {cell: parse_date(cell, meaning.format) for cell in cells.words}
    if wrong := [cell for cell in cells.words if dates[cell] is None and not is_missing(cell)]:
        place = column.place(cells.first(wrong[0]))
        raise HmlcError(
            f"{place}: {wrong[0][:40]!r} is not a date; write it as 2024-02-01, or leave it empty"
        )
    return np.array([*dates.values()], "datetime64[s]")[cells.codes]
