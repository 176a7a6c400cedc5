"""A graph that is extended to new rows equals one built afresh."""

import numpy as np
import pytest

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.graph.instances import EARLIER, GraphSettings, build_graph, make_graph, make_room
from tests.sparse.made_up import records


def with_features(features):
    data = DataFile.create(map(str, range(len(features))), ["a"])
    data.set_features(features)
    return data


@pytest.mark.parametrize("change", ["none", "features", "settings"])
def test_only_new_rows_are_searched_unless_something_else_changed(tmp_path, caplog, change):
    caplog.set_level("INFO")
    features = np.random.default_rng(0).normal(size=(330, 5)).astype(np.float32)
    settings = GraphSettings(k=8, scale="l2", balance=True)
    data = with_features(features[:300] * (np.arange(1, 6) if change == "features" else 1))
    build_graph(data, GraphSettings(k=9) if change == "settings" else settings)
    data.put("ids", list(map(str, range(330))))
    del data.ids
    make_room(data)
    data.put("features", features)
    data.save(tmp_path / "grown.h5")
    with DataFile.open(tmp_path / "grown.h5") as grown:
        assert not grown.has("graph/instances")
        weights = build_graph(grown, settings).weights.toarray()
        assert not grown.has(EARLIER)
    np.testing.assert_allclose(
        weights, build_graph(with_features(features), settings).weights.toarray(), 1e-5
    )
    assert ("extended the graph of the first 300 rows" in caplog.text) == (change == "none")


def test_new_texts_join_nearly_as_in_a_whole_search(caplog):
    caplog.set_level("INFO")
    texts, settings = list(records(210, 0)[0]), GraphSettings(k=8)
    data = DataFile.create(map(str, range(200)), ["a"])
    data.set_text(texts[:200])
    build_graph(data, settings)
    data.put("ids", list(map(str, range(210))))
    make_room(data)
    data.put("text", texts)
    vars(data).pop("ids", None)
    grown, whole = build_graph(data, settings).weights, make_graph(texts, settings).weights
    assert "extended the graph" in caplog.text
    assert abs(grown - whole).sum() < 0.05 * whole.sum()
