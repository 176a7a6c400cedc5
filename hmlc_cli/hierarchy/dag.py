"""The hierarchy as a validated directed acyclic graph over named classes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise, repeat
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.limits import HIERARCHY_DEPTH

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class ClassInfo:
    """What a hierarchy document says about a class, beyond its edges."""

    part_of: tuple[str, ...] = ()  # the parents that it is a part of, not a kind of
    code: str | None = None  # the vocabulary's identifier, if that is not the name
    title: str | None = None  # what people call it
    aliases: tuple[str, ...] = ()
    former: tuple[str, ...] = ()  # the retired ids and labels that it replaces
    description: str | None = None
    wordnet: str | None = None
    namespace: str | None = None
    gloss: str | None = None  # WordNet's definition of that sense


@dataclass(frozen=True)
class Retired:
    """A class that its vocabulary has given up, and that no single class replaces."""

    title: str | None = None
    consider: tuple[str, ...] = ()  # the keys of the classes that may serve in its place


PLAIN = ClassInfo()


class Hierarchy:
    """Classes and (parent, child) edges, each of which demands parent >= child.

    `edges` holds indices into `names`; repeats are dropped. `levels` is 1 + the length of each class's
    longest path from a root. Building one takes time linear in the edges and never recurses.

    A class has a name, which is how a file's labels spell it; a key, by which files are joined; and a title.
    """

    def __init__(
        self,
        names: Sequence[str],
        edges: ArrayLike = (),
        info: Mapping[str, ClassInfo] | None = None,
        name: str | None = None,
        source: str | None = None,
        retired: Mapping[str, Retired] | None = None,
    ) -> None:
        self.names = list(names)
        self.index = dict(zip(self.names, range(len(self.names)), strict=True))
        if len(self.index) != len(self.names):
            repeated = [item for item, count in Counter(self.names).items() if count > 1]
            raise HmlcError(f"the hierarchy names a class twice: {listing(repeated)}; rename one")
        pairs = np.asarray(edges, dtype=np.int64).reshape(-1, 2)
        if pairs.size and (pairs.min() < 0 or pairs.max() >= len(self.names)):
            raise HmlcError(f"a hierarchy edge points outside the {len(self.names)} classes")
        first = np.unique(pairs[:, 0] * len(self.names) + pairs[:, 1], return_index=True)[1]
        self.edges: NDArray[np.int32] = pairs[np.sort(first)].astype(np.int32)
        self.info = dict(info or {})
        self.name = name
        self.source = source
        self.retired = dict(retired or {})
        self.levels = self._find_levels()

    @classmethod
    def from_pairs(
        cls,
        pairs: Iterable[tuple[str, str]],
        names: Iterable[str] = (),
        info: Mapping[str, ClassInfo] | None = None,
        name: str | None = None,
        source: str | None = None,
        retired: Mapping[str, Retired] | None = None,
    ) -> Hierarchy:
        """Build from (parent, child) names. Classes are ordered as `names`, then by first mention."""
        index = {class_name: i for i, class_name in enumerate(dict.fromkeys(names))}
        edges = [(index.setdefault(p, len(index)), index.setdefault(c, len(index))) for p, c in pairs]
        return cls(list(index), edges, info, name, source, retired)

    def __len__(self) -> int:
        return len(self.names)

    def about(self, name: str) -> ClassInfo:
        return self.info.get(name, PLAIN)

    @cached_property
    def keys(self) -> list[str]:
        """Each class's identifier in its vocabulary, or else its name. A shared code identifies nothing."""
        if not any(about.code for about in self.info.values()):
            return self.names
        codes = [self.about(name).code or name for name in self.names]
        uses = Counter(codes)
        return [code if uses[code] == 1 else name for name, code in zip(self.names, codes, strict=True)]

    @cached_property
    def titles(self) -> list[str]:
        """What people call each class: its title; else its name, unless that is a code with a description."""
        titles = []
        for name in self.names:
            about = self.about(name)
            is_code = name.isascii() and name == name.upper()
            titles.append(about.title or (about.description if is_code else None) or name)
        return titles

    @cached_property
    def parents(self) -> list[list[int]]:
        return _lists(self.edges[:, ::-1], len(self))

    @cached_property
    def children(self) -> list[list[int]]:
        return _lists(self.edges, len(self))

    @cached_property
    def is_leaf(self) -> NDArray[np.bool_]:
        """True for each class with no children, singletons included."""
        return np.bincount(self.edges[:, 0], minlength=len(self)) == 0

    @cached_property
    def is_root(self) -> NDArray[np.bool_]:
        """True for each class with no parents, singletons included."""
        return self.levels == 1

    @cached_property
    def edges_upward(self) -> NDArray[np.int32]:
        """The edges, deepest child first: one pass carries a value from any class to all its ancestors.

        Reversed, one pass carries a value down to all descendants.
        """
        return self.edges[np.argsort(-self.levels[self.edges[:, 1]], kind="stable")]

    @cached_property
    def parent_matrix(self) -> csr_array:
        """True at [child, parent], for each edge."""
        from scipy.sparse import csr_array

        return csr_array((np.ones(len(self.edges), dtype=bool), self.edges.T[::-1]), shape=(len(self),) * 2)

    @cached_property
    def lineage(self) -> csr_array:
        """A 1 at [class, itself] and at [class, each ancestor], as float32 with sorted indices."""
        from scipy.sparse import eye_array

        reach = self.parent_matrix + eye_array(len(self), dtype=bool, format="csr")
        for _ in range(int(self.levels.max(initial=1) - 1).bit_length()):
            reach = reach @ reach
        return reach.sorted_indices().astype(np.float32)

    def pairs(self) -> list[tuple[str, str]]:
        """The edges as (parent, child) names."""
        return [(self.names[parent], self.names[child]) for parent, child in self.edges.tolist()]

    def propagate_max(self, values: NDArray, only: NDArray[np.bool_] | None = None) -> NDArray:
        """Raise every class, along the last axis, to the maximum over itself and its descendants.

        On a boolean mask or matrix this adds all ancestors. NaN yields to any number. Classes outside the
        mask `only` keep their values, and pass up no more than those.
        """
        result = np.array(values)
        rows = result.reshape(-1, len(self)) if result.size else result.reshape(0, len(self))
        upward = self.edges_upward
        upward = upward if only is None else upward[only[upward[:, 0]]]
        if len(rows) == 1:  # a level at a time
            for level in np.split(upward, np.flatnonzero(np.diff(self.levels[upward[:, 1]])) + 1):
                np.fmax.at(rows[0], level[:, 0], rows[0, level[:, 1]])
            return rows.reshape(result.shape)
        edges = upward.tolist()
        for start in range(0, len(rows) if edges else 0, 8192):
            by_class = np.ascontiguousarray(rows[start : start + 8192].T)
            for parent, child in edges:
                np.fmax(by_class[parent], by_class[child], out=by_class[parent])
            rows[start : start + 8192] = by_class.T
        return rows.reshape(result.shape)

    def with_ancestors(self, classes: Iterable[int]) -> list[int]:
        """The given class indices and all their ancestors, in class order."""
        found = set(classes)
        pending = list(found)
        while pending:
            for parent in self.parents[pending.pop()]:
                if parent not in found:
                    found.add(parent)
                    pending.append(parent)
        return sorted(found)

    def over(self, names: Sequence[str]) -> Hierarchy:
        """The hierarchy on exactly `names`, in that order.

        New names become singletons, and edges that touch a class left out are dropped.
        """
        names = list(dict.fromkeys(names))
        if names == self.names:
            return self
        found = np.fromiter(map(self.index.get, names, repeat(-1)), np.intp, len(names))
        position = np.full(len(self), -1)
        position[found[found >= 0]] = np.flatnonzero(found >= 0)
        edges = position[self.edges]
        return self.like(names, edges[(edges >= 0).all(axis=1)])

    def down_to(self, names: Sequence[str], first: Sequence[str] = ()) -> Hierarchy:
        """The hierarchy `over` the classes `first`, then `names`, and then the ancestors of those names."""
        ancestors = self.with_ancestors(self.index[name] for name in names if name in self.index)
        return self.over([*first, *names, *(self.names[node] for node in ancestors)])

    def among(self, kept: NDArray[np.intp]) -> Hierarchy:
        """The hierarchy on some of its classes, in class order, with edges that pass over those left out."""
        if len(kept) == len(self):
            return self
        position = {node: i for i, node in enumerate(kept.tolist())}
        above: list[set[int]] = [set() for _ in self.names]  # each class's nearest kept ancestors
        for parent, child in self.edges_upward[::-1].tolist():
            above[child] |= {parent} if parent in position else above[parent]
        edges = [(position[parent], i) for node, i in position.items() for parent in sorted(above[node])]
        return self.like([self.names[node] for node in position], edges)

    def joined(self, other: Hierarchy) -> Hierarchy:
        """This hierarchy, then the classes that only `other` names, under their parents there."""
        new = [name for name in other.names if name not in self.index]
        if not new:
            return self
        index = self.index | {name: len(self) + i for i, name in enumerate(new)}
        edges = np.array([index[name] for name in other.names])[other.edges]
        edges = np.concatenate([self.edges, edges[edges[:, 1] >= len(self)]])
        return self.like([*self.names, *new], edges, self.info | {name: other.about(name) for name in new})

    def with_info(self, info: Mapping[str, ClassInfo]) -> Hierarchy:
        """The same hierarchy with some classes described anew."""
        described = copy(self)
        described.info = self.info | dict(info)
        vars(described).pop("keys", None)
        vars(described).pop("titles", None)
        return described

    def titled(self, titles: Mapping[str, str]) -> Hierarchy:
        """The hierarchy with these titles, by class name. Names that it lacks become singletons."""
        info = {name: replace(self.about(name), title=title) for name, title in titles.items()}
        return self.over([*self.names, *titles]).with_info(info) if titles else self

    def renamed(self, new_names: Mapping[str, str]) -> Hierarchy:
        """The same hierarchy with some classes spelled differently."""

        def spell(class_name: str) -> str:
            return new_names.get(class_name, class_name)

        info = {
            spell(name): replace(about, part_of=tuple(map(spell, about.part_of))) if about.part_of else about
            for name, about in self.info.items()
        }
        return self.like(list(map(spell, self.names)), self.edges, info)

    def respelled(self, new_names: Mapping[str, str]) -> Hierarchy:
        """`renamed`, but each class keeps its key and its title, and answers to its old name too."""
        new_names = {old: new for old, new in new_names.items() if old != new}
        info = {}
        for old, new in new_names.items():
            about = self.about(old)
            info[old] = replace(
                about,
                code=about.code or old,
                title=about.title or (old if about.code == new else None),
                aliases=tuple(alias for alias in dict.fromkeys([*about.aliases, old]) if alias != new),
            )
        return self.with_info(info).renamed(new_names) if info else self

    def like(
        self, names: list[str], edges: ArrayLike, info: Mapping[str, ClassInfo] | None = None
    ) -> Hierarchy:
        """Other classes and edges, of the same vocabulary."""
        info = self.info if info is None else info
        kept = {name: info[name] for name in names if name in info}
        return Hierarchy(names, edges, kept, self.name, self.source, self.retired)

    def _find_levels(self) -> NDArray[np.int32]:
        # Most classes are leaves, which no cycle holds, so only the others take a step of the loop.
        to_leaf, inner = self.is_leaf[self.edges[:, 1]], np.flatnonzero(~self.is_leaf)
        among = np.searchsorted(inner, self.edges[~to_leaf])
        children, depths = _lists(among, len(inner)), [1] * len(inner)
        waiting = np.bincount(among[:, 1], minlength=len(inner)).tolist()
        ready = [i for i, count in enumerate(waiting) if count == 0]
        for parent in ready:  # grows while it is read
            for child in children[parent]:
                waiting[child] -= 1
                if waiting[child] == 0:  # the deepest parent comes last
                    depths[child] = depths[parent] + 1
                    ready.append(child)
        if len(ready) < len(inner):
            self._refuse_cycle()
        levels = np.ones(len(self), np.int32)
        levels[inner] = depths
        np.maximum.at(levels, self.edges[to_leaf, 1], levels[self.edges[to_leaf, 0]] + 1)
        return levels

    def _refuse_cycle(self) -> None:
        try:
            TopologicalSorter(dict(enumerate(self.parents))).prepare()
        except CycleError as error:
            cycle = [self.names[node] for node in error.args[1]]
            shown = " > ".join(cycle if len(cycle) <= 12 else [*cycle[:6], "...", *cycle[-5:]])
            raise HmlcError(f"the hierarchy has a cycle: {shown}; remove one of its edges") from None


def check_depth(depth: int, source_name: str) -> None:
    if depth > HIERARCHY_DEPTH:
        raise HmlcError(
            f"{source_name} has a path of {depth:,} classes, and the limit is {HIERARCHY_DEPTH}; "
            "check that each parent is a broader class, and not the row before"
        )


def _lists(pairs: NDArray[np.integer], count: int) -> list[list[int]]:
    """For each number below `count`, the second members of the pairs that start with it, in their order."""
    seconds = pairs[np.argsort(pairs[:, 0], kind="stable"), 1].tolist()
    ends = np.cumsum(np.bincount(pairs[:, 0], minlength=count)).tolist()
    return [seconds[start:end] for start, end in pairwise([0, *ends])]
