"""Predictions and truth as the CAFA challenge takes them: a target, a term and a score, with no header."""

from collections.abc import Callable, Iterable, Sequence
from typing import TextIO

import numpy as np

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.reading.named import NamedMatrix
from hmlc_cli.writing.select import Pairs
from hmlc_cli.writing.write import TextWriter, axes

LEAST_SCORE = 0.001
ROUNDING = 1e-4


class CafaWriter(TextWriter):
    """Scores have three decimals, and lie in (0, 1]: those that would be 0 are left out."""

    def __init__(self, stream: TextIO, escape: Callable[[str], str] | None = None) -> None:
        super().__init__(stream, "cafa", escape)
        self.delimiter = "\t"

    def long(
        self,
        matrix: NamedMatrix,
        pairs: Iterable[Pairs],
        role: str,
        with_given: bool,
        titles: Sequence[str] | None,
    ) -> None:
        if spaced := [name for axis in axes(matrix) for name in axis if name.split() != [name]]:
            raise HmlcError(
                f"CAFA's format cannot hold the space in {listing(spaced, 3)}; use --long instead"
            )
        ids, names = (np.array(axis, dtype=object) for axis in self._axes(matrix))
        for some in pairs:
            if (outside := (some.values < -ROUNDING) | (some.values > 1 + ROUNDING)).any():
                cell = outside.argmax()
                raise HmlcError(
                    f"{matrix.place(some.rows[cell], some.columns[cell])} scores {some.values[cell]:g}, "
                    "but CAFA's scores lie between 0 and 1; use --long instead"
                )
            some = some[some.values > LEAST_SCORE / 2]
            ends = [f"\t{value:.3f}" if role == "scores" else "" for value in some.values.tolist()]
            lines = zip(ids[some.rows], names[some.columns], ends, strict=True)
            self.stream.write("".join(f"{row}\t{name}{end}\n" for row, name, end in lines))
