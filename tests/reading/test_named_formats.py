"""Parquet, fastText, Annif and Label Studio, as those programs write them."""

import json

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.matching import match_classes
from hmlc_cli.reading.formats import json as json_format
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.read import read_dataset, read_features, read_labels, read_scores
from tests.reading.samples import by_name, dense, positives, save
from tests.support import DATA, needs_data

TEXT = ReadOptions(text="text")
CAT, DOG = "http://example.org/1", "http://example.org/2"


def saved_parquet(folder, **columns):
    parquet.write_table(pa.table(columns), folder / "t.parquet", row_group_size=2)
    return folder / "t.parquet"


def test_parquet_columns_keep_their_types(tmp_path):
    path = saved_parquet(
        tmp_path,
        cat=[True, None, False],
        dog=pa.array([0, 1, 1], pa.int8()),
        embedding=[[0.5, 1], [2, 3], [4, 5]],
        split=pa.array(["train", "test", "train"]).dictionary_encode(),
        __index_level_0__=["007", "b", "c"],
    )
    labels, features = read_dataset(path, ReadOptions(label_columns="cat,dog"))
    assert by_name(labels) == {
        "007": {"cat": 1, "dog": 0},
        "b": {"cat": -1, "dog": 1},
        "c": {"cat": 0, "dog": 1},
    }
    assert (features.values.tolist(), labels.split.tolist()) == ([[0.5, 1], [2, 3], [4, 5]], [0, 2, 0])


def test_parquet_lists_and_text(tmp_path):
    path = saved_parquet(tmp_path, id=[5, 6, 7], text=["x", None, "z"], labels=[["a, b", "é"], None, ["é"]])
    labels, inputs = read_dataset(path, TEXT)
    assert (labels.ids, labels.names, inputs.text) == (["5", "6", "7"], ["a, b", "é"], ["x", "", "z"])
    assert dense(labels).tolist() == [[1, 1], [-1, -1], [0, 1]]


@pytest.mark.parametrize(
    "columns",
    [
        {"id": ["a", "b"], "cat": [0.1, 0.75], "dog": [0.5, 1e-30]},
        {"id": ["a", "a", "b", "b"], "class": ["cat", "dog"] * 2, "score": [0.1, 0.5, 0.75, 1e-30]},
        {"id": ["a", "b"], "scores": [[0.1, 0.5], [0.75, 1e-30]]},
        {"id": ["a", "b"], "scores": [{"cat": 0.1, "dog": 0.5}, {"cat": 0.75, "dog": 1e-30}]},
    ],
)
def test_parquet_scores(tmp_path, columns):
    scores = read_scores(saved_parquet(tmp_path, **columns), ReadOptions(classes=["cat", "dog"]))
    assert by_name(scores) == {"a": {"cat": 0.1, "dog": 0.5}, "b": {"cat": 0.75, "dog": 1e-30}}


def test_parquet_cut_short(tmp_path):
    content = saved_parquet(tmp_path, cat=[1, 0]).read_bytes()
    with pytest.raises(HmlcError, match="cut short"):
        read_labels(save(tmp_path, content[:-20]))


def test_fasttext_labels_may_stand_anywhere(tmp_path):
    text = '__label__tea __label__oven dry, "slowly"\nhow hot __label__tea is it\n__label__oven 200\n\n'
    labels, inputs = read_dataset(save(tmp_path, text, "train.txt"), TEXT)
    assert positives(labels) == {0: {"tea", "oven"}, 1: {"tea"}, 2: {"oven"}}
    assert inputs.text == ['dry, "slowly"', "how hot is it", "200"]


def test_fasttext_predictions_keep_their_empty_lines(tmp_path):
    scores = read_scores(save(tmp_path, "__label__tea 1.00001 __label__oven 1e-05\n\n__label__oven 1\n\n"))
    assert list(by_name(scores).values()) == [
        {"tea": tea, "oven": oven} for tea, oven in [(1.00001, 1e-5), (None, None), (None, 1), (None, None)]
    ]


def test_annif_short_texts(tmp_path):
    text = f'"Cats" and dogs\t<{CAT}> <{DOG}>\nNot indexed\t\nA "dog\t<{DOG}>\n'
    labels, inputs = read_dataset(save(tmp_path, text, "c.tsv"), TEXT)
    assert (labels.names, dense(labels).tolist()) == ([CAT, DOG], [[1, 1], [-1, -1], [0, 1]])
    assert inputs.text == ['"Cats" and dogs', "Not indexed", 'A "dog']


@needs_data("skos")
def test_annifs_tutorial_corpus():
    path = DATA / "skos" / "hogwarts-train.tsv"
    lines = [line.split("\t") for line in path.read_text().splitlines()]
    labels, inputs = read_dataset(path, TEXT)
    assert inputs.text == [text for text, _ in lines]
    assert list(positives(labels).values()) == [{uris.strip("<>")} for _, uris in lines]


def test_annif_folder(tmp_path):
    files = {"a.txt": "Purr", "a.tsv": f"<{CAT}>\tcat\n", "b.txt": "Woof", "b.key": f"<{DOG}>\tdog\n"}
    for name, text in (files | {"a.annif": f"<{DOG}>\tdog\t0.25\n", "b.annif": ""}).items():
        save(tmp_path, text, name)
    labels, inputs = read_dataset(tmp_path, TEXT)
    assert (positives(labels), inputs.text) == ({"a": {CAT}, "b": {DOG}}, ["Purr", "Woof"])
    assert by_name(read_scores(tmp_path)) == {"a": {DOG: 0.25}, "b": {DOG: None}}


ANSWERS = [(CAT, "cat", 0.75), (DOG, "dog", 0.25)]


@pytest.mark.parametrize(
    "text",
    [
        "Suggestions for docs/a.txt\n" + "".join(f"<{u}>\t{n}\t12.3\t{s}\n" for u, n, s in ANSWERS),
        "id,uri,label,score\n" + "".join(f"a,{u},{n},{s}\n" for u, n, s in ANSWERS),
        "".join(f"a\t<{u}>\t{n}\t{s}\n" for u, n, s in ANSWERS),
        json.dumps(
            [
                {
                    "document_id": "a",
                    "results": [{"uri": u, "label": n, "notation": None, "score": s} for u, n, s in ANSWERS],
                }
            ]
        ),
    ],
)
@pytest.mark.parametrize("known", [[CAT, DOG], ["cat", "dog"], [f"<{CAT}>", "dog"]])
def test_suggestions_match_by_identifier_or_name(tmp_path, text, known):
    scores = read_scores(save(tmp_path, text))
    assert (scores.ids, dense(scores).tolist()) == (["a"], [[0.75, 0.25]])
    assert match_classes(scores.classes, known).names == known


def test_a_truth_with_both_is_matched_by_either(tmp_path):
    truth = read_labels(save(tmp_path, json.dumps([{"id": "a", "subjects": [{"uri": CAT, "label": "cat"}]}])))
    assert match_classes(
        read_scores(save(tmp_path, "a,cat,0.5\n", "p.csv")).classes, truth.classes
    ).names == [CAT]


def test_label_studio_csv_and_json_min(tmp_path):
    cells = [{"choices": ["cat", "sea lion"]}, "sea lion"]
    records = [
        {"annotation_id": 9 - i, "choice": cell, "id": i, "lead_time": 3.5} for i, cell in enumerate(cells)
    ]
    table = "annotation_id,choice,id,lead_time\n"
    table += '9,"{""choices"": [""cat"", ""sea lion""]}",0,3.5\n8,sea lion,1,3.5\n'
    for text in (table, json.dumps(records)):
        assert positives(read_labels(save(tmp_path, text))) == {"0": {"cat", "sea lion"}, "1": {"sea lion"}}


def test_label_studio_tasks(tmp_path):
    def task(number, *answers):
        annotations = [{"result": [{"type": "choices", "value": {"choices": each}}]} for each in answers]
        return {"id": number, "data": {"image": f"{number}.jpg"}, "annotations": annotations}

    path = save(tmp_path, json.dumps([task(1, ["cat"]), task(2, ["cat", "dog"], ["dog"]), task(3)]))
    assert by_name(read_labels(path, ReadOptions(id_column="image"))) == {
        "1.jpg": {"cat": 1, "dog": 0},
        "2.jpg": {"cat": -1, "dog": 1},
        "3.jpg": {"cat": -1, "dog": -1},
    }


def question(name, *answers):
    return {"from_name": name, "type": "choices", "value": {"choices": list(answers)}}


TICKETS = [(1, "Yes", "No", "tap"), (2, "No", "No", "roof"), (2, "No", "Yes", "roof")]
TICKET_TASKS = [
    {
        "id": number,
        "data": {"text": "help"},
        "predictions": [7],
        "annotations": [
            {"result": [*map(question, ("urgent", "paid", "trade"), row[1:])]}
            for row in TICKETS
            if row[0] == number
        ],
    }
    for number in (1, 2)
]
TICKET_KEYS = ("id", "urgent", "paid", "trade", "text", "annotation_id", "lead_time")
TICKET_ROWS = [[*row, "help", 10 + at, 1.5] for at, row in enumerate(TICKETS)]


@pytest.mark.parametrize(
    ("text", "needs_flag"),
    [
        (json.dumps(TICKET_TASKS), False),
        (json.dumps([dict(zip(TICKET_KEYS, row, strict=True)) for row in TICKET_ROWS]), True),
        ("".join(",".join(map(str, row)) + "\n" for row in [TICKET_KEYS, *TICKET_ROWS]), True),
    ],
)
def test_label_studios_exports_agree_and_keep_their_questions_apart(tmp_path, text, needs_flag):
    path = save(tmp_path, text)
    if needs_flag:
        with pytest.raises(HmlcError, match="--label-columns"):
            read_dataset(path, TEXT)
    labels, inputs = read_dataset(
        path, ReadOptions(text="text", label_columns="urgent..trade" * needs_flag or None)
    )
    assert positives(labels) == {"1": {"urgent=Yes", "paid=No", "tap"}, "2": {"urgent=No", "roof"}}
    assert (by_name(labels)["2"]["paid=No"], inputs.text) == (-1, ["help", "help"])


def test_label_studios_one_question_needs_no_flag(tmp_path):
    path = save(
        tmp_path, "Annotation ID,ID,Lead Time,body,trade\n5,1,2.5,It drips,tap\n6,2,1.5,It leaks,roof\n"
    )
    assert positives(read_dataset(path, ReadOptions(text="body"))[0]) == {"1": {"tap"}, "2": {"roof"}}


def test_annif_folder_of_json_documents(tmp_path):
    subjects = {"a": [{"uri": CAT, "label": "cat"}], "b": [{"label": "cat"}, {"uri": DOG}]}
    for name, listed in subjects.items():
        save(
            tmp_path,
            json.dumps({"text": "Fur", "metadata": {"title": name}, "subjects": listed}),
            f"{name}.json",
        )
    labels, inputs = read_dataset(tmp_path, ReadOptions(text="title,text"))
    assert (positives(labels), inputs.text) == ({"a": {CAT}, "b": {CAT, DOG}}, ["a\nFur", "b\nFur"])


def test_fasta_sequences_are_text(tmp_path):
    path = save(tmp_path, ">sp|P1|ONE_HUMAN First, protein\nMKV\nLA\n\n>P2\n; a remark\nGG*\n")
    inputs = read_features(path)
    assert (inputs.ids, inputs.text, inputs.shape) == (["P1", "P2"], ["MKVLA", "GG*"], (2, 0))


@pytest.mark.parametrize("is_list", [False, True])
def test_hugging_faces_class_numbers_get_their_names(tmp_path, is_list):
    feature = {"_type": "ClassLabel", "names": ["owl", "cat", "eel"]}
    features = {"kind": {"_type": "List", "feature": feature} if is_list else feature}
    columns = {"text": ["x", "y", "z"], "kind": [[1], [0], None] if is_list else [1, 0, -1]}
    notes = {"huggingface": json.dumps({"info": {"features": features}})}
    parquet.write_table(pa.table(columns, metadata=notes), tmp_path / "t.parquet")
    labels = read_dataset(tmp_path / "t.parquet", TEXT)[0]
    assert (labels.names, dense(labels).tolist()) == (feature["names"], [[0, 1, 0], [1, 0, 0], [-1, -1, -1]])


@pytest.mark.parametrize("writer", ["Spark", "Hugging Face"])
def test_a_folder_of_parquet_files_is_one_table_that_keeps_its_split(tmp_path, writer):
    table = pa.table(
        {"id": ["a", "b", "c"], "label": ["cat", "dog", "cat"], "split": ["train", "test", "train"]}
    )
    parquet.write_to_dataset(table, tmp_path / "set", partition_cols=["split"])
    for part in [*tmp_path.glob("set/*/*")] if writer == "Hugging Face" else ():
        part.rename(tmp_path / "set" / f"{part.parent.name.removeprefix('split=')}-00000-of-00001.parquet")
    save(tmp_path / "set", "", "_SUCCESS")
    labels = read_labels(tmp_path / "set")
    assert positives(labels) == {"a": {"cat"}, "b": {"dog"}, "c": {"cat"}}
    assert dict(zip(labels.ids, labels.split, strict=True)) == {"a": 0, "b": 2, "c": 0}


@pytest.mark.parametrize("as_file", [False, True])
@pytest.mark.parametrize(
    ("index", "more", "ids"),
    [
        ([41, 7], {}, ["41", "7"]),
        (range(1, -1, -1), {}, ["1", "0"]),
        (pd.Index(["x", "y"], name="plot"), {}, ["x", "y"]),
        ([41, 7], {"id": ["a", "b"]}, ["a", "b"]),
        (range(2), {}, None),
    ],
)
def test_the_index_of_a_frame_gives_its_ids(tmp_path, index, more, ids, as_file):
    frame = pd.DataFrame({"cat": [0.5, 0.25], **more}, index=index)
    frame.to_parquet(tmp_path / "t.parquet")
    scores = read_scores(tmp_path / "t.parquet" if as_file else frame)
    assert (scores.ids, scores.names, dense(scores).tolist()) == (ids, ["cat"], [[0.5], [0.25]])


def test_json_whose_types_change_late_is_still_one_column(tmp_path, monkeypatch):
    monkeypatch.setattr(json_format, "_BATCH_RECORDS", 2)
    rows = [(1, None), (2, None), (3, []), (4, []), ("e", "cat"), ("f", "dog"), ("g", ["cat", "dog"])]
    path = save(tmp_path, "".join(json.dumps({"id": name, "labels": labels}) + "\n" for name, labels in rows))
    labels = read_labels(path)
    assert labels.ids == list("1234efg")
    assert dense(labels).tolist() == [[-1, -1], [-1, -1], [0, 0], [0, 0], [1, 0], [0, 1], [1, 1]]
