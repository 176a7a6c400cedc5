import pytest

from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.read import read_names
from tests.reading.samples import save


@pytest.mark.parametrize(
    "text",
    [
        "bare soil\n007\ntag\n",
        "\ufeff bare soil \r\n\r\n007\r\ntag",
        "class\nbare soil\n007\ntag\n",
        "# my classes\nbare soil\n007\ntag\n",
        "bare soil,007,tag\n",
        "index,name\n0,bare soil\n1,007\n2,tag\n",
        "2\ttag\n0\tbare soil\n1\t007\n",
        "0 bare soil\n1 007\n2 tag\n",
        "label\tdescription\nbare soil\tearth\n007\tan agent\ntag\ta game\n",
        '["bare soil", "007", "tag"]',
        '{"tag": 2, "bare soil": 0, "007": 1}',
    ],
)
def test_class_lists(tmp_path, text):
    assert read_names(save(tmp_path, text, "classes.txt")) == ["bare soil", "007", "tag"]


@pytest.mark.parametrize(
    "names",
    [
        ["bare soil", "wet soil"],
        ["sky", "Fruit trees, berries"],
        ["image", "tag"],
        ["Beaches, dunes", "Mine, dump"],
        ["sky"],
    ],
)
def test_a_plain_list_keeps_whole_lines(tmp_path, names):
    assert read_names(save(tmp_path, "\n".join(names), "classes.txt")) == names


@pytest.mark.parametrize(
    "text",
    [
        "007\n12\n",
        "image_id\n007\n12\n",
        "IMAGE\\LABEL\tcat\n007\t1\n12\t0\n",
        "007,1,0\n12,0,1\n",
        "007 3\n12 5\n",
    ],
)
def test_id_lists(tmp_path, text):
    assert read_names(save(tmp_path, text, "ids.txt"), "ids") == ["007", "12"]


def test_a_repeated_class_is_named(tmp_path):
    with pytest.raises(HmlcError, match="repeats 'a'"):
        read_names(save(tmp_path, "a\nb\na\n"))
