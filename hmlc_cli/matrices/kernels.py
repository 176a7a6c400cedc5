"""The compiled inner loops. A matrix arrives as `Csr`, and each row's result depends on that row alone."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.compiled import kernel

ZERO = np.float32(0)
STRIPES = 512
SWEEPS = 12  # of Gauss-Seidel; more change no ranking that matters


class Csr(NamedTuple):
    """A sparse matrix by rows. Unsigned indices spare each access the test for a negative one."""

    starts: NDArray[np.unsignedinteger]
    columns: NDArray[np.uint32]
    values: NDArray[np.float32]
    width: int


@kernel
def _kth_largest(sizes: NDArray, k: int) -> tuple[float, int]:
    """The k-th largest of `sizes`, which are overwritten, and how many of the k largest equal it.

    Quickselect, without the branches that a processor would guess wrongly half of the time.
    """
    count = np.int64(len(sizes))
    while True:
        a, b, c = sizes[count // 4], sizes[count // 2], sizes[3 * count // 4]
        pivot, above, equal = max(min(a, b), min(max(a, b), c)), 0, 0
        for p in range(count):
            above += sizes[p] > pivot
            equal += sizes[p] == pivot
        if above < k <= above + equal or not equal:  # nothing equals NaN
            return pivot, k - above
        sign, kept = np.float32(1 if above >= k else -1), np.uint64(0)
        for p in range(count):
            size = sizes[kept] = sizes[p]
            kept += np.uint64(sign * size > sign * pivot)
        count, k = np.int64(kept), k if above >= k else k - above - equal


@kernel
def _keep(columns: NDArray, values: NDArray, room: NDArray, kept_columns: NDArray, kept: NDArray) -> None:
    """Fill `kept` with the values of greatest size, in their order. Of equal ones, the first are kept."""
    least, ties, count = np.float32(-1), 0, np.uint64(0)
    if 0 < len(kept) < len(values):
        for p in range(len(values)):
            room[p] = abs(values[p])
        least, ties = _kth_largest(room[: len(values)], len(kept))
    for p in range(len(values)):
        if count == len(kept):
            break
        kept_columns[count], kept[count] = columns[p], values[p]
        ties -= abs(values[p]) == least
        count += np.uint64((abs(values[p]) > least) | ((abs(values[p]) == least) & (ties >= 0)))


@kernel
def keep_largest(matrix: Csr, room: NDArray, kept: Csr) -> None:
    """Fill each row of `kept` with the entries of greatest size in that row of `matrix`."""
    for i in range(len(kept.starts) - 1):
        a, b, c, d = matrix.starts[i], matrix.starts[i + 1], kept.starts[i], kept.starts[i + 1]
        _keep(matrix.columns[a:b], matrix.values[a:b], room, kept.columns[c:d], kept.values[c:d])


@kernel
def top_products(
    left: Csr, lists: Csr, budget: int, totals: NDArray, columns: NDArray, values: NDArray
) -> None:
    """The largest positive entries in each row of `left @ lists`, written over `columns` and zero `values`.

    Each of `lists` has its largest entries first. A row reads at most `budget` entries, shared among its
    lists by their weight, so its time does not grow with the collection.
    """
    count = columns.shape[1]
    places, sums = np.empty(budget + 1, np.uint32), np.empty(budget + 1, np.float32)
    room = np.empty(budget + STRIPES, np.float32)
    # Looking through all the totals is quicker than noting those that are touched, unless they are few.
    noting = lists.width > 4 * budget or 2 * count > STRIPES
    for i in range(len(columns)):
        weight_left, touched, unspent = 1e-9, np.uint64(0), np.int64(budget)
        for p in range(left.starts[i], left.starts[i + 1]):
            weight_left += abs(left.values[p])
        for p in range(left.starts[i], left.starts[i + 1]):
            weight, first = left.values[p], np.uint64(lists.starts[left.columns[p]])
            share = min(int(unspent), int(unspent * abs(weight) / weight_left) + 1)
            last = min(np.uint64(lists.starts[left.columns[p] + 1]), first + np.uint64(share))
            weight_left = max(weight_left - abs(weight), 1e-9)
            unspent -= np.int64(last - first)
            if noting:
                for q in range(first, last):
                    j = places[touched] = lists.columns[q]
                    touched += np.uint64(totals[j] == 0)
                    totals[j] += weight * lists.values[q]
            else:
                for q in range(first, last):
                    totals[lists.columns[q]] += weight * lists.values[q]
        found = np.uint64(0)
        if noting:
            for k in range(touched):
                j = places[found] = places[k]
                sums[found], totals[j] = totals[j], 0
                found += np.uint64(sums[found] > 0)
        else:
            found = _take_large(totals, count, room, places, sums)
        kept = min(count, np.int64(found))
        _keep(places[:found], sums[:found], room, columns[i, :kept], values[i, :kept])


@kernel
def _take_large(totals: NDArray, count: int, room: NDArray, places: NDArray, sums: NDArray) -> np.uint64:
    """Copy out some positive `totals`, the `count` largest among them, and put all back to zero.

    Of the highest values of the stripes, `count` reach the floor, so the largest totals do.
    """
    stripes, found = totals.reshape(-1, STRIPES), np.uint64(0)
    for s in range(STRIPES):
        room[s] = 0
    for line in range(len(stripes)):
        for s in range(STRIPES):
            room[s] = max(room[s], stripes[line, s])
    floor = max(_kth_largest(room[:STRIPES], count)[0], np.float32(1e-30))
    for j in range(len(totals)):
        if totals[j] >= floor:
            places[found], sums[found] = j, totals[j]
            found += np.uint64(1)
    totals[:] = 0
    return found


@kernel
def _dot(matrix: Csr, row: int, dense: NDArray) -> np.float32:
    total = ZERO
    for p in range(matrix.starts[row], matrix.starts[row + 1]):
        total += matrix.values[p] * dense[matrix.columns[p]]
    return total


@kernel
def products_at(left: Csr, right: Csr, cells: Csr, dense: NDArray, products: NDArray) -> None:
    """The entries of `left @ right.T` at `cells`."""
    for i in range(len(cells.starts) - 1):
        for p in range(left.starts[i], left.starts[i + 1]):
            dense[left.columns[p]] = left.values[p]
        for p in range(cells.starts[i], cells.starts[i + 1]):
            products[p] = _dot(right, np.int64(cells.columns[p]), dense)
        for p in range(left.starts[i], left.starts[i + 1]):
            dense[left.columns[p]] = 0


@kernel
def values_at(matrix: Csr, cells: Csr, dense: NDArray, values: NDArray) -> None:
    """The entries of `matrix` at `cells`."""
    for i in range(len(cells.starts) - 1):
        for p in range(matrix.starts[i], matrix.starts[i + 1]):
            dense[matrix.columns[p]] = matrix.values[p]
        for p in range(cells.starts[i], cells.starts[i + 1]):
            values[p] = dense[cells.columns[p]]
        for p in range(matrix.starts[i], matrix.starts[i + 1]):
            dense[matrix.columns[p]] = 0


@kernel
def cosines_among(rows: Csr, chosen: NDArray, uses: NDArray, table: NDArray, cosines: NDArray) -> None:
    """The products of each two `chosen` rows, with 0 on the diagonal. `uses` holds zeros, before and after.

    Most terms occur in one of the rows alone. Each other term gets a line of `table`, with its value in each
    row, so that the sums run on vector instructions.
    """
    count, lines = len(chosen), 0
    for row in chosen:
        for p in range(rows.starts[row], rows.starts[row + 1]):
            uses[rows.columns[p]] += 1
    for a in range(count):
        mine = cosines[a]
        for b in range(len(mine)):
            mine[b] = 0
        for p in range(rows.starts[chosen[a]], rows.starts[chosen[a] + 1]):
            term, value = rows.columns[p], rows.values[p]
            if uses[term] > 1:
                lines += 1
                uses[term] = -lines
                for b in range(len(mine)):
                    table[lines - 1, b] = 0
                table[lines - 1, a] = value
            elif uses[term] < 0:
                line = np.uint32(-1 - uses[term])
                for b in range(len(mine)):
                    mine[b] += value * table[line, b]
                table[line, a] = value
        for b in range(a):
            cosines[b, a] = mine[b]
    for row in chosen:
        for p in range(rows.starts[row], rows.starts[row + 1]):
            uses[rows.columns[p]] = 0


@kernel
def ridge_weights(
    rows: Csr, near: Csr, ridge: float, uses: NDArray, table: NDArray, weights: NDArray
) -> None:
    """Each row of `near` holds cosines to some `rows`: solve (their products + ridge) weights = cosines."""
    cosines = np.zeros((table.shape[1], table.shape[1]), np.float32)
    for i in range(len(near.starts) - 1):
        first, last = near.starts[i], near.starts[i + 1]
        cosines_among(rows, near.columns[first:last], uses, table, cosines)
        wanted, found = near.values[first:last], weights[first:last]
        for _ in range(SWEEPS):
            for a in range(len(found)):
                explained = ZERO
                for b in range(len(found)):
                    explained += cosines[a, b] * found[b]
                found[a] = (wanted[a] - explained) / (1 + ridge)


@kernel
def affine(inputs: NDArray, weights: NDArray, biases: NDArray, outputs: NDArray) -> None:
    """`inputs @ weights + biases`. BLAS would round a row differently according to the rows around it."""
    for i in range(len(inputs)):
        for j in range(len(biases)):
            outputs[i, j] = biases[j]
        for k in range(len(weights)):
            value = inputs[i, k]
            for j in range(len(biases)):
                outputs[i, j] += value * weights[k, j]
