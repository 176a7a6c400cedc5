"""Exports that follow the hierarchy, of sparse files, and in Parquet and CAFA's format."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hmlc_cli import DataFile, Hierarchy, attach_hierarchy, complete_labels
from hmlc_cli.data.rules import Promise, Rule
from hmlc_cli.matrices import cell_matrix, scores
from hmlc_cli.writing import content
from tests.workflows.scoring.files import result_of
from tests.workflows.scoring.test_sparse_files import write_both

CLASSES = ["maths", "algebra", "groups", "rings", "art"]
PAIRS = [("maths", "algebra"), ("algebra", "groups"), ("algebra", "rings")]
SCORES = [[1, 1, 1, 0.1, 0.6], [0.9, 0.9, 0.1, 0.1, 0.3], [0.95, 0.85, 0.1, 0.8, -np.inf]]
LABELS = [[0, 0, 1, 0, 0], [1, 1, 0, 0, -1], [0, 0, 0, 0, 0]]
OWN_THRESHOLDS = Rule(thresholds=np.float32([0.95, 0.95, 0.5, 0.9, 0.3])).attrs()


def promised(classes, threshold):
    return Rule(threshold, promise=Promise("precision", 0.9, classes=classes)).attrs()


@pytest.fixture
def library(hmlc):
    def run(flags, status=0, completed=False, **attrs):
        data = DataFile.create("abc", CLASSES)
        data.set_codes("labels", np.array(LABELS))
        attach_hierarchy(data, Hierarchy.from_pairs(PAIRS))
        if completed:
            complete_labels(data)
        data.put_vocabulary(data.vocabulary().titled({"groups": "=Groups"}))
        data.set_scores(np.array(SCORES), "test", attrs)
        data.save("in.h5")
        result = hmlc("export", "in.h5", *flags.split(), status=status)
        return result.stderr if status else " ".join(result.stdout.replace("\t", ":").split()[1:])

    return run


@pytest.mark.parametrize(
    ("flags", "attrs", "expected"),
    [
        ("--assigned", {}, "a:groups:1 a:art:0.6 b:algebra:0.9 c:rings:0.8"),
        ("--assigned --threshold 0.9", {}, "a:groups:1 b:algebra:0.9 c:maths:0.95"),
        ("--assigned --top 2", {}, "a:groups:1 a:art:0.6 b:algebra:0.9 b:art:0.3 c:rings:0.8 c:groups:0.1"),
        ("--assigned --top 1", {"assigned": True}, "a:maths:1 b:maths:0.9 c:maths:0.95"),
        ("--assigned --what labels", {"completed": True}, "a:groups:1 b:maths:1 b:algebra:1"),
        ("--assigned --top 1 --names", {}, "a:groups:1:'=Groups b:algebra:0.9:algebra c:rings:0.8:rings"),
        ("--assigned --new", {}, "c:rings:0.8:negative a:art:0.6:negative"),
        ("--new --top 1", {}, "c:rings:0.8:negative a:art:0.6:negative b:art:0.3:unknown"),
        ("--decided", promised("leaves", 0.8), "a:groups:1 b:: c:rings:0.8"),
        ("--decided --new", promised("leaves", 0.8), "c:rings:0.8:negative"),
        ("--decided", promised("all", 0.96), "a:maths:1 a:algebra:1 a:groups:1 b:: c::"),
        ("--decided --assigned", OWN_THRESHOLDS, "a:groups:1 a:art:0.6 b:art:0.3 c:maths:0.95"),
        ("--assigned", OWN_THRESHOLDS, "a:groups:1 a:art:0.6 b:art:0.3 c:maths:0.95"),
        ("--decided", Rule(0.7, "one").attrs(), "a:groups:1 b:algebra:0.9 c:rings:0.8"),
        ("--decided --names", Rule(0.92, "one").attrs(), "a:groups:1:'=Groups b::: c:maths:0.95:maths"),
        ("--decided --leaves", Rule(0.92, "one").attrs(), "a:groups:1 b:: c::"),
        ("--assigned", Rule(0.92, "one").attrs(), "a:groups:1 c:maths:0.95"),
    ],
)
def test_selections(library, flags, attrs, expected):
    assert library(flags, **attrs) == expected


def test_new_ends_with_the_implied_ancestors(library):
    cells = [line.rsplit(":", 2)[0] for line in library("--new").split()]
    assert cells == ["c:rings", "a:art", "c:maths", "c:algebra", "a:maths", "a:algebra"]


def test_a_class_that_was_not_predicted_is_not_among_the_top(library):
    assert "c:art" not in library("--top 5")


@pytest.mark.parametrize("flags", ["", "--new", "--top 1", "--leaves", "--assigned"])
def test_a_part_of_the_decided_cells_has_no_guarantee(hmlc, library, flags):
    library("--decided", **promised("all", 0.8))
    assert ("guarantee" in hmlc("export", "in.h5", "--decided", *flags.split()).stderr) == bool(flags)


def test_decided_needs_a_decision(library):
    assert "hmlc decide" in library("--decided", status=1)


def test_parquet_holds_what_the_table_does(library):
    listing = ("--new", "--what labels --long", "--what classes", "--decided")
    for flags in ("", "--what labels", "--threshold 0.5", *listing):
        for name in ("out.parquet", "out.csv"):
            library(f"{flags} -o {name}", threshold=0.92)
        found, expected = pd.read_parquet("out.parquet"), pd.read_csv("out.csv")
        pd.testing.assert_frame_equal(found, expected, check_dtype=False)


def test_cafa(library, hmlc):
    library("--format cafa --threshold 0.85 -o p.txt")
    assert Path("p.txt").read_text().splitlines()[-2:] == ["c\tmaths\t0.950", "c\talgebra\t0.850"]
    library("--format cafa --what labels -o t.txt")
    assert Path("t.txt").read_text() == "a\tgroups\nb\tmaths\nb\talgebra\n"
    Path("logits.csv").write_text("id,cat,dog\na,-2.5,0.5\n")
    hmlc("import", "--scores", "logits.csv", "-o", "logits.h5")
    assert "between 0 and 1" in hmlc("export", "logits.h5", "--format", "cafa", status=1).stderr


@pytest.mark.parametrize("flags", [[], ["--new"], ["--top", "1600"]])
def test_cafa_gets_the_best_1500_terms_of_each_target(hmlc, flags):
    values = np.random.default_rng(0).permuted(np.tile(np.linspace(0.5, 1, 1700), (2, 1)), axis=1)
    data = DataFile.create("ab", [f"GO:{number}" for number in range(1700)])
    data.set_scores(values, "test")
    data.save("in.h5")
    lines = [line.split() for line in hmlc("export", "in.h5", "--format", "cafa", *flags).stdout.splitlines()]
    for target, row in zip("ab", values, strict=True):
        assert [term for name, term, _ in lines if name == target] == [
            f"GO:{c}" for c in np.argsort(-row)[:1500]
        ]


def test_a_row_with_no_answer_is_null_in_json_and_one_not_predicted_is_left_out(hmlc):
    data = DataFile.create("abc", ["cat"])
    data.set_scores(np.array([[0.25], [np.nan], [0.75]]), "test", {"threshold": 0.5})
    data.save("in.h5")
    assert hmlc("export", "in.h5", "--decided", "--format", "jsonl").stdout.splitlines() == [
        '{"id": "a", "class": null, "score": null}',
        '{"id": "c", "class": "cat", "score": 0.75}',
    ]


def test_dense_and_sparse_files_export_the_same(hmlc, monkeypatch):
    write_both(0)
    monkeypatch.setattr(scores, "HELD_CELLS", 0)
    monkeypatch.setattr(cell_matrix, "BLOCK_CELLS", 100)
    for flags in (
        *("", "--what labels --long", "--what truth --assigned", "--top 3 --leaves --rows test", "--new"),
        *("--assigned --top 2", "--threshold 0.5 --format jsonl", "--format cafa"),
    ):
        dense, sparse = (hmlc("export", name, *flags.split()).stdout for name in ("dense.h5", "sparse.h5"))
        assert sparse == dense and len(dense) > 100, flags


@pytest.mark.parametrize("suffix", ["npz", "tsv"])
def test_a_large_sparse_matrix_is_written_by_its_cells(hmlc, monkeypatch, suffix):
    write_both(0)
    monkeypatch.setattr(content, "MOST_CELLS", 10)
    monkeypatch.setattr(cell_matrix, "THIN", 0)
    assert "too many" in hmlc("export", "sparse.h5", "--rows", "test", "-o", f"s.{suffix}").stderr
    flags = ["--truth", "sparse.h5", "--missing", "lowest", "--metrics", "auprc,ndcg@3"]
    assert result_of(hmlc, f"s.{suffix}", *flags)["all"] == pytest.approx(
        result_of(hmlc, "dense.h5", *flags)["all"]
    )
