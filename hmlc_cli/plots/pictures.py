"""Images beside their ranked labels, and under the attention of label tokens."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from numpy.typing import NDArray
from PIL import Image

from hmlc_cli.data.codes import NEGATIVE, POSITIVE, UNKNOWN
from hmlc_cli.plots.canvas import GREY, label

SIDE, LIST, LINE = 1.6, 2.3, 0.2  # inches
CARDS_ACROSS, MAPS_ACROSS = 3, 6
MOST_MISSED = 3
# A mark as well as a colour, for print in black and white.
_LOOKS = {
    POSITIVE: ("✓", "#9ddcc7", "true"),
    NEGATIVE: ("✗", "#f5c0a0", "false"),
    UNKNOWN: ("", "#d9d9d9", ""),
}


@dataclass(frozen=True)
class Ranked:
    name: str
    rank: int  # from 1
    score: float
    truth: int


@dataclass(frozen=True)
class Card:
    title: str
    image: Image.Image
    labels: Sequence[Ranked]
    missed: Sequence[Ranked] = ()  # the true labels further down


def draw_rankings(cards: Sequence[Card], scale: tuple[float, float]) -> Figure:
    """Each image with a bar for each label, empty and full at the two scores of `scale`."""
    lines = max(len(card.labels) + min(len(card.missed), MOST_MISSED + 1) for card in cards)
    across = min(CARDS_ACROSS, len(cards))
    cell = (SIDE + LIST + 0.3, max(SIDE, LINE * lines) + 0.4)
    figure = Figure(figsize=(across * cell[0], math.ceil(len(cards) / across) * cell[1] + 0.3))
    for index, card in enumerate(cards):
        left, top = index % across * cell[0], index // across * cell[1] + 0.3
        _show(_axes_at(figure, left, top, SIDE, SIDE), card.image).set_title(
            label(card.title, 50), loc="left", fontsize=9, pad=4
        )
        _list_labels(_axes_at(figure, left + SIDE + 0.08, top, LIST, LINE * lines), card, scale, lines)
    present = {item.truth for card in cards for item in (*card.labels, *card.missed)}
    if present != {UNKNOWN}:
        looks = [look for truth, look in _LOOKS.items() if truth in present]
        keys = [
            Patch(color=colour, label=f"{mark} {word}" if word else "unknown") for mark, colour, word in looks
        ]
        figure.legend(handles=keys, loc="lower center", ncols=3)
    return figure


def draw_attention(cards: Sequence[Card], maps: Sequence[NDArray], caption: str) -> Figure:
    """Each image, and then again under each of its labels' maps (labels x patch rows x patch columns)."""
    rows = [math.ceil((1 + len(card.labels)) / MAPS_ACROSS) for card in cards]
    across = min(MAPS_ACROSS, 1 + max(len(card.labels) for card in cards))
    cell = (SIDE + 0.15, SIDE + 0.45)
    figure = Figure(figsize=(across * cell[0], sum(rows) * cell[1] + 0.35))
    for number, (card, weights) in enumerate(zip(cards, maps, strict=True)):
        for index, item in enumerate([None, *card.labels]):
            left, row = index % across * cell[0], sum(rows[:number]) + index // across
            ax = _axes_at(figure, left, row * cell[1] + 0.4, SIDE, SIDE)
            if item is None:
                _show(ax, card.image).set_title(label(card.title, 24), fontsize=8, fontweight="bold", pad=4)
                continue
            _show(ax, card.image.convert("L").convert("RGB"))
            extent = ax.images[0].get_extent()
            ax.imshow(
                weights[index - 1], "inferno", vmin=0, alpha=0.7, extent=extent, interpolation="bilinear"
            )
            ax.set_title(
                f"{label(item.name, 26)}\n{item.score:.2f} {_LOOKS[item.truth][0]}", fontsize=8, pad=3
            )
    figure.text(0, 0.25 / figure.get_figheight(), caption, va="top", fontsize=8, color=GREY)
    return figure


def _axes_at(figure: Figure, left: float, top: float, wide: float, high: float) -> Axes:
    """Placed in inches from the top left, since a layout engine is slow with a hundred panels."""
    across, down = figure.get_size_inches()
    ax = figure.add_axes((left / across, 1 - (top + high) / down, wide / across, high / down), anchor="N")
    ax.set_axis_off()
    return ax


def _show(ax: Axes, image: Image.Image) -> Axes:
    ax.imshow(np.asarray(image))
    return ax


def _list_labels(ax: Axes, card: Card, scale: tuple[float, float], lines: int) -> None:
    ax.set(xlim=(0, 1), ylim=(lines, 0))
    items = [*card.labels, *card.missed[:MOST_MISSED]]
    for line, item in enumerate(items):
        mark, colour, _ = _LOOKS[item.truth]
        length = float(np.interp(item.score, scale, (0, 1)))
        ax.add_artist(Rectangle((0, line + 0.06), 1, 0.88, facecolor="#f6f6f6"))
        ax.add_artist(Rectangle((0, line + 0.06), length, 0.88, facecolor=colour))
        ax.text(0.02, line + 0.53, f"{item.rank}. {label(item.name, 24)} {mark}", va="center", fontsize=8)
        ax.text(0.98, line + 0.53, f"{item.score:.2f}", va="center", ha="right", fontsize=8)
    if card.missed:
        ax.axhline(len(card.labels), color=GREY, linewidth=0.7, linestyle="--")
    if (more := len(card.missed) - MOST_MISSED) > 0:
        ax.text(0.02, len(items) + 0.53, f"and {more:,} more true", va="center", fontsize=8, color=GREY)
