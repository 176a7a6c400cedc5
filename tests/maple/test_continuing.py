import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.maple.storage import restore_model
from hmlc_cli.maple.training.start import build_model
from tests.maple.toys import SIDE, flags, launch_here, make_job, train, with_classes


@pytest.mark.parametrize("settings", [{"flat": True}, {"flat": True, "head": "pooled"}, {"rival": "hmi"}])
def test_old_classes_keep_their_scores_beside_a_new_one(tmp_path, shapes, backbone, settings):
    file = train(make_job(with_classes(shapes, ["red", "green", "blue"]), backbone, **settings), tmp_path)
    data = with_classes(shapes, ["blue", "yellow", "red"])
    job = make_job(data, "./gone", initial=file, **settings)
    pixels = torch.randint(256, (2, 3, SIDE, SIDE), dtype=torch.uint8)
    before, after = (
        dict(zip(model.hierarchy.names, model.scores(model(pixels).detach()).T, strict=True))
        for model in (restore_model(file), build_model(job))
    )
    assert "yellow" in after and "green" not in after
    for name in ("red", "blue"):
        np.testing.assert_allclose(after[name], before[name], atol=1e-5)


def test_a_file_with_only_new_classes_leaves_the_old_ones_as_they_were(hmlc, shapes, monkeypatch, backbone):
    launch_here(monkeypatch)
    with_classes(shapes, ["red", "yellow"]).save("old.h5")
    with_classes(shapes, ["green", "blue"]).save("new.h5")
    hmlc("train-maple", "old.h5", *flags(backbone, epochs=8, patch_share=1), "-o", "first.h5")
    hmlc("train-maple", "new.h5", "--init=first.h5", "--epochs=20", "--device=cpu", "-o", "second.h5")
    found = {}
    for model in ("first.h5", "second.h5"):
        hmlc("predict", shapes.with_name("images"), "--model", model, "-o", "scores.h5")
        with DataFile.open("scores.h5") as data:
            found[model] = dict(zip(data.classes, data.scores().T, strict=True))
    truth = DataFile.open(shapes).truth()
    for name in ("red", "yellow"):
        np.testing.assert_allclose(found["second.h5"][name], found["first.h5"][name], atol=0.02)
    assert roc_auc_score(truth[:, 3], found["second.h5"]["blue"]) > 0.9


def test_train_init_takes_the_models_settings_and_its_record(hmlc, shapes, monkeypatch, backbone):
    launch_here(monkeypatch)
    hmlc("train-maple", shapes, *flags(backbone), "-o", "first.h5")
    hmlc("split", shapes, "--test=0.5", "--seed=3", "-o", "other.h5")
    hmlc("train", "other.h5", "--init=first.h5", "--set=epochs=1", "--device=cpu", "-o", "second.h5")
    settings = restore_model(ModelFile.open("second.h5")).settings
    assert (settings.backbone, settings.image_size, settings.epochs) == (str(backbone), SIDE, 1)
    assert "was trained on" in hmlc("predict", "other.h5", "--model=second.h5", "-o", "scores.h5").stderr
    for more, message in (("--set=gnn=gat", "has gnn=sage"), ("--method=frequency", "can continue")):
        assert message in hmlc("train", shapes, "--init=first.h5", more, "-o", "x.h5", status=2).stderr
