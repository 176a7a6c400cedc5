"""Step 5 of reading: finding one file's rows and classes among those of another."""

from __future__ import annotations

import difflib
import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import CellMatrix

Classes = Hierarchy | Sequence[str]
M = TypeVar("M", bound=CellMatrix)

_IMAGE_SUFFIX = re.compile(r"\.(jpe?g|png|tiff?|bmp|gif|webp)$")
_BETWEEN_WORDS = re.compile(r"(?<=[^ _-])[ _-]+(?=[^ _-])")  # -1 is not 1, nor A- A
_BRACKETED_URI = re.compile(r"<(\w+:\S+)>")
_MOST_COMPARISONS = 500_000  # of names, when looking for a misspelling


def fold(name: str) -> str:
    """A name without its letter case, stray spaces or choice of Unicode form."""
    return " ".join((name if name.isascii() else unicodedata.normalize("NFKC", name)).casefold().split())


def words(name: str) -> str:
    """`fold`, and without the choice of spaces, hyphens or underscores between words."""
    return _BETWEEN_WORDS.sub(" ", fold(bare(name)))


def bare(name: str) -> str:
    """A name without the angle brackets of a URI, or fastText's mark of a label."""
    name = name.removeprefix("__label__")
    return found[1] if name.startswith("<") and (found := _BRACKETED_URI.fullmatch(name)) else name


def repeats(names: Iterable[str]) -> list[str]:
    """The names that occur more than once."""
    return [name for name, count in Counter(names).items() if count > 1]


def match(wanted: Sequence[str], given: Sequence[str]) -> NDArray[np.intp]:
    """The position in `given` of each row id or column name in `wanted`, or -1. Not for classes.

    Exact matches come first. The rest match despite letter case and stray spaces, and then despite an
    image file's extension, but only where that pairs one name with one name.
    """
    if len(wanted) == len(given) and list(wanted) == list(given):
        return np.arange(len(wanted))
    index = {name: i for i, name in enumerate(given)}
    found = np.fromiter((index.get(name, -1) for name in wanted), np.intp, len(wanted))
    keys: list[Callable[[str], str]] = [fold, lambda name: _IMAGE_SUFFIX.sub("", fold(name))]
    for key in keys:
        lost = np.flatnonzero(found < 0).tolist()
        spare = unmatched(found, len(given)).tolist()
        if not lost or not spare:
            break
        ours, theirs = [key(wanted[i]) for i in lost], [key(given[i]) for i in spare]
        our_counts, their_counts = Counter(ours), Counter(theirs)
        position = dict(zip(theirs, spare, strict=True))
        for i, folded in zip(lost, ours, strict=True):
            if our_counts[folded] == 1 == their_counts[folded]:
                found[i] = position[folded]
    return found


def unmatched(found: NDArray[np.intp], count: int) -> NDArray[np.intp]:
    """The positions among `count` given names that `match` did not use."""
    return np.flatnonzero(np.bincount(found[found >= 0], minlength=count) == 0)


def move_columns(matrix: M, positions: NDArray[np.intp], width: int, fill: float | None = None) -> M:
    """Put each column at its position among `width`, or leave it out at -1.

    Where several meet, the highest value wins. Where none comes, a cell is `fill`, or its row's absent value.
    """
    columns, waiting = _first_at(positions, width), positions.copy()
    result = matrix.take_columns(columns, fill)
    waiting[columns[columns >= 0]] = -1
    while (waiting >= 0).any():
        more = _first_at(waiting, width)
        waiting[more[more >= 0]] = -1
        result = result.cellwise(
            np.fmax, result, matrix.take_columns(np.where(more >= 0, more, columns), fill)
        )
    return result


def _first_at(positions: NDArray[np.intp], width: int) -> NDArray[np.intp]:
    first = np.full(width, -1)
    places, at = np.unique(positions, return_index=True)
    first[places[places >= 0]] = at[places >= 0]
    return first


@dataclass(frozen=True)
class ClassMatch:
    """Where the `given` classes of `source` lie among the `known` classes of `target`."""

    given: list[str]
    known: Hierarchy
    positions: NDArray[np.intp]  # of each given class among the known, or -1; several may share one
    retired: dict[int, str]  # the key of each given class that is retired with no replacement
    source: str
    target: str

    @cached_property
    def columns(self) -> NDArray[np.intp]:
        """For each known class, the first given class that means it, or -1."""
        return _first_at(self.positions, len(self.known))

    def take(self, matrix: M, fill: float | None = None) -> M:
        """A matrix of the given classes as one of the known. See `move_columns`."""
        return move_columns(matrix, self.positions, len(self.known), fill)

    @property
    def names(self) -> list[str]:
        """The given classes as the target spells them. Those that it lacks keep their spelling."""
        places = zip(self.given, self.positions.tolist(), strict=True)
        return [name if node < 0 else self.known.names[node] for name, node in places]

    def distinct_names(self, keys: Sequence[str]) -> list[str | None]:
        """`names`, but None for a retired class, and with its key for an extra one whose name is taken."""
        is_taken = (self.positions < 0) & np.array([name in self.known.index for name in self.given], bool)
        names = [
            f"{name} ({key})" if taken else name
            for name, key, taken in zip(self.names, keys, is_taken, strict=True)
        ]
        return [None if i in self.retired else name for i, name in enumerate(names)]

    @property
    def extra(self) -> list[str]:
        """The given classes that match nothing."""
        return [self.given[i] for i in np.flatnonzero(self.positions < 0)]

    def lacking(self, among: NDArray[np.bool_] | bool = True) -> list[str]:
        """The known classes, of all or of a mask, that no given class means."""
        return [self.known.names[node] for node in np.flatnonzero((self.columns < 0) & among)]

    def message(self, needed: NDArray[np.bool_] | bool = False) -> str:
        """What did not match: the `needed` classes that the source lacks, and its own extra ones."""
        parts = []
        if lacking := self.lacking(needed):
            parts.append(f"lacks {counted(len(lacking), 'class')} of {self.target}: {listing(lacking)}")
        if extra := self.extra:
            spare = self.lacking()
            close = {name: difflib.get_close_matches(name, spare, n=2, cutoff=0.7) for name in extra[:5]}
            hints = "; ".join(f"{listing(others)} for {name!r}" for name, others in close.items() if others)
            parts.append(
                f"has {counted(len(extra), 'class')} that {self.target} lacks: {listing(extra)}"
                + (f" (nearest names: {hints})" if hints else "")
            )
        return f"{self.source} {', and '.join(parts)}" if parts else ""

    def require(self, needed: NDArray[np.bool_] | bool = True, remedy: str = "spell them alike") -> None:
        """Refuse a source that lacks any of the `needed` known classes."""
        if self.lacking(needed):
            raise HmlcError(f"{self.message(needed)}; {remedy}")

    def refuse_misspellings(self, settled: Collection[str] = (), remedy: str | None = None) -> None:
        """Refuse an extra class that looks like a known leaf which the source lacks, unless it is `settled`.

        The usual remedy is --rename.
        """
        spare = self.lacking(self.known.is_leaf)
        retired = {self.given[i] for i in self.retired}
        extra = [name for name in self.extra if name not in settled and name not in retired]
        if not (pairs := _lookalikes(extra, spare)):
            return
        flags = " ".join(f"--rename {shlex.quote('='.join(pair))}" for pair in list(pairs.items())[:5])
        first = next(iter(pairs))
        remedy = (
            remedy or f"if they are the same, add {flags}; if not, --rename {shlex.quote(f'{first}={first}')}"
        )
        raise HmlcError(
            f"{self.target} lacks {listing(pairs)} but has {listing(pairs.values())}, "
            f"not found in {self.source}\n{remedy}"
        )


def match_classes(
    given: Classes,
    known: Classes,
    source: str = "the input",
    target: str = "the hierarchy",
    renames: Mapping[str, str] | None = None,
    vocabulary: Hierarchy | None = None,
    loosen: Callable[[str], str] = words,
) -> ClassMatch:
    """Find each given class among the known ones: by its key if it has one, and else by its spelling.

    A spelling is sought among names, keys and retired ids, titles and aliases, in that order, and then again
    as `loosen` leaves it. One that fits two classes is an error, unless `renames` rules on it. Where the
    known classes are part of a `vocabulary`, a spelling of one of its other classes matches nothing.
    """
    renames = renames or {}
    ours = known if isinstance(known, Hierarchy) else Hierarchy(known)
    whole = vocabulary or ours
    names = list(given.names if isinstance(given, Hierarchy) else given)
    keys = given.keys if isinstance(given, Hierarchy) else names
    if not renames and names == ours.names and keys == ours.keys:
        return ClassMatch(names, ours, np.arange(len(names)), {}, source, target)

    spellings = [renames.get(name, name) for name in names]
    keyed = {i: key for i, key in enumerate(keys) if key != names[i] and names[i] not in renames}
    if not keyed and isinstance(known, Hierarchy):
        _refuse_positions(spellings, whole, renames.values())
    found = _by_key(keyed, names, whole)
    gone = {i: key for i, key in keyed.items() if i not in found and key in whole.retired}
    taken = set(found.values())
    rest = {i: spelling for i, spelling in enumerate(spellings) if i not in found and i not in gone}
    for i, nodes in _by_spelling(rest, whole, loosen).items():
        if len(nodes) > 1 and names[i] not in renames:
            raise HmlcError(
                f"{source}: {names[i]!r} may be any of {listing(whole.names[node] for node in nodes)} in "
                f"{target}; name one of them, in the file or with --rename"
            )
        if len(nodes) == 1 and not (i in keyed and nodes[0] in taken):  # two keys are two classes
            found[i] = nodes[0]
    retired = {loosen(text): key for key, old in whole.retired.items() for text in (old.title, key) if text}
    gone |= {
        i: retired[loosen(name)] for i, name in rest.items() if i not in found and loosen(name) in retired
    }

    positions = np.full(len(names), -1)
    positions[list(found)] = [ours.index.get(whole.names[node], -1) for node in found.values()]
    if isinstance(given, Hierarchy) and given.info:  # its own vocabulary may know the target's spellings
        spare = {
            node: ours.names[node] if ours.keys[node].isdecimal() else ours.keys[node]  # see _are_row_numbers
            for node in unmatched(positions, len(ours)).tolist()
        }
        for node, (i, *others) in _look_up(spare, _spellings(given)).items():
            is_settled = positions[i] >= 0 or i in found or i in gone or names[i] in renames
            if not others and not is_settled:
                positions[i] = node
    return ClassMatch(spellings, ours, positions, gone, source, target)


def follow(old: Hierarchy, new: Hierarchy) -> NDArray[np.intp]:
    """The position in a vocabulary's later release of each class of an earlier, or -1. Nothing is guessed."""
    found = _by_key(dict(enumerate(old.keys)), old.names, new)
    taken, positions = set(found.values()), np.full(len(old), -1)
    for i, (name, key) in enumerate(zip(old.names, old.keys, strict=True)):
        namesake = new.index.get(name, -1)
        positions[i] = found.get(i, -1 if namesake in taken or key in new.retired else namesake)
    return positions


_Spellings = Iterable[tuple[str | None, int]]  # and the class that each stands for


def _spellings(known: Hierarchy) -> Iterator[_Spellings]:
    """Each kind of spelling that classes have, the surest first."""
    yield known.index.items()
    described = [(known.index[name], about) for name, about in known.info.items() if name in known.index]
    yield ((about.code, node) for node, about in described)
    yield ((text, node) for node, about in described for text in about.former)
    yield ((about.title, node) for node, about in described)
    yield ((text, node) for node, about in described for text in about.aliases)


def _look_up(
    wanted: Mapping[int, str], kinds: Iterable[_Spellings], spell: Callable[[str], str] = bare
) -> dict[int, list[int]]:
    """The classes that each wanted spelling fits, by the first kind in which any does."""
    found: dict[int, list[int]] = {}
    waiting = {i: spell(text) for i, text in wanted.items()}
    for kind in kinds:
        if not waiting:
            break
        table: dict[str, dict[int, None]] = {text: {} for text in waiting.values()}
        for text, node in kind:
            if text and (nodes := table.get(spell(text))) is not None:
                nodes[node] = None
        found |= {i: list(table[text]) for i, text in waiting.items() if table[text]}
        waiting = {i: text for i, text in waiting.items() if i not in found}
    return found


def _by_key(keyed: Mapping[int, str], names: Sequence[str], known: Hierarchy) -> dict[int, int]:
    former = ((text, node) for node, name in enumerate(known.names) for text in known.about(name).former)
    kinds = [zip(known.keys, range(len(known)), strict=True), former]
    found = {i: nodes[0] for i, nodes in _look_up(keyed, kinds).items() if len(nodes) == 1}
    coded = {i: node for i, node in found.items() if keyed[i] != names[i]}
    if all(keyed[i].isdecimal() for i in coded) and _are_row_numbers(coded, names, known):
        return {i: node for i, node in found.items() if i not in coded}
    return found


def _are_row_numbers(found: Mapping[int, int], names: Sequence[str], known: Hierarchy) -> bool:
    """Numbers that each table deals out afresh: a name now has another, or no name has kept its own."""
    if any(known.index.get(names[i], node) != node for i, node in found.items()):
        return True
    named = {i: names[i] for i, node in found.items() if known.titles[node] != known.keys[node]}
    fits = _look_up(named, _spellings(known), words)
    return len(named) > 1 and not any(found[i] in nodes for i, nodes in fits.items())


def _by_spelling(
    wanted: Mapping[int, str], known: Hierarchy, loosen: Callable[[str], str]
) -> dict[int, list[int]]:
    found = {i: [known.index[text]] for i, text in wanted.items() if text in known.index}
    found |= _look_up({i: text for i, text in wanted.items() if i not in found}, _spellings(known))
    if len(found) == len(wanted):
        return found
    cases = Counter(map(str.casefold, set(wanted.values())))  # a file that has Co and CO means two things
    rest = {i: text for i, text in wanted.items() if i not in found and cases[text.casefold()] == 1}
    return found | _look_up(rest, _spellings(known), loosen)


def _refuse_positions(classes: Sequence[str], known: Hierarchy, settled: Collection[str]) -> None:
    """Refuse classes that are merely numbered in order, if they would fit in part, by accident."""
    if not classes or not all(map(str.isdecimal, classes)) or not set(classes).isdisjoint(settled):
        return
    first, last = min(map(int, classes)), max(map(int, classes))
    if first > 1 or last > 2 * len(classes):
        return
    found = _look_up(dict(enumerate(classes)), _spellings(known))
    lacking = [name for i, name in enumerate(classes) if i not in found and name not in known.retired]
    is_coded = any(classes[i] not in known.index for i in found)
    highest = max((int(name) for name in known.names if name.isdecimal()), default=0)
    starts_later = "0" in lacking and highest == last + 1
    starts_sooner = str(last) in lacking and first == 1 and "0" in known.index
    if lacking and (is_coded or starts_later or (starts_sooner and known.is_leaf[known.index["0"]])):
        raise HmlcError(
            f"the classes are only numbered, {first} to {last}, and the hierarchy lacks "
            f"{listing(lacking, 3)}, so its numbers may mean other classes\n"
            f"name the classes with --classes FILE; if they do agree, add --rename {lacking[0]}={lacking[0]}"
        )


def _lookalikes(names: Sequence[str], others: Sequence[str]) -> dict[str, str]:
    """The one of `others` that each name may misspell or shorten. Other numbers mean other classes."""
    by_numbers: dict[tuple[str, ...], dict[str, str]] = {}
    for other in others if names else ():
        by_numbers.setdefault(tuple(re.findall(r"\d+", other)), {})[words(other)] = other
    pairs = {}
    for name in names[: 1 + _MOST_COMPARISONS // max(len(others), 1)]:
        numbers, text = tuple(re.findall(r"\d+", name)), words(name)
        spellings, own = by_numbers.get(numbers, {}), set(text.split())
        if numbers and not re.search(r"[^\W\d_]{3}", name):  # in a code such as 03B15, so do other letters
            close = [other for other in spellings if re.sub(r"\W", "", other) == re.sub(r"\W", "", text)]
        else:
            close = difflib.get_close_matches(text, spellings, n=1, cutoff=0.8)
            close += [other for other in spellings if own <= set(other.split()) or own >= set(other.split())]
        if own and close:
            pairs[name] = spellings[close[0]]
    return pairs
