"""The images of a data set, as loose files or packed inside the data file."""

from __future__ import annotations

import hashlib
import logging
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.formats.images.decode import decode_image
from hmlc_cli.formats.images.find import MOST_LISTED
from hmlc_cli.progress import Progress, silent
from hmlc_cli.resources import thread_count

log = logging.getLogger(__name__)

_CHECK_BLOCK = 256


@dataclass(frozen=True)
class PackedFile:
    """Encoded files joined end to end in `file`: row i lies from `offsets[i]` up to `offsets[i + 1]`.

    Reading keeps no handle, so any thread or forked worker may do it.
    """

    file: Path
    offsets: NDArray[np.int64]

    def __call__(self, row: int) -> bytes:
        with open(self.file, "rb") as stream:
            stream.seek(self.offsets[row])
            return stream.read(self.offsets[row + 1] - self.offsets[row])


@dataclass(frozen=True)
class ImageSource:
    """One image per row, and how to turn its samples into colours (see `decode_image`)."""

    root: Path
    paths: Sequence[str]
    bands: tuple[int, ...] | None = None
    white_level: float | None = None
    packed: Callable[[int], bytes] | None = None  # reads a row's file, in place of `root`

    def read(self, row: int) -> bytes:
        """The encoded file of one row."""
        try:
            return self.packed(row) if self.packed else (self.root / self.paths[row]).read_bytes()
        except OSError as error:
            raise HmlcError(f"{self.paths[row]}: {error.strerror}") from error

    def image(self, row: int, at_least: int | None = None) -> Image.Image:
        """The decoded picture of one row."""
        return self._decode(row, self.read(row), at_least)

    def inspect(self, row: int) -> tuple[str, float | None]:
        """Decode a row's image, and return a digest of its file and its peak if it is deeper than 8 bits."""
        data = self.read(row)
        return hashlib.sha256(data).hexdigest()[:32], self._decode(row, data, 1).info.get("peak")

    def _decode(self, row: int, data: bytes, at_least: int | None) -> Image.Image:
        try:
            return decode_image(data, self.bands, self.white_level, at_least)
        except HmlcError as error:
            raise HmlcError(f"{self.paths[row]}: {error}") from error


def check_images(
    source: ImageSource, progress: Progress = silent, rows: Sequence[int] | None = None
) -> list[str]:
    """Decode every image (of `rows`), and list all that fail in one error. Returns a digest of each file."""
    rows = range(len(source.paths)) if rows is None else rows
    if source.packed is None and not source.root.is_dir():
        raise HmlcError(
            f"{source.root}: the image folder is not there; say where it is with --image-root DIR"
        )
    digests, peaks, problems = [], [], []
    for done, result in enumerate(_inspect_all(source, rows), 1):
        if isinstance(result, HmlcError):
            problems.append(str(result))
        else:
            digests.append(result[0])
            peaks += [] if result[1] is None else [result[1]]
        progress(done, len(rows), "checking images")
    if problems:
        most = MOST_LISTED if len(problems) < len(rows) else 5
        more = [f"and {len(problems) - most:,} more"] if len(problems) > most else []
        heading = (
            f"{source.root}: cannot read {len(problems):,} of {counted(len(rows), 'image')}; "
            "replace the files or remove their rows:"
        )
        raise HmlcError("\n  ".join([heading, *problems[:most], *more]))
    if peaks and source.white_level is None:
        _warn_of_exposure(float(np.median(peaks)))
    return digests


def pack_images(
    source: ImageSource, progress: Progress = silent
) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """`/image_data/bytes` and `/image_data/offsets`. The bytes are mapped from a temporary file."""
    offsets = np.zeros(len(source.paths) + 1, dtype=np.int64)
    with tempfile.TemporaryFile() as spool:
        for row in range(len(source.paths)):
            offsets[row + 1] = offsets[row] + spool.write(source.read(row))
            progress(row + 1, len(source.paths), "packing images")
        spool.flush()
        return np.memmap(spool, dtype=np.uint8, mode="r"), offsets


def _inspect_all(source: ImageSource, rows: Sequence[int]) -> Iterator[tuple[str, float | None] | HmlcError]:
    def attempt(row: int) -> tuple[str, float | None] | HmlcError:
        try:
            return source.inspect(row)
        except HmlcError as error:
            return error

    with ThreadPoolExecutor(thread_count()) as pool:
        for start in range(0, len(rows), _CHECK_BLOCK):
            yield from pool.map(attempt, rows[start : start + _CHECK_BLOCK])


def _warn_of_exposure(typical_peak: float) -> None:
    if typical_peak < 0.25:
        look = f"nearly black: a typical one peaks at {typical_peak:.1%} of its sample type's range"
    elif typical_peak > 2:
        look = f"washed out: a typical one peaks at {typical_peak:g}, where 1 is white"
    else:
        return
    log.warning("the images will look %s; give embed and train-maple --white-level VALUE", look)
