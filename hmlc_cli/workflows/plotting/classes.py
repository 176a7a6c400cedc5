"""The hierarchy, coloured by each class's score where there are predictions."""

import logging

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from hmlc_cli.data.container import Container
from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.errors import HmlcError, UsageError, counted
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import match_classes
from hmlc_cli.metrics.ranking import mean_defined
from hmlc_cli.plots.tree import draw_tree
from hmlc_cli.reading.formats.data_file import is_data_file, open_data_file
from hmlc_cli.reading.opening import Source
from hmlc_cli.reading.vocabularies.load import load_hierarchy
from hmlc_cli.workflows.comparing.results import read_runs
from hmlc_cli.workflows.plotting.graded import grade
from hmlc_cli.workflows.plotting.request import Request
from hmlc_cli.workflows.plotting.runs import holds_results

log = logging.getLogger(__name__)

MOST_CLASSES = 1000
DECISIONS = ("precision", "recall", "f1")
METRICS = ("auprc", "roc_auc", *DECISIONS, "prevalence")


def hierarchy_figure(request: Request) -> Figure:
    """An outline of the input's hierarchy; the input may be a hierarchy itself."""
    first, metric = request.inputs[0], ",".join(request.metrics) or METRICS[0]
    if metric not in METRICS:
        raise UsageError(f"--metrics {metric}: give one of {', '.join(METRICS)}")
    values, name = None, ""
    hierarchy: Hierarchy | None
    if isinstance(first, Source) and holds_results(first):
        hierarchy, values, name = _from_results(request, metric)
    elif (hierarchy := _without_scores(request)) is None:
        model = grade(request)[0]
        hierarchy = model.problem.hierarchy
        name = (
            f"{metric} {model.rule()} on {model.scope}"
            if metric in DECISIONS
            else f"{metric} on {model.scope}"
        )
        values = model.grader.per_class()[metric]
    elif request.metrics:
        raise HmlcError(f"--metrics needs scores, and {request.names()[0]} has none; give predictions")
    if not len(hierarchy):
        raise HmlcError(f"{request.names()[0]} has no classes; import labels, or give --hierarchy")
    kept = _upper_classes(hierarchy, request.depth)
    shown = hierarchy.over([hierarchy.names[index] for index in kept])
    return draw_tree(shown, None if values is None else values[kept], name)


def _from_results(request: Request, metric: str) -> tuple[Hierarchy, NDArray[np.float64], str]:
    """Each class's mean over the results of `hmlc score --per-class`, which do not hold the edges."""
    if request.hierarchy is None or request.truth or request.rows or request.cells or request.threshold:
        raise UsageError("score results are graded already: give --hierarchy, and no flag that grades")
    runs = read_runs(request.inputs)
    groups = dict.fromkeys(group for run in runs for group, _ in run.values if group.startswith("class:"))
    names, hierarchy = [group.removeprefix("class:") for group in groups], load_hierarchy(request.hierarchy)
    matched = match_classes(names, hierarchy, runs[0].file)
    if (matched.positions < 0).all():
        raise HmlcError(f"{runs[0].file} has no class of {request.hierarchy}; use `hmlc score --per-class`")
    values = [mean_defined(np.array([run.values.get((g, metric), np.nan) for run in runs])) for g in groups]
    name = metric if len(runs) == 1 else f"mean {metric} of {len(runs)} runs"
    return hierarchy.over(matched.names), np.array(values), name


def _without_scores(request: Request) -> Hierarchy | None:
    """The hierarchy of an input that has nothing to grade."""
    spec = request.only_input()
    if request.truth is not None:
        return None
    if not (isinstance(spec, Source) and is_data_file(spec)):
        if request.hierarchy is not None:
            raise UsageError("give predictions their truth with --truth FILE, or a hierarchy by itself")
        try:
            return load_hierarchy(spec)
        except HmlcError as error:
            hint = "it was read as a hierarchy; if it holds predictions, give --truth FILE"
            raise HmlcError(f"{str(error).splitlines()[0]}\n{hint}") from None
    with Container.open(spec.plain_path) as file:
        if file.has("scores") and (file.has("truth") or file.has("labels")):
            return None
        is_model = file.root_attrs["format"] == ModelFile.FORMAT
    if request.hierarchy is not None:
        return load_hierarchy(request.hierarchy)
    with ModelFile.open(spec.plain_path) if is_model else open_data_file(spec) as owner:
        return owner.hierarchy()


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
