"""What every encoder does, whether it reads images or text, and the one for text."""

from abc import ABC, abstractmethod
from contextlib import nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import layer_norm

from hmlc_cli.maple.pretrained.text import PADDING, TextSpec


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
    def upper(self, tokens: Tensor, labels: Tensor | None = None, kept: Tensor | None = None) -> Encoded:
        """`labels` are the label tokens. A plain ViT can read only some `kept` patches of each row."""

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


class TextEncoder(Encoder):
    """A text's tokens are its patches. Only blocks are trained: most words' embeddings would never be."""

    spec: TextSpec

    def __init__(self, network: Any, spec: TextSpec, trained_blocks: int | None, length: int) -> None:
        super().__init__()
        self.spec, self.length, self.width = spec, length, network.config.hidden_size
        self.network = network.requires_grad_(False)
        stacks = (module for module in network.modules() if isinstance(module, nn.ModuleList))
        blocks = list(max(stacks, key=lambda stack: sum(weight.numel() for weight in stack.parameters())))
        self.trained_modules = blocks if trained_blocks is None else blocks[::-1][:trained_blocks]
        for block in self.trained_modules:
            block.requires_grad_(True)

    def upper(self, tokens: Tensor, labels: Tensor | None = None, kept: Tensor | None = None) -> Encoded:
        present = tokens != PADDING
        tokens = torch.where(present, tokens, self.network.config.pad_token_id or 0)
        # The CPU's fused attention has a backward pass so slow that it would take a third of a step.
        with sdpa_kernel(SDPBackend.MATH) if tokens.is_cpu and torch.is_grad_enabled() else nullcontext():
            states = self.network(input_ids=tokens, attention_mask=present.long())[0].float()
        return Encoded(states[:, 0], states, attend(labels, states, present), present)

    def blank(self) -> Tensor:
        return torch.zeros(1, min(self.length, self.spec.longest), dtype=torch.long)
