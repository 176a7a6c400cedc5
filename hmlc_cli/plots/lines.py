"""Panels of lines: metrics across runs, convergence, training and precision against recall."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from hmlc_cli.plots.canvas import COLOURS, GREY, MARKERS, add_legend, grid, label, width

PANEL = (4.6, 3.4)
MOST_MARKED_POINTS = 30
_DASHES = ("-", "--", "-.", ":")


@dataclass(frozen=True)
class Line:
    """Points whose y is not finite are left out. Lines of one name look alike in every panel."""

    name: str
    x: ArrayLike
    y: ArrayLike
    error: ArrayLike | None = None  # half the length of each error bar
    note: str = ""  # about this line in this panel, such as its area


@dataclass(frozen=True)
class Panel:
    x_label: str
    y_label: str
    lines: Sequence[Line]
    title: str = ""
    log_y: bool = False
    ticks: dict[float, str] = field(default_factory=dict)
    levels: Sequence[tuple[str, float]] = ()  # named horizontal rules
    steps: bool = False  # a curve in the unit square, whose y holds up to its x


def draw_lines(panels: Sequence[Panel], caption: str = "") -> Figure:
    """The panels in a grid, with one legend for all if there are several lines."""
    figure, axes = grid(len(panels), 2 if len(panels) == 4 else 3, PANEL)
    names = list(dict.fromkeys(line.name for panel in panels for line in panel.lines))
    handles: dict[str, Any] = {}
    for panel, ax in zip(panels, axes, strict=True):
        drawn = [(line, _draw(ax, panel, line, names.index(line.name))) for line in panel.lines]
        handles |= {line.name: handle for line, handle in drawn}
        if noted := [(handle, line.note) for line, handle in drawn if line.note]:
            ax.legend(*zip(*noted, strict=True), fontsize=8, handlelength=1.2, frameon=True, edgecolor="none")
        _frame(ax, panel)
    if len(names) > 1:
        add_legend(figure, handles)
    if caption:
        figure.suptitle(label(caption, int(15 * figure.get_figwidth())), fontsize=8, color=GREY)
    return figure


def _draw(ax: Axes, panel: Panel, line: Line, index: int) -> Any:
    x, y = np.asarray(line.x, dtype=float), np.asarray(line.y, dtype=float)
    shown = np.isfinite(y) & ((y > 0) | (not panel.log_y))
    marked = not panel.steps and shown.sum() <= MOST_MARKED_POINTS
    colour = COLOURS[index % len(COLOURS)]
    if line.error is not None:
        error = np.asarray(line.error, dtype=float)[shown]
        ax.errorbar(x[shown], y[shown], error, fmt="none", ecolor=colour, capsize=3, elinewidth=1)
    return ax.plot(
        x[shown],
        y[shown],
        color=colour,
        linestyle=_DASHES[index // len(COLOURS) % len(_DASHES)],
        marker=MARKERS[index % len(MARKERS)] if marked else "",
        markersize=4,
        drawstyle="steps-pre" if panel.steps else "default",
    )[0]


def _frame(ax: Axes, panel: Panel) -> None:
    ax.set(xlabel=label(panel.x_label), ylabel=label(panel.y_label), title=label(panel.title))
    ax.grid(True)
    ax.set_axisbelow(True)
    if not any(np.isfinite(line.y).any() for line in panel.lines):
        ax.text(0.5, 0.5, "undefined", transform=ax.transAxes, ha="center", color=GREY)
        ax.set_yticks([])
    for name, level in panel.levels:
        ax.axhline(level, color=GREY, linestyle=":", linewidth=1)
        place = ax.get_yaxis_transform()
        ax.annotate(name, (0, level), (3, 2), place, "offset points", color=GREY, fontsize=8)
    if panel.log_y and any(len(np.asarray(line.get_ydata())) for line in ax.lines):
        ax.set_yscale("log")
    if panel.steps:
        ax.set(xlim=(0, 1.01), ylim=(0, 1.02))
    elif panel.ticks:
        _set_ticks(ax, panel.ticks)
    elif all(np.asarray(line.x).dtype.kind == "i" for line in panel.lines):
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))


def _set_ticks(ax: Axes, ticks: dict[float, str]) -> None:
    """A tick at each value that was run, on a log scale if they span decades."""
    places, texts = np.array(list(ticks)), [label(text, 24) for text in ticks.values()]
    if is_log := places.min() > 0 and places.max() >= 50 * places.min():
        ax.set_xscale("log")
        ax.set_xticks([], minor=True)
    spaced = np.sort(np.log(places) if is_log else places)
    room = 0.85 * PANEL[0] * np.diff(spaced).min() / np.ptp(spaced) if len(places) > 1 else np.inf
    if room >= max(width(text, 9) for text in texts):
        ax.set_xticks(places, texts)
    elif room >= 0.08:
        rotation = 45 if room > 0.2 else 90
        ax.set_xticks(places, texts, rotation=rotation, ha="right", va="center", rotation_mode="anchor")
