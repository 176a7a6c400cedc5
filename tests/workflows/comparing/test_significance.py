"""Differences are tested over the graded rows as well as over seeds."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import hmlc_cli as api
from hmlc_cli.workflows.comparing.summary import p_value
from hmlc_cli.workflows.scoring import report


def graded(scores, truth, **tags):
    return api.score(scores, truth, metrics="precision@1,confusions", baseline=False, tags=tags)


def p_of(hmlc, results, metric="precision_at_1"):
    Path("r.jsonl").write_text("".join(json.dumps(result) + "\n" for result in results))
    found = hmlc("compare", "r.jsonl", "--reference", "m=a", "--metrics", metric, "--format", "json")
    return json.loads(found.stdout)["groups"][1]["metrics"][metric]["p"]


def test_seeds_that_share_their_rows_add_no_evidence(hmlc):
    random = np.random.default_rng(0)
    truth, (a, b) = np.eye(4, dtype=int)[random.integers(4, size=200)], random.random((2, 200, 4))

    def results(seeds, b):
        return [graded(s, truth, m=m, seed=str(seed)) for m, s in (("a", a), ("b", b)) for seed in seeds]

    assert 0.05 < p_of(hmlc, results([1], b)) == pytest.approx(p_of(hmlc, results([1, 2, 3], b)))
    assert p_of(hmlc, results([1], b + 0.3 * truth)) < 0.001
    without_rows = [*results([1, 2], b)[:3], {**results([2], b)[1], "jackknife": {}}]
    assert p_of(hmlc, without_rows) is None


@pytest.mark.parametrize("most_rows", [10_000, 1_000])
def test_the_jackknife_gives_the_standard_error_of_a_mean_and_of_a_count(monkeypatch, most_rows):
    monkeypatch.setattr(report, "MOST_JACKKNIFE_ROWS", most_rows)
    monkeypatch.setattr(report, "PARTS", 60)
    random = np.random.default_rng(1)
    truth, scores = (np.eye(2, dtype=int)[random.integers(2, size=4_000)] for _ in range(2))
    moves = graded(scores, truth, m="a")["jackknife"]["all"]
    errors = {name: np.sqrt(59 * np.var(values)) for name, values in moves.items()}
    assert errors == pytest.approx({"precision_at_1": 0.5 / 4_000**0.5, "confusions": 2_000**0.5}, rel=0.25)


def test_a_handful_of_rows_gives_no_p(hmlc):
    truth = np.eye(3, dtype=int)
    assert p_of(hmlc, [graded(truth, truth, m="a"), graded(1 - truth, truth, m="b")]) is None


def test_rows_alone_or_seeds_alone_give_the_t_test():
    values = np.random.default_rng(2).normal(0.3, size=10)
    expected = pytest.approx(stats.ttest_1samp(values, 0).pvalue)
    left_out = (values.sum() - values) / 9
    assert p_value(values.mean(keepdims=True), left_out[None] - left_out.mean(), "t") == expected
    assert p_value(values, np.zeros((10, 10)), "t") == expected


def test_a_table_of_results_gives_the_same_test_as_json(hmlc):
    random = np.random.default_rng(3)
    np.save("t.npy", random.random((40, 5)) < 0.3)
    for m in "ab":
        np.save("p.npy", random.random((40, 5)))
        for form in ("json", "tsv"):
            flags = ("--metrics", "ap", "--tag", f"m={m}", "--format", form, "-o", f"{m}.{form}")
            hmlc("score", "p.npy", "--truth", "t.npy", *flags)
    as_json, as_tsv = (
        hmlc("compare", f"a.{form}", f"b.{form}", "--reference", "m=a").stdout for form in ("json", "tsv")
    )
    assert as_json == as_tsv and "graded rows" in " ".join(as_json.split())
