"""The level-aware objective (section 2.6) over the known cells, and what unknown cells add to it."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as bce
from torch.nn.functional import softplus

from hmlc_cli.maple.network.outputs import Outputs, carry, pairs_of
from hmlc_cli.maple.training.targets import Examples, Rules

# Below 1, so that what is left of a positive's own loss pulls its chance up to 1, and so fixes the scale.
COMPETITION = 0.8
AT_LEAST_ONE = 1.0
FITTING_STEPS, FITTING_RATE = 200, 0.2
_TINY = 1e-7

Levels = Sequence[Sequence[int]]  # each is the indices of its classes


def make_loss(kind: str, train: Examples, rules: Rules, outputs: Outputs, single: Levels) -> nn.Module:
    """The loss that the settings name, with the terms for unknown cells if there are any."""
    if train.known_share == 1:
        return Loss(kind, outputs.levels, single)
    # The paper's loss weighs a cell by how few are known, which would upset the balance with `COMPETITION`.
    kind = "level" if kind == "adaptive" and rules.presumed else kind
    return WeakLoss(Loss(kind, outputs.levels, single), rules, outputs)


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
        cells = bce(logits, targets, weights, reduction="none")
        if self.kind != "adaptive" and not self.has_softmax:
            return cells.mean(dim=1)
        summed, mass, least_weight = self.total(cells), self.total(targets), self._extreme(weights, "amin")
        entropy = -least_weight * self.total(self.log_shares(logits) * targets) / mass.clamp(min=1e-12)
        # The row must know the whole level, and the cross-entropy of a lone class is always 0.
        usable = (least_weight > 0) & (mass > 0) & (self.member.sum(dim=0) > 1)
        if self.kind != "adaptive":
            # The row's negative log-likelihood, per class, so a small level weighs no more than its cells.
            return torch.where(usable & self.single, entropy, summed).sum(dim=1) / logits.shape[1]
        # The paper's: the mean over levels of cross-entropy where the row has one positive, else of mean BCE.
        one_positive = (mass == 1) & (self.total(targets > 0) == 1)
        mean_bce = summed / self.total(weights > 0).clamp(min=1)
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
        hazards = torch.where(in_softmax, -torch.log1p(-chances.clamp(max=1 - _TINY)), softplus(logits))
        hazard_below = carry(hazards * unknown, self.below, len(self.parents))
        any_below = -torch.expm1(-hazard_below)

        def of_parents(cells: Tensor) -> Tensor:
            return cells.index_select(1, self.parents)

        no_child = carry(targets, self.child, len(self.parents)) == 0
        unresolved = of_parents(positive) & no_child & (hazard_below > 0)
        total = -AT_LEAST_ONE * (any_below.clamp(min=1e-30).log() * (unresolved & self.exhausted)).sum(dim=1)

        follows = bce(of_parents(logits), any_below.detach(), reduction="none")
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


def fit_to_labels(
    values: list[Tensor],
    logits: Callable[[], Tensor],
    penalty: Callable[[], Tensor],
    loss: nn.Module,
    cells: tuple[NDArray, NDArray],
) -> None:
    """Fit in place a few values that some rows' `logits` depend on. `penalty` is minus their log prior."""
    device, optimizer = values[0].device, torch.optim.Adam([each.requires_grad_() for each in values])
    targets, weights = (torch.from_numpy(each).to(device) for each in cells)
    with torch.enable_grad(), torch.autocast(device.type, enabled=False):
        for step in range(FITTING_STEPS):
            optimizer.param_groups[0]["lr"] = FITTING_RATE * (1 - step / FITTING_STEPS)
            (loss(logits(), targets, weights).sum() * targets.shape[1] + penalty()).backward()
            optimizer.step()
            optimizer.zero_grad()
    for each in values:
        each.requires_grad_(False)
