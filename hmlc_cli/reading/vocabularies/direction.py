"""Noticing a hierarchy that was written from the leaves up, in a form that is read from the top down."""

import logging
from collections.abc import Sequence

from hmlc_cli.hierarchy.dag import Hierarchy

log = logging.getLogger(__name__)


def doubt_direction(hierarchy: Hierarchy, source_name: str, remedy: str) -> None:
    """Warn if classes fan out upward, and hardly ever downward."""
    shared = [node for node, parents in enumerate(hierarchy.parents) if len(parents) > 1]
    if len(shared) > 4 * sum(len(children) > 1 for children in hierarchy.children):
        parent, child = hierarchy.parents[shared[0]][0], shared[0]
        _warn(source_name, hierarchy.names[parent], hierarchy.names[child], remedy)


def doubt_level_order(paths: Sequence[Sequence[str]], source_name: str) -> None:
    """Warn if a table's levels narrow from left to right: each first name has one last, which many share."""
    if not paths or any(len(path) != len(paths[0]) for path in paths):
        return
    ends = {(path[0], path[-1]) for path in paths}
    if len(ends) == len({first for first, _ in ends}) > len({last for _, last in ends}):
        _warn(source_name, paths[0][0], paths[0][-1], "give the levels from the top with --columns")


def _warn(source_name: str, above: str, below: str, remedy: str) -> None:
    log.warning(
        "%s looks upside down: it puts %r above %r; if that is wrong, %s", source_name, above, below, remedy
    )
