"""Files inside tar archives, such as WebDataset's shards, read in place.

Such a file has the path that it would have if its archive were a folder: ``shard-07.tar/000123.jpg``.
"""

import functools
import posixpath
import tarfile
import threading
from pathlib import Path

from hmlc_cli.errors import HmlcError

_lock = threading.Lock()  # so that the threads which decode images list each archive once between them


def is_archive_name(name: str) -> bool:
    return name.lower().endswith((".tar", ".tar.gz", ".tgz"))


def members(archive: Path) -> dict[str, tuple[int, int]]:
    """Where each file of an archive starts, and its size."""
    with _lock:
        return _members(archive, archive.stat().st_mtime_ns)


def locate(path: Path) -> tuple[Path, int, int]:
    """The file that holds a path's content, in a folder or an archive; where that starts; and its size."""
    try:
        return path, 0, path.stat().st_size
    except NotADirectoryError:
        archive = next(parent for parent in path.parents if parent.is_file())
    if (place := members(archive).get(path.relative_to(archive).as_posix())) is None:
        raise HmlcError("its archive has no such file")
    return archive, *place


def read_file(path: Path, most: int | None = None) -> bytes:
    """The content, or at `most` its first bytes."""
    file, start, size = locate(path)
    with open(file, "rb") as stream:
        stream.seek(start)
        return stream.read(min(size, most or size))


@functools.cache
def _members(archive: Path, _changed: int) -> dict[str, tuple[int, int]]:
    try:
        with open(archive, "rb") as stream, tarfile.open(fileobj=stream, mode="r:") as file:
            found = {
                posixpath.normpath(f"/{item.name}").lstrip("/"): (item.offset_data, item.size)
                for item in file
                if item.isfile()
            }
            # tarfile takes a cut or damaged header for the end, which a block of zeros marks.
            stream.seek(file.offset)
            if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise tarfile.ReadError("it is cut short or damaged")
    except tarfile.TarError as error:
        raise HmlcError(
            f"{archive}: cannot read this archive in place ({error}); "
            "decompress it if it is compressed, or else copy it again"
        ) from error
    return found
