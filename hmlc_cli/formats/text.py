"""Text as people save it: any common encoding and line ending, compressed or not."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from hmlc_cli.errors import HmlcError
from hmlc_cli.formats.source import Source, Spec, open_source

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    # Deciding byte by byte needs no second pass over a large file whose first accent comes late.
    assert isinstance(error, UnicodeDecodeError)
    raw = bytes(error.object[error.start : error.end])
    return raw.decode("cp1252", errors="replace"), error.end


codecs.register_error("hmlc-windows-1252", _as_windows_1252)


@contextmanager
def open_text(spec: Spec) -> Iterator[TextIO]:
    """Open UTF-8, UTF-16, UTF-32 or Windows-1252 text. Every line ends in ``\\n``, and no BOM is left."""
    source = open_source(spec)
    encoding = _encoding(source)
    errors = "hmlc-windows-1252" if encoding == "utf-8-sig" else "strict"
    with source.open() as stream:
        try:
            yield io.TextIOWrapper(stream, encoding=encoding, errors=errors)
        except UnicodeDecodeError as error:
            raise source.damaged(f"not valid {encoding.upper()}") from error


def read_text(spec: Spec) -> str:
    """The whole of a text file, as `open_text` decodes it."""
    with open_text(spec) as stream:
        return stream.read()


def _encoding(source: Source) -> str:
    if source.kind != "text":
        raise HmlcError(f"{source.name} is a binary ({source.kind}) file, but text is needed here")
    if source.part:
        raise HmlcError(f"{source.name}: a text file has no parts; drop ':{source.part}'")
    with source.open() as stream:
        head = stream.read(4096)
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    if b"\0" not in head:
        return "utf-8-sig"
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 and min(even, odd) < len(head) / 50:
        return "utf-16-le" if odd > even else "utf-16-be"
    raise HmlcError(
        f"{source.name} is neither text nor a binary format that hmlc reads; save it as CSV or .npy"
    )
