"""From an image file to its samples as they are stored, and from those to a picture or to measurements."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from hmlc_cli import limits
from hmlc_cli.errors import HmlcError
from hmlc_cli.images.bands import BUNDLE_MAGIC, Bands, band_name, band_positions, unbundle

TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PNG_MAGIC = b"\x89PNG\r\n\x1a\n"
_PNG_DEPTH_AT = 24
_HUGE = 1e30  # GIS programs mark a gap with the largest float, and do not always say so
_TOO_LARGE = (
    f"it would take decoding over {limits.PIXELS:,} pixels at once; "
    "save it as a tiled TIFF, which `hmlc predict --tile` reads in parts"
)

# Pillow refuses twice its setting, from the header alone, and only warns below that.
Image.MAX_IMAGE_PIXELS = limits.PIXELS // 2
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@dataclass(frozen=True)
class Raster:
    samples: NDArray  # height x width x bands
    white: float
    colours: int | None  # how many leading bands are grey or RGB; None where the file does not say
    alpha: bool = False  # the band after the colours is opacity
    premultiplied: bool = False
    inverted: bool = False
    orientation: int = 1
    no_data: tuple[float | None, ...] = ()  # each band's value where nothing was measured
    names: tuple[str, ...] | None = None  # of the bands, if each came from a file of its own

    @property
    def deep(self) -> bool:
        return self.samples.dtype.itemsize > 1


Decoded = Raster | Image.Image  # the second is upright, 8-bit, and grey, RGB or RGBA


@contextmanager
def decoding() -> Iterator[None]:
    """Turn the codecs' many errors into one."""
    try:
        yield
    except HmlcError:
        raise
    except Image.UnidentifiedImageError:
        raise HmlcError("not a JPEG, PNG or TIFF image") from None
    except Image.DecompressionBombError:
        raise HmlcError(_TOO_LARGE) from None
    except Exception as error:
        cause = getattr(error, "strerror", None) or f"damaged: {str(error).strip() or type(error).__name__}"
        raise HmlcError(cause) from error


def refuse_too_large(pixels: int, samples: int) -> None:
    """Every four samples of an image with many bands count as a pixel."""
    if max(pixels, samples // 4) > limits.PIXELS:
        raise HmlcError(_TOO_LARGE)


def read_raster(data: bytes, at_least: int | None = None) -> Decoded:
    """A JPEG may be decoded at a reduced size, with sides of `at_least`; ``info["size"]`` is its own."""
    if not data:
        raise HmlcError("the file is empty")
    with decoding():
        if data.startswith(BUNDLE_MAGIC) and (files := unbundle(data)):
            bands = {name: as_raster(read_raster(content)) for name, content in files.items()}
            shapes = {name: band.samples.shape for name, band in bands.items()}
            return join_bands(bands, shapes, range(joint_size(shapes)[0]))
        if is_deep_png(data):
            return _read_deep_png(data)
        return (_read_tiff(data) if data.startswith(TIFF_MAGIC) else None) or _read_plain(data, at_least)


def is_deep_png(start: bytes) -> bool:
    return start.startswith(_PNG_MAGIC) and start[_PNG_DEPTH_AT] == 16


def as_raster(decoded: Decoded) -> Raster:
    if isinstance(decoded, Raster):
        return decoded
    samples = np.atleast_3d(np.asarray(decoded))
    return Raster(samples, 255, colours=1 if decoded.mode == "L" else 3, alpha=decoded.mode == "RGBA")


def joint_size(shapes: Mapping[str, tuple[int, ...]]) -> tuple[int, int]:
    """The height and width of the finest of some band files, which must all show the same ground."""
    height, width = max(shapes.values())[:2]
    if len({band_name(name) for name in shapes}) < len(shapes):
        raise HmlcError("a band has files at several resolutions; keep the finest")
    for name, (rows, columns, count) in shapes.items():
        if count != 1:
            raise HmlcError(f"the file of band {name} holds {count} bands; give one in each")
        if abs(rows * width - columns * height) > max(height, width):
            raise HmlcError(
                f"band {name} is {columns} x {rows} pixels, which is not the shape of {width} x {height}; "
                "crop the bands to the same ground"
            )
    return height, width


def finer(positions: Sequence[int], length: int, fine_length: int) -> NDArray:
    """The coarse pixel under the centre of each fine one."""
    return (2 * np.asarray(positions) + 1) * length // (2 * fine_length)


def join_bands(bands: Mapping[str, Raster], shapes: Mapping[str, tuple[int, ...]], rows: range) -> Raster:
    """`rows` of the finest grid, on which coarser pixels are repeated. Each band starts at the first."""
    height, width = joint_size(shapes)
    refuse_too_large(len(rows) * width, len(rows) * width * len(bands))
    planes = []
    for name, band in bands.items():
        down, across = finer(rows, shapes[name][0], height), finer(range(width), shapes[name][1], width)
        planes.append(band.samples[down - down[0], :, 0][:, across])
    return Raster(
        np.stack(planes, axis=2),
        white=max(band.white for band in bands.values()),
        colours=None,
        no_data=tuple((*band.no_data, None)[0] for band in bands.values()),
        names=tuple(map(band_name, bands)),
    )


def tiff_picture(file: Any) -> Any:
    """The page or series that holds a TIFF's grey, RGB or multi-band samples; None for other colours."""
    from tifffile import COMPRESSION, PHOTOMETRIC

    series, page = file.series[0], file.series[0].keyframe
    # Grey pages are the bands of one picture; further RGB pages are other pictures.
    if page.photometric in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK):
        return series
    # Aerial photographs mostly come so, and the JPEG codec gives RGB.
    is_jpeg = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    return page if (is_jpeg and page.axes.endswith("S")) or page.photometric == PHOTOMETRIC.RGB else None


def bands_last(samples: NDArray, axes: str) -> NDArray:
    samples = np.moveaxis(samples, [axes.index("Y"), axes.index("X")], [0, 1])
    return samples.reshape(*samples.shape[:2], -1)


def tiff_raster(samples: NDArray, page: Any) -> Raster:
    """Height x width x bands samples, as a TIFF page describes them."""
    from tifffile import EXTRASAMPLE, PHOTOMETRIC

    extra, count = page.extrasamples[0] if page.extrasamples else 0, samples.shape[2]
    is_rgb = page.photometric == PHOTOMETRIC.RGB or count == 3
    colours = 3 if is_rgb else 1 if count == 1 or (count == 2 and extra) else None
    signed, no_data = samples.dtype.kind == "i", page.tags.valueof("GDAL_NODATA")
    return Raster(
        samples,
        white=1.0 if samples.dtype.kind == "f" else 2 ** (np.max(page.bitspersample) - signed).item() - 1,
        colours=colours,
        alpha=bool(extra) and colours is not None and count > colours,
        premultiplied=extra == EXTRASAMPLE.ASSOCALPHA,
        inverted=page.photometric == PHOTOMETRIC.MINISWHITE,
        orientation=int(page.tags.valueof("Orientation", 1)),
        no_data=(float(no_data.replace(",", ".")),) * count if no_data else (),
    )


def _read_plain(data: bytes, at_least: int | None) -> Image.Image:
    image = Image.open(io.BytesIO(data))
    image.info["size"] = image.size
    if at_least:
        image.draft(None, (at_least, at_least))
    ImageOps.exif_transpose(image, in_place=True)
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    return image if image.mode == mode else image.convert(mode)


def _read_deep_png(data: bytes) -> Raster:
    import imagecodecs  # Pillow drops the low byte of 16-bit colour

    image = Image.open(io.BytesIO(data))  # which refuses one that is too large
    samples = np.atleast_3d(imagecodecs.png_decode(data))
    count = samples.shape[2]
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    return Raster(samples, 65535, 3 if count > 2 else 1, alpha=count in (2, 4), orientation=orientation)


def _read_tiff(data: bytes) -> Raster | None:
    import tifffile

    with tifffile.TiffFile(io.BytesIO(data)) as file:
        if (holder := tiff_picture(file)) is None:
            return None
        refuse_too_large(holder.keyframe.imagelength * holder.keyframe.imagewidth, holder.size)
        return tiff_raster(bands_last(holder.asarray(), holder.axes), holder.keyframe)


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
