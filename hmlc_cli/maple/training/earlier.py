"""Starting from an earlier model, whose classes need not be the same."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray

from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.images.bands import read_bands
from hmlc_cli.images.source import ImageSource
from hmlc_cli.maple.network.memory import Memory
from hmlc_cli.maple.pretrained.backbone import BackboneSpec

if TYPE_CHECKING:
    from hmlc_cli.maple.network.model import Maple

# The weights that have a part for each output, and along which axis.
CLASS_AXES = {
    "head.bias": 0,
    "head.on_descriptor": 1,
    "head.on_nodes": 0,
    "head.on_patches": 1,
    "head.linear.weight": 0,
    "head.linear.bias": 0,
    "head.planes": 0,
    "label_tokens.free": 0,
    "label_tokens.sentences": 0,
    "names.texts": 0,
    "names.offsets": 0,
    "memory.logits": 1,
    "memory.shares": 0,
}
RECOMPUTED = ("head.exclusive",)


@dataclass(frozen=True)
class Earlier:
    """A model file, in a form that can be sent to the training processes."""

    name: str
    digest: str
    content: bytes

    @classmethod
    def of(cls, file: ModelFile) -> Earlier:
        return cls(file.name, str(file.root_attrs.get("digest")), file.to_bytes())

    def open(self) -> ModelFile:
        return ModelFile.from_bytes(self.content, self.name)

    @cached_property
    def spec(self) -> BackboneSpec:
        with self.open() as file:
            return BackboneSpec(**json.loads(file.read_strings("backbone")[0]))

    def sentences(self, hierarchy: Hierarchy) -> NDArray[np.float32] | None:
        """Its label tokens' embeddings of these classes, if it has them all."""
        with self.open() as file:
            known, path = file.hierarchy().index, "weights/label_tokens.sentences"
            if file.has(path) and known.keys() >= set(hierarchy.names):
                return file.read(path)[[known[name] for name in hierarchy.names]]
        return None

    def reading(self, source: ImageSource) -> ImageSource:
        """The images, read as this model reads them."""
        with self.open() as file:
            bands = source.bands or read_bands(file.attrs("preprocessing").get("bands"))
        return replace(source, bands=bands, statistics=self.spec.statistics)


@torch.no_grad()
def inherit(model: Maple, earlier: Maple, with_memory: bool = False) -> None:
    """Copy the earlier model's weights. Classes are matched by name, and a new one keeps its own start."""
    theirs = {name: position for position, name in enumerate(earlier.output_names)}
    pairs = [(position, theirs[name]) for position, name in enumerate(model.output_names) if name in theirs]
    to, source = torch.tensor(pairs, dtype=torch.long).view(-1, 2).T
    if with_memory and earlier.memory is not None:
        model.memory = Memory(
            earlier.memory.keys.shape, len(model.output_names), len(earlier.memory.neighbours)
        )
    weights = earlier.state_dict()
    for name, value in model.state_dict().items():
        if name in CLASS_AXES:
            axis = CLASS_AXES[name]
            value.movedim(axis, 0)[to] = weights[name].movedim(axis, 0)[source].to(value.device)
        elif name not in RECOMPUTED:
            value.copy_(weights[name])
