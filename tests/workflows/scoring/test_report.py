"""The values that `hmlc score` publishes."""

import csv
import io
import json
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.special import logit
from sklearn import metrics as reference

from hmlc_cli.data.rules import Rule
from hmlc_cli.workflows.scoring import measures
from tests.metrics.cases import brute_ahl, brute_fmax_smin, brute_top_k
from tests.support import DATA, needs_data, shell
from tests.workflows.scoring.files import (
    CLASSES,
    HIERARCHY,
    Case,
    make_case,
    metrics_of,
    result_of,
    write_data,
    write_edges,
    write_long,
    write_wide,
)

GROUPS = {"all": np.ones(9, dtype=bool), "leaf": HIERARCHY.is_leaf} | {
    str(level): HIERARCHY.levels == level for level in (1, 2, 3)
}


def expected_values(truth, scores, columns):
    t, s, closed = truth[:, columns], scores[:, columns], HIERARCHY.propagate_max(scores >= 0.5)[:, columns]
    annotated, three = t.any(axis=1), brute_top_k(t, s, 3, HIERARCHY.levels[columns])
    fmax, smin = brute_fmax_smin(t, s)
    return {
        "ap": reference.label_ranking_average_precision_score(t[annotated], s[annotated]),
        "top5_accuracy": brute_top_k(t, s, 5, HIERARCHY.levels[columns])["accuracy"],
        "auprc": reference.average_precision_score(t, s, average="micro"),
        "auprc_macro": reference.average_precision_score(t, s),
        "roc_auc": reference.roc_auc_score(t, s, average="micro"),
        "roc_auc_macro": reference.roc_auc_score(t, s),
        "f1_micro": reference.f1_score(t, s >= 0.5, average="micro"),
        "f1_macro": reference.f1_score(t, s >= 0.5, average="macro"),
        "f1_weighted": reference.f1_score(t, s >= 0.5, average="weighted"),
        "hamming_loss": reference.hamming_loss(t, s >= 0.5),
        "h_f1": reference.f1_score(t, closed, average="micro"),
        "h_recall": reference.recall_score(t, closed, average="micro"),
        "fmax": fmax,
        "smin": smin,
    } | {f"{kind}_at_3": three[kind] for kind in ("precision", "recall", "ndcg")}


@pytest.mark.parametrize("threaded", [False, True])
def test_every_group_matches_the_references(hmlc, case, threaded, monkeypatch):
    monkeypatch.setattr(measures, "THREADS_ABOVE_CELLS", 0 if threaded else 10**9)
    found = metrics_of(result_of(hmlc, write_data("d.h5", case), "--metrics", "all"))
    for group, columns in GROUPS.items():
        expected = expected_values(case.truth, case.scores, columns)
        assert {name: found[group, name] for name in expected} == pytest.approx(expected), group
    assert found["all", "ahl"] == pytest.approx(
        brute_ahl(case.truth, case.scores, HIERARCHY, HIERARCHY.levels)
    )
    parents, children = HIERARCHY.edges.T
    assert found["all", "violations"] == pytest.approx(
        (case.scores[:, children] > case.scores[:, parents]).mean()
    )
    assert found["1", "violations"] is None


def test_json_layout(hmlc, case):
    result = result_of(hmlc, write_data("d.h5", case), "--tag", "method=a=b")
    core = ["ap", "top5_accuracy", "auprc", "auprc_macro"]
    assert list(result["all"]) == [
        *core,
        "ahl",
        "violations",
        "h_precision",
        "h_recall",
        "h_f1",
        "fmax",
        "smin",
    ]
    assert list(result["leaf"]) == list(result["levels"]["3"]) == core
    assert (result["tags"], result["version"], list(result["levels"])) == (
        {"method": "a=b"},
        1,
        ["1", "2", "3"],
    )
    assert result["counts"]["positives"] == case.truth.sum()
    assert "namespaces" not in result


def test_undefined_values_are_null(hmlc, case):
    path = write_data("d.h5", case, truth=0 * case.truth, hierarchy=None)
    result = result_of(hmlc, path, "--bootstrap", 3, "--per-class")
    assert [result["all"][name] for name in ("ap", "auprc", "ahl", "violations", "fmax")] == [None] * 5
    assert result["intervals"]["all"]["ap"] is None
    assert "no positive" in hmlc("score", path, "--bootstrap", 3, "--per-class").stderr


def test_tsv_and_table_hold_the_json_values(hmlc, case):
    arguments = (write_data("d.h5", case), "--per-class", "--bootstrap", 5, "--tag", "run=7")
    result = result_of(hmlc, *arguments)
    lines = csv.DictReader(io.StringIO(hmlc("score", *arguments, "--format", "tsv").stdout), delimiter="\t")
    rows = {(row["group"], row["metric"]): row for row in lines}
    ap = (
        result["levels"]["2"]["ap"],
        result["baseline"]["levels"]["2"]["ap"],
        *result["intervals"]["levels"]["2"]["ap"],
    )
    assert tuple(float(rows["level:2", "ap"][key]) for key in ("value", "baseline", "low", "high")) == ap
    assert rows["class:owl", "auprc"]["run"] == "7"
    assert "{0:.4f} [{2:.4f}, {3:.4f}] ({1:.4f})".format(*ap) in hmlc("score", *arguments).stdout


def test_per_class(hmlc, case):
    found = result_of(hmlc, write_data("d.h5", case), "--per-class")["per_class"]
    for column, name in enumerate(CLASSES):
        t, s = case.truth[:, column], case.scores[:, column]
        assert found[name]["auprc"] == pytest.approx(reference.average_precision_score(t, s))
        assert found[name]["recall"] == pytest.approx(reference.recall_score(t, s >= 0.5))
        assert (found[name]["positives"], found[name]["level"]) == (t.sum(), HIERARCHY.levels[column])


def test_the_baseline_learns_from_training_labels_and_says_when_it_cannot(hmlc, case):
    split = np.repeat(np.uint8([0, 1, 2]), 10)
    labels = np.where(split[:, None] == 2, -1, case.truth).astype(np.int8)

    def expected(rows):
        chance = np.tile(case.truth[rows].mean(axis=0), (10, 1))
        return pytest.approx(reference.average_precision_score(case.truth[20:], chance, average="micro"))

    result = result_of(hmlc, write_data("d.h5", case, labels=labels, split=split))
    assert result["baseline"]["all"]["auprc"] == expected(split == 0)
    assert "10 training rows" in result["conventions"]["baseline"]
    result = result_of(hmlc, write_data("bare.h5", case, split=split))
    assert result["baseline"]["all"]["auprc"] == expected(split == 2)
    assert "for want of training labels" in result["conventions"]["baseline"]
    write_wide("train.csv", case.ids[10:20], CLASSES[5::-1], case.truth[10:20, 5::-1])
    result = result_of(hmlc, "bare.h5", "--train-labels", "train.csv")
    assert result["baseline"]["all"]["auprc"] == expected(split == 1)
    assert "baseline" not in result_of(hmlc, "d.h5", "--no-baseline")


def test_bootstrap_resamples_rows(hmlc, case):
    path = write_data("d.h5", case)
    arguments = ("--metrics", "auprc", "--bootstrap", 40, "--confidence", 0.8, "--seed", 3)
    random = np.random.default_rng(3)
    samples = [random.integers(30, size=30) for _ in range(40)]
    values = [
        reference.average_precision_score(case.truth[s, :6].ravel(), case.scores[s, :6].ravel())
        for s in samples
    ]
    result = result_of(hmlc, path, *arguments)
    shift = result["leaf"]["auprc"] - np.median(values)
    assert result["intervals"]["leaf"]["auprc"] == pytest.approx(np.quantile(values, [0.1, 0.9]) + shift)


def test_rare_classes_do_not_lift_an_interval_off_its_estimate(hmlc):
    random = np.random.default_rng(0)
    truth = np.int8(random.random((150, 400)) < 0.02)
    np.save("t.npy", truth), np.save("p.npy", random.normal(size=truth.shape) + 1.5 * truth)
    result = result_of(hmlc, "p.npy", "--truth", "t.npy", "--metrics", "auprc_macro", "--bootstrap", 20)
    low, high = result["intervals"]["all"]["auprc_macro"]
    assert low < result["all"]["auprc_macro"] < high


@pytest.mark.parametrize("flags", [(), ("--threshold", 0.3), ("--convention", "cafa")])
@pytest.mark.parametrize("function", [logit, np.log])
def test_logits_and_logarithms_score_as_their_probabilities(hmlc, case, flags, function):
    probabilities = case.scores + 0.001
    np.save("p.npy", probabilities), np.save("z.npy", function(probabilities))
    truth = ("--truth", write_data("d.h5", case), *flags)
    assert metrics_of(result_of(hmlc, "z.npy", *truth)) == pytest.approx(
        metrics_of(result_of(hmlc, "p.npy", *truth))
    )
    assert "--no-logits" in hmlc("score", "z.npy", *truth).stderr


def test_the_logarithm_of_perfect_predictions_is_perfect(hmlc, case):
    for lowest in (-np.inf, -20):
        np.save("p.npy", np.where(case.truth, 0.0, lowest))
        result = result_of(hmlc, "p.npy", "--truth", write_data("d.h5", case), "--metrics", "f1_micro")
        assert (result["all"]["f1_micro"], result["conventions"]["scores"]) == (1, "log-probabilities")


def test_votes_have_no_usual_threshold(hmlc, case):
    np.save("p.npy", 64 * case.scores)
    flags = ("p.npy", "--truth", write_data("d.h5", case))
    expected, found = result_of(hmlc, "d.h5")["all"], result_of(hmlc, *flags, "--per-class")["all"]
    assert (found["ap"], found["h_f1"]) == (expected["ap"], None)
    assert "--threshold" in hmlc("score", *flags, "--metrics", "f1_micro", status=1).stderr
    assert result_of(hmlc, *flags, "--threshold", 32)["all"] == expected


def test_a_stored_rule_for_one_path_gives_each_row_one_answer(hmlc, case):
    shares = np.zeros((4, 9), np.float32)
    shares[:, :4] = [[0.9, 0.1, 0, 0], [0.5, 0.4, 0.1, 0], [0.3, 0.1, 0.1, 0.5], [0.1, 0, 0, 0.9]]
    truth = HIERARCHY.propagate_max(np.eye(9, dtype=np.int8)[[0, 1, 2, 4]])  # cat, dog, owl and bus
    below = HIERARCHY.propagate_max(np.eye(9))
    with h5py.File(write_data("d.h5", Case(list("abcd"), truth, shares @ below)), "r+") as file:
        file["scores"].attrs.update(Rule(0.8, "one").attrs())
    result = result_of(hmlc, "d.h5", "--threshold", "stored")  # cat, pet, nothing and car
    found = [result["all"][name] for name in ("answered", "answer_precision", "answer_depth")]
    assert found == pytest.approx([3 / 4, 2 / 3, (1 + 2 / 3) / 4])
    assert result["leaf"]["answered"] == 1 / 2
    assert result["levels"]["1"]["f1_weighted"] == pytest.approx((3 * 0.8 + 1) / 4)
    chance = result["baseline"]["all"]  # no root has 0.8 of the rows
    assert (chance["answered"], chance["answer_precision"]) == (0, None)
    assert "one class a row" in " ".join(hmlc("score", "d.h5", "--threshold", "stored").stdout.split())


def test_the_baseline_of_one_path_answers_the_commonest_class(hmlc, case):
    truth = HIERARCHY.propagate_max(np.eye(9, dtype=np.int8)[[0, 0, 1, 3, 4]])
    with h5py.File(write_data("d.h5", Case(list("abcde"), truth, 0.9 * truth)), "r+") as file:
        file["scores"].attrs.update(Rule(0, "one").attrs())
    chance = result_of(hmlc, "d.h5", "--threshold", "stored")["baseline"]["leaf"]
    assert (chance["answered"], chance["answer_precision"]) == (1, 2 / 5)


def test_a_stored_threshold_for_each_class(hmlc, case):
    limits = np.linspace(0.3, 0.7, 9, dtype=np.float32)
    with h5py.File(write_data("d.h5", case), "r+") as file:
        file["scores"].attrs.update(Rule(thresholds=limits).attrs())
    decided = HIERARCHY.propagate_max(case.scores >= limits)
    found = result_of(hmlc, "d.h5", "--threshold", "stored", "--metrics", "f1_macro", "--exclude", "cat")[
        "all"
    ]
    assert found["f1_macro"] == pytest.approx(
        reference.f1_score(case.truth[:, 1:], decided[:, 1:], average="macro")
    )


def test_float64_scores_are_not_narrowed(hmlc, case):
    close = 0.5 + 1e-12 * case.truth
    np.save("p.npy", close), write_wide("p.csv", case.ids, CLASSES, close)
    for path in ("p.npy", "p.csv", write_data("p.h5", case, scores=close)):
        result = result_of(hmlc, path, "--truth", write_data("d.h5", case))
        assert [result["all"][name] for name in ("ap", "auprc", "auprc_macro", "fmax")] == [1] * 4


def test_a_k_beyond_the_classes_takes_them_all(hmlc, case):
    found = result_of(hmlc, write_data("d.h5", case), "--metrics", f"p@9,p@{10**20}")["all"]
    assert found["precision_at_9"] == found[f"precision_at_{10**20}"] == pytest.approx(case.truth.mean())


def test_weighted_smin(hmlc, case):
    weights = np.arange(9) / 2
    Path("ia.txt").write_text(
        "".join(f"{name}\t{weight}\n" for name, weight in zip(CLASSES, weights, strict=True))
    )
    found = result_of(hmlc, write_data("d.h5", case), "--information", "ia.txt")["all"]
    expected = brute_fmax_smin(case.truth, case.scores, weights=weights)
    assert (found["fmax_weighted"], found["smin_weighted"]) == pytest.approx(expected)
    Path("ia.txt").write_text("term,bits\ncat,1\ndog,-2\n")
    assert "ia.txt, line 3" in hmlc("score", "d.h5", "--information", "ia.txt", status=1).stderr

    having = case.truth.sum(axis=0) + 1
    bits = [np.log2((having[up[0]] if up else 31) / having[c]) for c, up in enumerate(HIERARCHY.parents)]
    found = result_of(hmlc, "d.h5", "--metrics", "smin_weighted")["all"]["smin_weighted"]
    assert found == pytest.approx(brute_fmax_smin(case.truth, case.scores, weights=np.array(bits))[1])


def test_each_namespace_is_graded_on_its_own_annotated_rows(hmlc, case):
    spaces = {"life": [0, 1, 2, 6, 8], "things": [3, 4, 5, 7]}
    Path("o.obo").write_text(
        "".join(
            f"[Term]\nid: {CLASSES[c]}\nnamespace: {space}\nalt_id: old_{CLASSES[c]}\n"
            + "".join(f"is_a: {CLASSES[parent]}\n" for parent in HIERARCHY.parents[c])
            for space, columns in spaces.items()
            for c in columns
        )
    )
    listed = case.scores > 0.3
    write_long("t.tsv", case.ids, CLASSES, case.truth, case.truth == 1)
    write_long("p.tsv", case.ids, CLASSES, case.scores, listed)
    with open("p.tsv", "a") as file:
        file.write("000\told_cat\t0.995\n")
    scores = np.where(listed, case.scores, 0)
    scores[0, 0] = 0.995
    result = result_of(hmlc, "p.tsv", "--truth", "t.tsv", "--hierarchy", "o.obo", "--convention", "cafa")
    for space, columns in spaces.items():
        cells = np.ix_(case.truth[:, columns].any(axis=1), columns)
        expected = brute_fmax_smin(
            case.truth[cells], HIERARCHY.propagate_max(scores)[cells], np.arange(0.01, 1, 0.01)
        )
        found = result["namespaces"][space]
        assert (found["fmax"], found["smin"]) == pytest.approx(expected)
    assert "things" in hmlc("score", "p.tsv", "--truth", "t.tsv", "--hierarchy", "o.obo").stdout


@needs_data("cafa")
@pytest.mark.parametrize(
    ("file", "exclude", "fmax", "smin"),
    [
        ("pred_1.tsv", "", 0.5171, 2.0338),
        ("pred_2.tsv", "", 0.5396, 2.0434),
        ("pred_1.tsv", "IDPO:00000", 0.3390, 1.6462),
        ("pred_2.tsv", "IDPO:00000", 0.3416, 1.7682),
    ],
)
def test_reproduces_cafa_evaluator(hmlc, file, exclude, fmax, smin):
    folder = DATA / "cafa"
    result = result_of(
        hmlc,
        *(
            folder / file,
            "--truth",
            folder / "ground_truth.tsv",
            "--convention",
            "cafa",
            "--exclude",
            exclude,
        ),
        *("--hierarchy", folder / "IDPO_disorder_function.obo"),
    )
    assert (result["all"]["fmax"], result["all"]["smin"]) == pytest.approx((fmax, smin), abs=5e-5)
    assert result["counts"]["classes"] == 20 - bool(exclude)  # the same for every model


def test_names_stay_text_in_a_terminal(hmlc):
    write_wide("t.csv", ["a", "b", "c"], ["\x1b[31mred", "[bold]x"], [[1, 0], [0, 1], [1, 1]])
    Path("p.csv").write_bytes(Path("t.csv").read_bytes())
    shown = hmlc("score", "p.csv", "--truth", "t.csv", "--per-class", "--tag", "k=\x07").stdout
    assert "\\x1b[31mred" in shown and "[bold]x" in shown and not {"\x1b", "\x07"} & set(shown)


def test_an_unknown_metric_is_refused_before_any_reading(hmlc):
    assert "no metric 'auprcc'" in hmlc("score", "absent.h5", "--metrics", "ap,auprcc", status=2).stderr


def test_a_piped_table_is_scored_without_heavy_imports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    case = make_case()
    write_wide("p.csv", case.ids, CLASSES, case.scores), write_data("d.h5", case), write_edges()
    script = (
        f"gzip < p.csv | {sys.executable} -X importtime -m hmlc_cli score --truth d.h5 --hierarchy edges.tsv"
    )
    run = shell(f"{script} --metrics all --format json")
    imported = {line.split("|")[-1].strip().split(".")[0] for line in run.stderr.splitlines()}
    assert "numpy" in imported and not imported & {"torch", "sklearn", "numba", "scipy"}
    assert json.loads(run.stdout)["counts"]["rows"] == 30
