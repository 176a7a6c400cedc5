"""Long tables and label lists."""

import pytest

from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.read import read_labels, read_scores
from tests.reading.samples import by_name, dense, positives, save

LONG = "T1\tGO:1\t0.5\nT1\tGO:2\t0.25\nT2\tGO:1\t0.75\n"
PETS = {"a1": {"cat", "dog"}, "a2": {"bird"}, "a3": {"cat"}}


@pytest.mark.parametrize(
    "text",
    [
        LONG,
        LONG.replace("\t", " "),
        "id\tclass\tscore\n" + LONG,
        "protein\tfunction\tbelief\n" + LONG,
        "target\tterm\tscore\n" + LONG,
        "AUTHOR Some Lab\nMODEL 1\nKEYWORDS sequence alignment, homolog.\n" + LONG + "END\n",
        "AUTHOR\tLab\nMODEL\t1\nKEYWORDS\thomolog.\n" + LONG + "END\n",
        "score,label,ImageID\n0.5,GO:1,T1\n0.25,GO:2,T1\n0.75,GO:1,T2\n",
        ",id,variable,value\n0,T1,GO:1,0.5\n1,T1,GO:2,0.25\n2,T2,GO:1,0.75\n",
        "ImageID,Source,LabelName,Confidence\nT1,machine,GO:1,0.5\nT1,machine,GO:2,0.25\nT2,machine,GO:1,0.75\n",
        LONG + "T2\tGO:1\t0.1\n",
        LONG.replace("T2\tGO", "T2\tgo"),
    ],
)
def test_long_scores_leave_absent_pairs_nan(tmp_path, text):
    scores = read_scores(save(tmp_path, text, "p.txt"))
    assert scores.listed
    assert by_name(scores) == {"T1": {"GO:1": 0.5, "GO:2": 0.25}, "T2": {"GO:1": 0.75, "GO:2": None}}


def test_a_repeated_pair_keeps_its_highest_score_and_says_where(tmp_path, caplog):
    scores = read_scores(save(tmp_path, LONG + "T1\tGO:1\t0.9\nT1\tGO:1\t0.1\n"))
    assert dense(scores)[0, 0] == 0.9
    assert "line 5 gives 'T1' a second, different value for 'GO:1'" in caplog.text


def test_long_labels_follow_zeros(tmp_path):
    path = save(tmp_path, "id,class,label\na,cat,1\na,dog,?\nb,dog,0\n")
    assert dense(read_labels(path)).tolist() == [[1, -1], [0, 0]]
    assert dense(read_labels(path, ReadOptions(zeros="unknown"))).tolist() == [[1, -1], [-1, -1]]


@pytest.mark.parametrize(
    "text",
    [
        "id,labels\na1,cat;dog\na2,bird\na3,cat\n",
        "id;labels\na1;cat, dog\na2;bird\na3;cat\n",
        "a1\tcat|dog\na2\tbird\na3\tcat\n",
        'image,tags\na1,"cat,dog"\na2,bird\na3,cat\n',
        "id,labels\na1,cat,dog\na2,bird\na3,cat\n",
        "a2,bird\na1,cat,dog\na3,cat\n",
        "a1 cat dog\na2 bird\na3 cat\n",
        "id,labels\na1,\"['cat', 'dog']\"\na2,['bird']\na3,['cat']\n",
        "id,label1,label2\na1,cat,dog\na2,bird,\na3,cat,\n",
        "a1\tcat\na2\tbird\na1\tdog\na3\tcat\n",
        "photo\tanimal\na1\tcat\na2\tbird\na1\tdog\na3\tcat\n",
        "EntryID\tterm\taspect\na1\tcat\tP\na2\tbird\tF\na1\tdog\tP\na3\tcat\tP\n",
        "id,labels\na1,cat;dog\na2,bird\na3, Cat\n",
    ],
)
def test_label_lists(tmp_path, text):
    path = save(tmp_path, text, "labels.txt")
    assert positives(read_labels(path)) == PETS
    assert dense(read_labels(path)).min() == 0
    assert by_name(read_scores(path))["a2"] == {"bird": 1, "cat": None, "dog": None}


@pytest.mark.parametrize("text", ["cat;dog\n\ndog\n", "labels\ncat;dog\n\ndog\n", "cat dog\n\ndog cat\n"])
def test_a_blank_line_in_a_list_without_ids_is_a_row(tmp_path, text):
    labels = read_labels(save(tmp_path, text, "l.txt"))
    assert (labels.ids, labels.names) == (None, ["cat", "dog"])
    assert dense(labels)[:2].tolist() == [[1, 1], [0, 0]]


def test_a_class_named_like_a_heading_does_not_make_a_header(tmp_path):
    assert positives(read_labels(save(tmp_path, "p1,tag\np2,sky\n"))) == {"p1": {"tag"}, "p2": {"sky"}}


def test_empty_and_unknown_lists(tmp_path):
    labels = read_labels(save(tmp_path, "a,\nb,?\nc,cat\n"))
    assert by_name(labels) == {"a": {"cat": 0}, "b": {"cat": -1}, "c": {"cat": 1}}


def test_spaces_separate_labels_only_when_something_says_so(tmp_path):
    path = save(tmp_path, "id,tags\na,haze water\nb,water\n")
    with pytest.raises(HmlcError, match="--separator space or --separator none"):
        read_labels(path)
    for options in (ReadOptions(separator="space"), ReadOptions(known_classes=["haze", "water"])):
        assert read_labels(path, options).names == ["haze", "water"]
    for options in (ReadOptions(separator="none"), ReadOptions(classes=["haze water", "water"])):
        assert read_labels(path, options).names == ["haze water", "water"]


def test_numbered_classes(tmp_path):
    path = save(tmp_path, "Id,Target\na,2 1\nb,1\nc,1\n")
    assert positives(read_labels(path)) == {"a": {"1", "2"}, "b": {"1"}, "c": {"1"}}
    assert positives(read_labels(path, ReadOptions(classes=["x", "y"])))["a"] == {"x", "y"}
    with pytest.raises(HmlcError, match="--first-index"):
        read_labels(path, ReadOptions(classes=["x", "y", "z"]))
    labels = read_labels(path, ReadOptions(classes=["x", "y", "z"], first_index=0))
    assert by_name(labels)["a"] == {"x": 0, "y": 1, "z": 1}


def test_a_class_column_sorted_by_class_is_not_taken_for_one_binary_label(tmp_path):
    path = save(tmp_path, "id,label\n" + "".join(f"r{i},{i // 150}\n" for i in range(450)))
    assert dense(read_labels(path)).sum(axis=0).tolist() == [150, 150, 150]


def test_a_column_of_labels_among_other_facts(tmp_path):
    text = "Image Index,Finding Labels,Visit,Patient ID\na1,cat|dog,0,7\na2,bird,1,8\na3,cat,0,9\n"
    assert positives(read_labels(save(tmp_path, text))) == PETS


def test_categories(tmp_path):
    text = "file,breed,species,class_id\nx,Maine Coon,cat,7\ny,pug,dog,3\n"
    assert positives(read_labels(save(tmp_path, text))) == {"x": {"Maine Coon", "cat"}, "y": {"pug", "dog"}}
    assert read_labels(save(tmp_path, text), ReadOptions(label_columns="breed")).names == [
        "Maine Coon",
        "pug",
    ]


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_scores, LONG.replace("0.25", "about 0.2"), "line 2, column 3: 'about 0.2' is not a number"),
        (read_scores, "T1\tGO:1\tx\nT2\tGO:2\t0.5\nT3\tGO:3\t0.5\n", "could be a header or a row"),
        (read_scores, LONG.replace("0.25", "nan"), "line 2 has no score"),
        (read_scores, LONG + "T3\t\t0.5\n", "line 4 has no class"),
        (read_scores, LONG + "T3\tGO:1\n", "line 4 has 2 cells"),
        (read_scores, "0,5,0.5\n0,7,0.1\n1,5,0.2\n", "--layout wide or --layout long"),
        (read_labels, "a,cat,1\na,cat,0\n", "line 2 gives 'a' a second, different value"),
        (read_labels, "id,labels\na,cat;dog\nb,cat\na,dog\n", "line 4 repeats the id 'a' of line 2"),
        (read_labels, "1,2,3\n2,3\n3,1,2,4\n", "--id-column 1 or --id-column none"),
    ],
)
def test_errors(tmp_path, read, text, message):
    with pytest.raises(HmlcError, match=message):
        read(save(tmp_path, text))


PAIRS = [("a", "cat", 1, 0.25), ("a", "dog", 0, 0.75), ("b", "cat", 0, 0.125), ("b", "dog", 1, 0.875)]


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("id,class,truth,score\n", "{0},{1},{2},{3}"),
        ("id,label,score,y_true\n", "{0},{1},{3},{2}"),
        ("id,class,label,pred,prob\n", "{0},{1},{2},{4},{3}"),
        ("", '{{"id": "{0}", "class": "{1}", "label": {2}, "score": {3}}}'),
        ("", '{{"id": "{0}", "class": "{1}", "score": {3}, "truth": {2}}}'),
    ],
)
def test_pairs_with_both_truth_and_scores_give_each_reader_its_own(tmp_path, header, line):
    path = save(tmp_path, header + "".join(line.format(*p, int(p[3] > 0.5)) + "\n" for p in PAIRS))
    assert positives(read_labels(path)) == {"a": {"cat"}, "b": {"dog"}}
    assert by_name(read_scores(path)) == {"a": {"cat": 0.25, "dog": 0.75}, "b": {"cat": 0.125, "dog": 0.875}}


@pytest.mark.parametrize(
    "text",
    [
        "id,true_labels,predicted_labels\na,cat,dog\nb,cat;dog,cat\n",
        "id,y_pred,labels\na,dog,cat\nb,cat,cat;dog\n",
        "id,prediction,gold\na,dog,cat\nb,cat,cat;dog\n",
        '{"id": "a", "labels": ["cat"], "pred": ["dog"]}\n'
        '{"id": "b", "labels": ["cat", "dog"], "pred": ["cat"]}',
        '{"ids": ["a", "b"], "gold": [["cat"], ["cat", "dog"]], "predicted": [["dog"], ["cat"]]}',
    ],
)
def test_lists_of_both_true_and_predicted_classes_are_kept_apart(tmp_path, text):
    assert positives(read_labels(save(tmp_path, text))) == {"a": {"cat"}, "b": {"cat", "dog"}}
    assert positives(read_scores(save(tmp_path, text))) == {"a": {"dog"}, "b": {"cat"}}


@pytest.mark.parametrize(
    "text",
    [
        "id,label,pred,confidence\na,cat,dog,0.75\nb,dog,dog,0.5\n",
        "id,true_label,predicted_label,score\na,cat,dog,0.75\nb,dog,dog,0.5\n",
        '{"id": "a", "label": "cat", "pred": "dog", "score": 0.75}\n'
        '{"id": "b", "label": "dog", "pred": "dog", "score": 0.5}\n',
    ],
)
def test_a_confidence_belongs_to_the_predicted_class(tmp_path, text):
    assert positives(read_labels(save(tmp_path, text))) == {"a": {"cat"}, "b": {"dog"}}
    assert by_name(read_scores(save(tmp_path, text))) == {"a": {"dog": 0.75}, "b": {"dog": 0.5}}
