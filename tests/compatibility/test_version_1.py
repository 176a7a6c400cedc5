"""Files of format version 1, which every later release must open. Never regenerate them."""

import json
from pathlib import Path

import numpy as np
import pytest

from hmlc_cli import DataFile, load_hierarchy

FOLDER = Path(__file__).parent / "version-1"


def scores_of(path):
    with DataFile.open(path) as data:
        return data.scores()


def test_the_hierarchy():
    hierarchy = load_hierarchy(FOLDER / "hierarchy.yaml")
    assert sorted(hierarchy.pairs()) == [
        ("cool", "blue"),
        ("cool", "green"),
        ("warm", "red"),
        ("warm", "yellow"),
        ("yellow", "green"),
    ]
    green = hierarchy.info["green"]
    assert (green.part_of, green.code, green.aliases) == (("yellow",), "1.10", ("verdant",))


def test_the_data_file_opens_whole_and_solves_to_its_own_scores(hmlc):
    summary = json.loads(hmlc("info", FOLDER / "data.h5", "--format", "json").stdout)
    assert summary["split"] == {"train": 26, "val": 5, "test": 9}
    assert summary["images"]["packed"] and summary["labels"]["hidden"] > 0 and summary["solver"]["converged"]
    assert "other" not in summary
    hmlc("solve-mlmg", FOLDER / "data.h5", "-o", "solved.h5")
    np.testing.assert_allclose(scores_of("solved.h5"), scores_of(FOLDER / "data.h5"), atol=1e-3)


@pytest.mark.parametrize("kind", ["mlmg", "maple"])
def test_a_model_predicts_what_it_did(hmlc, kind):
    if kind == "maple":
        pytest.importorskip("timm")
    hmlc(
        "predict", FOLDER / "data.h5", "--model", FOLDER / f"{kind}-model.h5", "--rows", "all", "-o", "new.h5"
    )
    np.testing.assert_allclose(scores_of("new.h5"), np.load(FOLDER / f"{kind}-scores.npy"), atol=1e-3)


def test_shards_merge_into_the_model_s_scores(hmlc):
    hmlc("merge", FOLDER / "scores-shard-0.h5", FOLDER / "scores-shard-1.h5", "-o", "merged.h5")
    np.testing.assert_allclose(scores_of("merged.h5"), np.load(FOLDER / "mlmg-scores.npy"), atol=1e-3)


def test_a_model_s_fitted_labels_are_still_not_graded(hmlc):
    hmlc("predict", FOLDER / "data.h5", "--model", FOLDER / "mlmg-model.h5", "--rows", "all", "-o", "new.h5")
    with DataFile.open("new.h5") as data:
        assert data.attrs("scores")["fitted_splits"] == ["train"]


def test_the_cells_that_were_hidden_from_a_model_are_still_graded(hmlc):
    hmlc("predict", FOLDER / "data.h5", "--model", FOLDER / "mlmg-model.h5", "--rows", "all", "-o", "new.h5")
    counts = json.loads(hmlc("score", "new.h5", "--cells", "hidden", "--format", "json").stdout)["counts"]
    assert counts["cells"] > 0 == counts["fitted_cells"]
