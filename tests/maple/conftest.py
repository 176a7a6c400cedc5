import importlib.util

import pytest

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.learners.contract import Runtime
from hmlc_cli.learners.maple import MapleLearner, MapleModel
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.workflows.training import finish
from tests.maple import toys

if importlib.util.find_spec("timm") is None:  # the maple extra
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture
def four_gpus(monkeypatch):
    """What torch reports on a node with four A100s."""
    import torch

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch.cuda, "init", lambda: None)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (8, 0))
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_80"])


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    return toys.save_backbone(tmp_path_factory.mktemp("backbone"))


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """The path of a data file with 26 training, 5 validation and 9 test images."""
    return toys.save_shapes(tmp_path_factory.mktemp("shapes"))


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    return toys.save_text_backbone(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="session")
def texts(shapes):
    return toys.save_texts(shapes)


@pytest.fixture(scope="session")
def model_file(tmp_path_factory, shapes, backbone):
    """The path of a model trained on `shapes` with the fast preset."""
    folder = tmp_path_factory.mktemp("model")
    job = toys.make_job(shapes, backbone, epochs=12, patch_share=1)
    data = DataFile.open(shapes)
    model, training = MapleModel(toys.train(job, folder)), TrainingSet.of(data, ["images"])
    trained = finish(MapleLearner(), model, data, training, Runtime("cpu"))
    trained.file.save(folder / "model.h5")
    return folder / "model.h5"
