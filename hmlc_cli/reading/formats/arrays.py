"""NumPy's .npy files, and any bare array's values as labels, scores or features."""

import math
from dataclasses import replace
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError
from hmlc_cli.matrices import LabelMatrix, ScoreMatrix
from hmlc_cli.reading.cells import Listed, float_type, to_matrix, typed
from hmlc_cli.reading.named import Matrices, NamedMatrix, orient
from hmlc_cli.reading.opening import Source
from hmlc_cli.reading.options import ReadOptions, Role
from hmlc_cli.reading.values import as_labels
from hmlc_cli.reading.words import Words, as_text
from hmlc_cli.resources import require_memory


def matches(source: Source, options: ReadOptions) -> bool:
    return source.kind == "npy"


def read(source: Source, options: ReadOptions, role: Role, with_inputs: bool) -> Matrices:
    return Matrices.of(role, interpret(NamedMatrix(_load(source), source.name), role, options))


def names(source: Source, what: str) -> list[str]:
    return as_names(_load(source), source.name)


def _load(source: Source) -> NDArray:
    """Map the file into memory, copy on write."""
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
    read_header = formats.read_array_header_1_0 if is_first_version else formats.read_array_header_2_0
    try:
        shape, _, dtype = read_header(stream)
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


def interpret(matrix: NamedMatrix, role: Role, options: ReadOptions) -> NamedMatrix:
    """Check raw values, an array or a SciPy matrix, and give them the type that their role has."""
    values, source = matrix.values, matrix.source
    if values.ndim > 2 and sum(length > 1 for length in values.shape) == 2:
        values = values.squeeze()
    if not math.prod(values.shape):
        raise HmlcError(f"{source} holds an empty array")
    if role != "features" and _names_one_class_a_row(values, role):
        classes, rows = Words.of(as_names(values, source)), np.arange(values.size)
        listed = to_matrix(Listed(source, matrix.ids, len(rows), rows, classes), role, options)
        return replace(listed, reading="a class for each row")
    if values.dtype.kind not in "biuf":
        raise HmlcError(f"{source} holds {values.dtype}, not real numbers; save it with array.astype(float)")
    if values.ndim not in (1, 2):
        raise HmlcError(f"{source} has the shape {values.shape}, but {role} are a matrix of two dimensions")
    matrix = replace(matrix, values=values.reshape(values.shape[0], -1), reading=f"an array of {role}")
    matrix = orient(matrix, None, None, options.orientation) if options.orientation else matrix
    if isinstance(matrix.values, np.ndarray):
        return typed(matrix, role, options)
    with np.errstate(over="ignore"):  # features that overflow are refused with the infinite ones
        cells = matrix.values.tocsr().astype(float_type(values.dtype, role), copy=False)
    return replace(matrix, values=cells if role == "features" else _stored(cells, matrix, role, options))


def _stored(cells: Any, matrix: NamedMatrix, role: Role, options: ReadOptions) -> LabelMatrix | ScoreMatrix:
    """A score that a SciPy matrix does not store ranks last, which is not the same as a score of 0."""
    given = ScoreMatrix.of(cells)
    values, rows = given.stored.data, given.cell_rows

    def place(cell: int, _: int = 0) -> str:
        return matrix.place(rows[cell], given.stored.indices[cell])

    if role == "labels":
        codes = as_labels(values[:, None], place, matrix.source, options)[:, 0]
        return LabelMatrix.of(given.with_values(codes, options.absent_label))
    unpredicted = np.bincount(rows, np.isnan(values), len(given)) == given.shape[1]
    if (stray := np.isnan(values) & ~unpredicted[rows]).any():
        raise HmlcError(f"{place(stray.argmax())}: the score is NaN; give one, or do not store that cell")
    return given.with_values(values, np.where(unpredicted, np.nan, -np.inf))


def _names_one_class_a_row(values: Any, role: Role) -> bool:
    if not isinstance(values, np.ndarray) or values.size != max(values.shape, default=0):
        return False
    if values.dtype.kind in "SU":
        return True
    numbered = values.dtype.kind in "iu" or (values.dtype.kind == "f" and role == "labels")
    return numbered and values.min() >= 0 and values.max() > 1 and bool((values % 1 == 0).all())


def as_names(values: NDArray, source: str) -> list[str]:
    """A vector of text or of whole numbers."""
    if values.size != max(values.shape, default=1) or values.dtype.kind not in "SUOiuf":
        raise HmlcError(f"{source} is not a list of names")
    try:
        return [
            as_text(item.decode() if isinstance(item, bytes) else item) for item in values.ravel().tolist()
        ]
    except UnicodeDecodeError as error:
        raise HmlcError(f"{source}: the name {error.object!r} is not UTF-8; save the names again") from None
