"""Random chains of commands, beside a plain account of which labels each result can have seen."""

import json
import os
import random
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import numpy as np

from hmlc_cli.commands.common.app import run
from hmlc_cli.data.datafile import DataFile
from tests.maple import toys

NONE = np.zeros((40, 6), dtype=bool)


@dataclass(frozen=True)
class Made:
    """A file, and the cells behind each of its parts."""

    path: str
    features: np.ndarray
    scores: np.ndarray | None = None  # behind each row's own scores
    all_scores: np.ndarray | None = None  # behind those of any row

    def read(self, name):
        with h5py.File(self.path) as file:
            return file[name][()] if name in file else np.zeros(NONE.shape)

    def known(self, *splits):
        return (self.read("labels") != -1) & np.isin(self.read("split"), splits)[:, None]


class Chain:
    def __init__(self, start, seed, images):
        self.random, self.files, self.models, self.steps = random.Random(seed), [Made(start, NONE)], [], []
        self.images = [f"--set={key}={value}" for key, value in (images | {"epochs": 1}).items()]

    def call(self, *words):
        """The new file's name, or None if the command refused."""
        path = f"{len(self.steps)}.h5"
        self.steps.append(" ".join(map(str, [*words, "-o", path])))
        return None if run([*map(str, words), "-q", "--seed", str(len(self.steps)), "-o", path]) else path

    def step(self):
        pick = self.random.choice
        data, other = (
            pick(self.files[-2:]),
            pick([file for file in self.files if file.scores is not None] or [None]),
        )
        refit = pick([[], ["--refit"]])
        fitted = data.known(0, 1) if refit else data.known(0)
        kind = pick(
            ["split", "mask", "train", "maple", "predict", "predict", "embed", "prior", "fold", "cohere"]
        )
        if kind in ("split", "mask"):
            flags = ["--test", 0.25, "--val", pick([0, 0.15])] if kind == "split" else ["--missing", 0.3]
            path = self.call(kind, data.path, *flags)
            return path and Made(path, data.features)
        if kind == "train":
            method = pick(["linear", "kernel", "mlmg"])
            path = self.call("train", data.path, "--method", method, *refit)
            return path and self.models.append(
                (path, (data.known(0, 1) if method == "linear" else fitted) | data.features, False)
            )
        if kind == "maple" and sum(model[2] for model in self.models) < 2:
            teacher = ["--teacher", other.path] if other else []
            path = self.call("train", data.path, "--method", "maple", *self.images, *teacher)
            return path and self.models.append(
                (path, data.known(0, 1) | (other.all_scores if other else NONE), True)
            )
        if kind == "predict" and self.models:
            model, seen, of_images = pick(self.models)
            path, seen = (
                self.call("predict", data.path, "--model", model, "--rows", "all"),
                seen | (NONE if of_images else data.features),
            )
            return path and Made(path, data.features, seen, seen)
        if kind == "embed" and (of_images := [model for model in self.models if model[2]]):
            model, seen, _ = pick(of_images)
            return (path := self.call("embed", data.path, "--model", model)) and Made(path, seen)
        if kind == "prior" and other:
            graph, seen = self.call("knn-graph", data.path), fitted | data.features | other.all_scores
            return (path := self.call("solve-mlmg", graph, "--prior", other.path, *refit)) and Made(
                path, data.features, seen, seen
            )
        if kind == "fold":
            path = self.call("cross-validate", data.path, "--method", "kernel", "--folds", 2, *refit)
            return path and Made(path, data.features, data.features, data.features | fitted)
        if kind == "cohere" and other:
            return (path := self.call("cohere", other.path)) and replace(other, path=path)


def test_score_never_grades_a_label_that_its_scores_have_seen(hmlc, capfd, tmp_path, image_settings):
    with DataFile.open(toys.save_shapes(tmp_path)) as data:
        data.set_features(data.truth() + np.random.default_rng(0).normal(size=NONE.shape))
        data.save("split.h5")
        data.set_codes("labels", data.truth())
        data.put("split", np.zeros(40, np.uint8))
        data.save("whole.h5")
    outcomes = Counter()
    for seed in range(int(os.environ.get("HMLC_CHAINS", 3))):
        chain = Chain(["split.h5", "whole.h5"][seed % 2], seed, image_settings)
        for made in filter(None, (chain.step() for _ in range(30))):
            chain.files.append(made)
            for truth in (made, chain.random.choice(chain.files)) if made.scores is not None else ():
                graded = graded_cells(made, truth)
                outcomes[graded is None] += 1
                assert graded is None or not (graded & made.scores).any(), [
                    *chain.steps,
                    made.path,
                    truth.path,
                ]
    assert "fault in hmlc" not in capfd.readouterr().err
    assert min(outcomes[True], outcomes[False]) >= 5, outcomes


def graded_cells(made, truth):
    """The cells that `score` grades unasked, or None if it refuses."""
    flags = [] if truth is made else ["--truth", truth.path]
    if run(["score", made.path, *flags, "--metrics", "auprc", "--format", "json", "-o", "result.json"]):
        return None
    how = json.loads(Path("result.json").read_text())["conventions"]
    rows = (truth.read("split") == 2)[:, None] | (how["rows"] == "all")
    return rows & ((truth.read("origin") == 3) | (how["cells"] == "all"))


def test_features_from_a_trained_model_carry_its_labels_through_a_new_split(hmlc, tmp_path, image_settings):
    shapes, settings = (
        toys.save_shapes(tmp_path),
        [f"--set={key}={value}" for key, value in image_settings.items()],
    )
    hmlc("train", shapes, *settings, "-o", "model.h5")
    hmlc("embed", shapes, "--model", "model.h5", "-o", "a.h5")
    hmlc("baseline", "a.h5", "-o", "same.h5")
    hmlc("score", "same.h5")
    hmlc("split", "a.h5", "--test", 0.3, "--seed", 1, "-o", "b.h5")
    hmlc("import", "--features", "a.h5", "--labels", "b.h5", "-o", "imported.h5")
    hmlc("split", "imported.h5", "--test", 0.3, "-o", "imported.h5")
    for name in ("b.h5", "imported.h5"):
        for command in ("baseline", "train", "cross-validate"):
            assert "come from a model that saw" in hmlc(command, name, "-o", "c.h5", status=1).stderr
