"""A trained MAPLE model in a model file: arrays and JSON, with no pickle and nothing to download."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict

import torch

from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.errors import HmlcError
from hmlc_cli.images.bands import Bands, stored_bands
from hmlc_cli.maple.network.memory import Memory
from hmlc_cli.maple.network.model import Maple
from hmlc_cli.maple.pretrained.backbone import BackboneSpec, build_network
from hmlc_cli.maple.settings import Settings
from hmlc_cli.maple.training.job import Job

KIND = "maple"


def store_model(model: Maple, job: Job, threshold: float) -> ModelFile:
    """The model with its settings, preprocessing, hierarchy and threshold."""
    return model_file(model, job.source.bands, threshold)


def model_file(model: Maple, bands: Bands | None, threshold: float) -> ModelFile:
    file = ModelFile.create(KIND, model.hierarchy, threshold)
    file.put("settings", json.dumps(asdict(model.settings)))
    file.put("backbone", json.dumps(model.encoder.spec.stored()))
    file.put("single_label_levels", json.dumps(model.single))
    file.put("preprocessing", None, {"bands": stored_bands(bands)})
    digest = hashlib.sha256()
    for name, value in model.state_dict().items():
        array = value.cpu().contiguous().numpy()
        file.put(f"weights/{name}", array)
        digest.update(array)
    file.root_attrs["digest"] = digest.hexdigest()[:16]
    return file


def restore_model(file: ModelFile) -> Maple:
    """The model on the CPU, ready to predict."""
    if not file.has("backbone"):
        raise HmlcError(f"{file.name} is a model of kind {file.kind!r}; give one from `hmlc train-maple`")
    try:
        settings, spec, single = (
            json.loads(file.read_strings(path)[0]) for path in ("settings", "backbone", "single_label_levels")
        )
        weights = {name: torch.as_tensor(file.read(f"weights/{name}")) for name in file.children("weights")}
        spec = BackboneSpec(**spec)
        hierarchy, sentences = file.hierarchy(), weights.get("label_tokens.sentences")
        if sentences is None and "names.texts" in weights:
            sentences = torch.zeros(len(hierarchy), weights["names.texts"].shape[1])
        model = Maple(build_network(spec), spec, Settings(**settings), hierarchy, sentences, single)
        if "memory.keys" in weights:
            model.memory = Memory(
                weights["memory.keys"].shape, len(model.outputs.classes), len(weights["memory.neighbours"])
            )
        model.load_state_dict(weights)
    except HmlcError:
        raise
    except (ValueError, TypeError, KeyError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise HmlcError(
            f"{file.name} is damaged, or from a newer hmlc ({cause}); copy it again or upgrade"
        ) from error
    return model.eval()
