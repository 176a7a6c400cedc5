"""Products and selections on sparse matrices, whose cost follows the cells kept and not the shape."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.sparse import csr_array

from hmlc_cli.matrices import kernels
from hmlc_cli.resources import thread_count

Result = TypeVar("Result")


def in_blocks(
    work: Callable[[slice], Result], costs: NDArray, most_cost: float, most_rows: int = 1024
) -> Iterator[Result]:
    """Run `work` on consecutive slices of rows, in threads. No slice depends on the number of threads."""
    spent = np.cumsum(np.maximum(costs, most_cost / most_rows)) // most_cost
    cuts = [0, *(np.flatnonzero(np.diff(spent)) + 1).tolist(), len(costs)]
    pool = ThreadPoolExecutor(thread_count())
    try:
        yield from pool.map(work, [slice(*ends) for ends in pairwise(cuts)])
    finally:
        pool.shutdown(cancel_futures=True)


def by_rows(work: Callable[[slice], csr_array], count: int) -> csr_array:
    """Stack the results of `work` on slices of `count` rows."""
    return stack(list(in_blocks(work, np.ones(count), 512)))


def stack(blocks: Sequence[csr_array]) -> csr_array:
    stacked = sparse.vstack(blocks, format="csr")
    stacked.sort_indices()  # as a stored model's will be
    return stacked


def from_rows(values: ArrayLike, columns: ArrayLike, lengths: ArrayLike, width: int) -> csr_array:
    """A matrix from its rows' entries, end to end, with the narrowest indices that serve."""
    starts = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
    index = np.int32 if starts[-1] < 2**31 else np.int64
    arrays = np.asarray(values, np.float32), np.asarray(columns, index), starts.astype(index)
    return csr_array(arrays, (len(starts) - 1, width))


def with_values(matrix: csr_array, values: ArrayLike) -> csr_array:
    """The same cells with other values."""
    values = np.broadcast_to(values, matrix.nnz).astype(np.float32)
    return csr_array((values, matrix.indices.copy(), matrix.indptr.copy()), matrix.shape)


def only(matrix: csr_array, kept: NDArray[np.bool_]) -> csr_array:
    """The cells for which `kept` is true."""
    lengths = np.diff(np.concatenate([[0], np.cumsum(kept)])[matrix.indptr])
    return from_rows(matrix.data[kept], matrix.indices[kept], lengths, matrix.shape[1])


def lengths(matrix: csr_array) -> NDArray[np.integer]:
    """The number of cells in each row."""
    return np.diff(matrix.indptr)


def spread(per_row: NDArray, matrix: csr_array) -> NDArray:
    """Each row's value, once for each of its cells."""
    return np.repeat(per_row, lengths(matrix), axis=0)


def reduce_rows(operation: np.ufunc, values: NDArray, matrix: csr_array) -> NDArray:
    """Reduce values, one for each cell, over each row; 0 for an empty row."""
    result = np.zeros((matrix.shape[0], *values.shape[1:]), values.dtype)
    filled = lengths(matrix) > 0
    result[filled] = operation.reduceat(values, matrix.indptr[:-1][filled])
    return result


def unit_rows(matrix: csr_array, power: int = 2) -> csr_array:
    """Scale each row to length 1, or with `power` 1 to sum 1."""
    sizes = reduce_rows(np.add, np.abs(matrix.data) ** power, matrix) ** (1 / power)
    return with_values(matrix, matrix.data / spread(np.maximum(sizes, 1e-20), matrix))


def largest(matrix: csr_array, count: int | NDArray) -> csr_array:
    """Each row's `count` cells of greatest size, in the order that they had."""
    kept = np.minimum(lengths(matrix), count)
    if (total := int(kept.sum())) == matrix.nnz:
        return matrix
    starts = np.concatenate([[0], np.cumsum(kept, dtype=np.int64)]).astype(np.uint64)
    found = kernels.Csr(starts, np.zeros(total, np.uint32), np.zeros(total, np.float32), int(matrix.shape[1]))
    kernels.keep_largest(view(matrix), np.empty(lengths(matrix).max(), np.float32), found)
    return from_rows(found.values, found.columns.view(np.int32), kept, matrix.shape[1])


@dataclass(frozen=True)
class Lists:
    """A sparse matrix with each row's largest cells first, an order that SciPy would not keep."""

    starts: NDArray[np.integer]
    columns: NDArray[np.integer]
    values: NDArray[np.float32]
    width: int

    def __post_init__(self) -> None:
        self.matrix.check_format(full_check=True)  # they may come from a file, and kernels check no index

    @property
    def matrix(self) -> csr_array:
        return csr_array((self.values, self.columns, self.starts), (len(self.starts) - 1, self.width))


def inverted(matrix: csr_array, longest: int) -> Lists:
    """For each column, its `longest` largest cells."""
    return largest_first(matrix.T.tocsr(), longest)


def largest_first(matrix: csr_array, longest: int) -> Lists:
    """Each row's `longest` largest cells."""
    lists = largest(matrix, longest)
    lists = lists.copy() if lists is matrix else lists

    def sort(rows: slice) -> None:
        cells = slice(lists.indptr[rows.start], lists.indptr[rows.stop])
        owners = np.repeat(
            np.arange(rows.stop - rows.start), np.diff(lists.indptr[rows.start : rows.stop + 1])
        )
        order = _descending(owners, lists.data[cells])
        lists.data[cells], lists.indices[cells] = lists.data[cells][order], lists.indices[cells][order]

    list(in_blocks(sort, lengths(lists), 1 << 16, 1 << 16))
    return Lists(lists.indptr, lists.indices, lists.data, int(lists.shape[1]))


def ranks(matrix: csr_array) -> NDArray[np.intp]:
    """Each cell's place in its row, by size; the largest has 0."""
    rows = spread(np.arange(matrix.shape[0]), matrix)
    places = np.empty(matrix.nnz, np.intp)
    places[_descending(rows, matrix.data)] = np.arange(matrix.nnz) - matrix.indptr[rows]
    return places


def _descending(rows: NDArray[np.intp], values: NDArray[np.float32]) -> NDArray[np.intp]:
    # Positive floats order as their bits do, so one sort of integers orders every row.
    return np.argsort((rows << 32) - np.abs(values).view(np.int32), kind="stable")


def top_products(left: csr_array, lists: Lists, count: int, budget: int) -> csr_array:
    """About the `count` largest positive cells in each row of `left @ lists`, for `budget` reads a row."""
    columns = np.zeros((left.shape[0], count), np.uint32)
    values = np.zeros(columns.shape, np.float32)
    kernels.top_products(view(left), view(lists.matrix), budget, columns, values)
    found = values > 0
    result = from_rows(values[found], columns[found], found.sum(axis=1), lists.width)
    result.sort_indices()
    return result


def products_at(left: csr_array, right: csr_array, cells: csr_array) -> NDArray[np.float32]:
    """The values of `left @ right.T` at `cells`."""
    products = np.empty(cells.nnz, np.float32)
    kernels.products_at(view(left), view(right), view(cells), products)
    return products


def values_at(matrix: csr_array, cells: csr_array) -> NDArray[np.float32]:
    """The values of `matrix` at `cells`."""
    values = np.empty(cells.nnz, np.float32)
    kernels.values_at(view(matrix), view(cells), values)
    return values


def view(matrix: csr_array) -> kernels.Csr:
    """A matrix as kernels take it: always the same types, so that each compiles once."""
    columns = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    values = matrix.data.astype(np.float32, copy=False)
    return kernels.Csr(matrix.indptr.astype(np.uint64), columns, values, int(matrix.shape[1]))
