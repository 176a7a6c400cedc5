"""Making any model's scores obey a hierarchy."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.attach import attach_hierarchy
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import HmlcError, UsageError, check_choice, counted
from hmlc_cli.formats.matrix import Matrix, match, orient
from hmlc_cli.formats.options import ReadOptions
from hmlc_cli.formats.read import read_scores
from hmlc_cli.formats.source import Spec, open_source
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.metrics.coherence import violations
from hmlc_cli.progress import Progress, silent
from hmlc_cli.workflows.scoring.gather import gathered_scores, unpredicted
from hmlc_cli.workflows.scoring.inputs import open_data
from hmlc_cli.workflows.scoring.spelling import Speller

log = logging.getLogger(__name__)

Method = Literal["isotonic", "max"]


def cohere_file(
    spec: Spec,
    hierarchy: Hierarchy | None,
    renames: Mapping[str, str],
    options: ReadOptions,
    method: Method,
    closing: ExitStack,
    progress: Progress = silent,
) -> DataFile:
    """A data file with coherent /scores: the input itself if it is one, else a new one."""
    source = open_source(spec)
    data = open_data(source, "scores", closing)
    if hierarchy is None and not (data and data.has("hierarchy")):
        raise UsageError(f"{source.name} has no hierarchy to obey; give one with --hierarchy")
    if data is not None:
        given = Matrix(data.scores(), data.name, data.ids, data.classes)
    else:
        assert hierarchy is not None
        given = _read_foreign(source, hierarchy, renames, options)
        data = DataFile.create(given.ids or [], given.names or [], source.name)
    attrs = data.attrs("scores")  # what was fitted stays on record
    attrs |= {"listed": True} if given.listed else {}
    if hierarchy is not None:
        attach_hierarchy(data, hierarchy, renames)

    hierarchy = data.hierarchy()
    names = [name if name in hierarchy.index else renames.get(name, name) for name in given.names or ()]
    columns = match(hierarchy.names, names)
    rows = np.arange(data.n_rows)
    rows = rows[~unpredicted(given, rows)]
    scores = gathered_scores(given, rows, columns, hierarchy, np.arange(len(hierarchy)), propagate=False)
    broken = violations(np.broadcast_to(np.int8(0), scores.shape), scores, hierarchy)
    log.info(
        "a child outscored its parent in %s of %s",
        f"{broken.found.sum():,}",
        counted(int(broken.chances.sum()), "(row, edge) pair"),
    )
    if broken.found.any():
        scores = cohere(scores, hierarchy, method, columns >= 0, progress)
    with np.errstate(over="ignore"):
        result = scores.astype(np.float32, copy=False)
    if len(rows) < data.n_rows:
        result = np.full((data.n_rows, len(hierarchy)), np.nan, dtype=np.float32)
        result[rows] = scores
    data.update("scores", result, attrs | {"coherence": method})
    return data


def cohere(
    scores: NDArray[np.floating],
    hierarchy: Hierarchy,
    method: Method = "isotonic",
    given: NDArray[np.bool_] | None = None,
    progress: Progress = silent,
) -> NDArray[np.floating]:
    """Scores with parent >= child: the nearest such in least squares, or with parents raised to the maximum.

    Only the `given` classes take part in the projection. The others become their children's maximum, since a
    parent that the model never scored is no evidence.
    """
    check_choice("method", method, Method)
    scores = np.asarray(scores)
    if scores.ndim != 2 or scores.shape[1] != len(hierarchy):
        raise HmlcError(
            f"the scores have shape {scores.shape}, but the hierarchy has {len(hierarchy)} classes"
        )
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


def _read_foreign(
    source: Spec, hierarchy: Hierarchy, renames: Mapping[str, str], options: ReadOptions
) -> Matrix:
    matrix = read_scores(source, replace(options, known_classes=hierarchy.names))
    if matrix.names is None:
        raise HmlcError(f"{matrix.source} does not name its columns; name them with --classes FILE")
    if matrix.ids is not None:
        matrix = orient(matrix, None, hierarchy.names)
    if matrix.listed and not renames:
        matrix = Speller(hierarchy, {}).columns(matrix)
    return replace(matrix, ids=matrix.ids or [str(row) for row in range(matrix.shape[0])])
