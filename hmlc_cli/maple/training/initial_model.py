"""Starting from a trained model, whose classes need not be the same."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray

from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import match_classes
from hmlc_cli.maple.network.memory import Memory
from hmlc_cli.maple.network.model import Maple
from hmlc_cli.maple.network.outputs import Outputs
from hmlc_cli.maple.pretrained.text_tower import captions, embed_captions
from hmlc_cli.maple.storage import Description, restore_model, store_model

# The weights that have a part for each output, or for each label token, and along which axis.
OUTPUT_AXES = {
    **dict.fromkeys(("head.bias", "head.linear.weight", "head.linear.bias", "head.planes"), 0),
    **dict.fromkeys(("names.texts", "names.offsets", "name_match.names", "memory.shares"), 0),
    **dict.fromkeys(("head.on_descriptor", "head.on_patches", "memory.logits"), 1),
}
TOKEN_AXES = dict.fromkeys(("head.on_nodes", "label_tokens.free", "label_tokens.sentences"), 0)
RECOMPUTED = ("head.exclusive",)


@dataclass(frozen=True)
class InitialModel:
    """A model file, in a form that can be sent to the training processes."""

    name: str
    digest: str
    content: bytes
    about: Description
    sources: NDArray[np.intp]  # for each class of the new hierarchy, its place in the model's, or -1

    @classmethod
    def of(cls, file: ModelFile, hierarchy: Hierarchy) -> InitialModel:
        about, digest = Description.of(file), str(file.root_attrs.get("digest"))
        sources = match_classes(about.hierarchy, hierarchy, file.name, "the data").columns
        return cls(file.name, digest, file.to_bytes(), about, sources)

    def restore(self) -> Maple:
        with ModelFile.from_bytes(self.content, self.name) as file:
            return restore_model(file)

    def had_softmax(self, outputs: Outputs, level: list[int]) -> bool:
        """Whether a level of the new model holds classes that shared a softmax in this one."""
        theirs = Outputs.of(self.about.hierarchy, self.about.settings.flat).classes
        exclusive = [theirs[position] for each in self.about.single for position in each]
        return bool(np.isin(self.sources[outputs.classes][level], exclusive).any())

    @torch.no_grad()
    def copy_into(self, model: Maple, with_memory: bool = False) -> None:
        """Give a new model these weights. A new class keeps its own start."""
        trained = self.restore()
        if with_memory and (memory := trained.memory) is not None:
            model.memory = Memory(memory.keys.shape, len(model.outputs.classes), len(memory.neighbours))
        outputs = self._shared(model.outputs.classes, trained.outputs.classes)
        tokens = self._shared(model.token_classes.tolist(), trained.token_classes.tolist())
        weights = trained.state_dict()
        for name, value in model.state_dict().items():
            if (axis := (OUTPUT_AXES | TOKEN_AXES).get(name)) is not None:
                ours, theirs = tokens if name in TOKEN_AXES else outputs
                value.movedim(axis, 0)[ours] = weights[name].movedim(axis, 0)[theirs]
            elif name not in RECOMPUTED:
                value.copy_(weights[name])

    def _shared(self, ours: list[int], theirs: list[int]) -> tuple[NDArray, NDArray]:
        """The positions of the same classes in some of the new model's, and in some of this one's."""
        found = np.isin(self.sources[ours], theirs)
        return np.flatnonzero(found), np.searchsorted(theirs, self.sources[ours][found])


def extend_model(file: ModelFile, hierarchy: Hierarchy) -> ModelFile:
    """The model over a `hierarchy` that also holds new classes, which it knows by their names alone."""
    initial = InitialModel.of(file, hierarchy)
    about, settings = initial.about, initial.about.settings
    outputs, groups = Outputs.of(hierarchy, settings.flat), captions(hierarchy, settings.prompt)
    new = [at for at in outputs.classes if initial.sources[at] < 0]
    texts = torch.zeros(len(hierarchy), about.sentence_width)
    texts[new] = torch.from_numpy(embed_captions([groups[at] for at in new], settings.backbone))
    # A level keeps its softmax, and the new classes in it join that.
    single = [level for level in outputs.levels if initial.had_softmax(outputs, level)]
    torch.manual_seed(0)
    model = replace(about, hierarchy=hierarchy, single=single).build(texts)
    initial.copy_into(model, with_memory=True)
    return store_model(model, about.bands)
