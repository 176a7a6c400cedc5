"""Load a pretrained image network as a timm model, or rebuild one from its description."""

import json
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
from safetensors.torch import load_file
from timm.layers import Mlp, SwiGLUPacked
from timm.models import adapt_input_conv
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.images.source import BandStatistics
from hmlc_cli.maple.pretrained import convert
from hmlc_cli.maple.pretrained.hub import backbone_folder, loading, timm_architecture, weight_files


@dataclass(frozen=True)
class BackboneSpec:
    """Plain values that rebuild a backbone and prepare its images, with no network."""

    name: str  # as the user gave it
    architecture: str | None  # a timm name, or None where `arguments` say everything
    arguments: dict[str, Any]
    image_size: int
    mean: list[float]
    std: list[float]
    plain_vit: bool = True  # so that label tokens can join its own
    has_text_tower: bool = False
    measured: bool = False  # it takes bands in their own units, and `mean` and `std` are the training images'

    @property
    def channels(self) -> int:
        return self.arguments.get("in_chans", 3)

    @property
    def statistics(self) -> BandStatistics | None:
        return BandStatistics(self.mean, self.std) if self.measured else None

    def build(self) -> nn.Module:
        """The architecture alone, for weights that the caller loads next."""
        arguments: dict[str, Any] = self.arguments | ({"weight_init": "skip"} if self.plain_vit else {})
        if self.architecture:
            arguments["num_classes"] = 0
            return timm.create_model(self.architecture, **arguments).eval()
        arguments.setdefault("num_classes", 0)  # CLIP's projection stands in the classifier's place
        arguments["norm_layer"] = partial(nn.LayerNorm, eps=arguments.pop("norm_eps"))
        arguments["mlp_layer"] = SwiGLUPacked if arguments.pop("swiglu") else Mlp
        return VisionTransformer(**arguments).eval()


def with_bands(
    network: nn.Module, spec: BackboneSpec, statistics: BandStatistics | None
) -> tuple[nn.Module, BackboneSpec]:
    """The network with a first layer for pictures, or with `statistics` for those bands."""
    channels = 3 if statistics is None else len(statistics.mean)
    if spec.channels not in (3, channels):
        raise HmlcError(
            f"backbone {spec.name} takes {counted(spec.channels, 'band')}, but the images give {channels}; "
            "choose its bands with `hmlc import --bands`, or another --backbone"
        )
    if statistics is None:
        return network, spec
    arguments, weights = spec.arguments | {"in_chans": channels}, network.state_dict()
    spec = replace(spec, arguments=arguments, mean=statistics.mean, std=statistics.std, measured=True)
    network = spec.build()
    with loading(f"backbone {spec.name} for {counted(channels, 'band')}", "choose another"):
        for key, wider in network.state_dict().items():
            if wider.shape != weights[key].shape and wider.ndim == 4:
                # The bands take the filters of red, green and blue in turn.
                weights[key] = adapt_input_conv(channels, weights[key])
        network.load_state_dict(weights)
    return network, spec


def load_backbone(name: str, image_size: int) -> tuple[nn.Module, BackboneSpec]:
    """Load a timm name, a transformers repository, or a local folder of either kind.

    Every weight comes from the checkpoint: one that is missing or left over is an error.
    """
    folder = backbone_folder(name)
    with loading(f"backbone {name}", "fetch or save it again, or give the --image-size that it was made for"):
        config = json.loads((folder / "config.json").read_bytes())
        read = _read_timm if "architecture" in config else _read_transformers
        spec, weights = read(name, folder, config, image_size)
        network = spec.build()
        result = network.load_state_dict(weights, strict=False)
        # timm has checked its own checkpoint, and what is left of one is its classifier.
        if unfit := result.missing_keys + ([] if read is _read_timm else result.unexpected_keys):
            raise ValueError(f"its weights do not fit its config.json, at {listing(unfit, 3)}")
        _check_size(network, spec)
    return network, spec


def _read_transformers(
    name: str, folder: Path, config: dict[str, Any], image_size: int
) -> tuple[BackboneSpec, dict[str, Tensor]]:
    family = convert.family_of(config)
    processor_file = folder / "preprocessor_config.json"
    processor = json.loads(processor_file.read_text(encoding="utf-8")) if processor_file.is_file() else {}
    mean, std = convert.FAMILIES[family]
    mean, std = processor.get("image_mean", mean), processor.get("image_std", std)
    checkpoint: dict[str, Tensor] = {}
    for file in weight_files(folder):
        is_safe = file.suffix == ".safetensors"
        checkpoint |= load_file(file) if is_safe else torch.load(file, "cpu", weights_only=True)
    if family == "resnet":
        spec = BackboneSpec(name, *convert.resnet_arguments(config), image_size, [*mean], [*std], False)
        return spec, convert.resnet_weights(checkpoint)
    arguments = convert.vit_arguments(config, checkpoint, image_size)
    reads_text = any(key.startswith("text_model.") for key in checkpoint)
    spec = BackboneSpec(name, None, arguments, image_size, [*mean], [*std], has_text_tower=reads_text)
    return spec, convert.vit_weights(checkpoint, arguments)


def _read_timm(
    name: str, folder: Path, config: dict[str, Any], image_size: int
) -> tuple[BackboneSpec, dict[str, Tensor]]:
    # A QuickGELU model shares its repository with a GELU one, so only its name tells them apart.
    architecture = timm_architecture(name) or config["architecture"]
    if not timm.is_model(architecture):
        raise HmlcError(f"timm {timm.__version__} has no {architecture}; upgrade timm")
    trained_as = config.get("pretrained_cfg", config)
    fixed = trained_as.get("fixed_input_size", "vit" in architecture)
    sizes: dict[str, Any] = {"img_size": image_size} if fixed else {}
    # The checkpoint's own classifier is loaded too, since timm stops checking keys when asked to drop it.
    loaded: Any = timm.create_model(f"local-dir:{folder}", pretrained=True, **sizes)
    arguments, plain = config.get("model_args", {}) | sizes, type(loaded) is VisionTransformer
    if plain:
        arguments["global_pool"] = loaded.global_pool
    processor = loaded.pretrained_cfg
    if (channels := processor["input_size"][0]) != 3:
        arguments.setdefault("in_chans", channels)
    mean, std = [*processor["mean"]], [*processor["std"]]
    return BackboneSpec(name, architecture, arguments, image_size, mean, std, plain), loaded.state_dict()


@torch.no_grad()
def _check_size(network: Any, spec: BackboneSpec) -> None:
    side = spec.image_size
    if spec.plain_vit:
        patch = network.patch_embed.patch_size[0]
        if side % patch:
            nearest = max(1, round(side / patch)) * patch
            raise HmlcError(f"patches of {patch} pixels do not tile {side}; use --image-size {nearest}")
        return
    features = network.forward_features(torch.zeros(1, spec.channels, side, side))
    # Some models give only their class and distillation tokens.
    shape = features.shape if isinstance(features, Tensor) else ()
    if not (len(shape) == 4 or (len(shape) == 3 and shape[1] > 2)):
        raise HmlcError(f"{spec.name} does not give one map of the image; choose another --backbone")
