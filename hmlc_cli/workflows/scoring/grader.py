"""Computing named metrics for every group, with each pass over the cells made once."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.lazy import held_cells
from hmlc_cli.metrics.blocks import Selection
from hmlc_cli.metrics.cafa import cafa_grid
from hmlc_cli.progress import Progress, silent
from hmlc_cli.resources import thread_count
from hmlc_cli.workflows.scoring.measures import View, measure, uses_grid
from hmlc_cli.workflows.scoring.problem import Group, Problem
from hmlc_cli.workflows.scoring.resampling import Values
from hmlc_cli.workflows.scoring.scale import Scale, on_scale
from hmlc_cli.workflows.scoring.settings import Settings

MOST_THREADS = 4  # each holds its own blocks, a few hundred MB on a large file
THREADS_ABOVE_CELLS = 1 << 16


@dataclass(frozen=True)
class Grader:
    """Grades one set of scores: the model's, or the baseline's."""

    problem: Problem
    scores: Any
    scale: Scale
    threshold: float  # on that scale
    settings: Settings
    weights: NDArray[np.float64] | None
    gains: NDArray[np.float64] | None

    def values(
        self,
        wanted: Mapping[tuple[str, ...], Sequence[str]],
        sample: NDArray[np.intp] | None = None,
        progress: Progress = silent,
    ) -> Values:
        """The `wanted` metrics of each group, on all graded rows or on a `sample` of them."""
        passes: dict[Hashable, tuple[Any, View]] = {}
        readings = []
        for group in self.problem.groups:
            for name in wanted[group.path]:
                metric = measure(name)
                columns = None if metric.by_class else group.columns.tobytes()
                key: Hashable = (
                    metric.survey,
                    id(group.rows),
                    columns,
                    uses_grid(name) and self._over_empty(group),
                )
                if key not in passes:
                    passes[key] = (metric.survey, self.view(group, metric.by_class, sample))
                readings.append((group, name, metric, key))

        results: dict[Hashable, Any] = {}
        threads = min(thread_count(), MOST_THREADS) if held_cells(self.scores) > THREADS_ABOVE_CELLS else 1
        with ThreadPoolExecutor(threads) as pool:
            for key, result in zip(
                passes, pool.map(lambda job: job[0](job[1]), passes.values()), strict=True
            ):
                results[key] = result
                progress(len(results), len(passes))

        values: Values = {group.path: {} for group in self.problem.groups}
        for group, name, metric, key in readings:
            value = metric.read(results[key], group.columns) if metric.by_class else metric.read(results[key])
            values[group.path][name] = value if metric.read is int else float(value)
        return values

    def view(self, group: Group, all_classes: bool, sample: NDArray[np.intp] | None = None) -> View:
        problem, rows = self.problem, sample
        if group.rows is not None:
            rows = np.flatnonzero(group.rows) if sample is None else sample[group.rows[sample]]
        columns = None if all_classes or len(group.columns) == len(problem.levels) else group.columns
        some = slice(None) if columns is None else columns
        return View(
            truth=Selection(problem.truth, rows, columns),
            closed_truth=Selection(problem.closed_truth, rows, columns),
            whole_truth=Selection(problem.whole_truth, rows, columns),
            scores=Selection(self.scores, rows, columns),
            hierarchy=problem.hierarchy,
            levels=problem.levels[some],
            is_leaf=problem.full_hierarchy.is_leaf[problem.graded][some],
            gains=None if self.gains is None else self.gains[some],
            threshold=self.threshold,
            grid=self._grid() if self.settings.cafa else None,
            weights=None if self.weights is None else self.weights[some],
            recall_over_empty_rows=self._over_empty(group),
        )

    def _grid(self) -> NDArray[np.floating]:
        grid = cafa_grid(self.scores.dtype)
        return np.array([on_scale(threshold, self.scale) for threshold in grid.tolist()], grid.dtype)

    def _over_empty(self, group: Group) -> bool:
        # A target whose only annotations are excluded stays in CAFA's benchmark.
        return self.settings.cafa and group.is_whole
