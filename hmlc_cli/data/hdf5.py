"""Opening HDF5 on a Python stream, which takes no file locks, and saying why a part cannot be read."""

from __future__ import annotations

from typing import Any, BinaryIO

import h5py
import numpy as np

from hmlc_cli.data import string_heaps
from hmlc_cli.errors import HmlcError, listing

SIGNATURE = b"\x89HDF\r\n\x1a\n"
_MOST_LINKED_STEPS = 100  # soft links may form a loop
_FILTERS = {
    307: "bzip2",
    32001: "Blosc",
    32004: "LZ4",
    32008: "bitshuffle",
    32015: "Zstandard",
    32026: "Blosc2",
}


def open_hdf5(stream: BinaryIO, name: str) -> h5py.File:
    """Open a seekable stream for reading; on failure, close it and say what it is instead."""
    try:
        file = h5py.File(checked := string_heaps.CheckedStream(stream), "r")
        if string_heaps.ATTRIBUTE in file.attrs:
            checked.expected = {line[0]: tuple(line) for line in file.attrs[string_heaps.ATTRIBUTE].tolist()}
        return file
    except (OSError, OverflowError, KeyError, RuntimeError):
        stream.seek(0)
        start = stream.read(len(SIGNATURE))
        stream.close()
    if SIGNATURE.startswith(start):
        raise HmlcError(f"{name} is truncated or damaged HDF5; run the command that wrote it again")
    raise HmlcError(f"{name} is not an hmlc file (it is not HDF5); convert it with `hmlc import`")


def held_elsewhere(file: h5py.File, path: str) -> str | None:
    """Why `path` cannot be read, if it leads to another file.

    On a stream, HDF5 would look for the other file in this one, and give zeros or some other array.
    """
    node, steps = file, path.split("/")
    for _ in range(len(steps) + _MOST_LINKED_STEPS):
        steps = [step for step in steps if step not in ("", ".")]
        if not steps or not isinstance(node, h5py.Group):
            break
        link = node.get(steps[0], getlink=True)
        if isinstance(link, h5py.ExternalLink):
            target = f"{link.filename}:/{'/'.join([link.path, *steps[1:]]).strip('/')}"
            return f"is an external link to {target}, which hmlc does not follow; name that array instead"
        if isinstance(link, h5py.SoftLink):
            node, steps = file if link.path.startswith("/") else node, link.path.split("/") + steps[1:]
        else:
            node, steps = node.get(steps[0]), steps[1:]
    if not isinstance(node, h5py.Dataset):
        return None
    others = [name for name, _, _ in node.external or ()]
    if node.is_virtual:
        parts = node.virtual_sources()
        others = [
            f"{p.file_name}:{p.dset_name}" for p in parts if p.file_name != "." or p.dset_name not in file
        ]
    if not others:
        return None
    return (
        f"is {'a virtual dataset' if node.is_virtual else 'external storage'} over "
        f"{listing(dict.fromkeys(others), 3)}, which hmlc does not follow; "
        "copy its values into a file of their own, as with numpy.save(FILE, dataset[()])"
    )


def missing_filter(node: Any) -> str | None:
    """Why a dataset cannot be read, if it was compressed by a plugin that is not installed."""
    if not isinstance(node, h5py.Dataset):
        return None
    pipeline = node.id.get_create_plist()
    for number, _, _, name in map(pipeline.get_filter, range(pipeline.get_nfilters())):
        if not h5py.h5z.filter_avail(number):
            title = _FILTERS.get(number) or name.decode(errors="replace")[:40] or "unnamed"
            return (
                f"is compressed with the HDF5 filter {number} ({title}), which is not installed; save it "
                "with gzip, or `pip install hdf5plugin` and set HDF5_PLUGIN_PATH to hdf5plugin.PLUGIN_PATH"
            )
    return None


def plain(value: Any) -> Any:
    """An attribute as Python holds it: str, int, float, bool, a list of strings or a numeric array."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray) and value.dtype.kind in "OS":
        return [plain(item) for item in value.ravel()]
    return value
