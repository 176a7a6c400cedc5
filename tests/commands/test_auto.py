"""baseline, and solve-mlmg's priors, searches and saved models."""

import json
import shutil
from dataclasses import replace

import h5py
import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import average_precision_score

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.mask import mask_labels
from hmlc_cli.data.split import split_rows
from hmlc_cli.graph.instances import GraphSettings, build_graph
from hmlc_cli.learners import tuning_folds
from hmlc_cli.learners.baselines import forest
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.learners.tuning_folds import make_folds
from tests.commands.test_mlmg_pipeline import read, rewrite
from tests.data.samples import data_with, random_data


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.setattr(forest, "TREES", 20)
    monkeypatch.setattr(tuning_folds, "ENOUGH_ROWS", 60)
    data = random_data(n=300)
    split_rows(data, test=0.25, val=0.1)
    build_graph(data, GraphSettings(k=10))
    data.save(tmp_path / "whole.h5")
    mask_labels(data, 0.4)
    data.save(tmp_path / "a.h5")


def leaf_auprc(hmlc, path, *options):
    return json.loads(hmlc("score", path, "--format", "json", *options).stdout)["leaf"]["auprc"]


def assert_coherent(path):
    scores, (parents, children) = read(path, "scores"), read(path, "hierarchy/edges").T
    assert not (scores[:, parents] < scores[:, children]).any()


@pytest.mark.parametrize("method", ["linear", "svm", "kernel", "forest"])
def test_baselines_beat_frequency_and_ignore_the_truth(hmlc, method):
    rewrite("a.h5", "other.h5", "truth", lambda truth: 1 - truth)
    for name in ("a", "other"):
        hmlc("baseline", f"{name}.h5", "--method", method, "-o", f"{name}-scored.h5")
    hmlc("baseline", "a.h5", "--method", "frequency", "-o", "frequency.h5")
    np.testing.assert_array_equal(read("a-scored.h5", "scores"), read("other-scored.h5", "scores"))
    assert leaf_auprc(hmlc, "a-scored.h5") > leaf_auprc(hmlc, "frequency.h5") + 0.25


def test_frequency_counts_known_training_cells(hmlc):
    hmlc("baseline", "a.h5", "--method", "frequency", "-o", "b.h5")
    cats = read("a.h5", "labels")[read("a.h5", "split") == 0, 0]
    np.testing.assert_allclose(read("b.h5", "scores")[:, 0], cats[cats != -1].mean(), rtol=1e-6)


def test_auto_ignores_the_truth_and_its_printed_command_repeats_it(hmlc):
    rewrite("a.h5", "other.h5", "truth", lambda truth: 1 - truth)
    shown = hmlc("solve-mlmg", "a.h5", "--auto", "-o", "auto.h5").stderr
    hmlc("solve-mlmg", "other.h5", "--auto", "-o", "other.h5")
    np.testing.assert_array_equal(read("auto.h5", "scores"), read("other.h5", "scores"))
    assert_coherent("auto.h5")
    assert shown.count("chosen") == 1 and (read("auto.h5", "labels") == read("a.h5", "labels")).all()
    with h5py.File("auto.h5") as file:
        command = file["solver/search"].attrs["command"]
        assert command in shown and len(file["solver/search/value"]) > 10
        assert list(file["scores"].attrs["fitted_splits"]) == ["train", "val"]
    for step in command.split("|"):
        hmlc(*step.split()[1:], "a.h5", "-o", "a.h5")
    np.testing.assert_array_equal(read("auto.h5", "scores"), read("a.h5", "scores"))
    hmlc("solve-mlmg", "a.h5", "-o", "plain.h5")
    assert leaf_auprc(hmlc, "auto.h5") > leaf_auprc(hmlc, "plain.h5")


def test_tune_takes_the_best_of_the_papers_grid_on_the_validation_rows(hmlc):
    hmlc("complete-labels", "whole.h5", "-o", "whole.h5")
    hmlc("solve-mlmg", "whole.h5", "--search=paper", "--metric", "auprc", "-o", "b.h5")
    beta, gamma, value = (read("b.h5", f"solver/search/{name}") for name in ("beta", "gamma", "value"))
    assert set(beta) == {0.1, 1, 5, 10, 50} and set(gamma) == {0, 0.01, 0.1, 1, 10} and len(value) == 25
    with h5py.File("b.h5") as file:
        assert [file["solver"].attrs[name] for name in ("beta", "gamma")] == [
            beta[value.argmax()],
            gamma[value.argmax()],
        ]
    val = read("b.h5", "split") == 1
    reached = average_precision_score(
        read("b.h5", "labels")[val], read("b.h5", "scores")[val], average="micro"
    )
    assert value.max() == pytest.approx(reached, abs=0.01)
    hmlc("solve-mlmg", "whole.h5", "--search=paper", "--beta", 2, "-o", "b.h5")
    assert read("b.h5", "solver/search/beta").tolist() == [2] * 5


@pytest.mark.parametrize("test_rows", [True, False])
def test_no_fold_can_see_what_it_is_judged_on(test_rows):
    data = random_data(n=150)
    split_rows(data, test=0.2 if test_rows else 0)
    mask_labels(data, 0.3)
    made = make_folds(replace(TrainingSet.of(data, ()), refit=True), seed=0)[0]
    assert made
    for fold in made:
        answers, given = fold.answers.dense(), fold.given[fold.rows].dense()
        judged = answers != -1
        assert (given[judged] == -1).all()
        assert (answers[judged] == data.labels()[fold.rows][judged]).all()
        assert (given == -1).all() == test_rows


def test_without_a_prior_parents_with_unknown_children_are_judged_on_their_closure():
    labels = np.tile(np.int8([[0, 1], [0, -1], [1, 0], [0, 0]]), (10, 1))
    data = data_with(np.r_[labels, -np.ones((40, 2))], ["animal", "cat"], [("animal", "cat")])
    for with_prior, parents in ((True, [-1] * 4), (False, [1, 0, 1, 0])):
        for fold in make_folds(TrainingSet.of(data, ()), 0, with_prior)[0]:
            np.testing.assert_array_equal(fold.answers.dense()[:, 0], np.array(parents)[fold.rows % 4])


def test_a_balanced_graph_leaves_an_even_prior_even(hmlc):
    data = data_with(np.r_[[[1, 0]], -np.ones((199, 2))], ["a", "b"], [])
    data.set_features(np.random.default_rng(0).normal(size=(200, 8)))
    data.save("b.h5")
    np.save("even.npy", np.full((200, 2), 0.5))
    spreads = []
    for flags in (["--balance"], []):
        hmlc("knn-graph", "b.h5", *flags, "-o", "b.h5")
        with h5py.File("b.h5") as file:
            assert ("graph/instances/factors" in file) == bool(flags)
        hmlc("solve-mlmg", "b.h5", "--prior", "even.npy", "--beta", 1, "--gamma", 0, "-o", "c.h5")
        spreads.append(np.median(np.abs(read("c.h5", "scores") - 0.5)))
    assert spreads[0] < 0.002 < 0.02 < spreads[1]


def test_forgotten_tags_are_found_however_many_negatives_were_reviewed(hmlc):
    random = np.random.default_rng(0)
    topics = random.choice(6, size=400, p=[0.3, 0.25, 0.15, 0.15, 0.1, 0.05])
    truth = (np.repeat(np.eye(6), 3, axis=1)[topics] * random.random((400, 18)) > 0.1).astype(np.int8)
    labels = np.where((truth == 1) & (random.random(truth.shape) > 0.3), 1, -1)
    features = np.eye(6)[topics] + 0.7 * random.normal(size=(400, 6))
    reviewed = random.permutation(np.flatnonzero(truth == 0))[:1000]
    graded = labels == -1
    graded.flat[reviewed] = False
    found = []
    for count in (0, 1, 100, 1000):
        labels.flat[reviewed[:count]] = 0
        data = data_with(labels, [f"tag{i}" for i in range(18)], [])
        data.set_features(features)
        data.save("tags.h5")
        for command in ("baseline --method frequency", "baseline --method kernel", "solve-mlmg --auto"):
            hmlc(*command.split(), "tags.h5", "-o", "b.h5")
            scores = read("b.h5", "scores")[graded]
            found.append(average_precision_score(truth[graded], scores))
            assert (scores > 0.5).mean() < 0.15
        assert read("b.h5", "solver/search/value").max() < 0.9
    found = np.reshape(found, (4, 3))
    assert found[0, 2] > found[0, 1] + 0.1 > found[0, 0] + 0.2 and (found > found[0] - 0.05).all()


@pytest.mark.parametrize("options", ["--search=paper --beta 0", "--auto --beta 0", "--auto --gamma 0"])
def test_a_search_passes_over_settings_that_leave_nothing_to_solve(hmlc, options):
    hmlc("solve-mlmg", "a.h5", *options.split(), "-o", "b.h5")
    assert (read("b.h5", f"solver/search/{options.split()[1][2:]}") == 0).all()


# The feature is noise, so a free search could drop the prior, which alone gives probabilities.
@pytest.mark.parametrize(
    "command", ["baseline --method frequency", "baseline", "solve-mlmg --auto --ensemble --beta 0.01"]
)
def test_ancestors_hidden_with_their_leaves_are_not_overrated(hmlc, command):
    random = np.random.default_rng(0)
    names = random.choice(["a", "a/x", "a/y", "a/z", "b"], size=2000, p=[0.05, 0.05, 0.05, 0.05, 0.8])
    header = "@relation r\n@attribute f numeric\n@attribute class hierarchical a,a/x,a/y,a/z,b\n@data\n"
    with open("clus.arff", "w") as file:
        file.write(header + "".join(f"{random.random()},{name}\n" for name in names))
    hmlc("import", "clus.arff", "-o", "b.h5")
    for step in ("split --test 0.2", "mask --missing 0.6", command):
        hmlc(*step.split(), "b.h5", "-o", "b.h5")
    known = read("b.h5", "labels")[:, 0]
    assert known[known != -1].mean() > 0.5
    assert read("b.h5", "scores")[read("b.h5", "split") == 2, 0].mean() == pytest.approx(0.2, abs=0.07)


def test_auto_on_a_handful_of_rows_solves_without_searching(hmlc):
    data = data_with([[1, 0], [0, 1], [-1, -1], [-1, -1]], ["a", "b"], [])
    data.set_features(np.array([[0, 1], [5, np.nan], [0.1, 1], [5, 1]]))
    data.save("few.h5")
    assert "nothing was searched" in hmlc("solve-mlmg", "few.h5", "--auto", "-o", "b.h5").stderr
    assert read("b.h5", "scores").argmax(axis=1).tolist() == [0, 1, 0, 1]


def test_a_prior_is_matched_by_id_and_name_and_may_lack_rows_and_parents(hmlc):
    with DataFile.open("a.h5") as data:
        rows = np.flatnonzero(data.split() == 2)[::-1]
        values = np.random.default_rng(0).random((len(rows), 4))
        lines = [",".join([data.ids[row], *map(str, line)]) for row, line in zip(rows, values, strict=True)]
    with open("prior.csv", "w") as file:
        file.write("\n".join(["id,rock,deer,dog,cat", *lines]))
    notes = hmlc("solve-mlmg", "a.h5", "--prior", "prior.csv", "--prior-weight", 1000, "-o", "b.h5").stderr
    assert "225 rows, which get no pull" in notes
    np.testing.assert_allclose(read("b.h5", "scores")[rows][:, [4, 2, 1, 0]], values, atol=5e-3)
    assert_coherent("b.h5")


def test_a_prior_fitted_on_labels_that_are_now_withheld_is_refused(hmlc):
    hmlc("baseline", "whole.h5", "--method", "linear", "-o", "early.h5")
    assert "was fitted on" in hmlc("solve-mlmg", "a.h5", "--prior", "early.h5", "-o", "b.h5", status=1).stderr
    hmlc("split", "whole.h5", "--test", 0.25, "--seed", 1, "-o", "resplit.h5")
    hmlc("solve-mlmg", "resplit.h5", "--prior", "early.h5", "-o", "b.h5", status=1)
    hmlc("knn-graph", "whole.h5", "-o", "z.h5")
    hmlc("solve-mlmg", "z.h5", "--calibration", "max", "-o", "z.h5")
    refusal = hmlc("solve-mlmg", "a.h5", "--prior", "z.h5:/solver/z", "-o", "b.h5", status=1).stderr
    assert "was fitted on" in refusal
    hmlc("solve-mlmg", "z.h5", "--prior", "z.h5:/solver/z", "-o", "b.h5")
    hmlc("baseline", "a.h5", "--method", "linear", "-o", "late.h5")
    hmlc("complete-labels", "a.h5", "-o", "filled.h5")
    for name in ("a.h5", "filled.h5", "whole.h5"):
        hmlc("solve-mlmg", name, "--prior", "late.h5", "-o", "b.h5")


def test_only_rows_that_a_prior_never_saw_may_judge_it(hmlc):
    hmlc("baseline", "a.h5", "--method", "linear", "-o", "prior.h5")
    assert "in 1 fold" in hmlc("solve-mlmg", "a.h5", "--prior", "prior.h5", "--auto", "-o", "b.h5").stderr
    hmlc("baseline", "a.h5", "--method", "linear", "--refit", "-o", "prior.h5")
    assert (
        "--refit"
        in hmlc("solve-mlmg", "a.h5", "--prior", "prior.h5", "--search=paper", "-o", "b.h5", status=1).stderr
    )
    assert (
        "nothing was searched"
        in hmlc("solve-mlmg", "a.h5", "--prior", "prior.h5", "--auto", "-o", "b.h5").stderr
    )
    hmlc("solve-mlmg", "a.h5", "--prior", "prior.h5", "-o", "b.h5")
    assert "overstate" in hmlc("score", "b.h5", "--rows", "val").stderr


@pytest.mark.parametrize("calibration", ["degree", "max"])
def test_calibration_keeps_each_rows_order_and_the_certified_z(hmlc, calibration):
    hmlc("solve-mlmg", "a.h5", "-o", "plain.h5")
    hmlc("solve-mlmg", "a.h5", "--calibration", calibration, "-o", "b.h5")
    z, scores = read("plain.h5", "scores"), read("b.h5", "scores")
    assert (read("b.h5", "solver/z") == z).all() and (scores != z).any()
    assert (np.diff(np.take_along_axis(scores, z.argsort(axis=1), axis=1)) >= 0).all()


@pytest.mark.parametrize(
    "options", ["", "--no-hierarchy --gamma 0", "--ensemble --beta 0.3 --calibration degree"]
)
@pytest.mark.parametrize("layout, balance", [(np.asarray, True), (sparse.csr_array, False)])
def test_a_saved_model_scores_new_rows_as_the_graph_would(hmlc, options, layout, balance):
    whole = random_data(n=300)
    labels, features = whole.labels()[:, :5].copy(), whole.features()
    labels[290:] = -1
    for name, count in (("with", 300), ("without", 290)):
        data = data_with(labels[:count])
        data.set_features(layout(features[:count]))
        build_graph(data, GraphSettings(k=10, balance=balance))
        data.save(f"{name}.h5")
        hmlc("solve-mlmg", f"{name}.h5", *options.split(), "--save-model", "model.h5", "-o", f"{name}.h5")
    hmlc("predict", "with.h5", "--model", "model.h5", "--no-cohere", "-o", "new.h5")
    scores = read("new.h5", "scores")
    np.testing.assert_array_equal(scores[:290], read("without.h5", "scores"))
    assert np.abs(scores[290:] - read("with.h5", "scores")[290:]).mean() < 0.03
    assert "fitted" in hmlc("score", "new.h5", status=1).stderr


def test_a_model_labels_rows_imported_with_no_classes(hmlc):
    hmlc("solve-mlmg", "a.h5", "--save-model", "model.h5", "-o", "b.h5")
    hmlc("export", "a.h5", "--what", "features", "-o", "later.csv")
    hmlc("import", "--features", "later.csv", "-o", "later.h5")
    hmlc("predict", "later.h5", "--model", "model.h5", "-o", "c.h5")
    np.testing.assert_array_equal(read("c.h5", "scores"), read("b.h5", "scores"))


def test_a_model_matches_features_by_name_and_refuses_others(hmlc):
    with h5py.File("a.h5", "a") as file:
        file["feature_names"] = list("vwxyz")
    hmlc("solve-mlmg", "a.h5", "--save-model", "model.h5", "-o", "b.h5")
    rewrite("a.h5", "turned.h5", "features", lambda features: features[:, ::-1])
    shutil.copy("turned.h5", "foreign.h5")
    for name, names in (("turned.h5", "zyxwv"), ("foreign.h5", "abxyz")):
        with h5py.File(name, "a") as file:
            file["feature_names"][:] = list(names)
    hmlc("predict", "turned.h5", "--model", "model.h5", "--rows", "all", "-o", "c.h5")
    np.testing.assert_array_equal(read("c.h5", "scores"), read("b.h5", "scores"))
    assert "'v', 'w'" in hmlc("predict", "foreign.h5", "--model", "model.h5", "-o", "c.h5", status=1).stderr


@pytest.mark.parametrize(
    "options",
    [
        "--auto --search=paper",
        "--prior-weight 2",
        "--prior a.h5 --save-model m.h5",
        "--save-model b.h5",
        "--search=paper --metric f",
    ],
)
def test_options_that_cannot_go_together(hmlc, options):
    hmlc("solve-mlmg", "a.h5", *options.split(), "-o", "b.h5", status=2)
