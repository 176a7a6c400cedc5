import pytest

from hmlc_cli.learners import tuning_folds
from hmlc_cli.learners.baselines import forest
from tests.maple import toys


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(forest, "TREES", 20)
    monkeypatch.setattr(tuning_folds, "ENOUGH_ROWS", 10)


@pytest.fixture(scope="session")
def tiny_backbone(tmp_path_factory):
    pytest.importorskip("timm")
    return toys.save_backbone(tmp_path_factory.mktemp("backbone"))


@pytest.fixture
def image_settings(tiny_backbone, monkeypatch, request, tmp_path):
    """Settings for a method on images, which then trains in this process, without the wait for torchrun."""
    toys.launch_here(monkeypatch)
    if "method" in request.fixturenames and request.getfixturevalue("method") == "zero-shot":
        return {"backbone": str(toys.save_image_text_backbone(tmp_path / "siglip")), "image_size": toys.SIDE}
    return toys.SETTINGS | {"backbone": str(tiny_backbone)}
