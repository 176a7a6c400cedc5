from itertools import product

import numpy as np
import pytest
from sklearn import metrics as reference

from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.metrics.decisions import answers, count_confusions, errors, outcomes
from hmlc_cli.metrics.pair import Pair
from hmlc_cli.metrics.ranking import ratio
from tests.metrics.cases import CASES, awkward, random_dag


@pytest.mark.parametrize(("kind", "seed"), CASES)
def test_pooled_counts_match_scikit_learn(kind, seed):
    truth, scores = awkward(kind, seed)
    hierarchy = random_dag(seed, truth.shape[1])
    predicted = scores >= 0.5
    closed = np.zeros_like(predicted)
    for row, marks in zip(closed, predicted, strict=True):
        row[hierarchy.with_ancestors(np.flatnonzero(marks).tolist())] = True
    for closure, labels in ((None, predicted), (hierarchy, closed)):
        found = outcomes(Pair.of(truth, scores), 0.5, closure)
        known = truth[truth >= 0], labels[truth >= 0]
        expected = reference.precision_recall_fscore_support(*known, average="binary")[:3]
        assert tuple(found[f"{name}_micro"].of() for name in ("precision", "recall", "f1")) == pytest.approx(
            expected
        )
        assert found["hamming_loss"].of() == pytest.approx(reference.hamming_loss(*known))


def test_each_class_matches_scikit_learn():
    truth, scores = awkward("tied", 0)
    expected = reference.f1_score(truth, scores >= 0.5, average=None, zero_division=np.nan)
    assert ratio(*outcomes(Pair.of(truth, scores), 0.5)["f1_micro"]) == pytest.approx(expected, nan_ok=True)
    weighted = outcomes(Pair.of(truth, scores), 0.5)["f1_weighted"].of()
    assert weighted == pytest.approx(
        reference.f1_score(truth, scores >= 0.5, average="weighted", zero_division=0)
    )


def test_a_float32_score_passes_the_threshold_it_was_written_as():
    pair = Pair.of(np.ones((1, 1)), np.array([[0.7]], dtype=np.float32))
    assert outcomes(pair, np.float64(0.7))["recall_micro"].of() == 1


def test_confusions_match_a_loop_over_all_pairs():
    random = np.random.default_rng(0)
    truth = random.choice(np.int8([1, 0, -1]), (300, 4), p=[0.45, 0.45, 0.1])
    scores = random.choice(np.float32([0.1, 0.7, 0.2]), truth.shape)
    expected = np.zeros((4, 4), dtype=int)
    for row, missed, wrong in product(range(300), range(4), range(4)):
        if (truth[row, missed], truth[row, wrong]) == (1, 0):
            expected[missed, wrong] += scores[row, missed] < 0.5 < scores[row, wrong]
    missed, wrong = (np.vstack(masks) for masks in zip(*errors(Pair.of(truth, scores), 0.7), strict=True))
    assert (missed.T.astype(int) @ wrong).tolist() == expected.tolist()
    assert count_confusions(Pair.of(truth, scores), 0.7) == expected.sum()


def test_answers_of_a_worked_case():
    hierarchy = Hierarchy.from_pairs([("animal", "dog"), ("dog", "beagle"), ("animal", "cat")])
    beagle, cat = ([name in path for name in hierarchy.names] for path in ("animal dog beagle", "animal cat"))
    given = np.array(
        [[name == answer for name in hierarchy.names] for answer in ("beagle", "dog", "", "dog", "cat")]
    )
    pair = Pair.of(np.array([beagle, beagle, beagle, cat, cat]), given)
    found = answers(pair, 0.5, hierarchy, hierarchy.levels)
    assert (found["answered"], found["answer_precision"], found["answer_depth"]) == pytest.approx(
        (4 / 5, 3 / 4, (1 + 2 / 3 + 1) / 5)
    )
    leaves = np.flatnonzero(hierarchy.is_leaf)
    assert answers(pair.among(leaves), 0.5, hierarchy, hierarchy.levels[leaves])["answered"] == 2 / 5
