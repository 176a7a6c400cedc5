import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import pairwise_distances

from hmlc_cli.graph import instances
from hmlc_cli.graph.approx import ListSearch
from hmlc_cli.graph.instances import find_neighbors, make_graph
from hmlc_cli.graph.settings import GraphSettings
from tests.sparse.made_up import records


@pytest.fixture
def points():
    """Rows of very different lengths, with negative values, duplicates and empty ones."""
    random = np.random.default_rng(0)
    rows = sparse.random_array((600, 3000), density=0.005, rng=random, data_sampler=random.normal).toarray()
    rows = (rows[:30][random.integers(30, size=600)] + 0.5 * rows) * random.uniform(0.2, 2, (600, 1))
    rows[:3], rows[3:6] = 0, rows[6]
    return sparse.csr_array(rows.astype(np.float32))


def test_wide_sparse_rows_are_searched_by_their_shared_features(points, monkeypatch):
    distances = pairwise_distances(points.astype(float))
    monkeypatch.setattr(instances, "MOST_EXACT_PRODUCTS", 0)
    found = find_neighbors(points, GraphSettings(k=10))
    indices, near = found.indices, found.distances
    assert found.method == "approx" and (indices != np.arange(600)[:, None]).all()
    np.testing.assert_allclose(near, np.take_along_axis(distances, indices, 1), rtol=1e-4, atol=1e-5)
    recall = (near <= np.sort(distances)[:, [10]] * 1.0001).mean()
    assert recall > 0.95 and found.recall == pytest.approx(recall, abs=0.02)
    part = find_neighbors(points, GraphSettings(k=10), slice(100, 300))
    np.testing.assert_array_equal(part.indices, indices[100:300])
    assert (ListSearch(points).of_queries(points, 5).distances[:, 0] == 0).all()


@pytest.mark.parametrize("method", ["exact", "approx"])
def test_texts_are_joined_by_their_squared_cosine_and_those_with_no_word_to_nothing(method):
    texts, leaves = records(300, 0)
    graph = make_graph([*texts, "", " ", "?!"], GraphSettings(k=5, method=method))
    weights, points = graph.weights.toarray(), graph.points.values
    cosines = (points @ points.T).toarray()[:300, :300] * (1 - np.eye(300))
    nearest = cosines >= np.sort(cosines)[:, [-5]]
    assert not weights[300:].any()
    np.testing.assert_allclose(weights[:300, :300], cosines**2 * (nearest | nearest.T), atol=1e-5)
    assert (leaves[weights[:300].argmax(axis=1)] == leaves).mean() > 0.8
