"""Fitting a vocabulary to the classes of a data set."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.dag import ClassInfo, Hierarchy
from hmlc_cli.hierarchy.matching import Classes, ClassMatch, match_classes, repeats, words

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fit:
    """A vocabulary, spelled as some labels spell it."""

    vocabulary: Hierarchy  # with the classes that only the labels have, as singletons
    names: list[str | None]  # each class of the labels in it; None if retired with no replacement
    retired: dict[int, str]  # the keys of those

    @property
    def classes(self) -> list[str]:
        return list(dict.fromkeys(name for name in self.names if name is not None))

    def hierarchy(self, more: Sequence[str] = ()) -> Hierarchy:
        """The labels' classes in their order, then `more`, then the ancestors of both."""
        return self.vocabulary.down_to([*self.classes, *more])

    def positions(self, hierarchy: Hierarchy) -> NDArray[np.intp]:
        return np.array([-1 if name is None else hierarchy.index[name] for name in self.names], np.intp)


def fit_vocabulary(
    classes: Classes,
    vocabulary: Hierarchy,
    renames: Mapping[str, str] | None = None,
    source: str = "the data",
) -> Fit:
    """Find the classes in a vocabulary, which then takes their spelling unless that is out of date.

    `renames` respells classes first: those of the labels, or else those of the vocabulary.
    """
    given = classes if isinstance(classes, Hierarchy) else Hierarchy(classes)
    renames = dict(renames or {})
    theirs = {old: new for old, new in renames.items() if old not in given.index}
    if absent := [
        old for old, new in theirs.items() if old not in vocabulary.index and new not in given.index
    ]:
        raise HmlcError(f"--rename: neither the labels nor the hierarchy has {listing(sorted(absent))}")
    if repeated := repeats(renames.get(name, name) for name in given.names):
        raise HmlcError(f"--rename would give two classes the name {listing(repeated)}")
    vocabulary = vocabulary.respelled({old: new for old, new in theirs.items() if old in vocabulary.index})
    match = match_classes(given, vocabulary, source, "the hierarchy", renames)
    match.refuse_misspellings(renames.values())
    vocabulary = vocabulary.respelled(_spelling(match, given))
    names = replace(match, known=vocabulary).distinct_names(given.keys)
    _report(match, names)
    extra = zip(given.names, names, match.positions, strict=True)
    info = {name: given.info[old] for old, name, node in extra if name and node < 0 and old in given.info}
    return Fit(
        vocabulary.over([*vocabulary.names, *filter(None, names)]).with_info(info), names, match.retired
    )


def inheriting(new: Hierarchy, old: Hierarchy, successors: Mapping[str, str], own: Hierarchy) -> Hierarchy:
    """The `new` vocabulary, in which each class answers to what its predecessors were called.

    It also keeps the keys and titles that it does not overrule, and the titled codes that are in no hierarchy
    and not among a file's `own` classes.
    """
    in_use, info = {*new.names, *new.keys, *new.titles}, dict[str, ClassInfo]()
    for name, title, is_single in zip(old.names, old.titles, old.is_leaf & old.is_root, strict=True):
        before, successor = old.about(name), successors.get(name)
        if successor is None:
            if (
                is_single
                and before.title
                and not (name in own.index or name in in_use or name in new.retired)
            ):
                info[name] = ClassInfo(title=before.title)
            continue
        about = info.get(successor) or new.about(successor)
        kept = {"title": about.title or before.title, "code": about.code or before.code}
        spellings = dict.fromkeys([*about.former, *before.former, before.code, name, title])
        taken = {*about.aliases, *kept.values()}
        former = tuple(text for text in spellings if text and text not in in_use and text not in taken)
        if (former, *kept.values()) != (about.former, about.title, about.code):
            info[successor] = replace(about, former=former, title=kept["title"], code=kept["code"])
    return new.over([*new.names, *info]).with_info(info)


def _spelling(match: ClassMatch, given: Hierarchy) -> dict[str, str]:
    """How each class that the labels have is to be spelled."""
    known, sources = match.known, defaultdict(list)
    for name, node in zip(match.given, match.positions.tolist(), strict=True):
        sources[node].append(name)
    sources.pop(-1, None)
    uses_keys = any(known.names[node] != known.keys[node] in names for node, names in sources.items())
    titles = Counter(known.titles)
    spelling = {}
    for node, names in sources.items():
        theirs, title = known.names[node], known.titles[node]
        if theirs in names:
            continue
        if any(given.about(name).title == name for name in names):  # the labels go by titles, which change
            choices = [title] if titles[title] == 1 else []
        else:
            choices = [name for name in names if _is_current(name, theirs, known.about(theirs))]
        choices += [known.keys[node]] if uses_keys else []
        spelling[theirs] = next(
            (name for name in choices if name == theirs or name not in known.index), theirs
        )
    return spelling


def _is_current(spelling: str, name: str, about: ClassInfo) -> bool:
    texts = (name, about.code, about.title, *about.aliases)
    return spelling in texts or words(spelling) in (words(text) for text in texts if text)


def _report(match: ClassMatch, names: list[str | None]) -> None:
    live = np.flatnonzero([name is not None for name in names])
    if (match.positions[live] < 0).any():
        some = replace(match, given=[match.given[i] for i in live], positions=match.positions[live])
        level = logging.INFO if (match.positions >= 0).any() else logging.WARNING
        log.log(level, "%s; they stay singletons", some.message())
    if changed := [
        f"{old} is {new}" for old, new in zip(match.given, names, strict=True) if new and new != old
    ]:
        log.info("the hierarchy calls %s otherwise: %s", counted(len(changed), "class"), listing(changed))
