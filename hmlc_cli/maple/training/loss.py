"""The level-aware objective (section 2.6), over the cells whose label is known."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

# A level is the indices of its classes.
Levels = Sequence[Sequence[int]]


class Loss(nn.Module):
    """One loss per row. A cell of weight 0 is unknown and has no gradient; a target may be soft.

    `single` are the levels that take a softmax. Levels are held as a matrix, since indexing by a list would
    make the host wait for the GPU.
    """

    member: Tensor  # classes x levels: 1 at each class's level
    single: Tensor

    def __init__(self, kind: str, levels: Levels, single: Levels) -> None:
        super().__init__()
        self.kind, self.has_softmax = kind, bool(single)
        member = torch.zeros(sum(map(len, levels)), len(levels))
        for column, level in zip(member.T, levels, strict=True):
            column[level] = 1
        self.register_buffer("member", member)
        self.register_buffer("single", torch.tensor([level in single for level in levels]))

    def forward(self, logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        logits = logits.float()
        cells = functional.binary_cross_entropy_with_logits(logits, targets, weights, reduction="none")
        if self.kind != "adaptive" and not self.has_softmax:
            return cells.mean(dim=1)
        bce, mass, least_weight = self.total(cells), self.total(targets), self._extreme(weights, "amin")
        entropy = -least_weight * self.total(self.log_shares(logits) * targets) / mass.clamp(min=1e-12)
        # The row must know the whole level, and the cross-entropy of a lone class is always 0.
        usable = (least_weight > 0) & (mass > 0) & (self.member.sum(dim=0) > 1)
        if self.kind != "adaptive":
            # The row's negative log-likelihood, per class, so a small level weighs no more than its cells.
            return torch.where(usable & self.single, entropy, bce).sum(dim=1) / logits.shape[1]
        # The paper's: the mean over levels of cross-entropy where the row has one positive, else of mean BCE.
        one_positive = (mass == 1) & (self.total(targets > 0) == 1)
        mean_bce = bce / self.total(weights > 0).clamp(min=1)
        return torch.where(usable & (self.single | one_positive), entropy, mean_bce).mean(dim=1)

    def total(self, values: Tensor) -> Tensor:
        """From classes to each level's sum."""
        return values.float() @ self.member

    def spread(self, values: Tensor) -> Tensor:
        """From levels to each class's level's value."""
        return values.float() @ self.member.T

    def log_shares(self, logits: Tensor) -> Tensor:
        """The log of the softmax within each level."""
        logits = logits - self.spread(self._extreme(logits.detach(), "amax"))
        return logits - self.spread(self.total(logits.exp()).log())

    def _extreme(self, values: Tensor, which: str) -> Tensor:
        levels = self.member.argmax(dim=1).expand_as(values)
        result = values.new_zeros(len(values), self.member.shape[1])
        return result.scatter_reduce(1, levels, values, which, include_self=False)
