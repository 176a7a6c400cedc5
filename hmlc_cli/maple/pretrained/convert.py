"""Turn a transformers checkpoint into the arguments and weights of the same network in timm."""

import re
from typing import Any

import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD, OPENAI_CLIP_MEAN, OPENAI_CLIP_STD
from timm.layers import resample_abs_pos_embed
from torch import Tensor

from hmlc_cli.errors import HmlcError

# Each family's mean and spread of a pixel, for a checkpoint saved without its preprocessor.
FAMILIES = {
    "vit": ([0.5] * 3, [0.5] * 3),
    "dinov2": (IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD),
    "siglip": ([0.5] * 3, [0.5] * 3),
    "clip": (OPENAI_CLIP_MEAN, OPENAI_CLIP_STD),
    "resnet": (IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD),
}

# A config.json leaves out what equals its family's default.
_DEFAULTS: dict[str, dict[str, Any]] = {
    "vit": {"patch_size": 16, "hidden_act": "gelu", "layer_norm_eps": 1e-12},
    "dinov2": {"patch_size": 14, "hidden_act": "gelu", "layer_norm_eps": 1e-6},
    "siglip": {"patch_size": 16, "hidden_act": "gelu_pytorch_tanh", "layer_norm_eps": 1e-6},
    "clip": {"patch_size": 32, "hidden_act": "quick_gelu", "layer_norm_eps": 1e-5},
}
_ACTIVATIONS = {"gelu_new": "gelu_tanh", "gelu_pytorch_tanh": "gelu_tanh"} | {
    name: name for name in ("gelu", "quick_gelu", "relu", "silu")
}

# Applied in order to each key of the checkpoint.
_VIT_RENAMES: list[tuple[str, Any]] = [
    (r"^(vit|dinov2|dinov2_with_registers|vision_model)\.", ""),
    (r"^embeddings\.(cls_token|class_embedding)", "cls_token"),
    (r"^embeddings\.register_tokens", "reg_token"),
    (r"^embeddings\.position_embedding(s|\.weight)", "pos_embed"),
    (r"^embeddings\.patch_embedding(s\.projection)?", "patch_embed.proj"),
    (r"^pre_layrnorm\.", "norm_pre."),  # CLIP's own spelling
    (r"^(post_)?layernorm\.", "norm."),
    (r"^encoder\.layers?\.", "blocks."),
    (r"\.(layernorm_before|layer_norm1)\.", ".norm1."),
    (r"\.(layernorm_after|layer_norm2)\.", ".norm2."),
    (r"\.attention\.attention\.([qkv])\w+\.|\.self_attn\.([qkv])_proj\.", r".attn.\1\2."),
    (r"\.attention\.output\.dense\.|\.self_attn\.out_proj\.", ".attn.proj."),
    (r"\.intermediate\.dense\.|\.mlp\.weights_in\.", ".mlp.fc1."),
    (r"\.output\.dense\.|\.mlp\.weights_out\.", ".mlp.fc2."),
    (r"\.layer_scale(\d)\.lambda1", r".ls\1.gamma"),
    (r"^head\.probe", "attn_pool.latent"),
    (r"^head\.attention\.out_proj\.", "attn_pool.proj."),
    (r"^head\.layernorm\.", "attn_pool.norm."),
    (r"^head\.(attention\.)?", "attn_pool."),
    (r"^visual_projection\.", "head."),
]
_RESNET_RENAMES: list[tuple[str, Any]] = [
    (r"^resnet\.", ""),
    (r"^embedder\.embedder\.", "layer.0."),
    (r"^encoder\.stages\.(\d+)\.layers\.", lambda found: f"layer{int(found[1]) + 1}."),
    (r"\blayer\.(\d)\.convolution", lambda found: f"conv{int(found[1]) + 1}"),
    (r"\blayer\.(\d)\.normalization", lambda found: f"bn{int(found[1]) + 1}"),
    (r"shortcut\.convolution", "downsample.0"),
    (r"shortcut\.normalization", "downsample.1"),
]
_UNUSED = (
    *("classifier.", "pooler.", "embeddings.mask_token", "embeddings.position_ids"),
    *("text_model.", "text_projection.", "logit_"),
)


def family_of(config: dict[str, Any]) -> str:
    """The key of `FAMILIES` for a transformers `config.json`."""
    kind = str(config.get("model_type"))
    family = kind.removesuffix("_with_registers").removesuffix("_vision_model")
    if family not in FAMILIES:
        raise HmlcError(
            f"the backbone is a {kind} model; give a ViT, DINOv2, SigLIP, CLIP or ResNet from transformers, "
            "or any image model by its timm name, such as convnext_tiny"
        )
    return family


def vit_arguments(config: dict[str, Any], checkpoint: dict[str, Tensor], image_size: int) -> dict[str, Any]:
    """The transformer that a `config.json` describes, as plain values for `BackboneSpec.build`."""
    family = family_of(config)
    config = _DEFAULTS[family] | config.get("vision_config", config)
    dino, width = family == "dinov2", config.get("hidden_size", 768)
    hidden = int(width * config.get("mlp_ratio", 4)) if dino else config.get("intermediate_size", 3072)
    swiglu = config.get("use_swiglu_ffn", False)
    if swiglu:  # transformers rounds the gated width up to a multiple of 8; timm counts both halves
        hidden = 2 * ((int(hidden * 2 / 3) + 7) // 8 * 8)
    arguments = {
        "img_size": max(image_size, config["patch_size"]),
        "patch_size": config["patch_size"],
        "embed_dim": width,
        "depth": config.get("num_hidden_layers", 12),
        "num_heads": config.get("num_attention_heads", 12),
        "mlp_ratio": (hidden + 0.5) / width,  # timm truncates width * ratio
        "qkv_bias": config.get("qkv_bias", True),
        "init_values": 1.0 if dino else None,
        "reg_tokens": config.get("num_register_tokens", 0),
        "no_embed_class": True,
        "act_layer": "silu" if swiglu else _activation(config["hidden_act"]),
        "swiglu": swiglu,
        "norm_eps": config["layer_norm_eps"],
    }
    if family == "siglip":
        pool = "map" if config.get("vision_use_head", True) else ""
        arguments |= {"class_token": False, "global_pool": pool}
    if family == "clip":
        arguments |= {"pre_norm": True, "num_classes": len(checkpoint.get("visual_projection.weight", ()))}
    return arguments | _channels(config)


def vit_weights(checkpoint: dict[str, Tensor], arguments: dict[str, Any]) -> dict[str, Tensor]:
    """Rename the weights, regroup query, key and value, and resample the positions to the image size."""
    weights, width = _renamed(checkpoint, _VIT_RENAMES), arguments["embed_dim"]
    for key in [key for key in weights if ".attn.q." in key]:
        parts = [weights.pop(key.replace(".q.", f".{part}.")) for part in "qkv"]
        weights[key.replace(".q.", ".qkv.")] = torch.cat(parts)
    for kind in ("weight", "bias") if "attn_pool.latent" in weights else ():
        parts = list(weights.pop(f"attn_pool.in_proj_{kind}").tensor_split([width]))
        weights[f"attn_pool.q.{kind}"], weights[f"attn_pool.kv.{kind}"] = parts
    if "head.weight" in weights:
        weights["head.bias"] = torch.zeros(len(weights["head.weight"]))
    positions = weights["pos_embed"].reshape(1, -1, width)
    if "cls_token" in weights:
        # With position 0 folded into the class token, further tokens can join it without a position.
        weights["cls_token"], positions = weights["cls_token"] + positions[:, :1], positions[:, 1:]
    side, smooth = arguments["img_size"] // arguments["patch_size"], arguments["reg_tokens"] > 0
    weights["pos_embed"] = resample_abs_pos_embed(
        positions, [side, side], num_prefix_tokens=0, antialias=smooth
    )
    return weights


def resnet_arguments(config: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The timm architecture of a transformers ResNet, and its arguments."""
    bottleneck = config.get("layer_type", "bottleneck") == "bottleneck"
    for variant in ("downsample_in_first_stage", "downsample_in_bottleneck"):
        if config.get(variant):
            raise HmlcError(f"timm has no ResNet with {variant}; choose another --backbone")
    sizes = config.get("hidden_sizes", [256, 512, 1024, 2048])
    return "resnet50" if bottleneck else "resnet18", {
        "layers": config.get("depths", [3, 4, 6, 3]),
        "channels": [size // 4 if bottleneck else size for size in sizes],
        "act_layer": _activation(config.get("hidden_act", "relu")),
    } | _channels(config)


def resnet_weights(checkpoint: dict[str, Tensor]) -> dict[str, Tensor]:
    return _renamed(checkpoint, _RESNET_RENAMES)


def _activation(name: str) -> str:
    if name not in _ACTIVATIONS:
        raise HmlcError(f"the activation {name!r} is not supported; choose another --backbone")
    return _ACTIVATIONS[name]


def _channels(config: dict[str, Any]) -> dict[str, int]:
    return {} if config.get("num_channels", 3) == 3 else {"in_chans": config["num_channels"]}


def _renamed(checkpoint: dict[str, Tensor], renames: list[tuple[str, Any]]) -> dict[str, Tensor]:
    weights = {}
    for key, value in checkpoint.items():
        for pattern, replacement in renames:
            key = re.sub(pattern, replacement, key)
        if not key.startswith(_UNUSED):
            weights[key] = value.float()
    return weights
