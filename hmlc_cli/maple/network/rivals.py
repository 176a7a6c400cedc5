"""The methods that the MAPLE paper compares with, as heads on the same backbone and schedule."""

import math
from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.functional import binary_cross_entropy_with_logits as bce
from torch.nn.functional import softplus

from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.maple.network.encoder import Encoded
from hmlc_cli.maple.network.heads import ClassHead
from hmlc_cli.maple.network.outputs import carry, pairs_of

TEMPERATURE, PROJECTED = 0.1, 128  # HiMulConE's
DIMENSIONS, CONSTRAINT_WEIGHT, SHARPNESS, GAIN = 32, 0.1, 20.0, 10.0  # HMI's


class Labels(NamedTuple):
    """What a step knows of this process's rows. A cell of weight 0 is unknown."""

    targets: Tensor
    weights: Tensor
    whole_batch: Callable[[Tensor], Tensor] = lambda values: values  # see `Ranks.whole_batch`


class RivalHead(ClassHead):
    """It starts as the flat model's linear head, with a logit for every class, and brings its own loss."""

    views = 1  # of each row in a training step, one batch after the other

    def __init__(self, width: int, hierarchy: Hierarchy) -> None:
        super().__init__(width, len(hierarchy), owners=[], attentive=False)

    def linear(self, descriptor: Tensor) -> Tensor:
        return super().forward(Encoded(descriptor, descriptor, descriptor), descriptor, None)

    def study(self, positives: csr_array) -> None:
        """Look at all the training labels before the first step."""

    def loss(self, descriptor: Tensor, labels: Labels) -> Tensor:
        """One value per row."""
        raise NotImplementedError


class CHmcnn(RivalHead):
    """Giunchiglia and Lukasiewicz 2020, *Coherent Hierarchical Multi-Label Classification Networks*.

    The paper has no unknown cells. Here one has no loss of its own, and may explain a positive above it.
    """

    pairs: Tensor  # each class beside itself and each of its ancestors

    def __init__(self, width: int, hierarchy: Hierarchy) -> None:
        super().__init__(width, hierarchy)
        self.register_buffer("pairs", pairs_of(hierarchy.lineage), persistent=False)

    def highest_below(self, logits: Tensor) -> Tensor:
        """The max constraint module. The sigmoid is monotone, so it may as well come after."""
        return carry(logits, self.pairs, logits.shape[1], "amax", -torch.inf)

    def forward(self, encoded: Encoded, descriptor: Tensor, nodes: Tensor | None) -> Tensor:
        return self.highest_below(self.linear(descriptor))

    def loss(self, descriptor: Tensor, labels: Labels) -> Tensor:
        """MCLoss: a positive class is explained only by those below it that are not negative."""
        logits, (targets, weights, _) = self.linear(descriptor), labels
        explaining = self.highest_below(logits.masked_fill((targets == 0) & (weights > 0), -1e4))
        cells = targets * softplus(-explaining) + (1 - targets) * softplus(self.highest_below(logits))
        return (weights * cells).mean(dim=1)


class HiMulConE(RivalHead):
    """Zhang et al. 2022, *Use All the Labels: A Hierarchical Multi-Label Contrastive Learning Framework*.

    The paper's images have one class at each level. Here a pair counts at a level by the Jaccard index of its
    known positives there, which for such images is the same. The linear classifier, which never moves the
    backbone, trains beside it and not afterwards, so that the schedule is MAPLE's.
    """

    views = 2
    member: Tensor  # levels x classes, the deepest first

    def __init__(self, width: int, hierarchy: Hierarchy) -> None:
        super().__init__(width, hierarchy)
        self.projection = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, PROJECTED))
        levels = torch.from_numpy(hierarchy.levels)
        self.register_buffer("member", levels == levels.unique().flip(0)[:, None], persistent=False)

    def loss(self, descriptor: Tensor, labels: Labels) -> Tensor:
        (targets, weights, whole_batch), views = labels, descriptor.chunk(self.views)
        probes = [bce(self.linear(view.detach()), targets, weights, reduction="none") for view in views]
        projected = torch.cat([whole_batch(self.projection(view)) for view in views])
        contrast = self.contrast(projected, whole_batch(targets).repeat(self.views, 1))
        # Every process has the whole batch's loss. It reports its share, and takes its own rows' gradient.
        own_gradient = (contrast - contrast.detach()).sum() / len(descriptor)
        return torch.stack(probes).mean(dim=(0, 2)) + contrast.detach().mean() + own_gradient

    def contrast(self, projected: Tensor, targets: Tensor) -> Tensor:
        """Each anchor's loss. No pair costs less than the worst pair of the level below."""
        others = 1 - torch.eye(len(projected), device=projected.device)
        unit = functional.normalize(projected, dim=1)
        pair_loss = -(unit @ unit.T / TEMPERATURE).masked_fill(others == 0, -1e4).log_softmax(dim=1)
        total, floor = torch.zeros_like(unit[:, 0]), torch.zeros_like(unit[0, 0])
        for height, member in enumerate(self.member, 1):
            present = targets * member
            shared, sizes = present @ present.T, present.sum(dim=1)
            alike = others * shared / (sizes + sizes[:, None] - shared).clamp(min=1)
            bounded = torch.maximum(pair_loss, floor)
            partners = alike.sum(dim=1).clamp(min=1e-9)
            total = total + math.exp(1 / height) * (alike * bounded).sum(dim=1) / partners
            floor = torch.maximum(floor, (bounded * (alike > 0)).max())
        return total / len(self.member)


class Hmi(RivalHead):
    """Xiong et al. 2022, *Hyperbolic Embedding Inference for Structured Multi-Label Prediction*.

    An image is a point of the Poincare ball, and a class the part that a hyperbolic plane cuts off, which is
    the inside of a Euclidean ball. A child's should lie inside its parent's, and exclusive classes' apart.
    Siblings are taken as exclusive if no training row has both. Unknown cells have no loss. Distances within
    the unit ball make timid logits, so they have a learned scale here.
    """

    edges: Tensor
    siblings: Tensor
    exclusive: Tensor

    def __init__(self, width: int, hierarchy: Hierarchy) -> None:
        super().__init__(width, hierarchy)
        self.bias.requires_grad_(False)  # the planes take the place of the linear head
        self.on_descriptor.requires_grad_(False)
        self.projection = nn.Parameter(torch.zeros(2 * width, DIMENSIONS))
        self.planes = nn.Parameter(0.1 * functional.normalize(torch.randn(len(hierarchy), DIMENSIONS)))
        self.log_sharpness = nn.Parameter(torch.tensor([SHARPNESS]).log())
        families = [*hierarchy.children, np.flatnonzero(hierarchy.is_root).tolist()]
        pairs = sorted({pair for family in families for pair in combinations(sorted(family), 2)})
        self.register_buffer("edges", torch.from_numpy(hierarchy.edges).long().T, persistent=False)
        self.register_buffer("siblings", torch.tensor(pairs).long().view(-1, 2).T, persistent=False)
        self.register_buffer("exclusive", torch.zeros(len(pairs)))

    def study(self, positives: csr_array) -> None:
        together = set(zip(*(positives.T @ positives).nonzero(), strict=True))
        self.exclusive.copy_(torch.tensor([tuple(pair) not in together for pair in self.siblings.T.tolist()]))

    def balls(self) -> tuple[Tensor, Tensor]:
        """The centres and radii, from each plane's point nearest the origin."""
        nearest = into_ball(self.planes)
        length = nearest.norm(dim=1).clamp(min=1e-3)
        return nearest * ((1 + length**2) / (2 * length**2))[:, None], (1 - length**2) / (2 * length)

    def forward(self, encoded: Encoded | None, descriptor: Tensor, nodes: Tensor | None) -> Tensor:
        points = into_ball(descriptor @ self.projection * (GAIN / self.width))
        centres, radii = self.balls()
        return self.log_sharpness.exp() * (radii - (points[:, None] - centres).norm(dim=2))

    def violations(self) -> tuple[Tensor, Tensor]:
        """How far each child sticks out of its parent, and how far each exclusive pair overlaps."""
        (centres, radii), (parent, child), (first, second) = self.balls(), self.edges, self.siblings
        outside = (centres[parent] - centres[child]).norm(dim=1) + radii[child] - radii[parent]
        overlap = radii[first] + radii[second] - (centres[first] - centres[second]).norm(dim=1)
        return outside.relu(), overlap.relu() * self.exclusive

    def loss(self, descriptor: Tensor, labels: Labels) -> Tensor:
        logits, (outside, overlap) = self(None, descriptor, None), self.violations()
        cells = bce(logits, labels.targets, labels.weights, reduction="none")
        broken = outside.sum() / max(len(outside), 1) + overlap.sum() / self.exclusive.sum().clamp(min=1)
        return cells.mean(dim=1) + CONSTRAINT_WEIGHT * broken


def into_ball(tangent: Tensor) -> Tensor:
    """The exponential map at the origin."""
    length = tangent.norm(dim=1, keepdim=True).clamp(min=1e-6)
    return tangent * length.tanh() / length


RIVALS: dict[str, type[RivalHead]] = {"c-hmcnn": CHmcnn, "himulcone": HiMulConE, "hmi": Hmi}
