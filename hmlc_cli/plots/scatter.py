"""Class embeddings in the plane, with names that do not overlap."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import NDArray

from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.plots.canvas import COLOURS, GREY, MARKERS, grid
from hmlc_cli.plots.text import label, width

POINTS = 7
MOST_GROUPS = 14
OTHER = "other"


def branches(hierarchy: Hierarchy) -> list[str]:
    """Each class's ancestor at the first level that has several classes; the largest few, else `OTHER`."""
    level = next((i for i, count in enumerate(np.bincount(hierarchy.levels)) if count > 1), 1)
    top = np.arange(len(hierarchy))
    for parent, child in hierarchy.edges_upward[::-1].tolist():
        if hierarchy.levels[parent] >= level and top[child] == child:
            top[child] = top[parent]
    sizes = np.bincount(top)
    largest = set(np.argsort(-sizes, kind="stable")[:MOST_GROUPS].tolist())
    return [hierarchy.names[i] if i in largest and sizes[i] > 1 else OTHER for i in top.tolist()]


def draw_embeddings(stages: Mapping[str, NDArray], hierarchy: Hierarchy, caption: str) -> Figure:
    """A panel for each stage's classes x 2 coordinates, coloured by branch, with the hierarchy's edges."""
    side = float(np.clip(0.55 * np.sqrt(len(hierarchy)), 5, 9))
    figure, axes = grid(len(stages), 2, (side, side + 0.5))
    groups = np.array(branches(hierarchy), dtype=object)
    names = sorted(dict.fromkeys(groups.tolist()), key=lambda name: name == OTHER)
    handles: dict[str, Any] = {}
    for ax, (title, places) in zip(axes, stages.items(), strict=True):
        # In inches, so that the room that a name takes is known before the layout is.
        inches = 0.4 + (side - 1) * (places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-12)
        ax.add_collection(LineCollection(list(inches[hierarchy.edges]), colors="#dddddd", linewidths=0.6))
        for index, name in enumerate(names):
            mine = groups == name
            handles[name] = ax.scatter(
                inches[mine, 0],
                inches[mine, 1],
                s=np.where(hierarchy.is_leaf[mine], 18, 55),
                color="#b0b0b0" if name == OTHER else COLOURS[index % len(COLOURS)],
                marker=MARKERS[index // len(COLOURS)],
                zorder=2,
            )
        _name_points(ax, inches, hierarchy, side - 0.2)
        ax.set(title=title, xlim=(0, side - 0.2), ylim=(0, side - 0.2), xticks=[], yticks=[])
        ax.spines[:].set(visible=True, color="#cccccc")
    texts = [label(name, 36) for name in names]
    columns = max(1, int(2 * side / (0.7 + max(width(text, 9) for text in texts))))
    figure.legend(list(handles.values()), texts, loc="outside lower center", ncols=columns)
    figure.suptitle(caption, fontsize=9, color=GREY)
    return figure


def _name_points(ax: Axes, inches: NDArray, hierarchy: Hierarchy, side: float) -> None:
    """Put each name in the nearest free place, upper levels first; leave it out if there is none."""
    high = 1.25 * POINTS / 72
    taken = np.hstack([inches - 0.04, inches + 0.04])  # boxes: left, bottom, right, top
    for node in np.lexsort((hierarchy.levels, hierarchy.is_leaf)).tolist():
        text = label(hierarchy.names[node], 26)
        wide, (x, y) = width(text, POINTS), inches[node]
        spots = [(x + 0.07, y), (x - 0.07 - wide, y), (x - wide / 2, y + high), (x - wide / 2, y - high)]
        near = len(spots)
        spots += [
            (at, y + step * high) for step in (1, -1, 2, -2, 3, -3) for at in (x + 0.12, x - 0.12 - wide)
        ]
        for tried, (left, middle) in enumerate(spots):
            box = np.array([left, middle - high / 2, left + wide, middle + high / 2])
            overlaps = ((taken[:, :2] < box[2:]) & (box[:2] < taken[:, 2:])).all(axis=1).any()
            if not overlaps and box.min() > 0 and box.max() < side:
                taken = np.vstack([taken, box])
                start, align = (left + wide, "right") if left + wide < x else (left, "left")
                if tried >= near:
                    ax.plot([x, start], [y, middle], color=GREY, linewidth=0.4, zorder=1)
                elif left < x < left + wide:
                    start, align = x, "center"
                ax.text(start, middle, text, ha=align, va="center", fontsize=POINTS, in_layout=False)
                break
