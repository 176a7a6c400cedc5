"""A hierarchy as an outline in columns, which stays legible at hundreds of classes."""

import math
from dataclasses import dataclass, replace

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.typing import NDArray

from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.plots.canvas import GREY, label, width

POINTS = 8
LINE, INDENT, CHIP, DOT = 0.185, 0.17, 0.36, 0.12  # inches
MOST_INDENTS = 16
FEWEST_LINES = 40


@dataclass(frozen=True)
class Entry:
    """One line of the outline."""

    node: int
    depth: int
    repeated: bool = False  # an ancestor, shown again at the top of a column


def outline(hierarchy: Hierarchy) -> list[Entry]:
    """Each class once, under its deepest parent. Larger trees come first, then singletons by name."""
    under: list[list[int]] = [[] for _ in hierarchy.names]
    sizes = np.ones(len(hierarchy), dtype=int)
    for node in np.argsort(-hierarchy.levels, kind="stable").tolist():
        if (parent := _main_parent(hierarchy, node)) is not None:
            under[parent].append(node)
            sizes[parent] += sizes[node]
    roots = sorted(np.flatnonzero(hierarchy.is_root).tolist(), key=lambda r: (-sizes[r], hierarchy.names[r]))
    entries, pending = [], [Entry(root, 0) for root in reversed(roots)]
    while pending:
        entries.append(entry := pending.pop())
        pending += [Entry(child, entry.depth + 1) for child in reversed(under[entry.node])]
    return entries


def draw_tree(hierarchy: Hierarchy, values: NDArray | None = None, value_name: str = "") -> Figure:
    """`values` holds a fraction for each class, and NaN where it is undefined."""
    columns = _in_columns(outline(hierarchy))
    chip = DOT if values is None else CHIP
    shades = ScalarMappable(Normalize(0, 1), colormaps["viridis"])
    figure = Figure()
    ax = figure.add_axes((0, 0, 1, 1))
    left = 0.0
    for column in columns:
        right, branches = left, []
        last_at_depth: dict[int, tuple[float, float]] = {}
        for line, entry in enumerate(column):
            x, y = left + INDENT * min(entry.depth, MOST_INDENTS), -LINE * line
            if above := last_at_depth.get(entry.depth - 1):
                branches.append([above, (above[0], y), (x, y)])
            last_at_depth[entry.depth] = (x + DOT / 2, y)
            _draw_chip(ax, x, y, None if values is None else values[entry.node], shades)
            text = _text(hierarchy, entry)
            colour = GREY if entry.repeated else "black"
            ax.text(x + chip + 0.05, y, text, va="center", fontsize=POINTS, color=colour)
            right = max(right, x + chip + width(text, POINTS))
        ax.add_collection(LineCollection(branches, colors="#aaaaaa", linewidths=0.7, zorder=0))
        left = right + 0.25
    wide, above_lines = max(left, 3.0), LINE if values is None else 0.85
    height = LINE * max(map(len, columns)) + above_lines
    figure.set_size_inches(wide, height)
    ax.set(xlim=(0, wide), ylim=(above_lines - height, above_lines))
    ax.set_axis_off()
    if values is not None:
        bar = ax.inset_axes((0.1, 0.42, 2.6, 0.12), transform=ax.transData)
        figure.colorbar(shades, cax=bar, orientation="horizontal")
        undefined = "; a dash is undefined" if np.isnan(values).any() else ""
        bar.set_title(value_name + undefined, loc="left", fontsize=9)
    return figure


def _main_parent(hierarchy: Hierarchy, node: int) -> int | None:
    return max(hierarchy.parents[node], key=lambda parent: hierarchy.levels[parent], default=None)


def _text(hierarchy: Hierarchy, entry: Entry) -> str:
    name = label(hierarchy.names[entry.node], 60)
    if entry.repeated:
        return f"{name}, continued"
    main = _main_parent(hierarchy, entry.node)
    if entry.depth > MOST_INDENTS:
        name += f", level {entry.depth + 1}"
    others = [hierarchy.names[parent] for parent in hierarchy.parents[entry.node] if parent != main]
    return f"{name} (also under {label(', '.join(others), 30)})" if others else name


def _in_columns(entries: list[Entry]) -> list[list[Entry]]:
    count = math.ceil(len(entries) / max(FEWEST_LINES, 3.3 * math.sqrt(len(entries))))
    length = math.ceil(len(entries) / count)
    columns: list[list[Entry]] = []
    path: list[Entry] = []
    for index, entry in enumerate(entries):
        del path[entry.depth :]
        if index % length == 0:
            columns.append([replace(ancestor, repeated=True) for ancestor in path[-MOST_INDENTS:]])
        columns[-1].append(entry)
        path.append(entry)
    return columns


def _draw_chip(ax: Axes, x: float, y: float, value: float | None, shades: ScalarMappable) -> None:
    if value is None:
        ax.add_artist(Rectangle((x + DOT / 4, y - DOT / 4), DOT / 2, DOT / 2, color=GREY))
        return
    defined = not math.isnan(value)
    fill = shades.cmap(float(value)) if defined else "#e6e6e6"
    ax.add_artist(Rectangle((x, y - 0.42 * LINE), CHIP, 0.84 * LINE, facecolor=fill))
    ink = "white" if value < 0.6 else "black"
    text = f"{value:.2f}" if defined else "\N{EN DASH}"
    ax.text(x + CHIP / 2, y - 0.005, text, ha="center", va="center", fontsize=POINTS - 1, color=ink)
