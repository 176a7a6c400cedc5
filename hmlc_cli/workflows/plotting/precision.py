"""Precision against recall, for each level of the hierarchy."""

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.metrics.ranking import Curve, pooled_curve
from hmlc_cli.plots.lines import Line, Panel, draw_lines
from hmlc_cli.workflows.plotting.graded import grade
from hmlc_cli.workflows.plotting.request import Request

MOST_POINTS = 2000
USUAL_DEPTH = 14


def precision_figure(request: Request) -> Figure:
    """The pooled curve of each level and of the leaves. Its area is `hmlc score`'s auprc."""
    models = grade(request)
    lines: dict[str, list[Line]] = {}
    chance = {}
    for model in models:
        problem = model.problem
        for group in problem.groups:
            kind = group.path[0]
            if kind == "levels" and int(group.path[1]) <= (request.depth or USUAL_DEPTH):
                title = f"level {group.path[1]}"
            elif kind == "leaf" and problem.levels.max() > 1:
                title = "leaves"
            else:
                continue
            title += f": {counted(len(group.columns), 'class')}"
            curve = pooled_curve(model.grader.of_group(group).pair())
            if len(curve.thresholds):
                lines.setdefault(title, []).append(
                    Line(model.name, *_points(curve), note=f"{curve.auprc:.3f}")
                )
                chance[title] = curve.positives.sum() / curve.known
    if not lines:
        raise HmlcError(f"{models[0].name} has no positive in {models[0].scope}; choose others with --rows")
    panels = [
        Panel("recall", "precision", lines[title], title, levels=[("chance", chance[title])], steps=True)
        for title in sorted(lines, key=lambda title: title.startswith("leaves"))
    ]
    return draw_lines(panels, f"{models[0].scope}; the numbers are micro AUPRC")


def _points(curve: Curve) -> tuple[NDArray, NDArray]:
    """From recall 0 up. A long curve keeps the first point in each narrow band of recall, and its last."""
    recall, precision = curve.recall[::-1], curve.precision[::-1]
    kept = np.unique(np.searchsorted(recall, np.linspace(0, 1, MOST_POINTS)))
    kept = kept if len(recall) > MOST_POINTS else np.arange(len(recall))
    return np.r_[0, recall[kept]], np.r_[precision[0], precision[kept]]
