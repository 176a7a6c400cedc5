"""A logit for each class from how well its name fits a text, or an image under an image-text backbone."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.maple.network.encoder import Encoded
from hmlc_cli.maple.network.outputs import carry, pairs_of

SHARPNESS = 50  # of the softmax over cosines
REGIONS, REGION_SHARE = 3, 5 / 14  # along each side, and each one's share of it
GAIN, GAIN_SPREAD, OFFSET_SPREAD = 2.0, 2.0, 1.5  # what is believed before any label is seen
NAME_GAIN = 15.0  # for text: a logit for each unit of cosine, before any label is seen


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
    def evidence(self, vit: Any, encoded: Encoded) -> Tensor:
        """The log of how many times its even share of the softmax each class gets."""
        views = encoded.class_token[:, None]
        if self.regional and vit.attn_pool is not None:
            views = torch.cat([views, _regions(vit, encoded.patches)], dim=1)
        views = vit.head(views)  # into the text tower's space
        with torch.autocast(views.device.type, enabled=False):
            cosines = normalize(views.float(), dim=2) @ self.texts.index_select(0, self.leaves).T
            shares = (SHARPNESS * cosines).log_softmax(dim=2)
            best = (shares[:, 0] + shares.amax(dim=1)) / 2
            summed = carry(best.clamp(min=-50).exp(), self.lineage, len(self.texts))
            return summed.log() + math.log(len(self.leaves))

    def forward(self, evidence: Tensor) -> Tensor:
        return self.line[0] * evidence + self.line[1] + self.offsets

    def penalty(self) -> Tensor:
        """Minus the log of what was believed of its gain and offsets."""
        gain, offsets = (self.line[0] - GAIN) / GAIN_SPREAD, self.offsets / OFFSET_SPREAD
        return (gain.square() + offsets.square().sum()) / 2


def _regions(vit: Any, patches: Tensor) -> Tensor:
    """Rows x regions x d: the attention pool's reading of each window of the patches."""
    across = vit.patch_embed.grid_size[0]
    grid, side = patches.unflatten(1, (across, across)), max(1, round(REGION_SHARE * across))
    starts = [round(at * (across - side) / (REGIONS - 1)) for at in range(REGIONS)]
    windows = [grid[:, top : top + side, left : left + side] for top in starts for left in starts]
    pooled = vit.attn_pool(torch.stack(windows, dim=1).flatten(2, 3).flatten(0, 1))
    return pooled.unflatten(0, (-1, REGIONS**2))


class NameMatch(nn.Module):
    """A logit for each class from the cosine of a text and its name, as the encoder first read that."""

    names: Tensor

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        self.register_buffer("names", torch.zeros(classes, width))
        self.log_gain = nn.Parameter(torch.tensor([math.log(NAME_GAIN)]))

    def forward(self, descriptor: Tensor) -> Tensor:
        return (self.log_gain.exp() * text_vector(descriptor, self.names.shape[1])) @ self.names.T


def text_vector(descriptor: Tensor, width: int) -> Tensor:
    """The part of a head's descriptor that compares between texts: the mean token, at length 1."""
    return normalize(descriptor[:, -width:], dim=1)
