"""A trained MAPLE model in a model file: arrays and JSON, with no pickle and nothing to download."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace

import torch

from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.images.bands import Bands, read_bands, stored_bands
from hmlc_cli.images.source import ImageSource
from hmlc_cli.maple.network.memory import Memory
from hmlc_cli.maple.network.model import Maple
from hmlc_cli.maple.pretrained.backbone import BackboneSpec, build_network
from hmlc_cli.maple.pretrained.text_backbone import TextSpec, build_text_network
from hmlc_cli.maple.settings import Settings


@dataclass(frozen=True)
class Description:
    """All that a model file says, but for the weights."""

    settings: Settings
    spec: BackboneSpec | TextSpec
    hierarchy: Hierarchy
    single: list[list[int]]  # the levels that take a softmax
    bands: Bands | None
    sentence_width: int  # of the embedded names of the classes; 0 if there are none

    @classmethod
    def of(cls, file: ModelFile) -> Description:
        if not file.has("backbone"):
            raise HmlcError(f"{file.name} is a model of kind {file.kind!r}; give one from `hmlc train-maple`")
        with _reading(file):
            paths = ("settings", "backbone", "single_label_levels")
            values, spec, single = (json.loads(file.read_strings(path)[0]) for path in paths)
            settings = Settings(**values)
            spec = (TextSpec if settings.input == "text" else BackboneSpec)(**spec)
        sentences = filter(file.has, ("weights/label_tokens.sentences", "weights/names.texts"))
        width = next((file.shape(path)[1] for path in sentences), 0)
        return cls(
            settings,
            spec,
            file.hierarchy(),
            single,
            read_bands(file.attrs("preprocessing").get("bands")),
            width,
        )

    def build(self, sentences: torch.Tensor | None = None) -> Maple:
        """The network, with weights still to be loaded."""
        spec = self.spec
        if sentences is None and self.sentence_width:
            sentences = torch.zeros(len(self.hierarchy), self.sentence_width)
        backbone = build_text_network(spec) if isinstance(spec, TextSpec) else build_network(spec)
        return Maple(backbone, spec, self.settings, self.hierarchy, sentences, self.single).eval()

    def reading(self, images: ImageSource) -> ImageSource:
        """The images, read as the training images were unless the data file chooses its own bands."""
        if isinstance(self.spec, TextSpec):
            raise HmlcError("this model reads text; give one that was trained on images")
        how = {"white_level": self.settings.white_level, "statistics": self.spec.statistics}
        return replace(images, bands=images.bands or self.bands, **how)  # type: ignore[arg-type]


def store_model(model: Maple, bands: Bands | None) -> ModelFile:
    file = ModelFile.create("maple", model.hierarchy)
    file.put("settings", json.dumps(asdict(model.settings)))
    file.put("backbone", json.dumps(asdict(model.encoder.spec)))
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
    about = Description.of(file)
    with _reading(file):
        weights = {name: torch.as_tensor(file.read(f"weights/{name}")) for name in file.children("weights")}
        model = about.build()
        if "memory.keys" in weights:
            neighbours = len(weights["memory.neighbours"])
            model.memory = Memory(weights["memory.keys"].shape, len(model.outputs.classes), neighbours)
        model.load_state_dict(weights)
    return model


@contextmanager
def _reading(file: ModelFile) -> Iterator[None]:
    try:
        yield
    except HmlcError:
        raise
    except (ValueError, TypeError, KeyError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise HmlcError(
            f"{file.name} is damaged, or from a newer hmlc ({cause}); copy it again or upgrade"
        ) from error
