"""Bare arrays (.npy and TagProp files), and any array's values as labels, scores or features."""

import math
from dataclasses import replace
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.sparse import SparseMatrix, dense
from hmlc_cli.errors import HmlcError
from hmlc_cli.formats import codes, pairs
from hmlc_cli.formats.source import Source
from hmlc_cli.formats.vocabulary import TextColumn
from hmlc_cli.reading.named import NamedMatrix, orient
from hmlc_cli.reading.options import ReadOptions, Role
from hmlc_cli.resources import require_memory

# Each row is its length, then its values: the types of the two.
_TAGPROP_TYPES = {
    ".hvecs": ("<u2", "<u2"),
    ".hvecs32": ("<u4", "<u4"),
    **dict.fromkeys((".fvec", ".fvecs"), ("<u4", "<f4")),
    **dict.fromkeys((".dvec", ".dvecs"), ("<u4", "<f8")),
}


def read_npy(source: Source) -> NDArray:
    """Map a .npy file into memory, copy on write."""
    try:
        with open(source.plain_path, "rb") as stream:
            shape, dtype = npy_header(stream)
        check_array(shape, dtype, source.name)
        return np.asarray(np.load(source.plain_path, mmap_mode="c" if math.prod(shape) else None))
    except HmlcError:
        raise
    except (ValueError, EOFError, OverflowError) as error:
        raise source.damaged(error) from error


def npy_header(stream: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    """The shape and type that a .npy stream declares."""
    formats = np.lib.format
    is_first_version = formats.read_magic(stream) == (1, 0)
    try:
        shape, _, dtype = (
            formats.read_array_header_1_0 if is_first_version else formats.read_array_header_2_0
        )(stream)
    except Exception as error:  # the header is Python source, and its tokenizer has errors of its own
        raise ValueError("its header cannot be parsed") from error
    return shape, dtype


def check_array(shape: tuple[int, ...], dtype: np.dtype, name: str) -> None:
    """Refuse an array of pickled objects, or one too large to hold, from its declaration alone."""
    if dtype.hasobject:
        raise HmlcError(
            f"{name} holds pickled Python objects, and unpickling can run any code; "
            "save it again with array.astype(float), or array.astype(str) for names"
        )
    require_memory(math.prod(shape) * dtype.itemsize, f"{name} ({' x '.join(f'{n:,}' for n in shape)})")


def read_tagprop(source: Source) -> NamedMatrix:
    """The vectors that the authors of TagProp published."""
    length_type, value_type = map(np.dtype, _TAGPROP_TYPES[source.suffix])
    size = source.plain_path.stat().st_size
    length = int(np.fromfile(source.plain_path, length_type, 1).sum())
    row_bytes = length_type.itemsize + length * value_type.itemsize
    if not length or size % row_bytes:
        raise source.damaged(f"{size:,} bytes are not whole {source.suffix} rows of {length:,} values")
    rows = np.memmap(source.plain_path, [("length", length_type), ("values", value_type, (length,))], "c")
    if (ragged := rows["length"] != length).any():
        row = int(ragged.argmax())
        raise source.damaged(f"row {row + 1} has {rows['length'][row]} values, but row 1 has {length}")
    return NamedMatrix(np.asarray(rows["values"]), source.name, oriented=True)


def interpret(matrix: NamedMatrix, role: Role, options: ReadOptions) -> NamedMatrix:
    """Check a matrix of raw values, dense or sparse, and give it the type that its role has."""
    values, source = matrix.values, matrix.source
    if values.ndim > 2 and sum(length > 1 for length in values.shape) == 2:
        values = values.squeeze()
    if not math.prod(values.shape):
        raise HmlcError(f"{source} holds an empty array")
    if role != "features" and _names_one_class_a_row(values, role):
        return _one_class_a_row(matrix, values.ravel(), role, options)
    if values.dtype.kind not in "biuf":
        raise HmlcError(f"{source} holds {values.dtype}, not real numbers; save it with array.astype(float)")
    if values.ndim not in (1, 2):
        raise HmlcError(f"{source} has the shape {values.shape}, but {role} are a matrix of two dimensions")
    if role != "features" and not isinstance(values, np.ndarray):
        return _from_sparse(matrix, role, options)
    matrix = replace(matrix, values=values.reshape(-1, 1) if values.ndim == 1 else values)
    if options.orientation:
        matrix = orient(matrix, None, None, options.orientation)
    values = matrix.values
    if role == "labels":
        return replace(matrix, values=codes.settle(codes.encode(values, matrix.place), source, options))
    if role == "scores":
        narrow = values.dtype.itemsize <= (4 if values.dtype.kind == "f" else 2)
        values = _as_type(values, np.float32 if narrow else np.float64, source)
        return replace(matrix, values=codes.refuse_stray_nan(values, matrix.place))
    return replace(matrix, values=_as_type(values, np.float32, source))


def _from_sparse(matrix: NamedMatrix, role: Role, options: ReadOptions) -> NamedMatrix:
    """A score that a SciPy matrix does not store was not predicted, which is not the same as a score of 0."""
    if options.orientation:
        matrix = orient(matrix, None, None, options.orientation)
    given = SparseMatrix.of(matrix.values.reshape(matrix.shape[0], -1), 0)
    values, rows = given.stored.data, given.cell_rows

    def place(cell: int, _: int) -> str:
        return matrix.place(rows[cell], given.stored.indices[cell])

    if role == "labels":
        zero = np.zeros(int(given.absent_counts.any()), np.int8)  # shows `settle` that the file has zeros
        settled = codes.settle(np.append(codes.encode(values[:, None], place), zero), matrix.source, options)
        result = given.with_values(settled[: len(values)], options.absent_label)
    else:
        narrow = values.dtype.itemsize <= (4 if values.dtype.kind == "f" else 2)
        values = values.astype(np.float32 if narrow else np.float64, copy=False)
        unpredicted = np.bincount(rows, np.isnan(values), len(given)) == given.shape[1]
        if (stray := np.isnan(values) & ~unpredicted[rows]).any():
            raise HmlcError(
                f"{place(stray.argmax(), 0)}: the score is NaN; give one, or do not store that cell"
            )
        result = given.with_values(values, np.where(unpredicted, np.nan, -np.inf))
    return replace(matrix, values=result if options.sparse else dense(result, matrix.source))


def _as_type(values: Any, dtype: type, source: str) -> Any:
    with np.errstate(over="ignore"):  # features that overflow are refused with the infinite ones
        if not isinstance(values, np.ndarray):
            return values.astype(dtype, copy=False)
        check_array(values.shape, np.dtype(dtype), source)
        return np.ascontiguousarray(values, dtype)


def _names_one_class_a_row(values: Any, role: Role) -> bool:
    if not isinstance(values, np.ndarray) or values.size != max(values.shape, default=0):
        return False
    if values.dtype.kind in "SU":
        return True
    numbered = values.dtype.kind in "iu" or (values.dtype.kind == "f" and role == "labels")
    return numbered and values.min() >= 0 and values.max() > 1 and bool((values % 1 == 0).all())


def _one_class_a_row(matrix: NamedMatrix, classes: NDArray, role: Role, options: ReadOptions) -> NamedMatrix:
    column = TextColumn.of(as_strings(classes, matrix.source))
    lists, rows = [[word] for word in column.words], np.arange(len(classes))
    return pairs.from_lists(matrix.source, matrix.ids, len(rows), rows, lists, column.codes, role, options)


def as_strings(values: NDArray, source: str) -> list[str]:
    """A vector of text or of whole numbers as names."""
    if values.size != max(values.shape, default=1) or values.dtype.kind not in "SUOiuf":
        raise HmlcError(f"{source} is not a list of names")
    items = values.ravel().tolist()
    if values.dtype.kind == "f":
        return [f"{item:.15g}" for item in items]
    return [
        (item.decode(errors="replace") if isinstance(item, bytes) else str(item)).strip() for item in items
    ]
