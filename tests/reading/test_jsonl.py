import json

import pytest

from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.read import read_dataset, read_labels, read_scores
from tests.reading.samples import by_name, dense, positives, save

SCORES = {"a": {"cat": 0.5, "dog": 0.25}, "7": {"cat": 0.1, "dog": 1}}
CLASSES = ReadOptions(classes=["cat", "dog"])


def lines(folder, records):
    return save(folder, "".join(json.dumps(record) + "\n" for record in records), "p.jsonl")


@pytest.mark.parametrize(
    "records",
    [
        lambda key, row: [{"id": key, "scores": row}],
        lambda key, row: [{"scores": dict(reversed(row.items())) if key == "a" else row, "image_id": key}],
        lambda key, row: [{"id": key, **row}],
        lambda key, row: [{"id": key, "scores": list(row.values())}],
        lambda key, row: [{"id": key, "labels": list(row), "scores": list(row.values()), "text": "hi"}],
        lambda key, row: [{"id": key, "predictions": [{"label": c, "score": s} for c, s in row.items()]}],
        lambda key, row: [{"id": key, "predictions": list(row.items())}],
        lambda key, row: [{"id": key, "class": name, "score": score} for name, score in row.items()],
    ],
)
def test_shapes_of_scores(tmp_path, records):
    content = [*records("a", SCORES["a"]), *records(7, SCORES["7"])]
    assert by_name(read_scores(lines(tmp_path, content), CLASSES)) == SCORES
    assert by_name(read_scores(save(tmp_path, json.dumps(content, indent=1)), CLASSES)) == SCORES


@pytest.mark.parametrize(
    "document", [SCORES, {"ids": ["a", 7], "classes": ["cat", "dog"], "scores": [[0.5, 0.25], [0.1, 1]]}]
)
def test_one_object_keyed_by_id_or_of_parallel_lists(tmp_path, document):
    assert by_name(read_scores(save(tmp_path, json.dumps(document)))) == SCORES


def test_objects_with_different_classes_are_listed_pairs(tmp_path):
    scores = read_scores(
        lines(tmp_path, [{"id": "a", "scores": {"cat": 1}}, {"id": "b", "scores": {"dog": 2}}])
    )
    assert scores.listed
    assert by_name(scores) == {"a": {"cat": 1, "dog": None}, "b": {"cat": None, "dog": 2}}


@pytest.mark.parametrize(
    "rows",
    [
        [["cat", "dog"], [], ["dog"]],
        [[0, 1], [], [1]],
        [[1, 1], [0, 0], [0, 1]],
        [{"cat": True, "dog": "yes"}, {"cat": False}, {"dog": 1}],
    ],
)
def test_shapes_of_labels(tmp_path, rows):
    labels = read_labels(lines(tmp_path, [{"labels": row} for row in rows]), CLASSES)
    assert positives(labels) == {0: {"cat", "dog"}, 1: set(), 2: {"dog"}}


def test_null_is_unknown_and_features_come_along(tmp_path):
    records = [{"labels": ["cat"], "features": [1, 2]}, {"labels": None, "features": [3, None]}]
    labels, features = read_dataset(lines(tmp_path, records))
    assert dense(labels).tolist() == [[1], [-1]]
    assert by_name(features) == {
        0: {"features[0]": 1, "features[1]": 2},
        1: {"features[0]": 3, "features[1]": None},
    }


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ('{"id": "b", "scores": [0.1, 0.2', "line 2, column 32 is not JSON"),
        ('{"id": "a", "scores": [0.1, 0.2]}', "line 2 repeats the id 'a'"),
        ('{"id": "b", "scores": [0.1]}', "line 2 has 1 value, but the first row has 2"),
        ('{"id": "b", "scores": [0.1, "high"]}', "line 2, column 'scores': 'high' is not a number"),
        ('{"id": "b", "scores": [0.1, null]}', "line 2, value 2: the score is missing"),
        ('{"id": "b", "scores": {"cat": 1}}', "line 1: .* does not give each class one number"),
        ('{"scores": [0.1, 0.2]}', "line 2 has no id"),
        ("[0.1, 0.2]", "line 2 is not an object"),
    ],
)
def test_errors(tmp_path, second, message):
    with pytest.raises(HmlcError, match=message):
        read_scores(save(tmp_path, '{"id": "a", "scores": [0.5, 0.5]}\n' + second + "\n"))


@pytest.mark.parametrize("beside", [{}, {"version": 1, "name": "pets"}])
def test_records_under_a_key(tmp_path, beside):
    document = beside | {"data": [{"id": "a", "labels": ["cat"]}, {"id": "b", "labels": ["dog"]}]}
    assert positives(read_labels(save(tmp_path, json.dumps(document)))) == {"a": {"cat"}, "b": {"dog"}}


@pytest.mark.parametrize("odd", [{}, {"tags": None}, {"tags": "cat"}, {"title": 7}, {"extra": "x"}])
def test_many_lines_read_as_a_list_of_the_same_records(tmp_path, odd):
    records = [{"id": f"r{n}", "title": f" é\n{n}", "tags": [" cat", "dog"][: n % 3]} for n in range(30)]
    records[20] |= odd
    del records[25]["title"]
    found = [
        read_dataset(path, ReadOptions(text="title"))
        for path in (lines(tmp_path, records), save(tmp_path, json.dumps(records)))
    ]
    assert by_name(found[0].values) == by_name(found[1].values)
    assert found[0].inputs.text == found[1].inputs.text
    assert (found[0].values.names, found[0].inputs.text[0]) == (["cat", "dog"], "é\n0")
