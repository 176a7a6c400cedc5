"""The vectors that the authors of TagProp published, which only their extension tells."""

import numpy as np

from hmlc_cli.reading.formats.arrays import interpret
from hmlc_cli.reading.named import Matrices, NamedMatrix
from hmlc_cli.reading.opening import Source
from hmlc_cli.reading.options import ReadOptions, Role

# Each row is its length, then its values: the types of the two.
_TYPES = {
    ".hvecs": ("<u2", "<u2"),
    ".hvecs32": ("<u4", "<u4"),
    **dict.fromkeys((".fvec", ".fvecs"), ("<u4", "<f4")),
    **dict.fromkeys((".dvec", ".dvecs"), ("<u4", "<f8")),
}


def matches(source: Source, options: ReadOptions) -> bool:
    return source.suffix in _TYPES


def read(source: Source, options: ReadOptions, role: Role, with_inputs: bool) -> Matrices:
    length_type, value_type = map(np.dtype, _TYPES[source.suffix])
    size = source.plain_path.stat().st_size
    length = int(np.fromfile(source.plain_path, length_type, 1).sum())
    row_bytes = length_type.itemsize + length * value_type.itemsize
    if not length or size % row_bytes:
        raise source.damaged(f"{size:,} bytes are not whole {source.suffix} rows of {length:,} values")
    rows = np.memmap(source.plain_path, [("length", length_type), ("values", value_type, (length,))], "c")
    if (ragged := rows["length"] != length).any():
        row = int(ragged.argmax())
        raise source.damaged(f"row {row + 1} has {rows['length'][row]} values, but row 1 has {length}")
    matrix = NamedMatrix(np.asarray(rows["values"]), source.name, oriented=True)
    return Matrices.of(role, interpret(matrix, role, options))
