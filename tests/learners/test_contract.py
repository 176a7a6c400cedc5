"""What every method in the registry promises."""

import json
import re
import shlex

import numpy as np
import pytest

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.mask import mask_labels
from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.learners import auto, registry
from hmlc_cli.learners.contract import Runtime
from hmlc_cli.learners.registry import METHODS, make_learner
from hmlc_cli.workflows.training import train
from tests.maple import toys
from tests.support import REPOSITORY

POSITIVES_ONLY = ("zero-shot", "fasttag", "mlr-gl", "c-hmcnn", "c-hmcnn-features")  # by default


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """40 rows with images, and with features and text that tell their colours too."""
    path = toys.save_shapes(tmp_path_factory.mktemp("shapes"))
    with DataFile.open(path) as data:
        truth, random = data.truth()[:, :4], np.random.default_rng(0)
        data.set_features(truth + 0.3 * random.normal(size=truth.shape))
        data.set_text(
            [
                f"tile {row}: {' '.join(np.array(data.classes[:4])[each == 1])}"
                for row, each in enumerate(truth)
            ]
        )
        mask_labels(data, 0.3)
        data.save(path)
    return path


def variant(source, path, **arrays):
    """A copy with some parts changed by a function, or dropped."""
    with DataFile.open(source) as data:
        for name, change in arrays.items():
            data.put(name, change(data), data.attrs(name)) if change else data.drop(name)
        data.save(path)
    return path


@pytest.mark.parametrize("method", METHODS)
def test_the_contract(hmlc, request, shapes, method):
    needs = make_learner(method).needs
    given = request.getfixturevalue("image_settings") if needs[:1] == ("images",) else {}
    if method == "maple":  # a share of the patches shifts all logits, which only partial labels make it undo
        given |= {"patch_share": 1}
    options = ["--method", method, "--seed", 3, *(f"--set={key}={value}" for key, value in given.items())]

    if needs == ("graph",):
        hmlc("knn-graph", shapes, "-k", 5, "-o", "joined.h5")
        shapes = "joined.h5"

    def scores_from(source, *arguments):
        hmlc("train", source, *arguments, "-o", "model.h5")
        hmlc("predict", shapes, "--model", "model.h5", "--rows", "all", "-o", "scored.h5")
        return DataFile.open("scored.h5").scores()

    flipped = variant(shapes, "flipped.h5", truth=lambda data: 1 - data.truth())
    scores = scores_from(flipped, *options)
    kept = scores[scores > -np.inf]
    assert scores.shape == (40, 6) and kept.min() >= 0 and kept.max() <= 1
    with ModelFile.open("model.h5") as file:
        assert method in ("auto", "c-hmcnn", file.kind)
        assert json.loads(file.read_strings("settings")[0])["seed"] == 3
        command = shlex.split(file.root_attrs["command"])

    # Its command repeats it, the model in memory gives what the file gave, and /truth plays no part.
    data = DataFile.open(shapes)
    trained = train(
        data, make_learner(command[3], dict(word.split("=", 1) for word in command[5::2])), Runtime()
    )
    inputs = trained.inputs(data)
    np.testing.assert_array_equal(trained.scores(inputs, Runtime()).dense(), scores)

    # A row's scores do not depend on the rows that come with it, whether it was trained on or is new.
    new = inputs[np.arange(30, 40)]
    new = type(new)(**vars(new) | {"ids": [f"new {name}" for name in new.ids]})
    for rows in (inputs, new):
        together, some = trained.scores(rows, Runtime()).dense(), np.array([7, 2])
        np.testing.assert_allclose(trained.scores(rows[some], Runtime()).dense(), together[some], atol=2e-5)

    if method not in POSITIVES_ONLY:
        zeros = lambda data: np.where(data.split()[:, None] == 2, -1, np.maximum(data.labels(), 0))  # noqa: E731
        as_negative = scores_from(variant(shapes, "zeros.h5", labels=zeros, origin=None), *command[2:])
        assert np.maximum(as_negative, 0)[:, :4].mean() < np.maximum(scores, 0)[:, :4].mean()

    if needs and needs != ("graph",):  # whose model holds the graph
        bare = variant(shapes, "bare.h5", features=None, text=None, images=None)
        for step in (["train", bare, *options], ["predict", bare, "--model", "model.h5"]):
            assert re.search(
                r"bare.h5 has no /\w+.* run `hmlc import", hmlc(*step, "-o", "x.h5", status=1).stderr
            )


def test_the_list_shows_every_method_with_its_needs_and_settings(hmlc):
    shown = hmlc("train", "--list").stdout
    assert re.findall(r"^([a-z-]+): ", shown, re.MULTILINE) == list(METHODS)
    assert "needs: images" in shown and "beta=1" in shown
    assert "beta" not in hmlc("train", "--list", "--method", "linear").stdout


def test_the_manuals_new_method_works_everywhere(hmlc, tmp_path, monkeypatch, shapes):
    page = (REPOSITORY / "man" / "architecture.md").read_text()
    module, line = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    (tmp_path / "neighbors.py").write_text(module)
    monkeypatch.syspath_prepend(tmp_path)
    [(method, path)] = eval(f"{{{line}}}").items()
    monkeypatch.setitem(registry.METHODS, method, path.removeprefix("hmlc_cli.learners."))
    assert "chosen" in hmlc("train", shapes, "--method", method, "-o", "model.h5").stderr
    hmlc("predict", shapes, "--model", "model.h5", "-o", "scored.h5")
    assert json.loads(hmlc("score", "scored.h5", "--format", "json").stdout)["leaf"]["auprc"] > 0.8
    hmlc("cross-validate", shapes, "--method", "stack", "--set", f"members={method}:k=3,linear", "-o", "x.h5")


def test_with_a_gpu_auto_joins_a_tuned_text_encoder_and_sparse(hmlc, tmp_path, monkeypatch, shapes):
    pytest.importorskip("transformers")
    toys.launch_here(monkeypatch)
    encoder = f"maple:input=text:epochs=1:backbone={toys.save_text_backbone(tmp_path / 'bert')}"
    monkeypatch.setattr(auto, "JOINED", auto.JOINED.replace("maple:input=text", encoder))
    monkeypatch.setattr(auto, "FEWEST_JOINED_ROWS", 10)
    monkeypatch.setattr(auto, "_has_gpu", lambda runtime: True)
    assert "chose sparse" in hmlc("train", shapes, "--set", "fast=true", "-o", "model.h5").stderr
    assert "chose stack" in hmlc("train", shapes, "-o", "model.h5").stderr
    hmlc("predict", variant(shapes, "no-images.h5", images=None), "--model", "model.h5", "-o", "scored.h5")
    assert json.loads(hmlc("score", "scored.h5", "--format", "json").stdout)["leaf"]["auprc"] > 0.8
