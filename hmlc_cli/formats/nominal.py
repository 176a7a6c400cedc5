"""Nominal features as one column for each value."""

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.formats.numbers import is_missing
from hmlc_cli.formats.pairs import merge_spellings
from hmlc_cli.formats.vocabulary import TextColumn
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.resources import require_memory


def one_hot(which: NDArray[np.floating], count: int, source: str) -> NDArray[np.float32]:
    """A column for each of `count` values, given each row's index. A row whose index is NaN is all NaN."""
    require_memory(5 * len(which) * count, f"{source} (a nominal column with {count:,} values)")
    block = (which[:, None] == np.arange(count)).astype(np.float32)
    block[np.isnan(which)] = np.nan
    return block


def nominal_features(
    cells: TextColumn, source: str, options: ReadOptions
) -> tuple[NDArray[np.float32], list[str]]:
    """A column of text as one feature for each value, and those values."""
    cells = merge_spellings(cells, source, options)
    levels = sorted(word for word in cells.words if not is_missing(word) or word.lower() == "none")
    position = {level: i for i, level in enumerate(levels)}
    which = np.array([position.get(word, np.nan) for word in cells.words])[cells.codes]
    return one_hot(which, len(levels), source), levels
