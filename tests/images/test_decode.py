import io

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from hmlc_cli.errors import HmlcError
from hmlc_cli.images.bands import parse_bands
from hmlc_cli.images.decode import picture, read_raster
from tests.support import DATA, needs_data

RGB = np.random.default_rng(0).integers(256, size=(6, 9, 3), dtype=np.uint8)
GREY = RGB[..., 0]
DEEP = RGB.astype(np.uint16) * 257
OPACITY = np.where(RGB[..., 1:2] > 128, 255, 0).astype(np.uint8)
RGBA = np.dstack([RGB, OPACITY])
OVER_WHITE = np.where(OPACITY, RGB, 255)
BANDS = np.dstack([DEEP[..., ::-1], DEEP[..., :2] // 2])  # blue, green, red and two more


def saved(array, kind="PNG", mode=None, **options):
    stream, image = io.BytesIO(), Image.fromarray(array)
    (image.convert(mode, palette=Image.Palette.ADAPTIVE) if mode else image).save(stream, kind, **options)
    return stream.getvalue()


def tiff(array, **options):
    stream = io.BytesIO()
    tifffile.imwrite(stream, array, **options)
    return stream.getvalue()


def pixels(data, *options):
    return np.asarray(picture(read_raster(data), *options))


SAME_PICTURE = {
    "png": (saved(RGB), RGB),
    "grey": (saved(GREY), GREY),
    "bilevel": (saved(GREY > 99), (GREY > 99) * 255),
    "bilevel tiff": (saved(GREY > 99, "TIFF", compression="group4"), (GREY > 99) * 255),
    "palette": (saved(RGB, mode="P"), RGB),
    "palette tiff": (saved(RGB, "TIFF", mode="P"), RGB),
    "cmyk tiff": (saved(RGB, "TIFF", mode="CMYK"), RGB),
    "alpha": (saved(RGBA), OVER_WHITE),
    "grey alpha": (saved(np.dstack([GREY, OPACITY])), OVER_WHITE[..., 0]),
    "colour key": (saved(GREY, transparency=int(GREY[0, 0])), np.where(GREY == GREY[0, 0], 255, GREY)),  # noqa: SIM300
    "alpha tiff": (saved(RGBA, "TIFF"), OVER_WHITE),
    "16-bit grey": (saved(DEEP[..., 0]), GREY),
    "16-bit colour": (imagecodecs.png_encode(DEEP), RGB),
    "16-bit alpha": (imagecodecs.png_encode(RGBA.astype(np.uint16) * 257), OVER_WHITE),
    "16-bit lzw": (tiff(DEEP, compression="lzw", byteorder=">"), RGB),
    "planar": (tiff(np.moveaxis(DEEP, 2, 0), photometric="rgb", planarconfig="separate"), RGB),
    "float": (tiff(RGB / np.float32(255), photometric="rgb"), RGB),
    "white is zero": (tiff(255 - GREY, photometric="miniswhite"), GREY),
    "near infrared": (tiff(RGBA, photometric="rgb", extrasamples=["unspecified"]), RGB),
    "rgb pages": (tiff(np.stack([RGB, 255 - RGB]), photometric="rgb"), RGB),
}


@pytest.mark.parametrize("name", SAME_PICTURE)
def test_every_encoding_gives_the_picture(name):
    data, expected = SAME_PICTURE[name]
    np.testing.assert_array_equal(pixels(data), np.broadcast_to(np.atleast_3d(expected), RGB.shape))


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, -1), (8, 1)])
def test_exif_rotation(orientation, turns):
    exif = Image.Exif()
    exif[274] = orientation
    np.testing.assert_array_equal(
        pixels(saved(RGB, "JPEG", exif=exif)), np.rot90(pixels(saved(RGB, "JPEG")), turns)
    )
    np.testing.assert_array_equal(pixels(saved(DEEP[..., 0], exif=exif))[..., 0], np.rot90(GREY, turns))
    tags = [(274, "H", 1, orientation, True)]
    np.testing.assert_array_equal(pixels(tiff(DEEP, extratags=tags)), np.rot90(RGB, turns))
    palette = saved(RGB, "TIFF", mode="P", exif=exif)
    np.testing.assert_array_equal(pixels(palette), np.rot90(RGB, turns))


@pytest.mark.parametrize("layout", ["contig", "separate", None])
def test_bands(layout):
    data = tiff(
        BANDS if layout == "contig" else np.moveaxis(BANDS, 2, 0),
        photometric="minisblack",
        planarconfig=layout,
    )
    np.testing.assert_array_equal(pixels(data, parse_bands("3,2,1")), RGB)
    np.testing.assert_array_equal(pixels(data, parse_bands("3"))[..., 2], GREY)
    with pytest.raises(HmlcError, match="it has 5 bands; choose three with --bands"):
        pixels(data)
    with pytest.raises(HmlcError, match="asks for band 6"):
        pixels(data, (6, 2, 1))


@pytest.mark.parametrize("text", ["0,1,2", "1,-2", "red", ""])
def test_bad_bands(text):
    with pytest.raises(HmlcError, match="counted from 1"):
        parse_bands(text)


def test_white_level_scales_only_deep_images():
    np.testing.assert_array_equal(pixels(tiff(RGB.astype(np.uint16) * 16), None, 255 * 16), RGB)
    np.testing.assert_array_equal(pixels(tiff(RGB), None, 255 * 16), RGB)


@pytest.mark.parametrize(
    "data", [saved(RGB), saved(RGB, "JPEG"), tiff(DEEP), saved(DEEP[..., 0])], ids=range(4)
)
def test_a_file_cut_short_is_an_error(data):
    for length in (0, 10, len(data) // 2, len(data) - 40):
        with pytest.raises(HmlcError):
            read_raster(data[:length], at_least=1)


@needs_data("ucm")
def test_uc_merceds_own_tiffs():
    for path in (DATA / "ucm" / "tiff").iterdir():
        np.testing.assert_array_equal(pixels(path.read_bytes()), Image.open(path).convert("RGB"))
