"""Each figure shows the numbers that an independent calculation gives."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import average_precision_score

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import HmlcError
from hmlc_cli.workflows.plotting import graded
from hmlc_cli.workflows.plotting.choose import make_figure
from hmlc_cli.workflows.plotting.request import Request
from tests.data.samples import data_with, random_data
from tests.support import shell


def figure(name, *inputs, **flags):
    return make_figure(Request(inputs, **flags), name)


def texts(ax):
    return [text.get_text() for text in ax.texts]


@pytest.fixture(autouse=True)
def scored(tmp_path, monkeypatch):
    """a.h5, whose last 100 rows are test rows, with their truth, scores and hierarchy."""
    monkeypatch.chdir(tmp_path)
    data = random_data()
    truth = data.hierarchy().propagate_max(data.labels())
    scores = np.random.default_rng(1).random(truth.shape) * 0.7 + 0.3 * truth
    data.set_codes("truth", truth)
    data.set_codes("split", np.repeat([0, 2], 100))
    data.set_scores(scores, "test")
    data.save("a.h5")
    return truth[100:], data.scores()[100:], data.hierarchy()


def write_results(cases):
    lines = [json.dumps({"all": {"ap": ap}, "tags": tags}) for tags, ap in cases]
    Path("runs.jsonl").write_text("\n".join(lines))
    return "runs.jsonl"


def test_metric_has_means_and_deviations_in_numeric_order():
    values = {("A", "16"): [0.8, 0.9], ("A", "4"): [0.1, 0.5], ("B", "4"): [0.2, 0.2]}
    runs = write_results(
        ({"method": method, "shots": shots, "seed": seed}, ap)
        for (method, shots), aps in values.items()
        for seed, ap in enumerate(aps)
    )
    drawn = figure(None, runs)
    ax = drawn.axes[0]
    assert (ax.get_xlabel(), [text.get_text() for text in drawn.legends[0].texts]) == ("shots", ["A", "B"])
    means = [line.get_xydata() for line in ax.lines if line.get_linestyle() == "-"]
    np.testing.assert_allclose(np.vstack(means), [[4, 0.3], [16, 0.85], [4, 0.2]])
    bar = ax.collections[0].get_segments()[0]
    np.testing.assert_allclose(bar[:, 1], 0.3 + np.array([-1, 1]) * np.std([0.1, 0.5], ddof=1))


def test_metric_puts_a_word_after_the_numbers():
    runs = write_results([({"shots": shots}, 0.5) for shots in ("all", "16", "4")])
    assert [tick.get_text() for tick in figure("metric", runs).axes[0].get_xticklabels()] == [
        "4",
        "16",
        "all",
    ]


def test_metric_refuses_runs_with_no_place():
    with pytest.raises(HmlcError, match="1 of 2 results lack the tag 'shots'"):
        figure("metric", write_results([({"shots": "4"}, 0.5), ({}, 0.6)]), x="shots")


def test_convergence_skips_iterations_without_a_certificate():
    with DataFile.open("a.h5") as data:
        trace = {
            "seconds": [1, 3, 4],
            "change": [1, 0.1, 0],
            "objective": [-5, np.nan, -7],
            "gap": [9, np.nan, 1],
        }
        for name, values in trace.items():
            data.put(f"solver/trace/{name}", np.array(values))
        data.save("a.h5")
    shown = [ax.lines[0].get_xydata().tolist() for ax in figure("convergence", "a.h5", x="seconds").axes]
    assert shown == [[[1, 2]], [[1, 9], [4, 1]], [[1, 1], [3, 0.1]]]


def test_training_adds_up_seconds_and_skips_undefined_epochs():
    Path("aid").mkdir()  # also the name of a shipped hierarchy
    epochs = [
        {"epoch": i + 1, "train_loss": 1, "val_auprc": v, "seconds": 2} for i, v in enumerate([None, 0.5])
    ]
    Path("aid/metrics.jsonl").write_text("".join(json.dumps(epoch) + "\n" for epoch in epochs))
    shown = [ax.lines[0].get_xydata().tolist() for ax in figure(None, "aid", x="seconds").axes]
    assert shown == [[[2, 1], [4, 1]], [[4, 0.5]]]


def test_the_area_under_each_drawn_curve_is_scikit_learns(scored):
    truth, scores, hierarchy = scored
    groups = [hierarchy.levels == 1, hierarchy.levels == 2, hierarchy.levels == 3, hierarchy.is_leaf]
    for ax, columns in zip(figure(None, "a.h5").axes, groups, strict=True):
        expected = average_precision_score(truth[:, columns].ravel(), scores[:, columns].ravel())
        recall, precision = ax.lines[0].get_data()
        assert np.diff(recall) @ precision[1:] == pytest.approx(expected)
        assert ax.get_legend().texts[0].get_text() == f"{expected:.3f}"


def test_each_class_shows_its_own_score(scored):
    truth, scores, hierarchy = scored
    shown = texts(figure("hierarchy", "a.h5").axes[0])
    values = {name.split()[0]: value for value, name in zip(shown[::2], shown[1::2], strict=True)}
    expected = average_precision_score(truth, scores, average=None)
    assert values == {name: f"{value:.2f}" for name, value in zip(hierarchy.names, expected, strict=True)}


def test_per_class_results_are_averaged_over_runs():
    results = [
        {"all": {}, "per_class": {"sea": {"f1": f1}, "Marine waters": {"f1": None}}} for f1 in (0.2, 0.5)
    ]
    Path("runs.json").write_text(json.dumps(results))
    shown = texts(figure("hierarchy", "runs.json", hierarchy="aid", metrics=["f1"]).axes[0])
    assert shown == ["\N{EN DASH}", "Marine waters", "0.35", "sea"]


def test_a_large_hierarchy_is_cut_at_a_level(monkeypatch):
    monkeypatch.setattr(graded, "MOST_CLASSES", 20)
    assert len(texts(figure(None, "aid").axes[0])) == 4 + 9
    assert len(texts(figure(None, "aid", depth=4).axes[0])) == 35


def test_a_hierarchy_in_a_workbook_is_drawn():
    pd.DataFrame({"parent": ["pet", "pet"], "child": ["cat", "dog"]}).to_excel("h.xlsx", index=False)
    assert sorted(texts(figure("hierarchy", "h.xlsx").axes[0])) == ["cat", "dog", "pet"]


def write_tables():
    Path("truth.csv").write_text("id,a,b,c\nx,1,0,0\ny,1,1,0\n")
    Path("flat.csv").write_text("id,a,b,c\nx,0.1,0.9,0.9\ny,0.1,0.1,0.9\n")
    Path("new.csv").write_text("id,c,b,a\ny,0.1,0.9,0.9\nx,0.1,0.6,0.1\n")


def test_confusions_of_a_worked_case_in_any_order_of_rows_and_classes():
    write_tables()
    first, second, change = figure("confusion", "flat.csv", "new.csv", truth="truth.csv").axes
    assert first.images[0].get_array().tolist() == [[0, 1, 2], [0, 0, 1], [0, 0, 0]]
    assert change.images[0].get_array().tolist() == [[0, 0, -2], [0, 0, -1], [0, 0, 0]]
    assert "4 confusions" in first.get_title() and "1 confusion " in second.get_title()
    assert "reduction 3\nimprovement 75.0%" in change.get_title()


def test_totals_cover_the_leaves_that_are_not_shown():
    write_tables()
    axes = figure("confusion", "flat.csv", "new.csv", truth="truth.csv", top=2, threshold=[0.5, 0.7]).axes
    assert [tick.get_text() for tick in axes[0].get_xticklabels()] == ["a", "c"]
    assert "4 confusions" in axes[0].get_title() and "0 confusions at threshold 0.7" in axes[1].get_title()


def test_models_graded_on_different_rows_do_not_share_a_figure():
    with DataFile.open("a.h5") as data:
        data.put("split", np.repeat(np.uint8([2, 0]), 100))
        data.save("b.h5")
    with pytest.raises(HmlcError, match="cannot share a figure"):
        figure("confusion", "a.h5", "b.h5")


def test_the_worst_image_comes_with_its_missed_labels():
    data = data_with([[1, 0, 0], [0, 0, 1], [1, 0, 0]], ["cat", "dog", "deer"], [("pet", "cat")])
    Image.new("RGB", (4, 4)).save("x.png")
    data.put("images", ["x.png"] * 3, {"root": "."})
    data.set_scores(np.array([[0.9, 0.5, 0.1, 0.9]] * 2 + [[np.nan] * 4]), "test")
    data.save("b.h5")
    picture, labels = figure("images", "b.h5", pick="worst", limit=1, top=1).axes
    assert (picture.get_title("left"), texts(labels)) == ("r1", ["1. cat ✗", "0.90", "3. deer ✓", "0.10"])
    with pytest.raises(HmlcError, match="no scores for 'r2'"):
        figure("images", "b.h5", id=["r2"])


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        ("a.h5 -o f.jpg", 2, "end the name in .png"),
        ("pr a.h5 --top 3", 2, "--top is not for the figure pr"),
        ("pr a.h5 a.h5 --name A", 2, "give one for each"),
        ("pr - --truth -", 2, "only one input can be stdin"),
        ("confusion a.h5 --threshold nan", 2, "not a finite number"),
        ("hierarchy a.h5 --metrics ap", 2, "give one of auprc"),
        ("embeddings a.h5", 2, "--model FILE"),
        ("convergence a.h5", 1, "run `hmlc solve-mlmg` first"),
        ("images a.h5", 1, "has no /images"),
        ("metric a.h5", 1, "holds no score result"),
        ("training a.h5", 1, "is no log of epochs"),
        ("training .", 1, "metrics.jsonl"),
        ("pr gone.h5", 1, "gone.h5"),
    ],
)
def test_a_mistake_is_explained_and_leaves_the_output_alone(hmlc, arguments, status, message):
    Path("f.png").write_text("earlier")
    output = [] if " -o " in arguments else ["-o", "f.png"]
    assert message in hmlc("plot", *output, *arguments.split(), status=status).stderr
    assert Path("f.png").read_text() == "earlier"


def test_it_draws_in_a_pipe_with_no_display_whatever_the_users_settings(tmp_path):
    Path("matplotlibrc").write_text("backend: TkAgg\ntext.usetex: True\n")
    shell("cat a.h5 | hmlc plot --dpi 40 | cat > f.png", tmp_path, env={"DISPLAY": ""})
    assert len(np.unique(Image.open("f.png"))) > 10
