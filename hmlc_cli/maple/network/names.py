"""A logit for each class from how well its name fits the image, under an image-text backbone."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.maple.network.encoder import Encoded
from hmlc_cli.maple.network.image_encoders import ImageEncoder
from hmlc_cli.maple.network.outputs import carry, pairs_of

SHARPNESS = 50  # of the softmax over cosines
REGIONS, REGION_SHARE = 3, 5 / 14  # along each side, and each one's share of it
GAIN, GAIN_SPREAD, OFFSET_SPREAD = 2.0, 2.0, 1.5  # what is believed before any label is seen


class Names(nn.Module):
    """A cosine has a different offset for each image, so the leaves compete for it in a softmax.

    A small object would lose to the scene, so they also compete for each region, and keep their best.
    """

    texts: Tensor
    lineage: Tensor  # each leaf beside each output at or above it
    leaves: Tensor
    line: Tensor  # the gain and the offset that all classes share
    offsets: Tensor

    def __init__(self, texts: Tensor, hierarchy: Hierarchy, outputs: list[int], regional: bool) -> None:
        super().__init__()
        self.regional = regional
        leaves = np.flatnonzero(hierarchy.is_leaf[outputs])
        lineage = pairs_of(hierarchy.lineage[np.array(outputs)[leaves]][:, outputs])
        self.register_buffer("texts", texts[outputs].clone())
        self.register_buffer("lineage", lineage, persistent=False)
        self.register_buffer("leaves", torch.from_numpy(leaves), persistent=False)
        self.register_buffer("line", torch.tensor([GAIN, 0]))
        self.register_buffer("offsets", torch.zeros(len(outputs)))

    @torch.no_grad()
    def evidence(self, encoder: ImageEncoder, encoded: Encoded) -> Tensor:
        """The log of how many times its even share of the softmax each class gets."""
        views = encoder.aligned(encoded)[:, None]
        if self.regional:
            views = torch.cat([views, encoder.aligned_regions(encoded, REGIONS, REGION_SHARE)], dim=1)
        with torch.autocast(views.device.type, enabled=False):
            cosines = normalize(views.float(), dim=2) @ self.texts.index_select(0, self.leaves).T
            shares = (SHARPNESS * cosines).log_softmax(dim=2)
            best = (shares[:, 0] + shares.amax(dim=1)) / 2
            summed = carry(best.clamp(min=-50).exp(), self.lineage, len(self.texts))
            return summed.log() + math.log(len(self.leaves))

    def forward(self, evidence: Tensor) -> Tensor:
        return self.line[0] * evidence + self.line[1] + self.offsets

    def fit(self, evidence: Tensor, loss: nn.Module, targets: Tensor, weights: Tensor) -> None:
        """Learn from labelled rows how far the names can be trusted, and how common each class is."""

        def objective() -> Tensor:
            surprise = loss(self(evidence), targets, weights).sum() * targets.shape[1]
            gain, offsets = (self.line[0] - GAIN) / GAIN_SPREAD, self.offsets / OFFSET_SPREAD
            return surprise + (gain.square() + offsets.square().sum()) / 2

        minimise(objective, [self.line, self.offsets], steps=200, rate=0.2)


@torch.enable_grad()
def minimise(objective: Callable[[], Tensor], values: list[Tensor], steps: int, rate: float) -> None:
    """Fit a few values in place, by Adam at a falling rate."""
    optimizer = torch.optim.Adam([each.requires_grad_() for each in values])
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = rate * (1 - step / steps)
        objective().backward()
        optimizer.step()
        optimizer.zero_grad()
    for each in values:
        each.requires_grad_(False)
