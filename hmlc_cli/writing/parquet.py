"""Parquet, with the same columns as a text table. An unknown label is null."""

from typing import BinaryIO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow.parquet import ParquetWriter

from hmlc_cli.errors import HmlcError
from hmlc_cli.matrices import UNKNOWN
from hmlc_cli.writing.content import Lines, Wide

GROUP_CELLS = 1 << 24


def write(content: Wide | Lines, stream: BinaryIO) -> None:
    if isinstance(content, Lines):
        kinds = content.columns.values()
        words = [None if isinstance(kind, np.dtype) else pa.array(kind, pa.string()) for kind in kinds]
        types = [pa.from_numpy_dtype(kind) if isinstance(kind, np.dtype) else pa.string() for kind in kinds]
        schema = pa.schema(zip(content.columns, types, strict=True))
        groups = (list(map(_column, block, words)) for block in content.blocks)
    elif "id" in content.headings:
        raise HmlcError("there is a class or feature called 'id', as the ids' column would be; add --long")
    else:
        number = pa.from_numpy_dtype(content.values.dtype)
        schema = pa.schema([("id", pa.string()), *((name, number) for name in content.headings)])
        groups = ([ids, *map(_column, block.T.copy())] for ids, block in content.blocks(GROUP_CELLS))
    with ParquetWriter(stream, schema) as file:
        for columns in groups:
            file.write_table(pa.table(columns, schema=schema))


def _column(values: NDArray, words: pa.Array | None = None) -> pa.Array:
    if words is not None:
        return words.take(pa.array(values, mask=values < 0))
    is_null = values == UNKNOWN if values.dtype == np.int8 else np.ma.getmaskarray(values)
    return pa.array(np.ma.getdata(values), mask=is_null)
