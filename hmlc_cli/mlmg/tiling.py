"""A problem laid out for the kernels, and the default solver, which runs them."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.matrices import POSITIVE, UNKNOWN, CellMatrix, ScoreMatrix
from hmlc_cli.matrices.csr import only_cells, with_data
from hmlc_cli.matrices.kernels import Csr
from hmlc_cli.matrices.products import view
from hmlc_cli.mlmg import kernels
from hmlc_cli.mlmg.candidates import choose_candidates, each_edge_once, edges_among
from hmlc_cli.mlmg.problem import Problem
from hmlc_cli.resources import thread_count

LANES = 32
CELLS_PER_THREAD = 16384  # less than this takes longer to hand over than to do


class Tiling:
    """Rows grouped by graph colour, so that a colour's tiles can run at once.

    The layout and every sum depend only on the problem, so the thread count changes no result.
    """

    def __init__(self, problem: Problem, pool: ThreadPoolExecutor) -> None:
        self.problem, self.pool, self.constant = problem, pool, problem.constant()
        self.cells = choose_candidates(problem, problem.candidates) if problem.candidates else None
        n, m = problem.labels.shape
        of_rows, of_classes = problem.curvatures()
        colours = kernels.colour_greedily(_precise_view(of_rows))
        tiles, self.colour_ranges = _tiles(colours, LANES if self.cells is None else 1)
        if self.cells is None:
            starts, classes, edge_starts = m * np.arange(n + 1), np.arange(m), np.empty(0, np.uint64)
            edges = problem.hierarchy.edges_upward.astype(np.uint32, order="C")
            multipliers = np.zeros((len(tiles) * len(edges), LANES), np.float32)
        else:
            starts, classes = self.cells.indptr, self.cells.indices
            of_classes = each_edge_once(of_classes)
            edge_starts, edges = edges_among(self.cells, problem.hierarchy)
            multipliers = np.zeros((len(edges), 1), np.float32)
        self.z = np.zeros(starts[-1], np.float32)
        self.arrays = kernels.Arrays(
            lanes=tuple(range(tiles.shape[1])),
            tiles=tiles,
            starts=starts.astype(np.uint64),
            classes=classes.astype(np.int32, copy=False).view(np.uint32),
            edge_starts=edge_starts,
            edges=edges,
            of_rows=_precise_view(of_rows),
            of_classes=_precise_view(of_classes),
            labels=self._in_cells(problem.labels, np.int8),
            prior=self._in_cells(problem.prior, np.float32) if problem.prior_weight else self.z[:0],
            pulls=problem.pulls,
            positive_weight=float(problem.positive_weight),
            negative_weight=float(problem.negative_weight),
            widest=int(np.diff(starts).max()),
            step=0.5 / (problem.smoothness + problem.gamma),  # the inverse of a row's largest curvature
            z=self.z,
            previous=np.zeros(len(self.z), np.float32),
            multipliers=multipliers,
            sums=np.empty((len(tiles), 2)),
        )
        self._sweep(0, 0)  # so that a solver's clock does not count compiling
        self._certify(0, 0)

    def start(self, random: np.random.Generator | None) -> None:
        """The known labels, and in the other cells `random` numbers, or else the best guess that there is."""
        problem, z, labels = self.problem, self.z, self.arrays.labels
        if self.cells is not None:
            z[:] = random.random(len(z), np.float32) if random else self.cells.data
            return
        z[:] = labels == POSITIVE
        if random:
            is_open = (labels == UNKNOWN) & problem.reached().ravel()
            np.copyto(z, random.random(len(z), np.float32), where=is_open)
        elif problem.prior_weight:
            np.minimum(self.arrays.prior, 1, out=z, where=labels == UNKNOWN)
            np.fmax(z, 0, out=z)  # a row of NaN has no prior

    def sweeps(self) -> Iterator[float]:
        """Gauss-Seidel sweeps of projected gradient steps, with restarted momentum: how far each moved Z."""
        arrays, since_restart = self.arrays, 0
        while True:
            momentum = max(since_restart - 1, 0) / (since_restart + 2)
            extrapolate = partial(kernels.extrapolate, z=self.z, previous=arrays.previous, momentum=momentum)
            self._run(extrapolate, 0, len(self.z), len(self.z))
            for first, last in self.colour_ranges:
                self._run(self._sweep, first, last, len(arrays.tiles))
            distance, alignment = arrays.sums.sum(axis=0).tolist()
            since_restart = 0 if alignment < 0 else since_restart + 1
            yield distance

    def take(self, z: NDArray, multipliers: NDArray) -> None:
        """Another solver's feasible Z, and its non-negative multipliers, rows x edges."""
        self.z[:] = z.ravel()
        tiles = self.arrays.tiles
        tiled = np.where((tiles >= 0)[:, :, None], multipliers[tiles], 0).transpose(0, 2, 1)
        self.arrays.multipliers[:] = self.arrays.step * tiled.reshape(-1, LANES)

    def certify(self) -> tuple[float, float]:
        """The objective at Z, and a bound on its excess."""
        count = len(self.arrays.tiles)
        self._run(self._certify, 0, count, count)
        objective, gap = self.arrays.sums.sum(axis=0).tolist()
        # The allowance covers the float64 rounding of both sums.
        return objective + self.constant, gap + 1e-13 * (abs(objective) + self.constant)

    def scores(self) -> ScoreMatrix:
        """Z. On candidates, scores of 0 are not stored, and rank last."""
        if self.cells is None:
            return ScoreMatrix.of(self.z.reshape(self.problem.labels.shape))
        return ScoreMatrix.of(only_cells(with_data(self.cells, self.z), self.z > 0))

    def _in_cells(self, matrix: CellMatrix, kind: type) -> NDArray:
        if self.cells is None:
            return np.require(matrix.dense(), kind, ["C", "W"]).ravel()
        blocks = CellMatrix.of(self.cells, 0).blocks()
        parts = [matrix[rows].at(block.cell_rows, block.stored.indices) for rows, block in blocks]
        return np.concatenate(parts, dtype=kind)

    def _sweep(self, first: int, last: int) -> None:
        kernels.sweep(first, last, self.arrays, kernels.scratch_space(self.arrays, np.float32))

    def _certify(self, first: int, last: int) -> None:
        kernels.certify(first, last, self.arrays, kernels.scratch_space(self.arrays, np.float64))

    def _run(self, kernel: Callable[[int, int], None], first: int, last: int, total: int) -> None:
        """Share out among the threads a range of the `total` parts of Z."""
        count = last - first
        cells = count * len(self.z) // max(total, 1)
        threads = max(min(thread_count(), count, cells // CELLS_PER_THREAD), 1)
        *others, mine = pairwise(first + count * part // threads for part in range(threads + 1))
        futures = [self.pool.submit(kernel, *part) for part in others]
        kernel(*mine)
        for future in futures:
            future.result()


def _tiles(colours: NDArray[np.int32], lanes: int) -> tuple[NDArray[np.int32], list[tuple[int, int]]]:
    """The rows in tiles of one colour, and each colour's range of tiles."""
    sizes = np.bincount(colours)
    bounds = np.r_[0, np.cumsum(-(-sizes // lanes))]
    tiles = np.full((bounds[-1], lanes), -1, dtype=np.int32)
    padding = np.repeat(bounds[:-1] * lanes - (np.cumsum(sizes) - sizes), sizes)
    tiles.ravel()[np.arange(len(colours)) + padding] = np.argsort(colours, kind="stable")
    return tiles, list(pairwise(bounds.tolist()))


def _precise_view(matrix: csr_array) -> Csr:
    """In float64, for the certificate. A loop between 32-bit starts would count with a signed index."""
    return view(matrix)._replace(starts=matrix.indptr.astype(np.uint64), values=matrix.data)
