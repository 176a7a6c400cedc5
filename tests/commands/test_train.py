"""train, cross-validate, predict --top and --assigned, split --groups and knn-graph --edges."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.folds import draw_parts
from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.matrices import CellMatrix
from tests.commands.test_mlmg_pipeline import read, rewrite
from tests.data.samples import PAIRS, data_with, random_data


@pytest.fixture(autouse=True)
def files(tmp_path):
    random_data(n=120).save(tmp_path / "a.h5")
    (tmp_path / "groups.csv").write_text("id,group\n" + "".join(f"r{i},g{i // 6}\n" for i in range(120)))


def scores(path):
    with DataFile.open(path) as data:
        return data.scores()


def test_the_command_line_wins_over_the_config_and_the_file_holds_every_setting(hmlc):
    Path("c.yaml").write_text("beta: 3\ngamma: 0.25\nmax-iter: 900\n")
    notes = hmlc(
        "train", "a.h5", "--method", "mlmg", "--config", "c.yaml", "--set", "beta=0.1234567891", "-o", "m.h5"
    )
    with ModelFile.open("m.h5") as file:
        stored = json.loads(file.read_strings("settings")[0])
    assert [stored[key] for key in ("beta", "gamma", "max_iter", "tol", "k")] == [
        0.1234567891,
        0.25,
        900,
        1e-6,
        20,
    ]
    assert "warning" not in notes.stderr and "beta=0.1234567891" in notes.stderr


def test_the_printed_command_repeats_a_search_with_its_solver_and_hierarchy(hmlc):
    Path("my tree.tsv").write_text("parent\tchild\n" + "".join(f"{p}\t{c}\n" for p, c in PAIRS[2:5]))
    options = [
        "--tol",
        0.01,
        "--start",
        "random",
        "--seed",
        4,
        "--no-hierarchy",
        "--hierarchy",
        "my tree.tsv",
    ]
    hmlc("knn-graph", "a.h5", "-o", "a.h5")
    shown = hmlc(
        "solve-mlmg", "a.h5", "--search=paper", *options, "--save-model", "m.h5", "-o", "b.h5"
    ).stderr
    assert "no unknown cell" not in shown
    hmlc(*shlex.split(shown.rpartition("without the search: hmlc ")[2]), "a.h5", "-o", "c.h5")
    np.testing.assert_array_equal(scores("c.h5"), scores("b.h5"))
    hmlc(*shlex.split(ModelFile.open("m.h5").root_attrs["command"])[1:], "a.h5", "-o", "again.h5")
    np.testing.assert_array_equal(read("again.h5", "graph/z"), read("m.h5", "graph/z"))


def test_tuning_takes_any_setting_of_any_method(hmlc):
    hmlc("train", "a.h5", "--method", "svm", "--tune", "c=1e-9,1", "--tune", "scale=none,l2", "-o", "m.h5")
    tried, values = read("m.h5", "search/c"), read("m.h5", "search/value")
    assert (
        len(values) == 4
        and tried[values.argmax()] == 1
        and "c=1" in ModelFile.open("m.h5").root_attrs["command"]
    )


@pytest.mark.parametrize(
    "options, message",
    [
        ("--method kernal", "did you mean 'kernel'"),
        ("--set epochs=3", "unknown setting 'epochs'"),
        ("--method mlmg --set k=0", "whole number above 0"),
        ("--method mlmg --set k=1 --set k=2", "given twice"),
        ("--method mlmg --set k=1 --tune k=2,3", "given twice"),
        ("--method stack --set members=linear:c", "KEY=VALUE"),
        ("--precision 95%", "give a share"),
        ("--precision 0.9 --aim f1_macro", "one aim"),
        ("--method linear --teacher b.h5", "cannot learn from"),
    ],
)
def test_wrong_usage_is_named(hmlc, options, message):
    hmlc("baseline", "a.h5", "--method", "frequency", "-o", "b.h5")
    assert message in hmlc("train", "a.h5", *options.split(), "-o", "m.h5", status=2).stderr


def test_top_keeps_the_best_classes_and_their_ancestors(hmlc):
    hmlc("train", "a.h5", "--method", "linear", "-o", "m.h5")
    hierarchy = DataFile.open("a.h5").hierarchy()
    for flags in ([], ["--no-cohere"], ["--assigned"]):
        hmlc("predict", "a.h5", "--model", "m.h5", *flags, "-o", "all.h5")
        hmlc("predict", "a.h5", "--model", "m.h5", *flags, "--top", 2, "-o", "top.h5")
        whole, top = scores("all.h5"), scores("top.h5")
        kept, second = top > -np.inf, np.sort(whole)[:, -2:-1]
        np.testing.assert_array_equal(top[kept], whole[kept])
        assert kept[whole > second].all() and (hierarchy.propagate_max(kept) == kept).all()
        assert (kept <= hierarchy.propagate_max(whole >= second)).all() and kept.sum(axis=1).min() >= 2
    assert DataFile.open("top.h5").is_sparse("scores") and not DataFile.open("all.h5").is_sparse("scores")


@pytest.mark.parametrize("groups", [[], ["--groups", "groups.csv"]])
@pytest.mark.parametrize("method", ["frequency", "mlmg"])
def test_cross_validation_gives_no_row_a_model_that_saw_it_or_its_group(hmlc, method, groups):
    """With a class of its own for each group, any score for it is a leak."""
    size = 6 if groups else 1
    data = data_with(np.repeat(np.eye(120 // size), size, axis=0), [f"c{i}" for i in range(120 // size)], [])
    data.set_features(data.labels() + np.random.default_rng(0).normal(0, 0.01, data.labels().shape))
    data.save("own.h5")
    hmlc("cross-validate", "own.h5", "--method", method, "--folds", 3, "--paths=many", *groups, "-o", "b.h5")
    assert scores("b.h5")[data.labels() == 1].max() < 1e-6 < scores("b.h5").max(axis=1).mean()
    assert json.loads(hmlc("score", "b.h5", "--format", "json").stdout)["counts"]["rows"] == 120


def test_cross_validation_ignores_the_truth_and_needs_enough_groups(hmlc):
    hmlc("split", "a.h5", "--test", 0.2, "-o", "a.h5")
    rewrite("a.h5", "other.h5", "truth", lambda truth: 1 - truth)
    for name in ("a.h5", "other.h5"):
        hmlc("cross-validate", name, "--method", "linear", "-o", name)
    np.testing.assert_array_equal(scores("a.h5"), scores("other.h5"))
    assert json.loads(hmlc("score", "a.h5", "--format", "json").stdout)["leaf"]["auprc"] > 0.6
    refusal = hmlc("cross-validate", "a.h5", "--groups", "groups.csv", "--folds", 21, "-o", "b.h5", status=1)
    assert "20 groups" in refusal.stderr


def test_a_group_stays_on_one_side_with_its_unlabelled_rows(hmlc):
    rewrite("a.h5", "b.h5", "labels", lambda labels: np.where(np.arange(120)[:, None] % 6, labels, -1))
    hmlc("split", "b.h5", "--test", 0.2, "--val", 0.1, "--groups", "groups.csv", "-o", "b.h5")
    split = read("b.h5", "split").reshape(20, 6)
    assert (split == split[:, :1]).all() and np.bincount(split[:, 0]).tolist() == [14, 2, 4]
    hmlc("split", "a.h5", "--test", 0.2, "-o", "c.h5")
    assert (
        "with --test"
        in hmlc("split", "c.h5", "--val", 0.1, "--groups", "groups.csv", "-o", "c.h5", status=1).stderr
    )


@pytest.mark.parametrize("seed", range(5))
def test_groups_of_any_sizes_are_dealt_in_proportion(seed):
    random = np.random.default_rng(seed)
    groups = np.repeat(np.arange(300), random.geometric(0.2, 300))
    positives = (random.random((300, 8)) < 0.15)[groups]
    part = draw_parts(CellMatrix(positives), [0.8 * len(groups), 0.2 * len(groups)], random, groups)
    assert part.mean() == pytest.approx(0.2, abs=0.005)
    np.testing.assert_allclose(positives[part == 1].sum(axis=0) / positives.sum(axis=0), 0.2, atol=0.03)


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda text: text.replace("r7,g1\n", ""), "no group for 1 row: 'r7'"),
        (lambda text: text + "r7,g9\n", "'r7' is in the group 'g1' already"),
        (lambda text: "".join(f"r{i},same\n" for i in range(120)), "1 group"),
        (lambda text: text.replace(",g", ",x,g").removeprefix("id,x,group\n"), "over two columns"),
    ],
)
def test_a_faulty_table_of_groups_is_refused(hmlc, change, message):
    Path("groups.csv").write_text(change(Path("groups.csv").read_text()))
    assert (
        message
        in hmlc("split", "a.h5", "--test", 0.2, "--groups", "groups.csv", "-o", "b.h5", status=1).stderr
    )


@pytest.mark.parametrize("header", ["", "source\ttarget\tweight\n"])
def test_a_users_own_graph_needs_no_features(hmlc, header):
    data_with([[1, 0], [-1, -1], [0, 1], [-1, -1]], ["a", "b"], []).save("b.h5")
    Path("edges.tsv").write_text(header + "r0\tr1\t2\nr1\tr0\t3\nr3\tr2\t0.5\nr2\tr2\t1\n")
    assert "left out 1 edge" in hmlc("knn-graph", "b.h5", "--edges", "edges.tsv", "-o", "b.h5").stderr
    weights = DataFile.open("b.h5").read_sparse("graph/instances").toarray()
    assert weights.tolist() == [[0, 3, 0, 0], [3, 0, 0, 0], [0, 0, 0, 0.5], [0, 0, 0.5, 0]]
    hmlc("solve-mlmg", "b.h5", "-o", "c.h5")
    assert scores("c.h5").argmax(axis=1).tolist() == [0, 0, 1, 1]
    hmlc("train", "b.h5", "--method", "mlmg", "-o", "m.h5")
    hmlc("predict", "b.h5", "--model", "m.h5", "-o", "d.h5")
    assert scores("d.h5").argmax(axis=1).tolist() == [0, 0, 1, 1]
    data_with([[1, 0]] * 5, ["a", "b"], []).save("more.h5")
    assert "cannot join 1 row" in hmlc("predict", "more.h5", "--model", "m.h5", "-o", "d.h5", status=1).stderr


@pytest.mark.parametrize(
    "text, message",
    [
        ("x,y\ny,z\n", "none of the ids"),
        ("r0,r1,-1\n", "not -1"),
        ("r0,r1,1\nr1,r2,\n", "line 2, column 3"),
    ],
)
def test_a_faulty_table_of_edges_is_refused(hmlc, text, message):
    Path("edges.csv").write_text(text)
    assert message in hmlc("knn-graph", "a.h5", "--edges", "edges.csv", "-o", "b.h5", status=1).stderr


def test_each_class_keeps_its_threshold_through_shards_and_another_order_of_classes(hmlc):
    hmlc("train", "a.h5", "--method", "kernel", "--aim", "f1_macro", "-o", "m.h5")
    with ModelFile.open("m.h5") as file:
        wanted = dict(zip(file.classes, file.rule().thresholds, strict=True))
        assert "--aim f1_macro" in file.root_attrs["command"] and len(set(wanted.values())) > 1
    with DataFile.open("a.h5") as data:
        turned = data_with(data.labels()[:, 4::-1], data.classes[4::-1])
        turned.set_features(data.features())
        turned.save("b.h5")
    for part in range(2):
        hmlc("predict", "b.h5", "--model", "m.h5", "--shard", f"{part}/2", "-o", f"{part}.h5")
    hmlc("merge", "0.h5", "1.h5", "-o", "c.h5")
    with DataFile.open("c.h5") as data:
        assert dict(zip(data.classes, data.attrs("scores")["thresholds"], strict=True)) == wanted


def test_shards_of_models_that_differ_only_in_their_network_do_not_merge(hmlc):
    for name, step, part in (("one", 1, 0), ("same", 1, 1), ("other", 2, 1)):
        Path("ties.csv").write_text("source,target\n" + "".join(f"r{i},r{i + step}\n" for i in range(100)))
        hmlc("knn-graph", "a.h5", "--edges", "ties.csv", "-o", f"{name}-graph.h5")
        hmlc("train", f"{name}-graph.h5", "--method", "network", "--paths", "one", "-o", "m.h5")
        hmlc("predict", "one-graph.h5", "--model", "m.h5", "--shard", f"{part}/2", "-o", f"{name}.h5")
    hmlc("merge", "one.h5", "same.h5", "-o", "c.h5")
    assert "model" in hmlc("merge", "one.h5", "other.h5", "-o", "c.h5", status=1).stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train --teacher ''", "--teacher is empty"),
        ("cross-validate --groups ''", "--groups is empty"),
        ("train --method mlmg --set max-iter=5 --tune max_iter=3,4", "either set it or tune it"),
        ("baseline --method svm -C nan", "-C nan is not"),
        ("decide --precision 0.5 --recall 0.5", "one of --precision and --recall"),
    ],
)
def test_a_slip_in_the_command_line_is_named(hmlc, line, message):
    assert message in hmlc(*shlex.split(line), "a.h5", "-o", "out.h5", status=2).stderr
