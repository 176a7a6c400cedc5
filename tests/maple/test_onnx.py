import json

import numpy as np
import pytest
from PIL import Image

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.modelfile import ModelFile
from tests.support import REPOSITORY

onnxruntime = pytest.importorskip("onnxruntime")


def test_onnx_runtime_gives_the_scores_of_predict(hmlc, tmp_path, shapes, model_file):
    with ModelFile.open(model_file) as model:  # so that one level takes a softmax
        top = np.flatnonzero(model.hierarchy().is_root).tolist()
        model.put("single_label_levels", json.dumps([top]))
        model.save("model.h5")
    assert not hmlc("export", "model.h5", "-o", "model.onnx").stderr
    assert str(REPOSITORY).encode() not in (tmp_path / "model.onnx").read_bytes()
    hmlc("predict", shapes.with_name("images"), "--model", "model.h5", "-o", "scores.h5")
    session = onnxruntime.InferenceSession("model.onnx")
    with DataFile.open("scores.h5") as data:
        assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == data.classes
        images = [np.asarray(Image.open(shapes.with_name("images") / name)) for name in data.ids]
        pixels = np.float32(images).transpose(0, 3, 1, 2)
        for rows in (slice(1), slice(None)):
            scores = session.run(["scores"], {"images": pixels[rows]})[0]
            np.testing.assert_allclose(scores, data.scores()[rows], atol=1e-3)


def test_onnx_is_for_a_whole_maple_model(hmlc, shapes, model_file):
    assert "a model file" in hmlc("export", shapes, "-o", "a.onnx", status=1).stderr
    assert "does not go with --top" in hmlc("export", model_file, "--top", 3, "-o", "a.onnx", status=2).stderr
    other = REPOSITORY / "tests/compatibility/version-1/mlmg-model.h5"
    assert "train-maple" in hmlc("export", other, "--format", "onnx", "-o", "a.onnx", status=1).stderr
