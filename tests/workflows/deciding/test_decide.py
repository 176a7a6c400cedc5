import re

import numpy as np
import pytest

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.provenance import Provenance
from hmlc_cli.matrices import LabelMatrix, ScoreMatrix
from hmlc_cli.workflows.deciding import promising
from hmlc_cli.workflows.deciding.guarantee import certify, rows_needed
from tests.curation.files import LEAVES, collection, features_of, table, true_tags, write_scores

TAGS = true_tags(500)
SPLIT = [0] * 100 + [1] * 300 + [2] * 100


def sample_of(scores, labels, rows):
    return promising.sample_of(ScoreMatrix.of(scores), LabelMatrix.of(labels), rows)


def population():
    """A row's cells are all right or all wrong together, which a bound over cells would overlook."""
    random = np.random.default_rng(0)
    chances = random.random((20_000, 1)) ** 0.3
    labels = np.repeat(random.random(chances.shape) < chances, 4, axis=1).astype(np.int8)
    return np.repeat(chances.round(2), 4, axis=1), labels


@pytest.mark.parametrize("measure", ["precision", "recall"])
def test_the_promise_is_kept_as_often_as_it_says(measure):
    (scores, labels), reached = population(), []
    for seed in range(60):
        rows = np.random.default_rng(seed).integers(len(scores), size=400)
        threshold = certify(sample_of(scores[rows], labels[rows], np.arange(400)), measure, 0.8, 0.9)
        if threshold is not None:
            accepted = scores >= threshold
            reached.append(labels[accepted].sum() / (accepted if measure == "precision" else labels).sum())
    assert len(reached) >= 50 and np.less(reached, 0.8).sum() <= 6 and np.median(reached) < 0.88


def test_few_rows_are_refused_and_the_number_asked_for_suffices():
    scores, labels = population()

    def sample(count):
        return sample_of(scores[:count], labels[:count], np.arange(count))

    assert certify(sample(25), "precision", 0.8, 0.95) is None
    needed = rows_needed(sample(25), "precision", 0.8, 0.95)
    assert 25 < needed < 1000 and certify(sample(2 * needed), "precision", 0.8, 0.95) is not None
    perfect = np.ones((28, 1), np.int8)  # 0.9 ** 28 > 0.05, so no test may pass
    assert certify(sample_of(perfect * 1.0, perfect, np.arange(28)), "precision", 0.9, 0.95) is None
    perfect = np.ones((30, 1), np.int8)
    assert certify(sample_of(perfect * 1.0, perfect, np.arange(30)), "precision", 0.9, 0.95) == 1


def test_many_rows_show_a_precision_that_the_best_cells_hardly_pass():
    random = np.random.default_rng(0)
    scores = random.random((20_000, 1))
    labels = (random.random(scores.shape) < np.where(scores > 0.5, 0.83, 0.1)).astype(np.int8)
    assert 0.46 < certify(sample_of(scores, labels, np.arange(len(scores))), "precision", 0.8, 0.95) < 0.5


@pytest.mark.parametrize("measure", ["precision", "recall"])
def test_sparse_scores_give_the_same_threshold(measure):
    scores = np.where((values := features_of(TAGS, 0.3)) > 0.2, values, -np.inf)
    labels, rows = TAGS.astype(np.int8), np.arange(400)
    sparse = sample_of(ScoreMatrix(scores).held_as(True), LabelMatrix(labels).held_as(True), rows)
    assert (
        certify(sparse, measure, 0.8, 0.95)
        == certify(sample_of(scores, labels, rows), measure, 0.8, 0.95)
        > 0.2
    )


def test_the_route_in_the_error_works(hmlc):
    collection("a.h5", TAGS, split=SPLIT, features=features_of(TAGS, 0.3))

    def decide(*flags, rows="all", status=0):
        hmlc("train", "a.h5", "--method", "linear", *flags, "-o", "model.h5")
        hmlc("predict", "a.h5", "--model", "model.h5", "--rows", rows, "-o", "scored.h5")
        return hmlc("decide", "scored.h5", "--precision", 0.9, "-o", "decided.h5", status=status).stderr

    assert "--hold-out-val" in decide("--refit", status=1)
    assert "--hold-out-val" in decide("--tune", "c=1,10", status=1)
    assert "--rows all" in decide("--hold-out-val", rows="test", status=1)
    decide("--refit", "--tune", "c=1,10", "--hold-out-val")
    lines = table(hmlc("export", "decided.h5", "--decided", "--rows", "test").stdout)
    hits = [TAGS[int(line["id"][1:]), LEAVES.index(line["class"])] for line in lines if line["class"]]
    assert np.mean(hits) > 0.85 and sum(hits) > 0.6 * TAGS[400:].sum()

    hmlc("decide", "decided.h5", "--recall", 0.8, "--classes", "all", "-o", "decided.h5")
    with DataFile.open("decided.h5") as data:
        assert (Provenance.of(data, "scores").rows(data.ids, ["tuned"]) == np.equal(SPLIT, 1)).all()
        assert data.attrs("scores")["decided"] == "all" and "decided_precision" not in data.attrs("scores")


def test_what_the_validation_rows_cannot_show(hmlc):
    write_scores("scores.csv", features_of(TAGS, 0.2))
    write_scores("useless.csv", -features_of(TAGS, 0.2))

    def error(labels, split, *flags, scores="scores.csv"):
        collection("a.h5", labels, split=split)
        return hmlc("decide", "a.h5", "--scores", scores, *flags, "-o", "b.h5", status=1).stderr

    assert "hmlc split --val" in error(TAGS, None, "--precision", 0.9)
    assert "no known negative" in error(np.where(TAGS, 1, -1), SPLIT, "--precision", 0.9)
    assert "unknown labels" in error(np.where(TAGS, 1, -1), SPLIT, "--recall", 0.9)
    assert re.search(
        r"15 validation rows, too few .* about \d+ are needed",
        error(TAGS, [1] * 15 + [0] * 485, "--recall", 0.9),
    )
    assert "no threshold" in error(TAGS, SPLIT, "--precision", 0.9, scores="useless.csv")
    assert (
        "cannot check"
        in hmlc("decide", "a.h5", "--scores", "scores.csv", "--recall", 0.9, "-o", "b.h5").stderr
    )
    for flags in ([], ["--precision", 1], ["--recall", 0.5, "--precision", 0.5], ["--recall", "nan"]):
        hmlc("decide", "a.h5", *flags, "-o", "b.h5", status=2)


def test_out_of_fold_scores_give_an_approximate_promise(hmlc):
    collection("a.h5", TAGS, features=features_of(TAGS, 0.3))
    hmlc("cross-validate", "a.h5", "--method", "linear", "--folds", 2, "-o", "a.h5")
    assert "approximate" in hmlc("decide", "a.h5", "--precision", 0.9, "-o", "a.h5").stderr
    assert not DataFile.open("a.h5").attrs("scores")["decided_exact"]


def test_copies_of_a_row_vouch_only_once(hmlc):
    tags = np.tile(TAGS[:10], (30, 1))
    collection(
        "a.h5", tags, split=[1] * 300, text=[f"the record that has number {row % 10}" for row in range(300)]
    )
    write_scores("scores.csv", tags * 1.0)
    refusal = hmlc("decide", "a.h5", "--scores", "scores.csv", "--precision", 0.95, "-o", "b.h5", status=1)
    assert "10 validation rows, too few" in refusal.stderr
