"""Files of release 0.1.0, with what they gave then in kept.npz. Never regenerate them."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest

from hmlc_cli import DataFile

FOLDER = Path(__file__).parent / "version-2"
KEPT = np.load(FOLDER / "kept.npz")
ON_IMAGES = {"maple", "maple-paper", "zero-shot", "c-hmcnn-images", "himulcone", "hmi"}


def arrays_of(path):
    with h5py.File(path) as file:
        names = []
        file.visit(names.append)
        return {name: file[name][()] for name in names if isinstance(file[name], h5py.Dataset)}


@pytest.mark.parametrize("name", ["dense", "sparse"])
def test_a_data_file_opens_whole_and_is_saved_whole(hmlc, name):
    with DataFile.open(FOLDER / f"{name}.h5") as data:
        for part in ("labels", "truth", "scores"):
            np.testing.assert_array_equal(getattr(data, part)(), KEPT[f"{name}-data-{part}"])
        assert {"red", "warm"} < set(data.class_names())
        assert "grey" in data.vocabulary().titles
        data.save("saved.h5")
    old, new = arrays_of(FOLDER / f"{name}.h5"), arrays_of("saved.h5")
    for path in old.keys() - {
        "hierarchy/yaml",
        "hierarchy/whole",
        "class_names/classes",
        "class_names/names",
    }:
        np.testing.assert_array_equal(new[path], old[path], path)
    assert json.loads(hmlc("info", "saved.h5", "--format", "json").stdout)["format_version"] == 3

    then = json.loads((FOLDER / f"{name}-score.json").read_text())["all"]
    for path in (FOLDER / f"{name}.h5", "saved.h5"):
        now = json.loads(hmlc("score", path, "--format", "json").stdout)["all"]
        assert {key: now[key] for key in then} == pytest.approx(then)


@pytest.mark.parametrize("model", sorted(path.stem for path in (FOLDER / "models").iterdir()))
def test_a_model_predicts_what_it_did(hmlc, model):
    if model in ON_IMAGES:
        pytest.importorskip("timm")
    data = FOLDER / ("sparse.h5" if model.endswith("-text") else "dense.h5")
    hmlc("predict", data, "--model", FOLDER / "models" / f"{model}.h5", "--rows", "all", "-o", "new.h5")
    with DataFile.open("new.h5") as scored:
        np.testing.assert_allclose(scored.scores(), KEPT[model], atol=1e-3)


@pytest.mark.parametrize("kind", ["graph", "features", "scores", "top"])
def test_shards_merge_into_what_they_did(hmlc, kind):
    hmlc("merge", *(FOLDER / "shards" / f"{kind}-{part}.h5" for part in (0, 1)), "-o", "merged.h5")
    with DataFile.open("merged.h5") as data:
        if kind == "graph":
            found = data.read_sparse("graph/instances").toarray()
        else:
            found = data.features() if kind == "features" else data.scores()
    np.testing.assert_allclose(found, KEPT[f"shards-{kind}"], atol=1e-6)
