import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import preprocessing
from sklearn.impute import SimpleImputer

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import HmlcError
from hmlc_cli.graph.instances import GraphSettings, build_graph, read_graph
from hmlc_cli.graph.scaling import Scaling
from hmlc_cli.graph.weights import class_weights

SCALERS = {
    "none": lambda x: x,
    "minmax": preprocessing.minmax_scale,
    "standard": preprocessing.scale,
    "l2": preprocessing.normalize,
    "hellinger": lambda x: np.sqrt(preprocessing.normalize(x, "l1")),
}


def graph_of(features, **settings):
    data = DataFile.create([f"r{i}" for i in range(features.shape[0])], ["a"])
    data.set_features(features)
    build_graph(data, GraphSettings(**settings))
    return read_graph(data).toarray()


@pytest.mark.parametrize("k, h", [(6, 3), (2, 7)])
def test_instance_weights_follow_the_papers_formula(k, h):
    features = np.random.default_rng(0).normal(size=(50, 4))
    distances = cdist(features, features)
    np.fill_diagonal(distances, np.inf)
    ordered = np.sort(distances, axis=1)
    near = distances <= ordered[:, [k - 1]]
    expected = np.exp(-(distances**2) / np.outer(ordered[:, h - 1], ordered[:, h - 1])) * (near | near.T)
    np.testing.assert_allclose(graph_of(features, k=k, bandwidth_neighbor=h), expected, rtol=1e-4)


def test_balancing_gives_the_doubly_stochastic_rescaling():
    features = np.random.default_rng(0).normal(size=(60, 4))
    expected = graph_of(features, k=8).astype(np.float64)
    for _ in range(2000):
        expected /= expected.sum(axis=0)
        expected /= expected.sum(axis=1, keepdims=True)
    balanced = graph_of(features, k=8, balance=True)
    np.testing.assert_array_equal(balanced, balanced.T)
    np.testing.assert_allclose(balanced, expected, atol=1e-3)


@pytest.mark.parametrize("features", [np.zeros((300, 2)), np.r_[np.eye(9), 1e9 * np.ones((1, 9))], np.eye(1)])
def test_balancing_survives_stars_outliers_and_a_single_row(features):
    plain, balanced = (graph_of(features, k=1, balance=balance) for balance in (False, True))
    np.testing.assert_array_equal(balanced > 0, plain > 0)
    assert balanced.max() <= 1 + 1e-6


@pytest.mark.parametrize("method", SCALERS)
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_scaling_gives_scikit_learns_distances(method, layout):
    random = np.random.default_rng(1)
    features = (random.random((30, 6)) * (random.random((30, 6)) < 0.6)).astype(np.float32)
    features[:, 0], features[3] = 0, 0
    features[[5, 9], [2, 4]] = np.nan
    expected = SCALERS[method](SimpleImputer().fit_transform(features.astype(float)))
    scaled = Scaling.fit(layout(features), method, impute=True).apply(layout(features))
    assert sparse.issparse(scaled) == (layout is sparse.csr_array)
    scaled = sparse.csr_array(scaled).toarray()
    np.testing.assert_allclose(cdist(scaled, scaled), cdist(expected, expected), atol=1e-5)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "value, scale, message",
    [(np.nan, "none", "--impute mean"), (np.inf, "l2", "infinite"), (-1, "hellinger", "negative")],
)
def test_unusable_features_are_named(layout, value, scale, message):
    features = np.eye(5, dtype=np.float32)
    features[3, 1] = value
    with pytest.raises(HmlcError, match=message) as caught:
        graph_of(layout(features), scale=scale)
    assert "row 'r3', column 2" in str(caught.value)


def test_duplicate_rows_get_finite_weights():
    features = np.vstack([np.zeros((12, 2)), np.random.default_rng(2).normal(size=(20, 2))])
    weights = graph_of(features)
    assert np.isfinite(weights).all() and weights[0, 1] == 1 and weights.sum(axis=1).min() > 0


@pytest.mark.parametrize("n", [1, 2, 5])
def test_k_of_n_or_more_joins_all_rows(n):
    assert ((graph_of(np.arange(n, dtype=float)[:, None], k=20) > 0) == ~np.eye(n, dtype=bool)).all()


def test_class_weights_are_the_largest_cosines_of_positives():
    labels = np.random.default_rng(3).integers(-1, 2, size=(300, 9)).astype(np.int8)
    labels[:, 4] = 0
    columns = preprocessing.normalize((labels == 1).T)
    cosine = columns @ columns.T
    np.fill_diagonal(cosine, 0)
    kept = cosine >= np.sort(cosine, axis=1)[:, [-3]]
    np.testing.assert_allclose(class_weights(labels, 3).toarray(), cosine * (kept | kept.T), rtol=1e-6)


@pytest.mark.parametrize(
    "weights, message",
    [([[0, 1], [0, 0]], "not symmetric"), ([[1, 1], [1, 0]], "diagonal"), ([[0, -1], [-1, 0]], "negative")],
)
def test_a_graph_that_would_void_the_certificate_is_refused(weights, message):
    data = DataFile.create(["x", "y"], ["a"])
    data.update("graph/instances", sparse.csr_array(np.array(weights, dtype=float)))
    with pytest.raises(HmlcError, match=message):
        read_graph(data)
