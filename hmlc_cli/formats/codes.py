"""Checking the numbers in a file, and coding its labels as 1 positive, 0 negative and -1 unknown."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import UNKNOWN
from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.options import ReadOptions

Place = Callable[[int, int], str]  # names a row and a column for a message

_MINUS_ONE = -2  # until `settle` knows what it means
_BLOCK_CELLS = 1 << 20


def is_code(value: float) -> bool:
    """Whether a number can stand for a label."""
    return value in (0, 1, -1, 0.5) or value != value


def encode(values: NDArray, place: Place) -> NDArray[np.int8]:
    """Check and pack label values, for `settle` to finish. NaN and 0.5 are unknown."""
    codes = np.empty(values.shape, np.int8)
    step = max(1, _BLOCK_CELLS // max(1, values.shape[1]))
    for start in range(0, len(values), step):
        block, out = values[start : start + step], codes[start : start + step]
        positive = block == 1
        out[:] = positive
        if np.count_nonzero(positive) + np.count_nonzero(block == 0) == block.size:
            continue
        out[(block == 0.5) | (block != block)] = UNKNOWN
        out[block == -1] = _MINUS_ONE
        if (wrong := (out == 0) & (block != 0)).any():
            row, column = np.argwhere(wrong)[0]
            raise HmlcError(
                f"{place(start + row, column)}: {block[row, column]:g} is not a label; "
                "write 1 or 0, and leave an unknown one empty or as ?, NA or 0.5"
                ". If the column holds no labels, pass --ignore-columns or --label-columns"
            )
    return codes


def settle(codes: NDArray[np.int8], source: str, options: ReadOptions) -> NDArray[np.int8]:
    """Give -1 and 0 their meanings, in place."""
    minus = codes == _MINUS_ONE if codes.min(initial=0) == _MINUS_ONE else None
    if minus is not None and options.minus_one is None:
        both = (codes == 0).any()
        remedy = "--minus-one negative" + (" (with --zeros unknown, if 0 is the unknown)" if both else "")
        raise HmlcError(
            f"{source} has labels of -1, which some files use for negative and others for unknown; "
            f"say which with --minus-one unknown or {remedy}"
        )
    if options.zeros == "unknown":
        codes[codes == 0] = UNKNOWN
    if minus is not None:
        codes[minus] = 0 if options.minus_one == "negative" else UNKNOWN
    return codes


def refuse_stray_nan(scores: NDArray, place: Place) -> NDArray:
    """A row of NaN was not predicted; any other NaN is an error."""
    step = max(1, _BLOCK_CELLS // max(1, scores.shape[1]))
    for start in range(0, len(scores), step):
        missing = np.isnan(scores[start : start + step])
        if missing.any() and (stray := missing & ~missing.all(axis=1, keepdims=True)).any():
            row, column = np.argwhere(stray)[0]
            raise HmlcError(
                f"{place(start + row, column)}: the score is missing or NaN; "
                "give one, or make the whole row NaN if it was not predicted"
            )
    return scores
