"""Making any model's scores obey a hierarchy."""

from __future__ import annotations

import logging
import math
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data import sparse
from hmlc_cli.data.attach import attach_hierarchy
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.frames import by_name, is_frame, like
from hmlc_cli.data.lazy import LazyRows, as_sparse, blocks_of, is_sparse, part_of, stored_scores
from hmlc_cli.data.sparse import SparseMatrix, dense, place_rows
from hmlc_cli.errors import HmlcError, UsageError, check_choice, counted
from hmlc_cli.formats.source import Spec, open_source
from hmlc_cli.hierarchy import cells
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import match
from hmlc_cli.metrics.coherence import violations
from hmlc_cli.progress import Progress, silent
from hmlc_cli.reading.named import NamedMatrix, orient
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.read import read_scores
from hmlc_cli.resources import memory_limit
from hmlc_cli.workflows.cssag import chosen_cells
from hmlc_cli.workflows.scoring.gather import gathered_scores, unpredicted
from hmlc_cli.workflows.scoring.inputs import open_data
from hmlc_cli.workflows.scoring.spelling import Speller

log = logging.getLogger(__name__)

Method = Literal["isotonic", "max", "cssag"]


def cohere_file(
    spec: Spec,
    hierarchy: Hierarchy | None,
    renames: Mapping[str, str],
    options: ReadOptions,
    method: Method,
    closing: ExitStack,
    progress: Progress = silent,
    top: int | None = None,
) -> DataFile:
    """A data file with coherent /scores: the input itself if it is one, else a new one."""
    check_top(method, top)
    source = open_source(spec)
    data = open_data(source, "scores", closing)
    if hierarchy is None and not (data and (top or data.has("hierarchy"))):
        raise UsageError(f"{source.name} has no hierarchy to obey; give one with --hierarchy")
    if data is not None:
        given = NamedMatrix(stored_scores(data), data.name, data.ids, data.classes)
        stays_sparse = options.sparse or is_sparse(given.values)
    else:
        assert hierarchy is not None
        given = _read_foreign(source, hierarchy, renames, options)
        stays_sparse = options.sparse or 8 * math.prod(given.shape) > memory_limit()[0]
        data = DataFile.create(given.ids or [], given.names or [], source.name)
    # What was fitted stays on record. A guarantee was for the scores as they were.
    void = ("assigned", "decided", *["threshold"] * ("decided" in data.attrs("scores")))
    attrs = {key: value for key, value in data.attrs("scores").items() if not key.startswith(void)}
    attrs |= {"listed": True} if given.listed else {}
    if isinstance(given.values, LazyRows) and hierarchy is not None:  # attaching it drops /scores
        given = replace(given, values=data.matrix("scores"))
    if hierarchy is not None:
        attach_hierarchy(data, hierarchy, renames)

    hierarchy = data.hierarchy()
    names = [name if name in hierarchy.index else renames.get(name, name) for name in given.names or ()]
    columns = match(hierarchy.names, names)
    rows = np.arange(data.n_rows)
    rows = rows[~unpredicted(given, rows)]
    raised = ~hierarchy.is_leaf & (columns < 0)
    scores = gathered_scores(given, rows, columns, hierarchy, np.arange(len(hierarchy)), raised)
    broken = violations(scores, hierarchy)
    log.info(
        "a child outscored its parent in %s of %s",
        f"{broken.found.sum():,}",
        counted(int(broken.chances.sum()), "(row, edge) pair"),
    )
    raw, pooling = scores, "isotonic" if method == "cssag" else method
    if is_sparse(scores):
        scores = _cohere_cells(
            scores, hierarchy, pooling if broken.found.any() else None, columns >= 0, progress
        )
    elif broken.found.any():
        scores = cohere(scores, hierarchy, pooling, columns >= 0, progress)
    if top:
        scores = scores if is_sparse(scores) else scores.astype(np.float32, copy=False)
        scores = chosen_cells(scores, raw, hierarchy, top)
    if not is_sparse(scores):
        with np.errstate(over="ignore"):
            scores = scores.astype(np.float32, copy=False)
    result = place_rows(scores, rows, data.n_rows, np.nan)
    result = as_sparse(result, (-np.inf, np.nan)) if stays_sparse else dense(result, "the coherent scores")
    data.update("scores", result, attrs | {"coherence": method})
    return data


def cohere(
    scores: Any,
    hierarchy: Hierarchy,
    method: Method = "isotonic",
    given: NDArray[np.bool_] | None = None,
    progress: Progress = silent,
    top: int | None = None,
) -> Any:
    """Scores with parent >= child: the nearest such in least squares, or with parents raised to the maximum.

    Only the `given` classes take part in the projection. The others become their children's maximum, since a
    parent that the model never scored is no evidence. A data frame's columns are matched by name.
    "cssag" keeps the `top` classes of each row that go best together, and gives the rest minus infinity.
    """
    check_choice("method", method, Method)
    check_top(method, top)
    if is_frame(scores):
        values = by_name(scores, None, hierarchy.names, "the frame of scores")
        return like(scores, cohere(values, hierarchy, method, given, progress, top), hierarchy.names)
    scores = np.asarray(scores)
    if scores.ndim != 2 or scores.shape[1] != len(hierarchy):
        raise HmlcError(
            f"the scores have shape {scores.shape}, but the hierarchy has {len(hierarchy)} classes"
        )
    if top:
        pooled = cohere(scores, hierarchy, "isotonic", given, progress)
        return dense(chosen_cells(pooled, scores, hierarchy, top))
    if method == "max":
        return hierarchy.propagate_max(scores)
    from hmlc_cli.hierarchy.projection import project

    columns = np.arange(len(hierarchy)) if given is None else np.flatnonzero(given)
    values = scores if len(columns) == len(hierarchy) else scores[:, columns]
    infinite = np.isinf(values)
    if infinite.any():
        # A pair that a list leaves out is minus infinity: the least that the scale allows.
        lowest, highest = values.min(where=~infinite, initial=0), values.max(where=~infinite, initial=1)
        log.info("absent and infinite scores count as %g and %g in the projection", lowest, highest)
        bounded = np.clip(values, lowest, highest)
        projected = project(bounded, hierarchy.among(columns), progress)
        np.copyto(projected, values, where=infinite & (projected == bounded))
    else:
        projected = project(values, hierarchy.among(columns), progress)
        if values is scores:
            return projected
    result = np.full(scores.shape, -np.inf, dtype=projected.dtype)
    result[:, columns] = projected
    return hierarchy.propagate_max(result)


def check_top(method: str, top: int | None) -> None:
    if (method == "cssag") != (top is not None) or (top is not None and top < 1):
        raise UsageError("cssag and --top K, the number of classes that it keeps in each row, go together")


def _cohere_cells(
    scores: Any, hierarchy: Hierarchy, method: Method | None, given: NDArray[np.bool_], progress: Progress
) -> sparse.Matrix:
    """`cohere` for sparse scores, as float32. Only a stored cell and its ancestors can be in conflict."""
    columns, lowest, highest, blocks = np.flatnonzero(given), 0.0, 1.0, []
    if method == "isotonic":
        from hmlc_cli.hierarchy.projection import project_cells

        among = hierarchy.among(columns)
        for _, block in blocks_of(scores):
            finite = block.stored.data[np.isfinite(block.stored.data)]
            lowest, highest = finite.min(initial=lowest), finite.max(initial=highest)
        log.info("absent and infinite scores count as %g and %g in the projection", lowest, highest)
    for rows, block in blocks_of(scores):
        if method == "isotonic":
            stored = cells.with_ancestors(part_of(block, None, columns).stored, among, -np.inf)
            bounded = np.clip(stored.data, lowest, highest)
            moved = project_cells(cells.with_data(stored, bounded), among).data
            values = np.where(moved == bounded, stored.data, moved)
            block = SparseMatrix.from_cells(
                cells.rows_of(stored), columns[stored.indices], values, block.shape, -np.inf
            )
        if method is not None:
            block = SparseMatrix(cells.propagate_max(block.stored, hierarchy), block.absent)
        with np.errstate(over="ignore"):
            blocks.append(block.with_values(block.stored.data.astype(np.float32), -np.inf))
        progress(rows.stop, len(scores))
    return sparse.stack_rows(blocks or [SparseMatrix.empty(scores.shape, np.float32(-np.inf))])


def _read_foreign(
    source: Spec, hierarchy: Hierarchy, renames: Mapping[str, str], options: ReadOptions
) -> NamedMatrix:
    matrix = read_scores(source, replace(options, known_classes=hierarchy.names, sparse=True))
    if matrix.names is None:
        raise HmlcError(f"{matrix.source} does not name its columns; name them with --classes FILE")
    if matrix.ids is not None:
        matrix = orient(matrix, None, hierarchy.names)
    if matrix.listed and not renames:
        matrix = Speller(hierarchy, {}).columns(matrix)
    return replace(matrix, ids=matrix.ids or [str(row) for row in range(matrix.shape[0])])
