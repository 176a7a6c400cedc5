import json
import math
import shutil

import pytest
import timm
import torch
import transformers
from huggingface_hub import constants
from safetensors.torch import load_file, save_file

from hmlc_cli.errors import HmlcError
from hmlc_cli.images.source import ImageSource
from hmlc_cli.maple.network.image_encoders import image_encoder
from hmlc_cli.maple.pretrained.backbone import BackboneSpec, load_backbone
from hmlc_cli.maple.pretrained.hub import weight_files
from tests.maple import toys
from tests.maple.toys import pretrained

SMALL = {
    "hidden_size": 24,
    "num_attention_heads": 3,
    "num_hidden_layers": 2,
    "image_size": 20,
    "patch_size": 4,
}


def scrambled(model):
    """With no weight left at 0 or 1, where a wrong mapping would not show."""
    torch.manual_seed(0)
    for weight in model.parameters():
        weight.data += 0.2 * torch.randn_like(weight)
    for name, statistic in model.named_buffers():
        if "running" in name:
            statistic += torch.rand_like(statistic)
    return model.eval()


@torch.no_grad()
def assert_same_tokens(reference, name, side, tolerance=1e-4):
    vit, _ = load_backbone(str(name), side)
    pixels = torch.randn(1, 3, side, side, generator=torch.Generator().manual_seed(0))
    options = {"interpolate_pos_encoding": True} if reference.config.model_type == "vit" else {}
    expected = reference(pixels, **options).last_hidden_state
    torch.testing.assert_close(vit.forward_features(pixels), expected, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("side", [20, 12])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("ViTModel", {"intermediate_size": 50}),
        ("ViTForImageClassification", {"intermediate_size": 31, "hidden_act": "gelu_new", "qkv_bias": False}),
        ("ViTModel", {"intermediate_size": 16, "hidden_act": "quick_gelu"}),
        ("Dinov2Model", {}),
        ("Dinov2Model", {"use_swiglu_ffn": True}),
        ("Dinov2WithRegistersModel", {"num_register_tokens": 3}),
    ],
)
def test_converted_weights_give_transformers_outputs(tmp_path, kind, options, side):
    model_class = getattr(transformers, kind)
    model = scrambled(model_class(model_class.config_class(**SMALL, **options)))
    model.save_pretrained(tmp_path)
    assert_same_tokens(model.base_model, tmp_path, side)


def encode(name, pixels, trained_blocks=1):
    """The encoder, its output, and the pixels as the source library wants them."""
    network, spec = load_backbone(str(name), pixels.shape[-1])
    rebuilt = BackboneSpec(**json.loads(json.dumps(vars(spec)))).build()
    rebuilt.load_state_dict(network.state_dict())
    encoder = image_encoder(rebuilt, spec, trained_blocks)
    mean, std = (torch.tensor(values).view(3, 1, 1) for values in (spec.mean, spec.std))
    return encoder, encoder.upper(encoder.lower(pixels)), (pixels / 255 - mean) / std


def noise(side):
    return torch.randint(256, (2, 3, side, side), dtype=torch.uint8, generator=torch.manual_seed(1))


def assert_close(actual, expected, share=1e-4):
    torch.testing.assert_close(actual, expected, atol=share * expected.abs().max().item(), rtol=0)


@pytest.mark.parametrize("side", [20, 32])
@pytest.mark.parametrize("family", ["Siglip", "CLIP"])
@torch.no_grad()
def test_an_image_tower_embeds_in_its_text_towers_space(tmp_path, family, side):
    vision = SMALL | {"intermediate_size": 37}
    text = {"hidden_size": 24, "num_attention_heads": 1, "num_hidden_layers": 1, "intermediate_size": 8}
    config = getattr(transformers, f"{family}Config")(
        vision_config=vision, text_config=text | {"vocab_size": 9}, projection_dim=10
    )
    model = scrambled(getattr(transformers, f"{family}Model")(config))
    model.save_pretrained(tmp_path / "both", max_shard_size="20KB")
    assert len(weight_files(tmp_path / "both")) > 1
    encoder, encoded, pixels = encode(tmp_path / "both", noise(side), None)
    features = model.get_image_features(pixels, interpolate_pos_encoding=True)
    expected = getattr(features, "pooler_output", features)  # a bare tensor before transformers 5
    assert encoder.spec.has_text_tower
    assert_close(encoder.vit.head(encoded.class_token), expected)

    tower = scrambled(getattr(transformers, f"{family}VisionModel")(config.vision_config))
    tower.save_pretrained(tmp_path / "tower")
    encoder, encoded, pixels = encode(tmp_path / "tower", noise(side), None)
    assert not encoder.spec.has_text_tower
    assert_close(encoded.class_token, tower(pixels, interpolate_pos_encoding=True).pooler_output)

    weight_files(tmp_path / "both")[-1].unlink()
    with pytest.raises(HmlcError, match="all of its shards"):
        load_backbone(str(tmp_path / "both"), side)


@pytest.mark.parametrize("layer_type", ["basic", "bottleneck"])
@torch.no_grad()
def test_a_transformers_resnet(tmp_path, layer_type):
    config = transformers.ResNetConfig(
        hidden_sizes=[8, 16, 16, 32], depths=[1, 2, 1, 2], layer_type=layer_type
    )
    model = scrambled(transformers.ResNetForImageClassification(config))
    model.save_pretrained(tmp_path)
    _, encoded, pixels = encode(tmp_path, noise(64), None)
    assert_close(encoded.patches, model.resnet(pixels).last_hidden_state.flatten(2).mT)


@torch.no_grad()
def test_a_real_checkpoint_gives_transformers_outputs():
    name = "facebook/dinov2-small"
    assert_same_tokens(transformers.AutoModel.from_pretrained(pretrained(name)).eval(), name, 56, 2e-3)


TINY_VIT = {"depth": 2, "embed_dim": 24, "num_heads": 2, "patch_size": 8, "img_size": 32}


@pytest.mark.parametrize(
    ("architecture", "arguments", "cached"),
    [
        ("vit_tiny_patch16_224", TINY_VIT, True),
        ("vit_tiny_patch16_224", TINY_VIT | {"global_pool": "avg"}, True),
        ("vit_base_patch16_siglip_224", TINY_VIT, True),
        ("vit_medium_patch16_gap_256", TINY_VIT, True),
        ("resnet18", {"channels": [8, 8, 16, 16]}, True),
        ("convnext_atto", {"dims": [8, 8, 16, 16], "depths": [1, 1, 1, 2]}, True),
        ("test_efficientnet", {}, True),
        ("swin_tiny_patch4_window7_224", {"embed_dim": 8, "depths": [2, 2], "num_heads": [1, 2]}, True),
        ("eva02_tiny_patch14_224", TINY_VIT, False),
    ],
)
def test_a_timm_folder_gives_timms_features_and_trains_only_its_top(
    tmp_path, architecture, arguments, cached
):
    side = arguments.get("img_size", 56)
    sizes = {"img_size": side} if "swin" in architecture else {}
    original = save_timm(tmp_path, architecture, arguments | sizes)
    encoder, encoded, pixels = encode(tmp_path, noise(side))
    with torch.no_grad():
        expected = original.forward_features(pixels)
        if "vit" in architecture:
            if original.attn_pool is not None:
                assert_close(encoded.class_token, original.forward_head(expected, pre_logits=True), 5e-3)
            expected = original.fc_norm(expected)
        if expected.ndim == 4:
            expected = expected.flatten(1, 2) if sizes else expected.flatten(2).mT
    assert_close(encoded.patches, expected[:, getattr(original, "num_prefix_tokens", 0) :], 5e-3)
    assert encoded.patches.shape[1:] == (math.prod(encoder.grid), encoder.width)
    assert bool(encoder.frozen_blocks) == cached
    assert not cached or encoder.lower(noise(side)).shape[1:] == encoder.lower_shape
    encoded.descriptor.square().sum().backward()
    weights = list(encoder.parameters())
    assert all((weight.grad is not None) == weight.requires_grad for weight in weights)
    assert 0 < sum(weight.requires_grad for weight in weights) < len(weights) / 2


def test_a_map_of_one_cell_is_still_a_map(tmp_path):
    arguments = {"embed_dim": 8, "depths": [1, 1], "num_heads": [1, 2], "img_size": 8}
    save_timm(tmp_path, "swin_tiny_patch4_window7_224", arguments)
    assert encode(tmp_path, noise(8))[1].patches.shape[1:] == (1, 16)


def save_timm(folder, architecture, arguments):
    model = scrambled(timm.create_model(architecture, **arguments))
    timm.models._hub.save_for_hf(model, folder, model_args=arguments, safe_serialization=True)
    return model


@torch.no_grad()
def test_a_quickgelu_name_overrides_the_repository_that_it_shares(tmp_path, monkeypatch):
    plain = save_timm(tmp_path, "vit_base_patch16_clip_224", TINY_VIT)
    quick = timm.create_model("vit_base_patch16_clip_quickgelu_224", num_classes=1000, **TINY_VIT).eval()
    quick.load_state_dict(plain.state_dict())
    monkeypatch.setattr("hmlc_cli.maple.pretrained.hub._snapshot", lambda *_: tmp_path)
    for name, reference in (("clip_quickgelu_224", quick), ("clip_224", plain)):
        _, encoded, pixels = encode(f"vit_base_patch16_{name}.openai", noise(32), None)
        assert_close(encoded.class_token, reference.forward_features(pixels)[:, 0], 1e-5)


def test_a_timm_folder_takes_another_size_but_no_missing_weight(tmp_path):
    save_timm(tmp_path, "vit_tiny_patch16_224", TINY_VIT)
    assert load_backbone(str(tmp_path), 64)[0].pos_embed.shape[1] == 65
    weights = load_file(tmp_path / "model.safetensors")
    del weights["blocks.1.mlp.fc1.weight"]
    save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(HmlcError, match=r"blocks\.1\.mlp\.fc1\.weight"):
        load_backbone(str(tmp_path), 32)


def test_a_resnet_trains_and_predicts(tmp_path, hmlc, shapes):
    job = toys.make_job(
        shapes, pretrained("timm/resnet18.a1_in1k"), image_size=64, trained_blocks=1, epochs=3
    )
    toys.train(job, tmp_path).save(tmp_path / "model.h5")
    hmlc("predict", shapes, "--model", tmp_path / "model.h5", "-o", tmp_path / "scores.h5")
    report = json.loads(hmlc("score", tmp_path / "scores.h5", "--format", "json").stdout)
    assert report["leaf"]["auprc_macro"] > 0.75


def test_an_unsuitable_backbone_is_refused_before_any_image_is_read(tmp_path, monkeypatch, shapes):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    (tmp_path / "model.safetensors").touch()
    monkeypatch.setattr(ImageSource, "read", lambda *_: pytest.fail("an image was read"))
    with pytest.raises(HmlcError, match="is a bert model"):
        toys.make_job(shapes, tmp_path)


def test_no_weight_is_left_random(tmp_path, backbone):
    shutil.copytree(backbone, tmp_path, dirs_exist_ok=True)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 4}))
    with pytest.raises(HmlcError, match=r"do not fit its config\.json, at 'blocks\.3"):
        load_backbone(str(tmp_path), 16)
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(HmlcError, match="fetch or save it again"):
        load_backbone(str(tmp_path), 16)


def test_an_image_size_that_patches_do_not_tile(backbone):
    with pytest.raises(HmlcError, match="use --image-size 20"):
        load_backbone(str(backbone), 19)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("facebook/dinov2-small", "HF_HUB_OFFLINE is set.\n.*`hmlc fetch --backbone facebook/dinov2-small`"),
        ("vit_base_patch16_224", "`hmlc fetch --backbone vit_base_patch16_224`"),
        ("vit_bsae", "neither a pretrained timm model nor a path"),
        ("./absent", "no such file or folder"),
    ],
)
def test_a_backbone_that_cannot_be_had_says_what_to_do(monkeypatch, tmp_path, name, message):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(HmlcError, match=message):
        load_backbone(name, 224)
