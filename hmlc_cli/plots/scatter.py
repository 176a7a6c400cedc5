"""Class embeddings in the plane, with names that do not overlap."""

import warnings
from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.plots.canvas import COLOURS, GREY, MARKERS, add_legend, grid, label, width

POINTS = 7
REACH = 1.5  # inches from a point to its name
MOST_GROUPS = 14
OTHER = "other"
PROJECTIONS = {"umap": "UMAP", "tsne": "t-SNE", "pca": "PCA"}


def project(vectors: NDArray, method: str, seed: int) -> NDArray:
    """UMAP and t-SNE keep each point's neighbours near it, and PCA keeps the large distances."""
    seed %= 2**32
    if method == "pca":
        left, lengths, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
        return np.pad(left * lengths, ((0, 0), (0, 1)))[:, :2]
    if method == "tsne":
        from sklearn.manifold import TSNE

        return TSNE(perplexity=min(30, (len(vectors) - 1) / 3), random_state=seed).fit_transform(vectors)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of TensorFlow's absence, and of defaults to come
        try:
            from umap import UMAP
        except ImportError:
            raise HmlcError("UMAP needs `pip install umap-learn`; or give --projection tsne") from None
        # Its usual 15 neighbours would be half of a small hierarchy, and its spacing leaves names no room.
        neighbours = int(np.clip(len(vectors) // 4, 3, 15))
        return UMAP(neighbours, min_dist=0.5, init="pca", random_state=seed, n_jobs=1).fit_transform(vectors)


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
        if unnamed := _name_points(ax, inches, hierarchy, side - 0.2):
            ax.set_xlabel(f"no room for {counted(unnamed, 'name')}", color=GREY)
        ax.set(title=title, xlim=(0, side - 0.2), ylim=(0, side - 0.2), xticks=[], yticks=[])
        ax.spines[:].set(visible=True, color="#cccccc")
    add_legend(figure, handles)
    figure.suptitle(caption, fontsize=9, color=GREY)
    return figure


def _name_points(ax: Axes, inches: NDArray, hierarchy: Hierarchy, side: float) -> int:
    """Put each name in the nearest free place, upper levels first. Returns how many found none."""
    high, unnamed = 1.25 * POINTS / 72, 0
    taken = np.hstack([inches - 0.04, inches + 0.04])  # boxes: left, bottom, right, top
    # The places to try, as a gap to the right or left and a rise, the nearest first.
    spots = product(np.arange(0.07, REACH, 0.1), np.arange(-12, 13) * high, (1, -1))
    gaps, rises, sides = np.array(sorted(spots, key=lambda spot: np.hypot(*spot[:2]))).T
    for node in np.lexsort((hierarchy.levels, hierarchy.is_leaf)).tolist():
        text = label(hierarchy.names[node], 26)
        wide, (x, y) = width(text, POINTS), inches[node]
        starts, middles = x + sides * gaps, y + rises
        lefts = starts - wide * (sides < 0)
        boxes = np.column_stack([lefts, middles - high / 2, lefts + wide, middles + high / 2])
        around = np.r_[boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)]
        crossed = _overlap(taken[_overlap(taken, around), None], boxes).any(axis=0)
        free = np.flatnonzero(~crossed & (boxes.min(axis=1) > 0) & (boxes.max(axis=1) < side))
        if not len(free):
            unnamed += 1
            continue
        spot = free[0]
        taken = np.vstack([taken, boxes[spot]])
        if spot > 1:
            ax.plot([x, starts[spot]], [y, middles[spot]], color=GREY, linewidth=0.4, zorder=1)
        align = "left" if sides[spot] > 0 else "right"
        ax.text(starts[spot], middles[spot], text, ha=align, va="center", fontsize=POINTS, in_layout=False)
    return unnamed


def _overlap(boxes: NDArray, others: NDArray) -> Any:
    return ((boxes[..., :2] < others[..., 2:]) & (others[..., :2] < boxes[..., 2:])).all(axis=-1)
