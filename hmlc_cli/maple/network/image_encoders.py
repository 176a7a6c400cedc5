"""The multi-token encoder (section 2.3): a backbone that label tokens join above its frozen blocks."""

from __future__ import annotations

import math
from abc import abstractmethod
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d

from hmlc_cli.maple.network.encoder import Encoded, Encoder, attend
from hmlc_cli.maple.network.layers import freeze_and_cut
from hmlc_cli.maple.pretrained.backbone import BackboneSpec

FARTHEST = 10  # standard deviations that a measurement counts for: a ship on radar lies far beyond


def image_encoder(network: nn.Module, spec: BackboneSpec, trained_blocks: int | None = None) -> ImageEncoder:
    """The backbone with all but its last `trained_blocks` frozen."""
    encoder = (TokenEncoder if spec.plain_vit else MapEncoder)(network, spec, trained_blocks)
    if spec.measured:
        encoder.spectra = Spectra(spec.channels, encoder.grid[0], encoder.width)
    return encoder


class ImageEncoder(Encoder):
    """Its `lower` normalises the pixels, and takes them through the frozen blocks."""

    spec: BackboneSpec
    mean: Tensor
    std: Tensor
    grid: tuple[int, ...]  # the rows and columns of patches
    lower_shape: tuple[int, ...]  # of what the frozen blocks make of one image

    def __init__(self, spec: BackboneSpec) -> None:
        super().__init__()
        self.spec = spec
        white = 1.0 if spec.measured else 255.0
        self.register_buffer("mean", white * torch.tensor(spec.mean).view(-1, 1, 1), persistent=False)
        self.register_buffer("std", white * torch.tensor(spec.std).view(-1, 1, 1), persistent=False)
        self.spectra: Spectra | None = None

    def lower(self, pixels: Tensor) -> Tensor:
        """What `upper` takes, from rows x bands x side x side bytes or measurements."""
        images = (pixels - self.mean) / self.std
        if self.spectra is None:
            values = self._lower(images)
        else:
            images = images.nan_to_num().clamp(-FARTHEST, FARTHEST)
            parts = self._lower(images), self.spectra.measure(images)
            values = torch.cat([part.float().flatten(1) for part in parts], dim=1)
        if not self.frozen_blocks:
            return values.float()
        # Rounded whether or not they are cached, so that a cache changes no result.
        most = torch.finfo(torch.half).max
        return values.float().clamp(-most, most).half().contiguous()

    def upper(self, tokens: Tensor, labels: Tensor | None = None, kept: Tensor | None = None) -> Encoded:
        if self.spectra is None:
            return self._upper(tokens.float(), labels, kept)
        tokens, spectra = tokens.float().tensor_split([math.prod(self.lower_shape)], dim=1)
        encoded = self._upper(tokens.unflatten(1, self.lower_shape), labels, kept)
        spectra = spectra.unflatten(1, (-1, self.spectra.count))
        spectra = spectra if kept is None else spectra.take_along_dim(kept[:, :, None], dim=1)
        return encoded._replace(patches=encoded.patches + self.spectra(spectra))

    def blank(self) -> Tensor:
        return self.mean.expand(1, -1, self.spec.image_size, self.spec.image_size)

    @abstractmethod
    def _lower(self, images: Tensor) -> Tensor: ...

    @abstractmethod
    def _upper(self, tokens: Tensor, label_tokens: Tensor | None, kept: Tensor | None) -> Encoded: ...


class TokenEncoder(ImageEncoder):
    """A plain ViT. Label tokens take no position embedding.

    With no frozen block, the patch embedding trains too and label tokens pass through every block, as in
    the paper.
    """

    def __init__(self, vit: Any, spec: BackboneSpec, trained_blocks: int | None = None) -> None:
        super().__init__(spec)
        self.vit = vit
        self.width, self.grid = vit.embed_dim, vit.patch_embed.grid_size
        self.lower_shape = (vit.num_prefix_tokens + vit.patch_embed.num_patches, self.width)
        self.frozen_blocks = 0 if trained_blocks is None else max(0, len(vit.blocks) - trained_blocks)
        if vit.cls_token is not None:
            vit.attn_pool = None
        vit.requires_grad_(not self.frozen_blocks)
        for module in (vit.blocks[self.frozen_blocks :], vit.norm, vit.fc_norm):
            module.requires_grad_(True)
        vit.head.requires_grad_(False)  # CLIP's projection, which only `Names` uses
        self.trained_modules = list(vit.blocks[self.frozen_blocks :])
        self.guest_blocks = len(self.trained_modules)  # the top ones, through which label tokens pass

    def _lower(self, images: Tensor) -> Tensor:
        vit = self.vit
        return vit.blocks[: self.frozen_blocks](vit.norm_pre(vit._pos_embed(vit.patch_embed(images))))

    def _upper(self, tokens: Tensor, label_tokens: Tensor | None, kept: Tensor | None) -> Encoded:
        """Unless they join at the bottom, image tokens do not attend to label tokens.

        A short schedule could not repair what the newcomers would do to the pretrained features.
        """
        if kept is not None:
            prefix, patches = tokens.tensor_split([self.vit.num_prefix_tokens], dim=1)
            tokens = torch.cat([prefix, patches.take_along_dim(kept[:, :, None], dim=1)], dim=1)
        vit, count, mask = self.vit, tokens.shape[1], None
        joining = max(0, len(self.trained_modules) - self.guest_blocks)
        for block in self.trained_modules[:joining]:
            tokens = block(tokens)
        if label_tokens is not None:
            tokens = torch.cat([tokens, label_tokens.expand(tokens.shape[0], -1, -1)], dim=1)
            if self.frozen_blocks or joining:
                mask = torch.ones(tokens.shape[1], tokens.shape[1], dtype=torch.bool, device=tokens.device)
                mask[:count, count:] = False
        for block in self.trained_modules[joining:]:
            tokens = block(tokens) if mask is None else block(tokens, attn_mask=mask)
        tokens = vit.fc_norm(vit.norm(tokens)).float()  # a timm ViT has one or the other
        patches = tokens[:, vit.num_prefix_tokens : count]
        if vit.cls_token is not None:
            summary = tokens[:, 0]
        else:
            summary = patches.amax(dim=1) if vit.attn_pool is None else vit.pool(tokens[:, :count]).float()
        return Encoded(summary, patches, tokens[:, count:])


class MapEncoder(ImageEncoder):
    """Any other timm model, such as a CNN. The cells of its last feature map are the patches."""

    def __init__(self, network: Any, spec: BackboneSpec, trained_blocks: int | None = None) -> None:
        super().__init__(spec)
        self.network = network
        probe = torch.zeros(1, spec.channels, spec.image_size, spec.image_size)
        self.cut = freeze_and_cut(network, probe, trained_blocks)
        self.frozen_blocks, self.lower_shape = len(self.cut.frozen), self.cut.shape
        shape = self.cut.output_shape
        self.channels_last = len(shape) == 3 or shape[1] != network.num_features
        self.prefix = getattr(network, "num_prefix_tokens", 0) if len(shape) == 3 else 0
        self.width = shape[-1] if self.channels_last else shape[1]
        self.grid = (math.isqrt(math.prod(shape) // self.width - self.prefix),) * 2
        self.trained_modules = self.cut.trained

    def _lower(self, images: Tensor) -> Tensor:
        for module in self.cut.frozen:
            images = module(images)
        return images

    def _upper(self, tokens: Tensor, label_tokens: Tensor | None, kept: Tensor | None) -> Encoded:
        for module in self.cut.trained:
            tokens = module(tokens)
        if not self.cut.frozen:
            tokens = self.network.forward_features(tokens)
        tokens = (tokens if self.channels_last else tokens.movedim(1, -1)).flatten(1, -2).float()
        patches = tokens[:, self.prefix :]
        summary = tokens[:, 0] if self.prefix else patches.amax(dim=1)
        return Encoded(summary, patches, attend(label_tokens, patches))


class Spectra(nn.Module):
    """Each band's mean and spread within each patch, as a vector to add to the patch's features.

    A frozen first layer that was made for three colours sums many bands into three, and nothing above it
    can tell them apart again. The projection is random and fixed. It spreads each band over every feature,
    so that the head learns from one band as quickly as from the backbone.
    """

    projection: Tensor

    def __init__(self, bands: int, patches_across: int, width: int) -> None:
        super().__init__()
        self.count, self.across = 2 * bands, patches_across
        directions = torch.randn(self.count, width, generator=torch.Generator().manual_seed(0))
        self.register_buffer("projection", directions / self.count**0.5)

    def measure(self, images: Tensor) -> Tensor:
        """Rows x patches x `count`, from standardised images."""
        side = images.shape[-1] // self.across
        images = images[..., : side * self.across, : side * self.across]
        mean = avg_pool2d(images, side)
        spread = (avg_pool2d(images.square(), side) - mean.square()).clamp(min=1e-4).sqrt()
        return torch.cat([mean, spread], dim=1).flatten(2).transpose(1, 2)

    def forward(self, spectra: Tensor) -> Tensor:
        return (spectra @ self.projection).float()
