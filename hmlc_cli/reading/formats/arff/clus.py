"""Clus's hierarchical attribute: a tree of paths or a DAG of edges, and labels joined by @."""

from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.reading.formats.arff.syntax import Arff
from hmlc_cli.resources import require_memory

ROOT = "root"  # virtual: every row has it, so it is no class


def read_clus_labels(arff: Arff, column: int) -> tuple[NDArray[np.float32], Hierarchy]:
    """Each row's classes with their ancestors as 1 among 0, or NaN throughout; and the hierarchy."""
    attribute, cells = arff.attributes[column], arff.dense([column])[:, 0]
    lists = [
        [label.strip().removeprefix(f"{ROOT}/") for label in cell.split("@")] for cell in attribute.levels
    ]
    try:
        hierarchy = _hierarchy(attribute.declared, {label for labels in lists for label in labels})
    except HmlcError as error:
        raise HmlcError(f"{arff.name}: {error}") from None
    require_memory(
        9 * len(cells) * len(hierarchy), f"{arff.name} ({len(cells):,} x {len(hierarchy):,} labels)"
    )
    distinct = np.zeros((len(lists) + 1, len(hierarchy)), np.int8)
    for at, labels in enumerate(lists):
        if wrong := [label for label in labels if label not in hierarchy.index and label not in (ROOT, "")]:
            place = f"{arff.name}, line {arff.lines[np.argmax(cells == at)]}"
            raise HmlcError(f"{place}: the class {wrong[0]!r} is not declared; add it to the @attribute")
        distinct[at, [hierarchy.index[label] for label in labels if label in hierarchy.index]] = 1
    closed = hierarchy.propagate_max(distinct).astype(np.float32)
    closed[-1] = np.nan
    return closed[np.nan_to_num(cells, nan=-1).astype(np.intp)], hierarchy


def _hierarchy(declarations: list[str], used: set[str]) -> Hierarchy:
    paths = [declaration.split("/") for declaration in declarations if declaration]
    # A DAG declares parent/child, and its rows name a class alone. A tree's rows give the whole path.
    if all(len(path) <= 2 for path in paths) and not any("/" in label for label in used):
        tops = {path[0] for path in paths if len(path) == 1}
        inner = {path[0] for path in paths if len(path) == 2} - tops
        if ROOT in inner | tops or inner.intersection(path[-1] for path in paths) or not used <= tops | inner:
            names = [name for path in paths for name in path if name != ROOT]
            return Hierarchy.from_pairs([(p[0], p[1]) for p in paths if len(p) == 2 and ROOT not in p], names)
    chains = [
        list(accumulate(path[path[0] == ROOT :], lambda parent, child: f"{parent}/{child}")) for path in paths
    ]
    names = [name for chain in chains for name in chain]
    return Hierarchy.from_pairs([pair for chain in chains for pair in pairwise(chain)], names)
