"""Checksums for the one part of an HDF5 file that has none: the *global heaps*, which hold its strings.

HDF5 reads a changed letter there without complaint, and never returns from a zeroed block. So the heaps are
noted as they are written, and checked before HDF5 sees them. Other programs may edit the file. An edit adds
or removes a string and damage does not, which tells the two apart.
"""

import io
import struct
import zlib
from typing import Any, BinaryIO

ATTRIBUTE = "heap_checksums"  # of the root: a line for each heap, as `describe` gives it
_START = b"GCOL\x01\0\0\0"
_HEADER = struct.Struct("<H6xQ")  # of a string in a heap: its number and its length. Number 0 is free space.


def is_heap(content: Any) -> bool:
    return content[: len(_START)] == _START


def describe(position: int, heap: Any) -> tuple[int, ...]:
    """Where a heap lies, its checksum, and its `_outline`."""
    return position, zlib.crc32(heap), *_outline(heap)


def _outline(heap: Any) -> tuple[int, int]:
    """The number of a heap's last string, and where that ends."""
    at, last = _HEADER.size, 0
    while at + _HEADER.size <= len(heap):
        number, length = _HEADER.unpack_from(heap, at)
        if number == 0:
            if at + length != len(heap):
                raise OSError("its strings are out of place")
            break
        at, last = at + _HEADER.size + -(-length // 8) * 8, number
    if at > len(heap):
        raise OSError("its strings are out of place")
    return last, at


class CheckedStream(io.RawIOBase):
    """A file for HDF5 to read, which raises `OSError` in place of giving it a damaged heap."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.expected: dict[int, tuple[int, ...]] = {}  # by position

    def seek(self, offset: int, whence: int = 0) -> int:
        return self.file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        position, view = self.file.tell(), memoryview(buffer).cast("B")
        count = self.file.readinto(view)  # type: ignore[attr-defined]
        if is_heap(view):
            self._check(position, int.from_bytes(view[8:16], "little"))
            self.file.seek(position + count)
        elif position in self.expected and view[:4] == _START[:4]:
            raise OSError("its strings fail their checksum")
        return count

    def _check(self, position: int, size: int) -> None:
        if position + size > self.file.seek(0, io.SEEK_END):
            raise OSError("its strings are cut short")
        self.file.seek(position)
        heap, expected = self.file.read(size), self.expected.get(position, ())
        if expected[:2] != (position, zlib.crc32(heap)) and _outline(heap) == expected[2:]:
            raise OSError("its strings fail their checksum")
