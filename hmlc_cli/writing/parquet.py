"""Matrices and pairs as Parquet."""

from collections.abc import Iterable, Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from hmlc_cli.data.codes import UNKNOWN
from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.named import NamedMatrix
from hmlc_cli.writing.select import Pairs, blocks
from hmlc_cli.writing.write import MEANINGS, axes, pair_header

GROUP_CELLS = 1 << 24


class ParquetWriter:
    """The same columns as in a text table. An unknown label is null."""

    form = "parquet"

    def __init__(self, stream: BinaryIO) -> None:
        self.stream = stream

    def wide(self, matrix: NamedMatrix, role: str) -> None:
        ids, names = axes(matrix)
        if "id" in names:
            raise HmlcError(f"{matrix.source} has a column called 'id', as the ids' would be; add --long")
        number = pa.from_numpy_dtype(matrix.values.dtype)
        schema = pa.schema([("id", pa.string()), *((name, number) for name in names)])
        with pq.ParquetWriter(self.stream, schema) as file:
            for start, block in blocks(matrix, GROUP_CELLS):
                columns = map(_numbers, np.ascontiguousarray(block.T))
                file.write_table(pa.table([ids[start : start + len(block)], *columns], schema=schema))

    def long(
        self,
        matrix: NamedMatrix,
        pairs: Iterable[Pairs],
        role: str,
        with_given: bool,
        titles: Sequence[str] | None,
    ) -> None:
        ids, names, meanings, named = (
            pa.array(texts, pa.string()) for texts in (*axes(matrix), MEANINGS, titles or ())
        )
        number, header = pa.from_numpy_dtype(matrix.values.dtype), pair_header(role, with_given, titles)
        schema = pa.schema([(name, number if at == 2 else pa.string()) for at, name in enumerate(header)])
        with pq.ParquetWriter(self.stream, schema) as file:
            for some in pairs:
                columns = [ids.take(some.rows), names.take(some.columns), _numbers(some.values)]
                columns += [] if some.given is None else [meanings.take(-some.given)]
                columns += [named.take(some.columns)] if titles else []
                file.write_table(pa.table(columns, schema=schema))

    def names(self, columns: dict[str, Sequence[str]]) -> None:
        pq.write_table(pa.table(columns), self.stream)


def _numbers(values: NDArray) -> pa.Array:
    return pa.array(values, mask=values == UNKNOWN if values.dtype == np.int8 else None)
