"""What labels, scores and masks of their cells share. Only this package knows how the cells are held."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partialmethod
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmlc_cli.matrices.csr import find, from_mask, new_csr, only_cells, rows_of, union, with_data
from hmlc_cli.resources import require_memory

if TYPE_CHECKING:
    from scipy.sparse import csr_array

BLOCK_CELLS = 1 << 19
MOST_DENSE_CELLS = 50_000_000  # up to this many, any matrix may be worked on as an array
MOST_LISTED_CELLS = MOST_DENSE_CELLS // 2
THIN = 16  # where fewer than one cell in this many is held, it is quicker to go through those alone
BYTES_PER_LISTED_CELL = 24  # while a list of cells is sorted into rows

# What a row may leave out, by NumPy's kind of number: for masks, labels, origins and scores.
BLANKS: dict[str, tuple] = {"b": (False, True), "i": (0, -1), "u": (0, 3, 1), "f": (-np.inf, np.nan)}


class CellMatrix:
    """A value for each row and class, which never changes.

    It is held as an array, or as a list: the `stored` cells, and for each row the one value, `absent`, of all
    the others. Any matrix can be read either way. Comparing one with a number or another matrix gives a mask.
    """

    def __init__(self, values: Any, absent: NDArray | None = None) -> None:
        """An array, or a CSR matrix with sorted indices and each row's `absent` value. `of` takes more."""
        self._values, self._absent = values, absent

    @classmethod
    def _new(cls, values: Any, absent: NDArray | None = None) -> Self:
        return cls(values, absent)

    @classmethod
    def of(cls, values: Any, absent: ArrayLike | None = None) -> Self:
        """From such a matrix, an array, or a SciPy matrix with one `absent` value for all rows or each."""
        if isinstance(values, CellMatrix):
            return values if isinstance(values, cls) else cls._new(values._values, values._absent)
        if absent is None and not hasattr(values, "tocsr"):
            return cls._new(np.asarray(values))
        stored = new_csr(values)
        stored.sum_duplicates()
        return cls._new(stored, _each_row(BLANKS[stored.dtype.kind][0] if absent is None else absent, stored))

    @classmethod
    def from_cells(
        cls, rows: NDArray, columns: NDArray, values: NDArray, shape: tuple[int, int], absent: ArrayLike
    ) -> Self:
        """No cell may be given twice."""
        return cls.of(new_csr((values, (rows, columns)), shape=shape), absent)

    @classmethod
    def marking(cls, rows: NDArray, columns: NDArray, shape: tuple[int, int]) -> Self:
        """The mask of some cells."""
        return cls.from_cells(rows, columns, np.ones(len(rows), bool), shape, False)

    @classmethod
    def empty(cls, shape: tuple[int, int], absent: NDArray | np.generic) -> Self:
        """One value throughout, or throughout each row."""
        return cls.of(new_csr(shape, dtype=absent.dtype), absent)

    @classmethod
    def stack(cls, blocks: Sequence[CellMatrix]) -> Self:
        """Some rows under others."""
        if len(blocks) == 1:
            return cls.of(blocks[0])
        if all(block._absent is None for block in blocks):
            return cls._new(np.vstack([block._values for block in blocks]))
        from scipy.sparse import vstack

        absent = np.concatenate([block.absent for block in blocks])
        return cls.of(vstack([block.stored for block in blocks], "csr"), absent)

    @classmethod
    def cellwise(cls, function: Callable[..., NDArray], *matrices: CellMatrix) -> Self:
        """Apply a function of arrays that works cell by cell."""
        if any(matrix._absent is None for matrix in matrices):
            return cls._new(function(*(matrix.dense() for matrix in matrices)))
        cells, values = _aligned(matrices)
        return cls._listing(cells, function(*values), function(*(matrix.absent for matrix in matrices)))

    @classmethod
    def classwise(
        cls, function: Callable[..., NDArray], classes: NDArray[np.bool_], *matrices: CellMatrix
    ) -> Self:
        """`cellwise`, for a function that is first told whether the cell's class is among the `classes`.

        A cell that no list stores counts as among them, so use it where the other classes do not matter.
        """
        if any(matrix._absent is None for matrix in matrices):
            return cls._new(function(classes, *(matrix.dense() for matrix in matrices)))
        cells, values = _aligned(matrices)
        absent = function(np.True_, *(matrix.absent for matrix in matrices))
        return cls._listing(cells, function(classes[cells.indices], *values), absent)

    @classmethod
    def _listing(cls, cells: csr_array, values: NDArray, absent: ArrayLike) -> Self:
        stored = with_data(cells, values)
        absent = _each_row(absent, stored)
        return cls._new(only_cells(stored, _differ(values, absent[rows_of(stored)])), absent)

    # Its size

    @property
    def shape(self) -> tuple[int, int]:
        return self._values.shape

    @property
    def dtype(self) -> np.dtype:
        return self._values.dtype

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def held_cells(self) -> int:
        return self._values.size

    @property
    def row_cells(self) -> float:
        """How many cells a row holds, on average over those that hold any."""
        if self._absent is None:
            return self.shape[1]
        return self.held_cells / max(int(np.count_nonzero(np.diff(self._values.indptr))), 1)

    @property
    def is_large(self) -> bool:
        """Whether an array of all its cells would be far larger than it is, and too large to be worth it."""
        return self._absent is not None and self.shape[0] * self.shape[1] > MOST_DENSE_CELLS

    @property
    def is_thin(self) -> bool:
        """Whether it is quicker to work on the `stored` cells than on `dense()`. The result is the same."""
        return self.is_large or (self._absent is not None and self.row_cells * THIN < self.shape[1])

    # As an array

    def dense(self, what: str = "a dense copy") -> NDArray:
        """Do not change the result in place. `what` starts the error if it does not fit in memory."""
        if self._absent is None:
            return self._values
        n, m = self.shape
        require_memory(float(n) * m * self.dtype.itemsize, f"{what} ({n:,} x {m:,})")
        values = np.repeat(self._absent[:, None], m, axis=1)
        values[self.cell_rows, self.stored.indices] = self.stored.data
        return values

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray:
        return np.array(self.dense(), dtype, copy=copy or None)

    # As a list

    @cached_property
    def _list(self) -> tuple[csr_array, NDArray]:
        """Each row of an array leaves out its commonest blank value."""
        if self._absent is not None:
            return self._values, self._absent
        blanks = np.array(BLANKS[self.dtype.kind], self.dtype)
        others = [np.count_nonzero(_differ(self._values, blank), axis=1) for blank in blanks]
        absent = blanks[np.argmin(others, axis=0)]
        return from_mask(self._values, _differ(self._values, absent[:, None])), absent

    @property
    def stored(self) -> csr_array:
        """It has sorted indices and keeps its zeros, which SciPy's arithmetic would drop."""
        return self._list[0]

    @property
    def absent(self) -> NDArray:
        return self._list[1]

    @property
    def cell_rows(self) -> NDArray[np.intp]:
        """The row of each stored cell."""
        return rows_of(self.stored)

    @property
    def absent_counts(self) -> NDArray[np.int64]:
        return self.shape[1] - np.diff(self.stored.indptr).astype(np.int64)

    def with_values(self, values: NDArray, absent: ArrayLike) -> Self:
        """Other values in the stored cells. Those that equal their row's absent value are then not stored."""
        return self._listing(self.stored, values, absent)

    def cells_of(self, value: float) -> csr_array:
        """The stored cells that hold a value, as a boolean matrix."""
        return only_cells(with_data(self.stored, np.ones(self.stored.nnz, bool)), self.stored.data == value)

    def as_csr(self) -> csr_array:
        """All the true cells of a mask."""
        if self._absent is None or self._absent.any():
            return from_mask(values := self.dense(), values)
        return self.cells_of(True)

    # For files

    def held_as(self, sparse: bool) -> Self:
        """The same cells, for a file that is to store them one way or the other."""
        return self._new(*self._list) if sparse else self._new(self.dense())

    def held_like(self, other: CellMatrix) -> Self:
        return self.held_as(sparse=other._absent is not None)

    def held(self) -> tuple[Any, NDArray | None]:
        """The arguments that make it again."""
        return self._values, self._absent

    def arrays(self) -> list[NDArray]:
        """All that it holds, for a digest."""
        if self._absent is None:
            return [self._values]
        return [self._absent, self.stored.indptr, self.stored.indices, self.stored.data]

    # Parts of it

    def __getitem__(self, rows: slice | NDArray) -> Self:
        return self._new(self._values[rows], None if self._absent is None else self._absent[rows])

    def blocks(self, dense: bool = False) -> Iterator[tuple[slice, Self]]:
        """Consecutive rows with their positions, each block few enough to copy or to make `dense`."""
        step = max(1, int(BLOCK_CELLS / max(self.shape[1] if dense else self.row_cells, 1)))
        for start in range(0, len(self), step):
            rows = slice(start, min(start + step, len(self)))
            yield rows, self[rows]

    def at(self, rows: NDArray[np.integer], columns: NDArray[np.integer]) -> NDArray:
        if self._absent is None:
            return self._values[rows, columns]
        values, places = self._absent[rows], find(self.stored, rows, columns)
        values[places >= 0] = self.stored.data[places[places >= 0]]
        return values

    def take_rows(self, rows: NDArray[np.intp], fill: float) -> Self:
        """The rows at some positions, and `fill` throughout a row at -1."""
        if _is_all(rows, len(self)):
            return self
        found = np.flatnonzero(rows >= 0)
        return self[rows[found]].place_rows(found, len(rows), fill)

    def place_rows(self, rows: NDArray[np.integer], total: int, fill: float) -> Self:
        """A matrix of `total` rows, with these at the positions `rows` and `fill` throughout the others."""
        if _is_all(rows, total):
            return self
        if self._absent is None:
            whole = np.full((total, self.shape[1]), fill, dtype=self.dtype)
            whole[rows] = self._values
            return self._new(whole)
        if (np.diff(rows) < 0).any():
            return self[np.argsort(rows)].place_rows(np.sort(rows), total, fill)
        absent, lengths = np.full(total, fill, self.dtype), np.zeros(total + 1, self.stored.indptr.dtype)
        absent[rows], lengths[rows + 1] = self._absent, np.diff(self.stored.indptr)
        parts = (self.stored.data, self.stored.indices, lengths.cumsum(dtype=lengths.dtype))
        return self._new(new_csr(parts, (total, self.shape[1])), absent)

    def take_columns(self, columns: NDArray[np.intp], fill: float | None = None) -> Self:
        """Distinct columns in another order. One at -1 holds `fill`, or else each row's `absent` value."""
        if _is_all(columns, self.shape[1]):
            return self
        found, new = np.flatnonzero(columns >= 0), np.flatnonzero(columns < 0)
        shape = (len(self), len(columns))
        if self._absent is None:
            source = self._values if len(found) else np.zeros((len(self), 1), self.dtype)
            values = source.take(np.maximum(columns, 0), 1)
            if len(new):
                values[:, new] = self.absent[:, None] if fill is None else fill
            return self._new(values)
        target = np.full(self.shape[1], -1)
        target[columns[found]] = found
        moved = target[self.stored.indices]
        kept = moved >= 0
        taken = self.from_cells(self.cell_rows[kept], moved[kept], self.stored.data[kept], shape, self.absent)
        if fill is None or not len(new):
            return taken
        rows = np.flatnonzero(_differ(self._absent, np.array(fill, self.dtype)))
        require_memory(BYTES_PER_LISTED_CELL * len(rows) * len(new), f"adding {len(new):,} classes")
        return taken.with_cells(rows.repeat(len(new)), np.tile(new, len(rows)), fill)

    def transposed(self) -> Self:
        if self._absent is not None and len(np.unique(self._absent)) == 1:
            return self.of(self.stored.T, self._absent[0])
        return self._new(np.ascontiguousarray(self.dense().T))

    # Changed copies

    def map(self, function: Callable[[NDArray], NDArray]) -> Self:
        return self.cellwise(function, self)

    def filled(self, mask: CellMatrix, value: float) -> Self:
        """With one value in the cells of a mask."""
        fill = np.array(value, self.dtype)
        return self.cellwise(lambda old, chosen: np.where(chosen, fill, old), self, mask)

    def fill_rows(self, rows: NDArray[np.bool_], value: float) -> Self:
        """With one value throughout some rows."""
        fill = np.array(value, self.dtype)
        if self._absent is None:
            return self._new(np.where(rows[:, None], fill, self._values))
        values = np.where(rows[self.cell_rows], fill, self.stored.data)
        return self.with_values(values, np.where(rows, fill, self._absent))

    def with_cells(self, rows: NDArray[np.integer], columns: NDArray[np.integer], values: ArrayLike) -> Self:
        """With other values in some distinct cells."""
        values = np.broadcast_to(np.asarray(values, self.dtype), rows.shape)
        if self._absent is None:
            changed = self._values.copy()
            changed[rows, columns] = values
            return self._new(changed)
        chosen = CellMatrix.marking(rows, columns, self.shape)
        return self.cellwise(np.where, chosen, self.from_cells(rows, columns, values, self.shape, 0), self)

    # Masks

    def _compare(self, operator: Callable[..., NDArray], other: Any) -> CellMatrix:
        if isinstance(other, CellMatrix):
            return CellMatrix.cellwise(operator, self, other)
        return CellMatrix.cellwise(lambda cells: operator(cells, other), self)

    __eq__ = partialmethod(_compare, np.equal)  # type: ignore[assignment]
    __ne__ = partialmethod(_compare, np.not_equal)  # type: ignore[assignment]
    __gt__ = partialmethod(_compare, np.greater)
    __ge__ = partialmethod(_compare, np.greater_equal)
    __and__ = partialmethod(_compare, np.logical_and)
    __or__ = partialmethod(_compare, np.logical_or)

    def __invert__(self) -> CellMatrix:
        return CellMatrix.cellwise(np.logical_not, self)

    def __bool__(self) -> bool:
        raise TypeError("a matrix is neither true nor false; ask for its count()")

    def count(self, axis: int | None = None) -> Any:
        """The true cells of a mask: in all, in each row (`axis` 1) or in each class (`axis` 0)."""
        if self._absent is None:
            return np.count_nonzero(self._values, axis=axis)
        rows = self.cell_rows
        change = self.stored.data.astype(np.int8) - self._absent[rows]
        if axis == 0:
            by_class = np.bincount(self.stored.indices, change, self.shape[1])
            return by_class.astype(np.int64) + self._absent.sum()
        by_row = np.bincount(rows, change, len(self)).astype(np.int64) + self._absent * self.shape[1]
        return by_row if axis == 1 else int(by_row.sum())

    def any_in(self, classes: NDArray[np.bool_] | None = None) -> NDArray[np.bool_]:
        """Whether each row of a mask has a true cell, among the `classes` if they are given."""
        return (self if classes is None else self.take_columns(np.flatnonzero(classes))).row_max()

    def row_max(self) -> NDArray:
        """Each row's highest value."""
        if not self.shape[1]:
            return np.full(len(self), min(BLANKS[self.dtype.kind]), self.dtype)
        if self._absent is None:
            return self._values.max(axis=1)
        highest = self._absent.copy()
        full = np.flatnonzero(self.absent_counts == 0)
        highest[full] = self.stored.data[self.stored.indptr[full]]
        np.maximum.at(highest, self.cell_rows, self.stored.data)
        return highest

    def within(
        self,
        rows: NDArray[np.bool_] | None = None,
        classes: NDArray[np.bool_] | None = None,
        exact: bool = False,
    ) -> CellMatrix:
        """The mask, false outside some rows and classes.

        A row whose absent cells are true must then list the classes on one side or the other. Where that
        would take more than `MOST_LISTED_CELLS`, its absent cells stay true in every class, unless `exact`.
        """
        mask: CellMatrix = self if rows is None else self.fill_rows(~rows, False)
        if classes is None or classes.all():
            return mask
        mask = CellMatrix.classwise(np.logical_and, classes, mask)
        if mask._absent is None or not mask.absent.any():
            return mask
        usual = bool(2 * classes.sum() > len(classes))
        listed = np.flatnonzero(classes != usual).astype(np.int32)
        if (cells := int(mask.absent.sum()) * len(listed)) > MOST_LISTED_CELLS and not exact:
            return mask
        require_memory(BYTES_PER_LISTED_CELL * cells, f"listing {len(listed):,} classes in each row")
        indices = np.tile(listed, mask.absent.sum())
        pointers = np.r_[0, mask.absent.cumsum() * len(listed)].astype(np.int32)
        exceptions = new_csr((np.full(len(indices), not usual), indices, pointers), mask.shape)
        return mask & CellMatrix(exceptions, ~mask.absent | usual)


def _aligned(matrices: Sequence[CellMatrix]) -> tuple[csr_array, list[NDArray]]:
    """The cells that any of the matrices stores, and each one's values in them."""
    if len(matrices) == 1:
        return matrices[0].stored, [matrices[0].stored.data]
    cells, owned = union([matrix.stored for matrix in matrices])
    rows = rows_of(cells)
    values = [matrix.absent[rows] for matrix in matrices]
    for matrix, own, filled in zip(matrices, owned, values, strict=True):
        filled[own] = matrix.stored.data
    return cells, values


def _each_row(absent: ArrayLike, stored: csr_array) -> NDArray:
    return np.broadcast_to(np.asarray(absent, stored.dtype), stored.shape[:1]).copy()


def _is_all(positions: NDArray[np.integer], length: int) -> bool:
    return len(positions) == length and bool((positions == np.arange(length)).all())


def _differ(first: NDArray, second: NDArray) -> NDArray[np.bool_]:
    unequal = first != second
    return unequal & ~(np.isnan(first) & np.isnan(second)) if first.dtype.kind == "f" else unequal
