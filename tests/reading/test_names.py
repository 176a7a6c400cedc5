import pytest

from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.opening import open_source
from hmlc_cli.reading.read import read_names
from hmlc_cli.reading.vocabularies.load import load_hierarchy
from hmlc_cli.reading.vocabularies.mappings import read_class_names, read_keep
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
        "00,bare soil\n01,007\n02,tag\n",
        ",0\n0,bare soil\n1,007\n2,tag\n",
        "Classes\n0\tbare soil\n1\t007\n2\ttag\n",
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


@pytest.mark.parametrize(
    "text",
    [
        "CCAT,Corporate\nC11,Strategy\nC12,Legal",
        "title,Titel\ntext,Text",
        "class 1,First\nclass 2,Second",
        "void,-1\nroad,0",
        "a.jpg,1,2\nb.jpg,5,7",
    ],
)
@pytest.mark.parametrize("header", ["", "id,name\n"])
def test_a_first_name_is_not_lost_as_a_header(tmp_path, text, header):
    what, firsts = "ids" if ".jpg" in text else "classes", [line.split(",")[0] for line in text.split("\n")]
    assert read_names(save(tmp_path, header + text), what) == firsts


@pytest.mark.parametrize(
    "text",
    [
        "LabelName,DisplayName\n/m/01,Tortoise",
        "name,description\n/m/01,Tortoise",
        "label,code,description\nTortoise,/m/01,A reptile",
    ],
)
def test_the_likeliest_headings_give_codes_their_names(tmp_path, text):
    assert read_class_names(save(tmp_path, text)) == {"/m/01": "Tortoise"}


@pytest.mark.parametrize(
    "text", ["bare soil\nkitty,cat\npuppy,dog", "code,label,parent\n1,bare soil,\n2,kitty,cat\n3,puppy,dog"]
)
def test_labels_to_keep_with_the_classes_above_them(tmp_path, text):
    assert read_keep(open_source(save(tmp_path, text))) == {"bare soil": "", "kitty": "cat", "puppy": "dog"}


def test_a_concept_is_named_by_its_first_label(tmp_path):
    text = "uri,notation,prefLabel\nhttp://a/1,1,cat\nhttp://a/1,1,kitty\nhttp://a/2,2,dog"
    found = load_hierarchy(save(tmp_path, text))
    assert list(found.names) == ["cat", "dog"]
    assert found.about("cat").aliases == ("1", "kitty")


def test_a_repeated_class_is_named(tmp_path):
    with pytest.raises(HmlcError, match="repeats 'a'"):
        read_names(save(tmp_path, "a\nb\na\n"))


@pytest.mark.parametrize("read", [read_names, read_class_names, load_hierarchy])
def test_a_file_of_nothing_but_a_remark_is_refused(tmp_path, read):
    with pytest.raises(HmlcError, match="has no rows"):
        read(save(tmp_path, "#made today\n"))
