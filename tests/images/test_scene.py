import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

from hmlc_cli.errors import HmlcError
from hmlc_cli.images import scene
from hmlc_cli.images.decode import as_raster
from hmlc_cli.images.scene import Window, map_transform, scene_size, windows
from hmlc_cli.images.source import ImageSource

RANDOM = np.random.default_rng(0)
BANDS = RANDOM.integers(0, 4000, (70, 52, 5), np.uint16)
RGB = RANDOM.integers(0, 256, (70, 52, 3), np.uint8)
PLANES = np.moveaxis(BANDS, 2, 0)
GREY = {"photometric": "minisblack"}


def assert_windows_are_the_wholes(folder, path):
    whole = as_raster(ImageSource(folder, [path]).decoded(0)).samples
    assert scene_size(folder / path) == whole.shape[:2]
    for window in windows(*whole.shape[:2], 24, 19):
        part = as_raster(ImageSource(folder, [window.of(path)]).decoded(0)).samples
        np.testing.assert_array_equal(part, whole[window.y : window.y + 24, window.x : window.x + 24])


@pytest.mark.parametrize(
    "layout", [{}, {"rowsperstrip": 9}, {"tile": (32, 16)}], ids=["whole", "strips", "tiles"]
)
@pytest.mark.parametrize(
    "coding", [{}, {"byteorder": ">"}, {"compression": "lzw", "predictor": True}], ids=str
)
@pytest.mark.parametrize(
    ("samples", "options"),
    [
        (RGB, {}),
        (BANDS[..., 0], {}),
        (BANDS, GREY | {"planarconfig": "contig"}),
        (PLANES, GREY | {"planarconfig": "separate"}),
        (PLANES, GREY),
    ],
    ids=["rgb", "grey", "interleaved", "planes", "pages"],
)
def test_windows_of_a_tiff(tmp_path, samples, options, coding, layout):
    tifffile.imwrite(tmp_path / "a.tif", samples, **options, **coding, **layout)
    assert_windows_are_the_wholes(tmp_path, "a.tif")
    assert len(scene._slabs[-1].rows) < 70 or (not layout and "compression" in coding)


def test_windows_of_other_images(tmp_path):
    turned = Image.Exif()
    turned[274] = 6
    Image.fromarray(RGB).save(tmp_path / "a.jpg", exif=turned)
    Image.fromarray(RGB).convert("P").save(tmp_path / "b.tif")
    Image.fromarray(BANDS[..., 0]).save(tmp_path / "c.png")
    smooth = np.broadcast_to(np.arange(70, dtype=np.uint8)[:, None, None] * 3, RGB.shape)
    tifffile.imwrite(tmp_path / "d.tif", smooth, compression="jpeg", tile=(32, 32))
    for name, step in (("B02", 1), ("B05", 2)):
        tifffile.imwrite(
            tmp_path / f"e_{name}.tif", BANDS[::step, ::step, step], compression="zlib", rowsperstrip=4
        )
    for path in ("a.jpg", "b.tif", "c.png", "d.tif", "e_{B02,B05}.tif"):
        assert_windows_are_the_wholes(tmp_path, path)


def test_only_a_few_rows_are_held(tmp_path, monkeypatch):
    monkeypatch.setattr(scene, "SLAB_BYTES", 0)
    tifffile.imwrite(tmp_path / "a.tif", RGB)
    assert_windows_are_the_wholes(tmp_path, "a.tif")
    assert [slab.rows for slab in scene._slabs] == [range(46, 70)]


@pytest.mark.parametrize("name", ["8.png", "16.png", "strip.tif"])
def test_a_small_file_that_claims_too_many_pixels_is_refused_from_its_header(tmp_path, name):
    if name.endswith(".png"):
        Image.fromarray(RGB[..., 0] if name == "8.png" else BANDS[..., 0]).save(tmp_path / name)
        content = bytearray((tmp_path / name).read_bytes())
        content[16:24] = struct.pack(">II", 60_000, 60_000)
        content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
        (tmp_path / name).write_bytes(content)
    else:
        tifffile.imwrite(tmp_path / name, RGB, compression="zlib")
        with tifffile.TiffFile(tmp_path / name, mode="r+") as file:
            for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
                file.pages[0].tags[tag].overwrite(60_000)
    for path in (name, Window(0, 0, 224, 224).of(name)):
        with pytest.raises(HmlcError, match=f"{name}.*over 250,000,000 pixels"):
            ImageSource(tmp_path, [path]).image(0)


def test_windows_cover_the_scene():
    assert [window[:2] for window in windows(4, 10, 4, 4)] == [(0, 0), (4, 0), (6, 0)]
    assert [window.x for window in windows(2, 10, 2, 5)] == [0, 5]
    assert windows(3, 2, 4, 4) == [Window(0, 0, 2, 3)]


@pytest.mark.parametrize(("raster_type", "corner"), [(1, (500, 9000)), (2, (495, 9010))])
def test_a_geotiff_places_its_pixels(tmp_path, raster_type, corner):
    tags = [(33550, "d", 3, (10, 20, 0)), (33922, "d", 6, (0, 0, 0, 500, 9000, 0))]
    tifffile.imwrite(
        tmp_path / "a.tif", RGB, extratags=[*tags, (34735, "H", 8, (1, 1, 0, 1, 1025, 0, 1, raster_type))]
    )
    assert (map_transform(tmp_path / "a.tif") @ [3, 2, 1]).tolist() == [corner[0] + 30, corner[1] - 40]
    tifffile.imwrite(tmp_path / "a.tif", RGB)
    assert map_transform(tmp_path / "a.tif") is None
