"""What a word, a feature or a region of an image is worth: how far any model's score falls without it."""

import logging
import unicodedata
from collections.abc import Callable
from dataclasses import replace
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hmlc_cli.curation.explaining.reasons import Reason
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.text.normalise import normalise
from hmlc_cli.text.terms import UNSPACED_SCRIPTS

log = logging.getLogger(__name__)

Score = Callable[[Inputs], NDArray]  # one class's score in each row

MOST_TRIED = 1000
MOST_CHARACTERS = MOST_CELLS = 20_000_000  # in all the changed copies of a row


def words(row: Inputs, score: Score) -> list[Reason]:
    """Each word is taken out wherever it occurs."""
    assert row.text is not None
    pieces = _pieces(row.text[0])
    keys = [normalise(piece) if _is_letter(piece[0]) else None for piece in pieces]
    tried = [key for key in dict.fromkeys(keys) if key is not None]
    if len(tried) > (most := max(min(MOST_TRIED, MOST_CHARACTERS // max(len(row.text[0]), 1)), 1)):
        log.info("trying only the first %s of the text's %s words", f"{most:,}", f"{len(tried):,}")
        tried = tried[:most]
    if not tried:
        return []
    texts = [
        "".join("." if key == word else p for p, key in zip(pieces, keys, strict=True)) for word in tried
    ]
    falls = score(row)[0] - score(replace(_copies(row, len(texts)), text=texts))
    return [Reason("word", word, fall) for word, fall in zip(tried, falls.tolist(), strict=True)]


def features(row: Inputs, whole: Inputs, score: Score) -> list[Reason]:
    """A sparse feature is set to 0, and a dense one to its mean over the `whole` file."""
    assert row.features is not None and whole.features is not None
    if is_sparse := sparse.issparse(row.features):
        values = sparse.csr_array(row.features).toarray()[0]
        usual, oddness = np.zeros_like(values), np.abs(values)
    else:
        values, sample = row.features[0], np.ma.masked_invalid(whole.features[:: 1 + len(whole) // 10_000])
        usual = sample.mean(axis=0).filled(np.nan).astype(np.float32)
        oddness = (np.abs(values - usual) / sample.std(axis=0)).filled(0)
    tried = np.flatnonzero(oddness > 0)
    if len(tried) > (most := max(min(MOST_TRIED, MOST_CELLS // len(values)), 1)):
        log.info("trying only the %s most unusual of the row's %s features", f"{most:,}", f"{len(tried):,}")
        tried = tried[np.argsort(-oddness[tried], kind="stable")[:most]]
    if not len(tried):
        return []
    changed = np.tile(values, (len(tried), 1))
    changed[np.arange(len(tried)), tried] = usual[tried]
    copies = replace(_copies(row, len(tried)), features=sparse.csr_array(changed) if is_sparse else changed)
    names = row.columns.feature_names or [f"column {number}" for number in range(1, len(values) + 1)]
    return [
        Reason("feature", names[column], fall, {"value": values[column], "usual": usual[column]})
        for column, fall in zip(tried.tolist(), (score(row)[0] - score(copies)).tolist(), strict=True)
    ]


def regions(row: Inputs, falls: NDArray) -> list[Reason]:
    """Name the cells of a grid over the row's image by their pixels, as LEFT,TOP,WIDTH,HEIGHT."""
    assert row.images is not None
    width, height = row.images.preview(int(row.rows[0])).size
    ys, xs = (np.arange(len(falls) + 1) * length // len(falls) for length in (height, width))
    return [
        Reason(
            "region",
            f"{xs[x]},{ys[y]},{xs[x + 1] - xs[x]},{ys[y + 1] - ys[y]}",
            float(fall),
            {"row": y + 1, "column": x + 1},
        )
        for (y, x), fall in np.ndenumerate(falls)
    ]


def _copies(row: Inputs, count: int) -> Inputs:
    """Under ids of their own, so that no model takes one for a row that it knows."""
    return replace(
        row,
        rows=np.repeat(row.rows, count),
        text=row.text and row.text * count,
        ids=[f"{row.ids[0]}, changed {number}" for number in range(count)],
        features=None if row.features is None else row.features[np.zeros(count, np.intp)],
        named=True,
    )


def _is_letter(character: str) -> bool:
    return unicodedata.category(character)[0] in "LMN"


def _pieces(text: str) -> list[str]:
    """The words, and what lies between them. In a script without spaces, each character is a word."""

    def group(place: tuple[int, str]) -> int:
        at, character = place
        code = ord(character)
        alone = code >= UNSPACED_SCRIPTS[0][0] and any(low <= code < high for low, high in UNSPACED_SCRIPTS)
        return at + 2 if alone else _is_letter(character)

    return ["".join(character for _, character in run) for _, run in groupby(enumerate(text), group)]
