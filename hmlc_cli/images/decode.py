"""Turn an image's samples into an upright 8-bit RGB picture, or into measurements in their own units."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from hmlc_cli.errors import HmlcError
from hmlc_cli.images.bands import Bands, band_positions
from hmlc_cli.images.raster import Decoded, Raster, as_raster

_HUGE = 1e30  # GIS programs mark a gap with the largest float, and do not always say so


def picture(decoded: Decoded, bands: Bands | None = None, white_level: float | None = None) -> Image.Image:
    """The image as a viewer shows it: rotation applied, and transparency laid over white.

    Samples deeper than 8 bits are scaled so that `white_level` is white; the default is the largest value
    of their type, or 1 for floating point.
    """
    if isinstance(decoded, Image.Image) and bands is None:
        if decoded.mode == "RGBA":
            decoded = Image.alpha_composite(Image.new("RGBA", decoded.size, "white"), decoded)
        return decoded if decoded.mode == "RGB" else decoded.convert("RGB")
    raster = as_raster(decoded)
    chosen = colour_bands(raster, bands)
    white = white_level if raster.deep and white_level else raster.white
    values = np.nan_to_num(raster.samples[..., chosen].astype(np.float32) / white).clip(0, 1)
    values = 1 - values if raster.inverted else values
    if raster.alpha and bands is None:
        opacity = raster.samples[..., [len(chosen)]] / raster.white
        values = (values if raster.premultiplied else values * opacity) + 1 - opacity
    pixels = np.rint(values.clip(0, 1) * 255).astype(np.uint8)
    image = Image.fromarray(np.ascontiguousarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3))))
    image.getexif()[ExifTags.Base.Orientation] = raster.orientation
    ImageOps.exif_transpose(image, in_place=True)
    return image


def colour_bands(raster: Raster, bands: Bands | None) -> list[int]:
    """The positions of red, green and blue, or of grey."""
    chosen = list(range(raster.colours)) if raster.colours and not bands else measured_bands(raster, bands)
    if len(chosen) not in (1, 3) or not (bands or raster.colours):
        raise HmlcError(f"it has {len(chosen)} bands; choose three with --bands, such as 4,3,2")
    return chosen


def measured_bands(raster: Raster, bands: Bands | None) -> list[int]:
    """The positions of the chosen bands, or else of all but a last one that is opacity."""
    count = raster.samples.shape[2]
    if bands:
        return band_positions(bands, count, raster.names)
    return list(range(count - (raster.alpha and count == (raster.colours or 0) + 1)))


def measurements(decoded: Decoded, bands: Bands | None = None) -> NDArray[np.float32]:
    """Bands x height x width values as they are stored, with NaN where there is none."""
    raster = as_raster(decoded)
    chosen = measured_bands(raster, bands)
    values = np.empty((len(chosen), *raster.samples.shape[:2]), dtype=np.float32)
    with np.errstate(over="ignore"):
        for plane, band in zip(values, chosen, strict=True):
            plane[:] = raster.samples[..., band]
            if raster.no_data and (gap := raster.no_data[band]) is not None:
                plane[plane == np.float32(gap)] = np.nan
            if raster.samples.dtype.kind == "f":
                plane[np.abs(plane) > _HUGE] = np.nan
    return values


def preview(decoded: Decoded, bands: Bands | None = None) -> Image.Image:
    """Something to look at: the picture, or the first three bands of measurements, each stretched."""
    raster = as_raster(decoded)
    if not raster.deep and (len(bands) in (1, 3) if bands else raster.colours):
        return picture(decoded, bands)
    values = measurements(raster, bands)[:3]
    for plane in values:
        low, high = np.percentile(known, [2, 98]) if (known := plane[~np.isnan(plane)]).size else (0, 1)
        plane[:] = (plane - low) / (high - low or 1)
    stretched = values[np.arange(3) % len(values)].transpose(1, 2, 0)
    return picture(replace(raster, samples=stretched, white=1.0, colours=3, alpha=False))
