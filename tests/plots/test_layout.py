from importlib.util import find_spec
from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.plots.canvas import house_style
from hmlc_cli.plots.scatter import OTHER, branches, draw_embeddings
from hmlc_cli.plots.tree import draw_tree, outline
from hmlc_cli.reading.vocabularies.load import load_hierarchy
from tests.support import shell


def overlaps(figure):
    figure.draw_without_rendering()
    boxes = [(text.get_text(), text.get_window_extent().extents) for text in figure.axes[0].texts]
    return [
        (one, other)
        for (one, a), (other, b) in combinations(boxes, 2)
        if a[0] + 1 < b[2] and b[0] + 1 < a[2] and a[1] + 1 < b[3] and b[1] + 1 < a[3]
    ]


def test_260_classes_each_appear_once_under_a_parent_and_do_not_overlap():
    hierarchy = load_hierarchy("corel5k")
    entries, path = outline(hierarchy), []
    assert sorted(entry.node for entry in entries) == list(range(260))
    for entry in entries:
        path[entry.depth :] = [entry.node]
        assert entry.depth + 1 == hierarchy.levels[entry.node]
        assert entry.depth == 0 or path[-2] in hierarchy.parents[entry.node]
    with house_style():
        assert overlaps(draw_tree(hierarchy)) == []


def test_a_deep_chain_needs_no_recursion():
    chain = Hierarchy([str(i) for i in range(3000)], [(i, i + 1) for i in range(2999)])
    assert [entry.depth for entry in outline(chain)] == list(range(3000))


def test_names_in_a_scatter_do_not_overlap():
    hierarchy = load_hierarchy("aid")
    random = np.random.default_rng(0)  # tight clusters, as UMAP makes
    places = random.normal(size=(4, 2))[np.arange(len(hierarchy)) % 4] + random.normal(
        0, 0.03, (len(hierarchy), 2)
    )
    with house_style():
        figure = draw_embeddings({"stage": places}, hierarchy, "")
        assert overlaps(figure) == []
    assert len(figure.axes[0].texts) == len(hierarchy)


def test_umap_keeps_clusters_apart(tmp_path):
    if not find_spec("umap"):
        pytest.skip("needs the maple extra")
    groups = np.arange(10) % 2
    np.save(tmp_path / "x.npy", np.eye(8)[groups] + np.random.default_rng(0).normal(0, 0.05, (10, 8)))
    code = "np.save('y.npy', project(np.load('x.npy'), 'umap', 0))"
    script = f'python -c "import numpy as np; from hmlc_cli.plots.scatter import project; {code}"'
    assert not shell(script, tmp_path, env={"NUMBA_DISABLE_JIT": "1"}).stderr  # compiling takes minutes
    distances = squareform(pdist(np.load(tmp_path / "y.npy"))) + np.diag([np.inf] * 10)
    assert (groups[distances.argmin(axis=1)] == groups).all()


def test_branches_start_below_a_lone_root():
    pairs = [("all", "a"), ("all", "b"), ("a", "a1"), ("a1", "a2"), ("b", "b1"), ("all", "c")]
    assert branches(Hierarchy.from_pairs(pairs)) == [OTHER, "a", "b", "a", "a", "b", OTHER]
