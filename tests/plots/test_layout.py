from itertools import combinations

import numpy as np

from hmlc_cli.formats.hierarchies.load import load_hierarchy
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.plots.canvas import house_style
from hmlc_cli.plots.scatter import OTHER, branches, draw_embeddings
from hmlc_cli.plots.tree import draw_tree, outline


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
    places = np.random.default_rng(0).normal(size=(len(hierarchy), 2))
    with house_style():
        figure = draw_embeddings({"stage": places}, hierarchy, "")
        assert overlaps(figure) == []
    assert len(figure.axes[0].texts) > 0.8 * len(hierarchy)


def test_branches_start_below_a_lone_root():
    pairs = [("all", "a"), ("all", "b"), ("a", "a1"), ("a1", "a2"), ("b", "b1"), ("all", "c")]
    assert branches(Hierarchy.from_pairs(pairs)) == [OTHER, "a", "b", "a", "a", "b", OTHER]
