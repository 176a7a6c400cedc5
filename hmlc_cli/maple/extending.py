"""Classes that a model has never seen, added to it by their names."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.images.bands import read_bands
from hmlc_cli.maple.network.model import Maple
from hmlc_cli.maple.network.outputs import Outputs
from hmlc_cli.maple.pretrained.backbone import build_network
from hmlc_cli.maple.pretrained.text_tower import captions, embed_captions
from hmlc_cli.maple.storage import model_file, restore_model
from hmlc_cli.maple.training.earlier import inherit


def extend_model(file: ModelFile, hierarchy: Hierarchy, class_names: Sequence[str]) -> ModelFile:
    """The model over `hierarchy`, which holds all its classes and more."""
    earlier = restore_model(file)
    settings, spec = earlier.settings, earlier.encoder.spec
    assert earlier.names is not None
    outputs, known = Outputs.of(hierarchy, settings.flat), set(earlier.output_names)
    new = [at for at in outputs.classes if hierarchy.names[at] not in known]
    groups = captions(hierarchy, class_names, settings.prompt)
    texts = torch.zeros(len(hierarchy), earlier.names.texts.shape[1])
    texts[new] = torch.from_numpy(embed_captions([groups[at] for at in new], settings.backbone))
    # A level keeps its softmax, and the new classes in it join that.
    exclusive = [{earlier.output_names[at] for at in level} for level in earlier.single]
    single = [
        level
        for level in outputs.levels
        if {hierarchy.names[outputs.classes[at]] for at in level} & known in exclusive
    ]
    torch.manual_seed(0)
    model = Maple(build_network(spec), spec, settings, hierarchy, texts, single)
    inherit(model, earlier, with_memory=True)
    bands = read_bands(file.attrs("preprocessing").get("bands"))
    return model_file(model, bands, float(file.root_attrs["threshold"]))
