import json
import re

import numpy as np
import pytest

from hmlc_cli.curation.from_inputs import gather_evidence
from hmlc_cli.curation.tags import Tags
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.matrices import cell_matrix
from tests.curation.files import LEAVES, PAIRS, collection, features_of, table, true_tags, write_scores
from tests.curation.spoiling import spoiled

TRUE = true_tags()
TAGS = spoiled(TRUE, 0, wrong=0.08, deleted=0.1)


def mistaken(lines, tags=TAGS):
    cells = [(int(line["id"][1:]), LEAVES.index(line["class"])) for line in lines]
    return np.array([tags[cell] != TRUE[cell] for cell in cells])


def stated(result):
    found = re.search(r"wrong: between ([\d,]+) and ([\d,]+) of", result.stderr)
    return [int(number.replace(",", "")) for number in found.groups()]


def check(lines):
    """The planted mistakes come first, and their probabilities are not too bold."""
    chances = np.array([float(line["probability"]) for line in lines])
    assert (np.diff(chances) <= 0).all()
    planted = (TAGS != TRUE).sum()
    assert mistaken(lines[:planted]).mean() > 0.8
    assert 0.45 < chances[:planted].mean() < mistaken(lines[:planted]).mean() + 0.1
    assert chances[2 * planted :].mean() < 0.1
    assert all((line["kind"] == "wrong") == (line["given"] == "positive") for line in lines)


def test_features_find_the_mistakes_alike_in_either_version(hmlc):
    collection("a.h5", TAGS, features=features_of(TRUE))
    collection("b.h5", TAGS, features=features_of(TRUE), sparse=True)
    listed = (result := hmlc("audit", "a.h5")).stdout
    least, most = stated(result)
    assert least <= (TAGS & ~TRUE).sum() <= most < 0.3 * TAGS.sum()
    assert listed.startswith("id\tclass\tkind\tprobability\t")
    check(table(listed))
    assert hmlc("audit", "b.h5").stdout == listed
    wrong = [
        json.loads(line)
        for line in hmlc("audit", "a.h5", "--kind", "wrong", "--format", "jsonl").stdout.splitlines()
    ]
    assert len(wrong) == TAGS.sum() and {line["kind"] for line in wrong} == {"wrong"}


def test_text_needs_no_dense_matrix(hmlc, monkeypatch):
    text = [" ".join(f"{name}ish {name}" for name in np.array(LEAVES)[row]) for row in TRUE]
    collection("a.h5", TAGS, text=text, sparse=True)
    monkeypatch.setattr(cell_matrix, "require_memory", lambda *_: pytest.fail("a matrix was made dense"))
    check(table(hmlc("audit", "a.h5").stdout))


@pytest.mark.parametrize("scale", [lambda z: 1 / (1 + np.exp(-z)), lambda z: z, lambda z: 50 + 5 * z])
def test_any_scores_serve(hmlc, scale):
    collection("a.h5", TAGS)
    write_scores("scores.csv", scale(8 * features_of(TRUE) - 4))
    check(table(hmlc("audit", "a.h5", "--scores", "scores.csv").stdout))


def test_a_handful_of_rows_follow_their_scores(hmlc):
    tags = TRUE[:6].copy()
    column = int(np.argmin(tags[2]))
    tags[2, column] = True
    collection("a.h5", tags)
    write_scores("scores.csv", 0.02 + 0.9 * TRUE[:6])
    first = table(hmlc("audit", "a.h5", "--scores", "scores.csv").stdout)[0]
    assert (first["id"], first["class"], first["kind"]) == ("r2", LEAVES[column], "wrong")


def test_scores_that_saw_the_labels_are_refused(hmlc):
    collection("a.h5", TAGS, features=features_of(TRUE))
    hmlc("baseline", "a.h5", "--method", "kernel", "-o", "fitted.h5")
    assert "hmlc cross-validate" in hmlc("audit", "a.h5", "--scores", "fitted.h5", status=1).stderr
    assert len({hmlc("audit", name, "--kind", "wrong").stdout for name in ("fitted.h5", "a.h5")}) == 1
    hmlc("cross-validate", "a.h5", "--method", "kernel", "--folds", 2, "-o", "folds.h5")
    listed = hmlc("audit", "a.h5", "--scores", "folds.h5").stdout
    check(table(listed))
    assert hmlc("audit", "folds.h5").stdout == listed


def test_one_mistake_is_one_line(hmlc):
    hierarchy = Hierarchy.from_pairs(PAIRS, LEAVES)
    closed = hierarchy.propagate_max(np.pad(TAGS, ((0, 0), (0, 3))))
    for labels in (
        closed,
        closed & (np.random.default_rng(0).random(closed.shape) < 0.6 + 0.4 * hierarchy.is_leaf),
    ):
        collection("a.h5", labels, hierarchy.names, features=features_of(TRUE))
        cells = {
            (int(x["id"][1:]), hierarchy.index[x["class"]], x["kind"])
            for x in table(hmlc("audit", "a.h5").stdout)
        }
        for row, column, kind in cells:
            assert not any(
                (row, above, kind) in cells for above in hierarchy.with_ancestors([column]) if above != column
            )
            assert kind == "wrong" or not closed[row, column]


@pytest.mark.parametrize("listed", [True, False])
def test_unknown_cells_are_suggested(hmlc, listed):
    hidden = np.random.default_rng(0).random(TRUE.shape) < 0.2
    labels = np.where(hidden | (~TRUE & listed), -1, TRUE)
    collection("a.h5", labels, features=features_of(TRUE))
    lines = table(hmlc("audit", "a.h5", "--top", 40).stdout)
    assert {line["given"] for line in lines} == {"unknown"} and mistaken(lines, labels == 1).mean() > 0.9


def test_a_list_of_tags_shows_how_many_were_forgotten(hmlc):
    """Its untagged rows count as unlabelled, which must not make a row's only tag seem a sure thing."""
    true = true_tags(800)
    tags = spoiled(true, 0, deleted=0.25)
    collection("a.h5", np.where(tags, 1, -1), features=features_of(true))
    stated = sum(float(x["probability"]) for x in table(hmlc("audit", "a.h5", "--kind", "missing").stdout))
    assert stated == pytest.approx((true & ~tags)[tags.any(axis=1)].sum(), rel=0.3)


def test_wrong_tags_that_took_no_place(hmlc):
    true = true_tags(800)
    tags = spoiled(true, 0, wrong=0.1) | true
    collection("a.h5", tags, features=features_of(true))
    lines = table((result := hmlc("audit", "a.h5")).stdout)
    wrong, missing = (
        sum(float(x["probability"]) for x in lines if x["kind"] == k) for k in ("wrong", "missing")
    )
    planted = (tags != true).sum()
    assert np.mean([not true[int(x["id"][1:]), LEAVES.index(x["class"])] for x in lines[:100]]) > 0.9
    assert stated(result)[0] <= planted <= stated(result)[1]
    assert 0.5 * planted < wrong < 1.3 * planted and missing < 0.2 * wrong


def test_one_tag_a_row_suggests_only_what_a_wrong_one_displaced(hmlc):
    true = np.eye(len(LEAVES), dtype=bool)[np.arange(200) % len(LEAVES)]
    tags = spoiled(true, 0, wrong=0.05)
    collection("a.h5", tags, features=features_of(true))
    lines = table(hmlc("audit", "a.h5", "--top", (tags != true).sum()).stdout)
    assert all((tags != true)[int(x["id"][1:]), LEAVES.index(x["class"])] for x in lines)

    page = hmlc("audit", "a.h5", "--top", (tags & ~true).sum(), "--format", "html").stdout
    items = json.JSONDecoder().raw_decode(page.partition('"items":')[2])[0]
    assert all(item["kind"] == "wrong" and true[item["row"], item["offers"][0]] for item in items)


def test_answers_are_not_asked_again_and_test_rows_never(hmlc, tmp_path):
    collection("a.h5", TAGS, features=features_of(TRUE), split=[0] * 250 + [2] * 50)
    lines = table(hmlc("audit", "a.h5").stdout)
    assert max(int(line["id"][1:]) for line in lines) < 250
    (tmp_path / "same.csv").write_text(
        "".join(f"{x['id']},{x['class']},{x['kind'] == 'wrong':d}\n" for x in lines[:20])
    )
    hmlc("amend", "a.h5", "--answers", "same.csv", "-o", "a.h5")
    again = {(line["id"], line["class"]) for line in table(hmlc("audit", "a.h5").stdout)}
    assert [(line["id"], line["class"]) in again for line in lines[:25]] == [False] * 20 + [True] * 5


def test_mending_the_plainest_mistakes_leaves_the_others_as_likely(hmlc, tmp_path):
    collection("a.h5", TAGS, features=features_of(TRUE), sparse=True)
    lines = table(hmlc("audit", "a.h5").stdout)
    answers = [(x["id"], x["class"], TRUE[int(x["id"][1:]), LEAVES.index(x["class"])]) for x in lines[:80]]
    (tmp_path / "answers.csv").write_text("".join(f"{row},{name},{yes:d}\n" for row, name, yes in answers))
    hmlc("amend", "a.h5", "--answers", "answers.csv", "-o", "a.h5")
    again = table((result := hmlc("audit", "a.h5", "--top", 30)).stdout)
    left = ((DataFile.open("a.h5").labels()[:, : len(LEAVES)] == 1) & ~TRUE).sum()
    assert stated(result)[0] <= left <= stated(result)[1] < 0.2 * TAGS.sum()
    assert mistaken(again).mean() > 0.6
    assert np.mean([float(x["probability"]) for x in again]) > 0.8 * np.mean(
        [float(x["probability"]) for x in lines[80:110]]
    )


def test_useless_features_accuse_nobody(hmlc):
    tags = np.random.default_rng(0).random(TRUE.shape) < 0.3
    collection("a.h5", tags, features=np.random.default_rng(1).random((len(tags), 5)))
    result = hmlc("audit", "a.h5", "--top", 30)
    assert (
        "too weak" in result.stderr and np.mean([float(x["probability"]) for x in table(result.stdout)]) < 0.4
    )


def test_classes_that_merely_overlap_are_not_counted_as_mistakes(hmlc):
    true = np.eye(len(LEAVES), dtype=bool)[np.arange(480) % 4]
    collection("a.h5", true, features=features_of(true, noise=0.7)[:, :4])
    assert stated(hmlc("audit", "a.h5", "--kind", "wrong"))[0] == 0


@pytest.mark.parametrize("kind", ["features", "text"])
def test_copies_of_a_wrong_record_do_not_vouch_for_each_other(hmlc, kind):
    text = [" ".join([f"record {at} word{at}", *np.array(LEAVES)[row]]) for at, row in enumerate(TRUE)]
    inputs = {"features": features_of(TRUE), "text": np.array(text)}[kind]
    copied = np.flatnonzero((TAGS & ~TRUE).any(axis=1))[:5]
    doubts = []
    for rows in (np.arange(len(TAGS)), np.r_[: len(TAGS), copied, copied, copied]):
        collection("a.h5", TAGS[rows], **{kind: inputs[rows]})
        lines = table(hmlc("audit", "a.h5", "--kind", "wrong").stdout)
        doubts.append({(rows[int(x["id"][1:])], x["class"], x["probability"]) for x in lines})
    assert doubts[0] == doubts[1]


@pytest.mark.parametrize("with_noise", [False, True])
def test_a_network_is_evidence(hmlc, tmp_path, with_noise):
    """Its ties have no weights. Beside it, the features and a second network are noise."""
    random = np.random.default_rng(0)
    true = np.eye(len(LEAVES), dtype=bool)[np.arange(240) % len(LEAVES)]
    tags = spoiled(true, 0, wrong=0.08)
    ties = np.argwhere(np.triu(random.random((240, 240)) < np.where(true @ true.T, 0.4, 0.02), 1))
    (tmp_path / "ties.csv").write_text("".join(f"r{one},r{other}\n" for one, other in ties))
    collection("a.h5", tags, features=random.random((240, 4)) if with_noise else None)
    (tmp_path / "noise.csv").write_text(
        "".join(f"r{one},r{other}\n" for one, other in random.permutation(240)[ties])
    )
    hmlc("knn-graph", "a.h5", *["--edges", "noise.csv"] * with_noise, "--edges", "ties.csv", "-o", "a.h5")
    lines = table(hmlc("audit", "a.h5", "--kind", "wrong", "--top", (tags & ~true).sum()).stdout)
    assert np.mean([not true[int(x["id"][1:]), LEAVES.index(x["class"])] for x in lines]) > 0.9


def test_scores_may_spell_a_class_another_way(hmlc):
    names = ["bare soil", *LEAVES[1:]]
    collection("a.h5", TAGS[:60], names, pairs=None)
    write_scores("same.csv", features_of(TRUE[:60]), names)
    write_scores("other.csv", features_of(TRUE[:60]), ["Bare_soil", *LEAVES[1:]])
    assert len({hmlc("audit", "a.h5", "--scores", name).stdout for name in ("same.csv", "other.csv")}) == 1


def test_predictions_are_listed_with_the_least_sure_row_first(hmlc):
    scores = np.full((4, len(LEAVES)), 0.01)
    scores[0, 0], scores[1, [2, 3]], scores[2, 6], scores[3, 7] = 0.9, (0.6, 0.99), 0.3, 0.1
    labels = np.full(scores.shape, -1)
    labels[3, 0] = 1
    collection("a.h5", labels)
    write_scores("scores.csv", scores)
    lines = table(hmlc("audit", "a.h5", "--scores", "scores.csv", "--kind", "predicted").stdout)
    listed = [(x["id"], x["class"], round(float(x["probability"]), 2)) for x in lines]
    assert listed == [("r2", "car", 0.7), ("r1", "oak", 0.01), ("r1", "dog", 0.4), ("r0", "tiger", 0.1)]


def test_the_evidence_for_a_cell_ignores_its_label(tmp_path):
    row, column = np.argwhere(~TAGS & (TAGS.sum(axis=1, keepdims=True) > 0))[0]
    changed, tables = TAGS.copy(), []
    changed[row, column] = True
    for labels in (TAGS, changed):
        collection(tmp_path / "a.h5", labels, features=features_of(TRUE))
        with DataFile.open(tmp_path / "a.h5") as data:
            tags = Tags.of(data, np.arange(len(labels)), np.arange(len(labels)))
            evidence = gather_evidence(tags, Inputs.of(data, ["features"]), None, 0)
        (slot,) = evidence.slots(np.array([row]), column)
        tables.append(slot.table(slot.taken_cells()))
    # All but the class's frequency, which moves by one row.
    np.testing.assert_allclose(*tables, atol=0.15)
