"""MAPLE, and its flat baseline, from pixels or token numbers to scores."""

from __future__ import annotations

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.maple.network.encoder import Encoded, Encoder
from hmlc_cli.maple.network.fusion import Gate, GraphRefiner, LabelTokens
from hmlc_cli.maple.network.heads import ClassHead, PooledHead
from hmlc_cli.maple.network.image_encoders import ImageEncoder, TokenEncoder, make_image_encoder
from hmlc_cli.maple.network.memory import Memory
from hmlc_cli.maple.network.names import Names
from hmlc_cli.maple.network.outputs import Outputs, owners_among, upper_classes
from hmlc_cli.maple.network.randomness import RowNoise
from hmlc_cli.maple.network.rivals.c_hmcnn import CHmcnn
from hmlc_cli.maple.network.rivals.head import Labels, RivalHead
from hmlc_cli.maple.network.rivals.himulcone import HiMulConE
from hmlc_cli.maple.network.rivals.hmi import Hmi
from hmlc_cli.maple.network.text_encoder import NameMatch, TextEncoder
from hmlc_cli.maple.pretrained.backbone import BackboneSpec
from hmlc_cli.maple.pretrained.text_backbone import TextSpec
from hmlc_cli.maple.settings import Settings

RIVALS: dict[str, type[RivalHead]] = {"c-hmcnn": CHmcnn, "himulcone": HiMulConE, "hmi": Hmi}
GUEST_BLOCKS = 2  # label tokens pass through these under the full preset, as they do under the fast one


class Maple(nn.Module):
    """Label tokens read the input, are refined over the hierarchy, fused with its descriptor, and read out.

    `sentences` are the embedded prompts (None for random tokens), and `single` the levels of `Outputs` that
    take a softmax. With `settings.flat` there are only the encoder and a head over the leaves.
    """

    def __init__(
        self,
        backbone: nn.Module,
        spec: BackboneSpec | TextSpec,
        settings: Settings,
        hierarchy: Hierarchy,
        sentences: Tensor | None,
        single: list[list[int]],
    ) -> None:
        super().__init__()
        self.settings, self.hierarchy, self.single = settings, hierarchy, single
        self.outputs = Outputs.of(hierarchy, settings.flat)
        self.encoder = _make_encoder(backbone, spec, settings)
        width, classes = self.encoder.width, len(self.outputs.classes)
        self.token_classes = upper_classes(hierarchy, settings.token_levels if settings.has_tokens else 0)
        self.head: PooledHead | ClassHead
        if settings.rival:
            self.head = RIVALS[settings.rival](width, hierarchy)
        elif settings.head == "pooled":
            self.head = PooledHead(width, classes, settings.has_tokens)
        else:
            owners = owners_among(hierarchy, self.token_classes) if settings.has_tokens else []
            self.head = ClassHead(width, classes, owners, settings.head == "attentive")
        if settings.has_tokens:
            upper = self.token_classes
            edges = torch.from_numpy(hierarchy.among(upper).edges)
            if settings.input == "text":
                self.label_tokens = LabelTokens.to_be_read(len(upper), width)
            else:
                self.label_tokens = LabelTokens(
                    len(upper), width, None if sentences is None else sentences[upper]
                )
            self.refiner = GraphRefiner(
                edges, len(upper), width, settings.gnn, settings.gnn_layers, settings.dropout
            )
            self.gate = Gate(self.head.descriptor_width, width)
        self.names: Names | None = None
        self.memory: Memory | None = None
        self.name_match = NameMatch(classes, width) if settings.matches_names else None
        if isinstance(spec, BackboneSpec) and settings.uses_names(spec.has_text_tower):
            assert sentences is not None
            whole = settings.trained_blocks == 0 and settings.patch_share == 1
            self.names = Names(
                sentences, hierarchy, self.outputs.classes, whole and self.image_encoder.pools_regions
            )

    def forward(self, inputs: Tensor, noise: RowNoise | None = None, labels: Labels | None = None) -> Tensor:
        """Logits from the input or the frozen blocks' output. `noise` makes it a training pass.

        Given `labels`, a rival's head returns its own loss instead.
        """
        logits, encoded = self.read(inputs, noise, labels)
        if self.memory is None:
            return logits
        with torch.autocast(logits.device.type, enabled=False):
            return self.memory(logits, encoded.descriptor)

    def read(
        self, inputs: Tensor, noise: RowNoise | None = None, labels: Labels | None = None
    ) -> tuple[Tensor, Encoded]:
        """The same from the rows alone, with no memory of others, and the encoder's output."""
        tokens, has_tokens = self.tokens(inputs), self.settings.has_tokens
        whole = tokens
        if noise and self.settings.patch_share < 1:
            tokens = self.encoder.sample_patches(tokens, self.settings.patch_share, noise)
        encoded = self.encoder.upper(tokens, self.label_tokens() if has_tokens else None)
        descriptor = self.head.describe(encoded)
        if noise and self.views > 1 and tokens is whole and not self.settings.augment:
            # Nothing else tells the views apart.
            descriptor = noise.dropout(descriptor, self.settings.dropout)
        nodes = (
            self.gate(self.refiner(encoded.label_tokens, noise), descriptor).float() if has_tokens else None
        )
        named = 0 if self.names is None else self.names(self.names.evidence(self.image_encoder, encoded))
        # Half-precision logits would tie scores that differ.
        with torch.autocast(tokens.device.type, enabled=False):
            if labels is not None and isinstance(self.head, RivalHead):
                return self.head.loss(descriptor, labels), encoded
            if self.name_match is not None:
                named = self.name_match(descriptor)
            return self.head(encoded, descriptor, nodes) + named, encoded

    @property
    def image_encoder(self) -> ImageEncoder:
        assert isinstance(self.encoder, ImageEncoder)
        return self.encoder

    @property
    def views(self) -> int:
        """How many times a training step holds each row, one batch after the other."""
        return self.head.views if isinstance(self.head, RivalHead) else 1

    def tokens(self, inputs: Tensor) -> Tensor:
        return inputs if inputs.dtype == torch.half else self.encoder.lower(inputs)

    def describe(self, inputs: Tensor) -> Tensor:
        """The trained encoder's class token and mean patch."""
        label_tokens = self.label_tokens() if self.settings.has_tokens else None
        return self.encoder.upper(self.encoder.lower(inputs), label_tokens).descriptor

    def training_bytes(self, rows: int) -> int:
        """The least memory for a float32 step on this many rows: weights, AdamW's state and activations."""
        kept: dict[int, int] = {}

        def note(saved: Tensor) -> Tensor:
            if saved.grad_fn is not None and saved.untyped_storage().data_ptr() not in own:
                kept[saved.data_ptr()] = saved.numel()
            return saved.detach()

        own = {weight.data_ptr() for weight in self.parameters()}
        with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(note, lambda saved: saved):
            self.read(self.encoder.blank(), RowNoise(0, 0, [0]))
        weights = sum(weight.numel() * (4 if weight.requires_grad else 1) for weight in self.parameters())
        return 4 * (weights + rows * sum(kept.values()))

    def scores(self, logits: Tensor, coherent: bool = True) -> NDArray[np.float32]:
        """A probability for every class. A parent is raised to its highest child, so no leaf changes."""
        scores = np.zeros((len(logits), len(self.hierarchy)), dtype=np.float32)
        scores[:, self.outputs.classes] = probabilities(logits.cpu(), self.single).numpy()
        return self.hierarchy.propagate_max(scores) if coherent or self.settings.flat else scores


def _make_encoder(backbone: nn.Module, spec: BackboneSpec | TextSpec, settings: Settings) -> Encoder:
    if isinstance(spec, TextSpec):
        return TextEncoder(backbone, spec, settings.trained_blocks, settings.text_length)
    encoder = make_image_encoder(backbone, spec, settings.trained_blocks)
    if isinstance(encoder, TokenEncoder) and settings.preset == "full":
        encoder.guest_blocks = GUEST_BLOCKS
    return encoder


def probabilities(logits: Tensor, single: list[list[int]]) -> Tensor:
    """A softmax over each single-label level, and a sigmoid elsewhere."""
    logits = logits.double()  # in float32, the last digit would depend on a row's place in the batch
    result = logits.sigmoid()
    for level in single:
        member = torch.from_numpy(np.isin(np.arange(logits.shape[1]), level))  # ONNX takes masks best
        result = torch.where(member, torch.where(member, logits, -torch.inf).softmax(dim=1), result)
    return result
