"""Classes that a model has never seen, added to it by their names."""

from __future__ import annotations

from dataclasses import replace

import torch

from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.maple.network.outputs import Outputs
from hmlc_cli.maple.pretrained.text_tower import captions, embed_captions
from hmlc_cli.maple.storage import store_model
from hmlc_cli.maple.training.initial_model import InitialModel


def extend_model(file: ModelFile, hierarchy: Hierarchy) -> ModelFile:
    """The model over `hierarchy`, which holds all its classes and more."""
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
