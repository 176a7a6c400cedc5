import numpy as np
import pytest
import torch

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.images.rows import image_source
from hmlc_cli.maple.inputs import load_pixels
from hmlc_cli.maple.inspection import class_embeddings, head_attention, token_attention, with_tokens
from tests.man.formats import undocumented
from tests.maple import toys


@pytest.fixture
def opened(model_file, shapes):
    with ModelFile.open(model_file) as file, DataFile.open(shapes) as data, torch.no_grad():
        source = image_source(data)
        pixels = torch.stack([load_pixels(source, row, toys.SIDE) for row in (3, 5)])
        yield *with_tokens(file, source), pixels


def test_embeddings_are_the_means_of_each_stage(opened):
    model, source, pixels = opened
    encoded = model.encoder.upper(model.tokens(pixels), model.label_tokens())
    refined = model.refiner(encoded.label_tokens)
    fused = model.gate(refined, model.head.describe(encoded))
    expected = [
        model.label_tokens(),
        *(nodes.mean(dim=0) for nodes in (encoded.label_tokens, refined, fused)),
    ]
    np.testing.assert_allclose(class_embeddings(model, source, [3, 5]), torch.stack(expected), atol=2e-3)


def test_attention_is_the_softmax_of_queries_and_keys(opened):
    model, source, pixels = opened
    attention, seen = model.encoder.vit.blocks[-1].attn, []
    with attention.qkv.register_forward_hook(lambda module, inputs, output: seen.append(output)):
        expected_scores = model.scores(model(pixels))
    queries, keys, _ = seen[0].unflatten(2, (3, attention.num_heads, -1)).unbind(2)
    weights = (torch.einsum("bqhd,bkhd->bhqk", queries, keys) / keys.shape[-1] ** 0.5).softmax(dim=-1)
    scores, maps = token_attention(model, source, [3, 5])
    np.testing.assert_allclose(maps, weights.mean(dim=1)[:, 17:, 1:17].reshape(2, 6, 4, 4), atol=1e-5)
    np.testing.assert_allclose(scores, expected_scores, atol=2e-3)


def test_the_head_attends_to_the_colour_that_it_names(opened):
    model, source, pixels = opened
    maps = head_attention(model, source, [3, 5])[1]
    np.testing.assert_allclose(maps.sum(axis=(2, 3)), 1, atol=1e-5)
    checked = 0
    for image, its_maps in zip(pixels.numpy(), maps, strict=True):
        for name, colour in toys.COLOURS.items():
            patches = (image[:, ::4, ::4] == np.reshape(colour, (3, 1, 1))).all(axis=0)
            if patches.any():
                assert patches.flat[its_maps[model.hierarchy.index[name]].argmax()]
                checked += 1
    assert checked >= 2


def test_the_figures_of_a_model(hmlc, model_file, shapes, tmp_path):
    def drawn(*arguments):
        hmlc("plot", *arguments, "-o", "f.svg")
        return (tmp_path / "f.svg").read_text()

    assert drawn("embeddings", shapes, "--model", model_file, "--projection", "tsne").count(">yellow<") == 4
    chosen = drawn(
        shapes.parent / "images" / "03.png",
        "--model",
        model_file,
        "--classes",
        "red,cool",
        "--maps",
        "head",
    )
    assert ">cool<" in chosen and ">blue<" not in chosen
    assert ">warm<" in drawn(model_file)


def test_a_flat_model_has_no_tokens_to_show(hmlc, shapes, backbone):
    toys.train(toys.make_job(shapes, backbone, flat=True, epochs=1), "run").save("flat.h5")
    assert "without --flat" in hmlc("plot", shapes, "--model", "flat.h5", "-o", "f.png", status=1).stderr
    assert "training loss" in hmlc("plot", "run", "--format", "svg").stdout


def test_the_format_pages_name_all_that_maple_stores(hmlc, model_file, shapes):
    assert undocumented(model_file, "model-file.md", "data-file.md") == []
    for command in ("predict", "embed"):
        hmlc(command, shapes, "--model", model_file, "-o", "out.h5")
        assert undocumented("out.h5", "data-file.md") == []
