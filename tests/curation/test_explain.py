import json

import numpy as np
import pytest

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.learners.baselines import forest
from tests.curation.files import LEAVES, collection, features_of, true_tags
from tests.support import REPOSITORY, shell

TRUE = true_tags(60)
LABELS = np.where(np.random.default_rng(0).random(TRUE.shape) < 0.5, -1, TRUE)
SPLIT = [0] * 40 + [1] * 10 + [2] * 10
TEXT = [" ".join(f"{name}ish, the" for name in np.array(LEAVES)[row]) for row in TRUE]


@pytest.fixture
def explain(hmlc):
    def run(row, name, *files):
        return json.loads(hmlc("explain", *files, "--id", row, "--class", name, "--format", "json").stdout)

    return run


def scores_of(path):
    with DataFile.open(path) as data:
        scores = np.nan_to_num(data.scores(), neginf=0)
        return {(i, c): scores[r, k] for r, i in enumerate(data.ids) for k, c in enumerate(data.classes)}


def total(found, *kinds):
    return sum(part["amount"] for part in found["parts"] if not kinds or part["kind"] in kinds)


def some(scores, count):
    cells = list(scores)
    return [cells[at] for at in np.random.default_rng(0).permutation(len(cells))[:count]]


def check(found, score):
    """The remainder is whatever the other parts miss, so it is the one that must be small."""
    assert found["score"] == pytest.approx(score, abs=1e-6)
    assert total(found) == pytest.approx(score, abs=1e-6) and abs(total(found, "remainder")) < 2e-3
    for part in found["parts"]:
        if part["kind"] == "hierarchy":
            assert (part["amount"] > 0) == (part["relation"] != "parent")


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--ensemble --calibration degree --refit --beta 0.3 --gamma 0.5 --positive-weight 0.5",
        "--no-hierarchy --fill --gamma 0",
        "--candidates 2 --ensemble",
    ],
)
def test_the_parts_of_mlmg_add_up(hmlc, explain, flags, monkeypatch):
    monkeypatch.setattr(forest, "TREES", 5)
    collection("a.h5", LABELS, features=features_of(TRUE, 0.4), split=SPLIT)
    hmlc("knn-graph", "a.h5", "-k", 5, "-o", "a.h5")
    hmlc("solve-mlmg", "a.h5", *flags.split(), "--save-model", "model.h5", "-o", "solved.h5")
    for cell in some(scores := scores_of("solved.h5"), 5):
        check(explain(*cell, "solved.h5"), scores[cell])

    collection("new.h5", TRUE[:5], features=features_of(TRUE[:5], 0.2))  # other rows, under the same ids
    for data in ("a.h5", "new.h5"):
        hmlc("predict", data, "--model", "model.h5", "--rows", "all", "-o", "scored.h5")
        for cell in some(scores := scores_of("scored.h5"), 2):
            check(found := explain(*cell, data, "--model", "model.h5"), scores[cell])
            assert bool(found["evidence"]) == (data == "new.h5")


def test_the_parts_of_a_case_worked_by_hand(hmlc, explain, tmp_path):
    """Row r1 has one neighbour, whose tiger and cat are 1. Its own cat is denied, with weight 0.4.

    Alone, its tiger would be 1 and its cat 0.8. The hierarchy makes them meet at 0.9.
    """
    collection("a.h5", [[1, 1], [-1, 0]], ["tiger", "cat"], [("cat", "tiger")])
    (tmp_path / "edges.csv").write_text("r0,r1\n")
    hmlc("knn-graph", "a.h5", "--edges", "edges.csv", "-o", "a.h5")
    hmlc("solve-mlmg", "a.h5", "--no-ensemble", "--gamma", 0, "--negative-weight", 0.4, "-o", "a.h5")
    settings = ("--set=gamma=0", "--set=negative_weight=0.4", "--set=ensemble=false")
    hmlc("train", "a.h5", "--method", "mlmg", *settings, "-o", "m.h5")
    expected = {
        ("r1", "tiger"): {("neighbor", "r0"): 1, ("hierarchy", "cat"): -0.1},
        ("r1", "cat"): {("label", None): -0.2, ("neighbor", "r0"): 1, ("hierarchy", "tiger"): 0.1},
        ("r0", "cat"): {("label", None): 50, ("neighbor", "r1"): 0.9, ("limit", None): -49.9},
    }
    for cell, parts in expected.items():
        for files in (["a.h5"], ["--model", "m.h5"]):
            found = {(part["kind"], part["name"]): part["amount"] for part in explain(*cell, *files)["parts"]}
            assert found == pytest.approx(parts | {("remainder", None): 0}, abs=2e-3)
    lines = hmlc("explain", "a.h5", "--id", "r1", "--class", "Tiger").stdout.splitlines()
    assert "0.900" in lines[0] and lines[3].split()[:3] == ["-0.100", "hierarchy", "cat"]


def test_words_and_voters_of_a_text(hmlc, explain):
    collection("a.h5", TRUE, text=TEXT, sparse=True, split=SPLIT)
    hmlc("train", "a.h5", "--method", "sparse", "-o", "model.h5")

    def scores(*texts):
        collection("new.h5", TRUE[: len(texts)], text=list(texts), sparse=True)
        hmlc("predict", "new.h5", "--model", "model.h5", "-o", "scored.h5")
        return scores_of("scored.h5")

    predicted = scores("The TIGERISH oakish; tigerish", "The . oakish; .")
    for name in ("tiger", "animal"):
        check(found := explain("r0", name, "new.h5", "--model", "model.h5"), predicted["r0", name])
        words = {item["name"]: item["amount"] for item in found["evidence"] if item["kind"] == "word"}
        assert next(iter(words)) == "tigerish" and len(words) == 3
        assert words["tigerish"] == pytest.approx(predicted["r0", name] - predicted["r1", name], abs=1e-5)
    assert next(part for part in found["parts"] if part["kind"] == "hierarchy")["name"] == "tiger"
    voters = [item for item in found["evidence"] if item["kind"] == "neighbor"]
    assert sum(abs(item["amount"]) for item in voters) == pytest.approx(1)
    assert all(item["has_class"] == TRUE[int(item["name"][1:]), :3].any() for item in voters)


@pytest.mark.parametrize("method", ["sparse", "linear"])
def test_a_score_among_exclusive_classes(hmlc, explain, method):
    true = np.eye(len(LEAVES))[np.arange(64) % len(LEAVES)]
    collection("a.h5", true, features=features_of(true, 0.4))
    hmlc("train", "a.h5", "--method", method, "-o", "model.h5")
    hmlc("predict", "a.h5", "--model", "model.h5", "-o", "scored.h5")
    check(found := explain("r1", "cat", "a.h5", "--model", "model.h5"), scores_of("scored.h5")["r1", "cat"])
    assert total(found, "calibration")


def test_the_feature_that_a_model_reads(hmlc, explain):
    collection("a.h5", TRUE, features=features_of(TRUE))
    hmlc("train", "a.h5", "--method", "linear", "-o", "model.h5")
    hmlc("predict", "a.h5", "--model", "model.h5", "-o", "scored.h5")
    row = f"r{TRUE[:, LEAVES.index('oak')].argmax()}"
    check(found := explain(row, "oak", "a.h5", "--model", "model.h5"), scores_of("scored.h5")[row, "oak"])
    assert found["evidence"][0]["name"] == "column 4" and found["evidence"][0]["amount"] > 0.2


def test_what_cannot_be_explained(hmlc, tmp_path):
    collection("a.h5", LABELS, features=features_of(TRUE))

    def error(*arguments, row="r0", name="oak", status=1):
        return hmlc("explain", *arguments, "--id", row, "--class", name, status=status).stderr

    assert "--model" in error("a.h5")
    hmlc("train", "a.h5", "--method", "frequency", "-o", "model.h5")
    assert "'tiger' for 'tigre'" in error("a.h5", "--model", "model.h5", name="tigre")
    assert "no row 'r60'" in error("a.h5", "--model", "model.h5", row="r60")
    asked = "hmlc explain --model model.h5 --id r0 --class oak"
    assert "name a data file" in shell(asked, tmp_path, check=False).stderr
    assert "frequency gives" in shell(f"cat a.h5 | {asked}", tmp_path).stdout


def test_files_of_version_1(hmlc, explain):
    folder = REPOSITORY / "tests/compatibility/version-1"
    for cell in some(scores := scores_of(folder / "data.h5"), 3):
        check(explain(*cell, folder / "data.h5"), scores[cell])
    asked = ("explain", "--model", folder / "mlmg-model.h5", "--id", cell[0], "--class", cell[1])
    assert "train it again" in hmlc(*asked, status=1).stderr


def test_a_table_that_predict_takes(hmlc, explain, tmp_path):
    lines = [f"r{row},{text},{LEAVES[TRUE[row].argmax()]}\n" for row, text in enumerate(TEXT)]
    (tmp_path / "a.csv").write_text("id,title,labels\n" + "".join(lines).replace(", the", ""))
    (tmp_path / "new.csv").write_text("id,title\nx,oakish 松树\n", encoding="utf-8")
    hmlc("import", "a.csv", "--text", "title", "-o", "a.h5")
    hmlc("train", "a.h5", "--set", "fast=true", "-o", "model.h5")
    hmlc("predict", "new.csv", "--model", "model.h5", "-o", "scored.h5")
    check(found := explain("x", "oak", "new.csv", "--model", "model.h5"), scores_of("scored.h5")["x", "oak"])
    assert {item["name"] for item in found["evidence"] if item["kind"] == "word"} == {"oakish", "松", "树"}
    shown = hmlc("explain", "new.csv", "--model", "model.h5", "--id", "x", "--class", "oak").stdout
    assert "has it, cosine" in shown and "Words, by how far" in shown


def test_a_row_is_named_as_its_file_spells_it_and_one_row_shows_nothing_usual(hmlc, explain, tmp_path):
    collection("a.h5", TRUE, features=features_of(TRUE))
    collection("one.h5", TRUE[:1], features=features_of(TRUE[:1]))
    hmlc("train", "a.h5", "--method", "kernel", "-o", "m.h5")
    assert explain("R1", "oak", "a.h5", "--model", "m.h5")["id"] == "r1"
    assert "only 1 row" in hmlc("explain", "one.h5", "--model", "m.h5", "--id", "r0", "--class", "oak").stderr
