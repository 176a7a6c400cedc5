"""Writing HDF5 in which everything has a checksum, and a full disk is an ordinary error."""

from __future__ import annotations

import io
import math
import os
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from typing import Any, BinaryIO

import h5py
import numpy as np

from hmlc_cli.data import string_heaps
from hmlc_cli.errors import HmlcError

LAYOUT = ("v110", "v110")  # the first in which all of HDF5's own bookkeeping has checksums
CHUNK_BYTES = 1 << 17
SLAB_CHUNKS = 128  # are written at a time


@dataclass
class Entry:
    """Something to write: an array, a string, a list of strings, a CSR matrix or (None) a group."""

    value: Any
    attrs: dict[str, Any]


def write_hdf5(
    file: BinaryIO,
    root_attrs: Mapping[str, Any],
    entries: Mapping[str, Entry],
    source: h5py.File | None,
    dropped: Set[str],
    source_name: str,
) -> None:
    """Write `entries`, and all of `source` but the `dropped` paths. `root_attrs` go over its attributes."""
    output = _Output(file)
    try:
        with h5py.File(output, "w", libver=LAYOUT) as target:
            if source is not None:
                try:
                    _Copier(dropped, output.check).copy_group(source, target, "")
                except (OSError, KeyError, RuntimeError, ValueError) as error:
                    raise HmlcError(f"{source_name} is damaged ({error}); make it again") from None
            _write_attrs(target, root_attrs)
            for path in sorted(entries):
                _write_entry(target, path, entries[path], output.check)
            target.flush()
            target.attrs[string_heaps.ATTRIBUTE] = np.array(sorted(output.heaps.values()), np.uint64)
    finally:
        output.check()


def _write_entry(target: h5py.File, path: str, entry: Entry, check: Callable[[], None]) -> None:
    value = entry.value
    if value is None:
        node = target.require_group(path)
    elif hasattr(value, "indptr"):
        node = target.create_group(path)
        for part in ("indptr", "indices", "data"):
            _write_array(node, part, getattr(value, part), check)
        node.attrs["shape"] = value.shape
    elif isinstance(value, str | list):
        try:
            node = _write_array(target, path, np.array(value, dtype=h5py.string_dtype()), check)
        except ValueError as error:
            raise HmlcError(f"/{path} cannot be stored: a name is not valid text ({error})") from None
    else:
        node = _write_array(target, path, np.asarray(value), check)
    _write_attrs(node, entry.attrs)


def _write_array(group: h5py.Group, name: str, values: Any, check: Callable[[], None]) -> h5py.Dataset:
    """From NumPy or from another file.

    Fletcher's checksum passes a chunk of zeros, and labels of -1 that became 0. That of the gzip filter, at
    level 0 where it compresses nothing, does not, and it alone can cover the pointers to strings.
    """
    shape, dtype = values.shape, values.dtype
    if not shape or 0 in shape:
        in_header = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        in_header.set_layout(h5py.h5d.COMPACT)
        return group.create_dataset(name, shape, dtype, values[...], dcpl=in_header)
    chunks = min(math.ceil(math.prod(shape) * dtype.itemsize / CHUNK_BYTES), shape[0])
    rows = math.ceil(shape[0] / chunks)
    filters = {"compression": "gzip", "compression_opts": 0, "fletcher32": dtype.kind != "O"}
    dataset = group.create_dataset(name, shape, dtype, chunks=(rows, *shape[1:]), **filters)
    for start in range(0, shape[0], rows * SLAB_CHUNKS):
        slab = slice(start, start + rows * SLAB_CHUNKS)
        dataset[slab] = values[slab]
        check()
    return dataset


def _write_attrs(node: h5py.HLObject, attrs: Mapping[str, Any]) -> None:
    for key, value in attrs.items():
        if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
            value = np.array(value, dtype=h5py.string_dtype())
        if value is not None:
            node.attrs[key] = value


class _Copier:
    """Carries over what was not changed. Plain arrays gain checksums, and others stay as they are stored."""

    def __init__(self, dropped: Set[str], check: Callable[[], None]) -> None:
        self.dropped, self.check = dropped, check
        self.groups: dict[h5py.Group, h5py.Group] = {}  # the copy of each; links may form a loop

    def copy_group(self, source: h5py.Group, target: h5py.Group, prefix: str) -> None:
        self.groups[source] = target
        _copy_attrs(source, target)
        for name in source:
            if (path := prefix + name) in self.dropped:
                continue
            if not isinstance(link := source.get(name, getlink=True), h5py.HardLink):
                target[name] = link
            elif not isinstance(node := source[name], h5py.Group):
                self._copy_array(node, target, name)
            elif node in self.groups:
                target[name] = self.groups[node]
            else:
                self.copy_group(node, group := target.create_group(name), f"{path}/")
                if len(node) and not len(group) and not group.attrs:
                    del target[name]

    def _copy_array(self, node: Any, target: h5py.Group, name: str) -> None:
        if _is_plain(node):  # HDF5's own copy would check nothing, and crashes on damaged strings
            _copy_attrs(node, _write_array(target, name, node, self.check))
        else:
            target.copy(node, name)
            self.check()


def _is_plain(node: Any) -> bool:
    """Whether it is an array of numbers or strings, stored as hmlc does now or with no options."""
    if not isinstance(node, h5py.Dataset) or node.external or node.is_virtual or node.shape is None:
        return False
    is_simple = node.dtype.kind in "biuf" or h5py.check_string_dtype(node.dtype) is not None
    return is_simple and (not node.chunks or node.compression_opts == 0)


def _copy_attrs(source: h5py.HLObject, target: h5py.HLObject) -> None:
    for key, value in source.attrs.items():
        if key != string_heaps.ATTRIBUTE:
            target.attrs.create(key, value, dtype=source.attrs.get_id(key).dtype.base)


class _Output(io.RawIOBase):
    """The file that HDF5 writes to. It notes the heaps of strings, and never tells HDF5 of an error.

    HDF5 crashes after a write that failed, or on reading back what was lost. So the first error waits for
    `check`, and HDF5's bookkeeping is kept in memory from then on.
    """

    def __init__(self, file: BinaryIO) -> None:
        self.file, self.position, self.size = file, 0, 0
        self.heaps: dict[int, tuple[int, ...]] = {}
        self.error: BaseException | None = None
        self.unwritten: list[tuple[int, bytes]] = []

    def check(self) -> None:
        if self.error is not None:
            raise self.error

    def seek(self, offset: int, whence: int = 0) -> int:
        self.position = offset + (0, self.position, self.size)[whence]
        return self.position

    def tell(self) -> int:
        return self.position

    def readinto(self, buffer: Any) -> int:
        view, start = memoryview(buffer).cast("B"), self.position
        view[:] = bytes(len(view))
        try:
            if self.error is None:
                self.file.seek(start)
                self.file.readinto(view)  # type: ignore[attr-defined]
            else:  # its buffer still holds what could not be written
                os.preadv(self.file.fileno(), [view], start)
        except BaseException as error:
            self.error = self.error or error
        for at, content in self.unwritten:
            first, last = max(at, start), min(at + len(content), start + len(view))
            if first < last:
                view[first - start : last - start] = content[first - at : last - at]
        self.position += len(view)
        return len(view)

    def write(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        try:
            if string_heaps.is_heap(view):
                self.heaps[self.position] = string_heaps.describe(self.position, view)
            if self.error is None:
                self.file.seek(self.position)
                self.file.write(view)
                self.file.flush()  # or a later read would meet this write's error
        except BaseException as error:  # an interrupt too
            self.error = self.error or error
        if self.error is not None and len(view) < CHUNK_BYTES:
            self.unwritten.append((self.position, bytes(view)))
        self.position += len(view)
        self.size = max(self.size, self.position)
        return len(view)

    def truncate(self, size: int | None = None) -> int:
        """HDF5 calls a file that is too short damaged, and does not mind one that is too long."""
        if size is not None and size > self.size:
            self.position = self.size
            self.write(bytes(size - self.size))
        return self.size
