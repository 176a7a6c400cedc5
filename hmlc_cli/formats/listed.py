"""The cells that a file lists, and the matrix that they make once those it leaves out have a meaning."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import NEGATIVE, UNKNOWN
from hmlc_cli.data.sparse import SparseMatrix
from hmlc_cli.errors import counted
from hmlc_cli.reading.named import NamedMatrix
from hmlc_cli.reading.options import ReadOptions, Role
from hmlc_cli.resources import require_memory

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Listed:
    """``values[i]`` is at ``rows[i], columns[i]``. In `unknown_rows`, every other label is unknown."""

    shape: tuple[int, int]
    rows: NDArray
    columns: NDArray
    values: NDArray
    unknown_rows: Sequence[int] | NDArray = ()

    def without_repeats(self) -> tuple["Listed", NDArray[np.intp]]:
        """Each cell once, with its highest value; and the entries that contradict another, the last first."""
        keys = self._keys()
        keys.sort()
        if not (keys[1:] == keys[:-1]).any():
            return self, np.empty(0, np.intp)
        order = np.argsort(self._keys(), kind="stable")
        is_first, values = np.r_[True, keys[1:] != keys[:-1]], self.values[order]
        differs = (values[1:] != values[:-1]) & ~(np.isnan(values[1:]) & np.isnan(values[:-1]))
        kept, highest = order[is_first], np.fmax.reduceat(values, np.flatnonzero(is_first))
        clashes = np.sort(order[1:][differs & ~is_first[1:]])[::-1]
        return replace(self, rows=self.rows[kept], columns=self.columns[kept], values=highest), clashes

    def _keys(self) -> NDArray[np.int64]:
        keys = self.rows.astype(np.int64)
        keys *= self.shape[1]
        keys += self.columns
        return keys


def to_matrix(
    cells: Listed, source: str, ids: list[str] | None, names: list[str], role: Role, options: ReadOptions
) -> NamedMatrix:
    """Labels take `options.absent_label` where nothing is listed, scores NaN, and features 0.

    With `options.sparse`, labels and scores are a `SparseMatrix`, whose absent scores are minus infinity.
    """
    dtype = np.dtype({"labels": np.int8, "scores": np.float64, "features": np.float32}[role])
    rows, columns = cells.shape
    if options.sparse and role != "features":
        absent = _absent_labels(cells, source, options) if role == "labels" else -np.inf
        kept = np.flatnonzero(~np.isnan(cells.values)) if np.isnan(cells.values).any() else slice(None)
        at, stored = (cells.rows[kept], cells.columns[kept]), cells.values[kept].astype(dtype, copy=False)
        return NamedMatrix(
            SparseMatrix.from_cells(*at, stored, cells.shape, absent), source, ids, names, True, True
        )
    require_memory(rows * columns * dtype.itemsize, f"{source} ({rows:,} x {columns:,})")
    values = np.full(cells.shape, np.nan if role == "scores" else 0, dtype)
    if role == "labels":
        values[:] = _absent_labels(cells, source, options)[:, None]
    values[cells.rows, cells.columns] = cells.values
    return NamedMatrix(values, source, ids, names, listed=True, oriented=True)


def _absent_labels(cells: Listed, source: str, options: ReadOptions) -> NDArray[np.int8]:
    """For each row, the label of the cells that are not listed."""
    options.heeded.update(("absent", "empty"))
    absent = np.full(cells.shape[0], options.absent_label, np.int8)
    empty = np.bincount(cells.rows, minlength=len(absent)) == 0
    unknown_rows = np.asarray(cells.unknown_rows, np.intp)
    empty[unknown_rows] = False
    absent[empty] = options.empty_label
    if empty.any() and not options.empty and options.absent_label == NEGATIVE:
        meaning = (
            "all negative; see --empty unknown"
            if options.empty_label == NEGATIVE
            else "not yet labelled; see --empty negative"
        )
        log.info("%s: %s with no label taken as %s", source, counted(int(empty.sum()), "row"), meaning)
    absent[unknown_rows] = UNKNOWN
    return absent
