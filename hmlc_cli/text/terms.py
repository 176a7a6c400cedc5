"""Cutting text in any language into terms: words, pairs of words, stems and runs of characters.

Every term is a span of the cleaned text, and is known by a hash of its characters.
"""

import unicodedata
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.compiled import kernel

Spans = tuple[NDArray[np.intp], NDArray[np.intp]]

GAP, LETTER, UNSPACED, INVISIBLE = range(4)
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
    kinds[:0x20000][categories == "Cf"] = INVISIBLE  # such as a soft hyphen
    kinds[[0x200B, -1]] = GAP  # the zero-width space
    for first, last in UNSPACED_SCRIPTS:
        kinds[first:last][kinds[first:last] == LETTER] = UNSPACED
    return kinds


@kernel
def _clean(codes: NDArray, sizes: NDArray, table: NDArray, kinds: NDArray, owners: NDArray) -> np.uint64:
    """Drop invisible characters and all gaps but the first in a row, in place. Returns how many are left."""
    at, count, previous = np.uint64(0), np.uint64(0), LETTER
    for text in range(len(sizes)):
        for _ in range(sizes[text]):
            kind = table[min(codes[at], np.uint32(len(table) - 1))]
            codes[count], kinds[count], owners[count] = SPACE if kind == GAP else codes[at], kind, text - 1
            at += np.uint64(1)
            if kind != INVISIBLE:
                count += np.uint64((kind != GAP) | (previous != GAP))
                previous = kind
    return count


@kernel
def _hash(codes: NDArray, starts: NDArray, ends: NDArray, hashes: NDArray) -> None:
    for span in range(len(hashes)):
        mixed = BASE
        for at in range(starts[span], ends[span]):
            mixed = (mixed ^ mixed >> np.uint64(29) ^ np.uint64(codes[np.uint64(at)])) * BASE
        hashes[span] = mixed


class Passage:
    """Some texts end to end, in lower case, with one gap between words and around each text."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.size = len(texts)
        folded = [unicodedata.normalize("NFKC", text).casefold() for text in texts]
        codes = np.frombuffer(" ".join(["", *folded, ""]).encode("utf-32-le", "replace"), "<u4").astype("u4")
        kinds, owners = np.empty(len(codes), np.uint8), np.empty(len(codes), np.int32)
        sizes = np.array([0, *map(len, folded)]) + 1
        count = _clean(codes, sizes, _kinds(), kinds, owners)
        self.codes, self.kinds, self.owners = codes[:count], kinds[:count], owners[:count]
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
