"""The images of a data file, and a data file for loose images."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import HmlcError
from hmlc_cli.images.archives import is_archive_name
from hmlc_cli.images.bands import read_bands
from hmlc_cli.images.find import is_image_name, list_images, name_images
from hmlc_cli.images.source import ImageSource, PackedFile, packed
from hmlc_cli.images.survey import survey_images
from hmlc_cli.progress import Progress, silent


def image_source(
    data: DataFile, image_root: str | None = None, white_level: float | None = None
) -> ImageSource:
    """/images, read from /image_data where the file is packed. It needs `data` to stay open."""
    data.require("images")
    attrs = data.attrs("images")
    bands = read_bands(attrs.get("bands"))
    paths = data.read_strings("images")
    if not data.has("image_data"):
        root = image_root or attrs.get("root")
        if root is None and not all(map(os.path.isabs, paths)):
            raise data.error(
                "images", "has no attribute `root`; say where the images are with --image-root DIR"
            )
        return ImageSource(Path(root or "/").absolute(), paths, bands, white_level)
    offsets = data.read("image_data/offsets").astype(np.int64)
    total = data.shape("image_data/bytes")
    if (
        offsets.shape != (len(paths) + 1,)
        or (np.diff(offsets, prepend=0) < 0).any()
        or (offsets[-1],) > total
    ):
        raise data.error("image_data/offsets", "must be n + 1 rising positions in /image_data/bytes")

    def read(row: int) -> bytes:
        return data.read("image_data/bytes", slice(offsets[row], offsets[row + 1])).tobytes()

    return ImageSource(Path(data.name), paths, bands, white_level, read)


def put_packed(
    data: DataFile, names: Sequence[str], files: Iterable[bytes], progress: Progress = silent
) -> None:
    """Give each row an image that has no file of its own, once all are seen to decode."""
    content, offsets = packed(files, len(names), progress)
    data.update("images", list(names))
    data.put("image_data/bytes", content)
    data.put("image_data/offsets", offsets)
    survey_images(image_source(data), progress)


def pack(data: DataFile, files: Iterable[bytes], count: int) -> None:
    """Store an encoded file for each of `count` rows inside the data file."""
    content, offsets = packed(files, count, silent)
    data.put("image_data/bytes", content)
    data.put("image_data/offsets", offsets)


def stage(source: ImageSource, rows: Sequence[int], file: Path) -> ImageSource:
    """A source that other processes can use for `rows`: packed images are copied out to `file`.

    The data file may be a pipe's spool, and may be replaced while a long run still needs its images.
    """
    if source.packed is None:
        return source
    sizes = np.zeros(len(source.paths) + 1, dtype=np.int64)
    try:
        with open(file, "wb") as stream:
            for row in sorted(rows):
                sizes[row + 1] = stream.write(source.read(row))
    except OSError as error:
        raise HmlcError(
            f"{file}: cannot unpack the images: {error.strerror}; set TMPDIR to a larger disk"
        ) from error
    return replace(source, packed=PackedFile(file, sizes.cumsum()))


def names_images(path: str) -> bool:
    """Whether a command's argument is an image, a folder or an archive, rather than a data file."""
    return _holds_images(path) or is_image_name(path)


def _holds_images(path: str) -> bool:
    return os.path.isdir(path) or is_archive_name(path)


def data_for_images(arguments: Sequence[str], band_files_only: bool = False) -> DataFile:
    """A data file with no classes. One folder gives ids relative to it; otherwise ids are paths as typed."""
    if len(arguments) == 1 and _holds_images(arguments[0]):
        root = os.path.abspath(arguments[0])
        named = name_images(Path(root), list_images(Path(arguments[0])), band_files_only)
        paths = list(named.values())
    else:
        found = []
        for argument in arguments:
            inside = list_images(Path(argument)) if _holds_images(argument) else None
            found += [argument] if inside is None else [os.path.join(argument, path) for path in inside]
        named = name_images(Path(), list(dict.fromkeys(found)), band_files_only)
        root = os.path.commonpath([os.path.dirname(os.path.abspath(path)) for path in named.values()])
        while not os.path.isdir(root):
            root = os.path.dirname(root)
        paths = [os.path.relpath(path, root) for path in named.values()]
    data = DataFile.create(list(named), [], name=arguments[0] if len(arguments) == 1 else "the images")
    data.put("images", paths, {"root": root})
    return data
