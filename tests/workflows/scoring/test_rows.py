"""Which rows and cells are graded."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from hmlc_cli import DataFile
from hmlc_cli.data.provenance import note_training_rows
from tests.data.samples import random_data
from tests.workflows.scoring.files import CLASSES, metrics_of, result_of, write_data, write_wide

SPLIT = np.uint8(np.arange(30) % 3)


def micro(case, cells):
    return pytest.approx(average_precision_score(case.truth[cells].ravel(), case.scores[cells].ravel()))


def labels_without(case, cells):
    labels = case.truth.copy()
    labels[cells] = -1
    return labels


@pytest.fixture
def hidden():
    return (np.random.default_rng(0).random((30, 9)) < 0.4) & (np.arange(9) < 6) & (SPLIT == 0)[:, None]


def test_the_test_rows_come_first(hmlc, case, hidden):
    labels = labels_without(case, hidden | (SPLIT == 2)[:, None])
    write_data("d.h5", case, ["train"], labels=labels, split=SPLIT, origin=np.uint8(3 * hidden))
    assert result_of(hmlc, "d.h5")["all"]["auprc"] == micro(case, SPLIT == 2)
    assert result_of(hmlc, "d.h5", "--rows", "val")["all"]["auprc"] == micro(case, SPLIT == 1)
    assert result_of(hmlc, "d.h5", "--cells", "hidden")["all"]["auprc"] == micro(case, hidden)
    assert (
        "no test row with a hidden cell"
        in hmlc("score", "d.h5", "--cells", "hidden", "--rows", "test", status=1).stderr
    )


def test_then_the_hidden_cells(hmlc, case, hidden):
    write_data("d.h5", case, ["train"], labels=labels_without(case, hidden), origin=np.uint8(3 * hidden))
    result = result_of(hmlc, "d.h5")
    assert result["all"]["auprc"] == micro(case, hidden)
    assert (result["conventions"]["cells"], result["counts"]["cells"]) == ("hidden", hidden.sum())
    write_wide("p.csv", case.ids[::-1], CLASSES, case.scores[::-1])
    write_wide("t.csv", case.ids[::-1], CLASSES, case.truth[::-1])
    for arguments in (("p.csv", "--truth", "d.h5"), ("d.h5", "--truth", "t.csv")):
        assert metrics_of(result_of(hmlc, *arguments)) == pytest.approx(metrics_of(result))


def test_hidden_leaves_still_offend_against_their_given_parents(hmlc, case):
    hidden = np.tile(np.arange(9) < 6, (30, 1))
    write_data(
        "d.h5", case, labels=labels_without(case, hidden), origin=np.uint8(3 * hidden), scores=1.0 * hidden
    )
    offences = sum((case.truth[:, parent] == 0).sum() for parent in (8, 7, 7, 6))  # owl, car, bus, cat
    assert result_of(hmlc, "d.h5")["all"]["ahl"] == pytest.approx(offences / hidden.sum())


def test_fitted_labels_are_graded_only_on_request(hmlc, case):
    write_data("d.h5", case, ["train"], labels=case.truth)
    write_wide("t.csv", case.ids, CLASSES, case.truth)
    for arguments in (("d.h5",), ("d.h5", "--cells", "all"), ("d.h5:/scores", "--truth", "t.csv")):
        assert "--rows all" in hmlc("score", *arguments, status=1).stderr
    assert "overstate" in hmlc("score", "d.h5", "--rows", "all").stderr
    assert result_of(hmlc, "d.h5", "--rows", "train")["counts"]["fitted_cells"] == 270
    assert result_of(hmlc, write_data("unfitted.h5", case, labels=case.truth))["counts"]["rows"] == 30


def test_another_files_test_rows_may_have_been_fitted(hmlc, case):
    write_data("p.h5", case, ["train"], labels=case.truth)
    write_data("t.h5", case, split=SPLIT)
    assert "fitted on 90 of" in hmlc("score", "p.h5", "--truth", "t.h5", status=1).stderr


def test_unlabelled_rows_are_graded_against_outside_truth(hmlc, case):
    test = SPLIT == 2
    labels = labels_without(case, test)
    write_data("d.h5", case, ["train"], labels=labels, truth=labels, split=2 * np.uint8(test))
    assert "--truth" in hmlc("score", "d.h5", status=1).stderr
    write_wide("all.csv", case.ids, CLASSES, case.truth)
    assert result_of(hmlc, "d.h5", "--truth", "all.csv")["all"]["auprc"] == micro(case, test)
    write_data("unsplit.h5", case, ["train"], labels=labels, truth=labels)
    write_wide("some.csv", case.ids[2::3], CLASSES, case.truth[test])
    assert result_of(hmlc, "unsplit.h5", "--truth", "some.csv")["all"]["auprc"] == micro(case, test)


def test_asking_for_what_is_not_there(hmlc, case):
    write_data("d.h5", case)
    assert "hmlc split" in hmlc("score", "d.h5", "--rows", "test", status=1).stderr
    assert "hmlc mask" in hmlc("score", "d.h5", "--cells", "hidden", status=1).stderr


def test_truth_with_no_negative_gives_only_recall(hmlc, case):
    write_data("d.h5", case, truth=2 * case.truth - 1)
    assert "any ranking is perfect" in hmlc("score", "d.h5").stderr
    found = result_of(hmlc, "d.h5", "--metrics", "ap,recall_micro")["all"]
    assert found == {"ap": None, "recall_micro": (case.scores[case.truth == 1] >= 0.5).mean()}
    cat = result_of(hmlc, "d.h5", "--per-class")["per_class"]["cat"]
    assert (cat["auprc"], cat["precision"], cat["f1"]) == (None, None, None) and cat["recall"]


@pytest.mark.parametrize("step", [("mask", "--missing", 0.5), ("split", "--test", 0.3)])
def test_a_model_is_not_graded_on_labels_that_were_held_out_after_it_was_fitted(hmlc, step):
    random_data().save("all.h5")
    hmlc("knn-graph", "all.h5", "-o", "all.h5")
    hmlc(*step, "all.h5", "-o", "held.h5")
    for name in ("all", "held"):
        hmlc("solve-mlmg", f"{name}.h5", "--save-model", "model.h5", "-o", f"{name}-solved.h5")
        hmlc("predict", "held.h5", "--model", "model.h5", "-o", f"by-{name}.h5")
    assert "were fitted on" in hmlc("score", "by-all.h5", status=1).stderr
    assert "fitted" not in hmlc("score", "by-held.h5").stderr
    hmlc("import", "--labels", "held.h5", "--scores", "all-solved.h5", "-o", "imported.h5")
    assert "were fitted on" in hmlc("score", "imported.h5", status=1).stderr


@pytest.mark.parametrize("apart", [False, True])
def test_test_rows_that_copy_training_rows_are_also_left_out(hmlc, apart):
    random = np.random.default_rng(0)
    rows = [",".join([*map(str, random.random(4)), "ab"[row % 2]]) for row in range(40)]
    for name, some in (("train", rows[:30]), ("test", rows[24:])):
        lines = [f"{name}{number},{row}\n" for number, row in enumerate(some)]
        Path(f"{name}.csv").write_text("".join(["id,w,x,y,z,labels\n", *lines]))
    hmlc("import", "train.csv", *(() if apart else ("--test-table", "test.csv")), "-o", "d.h5")
    hmlc("train", "d.h5", "--method", "linear", "-o", "model.h5")
    if apart:
        hmlc("import", "test.csv", "-o", "d.h5")
    hmlc("predict", "d.h5", "--model", "model.h5", "-o", "d.h5")
    result = result_of(hmlc, "d.h5", "--tag", "run=1")
    with DataFile.open("d.h5") as data:
        expected = average_precision_score(data.truth()[-10:].ravel(), data.scores()[-10:].ravel())
    assert result["counts"]["copied_rows"] == 6
    assert result["without_copies"]["all"]["auprc"] == pytest.approx(expected)
    assert f"{expected:.4f}" in hmlc("score", "d.h5").stdout.split("Without the 6 rows")[1]
    assert len(result["without_copies"]["jackknife"]["all"]["auprc"]) == 10
    if not apart:  # another program's scores have no record, so the truth's split tells
        hmlc("export", "d.h5", "-o", "p.csv")
        found = result_of(hmlc, "p.csv", "--truth", "d.h5")["without_copies"]
        assert found["all"]["auprc"] == pytest.approx(expected)
    for form in ("json", "tsv"):
        hmlc("score", "d.h5", "--format", form, "-o", "result")
        assert f"{expected:.4f}" in hmlc("compare", "result", "--metrics", "without_copies.auprc").stdout


def test_a_hierarchy_that_was_built_from_the_test_labels_is_refused(hmlc, case):
    with DataFile.open(write_data("d.h5", case, labels=case.truth)) as data:
        note = note_training_rows(data)
    document = f"source: {note}\nclasses: {{cat: {{}}}}"
    write_data("d.h5", case, split=SPLIT, **{"hierarchy/yaml": document})
    assert "--rows test" in hmlc("score", "d.h5", status=1).stderr
    assert "overstate" in hmlc("score", "d.h5", "--rows", "test").stderr
