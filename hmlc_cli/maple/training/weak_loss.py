"""The objective for rows with unknown cells, where the hierarchy and the known cells still say something."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hmlc_cli.maple.network.outputs import Outputs, carry, pairs_of
from hmlc_cli.maple.training.examples import Examples
from hmlc_cli.maple.training.loss import Levels, Loss
from hmlc_cli.maple.training.weak import Rules

# Below 1, so that what is left of a positive's own loss pulls its chance up to 1, and so fixes the scale.
COMPETITION = 0.8
AT_LEAST_ONE = 1.0
_TINY = 1e-7


def make_loss(kind: str, train: Examples, rules: Rules, outputs: Outputs, single: Levels) -> Loss | WeakLoss:
    """The loss that the settings name, with the terms for unknown cells if there are any."""
    if train.known_share == 1:
        return Loss(kind, outputs.levels, single)
    # The paper's loss weighs a cell by how few are known, which would upset the balance with `COMPETITION`.
    kind = "level" if kind == "adaptive" and rules.presumed else kind
    return WeakLoss(Loss(kind, outputs.levels, single), rules, outputs)


class WeakLoss(nn.Module):
    """`Loss` on the known cells, and four terms for the unknown ones. One loss per row.

    - A positive parent with no known positive child: -log(1 - prod(1 - p)) over the open classes below it.
    - Rows that list only positives: each is taken as a draw from the row's true leaves, with the chance
      p / sum(p). Its log sum(p) is what keeps every score from rising to 1.
    - A single-label level that is partly known: -log of the softmax's sum over the classes still open.
    - An unknown parent learns the chance that something below it is present.
    """

    below: Tensor  # each output in which a positive may end, beside each parent above it
    child: Tensor  # each output beside each of its parents
    parents: Tensor
    exhausted: Tensor
    leaf: Tensor
    in_softmax: Tensor

    def __init__(self, known: Loss, rules: Rules, outputs: Outputs) -> None:
        super().__init__()
        self.known, self.presumed = known, rules.presumed
        hierarchy, classes = rules.hierarchy, np.array(outputs.classes)
        leaf, in_softmax = hierarchy.is_leaf[classes], known.spread(known.single) > 0
        parents = classes[~leaf]
        below = pairs_of(hierarchy.lineage[classes][:, parents])
        ends = classes[below[0].numpy()]
        below = below[:, torch.from_numpy(~rules.exhausted[ends] & (ends != parents[below[1].numpy()]))]
        # Where a softmax holds them, the term for its level already says that one is present.
        has_sigmoid = carry((~in_softmax)[None].float(), below, len(parents))[0] > 0
        buffers = {
            "below": below,
            "child": pairs_of(hierarchy.parent_matrix[classes][:, parents]),
            "parents": torch.from_numpy(np.flatnonzero(~leaf)),
            "exhausted": torch.from_numpy(rules.exhausted[parents]) & has_sigmoid,
            "leaf": torch.from_numpy(leaf),
            "in_softmax": in_softmax,
        }
        for name, value in buffers.items():
            self.register_buffer(name, value)

    def forward(self, logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        logits = logits.float()
        unknown, positive = weights == 0, (weights > 0) & (targets == 1)
        known, in_softmax, shares = self.known, self.in_softmax, self.known.log_shares(logits).exp()
        chances = torch.where(in_softmax, shares, logits.sigmoid())
        # -log(1 - p), which adds up over independent classes.
        hazards = torch.where(
            in_softmax, -torch.log1p(-chances.clamp(max=1 - _TINY)), functional.softplus(logits)
        )
        hazard_below = carry(hazards * unknown, self.below, len(self.parents))
        any_below = -torch.expm1(-hazard_below)

        def of_parents(cells: Tensor) -> Tensor:
            return cells.index_select(1, self.parents)

        no_child = carry(targets, self.child, len(self.parents)) == 0
        unresolved = of_parents(positive) & no_child & (hazard_below > 0)
        total = -AT_LEAST_ONE * (any_below.clamp(min=1e-30).log() * (unresolved & self.exhausted)).sum(dim=1)

        follows = functional.binary_cross_entropy_with_logits(
            of_parents(logits), any_below.detach(), reduction="none"
        )
        total = total + (follows * of_parents(unknown & ~in_softmax)).sum(dim=1)

        if self.presumed:
            leaves = self.leaf & ~in_softmax
            listed = (positive & leaves).sum(dim=1) + (unresolved & self.exhausted).sum(dim=1)
            expected = (chances * (leaves & (unknown | positive))).sum(dim=1)
            crowding = listed * (expected.clamp(min=_TINY) / listed.clamp(min=1)).log()
            total = total + self.presumed * COMPETITION * crowding * (unknown & leaves).any(dim=1)

        partial = known.single & (known.total(unknown) > 0)  # rows x levels
        found = known.spread(known.total(positive)) > 0
        possible = known.total(shares * torch.where(found, positive, unknown))
        total = total - (possible.clamp(min=1e-30).log() * partial).sum(dim=1)
        return known(logits, targets, weights * (1 - known.spread(partial))) + total / logits.shape[1]
