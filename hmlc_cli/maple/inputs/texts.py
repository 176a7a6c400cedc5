"""Texts as token numbers, in batches that need little padding."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hmlc_cli.maple.pretrained.text_backbone import CHARACTERS_PER_TOKEN, PADDING, TextSpec

_TEXTS_AT_ONCE = 4096


class Texts:
    """The first `length` tokens of some rows' texts, with the prefix that the encoder asks for."""

    def __init__(self, texts: Sequence[str], rows: Sequence[int], spec: TextSpec, length: int) -> None:
        from tokenizers import Tokenizer

        tokenizer, length = Tokenizer.from_str(spec.tokenizer), min(length, spec.longest)
        tokenizer.no_padding()
        tokenizer.enable_truncation(length)
        self.tokens: dict[int, NDArray[np.int32]] = {}
        for start in range(0, len(rows), _TEXTS_AT_ONCE):
            part = rows[start : start + _TEXTS_AT_ONCE]
            cut = [spec.prefix + texts[row][: CHARACTERS_PER_TOKEN * length] for row in part]
            for row, found in zip(part, tokenizer.encode_batch_fast(cut), strict=True):
                self.tokens[row] = np.array(found.ids or [0], np.int32)

    def by_length(self, rows: NDArray) -> NDArray[np.intp]:
        """The positions that sort these rows, shortest first."""
        return np.argsort([len(self.tokens[row]) for row in rows.tolist()], kind="stable")

    def load(self, batches: Iterable[Sequence[int]]) -> Generator[Tensor, None, None]:
        """For each batch, its rows x its longest row's tokens."""
        for rows in batches:
            found = [self.tokens[row] for row in rows]
            batch = np.full((len(found), max(map(len, found))), PADDING, np.int64)
            for line, tokens in zip(batch, found, strict=True):
                line[: len(tokens)] = tokens
            yield torch.from_numpy(batch)
