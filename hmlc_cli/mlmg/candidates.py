"""ML-MG on each row's candidate classes, for more classes than a dense Z could hold."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.cells import propagate_max
from hmlc_cli.matrices import NEGATIVE, POSITIVE, UNKNOWN, CellMatrix, LabelMatrix, ScoreMatrix
from hmlc_cli.matrices.csr import from_mask, only_cells, rows_of, with_data
from hmlc_cli.matrices.products import from_rows, in_blocks, stack
from hmlc_cli.mlmg import cell_kernels
from hmlc_cli.mlmg.problem import Problem
from hmlc_cli.mlmg.settings import Start
from hmlc_cli.mlmg.tiling import Tiling
from hmlc_cli.resources import require_memory

FEWEST_ROUNDS, MOST_ROUNDS = 2, 12
SETTLED_GROWTH = 1.05
BYTES_PER_CELL = 70


def listed_prior(prior: ScoreMatrix) -> ScoreMatrix:
    """As a list of the cells above 0. A row with no prior is NaN throughout."""
    if prior.is_thin:
        cells = only_cells(prior.stored, prior.stored.data > 0)
    else:
        cells = from_mask(prior.dense(), prior.dense() > 0)
    return ScoreMatrix.of(cells, np.where(prior.predicted(), 0, np.nan))


@dataclass(frozen=True)
class CandidateProblem(Problem):
    """The same problem with Z held at 0 outside `cells`.

    `labels` is a `LabelMatrix`, and `prior` comes from `listed_prior`.
    """

    candidates: int = 100

    @cached_property
    def row_pulls(self) -> NDArray[np.float64]:
        if self.prior is None:
            return np.zeros(len(self.labels))
        if not np.isfinite(self.prior.stored.data).all():
            raise HmlcError("the prior has a value that is not finite")
        return np.where(np.isnan(self.prior.absent), 0, float(self.prior_weight))

    @property
    def size(self) -> int:
        return self.cells.nnz

    @cached_property
    def links(self) -> csr_array:
        """The class affinity with each edge once, at the end that has fewer, so that no list is long."""
        affinity = self.class_affinity
        rank = np.argsort(np.argsort(np.diff(affinity.indptr), kind="stable"))
        return only_cells(affinity, (rank[rows_of(affinity)] < rank[affinity.indices]) & (self.gamma > 0))

    @cached_property
    def cells(self) -> csr_array:
        """Each row's positives and best `candidates`, with their ancestors, and a guess at their scores.

        The guess comes from rounds in which every row takes its best scores given those of the last round.
        """
        n, m = self.labels.shape
        if self.candidates >= m:
            require_memory(BYTES_PER_CELL * n * m, f"solving for all {n:,} x {m:,} cells as candidates")
            positive = self.labels.positives().toarray()
            return from_rows(positive.ravel(), np.tile(np.arange(m), n), np.full(n, m), m)
        positive = self._closed(self.labels.positives())
        labels = self.labels.filled(CellMatrix.of(positive, False), POSITIVE)
        open_rows = np.count_nonzero(labels.absent == UNKNOWN)
        require_memory(
            BYTES_PER_CELL * (open_rows * self.candidates + labels.stored.nnz),
            f"solving for {self.candidates:,} candidates in each of {open_rows:,} rows",
        )
        z = positive = positive.astype(np.float32)
        for done in range(1, MOST_ROUNDS + 1):
            before, z = z.nnz, self._proposed(z, labels)
            if done >= FEWEST_ROUNDS and (z.nnz <= SETTLED_GROWTH * before or not self.beta):
                break
        return self._closed(z.maximum(positive))

    def linear_term(self) -> NDArray[np.float64]:
        """For each of `cells`, -Ybar - 2 mu P."""
        parts = [np.empty(0)]
        for rows, block in ScoreMatrix.of(self.cells).blocks():
            at = (block.cell_rows, block.stored.indices)
            parts.append(-self._rewards(self.labels[rows].at(*at)))
            if self.prior is not None:
                parts[-1] -= 2 * self.prior_weight * np.nan_to_num(self.prior[rows].at(*at).astype(float))
        return np.concatenate(parts)

    def constant_term(self) -> float:
        return self.pull and self.pull * float(np.square(self.prior.stored.data, dtype=float).sum())

    def start(self, kind: Start = "zero", seed: int = 0) -> NDArray[np.float32]:
        """A line for each of `cells`: the first guess, or a random number."""
        if kind == "random":
            return np.random.default_rng(seed).random((self.size, 1), dtype=np.float32)
        return self.cells.data[:, None].copy()

    def as_scores(self, z: NDArray[np.float32]) -> ScoreMatrix:
        """Scores of 0 are not stored, and rank last."""
        kept = only_cells(with_data(self.cells, z.ravel()), z.ravel() > 0)
        return ScoreMatrix.of(kept)

    def _rewards(self, labels: NDArray[np.int8]) -> NDArray[np.float64]:
        return float(self.positive_weight) * (labels == POSITIVE) - self.negative_weight * (
            labels == NEGATIVE
        )

    def _closed(self, cells: csr_array) -> csr_array:
        blocks = CellMatrix.of(cells, 0).blocks()
        return stack([propagate_max(block.stored, self.hierarchy) for _, block in blocks])

    def _proposed(self, z: csr_array, labels: LabelMatrix) -> csr_array:
        prior = csr_array(z.shape, dtype=np.float32) if self.prior is None else self.prior.stored
        halves = with_data(labels.stored, self._rewards(labels.stored.data) / 2)
        matrices = [as_rows(each) for each in (z, self.instance_affinity, self.links, prior, halves)]
        rest = (self._rewards(labels.absent) / 2, self.row_pulls, float(self.beta), float(self.gamma))

        def propose(rows: slice) -> csr_array:
            columns = np.zeros((rows.stop - rows.start, self.candidates), np.int64)
            values = np.zeros(columns.shape, np.float32)
            cell_kernels.propose(rows.start, *matrices, *rest, columns, values)
            found = values > 0
            return from_rows(np.minimum(values[found], 1), columns[found], found.sum(axis=1), z.shape[1])

        return stack(list(in_blocks(propose, np.ones(z.shape[0]), 4096, 4096)))


class CandidateTiling(Tiling):
    loops = cell_kernels

    def _arrays(self, problem: Any, rows: tuple[NDArray, NDArray, NDArray]) -> cell_kernels.Arrays:
        cells, parents = problem.cells, problem.hierarchy.parent_matrix
        edge_starts = np.r_[0, np.diff(parents.indptr)[cells.indices].cumsum()][cells.indptr]
        edges = np.empty((edge_starts[-1], 2), np.uint32)
        linear = as_rows(with_data(cells, problem.linear_term()))
        cell_kernels.list_edges(linear, as_rows(parents), problem.hierarchy.levels, edges)
        self.constant = problem.constant_term()
        return cell_kernels.Arrays(
            tiles=self.tiles,
            cells=linear,
            neighbors=as_rows(problem.instance_affinity),
            links=as_rows(problem.links),
            linked=np.diff(problem.class_affinity.indptr) > 0,
            edge_starts=edge_starts.astype(np.uint64),
            edges=edges,
            pulls=problem.row_pulls,
            widest=int(np.diff(cells.indptr).max()),
            beta=float(problem.beta),
            gamma=float(problem.gamma),
        )

    def new_multipliers(self) -> NDArray[np.float32]:
        return np.zeros(len(self.arrays.edges), np.float32)


def as_rows(matrix: csr_array) -> cell_kernels.Rows:
    columns = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    return cell_kernels.Rows(matrix.indptr.astype(np.uint64), columns, matrix.data)
