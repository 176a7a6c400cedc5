"""Inputs whose figures would mislead."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest

from hmlc_cli import DataFile
from tests.workflows.scoring.files import (
    CLASSES,
    PAIRS,
    result_of,
    write_data,
    write_edges,
    write_long,
    write_wide,
)


def test_a_class_that_was_not_predicted_is_never_a_hit(hmlc):
    Path("p.tsv").write_text("a\tcat\t-3\nb\tdog\t-1\nb\towl\t-2\n")
    Path("t.csv").write_text("id,labels\na,ant;cat\nb,bee;owl\n")
    found = result_of(hmlc, "p.tsv", "--truth", "t.csv", "--metrics", "recall@3,precision@3,precision@1")
    assert found["all"] == pytest.approx({"recall_at_3": 0.5, "precision_at_3": 1 / 3, "precision_at_1": 0.5})


def test_the_truth_as_its_own_predictions_is_perfect_and_says_why(hmlc, case):
    write_wide("t.csv", case.ids, CLASSES, case.truth)
    write_data("d.h5", case)
    for arguments in (["t.csv", "--truth", "./t.csv"], ["d.h5:/truth", "--truth", "d.h5"]):
        assert "against itself" in hmlc("score", *arguments).stderr
        assert result_of(hmlc, *arguments)["all"]["auprc"] == 1
    np.savez("both.npz", y_true=case.truth, y_score=case.scores, y_hard=case.truth)
    hmlc("score", "both.npz", "--truth", "both.npz")
    assert "equal the truth" in hmlc("score", "both.npz:y_hard", "--truth", "both.npz:y_true").stderr


@pytest.mark.parametrize(
    "text",
    [
        '{"id": "a", "labels": ["cat"], "out": ["dog"]}\n{"id": "b", "labels": ["dog"], "out": ["cat"]}',
        "id,cat,dog,cat_model,dog_model\na,1,0,0,1\nb,0,1,1,0",
        "id,cat,dog,cat.1,dog.1\na,1,0,0,1\nb,0,1,1,0",
        "id,gold cat,gold dog,my cat,my dog\na,1,0,0,1\nb,0,1,1,0",
        "id,label,model\na,cat,owl\nb,dog,bee",
    ],
)
def test_a_file_that_may_hold_both_sides_is_not_graded_against_itself(hmlc, text):
    Path("b").write_text(text)
    assert "--score-columns" in hmlc("score", "b", "--truth", "b", status=1).stderr


def test_coarse_rows_are_graded_as_their_file_has_them(hmlc):
    Path("h.yaml").write_text("crop: [rice, vine]")
    Path("t.csv").write_text("id,labels\na,crop\nb,rice\nc,vine\n")
    Path("p.csv").write_text("id,rice,vine\na,.9,.1\nb,.8,.1\nc,.1,.7\n")
    hmlc("import", "--labels", "t.csv", "--hierarchy", "h.yaml", "-o", "t.h5")
    for truth, expected in ((("t.csv", "--hierarchy", "h.yaml"), (7 / 12, 0)), (("t.h5",), (1, 2))):
        result = result_of(hmlc, "p.csv", "--truth", *truth)
        assert (result["leaf"]["auprc"], result["counts"]["unknown_cells"]) == pytest.approx(expected)


def test_another_hierarchy_is_named_by_its_edges(hmlc, case):
    write_long("p.tsv", case.ids, CLASSES[:6], case.scores[:, :6])
    write_wide("t.csv", case.ids, CLASSES[:6], case.truth[:, :6])
    moved = [("pet", "owl") if pair == ("animal", "owl") else pair for pair in PAIRS]
    hmlc("import", "--labels", "t.csv", "--hierarchy", write_edges("new.tsv", moved), "-o", "t.h5")
    hmlc("cohere", "p.tsv", "--hierarchy", write_edges(), "-o", "old.h5")
    hmlc("cohere", "p.tsv", "--hierarchy", "new.tsv", "-o", "new.h5")
    said = hmlc("score", "old.h5", "--truth", "t.h5").stderr
    assert "animal > owl" in said and "pet > owl" in said
    assert "another hierarchy" not in hmlc("score", "new.h5", "--truth", "t.h5").stderr


def test_confusions_at_the_stored_threshold(hmlc, case):
    write_data("d.h5", case)
    assert "stores no threshold" in hmlc("score", "d.h5", "--threshold", "stored", status=1).stderr
    with h5py.File("d.h5", "r+") as file:
        file["scores"].attrs["threshold"] = 0.4
    flags = ["d.h5", "--metrics", "confusions", "--format", "json"]
    usual, stored = hmlc("score", *flags), hmlc("score", *flags, "--threshold", "stored")
    assert "0.4" in usual.stderr and "--threshold stored" in usual.stderr and not stored.stderr
    for run, threshold in ((usual, 0.5), (stored, 0.4)):
        pairs = sum(
            truth[i] and not truth[j] and scores[i] < threshold <= scores[j]
            for truth, scores in zip(case.truth, case.scores, strict=True)
            for i in range(6)
            for j in range(6)
        )
        result = json.loads(run.stdout)
        assert result["all"] == result["leaf"] == {"confusions": pairs} and pairs
        assert result["conventions"]["threshold"] == threshold
    assert "--threshold stored" in hmlc("plot", "confusion", "d.h5", "-o", "c.svg").stderr


def test_scores_of_assigned_classes_are_graded_as_such(hmlc, case):
    with h5py.File(write_data("d.h5", case), "r+") as file:
        file["scores"].attrs["assigned"] = True
    assert result_of(hmlc, "d.h5") == result_of(hmlc, "d.h5", "--assigned")
    assert result_of(hmlc, "d.h5", "--no-assigned") == result_of(hmlc, write_data("closed.h5", case))


def test_a_data_files_classes_match_by_code_or_by_name(hmlc, case):
    names = {code: f"the {code.upper()}s" for code in CLASSES}
    with DataFile.open(write_data("d.h5", case, hierarchy=None)) as data:
        data.put_vocabulary(data.vocabulary().titled(names))
        data.save("d.h5")
    write_wide("p.csv", case.ids, names.values(), case.scores)
    write_wide("t.csv", case.ids, names.values(), case.truth)
    hmlc("export", "d.h5", "--names", "-o", "both.tsv")
    expected = result_of(hmlc, "d.h5")["all"]
    for predictions, truth in (
        ("d.h5", "t.csv"),
        ("p.csv", "d.h5"),
        ("both.tsv", "d.h5"),
        ("both.tsv", "t.csv"),
    ):
        assert result_of(hmlc, predictions, "--truth", truth)["all"] == expected


def test_propensities_need_training_labels(hmlc, case):
    assert "--train-labels" in hmlc("score", write_data("d.h5", case), "--metrics", "psp@3", status=1).stderr


def test_one_negative_does_not_turn_the_baseline(hmlc, case):
    def baseline(labels):
        write_wide("train.csv", case.ids, CLASSES, labels)
        return result_of(hmlc, write_data("d.h5", case), "--train-labels", "train.csv")["baseline"]["all"]

    tags = np.where(case.truth == 1, "1", "?")
    expected = baseline(tags)
    tags[tuple(np.argwhere(case.truth == 0)[0])] = "0"
    assert baseline(tags) == expected


def test_training_labels_count_for_their_ancestors_and_must_match(hmlc, case):
    write_wide("p.csv", case.ids, CLASSES[6:8], case.scores[:, 6:8])
    write_wide("t.csv", case.ids, CLASSES[6:8], case.truth[:, 6:8])
    write_wide("fine.csv", case.ids, CLASSES[:6], case.truth[:, :6])
    flags = ("p.csv", "--truth", "t.csv", "--metrics", "auprc,psp@1", "--train-labels")
    fine, coarse = (
        result_of(hmlc, *flags, name, "--hierarchy", write_edges()) for name in ("fine.csv", "t.csv")
    )
    assert (fine["leaf"], fine["baseline"]["leaf"]) == (coarse["leaf"], coarse["baseline"]["leaf"])
    assert "none of the truth's classes" in hmlc("score", *flags, "fine.csv", status=1).stderr


def test_a_retired_class_is_not_taken_for_the_one_that_has_its_name_now(hmlc):
    sea = "[Term]\nid: T:2\nname: sea\n"
    Path("old.obo").write_text(f"[Term]\nid: T:1\nname: mercury\n{sea}")
    Path("new.obo").write_text(f"[Term]\nid: T:1\nis_obsolete: true\n{sea}[Term]\nid: T:3\nname: mercury\n")
    Path("t.csv").write_text("id,mercury,sea\na,1,0\nb,0,1\n")
    Path("p.csv").write_text("id,mercury,sea\na,.9,.1\nb,.2,.8\n")
    hmlc("import", "--scores", "p.csv", "--hierarchy", "old.obo", "-o", "p.h5")
    hmlc("import", "--labels", "t.csv", "--hierarchy", "new.obo", "-o", "t.h5")
    assert "no scores for 1 class, 'mercury'" in hmlc("score", "p.h5", "--truth", "t.h5", status=1).stderr


def test_tiny_listed_probabilities_are_no_logarithms(hmlc):
    Path("p.tsv").write_text("a\tcat\t0.00002\nb\tdog\t0.00005\n")
    Path("t.csv").write_text("id,labels\na,cat\nb,dog\n")
    assert result_of(hmlc, "p.tsv", "--truth", "t.csv")["conventions"]["scores"] == "probabilities"
