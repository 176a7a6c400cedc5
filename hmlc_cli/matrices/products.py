"""Products and selections on sparse matrices, whose cost follows the cells kept and not the shape."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from hmlc_cli.matrices import kernels
from hmlc_cli.matrices.csr import rows_of, unchecked_csr
from hmlc_cli.resources import thread_count

Result = TypeVar("Result")

_of_thread = threading.local()


def in_blocks(
    work: Callable[[slice], Result], costs: NDArray, most_cost: float, most_rows: int = 1024
) -> Iterator[Result]:
    """Run `work` on consecutive slices of rows, in threads. No slice depends on the number of threads."""
    if len(costs) <= 1:
        yield work(slice(0, len(costs)))
        return
    costs = np.maximum(costs, most_cost / most_rows)
    spent = (np.cumsum(costs) - costs) // most_cost
    cuts = [0, *(np.flatnonzero(np.diff(spent)) + 1).tolist(), len(costs)]
    with ThreadPoolExecutor(thread_count()) as pool:
        yield from pool.map(work, [slice(*ends) for ends in pairwise(cuts)])


def by_rows(work: Callable[[slice], csr_array], count: int) -> csr_array:
    """Stack the results of `work` on slices of `count` rows."""
    return stack(list(in_blocks(work, np.ones(count), 512)))


def stack(blocks: Sequence[csr_array]) -> csr_array:
    """Some rows under others, with sorted indices, as a stored model's will be."""
    parts = zip(*((block.data, block.indices, lengths(block)) for block in blocks), strict=True)
    values, columns, counts = map(np.concatenate, parts)
    stacked = from_rows(values, columns, counts, blocks[0].shape[1])
    stacked.sort_indices()
    return stacked


def from_rows(values: ArrayLike, columns: ArrayLike, lengths: NDArray, width: int) -> csr_array:
    """A matrix from its rows' entries, end to end, with the narrowest indices that serve."""
    values = np.asarray(values, np.float32)
    starts = np.zeros(len(lengths) + 1, np.int32 if len(values) < 2**31 else np.int64)
    lengths.cumsum(out=starts[1:])
    return unchecked_csr(values, np.asarray(columns, starts.dtype), starts, width)


def with_values(matrix: csr_array, values: ArrayLike) -> csr_array:
    """`with_data` for kernels: in float32, and with a copy of the indices, which SciPy may sort."""
    data = np.empty(len(matrix.indices), np.float32)
    data[:] = values
    return unchecked_csr(data, matrix.indices.copy(), matrix.indptr, matrix.shape[1])


def lengths(matrix: csr_array) -> NDArray[np.integer]:
    """The number of cells in each row."""
    return matrix.indptr[1:] - matrix.indptr[:-1]


def spread(per_row: NDArray, matrix: csr_array) -> NDArray:
    """Each row's value, once for each of its cells."""
    return per_row.repeat(lengths(matrix), axis=0)


def reduce_rows(operation: np.ufunc, values: NDArray, matrix: csr_array) -> NDArray:
    """Reduce values, one for each cell, over each row; 0 for an empty row."""
    result = np.zeros((matrix.shape[0], *values.shape[1:]), values.dtype)
    filled = lengths(matrix) > 0
    result[filled] = operation.reduceat(values, matrix.indptr[:-1][filled])
    return result


def unit_rows(matrix: csr_array, power: int = 2, length: float = 1) -> csr_array:
    """Scale each row to a length, or with `power` 1 to that sum."""
    sizes = reduce_rows(np.add, np.abs(matrix.data) ** power, matrix) ** (1 / power)
    return with_values(matrix, matrix.data / spread(np.maximum(sizes, 1e-20), matrix) * length)


def largest(matrix: csr_array, count: int | NDArray) -> csr_array:
    """Each row's `count` cells of greatest size, in the order that they had."""
    kept = np.minimum(lengths(matrix), count)
    if (total := int(kept.sum())) == matrix.nnz:
        return matrix
    found = from_rows(np.zeros(total, np.float32), np.zeros(total, np.int32), kept, matrix.shape[1])
    filled = view(found)
    kernels.keep_largest(view(matrix), np.empty(lengths(matrix).max(), np.float32), filled)
    found.indices[:] = filled.columns  # a copy, if the cells are over 2^31
    return found


def inverted(matrix: csr_array, longest: int) -> csr_array:
    """For each column, its `longest` largest cells."""
    return largest_first(matrix.T.tocsr(), longest)


def largest_first(matrix: csr_array, longest: int) -> csr_array:
    """Each row's `longest` largest cells, largest first: an order that SciPy's operations may undo."""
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
    return lists


def ranks(matrix: csr_array) -> NDArray[np.intp]:
    """Each cell's place in its row, by size; the largest has 0."""
    rows = rows_of(matrix)
    places = np.empty(matrix.nnz, np.intp)
    places[_descending(rows, matrix.data)] = np.arange(matrix.nnz) - matrix.indptr[rows]
    return places


def _descending(rows: NDArray[np.intp], values: NDArray[np.float32]) -> NDArray[np.intp]:
    # Positive floats order as their bits do, so one sort of integers orders every row.
    return np.argsort((rows << 32) - np.abs(values).view(np.int32), kind="stable")


def top_products(left: csr_array, lists: csr_array, count: int, budget: int) -> csr_array:
    """About the `count` largest positive cells in each row of `left @ lists`, for `budget` reads a row.

    The `lists` come from `inverted` or `largest_first`.
    """
    columns = np.zeros((left.shape[0], count), np.uint32)
    values = np.zeros(columns.shape, np.float32)
    kernels.top_products(view(left), view(lists), budget, zeros(lists.shape[1]), columns, values)
    found = values > 0
    result = from_rows(values[found], columns[found], found.sum(axis=1), lists.shape[1])
    result.sort_indices()
    return result


def products_at(left: csr_array, right: csr_array, cells: csr_array) -> NDArray[np.float32]:
    """The values of `left @ right.T` at `cells`."""
    products = np.empty(cells.nnz, np.float32)
    kernels.products_at(view(left), view(right), view(cells), zeros(left.shape[1]), products)
    return products


def values_at(matrix: csr_array, cells: csr_array) -> NDArray[np.float32]:
    """The values of `matrix` at `cells`."""
    values = np.empty(cells.nnz, np.float32)
    kernels.values_at(view(matrix), view(cells), zeros(matrix.shape[1]), values)
    return values


def view(matrix: csr_array) -> kernels.Csr:
    """A matrix as kernels take it: always the same types, so that each compiles once."""
    columns = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    values = matrix.data.astype(np.float32, copy=False)
    starts = (
        matrix.indptr.astype(np.int32, copy=False).view(np.uint32)
        if len(columns) < 2**31
        else matrix.indptr.view(np.uint64)
    )
    return kernels.Csr(starts, columns, values, matrix.shape[1])


def zeros(width: int) -> NDArray[np.float32]:
    """This thread's scratch row, which a kernel must leave as it found it."""
    size = -(-max(width, 1) // kernels.STRIPES) * kernels.STRIPES
    if len(getattr(_of_thread, "zeros", ())) < size:
        _of_thread.zeros = np.zeros(size, np.float32)
    return _of_thread.zeros[:size]
