"""From label tokens to one embedding per class: graph refinement (section 2.4) and the gate (section 2.5)."""

from __future__ import annotations

import warnings

import torch
from torch import Tensor, nn
from torch.nn import functional

from hmlc_cli.maple.network.randomness import RowNoise


class LabelTokens(nn.Module):
    """One learnable token per class, which starts as norm(W psi(prompt)) or as a random unit vector."""

    sentences: Tensor

    def __init__(self, classes: int, width: int, sentences: Tensor | None) -> None:
        super().__init__()
        self.projection = None
        if sentences is None:
            self.free = nn.Parameter(functional.normalize(torch.randn(classes, width), dim=1))
        else:
            self.free = nn.Parameter(torch.zeros(classes, width))
            self.projection = nn.Linear(sentences.shape[1], width, bias=False)
            self.register_buffer("sentences", sentences)

    @classmethod
    def to_be_read(cls, classes: int, width: int) -> LabelTokens:
        """For a text encoder, which will fill in `sentences` itself, already in its own space."""
        tokens = cls(classes, width, torch.zeros(classes, width))
        nn.init.eye_(tokens.get_parameter("projection.weight"))
        return tokens

    def forward(self) -> Tensor:
        if self.projection is None:
            return self.free
        return self.free + functional.normalize(self.projection(self.sentences), dim=1)


class GraphRefiner(nn.Module):
    """Equation 1, H' = GELU(LayerNorm(M(H, E) + H)), with messages along each edge in both directions."""

    edges: Tensor

    def __init__(
        self, edges: Tensor, classes: int, width: int, kind: str, layers: int, dropout: float
    ) -> None:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # of its own use of torch
            from torch_geometric.nn import GATConv, GCNConv, SAGEConv  # slow, and --flat needs none

        super().__init__()
        convolution = {"sage": SAGEConv, "gcn": GCNConv, "gat": GATConv}[kind]
        pairs, options = [edges, edges.flip(1)], {}
        if kind != "sage":  # left to themselves, these look for loops at every step, which stalls a GPU
            pairs.append(torch.arange(classes).expand(2, -1).T)
            options = {"add_self_loops": False}
        self.convolutions = nn.ModuleList(convolution(width, width, **options) for _ in range(layers))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(layers))
        self.dropout = dropout
        self.register_buffer("edges", torch.cat(pairs).T.long(), persistent=False)

    def forward(self, nodes: Tensor, noise: RowNoise | None = None) -> Tensor:
        rows, classes, _ = nodes.shape
        # The batch is one graph, with a copy of the hierarchy for each row.
        first_nodes = classes * torch.arange(rows, device=nodes.device)
        edges = (self.edges[:, None, :] + first_nodes[:, None]).flatten(1)
        for layer, (convolution, norm) in enumerate(zip(self.convolutions, self.norms, strict=True)):
            if layer and noise:
                nodes = noise.dropout(nodes, self.dropout)
            messages = convolution(nodes.flatten(0, 1), edges).view_as(nodes)
            nodes = functional.gelu(norm(messages + nodes))
        return nodes


class Gate(nn.Module):
    """Equation 2, h = gamma e + (1 - gamma) z, with a gamma for each node and dimension."""

    def __init__(self, descriptor_width: int, width: int) -> None:
        super().__init__()
        self.visual = nn.Linear(descriptor_width, width)
        self.gamma = nn.Sequential(nn.Linear(2 * width, width), nn.LayerNorm(width), nn.Sigmoid())

    def forward(self, nodes: Tensor, descriptor: Tensor) -> Tensor:
        visual = self.visual(descriptor).unsqueeze(1).expand_as(nodes)
        gamma = self.gamma(torch.cat([nodes, visual], dim=2))
        return gamma * nodes + (1 - gamma) * visual
