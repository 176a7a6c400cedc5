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

from hmlc_cli.data.attach import attach_hierarchy
from hmlc_cli.data.closure import raised
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.frames import by_name, is_frame, like
from hmlc_cli.data.rules import Rule, without_rule
from hmlc_cli.errors import HmlcError, UsageError, check_choice, counted
from hmlc_cli.hierarchy import cells
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import move_columns
from hmlc_cli.matrices import ScoreMatrix
from hmlc_cli.matrices.csr import find, only_cells, rows_of, with_data
from hmlc_cli.metrics.coherence import upsets
from hmlc_cli.metrics.pair import as_scores
from hmlc_cli.progress import tracked
from hmlc_cli.reading.named import orient
from hmlc_cli.reading.opening import Spec
from hmlc_cli.reading.options import DEFAULTS, ReadOptions
from hmlc_cli.resources import memory_limit
from hmlc_cli.workflows.scoring.classes import arranged
from hmlc_cli.workflows.scoring.inputs import Side, read_predictions

log = logging.getLogger(__name__)

Method = Literal["isotonic", "max", "cssag"]


def cohere_file(
    spec: Spec | DataFile,
    closing: ExitStack,
    method: Method,
    top: int | None = None,
    hierarchy: Hierarchy | None = None,
    renames: Mapping[str, str] | None = None,
    options: ReadOptions = DEFAULTS,
    sparse: bool = False,
) -> DataFile:
    """A data file with coherent /scores: the input itself if it is one, else a new one."""
    _check_top(method, top)
    options = replace(options, known_classes=hierarchy.names if hierarchy else ())
    side = read_predictions(spec, options, closing)
    options.warn_unused(side.matrix)
    if hierarchy is None and not (side.data and (top or side.data.has("hierarchy"))):
        raise UsageError(f"{side.source} has no hierarchy to obey; give one with --hierarchy")
    if (data := side.data) is None:
        side = _named(side, hierarchy)
        data = DataFile.create(side.ids, side.names, side.source)
        stays_sparse = sparse or 8 * math.prod(side.matrix.shape) > memory_limit()[0]
    else:
        stays_sparse = sparse or data.is_sparse("scores")
    rows = np.flatnonzero(side.has_scores(np.arange(data.n_rows)))
    given, classes, attrs = side.scores.take_rows(rows, np.nan), side.classes, data.attrs("scores")
    if hierarchy is not None:
        given = ScoreMatrix(*given.held())  # attaching it drops the /scores that they may be read from
        attach_hierarchy(data, hierarchy, renames)

    hierarchy, found = data.hierarchy(), data.match_classes(classes, side.source, renames)
    scores = arranged(given, found.positions, hierarchy, ~hierarchy.is_leaf & (found.columns < 0))
    broken = sum(len(upsets(block, hierarchy)[0]) for _, block in scores.blocks())
    pairs = counted(len(rows) * len(hierarchy.edges), "(row, edge) pair")
    log.info("a child outscored its parent in %s of %s", f"{broken:,}", pairs)
    if broken or top:
        scores = _coherent(scores, hierarchy, method, found.columns >= 0, top)
    with np.errstate(over="ignore"):
        scores = scores.map(lambda values: values.astype(np.float32, copy=False))

    # What was fitted stays on record. A guarantee was for the scores as they were, and so was
    # the rule of scores that left out their descendants'.
    rule, attrs = Rule.of(attrs), without_rule(attrs) | {"coherence": method}
    attrs.pop("assigned", None)
    attrs |= rule.over(found.columns).attrs() if rule and not (rule.promise or rule.assigned) else {}
    attrs |= {"listed": True} if side.matrix.listed else {}
    data.update("scores", scores.place_rows(rows, data.n_rows, np.nan).held_as(sparse=stays_sparse), attrs)
    return data


def cohere(
    scores: Any,
    hierarchy: Hierarchy,
    method: Method = "isotonic",
    given: NDArray[np.bool_] | None = None,
    top: int | None = None,
) -> Any:
    """Scores with parent >= child: the nearest such in least squares, or with parents raised to the maximum.

    Only the `given` classes take part in the projection. The others become their children's maximum, since a
    parent that the model never scored is no evidence. A data frame's columns are matched by name.
    "cssag" keeps the `top` classes of each row that go best together, and gives the rest minus infinity.
    """
    check_choice("method", method, Method)
    _check_top(method, top)
    if is_frame(scores):
        values = by_name(scores, None, hierarchy.names, "the frame of scores")
        return like(scores, cohere(values, hierarchy, method, given, top), hierarchy.names)
    scores = np.asarray(scores)
    if scores.ndim != 2 or scores.shape[1] != len(hierarchy):
        raise HmlcError(
            f"the scores have shape {scores.shape}, but the hierarchy has {len(hierarchy)} classes"
        )
    given = np.ones(len(hierarchy), bool) if given is None else given
    return _coherent(as_scores(scores), hierarchy, method, given, top).dense()


def _check_top(method: str, top: int | None) -> None:
    if (method == "cssag") != (top is not None) or (top is not None and top < 1):
        raise UsageError("cssag and --top K, the number of classes that it keeps in each row, go together")


def _coherent(
    scores: ScoreMatrix, hierarchy: Hierarchy, method: Method, given: NDArray[np.bool_], top: int | None
) -> ScoreMatrix:
    if method == "max":
        return raised(scores, hierarchy)
    columns = np.flatnonzero(given)
    pooled = _projected(scores.take_columns(columns), hierarchy.among(columns))
    if not given.all():
        pooled = raised(move_columns(pooled, columns, len(hierarchy), -np.inf), hierarchy)
    return _cssag(pooled, scores, hierarchy, top) if top else pooled


def _projected(scores: ScoreMatrix, hierarchy: Hierarchy) -> ScoreMatrix:
    """A pair that a list leaves out is minus infinity, and counts as the least that the scale allows."""
    from hmlc_cli.hierarchy.projection import project, project_cells

    lowest, highest, finite_cells = 0.0, 1.0, 0
    for _, block in scores.blocks():
        values = block.stored.data if block.is_thin else block.dense()
        values = values[~np.isinf(values)]
        lowest, highest = values.min(initial=lowest), values.max(initial=highest)
        finite_cells += values.size
    if finite_cells == math.prod(scores.shape):
        return ScoreMatrix(project(scores.dense(), hierarchy))
    log.info("absent and infinite scores count as %g and %g in the projection", lowest, highest)
    blocks = []
    for _, block in tracked("projecting", scores.blocks()):  # only stored cells and ancestors can conflict
        stored = cells.with_ancestors(block.stored, hierarchy, -np.inf)
        bounded = np.clip(stored.data, lowest, highest)
        moved = project_cells(with_data(stored, bounded), hierarchy).data
        values = np.where(moved == bounded, stored.data, moved)
        blocks.append(ScoreMatrix.of(with_data(stored, values), block.absent))
    return raised(ScoreMatrix.stack(blocks), hierarchy)


def _cssag(pooled: ScoreMatrix, scores: ScoreMatrix, hierarchy: Hierarchy, top: int) -> ScoreMatrix:
    """Bi and Kwok, "Multi-Label Classification on Tree- and DAG-Structured Hierarchies", 2011.

    It picks the `top` classes of a row, each with all its parents, that have the greatest sum of scores. It
    relaxes that to a linear programme, pools each child that outscores a parent with it at their mean, and
    takes pools from the best down. Those are the level sets of `pooled`, the isotonic projection: that is the
    paper's algorithm on a tree, and the programme's exact optimum on any DAG. The last pool may not fit
    whole; of that we take the classes with the highest score at or below them.
    """
    blocks = []
    for part, block in pooled.blocks():
        if not block.is_thin:  # most cells need not be sorted
            values, place = block.dense(), max(block.shape[1] - top, 0)
            block = ScoreMatrix(np.where(values >= np.partition(values, place)[:, [place]], values, -np.inf))
        found = block.stored
        rows, columns = rows_of(found), found.indices
        own = cells.propagate_max(with_data(found, scores[part].at(rows, columns)), hierarchy)
        best_below = own.data[find(own, rows, columns)]
        rank = np.empty(found.nnz, np.intp)  # no key puts a child before its parent
        order = np.lexsort((hierarchy.levels[columns], -best_below, -found.data, rows))
        rank[order] = np.arange(found.nnz) - found.indptr[rows]
        blocks.append(ScoreMatrix.of(only_cells(found, (rank < top) & (found.data > -np.inf))))
    return ScoreMatrix.stack(blocks) if blocks else pooled


def _named(side: Side, hierarchy: Hierarchy | None) -> Side:
    """Another program's scores with one instance a row, and an id for each."""
    if side.matrix.names is None:
        raise HmlcError(f"{side.source} does not name its columns; name them with --classes FILE")
    if side.matrix.ids is None:
        return side.with_matrix(ids=[str(row) for row in range(side.matrix.shape[0])])
    return Side(orient(side.matrix, None, hierarchy.names if hierarchy else None))
