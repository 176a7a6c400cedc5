"""A trained MAPLE model in a model file: arrays and JSON, with no pickle and nothing to download."""

import hashlib
import json
from dataclasses import asdict

import torch

from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.images.bands import read_bands, stored_bands
from hmlc_cli.maple.network.memory import Memory
from hmlc_cli.maple.network.model import Maple
from hmlc_cli.maple.pretrained.backbone import BackboneSpec
from hmlc_cli.maple.pretrained.hub import loading
from hmlc_cli.maple.pretrained.text import TextSpec
from hmlc_cli.maple.settings import Settings


def store_model(model: Maple) -> ModelFile:
    file = ModelFile.create("maple", model.hierarchy)
    file.put("settings", json.dumps(asdict(model.settings)))
    file.put("backbone", json.dumps(asdict(model.encoder.spec)))
    file.put("single_label_levels", json.dumps(model.single))
    file.put("preprocessing", None, {"bands": stored_bands(model.bands)})
    digest = hashlib.sha256()  # of the weights; `Trained.seal` adds what they were learned from
    for name, value in model.state_dict().items():
        array = value.cpu().contiguous().numpy()
        file.put(f"weights/{name}", array)
        digest.update(array)
    file.root_attrs["digest"] = digest.hexdigest()[:16]
    return file


def restore_model(file: ModelFile) -> Maple:
    """The model on the CPU, ready to predict."""
    settings, hierarchy = Settings.stored_in(file), file.hierarchy()
    with loading(file.name, "it is damaged, or from a newer hmlc"):
        described = json.loads(file.read_strings("backbone")[0])
        single = json.loads(file.read_strings("single_label_levels")[0])
        spec = (TextSpec if settings.input == "text" else BackboneSpec)(**described)
        weights = {name: torch.as_tensor(file.read(f"weights/{name}")) for name in file.children("weights")}
        named = weights.get("label_tokens.sentences", weights.get("names.texts"))
        sentences = None if named is None else torch.zeros(len(hierarchy), named.shape[1])
        bands = read_bands(file.attrs("preprocessing").get("bands"))
        model = Maple(spec.build(), spec, settings, hierarchy, sentences, single, bands)
        if "memory.keys" in weights:
            neighbours = len(weights["memory.neighbours"])
            model.memory = Memory(weights["memory.keys"].shape, len(model.outputs.classes), neighbours)
        model.load_state_dict(weights)
    return model.eval()
