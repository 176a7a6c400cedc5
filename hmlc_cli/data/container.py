"""An hmlc HDF5 file of any format: read lazily, changed in memory, written out as a new file."""

from __future__ import annotations

import hashlib
import io
import math
import weakref
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar, Self, TypeVar

import h5py
import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.hdf5 import DAMAGE, Node, missing_filter, open_hdf5, plain
from hmlc_cli.data.hdf5_writing import write_hdf5
from hmlc_cli.errors import HmlcError
from hmlc_cli.files import StrPath, atomic_output, input_name, open_seekable
from hmlc_cli.matrices import CellMatrix
from hmlc_cli.matrices.csr import new_csr
from hmlc_cli.resources import require_memory

if TYPE_CHECKING:
    from scipy.sparse import csr_array

FORMAT_NAMES = {"hmlc": "a data file", "hmlc-model": "a model file", "hmlc-shard": "a shard"}
REMEDIES = {
    "hmlc-shard": "; join the shards with `hmlc merge`",
    "hmlc-model": "; apply it with `hmlc predict --model`",
}
VERSION = 3  # of every format; `upgrade` brings older files up to it
BYTES_PER_STRING = 64

Kind = TypeVar("Kind", bound=CellMatrix)


class Container:
    """Arrays, strings and CSR matrices by path (``"graph/instances"``), each with attributes.

    The source is never written to. `put` and `drop` change a tree in memory, and `save` writes that as a new
    file, into which the source's arrays are copied a part at a time.
    """

    FORMAT: ClassVar[str | None] = None  # None opens any hmlc format

    def __init__(self, name: str = "data") -> None:
        self.name = name
        self.root_attrs: dict[str, Any] = {"format": self.FORMAT, "format_version": VERSION}
        self._root, self._opened = Node(), ExitStack()
        weakref.finalize(self, self._opened.close)

    @classmethod
    def open(cls, path: StrPath) -> Self:
        """Open a file, a pipe or ``-`` (stdin)."""
        return cls.from_stream(open_seekable(path), input_name(path))

    @classmethod
    def from_bytes(cls, content: bytes, name: str) -> Self:
        return cls.from_stream(io.BytesIO(content), name)

    @classmethod
    def from_stream(cls, stream: BinaryIO, name: str) -> Self:
        """Open a seekable binary stream, which `close` will close."""
        container = cls(name)
        source, container._root = open_hdf5(container._opened.enter_context(stream), name)
        container._opened.enter_context(source)
        container.root_attrs = container.attrs("")
        for key in container.root_attrs.keys() & {"format", "format_version"}:
            if np.shape(value := container.root_attrs[key]) == (1,):  # R and MATLAB have no scalars
                container.root_attrs[key] = plain(value[0])
        container._check_format()
        container.validate()
        return container

    def validate(self) -> None:
        """Check what can be checked cheaply on opening; subclasses know the schema."""

    def close(self) -> None:
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def error(self, path: str, problem: str) -> HmlcError:
        """An error that names this file and a path in it."""
        return HmlcError(f"{self.name}: /{path} {problem}")

    def has(self, path: str) -> bool:
        return self._find(path) is not None

    def children(self, path: str = "") -> list[str]:
        """The names directly under a group, sorted."""
        return sorted((self._find(path) or Node()).children)

    def attrs(self, path: str) -> dict[str, Any]:
        """The attributes at a path as plain Python values, but for a CSR matrix's `shape`."""
        attrs, is_sparse = (self._find(path) or Node()).attrs, self.is_sparse(path)
        return {key: plain(value) for key, value in attrs.items() if not (is_sparse and key == "shape")}

    def is_group(self, path: str) -> bool:
        node = self._find(path)
        return node is not None and node.value is None

    def is_sparse(self, path: str) -> bool:
        return self.has(f"{path}/indptr")

    def shape(self, path: str) -> tuple[int, ...]:
        """The shape of an array or CSR matrix, without reading it."""
        if not self.is_sparse(path):
            return self._array(path).shape
        shape = np.asarray((self._find(path) or Node()).attrs.get("shape", ()))
        if shape.shape != (2,) or shape.dtype.kind not in "iu":
            raise self.error(path, "is a CSR group without the attribute `shape` (rows, columns)")
        return tuple(shape.tolist())

    def read(self, path: str, rows: slice | None = None) -> NDArray:
        """A numeric array, or a range of its rows. Do not change the result in place."""
        if (dtype := self._array(path).dtype).kind not in "biuf":
            raise self.error(path, f"must hold numbers, not {dtype}")
        return self._load(path, rows)

    def read_strings(self, path: str) -> list[str]:
        """A list of strings; a single string gives a list of one."""
        array = self._array(path)
        if array.size and array.dtype.kind not in "iu" and not h5py.check_string_dtype(array.dtype):
            raise self.error(path, f"must hold strings, not {array.dtype}")
        try:
            items = self._load(path).ravel().tolist()
            return [item.decode() if isinstance(item, bytes) else str(item) for item in items]
        except UnicodeDecodeError:
            raise self.error(path, "holds text that is not UTF-8") from None

    def read_pairs(self, names: str, values: str) -> list[tuple[str, str]]:
        """Two lists of strings side by side, or nothing if the second is absent."""
        if not self.has(values):
            return []
        if self.shape(names) != self.shape(values):
            raise self.error(values, f"must have one entry for each of /{names}")
        return list(zip(self.read_strings(names), self.read_strings(values), strict=True))

    def read_sparse(self, path: str, rows: slice | None = None) -> csr_array:
        """A CSR matrix, or a range of its rows, checked and in canonical form."""
        if not self.is_sparse(path):
            raise self.error(path, "must be a CSR group (indptr, indices, data)")
        length, width = self.shape(path)
        start, stop, _ = (rows or slice(None)).indices(length)
        pointers = self.read(f"{path}/indptr", rows and slice(start, stop + 1))
        if pointers.shape != (stop - start + 1,) or pointers.dtype.kind not in "iu":
            raise self.error(path, "is not a valid CSR matrix: `indptr` must be rows + 1 integers")
        cells = slice(pointers[0], pointers[-1])
        values, indices = self.read(f"{path}/data", cells), self.read(f"{path}/indices", cells)
        try:
            matrix = new_csr((values, indices, pointers - pointers[0]), shape=(stop - start, width))
            matrix.check_format(full_check=True)
        except (ValueError, TypeError) as error:
            raise self.error(path, f"is not a valid CSR matrix: {error}") from None
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        return matrix

    def read_matrix(self, path: str, kind: type[Kind], rows: slice | None = None) -> Kind:
        """A matrix of rows x classes, or a range of its rows."""
        if not self.is_sparse(path):
            return kind(self.read(path, rows))
        return kind(self.read_sparse(path, rows), self.read(f"{path}/absent", rows))

    def digest(self, paths: Iterable[str]) -> str:
        """Of the arrays, strings and attributes at and under some paths. An absent one is passed over."""
        digest, paths = hashlib.sha256(), list(filter(self.has, paths))
        for path in paths:
            paths += [f"{path}/{name}" for name in self.children(path)]
            attrs = {key: np.asarray(value).tolist() for key, value in sorted(self.attrs(path).items())}
            digest.update(ascii([path, attrs]).encode())
            if self.is_group(path):
                continue
            if self._array(path).dtype.kind in "biuf":
                digest.update(np.ascontiguousarray(self.read(path)).ravel().data)
            else:
                digest.update(ascii(self.read_strings(path)).encode())
        return digest.hexdigest()[:32]

    def put(self, path: str, value: Any, attrs: Mapping[str, Any] | None = None) -> None:
        """Replace a path with an array, a string, a list of strings, any matrix or (None) a group."""
        parent, _, name = path.rpartition("/")
        replaced = (self._find(parent) or Node()).children.get(name, Node())
        node = Node(attrs=_as_stored(attrs or {}, replaced))
        value, absent = value.held() if isinstance(value, CellMatrix) else (value, None)
        if hasattr(value, "indptr"):
            parts = {"indptr": value.indptr, "indices": value.indices, "data": value.data, "absent": absent}
            node.children = {key: Node(part) for key, part in parts.items() if part is not None}
            node.attrs["shape"] = value.shape
        elif value is not None:
            node.value = np.asarray(value, h5py.string_dtype() if isinstance(value, str | list) else None)
        self.drop(path)
        group = self._root
        for step in filter(None, parent.split("/")):
            group = group.children.setdefault(step, Node())
        group.children[name] = node

    def drop(self, path: str) -> None:
        """Remove a path and all under it, if present, and a group that this leaves with nothing."""
        above, _, name = path.rpartition("/")
        group = self._find(above) or Node()
        if group.children.pop(name, None) and above and not group.children and not group.attrs:
            self.drop(above)

    def save(self, path: StrPath) -> None:
        """Write to a file (which may be the source) or ``-``, whole or not at all."""
        with atomic_output(path) as file:
            self._write(file)

    def to_bytes(self) -> bytes:
        self._write(buffer := io.BytesIO())
        return buffer.getvalue()

    def _write(self, file: BinaryIO) -> None:
        attrs = _as_stored(self.root_attrs | {"format_version": VERSION}, self._root)
        write_hdf5(file, replace(self._root, attrs=attrs), self.name)

    def _find(self, path: str) -> Node | None:
        node = self._root
        for step in filter(None, path.split("/")):
            if step not in node.children:
                return None
            if (node := node.children[step]).problem:
                raise self.error(path, node.problem)
        return node

    def _array(self, path: str) -> NDArray | h5py.Dataset:
        node = self._find(path)
        if node is None or getattr(node.value, "shape", None) is None:
            raise self.error(path, "is missing" if node is None else "must be an array")
        return node.value

    def _load(self, path: str, rows: slice | None = None) -> NDArray:
        array = self._array(path)
        if isinstance(array, h5py.Dataset):
            shape = (len(range(array.shape[0])[rows]), *array.shape[1:]) if rows else array.shape
            size = math.prod(shape) * (BYTES_PER_STRING if array.dtype.hasobject else array.dtype.itemsize)
            require_memory(size, f"{self.name}: /{path} ({' x '.join(f'{length:,}' for length in shape)})")
        try:
            return np.asarray(array[rows or ...])
        except DAMAGE as error:
            damage = f"cannot be read ({error}); the file is damaged, so make it again"
            raise self.error(path, missing_filter(array) or damage) from None

    def _check_format(self) -> None:
        found, version = self.root_attrs.get("format"), self.root_attrs.get("format_version")
        if not isinstance(found, str) or found not in FORMAT_NAMES:
            raise HmlcError(
                f"{self.name} is HDF5, but not an hmlc file (no root attribute format = 'hmlc'); "
                "bring its arrays in with `hmlc import --features FILE:/PATH --labels FILE:/PATH`"
            )
        if self.FORMAT and found != self.FORMAT:
            wanted = FORMAT_NAMES[self.FORMAT]
            raise HmlcError(f"{self.name} is {FORMAT_NAMES[found]}, not {wanted}{REMEDIES.get(found, '')}")
        if not isinstance(version, int | float) or not 1 <= version <= VERSION:
            raise HmlcError(
                f"{self.name} has the format_version {version!r}, and this hmlc reads 1 to {VERSION}; "
                "upgrade hmlc if the file is newer"
            )


def _as_stored(attrs: Mapping[str, Any], node: Node) -> dict[str, Any]:
    """Attributes for a node, in which those that have not changed keep their stored type, shape and bytes."""
    result = dict(attrs)
    for key in attrs.keys() & node.attrs.keys():
        before = plain(node.attrs[key])
        if type(before) is type(attrs[key]) and np.array_equal(before, attrs[key]):
            result[key] = node.attrs[key]
    return result
