"""What may and may not be taken for the name of a hierarchy's class."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.hierarchy.dag import ClassInfo, Hierarchy


def words(name: str) -> str:
    """A name without its letter case, its choice of Unicode form, or of spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


def other_names(hierarchy: Hierarchy) -> list[tuple[str, str]]:
    """Each alias and code, with the name of its class. A URI may also be written in angle brackets."""
    pairs = [
        (other, name)
        for name, about in hierarchy.info.items()
        for other in (*about.aliases, *about.former, about.code, about.title)
        if other and other != name
    ]
    return pairs + [(f"<{other}>", name) for other, name in pairs if "://" in other]


def unambiguous(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """The class of each spelling, among (spelling, class) pairs, that stands for only one."""
    meanings: dict[str, set[str]] = {}
    for spelling, name in pairs:
        meanings.setdefault(spelling, set()).add(name)
    return {spelling: names.pop() for spelling, names in meanings.items() if len(names) == 1}


def respelled(hierarchy: Hierarchy, spelling: Mapping[str, str]) -> Hierarchy:
    """The hierarchy with some classes under new names, and their old names as aliases."""
    result = hierarchy.renamed(spelling)
    for old, new in spelling.items():
        if old != new:
            about = result.info.get(new, ClassInfo())
            result.info[new] = replace(
                about, aliases=(*(alias for alias in about.aliases if alias != new), old)
            )
    return result


def refuse_positions(classes: Sequence[str], hierarchy: Hierarchy, settled: Collection[str] = ()) -> None:
    """Refuse classes that are merely numbered in order, if they would fit the hierarchy in part, by accident.

    `settled` are the classes that the user has ruled on.
    """
    if not classes or not all(map(str.isdecimal, classes)) or not set(classes).isdisjoint(settled):
        return
    first, last = min(map(int, classes)), max(map(int, classes))
    if first > 1 or last > 2 * len(classes):
        return
    coded = {other: name for other, name in other_names(hierarchy) if other not in hierarchy.index}
    lacking = [name for name in classes if name not in hierarchy.index and name not in coded]
    if not lacking:
        return
    insist = f"--rename {lacking[0]}={lacking[0]}"
    if met := [name for name in classes if name in coded]:
        raise HmlcError(
            f"the classes are only numbered, {first} to {last}: the hierarchy lacks {listing(lacking, 3)} "
            f"and would take {met[0]!r} for the code of {coded[met[0]]!r}\n"
            f"name the classes with --classes FILE; if they are its codes, add {insist}"
        )
    numbers = [int(name) for name in hierarchy.names if name.isdecimal()]
    shifted_up = "0" in lacking and max(numbers, default=0) == last + 1
    shifted_down = first == 1 and str(last) in lacking and "0" in hierarchy.index
    if shifted_up or (shifted_down and hierarchy.is_leaf[hierarchy.index["0"]]):
        raise HmlcError(
            f"the classes are numbered {first} to {last}, but the hierarchy's seem to start at {1 - first}\n"
            f"number or name them alike with --classes FILE; if they do agree, add {insist}"
        )
