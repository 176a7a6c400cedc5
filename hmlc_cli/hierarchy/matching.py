"""Matching rows and classes between files."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

_IMAGE_SUFFIX = re.compile(r"\.(jpe?g|png|tiff?|bmp|gif|webp)$")


def fold(name: str) -> str:
    """A name without its letter case, stray spaces or choice of Unicode form."""
    return " ".join((name if name.isascii() else unicodedata.normalize("NFKC", name)).casefold().split())


def repeats(names: Iterable[str]) -> list[str]:
    """The names that occur more than once."""
    return [name for name, count in Counter(names).items() if count > 1]


def match(wanted: Sequence[str], given: Sequence[str]) -> NDArray[np.intp]:
    """The position in `given` of each name in `wanted`, or -1.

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
    used = np.zeros(count, dtype=bool)
    used[found[found >= 0]] = True
    return np.flatnonzero(~used)
