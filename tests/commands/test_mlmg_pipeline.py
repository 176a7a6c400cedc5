"""The ML-MG commands together, and the rules against label leaks across real pipes."""

import json
import shlex
import shutil
import sys

import h5py
import numpy as np
import pytest
import scipy.io

from hmlc_cli.graph.instances import GraphSettings, build_graph
from tests.data.samples import data_with, random_data
from tests.support import DATA, import_corel5k, needs_data, shell


def read(path, part):
    with h5py.File(path) as file:
        return file[part][()]


def rewrite(source, target, part, change):
    shutil.copy(source, target)
    with h5py.File(target, "a") as file:
        file[part][...] = change(file[part][()])


@pytest.fixture
def graph_file(tmp_path):
    data = random_data()
    build_graph(data, GraphSettings(k=8))
    data.save(tmp_path / "a.h5")


def test_the_digits_example_beats_label_frequency_with_no_violation():
    pipeline = "hmlc example digits | hmlc mask --missing 0.6 | hmlc knn-graph | hmlc solve-mlmg | hmlc score"
    result = json.loads(shell(f"{pipeline} --format json").stdout)
    assert result["leaf"]["ap"] > 0.85  # label frequency gives 0.38
    assert result["all"]["violations"] == result["all"]["ahl"] == 0


@pytest.mark.usefixtures("graph_file")
def test_neither_truth_nor_threads_nor_validation_labels_change_a_score(hmlc, tmp_path):
    hmlc("split", "a.h5", "--test", 0.2, "--val", 0.2, "-o", "a.h5")
    val = (read("a.h5", "split") == 1)[:, None]
    rewrite("a.h5", "b.h5", "truth", lambda truth: 1 - truth)
    rewrite("b.h5", "c.h5", "labels", lambda labels: np.where(val, 1 - labels, labels))
    for name, threads in (("a", 1), ("c", 3)):
        steps = f"hmlc mask --missing 0.5 | hmlc complete-labels | hmlc knn-graph --threads {threads}"
        shell(f"cat {name}.h5 | {steps} | hmlc solve-mlmg --threads {threads} -o {name}.h5", tmp_path)
    np.testing.assert_array_equal(read("a.h5", "scores"), read("c.h5", "scores"))
    for name in "ac":
        hmlc("solve-mlmg", f"{name}.h5", "--refit", "-o", f"{name}.h5")
    assert (read("a.h5", "scores") != read("c.h5", "scores")).any()


@pytest.mark.usefixtures("graph_file")
def test_no_parent_and_no_later_split_gives_a_hidden_cell_away(tmp_path):
    steps = "hmlc complete-labels a.h5 | hmlc mask --missing 1 | hmlc split --test 0.5 | hmlc split --test 0"
    shell(f"{steps} -o b.h5", tmp_path)
    given, labels = read(tmp_path / "a.h5", "labels"), read(tmp_path / "b.h5", "labels")
    assert (labels[:, [0, 1, 2, 4, 6]] == -1).all()  # the leaves, and `pet`, which is derived from them
    np.testing.assert_array_equal(labels[:, 3], given[:, 3])  # `animal` is as the input gave it
    assert (read(tmp_path / "b.h5", "truth")[:, 3] == given[:, :4].max(axis=1)).all()


@pytest.mark.usefixtures("graph_file")
def test_shots_hide_all_other_rows_across_a_pipe(tmp_path):
    shell(
        "hmlc split a.h5 --test 0.2 --val 0.1 | hmlc split --shots 2 | hmlc complete-labels -o b.h5", tmp_path
    )
    labelled = (read(tmp_path / "b.h5", "labels") != -1).any(axis=1)
    assert 2 <= labelled.sum() <= 8 and not read(tmp_path / "b.h5", "split")[labelled].any()


@pytest.mark.usefixtures("graph_file")
def test_score_takes_hidden_cells_and_refuses_fitted_labels(tmp_path):
    fitted = shell("hmlc solve-mlmg a.h5 | hmlc score", tmp_path, check=False)
    assert fitted.returncode == 1 and "--rows" in fitted.stderr and "no unknown cell" in fitted.stderr
    shell(
        "hmlc mask a.h5 --missing 0.5 | hmlc solve-mlmg | tee b.h5 | hmlc score --format json -o s.json",
        tmp_path,
    )
    from sklearn.metrics import average_precision_score

    hidden = read(tmp_path / "b.h5", "origin") == 3
    expected = average_precision_score(
        *(read(tmp_path / "b.h5", part)[hidden] for part in ("truth", "scores"))
    )
    assert json.loads((tmp_path / "s.json").read_text())["leaf"]["auprc"] == pytest.approx(expected)


@pytest.mark.usefixtures("graph_file")
def test_stopping_short_exits_3_and_still_writes_a_feasible_result(hmlc):
    hmlc("mask", "a.h5", "--missing", 0.9, "-o", "a.h5")
    assert "stopped short" in hmlc("solve-mlmg", "a.h5", "--max-iter", 2, "-o", "b.h5", status=3).stderr
    scores, (parents, children) = read("b.h5", "scores"), read("b.h5", "hierarchy/edges").T
    assert (scores[:, parents] >= scores[:, children]).all() and len(read("b.h5", "solver/trace/gap")) == 2
    solver = json.loads(hmlc("info", "b.h5", "--format", "json").stdout)["solver"]
    assert solver["iterations"] == 2 and solver["gap"] > solver["allowed_gap"]


@pytest.mark.usefixtures("graph_file")
def test_every_method_and_start_agrees(hmlc):
    hmlc("mask", "a.h5", "--missing", 0.5, "-o", "a.h5")
    hmlc("solve-mlmg", "a.h5", "-o", "fast.h5")
    for options in ("--start random", "--method admm", "--method admm --step-reuse 5 --start random"):
        hmlc("solve-mlmg", "a.h5", *options.split(), "-o", "b.h5")
        np.testing.assert_allclose(read("b.h5", "scores"), read("fast.h5", "scores"), atol=2e-3)


@pytest.mark.usefixtures("graph_file")
def test_the_lines_of_the_history_run_again_to_the_same_result(hmlc):
    for step in ("split --test 0.2", "mask --missing 0.5", "knn-graph -k 5", "solve-mlmg --beta 2 --fill"):
        hmlc(*step.split(), "b.h5" if "split" not in step else "a.h5", "-o", "b.h5")
    scores = read("b.h5", "scores")
    for line in read("b.h5", "history"):
        hmlc(*shlex.split(line.decode(), comments=True)[1:], "-o", "b.h5")
    np.testing.assert_array_equal(read("b.h5", "scores"), scores)


def test_awkward_but_valid_input_is_solved_with_notes(hmlc):
    # No hierarchy, duplicate rows, an isolated outlier, no negative and a class with no positive.
    data = data_with([[1, -1]] * 3 + [[-1, -1]] * 10, ["a", "b"], [])
    data.set_features(np.array([0] * 9 + [1, 2, 3, 1e6])[:, None])
    data.save("a.h5")
    hmlc("knn-graph", "a.h5", "-o", "a.h5")
    notes = hmlc("solve-mlmg", "a.h5", "--start", "random", "-o", "a.h5").stderr
    assert all(text in notes for text in ("few known negatives or none", "1 class: 'b'", "'r12'"))
    scores = read("a.h5", "scores")
    assert scores[:12, 0].min() > 0 and scores[12, 0] == 0 and not scores[:, 1].any()


@pytest.mark.usefixtures("graph_file")
def test_an_unusable_compile_cache_costs_only_time(tmp_path):
    # A file in place of the folder stops even root; the locator setting leaves numba nowhere else to go.
    environment = {
        "NUMBA_CACHE_DIR": str(tmp_path / "a.h5" / "cache"),
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
    }
    (tmp_path / "loop.py").write_text(
        "from hmlc_cli.compiled import kernel\nprint(kernel(lambda x: x + 1)(1))"
    )
    assert shell(f"{shlex.quote(sys.executable)} loop.py", tmp_path, env=environment).stdout == "2\n"


@pytest.mark.usefixtures("graph_file")
@pytest.mark.parametrize("numbers", [(0, 1, 2), (3, 1, 2)])
def test_merged_shards_equal_the_whole_graph(hmlc, numbers):
    options = ("a.h5", "-k", 5, "--scale", "standard", "--balance")
    hmlc("knn-graph", *options, "-o", "whole.h5")
    for number in numbers:
        hmlc("knn-graph", *options, "--shard", f"{number}/3", "-o", f"{number}.h5")
    names = [f"{number}.h5" for number in numbers]
    hmlc("merge", *names[::-1], "-o", "merged.h5")
    for part in ("data", "indices", "indptr", "bandwidths", "scaling/factor"):
        np.testing.assert_array_equal(
            *(read(name, f"graph/instances/{part}") for name in ("merged.h5", "whole.h5"))
        )
    hmlc("solve-mlmg", "merged.h5", "-o", "solved.h5")
    assert "'2/3'" in hmlc("merge", *names[:2], "-o", "x.h5", status=1).stderr
    assert "same shard" in hmlc("merge", *names, "1.h5", "-o", "x.h5", status=1).stderr
    hmlc("knn-graph", "a.h5", "-k", 6, *options[3:], "--shard", "2/3", "-o", "2.h5")
    assert "differ in 'k'" in hmlc("merge", *names, "-o", "x.h5", status=1).stderr


@needs_data("corel5k")
def test_corel5k_gives_the_reference_figures_and_the_authors_completed_labels(hmlc, tmp_path):
    shell(f"{import_corel5k()} | hmlc knn-graph --scale minmax -o a.h5", tmp_path)
    results = {}
    for name, options in (("ML-MG", []), ("ML-PGD", ["--no-hierarchy"])):
        hmlc("solve-mlmg", "a.h5", *options, "-o", "b.h5")
        results[name] = json.loads(hmlc("score", "b.h5", "--format", "json").stdout)["all"]
    assert results["ML-MG"]["ap"] == pytest.approx(0.499, abs=0.005)
    assert results["ML-PGD"]["ap"] == pytest.approx(0.402, abs=0.005)
    assert results["ML-MG"]["ahl"] == results["ML-MG"]["violations"] == 0 < results["ML-PGD"]["violations"]

    hmlc("complete-labels", "a.h5", "-o", "b.h5")
    authors = scipy.io.loadmat(DATA / "corel5k" / "corel5k_hierarchy_structure.mat", simplify_cells=True)
    completed = authors["corel5k_hierarchy_structure"]
    expected = np.hstack([completed[f"label_{part}_full"].toarray() for part in ("train", "test")]).T
    np.testing.assert_array_equal(read("b.h5", "truth"), expected)
    np.testing.assert_array_equal(read("b.h5", "labels")[:4500], expected[:4500])


def test_tune_names_the_flag_that_searches(hmlc):
    assert "--search paper" in hmlc("solve-mlmg", "--tune", "-o", "a.h5", status=2).stderr
