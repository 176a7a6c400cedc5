import json
from math import exp, log

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.maple.network.rivals import RIVALS, TEMPERATURE, Labels
from hmlc_cli.maple.training.run_folder import RunFolder
from hmlc_cli.maple.training.trainer import Trainer
from tests.maple.toys import SETTINGS, launch_here, make_job

TREE = Hierarchy(list("abxyz"), [(0, 2), (0, 3), (1, 4)])


def test_c_hmcnn_by_hand():
    # A below B, h_A = 0.3 and h_B = 0.1, and only B is true: plain BCE would raise h_A, and MCLoss must not.
    head, nothing = RIVALS["c-hmcnn"](1, Hierarchy(["A", "B"], [(1, 0)])), torch.zeros(1, 2)
    head.bias.data = torch.tensor([0.3, 0.1]).logit()
    np.testing.assert_allclose(head(None, nothing, None).sigmoid().detach(), [[0.3, 0.3]], rtol=1e-6)
    loss = 2 * head.loss(nothing, Labels(torch.tensor([[0.0, 1]]), torch.ones(1, 2)))
    loss.backward()
    assert loss.item() == pytest.approx(-log(0.7) - log(0.1))
    np.testing.assert_allclose(head.bias.grad / torch.tensor([0.21, 0.09]), [1 / 0.7, -10], rtol=1e-5)


def test_himulcone_against_loops_over_its_formula():
    paths = [(0, 2), (0, 2), (0, 3), (0, 3), (1, 4), (1, 4), (0, 2)]
    points = np.random.default_rng(0).normal(size=(7, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    near = np.exp(points @ points.T / TEMPERATURE)
    expected, floor = np.zeros(7), 0
    for level in (1, 0):
        worst = floor
        for i in range(7):
            partners = [p for p in range(7) if p != i and paths[p][level] == paths[i][level]]
            costs = [max(-log(near[i, p] / (near[i].sum() - near[i, i])), floor) for p in partners]
            expected[i] += exp(1 / (2 - level)) * np.mean(costs) / 2
            worst = max(worst, *costs)
        floor = worst
    targets = torch.zeros(7, 5).scatter(1, torch.tensor(paths), 1)
    found = RIVALS["himulcone"](2, TREE).contrast(torch.tensor(points).float(), targets)
    np.testing.assert_allclose(found, expected, rtol=1e-4)


@pytest.mark.parametrize("settings", [{"preset": "paper"}, {"preset": "paper", "augment": False}, {}])
def test_himulcones_two_views_differ(tmp_path, shapes, backbone, settings):
    trainer = Trainer(make_job(shapes, backbone, rival="himulcone", **settings), RunFolder(tmp_path))
    views = []
    trainer.model.head.projection.register_forward_pre_hook(lambda _, inputs: views.append(inputs[0]))
    trainer.step(trainer.model, next(trainer.load([np.arange(3)])), np.arange(3), 3)
    assert len(views) == 2 and (views[0] != views[1]).any(dim=1).all()


def test_hmi_planes_are_hyperbolic_and_its_constraints_mean_what_they_say():
    torch.manual_seed(0)
    head = RIVALS["hmi"](1, TREE).requires_grad_(False)
    head.study(csr_array(np.array([[1, 0, 1, 1, 0], [0, 1, 0, 0, 1]], bool)))
    assert head.siblings.T[head.exclusive > 0].tolist() == [[0, 1]]
    points, outcomes = torch.rand(20000, 2) * 2 - 1, set()
    for _ in range(30):
        head.planes.data = torch.randn(5, 2) * 0.5
        centres, radii = head.balls()
        # A hyperbolic plane meets the unit sphere at right angles.
        np.testing.assert_allclose(centres.square().sum(dim=1), 1 + radii.square(), rtol=1e-4)
        inside = (torch.cdist(points, centres) < radii)[points.norm(dim=1) < 1]
        outside, overlap = head.violations()
        for (parent, child), amount in zip(TREE.edges, outside, strict=True):
            escapes = bool((inside[:, child] & ~inside[:, parent]).any())
            assert escapes == (amount > 0) or 0 < amount < 0.1
            outcomes.add(escapes)
        assert bool((inside[:, 0] & inside[:, 1]).any()) == (overlap[0] > 0) or 0 < overlap[0] < 0.1
    assert outcomes == {True, False}


@pytest.mark.parametrize("method", ["c-hmcnn-images", "himulcone", "hmi"])
def test_each_rival_learns_the_colours(hmlc, shapes, backbone, monkeypatch, method):
    launch_here(monkeypatch)
    settings = SETTINGS | {"backbone": backbone, "epochs": 10, "patch_share": 0.9}
    options = [f"--set={key}={value}" for key, value in settings.items()]
    hmlc("train", shapes, "--method", method, *options, "--device=cpu", "-o", "model.h5")
    hmlc("predict", shapes, "--model=model.h5", "-o", "scores.h5")
    assert DataFile.open("scores.h5").attrs("scores")["method"] == method
    assert json.loads(hmlc("score", "scores.h5", "--format=json").stdout)["leaf"]["auprc"] > 0.8
