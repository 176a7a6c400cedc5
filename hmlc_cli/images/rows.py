"""The images of a data file, and data files for loose images and for the tiles of large ones."""

import logging
import os
import tempfile
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.tars import is_archive_name
from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.images.bands import read_bands
from hmlc_cli.images.find import is_image_name, list_images, name_images
from hmlc_cli.images.scene import map_transform, scene_size, split_window, windows
from hmlc_cli.images.source import ImageSource
from hmlc_cli.images.survey import survey_images
from hmlc_cli.progress import tracked
from hmlc_cli.resources import require_memory

log = logging.getLogger(__name__)

_BYTES_PER_TILE = 1000  # its id, path, position and digest, as Python objects


def image_source(data: DataFile, image_root: str | None = None) -> ImageSource:
    """/images, read from /image_data where the file is packed. It needs `data` to stay open."""
    data.require("images")
    attrs = data.attrs("images")
    bands = read_bands(attrs.get("bands"))
    paths = data.read_strings("images")
    if not data.has("image_data"):
        root = image_root or attrs.get("root")
        if root is None and not all(map(os.path.isabs, paths)):
            raise data.error("images", "has no attribute `root`; give the folder as --image-root DIR")
        return ImageSource(Path(root or "/").absolute(), paths, bands)
    offsets = data.read("image_data/offsets").astype(np.int64)
    rises = offsets.shape == (len(paths) + 1,) and (np.diff(offsets, prepend=0) >= 0).all()
    if not rises or (offsets[-1],) > data.shape("image_data/bytes"):
        raise data.error("image_data/offsets", "must be n + 1 rising positions in /image_data/bytes")

    def read(row: int) -> bytes:
        return data.read("image_data/bytes", slice(offsets[row], offsets[row + 1])).tobytes()

    return ImageSource(Path(data.name), paths, bands, packed=read)


def pack(data: DataFile, files: Iterable[bytes], count: int) -> None:
    """Store an encoded file for each of `count` rows inside the data file."""
    with tempfile.TemporaryFile() as spool:
        offsets = _write_end_to_end(tracked("packing images", files, count), spool)
        content = np.memmap(spool, np.uint8, "r") if offsets[-1] else np.zeros(0, np.uint8)
    data.put("image_data/bytes", content)
    data.put("image_data/offsets", offsets)


def put_packed(data: DataFile, names: Sequence[str], files: Iterable[bytes]) -> None:
    """Give each row an image that has no file of its own, once all are seen to decode."""
    data.update("images", list(names))
    pack(data, files, len(names))
    survey_images(image_source(data))


def unpacked(source: ImageSource, rows: Container[int], file: Path) -> ImageSource:
    """A source that other processes can use for `rows`: packed images are copied out to `file`.

    The data file may be a pipe's spool, and may be replaced while a long run still needs its images.
    """
    if source.packed is None:
        return source
    files = (source.read(row) if row in rows else b"" for row in range(len(source.paths)))
    try:
        with open(file, "wb") as stream:
            return replace(source, packed=partial(_read_part, file, _write_end_to_end(files, stream)))
    except OSError as error:
        raise HmlcError(f"cannot write {file}: {error.strerror}; set TMPDIR to a larger disk") from error


def _write_end_to_end(files: Iterable[bytes], stream: IO[bytes]) -> np.ndarray:
    """Returns where each starts, and where the last ends."""
    offsets = np.cumsum([0, *map(stream.write, files)], dtype=np.int64)
    stream.flush()
    return offsets


def _read_part(file: Path, offsets: np.ndarray, row: int) -> bytes:
    with open(file, "rb") as stream:  # anew, so that any thread or process may do it
        stream.seek(offsets[row])
        return stream.read(offsets[row + 1] - offsets[row])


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


def tile_images(
    data: DataFile, rows: Iterable[int], tile: int, stride: int, image_root: str | None = None
) -> DataFile:
    """One row for each tile of the images in `rows`, placed by /tiles. Only headers are read.

    A scene's labels do not hold for each of its tiles, so the file has no classes.
    """
    source = image_source(data, image_root)
    if source.packed is not None:
        raise HmlcError(f"{data.name} is packed, so its images cannot be read in parts; tile their files")
    source.require_root()
    ids: list[str] = []
    paths, scenes, boxes, bounds = [], [], [], []
    for row in rows:
        path = source.paths[row]
        with source.naming(row):
            if split_window(path)[1]:
                raise HmlcError("it is a tile already; leave out --tile, or give the scene")
            height, width = scene_size(source.root / path)
            count = len(ids) + (height // stride + 1) * (width // stride + 1)
            require_memory(count * _BYTES_PER_TILE, f"listing {counted(count, 'tile')} at --stride {stride}")
            transform = map_transform(source.root / path)
        found = windows(height, width, tile, stride)
        ids += [window.of(data.ids[row]) for window in found]
        paths += [window.of(path) for window in found]
        scenes += [data.ids[row]] * len(found)
        boxes.append(np.array(found, dtype=np.int64))
        bounds.append(_on_map(boxes[-1], np.full((2, 3), np.nan) if transform is None else transform))
    tiled = DataFile.create(ids, [], data.name)
    tiled.put("images", paths, data.attrs("images") | {"root": str(source.root)})
    tiled.put("history", data.history())
    tiled.put("tiles", None, {"tile": tile, "stride": stride})
    tiled.put("tiles/scene", scenes)
    tiled.put("tiles/window", np.concatenate(boxes))
    if not np.isnan(placed := np.concatenate(bounds)).all():
        tiled.put("tiles/bounds", placed)
    log.info("%s of %s", counted(len(ids), "tile"), counted(len(boxes), "image"))
    return tiled


def _on_map(boxes: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """West, south, east and north, around each window's corners."""
    corners = boxes[:, None, :2] + boxes[:, None, 2:] * [[0, 0], [1, 0], [0, 1], [1, 1]]
    placed = corners @ transform[:, :2].T + transform[:, 2]
    return np.concatenate([placed.min(axis=1), placed.max(axis=1)], axis=1)
