"""The hierarchy, coloured by each class's score where there are predictions."""

import logging

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from hmlc_cli.data.container import Container
from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.errors import HmlcError, UsageError, counted
from hmlc_cli.formats.hierarchies.load import load_hierarchy
from hmlc_cli.formats.native import open_data_file
from hmlc_cli.formats.read import is_data_file
from hmlc_cli.formats.source import Source
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.metrics.decisions import confusion
from hmlc_cli.metrics.ranking import class_areas, ratio
from hmlc_cli.plots.tree import draw_tree
from hmlc_cli.workflows.plotting.graded import Graded, grade
from hmlc_cli.workflows.plotting.request import Request

log = logging.getLogger(__name__)

MOST_CLASSES = 1000
AREAS = ("auprc", "roc_auc")
DECISIONS = ("precision", "recall", "f1")


def hierarchy_figure(request: Request) -> Figure:
    """An outline of the input's hierarchy; the input may be a hierarchy itself."""
    hierarchy = _without_scores(request)
    values, name = None, ""
    if hierarchy is None:
        model = grade(request)[0]
        hierarchy = model.problem.hierarchy
        values, name = _class_values(model, ",".join(request.metrics) or AREAS[0])
    elif request.metrics:
        raise HmlcError(f"--metrics needs scores, and {request.names()[0]} has none; give predictions")
    if not len(hierarchy):
        raise HmlcError(f"{request.names()[0]} has no classes; import labels, or give --hierarchy")
    kept = _upper_classes(hierarchy, request.depth)
    shown = hierarchy.over([hierarchy.names[index] for index in kept])
    return draw_tree(shown, None if values is None else values[kept], name)


def _without_scores(request: Request) -> Hierarchy | None:
    """The hierarchy of an input that has nothing to grade."""
    spec = request.only_input()
    if request.truth is not None:
        return None
    if not (isinstance(spec, Source) and is_data_file(spec)):
        return load_hierarchy(spec)
    with Container.open(spec.plain_path) as file:
        if file.has("scores") and (file.has("truth") or file.has("labels")):
            return None
        is_model = file.root_attrs["format"] == ModelFile.FORMAT
    if request.hierarchy is not None:
        return load_hierarchy(request.hierarchy)
    with ModelFile.open(spec.plain_path) if is_model else open_data_file(spec) as owner:
        return owner.hierarchy()


def _class_values(model: Graded, metric: str) -> tuple[NDArray[np.float64], str]:
    truth, scores = model.problem.truth, model.problem.scores
    if metric in AREAS:
        return class_areas(truth, scores)[AREAS.index(metric)], f"{metric} on {model.scope}"
    counts = confusion(truth, scores, model.cut)
    if metric in DECISIONS:
        return getattr(counts, metric), f"{metric} at {model.threshold:g} on {model.scope}"
    if metric == "prevalence":
        return ratio(counts.positives, counts.known), f"{metric} in {model.scope}"
    raise UsageError(f"--metrics {metric}: give one of {', '.join((*AREAS, *DECISIONS))} or prevalence")


def _upper_classes(hierarchy: Hierarchy, depth: int | None) -> NDArray[np.intp]:
    """The classes down to `depth`, by default to the last level that leaves the figure readable."""
    if depth is None:
        depth = max(1, int((np.cumsum(np.bincount(hierarchy.levels)) <= MOST_CLASSES).sum()) - 1)
        kept = np.flatnonzero(hierarchy.levels <= depth)[:MOST_CLASSES]
        if len(kept) < len(hierarchy):
            shown = f"{len(kept):,} of {counted(len(hierarchy), 'class')}"
            log.info("showing %s, down to level %d; --depth N shows all down to level N", shown, depth)
        return kept
    return np.flatnonzero(hierarchy.levels <= depth)
