"""From the encoder's output and the fused class embeddings to one logit per class."""

import torch
from torch import Tensor, nn

from hmlc_cli.maple.network.encoder import Encoded, patch_weights

# Adam moves each weight at the same rate, so a logit moves in proportion to its number of inputs. Dividing
# by the width keeps the balance of the three terms, and the learning rate, valid for any backbone.
DESCRIPTOR_GAIN, NODE_GAIN, PATCH_GAIN = 40, 115, 384
LONE_DESCRIPTOR_GAIN = 100  # where no patch term shares the work


class PooledHead(nn.Module):
    """The paper's unified head (section 2.6): one linear layer on the mean node joined to the class token."""

    def __init__(self, width: int, classes: int, has_nodes: bool) -> None:
        super().__init__()
        self.descriptor_width = width
        self.linear = nn.Linear(2 * width if has_nodes else width, classes)

    def describe(self, encoded: Encoded) -> Tensor:
        """The global descriptor z."""
        return encoded.class_token

    def forward(self, encoded: Encoded, descriptor: Tensor, nodes: Tensor | None) -> Tensor:
        return self.linear(descriptor if nodes is None else torch.cat([nodes.mean(dim=1), descriptor], dim=1))


class ClassHead(nn.Module):
    """Each class reads the descriptor, a node and, if `attentive`, the patches that fit it best.

    `owners` gives each class's node: its own, or that of its nearest ancestor with a token, whose reading it
    then shares. The head starts at the label frequencies, on standardised features, so that a short schedule
    is enough.
    """

    descriptor_moments: Tensor
    patch_moments: Tensor
    owners: Tensor

    def __init__(self, width: int, classes: int, owners: list[int], attentive: bool) -> None:
        super().__init__()
        self.width, self.descriptor_width = width, 2 * width
        self.bias = nn.Parameter(torch.zeros(classes))
        self.on_descriptor = nn.Parameter(torch.zeros(2 * width, classes))
        self.on_nodes = nn.Parameter(torch.zeros(max(owners) + 1, width)) if owners else None
        self.register_buffer("owners", torch.tensor(owners), persistent=False)
        self.on_patches = nn.Parameter(torch.zeros(width, classes)) if attentive else None
        for name, size in (("descriptor_moments", 2 * width), ("patch_moments", width)):
            self.register_buffer(name, torch.stack([torch.zeros(size), torch.ones(size)]))

    @torch.no_grad()
    def calibrate(self, descriptors: Tensor, patches: Tensor) -> None:
        """Take the mean and spread of each feature from a sample."""
        for moments, sample in ((self.descriptor_moments, descriptors), (self.patch_moments, patches)):
            variance, mean = torch.var_mean(sample.float(), dim=0, correction=0)
            floor = 1e-3 * sample.float().square().mean()
            moments.copy_(torch.stack([mean, (variance + floor).sqrt()]))

    def describe(self, encoded: Encoded) -> Tensor:
        """The global descriptor z."""
        return (encoded.descriptor - self.descriptor_moments[0]) / self.descriptor_moments[1]

    def forward(self, encoded: Encoded, descriptor: Tensor, nodes: Tensor | None) -> Tensor:
        descriptor_gain = DESCRIPTOR_GAIN if self.on_patches is not None else LONE_DESCRIPTOR_GAIN
        logits = self.bias + descriptor * (descriptor_gain / self.width) @ self.on_descriptor
        if nodes is not None and self.on_nodes is not None:
            readings = (nodes * self.on_nodes).sum(dim=2) * (NODE_GAIN / self.width)
            logits = logits + readings.index_select(1, self.owners)
        if self.on_patches is not None:
            patches = (encoded.patches - self.patch_moments[0]) / self.patch_moments[1]
            evidence = patches @ self.on_patches * (PATCH_GAIN / self.width)
            logits = logits + (evidence * patch_weights(evidence, encoded.present)).sum(dim=1)
        return logits
