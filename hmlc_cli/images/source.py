"""The images of a data set, as loose files or packed inside the data file."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from hmlc_cli.data.tars import read_file
from hmlc_cli.errors import HmlcError
from hmlc_cli.images import decode
from hmlc_cli.images.bands import Bands, band_files, bundle
from hmlc_cli.images.decode import Decoded, as_raster, read_raster
from hmlc_cli.images.scene import read_window, split_window


@dataclass(frozen=True)
class BandStatistics:
    """Each band's mean and standard deviation over a model's training images, in the files' own units."""

    mean: list[float]
    std: list[float]


@dataclass(frozen=True)
class ImageSource:
    """One image per row. With `statistics` they are read as measurements, and otherwise as pictures."""

    root: Path
    paths: Sequence[str]  # each a file, or as `data.tars`, `bands` or `scene` describes
    bands: Bands | None = None
    white_level: float | None = None
    packed: Callable[[int], bytes] | None = None  # reads a row's file, in place of `root`
    statistics: BandStatistics | None = None
    threads: int | None = None  # that may decode them, if not the usual number

    def require_root(self) -> None:
        if self.packed is None and not self.root.exists():
            raise HmlcError(
                f"{self.root}: the image folder is not there; say where it is with --image-root DIR"
            )

    def read(self, row: int) -> bytes:
        """The encoded file of one row, or the bundle of its band files."""
        with self.naming(row):
            return self._read(row)

    def image(self, row: int, at_least: int | None = None) -> Image.Image:
        """The decoded picture of one row."""
        with self.naming(row):
            return decode.picture(self.decoded(row, at_least), self.bands, self.white_level)

    def measurements(self, row: int) -> NDArray[np.float32]:
        """Bands x height x width values, with NaN where there is none."""
        with self.naming(row):
            return decode.measurements(self.decoded(row), self.bands)

    def preview(self, row: int, at_least: int | None = None) -> Image.Image:
        """Any row as something to look at."""
        with self.naming(row):
            return decode.preview(self.decoded(row, at_least), self.bands)

    def decoded(self, row: int, at_least: int | None = None) -> Decoded:
        scene, window = split_window(self.paths[row])
        if window and not self.packed:
            return read_window(self.root / scene, window)
        return read_raster(self._read(row), at_least)

    def digested(self, row: int) -> tuple[Decoded, str]:
        """The image, as small as it decodes, and a digest of its content."""
        if split_window(self.paths[row])[1] and not self.packed:
            raster = as_raster(decoded := self.decoded(row))
            described = vars(raster) | {"samples": (raster.samples.shape, raster.samples.dtype)}
            data = repr(described).encode() + raster.samples.tobytes()
        else:
            decoded = read_raster(data := self._read(row), 1)
        return decoded, hashlib.sha256(data).hexdigest()[:32]

    @contextmanager
    def naming(self, row: int) -> Iterator[None]:
        """Put the row's path before any error."""
        try:
            yield
        except (HmlcError, OSError) as error:
            raise HmlcError(f"{self.paths[row]}: {getattr(error, 'strerror', error)}") from error

    def _read(self, row: int) -> bytes:
        if self.packed:
            return self.packed(row)
        path = self.root / self.paths[row]
        if files := band_files(str(path)):
            return bundle({name: read_file(Path(file)) for name, file in files.items()})
        return read_file(path)
