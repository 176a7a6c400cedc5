"""The columns or keys that a flag picks."""

import re
from contextlib import suppress
from fnmatch import fnmatchcase

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.hierarchy.matching import fold, match


def select_columns(names: list[str], spec: str, what: str) -> list[int]:
    """The columns in a comma-separated list of names, ``tag_*`` patterns, positions and ``A..B`` ranges.

    Positions count from 1, or from -1 at the end, and either end of a range may be left out.
    """
    return sorted(select_in_order(names, spec, what))


def select_in_order(names: list[str], spec: str, what: str, noun: str = "column") -> list[int]:
    def position(item: str) -> int | None:
        if item and (found := int(match([item], names)[0])) >= 0:
            return names.index(names[found])
        if re.fullmatch(r"-?[1-9]\d*", item) and abs(int(item)) <= len(names):
            return int(item) - 1 if int(item) > 0 else len(names) + int(item)
        return None

    chosen: list[int] = []
    for item in [spec] if spec in names else [item.strip() for item in spec.split(",")]:
        first, dots, last = item.partition("..")
        ends = (position(first) if first else 0, position(last) if last else len(names) - 1)
        if (single := position(item)) is not None:
            found = [single]
        elif dots and ends[0] is not None and ends[1] is not None:
            found = list(range(ends[0], ends[1] + 1))
        else:
            found = [c for c, name in enumerate(names) if fnmatchcase(fold(name), fold(item))]
        if not found:
            have = f"the {noun}s are {listing(names, 8)}" if any(names) else f"use 1 to {len(names)}"
            raise HmlcError(f"{what} {item!r} matches no {noun}; {have}")
        chosen += found
    return list(dict.fromkeys(chosen))


def present_columns(names: list[str], spec: str | None, found: set[str] | None = None) -> list[int]:
    """The columns of a flag that serves several files, so that one may lack some. `found` gains the items."""
    columns = []
    for item in [spec] if spec and spec in names else filter(None, (spec or "").split(",")):
        with suppress(HmlcError):
            columns += select_columns(names, item, "")
            if found is not None:
                found.update(f"column {part}" for part in item.split(","))
    return columns
