"""Decode an image file of any common depth and layout into upright 8-bit RGB."""

from __future__ import annotations

import io
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from hmlc_cli.errors import HmlcError, counted

_TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PNG_MAGIC = b"\x89PNG\r\n\x1a\n"
_PNG_DEPTH_AT = 24
_MOST_SAMPLES = 2**30


@dataclass(frozen=True)
class _Raster:
    samples: NDArray  # height x width x bands
    white: float
    colours: int | None  # how many leading bands are grey or RGB; None where the file does not say
    alpha: bool = False  # the band after the colours is opacity
    premultiplied: bool = False
    inverted: bool = False
    orientation: int = 1


def parse_bands(text: str) -> tuple[int, ...]:
    """Read ``4,3,2``: the bands to show as red, green and blue, or one as grey, counted from 1."""
    parts = text.replace(",", " ").split()
    if len(parts) not in (1, 3) or not all(part.isdecimal() and int(part) > 0 for part in parts):
        raise HmlcError(f"--bands {text}: give one band or three, counted from 1, such as 4,3,2")
    return tuple(int(part) for part in parts)


def decode_image(
    data: bytes,
    bands: tuple[int, ...] | None = None,
    white_level: float | None = None,
    at_least: int | None = None,
) -> Image.Image:
    """The picture as a viewer shows it: EXIF rotation applied, and transparency laid over white.

    Samples deeper than 8 bits are scaled so that `white_level` is white; the default is the largest value
    of their type, or 1 for floating point. The result's ``info["peak"]`` is then the largest sample as a
    share of white. A JPEG may be decoded at a reduced size, with sides of `at_least` pixels.
    """
    if not data:
        raise HmlcError("the file is empty")
    try:
        raster = None
        if data.startswith(_TIFF_MAGIC):
            raster = _read_tiff(data)
        elif data.startswith(_PNG_MAGIC) and data[_PNG_DEPTH_AT] == 16:
            raster = _read_deep_png(data)
        if raster is not None:
            return _render(raster, bands, white_level)
        image = _read_plain(data, at_least)
        if bands is not None:
            return _render(_Raster(np.atleast_3d(np.asarray(image)), 255, None), bands, None)
        return _over_white(image)
    except HmlcError:
        raise
    except Image.UnidentifiedImageError:
        raise HmlcError("not a JPEG, PNG or TIFF image") from None
    except Exception as error:  # each codec has its own errors for a damaged file
        raise HmlcError(f"damaged: {str(error).strip() or type(error).__name__}") from error


def _read_plain(data: bytes, at_least: int | None) -> Image.Image:
    image: Image.Image = Image.open(io.BytesIO(data))
    if at_least:
        image.draft(None, (at_least, at_least))
    image.load()
    ImageOps.exif_transpose(image, in_place=True)
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    return image if image.mode == mode else image.convert(mode)


def _over_white(image: Image.Image) -> Image.Image:
    if image.mode == "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    return image if image.mode == "RGB" else image.convert("RGB")


def _read_deep_png(data: bytes) -> _Raster:
    import imagecodecs  # Pillow drops the low byte of 16-bit colour

    samples = np.atleast_3d(imagecodecs.png_decode(data))
    count = samples.shape[2]
    orientation = Image.open(io.BytesIO(data)).getexif().get(ExifTags.Base.Orientation, 1)
    return _Raster(samples, 65535, 3 if count > 2 else 1, alpha=count in (2, 4), orientation=orientation)


def _read_tiff(data: bytes) -> _Raster | None:
    """The samples of a grey, RGB or multi-band TIFF; None for the colour models that Pillow converts."""
    import tifffile

    with tifffile.TiffFile(io.BytesIO(data)) as file:
        series = file.series[0]
        page = series.keyframe
        kinds = tifffile.PHOTOMETRIC
        if page.photometric not in (kinds.MINISWHITE, kinds.MINISBLACK, kinds.RGB):
            return None
        if series.size > _MOST_SAMPLES:
            raise HmlcError(f"too large at {' x '.join(map(str, series.shape))}; cut it into tiles")
        is_rgb = page.photometric == kinds.RGB
        # Grey pages are the bands of one picture; further RGB pages are other pictures.
        holder = page if is_rgb else series
        samples = np.moveaxis(holder.asarray(), [holder.axes.index("Y"), holder.axes.index("X")], [0, 1])
        samples = samples.reshape(*samples.shape[:2], -1)
        extra = page.extrasamples[0] if page.extrasamples else 0
        count = samples.shape[2]
        colours = 3 if is_rgb or count == 3 else 1 if count == 1 or (count == 2 and extra) else None
        signed = samples.dtype.kind == "i"
        return _Raster(
            samples,
            white=1.0 if samples.dtype.kind == "f" else 2 ** (np.max(page.bitspersample) - signed).item() - 1,
            colours=colours,
            alpha=bool(extra) and colours is not None and count > colours,
            premultiplied=extra == tifffile.EXTRASAMPLE.ASSOCALPHA,
            inverted=page.photometric == kinds.MINISWHITE,
            orientation=int(page.tags.valueof("Orientation", 1)),
        )


def _render(raster: _Raster, bands: tuple[int, ...] | None, white_level: float | None) -> Image.Image:
    count = raster.samples.shape[2]
    if bands is None and raster.colours is None:
        raise HmlcError(f"it has {count} bands; choose three with --bands, such as 4,3,2")
    if bands is not None and max(bands) > count:
        raise HmlcError(f"it has {counted(count, 'band')}, but --bands asks for band {max(bands)}")
    chosen = [band - 1 for band in bands] if bands else list(range(raster.colours or 0))
    deep = raster.samples.dtype.itemsize > 1
    white = white_level if deep and white_level else raster.white
    values = np.nan_to_num(raster.samples[..., chosen].astype(np.float32) / white)
    peak = float(values.max())
    values = 1 - values.clip(0, 1) if raster.inverted else values.clip(0, 1)
    if raster.alpha and bands is None:
        opacity = raster.samples[..., [len(chosen)]] / raster.white
        values = (values if raster.premultiplied else values * opacity) + 1 - opacity
    pixels = np.rint(values.clip(0, 1) * 255).astype(np.uint8)
    image = Image.fromarray(np.ascontiguousarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3))))
    image.getexif()[ExifTags.Base.Orientation] = raster.orientation
    ImageOps.exif_transpose(image, in_place=True)
    if deep:
        image.info["peak"] = peak
    return image
