import csv
import json
import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csr_array

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.reading.vocabularies.load import load_hierarchy
from tests.support import ENVIRONMENT

AWKWARD = [
    *(
        "007",
        "=SUM(A1)",
        "'=quoted",
        "-1",
        "+x",
        "a,b",
        "a;b",
        'say "hi"',
        "tab\there",
        "two\nlines",
        "NA",
        "#1",
    ),
    *("[red]x", "\x1b[31m", "café", "Cat", "cat", "100%s", "label", "score", "split", "yes", "END"),
]
SCORES = [[0.9, 0.7, 0.1], [0.2, 0.6, 0.6], [np.nan] * 3]


def make(ids, classes, labels, scores, features=None):
    data = DataFile.create(ids, classes)
    data.set_codes("labels", np.array(labels))
    if features is not None:
        data.set_features(features, [f"f {name}" for name in classes])
    data.set_scores(np.array(scores), "test")
    data.save("in.h5")
    return DataFile.open("in.h5")


@pytest.fixture
def small(hmlc):
    make(["a", "b", "c"], ["cat", "dog", "eel"], [[1, -1, 0], [0, 0, -1], [-1, 1, 0]], SCORES)
    return lambda *flags: hmlc("export", "in.h5", *flags).stdout


FORMS = ["tsv", "csv --long", "jsonl", "csv.gz", "npz", "tsv --long", "jsonl --long", "parquet --long"]
MISLEADING = [(["0", "1", "2"], ["0", "1"]), (["x"], ["label"]), (["a", "b"], ["y", "n", "id"])]


@pytest.mark.parametrize(
    ("flags", "ids", "classes"),
    [(form, AWKWARD[::-1], AWKWARD) for form in FORMS]
    + [(form, *axes) for form in FORMS[:3] for axes in MISLEADING],
)
def test_import_reads_back_the_same_values_and_names(hmlc, flags, ids, classes):
    random, shape = np.random.default_rng(0), (len(ids), len(classes))
    scores = random.normal(size=shape) * 10.0 ** random.integers(-30, 30, shape)
    features = np.where(random.random(shape) < 0.1, np.nan, random.normal(size=shape)) * (
        random.random(shape) < 0.5
    )
    before = make(ids, classes, random.integers(-1, 2, shape), scores, csr_array(features))
    suffix, *rest = flags.split()
    for what in ("labels", "scores", "features"):
        hmlc("export", "in.h5", "--what", what, "-o", f"{what}.{suffix}", *rest)
    hmlc(
        "import", *(f"--{what}={what}.{suffix}" for what in ("labels", "scores", "features")), "-o", "out.h5"
    )
    after = DataFile.open("out.h5")
    assert (after.ids, after.classes) == (ids, classes)
    assert after.read_strings("feature_names") == before.read_strings("feature_names")
    np.testing.assert_array_equal(after.labels(), before.labels())
    np.testing.assert_array_equal(after.scores(), before.scores())
    np.testing.assert_array_equal(after.features(), before.features().toarray())


@pytest.mark.parametrize("form", ["tsv", "csv", "jsonl"])
def test_npy_reads_back_with_its_lists_of_names(hmlc, form):
    before = make(AWKWARD[:4], AWKWARD, np.random.default_rng(0).integers(-1, 2, (4, 23)), np.zeros((4, 23)))
    hmlc("export", "in.h5", "--what", "labels", "-o", "y.npy")
    for what in ("ids", "classes"):
        hmlc("export", "in.h5", "--what", what, "-o", f"{what}.{form}")
    hmlc(
        "import", "--labels", "y.npy", "--ids", f"ids.{form}", "--classes", f"classes.{form}", "-o", "out.h5"
    )
    after = DataFile.open("out.h5")
    assert (after.ids, after.classes, after.labels().tolist()) == (
        before.ids,
        AWKWARD,
        before.labels().tolist(),
    )


@pytest.mark.parametrize("flags", ["tsv", "csv --long", "jsonl", "npz", "npy", "parquet"])
def test_score_gives_exported_files_the_same_result(hmlc, flags):
    random = np.random.default_rng(0)
    data = make(AWKWARD, AWKWARD[:9], random.integers(-1, 2, (23, 9)), random.random((23, 9)))
    data.set_codes("truth", data.labels())
    data.save("in.h5")
    suffix, *rest = flags.split()
    for what in ("scores", "truth"):
        hmlc("export", "in.h5", "--what", what, "-o", f"{what}.{suffix}", *rest)
    direct = json.loads(hmlc("score", "in.h5", "--rows", "all", "--format", "json").stdout)
    exported = json.loads(
        hmlc("score", f"scores.{suffix}", "--truth", f"truth.{suffix}", "--format", "json").stdout
    )
    assert exported["all"] == pytest.approx(direct["all"])


def test_every_float32_survives_as_text(hmlc):
    bits = np.random.default_rng(0).integers(0, 2**32, (5000, 4), dtype=np.uint32).view(np.float32)
    scores = np.where(np.isnan(bits), np.float32("inf"), bits)
    make(map(str, range(5000)), "abcd", np.zeros(scores.shape), scores)
    rows = [
        json.loads(line)["scores"]
        for line in hmlc("export", "in.h5", "--format", "jsonl").stdout.splitlines()
    ]
    assert (np.array([list(row.values()) for row in rows], np.float32) == scores).all()


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", "id,cat,dog,eel a,0.9,0.7,0.1 b,0.2,0.6,0.6 c,nan,nan,nan"),
        ("--what labels", "id,cat,dog,eel a,1,NA,0 b,0,0,NA c,NA,1,0"),
        ("--threshold 0.7", "id,cat,dog,eel a,1,1,0 b,0,0,0 c,NA,NA,NA"),
        ("--threshold 0.7 --long", "id,class,score a,cat,0.9 a,dog,0.7"),
        ("--top 1", "id,class,score a,cat,0.9 b,dog,0.6"),
        ("--top 9 --threshold 0.15", "id,class,score a,cat,0.9 a,dog,0.7 b,dog,0.6 b,eel,0.6 b,cat,0.2"),
        ("--new", "id,class,score,given a,dog,0.7,unknown b,dog,0.6,negative b,eel,0.6,unknown"),
        ("--new --top 1", "id,class,score,given a,dog,0.7,unknown b,dog,0.6,negative"),
        ("--new --threshold 2", "id,class,score,given"),
    ],
)
def test_selections(small, flags, expected):
    assert small("--format", "csv", *flags.split()).split() == expected.split()


def test_thresholded_labels_as_lists_and_arrays(small):
    lines = small("--threshold", 0.7, "--format", "jsonl").splitlines()
    assert [json.loads(line)["labels"] for line in lines] == [["cat", "dog"], [], None]
    small("--top", 1, "-o", "top.npy")
    np.testing.assert_equal(np.load("top.npy"), [[1, 0, 0], [0, 1, 0], [np.nan] * 3])


def test_rows_and_hierarchy(hmlc):
    Path("y.csv").write_text("id,cat,split\na,1,train\nb,0,test\n")
    Path("h.yaml").write_text("animal: [cat]\n")
    hmlc("import", "y.csv", "--hierarchy", "h.yaml", "-o", "in.h5")
    assert hmlc("export", "in.h5", "--what", "truth", "--rows", "test").stdout == "id\tcat\tanimal\nb\t0\t0\n"
    hmlc("export", "in.h5", "--what", "hierarchy", "-o", "out.yaml")
    assert load_hierarchy("out.yaml").pairs() == [("animal", "cat")]
    assert "has no /scores; run" in hmlc("export", "in.h5", "--top", 1, status=1).stderr
    assert "has no val rows" in hmlc("export", "in.h5", "--rows", "val", status=1).stderr


def test_leaves(hmlc):
    Path("edges.tsv").write_text("parent\tchild\nanimal\tcat\nanimal\tdog\n")
    Path("labels.csv").write_text("id,animal,cat,dog\na,1,0,1\nb,0,0,0\n")
    Path("scores.csv").write_text("id,animal,cat,dog\na,0.9,0.6,0.8\nb,0.7,0.4,0.2\n")
    hmlc("import", "--labels=labels.csv", "--scores=scores.csv", "--hierarchy=edges.tsv", "-o", "a.h5")
    for flags, expected in {
        "": "id cat dog a 0.6 0.8 b 0.4 0.2",
        "--top 1": "id class score a dog 0.8 b cat 0.4",
        "--new": "id class score given a cat 0.6 negative",
        "--what classes": "class cat dog",
    }.items():
        assert hmlc("export", "a.h5", "--leaves", *flags.split()).stdout.split() == expected.split()
    hmlc("export", "a.h5", "--leaves", "--what", "features", status=2)


def test_no_name_is_a_formula_in_a_spreadsheet(hmlc):
    names = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1"]
    make(names, names, np.eye(5), np.eye(5))
    cells = [
        cell
        for row in csv.reader(hmlc("export", "in.h5", "--format", "csv").stdout.splitlines())
        for cell in row
    ]
    assert not [cell for cell in cells if cell.strip()[0] in "=+-@"]


@pytest.mark.parametrize("form", ["tsv", "jsonl"])
def test_a_terminal_gets_names_as_text(hmlc, form):
    make(["[bold]a"], ["\x1b[2J\x9b"], [[1]], [[0.5]])
    ours, theirs = pty.openpty()
    subprocess.run(["hmlc", "export", "in.h5", "--format", form], stdout=theirs, env=ENVIRONMENT, check=True)
    os.close(theirs)
    shown = os.read(ours, 1000).decode()
    os.close(ours)
    assert "[bold]a" in shown and "[2J" in shown
    assert not set(shown) & {"\x1b", "\x9b"}


@pytest.mark.parametrize("flags", ["--what labels --top 1", "--long -o x.npy", "-o x.xlsx"])
def test_wrong_usage(hmlc, small, flags):
    hmlc("export", "in.h5", *flags.split(), status=2)
    assert not list(Path().glob("x.*"))
