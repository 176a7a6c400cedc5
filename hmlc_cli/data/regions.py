"""Superseded by `hmlc_cli.matrices`."""

from typing import Any

from hmlc_cli.data.sparse import new, old
from hmlc_cli.matrices import CellMatrix
from hmlc_cli.matrices.cell_matrix import MOST_DENSE_CELLS as MOST_DENSE_CELLS


def is_large(matrix: Any) -> bool:
    return new(matrix).is_large


def equal(matrix: Any, value: float) -> Any:
    return old(new(matrix) == value)


def unequal(matrix: Any, value: float) -> Any:
    return old(new(matrix) != value)


def filled(matrix: Any, mask: Any, value: float) -> Any:
    return old(new(matrix).filled(new(mask), value))


def classwise(function: Any, classes: Any, *matrices: Any) -> Any:
    return old(CellMatrix.classwise(function, classes, *map(new, matrices)))


def rows_with(mask: Any, classes: Any = None) -> Any:
    return new(mask).any_in(classes)


def as_csr(mask: Any) -> Any:
    return new(mask).as_csr()


def within(mask: Any, rows: Any = None, classes: Any = None) -> Any:
    return old(new(mask).within(rows, classes))
