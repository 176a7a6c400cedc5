import csv

import pytest

from hmlc_cli.hierarchy.summary import statistics
from hmlc_cli.reading.read import read_names
from hmlc_cli.reading.vocabularies.load import load_hierarchy, shipped_names
from tests.support import DATA, needs_data

NAMES = [
    *("aid", "bigearthnet", "cars", "corel5k", "corine", "dfc15", "espgame"),
    *("ethec", "hpa", "iaprtc12", "mlrsnet", "mured", "padchest", "pets"),
]


def leaves(name):
    hierarchy = load_hierarchy(name)
    return {
        class_name for class_name, is_leaf in zip(hierarchy.names, hierarchy.is_leaf, strict=True) if is_leaf
    }


def table(file):
    with open(DATA / "vocabularies" / file) as stream:
        return list(csv.DictReader(stream, delimiter="\t"))


def test_the_names():
    assert shipped_names() == NAMES


@pytest.mark.parametrize("name", NAMES)
def test_each_says_where_it_comes_from_and_has_no_ambiguous_spelling(name, caplog):
    hierarchy = load_hierarchy(name)
    assert not caplog.text
    assert hierarchy.name == name
    assert "own file" in hierarchy.source or "not a file of" in hierarchy.source
    assert "model-" in hierarchy.source
    assert ("No clinician" in hierarchy.source) == (name in ("hpa", "mured", "padchest"))
    others = [other for about in hierarchy.info.values() for other in (*about.aliases, about.code) if other]
    assert len({*others, *hierarchy.names}) == len(others) + len(hierarchy)


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("aid", [4, 9, 15, 7]),
        ("hpa", [6, 28]),
        ("pets", [2, 37]),
        ("cars", [9, 196]),
        ("ethec", [6, 21, 135, 561]),
    ],
)
def test_levels_as_in_the_maple_papers_table_4(name, levels):
    assert statistics(load_hierarchy(name))["classes_per_level"] == levels


@needs_data("vocabularies")
@pytest.mark.parametrize("file", ["dfc15.txt", "mlrsnet.txt", "hpa.txt", "padchest.txt", "mured.tsv"])
def test_leaves_are_the_data_sets_labels(file):
    assert leaves(file.split(".")[0]) == set(read_names(DATA / "vocabularies" / file))


@needs_data("ucm")
def test_aid_has_uc_merceds_labels():
    assert leaves("aid") == set(
        (DATA / "ucm/LandUse_Multilabeled.txt").read_text().split("\n")[0].split()[1:]
    )


@needs_data("vocabularies")
@pytest.mark.parametrize(
    ("name", "file"), [("pets", "oxford_pets.tsv"), ("cars", "stanford_cars.tsv"), ("ethec", "ethec.tsv")]
)
def test_edges_are_the_data_sets(name, file):
    assert set(load_hierarchy(name).pairs()) == {
        (r["parent"], r["label"]) for r in table(file) if r["parent"]
    }


@needs_data("vocabularies")
def test_bigearthnets_labels_have_their_codes():
    info = load_hierarchy("bigearthnet").info
    codes = {name: info[name].code.replace(".", "") for name in leaves("bigearthnet")}
    assert codes == {row["label"]: row["clc_code"] for row in table("bigearthnet43.tsv")}


@needs_data("vocabularies")
@pytest.mark.parametrize("name", ["aid", "dfc15", "mlrsnet", "corine"])
def test_coded_classes_are_corines(name):
    standard = {".".join(row["code"]): row["label"] for row in table("corine.tsv")}
    hierarchy = load_hierarchy(name)
    codes = {class_name: about.code for class_name, about in hierarchy.info.items() if about.code}
    assert all(class_name.split(" (")[0] == standard[code] for class_name, code in codes.items())
    assert all(codes[child][:-2] == codes[parent] for parent, child in hierarchy.pairs() if child in codes)


@needs_data("corel5k")
@needs_data("vocabularies")
@pytest.mark.parametrize(
    "file", ["corel5k/corel5k_dictionary.txt", "vocabularies/espgame.txt", "vocabularies/iaprtc12.txt"]
)
def test_tags_are_the_data_sets(file):
    path = DATA / file
    assert load_hierarchy(path.stem.removesuffix("_dictionary")).names == path.read_text().split()
