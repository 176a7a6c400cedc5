"""Made-up images and an untrained backbone, so that a node can be tried with no data and no network."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from PIL import Image
from safetensors.torch import save_file

from hmlc_cli.data.attach import attach_hierarchy
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.hierarchy.dag import Hierarchy

IMAGES, SIDE, GROUPS, LEAVES = 128, 256, 7, 28  # 35 classes, as in the paper's AID
TINY = {"embed_dim": 64, "depth": 2, "num_heads": 2, "patch_size": 32}


def save_backbone(folder: Path, **arguments: Any) -> str:
    """A ViT-B/16 with random weights, or what `arguments` make of it."""
    architecture = "vit_base_patch16_224"
    torch.manual_seed(0)
    network = timm.create_model(architecture, **arguments)
    folder.mkdir()
    config = {"architecture": architecture, "model_args": arguments, "pretrained_cfg": network.pretrained_cfg}
    (folder / "config.json").write_text(json.dumps(config))
    save_file(network.state_dict(), folder / "model.safetensors")
    return str(folder)


def painted_data(folder: Path, rows: int) -> DataFile:
    """Noisy JPEGs with a stripe for each of their classes. Rows beyond `IMAGES` use the files again."""
    random = np.random.default_rng(0)
    colours = random.integers(0, 224, (LEAVES, 3))
    labels = np.zeros((IMAGES, LEAVES), np.int8)
    folder.mkdir(exist_ok=True)
    for image in range(min(rows, IMAGES)):
        classes = random.integers(LEAVES, size=4)
        labels[image, classes] = 1
        pixels = colours[classes].repeat(SIDE // 4, axis=0) + random.integers(0, 32, (SIDE, SIDE, 1))
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{image}.jpg", quality=90)
    images, names = np.arange(rows) % IMAGES, [f"class {leaf}" for leaf in range(LEAVES)]
    data = DataFile.create([str(row) for row in range(rows)], names)
    data.set_codes("labels", labels[images])
    data.put("images", [f"{image}.jpg" for image in images], {"root": str(folder)})
    pairs = [(f"group {leaf % GROUPS}", name) for leaf, name in enumerate(names)]
    attach_hierarchy(data, Hierarchy.from_pairs(pairs))
    return data
