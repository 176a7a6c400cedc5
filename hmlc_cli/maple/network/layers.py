"""Freeze the lower blocks of any timm model, and find where it can be cut so that they run only once."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import groupby
from typing import Any, NamedTuple

import torch
from timm.models import group_parameters
from torch import Tensor, nn


class Cut(NamedTuple):
    """`frozen` and then `trained`, in turn, are `forward_features`. Without a cut, both are empty."""

    frozen: list[nn.Module]
    trained: list[nn.Module]
    shape: tuple[int, ...]  # of what crosses the cut, for one image
    output_shape: tuple[int, ...]


class _Call(NamedTuple):
    module: nn.Module
    follows: bool  # its only input was the last call's output, unchanged
    shape: tuple[int, ...]  # of that input


def freeze_and_cut(network: Any, probe: Tensor, trained_blocks: int | None) -> Cut:
    """Leave only the last `trained_blocks` trainable, by watching the network take the image `probe`."""
    weights = dict(network.requires_grad_(True).named_parameters())
    with torch.enable_grad():
        output, calls = _watch(network, probe)
        gradients = torch.autograd.grad(output.sum(), [*weights.values()], allow_unused=True)
    # What is left of the classifier gets no gradient, and distributed training would wait for one.
    used = {name for name, gradient in zip(weights, gradients, strict=True) if gradient is not None}
    blocks = [names for block in _blocks(network) if (names := used.intersection(block))]
    trained: set[str] = set()
    remaining = len(blocks) if trained_blocks is None else trained_blocks
    for names in reversed(blocks):
        if remaining > 0:
            trained |= names
        remaining -= any(weights[name].ndim > 1 for name in names)  # a last normalisation is no block
    for name, weight in weights.items():
        weight.requires_grad_(name in trained)
    learns = [any(weight.requires_grad for weight in call.module.parameters()) for call in calls]
    at = [*learns, True].index(True) if all(call.follows for call in calls) else 0
    modules = [call.module for call in calls] if at else []
    crossing = tuple([*(call.shape for call in calls), output.shape][at] if at else probe.shape)[1:]
    return Cut(modules[:at], modules[at:], crossing, tuple(output.shape))


def _blocks(network: Any) -> list[list[str]]:
    """The weights' names, from the bottom up: as timm groups them, or else by their last numbered part."""
    if hasattr(network, "group_matcher"):
        groups = group_parameters(network, network.group_matcher(coarse=False))
        if len(groups) > 1:
            return [names for _, names in sorted(groups.items())]
    names = [name for name, _ in network.named_parameters()]
    return [list(block) for _, block in groupby(names, lambda name: re.findall(r"^.*\.\d+\.|^\w+", name))]


def _watch(network: Any, probe: Tensor) -> tuple[Tensor, list[_Call]]:
    """The features, and the calls of the top-level modules; none unless the last gave the features."""
    calls: list[_Call] = []
    last: list[Any] = [probe, probe._version]

    def is_last(value: object) -> bool:
        return isinstance(value, Tensor) and value is last[0] and value._version == last[1]

    def before(module: nn.Module, inputs: tuple, options: dict[str, Any]) -> None:
        follows = len(inputs) == 1 and not options and is_last(inputs[0])
        calls.append(_Call(module, follows, inputs[0].shape if follows else ()))

    def after(_module: nn.Module, _inputs: tuple, output: object) -> None:
        last[:] = output, getattr(output, "_version", None)

    with ExitStack() as hooks:
        for module in _steps(network):
            hooks.enter_context(module.register_forward_pre_hook(before, with_kwargs=True))
            hooks.enter_context(module.register_forward_hook(after))
        output = network.forward_features(probe)
    return output, calls if is_last(output) else []


def _steps(module: nn.Module) -> Iterator[nn.Module]:
    for child in module.children():
        yield from _steps(child) if type(child) in (nn.Sequential, nn.ModuleList) else [child]
