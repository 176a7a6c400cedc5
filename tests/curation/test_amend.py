import json

import numpy as np
import pytest

import hmlc_cli
from hmlc_cli.data.amendments import Amendments
from hmlc_cli.data.codes import HIDDEN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.hierarchy.dag import Hierarchy
from tests.curation.files import LEAVES, PAIRS, assigned, collection, features_of, labels_of, table, true_tags

ALL = Hierarchy.from_pairs(PAIRS, LEAVES)


def rows(*positives):
    return [[int(name in row.split()) for name in ALL.names] for row in positives]


def positives(path, row, part="labels"):
    return {name for name, label in labels_of(path, row, part).items() if label == 1}


@pytest.fixture
def amend(hmlc, tmp_path):
    def run(*lines, flags=(), status=0):
        (tmp_path / "answers.csv").write_text("\n".join(["id,class,label", *lines]) + "\n")
        return hmlc("amend", "a.h5", "--answers", "answers.csv", "-o", "a.h5", *flags, status=status)

    return run


@pytest.mark.parametrize("sparse", [False, True])
def test_answers_go_through_the_hierarchy_and_on_record(amend, sparse):
    collection("a.h5", rows("oak", "tiger cat animal car", "bus"), ALL.names, sparse=sparse)
    result = amend("r0,lion,1", "r1,cat,no", "r2,bus,yes", "r2,car,", flags=["--changes", "-"])
    assert [positives("a.h5", row) for row in range(3)] == [
        {"oak", "lion", "cat", "animal"},
        {"animal", "car"},
        {"bus"},
    ]
    assert {" ".join(line.values()) for line in table(result.stdout)} == {
        "r0 lion negative positive answer 1",
        "r0 cat negative positive hierarchy 1",
        "r0 animal negative positive hierarchy 1",
        "r1 cat positive negative answer 1",
        "r1 tiger positive negative hierarchy 1",
        "r2 bus positive positive answer 1",
    }
    assert positives("a.h5", 0, "truth") == {"oak"} and "--truth" in result.stderr
    assert DataFile.open("a.h5").is_sparse("labels") == sparse


@pytest.mark.parametrize("sparse", [False, True])
def test_what_a_removed_tag_implied_goes_with_it(hmlc, amend, sparse):
    collection("a.h5", rows("tiger", "tiger dog", "tiger animal"), ALL.names, sparse=sparse)
    hmlc("complete-labels", "a.h5", "-o", "a.h5")
    amend("r0,tiger,0", "r1,tiger,0", "r2,tiger,0", "r0,oak,1")
    expected = [{"oak", "plant"}, {"dog", "animal"}, {"animal"}]
    assert [positives("a.h5", row) for row in range(3)] == expected
    hmlc("mask", "a.h5", "--missing", 0, "-o", "a.h5")  # which takes all inference back, and infers again
    assert [positives("a.h5", row) for row in range(3)] == expected


@pytest.mark.parametrize("sparse", [False, True])
def test_random_answers_leave_derived_classes_following(amend, sparse):
    random = np.random.default_rng(0)
    labels = random.integers(-1, 2, (30, len(LEAVES)))
    collection("a.h5", labels, sparse=sparse)
    answers = np.where(random.random(labels.shape) < 0.3, random.integers(2, size=labels.shape), -1)
    amend(*(f"r{row},{LEAVES[column]},{answers[row, column]}" for row, column in np.argwhere(answers >= 0)))
    collection("b.h5", np.where(answers >= 0, answers, labels))
    assert (DataFile.open("a.h5").labels() == DataFile.open("b.h5").labels()).all()


def test_a_contradiction_names_both_cells_and_changes_nothing(amend, tmp_path):
    collection("a.h5", rows("oak"), ALL.names)
    before = (tmp_path / "a.h5").read_bytes()
    error = amend("r0,tiger,1", "r0,oak,0", "r0,animal,0", status=1).stderr
    assert all(
        part in error for part in ("'r0'", "'tiger' (answers.csv, line 2)", "'animal' (answers.csv, line 4)")
    )
    assert "line 2" in amend("r0,oak,1", "r0,oak,0", status=1).stderr
    assert (tmp_path / "a.h5").read_bytes() == before


def test_a_later_round_overturns_an_earlier_one(amend):
    collection("a.h5", rows("oak", "tiger cat animal"), ALL.names)
    amend("r1,tiger,1")
    amend("r1,cat,0")
    assert positives("a.h5", 1) == {"animal"}
    standing = Amendments.of(DataFile.open("a.h5")).standing()
    assert [ALL.names[column] for column in standing.columns] == ["cat"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("r9,oak,1", "no row 'r9'"),
        ("r0,elm,1", "no class 'elm'"),
        ("r0,oak,-1", "is no answer"),
    ],
)
def test_bad_answers(amend, line, message):
    collection("a.h5", [[0] * len(LEAVES)])
    assert message in amend(line, status=1).stderr


@pytest.mark.parametrize("sparse", [False, True])
def test_a_yes_gives_a_row_no_general_labels_of_its_own(amend, sparse):
    collection("a.h5", rows("tiger", "oak", "cat"), ALL.names, sparse=sparse)
    assert "1 confirmed; 0 more" in amend("r0,tiger,1").stderr
    amend("r1,lion,1")
    amend("r1,car,1")
    assert [assigned("a.h5", row) for row in range(3)] == [{"tiger"}, {"oak", "lion", "car"}, {"cat"}]
    assert [positives("a.h5", row) for row in (0, 1)] == [{"tiger"}, {"oak", "lion", "cat", "animal", "car"}]


def test_labels_that_came_with_their_ancestors_stay_so(amend):
    collection("a.h5", rows("tiger cat animal", "oak plant"), ALL.names)
    amend("r1,lion,1")
    assert [assigned("a.h5", row) for row in range(2)] == [{"tiger"}, {"oak", "lion"}]


def test_a_general_label_is_replaced_by_one_under_it(amend):
    collection("a.h5", rows("cat oak", "cat", "dog"), ALL.names)
    amend("r1,cat,0")  # as another reviewer said
    for _ in range(2):
        amend("r0,cat,0", "r0,tiger,1", "r1,cat,0", "r1,lion,1")
        assert [assigned("a.h5", row) for row in (0, 1)] == [{"oak", "tiger"}, {"lion"}]
        assert {"cat", "animal"} < positives("a.h5", 0)


@pytest.mark.parametrize("sparse", [False, True])
def test_a_class_that_no_row_has_yet(amend, sparse):
    pairs = [*PAIRS, ("animal", "bird"), ("bird", "owl"), ("bird", "wren")]
    collection("a.h5", np.eye(len(LEAVES))[:3], pairs=pairs, sparse=sparse)
    amend("r0,tiger,0", "r0,Owl,1", "r1,lion,0", "r1,cat,1", "r2,wren,0")
    assert [assigned("a.h5", row) for row in range(3)] == [{"owl"}, {"cat"}, {"dog"}]
    assert positives("a.h5", 0) == {"owl", "bird", "animal"} and labels_of("a.h5", 2)["owl"] == 0
    assert "wren" not in labels_of("a.h5", 2)


def test_only_a_change_makes_scores_stale(hmlc, amend):
    tags = true_tags(40)
    collection("a.h5", tags, features=features_of(tags))
    hmlc("baseline", "a.h5", "--method", "frequency", "-o", "a.h5")
    amend(f"r0,oak,{tags[0, 3]:d}")
    assert DataFile.open("a.h5").has("scores")
    assert "dropped /scores" in amend(f"r0,oak,{not tags[0, 3]:d}").stderr
    assert not DataFile.open("a.h5").has("scores")


def test_a_test_row_changes_only_in_the_truth(amend):
    collection("a.h5", rows("oak", "oak"), ALL.names, split=[0, 2])
    assert "--truth" in amend("r1,car,1", status=1).stderr
    amend("r0,car,1", "r1,car,1", flags=["--truth"])
    assert (
        positives("a.h5", 0, "truth")
        == positives("a.h5", 1, "truth")
        == positives("a.h5", 0)
        == {"oak", "car"}
    )
    assert set(labels_of("a.h5", 1).values()) == {-1}


@pytest.mark.parametrize("sparse", [False, True])
def test_a_new_split_loses_no_answer(hmlc, amend, sparse):
    collection("a.h5", [*rows("oak") * 5, *[[-1] * len(ALL)] * 5], ALL.names, sparse=sparse)
    amend(*(f"r{row},{answer}" for row in range(10) for answer in ("tiger,1", "oak,0")))
    hmlc("split", "a.h5", "--test", 0.6, "-o", "a.h5")
    tested = np.flatnonzero(DataFile.open("a.h5").split() == 2)
    assert [positives("a.h5", row, "truth") for row in tested] == [{"tiger", "cat", "animal"}] * 6
    hmlc("split", "a.h5", "--test", 0, "-o", "a.h5")
    assert [assigned("a.h5", row) for row in range(10)] == [{"tiger"}] * 10
    assert "rounds 1, answers 20, changes 40" in hmlc("info", "a.h5").stdout


def test_a_new_split_in_python_loses_no_answer(amend):
    collection("a.h5", rows("oak") * 10, ALL.names)
    amend(*(f"r{row},car,1" for row in range(10)))
    with DataFile.open("a.h5") as data:
        hmlc_cli.split_rows(data, test=0.6)
        hmlc_cli.split_rows(data, test=0)
        assert (data.labels()[:, data.classes.index("car")] == 1).all()


def test_the_table_of_changes_never_replaces_the_data(amend):
    collection("a.h5", rows("oak"), ALL.names)
    assert "--changes" in amend("r0,car,1", flags=["--changes", "./a.h5"], status=2).stderr
    assert positives("a.h5", 0) == {"oak"}


def test_a_hidden_cell_that_was_answered_is_not_graded(hmlc, amend):
    tags = true_tags(40)
    collection("a.h5", tags)
    hmlc("mask", "a.h5", "--missing", 0.5, "-o", "a.h5")
    hidden = DataFile.open("a.h5").origin_matrix().dense()[:, : len(LEAVES)] == HIDDEN
    amend(*(f"r{row},{LEAVES[column]},1" for row, column in np.argwhere(hidden & tags)[:7]))
    hmlc("baseline", "a.h5", "--method", "frequency", "-o", "a.h5")
    report = json.loads(hmlc("score", "a.h5", "--format", "json").stdout)
    assert report["counts"]["groups"]["leaf"]["positives"] == (hidden & tags).sum() - 7


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffID;Kind;Class;Label\r\nr0;wrong;Oak;0,0\r\n\r\nr0;missing;car;TRUE\r\n",
        "id\tclass\tlabel\nr0\toak\t0\nid\tclass\tlabel\nr0\tcar\t1\nr0\tbus\tskip\nr0\toak\t0\n",
        '{"id": "r0", "class": "oak", "label": false}\n{"id": "r0", "class": "car", "label": 1}\n',
        "id,class,label\nr0,oak,0.00E+00\nr0,car,1E+00\n",
        "r0,oak,n\nr0,car,y",
        "Checked in May\n\nlabel,class,id\nno,oak,R0\nyes,car,R0\n",
    ],
)
def test_answers_as_people_save_them(hmlc, tmp_path, text):
    collection("a.h5", rows("oak"), ALL.names)
    (tmp_path / "answers.txt").write_text(text, newline="")
    hmlc("amend", "a.h5", "--answers", "answers.txt", "-o", "b.h5")
    assert positives("b.h5", 0) == {"car"}


def test_a_parent_that_becomes_unknown_is_not_recorded_as_an_answer(amend):
    collection("a.h5", [[1] + [-1] * (len(LEAVES) - 1)])
    lines = table(amend("r0,tiger,0", flags=["--changes", "-"]).stdout)
    causes = {line["class"]: (line["now"], line["cause"]) for line in lines}
    assert causes == {"tiger": ("negative", "answer")} | dict.fromkeys(
        ["cat", "animal"], ("unknown", "hierarchy")
    )


def test_a_header_alone_changes_nothing_and_a_table_without_labels_is_refused(hmlc, amend, tmp_path):
    collection("a.h5", rows("oak"), ALL.names)
    assert "0 answers" in amend().stderr
    assert "line 3" in amend("r0,oak,1", "r0,oak,tree,1", status=1).stderr
    (tmp_path / "doubts.csv").write_text("id,class,kind,probability\nr0,oak,wrong,1\n")
    assert "`label`" in hmlc("amend", "a.h5", "--answers", "doubts.csv", "-o", "b.h5", status=1).stderr


@pytest.mark.parametrize("text", ["id,class\nr0,oak\n", "r0,oak\nr0,dog\n", "r0\n"])
def test_answers_with_no_column_of_labels_are_refused(hmlc, tmp_path, text):
    collection("a.h5", [[0] * len(LEAVES)])
    (tmp_path / "answers.csv").write_text(text)
    assert (
        "one column each" in hmlc("amend", "a.h5", "--answers", "answers.csv", "-o", "b.h5", status=1).stderr
    )


def test_joined_pages_with_no_answer_change_nothing(amend):
    collection("a.h5", [[0] * len(LEAVES)])
    assert "0 answers" in amend("id,class,label").stderr
