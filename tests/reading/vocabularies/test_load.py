import gzip
import json

import openpyxl
import pytest

from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import ClassInfo, Retired
from hmlc_cli.limits import HIERARCHY_BYTES, HIERARCHY_DEPTH, NESTING
from hmlc_cli.reading.vocabularies import sheet
from hmlc_cli.reading.vocabularies.load import load_hierarchy
from tests.support import DATA, needs_data

PAIRS = {("animal", "cat"), ("animal", "dog"), ("dog", "no"), ("dog", "010")}
TABLE = "parent,child\nanimal,cat\nanimal,dog\ndog,no\ndog,010\n"
OBO = """format-version: 1.2
default-namespace: process

[Term]
id: X:1
name: root

[Term]
id: X:2
name: 5\\' end ! a comment
alt_id: X:20
is_a: X:1 {source="a"} ! root
is_a: OTHER:7

[Term]
id: X:3
name: piece
is_a: X:1
relationship: part_of X:20 ! by its old id
relationship: part_of X:5
relationship: regulates X:6

[Term]
id: X:4
is_obsolete: true
is_a: X:1
consider: X:7
consider: X:3

[Term]
id: X:7
is_obsolete: true
replaced_by: X:8

[Term]
id: X:8
is_obsolete: true
replaced_by: X:20

[Term]
id: X:5
namespace: place

[Term]
id: X:6
is_a: X:4

[Typedef]
id: part_of
is_a: overlaps
"""


@pytest.fixture
def load(tmp_path):
    def write_and_load(content, name="h"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_hierarchy(str(tmp_path / name))

    return write_and_load


@pytest.mark.parametrize(
    "content",
    [
        "animal:\n  cat:\n  dog:\n    no: {}\n    010: null\n",
        "animal:\n- cat\n- dog: [no, 010]\n",
        "# settings\nname: pets\nhierarchy:\n  animal: {cat: [], dog: [no, 010]}\nleaves: [cat]\n",
        "animal:\n  children:\n    cat:\n    dog: {children: [no, 010]}\n",
        "classes:\n  animal: {cat: , dog: [no, 010]}\n",
        "animal: [cat, dog]\ndog: [no, 010]\n",
        "animal: {}\ncat: {parents: [animal]}\ndog: {parents: animal}\n"
        "no: {parents: dog}\n010: {parents: dog}",
        json.dumps({"animal": {"cat": None, "dog": ["no", "010"]}}, separators=",:"),
        json.dumps(
            {
                "name": "animal",
                "children": [{"name": "cat", "size": 3}, {"name": "dog", "children": ["no", "010"]}],
            }
        ),
        TABLE,
        TABLE.replace(",", "\t").split("\n", 1)[1],
        TABLE.replace(",", " ").split("\n", 1)[1],
        TABLE.replace(",", ";").replace("\n", "\r\n").encode("utf-16"),
        gzip.compress(TABLE.encode("utf-8-sig"), mtime=0),
        "Our pets\n\n" + TABLE + "# the end\n```\n",
        "Child,Parent\nanimal,\ncat,animal\ndog,animal\nno,dog\n010,dog\n",
        "label\tparent\tdepth\nanimal\tNA\t1\ncat\tanimal\t2\ndog\tanimal\t2\nno\tdog\t3\n010\tdog\t3\n",
        "id,name,parent_id\n7,animal,\n1,cat,7.0\n2,dog,7.0\n3,no,2.0\n4,010,2.0\n",
        "id,name,ParentID\n7,animal,0\n1,cat,7\n2,dog,7\n3,no,2\n4,010,2\n",
    ],
)
def test_every_form_gives_the_same_hierarchy_whatever_the_file_is_called(load, content):
    hierarchy = load(content)
    assert set(hierarchy.pairs()) == PAIRS
    assert len(hierarchy) == 5


def test_a_spreadsheet(tmp_path):
    book = openpyxl.Workbook()
    for line in TABLE.split():
        book.active.append(line.split(","))
    book.save(tmp_path / "h.xlsx")
    assert set(load_hierarchy(tmp_path / "h.xlsx").pairs()) == PAIRS


def test_a_table_gives_kinds_codes_and_singletons(load):
    hierarchy = load("parent,child,relation,code\ndeer,antlers,part_of,A1\nhorn,antlers,is_a,\nsky,,,\n")
    assert hierarchy.names == ["deer", "antlers", "horn", "sky"]
    assert hierarchy.info == {"antlers": ClassInfo(part_of=("deer",), code="A1")}


def test_equal_names_with_different_ids_are_different_classes(load):
    hierarchy = load("id,name,parent_id\n1,a,\n2,b,\n3,other,1\n4,other,2\n")
    assert hierarchy.pairs() == [("a", "other (3)"), ("b", "other (4)")]


def test_a_parent_may_be_spelled_almost_as_its_own_child(load):
    assert load("parent,child\nWater,water\nWater,sea\n").names == ["Water", "water", "sea"]


def test_an_accent_is_the_same_however_it_was_typed(load):
    assert load("parent,child\nros\xe9,a\nrose\u0301,b\n").names == ["ros\xe9", "a", "b"]


def test_a_name_nested_twice_is_one_class(load):
    assert load("pet: [cat, dog]\nhunter: [cat]").pairs() == [
        ("pet", "cat"),
        ("pet", "dog"),
        ("hunter", "cat"),
    ]


def test_records_may_nest_as_deep_as_a_hierarchy_may_be(load):
    def chain(depth):
        return "".join(f'{{"name": "c{i}", "children": [' for i in range(depth)) + "]}" * depth

    assert load(chain(HIERARCHY_DEPTH)).levels.max() == HIERARCHY_DEPTH
    with pytest.raises(HmlcError, match=f"nested more than {NESTING} deep"):
        load(chain(5000))
    with pytest.raises(HmlcError, match=f"path of 5,001 classes, and the limit is {HIERARCHY_DEPTH}"):
        load("".join(f"c{i},c{i + 1}\n" for i in range(5000)))


@pytest.mark.parametrize(
    "content",
    [
        "<http://x.org/1>\tmills\n<http://x.org/2>\tlocks, canals\t12.3\n",
        'uri,label_en,notation\nhttp://x.org/1,mills,\nhttp://x.org/2,"locks, canals",12.3\n',
    ],
)
def test_an_annif_vocabulary_has_names_and_no_edges(load, content):
    hierarchy = load(content)
    assert (hierarchy.keys, hierarchy.titles) == (
        ["http://x.org/1", "http://x.org/2"],
        ["mills", "locks, canals"],
    )
    assert (hierarchy.pairs(), hierarchy.about("locks, canals").aliases) == ([], ("12.3",))


@pytest.mark.parametrize("whole", [True, False])
def test_the_supercategories_of_coco(load, whole):
    pairs = [("animal", "cat"), ("animal", "dog"), ("person", "person")]
    categories = [{"id": i, "name": name, "supercategory": above} for i, (above, name) in enumerate(pairs, 1)]
    document = {
        "images": [{"id": 1}],
        "annotations": [{"image_id": 1, "category_id": 1}],
        "categories": categories,
    }
    hierarchy = load(json.dumps(document if whole else categories), "instances.json")
    assert set(pairs[:2]) <= set(hierarchy.pairs()) and hierarchy.is_leaf[hierarchy.index["person"]]


def test_obo(load):
    hierarchy = load(OBO)
    assert hierarchy.names == ["X:1", "X:2", "X:3", "X:5", "X:6"]
    assert hierarchy.pairs() == [("X:1", "X:2"), ("X:1", "X:3"), ("X:2", "X:3")]
    assert hierarchy.info["X:2"] == ClassInfo(
        title="5' end", former=("X:20", "X:7", "X:8"), namespace="process"
    )
    assert hierarchy.retired == {"X:4": Retired(consider=("X:2", "X:3"))}
    assert hierarchy.info["X:3"].part_of == ("X:2",)
    assert hierarchy.info["X:5"].namespace == "place"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("parent,child\na,b\nb,c\nc,a\n", "cycle: a > b > c > a"),
        ("parent,child\na,b\nb,b\n", "line 3: 'b' is its own parent"),
        ("parent,child\n", "a header but no rows"),
        ("breed,species\npug,dog\n", "expected the columns parent and child"),
        ("label,description\nDR,retinopathy\n", "expected the columns parent and child"),
        ("a,b,c\na,b,d\n", "--from paths"),
        ("cat\ndog\n", "wordnet"),
        ("parent,child,relation\na,b,regulates\n", "line 2: the relation 'regulates'"),
        ("id,name,parent_id\n1,a,\n2,b,1\n3,c,9\n", "line 4: 'c' has the unknown parent '9'"),
        ("a:\n  b:\n  b:\n", "line 3: duplicate key 'b'"),
        ("a:\n  b:\n    a:\n", "cycle"),
        ("a: ['']", "empty name"),
        ("{}", "holds no classes"),
        ("# nothing\n", "holds no classes"),
        ('{"links": [{"source": "a", "target": "b"}]}', "not a nested hierarchy"),
        ("parent,child\nanimal,cat\nAnimal.,dog\n", "both 'Animal.' and 'animal'"),
        ("Ober,Unter\na,b\na,c\nc,d\n", "could be a header"),
        ("classes:\n  a: {}\n  b: {parent: a}", "the fields are parents"),
        ("format: hmlc-hierarchy\nversion: 3\n", "newer"),
        ("<?xml version='1.0'?><rdf/>", "is XML"),
        (b"\x89HDF\r\n\x1a\n" + bytes(99), "is an HDF5 file"),
        ("[Term]\nid: X:1\nis_a: X:9\n", "line 3: X:1 has the unknown parent X:9"),
        ("[Term]\nid: X:1\nid: X:2\n", "line 3: a second id"),
        ("[Term]\nname: a\n", "has no id"),
        ("[Term]\nid: X:1\nis_a:", "line 3: is_a has no value"),
        ("format-version: 1.2\n", r"holds no \[Term\]"),
    ],
)
def test_bad_files_are_refused_by_name(load, content, message):
    with pytest.raises(HmlcError, match=f"(?s)bad_file.*{message}"):
        load(content, "bad_file")


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with open(tmp_path / "big.yaml", "w") as file:
        file.write("a: [b]\n" * 1000)
        file.truncate(HIERARCHY_BYTES + 1)
    with pytest.raises(HmlcError, match="larger than 64 MiB"):
        load_hierarchy(tmp_path / "big.yaml")


def test_the_limit_holds_after_decompression(load, monkeypatch):
    monkeypatch.setattr(sheet, "HIERARCHY_BYTES", 1000)
    with pytest.raises(HmlcError, match="larger than"):
        load(gzip.compress(b"a,b\n" * 1000))


def test_a_file_hides_a_shipped_name_but_a_folder_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "aid").write_text(TABLE)
    (tmp_path / "pets").mkdir()
    assert set(load_hierarchy("aid").pairs()) == PAIRS
    assert load_hierarchy("pets").name == load_hierarchy("Pets").name == "pets"
    with pytest.raises(HmlcError, match="those shipped are aid, bigearthnet"):
        load_hierarchy("zzz.yaml")


@needs_data("vocabularies")
@needs_data("ucm")
@needs_data("cafa")
@pytest.mark.parametrize(
    ("file", "classes", "edges"),
    [
        ("ucm/nested_hierarchy.yaml", 30, 26),
        ("cafa/IDPO_disorder_function.obo", 20, 19),
        ("vocabularies/corine.tsv", 64, 59),
        ("vocabularies/ethec.tsv", 723, 717),
    ],
)
def test_published_files(file, classes, edges):
    hierarchy = load_hierarchy(DATA / file)
    assert (len(hierarchy), len(hierarchy.edges)) == (classes, edges)
