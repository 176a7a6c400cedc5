"""Step 1: a file, a pipe, a folder or a data frame, opened so that it can be read as bytes or as text."""

import bz2
import gzip
import io
import json
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Literal, Protocol, TextIO

from hmlc_cli.errors import HmlcError, UsageError
from hmlc_cli.files import open_seekable, spooled
from hmlc_cli.limits import LINE_BYTES
from hmlc_cli.resources import require_memory

Kind = Literal["text", "hdf5", "npy", "npz", "mat", "xlsx", "parquet", "binary", "folder", "frame"]

_START_CHARACTERS = 1 << 17
_COPIES_WHEN_PARSED = 4  # a document, its decoded text and what a parser makes of that
_DECOMPRESSORS: dict[tuple[bytes, ...], Callable[..., Any]] = {
    (b"\x1f\x8b\x08",): gzip.open,
    tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)): bz2.open,
    (b"\xfd7zXZ\x00",): lzma.open,
}
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_PICKLED = "is pickled, and unpickling can run any code; save the array with numpy.save or as CSV"
_NOT_READ = {
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): _PICKLED,
    (b"\xd0\xcf\x11\xe0",): "is an old or password-protected Excel file; save it as .xlsx or CSV",
    (b"ARROW1",): "is an Arrow or Feather file, which hmlc does not read; save it as Parquet",
    (b"\x28\xb5\x2f\xfd",): "is compressed with zstd; pipe it through `zstd -dc`",
    _ZIP: "is a zip archive but not .xlsx or .npz; unpack it, or save it as CSV",
}
_encodings: ContextVar[Mapping[str, str]] = ContextVar("encodings")  # by file name; "" is any file


class Frame(Protocol):
    """A data frame of pandas, Polars or Arrow."""

    @property
    def columns(self) -> Any: ...


@dataclass
class Source:
    """An input that can be read more than once. `part` is what followed the colon in ``file.h5:/scores``."""

    name: str  # for messages
    path: Path
    part: str | None = None
    frame: Any = field(default=None, repr=False)
    _spools: list[IO[bytes]] = field(default_factory=list, repr=False)  # deleted with this object

    @property
    def suffix(self) -> str:
        """The extension in lower case, without that of the compression."""
        suffixes = [s.lower() for s in self.path.suffixes if s.lower() not in (".gz", ".bz2", ".xz")]
        return suffixes[-1] if suffixes else ""

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The bytes, decompressed."""
        try:
            with (self._decompressor or open)(self.path, "rb") as stream:
                yield stream
        except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
            if getattr(error, "strerror", None):
                raise HmlcError(f"{self.name}: {getattr(error, 'strerror', '')}") from error
            raise self.damaged(error) from error

    @cached_property
    def plain_path(self) -> Path:
        """A path to the decompressed bytes, for libraries that seek."""
        if self._decompressor is None:
            return self.path
        with self.open() as stream:
            self._spools.append(spooled(stream, self.name, named=True))
        return Path(self._spools[-1].name)

    @cached_property
    def head(self) -> bytes:
        """The first bytes, by which a binary format is recognised. A folder or a frame has none."""
        if self.frame is not None or self.path.is_dir():
            return b""
        with self.open() as stream:
            return stream.read(5000)

    @cached_property
    def start(self) -> str:
        """The first text, by which a text format is recognised. Any other kind of input has none."""
        if self.kind != "text":
            return ""
        with open_text(self) as stream:
            return stream.read(_START_CHARACTERS)

    @cached_property
    def first_lines(self) -> list[str]:
        """The first ten lines of `start` that are neither blank nor comments, stripped."""
        lines = map(str.strip, self.start.split("\n"))
        return [line for line in lines if line and not line.startswith(("#", "%", "// ", "```"))][:10]

    @cached_property
    def kind(self) -> Kind:
        """What holds the data, told from the content."""
        head = self.head
        if self.frame is not None:
            return "frame"
        if self.path.is_dir():
            return "folder"
        if any(head.startswith(b"\x89HDF\r\n\x1a\n", offset) for offset in (0, 512, 1024, 2048, 4096)):
            return "hdf5"
        if head.startswith(b"\x93NUMPY"):
            return "npy"
        if head.startswith(b"PAR1") and b"\x15" in head[4:6]:  # then a Thrift field, unlike the gene PAR1
            return "parquet"
        is_version_4 = self.suffix == ".mat" and b"\0" in head[:20]  # which has no signature
        if is_version_4 or (head[126:128] in (b"IM", b"MI") and b"\0" in head[124:126]):
            return "mat"
        if head.startswith(_ZIP):
            return self._zip_kind()
        is_known_binary = any(map(head.startswith, _NOT_READ))
        return "binary" if is_known_binary or "\0" in head.decode(self.encoding, "replace") else "text"

    @property
    def encoding(self) -> str:
        """That of a byte order mark, else that of --encoding, else the Unicode one that the bytes have."""
        found, stated = json.detect_encoding(self.head), _encodings.get({})
        if found in ("utf-8-sig", "utf-16", "utf-32"):
            return found
        return stated.get(os.path.abspath(self.name), stated.get("", found))

    def key(self, part: str) -> str:
        """A name for part of the input that is the same by whatever path it was reached."""
        if self.frame is not None:
            return f"{id(self.frame)}:{part}"
        status = self.path.stat()
        return f"{status.st_dev}:{status.st_ino}:{part}"

    def damaged(self, cause: object) -> HmlcError:
        """The error for a file that its own library cannot read."""
        reason = str(cause).strip().partition("\n")[0]
        return HmlcError(f"{self.name} is damaged or cut short ({reason}); copy or write it again")

    @cached_property
    def _decompressor(self) -> Callable[..., Any] | None:
        with open(self.path, "rb") as stream:
            head = stream.read(10)
        return next((opener for magic, opener in _DECOMPRESSORS.items() if head.startswith(magic)), None)

    def _zip_kind(self) -> Kind:
        try:
            with zipfile.ZipFile(self.plain_path) as archive:
                members = archive.namelist()
        except zipfile.BadZipFile as error:
            raise self.damaged(error) from error
        if any(member.endswith(".pkl") for member in members):
            raise HmlcError(f"{self.name} {_PICKLED}")
        if "xl/workbook.xml" in members:
            return "xlsx"
        return "npz" if any(member.endswith(".npy") for member in members) else "binary"


Spec = str | os.PathLike[str] | Source


def open_source(spec: Spec | Frame) -> Source:
    """Resolve a path, ``path:part`` or ``-``. A pipe is copied to $TMPDIR, so open it once and pass it on."""
    if isinstance(spec, Source):
        return spec
    if not isinstance(spec, str | os.PathLike):
        return Source("the data frame", Path(), frame=spec)
    name = os.fspath(spec)
    if os.path.isdir(name):
        return Source(name, Path(name))
    path, part = _split_part(name)
    stream = open_seekable(path, named=True)
    if stream.name == path:
        stream.close()
        return Source(name, Path(path), part)
    return Source("stdin" if path == "-" else name, Path(stream.name), part, _spools=[stream])


def _split_part(name: str) -> tuple[str, str | None]:
    path = name
    while not os.path.exists(path) and path != "-" and ":" in path:
        path = path.rpartition(":")[0]
    if path == "-" or os.path.exists(path):
        return path, name[len(path) + 1 :] or None
    return name, None


@contextmanager
def encodings(stated: Sequence[str] | str | None) -> Iterator[None]:
    """Within this, text without a byte order mark is read as --encoding says: ``NAME`` or ``FILE=NAME``."""
    by_file: dict[str, str] = {}
    for item in [stated] if isinstance(stated, str) else stated or ():
        file, _, name = item.rpartition("=")
        try:
            "".encode(name)
        except LookupError:
            raise UsageError(f"--encoding: {name!r} is no known encoding; try cp1251 or shift_jis") from None
        if file not in ("", "-") and not os.path.exists(file):
            raise UsageError(f"--encoding {item}: there is no file {file}")
        if by_file.setdefault(file and os.path.abspath("stdin" if file == "-" else file), name) != name:
            raise UsageError("--encoding is given twice; name each file, as in --encoding labels.csv=cp1251")
    token = _encodings.set(by_file or _encodings.get({}))
    try:
        yield
    finally:
        _encodings.reset(token)


@contextmanager
def open_text(spec: Spec, long_lines: bool = False) -> Iterator[TextIO]:
    """Strictly decoded text, whose lines end in ``\\n``. With `long_lines`, only memory limits a line."""
    source = open_source(spec)
    if source.kind != "text":
        raise HmlcError(f"{source.name} {_why_not_text(source)}")
    if source.part:
        raise HmlcError(f"{source.name}: a text file has no parts; drop ':{source.part}'")
    with source.open() as stream:
        try:
            yield io.TextIOWrapper(_Bounded(stream, source.name, long_lines), source.encoding)  # type: ignore[type-var]
        except UnicodeDecodeError as error:
            if error.reason == "truncated data":
                raise source.damaged("its last character is incomplete") from error
            near = error.object[max(0, error.start - 12) : error.end + 12].decode("ascii", "backslashreplace")
            raise HmlcError(
                f"{source.name} is not {source.encoding.removesuffix('-sig').upper()} text, near "
                f"'{' '.join(near.split())}'; save it as UTF-8, or name its encoding, as in "
                "--encoding cp1252 (Western European) or, for one file, --encoding FILE=cp1251 (Cyrillic)"
            ) from error


def read_text(spec: Spec, long_lines: bool = False) -> str:
    """The whole of a text file, as `open_text` decodes it."""
    with open_text(spec, long_lines) as stream:
        return stream.read()


def _why_not_text(source: Source) -> str:
    if source.kind == "folder":
        return "is a folder; name a file, or a folder of Parquet files or of Annif's documents"
    if source.kind != "binary":
        return f"is a binary ({source.kind}) file, but text is needed here"
    unknown = "is neither text nor a binary format that hmlc reads; save it as CSV, or pass --encoding"
    return next((why for magic, why in _NOT_READ.items() if source.head.startswith(magic)), unknown)


class _Bounded(io.BufferedIOBase):
    """Bytes that are refused as soon as a line is too long, or what is read at once too large to parse."""

    def __init__(self, stream: IO[bytes], name: str, long_lines: bool) -> None:
        self._stream, self._name, self._long_lines = stream, name, long_lines
        self._line_bytes = 0

    def readable(self) -> bool:
        return True

    def read1(self, size: int = -1) -> bytes:
        block = self._stream.read(size)
        end = block.rfind(b"\n") + 1 or block.rfind(b"\r") + 1
        before, self._line_bytes = self._line_bytes, len(block) - end + (0 if end else self._line_bytes)
        if self._line_bytes > LINE_BYTES and not self._long_lines:
            raise HmlcError(f"{self._name} has a line of over {LINE_BYTES >> 20} MiB, which is the limit")
        if self._line_bytes >> 22 > before >> 22:
            require_memory(_COPIES_WHEN_PARSED * self._line_bytes, f"A line of {self._name}")
        return block

    def read(self, size: int | None = -1) -> bytes:
        blocks = []
        while block := self.read1(1 << 22):
            blocks.append(block)
            require_memory(_COPIES_WHEN_PARSED * len(blocks) << 22, self._name)
        return b"".join(blocks)
