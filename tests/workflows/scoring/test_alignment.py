"""Any form of the same predictions gives the same result, and what cannot be matched is reported."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.io import savemat
from sklearn.metrics import average_precision_score

from tests.workflows.scoring.files import (
    CLASSES,
    HIERARCHY,
    LEAVES,
    make_case,
    metrics_of,
    result_of,
    write_data,
    write_edges,
    write_lists,
    write_long,
    write_wide,
)


def micro(truth, scores):
    return pytest.approx(average_precision_score(truth.ravel(), scores.ravel()))


def shuffled_table(case):
    random = np.random.default_rng(0)
    rows, columns = random.permutation(30), random.permutation(9)
    names = [f" {CLASSES[column].upper()}" for column in columns]
    return write_wide("p.csv", np.array(case.ids)[rows], names, case.scores[np.ix_(rows, columns)])


def foreign_hdf5(case):
    with h5py.File("other.h5", "w") as file:
        file["run/out"] = case.scores
    return "other.h5:/run/out"


PREDICTIONS = {
    "shuffled table": shuffled_table,
    "transposed table": lambda case: write_wide("p.csv", CLASSES, case.ids, case.scores.T),
    "long": lambda case: write_long("p.tsv", case.ids, CLASSES, case.scores),
    "npy": lambda case: np.save("p.npy", case.scores.astype(np.float16)) or "p.npy",
    "transposed mat": lambda case: savemat("p.mat", {"Z": case.scores.T}) or "p.mat",
    "foreign hdf5": foreign_hdf5,
    "part of ours": lambda case: "d.h5:/scores",
}
TRUTHS = {
    "leaves only": lambda case: write_wide("t.csv", case.ids[::-1], LEAVES, case.truth[::-1, :6]),
    "parents not closed": lambda case: write_wide("t.csv", case.ids, CLASSES, case.truth * HIERARCHY.is_leaf),
    "transposed table": lambda case: write_wide("t.csv", CLASSES, case.ids, case.truth.T),
    "npy": lambda case: np.save("t.npy", case.truth) or "t.npy",
    "transposed npy": lambda case: np.save("t.npy", case.truth.T) or "t.npy",
    "lists": lambda case: write_lists("t.csv", case.ids, LEAVES, case.truth[:, :6]),
    "long": lambda case: write_long("t.tsv", case.ids, CLASSES, case.truth, case.truth == 1),
}


@pytest.mark.parametrize("form", PREDICTIONS)
def test_any_form_of_predictions(hmlc, case, form):
    expected = metrics_of(result_of(hmlc, write_data("d.h5", case)))
    assert metrics_of(result_of(hmlc, PREDICTIONS[form](case), "--truth", "d.h5")) == pytest.approx(expected)


@pytest.mark.parametrize("form", TRUTHS)
def test_any_form_of_truth(hmlc, case, form):
    expected = metrics_of(result_of(hmlc, write_data("d.h5", case)))
    assert metrics_of(result_of(hmlc, "d.h5", "--truth", TRUTHS[form](case))) == pytest.approx(expected)


def test_a_square_array_is_never_guessed(hmlc):
    case = make_case(n=9)
    np.save("p.npy", case.scores.T), np.save("t.npy", case.truth)
    truth = ("--truth", write_data("d.h5", case))
    assert "--orientation" in hmlc("score", "p.npy", *truth, status=1).stderr
    expected = result_of(hmlc, "d.h5")["all"]["ap"]
    assert result_of(hmlc, "p.npy", *truth, "--orientation", "columns")["all"]["ap"] == expected
    bare = ("p.npy", "--truth", "t.npy", "--orientation", "columns")
    assert "--truth-orientation" in hmlc("score", *bare, status=1).stderr
    assert result_of(hmlc, *bare, "--truth-orientation", "rows")["all"]["ap"] == expected
    np.save("p.npy", case.scores)
    assert result_of(hmlc, "p.npy", "--truth", "t.npy", "--orientation", "rows")["all"]["ap"] == expected


def test_an_array_may_hold_just_the_test_rows_and_the_leaves(hmlc, case):
    write_data("d.h5", case, split=np.uint8(np.arange(30) % 3))
    np.save("p.npy", case.scores[2::3, :6])
    result = result_of(hmlc, "p.npy", "--truth", "d.h5")
    filled = HIERARCHY.propagate_max(case.scores * HIERARCHY.is_leaf)
    assert result["all"]["auprc"] == micro(case.truth[2::3], filled[2::3])
    assert (result["counts"]["filled_parents"], result["all"]["violations"]) == (3, 0)
    np.save("p.npy", case.scores[:11])
    assert "has 11 rows but d.h5 has 30" in hmlc("score", "p.npy", "--truth", "d.h5", status=1).stderr


def test_unnamed_columns_are_not_matched_to_a_list_by_position(hmlc, case):
    np.save("p.npy", case.scores[:, :6])
    truth = ("--truth", write_lists("t.csv", case.ids, LEAVES, case.truth[:, :6]))
    assert "--classes" in hmlc("score", "p.npy", *truth, status=1).stderr
    Path("names.txt").write_text("\n".join(LEAVES))
    found = result_of(hmlc, "p.npy", *truth, "--classes", "names.txt")
    assert found["all"]["auprc"] == micro(case.truth[:, :6], case.scores[:, :6])


def test_one_class_number_a_row_fits_an_array_of_probabilities(hmlc, case):
    numbers = np.arange(30) % 9
    np.save("p.npy", case.scores)
    for first in (0, 1):
        np.save("t.npy", numbers + first)
        assert result_of(hmlc, "p.npy", "--truth", "t.npy")["all"]["auprc"] == micro(
            np.eye(9)[numbers], case.scores
        )


@pytest.mark.parametrize("as_nan", [False, True])
def test_missing_rows(hmlc, case, as_nan):
    truth = ("--truth", write_data("d.h5", case))
    path = write_wide("p.csv", [*case.ids[2:], "stray"], CLASSES, [*case.scores[2:], case.scores[0]])
    if as_nan:
        path = write_data("p.h5", case, scores=np.where(np.arange(30)[:, None] < 2, np.nan, case.scores))
    message = hmlc("score", path, *truth, status=1).stderr
    assert "'000', '001'" in message and "--missing skip" in message and ("'stray'" in message) != as_nan
    skipped = result_of(hmlc, path, *truth, "--missing", "skip")
    assert skipped["all"]["auprc"] == micro(case.truth[2:], case.scores[2:])
    assert [skipped["counts"][key] for key in ("rows", "missing_rows", "extra_rows")] == [28, 2, not as_nan]
    case.scores[:2] = -1
    assert result_of(hmlc, path, *truth, "--missing", "lowest")["all"]["auprc"] == micro(
        case.truth, case.scores
    )


def test_missing_leaves(hmlc, case):
    path = write_wide("p.csv", case.ids, ["kitten", *CLASSES[1:]], case.scores)
    truth = ("--truth", write_data("d.h5", case))
    message = hmlc("score", path, *truth, status=1).stderr
    assert "'cat'" in message and "'kitten'" in message and "--rename" in message
    assert result_of(hmlc, path, *truth, "--rename", "kitten=cat")["all"]["auprc"] == micro(
        case.truth, case.scores
    )
    skipped = result_of(hmlc, path, *truth, "--missing", "skip")
    assert skipped["leaf"]["auprc"] == micro(case.truth[:, 1:6], case.scores[:, 1:6])
    assert (skipped["counts"]["missing_classes"], skipped["counts"]["extra_classes"]) == (1, 1)
    case.scores[:, 0] = -1
    assert result_of(hmlc, path, *truth, "--missing", "lowest")["all"]["auprc"] == micro(
        case.truth, case.scores
    )


def test_a_parent_is_missing_once_its_missing_children_are_excluded(hmlc, case):
    write_wide("p.csv", case.ids, CLASSES[:3], case.scores[:, :3])
    arguments = ("p.csv", "--truth", write_data("d.h5", case), "--exclude", "car,bus,sky")
    assert "1 class, 'vehicle'" in hmlc("score", *arguments, status=1).stderr


def test_absent_pairs_rank_below_negative_scores(hmlc, case):
    listed = (case.scores > 0.2) & (np.arange(9) != 1)
    write_long("p.tsv", case.ids, CLASSES, case.scores - 5, listed)
    result = result_of(hmlc, "p.tsv", "--truth", write_data("d.h5", case))
    assert result["all"]["auprc"] == micro(case.truth, np.where(listed, case.scores, -1))
    assert result["counts"]["unlisted_classes"] == 1


def test_a_predicted_class_that_a_listed_truth_never_names_is_wrong(hmlc):
    Path("t.csv").write_text("id,labels\na,cat\nb,cat;dog\nc,dog\n")
    Path("p.csv").write_text("id,labels\na,cat;owl\nb,dog\nc,\n")
    result = result_of(hmlc, "p.csv", "--truth", "t.csv", "--metrics", "precision_micro,recall_micro")
    assert result["all"] == pytest.approx({"precision_micro": 2 / 3, "recall_micro": 2 / 4})
    assert result["conventions"]["scores"] == "labels"


def test_finer_predictions_are_graded_against_coarser_truth(hmlc, case):
    write_wide("p.csv", case.ids, LEAVES, case.scores[:, :6])
    write_wide("t.csv", case.ids, CLASSES[6:8], case.truth[:, 6:8])
    result = result_of(hmlc, "p.csv", "--truth", "t.csv", "--hierarchy", write_edges())
    filled = HIERARCHY.propagate_max(case.scores * HIERARCHY.is_leaf)
    assert result["leaf"]["auprc"] == micro(case.truth[:, 6:8], filled[:, 6:8])


def test_a_derived_parent_is_unknown_while_a_child_is(hmlc):
    Path("t.csv").write_text("id,cat,dog\na,1,?\nb,0,?\nc,0,0\n")
    write_wide("p.csv", "abc", ["cat", "dog"], [[0.5, 0.1], [0.9, 0.2], [0.6, 0.3]])
    result = result_of(hmlc, "p.csv", "--truth", "t.csv", "--hierarchy", write_edges(), "--per-class")
    assert [result["per_class"]["pet"][key] for key in ("known", "positives", "auprc")] == [2, 1, 0.5]


def test_a_retired_id_is_its_replacement_and_two_spellings_are_refused(hmlc):
    Path("o.obo").write_text("[Term]\nid: T:1\nname: bare soil\nalt_id: T:9\n[Term]\nid: T:2\nname: sea\n")
    Path("t.csv").write_text("id,T:1,T:2\na,1,0\nb,0,1\n")
    Path("p.csv").write_text("id,Bare_Soil,T:9,sea\na,.1,.9,.5\nb,.2,.3,.6\n")
    flags = ("p.csv", "--truth", "t.csv", "--hierarchy", "o.obo")
    assert result_of(hmlc, *flags)["all"]["auprc"] == 1
    Path("p.csv").write_text("id,bare soil,T:1,sea\na,.1,.9,.5\nb,.2,.3,.6\n")
    assert "all mean 'T:1'" in hmlc("score", *flags, status=1).stderr


def test_excluding_keeps_levels_and_passes_edges_over(hmlc, case):
    result = result_of(hmlc, write_data("d.h5", case), "--exclude", "PET,sky", "--exclude", "root")
    kept = [0, 1, 2, 3, 4, 7, 8]
    assert result["all"]["auprc"] == micro(case.truth[:, kept], case.scores[:, kept])
    assert result["levels"]["3"]["auprc"] == micro(case.truth[:, :2], case.scores[:, :2])
    assert result["all"]["violations"] == pytest.approx(
        (case.scores[:, :5] > case.scores[:, [8, 8, 8, 7, 7]]).mean()
    )
    assert "no class 'skie'" in hmlc("score", "d.h5", "--exclude", "skie", status=1).stderr


def test_another_hierarchy_replaces_the_files_and_its_derived_classes(hmlc, case):
    write_data("d.h5", case, **{"hierarchy/derived": ~HIERARCHY.is_leaf})
    result = result_of(
        hmlc, "d.h5", "--hierarchy", write_edges(pairs=[("flier", "owl"), ("flier", "sky")]), "--per-class"
    )
    assert list(result["per_class"]) == [*LEAVES, "flier"]
    assert result["per_class"]["flier"]["auprc"] == micro(
        *(m[:, [2, 5]].max(axis=1) for m in (case.truth, case.scores))
    )


def test_reading_flags_can_be_kept_to_one_file(hmlc, case):
    write_long("p.tsv", case.ids, CLASSES, case.scores), write_wide("t.csv", case.ids, CLASSES, case.truth)
    result = result_of(hmlc, "p.tsv", "--truth", "t.csv", "--layout", "long", "--only-for", "predictions")
    assert result["all"]["auprc"] == micro(case.truth, case.scores)


def test_errors_name_the_cause(hmlc, case):
    write_data("d.h5", case), write_wide("p.csv", case.ids, CLASSES, case.scores)
    assert "--truth" in hmlc("score", "p.csv", status=2).stderr
    assert "only one input" in hmlc("score", "--truth", "-", status=2).stderr
    assert "solve-mlmg" in hmlc("score", write_data("x.h5", case, scores=None), status=1).stderr
    assert "--truth" in hmlc("score", write_data("x.h5", case, truth=None), status=1).stderr
    write_wide("x.csv", [f"x{name}" for name in case.ids], CLASSES, case.scores)
    assert (
        "no id in common" in hmlc("score", "x.csv", "--truth", "d.h5", "--missing", "lowest", status=1).stderr
    )
    write_wide("x.csv", case.ids, [f"x{name}" for name in CLASSES], case.scores)
    assert "no class in common" in hmlc("score", "x.csv", "--truth", "d.h5", status=1).stderr
    np.save("p.npy", case.scores), np.save("t.npy", case.truth)
    assert (
        "--classes"
        in hmlc("score", "p.npy", "--truth", "t.npy", "--hierarchy", write_edges(), status=1).stderr
    )
    for column in (0, 4):
        scores = case.scores.copy()
        scores[7, column] = np.nan
        message = hmlc("score", write_data("x.h5", case, scores=scores), status=1).stderr
        assert "'007'" in message and repr(CLASSES[column]) in message
