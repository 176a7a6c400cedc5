"""Decision rules, against hand-worked cases and a plain walk down the hierarchy."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from hmlc_cli.data.rules import Promise, Rule, summed_upward
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import ScoreMatrix

PETS = Hierarchy.from_pairs([("dog", "beagle"), ("dog", "pug"), ("cat", "tabby")], ["dog", "cat"])


def decided(rule, rows, hierarchy=PETS):
    scores = ScoreMatrix(np.array(rows, np.float32))
    labels = rule.decide(scores, hierarchy).dense()
    np.testing.assert_array_equal(rule.decide(scores.held_as(sparse=True), hierarchy).dense(), labels)
    return [None if row[0] < 0 else " ".join(np.array(hierarchy.names)[row == 1]) for row in labels]


def test_an_unsure_beagle_is_still_a_dog():
    rows = [
        [0.95, 0.05, 0.9, 0.05, 0.05],
        [0.9, 0.1, 0.5, 0.4, 0.1],
        [0.6, 0.4, 0.25, 0.35, 0.4],
        [np.nan] * 5,
    ]
    assert decided(Rule(0.9, "one"), rows) == ["dog beagle", "dog", "", None]
    assert decided(Rule(0, "one"), rows) == ["dog beagle", "dog beagle", "dog pug", None]
    rare_pugs = Rule(0, "one", np.float32([1, 1, 1, 0.5, 1]))
    assert decided(rare_pugs, rows) == ["dog beagle", "dog pug", "dog pug", None]


def test_a_parent_is_the_answer_where_its_own_share_is_the_greatest():
    assert decided(Rule(0, "one"), [[1, 0, 0.3, 0.2, 0]]) == ["dog"]
    assert decided(Rule(0.7, "one", assigned=True), [[0.2, 0, 0.3, 0.3, 0.2]]) == ["dog"]


def test_thresholds_obey_the_hierarchy():
    rows = [[0.3, 0.7, 0.3, 0.1, 0.2]]
    assert decided(Rule(0.7), rows) == ["cat"]
    assert decided(Rule(thresholds=np.float32([0.9, 0.9, 0.3, 0.3, 0.3])), rows) == ["dog beagle"]
    assert decided(Rule(0.25, promise=Promise("precision", 0.9)), rows) == ["dog beagle"]


def test_a_rule_survives_as_attributes_and_follows_its_classes():
    rule = Rule(0.3, "one", np.float32([0.1, 0.2, 0.6]), Promise("recall", 0.8, 0.9, "all", 40, False))
    again = Rule.of(rule.attrs())
    assert (again.threshold, again.paths, again.promise) == (0.3, "one", rule.promise)
    np.testing.assert_allclose(again.over(np.array([2, -1, 0])).thresholds, [0.6, 0.2, 0.1])
    assert Rule.of({"method": "import"}) is None


@pytest.mark.parametrize("seed", range(5))
def test_answers_in_any_dag_are_those_of_a_walk_down_it(seed):
    random = np.random.default_rng(seed)
    edges = [(parent, child) for child in range(3, 14) for parent in random.integers(child, size=2)]
    dag = Hierarchy([f"c{i}" for i in range(14)], edges)
    shares = random.dirichlet([0.3] * 14, 50).astype(np.float32) + 1e-6
    scores = summed_upward(csr_array(shares * 0.999), dag).toarray()
    under = dag.propagate_max(np.eye(14, dtype=bool))
    np.testing.assert_allclose(scores, 0.999 * shares @ under, atol=1e-6)  # each class counts once
    for row, found in zip(scores, decided(Rule(0.3, "one"), scores, dag), strict=True):
        answer, options, own = [], np.flatnonzero(dag.is_root).tolist(), 0
        while options and row[best := max(sorted(options), key=row.__getitem__)] >= max(0.3, own):
            answer, options = [best], dag.children[best]
            own = row[best] - row[options].sum(dtype=float)
        assert found == " ".join(dag.names[c] for c in dag.with_ancestors(answer))


@pytest.mark.parametrize("thresholds", [None, np.ones(3, np.float32)])
def test_a_leaf_that_has_gained_a_child_is_still_an_answer(thresholds):
    hierarchy = Hierarchy.from_pairs([("cat", "lion")], ["cat", "lion", "oak"])
    scores = ScoreMatrix(np.array([[0.9, 0, 0.1]], np.float32))
    decided = Rule(0.0, "one", thresholds, to_leaves=True).decide(scores, hierarchy)
    assert decided.dense().tolist() == [[1, 0, 0]]
