import logging

import numpy as np
import pytest
import tifffile
from PIL import Image

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import HmlcError
from hmlc_cli.images import survey
from hmlc_cli.images.find import find_images, list_images, name_images
from hmlc_cli.images.rows import image_source
from hmlc_cli.images.source import ImageSource
from hmlc_cli.images.survey import check_images, survey_images
from tests.support import DATA, needs_data

SIDES = {"B01": 2, "B8A": 6, "B09": 2, "B08": 12, "B11": 6}


@pytest.fixture
def said(monkeypatch):
    lines = []
    monkeypatch.setattr(survey.log, "warning", lambda text, *values: lines.append(text % values))
    return lines


def write(path, bands, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    planes = {"photometric": "minisblack", "planarconfig": "separate" if len(bands) > 1 else None}
    tifffile.imwrite(path, bands if len(bands) > 1 else bands[0], **planes | options)


def write_patch(start):
    random = np.random.default_rng(0)
    bands = {name: random.integers(1, 4000, (1, side, side), np.uint16) for name, side in SIDES.items()}
    for name, values in bands.items():
        write(start.with_name(f"{start.name}_{name}.tif"), values)
    return {name: np.kron(values[0], np.ones((12 // SIDES[name],) * 2)) for name, values in bands.items()}


def source_of(folder, **options):
    return ImageSource(folder, list_images(folder), **options)


def test_statistics_are_those_of_the_training_rows_without_their_gaps(tmp_path):
    random = np.random.default_rng(0)
    images = [random.normal(1000 * row, 50, (5, 4 + row, 6)).astype(np.float32) for row in range(3)]
    stored = [image.copy() for image in images]
    for gap, column in ((np.nan, 0), (-9999, 1), (-3.4e38, 2)):
        stored[0][2, 0, column], images[0][2, 0, column] = gap, np.nan
    for row, image in enumerate(stored):
        write(tmp_path / f"{row}.tif", image, extratags=[(42113, "s", 0, "-9999")])
    source, _ = survey_images(source_of(tmp_path), training=[0, 1])
    pooled = np.concatenate([image.reshape(5, -1) for image in images[:2]], axis=1).astype(float)
    np.testing.assert_allclose(source.statistics.mean, np.nanmean(pooled, axis=1))
    np.testing.assert_allclose(source.statistics.std, np.nanstd(pooled, axis=1))
    np.testing.assert_array_equal(source.measurements(0), images[0])


@pytest.mark.parametrize(
    ("values", "options", "reading", "count"),
    [
        (np.linspace(-25, 5, 16, dtype=np.float32).reshape(1, 4, 4), {}, {}, 1),
        (np.full((3, 4, 4), 3000, np.uint16), {}, {}, 3),
        (np.full((3, 4, 4), 3000, np.uint16), {}, {"white_level": 4095}, None),
        (np.full((3, 4, 4), 60000, np.uint16), {}, {}, None),
        (np.full((3, 4, 4), 0.8, np.float32), {}, {}, None),
        (np.full((5, 4, 4), 9, np.uint8), {}, {"bands": (4, 3, 2)}, None),
        (np.full((5, 4, 4), 9, np.uint8), {}, {"bands": (4, 3)}, 2),
        (np.full((4, 4, 4), 9, np.uint8), {"photometric": "rgb", "extrasamples": [0]}, {}, 4),
        (np.full((4, 4, 4), 9, np.uint8), {"photometric": "rgb", "extrasamples": [2]}, {}, None),
    ],
    ids=["dB", "12-bit", "white", "16-bit", "float", "colours", "two", "infrared", "opacity"],
)
def test_what_makes_no_good_picture_is_measured(tmp_path, said, values, options, reading, count):
    write(tmp_path / "a.tif", values, **options)
    source, _ = survey_images(source_of(tmp_path, **reading))
    assert (source.statistics and len(source.statistics.mean)) == count and not said
    assert source.preview(0).size == (4, 4)


def test_images_unlike_the_training_ones(tmp_path, said):
    values = np.random.default_rng(0).uniform(0, 4000, (5, 8, 8)).astype(np.float32)
    for name in "ab":
        write(tmp_path / "old" / f"{name}.tif", values)
    trained, _ = survey_images(source_of(tmp_path / "old"))
    write(tmp_path / "new" / "a.tif", values / 10000)
    check_images(source_of(tmp_path / "new", statistics=trained.statistics))
    assert "check that the units" in said[0]
    write(tmp_path / "old" / "c.tif", values[:4])
    for look in (survey_images, check_images):
        with pytest.raises(HmlcError, match=r"1 of 3 images.*\n  c.tif: it has 4 bands, not 5"):
            look(source_of(tmp_path / "old", statistics=trained.statistics))


def test_radar_as_a_picture_is_called_black(tmp_path, said):
    write(tmp_path / "a.tif", np.linspace(-25, 5, 16, dtype=np.float32).reshape(1, 4, 4))
    check_images(source_of(tmp_path))
    assert "look black" in said[0]


def test_much_shrinking_is_warned_of(tmp_path, said):
    Image.new("RGB", (1000, 80)).save(tmp_path / "a.jpg")
    check_images(source_of(tmp_path), side=250)
    assert not said
    check_images(source_of(tmp_path), side=224)
    assert "1 image of up to 1,000 pixels will be shrunk to 224" in said[0]


@pytest.mark.parametrize("pack", [[], ["--pack"]])
@pytest.mark.parametrize(
    ("flags", "names"),
    [([], ["B01", "B08", "B8A", "B09", "B11"]), (["--bands", "b8a,11,B1,8"], ["B8A", "B11", "B01", "B08"])],
)
def test_band_files_are_one_image_on_the_finest_grid(hmlc, tmp_path, flags, names, pack):
    bands = write_patch(tmp_path / "in" / "forest" / "p1" / "p1")
    hmlc("import", "--images", "in", *flags, *pack, "-o", "a.h5")
    with DataFile.open("a.h5") as data:
        assert (data.ids, data.classes) == (["forest/p1"], ["forest"])
        source, _ = survey_images(image_source(data))
        np.testing.assert_array_equal(source.measurements(0), [bands[name] for name in names])
    assert (
        "no file for band 4" in hmlc("import", "--images", "in", "--bands", "4", "-o", "b", status=1).stderr
    )


def test_band_files_side_by_side_are_joined_unless_they_may_be_wells(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("hmlc_cli"), "propagate", True)
    for name in ("x", "y"):
        write_patch(tmp_path / name)
    assert list(name_images(tmp_path, list_images(tmp_path))) == ["x", "y"]  # no plate has a well B8A
    for name in ("x", "y"):
        (tmp_path / f"{name}_B8A.tif").unlink()
    files, joint = list_images(tmp_path), "y_{B01,B08,B09,B11}.tif"
    assert list(name_images(tmp_path, files)) == files and "--bands B01,B08,B09" in caplog.text
    assert name_images(tmp_path, files, band_files_only=True) == {"x": joint.replace("y", "x"), "y": joint}
    assert find_images(tmp_path, ["y", "x_B01"]) == [joint, "x_B01.tif"]
    write(tmp_path / "y_B09.tif", np.ones((1, 2, 5), np.uint16))
    with pytest.raises(HmlcError, match="band B09 is 5 x 2 pixels"):
        ImageSource(tmp_path, [joint]).measurements(0)


def test_a_plain_folder_imports_without_labels(hmlc, tmp_path):
    for name in "ab":
        Image.new("RGB", (4, 4)).save(tmp_path / f"{name}.png")
    hmlc("import", "--images", ".", "-o", "a.h5")
    hmlc("import", "--images", ".", "--hierarchy", "aid", "-o", "b.h5")
    with DataFile.open("a.h5") as plain, DataFile.open("b.h5") as named:
        assert (plain.ids, plain.classes, plain.has("labels")) == (["a.png", "b.png"], [], False)
        assert "airplane" in named.classes and (named.labels() == -1).all()


@needs_data("multispectral")
@pytest.mark.parametrize(
    ("folder", "count"),
    [("EuroSAT_MS", 13), ("BigEarthNet/BigEarthNet-S2", 12), ("BigEarthNet/BigEarthNet-S1", 2)],
)
def test_real_satellite_images(hmlc, folder, count):
    hmlc("import", "--images", DATA / "multispectral" / folder, "-o", "a.h5")
    with DataFile.open("a.h5") as data:
        means = survey_images(image_source(data))[0].statistics.mean
    assert len(means) == count and all(-25 < mean < -5 if count == 2 else 5 < mean < 5000 for mean in means)
