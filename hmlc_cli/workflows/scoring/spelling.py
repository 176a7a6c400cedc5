"""One spelling for each class, whichever alias, code or letter case a file uses."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data import sparse
from hmlc_cli.data.lazy import is_sparse
from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.spelling import other_names, refuse_positions, unambiguous, words
from hmlc_cli.reading.named import NamedMatrix


class Speller:
    """Respells class names as --rename asks, and then as the hierarchy has them."""

    def __init__(self, hierarchy: Hierarchy | None, renames: Mapping[str, str]) -> None:
        if hierarchy is not None and renames:
            hierarchy = hierarchy.renamed({o: n for o, n in renames.items() if n not in hierarchy.index})
        self.hierarchy, self.renames = hierarchy, renames

    def __call__(self, names: Sequence[str]) -> list[str]:
        names = [self.renames.get(name, name) for name in names]
        hierarchy = self.hierarchy
        if hierarchy is None or all(name in hierarchy.index for name in names):
            return names
        exact, loose = self._other_spellings
        taken = {name for name in names if name in hierarchy.index}

        def spell(name: str) -> str:
            if name in taken:
                return name
            near = loose.get(words(name), name)  # "Bus" is not "bus" in a file that has both
            return exact.get(name, name if near in taken else near)

        return list(map(spell, names))

    def columns(self, matrix: NamedMatrix) -> NamedMatrix:
        """The matrix with its classes respelled. Where a list names a class in two ways, the higher wins."""
        given = matrix.names or []
        if self.hierarchy is not None:
            refuse_positions(given, self.hierarchy, self.renames)
        names = self(given)
        repeated = [name for name, count in Counter(names).items() if count > 1]
        if not repeated:
            return replace(matrix, names=names)
        if not matrix.listed:
            both = [old for old, new in zip(given, names, strict=True) if new == repeated[0]]
            raise HmlcError(
                f"{matrix.source}: the columns {listing(both)} all mean {repeated[0]!r}; keep one"
            )
        first = {name: column for column, name in reversed(list(enumerate(names)))}
        kept = sorted(first.values())
        into = np.searchsorted(kept, [first[name] for name in names])
        return replace(matrix, values=_merged(matrix.values, into), names=[names[column] for column in kept])

    @cached_property
    def _other_spellings(self) -> tuple[dict[str, str], dict[str, str]]:
        """The class of each alias and code, and of the bare words of those and of each name."""
        hierarchy = self.hierarchy or Hierarchy([])
        others = other_names(hierarchy)
        exact = unambiguous(others)
        loose = unambiguous((words(other), name) for other, name in others)
        loose |= unambiguous((words(name), name) for name in hierarchy.names)
        return exact, loose


def _merged(values: Any, into: NDArray[np.intp]) -> sparse.Matrix:
    """The highest value among the columns that go `into` each new one."""
    if not is_sparse(values):
        order = np.argsort(into, kind="stable")
        return np.fmax.reduceat(values[:, order], np.flatnonzero(np.diff(into[order], prepend=-1)), axis=1)
    values, width = values[:], int(into.max()) + 1
    keys, cell = np.unique(values.cell_rows * width + into[values.stored.indices], return_inverse=True)
    rows, columns = np.divmod(keys, width)
    highest = np.empty(len(keys), values.dtype)
    highest[cell] = values.stored.data
    np.fmax.at(highest, cell, values.stored.data)
    partly = np.bincount(cell, minlength=len(keys)) < np.bincount(into)[columns]
    highest[partly] = np.fmax(highest[partly], values.absent[rows[partly]])
    return sparse.SparseMatrix.from_cells(rows, columns, highest, (len(values), width), values.absent)
