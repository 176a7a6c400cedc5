"""HiMulConE: Zhang et al. 2022, *Use All the Labels: A Hierarchical Multi-Label Contrastive Learning
Framework*.

The paper's images have one class at each level. Here a pair counts at a level by the Jaccard index of its
known positives there, which for such images is the same. The linear classifier, which never moves the
backbone, trains beside it and not afterwards, so that the schedule is MAPLE's.
"""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.maple.network.rivals.head import Labels, RivalHead

TEMPERATURE, PROJECTED = 0.1, 128


class HiMulConE(RivalHead):
    views = 2
    member: Tensor  # levels x classes, the deepest first

    def __init__(self, width: int, hierarchy: Hierarchy) -> None:
        super().__init__(width, hierarchy)
        self.projection = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, PROJECTED))
        levels = torch.from_numpy(hierarchy.levels)
        self.register_buffer("member", levels == levels.unique().flip(0)[:, None], persistent=False)

    def loss(self, descriptor: Tensor, labels: Labels) -> Tensor:
        (targets, weights, whole_batch), views = labels, descriptor.chunk(self.views)
        probe = sum(
            functional.binary_cross_entropy_with_logits(
                self.linear(view.detach()), targets, weights, reduction="none"
            ).mean(dim=1)
            for view in views
        )
        projected = torch.cat([whole_batch(self.projection(view)) for view in views])
        contrast = self.contrast(projected, whole_batch(targets).repeat(self.views, 1))
        # Every process has the whole batch's loss. It reports its share, and takes its own rows' gradient.
        own_gradient = (contrast - contrast.detach()).sum() / len(descriptor)
        return probe / self.views + contrast.detach().mean() + own_gradient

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
            total = total + math.exp(1 / height) * (alike * bounded).sum(dim=1) / alike.sum(dim=1).clamp(
                min=1e-9
            )
            floor = torch.maximum(floor, (bounded * (alike > 0)).max())
        return total / len(self.member)
