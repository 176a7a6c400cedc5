"""Pick words out of a GloVe or word2vec file, text or binary, without holding the rest in memory."""

from __future__ import annotations

from collections.abc import Iterator, Set
from itertools import chain, takewhile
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
    lines = ((number, line) for number, line in enumerate(text, 1) if line.strip() and line[:2] != "# ")
    first = next(lines, (1, ""))
    fields = first[1].split()
    has_header = len(fields) == 2 and all(field.isdecimal() for field in fields)
    width = int(fields[1]) if has_header else len(fields) - 1
    if width < 1 or not (has_header or _numbers(fields[1:]) is not None):
        raise HmlcError(f"{name}, line {first[0]}: not a word vector; {_FORMS}")
    table = {}
    for number, line in lines if has_header else chain([first], lines):
        word = line.split(maxsplit=1)[0]
        if word not in words or word in table:
            continue
        fields = line.split()[1:]
        vector = _numbers(fields)
        if vector is None and len(fields) > width:  # an entry of several words, as GloVe 840B has
            continue
        if vector is None or len(vector) != width:
            raise HmlcError(f"{name}, line {number}: {word!r} is not followed by {width} numbers; {_FORMS}")
        table[word] = vector
    return table


def _numbers(fields: list[str]) -> NDArray[np.float32] | None:
    try:
        vector = np.array(fields, dtype=np.float32)
    except ValueError:
        return None
    return vector if np.isfinite(vector).all() else None
