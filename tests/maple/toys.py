"""A backbone and a data set small enough to train in a second."""

import os
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from hmlc_cli.data.attach import attach_hierarchy
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.provenance import Provenance
from hmlc_cli.hierarchy.dag import Hierarchy

SIDE = 16
COLOURS = {"red": (230, 20, 20), "yellow": (230, 230, 20), "green": (20, 200, 20), "blue": (20, 20, 230)}
FILLERS = ["a", "the", "and", "thing"]
PAIRS = [("warm", "red"), ("warm", "yellow"), ("cool", "green"), ("cool", "blue")]
SETTINGS = {"preset": "fast", "image_size": SIDE, "text_model": "random", "batch_size": 8, "epochs": 2}
SETTINGS["precision"] = "fp32"  # whatever this CPU has


def save_backbone(folder):
    import torch
    from transformers import ViTConfig, ViTModel

    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 48, "num_hidden_layers": 3}
    ViTModel(ViTConfig(image_size=SIDE, patch_size=4, **sizes)).save_pretrained(folder)
    return folder


def save_text_backbone(folder):
    """An untrained BERT that knows the words of `save_texts`."""
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import BertConfig, BertModel, PreTrainedTokenizerFast

    words = ["[PAD]", "[CLS]", "[UNK]", "warm", "cool", *COLOURS, *FILLERS]
    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(words)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing("[CLS] $A", special_tokens=[("[CLS]", 1)])
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="[PAD]").save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 48, "num_hidden_layers": 2}
    model = BertModel(BertConfig(vocab_size=len(words), max_position_embeddings=24, **sizes))
    model.embeddings.position_embeddings.weight.data *= 0.1  # so that a word matters more than its place
    model.save_pretrained(folder)
    return folder


def save_texts(shapes):
    """The rows of `shapes`, with each image's colours named among other words."""
    data, random = DataFile.open(shapes), np.random.default_rng(0)
    named = [np.array(list(COLOURS))[row == 1] for row in data.truth()[:, :4]]
    texts = [random.permutation([*words, *random.choice(FILLERS, random.integers(5))]) for words in named]
    data.drop("images")
    data.set_text([" ".join(words) for words in texts])
    data.save(shapes.with_name("texts.h5"))
    return shapes.with_name("texts.h5")


def save_cnn(folder):
    import timm
    import torch

    torch.manual_seed(0)
    arguments = {"channels": [8, 8, 16, 32], "layers": [1, 1, 1, 1]}
    model = timm.create_model("resnet18", **arguments)
    timm.models._hub.save_for_hf(model, folder, model_args=arguments, safe_serialization=True)
    return folder


def save_image_text_backbone(folder):
    """A SigLIP that has learned, in a second, what the colours are called."""
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast, SiglipConfig, SiglipModel

    words = Tokenizer(models.WordLevel({word: at for at, word in enumerate(["?", *COLOURS])}, "?"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=words, pad_token="?")
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 48, "num_hidden_layers": 1}
    text = sizes | {
        "vocab_size": 5,
        "max_position_embeddings": 6,
        "bos_token_id": 0,
        "eos_token_id": 0,
        "pad_token_id": 0,
    }
    model = SiglipModel(
        SiglipConfig(text_config=text, vision_config=sizes | {"image_size": SIDE, "patch_size": 4})
    )
    optimizer, colours = (
        torch.optim.Adam(model.parameters(), 5e-3),
        torch.tensor([*COLOURS.values()]) / 127.5 - 1,
    )
    for step in range(60):
        texts = [f"{'? ' * (step % 4)}{colour}" for colour in COLOURS]
        ids = tokenizer(texts, padding="max_length", max_length=6, return_tensors="pt").input_ids
        painted = (torch.rand(4, 1, 2, 2) < 0.7).repeat_interleave(8, 2).repeat_interleave(8, 3)
        logits = model(ids, colours[:, :, None, None] * painted).logits_per_image
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(3 * logits, torch.arange(4)).backward()
        optimizer.step()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def save_shapes(folder):
    """Each quarter of an image is grey or one of four colours, and the labels say which colours appear."""
    random = np.random.default_rng(0)
    labels = np.zeros((40, len(COLOURS)), dtype=np.int8)
    (folder / "images").mkdir()
    for row in range(len(labels)):
        pixels = random.integers(110, 140, (SIDE, SIDE, 3), dtype=np.uint8)
        for quarter in random.permutation(4)[: random.integers(1, 4)]:
            colour = random.integers(len(COLOURS))
            top, left = 8 * np.array(divmod(quarter, 2))
            pixels[top : top + 8, left : left + 8] = list(COLOURS.values())[colour]
            labels[row, colour] = 1
        Image.fromarray(pixels).save(folder / "images" / f"{row:02}.png")
    data = DataFile.create([f"{row:02}" for row in range(len(labels))], list(COLOURS))
    split = np.repeat([0, 1, 2], [26, 5, 9])
    data.set_codes("truth", labels)
    data.set_codes("labels", np.where(split[:, None] == 2, -1, labels))
    data.set_codes("split", split)
    data.put("images", [f"{name}.png" for name in data.ids], {"root": str(folder / "images")})
    attach_hierarchy(data, Hierarchy.from_pairs(PAIRS))
    data.save(folder / "shapes.h5")
    return folder / "shapes.h5"


def with_classes(shapes, names):
    whole = DataFile.open(shapes)
    data = DataFile.create(whole.ids, names)
    data.set_codes("labels", whole.labels()[:, [whole.classes.index(name) for name in names]])
    data.set_codes("split", whole.split())
    data.put("images", whole.read_strings("images"), whole.attrs("images"))
    attach_hierarchy(data, Hierarchy.from_pairs(PAIRS))
    return data


def flags(backbone, **settings):
    """The same settings as `make_job`, for the command line."""
    values = SETTINGS | {"backbone": backbone, "device": "cpu", "threads": 1} | settings
    return [f"--{name.replace('_', '-')}={value}".removesuffix("=True") for name, value in values.items()]


def make_job(data, backbone, teacher=None, initial=None, **settings):
    from hmlc_cli.images.rows import image_source
    from hmlc_cli.maple.settings import resolve_settings
    from hmlc_cli.maple.training.job import LabelledRows, prepare_job

    resolved = resolve_settings(None, SETTINGS | {"backbone": backbone} | settings, has_gpu=False)
    data = data if isinstance(data, DataFile) else DataFile.open(data)
    source, labels = (
        image_source(data) if data.has("images") else data.text(),
        data.visible_labels(refit=True),
    )
    rows = LabelledRows(data.name, data.ids, source, data.hierarchy(), labels, data.split(), teacher=teacher)
    return prepare_job(rows, resolved, initial)


def train(job, folder, ranks=None, stopped=lambda: False, **changes):
    """Train in this process and one thread, and return the model file."""
    import torch

    from hmlc_cli.maple.storage import store_model
    from hmlc_cli.maple.training.run_folder import RunFolder
    from hmlc_cli.maple.training.trainer import Trainer

    torch.set_num_threads(1)
    folder = folder if isinstance(folder, RunFolder) else RunFolder(Path(folder))
    os.makedirs(folder.path, exist_ok=True)
    file = store_model(Trainer(replace(job, **changes), folder, ranks, stopped).train())
    file.put("inputs", None, {"kinds": [job.settings.input]})
    file.root_attrs |= Provenance().store(file)
    return file


def launch_here(monkeypatch):
    """Let commands train in this process, which saves torchrun's start."""

    @contextmanager
    def launch(job, placement, folder):
        yield train(job, folder)
        folder.tidy()

    monkeypatch.setattr("hmlc_cli.maple.torchrun.launch", launch)


def weights(model):
    """All the weights of a model file, or of one at a path, as one vector."""
    from hmlc_cli.data.modelfile import ModelFile

    file = model if isinstance(model, ModelFile) else ModelFile.open(model)
    return np.concatenate([file.read(f"weights/{name}").ravel() for name in file.children("weights")])


def pretrained(name):
    """The folder of a real pretrained model; skips the test where it cannot be had."""
    import pytest

    from hmlc_cli.errors import HmlcError
    from hmlc_cli.maple.pretrained.hub import fetch_model

    try:
        return fetch_model(name)
    except HmlcError as error:
        pytest.skip(str(error))
