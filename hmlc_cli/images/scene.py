"""Windows of an image too large to hold: a TIFF is read a slab of rows at a time.

A window's path is its scene's, with the W3C's media fragment: ``scene.tif#xywh=448,0,224,224``.
"""

import math
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from hmlc_cli.images import decode
from hmlc_cli.images.bands import band_files
from hmlc_cli.images.decode import Decoded, Raster, decoding

SLAB_BYTES = 2**28  # of decoded rows kept for the next windows, besides the newest slab
_WINDOW = re.compile(r"(.*)#xywh=(\d+),(\d+),(\d+),(\d+)", re.DOTALL)


class Window(NamedTuple):
    """In pixels from the scene's top left corner."""

    x: int
    y: int
    width: int
    height: int

    def of(self, scene: str) -> str:
        return f"{scene}#xywh={','.join(map(str, self))}"


def split_window(path: str) -> tuple[str, Window | None]:
    found = _WINDOW.fullmatch(path)
    return (found[1], Window(*map(int, found.groups()[1:]))) if found else (path, None)


def windows(height: int, width: int, tile: int, stride: int) -> list[Window]:
    """Row by row. Unless the stride leaves gaps, a last one is moved back so as to end at the edge."""

    def starts(length: int) -> list[int]:
        last = max(0, length - tile)
        return sorted({*range(0, last + 1, stride), *([last] if stride <= tile else [])})

    return [Window(x, y, min(tile, width), min(tile, height)) for y in starts(height) for x in starts(width)]


def scene_size(path: Path) -> tuple[int, int]:
    """The height and width, from the file's header."""
    with decoding():
        if files := band_files(str(path)):
            return decode.joint_size({name: _shape(file) for name, file in files.items()})
        return _shape(str(path))[:2]


def map_transform(path: Path) -> NDArray[np.float64] | None:
    """The 2 x 3 matrix that takes (x, y, 1) in a GeoTIFF's pixels to its map's coordinates."""
    with decoding(), _tiff(max(band_files(str(path)).values(), key=_shape, default=str(path))) as holder:
        tags = {} if holder is None else holder.keyframe.geotiff_tags or {}
    if "ModelTransformation" in tags:
        matrix = np.array(tags["ModelTransformation"], dtype=float)[:2, [0, 1, 3]]
    elif "ModelPixelScale" in tags and np.shape(tags.get("ModelTiepoint", ())) == (6,):
        (across, down, *_), (x, y, _, east, north, _) = tags["ModelPixelScale"], tags["ModelTiepoint"]
        matrix = np.array([[across, 0, east - x * across], [0, -down, north + y * down]])
    else:
        return None
    if tags.get("GTRasterTypeGeoKey") == 2:  # the coordinates are those of pixels' centres
        matrix[:, 2] -= matrix[:, :2].sum(axis=1) / 2
    return matrix


@dataclass(frozen=True)
class _Slab:
    scene: tuple[Path, list[int]]  # with the times of its files, which a long-lived process may see change
    rows: range
    content: Decoded

    @property
    def size(self) -> int:
        content = self.content
        return content.samples.nbytes if isinstance(content, Raster) else 4 * math.prod(content.size)


_slabs: list[_Slab] = []
_lock = threading.Lock()


def read_window(path: Path, window: Window) -> Decoded:
    """The samples of a window. Any thread may ask, and it is quickest row by row."""
    x, y, width, height = window
    with _lock, decoding():
        files = band_files(str(path))
        scene = path, [Path(file).stat().st_mtime_ns for file in files.values() or [path]]
        held = (
            slab for slab in _slabs if slab.scene == scene and y in slab.rows and y + height - 1 in slab.rows
        )
        if (slab := next(held, None)) is None:
            while sum(slab.size for slab in _slabs) > SLAB_BYTES:
                _slabs.pop(0)
            rows = range(y, y + height)
            slab = _Slab(scene, *(_joined_rows(files, rows) if files else _read_rows(str(path), rows)))
            _slabs.append(slab)
    if isinstance(slab.content, Image.Image):
        part = slab.content.crop((x, y, x + width, y + height))
        part.info.pop("size", None)
        return part
    top = y - slab.rows.start
    return replace(slab.content, samples=slab.content.samples[top : top + height, x : x + width].copy())


def _joined_rows(files: dict[str, str], rows: range) -> tuple[range, Raster]:
    shapes = {name: _shape(file) for name, file in files.items()}
    height, bands = decode.joint_size(shapes)[0], {}
    for name, file in files.items():
        first, last = decode.finer([rows[0], rows[-1]], shapes[name][0], height).tolist()
        held, content = _read_rows(file, range(first, last + 1))
        band = decode.as_raster(content)
        bands[name] = replace(band, samples=band.samples[first - held.start : last + 1 - held.start].copy())
    return rows, decode.join_bands(bands, shapes, rows)


def _read_rows(path: str, rows: range) -> tuple[range, Decoded]:
    """These rows, and any others that had to be decoded with them."""
    with _tiff(path) as holder:
        if holder is None:
            return range(sys.maxsize), decode.read_raster(Path(path).read_bytes())
        page = holder.keyframe
        if holder is page and page.is_final:
            offset = page.dataoffsets[0]
        else:
            offset = getattr(holder, "dataoffset", None)
        if offset is None:
            rows, samples = _decode_segments(holder, rows)
        else:  # uncompressed, and perhaps in a single strip
            whole = np.memmap(path, page.parent.byteorder + page.dtype.char, "r", offset, holder.shape)
            part = whole[(slice(None),) * holder.axes.index("Y") + (slice(rows.start, rows.stop),)]
            decode.refuse_too_large(len(rows) * page.imagewidth, part.size)
            samples = decode.bands_last(np.array(part), holder.axes)
        return rows, decode.tiff_raster(samples, page)


def _decode_segments(holder: Any, rows: range) -> tuple[range, NDArray]:
    """The strips or tiles of each page that hold these rows."""
    first = holder.keyframe
    pages = [first] if holder is first else list(holder.pages)
    planes, _, height, width, per_pixel = first.shaped
    step = first.tilelength if first.is_tiled else first.rowsperstrip
    across, down = math.ceil(width / first.tilewidth) if first.is_tiled else 1, math.ceil(height / step)
    rows = range(rows.start // step * step, min(height, math.ceil(rows.stop / step) * step))
    shape = (len(rows), width, len(pages), planes, per_pixel)
    decode.refuse_too_large(len(rows) * width, math.prod(shape))
    samples = np.full(shape, first.nodata, first.dtype)
    for number, page in enumerate(pages):
        for plane in range(planes):
            start = (plane * down + rows.start // step) * across
            for index in range(start, start + math.ceil(len(rows) / step) * across):
                if not page.databytecounts[index]:  # a sparse file leaves out what holds no data
                    continue
                first.parent.filehandle.seek(page.dataoffsets[index])
                data = first.parent.filehandle.read(page.databytecounts[index])
                segment, (_, _, top, left, _), _ = first.decode(data, index, jpegtables=page.jpegtables)
                part = segment[0, : height - top, : width - left]
                top -= rows.start
                samples[top : top + len(part), left : left + part.shape[1], number, plane] = part
    return rows, samples.reshape(len(rows), width, -1)


def _shape(path: str) -> tuple[int, int, int]:
    with _tiff(path) as holder:
        if holder is not None:
            height, width = holder.keyframe.imagelength, holder.keyframe.imagewidth
            return height, width, holder.size // (height * width)
    with open(path, "rb") as file:
        is_deep = decode.is_deep_png(file.read(64))
        image = Image.open(file)
        # An image of 16 bits stays as it is stored, like a TIFF, and only its windows are turned.
        turned = image.getexif().get(ExifTags.Base.Orientation, 1) > 4 and not is_deep
        width, height = image.size[::-1] if turned else image.size
        return height, width, len(image.getbands())


@contextmanager
def _tiff(path: str) -> Iterator[Any]:
    """The page or series of a TIFF that can be read in parts, or else None."""
    import tifffile

    with open(path, "rb") as stream:
        if stream.read(4) not in decode.TIFF_MAGIC:
            yield None
            return
    with tifffile.TiffFile(path) as file:
        yield decode.tiff_picture(file)
