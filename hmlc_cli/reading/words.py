"""A column as its distinct texts and a code for each row, so that each text is looked at once."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pyarrow as pa

JOINT = "\x1f"  # between the items of a list, or the cells of a row, that are handled as one text


@dataclass(frozen=True)
class Words:
    """A column whose i-th cell is ``words[codes[i]]``. The words are in order of first appearance."""

    codes: NDArray[np.int32]
    words: list[str]

    @classmethod
    def of(cls, cells: Iterable[str]) -> Words:
        numbers: dict[str, int] = {}
        codes = np.fromiter((numbers.setdefault(cell, len(numbers)) for cell in cells), np.int32)
        return cls(codes, list(numbers))

    @classmethod
    def of_column(cls, column: pa.ChunkedArray | pa.Array) -> Words:
        """An Arrow column of any type, each value written by `as_text`."""
        import pyarrow as pa

        if not len(column) or not (pa.types.is_string(column.type) or pa.types.is_integer(column.type)):
            return cls.of(texts(column))
        coded = column.dictionary_encode("encode")
        coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
        distinct = cls.of(texts(coded.dictionary))
        return cls(distinct.codes[np.from_dlpack(coded.indices).view(np.int32)], distinct.words)

    def cells(self) -> list[str]:
        return [self.words[code] for code in self.codes.tolist()]

    def first(self, word: str) -> int:
        """The first row that holds a word."""
        return int(np.argmax(self.codes == self.words.index(word)))

    def mapped(self, change: Callable[[str], str]) -> Words:
        """The column with every word changed; words that become equal merge."""
        changed = Words.of(map(change, self.words))
        return Words(changed.codes[self.codes], changed.words)

    def as_whole_numbers(self) -> Words:
        """3 for 3.0, if every word is such: pandas makes floats of a column in which a cell is missing."""
        are_floats = all(word.endswith(".0") and word[:-2].isdigit() for word in self.words)
        return self.mapped(lambda word: word[:-2]) if are_floats else self

    def split(self, items: Callable[[str], Iterable[str]]) -> tuple[NDArray[np.intp], Words]:
        """All the `items` of all the cells, after the row of each."""
        lists = [list(items(word)) for word in self.words]
        flat = Words.of(item for each in lists for item in each)
        rows, at = spread(np.fromiter(map(len, lists), np.intp), self.codes)
        return rows, Words(flat.codes[at], flat.words)


def spread(lengths: NDArray[np.intp], which: NDArray) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Give row i the items of list ``which[i]``: each item's row, and its place in the lists end to end."""
    sizes = lengths[which]
    shifts = (np.cumsum(lengths) - lengths)[which] - (np.cumsum(sizes) - sizes)
    return np.arange(len(which)).repeat(sizes), shifts.repeat(sizes) + np.arange(sizes.sum())


def texts(column: pa.ChunkedArray | pa.Array, no_list: str = "?") -> list[str]:
    """Each value of an Arrow column as text. A list that is null is unknown, unlike one that is empty."""
    values, is_list = column.to_pylist(), column.type.num_fields
    if column.type == "string":
        return [value or "" for value in values]
    if is_list and column.type.field(0).type == "string":
        return [no_list if value is None else JOINT.join(filter(None, value)) for value in values]
    return [(no_list if is_list else "") if value is None else as_text(value) for value in values]


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, list):
        return JOINT.join("" if item is None else as_text(item) for item in value)
    if isinstance(value, float):  # pandas makes floats of whole numbers where one is missing
        return "" if value != value else repr(value).removesuffix(".0")
    return str(value)
