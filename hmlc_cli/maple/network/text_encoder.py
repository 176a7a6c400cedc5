"""A Hugging Face text encoder as MAPLE's backbone, and the classes' names in its space."""

from __future__ import annotations

import math
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import normalize

from hmlc_cli.maple.network.encoder import Encoded, Encoder, attend
from hmlc_cli.maple.pretrained.text_backbone import PADDING, TextSpec

NAME_GAIN = 15.0  # a logit for each unit of cosine, before any label is seen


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

    def upper(self, tokens: Tensor, label_tokens: Tensor | None = None) -> Encoded:
        present = tokens != PADDING
        tokens = torch.where(present, tokens, self.network.config.pad_token_id or 0)
        # The CPU's fused attention has a backward pass so slow that it would take a third of a step.
        with sdpa_kernel(SDPBackend.MATH) if tokens.is_cpu and torch.is_grad_enabled() else nullcontext():
            states = self.network(input_ids=tokens, attention_mask=present.long())[0].float()
        return Encoded(states[:, 0], states, attend(label_tokens, states, present), present)

    def blank(self) -> Tensor:
        return torch.zeros(1, min(self.length, self.spec.longest), dtype=torch.long)


class NameMatch(nn.Module):
    """A logit for each class from the cosine of a text and its name, as the encoder first read that."""

    names: Tensor

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        self.register_buffer("names", torch.zeros(classes, width))
        self.log_gain = nn.Parameter(torch.tensor([math.log(NAME_GAIN)]))

    def forward(self, descriptor: Tensor) -> Tensor:
        return (self.log_gain.exp() * meaning(descriptor, self.names.shape[1])) @ self.names.T


def meaning(descriptor: Tensor, width: int) -> Tensor:
    """The part of a head's descriptor that compares between texts: the mean token, at length 1."""
    return normalize(descriptor[:, -width:], dim=1)
