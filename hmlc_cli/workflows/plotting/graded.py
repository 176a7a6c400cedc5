"""The figures of predictions, which are graded by exactly the rules of `hmlc score`, and of a hierarchy."""

import logging
from collections import defaultdict
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from hmlc_cli.data.container import Container
from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.errors import HmlcError, UsageError, counted
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import match_classes
from hmlc_cli.matrices.csr import new_csr
from hmlc_cli.metrics.decisions import errors
from hmlc_cli.metrics.pair import Pair, count_labels
from hmlc_cli.metrics.ranking import Curve, mean_defined, pooled_curve
from hmlc_cli.plots.lines import Line, Panel, draw_lines
from hmlc_cli.plots.matrices import draw_confusions
from hmlc_cli.plots.tree import draw_tree
from hmlc_cli.reading.formats.data_file import is_data_file, open_data_file
from hmlc_cli.reading.opening import Source, open_source
from hmlc_cli.reading.vocabularies.load import load_hierarchy
from hmlc_cli.workflows.comparing.results import read_runs
from hmlc_cli.workflows.plotting.request import Request
from hmlc_cli.workflows.plotting.runs import kind_of
from hmlc_cli.workflows.scoring.inputs import Files
from hmlc_cli.workflows.scoring.measures import per_class
from hmlc_cli.workflows.scoring.problem import Problem
from hmlc_cli.workflows.scoring.settings import Settings

log = logging.getLogger(__name__)

MOST_POINTS, MOST_CLASSES = 2000, 1000
USUAL_DEPTH, USUAL_LEAVES = 14, 25
DECISIONS = ("precision", "recall", "f1")
METRICS = ("auprc", "roc_auc", *DECISIONS, "prevalence")


def precision_figure(request: Request) -> Figure:
    """The pooled curve of each level and of the leaves. Its area is `hmlc score`'s auprc."""
    problems, lines, chance = _problems(request), defaultdict(list), {}
    for name, problem in problems.items():
        levels = np.unique(problem.levels[problem.levels <= (request.depth or USUAL_DEPTH)])
        groups = {f"level {level}": problem.groups["levels", str(level)] for level in levels}
        groups |= {"leaves": problem.groups["leaf",]} if problem.levels.max() > 1 else {}
        for title, group in groups.items():
            title += f": {counted(len(group.columns), 'class')}"
            curve = pooled_curve(pair := problem.pair(group, problem.predictions.scores))
            if len(curve.thresholds):
                lines[title].append(Line(name, *_points(curve), note=f"{curve.auprc:.3f}"))
                chance[title] = pair.counts.positives.sum() / pair.counts.known.sum()
    if not lines:
        raise HmlcError(f"{name} has no positive in {_scope(problem)}; choose others with --rows")
    panels = [
        Panel("recall", "precision", lines[title], title, levels=[("chance", chance[title])], steps=True)
        for title in lines
    ]
    return draw_lines(panels, f"{_scope(problem)}; the numbers are micro AUPRC")


def confusion_figure(request: Request) -> Figure:
    """The first input is the baseline. The totals (Table 7) cover all leaves, and are also logged."""
    if len(request.inputs) > 2:
        raise UsageError(f"confusion takes a baseline and a model, not {len(request.inputs)} inputs")
    problems, found, titles = _problems(request), [], []
    first = next(iter(problems.values()))
    leaves = [first.hierarchy.names[node] for node in np.flatnonzero(first.hierarchy.is_leaf)]
    for name, problem in problems.items():
        rule, columns = _rule(name, problem), np.array([problem.hierarchy.index[leaf] for leaf in leaves])
        pair = Pair(problem.truth, problem.predictions.decisions, columns=columns)
        # [i, j] counts the rows in which true leaf i was missed and leaf j wrongly predicted
        counts, totals = new_csr((len(leaves), len(leaves)), dtype=np.int64), np.zeros(2, int)
        for missed, wrong in errors(pair, problem.predictions.cut or 0):
            counts += missed.as_csr().astype(np.int64).T @ wrong.as_csr()
            totals += missed.count(), wrong.count()
        found.append(new_csr(counts))
        mistakes = f"{counted(totals[0], 'leaf', 'leaves')} missed, {totals[1]:,} wrong"
        titles.append(f"{name}\n{counted(counts.sum(), 'confusion')} {rule}\n{mistakes}")
    if len(found) == 2:
        reduction = found[0].sum() - found[1].sum()
        share = f"{reduction / found[0].sum():.1%}" if found[0].sum() else "undefined"
        titles.append(f"second minus first\nabsolute reduction {reduction:,}\nimprovement {share}")
    for title in titles:
        log.info("%s", title.replace("\n", ": ", 1).replace("\n", "; "))

    involved = sum(counts.sum(axis=0) + counts.sum(axis=1) for counts in found)
    shown = np.sort(np.argsort(-np.asarray(involved), kind="stable")[: request.top or USUAL_LEAVES])
    caption = f"{_scope(first)}; a confusion pairs a missed true leaf with a wrong one in its row"
    if len(shown) < len(leaves):
        caption += f"\nshowing the {len(shown)} most confused of {len(leaves):,} leaves; the totals cover all"
    matrices = [counts[shown][:, shown].toarray() for counts in found]
    return draw_confusions([leaves[i] for i in shown], matrices, titles, caption)


def hierarchy_figure(request: Request) -> Figure:
    """An outline of the input's hierarchy, coloured by each class's figure where there are any."""
    kind, metric = kind_of(request), ",".join(request.metrics) or METRICS[0]
    if metric not in METRICS:
        raise UsageError(f"--metrics {metric}: give one of {', '.join(METRICS)}")
    if kind == "metric":
        hierarchy, values, title = _from_results(request, metric)
    elif kind == "pr":
        request.only_input()
        [(name, problem)] = _problems(request).items()
        title = f"{metric}{f' {_rule(name, problem)}' if metric in DECISIONS else ''} on {_scope(problem)}"
        hierarchy, values = problem.hierarchy, per_class(problem)[metric]
    elif request.metrics:
        raise HmlcError(f"--metrics needs scores, and {request.names()[0]} has none; give predictions")
    else:
        hierarchy, values, title = _hierarchy_of(request), None, ""
    if not len(hierarchy):
        raise HmlcError(f"{request.names()[0]} has no classes; import labels, or give --hierarchy")
    kept = _upper_classes(hierarchy, request.depth)
    shown = hierarchy.over([hierarchy.names[index] for index in kept])
    return draw_tree(shown, None if values is None else values[kept], title)


def _problems(request: Request) -> dict[str, Problem]:
    """Every input by its name, refusing any that is graded on another truth than the first."""
    count = len(request.inputs)
    if len(request.threshold) not in (0, 1, count):
        raise UsageError(f"give --threshold once, or once for each of the {counted(count, 'input')}")
    truth = None if request.truth is None else open_source(request.truth)
    hierarchy = None if request.hierarchy is None else load_hierarchy(request.hierarchy)
    settings = Settings(rows=request.rows, cells=request.cells, assigned=request.assigned or None)
    problems, truths = {}, set()
    for name, spec, threshold in zip(request.names(), request.inputs, cycle(request.threshold or [None])):
        files = Files(spec, truth, hierarchy=hierarchy)
        problems[name] = problem = Problem(files, replace(settings, threshold=threshold), request.closing)
        positives, known, *_ = count_labels(problem.truth)  # which do not depend on the order of the rows
        truths.add(frozenset(zip(problem.hierarchy.names, problem.levels, positives, known, strict=True)))
        if len(truths) > 1:
            raise HmlcError(
                f"{name} ({_scope(problem)}) differs from the first input in rows, classes or truth, "
                "so they cannot share a figure; give one --truth and --hierarchy for all"
            )
    return problems


def _scope(problem: Problem) -> str:
    """What was graded, in words: ``420 test rows``."""
    rows = counted(len(problem.truth), f"{problem.rows.split_name} row".removeprefix("all "))
    return rows if problem.rows.hidden is None else f"the hidden cells of {rows}"


def _rule(name: str, problem: Problem) -> str:
    """What turns its scores into decisions, in words. It is an error if nothing does."""
    predictions = problem.predictions
    if predictions.cut is None:
        raise HmlcError(f"the scores of {name} are far above 1; give --threshold on their scale")
    problem.note_idle_rule()
    return "by its stored rule" if predictions.rule else f"at threshold {predictions.threshold:g}"


def _points(curve: Curve) -> tuple[NDArray, NDArray]:
    """From recall 0 up. A long curve keeps the first point in each narrow band of recall, and its last."""
    recall, precision = curve.recall, curve.precision
    kept = np.unique(np.searchsorted(recall, np.linspace(0, 1, MOST_POINTS)))
    kept = kept if len(recall) > MOST_POINTS else np.arange(len(recall))
    return np.r_[0, recall[kept]], np.r_[precision[0], precision[kept]]


def _from_results(request: Request, metric: str) -> tuple[Hierarchy, Any, str]:
    """Each class's mean over the results of `hmlc score --per-class`, which do not hold the edges."""
    if request.hierarchy is None or request.truth or request.rows or request.cells or request.threshold:
        raise UsageError("score results are graded already: give --hierarchy, and no flag that grades")
    runs = read_runs(request.inputs)
    groups = dict.fromkeys(group for run in runs for group, _ in run.figures if group.startswith("class:"))
    names, hierarchy = [group.removeprefix("class:") for group in groups], load_hierarchy(request.hierarchy)
    matched = match_classes(names, hierarchy, runs[0].file)
    if (matched.positions < 0).all():
        raise HmlcError(f"{runs[0].file} has no class of {request.hierarchy}; use `hmlc score --per-class`")
    values = [mean_defined(np.array([run.value((g, metric)) for run in runs])) for g in groups]
    name = metric if len(runs) == 1 else f"mean {metric} of {len(runs)} runs"
    return hierarchy.over(matched.names), np.array(values), name


def _hierarchy_of(request: Request) -> Hierarchy:
    """That of an input with nothing to grade."""
    spec = request.only_input()
    if isinstance(spec, Source) and is_data_file(spec):
        with Container.open(spec.plain_path) as file:
            is_model = file.root_attrs["format"] == ModelFile.FORMAT
        with ModelFile.open(spec.plain_path) if is_model else open_data_file(spec) as owner:
            return owner.hierarchy() if request.hierarchy is None else load_hierarchy(request.hierarchy)
    hint = "give predictions their truth with --truth FILE, or a hierarchy by itself"
    if request.hierarchy is not None:
        raise UsageError(hint)
    try:
        return load_hierarchy(spec)
    except HmlcError as error:
        raise HmlcError(f"{str(error).splitlines()[0]}\n{hint}") from None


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
