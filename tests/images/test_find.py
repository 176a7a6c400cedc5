import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
import tifffile

from hmlc_cli.errors import HmlcError
from hmlc_cli.images import survey
from hmlc_cli.images.find import find_images, folder_classes, list_images
from hmlc_cli.images.rows import unpacked
from hmlc_cli.images.source import ImageSource
from hmlc_cli.images.survey import check_images

FILES = ["cat/1.jpg", "cat/Tom.v2.PNG", "dog/1.jpg", "dog/deep/rex.tif"]


@pytest.fixture
def root(tmp_path):
    for name in [*FILES, "cat/._1.jpg", "cat/notes.txt", ".thumbs/rex.jpg"]:
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "dog" / "loop").symlink_to(tmp_path)
    return tmp_path


def test_listing_skips_hidden_files_and_loops(root):
    assert list_images(root) == FILES


@pytest.mark.parametrize(
    ("row_id", "file"),
    [
        *((name, 3) for name in ("rex", "rex.tif", "deep/rex", "rex.jpg", "dog\\deep\\rex.tif")),
        *((name, 1) for name in ("Tom.v2", "tom.v2.png")),
        *((name, 2) for name in ("dog/1", "./dog/1.jpg", "/old/place/dog/1.jpg")),
    ],
)
def test_ids_match_files(root, row_id, file):
    assert find_images(root, [row_id]) == [FILES[file]]


def test_every_missing_or_ambiguous_id_is_listed(root):
    missing = ["cat/rex", *(f"gone{i}" for i in range(20))]
    with pytest.raises(HmlcError) as caught:
        find_images(root, ["1", "rex", "rex.tif", *missing])
    assert all(repr(name) in str(caught.value) for name in missing)
    assert "1 (cat/1.jpg or dog/1.jpg)" in str(caught.value) and "(rex and rex.tif)" in str(caught.value)


def test_one_folder_per_class(root):
    paths, classes, columns, _ = folder_classes(root)
    assert (paths, classes, columns.tolist()) == (FILES, ["cat", "deep", "dog"], [0, 0, 2, 1])
    (root / "stray.jpg").touch()
    with pytest.raises(HmlcError, match="1 image outside any class folder"):
        folder_classes(root)


def test_packed_images_are_safe_in_worker_processes(root):
    packed = ImageSource(root / "gone", FILES, packed=ImageSource(root, FILES).read)
    source = unpacked(packed, range(4), root / "packed")
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert list(pool.map(source.read, [0, 1, 2, 3] * 10)) == [name.encode() for name in FILES] * 10


def test_dim_deep_images_ask_for_a_white_level(tmp_path, monkeypatch):
    warnings = []
    monkeypatch.setattr(survey.log, "warning", lambda text, *values: warnings.append(text % values))
    tifffile.imwrite(tmp_path / "a.tif", np.full((5, 5), 4000, np.uint16))
    check_images(ImageSource(tmp_path, ["a.tif"], white_level=4095))
    assert not warnings
    check_images(ImageSource(tmp_path, ["a.tif"]))
    assert "--white-level" in warnings[0]
