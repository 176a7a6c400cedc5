"""Preparing features for Euclidean distance: imputation and scaling."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.graph.settings import ScaleMethod
from hmlc_cli.matrices.csr import rows_of, with_data

Features: TypeAlias = NDArray[np.float32] | sparse.csr_array

BLOCK_CELLS = 1 << 18


@dataclass(frozen=True)
class Scaling:
    """A row becomes ``(x - shift) * factor``, with `fill` for NaN; `l2` and `hellinger` then normalise it.

    Sparse features are never shifted, which keeps them sparse and changes no distance.
    """

    method: ScaleMethod
    shift: NDArray[np.float64]
    factor: NDArray[np.float64]
    fill: NDArray[np.float64] | None

    @classmethod
    def fit(cls, features: Features, method: ScaleMethod, impute: bool = False) -> Scaling:
        """Take the statistics that `method` needs from all rows; no label is involved."""
        n, d = features.shape
        shift, spread = np.zeros(d), np.ones(d)
        if method not in ("minmax", "standard") and not impute:
            return cls(method, shift, spread, None)
        lowest, highest, mean, squares = _column_statistics(features)
        if method == "minmax":
            shift, spread = lowest, highest - lowest
        elif method == "standard":
            shift, spread = mean, np.sqrt(squares / n)
        factor = 1 / np.where(highest > lowest, spread, 1)
        shift = np.zeros(d) if sparse.issparse(features) else shift
        return cls(method, shift, factor, mean if impute else None)

    def apply(self, features: Features) -> Features:
        if features.shape[1] != len(self.factor):
            raise HmlcError(f"there are {features.shape[1]} features, but the model has {len(self.factor)}")
        if isinstance(features, sparse.csr_array):
            if not self.shift.any():
                return with_data(features, self._scaled(features.data, features.indices, rows_of(features)))
            features = features.toarray()
        if self.method == "none" and self.fill is None:
            return features
        scaled = np.empty(features.shape, dtype=np.float32)
        for block in _blocks(features):
            scaled[block] = self._scaled(features[block], slice(None), None)
        return scaled

    def _scaled(self, values: NDArray, columns: NDArray | slice, rows: NDArray | None) -> NDArray[np.float32]:
        """Of a block of an array, or of cells in those `columns` and `rows`."""
        if self.fill is not None:
            values = np.where(np.isnan(values), self.fill[columns], values)
        values = (values - self.shift[columns]) * self.factor[columns]
        if self.method in ("l2", "hellinger"):
            sizes = values**2 if self.method == "l2" else np.abs(values)
            mass = sizes.sum(axis=1, keepdims=True) if rows is None else np.bincount(rows, sizes)[rows]
            mass = np.where(mass > 0, mass, 1)
            values = values / np.sqrt(mass) if self.method == "l2" else np.sqrt(np.maximum(values, 0) / mass)
        return values.astype(np.float32)


def stored_values(features: Features) -> NDArray[np.float32]:
    """All of a dense matrix, or the entries of a sparse one."""
    return features.data if isinstance(features, sparse.csr_array) else features


def check_features(
    features: Features, ids: Sequence[str], name: str, method: ScaleMethod, impute: bool
) -> None:
    """Refuse values that `method` cannot turn into distances, naming the first."""
    if 0 in features.shape:
        raise HmlcError(f"{name}: /features is empty")
    values = stored_values(features)
    if values.size == 0:
        return
    lowest, highest = values.min(), values.max()
    if np.isfinite(lowest) and np.isfinite(highest) and (lowest >= 0 or method != "hellinger"):
        return
    faults = [(np.isinf(values), "infinite value", "remove or cap them")]
    if not impute:
        faults.append((np.isnan(values), "missing value (NaN)", "fill them with --impute mean"))
    if method == "hellinger":
        faults.append((values < 0, "negative value", "--scale hellinger is for histograms; try l2"))
    for cells, fault, remedy in faults:
        if cells.any():
            first = int(cells.argmax())
            row, column = divmod(first, features.shape[1])
            if isinstance(features, sparse.csr_array):
                row, column = rows_of(features)[first], features.indices[first]
            count = counted(np.count_nonzero(cells), fault, fault.replace("value", "values"))
            raise HmlcError(
                f"{name}: /features has {count}, the first in row {ids[row]!r}, column {column + 1}; {remedy}"
            )


def _blocks(features: NDArray) -> list[slice]:
    step = max(BLOCK_CELLS // features.shape[1], 1)
    return [slice(start, start + step) for start in range(0, len(features), step)]


def _column_statistics(features: Features) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """Each column's minimum, maximum, mean and summed squared deviation, over its values that are not NaN."""
    n, d = features.shape
    if isinstance(features, sparse.csr_array):
        known = ~np.isnan(features.data)
        columns, values = features.indices[known], features.data[known].astype(np.float64)
        zeros = n - np.bincount(features.indices, minlength=d)
        lowest, highest = np.where(zeros, 0, np.inf), np.where(zeros, 0, -np.inf)
        np.minimum.at(lowest, columns, values)
        np.maximum.at(highest, columns, values)
        count = zeros + np.bincount(columns, minlength=d)
        mean = np.bincount(columns, values, d) / np.maximum(count, 1)
        squares = np.bincount(columns, (values - mean[columns]) ** 2, d) + zeros * mean**2
    else:
        lowest, highest = np.fmin.reduce(features).astype(float), np.fmax.reduce(features).astype(float)
        count, total, squares = np.zeros(d), np.zeros(d), np.zeros(d)
        for rows in _blocks(features):
            known = ~np.isnan(features[rows])
            count += known.sum(axis=0)
            total += np.where(known, features[rows], 0).sum(axis=0, dtype=np.float64)
        mean = total / np.maximum(count, 1)
        for rows in _blocks(features):
            deviations = features[rows] - mean
            deviations[np.isnan(deviations)] = 0
            squares += np.einsum("ij,ij->j", deviations, deviations)
    return np.where(count, lowest, 0), np.where(count, highest, 0), mean, squares
