"""Dealing rows into folds or parts that each have their share of every class."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.copies import has_groups
from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.matrices import POSITIVE, CellMatrix, LabelMatrix
from hmlc_cli.matrices.csr import new_csr

MOST_CLASSES = 1 << 15  # dealing class by class takes time in their square
FEW_CELLS = 20_000  # for which compiling a loop would take longer than running it


def draw_folds(labels: LabelMatrix, count: int, seed: int, groups: NDArray | None = None) -> NDArray[np.intp]:
    """A fold from 0 to `count` - 1 for every row, labelled or not. A group stays in one fold."""
    random, rows = np.random.default_rng(seed), np.flatnonzero(labels.labelled())
    groups = np.arange(len(labels)) if groups is None else np.unique(groups, return_inverse=True)[1]
    if (units := len(np.unique(groups[rows]))) < count:
        unit = counted(units, "row") if units == len(rows) else counted(units, "group") + " of rows"
        raise HmlcError(f"the labels are in {unit}, too few for {count} folds")
    folds = random.integers(count, size=len(labels))
    sizes = [len(part) for part in np.array_split(rows, count)]
    folds[groups[rows]] = draw_parts(labels[rows] == POSITIVE, sizes, random, groups[rows])
    return folds[groups]


def draw_parts(
    positives: CellMatrix, sizes: Sequence[int], random: np.random.Generator, groups: NDArray | None = None
) -> NDArray[np.intp]:
    """Each row's part, for parts of `sizes` rows, or as near to that as whole groups allow."""
    if groups is not None and has_groups(groups):
        return _deal_groups(positives, groups, sizes, random)
    if positives.is_large and positives.shape[1] > MOST_CLASSES:
        return _deal_groups(positives, np.arange(len(positives)), sizes, random)
    return _deal_rows(positives, sizes, random)


def _deal_rows(positives: CellMatrix, sizes: Sequence[int], random: np.random.Generator) -> NDArray:
    """Iterative stratification, from "On the Stratification of Multi-label Data".

    The class with the fewest rows left is dealt first, each row to the part that most lacks that class.
    """
    (n, m), listed = positives.shape, positives.as_csr()
    pointers, classes = listed.indptr, listed.indices
    by_class = np.repeat(np.arange(n), np.diff(pointers))[np.argsort(classes, kind="stable")]
    part = np.full(n, -1)
    room = list(sizes)
    left = np.bincount(classes, minlength=m)
    ends = np.r_[0, left.cumsum()]
    wanted = np.outer(np.array(sizes) / max(n, 1), left)
    while left.any():
        rarest = random.choice(np.flatnonzero(left == left[left > 0].min()))
        rows = by_class[ends[rarest] : ends[rarest + 1]]
        rows = random.permutation(rows[part[rows] < 0])
        # The jitter only settles exact ties, which would otherwise all go to the first part.
        lacking = (wanted[:, rarest] + 1e-6 * random.random(len(room))).tolist()
        for row in rows.tolist():
            best = max((p for p in range(len(room)) if room[p]), key=lacking.__getitem__)
            part[row] = best
            room[best] -= 1
            lacking[best] -= 1
        lengths = pointers[rows + 1] - pointers[rows]
        cells = np.repeat(pointers[rows + 1] - lengths.cumsum(), lengths) + np.arange(lengths.sum())
        places, dealt = np.unique(np.repeat(part[rows], lengths) * m + classes[cells], return_counts=True)
        wanted.reshape(-1)[places] -= dealt
        np.subtract.at(left, places % m, dealt)
    part[random.permutation(np.flatnonzero(part < 0))] = np.repeat(np.arange(len(room)), room)
    return part


def _deal_groups(
    positives: CellMatrix, groups: NDArray, sizes: Sequence[int], random: np.random.Generator
) -> NDArray:
    """Each row's part, the same within a group, for parts of about `sizes` rows.

    Large groups are dealt first, and then those with rare classes. Each goes, among the parts that have room,
    to the one where it least raises the chi-square of the counts of rows and classes against their shares.
    """
    from scipy.sparse import hstack

    n, wanted = len(groups), np.array(sizes, dtype=float)
    groups, rows = np.unique(groups, return_inverse=True, return_counts=True)[1:]
    if len(rows) < np.count_nonzero(wanted):
        raise HmlcError(f"the labelled rows form {counted(len(rows), 'group')}, too few to set any aside")
    members = new_csr((np.ones(n), (groups, np.arange(n))))
    counts = members @ hstack([positives.as_csr().astype(float), new_csr(np.ones((n, 1)))], "csr")
    totals = counts.sum(axis=0)
    rarest = np.minimum.reduceat(totals[counts.indices], counts.indptr[:-1])
    order = np.lexsort((random.random(len(rows)), rarest, -np.frexp(rows)[1]))
    deal: Callable[..., NDArray] = _deal
    if counts.nnz > FEW_CELLS:
        from hmlc_cli.compiled import compiled

        deal = compiled(_deal)
    return deal(order, counts.indptr, counts.indices, counts.data, totals, rows, wanted)[groups]


def _deal(
    order: NDArray,
    pointers: NDArray,
    classes: NDArray,
    amounts: NDArray,
    totals: NDArray,
    rows: NDArray,
    wanted: NDArray,
) -> NDArray:
    """Each group's part. The last class counts the rows."""
    parts = len(wanted)
    have, part = np.zeros((len(totals), parts)), np.empty(len(order), np.intp)
    for done, group in enumerate(order):
        most_room, empty = -np.inf, 0
        for p in range(parts):
            most_room = max(most_room, wanted[p] - have[-1, p])
            empty += have[-1, p] == 0 and wanted[p] > 0
        least = np.inf
        for p in range(parts):
            if empty == len(order) - done:
                allowed = have[-1, p] == 0 and wanted[p] > 0
            else:
                allowed = wanted[p] - have[-1, p] >= min(rows[group] / 2, most_room)
            cost = 0.0
            for cell in range(pointers[group], pointers[group + 1]):
                cost += amounts[cell] / totals[classes[cell]] * (2 * have[classes[cell], p] + amounts[cell])
            cost /= max(wanted[p], 1e-9)
            if allowed and cost < least:
                least, part[group] = cost, p
        for cell in range(pointers[group], pointers[group + 1]):
            have[classes[cell], part[group]] += amounts[cell]
    return part
