"""The sparse method from the command line."""

import json

import h5py
import numpy as np
import pytest

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.learners.contract import Runtime
from hmlc_cli.learners.fitting import fit
from hmlc_cli.learners.registry import make_learner
from hmlc_cli.learners.stored import from_bytes
from hmlc_cli.learners.training_set import TrainingSet
from tests.sparse.made_up import HIERARCHY, LEAVES, records


def write_records(path, texts, codes):
    parts = (text.partition("\n") for text in texts)
    lines = (
        json.dumps({"id": f"{path.stem}{i}", "title": title, "abstract": abstract, "codes": [code]}) + "\n"
        for i, ((title, _, abstract), code) in enumerate(zip(parts, codes, strict=True))
    )
    path.write_text("".join(lines))


@pytest.fixture
def library(hmlc, tmp_path):
    """Records of leaf0 are catalogued under its parent."""
    codes = np.array(["branch0", *HIERARCHY.names[1:]])
    for name, count, seed in [("old", 300, 0), ("new", 60, 1)]:
        texts, leaves = records(count, seed)
        write_records(tmp_path / f"{name}.jsonl", texts, codes[leaves])
    (tmp_path / "edges.tsv").write_text(
        "".join(f"{a}\t{b}\n" for a, b in [("parent", "child"), *HIERARCHY.pairs()])
    )
    flags = "--test-table new.jsonl --text title,abstract --label-columns codes --hierarchy edges.tsv"
    hmlc("import", "old.jsonl", *flags.split(), "--descendants", "negative", "-o", "library.h5")
    return tmp_path / "library.h5"


def test_from_raw_records_to_a_score(hmlc, library, tmp_path):
    assert "chose sparse" in hmlc("train", library, "--set", "fast=true", "-o", "model.h5").stderr
    for flags in (["--assigned"], []):
        hmlc("predict", library, "--model", "model.h5", "--top", 3, *flags, "-o", "scored.h5")
        report = hmlc("score", "scored.h5", *flags, "--metrics", "ndcg_at_1", "--format", "json").stdout
        assert json.loads(report)["all"]["ndcg_at_1"] > 0.95
    texts, leaves = records(2, 5)
    write_records(tmp_path / "later.jsonl", [*texts, ""], ["x"] * 3)
    hmlc("import", "later.jsonl", "--text", "title,abstract", "-o", "later.h5")
    warned = hmlc("predict", "later.h5", "--model", "model.h5", "--assigned", "-o", "scored.h5").stderr
    assert "no text in 1 row: 'later2'" in warned
    with DataFile.open("scored.h5") as data:
        best = data.score_matrix().dense().argmax(axis=1)
        assert [data.classes[j] for j in best[:2]] == [f"leaf{leaf}" for leaf in leaves]
    # A class that came after the model, as in a test file of its own, is found by its name.
    write_records(tmp_path / "later.jsonl", [*texts, "Volcanoes"], [*(f"leaf{j}" for j in leaves), "v1"])
    (tmp_path / "names.csv").write_text("code,name\nv1,Volcanoes\n")
    labels = ["--label-columns", "codes", "--class-names", "names.csv"]
    hmlc("import", "later.jsonl", "--text", "title,abstract", *labels, "-o", "later.h5")
    told = hmlc("predict", "later.h5", "--model", "model.h5", "--assigned", "-o", "scored.h5").stderr
    assert "1 class with no training row by name alone: 'v1'" in told
    report = hmlc("score", "scored.h5", "--assigned", "--metrics", "ndcg_at_1", "--format", "json").stdout
    assert json.loads(report)["all"]["ndcg_at_1"] == 1


def test_records_imported_apart_are_graded_on_every_class_of_the_model(hmlc, library, tmp_path):
    """Their texts are not about their one class, so the model's first suggestions are all wrong."""
    texts, leaves = records(12, 5)
    write_records(tmp_path / "later.jsonl", np.array(texts)[leaves != 5], ["leaf5"] * sum(leaves != 5))
    hmlc("train", library, "--set", "fast=true", "-o", "model.h5")
    for flags in ([], ["--hierarchy", "edges.tsv"]):
        hmlc(
            "import",
            "later.jsonl",
            "--text",
            "title,abstract",
            "--label-columns",
            "codes",
            *flags,
            "-o",
            "a.h5",
        )
        hmlc("predict", "a.h5", "--model", "model.h5", "--assigned", "-o", "a.h5")
        report = json.loads(
            hmlc("score", "a.h5", "--assigned", "--metrics", "ndcg@1", "--format", "json").stdout
        )
        assert (report["all"]["ndcg_at_1"], report["counts"]["unknown_cells"]) == (0, 0)


def test_a_model_scores_alike_before_and_after_it_is_stored(library):
    with DataFile.open(str(library)) as data:
        training = TrainingSet.of(data, ["text"]).without_rows(np.arange(data.n_rows) < 100)
        training.split[:100] = 0  # unlabelled
        trained = fit(make_learner("sparse", {"neighbors": 5}), training, Runtime())
    loaded = from_bytes(trained.file.to_bytes(), "model.h5")
    before, after = (each.scores(training.inputs, Runtime()).dense() for each in (trained, loaded))
    assert (before == after).all()


def test_features_get_dense_scores(hmlc, tmp_path):
    rng = np.random.default_rng(0)
    leaves = rng.integers(LEAVES, size=200)
    features = 5 * np.eye(LEAVES)[leaves] + rng.normal(size=(200, LEAVES))
    features[0, 0] = np.nan
    np.save(tmp_path / "x.npy", features)
    np.save(tmp_path / "y.npy", np.eye(LEAVES, dtype=np.int8)[leaves])
    hmlc("import", "--features", "x.npy", "--labels", "y.npy", "-o", "a.h5")
    hmlc("split", "a.h5", "--test", 0.3, "-o", "a.h5")
    hmlc("train", "a.h5", "--method", "sparse", "--set", "fast=true", "-o", "model.h5")
    hmlc("predict", "a.h5", "--model", "model.h5", "-o", "a.h5")
    with DataFile.open("a.h5") as data:
        scores, test = data.read("scores"), data.split() == 2
    assert np.mean(scores[test].argmax(axis=1) == leaves[test]) > 0.9


def test_a_model_takes_more_rows_and_classes_and_forgets_none(hmlc, tmp_path):
    (texts, leaves), (new, truth) = records(400, 0), records(120, 1)
    texts, codes, late = np.array(texts), np.array(HIERARCHY.names)[leaves], leaves == 3
    write_records(tmp_path / "new.jsonl", new, np.array(HIERARCHY.names)[truth])
    flags = ["--text", "title,abstract", "--label-columns", "codes"]
    hmlc("import", "new.jsonl", *flags, "-o", "new.h5")

    def trained(name, texts, codes, *options):
        """Its labelled rows, and its best class for each new text."""
        write_records(tmp_path / "rows.jsonl", texts, codes)
        hmlc("import", "rows.jsonl", *flags, "-o", "rows.h5")
        hmlc("train", "rows.h5", *options, "-o", name)
        hmlc("predict", "new.h5", "--model", name, "--rows", "all", "-o", "scored.h5")
        with DataFile.open("scored.h5") as data, h5py.File(name) as model:
            return len(model["model/indexer/collection/ids"]), np.array(data.classes)[
                data.scores().argmax(axis=1)
            ]

    wanted = np.array(HIERARCHY.names)[truth]
    trained("first.h5", texts[~late], codes[~late], "--set", "fast=true")
    # Only the rows of a new class, whose words are new too, under ids that other rows have had.
    rows, found = trained("second.h5", texts[late], codes[late], "--init", "first.h5")
    assert rows == 400 and np.mean(found == wanted) > 0.9 and np.mean(found[truth == 3] == "leaf3") > 0.8
    # Known rows are not added again, and their labels are the new ones.
    corrected = np.where(codes == "leaf0", "leaf1", codes)[~late]
    rows, found = trained("third.h5", texts[~late], corrected, "--init", "second.h5")
    assert rows == 400 and np.mean(found == np.where(truth == 0, "leaf1", wanted)) > 0.9
    refused = hmlc("train", "rows.h5", "--init", "first.h5", "--set", "fast=false", "-o", "x.h5", status=2)
    assert "fast=true, which cannot change" in refused.stderr
