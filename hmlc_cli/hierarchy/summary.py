"""A hierarchy in figures, and drawn as a tree."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from hmlc_cli.errors import counted
from hmlc_cli.hierarchy.dag import Hierarchy


def statistics(hierarchy: Hierarchy) -> dict[str, Any]:
    """The columns of the ML-MG paper's Table 1 and the MAPLE paper's Table 4.

    As in ML-MG's table, a singleton (no parent, no child) counts as neither a root nor a leaf; MAPLE's
    count of leaves is `leaves + singletons`. `depth` is the number of classes on the longest path.
    """
    is_root, is_leaf = hierarchy.is_root, hierarchy.is_leaf
    per_level = np.bincount(hierarchy.levels)[1:].tolist()
    return {
        "nodes": len(hierarchy),
        "edges": len(hierarchy.edges),
        "roots": int(np.sum(is_root & ~is_leaf)),
        "leaves": int(np.sum(is_leaf & ~is_root)),
        "singletons": int(np.sum(is_root & is_leaf)),
        "several_parents": sum(len(parents) > 1 for parents in hierarchy.parents),
        "depth": len(per_level),
        "classes_per_level": per_level,
    }


def summary_line(hierarchy: Hierarchy) -> str:
    """The main `statistics` in words."""
    figures = statistics(hierarchy)
    nouns = {"nodes": "class", "edges": "edge", "roots": "root", "leaves": "leaf", "singletons": "singleton"}
    counts = [
        counted(figures[key], noun, "leaves" if noun == "leaf" else None) for key, noun in nouns.items()
    ]
    return f"{', '.join(counts)}, depth {figures['depth']}"


def tree_lines(hierarchy: Hierarchy, ascii_only: bool = False) -> Iterator[str]:
    """Draw the trees, then the singletons: one line for each root and each edge.

    A class with several parents stands under each, but its descendants are drawn only the first time.
    """
    branch, last_branch, stem = ("|-- ", "`-- ", "|   ") if ascii_only else ("├── ", "└── ", "│   ")
    roots = sorted(np.flatnonzero(hierarchy.is_root).tolist(), key=lambda root: hierarchy.is_leaf[root])
    pending: list[tuple[int, int | None, str, bool]] = [(root, None, "", True) for root in roots[::-1]]
    drawn: set[int] = set()
    while pending:
        node, parent, indent, is_last = pending.pop()
        children = hierarchy.children[node]
        lead = "" if parent is None else indent + (last_branch if is_last else branch)
        yield lead + _label(hierarchy, node, parent) + (" (see above)" if children and node in drawn else "")
        if node not in drawn:
            drawn.add(node)
            indent += "" if parent is None else "    " if is_last else stem
            pending += [(child, node, indent, child == children[-1]) for child in children[::-1]]


def _label(hierarchy: Hierarchy, node: int, parent: int | None) -> str:
    name = hierarchy.names[node]
    parts = [name]
    if about := hierarchy.info.get(name):
        if about.code and about.code != name:
            parts.append(f"[{about.code}]")
        if parent is not None and hierarchy.names[parent] in about.part_of:
            parts.append("(part)")
        parts += [f"- {text}" for text in (about.title, about.description) if text and text != name]
    return "".join(char if char.isprintable() else " " for char in " ".join(parts))
