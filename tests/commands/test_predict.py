"""A model meets a file with other classes."""

import json
from pathlib import Path

import numpy as np
import pytest

from hmlc_cli.data.datafile import DataFile

TERMS = {"T:1": ("vehicle", None), "T:2": ("boat", "T:1"), "T:3": ("ship", "T:1"), "T:4": ("wireless", None)}


def write_obo(path, terms, more=""):
    stanzas = [
        f"[Term]\nid: {key}\nname: {name}\n" + (f"is_a: {parent}\n" if parent else "")
        for key, (name, parent) in terms.items()
    ]
    Path(path).write_text("format-version: 1.2\n\n" + "\n".join(stanzas) + more)


@pytest.fixture(autouse=True)
def model(hmlc):
    """Boats and ships look alike."""
    write_obo("old.obo", TERMS)
    places = {"boat": 0, "ship": 0, "wireless": 5}
    lines = [f"{x + row / 30},{name}\n" for row in range(20) for name, x in places.items()]
    Path("train.csv").write_text("size,labels\n" + "".join(lines))
    hmlc("import", "train.csv", "--hierarchy", "old.obo", "-o", "a.h5")
    hmlc("train", "a.h5", "--method", "linear", "--set", "c=10", "-o", "model.h5")


def test_an_old_model_predicts_in_the_terms_of_a_new_release(hmlc):
    """Boat is merged into ship, and wireless is renamed and moved."""
    terms = {
        "T:1": ("vehicle", None),
        "T:3": ("ship", "T:1"),
        "T:5": ("media", None),
        "T:4": ("radio", "T:5"),
    }
    write_obo("new.obo", terms, "\n[Term]\nid: T:2\nname: boat\nis_obsolete: true\nreplaced_by: T:3\n")
    Path("new.csv").write_text("size\n0.3\n5.3\n")
    hmlc("predict", "new.csv", "--model", "model.h5", "-o", "old.h5")
    hmlc("predict", "new.csv", "--model", "model.h5", "--hierarchy", "new.obo", "-o", "new.h5")
    old, new = (
        dict(zip(d.class_keys(), d.scores().T, strict=True)) for d in map(DataFile.open, ("old.h5", "new.h5"))
    )
    assert new.keys() == terms.keys() and 0.4 < old["T:2"][0] < 0.6
    np.testing.assert_allclose(new["T:3"], old["T:2"] + old["T:3"], atol=1e-6)
    np.testing.assert_allclose(new["T:5"], old["T:4"], atol=1e-6)
    answers = hmlc("export", "new.h5", "--decided", "--names").stdout.splitlines()[1:]
    assert len(answers) == 2 and "ship" in answers[0] and "radio" in answers[1]


def test_top_keeps_the_likeliest_classes_of_one_path_and_not_just_their_sums(hmlc):
    Path("new.csv").write_text("size\n0.3\n")
    hmlc("predict", "new.csv", "--model", "model.h5", "--top", 2, "-o", "new.h5")
    data = DataFile.open("new.h5")
    assert set(np.array(data.class_names())[data.scores()[0] > -np.inf]) == {"boat", "ship", "vehicle"}


def test_a_class_that_the_model_never_saw_is_missed_and_its_other_classes_still_count(hmlc):
    Path("test.csv").write_text("size,labels\n5.1,Wireless\n5.2,Wireless\n0.2,Wireless\n0.3,kite\n")
    hmlc("import", "test.csv", "-o", "test.h5")
    assert "'kite'" in hmlc("predict", "test.h5", "--model", "model.h5", "-o", "b.h5").stderr
    result = json.loads(hmlc("score", "b.h5", "--metrics", "precision@1", "--format", "json").stdout)
    assert result["leaf"]["precision_at_1"] == 0.5


def test_a_file_with_none_of_the_models_classes_is_refused(hmlc):
    Path("test.csv").write_text("id,size,kite,yak\na,5.1,1,0\nb,0.2,0,1\n")
    hmlc("import", "test.csv", "--label-columns", "kite,yak", "-o", "test.h5")
    assert (
        "lacks 2 classes" in hmlc("predict", "test.h5", "--model", "model.h5", "-o", "b.h5", status=1).stderr
    )


def test_the_few_tags_of_new_rows_do_not_limit_what_is_suggested(hmlc):
    Path("new.csv").write_text("size,labels\n0.2,boat\n5.2,\n")
    hmlc("import", "new.csv", "--label-columns", "labels", "--zeros", "unknown", "-o", "new.h5")
    hmlc("predict", "new.h5", "--model", "model.h5", "-o", "new.h5")
    assert "wireless" in hmlc("export", "new.h5", "--decided", "--names").stdout.splitlines()[2]


def test_a_class_that_a_release_drops_in_silence_leaves_its_share_to_its_parent(hmlc):
    write_obo("new.obo", {key: term for key, term in TERMS.items() if key != "T:2"})
    Path("new.csv").write_text("size\n0.3\n")
    hmlc("predict", "new.csv", "--model", "model.h5", "--hierarchy", "new.obo", "-o", "new.h5")
    data = DataFile.open("new.h5")
    scores = dict(zip(data.class_keys(), data.scores()[0], strict=True))
    assert "T:2" not in scores and scores["T:1"] > 0.9 and 0.4 < scores["T:3"] < 0.6


def test_rows_that_are_not_embedded_yet_are_refused(hmlc):
    with DataFile.open("a.h5") as data:
        data.put("features", np.r_[data.features()[1:], [[np.nan]]], {"backbone": "any"})
        data.save("b.h5")
    assert "hmlc embed" in hmlc("predict", "b.h5", "--model", "model.h5", "-o", "c.h5", status=1).stderr


def test_another_vocabulary_takes_none_of_the_models_classes_away(hmlc):
    write_obo("other.obo", {"K:1": ("toy", None), "K:2": ("kite", "K:1"), "T:4": ("wireless", "K:1")})
    Path("new.csv").write_text("size\n0.3\n")
    hmlc("predict", "new.csv", "--model", "model.h5", "--hierarchy", "other.obo", "-o", "new.h5")
    assert {"boat", "ship"} <= set(DataFile.open("new.h5").class_names())
