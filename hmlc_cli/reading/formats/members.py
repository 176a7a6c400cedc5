"""The arrays inside an .npz, MATLAB or HDF5 file, listed before any is loaded."""

import math
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.formats.arrays import check_array, npy_header
from hmlc_cli.reading.opening import Source

if TYPE_CHECKING:
    from hmlc_cli.data.hdf5 import Node

_STRING = np.dtype("V64")  # about the memory that one of any length takes
_DAMAGE = (OSError, ValueError, TypeError, LookupError, EOFError, RuntimeError, BadZipFile, zlib.error)


@dataclass(frozen=True)
class Member:
    """An array in a file. `load` gives an ndarray or a CSR matrix."""

    shape: tuple[int, ...]
    is_text: bool
    load: Callable[[], Any]
    is_elsewhere: bool = False  # in another file, so that its shape is unknown and `load` refuses


@contextmanager
def open_archive(source: Source) -> Iterator[dict[str, Member]]:
    """The file's arrays by their paths, which have no leading slash."""
    name = source.name.removesuffix(f":{source.part}")
    try:
        if source.kind == "npz":
            with ZipFile(source.plain_path) as archive:
                yield _npz_members(archive, name)
        elif source.kind == "mat":
            yield _mat_members(source)
        else:
            from hmlc_cli.data.hdf5 import open_hdf5

            with open(source.plain_path, "rb") as stream:
                file, tree = open_hdf5(stream, name)
                with file:
                    yield dict(_hdf5_members(tree, "", name))
    except HmlcError:
        raise
    except _DAMAGE as error:
        raise source.damaged(error) from error


def _sparse(layout: str, shape: Any, parts: list[Member], name: str) -> Member:
    """A compressed matrix, from its data, indices and pointers, or a "coo" from data, rows and columns."""
    size = (int(shape[0]), int(shape[1]))

    def load() -> Any:
        from scipy import sparse

        check_array((max(size),), np.dtype(np.int64), name)
        data, first, second = (part.load().ravel() for part in parts)
        if layout == "coo":
            return sparse.coo_array((data, (first, second)), shape=size).tocsr()
        matrix = getattr(sparse, f"{layout}_array")((data, first, second), shape=size)
        matrix.check_format(full_check=True)
        return matrix.tocsr()

    return Member(size, False, load)


def _npz_members(archive: ZipFile, name: str) -> dict[str, Member]:
    def load(entry: str, shape: tuple[int, ...], dtype: np.dtype) -> Any:
        check_array(shape, dtype, f"{name}:{entry.removesuffix('.npy')}")
        with archive.open(entry) as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)

    members = {}
    for entry in archive.namelist():
        if entry.endswith(".npy"):
            with archive.open(entry) as stream:
                shape, dtype = npy_header(stream)
            is_text = dtype.kind in "SU" or (dtype.hasobject and len(shape) == 1)
            members[entry.removesuffix(".npy")] = Member(shape, is_text, partial(load, entry, shape, dtype))
    for layouts, parts in ((("csr", "csc"), ("indices", "indptr")), (("coo",), ("row", "col"))):
        if members.keys() >= {"format", "shape", "data", *parts}:  # scipy.sparse.save_npz
            layout = members["format"].load().astype(str).item()
            if layout in layouts:
                arrays = [members[part] for part in ("data", *parts)]
                names = {key: member for key, member in members.items() if member.is_text and key != "format"}
                return {"matrix": _sparse(layout, members["shape"].load(), arrays, name)} | names
    return members


def _mat_members(source: Source) -> dict[str, Member]:
    from scipy import io

    try:
        with open(source.plain_path, "rb") as stream:
            for variable, shape, kind in io.whosmat(stream):
                if kind not in ("sparse", "logical"):
                    check_array(shape, np.dtype(np.uint8), f"{source.name}:{variable}")
            stream.seek(0)
            variables = io.loadmat(stream)
    except (io.matlab.MatReadError, UnboundLocalError, ZeroDivisionError) as error:
        raise source.damaged(error) from error
    members: dict[str, Member] = {}
    pending = [(path, value) for path, value in variables.items() if not path.startswith("__")]
    for path, value in pending:  # grows while it is read
        if not isinstance(value, np.ndarray):
            check_array((max(value.shape),), np.dtype(np.int64), source.name)
            (columns := value.tocsc()).check_format(full_check=True)
            members[path] = Member(value.shape, False, columns.tocsr)
        elif value.dtype.names:
            fields = value.dtype.names if value.size == 1 else ()
            pending += [(f"{path}/{field}", value[field].item()) for field in fields]
        elif not value.dtype.hasobject:
            members[path] = _loaded(value)
        elif all(isinstance(item, np.ndarray) and item.dtype.kind == "U" for item in value.flat):
            members[path] = _loaded(np.array(["".join(item) for item in value.flat]))
    return members


def _loaded(array: np.ndarray) -> Member:
    return Member(array.shape, array.dtype.kind == "U", lambda: array)


def _hdf5_members(group: "Node", prefix: str, name: str) -> Iterator[tuple[str, Member]]:
    from hmlc_cli.data.hdf5 import DEAD_END

    for key, node in group.children.items():
        path = prefix + key
        if node.problem not in (None, DEAD_END):
            yield (
                path,
                Member((), False, partial(_refuse, f"{name}:/{path} {node.problem}"), is_elsewhere=True),
            )
        elif getattr(node.value, "shape", None) is not None:
            yield path, _dataset(node.value, f"{name}:/{path}")
        elif not key.startswith("#"):  # MATLAB's own
            inside = dict(_hdf5_members(node, f"{path}/", name))
            parts = {part.removeprefix(f"{path}/"): member for part, member in inside.items()}
            matrix = _sparse_group(node.attrs, parts, name)
            yield from [(path, matrix)] if matrix else inside.items()


def _sparse_group(attrs: Any, parts: dict[str, Member], name: str) -> Member | None:
    """A sparse matrix as MATLAB stores it, or as AnnData and others do."""
    if "MATLAB_sparse" in attrs and "ir" in parts:
        shape = (attrs["MATLAB_sparse"], parts["jc"].shape[0] - 1)
        return _sparse("csc", shape, [parts[key] for key in ("data", "ir", "jc")], name)
    if "indptr" not in parts or not ("shape" in attrs or "shape" in parts):
        return None
    layout = "csc" if "csc" in str(attrs.get("encoding-type", attrs.get("format"))) else "csr"
    shape = attrs["shape"] if "shape" in attrs else parts["shape"].load()
    return _sparse(layout, shape, [parts[key] for key in ("data", "indices", "indptr")], name)


def _refuse(message: str) -> None:
    raise HmlcError(message)


def _dataset(node: Any, name: str) -> Member:
    from hmlc_cli.data.hdf5 import missing_filter, plain

    matlab_class = plain(node.attrs.get("MATLAB_class", ""))

    def load() -> Any:
        check_array(node.shape, _STRING if node.dtype.hasobject else node.dtype, name)
        try:
            values = np.asarray(node[()])
        except OSError:
            if lacking := missing_filter(node):
                _refuse(f"{name} {lacking}")
            raise
        if matlab_class == "cell":
            return np.array([_matlab_text(node.file[reference][()]) for reference in values.flat])
        if matlab_class == "char":
            return np.array([_matlab_text(row) for row in values.T])
        return values.T if matlab_class else values  # MATLAB stores columns first

    if matlab_class in ("cell", "char"):
        return Member((math.prod(node.shape) if matlab_class == "cell" else node.shape[-1],), True, load)
    return Member(node.shape[::-1] if matlab_class else node.shape, node.dtype.kind in "OS", load)


def _matlab_text(units: np.ndarray) -> str:
    return units.astype("<u2").tobytes().decode("utf-16-le", errors="replace")
