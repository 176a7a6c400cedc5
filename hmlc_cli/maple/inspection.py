"""Looking inside a trained model: its class embeddings at each stage, and where its label tokens attend."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.errors import HmlcError
from hmlc_cli.images.source import ImageSource
from hmlc_cli.maple import occlusion
from hmlc_cli.maple.inference import source_for
from hmlc_cli.maple.inputs.pixels import load_pixels
from hmlc_cli.maple.launch.devices import visible_devices
from hmlc_cli.maple.network.image_encoders import TokenEncoder
from hmlc_cli.maple.network.model import Maple
from hmlc_cli.maple.storage import restore_model
from hmlc_cli.progress import Progress, silent


def with_tokens(file: ModelFile, images: ImageSource) -> tuple[Maple, ImageSource]:
    """The model, and the images as it reads them."""
    return restore_with_tokens(file), source_for(file, images)


def falls_when_covered(file: ModelFile, images: ImageSource, row: int, grid: int, device: str) -> NDArray:
    return occlusion.falls_when_covered(file, images, row, grid, visible_devices(device)[0])


def restore_with_tokens(file: ModelFile) -> Maple:
    """The model, provided that it has label tokens to look at."""
    model = restore_model(file)
    if model.settings.rival:
        raise HmlcError(f"{file.name} is a {model.settings.rival} model, which has no label tokens")
    if model.settings.flat:
        raise HmlcError(f"{file.name} is a flat model, which has no label tokens; train one without --flat")
    if len(model.token_classes) < len(model.hierarchy):
        raise HmlcError(f"only some classes of {file.name} have label tokens; train with --token-levels all")
    return model


@torch.no_grad()
def class_embeddings(
    model: Maple, source: ImageSource, rows: Sequence[int], progress: Progress = silent
) -> NDArray[np.float32]:
    """4 x classes x width: the label tokens, then as they leave the transformer, the graph and the gate.

    The last three depend on the image, and are means over `rows`.
    """
    tokens = model.label_tokens()
    sums = torch.zeros(3, *tokens.shape)

    def add(stage: int, nodes: Tensor) -> None:
        sums[stage] += nodes.sum(dim=0)

    def refined(inputs: tuple[Tensor, ...], output: Tensor) -> None:
        add(0, inputs[0])
        add(1, output)

    watchers = {model.refiner: refined, model.gate: lambda _, output: add(2, output)}
    for done, _ in enumerate(_watched(model, source, rows, watchers), 1):
        progress(done, len(rows))
    return torch.cat([tokens[None], sums / len(rows)]).numpy()


@torch.no_grad()
def token_attention(
    model: Maple, source: ImageSource, rows: Sequence[int]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Scores (rows x classes), and each label token's attention (rows x classes x patch rows x columns).

    Attention is the mean over the heads of the last block. Only the patches' share of it is kept.
    """
    if not isinstance(model.encoder, TokenEncoder):
        raise HmlcError("label tokens attend inside a plain ViT only; for this backbone, give --maps head")
    vit, count = model.encoder.vit, model.encoder.token_count
    attention: Any = vit.blocks[-1].attn
    maps: list[Tensor] = []

    def keep(_: Any, weights: Tensor) -> None:
        maps.append(weights[0, :, count:, vit.num_prefix_tokens : count].mean(dim=0))

    fused, attention.fused_attn = attention.fused_attn, False  # the fused kernel never forms the weights
    try:
        logits = torch.cat(list(_watched(model, source, rows, {attention.attn_drop: keep})))
    finally:
        attention.fused_attn = fused
    return model.scores(logits), torch.stack(maps).unflatten(2, model.encoder.grid).numpy()


@torch.no_grad()
def head_attention(
    model: Maple, source: ImageSource, rows: Sequence[int]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The same for the weights with which an attentive head pools each class's evidence over the patches."""
    maps: list[Tensor] = []

    def keep(inputs: tuple[Any, ...], _: Tensor) -> None:
        # With each patch as an image of its own, the logits differ only by that patch's evidence.
        encoded, *others = inputs
        alone = model.head.forward(encoded._replace(patches=encoded.patches.transpose(0, 1)), *others)
        maps.append(alone.softmax(dim=0).T)

    logits = torch.cat(list(_watched(model, source, rows, {model.head: keep})))
    grid = model.image_encoder.grid
    return model.scores(logits), torch.stack(maps).unflatten(2, grid).numpy()


def _watched(
    model: Maple, source: ImageSource, rows: Sequence[int], watchers: dict[nn.Module, Callable[..., None]]
) -> Iterator[Tensor]:
    """Each row's logits, while each watcher receives its module's inputs and output."""
    with ExitStack() as hooks:
        for module in watchers:
            hooks.enter_context(module.register_forward_hook(lambda at, *seen: watchers[at](*seen)))
        for row in rows:
            yield model(load_pixels(source, row, model.settings.image_size)[None])
