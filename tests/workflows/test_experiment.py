import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from hmlc_cli import split_rows
from hmlc_cli.data.codes import TEST, UNKNOWN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.provenance import Provenance
from hmlc_cli.errors import HmlcError
from hmlc_cli.learners.baselines.frequency import Frequency
from hmlc_cli.workflows.experiment import report, running
from hmlc_cli.workflows.experiment.plan import Plan
from tests.data.samples import random_data

TAG = "fasttag ridge=1 gamma=10 noise=0.3 name=tag"
BOTH = ["--method", "frequency", "--method", TAG]
KILLED_HALFWAY = """
import itertools, os, signal, sys
from hmlc_cli.commands.common.app import run
from hmlc_cli.workflows.experiment import running

def score(*arguments, calls=itertools.count(1), score=running.score):
    if next(calls) == 4:
        os.kill(os.getpid(), signal.SIGKILL)
    return score(*arguments)

running.score = score
run(sys.argv[1:])
"""


@pytest.fixture
def experiment(hmlc, monkeypatch):
    """Runs the command on data.h5, with no figure. all.h5 is the same data with no test rows."""
    random_data(n=80).save("all.h5")
    hmlc("split", "all.h5", "--test", 0.25, "-o", "data.h5")
    monkeypatch.setattr(report, "draw", lambda *arguments: None)

    def call(*arguments, folder="runs", data="data.h5", status=0):
        return hmlc("experiment", data, "--dir", folder, *arguments, status=status)

    return call


def figures(folder="runs"):
    """Each result's metrics, without its times."""
    return {
        path.stem: {
            key: value for key, value in json.loads(path.read_text())["all"].items() if "seconds" not in key
        }
        for path in Path(folder).glob("*.json")
    }


@pytest.mark.parametrize(
    "data, options, hiding",
    [
        ("data.h5", ["--missing", 0.5], ["mask", "--missing", 0.5]),
        ("data.h5", ["--shots", 3], ["split", "--shots", 3]),
        ("all.h5", ["--missing", 0.5, "--unit", "rows"], ["mask", "--missing", 0.5, "--unit", "rows"]),
        ("all.h5", ["--missing", 0.5, "--among", "all"], ["mask", "--missing", 0.5, "--among", "all"]),
    ],
)
def test_a_run_gives_the_figures_of_the_pipe(hmlc, experiment, data, options, hiding):
    metrics = ["--metrics", "ap,auprc,f1_micro", "--threshold", "stored"]
    method = ["--method", "leml rank=2 penalty=0.01|0.3", "--decoder", "none,max,cssag", "--top", 3]
    experiment(*method, *options, "--seeds", 7, *metrics, data=data)
    found = {name.split("_")[-1]: values for name, values in figures().items()}

    hmlc(*hiding, data, "--seed", 7, "-o", "hidden.h5")
    settings = ["--method", "leml", "--set", "rank=2", "--tune", "penalty=0.01,0.3", "--seed", 7]
    hmlc("train", "hidden.h5", *settings, "-o", "model.h5")
    hmlc("predict", "hidden.h5", "--model", "model.h5", "-o", "max.h5")
    hmlc("predict", "hidden.h5", "--model", "model.h5", "--no-cohere", "-o", "none.h5")
    hmlc("cohere", "none.h5", "--method", "cssag", "--top", 3, "-o", "cssag-3.h5")
    for decoder in ("none", "max", "cssag-3"):
        expected = json.loads(hmlc("score", f"{decoder}.h5", *metrics, "--format", "json").stdout)["all"]
        assert {key: found[decoder][key] for key in expected} == pytest.approx(expected)


def test_validation_rows_that_grade_are_kept_from_every_method(hmlc, experiment):
    hmlc("split", "all.h5", "--val", 0.25, "-o", "data.h5")
    experiment("--method", "kernel refit=true name=k", "--rows", "val")
    hmlc("train", "data.h5", "--method", "kernel", "--hold-out-val", "-o", "model.h5")
    hmlc("predict", "data.h5", "--model", "model.h5", "--rows", "val", "-o", "scored.h5")
    expected = json.loads(hmlc("score", "scored.h5", "--rows", "val", "--format", "json").stdout)["all"]
    assert figures()["k_seed0_max"]["auprc"] == pytest.approx(expected["auprc"])
    assert "--hold-out-val" in Path("runs/k_seed0_max.json").read_text()


@pytest.mark.parametrize("options", [["--missing", 0.9], ["--shots", 1], ["--rows", "val"]])
def test_features_that_saw_withheld_labels_give_no_result(hmlc, experiment, options):
    hmlc("split", "data.h5", "--val", 0.2, "-o", "data.h5")
    with DataFile.open("data.h5") as data:
        record = Provenance.of_labels(data, data.label_matrix(), "fitted")
        data.set_features(data.features(), attrs=record.store(data))
        data.save("seen.h5")
    experiment("--method", "kernel", *options, data="seen.h5", status=1)
    assert not figures()
    experiment("--method", "kernel", data="seen.h5")


def test_it_ends_in_the_table_of_compare_and_a_figure(hmlc):
    random_data(n=80).save("all.h5")
    options = ["--missing", "0.2,0.6", "--seeds", "1,2", "--metrics", "leaf.ap", "--format", "markdown"]
    printed = hmlc("experiment", "all.h5", *BOTH, *options, "--dir", "runs").stdout
    layout = ["--by", "method,missing", "--columns", "missing", *options[4:]]
    assert hmlc("compare", *sorted(Path("runs").glob("*.json")), *layout).stdout in printed
    assert "fit_seconds" in printed
    assert Path("runs/figure.png").read_bytes().startswith(b"\x89PNG")


def test_it_resumes_after_a_kill(experiment):
    options = [*BOTH, "--missing", "0.5", "--seeds", "1,2", "--decoder", "none,max"]
    command = [sys.executable, "-c", KILLED_HALFWAY, "experiment", "data.h5", "--dir", "runs", *options]
    assert subprocess.run(command, capture_output=True).returncode == -signal.SIGKILL
    assert len(figures()) == 3
    finished = {path: path.stat().st_mtime_ns for path in Path("runs").glob("frequency*")}
    assert experiment(*options, "--dry-run").stdout.splitlines() == [
        "tag, missing 0.5, seed 1",
        "frequency, missing 0.5, seed 2",
        "tag, missing 0.5, seed 2",
    ]
    assert "3 of 4 runs to do" in experiment(*options).stderr
    assert all(path.stat().st_mtime_ns == time for path, time in finished.items())
    experiment(*options, folder="unbroken")
    assert figures() == figures("unbroken") and len(figures()) == 8


@pytest.mark.parametrize("shards", [["0/3", "1/3", "2/3"], [f"{number}/5" for number in range(1, 6)]])
def test_shards_do_each_run_once(experiment, shards):
    options, done = [*BOTH, "--shots", "2,all"], []
    for shard in shards:
        done += experiment(*options, "--shard", shard, "--dry-run", folder="none").stdout.splitlines()
        assert experiment(*options, "--shard", shard).stdout == ""
    assert len(done) == len(set(done)) == 4 and not Path("none").exists()
    joined = experiment(*options)
    assert "0 of 4 runs to do" in joined.stderr
    assert joined.stdout.split("tune_")[0] == experiment(*options, folder="whole").stdout.split("tune_")[0]


@pytest.mark.parametrize(
    "changed, cause",
    [
        (["--method", TAG.replace("ridge=1", "ridge=2")], "settings"),
        (["--method", "frequency name=tag"], "method"),
        (["--method", TAG, "--among", "all"], "among"),
        (["--method", TAG, "--unit", "rows"], "unit"),
        (["--method", TAG, "--cells", "hidden"], "cells"),
        (["--method", TAG, "--exclude", "rock"], "exclude"),
        (["--method", TAG, "--threshold", "0.2"], "threshold"),
    ],
)
def test_results_made_another_way_are_refused_and_kept(experiment, changed, cause):
    experiment("--method", TAG, "--missing", 0.5)
    before = figures()
    assert cause in experiment(*changed, "--missing", 0.5, status=1).stderr
    assert figures() == before


@pytest.mark.parametrize("part", ["features", "labels", "truth", "split"])
def test_results_from_other_data_are_refused(experiment, part):
    experiment("--method", TAG)
    with DataFile.open("data.h5") as data:
        values, row = data.read(part), np.flatnonzero((data.split() == TEST) == (part == "truth"))[0]
        cell = row if part == "split" else (row, data.classes.index("rock"))
        values[cell] = 1 - values[cell]
        data.put(part, values, data.attrs(part))
        data.save("other.h5")
    assert "other 'data'" in experiment("--method", TAG, data="other.h5", status=1).stderr


def test_the_same_experiment_in_other_words_resumes_and_grows(hmlc, experiment):
    experiment("--method", TAG, "--missing", "0.50")
    hmlc("split", "all.h5", "--test", 0.25, "-o", "again.h5")
    again = ["--method", "fasttag name=tag noise=0.3 gamma=10 ridge=1", "--missing", ".5"]
    assert "0 of 1 run to do" in experiment(*again, data="again.h5").stderr
    assert "3 of 4 runs to do" in experiment(*BOTH, "--missing", 0.5, "--seeds", "0,1").stderr


def test_kept_scores_are_graded_again_with_no_fit(hmlc, experiment, monkeypatch):
    experiment("--method", "frequency", "--keep-scores")
    monkeypatch.delattr(Frequency, "fit")
    experiment("--method", "frequency", "--metrics", "P@1")
    graded = hmlc("score", "runs/frequency_seed0.h5", "--metrics", "P@1", "--format", "json").stdout
    assert figures()["frequency_seed0_max"]["precision_at_1"] == json.loads(graded)["all"]["precision_at_1"]


def test_one_failure_stops_no_other_run(experiment):
    options = ["--method", "mc-pos scale=standard name=bad", "--method", TAG, "--reference", "bad"]
    result = experiment(*options, status=1)
    assert "for histograms" in result.stderr and "1 run failed" in result.stderr
    assert list(figures()) == ["tag_seed0_max"] and "tag" in result.stdout


def test_every_method_sees_the_same_labels_and_none_of_the_test_rows(experiment, monkeypatch):
    seen, fit = [], Frequency.fit

    def watched(self, training, runtime):
        seen.append(training.labels)
        assert (training.labels[training.split == TEST] == UNKNOWN).all()
        return fit(self, training, runtime)

    monkeypatch.setattr(Frequency, "fit", watched)
    experiment("--method", "frequency", "--method", "frequency name=b", "--missing", 0.5, "--seeds", "1,2")
    seen = seen[:: len(seen) // 4]  # each run's first fit
    assert (seen[0] == seen[1]).all() and (seen[2] == seen[3]).all() and (seen[0] != seen[2]).any()


@pytest.mark.parametrize(
    "options, message",
    [
        (["--method", "lemll"], "lemll"),
        (["--method", "leml rnak=2"], "rnak"),
        (["--method", "leml rank=2|x"], "rank"),
        (["--method", "leml fasttag"], "no KEY=VALUE"),
        (["--method", "leml seed=1"], "--seeds"),
        (["--method", "leml,fasttag name=a"], "twice"),
        (["--method", ""], "method's name"),
        (["--method", "leml", "--missing", "60"], "--missing 60"),
        (["--method", "leml", "--missing", "0.6,0.60"], "twice"),
        (["--method", "leml", "--missing", "0.5", "--shots", "2"], "not both"),
        (["--method", "leml", "--shots", "0"], "--shots 0"),
        (["--method", "leml", "--seeds", "-1"], "--seeds -1"),
        (["--method", "leml", "--decoder", "cssag"], "--top K"),
        (["--method", "leml", "--metrics", "apr"], "no metric"),
        (["--method", "leml", "--reference", "mlmg"], "the methods are"),
    ],
)
def test_a_mistake_is_found_before_any_run(experiment, options, message):
    assert message in experiment(*options, status=2).stderr
    assert not Path("runs").exists()


def test_nothing_to_grade_and_a_foreign_file(experiment):
    assert "no test rows" in experiment("--method", TAG, "--missing", "0,0.5", data="all.h5", status=1).stderr
    assert "names a folder" in experiment("--method", TAG, folder="all.h5", status=1).stderr
    Path("runs").mkdir()
    Path("runs/tag_seed0_max.json").write_text("[]")
    assert "is not a result" in experiment("--method", TAG, status=1).stderr


def test_no_two_names_share_a_file_or_leave_the_folder():
    labels = ["a", "A", "a_b", "a-b", "../a", "'a b'", "é", "è"]
    names = [run.name for run in Plan().runs([f"frequency name={label}" for label in labels])]
    assert len({name.lower() for name in names}) == len(labels)
    assert all(name.replace("-", "_").isidentifier() for name in names)
    with pytest.raises(HmlcError, match="twice"):
        Plan().runs(["frequency", "frequency"])


def test_results_of_another_version_are_refused(experiment, monkeypatch):
    experiment("--method", "frequency")
    monkeypatch.setattr(running, "__version__", "0.0.1")
    assert "version" in experiment("--method", "frequency", status=1).stderr


@pytest.mark.parametrize("packing", [(), ("--pack",)])
def test_results_from_other_pixels_are_refused(hmlc, experiment, packing):
    Path("pictures").mkdir()
    lines = [f"{row}.png,{'ab'[row % 2]},{'test' if row > 3 else 'train'}\n" for row in range(6)]
    Path("labels.csv").write_text("".join(["id,labels,split\n", *lines]))
    for shade, status in ((0, 0), (0, 0), (9, 1)):
        for row in range(6):
            Image.new("RGB", (8, 8), (row, shade, 0)).save(f"pictures/{row}.png")
        hmlc("import", "--images", "pictures", "--labels", "labels.csv", *packing, "-o", "data.h5")
        said = experiment("--method", "frequency", status=status).stderr
    assert "other 'images'" in said


def test_flat_classes_are_graded_at_each_methods_own_rule(hmlc, experiment):
    random = np.random.default_rng(0)
    data = DataFile.create([f"r{row}" for row in range(80)], ["a", "b", "c"])
    data.set_features(features := random.normal(size=(80, 3)))
    data.set_codes("labels", features > 0.7)
    split_rows(data, test=0.25)
    data.save("flat.h5")
    decoders = ["--decoder", "max,isotonic,cssag", "--top", 1]
    experiment("--method", "mlml-exact", "--metrics", "f1_micro", *decoders, "--keep-scores", data="flat.h5")
    flags = ["--metrics", "f1_micro", "--threshold", "stored", "--format", "json"]
    expected = json.loads(hmlc("score", "runs/mlml-exact_seed0.h5", *flags).stdout)["all"]["f1_micro"]
    assert figures()["mlml-exact_seed0_max"]["f1_micro"] == expected > 0.5


def test_decoders_on_one_path_and_several_networks(hmlc, experiment):
    random, ids = np.random.default_rng(0), [f"r{row}" for row in range(60)]
    data = DataFile.create(ids, ["a", "b", "c"])
    data.set_features(features := random.normal(size=(60, 3)))
    data.set_codes("labels", features == features.max(axis=1, keepdims=True))
    split_rows(data, test=0.25)
    data.save("one.h5")
    for step in (1, 7):
        Path(f"{step}.tsv").write_text("".join(f"{ids[row]}\t{ids[row - step]}\t1\n" for row in range(60)))
    hmlc("knn-graph", "one.h5", "--edges", "1.tsv", "--edges", "7.tsv", "-o", "one.h5")
    options = ["--method", "linear", "--decoder", "none,max"]
    experiment(*options, data="one.h5")
    assert len(figures()) == 2
    assert "--threshold 0.5" in experiment(*options, "--metrics", "f1_micro", data="one.h5", status=2).stderr


def test_test_rows_that_copy_training_rows_get_a_second_figure(experiment):
    with DataFile.open("data.h5") as data:
        features, is_test = data.features().copy(), data.split() == TEST
        features[np.flatnonzero(is_test)[:5]] = features[~is_test][:5]
        data.set_features(features)
        data.save("copied.h5")
    printed = experiment(*BOTH, "--metrics", "leaf.ap", "--reference", "frequency", data="copied.h5").stdout
    header, _, tested = (line.split() for line in printed.splitlines()[:3])
    assert header[-4:] == ["without_copies.leaf.ap", "Δ", "%", "p"] and len(tested) == 8
