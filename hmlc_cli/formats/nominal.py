"""Nominal features as one column for each value."""

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.resources import require_memory


def one_hot(which: NDArray[np.floating], count: int, source: str) -> NDArray[np.float32]:
    """A column for each of `count` values, given each row's index. A row whose index is NaN is all NaN."""
    require_memory(5 * len(which) * count, f"{source} (a nominal column with {count:,} values)")
    block = (which[:, None] == np.arange(count)).astype(np.float32)
    block[np.isnan(which)] = np.nan
    return block
