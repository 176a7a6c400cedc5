"""Superseded by `hmlc_cli.matrices`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from hmlc_cli.matrices import CellMatrix
from hmlc_cli.matrices.cell_matrix import _aligned

SparseMatrix = CellMatrix
Matrix: TypeAlias = Any
new = CellMatrix.of


def old(matrix: Any) -> Any:
    return matrix._values if isinstance(matrix, CellMatrix) and matrix._absent is None else matrix


def arrays_too(function: Any) -> Any:
    @functools.wraps(function)
    def call(first: Any, *rest: Any, **options: Any) -> Any:
        from hmlc_cli.matrices import LabelMatrix

        if isinstance(first, np.ndarray):
            return np.asarray(function(LabelMatrix.of(first), *rest, **options))
        result = function(LabelMatrix.of(first), *rest, **options)
        return result.held_as(True) if type(first) is CellMatrix else result

    return call


def dense(matrix: Any, what: str = "a dense copy") -> Any:
    return matrix.dense(what) if isinstance(matrix, CellMatrix) else matrix


def cellwise(function: Callable[..., Any], *matrices: Any) -> Any:
    return old(CellMatrix.cellwise(function, *map(new, matrices)))


def aligned(matrices: Sequence[Any]) -> Any:
    cells, values = _aligned(matrices)
    return CellMatrix(cells, np.zeros(cells.shape[0], cells.dtype)), values


def count(mask: Any, axis: int | None = None) -> Any:
    return new(mask).count(axis)


def fill_rows(matrix: Any, rows: Any, value: float) -> Any:
    return old(new(matrix).fill_rows(rows, value))


def take_columns(matrix: Any, columns: Any, fill: Any) -> Any:
    if isinstance(matrix := old(matrix), CellMatrix):
        return matrix.take_columns(columns)
    if len(columns) == matrix.shape[1] and (columns == np.arange(len(columns))).all():
        return matrix
    return np.where(columns >= 0, matrix[:, columns], np.array(fill, matrix.dtype))


def values_at(matrix: Any, rows: Any, columns: Any) -> Any:
    return new(matrix).at(rows, columns)


def stack_rows(blocks: Sequence[Any]) -> Any:
    return old(CellMatrix.stack([new(block) for block in blocks]))


def place_rows(matrix: Any, rows: Any, total: int, fill: float) -> Any:
    return old(new(matrix).place_rows(rows, total, fill))
