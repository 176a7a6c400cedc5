import io
import tarfile

import numpy as np
import pytest
from PIL import Image

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import HmlcError
from hmlc_cli.images.find import find_images, folder_classes, list_images
from hmlc_cli.images.rows import data_for_images, image_source, put_packed
from hmlc_cli.images.source import ImageSource


def png(shade):
    stream = io.BytesIO()
    Image.new("L", (4, 4), shade).save(stream, "PNG")
    return stream.getvalue()


def write_shard(path, shades, mode="w"):
    with tarfile.open(path, mode) as archive:
        for shade in shades:
            for suffix, content in (("png", png(shade)), ("cls", b"%d\n" % (shade % 2))):
                item = tarfile.TarInfo(f"./{shade:03}.{suffix}")
                item.size = len(content)
                archive.addfile(item, io.BytesIO(content))


def shades(source):
    return [np.asarray(source.image(row))[0, 0, 0] for row in range(len(source.paths))]


def test_shards_are_read_in_place_with_their_classes(tmp_path):
    write_shard(tmp_path / "s-0.tar", [10, 21])
    write_shard(tmp_path / "s-1.tar", [32])
    filing = folder_classes(tmp_path)
    assert filing.ids == ["s-0.tar/010.png", "s-0.tar/021.png", "s-1.tar/032.png"]
    assert (filing.classes, filing.columns.tolist(), filing.pairs) == (["0", "1"], [0, 1, 0], [])
    assert shades(ImageSource(tmp_path, find_images(tmp_path, ["032", "010"]))) == [32, 10]
    assert folder_classes(tmp_path / "s-0.tar").columns.tolist() == [0, 1]
    for count, expected in ((1, [10, 21]), (2, [10, 21, 32])):
        data = data_for_images([str(tmp_path / f"s-{shard}.tar") for shard in range(count)])
        assert shades(image_source(data)) == expected
    (tmp_path / "010.png").write_bytes(png(10))  # an archive beside its unpacked files is not read too
    assert list_images(tmp_path) == ["010.png"]


@pytest.mark.parametrize(("mode", "length"), [("w", 2048), ("w", 2100), ("w", 2570), ("w:gz", None)])
def test_a_cut_or_compressed_shard_is_refused(tmp_path, mode, length):
    write_shard(tmp_path / "s.tar", [1, 2], mode)
    (tmp_path / "s.tar").write_bytes((tmp_path / "s.tar").read_bytes()[:length])
    with pytest.raises(HmlcError, match=r"s\.tar: cannot read this archive in place"):
        list_images(tmp_path)


@pytest.mark.parametrize(
    ("folders", "pairs"),
    [
        ("cat/a cat/b dog/c dog", [("cat", "a"), ("cat", "b"), ("dog", "c")]),
        ("train/cat/a test/cat/a test/dog/c", [("cat", "a"), ("dog", "c")]),
        ("train/cat test/cat train/dog", []),
        ("images/cat images/dog", []),
    ],
)
def test_folders_within_folders_are_a_hierarchy(tmp_path, folders, pairs):
    for folder in folders.split():
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        (tmp_path / folder / "1.png").write_bytes(png(0))
    assert folder_classes(tmp_path).pairs == pairs


def test_images_with_no_files_are_packed():
    data = DataFile.create(["a", "b"], [])
    put_packed(data, ["a", "b"], [png(5), png(6)])
    assert shades(image_source(data)) == [5, 6]
    with pytest.raises(HmlcError, match="b: not a JPEG"):
        put_packed(data, ["a", "b"], [png(5), b"text"])
