"""Cutting text in any language into terms: words, pairs of words, stems, runs of characters and signs.

Every term is a span of the cleaned text, and is known by a hash of its characters.
"""

import unicodedata
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.compiled import kernel
from hmlc_cli.text.normalise import VARIANTS, normalise

Spans = tuple[NDArray[np.intp], NDArray[np.intp]]

GAP, LETTER, UNSPACED, INVISIBLE, SIGN = range(5)
# Thai and Lao, Myanmar, Khmer, kana, ideographs, and Hangul, whose words run on into their particles.
UNSPACED_SCRIPTS = [
    (0x0E00, 0x0F00),
    (0x1000, 0x10A0),
    (0x1780, 0x1800),
    (0x3040, 0xA000),
    (0xAC00, 0xD7B0),
    (0x20000, 0x32400),
]
SPACE = np.uint32(ord(" "))
BASE = np.uint64(0x9E3779B97F4A7C15)  # of the hashes, which model files hold


@cache
def _kinds() -> NDArray[np.uint8]:
    """The kind of each code point. The last stands for all beyond it."""
    categories = np.array([unicodedata.category(chr(code)) for code in range(0x20000)])
    kinds = np.full(UNSPACED_SCRIPTS[-1][1] + 1, LETTER, np.uint8)
    kinds[:0x20000][~np.isin(categories.astype("U1"), ["L", "M", "N"])] = GAP
    kinds[:0x20000][np.isin(categories.astype("U1"), ["P", "S"])] = SIGN
    kinds[:0x20000][categories == "Cf"] = INVISIBLE  # such as a soft hyphen
    kinds[[0x200B, -1]] = GAP  # the zero-width space
    for first, last in UNSPACED_SCRIPTS:
        kinds[first:last][kinds[first:last] == LETTER] = UNSPACED
    return kinds


@kernel
def _clean(
    raw: NDArray, sizes: NDArray, table: NDArray, codes: NDArray, kinds: NDArray, owners: NDArray
) -> tuple:
    """Drop invisible characters and all gaps but the first in a row.

    A sign is a gap, and is copied to the end. Returns where the characters end and where the signs start.
    """
    at, count, signs, previous = np.uint64(0), np.uint64(0), len(codes), LETTER
    for text in range(len(sizes)):
        for _ in range(sizes[text]):
            kind = table[min(raw[at], np.uint32(len(table) - 1))]
            if kind == SIGN:
                kind, signs = GAP, signs - 1
                codes[signs], owners[signs] = raw[at], text - 1
            codes[count], kinds[count], owners[count] = SPACE if kind == GAP else raw[at], kind, text - 1
            at += np.uint64(1)
            if kind != INVISIBLE:
                count += np.uint64((kind != GAP) | (previous != GAP))
                previous = kind
    return count, signs


@kernel
def _hash(codes: NDArray, starts: NDArray, ends: NDArray, hashes: NDArray) -> None:
    for span in range(len(hashes)):
        mixed = BASE
        for at in range(starts[span], ends[span]):
            mixed = (mixed ^ mixed >> np.uint64(29) ^ np.uint64(codes[np.uint64(at)])) * BASE
        hashes[span] = mixed


class Passage:
    """Some texts end to end, in lower case, with one gap between words and around each text."""

    def __init__(self, texts: Sequence[str], variants: str = VARIANTS) -> None:
        self.size = len(texts)
        folded = [normalise(text, variants) for text in texts]
        raw = np.frombuffer(" ".join(["", *folded, ""]).encode("utf-32-le", "replace"), "<u4")
        self.codes, self.owners = np.empty(2 * len(raw), np.uint32), np.empty(2 * len(raw), np.int32)
        kinds, sizes = np.empty(len(raw), np.uint8), np.array([0, *map(len, folded)]) + 1
        count, self.first_sign = _clean(raw, sizes, _kinds(), self.codes, kinds, self.owners)
        self.kinds = kinds[:count]
        joined = (self.kinds[1:] == LETTER) & (self.kinds[:-1] == LETTER)
        self.starts = np.flatnonzero((self.kinds[1:] != GAP) & ~joined) + 1
        self.ends = np.flatnonzero((self.kinds[:-1] != GAP) & ~joined) + 1

    def hashes(self, spans: Spans) -> tuple[NDArray[np.uint64], NDArray[np.int32]]:
        """Each span's hash, whose high bits are the well-mixed ones, and the text that it is from."""
        starts, ends = spans
        hashes = np.empty(len(starts), np.uint64)
        _hash(self.codes, starts, ends, hashes)
        return hashes, self.owners[starts + (ends - starts > 1)]

    def words(self) -> Spans:
        """Words. In a script without spaces, each character and each two in a row."""
        twos = np.flatnonzero((self.kinds[1:] == UNSPACED) & (self.kinds[:-1] == UNSPACED))
        return np.concatenate([self.starts, twos]), np.concatenate([self.ends, twos + 2])

    def pairs(self) -> Spans:
        """Each two words in a row."""
        together = self.owners[self.starts[1:]] == self.owners[self.starts[:-1]]
        return self.starts[:-1][together], self.ends[1:][together]

    def signs(self) -> Spans:
        """Each mark of punctuation, symbol or emoji."""
        starts = np.arange(self.first_sign, len(self.codes))
        return starts, starts + 1

    def stems(self, size: int) -> Spans:
        """The first `size` characters of each word that has as many, which its inflections share."""
        starts = self.starts[self.ends - self.starts >= size]
        return starts - 1, starts + size

    def runs(self, size: int, shortest_word: int = 0) -> Spans:
        """Every `size` characters in a row of a word and the gaps beside it, which its compounds share."""
        chosen = self.ends - self.starts >= max(shortest_word, size - 2)
        counts = (self.ends - self.starts)[chosen] + 3 - size
        starts = np.repeat(self.starts[chosen] - 1 - (np.cumsum(counts) - counts), counts)
        starts += np.arange(len(starts))
        return starts, starts + size
