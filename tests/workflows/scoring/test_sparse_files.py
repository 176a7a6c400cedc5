"""One problem in a dense file and in a sparse one."""

import numpy as np
import pytest
from scipy import sparse as scipy_sparse

from hmlc_cli import DataFile, attach_hierarchy, complete_labels, mask_labels
from hmlc_cli.data.datafile import ABSENT
from hmlc_cli.matrices import CellMatrix, cell_matrix
from hmlc_cli.matrices import scores as score_matrices
from tests.metrics.cases import brute_top_k, random_dag
from tests.workflows.scoring.files import result_of, write_edges

N, M = 40, 16


def write_both(seed):
    """Labels that name leaves and some inner classes; scores for a few classes of most rows."""
    random, hierarchy = np.random.default_rng(seed), random_dag(seed, M)
    given = [
        name
        for name, leaf in zip(hierarchy.names, hierarchy.is_leaf, strict=True)
        if leaf or random.random() < 0.5
    ]
    labels = (random.random((N, len(given))) < 0.15).astype(np.int8)
    if seed % 2:
        labels[random.random(labels.shape) < random.random((N, 1)) ** 2] = -1
    labels[[3, 33]] = -1
    data = DataFile.create([f"r{row}" for row in range(N)], given)
    data.set_codes("truth", labels)
    data.set_codes("labels", labels)
    attach_hierarchy(data, hierarchy)
    if seed % 3 == 2:
        mask_labels(data, 0.6, seed=seed)
    else:
        data.set_codes("split", np.repeat([0, 2], N // 2))
    if seed % 4 < 2:
        complete_labels(data)
    scores = random.integers(0, 12, (N, M)).astype(np.float32) / 11
    scores[random.random((N, M)) < random.random((N, 1)) ** 0.5] = -np.inf
    scores[[5, 25]] = np.nan
    data.set_scores(scores, "import")
    data.save("dense.h5")
    for path in filter(data.has, ABSENT):
        data.put(path, CellMatrix.of(data.read(path)).held_as(sparse=True), data.attrs(path))
    data.save("sparse.h5")
    write_edges(pairs=hierarchy.pairs()[1:])
    return data, given, labels, scores


def flat(tree, path=()):
    if not isinstance(tree, dict | list):
        return {path: tree}
    items = tree.items() if isinstance(tree, dict) else enumerate(tree)
    found = {key: value for name, branch in items for key, value in flat(branch, (*path, name)).items()}
    return {key: value for key, value in found.items() if key[-1] not in ("fmax_threshold", "smin_threshold")}


@pytest.mark.parametrize("seed", range(8))
def test_either_storage_gives_the_same_result(hmlc, seed, monkeypatch):
    write_both(seed)
    monkeypatch.setattr(cell_matrix, "THIN", 0 if seed < 6 else 16)
    if seed % 2:  # as a large file is read
        monkeypatch.setattr(score_matrices, "HELD_CELLS", 0)
        monkeypatch.setattr(cell_matrix, "BLOCK_CELLS", 100)
    flags = [
        ["--metrics", "all", "--per-class"],
        ["--metrics", "default,psp@3,f1@2,confusions,smin_weighted", "--assigned", "--exclude", "c2"],
        ["--convention", "cafa", "--hierarchy", "edges.tsv", "--metrics", "fmax,smin_weighted"],
        ["--metrics", "auprc,ndcg@3", "--bootstrap", "3", "--zeros", "unknown" if seed % 2 else "negative"],
    ]
    some = [*flags[(1, 0, 0, 2, 2, 1, 3, 3)[seed]], "--missing", "lowest" if seed % 2 else "skip"]
    expected, found = (flat(result_of(hmlc, name, *some)) for name in ("dense.h5", "sparse.h5"))
    assert found == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("seed", [0, 4])
def test_assigned_grades_the_labels_as_they_were_given(hmlc, seed):
    data, given, labels, scores = write_both(seed)
    truth = np.zeros((N, M), np.int8)
    truth[:, : len(given)] = labels
    rows = [row for row in range(N // 2, N) if row not in (25, 33)]
    expected = brute_top_k(truth[rows], scores[rows], 3, data.hierarchy().levels)
    flags = ["--assigned", "--missing", "skip", "--metrics", "ndcg@3,f1@3"]
    found = result_of(hmlc, "sparse.h5", *flags)["all"]
    assert found == pytest.approx({"ndcg_at_3": expected["ndcg"], "f1_at_3": expected["f1"]})


@pytest.mark.parametrize("method", ["isotonic", "max"])
def test_cohere_is_the_same_and_stays_sparse(hmlc, method, monkeypatch):
    monkeypatch.setattr(cell_matrix, "THIN", 0)
    write_both(1)
    for name in ("dense", "sparse"):
        hmlc("cohere", f"{name}.h5", "--method", method, "-o", f"{name}.h5")
    with DataFile.open("dense.h5") as dense, DataFile.open("sparse.h5") as sparse:
        assert sparse.is_sparse("scores") and not dense.is_sparse("scores")
        np.testing.assert_allclose(sparse.scores(), dense.scores(), atol=1e-6)


def test_scipy_matrices_are_never_made_dense(hmlc):
    n, m = 300_000, 5_000  # 6 GB as an array
    rows, columns = np.arange(100), np.arange(100) * 7
    truth = scipy_sparse.csr_array((np.ones(100, np.int8), (rows, columns)), (n, m))
    scores = scipy_sparse.csr_array((np.full(100, -2.0), (rows, columns + (rows % 4 == 0))), (n, m))
    scipy_sparse.save_npz("truth.npz", truth)
    scipy_sparse.save_npz("scores.npz", scores)
    result = result_of(hmlc, "scores.npz", "--truth", "truth.npz", "--metrics", "recall@5", "--no-baseline")
    assert result["all"] == {"recall_at_5": 0.75}
