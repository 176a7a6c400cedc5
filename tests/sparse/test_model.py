from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from hmlc_cli import resources
from hmlc_cli.data.sparse import SparseMatrix
from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.sparse.effort import FAST, Effort
from hmlc_cli.sparse.model import fit_indexer
from hmlc_cli.sparse.widening import widened
from hmlc_cli.text.vectoriser import Records
from tests.sparse.made_up import HIERARCHY, LEAVES, TWIGS, closed, records

TEXTS, GIVEN = records(400, 0)
NEW, TRUE = records(600, 1)
QUICK = replace(FAST, reranker_rows=100)


def fit(labels, texts=TEXTS, features=None, names=HIERARCHY.names, effort=QUICK):
    matrix = SparseMatrix.from_dense(labels.astype(np.int8), [0, -1])
    return fit_indexer(Records(texts, features), matrix, HIERARCHY, names, effort)


def chances(model, texts=NEW, features=None):
    return model.assigned(Records(texts, features)).toarray()


def accuracy(scores, truth=TRUE):
    return np.mean(scores.argmax(axis=1) == truth)


@pytest.fixture(scope="module")
def model():
    return fit(closed(GIVEN), effort=Effort())


def test_it_finds_the_assigned_class_with_a_fitting_probability(model):
    scores = chances(model)
    assert accuracy(scores) > 0.97
    assert scores.sum(axis=1).mean() == pytest.approx(1, abs=0.1)


def test_implied_scores_obey_the_hierarchy(model):
    scores = model.implied(Records(NEW)).toarray()
    assert (HIERARCHY.propagate_max(scores) == scores).all()
    assert accuracy(scores[:, LEAVES:], TRUE // TWIGS) > 0.97


def test_a_row_is_scored_alike_in_any_company_and_with_any_threads(model, monkeypatch):
    whole = chances(model)
    assert (chances(model, NEW[550:553]) == whole[550:553]).all()
    monkeypatch.setattr(resources, "_chosen_threads", 3)
    assert (chances(model) == whole).all()


def test_empty_unknown_and_huge_texts(model):
    empty, strange, huge = chances(model, ["", "ξένες λέξεις", (NEW[0] + " ") * 130_000])
    assert (empty == strange).all()
    assert 0 < empty[:LEAVES].min() <= empty.max() < 0.3
    assert huge.argmax() == TRUE[0]


def test_it_trains_on_empty_texts_and_on_one_row():
    assert np.isfinite(chances(fit(closed(GIVEN[:5]), [""] * 5, effort=Effort()), NEW[:2])).all()
    assert chances(fit(closed(GIVEN[:1]), TEXTS[:1], effort=Effort()), TEXTS[:1]).argmax() == GIVEN[0]


def test_a_class_with_no_row_is_found_by_its_name():
    texts = [text for text, leaf in zip(TEXTS, GIVEN, strict=True) if leaf]
    model = fit(closed(GIVEN[GIVEN > 0]), texts, names=["Vulkan", *HIERARCHY.names[1:]])
    named, other = chances(model, ["Die Vulkane und ein Vulkan", NEW[0]])
    assert named.argmax() == 0
    assert other[0] < 0.05


def test_a_later_class_changes_no_other_score():
    labels = closed(GIVEN)
    labels[:50], labels[50:100, 0] = -1, -1
    model = fit(labels)
    wider = Hierarchy([*HIERARCHY.names, "late"], [*HIERARCHY.edges.tolist(), (LEAVES, len(HIERARCHY))])
    scores = chances(widened(model, wider, [*HIERARCHY.names, "Ξένες"]), [*NEW[:20], "ξένες λέξεις"])
    assert scores[:20, :-1] == pytest.approx(chances(model, NEW[:20]), abs=0.01)
    assert scores[20].argmax() == len(HIERARCHY)


def test_unknown_cells_are_not_negatives():
    labels = closed(GIVEN)
    labels[np.random.default_rng(0).random(len(labels)) < 0.7, 0] = -1
    unknown, negative = (
        chances(fit(each, effort=FAST))[TRUE == 0, 0].mean() for each in (labels, labels.clip(0))
    )
    assert unknown > 0.7
    assert negative < 0.5


def test_positives_alone_are_enough():
    assert accuracy(chances(fit(2 * closed(GIVEN) - 1))) > 0.9


def test_unlabelled_and_coarse_rows_help():
    texts, given = records(2000, 2, own_words=200)
    new, true = records(600, 3, own_words=200)
    labels = closed(given)
    few = accuracy(chances(fit(labels[:200], texts[:200], effort=FAST), new), true)
    labels[200:, :LEAVES] = -1
    coarse = chances(fit(labels, texts, effort=FAST), new)
    labels[200:] = -1
    unlabelled = accuracy(chances(fit(labels, texts, effort=FAST), new), true)
    assert few + 0.1 < min(unlabelled, accuracy(coarse, true))
    assert coarse[:, LEAVES:].max() < 0.1  # a coarse label is not taken as an assigned one


@pytest.mark.parametrize("kind", ["dense", "sparse"])
def test_features_serve_in_place_of_text(kind):
    def features(leaves, seed):
        rng = np.random.default_rng(seed)
        if kind == "dense":
            return (np.eye(LEAVES)[leaves] * 6 + rng.normal(size=(len(leaves), LEAVES))) * 10.0 ** np.arange(
                LEAVES
            )
        return sparse.csr_array(rng.poisson(np.repeat(np.eye(LEAVES)[leaves], 10, axis=1) + 0.02))

    model = fit(closed(GIVEN), None, features(GIVEN, 0), effort=Effort(reranker_rows=100))
    assert accuracy(chances(model, None, features(TRUE, 1))) > 0.95


def test_labels_with_no_positive_are_refused():
    with pytest.raises(HmlcError, match="no training row has a positive"):
        fit(0 * closed(GIVEN))
