"""The columns or keys that a flag picks."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.hierarchy.matching import fold


def select_columns(names: Sequence[str], spec: str, what: str) -> list[int]:
    """The columns in a comma-separated list of names, ``tag_*`` patterns, positions and ``A..B`` ranges.

    Positions count from 1, or from -1 at the end, and either end of a range may be left out.
    """
    found = present_columns(names, spec)
    if lost := [item for item in _items(names, spec) if item not in found]:
        have = f"the columns are {listing(names, 8)}" if any(names) else f"use 1 to {len(names)}"
        raise HmlcError(f"{what} {lost[0]!r} matches no column; {have}")
    return list(dict.fromkeys(column for columns in found.values() for column in columns))


def present_columns(names: Sequence[str], spec: str | None) -> dict[str, list[int]]:
    """The columns of each item that has any, for a flag that serves several files."""
    if not spec:
        return {}
    folded = list(map(fold, names))
    positions = {name: at for spellings in (folded, names) for at, name in reversed([*enumerate(spellings)])}

    def position(item: str) -> int | None:
        if item in positions or fold(item) in positions:
            return positions.get(item, positions.get(fold(item)))
        if re.fullmatch(r"-?[1-9]\d*", item) and abs(int(item)) <= len(names):
            return int(item) - 1 if int(item) > 0 else len(names) + int(item)
        return None

    def columns(item: str) -> list[int]:
        if (single := position(item)) is not None:
            return [single]
        first, dots, last = item.partition("..")
        start, end = position(first) if first else 0, position(last) if last else len(names) - 1
        if dots and start is not None and end is not None:
            return list(range(start, end + 1))
        return [at for at, name in enumerate(folded) if fnmatchcase(name, fold(item))]

    return {item: found for item in _items(names, spec) if (found := columns(item))}


def _items(names: Sequence[str], spec: str) -> list[str]:
    return [spec] if spec in names else [item.strip() for item in spec.split(",") if item.strip()]
