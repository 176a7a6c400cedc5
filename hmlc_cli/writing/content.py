"""What a format is given to write: a `Wide` matrix, or `Lines` of a few columns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.matrices import CellMatrix

MOST_CELLS = 10**8

Escape = Callable[[str], str] | None  # makes a name safe for a terminal, if that is where it goes


@dataclass(frozen=True)
class Wide:
    """A line for each row, with a value for every class or feature. Labels are int8."""

    role: str  # "labels", "scores", "features", or "decisions" for labels that were made from scores
    ids: Sequence[str]
    names: Sequence[str] | None
    values: CellMatrix

    @property
    def headings(self) -> Sequence[str]:
        return self.names or [str(number) for number in range(self.values.shape[1])]

    @property
    def is_too_large(self) -> bool:
        """Whether it holds few of its cells, and has too many to write them all."""
        return self.values.is_thin and self.values.shape[0] * self.values.shape[1] > MOST_CELLS

    def blocks(self, cells: int = 1 << 18) -> Iterator[tuple[Sequence[str], NDArray]]:
        """Runs of rows as arrays, each after its ids."""
        step = max(1, cells // max(1, self.values.shape[1]))
        for start in range(0, len(self.ids), step):
            yield self.ids[start : start + step], self.values[start : start + step].dense()


@dataclass(frozen=True)
class Lines:
    """Columns under their headings, in blocks that hold an array for each.

    A column of text is declared by its distinct words, and its arrays hold places among them, or -1 for
    nothing. One of numbers is declared by their type, and a masked number is nothing.
    """

    columns: dict[str, Sequence[str] | np.dtype]
    blocks: Iterable[Sequence[NDArray]]

    def as_text(
        self, name: Callable[[str], str], numbers: Callable[[NDArray], list[str]], nothing: str
    ) -> Iterator:
        """For each block, its lines as tuples of written cells."""
        written = [
            None if isinstance(words, np.dtype) else np.array([*map(name, words), nothing], object)
            for words in self.columns.values()
        ]

        def cells(words: NDArray | None, values: NDArray) -> NDArray:
            if words is not None:
                return words[values]
            return np.where(
                np.ma.getmaskarray(values), nothing, np.array(numbers(np.ma.getdata(values)), object)
            )

        return (zip(*map(cells, written, block), strict=True) for block in self.blocks)


def numerals(values: NDArray, unknown: str = "NA") -> list[str]:
    """Numbers with the fewest digits that give them back. Those of int8 are labels."""
    if values.dtype == np.int8:
        return np.array(["0", "1", unknown], dtype=object)[values].tolist()
    if values.dtype == np.float32:
        return ("%.9g " * len(values) % tuple(_shortened(values).tolist())).split()
    return list(map(repr, values.tolist()))


def _shortened(values: NDArray[np.float32]) -> NDArray[np.float64]:
    """Each value rounded to the fewest digits that still give the same float32: 0.7, not 0.699999988."""
    with np.errstate(all="ignore"):
        exact = values.astype(np.float64)
        result = exact.copy()
        scale = 10.0 ** (7 - np.floor(np.log10(np.abs(exact))))
        for _ in range(3):  # 8, 7 and 6 digits; %g drops the zeros that end anything shorter
            rounded = np.rint(exact * scale) / scale
            np.copyto(result, rounded, where=rounded.astype(np.float32) == values)
            scale /= 10
    return result
