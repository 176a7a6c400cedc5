"""The multi-token encoder (section 2.3): a backbone that label tokens join above its frozen blocks."""

from __future__ import annotations

import hashlib
import math
from abc import abstractmethod
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, pad

from hmlc_cli.maple.network.encoder import Encoded, Encoder, attend
from hmlc_cli.maple.network.layers import freeze_and_cut
from hmlc_cli.maple.network.randomness import RowNoise
from hmlc_cli.maple.pretrained.backbone import BackboneSpec

FARTHEST = 10  # standard deviations that a measurement counts for: a ship on radar lies far beyond


def make_image_encoder(
    network: nn.Module, spec: BackboneSpec, trained_blocks: int | None = None
) -> ImageEncoder:
    """The backbone with all but its last `trained_blocks` frozen."""
    encoder = (TokenEncoder if spec.plain_vit else MapEncoder)(network, spec, trained_blocks)
    if spec.measured:
        encoder.spectra = Spectra(spec.channels, encoder.grid[0], encoder.width)
        encoder.cached_values += math.prod(encoder.grid) * encoder.spectra.count
    return encoder


class ImageEncoder(Encoder):
    """Its `lower` normalises the pixels, and takes them through the frozen blocks."""

    spec: BackboneSpec
    mean: Tensor
    std: Tensor
    grid: tuple[int, ...]  # the rows and columns of patches
    cached_values: int  # in the result of `lower` for one image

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
            values = self._join(self._lower(images).float(), self.spectra.measure(images))
        if not self.frozen_blocks:
            return values.float()
        # Rounded whether or not they are cached, so that a cache changes no result.
        most = torch.finfo(torch.half).max
        return values.float().clamp(-most, most).half().contiguous()

    def upper(self, tokens: Tensor, label_tokens: Tensor | None = None) -> Encoded:
        if self.spectra is None:
            return self._upper(tokens.float(), label_tokens)
        tokens, spectra = self._part(tokens.float(), self.spectra.count)
        encoded = self._upper(tokens, label_tokens)
        return encoded._replace(patches=encoded.patches + self.spectra(spectra))

    def blank(self) -> Tensor:
        return self.mean.expand(1, -1, self.spec.image_size, self.spec.image_size)

    def aligned(self, encoded: Encoded) -> Tensor:
        """Each image in the space of the text tower (see `BackboneSpec.has_text_tower`), not normalised."""
        return encoded.class_token

    @property
    def pools_regions(self) -> bool:
        """Whether `aligned_regions` works."""
        return False

    def aligned_regions(self, encoded: Encoded, count: int, share: float) -> Tensor:
        """The same for `count` x `count` windows of the patches, each with that share of the side."""
        raise NotImplementedError

    def frozen_digest(self) -> str:
        """Identifies the function that `lower` computes."""
        spec = self.spec
        digest = hashlib.sha256(
            repr((spec.architecture, sorted(spec.arguments.items()), spec.mean, spec.std)).encode()
        )
        for name, weight in self._state():
            if not weight.requires_grad:
                digest.update(name.encode())
                digest.update(weight.cpu().contiguous().numpy().data)
        return digest.hexdigest()

    @abstractmethod
    def _lower(self, images: Tensor) -> Tensor: ...

    @abstractmethod
    def _upper(self, tokens: Tensor, label_tokens: Tensor | None) -> Encoded: ...

    @abstractmethod
    def _join(self, values: Tensor, spectra: Tensor) -> Tensor:
        """One tensor to cache, which `_part` takes apart."""

    @abstractmethod
    def _part(self, joined: Tensor, count: int) -> tuple[Tensor, Tensor]: ...

    @abstractmethod
    def _state(self) -> Iterable[tuple[str, Tensor]]: ...


class TokenEncoder(ImageEncoder):
    """A plain ViT. Label tokens take no position embedding.

    With no frozen block, the patch embedding trains too and label tokens pass through every block, as in
    the paper.
    """

    def __init__(self, vit: Any, spec: BackboneSpec, trained_blocks: int | None = None) -> None:
        super().__init__(spec)
        self.vit = vit
        self.width, self.grid = vit.embed_dim, vit.patch_embed.grid_size
        self.token_count: int = vit.num_prefix_tokens + vit.patch_embed.num_patches
        self.cached_values = self.token_count * self.width
        self.frozen_blocks = 0 if trained_blocks is None else max(0, len(vit.blocks) - trained_blocks)
        if vit.cls_token is not None:
            vit.attn_pool = None
        vit.requires_grad_(not self.frozen_blocks)
        for module in (vit.blocks[self.frozen_blocks :], vit.norm, vit.fc_norm):
            module.requires_grad_(True)
        vit.head.requires_grad_(False)  # CLIP's projection, which only `aligned` uses
        self.trained_modules = list(vit.blocks[self.frozen_blocks :])
        self.guest_blocks = len(self.trained_modules)  # the top ones, through which label tokens pass

    def sample_patches(self, tokens: Tensor, share: float, noise: RowNoise) -> Tensor:
        """This is both cheaper and an augmentation."""
        prefix, patches = tokens.float().tensor_split([self.vit.num_prefix_tokens], dim=1)
        order = noise.uniform(patches.shape[1:2], tokens.device).argsort(dim=1)
        kept = order[:, : max(1, round(share * patches.shape[1]))]
        return torch.cat([prefix, patches.take_along_dim(kept.unsqueeze(2), dim=1)], dim=1)

    def aligned(self, encoded: Encoded) -> Tensor:
        return self.vit.head(encoded.class_token).float()

    @property
    def pools_regions(self) -> bool:
        return self.vit.attn_pool is not None

    def aligned_regions(self, encoded: Encoded, count: int, share: float) -> Tensor:
        grid, side = encoded.patches.unflatten(1, self.grid), max(1, round(share * self.grid[0]))
        starts = [round(at * (self.grid[0] - side) / (count - 1)) for at in range(count)]
        windows = [grid[:, top : top + side, left : left + side] for top in starts for left in starts]
        pooled = self.vit.attn_pool(torch.stack(windows, dim=1).flatten(2, 3).flatten(0, 1))
        return self.vit.head(pooled).float().unflatten(0, (-1, count * count))

    def _lower(self, images: Tensor) -> Tensor:
        vit = self.vit
        return vit.blocks[: self.frozen_blocks](vit.norm_pre(vit._pos_embed(vit.patch_embed(images))))

    def _upper(self, tokens: Tensor, label_tokens: Tensor | None) -> Encoded:
        """Unless they join at the bottom, image tokens do not attend to label tokens.

        A short schedule could not repair what the newcomers would do to the pretrained features.
        """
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

    def _join(self, values: Tensor, spectra: Tensor) -> Tensor:
        return torch.cat([values, pad(spectra, (0, 0, self.vit.num_prefix_tokens, 0))], dim=2)

    def _part(self, joined: Tensor, count: int) -> tuple[Tensor, Tensor]:
        return joined[..., :-count], joined[:, self.vit.num_prefix_tokens :, -count:]

    def _state(self) -> Iterable[tuple[str, Tensor]]:
        return self.vit.named_parameters()


class MapEncoder(ImageEncoder):
    """Any other timm model, such as a CNN. The cells of its last feature map are the patches."""

    def __init__(self, network: Any, spec: BackboneSpec, trained_blocks: int | None = None) -> None:
        super().__init__(spec)
        self.network = network
        probe = torch.zeros(1, spec.channels, spec.image_size, spec.image_size)
        self.cut = freeze_and_cut(network, probe, trained_blocks)
        self.frozen_blocks, self.cached_values = len(self.cut.frozen), math.prod(self.cut.shape)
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

    def _upper(self, tokens: Tensor, label_tokens: Tensor | None) -> Encoded:
        for module in self.cut.trained:
            tokens = module(tokens)
        if not self.cut.frozen:
            tokens = self.network.forward_features(tokens)
        tokens = (tokens if self.channels_last else tokens.movedim(1, -1)).flatten(1, -2).float()
        patches = tokens[:, self.prefix :]
        summary = tokens[:, 0] if self.prefix else patches.amax(dim=1)
        return Encoded(summary, patches, attend(label_tokens, patches))

    def _join(self, values: Tensor, spectra: Tensor) -> Tensor:
        return torch.cat([values.flatten(1), spectra.flatten(1)], dim=1)

    def _part(self, joined: Tensor, count: int) -> tuple[Tensor, Tensor]:
        values, spectra = joined.tensor_split([math.prod(self.cut.shape)], dim=1)
        return values.unflatten(1, self.cut.shape), spectra.unflatten(1, (-1, count))

    def _state(self) -> Iterable[tuple[str, Tensor]]:
        return self.network.state_dict(keep_vars=True).items()  # with batch normalisation's statistics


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
