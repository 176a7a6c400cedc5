"""Each row, column and key gets the role that its writer meant, or the reader asks."""

import json
import logging

import pytest

from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.read import read_dataset, read_features, read_labels, read_scores
from tests.reading.samples import by_name, dense, positives, save

PETS = {"a1": {"cat", "dog"}, "a2": {"owl"}, "a3": {"cat"}, "a4": {"dog", "owl"}}
SCORES = {"a1": {"cat": 0.9, "dog": 0.2}, "a2": {"cat": None, "dog": 0.8}, "a3": {"cat": 0.7, "dog": 0.6}}


def lines(write, rows, header=""):
    return header + "".join(write(name, cells) + "\n" for name, cells in rows.items())


def given(row):
    return {name: score for name, score in row.items() if score}


@pytest.mark.parametrize(
    ("line", "pair", "between"),
    [
        ("{} {}", "{} {}", " "),
        ("{} {}", "{}:{}", " "),
        ("{} {}", "{}:{}", ","),
        ("{}\t{}", "{}: {}", ", "),
        ("{},{}", "{}={}", ";"),
        ("{},{}", "{}:{}", "|"),
        ("{},{}", "{},{}", ","),
        ('{},"{}"', "{} ({})", ", "),
        ('{},"[{}]"', "('{}', {})", ", "),
        ("{}\t{{{}}}", '"{}": {}', ", "),
        ("{}\t[{}]", '{{"label": "{}", "score": {}}}', ", "),
    ],
)
def test_pairs_in_their_usual_spellings(tmp_path, line, pair, between):
    text = lines(
        lambda i, row: line.format(i, between.join(pair.format(*p) for p in given(row).items())), SCORES
    )
    assert by_name(read_scores(save(tmp_path, text, "p.txt"))) == SCORES


@pytest.mark.parametrize(
    "text",
    [
        "id,labels,scores\na1,cat;dog,0.9;0.2\na2,dog,0.8\na3,cat;dog,0.7;0.6\n",
        "id\tlabels\tscores\n"
        "a1\t['cat', 'dog']\t[0.9, 0.2]\na2\t['dog']\t[0.8]\na3\t['cat', 'dog']\t[0.7, 0.6]\n",
        "id,label1,score1,label2,score2\na1,cat,0.9,dog,0.2\na2,dog,0.8,,\na3,cat,0.7,dog,0.6\n",
    ],
)
def test_classes_beside_their_scores(tmp_path, text):
    assert by_name(read_scores(save(tmp_path, text))) == SCORES


@pytest.mark.parametrize(
    "text", ["GO:01 0.9 GO:02 0.2", "GO:01:0.9 GO:02:0.2", "type 1 0.9 type 2 0.2", "3 0.9 5 0.2"]
)
def test_a_number_in_a_class_is_not_its_score(tmp_path, text):
    scores = read_scores(save(tmp_path, f"id,PredictionString\na,{text}\n"))
    assert dense(scores).tolist() == [[0.9, 0.2]]


@pytest.mark.parametrize(
    "cell", ["[{}, {}, {}]", "[{}. {}. {}.]", "{} {} {}", "{};{};{}", "{}{}{}", "tensor([{}, {}, {}])"]
)
def test_a_value_for_every_class_in_one_cell(tmp_path, cell):
    classes = ["cat", "dog", "owl"]
    text = lines(
        lambda i, row: f"{i}\t{cell.format(*(int(c in row) for c in classes))}", PETS, "id\tlabels\n"
    )
    assert positives(read_labels(save(tmp_path, text), ReadOptions(classes=classes))) == PETS


@pytest.mark.parametrize(
    "mark", ["/", "+", " & ", " / ", "#", "~", ":", "_", "-", " ", ", ", "\\", "\u3001", " > ", "."]
)
@pytest.mark.parametrize("known", [(), ("cat", "dog", "owl")])
@pytest.mark.parametrize("form", ["table", "json"])
def test_labels_joined_by_any_mark_are_split_or_asked_about(tmp_path, mark, known, form):
    rows = {name: mark.join(sorted(row)) for name, row in (PETS | {"a5": {"dog"}}).items()}
    write = "{}\t{}".format if form == "table" else lambda i, row: json.dumps({"id": i, "labels": row})
    path = save(tmp_path, lines(write, rows, "id\tlabels\n" * (form == "table")))
    try:
        labels = read_labels(path, ReadOptions(known_classes=known))
    except HmlcError as error:
        separator = (
            str(error).partition("--separator ")[2].partition(" or ")[0].strip("'").replace("\\\\", "\\")
        )
        labels = read_labels(path, ReadOptions(separator=separator))
    assert positives(labels) == PETS | {"a5": {"dog"}}


@pytest.mark.parametrize("name", ["bare-soil", "R&D", "AC/DC", "1.2", "GO:0001", "St. Bernard", "C++"])
def test_a_mark_inside_a_name_stays(tmp_path, name):
    assert read_labels(save(tmp_path, f"id,label\na,{name}\nb,sea\n")).names == sorted([name, "sea"])


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("a.jpg,image\nb.jpg,text\nc.jpg,text\n", ["a.jpg", "b.jpg", "c.jpg"]),
        ("ann,cat\nbob,dog\nid,cat\nsid,dog\n", ["ann", "bob", "id", "sid"]),
        ("a.jpg,cat\nb.jpg,photo id\nc.jpg,cat\n", ["a.jpg", "b.jpg", "c.jpg"]),
        ("my photo.jpg\nb.jpg,cat,dog\nc.jpg,dog,owl\n", ["my photo.jpg", "b.jpg", "c.jpg"]),
        ("#3\n102,owl,cat\n103,dog\n104,owl\n", ["#3", "102", "103", "104"]),
        ("train,0,1\n1,1,1\nval,1,1\n3,1,1\n4,1,0\n5,0,1\n", ["train", "1", "val", "3", "4", "5"]),
        ("a,cat\n# by hand\n#3,cat,dog\n", ["a", "#3"]),
        ("id,cat,dog\n1,1,0\n#3,,\n", ["1", "#3"]),
        ("id,labels\nx,a,b,c,d,e,f\ny,b,c,d,e,f,g\n", ["x", "y"]),
        ("x1 a\nx2 a b\nx3 a b c\nx4 a b c d\nx5 a b c d e\n", ["x1", "x2", "x3", "x4", "x5"]),
    ],
)
def test_no_row_is_lost_or_gained(tmp_path, text, ids):
    assert read_labels(save(tmp_path, text, "l.txt")).ids == ids


@pytest.mark.parametrize(
    "text",
    [
        "GO:1,train\na.jpg,1.2,train\nb.jpg,7,train\n",
        "person,pet\nann,cat\nbob,dog\n",
        "who,pets\nann,cat,dog\nbob,cat\n",
        "pet\ncat\ncat\n",
    ],
)
def test_a_row_that_could_be_a_header_is_asked_about(tmp_path, text):
    path = save(tmp_path, text)
    with pytest.raises(HmlcError, match="--header or --no-header"):
        read_labels(path)
    assert read_labels(path, ReadOptions(header=True)).shape[0] == 2


def test_prose_never_becomes_classes(tmp_path):
    path = save(tmp_path, "1\tC15 CCAT\tprofits rose this year\n2\tGCAT\tvoters went to the polls\n", "d.tsv")
    with pytest.raises(HmlcError, match="--label-columns"):
        read_labels(path)
    for flags in ({"label_columns": "2"}, {"ignore_columns": "3"}):
        assert read_labels(path, ReadOptions(separator="space", **flags)).names == ["C15", "CCAT", "GCAT"]


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("Unnamed: 0", "0123"),
        ("", "3102"),
        ("index", "0123"),
        ("fold", "0101"),
        ("kfold", "0123"),
        ("split", "AABB"),
        ("patient_id", "5678"),
    ],
)
def test_bookkeeping_is_no_feature_unless_asked_for(tmp_path, caplog, heading, cells):
    text = f"{heading},id,size,cat\n" + "".join(
        f"{cell},r{i},{i}.5,{i % 2}\n" for i, cell in enumerate(cells)
    )
    path = save(tmp_path, text)
    assert read_dataset(path, ReadOptions(label_columns="cat"))[1].names == ["size"]
    assert "ignored the column" in caplog.text
    if heading:
        assert read_features(path, ReadOptions(feature_columns=heading)).names[0].startswith(heading)


@pytest.mark.parametrize("odd", ["trian", "", "7"])
@pytest.mark.parametrize("form", ["table", "json"])
def test_an_odd_cell_in_the_split_is_named(tmp_path, odd, form):
    rows = {"a": "train", "b": odd, "c": "test"}
    write = (
        "{},{},cat".format
        if form == "table"
        else lambda i, s: json.dumps({"id": i, "split": s, "labels": ["cat"]})
    )
    with pytest.raises(HmlcError, match=f"line [23].*'{odd}' is not a split"):
        read_labels(save(tmp_path, lines(write, rows, "id,split,labels\n" * (form == "table"))))


def test_a_name_under_two_parents_keeps_its_path(tmp_path):
    path = save(tmp_path, "id,level2,level1\na,other,cat\nb,other,dog\nc,pug,dog\nd,,cat\n")
    expected = {"a": {"cat", "cat/other"}, "b": {"dog", "dog/other"}, "c": {"dog", "pug"}, "d": {"cat"}}
    assert positives(read_labels(path)) == expected


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("id,cat,note\na,1,fine\nb,0,blurred\n", "ignored the column 'note'"),
        (
            '{"id": "a", "labels": ["cat"]}\n{"id": "b", "labels": [], "extra": ["dog"]}\n',
            "ignored the column 'extra'",
        ),
        ("Labels of June\nid,cat\na,1\n", "skipped 1 line: 'Labels of June'"),
        ("id,cat\na,1\n# b,0\n# checked\n", "checked"),
        ("id,cat\na,1\nb,1\nGrand Total,2\n", "skipped 'Grand Total'"),
        ("id,cat\na,1\n", "read as a wide table with a header: ids in 'id'; labels in 'cat'"),
    ],
)
def test_what_is_left_out_or_doubtful_is_named(tmp_path, caplog, text, said):
    caplog.set_level(logging.INFO, "hmlc_cli")
    read_labels(save(tmp_path, text))
    assert said in caplog.text


def test_bare_quotation_marks_in_a_tsv_swallow_no_row(tmp_path):
    text = 'id\ttext\tlabels\na\t"Open\tcat\nb\ta 5" nail\tdog\nc\t"two\nlines"\tcat\nd\t"Open again\tdog\n'
    labels, inputs = read_dataset(save(tmp_path, text), ReadOptions(text="text"))
    assert (labels.ids, inputs.text) == (list("abcd"), ['"Open', 'a 5" nail', "two\nlines", '"Open again'])


@pytest.mark.parametrize(
    ("text", "names", "features"),
    [
        ("id,x,y,label\na,5.1,1,cat\nb,6.2,0,dog\n", ["cat", "dog"], ["x", "y"]),
        ("id,score,label\na,5.1,cat\nb,6.2,dog\n", ["cat", "dog"], ["score"]),
        ("Id,Target\na,16 0\nb,7 1 2 0\nc,5\n", ["0", "1", "2", "5", "7", "16"], None),
        ('{"id": "a", "x": 1, "y": 0}\n{"id": "b", "x": 0, "y": 1}\n', ["x", "y"], None),
    ],
)
def test_usual_headings_do_not_make_another_layout(tmp_path, text, names, features):
    labels, inputs = read_dataset(save(tmp_path, text))
    assert (labels.names, inputs and inputs.names) == (names, features)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("l1,l2\ntop,sea\nlow,grass\n", {0: {"top", "sea"}, 1: {"low", "grass"}}),
        ("photo,l1,l2\nx,top,01.20\ny,low,17.30\n", {"x": {"top", "01.20"}, "y": {"low", "17.30"}}),
        ("id,category,subcategory\nx,top,3\ny,low,7\n", {"x": {"top", "3"}, "y": {"low", "7"}}),
        ("pmid,Target\n7,cat\n7,fox\n7,owl\n8,cat\n", {"7": {"cat", "fox", "owl"}, "8": {"cat"}}),
        ("set_id,labels\n7,cat\n9,dog\n", {"7": {"cat"}, "9": {"dog"}}),
        ("id,label1,label2\na,7,0\nb,3,\nc,5,1\n", {"a": {"7", "0"}, "b": {"3"}, "c": {"5", "1"}}),
        ("labels,fold\ncat,2\ndog,3\n", {0: {"cat"}, 1: {"dog"}}),
        ("labels,comment\ncat,it is a cat.\ndog,it is a dog.\n", {0: {"cat"}, 1: {"dog"}}),
        ("Finding Labels\ncat;dog\ndog\ncat;dog\n", {0: {"cat", "dog"}, 1: {"dog"}, 2: {"cat", "dog"}}),
        ("Export of the last survey\na1,cat\na2,dog\n", {"a1": {"cat"}, "a2": {"dog"}}),
        ("id,label1,label2,label3\na,cat\nb,dog\n", {"a": {"cat"}, "b": {"dog"}}),
        ('{"id": "a", "cat": 1}\n{"id": "b", "dog": 1}\n', {"a": {"cat"}, "b": {"dog"}}),
    ],
)
def test_labels_beside_other_columns(tmp_path, text, expected):
    assert positives(read_labels(save(tmp_path, text))) == expected


@pytest.mark.parametrize(
    "text",
    [
        "id,label1,score1,label2,score2,note\na,cat,0.9,dog,0.2,blurred\nb,dog,0.8,cat,0.1,dark\n",
        "id,fold,class,rank,score\na,2,cat,1,0.9\na,2,dog,2,0.2\nb,3,dog,1,0.8\nb,3,cat,2,0.1\n",
    ],
)
def test_ranked_scores_beside_other_columns(tmp_path, text):
    expected = {"a": {"cat": 0.9, "dog": 0.2}, "b": {"cat": 0.1, "dog": 0.8}}
    assert by_name(read_scores(save(tmp_path, text))) == expected


def test_a_known_class_may_be_spelled_as_a_missing_value(tmp_path):
    path = save(tmp_path, "id,labels\na,NA\nb,EU\n")
    assert positives(read_labels(path, ReadOptions(known_classes=["NA", "EU"]))) == {"a": {"NA"}, "b": {"EU"}}


def test_features_by_name(tmp_path):
    text = '{"id": "a", "words": {"fur": 2}}\n{"id": "b", "words": {"bark": 1, "fur": 3}}\n'
    assert by_name(read_features(save(tmp_path, text))) == {
        "a": {"fur": 2, "bark": 0},
        "b": {"fur": 3, "bark": 1},
    }


@pytest.mark.parametrize("spelling", ["{:03}", "{:05.1f}"])
@pytest.mark.parametrize("header", ["id,day,label", "size,day,label"])
def test_a_feature_with_leading_zeros_is_a_number(tmp_path, spelling, header):
    days = [row * 97 % 365 for row in range(30)]
    rows = (f"{row + 0.5},{spelling.format(day)},cat" for row, day in enumerate(days))
    features = read_dataset(save(tmp_path, "\n".join([header, *rows]))).inputs
    assert dense(features)[:, features.names.index("day")].tolist() == days


def test_measurements_with_leading_zeros_are_no_ids_or_classes(tmp_path):
    features = read_features(save(tmp_path, "19.5,01.5\n09.5,02.5\n29.5,13.5"))
    assert dense(features).tolist() == [[19.5, 1.5], [9.5, 2.5], [29.5, 13.5]]
    path = save(tmp_path, "id,cat,dog\na,05.5,94.5\nb,97.5,02.5")
    scores = read_scores(path, ReadOptions(known_classes=["cat", "dog"]))
    assert dense(scores).tolist() == [[5.5, 94.5], [97.5, 2.5]]


IRIS = ["5.1,3.5,setosa", "7.0,3.2,versicolor", "6.3,3.3,virginica", "4.9,3.1,setosa"]


def test_a_table_that_r_wrote_with_its_row_numbers(tmp_path):
    text = "length,width,label\n" + "".join(f"{at},{row}\n" for at, row in enumerate(IRIS, 1))
    labels, features = read_dataset(save(tmp_path, text))
    assert labels.names == ["setosa", "versicolor", "virginica"]
    assert dense(features)[1].tolist() == pytest.approx([7.0, 3.2])


def test_measurements_beside_a_name_are_not_taken_for_classes(tmp_path):
    with pytest.raises(HmlcError, match="--label-columns"):
        read_dataset(save(tmp_path, "\n".join(f"1.{at},{row}" for at, row in enumerate(IRIS, 1))))


def test_a_lone_column_under_a_short_heading(tmp_path):
    assert positives(read_labels(save(tmp_path, ",0\n0,cat\n1,dog"))) == {"0": {"cat"}, "1": {"dog"}}
    assert dense(read_features(save(tmp_path, "x\n4\n2\n3"))).tolist() == [[4], [2], [3]]
    scores = read_scores(save(tmp_path, '"x"\n"a1" 0.5\n"a2" 0.25', "scores.txt"))
    assert by_name(scores) == {"a1": {"x": 0.5}, "a2": {"x": 0.25}}


def test_numbered_rows_may_run_on_past_their_header(tmp_path):
    text = "photo,tags\n1,cat,dog\n2,dog,owl\n3,cat,owl\n4,owl,cat"
    assert positives(read_labels(save(tmp_path, text)))["1"] == {"cat", "dog"}


def test_padded_ids_are_no_feature(tmp_path):
    labels, features = read_dataset(save(tmp_path, "photo,cat,dog\n001,1,0\n002,0,1\n003,1,1"))
    assert (labels.ids, labels.names, features) == (["001", "002", "003"], ["cat", "dog"], None)


def test_each_rows_best_class_may_be_a_number(tmp_path):
    scores = read_scores(save(tmp_path, "id,label,score\na,7,0.9\nb,3,0.6\n"))
    assert by_name(scores) == {"a": {"7": 0.9, "3": None}, "b": {"7": None, "3": 0.6}}
