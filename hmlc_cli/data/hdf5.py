"""Reading HDF5 from a Python stream, which takes no file locks, and saying why a part cannot be read."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import h5py
import numpy as np

from hmlc_cli.data import string_heaps
from hmlc_cli.errors import HmlcError, listing

SIGNATURE = b"\x89HDF\r\n\x1a\n"
DAMAGE = (OSError, OverflowError, KeyError, RuntimeError)  # what h5py raises for it
DEAD_END = "is a link to nothing, or to a group above it"
_CACHE_BYTES = 1 << 18  # of each dataset, since all stay open
_MOST_LINKED_STEPS = 100  # soft links may form a loop
_MATLAB_CELLS = "#refs#/"  # has a dataset for each name in a list: too many to open
_FILTERS = {307: "bzip2", 32001: "Blosc", 32004: "LZ4", 32008: "bitshuffle", 32015: "Zstandard"}


@dataclass
class Node:
    """A group, or with a `value` an array: one in memory, or a dataset that is read when it is wanted."""

    value: Any = None
    attrs: dict[str, Any] = field(default_factory=dict)
    children: dict[str, Node] = field(default_factory=dict)
    problem: str | None = None  # why it can only be passed on, and not read


def open_hdf5(stream: BinaryIO, name: str) -> tuple[h5py.File, Node]:
    """The file in a seekable stream, and the tree of all that it holds."""
    try:
        file = h5py.File(checked := string_heaps.CheckedStream(stream), "r", rdcc_nbytes=_CACHE_BYTES)
        heaps = file.attrs[string_heaps.ATTRIBUTE].tolist() if string_heaps.ATTRIBUTE in file.attrs else []
        checked.expected = {heap[0]: tuple(heap) for heap in heaps}
        return file, _read_tree(file, "", ())
    except (*DAMAGE, TypeError, ValueError):
        stream.seek(0)
        start = stream.read(len(SIGNATURE))
        stream.close()
    if SIGNATURE.startswith(start):
        raise HmlcError(f"{name} is truncated or damaged HDF5; run the command that wrote it again")
    raise HmlcError(f"{name} is not an hmlc file (it is not HDF5); convert it with `hmlc import`")


def _read_tree(stored: h5py.HLObject, prefix: str, above: tuple[h5py.Group, ...]) -> Node:
    """A link within the file counts as a copy, so that a change to one path never changes another."""
    attrs = {key: _storable(value) for key, value in stored.attrs.items() if key != string_heaps.ATTRIBUTE}
    if not isinstance(stored, h5py.Group) or prefix == _MATLAB_CELLS:
        return Node(stored, attrs, problem=_stored_elsewhere(stored))
    node = Node(attrs=attrs)
    for name in stored:
        link = stored.get(name, getlink=True)
        is_link = not isinstance(link, h5py.HardLink)
        if is_link and (problem := _linked_elsewhere(stored.file, prefix + name)):
            node.children[name] = Node(link, problem=problem)
        elif is_link and (stored.get(name) is None or stored[name] in (*above, stored)):
            node.children[name] = Node(link, problem=DEAD_END)
        elif (child := stored[name]) not in (*above, stored):
            node.children[name] = _read_tree(child, f"{prefix}{name}/", (*above, stored))
    return node


def _storable(value: Any) -> Any:
    """h5py reads text that is not UTF-8 with surrogates for its bytes, and cannot write those."""
    if isinstance(value, str) and re.search("[\udc80-\udcff]", value):
        return np.bytes_(value.encode(errors="surrogateescape"))
    return value


def _linked_elsewhere(file: h5py.File, path: str) -> str | None:
    """On a stream, HDF5 would look for the other file in this one, and give zeros or some other array."""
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
    return None


def _stored_elsewhere(node: Any) -> str | None:
    if not isinstance(node, h5py.Dataset):
        return None
    others = [name for name, _, _ in node.external or ()]
    for part in node.virtual_sources() if node.is_virtual else ():
        if part.file_name != "." or part.dset_name not in node.file:
            others.append(f"{part.file_name}:{part.dset_name}")
    if not others:
        return None
    return (
        f"is {'a virtual dataset' if node.is_virtual else 'external storage'} over "
        f"{listing(dict.fromkeys(others), 3)}, which hmlc does not follow; "
        "copy its values into a file of their own, as with numpy.save(FILE, dataset[()])"
    )


def missing_filter(dataset: h5py.Dataset) -> str | None:
    """Why a dataset cannot be read, if it was compressed by a plugin that is not installed."""
    pipeline = dataset.id.get_create_plist()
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
    if isinstance(value, np.number | np.bool_):
        return value.item()
    if isinstance(value, np.ndarray) and h5py.check_string_dtype(value.dtype):
        return [plain(item) for item in value.ravel()]
    return value
