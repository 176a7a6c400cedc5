"""Features from images or text, by a pretrained backbone or a trained model."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.container import Container
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.data.shards import Shard, make_shard
from hmlc_cli.errors import HmlcError, UsageError, counted
from hmlc_cli.images.rows import image_source
from hmlc_cli.learners.contract import Runtime
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.maple import make_runner
from hmlc_cli.learners.stored import Trained
from hmlc_cli.maple.pretrained.text import embed_texts, prefix_of
from hmlc_cli.maple.settings import SMALL_TEXT_BACKBONE, resolve_settings
from hmlc_cli.maple.storage import restore_model

log = logging.getLogger(__name__)

_IMAGE_OPTIONS = ("backbone", "image_size", "white_level")


@dataclass(frozen=True)
class Embedder:
    """What was asked for. None leaves a choice to the defaults."""

    backbone: str | None = None
    text_model: str | None = None
    image_size: int | None = None
    white_level: float | None = None
    model: ModelFile | None = None
    like: dict[str, Any] | None = None  # the attributes of features with which the new ones must compare

    def would_repeat(self, attrs: dict[str, Any]) -> bool:
        """Whether nothing that was asked for differs from how some features were made."""
        if self.model is not None:
            return attrs.get("model") == self.model.root_attrs.get("digest")
        made = attrs | {"backbone": attrs.get("backbone") or attrs.get("text_model")}
        asked = {name: getattr(self, name) for name in (*_IMAGE_OPTIONS, "text_model")}
        agree = all(value in (None, made.get(name)) for name, value in asked.items())
        return agree and self.like is None and bool(made["backbone"] or "model" in attrs)

    def features(self, data: DataFile, rows: NDArray, runtime: Runtime) -> tuple[NDArray, dict[str, Any]]:
        """A line for each of `rows`, and the attributes that say how they were made."""
        runner = make_runner(runtime)
        if self.model is not None:
            network, digest = restore_model(self.model), self.model.root_attrs.get("digest")
            reads_text = network.settings.input == "text"
            source = data.text() if reads_text else image_source(data, runtime.image_root)
            record = Trained(self.model).record_in(data, Inputs.of(data, ())).store(data)
            return runner.features(network, source, rows), {"model": digest} | record
        like = self.like or {}
        text_model = self.text_model or like.get("text_model")
        if text_model is None and (data.has("images") or not data.has("text")):
            chosen = {name: getattr(self, name) or like.get(name) for name in _IMAGE_OPTIONS}
            settings = resolve_settings(None, chosen, has_gpu=False)
            images = image_source(data, runtime.image_root)
            return runner.backbone_features(settings, images, data.split(), rows, self.like)
        if self.image_size or self.white_level or (self.backbone and self.text_model):
            raise UsageError("for text, give only --text-model; --image-size and the like are for images")
        name, texts = self.backbone or text_model or SMALL_TEXT_BACKBONE, data.text()
        prefix = like.get("prefix", "") if name == like.get("text_model") else prefix_of(name)
        wanted = [texts[row] for row in rows]
        features = embed_texts(wanted, name, prefix, runner.devices[0], runner.precision, runner.batch_size)
        return features, {"text_model": name, "prefix": prefix or None}


def default_features(data: DataFile, rows: NDArray, runtime: Runtime) -> NDArray[np.float32]:
    return Embedder().features(data, rows, runtime)[0]


def embed(
    data: DataFile, embedder: Embedder, runtime: Runtime, shard: Shard | None
) -> tuple[Container, dict]:
    """The file with /features, or a shard of it, and their attributes.

    Where `update` has added rows to features that were made in the same way, only those are computed.
    """
    rows = np.arange(data.n_rows)[shard.part(data.n_rows) if shard else slice(None)]
    attrs = data.attrs("features")
    held = np.asarray(data.features()) if embedder.would_repeat(attrs) else None
    completes = held is not None and np.isnan(held).all(axis=1).any()
    if held is not None and completes:
        if "model" in attrs and embedder.model is None:
            raise HmlcError(f"the /features of {data.name} come from a model; give it as --model")
        features = held[rows]
        new = np.isnan(features).all(axis=1)
        log.info("embedding the %s without features", counted(int(new.sum()), "row"))
        features[new], made = replace(embedder, like=attrs).features(data, rows[new], runtime)
        attrs = attrs | made
    else:
        features, attrs = embedder.features(data, rows, runtime)
    if shard is not None:
        return make_shard(data, shard, "features", rows, {"features": features}, attrs), attrs
    # What was made from the old rows' features still holds if those stay.
    (data.put if completes else data.update)("features", features, attrs)
    return data, attrs
