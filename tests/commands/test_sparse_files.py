"""Whole commands on sparse files: the same figures as on dense ones, and no array of rows x classes."""

import json
import shlex
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from scipy import sparse

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.matrices import LabelMatrix, cell_matrix
from tests.data.test_dense_and_sparse import twins
from tests.sparse.made_up import HIERARCHY, LEAVES, records

STEPS = [
    ["", "split --test 0.2 --val 0.1", "split --test 0.3 --shots 3"],
    ["", "complete-labels", "complete-labels --negatives"],
    [
        "mask --missing 0.4",
        "mask --missing 0.5 --among all",
        "mask --missing 0.5 --unit rows",
        "mask --coarsen 0.6",
        "mask --keep-positives 2",
    ],
    ["knn-graph -k 5"],
    ["solve-mlmg", "solve-mlmg --fill --calibration degree"],
]


@pytest.fixture
def run(hmlc):
    return lambda line, **keywords: hmlc(*shlex.split(line), **keywords)


def figures(run, path, flags=""):
    return json.loads(
        run(f"score {path} --format json {flags}").stdout, parse_float=lambda text: round(float(text), 9)
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_pipeline_gives_the_same_figures_dense_or_sparse(run, seed):
    random = np.random.default_rng(seed)
    files, features = twins(random, 60)[0], random.normal(size=(60, 3))
    lines = [options[seed] if len(options) == 5 else random.choice(options) for options in STEPS]
    found = []
    for is_sparse, data in enumerate(files):
        data.set_features(features)
        data.save("data.h5")
        for line in filter(None, lines):
            run(f"{line} data.h5 --seed {seed} -o data.h5")
        with DataFile.open("data.h5") as result:
            assert result.is_sparse("labels") == is_sparse
            found.append([result.labels(), result.truth(), figures(run, "data.h5")])
    np.testing.assert_equal(*found, err_msg=str(lines))


@pytest.mark.parametrize("flags", ["", "--assigned"])
def test_the_frequency_baselines_top_classes_are_those_of_its_dense_scores(run, flags):
    twins(np.random.default_rng(0), 60)[0][1].save("data.h5")
    run("train data.h5 --method frequency -o model.h5")
    run(f"predict data.h5 --model model.h5 {flags} -o whole.h5")
    run(f"predict data.h5 --model model.h5 {flags} --top 6 -o top.h5")
    with DataFile.open("whole.h5") as whole, DataFile.open("top.h5") as top:
        expected, found = whole.scores(), top.scores()
    np.testing.assert_array_equal(np.sort(found)[:, -6:], np.sort(expected)[:, -6:])
    np.testing.assert_array_equal(found[np.isfinite(found)], expected[np.isfinite(found)])


def write_texts(path, count, seed, labelled=True):
    texts, leaves = records(count, seed)
    data = DataFile.create([f"{seed}-{row}" for row in range(count)], HIERARCHY.names)
    data.set_text(texts)
    data.set_hierarchy(HIERARCHY, ~HIERARCHY.is_leaf)
    labels = LabelMatrix.of(HIERARCHY.propagate_max(np.eye(len(HIERARCHY), dtype=np.int8)[leaves]), 0)
    data.set_codes("labels", labels)
    data.save(path)
    return leaves


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("flags", ["", "--ensemble --calibration max"])
def test_ml_mg_labels_texts_and_its_model_labels_new_ones(run, monkeypatch, large, flags):
    monkeypatch.setattr(cell_matrix, "MOST_DENSE_CELLS", 0 if large else cell_matrix.MOST_DENSE_CELLS)
    write_texts("data.h5", 300, 0)
    leaves = write_texts("new.h5", 50, 1)
    run("split data.h5 --test 0.2 -o data.h5")
    run("knn-graph data.h5 -k 10 -o data.h5")
    note = run(
        f"solve-mlmg data.h5 {flags} {'--candidates 6' * large} --save-model model.h5 -o solved.h5"
    ).stderr
    assert figures(run, "solved.h5", "--metrics ap")["all"]["ap"] > 0.9
    run("predict data.h5 --model model.h5 --rows all -o same.h5")
    run("predict new.h5 --model model.h5 --assigned -o new.h5")
    with (
        DataFile.open("solved.h5") as solved,
        DataFile.open("same.h5") as same,
        DataFile.open("new.h5") as new,
    ):
        assert solved.is_sparse("scores") == large == ("the rest are held at 0" in note)
        assert solved.attrs("solver").get("covers") == ("candidates" if large else None)
        np.testing.assert_array_equal(same.scores(), solved.scores())
        assert (new.scores()[:, :LEAVES].argmax(axis=1) == leaves).mean() > 0.85
        assert (new.scores().argmax(axis=1) < LEAVES).mean() > 0.85


def test_a_sparse_prior_pulls_as_its_dense_copy_does_and_a_search_runs_on_candidates(run, monkeypatch):
    write_texts("data.h5", 200, 0)
    for line in ("split --test 0.2 --val 0.2", "knn-graph -k 5"):
        run(f"{line} data.h5 -o data.h5")
    run("train data.h5 --method sparse --set fast=true -o model.h5")
    run("predict data.h5 --model model.h5 --rows all --top 3 --assigned -o prior.h5")
    run("solve-mlmg data.h5 --prior prior.h5 -o whole.h5")
    monkeypatch.setattr(cell_matrix, "MOST_DENSE_CELLS", 0)
    run("solve-mlmg data.h5 --prior prior.h5 -o some.h5")
    with DataFile.open("whole.h5") as whole, DataFile.open("some.h5") as some:
        assert some.is_sparse("scores") and not whole.is_sparse("scores")
        np.testing.assert_allclose(some.scores().clip(0), whole.scores(), atol=1e-3)
    assert "tried" in run("solve-mlmg data.h5 --auto --candidates 6 --prior prior.h5 -o auto.h5").stderr
    assert figures(run, "auto.h5", "--metrics ap")["all"]["ap"] > 0.9
    assert "not on candidates" in run("solve-mlmg data.h5 --method admm -o x.h5", status=2).stderr
    run("train data.h5 --method sparse --set fast=true --set refit=true -o model.h5")
    run("predict data.h5 --model model.h5 --rows all -o seen.h5")
    assert "can judge" in run("solve-mlmg data.h5 --search=paper --prior seen.h5 -o x.h5", status=1).stderr


def test_shards_of_text_neighbours_and_of_sparse_scores_merge_into_the_whole(run):
    write_texts("data.h5", 100, 0)
    run("train data.h5 --method mlmg -o model.h5")
    for line, path in (("knn-graph", "graph/instances"), ("predict --model model.h5 --top 2", "scores")):
        run(f"{line} data.h5 -o whole.h5")
        for part in range(3):
            run(f"{line} data.h5 --shard {part}/3 -o {part}.h5")
        run("merge 2.h5 0.h5 1.h5 -o merged.h5")
        with DataFile.open("whole.h5") as whole, DataFile.open("merged.h5") as merged:
            expected, found = whole.read_sparse(path), merged.read_sparse(path)
            assert expected.nnz and not (expected != found).nnz
    run("predict data.h5 --model model.h5 --top 3 --shard 1/3 -o 1.h5")
    assert "differ in 'top'" in run("merge 0.h5 1.h5 2.h5 -o merged.h5", status=1).stderr


def test_no_command_allocates_rows_x_classes(run, tmp_path, monkeypatch):
    """One byte for each cell would be 60 MB."""
    rows, classes, used, random = 15_000, 4000, 300, np.random.default_rng(0)
    monkeypatch.setattr(cell_matrix, "MOST_LISTED_CELLS", 1000)
    data = DataFile.create(list(map(str, range(rows))), [f"c{number}" for number in range(classes)])
    topic = random.integers(20, size=used)
    labels = sparse.csr_array((np.ones(used, np.int8), (np.arange(used), 90 * topic)), (rows, classes))
    data.set_codes("labels", LabelMatrix.of(labels, np.where(np.arange(rows) < used, 0, -1)))
    data.save("data.h5")
    (tmp_path / "tree.tsv").write_text(
        "parent\tchild\n" + "".join(f"p{c // 100}\tc{c}\n" for c in range(classes))
    )
    pairs = np.argsort(topic)
    (tmp_path / "links.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in pairwise(pairs)))
    lines = [
        "complete-labels data.h5 --hierarchy tree.tsv -o data.h5",
        "split data.h5 --test 0.2 --shots 9 -o data.h5",
        "mask data.h5 --keep-positives 1 --coarsen 0.5 --missing 0.5 --unit positives -o other.h5",
        "mask data.h5 --missing 0.2 --unit rows -o data.h5",
        "complete-labels data.h5 --negatives -o other.h5",
        "knn-graph data.h5 --edges links.tsv -o data.h5",
        "solve-mlmg data.h5 --no-ensemble -o solved.h5",  # a learned prior takes larger blocks than this
        "solve-mlmg data.h5 --prior solved.h5 -o solved.h5",
        "train data.h5 --method mlmg --set ensemble=false -o model.h5",
        "predict data.h5 --model model.h5 --shard 0/1 -o part.h5",
        "merge part.h5 -o other.h5",
        "train data.h5 --method frequency -o model.h5",
        "predict data.h5 --model model.h5 --top 5 -o other.h5",
        "cohere solved.h5 -o other.h5",
        "info solved.h5",
        "score solved.h5",
        "export solved.h5 --top 1 -o top.tsv",
    ]
    for line in lines:
        tracemalloc.start()
        run(line)
        imported, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak - imported < rows * classes, line
    with DataFile.open("solved.h5") as solved:
        scores = solved.scores(slice(used))[:, :classes]
        assert (scores.argmax(axis=1) == 90 * topic).mean() > 0.8
