import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from tests.support import shell
from tests.workflows.scoring.files import make_case, result_of, write_data

METHODS, SHOTS = ("flat", "maple"), (16, 4)
VALUES = np.random.default_rng(0).random((2, 2, 6)) / 4 + [[[0.3]], [[0.4]]]


def result(value, **tags):
    metrics = {"ap": value, "smin": 2.5}
    return {"all": metrics, "leaf": {"auprc": value and value / 2}, "levels": {"1": metrics}, "tags": tags}


def write(path, results):
    Path(path).write_text("".join(json.dumps(item) + "\n" for item in results))
    return path


@pytest.fixture
def runs(hmlc):
    results = [
        result(VALUES[m, s, seed], method=METHODS[m], shots=SHOTS[s], seed=seed)
        for m, s, seed in np.ndindex(VALUES.shape)
    ]
    return write("runs.jsonl", results[:12] + results[:11:-1])  # pairing must not go by order


def rows_of(hmlc, *arguments):
    output = hmlc("compare", *arguments, "--format", "tsv").stdout
    return list(csv.DictReader(io.StringIO(output), delimiter="\t"))


@pytest.mark.parametrize(("test", "reference"), [("t", stats.ttest_rel), ("wilcoxon", stats.wilcoxon)])
def test_figures_match_scipy(hmlc, runs, test, reference):
    rows = rows_of(hmlc, runs, "--by", "shots,method", "--reference", "method=flat", "--test", test)
    assert [(row["shots"], row["method"]) for row in rows] == [(s, m) for s in ("4", "16") for m in METHODS]
    for flat, maple, s in ((*rows[:2], 1), (*rows[2:], 0)):
        ours, theirs = VALUES[1, s], VALUES[0, s]
        expected = [
            ours.mean(),
            ours.std(ddof=1),
            ours.mean() / theirs.mean() - 1,
            reference(ours, theirs).pvalue,
        ]
        assert [float(maple[f"ap_{name}"]) for name in ("mean", "sd", "change", "p")] == pytest.approx(
            expected
        )
        assert (flat["n"], flat["ap_change"], flat["ap_p"]) == ("6", "NA", "NA")


def test_grouping_defaults(hmlc, runs):
    assert [list(row.values())[:3] for row in rows_of(hmlc, runs)][:2] == [
        ["flat", "4", "6"],
        ["flat", "16", "6"],
    ]
    pooled = rows_of(hmlc, runs, "--by", "method", "--reference", "method=flat")[1]
    assert float(pooled["ap_p"]) == pytest.approx(
        stats.ttest_rel(VALUES[1].ravel(), VALUES[0].ravel()).pvalue
    )
    assert "differ in shots and seed" in hmlc("compare", runs, "--by", "method").stdout
    untagged = rows_of(
        hmlc, write("a.json", [result(0.25)]), write("b.json", [result(0.5)]), "--reference", "file=a.json"
    )
    assert [(row["file"], row["ap_sd"], row["ap_change"]) for row in untagged][1] == ("b.json", "NA", "1.0")


def test_runs_without_a_partner_or_a_value(hmlc):
    a = [result(v, m="a", seed=s, beta=1) for s, v in enumerate([0.1, 0.2, 0.4, 0.3, 0.5])]
    b = [result(v, m="b", seed=s) for s, v in enumerate([0.3, 0.3, 0.45, None])]
    arguments = ("compare", write("r.jsonl", a + b), "--by", "m", "--reference", "m=a")
    run = hmlc(*arguments, "--format", "json")
    found = json.loads(run.stdout)["groups"][1]["metrics"]["ap"]
    assert (found["n"], found["pairs"], found["mean"]) == (3, 3, pytest.approx(0.35))
    assert found["p"] == pytest.approx(stats.ttest_rel([0.3, 0.3, 0.45], [0.1, 0.2, 0.4]).pvalue)
    assert "1 run without a partner" in run.stderr and "(n=3)" in hmlc(*arguments).stdout


def test_runs_are_never_paired_by_position(hmlc):
    write("r.jsonl", [result(v, m=m) for m, v in zip("aaabbb", np.arange(1, 7) ** 2 / 50, strict=True)])
    assert rows_of(hmlc, "r.jsonl", "--reference", "m=a")[1]["ap_p"] == "NA"
    assert "seed=1" in hmlc("compare", "r.jsonl", "--reference", "m=a").stderr


def test_a_repeated_result_counts_once_and_unlike_ones_are_not_mixed(hmlc, runs):
    assert rows_of(hmlc, runs, runs) == rows_of(hmlc, runs)
    write("r.jsonl", [result(0.5, m=rows) | {"conventions": {"rows": rows}} for rows in ("val", "test")])
    assert len(rows_of(hmlc, "r.jsonl")) == 2
    for flags in (("--reference", "m=val"), ("--pair", "m")):
        assert "not all graded alike" in hmlc("compare", "r.jsonl", *flags, status=1).stderr


def test_reads_what_score_writes_in_both_formats_and_through_a_pipe(hmlc):
    expected = []
    for seed in range(2):
        write_data("d.h5", make_case(seed=seed))
        found = result_of(hmlc, "d.h5", "--per-class")
        expected.append(
            [found["levels"]["2"]["ap"], found["baseline"]["all"]["ap"], found["per_class"]["cat"]["f1"]]
        )
        for form in ("json", "tsv"):
            hmlc(
                "score",
                "d.h5",
                "--per-class",
                "--format",
                form,
                "--tag",
                f"seed={seed}",
                "-o",
                f"{seed}.{form}",
            )
    flags = "--metrics levels.2.ap,baseline.ap,class:cat.f1 --format tsv"
    output = shell(f"cat 0.tsv 1.tsv | hmlc compare {flags}").stdout
    assert output == hmlc("compare", "0.json", "1.json", *flags.split()).stdout
    header, values = (line.split("\t") for line in output.splitlines())
    assert header[:2] == ["n", "level:2.ap_mean"]
    assert list(map(float, values[1::2])) == pytest.approx(np.mean(expected, axis=0))


def test_a_result_table_saved_again_by_a_spreadsheet(hmlc):
    lines = [
        "Results",
        "",
        "seed;Group;Metric;Value;Baseline;Low;High;",
        "1;all;ap;0,25;NA;;;",
        "2;all; AP;0,75;NA;;;",
    ]
    Path("r.csv").write_text("\r\n".join(lines), encoding="utf-16")
    assert list(rows_of(hmlc, "r.csv")[0].values())[:2] == ["2", "0.5"]


def test_indented_json_and_lists_of_results(hmlc):
    Path("r.json").write_text(
        json.dumps([result(0.25), result(0.5)], indent=2) + json.dumps(result(0.75), indent=1)
    )
    assert rows_of(hmlc, "r.json")[0]["ap_mean"] == "0.5"


def test_a_papers_table(hmlc):
    values = {("a_b", 4): (0.2, 0.4), ("a_b", 8): (0.5, 0.5), ("50%|&", 4): (0.1, 0.2)}
    write("r.jsonl", [result(v, m=m, k=k, seed=s) for (m, k), vs in values.items() for s, v in enumerate(vs)])
    arguments = ("compare", "r.jsonl", "--columns", "k", "--reference", "m=a_b", "--percent", "--digits", 1)
    assert hmlc(*arguments, "--format", "markdown").stdout.splitlines()[:4] == [
        "| m | n | k=4 | Δ % | p | k=8 | Δ % | p |",
        "| :-- | --: | --: | --: | --: | --: | --: | --: |",
        "| a_b | 2 | 30.0 ± 14.1 |  |  | 50.0 ± 0.0 |  |  |",
        r"| 50%\|\& | 2 | 15.0 ± 7.1 | -50.0 | 0.205 | - |  |  |",
    ]
    latex = hmlc(*arguments, "--format", "latex").stdout.splitlines()
    assert r"\begin{tabular}{lrrrrrrr}" in latex
    assert r"50\%$|$\& & 2 & 15.0 $\pm$ 7.1 & $-$50.0 & 0.205 & - &  &  \\" in latex
    assert " 2.5 ± 0.0" in hmlc(*arguments, "--metrics", "smin").stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--by", "methd"), "the tags are 'method', 'shots', 'seed'"),
        (("--reference", "method=svm"), "its values are 'flat', 'maple'"),
        (("--metrics", "leaf.ap"), "they have 'auprc'"),
        (("--metrics", "level:9.ap"), "their groups are 'all', 'leaf', 'level:1'"),
    ],
)
def test_a_wrong_name_lists_the_right_ones(hmlc, runs, flags, message):
    assert message in hmlc("compare", runs, *flags, status=1).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps(result(0.5)) + '\n{"all": {"ap": 0.', "line 2: broken JSON"),
        (json.dumps(result(0.5)) + '\n{"loss": 1}', "line 2: this is not a score result"),
        ('{"all": {"ap": "high"}}', "not a score result"),
        ('{"all": {}, "version": 2}', "upgrade hmlc"),
        ("30 rows and 9 classes, with 99 positives.", "--format json"),
        ("group\tmetric\tvalue\tbaseline\tlow\thigh\tseed\nall\tap\t0.5", "line 2 does not fit"),
        ("", "is empty"),
    ],
)
def test_bad_files_are_named(hmlc, text, message):
    Path("bad.json").write_text(text)
    error = hmlc("compare", "bad.json", status=1).stderr
    assert "bad.json" in error and message in error


def test_an_undefined_value_is_left_out_aloud(hmlc):
    write("r.jsonl", [result(value, seed=seed) for seed, value in enumerate((0.25, None, 0.75))])
    done = hmlc("compare", "r.jsonl", "--metrics", "ap", "--format", "tsv")
    assert "ap is undefined in 1 result" in done.stderr
    assert next(csv.DictReader(io.StringIO(done.stdout), delimiter="\t"))["ap_mean"] == "0.5"
