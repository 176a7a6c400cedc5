import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from hmlc_cli import resources
from hmlc_cli.graph.exact import ExactSearch
from hmlc_cli.graph.instances import GraphSettings, find_neighbors

AWKWARD = {
    "normal": lambda random: random.normal(size=(150, 7)),
    "ties and duplicates": lambda random: random.integers(2, size=(150, 4)),
    "far from the origin": lambda random: 1e4 + random.normal(size=(150, 7)),
    "tight distant clusters": lambda random: (
        3e3 * random.integers(2, size=(150, 1)) + random.random((150, 7))
    ),
    "huge": lambda random: 1e30 * random.normal(size=(150, 7)),
    "tiny": lambda random: 1e-30 * random.normal(size=(150, 7)),
    "all equal": lambda random: np.zeros((150, 3)),
}


def brute_force(points, k, queries=None):
    distances = cdist(points if queries is None else queries, points)
    if queries is None:
        np.fill_diagonal(distances, np.inf)
    order = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return order, np.take_along_axis(distances, order, axis=1)


@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("k", [5, 149])
def test_exact_search_matches_brute_force_across_tiles(kind, layout, k):
    points = AWKWARD[kind](np.random.default_rng(0)).astype(np.float32)
    search = ExactSearch(layout(points))
    search.tile_rows, search.tile_columns = 64, 40
    indices, distances = brute_force(points, k)
    found = search.of_points(k)
    np.testing.assert_allclose(found.distances, distances, rtol=1e-6)
    np.testing.assert_array_equal(found.indices[:, :5], indices[:, :5])


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_new_rows_may_match_a_point_exactly(layout):
    points = np.random.default_rng(1).normal(size=(80, 5)).astype(np.float32)
    queries = np.vstack([points[:3], points[:10] + 0.3])
    found = ExactSearch(layout(points)).of_queries(queries, 4)
    np.testing.assert_array_equal(found.indices, brute_force(points, 4, queries)[0])


def test_the_distance_matrix_is_never_whole_in_memory(monkeypatch):
    monkeypatch.setattr(resources, "_chosen_threads", 1)
    points = np.random.default_rng(2).normal(size=(12000, 4)).astype(np.float32)
    tracemalloc.start()
    ExactSearch(points).of_points(5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12000**2  # a quarter of it in float32


def test_approximate_search_reports_its_true_recall_and_ignores_threads_and_shards(monkeypatch):
    random = np.random.default_rng(3)
    points = (random.normal(size=(4500, 6)) @ random.normal(size=(6, 15))).astype(np.float32)
    settings = GraphSettings(k=10, method="approx")
    whole = find_neighbors(points, settings)
    truth = brute_force(points, 10)[0]
    recall = (whole.indices[:, :, None] == truth[:, None, :]).any(axis=2).mean()
    assert recall >= 0.95
    assert whole.recall == pytest.approx(recall, abs=0.01)
    monkeypatch.setattr(resources, "_chosen_threads", 1)
    part = find_neighbors(points, settings, slice(2100, 4400))
    np.testing.assert_array_equal(part.indices, whole.indices[2100:4400])


def test_approximate_search_finds_k_neighbours_among_duplicates():
    points = np.repeat(np.eye(4, dtype=np.float32), 30, axis=0)
    found = find_neighbors(points, GraphSettings(k=40, method="approx"))
    np.testing.assert_allclose(found.distances, brute_force(points, 40)[1], rtol=1e-6)


@pytest.mark.parametrize("kind", AWKWARD)
def test_the_torch_search_equals_the_numpy_one(kind):
    torch = pytest.importorskip("torch")
    points = AWKWARD[kind](np.random.default_rng(4)).astype(np.float32)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    found = find_neighbors(points, GraphSettings(k=8), device=device)
    np.testing.assert_array_equal(found.indices, brute_force(points, 8)[0])
