from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize

from hmlc_cli import resources
from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import LabelMatrix
from hmlc_cli.matrices.products import unit_rows
from hmlc_cli.sparse import linear
from hmlc_cli.sparse.continuing import over_classes
from hmlc_cli.sparse.evidence import FAST, Effort
from hmlc_cli.sparse.model import Training, fit_indexer
from hmlc_cli.sparse.targets import make_targets
from hmlc_cli.text.vectoriser import Records
from tests.sparse.made_up import HIERARCHY, LEAVES, TWIGS, WORDS, closed, records

TEXTS, GIVEN = records(400, 0)
NEW, TRUE = records(600, 1)
QUICK = replace(FAST, reranker_rows=100)


def fitted(labels, texts=TEXTS, features=None, names=HIERARCHY.names, effort=QUICK, columns=(), copies=None):
    hierarchy = HIERARCHY.titled(dict(zip(HIERARCHY.names, names, strict=True)))
    copies = np.arange(len(labels)) if copies is None else copies
    targets, ids = make_targets(LabelMatrix(labels.astype(np.int8)), hierarchy), list(map(str, copies))
    return fit_indexer(Training(ids, Records(texts, features, columns), targets, copies, hierarchy), effort)


def fit(*arguments, **options):
    return fitted(*arguments, **options).indexer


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
    widened = over_classes(model, np.arange(len(HIERARCHY)), wider.titled({"late": "Ξένες"}))
    scores = chances(widened, [*NEW[:20], "ξένες λέξεις"])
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


def test_copies_do_not_vouch_for_each_other():
    """Three copies of each text share a label that was drawn at random."""
    copies = np.arange(450) % 150
    given = np.random.default_rng(1).integers(4, size=150)[copies]
    found = fitted(closed(given), [TEXTS[row] for row in copies], effort=Effort(), copies=copies)
    assert (found.held == np.arange(450)).all()
    assert accuracy(found.chances.toarray(), given) < 0.35  # chance is 0.25
    assert chances(found.indexer).max(axis=1).mean() < 0.45


def table_of(branches, seed):
    """A price that tells the branch, a noise number with gaps, a noise category, and one with rare values."""
    rng, count = np.random.default_rng(seed), len(branches)
    noise = np.where(rng.random(count) < 0.2, np.nan, rng.normal(size=count))
    price = np.exp(3 * branches + rng.normal(size=count) / 2)
    brands = [np.eye(size)[rng.integers(size, size=count)] for size in (5, 300)]
    return np.column_stack([price, noise, *brands]).astype(np.float32)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_a_table_decides_what_the_text_leaves_open_and_its_noise_changes_nothing(layout):
    twigs = np.random.default_rng(4).integers(TWIGS, size=900)
    texts = [" ".join(WORDS[10 * twig + np.arange(3) + row % 7]) for row, twig in enumerate(twigs)]
    branches = np.random.default_rng(5).integers(3, size=900)
    leaves, table = branches * TWIGS + twigs, layout(table_of(branches, 6))
    columns = [np.array([0]), np.array([1]), np.arange(2, 7), np.arange(7, 307)]

    def scores(features, columns):
        old, new = (None, None) if features is None else (features[:600], features[600:])
        return chances(
            fit(closed(leaves[:600]), texts[:600], old, effort=FAST, columns=columns), texts[600:], new
        )

    assert accuracy(scores(table, columns), leaves[600:]) > 0.95
    noise = scores(table[:, 1:], [column - 1 for column in columns[1:]])
    np.testing.assert_array_equal(noise, scores(None, ()))


def test_a_few_rows_are_enough_to_use_a_price():
    leaves = np.arange(40) % 2
    prices = (3 + 27 * leaves + np.random.default_rng(0).random(40))[:, None].astype(np.float32)
    model = fit(closed(leaves[:20]), TEXTS[:20], prices[:20], effort=Effort(), columns=[np.array([0])])
    assert accuracy(chances(model, TEXTS[20:40], prices[20:]), leaves[20:]) > 0.9


def test_the_linear_model_minimises_the_squared_hinge_loss_of_the_known_cells(monkeypatch):
    monkeypatch.setattr(linear, "PASSES", 40)
    monkeypatch.setattr(linear, "NEGLIGIBLE", 0)
    rows = unit_rows(sparse.random_array((60, 30), density=0.3, rng=0, format="csr", dtype=np.float32))
    labels = np.random.default_rng(0).integers(-1, 2, size=(60, 34), dtype=np.int8)
    targets = make_targets(LabelMatrix(labels), Hierarchy(list(map(str, range(34)))))
    weights = linear.fit_linear(rows, targets.assigned, targets.known, np.arange(60) < 50, 0.5).toarray()
    for column in (0, 33):
        used = np.flatnonzero(labels[:50, column] >= 0)
        x, signs = rows[used].toarray(), 2.0 * labels[used, column] - 1

        def loss(w, x=x, signs=signs):
            return w @ w / 2 + 0.5 * (np.maximum(1 - signs * (x @ w - 1), 0) ** 2).sum()

        np.testing.assert_allclose(weights[:, column], minimize(loss, np.zeros(30)).x, atol=1e-3)
