"""The level-aware objective (section 2.6), over the cells whose label is known."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

# A level is the indices of its classes.
Levels = Sequence[Sequence[int]]


def row_losses(
    logits: Tensor, targets: Tensor, weights: Tensor, kind: str, levels: Levels, single: Levels
) -> Tensor:
    """One loss per row. A cell of weight 0 is unknown and has no gradient; a target may be soft.

    `single` are the levels that have exactly one positive in every row.
    """
    logits = logits.float()
    cells = weights * functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    if kind == "adaptive":
        return _adaptive(logits, targets, weights, cells, levels, single)
    # The row's negative log-likelihood, per class, so that a small level weighs no more than its cells.
    total = cells.sum(dim=1)
    for level in single:
        usable, entropy = _cross_entropy(logits[:, level], targets[:, level], weights[:, level])
        total = total + usable * (entropy - cells[:, level].sum(dim=1))
    return total / logits.shape[1]


def probabilities(logits: Tensor, single: Levels) -> Tensor:
    """A softmax over each single-label level, and a sigmoid elsewhere."""
    logits = logits.double()  # in float32, the last digit would depend on a row's place in the batch
    result = logits.sigmoid()
    for level in single:
        result[:, level] = logits[:, level].softmax(dim=1)
    return result


def _adaptive(
    logits: Tensor, targets: Tensor, weights: Tensor, cells: Tensor, levels: Levels, single: Levels
) -> Tensor:
    """The paper's: the mean over levels of cross-entropy where the row has one positive, else of mean BCE."""
    total = torch.zeros_like(logits[:, 0])
    for level in levels:
        wanted = targets[:, level]
        loss = cells[:, level].sum(dim=1) / (weights[:, level] > 0).sum(dim=1).clamp(min=1)
        if len(level) > 1:  # the cross-entropy of a lone class is always 0
            usable, entropy = _cross_entropy(logits[:, level], wanted, weights[:, level])
            if level not in single:
                usable = usable & ((wanted == 1).sum(dim=1) == 1) & ((wanted > 0).sum(dim=1) == 1)
            loss = torch.where(usable, entropy, loss)
        total = total + loss
    return total / len(levels)


def _cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Which rows know the whole level, and each row's cross-entropy over it."""
    mass = targets.sum(dim=1, keepdim=True)
    entropy = functional.cross_entropy(logits, targets / mass.clamp(min=1e-12), reduction="none")
    return (weights > 0).all(dim=1) & (mass[:, 0] > 0), weights.amin(dim=1) * entropy
