"""A hierarchy from paths such as animal/dog/beagle."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.dag import ClassInfo, Hierarchy, check_depth

log = logging.getLogger(__name__)

Naming = Literal["short", "full", "merge"]


def from_paths(paths: Sequence[Sequence[str]], separator: str = "/", naming: Naming = "short") -> Hierarchy:
    """Make a class of every prefix of every path.

    The same name under two parents is two classes. With `short`, a class takes its last name if that is
    unique, or if it is the only leaf of that name; else its whole path, as every class does with `full`, and
    when all names are numbers. With `merge`, equal names are one class, which may so have several parents.
    """
    check_depth(max(map(len, paths), default=0), "it")
    nodes: dict[tuple[int, str], int] = {}  # (parent, last name); -1 is above the roots
    listed: dict[int, str] = {}
    for path in paths:
        node = -1
        for step in path:
            node = nodes.setdefault((node, step), len(nodes))
        listed[node] = separator.join(path)
    steps = list(nodes)
    if naming == "merge":
        pairs = [
            (steps[parent][1], step) for parent, step in steps if parent >= 0 and steps[parent][1] != step
        ]
        try:
            return Hierarchy.from_pairs(pairs, [step for _, step in steps])
        except HmlcError as error:
            raise HmlcError(f"with equal names merged, {error}, or do not merge them") from None
    is_full = naming == "full" or all(step.isdecimal() for _, step in steps)
    names = _name_classes(steps, separator, is_full)
    taken = set(names)
    info = {names[node]: ClassInfo(aliases=(path,)) for node, path in listed.items() if path not in taken}
    return Hierarchy(names, [(parent, node) for node, (parent, _) in enumerate(steps) if parent >= 0], info)


def _name_classes(steps: list[tuple[int, str]], separator: str, is_full: bool) -> list[str]:
    def whole_path(node: int) -> str:
        parts = []
        while node >= 0:
            node, step = steps[node]
            parts.append(step)
        return separator.join(reversed(parts))

    if is_full:
        return [whole_path(node) for node in range(len(steps))]
    inner = {parent for parent, _ in steps}
    uses = Counter(step for _, step in steps)
    leaf_uses = Counter(step for node, (_, step) in enumerate(steps) if node not in inner)
    names = []
    for node, (parent, step) in enumerate(steps):
        if uses[step] == 1 or (node not in inner and leaf_uses[step] == 1):
            names.append(step)
        elif parent < 0 and node in inner and leaf_uses[step] == 1:  # its whole path is the leaf's name
            names.append(f"{step} (level 1)")
        else:
            names.append(whole_path(node))
    if repeated := [step for step, count in uses.items() if count > 1]:
        log.info(
            "%s in several places, kept as separate classes (--names merge joins them): %s",
            counted(len(repeated), "name"),
            listing(repeated),
        )
    return names
