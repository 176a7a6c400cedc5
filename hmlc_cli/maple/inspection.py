"""Looking inside a model of images: its class embeddings, where it attends, and what its scores rest on."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.errors import HmlcError, UsageError
from hmlc_cli.images.source import ImageSource
from hmlc_cli.maple.inputs import load_pixels
from hmlc_cli.maple.launch.devices import visible_devices
from hmlc_cli.maple.network.image_encoders import TokenEncoder
from hmlc_cli.maple.network.model import Maple
from hmlc_cli.maple.storage import restore_model
from hmlc_cli.progress import tracked

Array = NDArray[np.float32]


def with_tokens(file: ModelFile, images: ImageSource) -> tuple[Maple, ImageSource]:
    """The model, provided that it has label tokens to look at, and the images as it reads them."""
    model = restore_model(file)
    source = model.reading(images)
    if len(model.token_classes) < len(model.hierarchy):
        raise HmlcError(
            f"not every class of {file.name} has a label token; "
            "train MAPLE without --flat or --rival, and with --token-levels all"
        )
    return model, source


@torch.no_grad()
def class_embeddings(model: Maple, source: ImageSource, rows: Sequence[int]) -> Array:
    """4 x classes x width: the label tokens, then as they leave the transformer, the graph and the gate.

    The last three depend on the image, and are means over `rows`.
    """
    tokens = model.label_tokens()
    sums = torch.zeros(3, *tokens.shape)

    def refined(inputs: tuple[Tensor, ...], output: Tensor) -> None:
        sums[:2] += torch.cat([inputs[0], output])

    _watch(model, source, rows, {model.refiner: refined, model.gate: lambda _, output: sums[2:].add_(output)})
    return torch.cat([tokens[None], sums / len(rows)]).numpy()


@torch.no_grad()
def token_attention(model: Maple, source: ImageSource, rows: Sequence[int]) -> tuple[Array, Array]:
    """Scores (rows x classes), and each label token's attention (rows x classes x patch rows x columns).

    Attention is the mean over the heads of the last block. Only the patches' share of it is kept.
    """
    if not isinstance(model.encoder, TokenEncoder):
        raise HmlcError("label tokens attend inside a plain ViT only; for this backbone, give --maps head")
    vit, count = model.encoder.vit, model.encoder.lower_shape[0]
    attention: Any = vit.blocks[-1].attn
    maps: list[Tensor] = []

    def keep(_: Any, weights: Tensor) -> None:
        maps.append(weights[0, :, count:, vit.num_prefix_tokens : count].mean(dim=0))

    fused, attention.fused_attn = attention.fused_attn, False  # the fused kernel never forms the weights
    try:
        scores = _watch(model, source, rows, {attention.attn_drop: keep})
    finally:
        attention.fused_attn = fused
    return scores, torch.stack(maps).unflatten(2, model.encoder.grid).numpy()


@torch.no_grad()
def head_attention(model: Maple, source: ImageSource, rows: Sequence[int]) -> tuple[Array, Array]:
    """The same for the weights with which an attentive head pools each class's evidence over the patches."""
    maps: list[Tensor] = []

    def keep(inputs: tuple[Any, ...], _: Tensor) -> None:
        # With each patch as an image of its own, the logits differ only by that patch's evidence.
        encoded, *others = inputs
        alone = model.head.forward(encoded._replace(patches=encoded.patches.transpose(0, 1)), *others)
        maps.append(alone.softmax(dim=0).T)

    scores = _watch(model, source, rows, {model.head: keep})
    return scores, torch.stack(maps).unflatten(2, model.encoder.grid).numpy()


@torch.no_grad()
def falls_when_covered(file: ModelFile, images: ImageSource, row: int, grid: int, device: str) -> Array:
    """Grid x grid x classes: each coherent score, less that with one region in the image's median colour."""
    device = visible_devices(device)[0]
    model = restore_model(file).to(device)
    source, side = model.reading(images), model.settings.image_size
    if grid > side:
        raise UsageError(f"--grid {grid} is finer than the {side} x {side} pixels that {file.name} sees")
    pixels = load_pixels(source, row, side)
    colour, cuts = pixels.flatten(1).median(dim=1).values[:, None, None], np.arange(grid + 1) * side // grid
    whole, falls = model.scores(model(pixels[None].to(device))), []
    for y in tracked("covering regions", range(grid)):
        covered = pixels.repeat(grid, 1, 1, 1)
        for x in range(grid):
            covered[x, :, cuts[y] : cuts[y + 1], cuts[x] : cuts[x + 1]] = colour
        falls.append(whole - model.scores(model(covered.to(device))))
    return np.stack(falls)


def _watch(
    model: Maple, source: ImageSource, rows: Sequence[int], watchers: dict[nn.Module, Callable]
) -> Array:
    """The rows' scores, while each watcher receives its module's inputs and output for each row."""
    with ExitStack() as hooks:
        for module in watchers:
            hooks.enter_context(module.register_forward_hook(lambda at, *seen: watchers[at](*seen)))
        images = (load_pixels(source, row, model.settings.image_size) for row in tracked("looking", rows))
        return model.scores(torch.cat([model(pixels[None]) for pixels in images]))
