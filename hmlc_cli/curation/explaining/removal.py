"""What a word, a feature or a region of an image is worth: how far any model's score falls without it."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import regex
from numpy.typing import NDArray
from scipy import sparse

from hmlc_cli.curation.explaining.report import Reason
from hmlc_cli.errors import counted
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.text.normalise import normalise
from hmlc_cli.text.terms import UNSPACED_SCRIPTS

log = logging.getLogger(__name__)

Score = Callable[[Inputs], NDArray]  # one class's score in each row

MOST_TRIED = 1000
FEWEST_ROWS = 10  # that show what is usual
MOST_VALUES = 20_000_000  # characters or features, in all the changed copies of a row
# In a script without spaces, each character is a word.
LETTER, UNSPACED = r"[\pL\pM\pN]", "".join(f"{chr(low)}-{chr(high - 1)}" for low, high in UNSPACED_SCRIPTS)
WORD = regex.compile(f"([{LETTER}--[{UNSPACED}]]+|{LETTER})", regex.VERSION1)


def words(row: Inputs, text: str, score: Score) -> list[Reason]:
    """Each word is taken out wherever it occurs."""
    pieces = WORD.split(text)  # every second one is a word
    keyed = [(piece, normalise(piece) if at % 2 else "") for at, piece in enumerate(pieces)]
    tried = _affordable(list(dict.fromkeys(key for _, key in keyed if key)), len(text), "first words")
    texts = ["".join("." if key == word else piece for piece, key in keyed) for word in tried]
    falls = _falls(row, score, len(tried), text=texts)
    return [Reason("word", word, fall) for word, fall in zip(tried, falls, strict=True)]


def features(row: Inputs, everyones: Any, score: Score) -> list[Reason]:
    """A sparse feature is set to 0, and a dense one to its mean over the file."""
    values, is_sparse = sparse.csr_array(row.features).toarray()[0], sparse.issparse(everyones)
    usual, oddness = np.zeros_like(values), np.abs(values)
    if not is_sparse:
        sample = np.ma.masked_invalid(everyones[:: 1 + len(everyones) // 10_000])
        usual = sample.mean(axis=0).filled(np.nan).astype(np.float32)
        oddness = (np.abs(values - usual) / sample.std(axis=0)).filled(0)
        if len(everyones) < FEWEST_ROWS:
            log.warning("the usual features are the means of only %s", counted(len(everyones), "row"))
    oddest = np.argsort(-oddness, kind="stable")[: np.count_nonzero(oddness > 0)]
    tried = _affordable(oddest.tolist(), len(values), "most unusual features")
    changed = np.tile(values, (len(tried), 1))
    changed[np.arange(len(tried)), tried] = usual[tried]
    falls = _falls(row, score, len(tried), features=sparse.csr_array(changed) if is_sparse else changed)
    names = row.columns.feature_names or [f"column {number}" for number in range(1, len(values) + 1)]
    return [
        Reason("feature", names[column], fall, {"value": values[column], "usual": usual[column]})
        for column, fall in zip(tried, falls, strict=True)
    ]


def regions(size: tuple[int, int], falls: NDArray) -> list[Reason]:
    """Name the cells of a grid over an image by their pixels, as LEFT,TOP,WIDTH,HEIGHT."""
    xs, ys = (np.arange(len(falls) + 1) * length // len(falls) for length in size)
    found = []
    for (y, x), fall in np.ndenumerate(falls):
        box = f"{xs[x]},{ys[y]},{xs[x + 1] - xs[x]},{ys[y + 1] - ys[y]}"
        found.append(Reason("region", box, float(fall), {"row": y + 1, "column": x + 1}))
    return found


def _affordable(changes: list, row_size: int, what: str) -> list:
    if len(changes) > (most := max(min(MOST_TRIED, MOST_VALUES // max(row_size, 1)), 1)):
        log.info("trying only the %s %s, of %s", f"{most:,}", what, f"{len(changes):,}")
    return changes[:most]


def _falls(row: Inputs, score: Score, count: int, **changed: Any) -> list[float]:
    """The changed copies have ids of their own, so that no model takes one for a row that it knows."""
    ids = [f"{row.ids[0]}, changed {number}" for number in range(count)]
    copies = replace(row[np.zeros(count, np.intp)], ids=ids, named=True, **changed)
    return (score(row)[0] - score(copies)).tolist()
