"""Pick words out of a GloVe or word2vec file, text or binary, without holding the rest in memory."""

from __future__ import annotations

from collections.abc import Iterator, Set
from itertools import takewhile
from typing import IO

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.opening import open_source, open_text

_FORMS = "a GloVe or word2vec file has a word and its numbers on each line"


def read_word_vectors(path: str, words: Set[str]) -> dict[str, NDArray[np.float32]]:
    """The vector of each of `words` that the file has. It may be compressed."""
    source = open_source(path)
    with source.open() as stream:
        header = stream.readline(100).split()
        if len(header) == 2 and all(part.isdigit() for part in header):
            start, sample = stream.tell(), stream.read(4096)
            if any(byte < 9 or 13 < byte < 32 for byte in sample):
                stream.seek(start)
                entries = _binary_entries(stream, int(header[0]), int(header[1]), source.name)
                return {word: vector for word, vector in entries if word in words}
    with open_text(source) as text:
        return _read_text(text, words, source.name)


def _binary_entries(stream: IO[bytes], count: int, width: int, name: str) -> Iterator[tuple[str, NDArray]]:
    for number in range(1, count + 1):
        word = b"".join(takewhile(b" ".__ne__, iter(lambda: stream.read(1), b"")))
        values = stream.read(4 * width)
        if len(values) < 4 * width:
            raise HmlcError(f"{name} ends within word {number:,} of {count:,}; download it again")
        yield word.strip().decode(errors="replace"), np.frombuffer(values, "<f4")


def _read_text(text: IO[str], words: Set[str], name: str) -> dict[str, NDArray[np.float32]]:
    table: dict[str, NDArray[np.float32]] = {}
    width = 0  # as the header says, or else the first line shows
    for number, line in enumerate(text, 1):
        if not line.strip() or line.startswith("# ") or (width and line.split(maxsplit=1)[0] not in words):
            continue
        word, *fields = line.split()
        if not width and len(fields) == 1 and (word + fields[0]).isdecimal():
            width = int(fields[0])
            continue
        width = width or len(fields)
        if len(fields) > width:  # an entry of several words, as GloVe 840B has
            continue
        try:
            table.setdefault(word, np.asarray_chkfinite(fields, np.float32).reshape(width or 1))
        except ValueError:
            raise HmlcError(
                f"{name}, line {number}: {word!r} is not followed by a word vector; {_FORMS}"
            ) from None
    return {word: vector for word, vector in table.items() if word in words}
