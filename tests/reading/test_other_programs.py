"""Files as pandas, R, Annif, Label Studio and extreme classifiers save them."""

import json

import numpy as np
import pytest

from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.matching import match_classes
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.read import read_dataset, read_labels, read_scores
from tests.reading.samples import by_name, dense, positives, save

LABELS = {"a": {"cat"}, "b": {"dog"}, "c": {"cat", "dog"}, "d": set()}
WIDE = [["a", 1, 0], ["b", 0, 1], ["c", 1, 1], ["d", 0, 0]]
NAMES = ["id", "cat", "dog"]


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize(
    "text",
    [
        "id,,0\na,cat,1\nb,dog,1\nc,cat,1\nc,dog,1\nd,cat,0\n",
        '"id" "labels"\n"1" "a" "cat"\n"2" "b" "dog"\n"3" "c" "cat;dog"\n"4" "d" ""\n',
        "id\tcat\tdog\n1\ta\t1\t0\n2\tb\t0\t1\n3\tc\t1\t1\n4\td\t0\t0\n",
        'id,labels\na,cat\nb,dog\nc,"c(""cat"", ""dog"")"\nd,character(0)\n',
        'id,labels\na,{cat}\nb,{dog}\nc,"{cat,""dog""}"\nd,{}\n',
        "id,labels\na,[cat]\nb,[dog]\nc,[cat; dog]\nd,set()\n",
        "id\tlabels\na\t'cat'\nb\t'dog'\nc\t'cat', 'dog'\nd\t\n",
        "id,category1,category2\na,cat,\nb,dog,\nc,cat,dog\nd,,\n",
        json.dumps({"columns": NAMES, "index": [0, 1, 2, 3], "data": WIDE}),
        json.dumps({name: {n: row[at] for n, row in enumerate(WIDE)} for at, name in enumerate(NAMES)}),
        json.dumps({n: dict(zip(NAMES, row, strict=True)) for n, row in enumerate(WIDE)}),
        json.dumps(
            {
                "schema": {},
                "data": [dict(zip(NAMES, row, strict=True), index=n) for n, row in enumerate(WIDE)],
            }
        ),
    ],
)
def test_labels(tmp_path, text):
    assert positives(read_labels(save(tmp_path, text, "t.txt"))) == LABELS


@pytest.mark.parametrize("cell", [str, lambda row: " ".join(map(str, row)), lambda row: list(map(str, row))])
def test_a_vector_as_text_in_json(tmp_path, cell):
    path = save(tmp_path, lines(*({"id": name, "labels": cell(row)} for name, *row in WIDE)))
    assert positives(read_labels(path, ReadOptions(classes=NAMES[1:]))) == LABELS


@pytest.mark.parametrize(
    "text",
    [
        "id\tpred\na\t{'cat': np.float64(0.9), 'dog': np.float32(0.1)}\nb\t{'cat': 0.2, 'dog': 0.8}",
        "id\tpred\na\t(cat, 0.9) (dog, 0.1)\nb\t(dog, 0.8) (cat, 0.2)",
        "id\tpred\na\tcat [0.9]; dog [0.1]\nb\tdog [0.8]; cat [0.2]",
        "id\tpred\na\t0.9 cat 0.1 dog\nb\t0.8 dog 0.2 cat",
        "id;pred\na;cat:0,9 dog:0,1\nb;dog:0,8 cat:0,2",
        "id\tpred\na\t[(0.9, 'cat'), (0.1, 'dog')]\nb\t[(0.8, 'dog'), (0.2, 'cat')]",
        "id\tpred\na\t(('cat', 'dog'), array([0.9, 0.1]))\nb\t(('dog', 'cat'), array([0.8, 0.2]))",
        "id,top1,p1,top2,p2\na,cat,0.9,dog,0.1\nb,dog,0.8,cat,0.2",
        "id,pred_1,pred_2,score_1,score_2\na,cat,dog,0.9,0.1\nb,dog,cat,0.8,0.2",
        lines({"id": "a", "pred": "cat:0.9 dog:0.1"}, {"id": "b", "pred": "dog:0.8 cat:0.2"}),
        lines({"id": "a", "pred": ["cat:0.9", "dog:0.1"]}, {"id": "b", "pred": ["dog:0.8", "cat:0.2"]}),
    ],
)
def test_scores(tmp_path, text):
    expected = {"a": {"cat": 0.9, "dog": 0.1}, "b": {"cat": 0.2, "dog": 0.8}}
    assert by_name(read_scores(save(tmp_path, text))) == expected


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_scores, "id,class,rank\na,cat,1\na,dog,2\nb,dog,1", "ranks are no scores"),
        (read_scores, "id,pred\na,cat-0.9;dog-0.1\nb,dog-0.8", "look like scores"),
        (read_scores, "image,id,0.094\n102,12,0.897", "a header or a row"),
        (read_labels, "0:1 2:1\n1:1\n", "--layout pairs"),
        (read_labels, '"__label__a some, text"\n__label__b more\n__label__a x', "line 1: fastText sees"),
        (read_labels, '{"a": ["cat"], "b": [], "a": ["dog"]}', "repeats the key 'a'"),
        (read_labels, "a,[1, 0]\nb,[0, 1]", "part of a list"),
        (read_labels, "id,labels\na,cat (wild)\nb,dog (tame)\nc,cat (wild)/dog (tame)", "--separator '/'"),
    ],
)
def test_what_would_be_misread_is_refused(tmp_path, read, text, message):
    with pytest.raises(HmlcError, match=message):
        read(save(tmp_path, text))


def test_a_sparse_matrix_under_its_shape(tmp_path):
    scores = read_scores(save(tmp_path, "3 5\n4:0.123456789 0:-2\n\n1:1\n"))
    assert by_name(scores)[0] == {"0": -2, "1": None, "4": 0.123456789}
    assert positives(read_labels(save(tmp_path, "3 5\n4:1 0:1\n1:1\n\n"))) == {
        0: {"0", "4"},
        1: {"1"},
        2: set(),
    }


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("", "0 1 0 1"),
        ("Unnamed: 0", "0 1 0 1"),
        ("...1", "1 2 3 4"),
        ("fold", "0.0 1.0 2.0 0.0"),
        ("train", "TRUE TRUE FALSE TRUE"),
        ("Usage", "Training Training PublicTest PrivateTest"),
    ],
)
def test_bookkeeping_is_no_feature(tmp_path, heading, cells):
    rows = [f"{cell},r{n},{n}.5,{n % 2}" for n, cell in enumerate(cells.split())]
    path = save(tmp_path, "\n".join([f"{heading},id,size,cat", *rows]))
    assert read_dataset(path, ReadOptions(label_columns="cat"))[1].names == ["size"]


def test_a_split_is_found_where_the_training_rows_come_first(tmp_path):
    rows = [f"r{n},{n}.5,{'train' if n < 250 else 'test'},{n % 2}" for n in range(260)]
    path = save(tmp_path, "\n".join(["id,size,phase,cat", *rows]))
    labels, features = read_dataset(path, ReadOptions(label_columns="cat"))
    assert (features.names, np.count_nonzero(labels.split)) == (["size"], 10)


def test_the_split_of_an_arff_file_is_no_feature(tmp_path):
    text = "@relation 'r: -C 1'\n@attribute cat {0,1}\n@attribute p real\n"
    text += "@attribute s {train,test}\n@data\n1,2,test"
    assert read_dataset(save(tmp_path, text))[1].names == ["p"]


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        ("name,label\n2101.00010,cat\n2101.00200,dog", {}, {"2101.00010": {"cat"}, "2101.00200": {"dog"}}),
        ("#cat #dog\n#dog", {"separator": "space"}, {0: {"#cat", "#dog"}, 1: {"#dog"}}),
        (
            "doc,y9\nsome text,cat\nmore text,dog",
            {"label_columns": "y9"},
            {"some text": {"cat"}, "more text": {"dog"}},
        ),
        ("a,sea\nb,lion\nc,sea_lion", {}, {"a": {"sea"}, "b": {"lion"}, "c": {"sea_lion"}}),
        ("a\t<http://x/1>\nb\t<http://x/2>", {}, {"a": {"<http://x/1>"}, "b": {"<http://x/2>"}}),
        ("a\t<http://x/1>\nb\thttp://x/1", {}, {"a": {"http://x/1"}, "b": {"http://x/1"}}),
        ("id,l1,l2\na,cat;dog,pug\nb,dog,pug", {}, {"a": {"cat", "dog", "pug"}, "b": {"dog", "pug"}}),
        (
            lines({"id": "a", "tags": ["x/y"]}, {"id": "b", "tags": []}),
            {"separator": "/"},
            {"a": {"x", "y"}, "b": set()},
        ),
    ],
)
def test_rows_and_classes_keep_their_names(tmp_path, text, flags, expected):
    assert positives(read_labels(save(tmp_path, text), ReadOptions(**flags))) == expected


PATHS = {"a": ["cat", "other"], "b": ["dog", "other"]}
TASKS = [
    {"id": name, "data": {}, "annotations": [{"result": [{"value": {"taxonomy": [path]}}]}]}
    for name, path in PATHS.items()
]


@pytest.mark.parametrize(
    "text",
    [
        "text,l1,l2\na,cat,other\nb,dog,other",
        "id,level1,level2,\na,cat,other,\nb,dog,other,",
        lines(*({"id": name, "level2": low, "level1": top} for name, (top, low) in PATHS.items())),
        json.dumps(TASKS),
        json.dumps(
            [{"id": n, "annotation_id": 7, "kind": [{"taxonomy": [path]}]} for n, path in PATHS.items()]
        ),
        "annotation_id\tid\tkind\tlead_time\n"
        + "".join(f"7\t{n}\t{json.dumps([{'taxonomy': [path]}])}\t1.5\n" for n, path in PATHS.items()),
    ],
)
def test_a_name_under_two_parents_is_two_classes(tmp_path, text):
    assert positives(read_labels(save(tmp_path, text))) == {
        "a": {"cat", "cat/other"},
        "b": {"dog", "dog/other"},
    }


def test_so_it_is_across_the_files_of_a_command(tmp_path):
    first = read_labels(save(tmp_path, "id,l1,l2\na,cat,other\nb,dog,pug"))
    second = read_labels(save(tmp_path, "id,l1,l2\nc,dog,other\nd,cat,other"), ReadOptions().after(first))
    assert positives(second) == {"c": {"dog", "dog/other"}, "d": {"cat", "other"}}


def test_columns_that_may_be_levels_are_asked_about(tmp_path):
    path = save(tmp_path, "id,shop,aisle\na,food,other\nb,toys,other\nc,toys,lego")
    with pytest.raises(HmlcError, match="--layout levels"):
        read_labels(path)
    assert positives(read_labels(path, ReadOptions(layout="levels")))["b"] == {"toys", "toys/other"}


@pytest.mark.parametrize(("odd", "row"), [("cat.", [1, 0]), ("nan", [-1, -1]), ("NULL", [-1, -1])])
def test_a_likely_slip_is_no_class(tmp_path, odd, row):
    assert dense(read_labels(save(tmp_path, f"id,labels\na,cat\nb,{odd}\nc,dog"))).tolist()[1] == row


def test_a_task_with_no_choice_is_unknown(tmp_path):
    tasks = [
        {"id": 1, "annotation_id": 5, "topic": {"choices": ["cat", "dog"]}},
        {"id": 2, "annotation_id": 6},
    ]
    assert dense(read_labels(save(tmp_path, json.dumps(tasks)))).tolist() == [[1, 1], [-1, -1]]


def test_subjects_given_by_uri_or_by_name_are_one_class(tmp_path):
    subjects = [{"uri": "http://x/1", "label": "cat"}, {"label": "cat"}, {"uri": "http://x/1"}]
    labels = read_labels(save(tmp_path, lines(*({"subjects": [subject]} for subject in subjects))))
    assert (labels.names, dense(labels).tolist()) == (["http://x/1"], [[1], [1], [1]])


@pytest.mark.parametrize("known", ["u1", "cat"])
@pytest.mark.parametrize(
    "record",
    [
        {"id": "a", "uri": "u1", "label": "cat", "score": 0.9},
        {"id": "a", "predictions": [{"id": "u1", "name": "cat", "score": 0.9}]},
    ],
)
def test_a_suggestion_matches_by_identifier_or_name(tmp_path, record, known):
    path = save(tmp_path, lines(record, record | {"id": "b"}))
    assert match_classes(read_scores(path).classes, [known]).names == [known]
