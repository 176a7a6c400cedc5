import json
import shutil

import numpy as np
import pytest
import torch
import transformers

from hmlc_cli.data.attach import attach_hierarchy
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.maple.inputs import Texts
from hmlc_cli.maple.network.encoder import TextEncoder
from hmlc_cli.maple.pretrained.text import PADDING, load_text_backbone, prefix_of
from hmlc_cli.maple.settings import resolve_settings
from hmlc_cli.maple.storage import restore_model
from hmlc_cli.maple.training.job import LabelledRows, prepare_job
from hmlc_cli.maple.training.run_folder import RunFolder
from hmlc_cli.maple.training.trainer import Trainer
from hmlc_cli.matrices import LabelMatrix
from tests.maple.toys import COLOURS, launch_here, make_job, pretrained, train


@pytest.fixture(scope="module")
def text_model(tmp_path_factory, texts, bert):
    folder = tmp_path_factory.mktemp("text")
    job = make_job(texts, bert, input="text", epochs=6, token_levels=1, head="attentive")
    train(job, folder).save(folder / "model.h5")
    return folder / "model.h5"


def test_a_file_of_text_trains_and_then_needs_only_the_model(hmlc, monkeypatch, texts, bert):
    launch_here(monkeypatch)
    shutil.copytree(bert, "bert")
    hmlc(
        "train-maple",
        texts,
        "--backbone=bert",
        "--batch-size=8",
        "--epochs=20",
        "--device=cpu",
        "-o",
        "model.h5",
    )
    shutil.rmtree("bert")
    for size in (1, 9):
        hmlc("predict", texts, "--model=model.h5", "--batch-size", size, "-o", f"{size}.h5")
    np.testing.assert_allclose(DataFile.open("1.h5").scores(), DataFile.open("9.h5").scores(), atol=1e-5)
    assert json.loads(hmlc("score", "9.h5", "--format=json").stdout)["leaf"]["auprc"] > 0.9
    hmlc("embed", texts, "--model=model.h5", "-o", "features.h5")
    assert DataFile.open("features.h5").features().shape == (40, 64)
    hmlc("train", texts, "--init=model.h5", "--set=epochs=1", "--device=cpu", "-o", "more.h5")
    assert restore_model(ModelFile.open("more.h5")).settings.input == "text"


TREE = Hierarchy([*COLOURS, "warm", "cool"], [(4, 0), (4, 1), (5, 2), (5, 3)])
WARM, COOL = [-1, -1, 0, 0, 1, 0], [0, 0, -1, -1, 0, 1]


def save_texts(labels, texts):
    data = DataFile.create(list(map(str, range(len(texts)))), TREE.names)
    data.set_codes("labels", np.int8(labels))
    data.set_text(texts)
    attach_hierarchy(data, TREE)
    data.save("a.h5")


def test_texts_with_only_coarse_labels_train_their_parents(hmlc, monkeypatch, bert):
    launch_here(monkeypatch)
    save_texts([WARM, WARM, COOL, COOL] * 8, [*COLOURS] * 8)
    hmlc(
        "train-maple",
        "a.h5",
        "--backbone",
        bert,
        "--paths=one",
        "--epochs=5",
        "--device=cpu",
        "-o",
        "model.h5",
    )
    hmlc("predict", "a.h5", "--model=model.h5", "--rows=all", "-o", "scores.h5")
    assert DataFile.open("scores.h5").scores()[:4, 4:].argmax(axis=1).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(("last", "loss"), [(WARM, "leaf"), ([0, 0, 0, 0, 1, 0], "level")])
def test_where_each_row_has_one_leaf_only_the_leaves_are_trained(hmlc, monkeypatch, bert, last, loss):
    launch_here(monkeypatch)
    save_texts([*np.tile(TREE.lineage[:4].toarray(), (8, 1)), last], [*COLOURS] * 8 + ["warm"])
    hmlc("train-maple", "a.h5", "--backbone", bert, "--epochs=5", "--device=cpu", "-o", "model.h5")
    assert restore_model(ModelFile.open("model.h5")).settings.loss == loss
    hmlc("predict", "a.h5", "--model=model.h5", "--rows=all", "-o", "scores.h5")
    scores = DataFile.open("scores.h5").scores()
    assert scores[:4, :4].argmax(axis=1).tolist() == [0, 1, 2, 3]
    np.testing.assert_allclose(scores[:, 5], scores[:, 2:4].sum(axis=1), atol=1e-5)
    # The two have other weights, so neither can go on as the other.
    more = ("train-maple", "a.h5", "--init=model.h5", "--epochs=1", "--device=cpu", "-o", "more.h5")
    other = "level" if loss == "leaf" else "leaf"
    assert f"has loss={loss}" in hmlc(*more, "--loss", other, status=2).stderr
    hmlc(*more)
    assert restore_model(ModelFile.open("more.h5")).settings.loss == loss


def test_a_class_starts_from_the_encoders_reading_of_its_name(tmp_path, texts, bert):
    still = {f"{part}learning_rate": 0 for part in ("", "head_", "backbone_")}
    model = restore_model(train(make_job(texts, bert, input="text", epochs=1, **still), tmp_path))
    tokens = Texts(list(COLOURS), range(4), model.encoder.spec, 8).load([range(4)])
    assert (model(next(tokens)) - model.head.bias)[:, :4].argmax(dim=1).tolist() == [0, 1, 2, 3]


def test_nothing_in_a_step_grows_with_the_square_of_the_classes(tmp_path, bert):
    roots, count = 10, 3000
    tree = Hierarchy(list(map(str, range(count))), [((at - roots) // 5, at) for at in range(roots, count)])
    labels = np.full((4, count), -1, np.int8)  # so that every term of the loss is at work
    labels[range(4), [5, 70, 900, 2999]] = 1
    rows = LabelledRows("x", list("abcd"), list(COLOURS), tree, LabelMatrix.of(labels), np.zeros(4, np.uint8))
    settings = resolve_settings(None, {"input": "text", "backbone": bert, "token_levels": 2}, False)
    trainer, sizes = Trainer(prepare_job(rows, settings), RunFolder(tmp_path)), []
    with torch.autograd.graph.saved_tensors_hooks(
        lambda kept: sizes.append(kept.numel()) or kept, lambda kept: kept
    ):
        loss = trainer.step(trainer.model, next(trainer.load([np.arange(4)])), np.arange(4), 4)
    sizes += [buffer.numel() for part in (trainer.model, trainer.loss) for buffer in part.buffers()]
    assert loss.isfinite() and max(sizes) <= 64 * count
    owners = trainer.model.token_classes[trainer.model.head.owners]
    assert (tree.levels[owners] == np.minimum(tree.levels, 2)).all() and tree.lineage[
        range(count), owners
    ].all()


def test_an_epoch_takes_each_text_once_among_texts_of_its_length(tmp_path, texts, bert):
    job = make_job(texts, bert, input="text", batch_size=3)
    trainer = Trainer(job, RunFolder(tmp_path))
    batches = trainer.epoch_batches()
    assert sorted(np.concatenate(batches)) == list(range(26))
    padded = [(tokens == PADDING).sum() for tokens in trainer.load(batches)]
    assert sum(padded) < 12


@torch.no_grad()
def test_a_real_encoder_reads_padded_texts_as_transformers_does_with_its_prefix():
    folder = pretrained("intfloat/e5-small-v2")
    network, spec = load_text_backbone(str(folder))
    sentences = ["Cats purr", "On the migration of birds " * 500]
    tokens = next(Texts(sentences, range(2), spec, 16).load([range(2)]))
    found = TextEncoder(network, spec, None, 16).upper(tokens).descriptor
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    for sentence, descriptor in zip(sentences, found, strict=True):
        states = network(
            **tokenizer(f"query: {sentence}", truncation=True, max_length=16, return_tensors="pt")
        )[0]
        torch.testing.assert_close(
            descriptor, torch.cat([states[0, 0], states[0].mean(dim=0)]), atol=1e-4, rtol=0
        )


def test_a_declared_prompt_is_the_prefix(tmp_path):
    assert prefix_of(str(tmp_path)) == ""
    prompts = {"prompts": {"query": "search: ", "classification": "classify: "}}
    (tmp_path / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    assert prefix_of(str(tmp_path)) == "classify: "


def test_an_image_backbone_is_refused_for_text(hmlc, texts, backbone):
    refusal = hmlc("train-maple", texts, "--backbone", backbone, "--device=cpu", "-o", "m.h5", status=1)
    assert "is a vit model; for text, give a text encoder" in refusal.stderr


def test_onnx_runtime_gives_the_scores_of_predict_from_the_metadata_alone(hmlc, texts, text_model):
    onnxruntime = pytest.importorskip("onnxruntime")
    from tokenizers import Tokenizer

    hmlc("export", text_model, "-o", "model.onnx")
    hmlc("predict", texts, "--model", text_model, "--rows=all", "-o", "scores.h5")
    session, data = onnxruntime.InferenceSession("model.onnx"), DataFile.open("scores.h5")
    about = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    tokenizer = Tokenizer.from_str(about["tokenizer"])
    tokenizer.enable_padding()
    for rows in (slice(1), slice(None)):
        found = tokenizer.encode_batch([about["prefix"] + text for text in data.text()[rows]])
        inputs = {
            "input_ids": [each.ids for each in found],
            "attention_mask": [each.attention_mask for each in found],
        }
        np.testing.assert_allclose(session.run(None, inputs)[0], data.scores()[rows], atol=1e-3)
