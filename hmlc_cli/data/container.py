"""An hmlc HDF5 file of any format: read lazily, changed in memory, written out as a new file."""

from __future__ import annotations

import io
import math
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar, Self, TypeVar

import h5py
import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data import string_heaps
from hmlc_cli.data.hdf5 import held_elsewhere, missing_filter, open_hdf5, plain
from hmlc_cli.data.hdf5_writing import Entry, write_hdf5
from hmlc_cli.errors import HmlcError
from hmlc_cli.files import StrPath, atomic_output, input_name, open_seekable
from hmlc_cli.matrices import CellMatrix
from hmlc_cli.resources import require_memory

if TYPE_CHECKING:
    from scipy.sparse import csr_array

FORMAT_NAMES = {"hmlc": "a data file", "hmlc-model": "a model file", "hmlc-shard": "a shard"}
VERSION = 3  # of every format; `upgrade` brings older files up to it
BYTES_PER_STRING = 64

Kind = TypeVar("Kind", bound=CellMatrix)


class Container:
    """Arrays, strings and CSR matrices by path (``"graph/instances"``), each with attributes.

    The source is never written to. `put` and `drop` record changes, and `save` writes a new file into which
    everything else is copied without passing through memory.
    """

    FORMAT: ClassVar[str | None] = None  # None opens any hmlc format

    def __init__(self, name: str = "data") -> None:
        self.name = name
        self.root_attrs: dict[str, Any] = {"format": self.FORMAT, "format_version": VERSION}
        self._source: h5py.File | None = None
        self._entries: dict[str, Entry] = {}
        self._dropped: set[str] = set()
        self._closer: weakref.finalize | None = None

    @classmethod
    def open(cls, path: StrPath) -> Self:
        """Open a file, a pipe or ``-`` (stdin)."""
        return cls.from_stream(open_seekable(path), input_name(path))

    @classmethod
    def from_stream(cls, stream: BinaryIO, name: str) -> Self:
        """Open a seekable binary stream, which `close` will close."""
        container = cls(name)
        container._source = open_hdf5(stream, name)
        container._closer = weakref.finalize(container, _close, container._source, stream)
        try:
            container.root_attrs = container._source_attrs("/")
            for key in container.root_attrs.keys() & {"format", "format_version"}:
                if np.shape(value := container.root_attrs[key]) == (1,):  # R and MATLAB have no scalars
                    container.root_attrs[key] = plain(value[0])
            container.root_attrs.pop(string_heaps.ATTRIBUTE, None)
            container._check_format()
            container.validate()
        except BaseException:
            container.close()
            raise
        return container

    def validate(self) -> None:
        """Check what can be checked cheaply on opening; subclasses know the schema."""

    def close(self) -> None:
        if self._closer:
            self._closer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def error(self, path: str, problem: str) -> HmlcError:
        """An error that names this file and a path in it."""
        return HmlcError(f"{self.name}: /{path} {problem}")

    def has(self, path: str) -> bool:
        return any(_within(entry, path) for entry in self._entries) or self._stored(path) is not None

    def children(self, path: str = "") -> list[str]:
        """The names directly under a group, sorted."""
        prefix = f"{path}/" if path else ""
        stored = self._stored(path) if path else self._source
        names = {
            entry.removeprefix(prefix).split("/")[0] for entry in self._entries if entry.startswith(prefix)
        }
        if isinstance(stored, h5py.Group):
            with self._reading(path):
                names.update(name for name in stored if prefix + name not in self._dropped)
        return sorted(names)

    def attrs(self, path: str) -> dict[str, Any]:
        """The attributes at a path as plain Python values; empty if the path is absent."""
        if path in self._entries:
            return dict(self._entries[path].attrs)
        return {} if self._stored(path) is None else self._source_attrs(path)

    def is_sparse(self, path: str) -> bool:
        if path in self._entries:
            return hasattr(self._entries[path].value, "indptr")
        node = self._stored(path)
        return isinstance(node, h5py.Group) and self._stored(f"{path}/indptr") is not None

    def is_group(self, path: str) -> bool:
        if path in self._entries:
            return self._entries[path].value is None
        return isinstance(self._stored(path), h5py.Group)

    def shape(self, path: str) -> tuple[int, ...]:
        """The shape of an array or CSR matrix, without reading it."""
        if path in self._entries:
            value = self._entries[path].value
            return (len(value),) if isinstance(value, list) else tuple(getattr(value, "shape", ()))
        if not self.is_sparse(path):
            return tuple(self._dataset(path).shape or ())
        shape = np.asarray(self.attrs(path).get("shape", ()))
        if shape.shape != (2,) or shape.dtype.kind not in "iu":
            raise self.error(path, "is a CSR group without the attribute `shape` (rows, columns)")
        return int(shape[0]), int(shape[1])

    def read(self, path: str, rows: slice | None = None) -> NDArray:
        """A numeric array, or a range of its rows. Do not change the result in place."""
        if path in self._entries:
            value = np.asarray(self._entries[path].value)
            return value if rows is None else value[rows]
        dataset = self._dataset(path)
        if dataset.dtype.kind not in "biuf" or dataset.shape is None:
            raise self.error(path, f"must hold numbers, not {dataset.dtype}")
        shape = dataset.shape
        if rows is not None:
            shape = (len(range(*rows.indices(shape[0]))), *shape[1:])
        self._require_memory(path, shape, dataset.dtype.itemsize)
        with self._reading(path):
            return np.asarray(dataset[() if rows is None else rows])

    def read_strings(self, path: str) -> list[str]:
        """A list of strings; a single string gives a list of one."""
        if path in self._entries:
            value = self._entries[path].value
            return [value] if isinstance(value, str) else list(value)
        dataset = self._dataset(path)
        if dataset.dtype.kind in "iu" or dataset.size == 0:
            return [str(number) for number in self.read(path).ravel().tolist()] if dataset.size else []
        if h5py.check_string_dtype(dataset.dtype) is None:
            raise self.error(path, f"must hold strings, not {dataset.dtype}")
        self._require_memory(path, dataset.shape, dataset.dtype.itemsize + BYTES_PER_STRING)
        with self._reading(path):
            return [item.decode() for item in np.ravel(dataset[()]).tolist()]

    def read_sparse(self, path: str, rows: slice | None = None) -> csr_array:
        """A CSR matrix, or a range of its rows, checked and in canonical form."""
        from scipy.sparse import csr_array

        if not self.is_sparse(path):
            raise self.error(path, "must be a CSR group (indptr, indices, data)")
        if path in self._entries:
            whole = csr_array(self._entries[path].value)
            return whole if rows is None else whole[rows]
        shape, cells = self.shape(path), None
        try:
            if rows is None:
                pointers = self.read(f"{path}/indptr")
            else:
                start, stop, _ = rows.indices(shape[0])
                pointers = self.read(f"{path}/indptr", slice(start, stop + 1))
                shape, cells = (stop - start, shape[1]), slice(pointers[0], pointers[-1])
                pointers = pointers - pointers[0]
            values, indices = (self.read(f"{path}/{part}", cells) for part in ("data", "indices"))
            matrix = csr_array((values, indices, pointers), shape=shape)
            matrix.check_format(full_check=True)
        except HmlcError:
            raise
        except (ValueError, TypeError, IndexError) as error:
            raise self.error(path, f"is not a valid CSR matrix: {error}") from None
        matrix.sum_duplicates()
        return matrix

    def read_matrix(self, path: str, kind: type[Kind], rows: slice | None = None) -> Kind:
        """A matrix of rows x classes, or a range of its rows."""
        if not self.is_sparse(path):
            return kind(self.read(path, rows))
        return kind(self.read_sparse(path, rows), self.read(f"{path}/absent", rows))

    def put(self, path: str, value: Any, attrs: Mapping[str, Any] | None = None) -> None:
        """Replace a path with an array, a string, a list of strings, any matrix or (None) a group."""
        self.drop(path)
        value, absent = value.held() if isinstance(value, CellMatrix) else (value, None)
        self._entries[path] = Entry(value, dict(attrs or {}))
        if absent is not None:
            self._entries[f"{path}/absent"] = Entry(absent, {})

    def drop(self, path: str) -> None:
        """Remove a path and all under it, if present."""
        self._dropped.add(path)
        self._entries = {name: entry for name, entry in self._entries.items() if not _within(name, path)}

    def save(self, path: StrPath) -> None:
        """Write to a file (which may be the source) or ``-``, whole or not at all."""
        with atomic_output(path) as file:
            self._write(file)

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        self._write(buffer)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes, name: str) -> Self:
        return cls.from_stream(io.BytesIO(content), name)

    def _write(self, file: BinaryIO) -> None:
        stored = self._source_attrs("/") if self._source else {}
        attrs = self.root_attrs | {"format_version": VERSION}
        changed = {key: value for key, value in attrs.items() if not _same(stored.get(key), value)}
        write_hdf5(file, changed, self._entries, self._source, self._dropped, self.name)

    def _stored(self, path: str) -> Any:
        if self._source is None or any(_within(path, dropped) for dropped in self._dropped):
            return None
        with self._reading(path):
            if elsewhere := held_elsewhere(self._source, path):
                raise self.error(path, elsewhere)
            # `get` would take a damaged object for an absent one.
            is_there = isinstance(self._source.get(path, getlink=True), h5py.HardLink)
            return self._source[path] if is_there else self._source.get(path)

    def _dataset(self, path: str) -> h5py.Dataset:
        node = self._stored(path)
        if not isinstance(node, h5py.Dataset):
            raise self.error(path, "is missing" if node is None else "must be an array, not a group")
        return node

    def _source_attrs(self, path: str) -> dict[str, Any]:
        assert self._source is not None
        with self._reading(path):
            return {key: plain(value) for key, value in self._source[path].attrs.items()}

    def _require_memory(self, path: str, shape: tuple[int, ...], item_bytes: int) -> None:
        size = " x ".join(f"{length:,}" for length in shape)
        require_memory(math.prod(shape) * item_bytes, f"{self.name}: /{path} ({size})")

    @contextmanager
    def _reading(self, path: str) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError:
            raise self.error(path, "holds text that is not UTF-8") from None
        except (OSError, KeyError, RuntimeError) as error:
            with suppress(OSError, KeyError, RuntimeError):
                if self._source and (lacking := missing_filter(self._source.get(path))):
                    raise self.error(path, lacking) from None
            raise self.error(
                path, f"cannot be read ({error}); the file is damaged, so make it again"
            ) from None

    def _check_format(self) -> None:
        found, version = self.root_attrs.get("format"), self.root_attrs.get("format_version")
        if not isinstance(found, str) or found not in FORMAT_NAMES:
            raise HmlcError(
                f"{self.name} is HDF5, but not an hmlc file (no root attribute format = 'hmlc'); "
                "bring its arrays in with `hmlc import --features FILE:/PATH --labels FILE:/PATH`"
            )
        if self.FORMAT not in (None, found):
            remedy = {
                "hmlc-shard": "; join the shards with `hmlc merge`",
                "hmlc-model": "; apply it with `hmlc predict --model`",
            }
            raise HmlcError(
                f"{self.name} is {FORMAT_NAMES[found]}, not {FORMAT_NAMES[self.FORMAT]}"
                + remedy.get(found, "")
            )
        if not isinstance(version, int | float) or version < 1:
            raise HmlcError(
                f"{self.name}: the root attribute format_version must be 1 to {VERSION}, not {version!r}"
            )
        if version > VERSION:
            raise HmlcError(
                f"{self.name} has format version {version}, newer than this hmlc reads "
                f"(up to {VERSION}); upgrade hmlc"
            )


def _same(stored: Any, value: Any) -> bool:
    return type(stored) is type(value) and np.array_equal(stored, value)


def _within(path: str, group: str) -> bool:
    return path == group or path.startswith(f"{group}/")


def _close(source: h5py.File, stream: BinaryIO) -> None:
    source.close()
    stream.close()
