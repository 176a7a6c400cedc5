"""Cutting a large taxonomy down to a data set's labels."""

from __future__ import annotations

import logging
import re
from collections import Counter
from collections.abc import Mapping

from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import bare, match_classes

log = logging.getLogger(__name__)


def prune(hierarchy: Hierarchy, labels: Mapping[str, str | None], source_name: str) -> Hierarchy:
    """Keep the classes that `labels` name, spelled as the labels are, and their ancestors.

    A label that maps to None is itself a class of the hierarchy, by name, alias or code; if none fits it
    becomes a singleton. A label that maps to a class is put under it, as a new leaf.
    """
    if not labels:
        raise HmlcError(f"{source_name}: lists no labels to keep; give one a line")
    targets = {label: target for label, target in labels.items() if target}
    wanted = match_classes(
        [target or label for label, target in labels.items()], hierarchy, source_name, loosen=_loose
    )
    own = match_classes(list(targets), hierarchy, renames={label: label for label in targets}, loosen=_loose)
    own_nodes = dict(zip(targets, own.positions.tolist(), strict=True))
    nodes = dict(zip(labels, wanted.positions.tolist(), strict=True))
    lacking = [label for label, node in nodes.items() if node < 0]
    if any(label in targets for label in lacking):
        raise HmlcError(f"{wanted.message()}; correct the second column")
    if len(lacking) == len(labels):
        raise HmlcError(f"{wanted.message()}; add a second column with the class that each belongs under")
    if lacking:
        log.warning("%s; they stay singletons", wanted.message())
    same = {label: node for label, node in nodes.items() if node >= 0 and own_nodes.get(label, node) == node}
    under = {label: node for label, node in nodes.items() if node >= 0 and label not in same}
    claims = Counter(same.values())
    for label, node in list(same.items()):
        if claims[node] > 1 and label != hierarchy.names[node]:  # several labels cannot all be one class
            under[label] = same.pop(label)
    return _rebuild(hierarchy, same, under, lacking)


def _rebuild(
    hierarchy: Hierarchy, same: dict[str, int], under: dict[str, int], lacking: list[str]
) -> Hierarchy:
    nodes = hierarchy.with_ancestors([*same.values(), *under.values()])
    kept = hierarchy.over([hierarchy.names[node] for node in nodes])
    spelling = {hierarchy.names[node]: label for label, node in same.items()}
    # A label that is placed elsewhere may share its name with one of the ancestors kept.
    clashing = {name: f"{name} (taxonomy)" for name in under if name in kept.index and name not in spelling}
    kept = kept.renamed(clashing).respelled(spelling)
    spelling |= clashing
    placed = [(spelling.get(hierarchy.names[n], hierarchy.names[n]), label) for label, n in under.items()]
    return Hierarchy.from_pairs(
        [*kept.pairs(), *placed], [*kept.names, *under, *lacking], kept.info, kept.name, kept.source
    )


def _loose(text: str) -> str:
    """Without case, a plural s, or spacing and punctuation, except between digits: 1/11 is not 11/1."""
    text = re.sub(r"^([a-z]\d\d)\.", r"\1", bare(text).casefold())  # ICD codes may lack their dot
    return re.sub(r"(?<!\d)[\s_/,:-]+|[\s_/,:-]+(?!\d)", "", text).removesuffix("s")
