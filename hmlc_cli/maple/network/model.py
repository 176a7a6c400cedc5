"""MAPLE, and its flat baseline, from pixels or token numbers to scores."""

import logging
import math
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.images.bands import Bands, same_bands
from hmlc_cli.images.source import ImageSource
from hmlc_cli.maple.network.encoder import Encoded, Encoder, TextEncoder
from hmlc_cli.maple.network.fusion import Gate, GraphRefiner, LabelTokens
from hmlc_cli.maple.network.heads import ClassHead, PooledHead
from hmlc_cli.maple.network.image_encoders import TokenEncoder, image_encoder
from hmlc_cli.maple.network.memory import Memory
from hmlc_cli.maple.network.names import NameMatch, Names
from hmlc_cli.maple.network.outputs import Outputs, owners_among, upper_classes
from hmlc_cli.maple.network.randomness import RowNoise
from hmlc_cli.maple.network.rivals import RIVALS, Labels, RivalHead
from hmlc_cli.maple.pretrained.backbone import BackboneSpec
from hmlc_cli.maple.pretrained.text import TextSpec
from hmlc_cli.maple.settings import Settings

log = logging.getLogger(__name__)

GUEST_BLOCKS = 2  # label tokens pass through these under the full preset, as they do under the fast one


class Maple(nn.Module):
    """Label tokens read the input, are refined over the hierarchy, fused with its descriptor, and read out.

    `sentences` are the classes' embedded names (None for random tokens), and `single` the levels of `Outputs`
    that take a softmax. With `settings.flat` there are only the encoder and a head over the leaves.
    """

    def __init__(
        self,
        backbone: nn.Module,
        spec: BackboneSpec | TextSpec,
        settings: Settings,
        hierarchy: Hierarchy,
        sentences: Tensor | None,
        single: list[list[int]],
        bands: Bands | None = None,
    ) -> None:
        super().__init__()
        self.settings, self.hierarchy, self.single, self.bands = settings, hierarchy, single, bands
        self.sentence_width = 0 if sentences is None else sentences.shape[1]
        self.outputs = Outputs.of(hierarchy, settings.leaves_only)
        self.encoder: Encoder
        if isinstance(spec, TextSpec):
            self.encoder = TextEncoder(backbone, spec, settings.trained_blocks, settings.text_length)
        else:
            self.encoder = image_encoder(backbone, spec, settings.trained_blocks)
        if isinstance(self.encoder, TokenEncoder) and settings.preset == "full":
            self.encoder.guest_blocks = GUEST_BLOCKS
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
                named = None if sentences is None else sentences[upper]
                self.label_tokens = LabelTokens(len(upper), width, named)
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
            self.names = Names(sentences, hierarchy, self.outputs.classes, regional=whole)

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
        tokens, has_tokens, kept = self.tokens(inputs), self.settings.has_tokens, None
        if noise and self.settings.patch_share < 1 and isinstance(self.encoder, TokenEncoder):
            # Reading a random share of each image's patches is both cheaper and an augmentation.
            order = noise.uniform([math.prod(self.encoder.grid)], tokens.device).argsort(dim=1)
            kept = order[:, : max(1, round(self.settings.patch_share * order.shape[1]))]
        encoded = self.encoder.upper(tokens, self.label_tokens() if has_tokens else None, kept)
        descriptor = self.head.describe(encoded)
        if noise and self.views > 1 and kept is None and not self.settings.augment:
            # Nothing else tells the views apart.
            descriptor = noise.dropout(descriptor, self.settings.dropout)
        nodes = (
            self.gate(self.refiner(encoded.label_tokens, noise), descriptor).float() if has_tokens else None
        )
        named = 0 if self.names is None else self.names(self.names.evidence(self.encoder.vit, encoded))
        # Half-precision logits would tie scores that differ.
        with torch.autocast(tokens.device.type, enabled=False):
            if labels is not None and isinstance(self.head, RivalHead):
                return self.head.loss(descriptor, labels), encoded
            if self.name_match is not None:
                named = self.name_match(descriptor)
            return self.head(encoded, descriptor, nodes) + named, encoded

    @property
    def views(self) -> int:
        """How many times a training step holds each row, one batch after the other."""
        return self.head.views if isinstance(self.head, RivalHead) else 1

    def tokens(self, inputs: Tensor) -> Tensor:
        return inputs if inputs.dtype == torch.half else self.encoder.lower(inputs)

    def describe(self, inputs: Tensor) -> Tensor:
        """The trained encoder's class token and mean patch."""
        return self.read(inputs)[1].descriptor

    def reading(self, images: ImageSource) -> ImageSource:
        """The images, read as the training images were unless the data file chooses its own bands."""
        if self.settings.input == "text":
            raise HmlcError("this model reads text; give one that was trained on images")
        if images.bands and self.bands and not same_bands(images.bands, self.bands):
            log.warning(
                "the data file uses bands %s, but the model was trained on %s", images.bands, self.bands
            )
        white, statistics = self.settings.white_level, self.encoder.spec.statistics
        return replace(images, bands=images.bands or self.bands, white_level=white, statistics=statistics)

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
        return self.hierarchy.propagate_max(scores) if coherent or self.settings.leaves_only else scores


def probabilities(logits: Tensor, single: list[list[int]]) -> Tensor:
    """A softmax over each single-label level, and a sigmoid elsewhere."""
    logits = logits.double()  # in float32, the last digit would depend on a row's place in the batch
    result = logits.sigmoid()
    for level in single:
        member = torch.from_numpy(np.isin(np.arange(logits.shape[1]), level))  # ONNX takes masks best
        result = torch.where(member, torch.where(member, logits, -torch.inf).softmax(dim=1), result)
    return result
