"""Writing HDF5 in which everything has a checksum, and a full disk is an ordinary error."""

import io
import math
import os
from collections.abc import Callable
from typing import Any, BinaryIO

import h5py
import numpy as np

from hmlc_cli.data import string_heaps
from hmlc_cli.data.hdf5 import DAMAGE, Node
from hmlc_cli.errors import HmlcError

LAYOUT = ("v110", "v110")  # the first in which all of HDF5's own bookkeeping has checksums
CHUNK_BYTES = 1 << 17
SLAB_CHUNKS = 128  # are written at a time


def write_hdf5(file: BinaryIO, root: Node, name: str) -> None:
    """Write a tree. `name` is that of the file which its datasets are read from."""
    output = _Output(file)
    try:
        with h5py.File(output, "w", libver=LAYOUT) as target:
            _fill(target, root, output.check)
            target.flush()
            target.attrs[string_heaps.ATTRIBUTE] = np.array(sorted(output.heaps.values()), np.uint64)
    except DAMAGE as error:
        raise HmlcError(f"{name} is damaged ({error}); make it again") from None
    except ValueError as error:
        raise HmlcError(f"{name} cannot be stored: a name is not valid text ({error})") from None
    finally:
        output.check()


def _fill(target: h5py.HLObject, node: Node, check: Callable[[], None]) -> None:
    """Give a group or a dataset the node's attributes and children."""
    for key, value in node.attrs.items():
        if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
            value = np.array(value, dtype=h5py.string_dtype())
        if value is not None:
            target.attrs[key] = value
    for name, child in sorted(node.children.items()):
        if child.value is None:
            _fill(target.create_group(name), child, check)
        elif isinstance(child.value, h5py.SoftLink | h5py.ExternalLink):
            target[name] = child.value
        elif child.problem or _has_own_layout(child.value):
            target.copy(child.value, name)
        else:  # HDF5's own copy would check nothing, and crashes on damaged strings
            _fill(_write_array(target, name, child.value, check), child, check)
        check()


def _has_own_layout(value: Any) -> bool:
    """Whether another program chose how to store it, which is then kept."""
    if not isinstance(value, h5py.Dataset):
        return isinstance(value, h5py.Datatype | h5py.Group)
    is_simple = value.dtype.kind in "biuf" or h5py.check_string_dtype(value.dtype) is not None
    return value.shape is None or not is_simple or (bool(value.chunks) and value.compression_opts != 0)


def _write_array(group: h5py.Group, name: str, values: Any, check: Callable[[], None]) -> h5py.Dataset:
    """The checksum is that of the gzip filter, at level 0 where it compresses nothing.

    HDF5's Fletcher filter would pass a chunk of zeros, and labels of -1 that became 0.
    """
    shape, dtype = values.shape, values.dtype
    if not shape or 0 in shape:
        in_header = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        in_header.set_layout(h5py.h5d.COMPACT)
        return group.create_dataset(name, shape, dtype, values[...], dcpl=in_header)
    count = min(math.ceil(math.prod(shape) * dtype.itemsize / CHUNK_BYTES), shape[0])
    rows = math.ceil(shape[0] / count)
    chunks = (rows, *shape[1:])
    dataset = group.create_dataset(name, shape, dtype, chunks=chunks, compression="gzip", compression_opts=0)
    for start in range(0, shape[0], rows * SLAB_CHUNKS):
        slab = slice(start, start + rows * SLAB_CHUNKS)
        dataset[slab] = values[slab]
        check()
    return dataset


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
