"""What the rivals share: a head on the standardised descriptor that brings its own loss."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from scipy.sparse import csr_array
from torch import Tensor

from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.maple.network.encoder import Encoded
from hmlc_cli.maple.network.heads import ClassHead


class Labels(NamedTuple):
    """What a step knows of this process's rows. A cell of weight 0 is unknown."""

    targets: Tensor
    weights: Tensor
    whole_batch: Callable[[Tensor], Tensor] = lambda values: values  # see `Ranks.whole_batch`


class RivalHead(ClassHead):
    """It starts as the flat model's linear head, with a logit for every class."""

    views = 1  # of each row in a training step, one batch after the other

    def __init__(self, width: int, hierarchy: Hierarchy) -> None:
        super().__init__(width, len(hierarchy), owners=[], attentive=False)

    def linear(self, descriptor: Tensor) -> Tensor:
        return super().forward(Encoded(descriptor, descriptor, descriptor), descriptor, None)

    def study(self, positives: csr_array) -> None:
        """Look at all the training labels before the first step."""

    def loss(self, descriptor: Tensor, labels: Labels) -> Tensor:
        """One value per row."""
        raise NotImplementedError
