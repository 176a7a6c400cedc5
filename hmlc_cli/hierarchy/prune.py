"""Cutting a large taxonomy down to a data set's labels."""

from __future__ import annotations

import difflib
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Mapping

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.dag import ClassInfo, Hierarchy
from hmlc_cli.hierarchy.spelling import respelled

log = logging.getLogger(__name__)


def prune(hierarchy: Hierarchy, labels: Mapping[str, str | None], source_name: str) -> Hierarchy:
    """Keep the classes that `labels` name, spelled as the labels are, and their ancestors.

    A label that maps to None is itself a class of the hierarchy, by name, alias or code; if none fits it
    becomes a singleton. A label that maps to a class is put under it, as a new leaf.
    """
    if not labels:
        raise HmlcError(f"{source_name}: lists no labels to keep; give one a line")
    finder = _Finder(hierarchy)
    same: dict[str, int] = {}
    under: dict[str, int] = {}
    lacking = []
    for label, target in labels.items():
        nodes = finder.find(target or label)
        if len(nodes) > 1:
            raise HmlcError(
                f"{source_name}: {target or label!r} may be any of "
                f"{listing(hierarchy.names[node] for node in nodes)}; name one of them in a second column"
            )
        if not nodes and target:
            raise HmlcError(
                f"{source_name}: {label!r} is to go under {target!r}, which the hierarchy lacks"
                f"{finder.nearest([target])}; correct the second column"
            )
        if not nodes:
            lacking.append(label)
        elif target and nodes[0] not in finder.find(label):
            under[label] = nodes[0]
        else:
            same[label] = nodes[0]
    if len(lacking) == len(labels):
        raise HmlcError(
            f"{source_name}: the hierarchy has none of {listing(lacking)}{finder.nearest(lacking)}; "
            "add a second column with the class that each belongs under"
        )
    if lacking:
        log.warning(
            "the hierarchy lacks %s, kept as singletons: %s%s",
            counted(len(lacking), "class"),
            listing(lacking, 20),
            finder.nearest(lacking),
        )
    claims = Counter(same.values())
    for label, node in list(same.items()):
        if claims[node] > 1 and label != hierarchy.names[node]:  # several labels cannot all be one class
            under[label] = same.pop(label)
    return _rebuild(hierarchy, same, under, lacking)


def _rebuild(
    hierarchy: Hierarchy, same: dict[str, int], under: dict[str, int], lacking: list[str]
) -> Hierarchy:
    kept = hierarchy.over(
        [hierarchy.names[n] for n in hierarchy.with_ancestors([*same.values(), *under.values()])]
    )
    spelling = {hierarchy.names[node]: label for label, node in same.items()}
    # A label that is placed elsewhere may share its name with one of the ancestors kept.
    clashing = {name: f"{name} (taxonomy)" for name in under if name in kept.index and name not in spelling}
    kept = respelled(kept.renamed(clashing), spelling)
    spelling |= clashing
    placed = [(spelling.get(hierarchy.names[n], hierarchy.names[n]), label) for label, n in under.items()]
    return Hierarchy.from_pairs(
        [*kept.pairs(), *placed], [*kept.names, *under, *lacking], kept.info, kept.name, kept.source
    )


class _Finder:
    """Looks classes up by name, then alias or code, then by either regardless of case and punctuation."""

    def __init__(self, hierarchy: Hierarchy) -> None:
        self.names = hierarchy.names
        self.tables: list[dict[str, list[int]]] = [defaultdict(list) for _ in range(4)]
        for node, name in enumerate(hierarchy.names):
            about = hierarchy.info.get(name, ClassInfo())
            others = {*about.aliases, *filter(None, [about.code])}
            spellings = ({name}, others, {_loose(name)}, set(map(_loose, others)))
            for table, keys in zip(self.tables, spellings, strict=True):
                for key in keys:
                    table[key].append(node)

    def find(self, text: str) -> list[int]:
        keys = (text, text, _loose(text), _loose(text))
        return next((table[key] for table, key in zip(self.tables, keys, strict=True) if key in table), [])

    def nearest(self, texts: list[str]) -> str:
        close = {text: difflib.get_close_matches(_loose(text), self.tables[2], 2, 0.7) for text in texts[:5]}
        hints = [
            f"{listing(self.names[self.tables[2][key][0]] for key in keys)} for {text!r}"
            for text, keys in close.items()
            if keys
        ]
        return f" (nearest names: {'; '.join(hints)})" if hints else ""


def _loose(text: str) -> str:
    """Without case, a plural s, or spacing and punctuation, except between digits: 1/11 is not 11/1."""
    text = re.sub(r"^([a-z]\d\d)\.", r"\1", text.casefold())  # ICD codes are written with and without the dot
    return re.sub(r"(?<!\d)[\s_/,:-]+|[\s_/,:-]+(?!\d)", "", text).removesuffix("s")
