"""Leaf confusions as heat maps, as in Figure 7 of the MAPLE paper."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from hmlc_cli.plots.canvas import grid, label, width

CELL = 0.26  # inches
MOST_WRITTEN = 60  # classes, beyond which the cells are too small for numbers


def draw_confusions(
    classes: Sequence[str], counts: Sequence[NDArray[np.int64]], titles: Sequence[str], caption: str
) -> Figure:
    """One model's counts, or two on one scale and the second less the first. `titles` may have lines."""
    names = [label(name, 28) for name in classes]
    side = max(3.4, (CELL if len(names) <= MOST_WRITTEN else 0.12) * len(names))
    margin = 0.4 + max(width(name, 8) for name in names)
    figure, axes = grid(len(titles), 3, (side + margin, side + margin + 0.9))
    most = max(1, *(int(matrix.max()) for matrix in counts))
    for ax, matrix in zip(axes, counts, strict=False):
        _draw(ax, matrix, names, "Purples", most, signed=False)
    if len(counts) == 2:
        change = counts[1] - counts[0]
        _draw(axes[2], change, names, "RdBu_r", max(1, int(np.abs(change).max())), signed=True)
    for ax, title in zip(axes, titles, strict=True):
        ax.set_title("\n".join(label(line, int(12 * side)) for line in title.split("\n")))
    figure.supxlabel(caption, fontsize=9)
    return figure


def _draw(ax: Axes, matrix: NDArray, names: list[str], colours: str, most: int, signed: bool) -> None:
    ax.imshow(matrix, cmap=colours, vmin=-most if signed else 0, vmax=most, interpolation="nearest")
    places = np.arange(len(names))
    ax.set_xticks(places, names, rotation=90, fontsize=8)
    ax.set_yticks(places, names, fontsize=8)
    ax.set(xlabel="wrongly predicted leaf", ylabel="missed true leaf")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    borders, ends = np.arange(len(names) + 1) - 0.5, (-0.5, len(names) - 0.5)
    ax.hlines(borders, *ends, color="#dddddd", linewidth=0.5)
    ax.vlines(borders, *ends, color="#dddddd", linewidth=0.5)
    if len(names) > MOST_WRITTEN:
        ax.figure.colorbar(ax.images[0], ax=ax, shrink=0.3)
        return
    for row, column in np.argwhere(matrix):
        count = int(matrix[row, column])
        text = f"{count:+}" if signed else str(count)
        ink = "white" if abs(count) > 0.6 * most else "black"
        size = min(7, 26 / len(text))
        ax.text(column, row, text, ha="center", va="center", fontsize=size, color=ink, in_layout=False)
