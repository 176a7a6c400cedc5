"""`hmlc import` of text and sparse labels, and the flags that say what a file means."""

import json
import re
import shlex
from pathlib import Path

import h5py
import numpy as np
import pytest

import hmlc_cli
from hmlc_cli.errors import HmlcError
from hmlc_cli.matrices import CellMatrix
from hmlc_cli.workflows.importing import build

TREE = "land:\n  farm: [rice, vines]\n  forest: [oak, pine]\n"
RECORDS = [
    {"id": "a", "title": "Rice", "abstract": "Wet\nfields", "bk": ["rice"], "gnd": []},
    {"id": "b", "title": "Oaks", "abstract": None, "bk": ["oak", "pine"], "gnd": ["x"]},
    {"id": "c", "title": "Other", "abstract": "", "bk": [], "gnd": ["x"]},
]


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(**files):
        for name, content in files.items():
            text = content if isinstance(content, str) else "".join(json.dumps(row) + "\n" for row in content)
            Path(name).write_text(text)

    return call


def cells(data, path="truth"):
    return dict(zip(data.classes, data.read_matrix(path, CellMatrix).dense().T.tolist(), strict=True))


def is_sparse(path):
    with h5py.File(path) as file:
        return isinstance(file["truth"], h5py.Group)


def test_records_of_text(hmlc, write):
    write(
        r=RECORDS,
        new=[{"id": "d", "title": "New", "abstract": "x"}],
        h=TREE,
        n='code\tname\nrice\t"Reis\nfarm\tAcker\n',
    )
    flags = ("--text", "title,abstract", "--label-columns", "bk", "--hierarchy", "h", "--class-names", "n")
    hmlc("import", "r", "--test-table", "new", *flags, "-o", "d.h5")
    with hmlc_cli.DataFile.open("d.h5") as data:
        assert data.text() == ["Rice\nWet\nfields", "Oaks\n", "Other\n", "New\nx"]
        assert (cells(data)["rice"], cells(data)["forest"]) == ([1, 0, -1, -1], [0, 1, -1, -1])
        assert {'"Reis', "Acker", "oak"} <= set(data.class_names())
        assert data.holds_sparse and not data.has("features")
    assert cells(hmlc_cli.read("r", text="title", label_columns="bk", empty="negative"))["rice"] == [1, 0, 0]
    with pytest.raises(HmlcError, match="no file has such"):
        hmlc_cli.read("r", text="title", label_columns="bkk")


def test_text_in_a_table_beside_its_labels(write):
    write(t="abstract,title,tags\nlong,One,a;b\nshort,Two,b\n")
    data = hmlc_cli.read("t", text=["title", "abstract"])
    assert (data.text(), cells(data)) == (["One\nlong", "Two\nshort"], {"a": [1, 0], "b": [1, 1]})


@pytest.mark.parametrize("absent", ["negative", "unknown"])
@pytest.mark.parametrize("descendants", [None, "unknown"])
def test_sparse_and_dense_hold_the_same(write, absent, descendants):
    random, names = np.random.default_rng(0), ["rice", "vines", "oak", "pine", "farm", "sea"]

    def long(rows, values):
        pairs = [(row, name) for row in rows for name in random.choice(names, random.integers(1, 5), False)]
        return "".join(f"r{row},{name},{random.choice(values)}\n" for row, name in pairs)

    write(
        y=long(range(30), ["1", "1", "0", "?"]),
        t=long(range(30, 40), ["1", "0"]),
        s=long(range(25, 40), [-2.5, 0, 0.5]),
        h=TREE,
    )
    flags = {"labels": "y", "test_labels": "t", "scores": "s", "hierarchy": "h", "absent": absent}
    one, two = (hmlc_cli.read(**flags, descendants=descendants, sparse=sparse) for sparse in (False, True))
    assert (one.holds_sparse, two.is_sparse("truth"), two.is_sparse("scores")) == (False, True, True)
    for path in ("truth", "labels", "scores"):
        np.testing.assert_equal(cells(one, path), cells(two, path))


def test_labels_are_stored_sparse_only_when_asked_for_or_too_large(hmlc, write, monkeypatch):
    write(y="a,cat\nb,dog\n", n="cat,Katze\n")
    for flags, expected in (([], False), (["--class-names", "n"], False), (["--sparse"], True)):
        hmlc("import", "--labels", "y", *flags, "-o", "d.h5")
        assert is_sparse("d.h5") == expected
    monkeypatch.setattr(build, "memory_limit", lambda: (10, "a test"))
    hmlc("import", "--labels", "y", "-o", "d.h5")
    assert is_sparse("d.h5")


def test_a_sparse_data_file_imports_whole(write):
    write(r=RECORDS, h=TREE, n="rice,Reis\n")
    first = hmlc_cli.read("r", text="title", label_columns="bk", hierarchy="h", class_names="n")
    first.save("d.h5")
    again = hmlc_cli.read("d.h5")
    assert again.holds_sparse and cells(again) == cells(first)
    assert (again.text(), again.class_names()) == (first.text(), first.class_names())


@pytest.mark.parametrize(
    "text",
    [
        "a,farm\nb,rice\nc,oak\nd,vines\n",
        "id,farm,rice,vines,oak\na,1,0,0,0\nb,1,1,0,0\nc,0,0,0,1\nd,1,0,1,0\n",
    ],
)
def test_a_row_that_stops_short_of_a_leaf_says_nothing_of_the_classes_below(write, text):
    write(y=text, h=TREE)
    truth = cells(hmlc_cli.read(labels="y", hierarchy="h"))
    assert (truth["rice"], truth["vines"], truth["oak"]) == ([-1, 1, 0, 0], [-1, 0, 0, 1], [0, 0, 1, 0])
    assert cells(hmlc_cli.read(labels="y", hierarchy="h", descendants="negative"))["rice"] == [0, 1, 0, 0]


def test_inner_classes_that_are_assigned_like_any_other_keep_their_negatives(write):
    write(y="a,farm;oak\nb,rice;forest\nc,oak;vines\nd,vines\n", h=TREE)
    assert cells(hmlc_cli.read(labels="y", hierarchy="h"))["rice"] == [0, 1, 0, 0]
    assert cells(hmlc_cli.read(labels="y", hierarchy="h", descendants="unknown"))["rice"] == [-1, 1, 0, 0]


def test_a_written_zero_stays_negative(write):
    write(y="a,farm,1\na,rice,0\nb,vines,1\n", h=TREE)
    for flags, other_row in (({"descendants": "unknown"}, 0), ({"absent": "unknown"}, -1)):
        truth = cells(hmlc_cli.read(labels="y", hierarchy="h", **flags))
        assert (truth["rice"], truth["vines"]) == ([0, other_row], [-1, 1])


@pytest.mark.parametrize("test", ["c,cat\n", "id,cat,dog\nc,1,0\n"])
def test_test_zeros(write, test):
    write(y="a,cat\nb,dog\n", t=test)
    data = hmlc_cli.read(labels="y", test_labels="t", zeros="unknown", test_zeros="negative")
    assert cells(data) == {"cat": [1, -1, 1], "dog": [-1, 1, 0]}


def test_a_flag_with_no_use_is_named(hmlc, write):
    write(y="id,cat\na,1\n")
    said = hmlc("import", "--labels", "y", "--separator", "+", "--ignore-columns", "age", "-o", "d.h5").stderr
    assert "--separator has no effect" in said and "no file has the column 'age'" in said


@pytest.mark.parametrize(
    "flags", [{"zeros": "none"}, {"colour": 1}, {"descendants": "unknown"}, {"text": "x"}]
)
def test_read_refuses_wrong_keywords(write, flags):
    write(y="id,cat\na,1\n")
    with pytest.raises(HmlcError, match=next(iter(flags))):
        hmlc_cli.read(labels="y", **flags)


def leaf_auprc(hmlc, *arguments):
    table = hmlc("score", *arguments, "--metrics", "auprc", "--format", "tsv").stdout
    return float(re.search(r"leaf\tauprc\t(\S+)", table)[1])


@pytest.mark.parametrize(
    ("scores", "truth", "advice"),
    [
        (
            "id,cat,dog\nann,.9,.1\nbob,.2,.8\n",
            "person,pet\nann,cat\nbob,dog\n",
            ["--header", "--only-for truth"],
        ),
        ("7 0:.9 1:.1\n8 1:.8\n", "id,0,1\n7,1,0\n8,0,1\n", ["--layout pairs", "--only-for predictions"]),
        ("id,a,b\nx,.9,.8\ny,.2,.7\n", "id,tags\nx,a b\ny,b\n", ["--separator space", "--only-for truth"]),
        ("0,5,.9\n0,7,.1\n1,7,.8\n", "id,5,7\n0,1,0\n1,0,1\n", ["--layout long", "--only-for predictions"]),
    ],
)
def test_the_advice_in_an_error_gives_the_right_result(hmlc, write, scores, truth, advice):
    write(p=scores, t=truth)
    said = hmlc("score", "p", "--truth", "t", status=1).stderr
    assert all(flag in said for flag in advice)
    assert leaf_auprc(hmlc, "p", "--truth", "t", *shlex.split(" ".join(advice))) == 1


def test_one_table_of_both_sides(hmlc, write):
    write(b="id,cat_true,dog_true,cat_pred,dog_pred\na,1,0,0,1\nb,0,1,1,0\n")
    assert "--score-columns" in hmlc("score", "b", "--truth", "b", status=1).stderr
    assert (
        leaf_auprc(hmlc, "b", "--truth", "b", "--label-columns", "*_true", "--score-columns", "*_pred") == 0.5
    )
