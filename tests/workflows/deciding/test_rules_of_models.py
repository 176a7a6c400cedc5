"""The rule that `train` gives a model of any method."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import f1_score

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.provenance import Provenance
from hmlc_cli.data.rules import Rule
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.learners.distribution import lie_on_one_path
from hmlc_cli.matrices import LabelMatrix, ScoreMatrix
from hmlc_cli.workflows.deciding.guarantee import certify
from hmlc_cli.workflows.deciding.learning import best_thresholds
from hmlc_cli.workflows.deciding.promising import sample_of_answers
from tests.curation.files import collection, features_of, table, true_tags
from tests.data.samples import data_with

BREEDS = ["beagle", "pug", "siamese", "tabby"]
PAIRS = [("dog", "beagle"), ("dog", "pug"), ("cat", "siamese"), ("cat", "tabby")]
PETS = Hierarchy.from_pairs(PAIRS, BREEDS)


def pets(rows, seed=0):
    """The true chances, and breeds drawn from them. The first feature tells the species, and far better."""
    random = np.random.default_rng(seed)
    features = random.normal(size=(rows, 2))
    chances = softmax(features @ [[4, 4, -4, -4], [1, -1, 1, -1]], axis=1)
    return features, chances, random.multinomial(1, chances).astype(np.int8)


def save_pets(path, split):
    features, chances, labels = pets(len(split))
    data = data_with(np.where(np.equal(split, 2)[:, None], -1, labels), BREEDS, PAIRS)
    data.set_features(features)
    data.set_codes("split", np.array(split))
    data.save(path)
    return chances, labels


def scores_of(hmlc, *flags):
    hmlc("train", "a.h5", *flags, "-o", "model.h5")
    hmlc("predict", "a.h5", "--model", "model.h5", "--rows", "all", "-o", "scored.h5")
    data = DataFile.open("scored.h5")
    return data, Rule.of(data.attrs("scores")).decide(data.score_matrix(), data.hierarchy()).dense() == 1


@pytest.mark.parametrize("method", ["kernel", "linear", "mlr-gl --set c=0.3 --set sharpness=1"])
def test_one_path_gives_any_method_calibrated_scores_and_one_answer(hmlc, method):
    chances, _ = save_pets("a.h5", [0] * 500 + [2] * 300)
    data, decided = scores_of(hmlc, "--method", *method.split())
    scores, dog = data.scores(), data.classes.index("dog")
    np.testing.assert_allclose(scores[:, :4].sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(scores[:, dog], scores[:, :2].sum(axis=1), atol=1e-5)
    assert np.abs(scores[500:, :4] - chances[500:]).mean() < 0.06
    assert (decided[:, :4].sum(axis=1) == 1).all() and (decided[:, dog] == decided[:, :2].any(axis=1)).all()


def test_a_promise_falls_back_to_the_parent_and_comes_from_rows_that_were_not_fitted(hmlc):
    _, labels = save_pets("a.h5", [0] * 1500 + [2] * 1500)
    data, decided = scores_of(hmlc, "--method", "linear", "--set", "c=1", "--precision", 0.85)
    truth = data.hierarchy().propagate_max(np.pad(labels, ((0, 0), (0, 2))))[1500:] == 1
    decided, answered = decided[1500:], decided[1500:].any(axis=1)
    assert (decided <= truth).all(axis=1)[answered].mean() >= 0.85 and answered.mean() > 0.7
    assert 0.2 < decided[:, :4].any(axis=1).mean() < answered.mean() - 0.2
    fitted, vouching = (Provenance.of(data, "scores").rows(data.ids, [use]) for use in ("fitted", "tuned"))
    assert (fitted.sum(), vouching.sum(), (fitted & vouching).sum()) == (1200, 300, 0)
    refusal = hmlc("train", "a.h5", "--precision", 0.999, "-o", "model.h5", status=1).stderr
    assert "too few" in refusal and "chose" not in refusal


def test_train_and_decide_make_one_promise(hmlc):
    save_pets("a.h5", [0] * 200 + [1] * 400)
    for wish in (["--precision", 0.8], ["--recall", 0.9]):
        promised = Rule.of(scores_of(hmlc, "--method", "kernel", "--refit", *wish)[0].attrs("scores"))
        scores_of(hmlc, "--method", "kernel", "--hold-out-val")
        hmlc("decide", "scored.h5", *wish, "-o", "decided.h5")
        assert Rule.of(DataFile.open("decided.h5").attrs("scores")).attrs() == promised.attrs()
        assert promised.one_path == ("--precision" in wish)


def test_the_promise_of_answers_is_kept_as_often_as_it_says():
    _, chances, labels = pets(20_000)
    scores = ScoreMatrix((chances @ PETS.lineage[:4].toarray()).astype(np.float32))
    truth, reached = PETS.propagate_max(np.pad(labels, ((0, 0), (0, 2)))), {}
    thresholds = []
    for rows in np.arange(20_000).reshape(50, -1):
        sample = sample_of_answers(Rule(paths="one"), scores[rows], LabelMatrix(truth[rows]), PETS)
        thresholds.append(certify(sample, "precision", 0.85, 0.9))
    for threshold in np.quantile(thresholds, [0.15, 0.5]):
        decided = Rule(threshold, "one").decide(scores, PETS).dense()
        reached[threshold] = (decided <= truth).all(axis=1)[decided.any(axis=1)].mean()
    assert min(reached.values()) >= 0.85 and max(reached.values()) < 0.89


@pytest.mark.parametrize(
    "change, expected",
    [
        (lambda labels, draws: labels, True),
        (lambda labels, draws: np.where(draws < 0.002, 1, labels), True),  # a few rows with two
        (lambda labels, draws: np.where(draws < 0.6, -1, labels), True),
        (lambda labels, draws: np.where(draws < 0.05, 1, labels), False),
        (lambda labels, draws: np.where(draws[::-1] < 0.7, -1, np.where(draws < 0.1, 1, labels)), False),
        (lambda labels, draws: np.where(draws[:, :1] < 0.2, 0, labels), False),  # many rows with none
        (lambda labels, draws: np.where(labels == 1, 1, -1), False),  # tags, of which one was noted
    ],
)
def test_the_labels_say_whether_rows_lie_on_one_path(change, expected):
    labels = np.eye(12, dtype=np.int8)[np.arange(1200) % 12]
    draws = np.random.default_rng(0).random(labels.shape)
    changed = LabelMatrix(change(labels, draws).astype(np.int8))
    assert lie_on_one_path(changed, Hierarchy(list("abcdefghijkl"))) == expected


@pytest.mark.parametrize("scale", [lambda p: p, lambda p: 0.3 + p / 10])
def test_thresholds_come_near_the_best_f1_on_any_scale(scale):
    random = np.random.default_rng(0)
    chances = random.beta(np.geomspace(0.02, 1, 8), np.geomspace(2, 0.7, 8), size=(8000, 8))
    # The rarer a class, the more it is underrated.
    labels, scores = (
        (random.random(chances.shape) < chances).astype(np.int8),
        scale(chances * np.linspace(0.3, 1, 8)).astype(np.float32),
    )
    flat, cuts = Hierarchy(list("abcdefgh")), scale(np.linspace(0.1, 0.6, 6))
    for average in ("micro", "macro"):
        seen = ScoreMatrix(scores[:4000]), LabelMatrix(labels[:4000])
        rule = best_thresholds(*seen, flat, np.zeros(8, bool), each=average == "macro")
        reached = f1_score(
            labels[4000:], rule.decide(ScoreMatrix(scores[4000:]), flat).dense(), average=average
        )
        best_single = max(f1_score(labels[4000:], scores[4000:] >= cut, average=average) for cut in cuts)
        assert reached > best_single + (0.02 if average == "macro" else -0.005)


def test_thresholds_are_not_learned_from_fitted_scores(hmlc):
    """A forest all but remembers its rows, in which a high threshold would look perfect."""
    random = np.random.default_rng(0)
    data = data_with(random.random((300, 4)) < 0.3, BREEDS, [])
    data.set_features(random.normal(size=(300, 5)))
    data.save("a.h5")
    for method in ("forest", "svm --set c=1000"):
        data = scores_of(hmlc, "--method", *method.split())[0]
        assert data.attrs("scores")["threshold"] < 0.25


def test_a_continued_model_renews_its_promise_from_rows_that_it_has_not_seen(hmlc):
    save_pets("all.h5", [0] * 600)
    with DataFile.open("all.h5") as data:
        data.set_codes("split", np.repeat([0, 2], 300))
        data.save("a.h5")
    hmlc("train", "a.h5", "--method", "sparse", "--set", "fast=true", "--precision", 0.6, "-o", "first.h5")
    hmlc("train", "all.h5", "--init", "first.h5", "-o", "model.h5")
    hmlc("predict", "all.h5", "--model", "model.h5", "-o", "scored.h5")
    data = DataFile.open("scored.h5")
    fitted, promise = (
        Provenance.of(data, "scores").rows(data.ids, ["fitted"]),
        Rule.of(data.attrs("scores")).promise,
    )
    assert (promise.level, promise.rows) == (0.6, 60) and fitted[:300].all() and fitted[300:].sum() == 240


def test_a_continued_model_never_keeps_a_rule_of_another_aim(hmlc):
    collection("a.h5", tags := true_tags(60), features=features_of(tags))
    hmlc("train", "a.h5", "--method", "sparse", "--set", "fast=true", "--aim", "f1_macro", "-o", "macro.h5")
    assert "each class" in hmlc("train", "a.h5", "--init", "macro.h5", "-o", "b.h5").stderr
    assert (
        "every class" in hmlc("train", "a.h5", "--init", "macro.h5", "--aim", "f1_micro", "-o", "b.h5").stderr
    )
    assert (
        "--aim" in hmlc("train", "a.h5", "--init", "b.h5", "--aim", "f1_macro", "-o", "c.h5", status=1).stderr
    )


def test_unlabelled_neighbours_do_not_hand_a_row_its_own_label_back(hmlc):
    """The labels are noise, so calibrated scores are near a quarter."""
    random = np.random.default_rng(0)
    labels = np.eye(4, dtype=np.int8)[random.integers(4, size=1000)]
    labels[100:] = -1
    collection("a.h5", labels, BREEDS, PAIRS, features=random.normal(size=(1000, 2)))
    data = scores_of(hmlc, "--method", "mlmg", "--set", "k=7")[0]
    assert data.scores()[100:, :4].max(axis=1).mean() < 0.45


def test_top_makes_a_promise_of_recall_approximate(hmlc):
    save_pets("a.h5", [0] * 300)
    assert scores_of(hmlc, "--method", "kernel", "--recall", 0.8)[0].attrs("scores")["decided_exact"]
    hmlc("predict", "a.h5", "--model", "model.h5", "--top", 1, "-o", "cut.h5")
    assert not DataFile.open("cut.h5").attrs("scores")["decided_exact"]


@pytest.mark.parametrize("aim", ["f1_micro", "f1_macro"])
def test_what_top_cuts_away_is_not_taken_for_a_parents_own_share(hmlc, aim):
    random, breeds = np.random.default_rng(0), list("abcdef")
    labels = np.eye(6, dtype=np.int8)[random.integers(6, size=120)]
    collection("a.h5", labels, breeds, [("dog", each) for each in breeds], features=random.random((120, 2)))
    hmlc("train", "a.h5", "--method", "kernel", "--aim", aim, "-o", "model.h5")
    hmlc("predict", "a.h5", "--model", "model.h5", "--top", 1, "-o", "cut.h5")
    assert {line["class"] for line in table(hmlc("export", "cut.h5", "--decided").stdout)} <= set(breeds)
