from math import log

import numpy as np
import pytest
import torch

from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.maple.network.model import probabilities
from hmlc_cli.maple.network.outputs import Outputs
from hmlc_cli.maple.training.loss import Loss
from hmlc_cli.maple.training.targets import Examples, single_label_levels
from hmlc_cli.matrices import LabelMatrix, ScoreMatrix

LEVELS = [[0, 1], [2, 3, 4]]
# Sigmoids 3/4, 1/2 and 4/5, 1/2, 1/4; softmaxes 3/4, 1/4 and 12/16, 3/16, 1/16.
LOGITS = torch.tensor([[3.0, 1, 4, 1, 1 / 3]]).log()


def loss(labels, kind, single=(), logits=LOGITS):
    labels = torch.as_tensor(labels).reshape(logits.shape)
    return Loss(kind, LEVELS, single)(logits, (labels == 1).float(), (labels >= 0).float())


@pytest.mark.parametrize(
    ("labels", "first", "second"),
    [
        ([1, 0, 0, 1, 0], -log(3 / 4), -log(3 / 16)),
        ([1, 0, 1, 1, 0], -log(3 / 4), -log(4 / 5 * 1 / 2 * 3 / 4) / 3),
        ([1, 1, 0, 0, 0], -log(3 / 4 * 1 / 2) / 2, -log(1 / 5 * 1 / 2 * 3 / 4) / 3),
        ([0, 1, 1, -1, 0], -log(1 / 4), -log(4 / 5 * 3 / 4) / 2),
        ([1, 0, -1, -1, -1], -log(3 / 4), 0),
    ],
)
def test_the_papers_loss_by_hand(labels, first, second):
    assert loss(labels, "adaptive").item() == pytest.approx((first + second) / 2)


def test_the_other_losses_by_hand():
    labels, leaves = [1, 0, 0, 1, 0], 1 / 5 * 1 / 2 * 3 / 4
    assert loss(labels, "bce").item() == pytest.approx(-log(3 / 4 * 1 / 2 * leaves) / 5)
    assert loss(labels, "level", LEVELS[:1]).item() == pytest.approx(-log(3 / 4 * leaves) / 5)


def test_softmax_only_on_single_label_levels():
    np.testing.assert_allclose(
        probabilities(LOGITS, LEVELS[:1]), [[3 / 4, 1 / 4, 4 / 5, 1 / 2, 1 / 4]], rtol=1e-6
    )


def test_a_level_of_one_class_still_learns_its_positives():
    logits = torch.zeros(1, 1)
    assert Loss("adaptive", [[0]], [])(logits, logits + 1, logits + 1).item() == pytest.approx(log(2))


@pytest.mark.parametrize(
    ("kind", "single"), [("adaptive", []), ("adaptive", LEVELS), ("level", LEVELS), ("bce", [])]
)
def test_an_unknown_cell_has_zero_gradient(kind, single):
    torch.manual_seed(0)
    labels = torch.randint(-1, 2, (300, 5))
    logits = torch.randn(300, 5, requires_grad=True)
    loss(labels, kind, single, logits).sum().backward()
    assert (logits.grad[labels == -1] == 0).all()
    assert (logits.grad[labels != -1] != 0).all()


def test_single_label_levels_need_every_row():
    outputs = Outputs.of(Hierarchy(list("abxyz"), [(0, 2), (0, 3), (1, 4)]), leaves_only=False)

    def single(rows, **options):
        return single_label_levels(LabelMatrix.of(np.int8(rows)), outputs, **options)

    rows = [[1, 0, 1, 0, 0], [0, 1, 0, 0, 1], [-1] * 5]
    assert single(rows) == LEVELS
    for other in ([1, 0, 1, 1, 0], [1, 0, 0, 0, 0], [1, 0, 1, -1, 0]):
        assert single([*rows, other]) == LEVELS[:1]
    assert single([*rows, [1, 0, 1, 1, 0]], one_path=True) == LEVELS


def test_soft_targets_fill_only_unknown_cells_and_respect_a_negative_parent():
    hierarchy = Hierarchy(list("abxyz"), [(0, 2), (0, 3), (1, 4)])
    soft = np.array([[0.1, 0.2, 0.75, np.nan, 0.9]], dtype=np.float32)
    labels = LabelMatrix.of(np.int8([[1, 0, -1, -1, -1]]))
    targets, weights = Examples([0], labels, hierarchy, np.arange(5), 0, ScoreMatrix.of(soft), 0.5).cells()
    assert targets.tolist() == [[1, 0, 0.75, 0, 0]]
    assert weights.tolist() == [[1, 1, 0.5, 0, 0.5]]
