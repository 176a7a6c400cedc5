"""A data file whose rows are the tiles of large scenes."""

from __future__ import annotations

import logging
from collections.abc import Iterable

import numpy as np

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.images.rows import image_source
from hmlc_cli.images.scene import map_transform, scene_size, split_window, windows
from hmlc_cli.resources import require_memory

log = logging.getLogger(__name__)

_BYTES_PER_TILE = 1000  # its id, path, position and digest, as Python objects


def tile_images(
    data: DataFile, rows: Iterable[int], tile: int, stride: int, image_root: str | None = None
) -> DataFile:
    """One row for each tile of the images in `rows`, placed by /tiles. Only headers are read.

    A scene's labels do not hold for each of its tiles, so the file has no classes.
    """
    source = image_source(data, image_root)
    if source.packed is not None:
        raise HmlcError(
            f"{data.name} holds packed images, which cannot be read in parts; give --tile the files"
        )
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
