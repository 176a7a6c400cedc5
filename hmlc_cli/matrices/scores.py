"""Scores: a model's number for each row and class, the higher the likelier."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.matrices.cell_matrix import CellMatrix
from hmlc_cli.matrices.csr import from_mask, only_cells

HELD_CELLS = 1 << 24  # up to this many are fetched once, and not again for each pass

Fetch = Callable[[NDArray[np.intp]], "ScoreMatrix"]


class ScoreMatrix(CellMatrix):
    """Scores as floats. Minus infinity ranks last, and a row of NaN was not predicted."""

    @staticmethod
    def fetched(shape: tuple[int, int], cells: int, filled_rows: int, fetch: Fetch) -> ScoreMatrix:
        """Thin scores that `fetch` gives for any rows: about `cells` stored ones, in `filled_rows` rows.

        If they are too many to hold, each use of some rows fetches those again.
        """
        scores = _FetchedScores(shape, cells, filled_rows, fetch)
        return scores if cells > HELD_CELLS else scores.whole

    def predicted(self) -> NDArray[np.bool_]:
        """Whether each row has scores."""
        rows = [CellMatrix.cellwise(np.isnan, block).count(1) < self.shape[1] for _, block in self.blocks()]
        return np.concatenate(rows) if rows else np.zeros(0, bool)

    def by_blocks(self, change: Callable[[ScoreMatrix], ScoreMatrix]) -> ScoreMatrix:
        """Apply a function that treats each row by itself, to few rows at a time."""
        return ScoreMatrix.stack([change(block) for _, block in self.blocks()] or [change(self)])

    def top(self, count: int) -> ScoreMatrix:
        """With all but each row's best at minus infinity. Of equal scores the earlier class stays."""
        return self.by_blocks(lambda block: block._top(count))

    def _top(self, count: int) -> ScoreMatrix:
        if self._absent is None and 0 < count < self.shape[1]:  # most cells need not be sorted
            values = np.where(np.isnan(self._values), -np.inf, self._values)
            least = np.partition(values, -count, axis=1)[:, [-count]]
            near = from_mask(values, (values >= least) & (values > -np.inf))
            return ScoreMatrix.of(near, np.where(self.predicted(), -np.inf, np.nan))._top(count)
        stored, rows = self.stored, self.cell_rows
        order = np.lexsort((-stored.data, rows))
        kept = np.zeros(stored.nnz, bool)
        kept[order] = np.arange(stored.nnz) - stored.indptr[rows] < count
        absent = np.where(np.isnan(self.absent), np.nan, -np.inf).astype(self.dtype)
        return ScoreMatrix(only_cells(stored, kept), absent)


class _FetchedScores(ScoreMatrix):
    """What goes by blocks of rows stays within little memory. Anything else loads the `whole`."""

    is_large = is_thin = True

    def __init__(self, shape: tuple[int, int], cells: int, filled_rows: int, fetch: Fetch) -> None:
        self._shape, self._cells, self._filled_rows, self._fetch = shape, cells, filled_rows, fetch

    @classmethod
    def _new(cls, values: Any, absent: NDArray | None = None) -> Any:
        return ScoreMatrix(values, absent)

    @cached_property
    def whole(self) -> ScoreMatrix:
        return ScoreMatrix.stack([block for _, block in self.blocks()] or [self[:0]])

    def __getattr__(self, name: str) -> Any:
        """Called only for what is missing, which is how the whole comes to be loaded."""
        if name in ("_values", "_absent"):
            return getattr(self.whole, name)
        raise AttributeError(name)

    @property
    def shape(self) -> tuple[int, int]:
        return self._shape

    @property
    def dtype(self) -> np.dtype:
        return self[:0].dtype

    @property
    def held_cells(self) -> int:
        return self._cells

    @property
    def row_cells(self) -> float:
        return self._cells / max(self._filled_rows, 1)

    def __getitem__(self, rows: slice | NDArray) -> Any:
        return self._fetch(np.arange(len(self))[rows])

    def by_blocks(self, change: Callable[[ScoreMatrix], ScoreMatrix]) -> ScoreMatrix:
        shape = (len(self), change(self[:0]).shape[1])
        return _FetchedScores(shape, self._cells, self._filled_rows, lambda rows: change(self[rows]))

    def take_rows(self, rows: NDArray[np.intp], fill: float) -> Any:
        def fetch(some: NDArray[np.intp]) -> ScoreMatrix:
            found = np.flatnonzero(rows[some] >= 0)
            return self[rows[some][found]].place_rows(found, len(some), fill)

        filled = min(self._filled_rows, len(rows))
        return self.fetched((len(rows), self.shape[1]), int(self.row_cells * filled), filled, fetch)

    def take_columns(self, columns: NDArray[np.intp], fill: float | None = None) -> Any:
        return self.by_blocks(lambda block: block.take_columns(columns, fill))
