"""HMI: Xiong et al. 2022, *Hyperbolic Embedding Inference for Structured Multi-Label Prediction*.

An image is a point of the Poincare ball, and a class the part that a hyperbolic plane cuts off, which is the
inside of a Euclidean ball. A child's should lie inside its parent's, and exclusive classes' apart. Siblings
are taken as exclusive if no training row has both. Unknown cells have no loss. Distances within the unit
ball make timid logits, so they have a learned scale here.
"""

from __future__ import annotations

from itertools import combinations

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn import functional

from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.maple.network.encoder import Encoded
from hmlc_cli.maple.network.rivals.head import Labels, RivalHead

DIMENSIONS, CONSTRAINT_WEIGHT, SHARPNESS, GAIN = 32, 0.1, 20.0, 10.0


def into_ball(tangent: Tensor) -> Tensor:
    """The exponential map at the origin."""
    length = tangent.norm(dim=1, keepdim=True).clamp(min=1e-6)
    return tangent * length.tanh() / length


class Hmi(RivalHead):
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
        points, (centres, radii) = (
            into_ball(descriptor @ self.projection * (GAIN / self.width)),
            self.balls(),
        )
        return self.log_sharpness.exp() * (radii - (points[:, None] - centres).norm(dim=2))

    def violations(self) -> tuple[Tensor, Tensor]:
        """How far each child sticks out of its parent, and how far each exclusive pair overlaps."""
        (centres, radii), (parent, child), (first, second) = self.balls(), self.edges, self.siblings
        outside = (centres[parent] - centres[child]).norm(dim=1) + radii[child] - radii[parent]
        overlap = radii[first] + radii[second] - (centres[first] - centres[second]).norm(dim=1)
        return outside.relu(), overlap.relu() * self.exclusive

    def loss(self, descriptor: Tensor, labels: Labels) -> Tensor:
        logits, (outside, overlap) = self(None, descriptor, None), self.violations()
        cells = functional.binary_cross_entropy_with_logits(
            logits, labels.targets, labels.weights, reduction="none"
        )
        broken = outside.sum() / max(len(outside), 1) + overlap.sum() / self.exclusive.sum().clamp(min=1)
        return cells.mean(dim=1) + CONSTRAINT_WEIGHT * broken
