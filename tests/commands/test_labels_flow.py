"""What labels and class names mean must survive the trip from one command to the next."""

import json
import logging
from pathlib import Path

import h5py
import numpy as np
import pytest

from hmlc_cli.data.datafile import DataFile

CLUS = """@relation x
@attribute f numeric
@attribute class hierarchical a,a/b,a/c,a/b/d,e
@data
"""
ALIASED = """format: hmlc-hierarchy
version: 1
classes:
  animal: {}
  felis: {parents: [animal], aliases: [cat]}
  dog: {parents: [animal]}
"""


@pytest.fixture
def write(tmp_path):
    def save(**files):
        for name, text in files.items():
            (tmp_path / name.replace("_", ".")).write_text(text)

    return save


def read(name, path="labels"):
    with DataFile.open(name) as data:
        return dict(zip(data.classes, data.read(path).T.tolist(), strict=True))


def test_masking_a_clus_file_hides_the_ancestors_that_followed_from_a_hidden_leaf(hmlc, write):
    write(c_arff=CLUS + "1,a/b/d\n2,a\n3,e\n4,a@a/b@a/b/d\n5,a/b@e\n")
    hmlc("import", "c.arff", "-o", "c.h5")
    hmlc("mask", "c.h5", "--missing", 1, "-o", "m.h5")
    labels = read("m.h5")
    assert (labels["a"], labels["a/b"]) == ([-1, 1, -1, -1, 1], [-1, -1, -1, -1, 1])
    assert read("m.h5", "truth") == read("c.h5", "truth")


@pytest.mark.parametrize("again", [False, True])
def test_a_hidden_leaf_of_a_clus_file_leaves_no_trace(hmlc, write, again):
    def masked(leaves):
        named = ("@".join(np.array(["a/c", "a/b/d", "e"])[row]) or "root" for row in leaves)
        write(c_arff=CLUS + "".join(f"0,{labels}\n" for labels in named))
        hmlc("import", "c.arff", "-o", "m.h5")
        if again:
            hmlc("import", "m.h5", "-o", "m.h5")
        for seed in (1, 2):
            hmlc("mask", "m.h5", "--missing", 0.3, "--seed", seed, "-o", "m.h5")
        return read("m.h5"), read("m.h5", "origin")

    leaves = np.random.default_rng(0).random((60, 3)) < 0.4
    labels, origin = masked(leaves)
    hidden = np.array([origin[name] for name in ("a/c", "a/b/d", "e")]).T == 3
    assert masked(leaves ^ hidden) == (labels, origin)
    assert set(labels["a"]) == {-1, 0, 1}


def test_importing_a_data_file_keeps_what_was_inferred_inferred(hmlc, write):
    write(t_csv="id,cat,dog,animal\na,1,0,0\nb,0,0,0\n", h_yaml="thing:\n  animal: [cat, dog]\n")
    hmlc("import", "--labels", "t.csv", "--hierarchy", "h.yaml", "-o", "a.h5")
    hmlc("complete-labels", "a.h5", "-o", "a.h5")
    for arguments in (["a.h5"], ["--labels", "a.h5", "--classes", "a.h5"]):
        hmlc("import", *arguments, "-o", "b.h5")
        assert read("b.h5") == {"cat": [1, 0], "dog": [0, 0], "animal": [1, 0], "thing": [1, 0]}
        hmlc("mask", "b.h5", "--missing", 1, "-o", "b.h5")
        assert read("b.h5") == {"cat": [-1, -1], "dog": [-1, -1], "animal": [0, 0], "thing": [0, 0]}
    assert "the hidden labels too" in hmlc("import", "b.h5", "-o", "c.h5").stderr


@pytest.mark.parametrize("command", [["import", "-o", "a.h5", "--labels"], ["score", "y.npy", "--truth"]])
@pytest.mark.parametrize("hierarchy", ["corine", "e.tsv"])
def test_numbered_columns_do_not_match_a_hierarchy_by_accident(hmlc, write, command, hierarchy):
    write(e_tsv="parent\tchild\n3\t1\n3\t2\n3\t4\n")
    np.save("y.npy", np.eye(5, 4))
    assert "only numbered" in hmlc(*command, "y.npy", "--hierarchy", hierarchy, status=1).stderr
    hmlc(*command, "y.npy", "--hierarchy", hierarchy, "--rename", "0=0")


def test_codes_still_match(hmlc, write):
    write(t_csv="id,111,112,999\na,1,0,0\nb,0,0,1\n")
    hmlc("import", "--labels", "t.csv", "--hierarchy", "corine", "-o", "a.h5")
    assert read("a.h5")["Urban fabric"] == [1, 0]


def test_scores_may_use_the_name_where_the_labels_used_an_alias(hmlc, write):
    write(t_csv="id,cat,dog\na,1,0\nb,0,1\n", p_csv="id,dog,felis\na,.25,.5\nb,.75,0\n", h_yaml=ALIASED)
    hmlc("import", "--labels", "t.csv", "--scores", "p.csv", "--hierarchy", "h.yaml", "-o", "a.h5")
    assert read("a.h5", "scores") == {"cat": [0.5, 0], "dog": [0.25, 0.75], "animal": [0.5, 0.75]}
    assert json.loads(hmlc("score", "p.csv", "--truth", "a.h5", "--format", "json").stdout)["all"]["ap"] == 1


def test_rename_can_swap_two_classes_under_the_same_hierarchy(hmlc, write):
    write(t_csv="id,cat,dog\na,1,0\nb,0,0\n", h_yaml="animal: [cat, dog]\n")
    hmlc("import", "--labels", "t.csv", "--hierarchy", "h.yaml", "-o", "a.h5")
    swap = ["--rename", "cat=dog", "--rename", "dog=cat"]
    hmlc("complete-labels", "a.h5", "--hierarchy", "h.yaml", *swap, "-o", "a.h5")
    assert read("a.h5") == {"cat": [0, 0], "dog": [1, 0], "animal": [1, 0]}


@pytest.mark.parametrize("classes", [("1.1", "1.10", "2.0"), ("01", "01/02", "02")])
@pytest.mark.parametrize(
    "text",
    [
        ",{},{},{}\na,.9,.2,.4\nb,.1,.3,.8\n",
        "{},{},{}\n.9,.2,.4\n.1,.3,.8\n",
        "a,{0},.9\na,{1},.2\na,{2},.4\nb,{0},.1\nb,{1},.3\nb,{2},.8\n",
        "id,class,score\na,{0},.9\na,{1},.2\na,{2},.4\nb,{0},.1\nb,{1},.3\nb,{2},.8\n",
    ],
)
def test_classes_that_look_like_numbers(hmlc, write, classes, text):
    write(t_csv="id,{},{},{}\na,1,0,0\nb,0,1,0\n".format(*classes), p_csv=text.format(*classes))
    result = json.loads(hmlc("score", "p.csv", "--truth", "t.csv", "--format", "json").stdout)
    assert result["all"]["ap"] == (1 + 1 / 2) / 2


def by_hand(**parts):
    with h5py.File("a.h5", "w") as file:
        file.attrs.update(format=np.array([b"hmlc"]), format_version=np.array([1.0]))  # as R writes them
        file.update({"ids": ["a"], "classes": ["cat", "dog", "animal"]} | parts)


def test_export_gives_a_tie_to_the_shallower_class_whatever_type_the_scores_have(hmlc):
    by_hand(scores=np.array([[1, 0, 1]], np.uint8), **{"hierarchy/edges": [[2, 0], [2, 1]]})
    assert hmlc("export", "a.h5", "--top", 1).stdout.splitlines()[1:] == ["a\tanimal\t1"]
    assert hmlc("export", "a.h5", "--threshold", 0.5).stdout.splitlines()[1:] == ["a\t1\t0\t1"]


def test_feature_names_must_fit_the_features(hmlc):
    by_hand(features=np.ones((1, 2)), feature_names=["x"])
    assert "each of the 2 columns" in hmlc("export", "a.h5", "--what", "features", status=1).stderr


def test_a_command_hands_the_log_back(hmlc, caplog):
    by_hand()
    hmlc("info", "a.h5", "--quiet")
    logging.getLogger("hmlc_cli.data").warning("heard")
    assert "heard" in caplog.text


def test_fmax_says_how_it_averages_and_an_empty_row_costs_a_perfect_model_nothing(hmlc):
    by_hand(ids=["a", "b"], truth=[[1, 0, 0], [0, 0, 0]], scores=[[0.9, 0.1, 0.1], [0.1, 0.1, 0.1]])
    result = json.loads(hmlc("score", "a.h5", "--format", "json").stdout)
    assert result["all"]["fmax"] == 1
    assert result["conventions"]["fmax_averages"].endswith("recall over rows that have a positive")


def test_predictions_that_are_the_truth_itself_get_a_warning(hmlc, write):
    write(t_csv="id,cat,dog\na,1,0\nb,0,1\n", both_csv="id,cat,dog,p_cat,p_dog\na,1,0,.5,.5\nb,0,1,.2,.1\n")
    assert "the predictions equal the truth" in hmlc("score", "both.csv", "--truth", "t.csv").stderr


def test_a_split_warns_when_it_undoes_the_shots(hmlc):
    hmlc("example", "digits", "-o", "a.h5")
    assert "former test" not in hmlc("split", "a.h5", "--test", 0.2, "-o", "a.h5").stderr
    hmlc("split", "a.h5", "--shots", 4, "-o", "a.h5")
    assert "former test rows" in hmlc("split", "a.h5", "--test", 0.2, "--seed", 1, "-o", "a.h5").stderr


def test_a_hierarchy_with_the_same_edges_brings_its_descriptions(hmlc):
    Path("t.csv").write_text("id,cat\na,1\n")
    Path("plain.yaml").write_text("animal: [cat]\n")
    Path("rich.yaml").write_text(
        "format: hmlc-hierarchy\nversion: 1\nclasses:\n animal: {}\n cat: {parents: [animal], code: felis}\n"
    )
    hmlc("import", "--labels", "t.csv", "--scores", "t.csv", "--hierarchy", "plain.yaml", "-o", "a.h5")
    hmlc("cohere", "a.h5", "--hierarchy", "rich.yaml", "-o", "a.h5")
    assert "felis" in hmlc("export", "a.h5", "--what", "hierarchy").stdout
