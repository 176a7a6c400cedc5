"""Labels given as a path from the top of a hierarchy, as in a column for each level."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from hmlc_cli.errors import listing
from hmlc_cli.formats.headings import LEVEL_WORD, words
from hmlc_cli.hierarchy.matching import fold
from hmlc_cli.reading.options import ReadOptions

log = logging.getLogger(__name__)

_STEP = "\0"  # before each step of a path that is handled as one label


def as_path(cells: Iterable[object]) -> str:
    """One label for the steps that are given, which `path_classes` takes apart; else "" or "?"."""
    steps = ["" if cell is None else str(cell).strip() for cell in cells]
    given = [step for step in steps if step not in ("", "-", "NA", "?")]
    return "".join(_STEP + step for step in given) or "?" * ("?" in steps)


def are_levels(headings: Sequence[str], columns: Sequence[Sequence[str]]) -> bool:
    """Whether columns are headed as levels, with one name a cell. "category1" may be just the first label."""
    cells = {cell for column in columns for cell in column}
    if sum(bool(LEVEL_WORD.fullmatch(words(heading))) for heading in headings) < 2 or cells <= {"", "0", "1"}:
        return False
    if any(re.search(r"[;|]|^\[", cell) for cell in cells):
        return False
    deeper = {cell for top, *rest in zip(*columns, strict=True) for cell in rest if cell and cell != top}
    return deeper.isdisjoint(columns[0]) or not all(re.search(r"cat(egory)? ?\d", words(h)) for h in headings)


def doubt_levels(columns: Sequence[Sequence[str]], source: str) -> None:
    """Columns with no telling headings may be levels: then most names have one parent, and few have two."""
    for upper, lower in pairwise(columns):
        parents = Counter(name for _, name in set(zip(upper, lower, strict=True)) if name)
        shared = sorted(name for name, count in parents.items() if count > 1)
        if 0 < 2 * len(shared) <= len(parents) and parents.keys().isdisjoint(upper):
            message = (
                "%s: %s is one class wherever it stands; if the columns are levels, pass --layout levels"
            )
            log.warning(message, source, listing(shared, 3))


def top_down(headings: list[str], sizes: list[int]) -> list[int]:
    """The order of level columns: numbered from the top, or else the coarsest has the fewest classes."""
    numbers = [re.findall(r"\d+", heading) for heading in headings]
    ranks = [int(found[-1]) if found else 99 for found in numbers] if any(numbers) else sizes
    return sorted(range(len(ranks)), key=ranks.__getitem__)


def path_classes(labels: Iterable[str], source: str, options: ReadOptions) -> dict[str, list[str]]:
    """The classes along each label that is a path. A name under two parents is ``parent/name``."""
    if not (paths := {label: label.split(_STEP)[1:] for label in labels if label[:1] == _STEP}):
        return {}
    known, parents = {*(options.classes or ()), *options.known_classes}, defaultdict(set)
    earlier = {} if options.paths is None else options.paths
    known.difference_update(earlier.values())
    for path in [*paths.values(), *earlier, *(name.split("/") for name in known if "/" in name)]:
        for depth, step in enumerate(path):
            if step not in path[:depth] or step.isdigit():  # "cat, cat" is a path that ends early
                parents[fold(step)].add(tuple(map(fold, path[:depth])))

    def name(path: list[str]) -> str:
        whole, step, above = "/".join(path), path[-1], parents[fold(path[-1])]
        is_shared = len(above) > 1 and (step not in known or () in above)
        chosen = whole if whole in known or is_shared else step
        return chosen if chosen in known else earlier.setdefault(tuple(path), chosen)

    named = {label: [name(path[: end + 1]) for end in range(len(path))] for label, path in paths.items()}
    if kept := sorted({name for names in named.values() for name in names}.difference(*paths.values())):
        log.info("%s: a name under two parents keeps its path: %s", source, listing(kept))
    return named
