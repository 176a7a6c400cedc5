from itertools import product
from math import log

import numpy as np
import pytest
import torch

from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.maple.network.outputs import Outputs
from hmlc_cli.maple.settings import Settings
from hmlc_cli.maple.storage import restore_model
from hmlc_cli.maple.training.finishing import best_offsets
from hmlc_cli.maple.training.job import LabelledRows, plan_targets
from hmlc_cli.maple.training.loss import Loss, WeakLoss, make_loss
from hmlc_cli.maple.training.targets import Rules
from hmlc_cli.matrices import LabelMatrix
from tests.maple.toys import flags, launch_here

TREE = Hierarchy(list("abxyzw"), [(0, 2), (0, 3), (0, 4), (1, 5)])
OUTPUTS = Outputs.of(TREE, leaves_only=False)
CHANCES = [0.6, 0.3, 0.2, 0.5, 0.7, 0.4]


def rules(rows=(), at_least_one=True):
    return Rules.of(LabelMatrix.of(np.int8([[1] * 6, [0] * 6, [0] * 6, *rows])), TREE, at_least_one)


def loss(row, single=(), **options):
    labels = torch.tensor([row])
    weak = WeakLoss(Loss("level", OUTPUTS.levels, single), rules(**options), OUTPUTS)
    return 6 * weak(torch.tensor([CHANCES]).logit(), (labels == 1).float(), (labels >= 0).float()).item()


def plan(rows, checked=(), **settings):
    labels, split = LabelMatrix.of(np.int8([*rows, *checked])), np.repeat([0, 1], [len(rows), len(checked)])
    return plan_targets(LabelledRows("x", [], [], TREE, labels, split), Settings(loss="level", **settings))


def test_what_follows_from_a_parent():
    given = np.array([[0, 1, -1, -1, -1, -1], [1, -1, 0, -1, 0, -1], [1, -1, 0, -1, -1, -1]], np.int8)
    assert rules().deduce(LabelMatrix.of(given)).dense().tolist() == [
        [0, 1, 0, 0, 0, 1],
        [1, -1, 0, 1, 0, -1],
        given[2].tolist(),
    ]
    assert rules(at_least_one=False).deduce(LabelMatrix.of(given)).dense().tolist() == [
        [0, 1, 0, 0, 0, -1],
        *given[1:].tolist(),
    ]


def test_rules_that_whole_rows_break_are_dropped():
    assert rules([[1, 0, 0, 0, 0, 0]]).exhausted[:2].tolist() == [False, True]
    assert rules([[0, 0, 1, 0, 0, 0]]).rules_out[:2].tolist() == [False, True]


def test_at_least_one_is_the_sum_over_every_way_to_fill_the_row():
    ways = sum(0.5 * (0.7 if z else 0.3) for y, z in product((0, 1), repeat=2) if y or z)
    known = -log(0.6 * 0.7 * 0.8 * 0.6)
    assert loss([1, 0, 0, -1, -1, 0]) == pytest.approx(known - log(ways))
    assert loss([1, 0, 0, -1, -1, 0], at_least_one=False) == pytest.approx(known)
    assert loss([1, 0, 1, -1, -1, 0]) == pytest.approx(-log(0.6 * 0.7 * 0.2 * 0.6))


def test_a_partly_known_single_label_level_sums_its_open_classes():
    odds = [chance / (1 - chance) for chance in CHANCES[2:]]
    expected = -log(0.6 * 0.7) - log(sum(odds[1:3]) / sum(odds))
    assert loss([1, 0, 0, -1, -1, 0], OUTPUTS.levels[1:]) == pytest.approx(expected)


def test_one_positive_a_row_recovers_all_of_them():
    # Three kinds of image. Each row shows one of its kind's true leaves, and nothing else.
    truth = np.array([[1, 1, 1, 1, 0, 1], [1, 0, 0, 0, 1, 0], [0, 1, 0, 0, 0, 1]])
    kinds, leaves = np.repeat([0, 0, 0, 1, 1, 1, 2, 2, 2], 20), np.repeat([2, 3, 5, 4, 4, 4, 5, 5, 5], 20)
    planned = plan(np.where(np.arange(6) == leaves[:, None], 1, -1))
    assert planned.single == [] and planned.rules.presumed == 1
    weak = make_loss("adaptive", planned.train, planned.rules, OUTPUTS, [])
    logits = torch.zeros(3, 6, requires_grad=True)
    optimizer = torch.optim.Adam([logits], 0.3)
    for _ in range(100):
        optimizer.zero_grad()
        weak(logits[kinds], *map(torch.tensor, planned.train.cells())).sum().backward()
        optimizer.step()
    np.testing.assert_allclose(logits.detach().sigmoid(), truth, atol=0.1)


def test_softmax_only_where_no_row_speaks_against_it():
    one_each = [[1, 0, 1, 0, 0, 0], [0, 1, 0, 0, 0, 1]] * 5
    assert plan(one_each).single == OUTPUTS.levels
    assert plan([*one_each, [1, 0, -1, -1, -1, -1]]).single == OUTPUTS.levels
    assert plan(one_each, checked=[[1, 0, 1, 1, 0, 0]]).single == OUTPUTS.levels[:1]


def test_the_flat_model_gets_the_leaves_that_coarse_rows_imply_and_whole_rows_are_repeated():
    planned = plan([[1, 0, 1, 1, 0, 0], *[[1, 1, -1, -1, -1, -1]] * 8], flat=True)
    targets, weights = planned.train.cells()
    assert (targets[1].tolist(), weights[1].tolist()) == ([0, 0, 0, 1], [0, 0, 0, 1])
    assert planned.repeats.tolist() == [4] + [1] * 8


def test_a_row_whose_leaves_only_follow_from_its_parents_is_not_repeated():
    rows = [[1, 0, 1, 1, 0, 0], [0, 1, -1, -1, -1, -1], *[[1, 1, -1, -1, -1, -1]] * 5]
    assert plan(rows).repeats.tolist() == [3] + [1] * 6


def test_recentring_finds_the_shift_of_each_class():
    random = torch.Generator().manual_seed(0)
    logits, shifts = 2 * torch.randn(2000, 6, generator=random), torch.tensor([0, 2, -1, 3, 0.5, 1])
    targets, weights = logits.sigmoid().bernoulli(generator=random), torch.ones(2000, 6)
    weights[:, 5] = 0
    offsets = best_offsets(
        Loss("bce", OUTPUTS.levels, []), logits + shifts, (targets.numpy(), weights.numpy())
    )
    assert offsets.tolist() == pytest.approx([0, -2, 1, -3, -0.5, 0], abs=0.2)


@pytest.mark.parametrize(("hiding", "rate"), [("--keep-positives=1", 2e-5), ("--missing=0.2", 1e-4)])
def test_the_fast_preset_is_gentle_where_rows_rule_out_no_leaf(
    hmlc, shapes, backbone, monkeypatch, hiding, rate
):
    launch_here(monkeypatch)
    hmlc("mask", shapes, hiding, "-o", "weak.h5")
    hmlc("train-maple", "weak.h5", *flags(backbone, learning_rate=1e-3), "-o", "model.h5")
    settings = restore_model(ModelFile.open("model.h5")).settings
    assert (settings.backbone_learning_rate, settings.learning_rate) == (rate, 1e-3)
