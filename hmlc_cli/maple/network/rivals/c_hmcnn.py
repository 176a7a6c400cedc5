"""C-HMCNN: Giunchiglia and Lukasiewicz 2020, *Coherent Hierarchical Multi-Label Classification Networks*.

The paper has no unknown cells. Here one has no loss of its own, and may be what explains a positive above it.
"""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn.functional import softplus

from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.maple.network.encoder import Encoded
from hmlc_cli.maple.network.outputs import carry, pairs_of
from hmlc_cli.maple.network.rivals.head import Labels, RivalHead


class CHmcnn(RivalHead):
    pairs: Tensor  # each class beside itself and each of its ancestors

    def __init__(self, width: int, hierarchy: Hierarchy) -> None:
        super().__init__(width, hierarchy)
        self.register_buffer("pairs", pairs_of(hierarchy.lineage), persistent=False)

    def highest_below(self, logits: Tensor) -> Tensor:
        """The max constraint module. The sigmoid is monotone, so it may as well come after."""
        return carry(logits, self.pairs, logits.shape[1], "amax", -torch.inf)

    def forward(self, encoded: Encoded, descriptor: Tensor, nodes: Tensor | None) -> Tensor:
        return self.highest_below(self.linear(descriptor))

    def loss(self, descriptor: Tensor, labels: Labels) -> Tensor:
        """MCLoss: a positive class is explained only by those below it that are not negative."""
        logits, (targets, weights, _) = self.linear(descriptor), labels
        explaining = self.highest_below(logits.masked_fill((targets == 0) & (weights > 0), -1e4))
        cells = targets * softplus(-explaining) + (1 - targets) * softplus(self.highest_below(logits))
        return (weights * cells).mean(dim=1)
