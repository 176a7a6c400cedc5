import json

import numpy as np
import pytest
import torch

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.hierarchy.dag import ClassInfo, Hierarchy
from hmlc_cli.maple.network.memory import Memory
from hmlc_cli.maple.pretrained.class_names import captions
from hmlc_cli.maple.storage import restore_model
from hmlc_cli.metrics.ranking import auprc
from tests.maple.toys import PAIRS, SIDE, launch_here, save_image_text_backbone, with_classes


@pytest.fixture(scope="module")
def siglip(tmp_path_factory):
    return save_image_text_backbone(tmp_path_factory.mktemp("siglip"))


@pytest.fixture
def train(hmlc, siglip, monkeypatch, tmp_path):
    launch_here(monkeypatch)
    monkeypatch.setattr("hmlc_cli.maple.training.job.FEWEST_MEMORY_ROWS", 10)
    (tmp_path / "tree.tsv").write_text("parent\tchild\n" + "".join(f"{a}\t{b}\n" for a, b in PAIRS))
    options = ["--device=cpu", f"--set=backbone={siglip}", f"--set=image_size={SIDE}", "-o", "model.h5"]
    return lambda data, *more, **status: hmlc("train", data, *more, *options, **status)


def leaf_auprc(hmlc, shapes):
    hmlc("predict", shapes, "--model=model.h5", "-o", "scores.h5")
    return json.loads(hmlc("score", "scores.h5", "--format=json").stdout)["leaf"]["auprc_macro"]


def test_captions_hold_the_name_the_place_and_the_description():
    tree = Hierarchy(["c1", "c2"], [(0, 1)], {"c2": ClassInfo(part_of=("c1",), description="round.")})
    found = captions(tree.titled({"c1": "Car", "c2": "Front_wheel"}), "{x} a scan of {}")[1]
    assert found == [f"{{x}} a scan of front wheel{more}" for more in ("", ", a part of car", ", round")]


def test_zero_shot_needs_only_a_folder_and_a_hierarchy_and_a_shot_improves_it(hmlc, train, shapes):
    hmlc("import", "--images", shapes.parent / "images", "--hierarchy=tree.tsv", "-o", "bare.h5")
    train("bare.h5", "--method=zero-shot")
    with_none = leaf_auprc(hmlc, shapes)
    hmlc("split", shapes, "--shots=1", "-o", "one.h5")
    train("one.h5", "--method=maple")
    model = restore_model(ModelFile.open("model.h5"))
    assert model.settings.trained_blocks == 0 and len(model.memory.keys) == 26
    assert 0 < model.settings.head_learning_rate <= 3e-3 / 4
    assert leaf_auprc(hmlc, shapes) >= with_none - 0.02 > 0.75


def test_a_class_added_later_is_predicted(hmlc, train, shapes):
    with_classes(shapes, ["red", "green", "blue"]).save("three.h5")
    train("three.h5", "--method=maple")
    truth = DataFile.open(shapes).truth()[:, [1]]
    for source in ([shapes, "--rows=all"], [shapes.parent / "images", "--hierarchy=tree.tsv"]):
        assert "yellow" in hmlc("predict", *source, "--model=model.h5", "-o", "scores.h5").stderr
        found = DataFile.open("scores.h5")
        assert auprc(truth, found.scores()[:, [found.classes.index("yellow")]]) > truth.mean() + 0.25


def test_a_backbone_with_no_text_tower_is_refused(hmlc, shapes, backbone):
    options = ["--method=zero-shot", f"--set=backbone={backbone}", f"--set=image_size={SIDE}", "-o", "x.h5"]
    assert "use a backbone such as" in hmlc("train", shapes, *options, status=1).stderr


def test_a_memory_cancels_noise_within_clusters():
    torch.manual_seed(0)
    truth = 4 * torch.eye(4).repeat(100, 1)
    descriptors, logits = truth + 0.3 * torch.randn(400, 4), truth + torch.randn(400, 4)
    steadied = Memory.of(descriptors[:300], logits[:300], 4)(logits[300:], descriptors[300:])
    assert np.std((steadied - truth[300:]).numpy()) < 0.6
