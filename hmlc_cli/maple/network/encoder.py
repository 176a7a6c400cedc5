"""What every encoder does, whether it reads images or text."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from hmlc_cli.maple.network.randomness import RowNoise


class Encoded(NamedTuple):
    """The last block's output."""

    class_token: Tensor  # rows x d. Failing one, the attention pool's output, or each feature's maximum
    patches: Tensor  # rows x patches x d
    label_tokens: Tensor  # rows x classes with a token x d
    present: Tensor | None = None  # rows x patches: False for the padding after a text

    @property
    def descriptor(self) -> Tensor:
        """The class token joined to the mean patch."""
        if self.present is None:
            return torch.cat([self.class_token, self.patches.mean(dim=1)], dim=1)
        shares = self.present / self.present.sum(dim=1, keepdim=True)
        return torch.cat([self.class_token, (self.patches * shares[:, :, None]).sum(dim=1)], dim=1)


class Encoder(nn.Module, ABC):
    """`lower` takes the input through the blocks whose output can be cached, and `upper` through the rest."""

    spec: Any
    width: int
    trained_modules: list[nn.Module]
    frozen_blocks = 0  # that `lower` runs; with none, its result is not worth caching

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def lower(self, inputs: Tensor) -> Tensor:
        return inputs

    @abstractmethod
    def upper(self, tokens: Tensor, label_tokens: Tensor | None = None) -> Encoded: ...

    def sample_patches(self, tokens: Tensor, share: float, noise: RowNoise) -> Tensor:
        """Keep a random share of each row's patches, where the backbone can do without the others."""
        return tokens

    @abstractmethod
    def blank(self) -> Tensor:
        """The input of one row, as large as any."""


def attend(label_tokens: Tensor | None, patches: Tensor, present: Tensor | None = None) -> Tensor:
    """For label tokens that cannot pass through the backbone: each adds the patches that it attends to."""
    if label_tokens is None:
        return patches[:, :0]
    width = patches.shape[2]
    keys = layer_norm(patches, [width])
    gathered = patch_weights(keys @ label_tokens.T, present).transpose(1, 2) @ keys
    # A label token starts at length 1, and a key has the root of the width.
    return layer_norm(label_tokens * width**0.5 + gathered, [width]).float()


def patch_weights(evidence: Tensor, present: Tensor | None) -> Tensor:
    """The softmax over the patches of rows x patches x classes, in which padding has no share."""
    if present is not None:
        evidence = evidence.masked_fill(~present[:, :, None], -torch.inf)
    return evidence.softmax(dim=1)
