"""Time splits: only what was gained since an earlier release is graded."""

from pathlib import Path

import numpy as np
import pytest

from tests.metrics.cases import brute_fmax_smin
from tests.workflows.scoring.files import CLASSES, HIERARCHY, result_of, write_long, write_wide

ROWS = 80
IDS = [f"P{row}" for row in range(ROWS)]
SPACES = {"life": [0, 1, 2, 6, 8], "things": [3, 4, 5, 7]}
FILES = ("predicted/p.tsv", "--truth", "new.tsv", "--hierarchy", "o.obo", "--convention", "cafa")


@pytest.fixture
def releases(hmlc):
    """The closed labels of two releases and propagated scores, also as files that name only some classes."""
    random = np.random.default_rng(0)
    old = random.random((ROWS, 9)) < 0.12
    new = (old & (random.random(old.shape) < 0.9)) | (random.random(old.shape) < 0.25)
    scores = (random.integers(1, 70, new.shape) + 25 * new) / 100 + 0.005
    Path("o.obo").write_text(
        "".join(
            f"[Term]\nid: {CLASSES[c]}\nname: the {CLASSES[c]}\nnamespace: {space}\n"
            + "".join(f"is_a: {CLASSES[parent]}\n" for parent in HIERARCHY.parents[c])
            for space, columns in SPACES.items()
            for c in columns
        )
    )
    Path("predicted").mkdir()
    write_long("predicted/p.tsv", IDS, CLASSES, scores)
    write_pairs("old.tsv", old), write_pairs("new.tsv", new)
    return map(HIERARCHY.propagate_max, (old, new, scores))


def write_pairs(path, cells):
    Path(path).write_text("".join(f"{IDS[row]}\t{CLASSES[column]}\n" for row, column in np.argwhere(cells)))


def benchmark(old, new, columns, knowledge):
    knew_here, knew_any = old[:, columns].any(axis=1), old.any(axis=1)
    fits = {"any": True, "none": ~knew_any, "limited": knew_any & ~knew_here, "partial": knew_here}[knowledge]
    return fits & (new & ~old)[:, columns].any(axis=1)


@pytest.mark.parametrize("knowledge", ["any", "none", "limited", "partial"])
def test_each_setting_matches_brute_force(hmlc, releases, knowledge):
    old, new, scores = releases
    result = result_of(hmlc, *FILES, "--earlier", "old.tsv", "--knowledge", knowledge)
    for space, columns in SPACES.items():
        rows = benchmark(old, new, columns, knowledge)
        cells = np.ix_(rows, columns)
        expected = brute_fmax_smin(np.where(old, -1, new)[cells], scores[cells], np.arange(0.01, 1, 0.01))
        found = result["namespaces"][space]
        assert (found["fmax"], found["smin"]) == pytest.approx(expected)
        assert result["counts"]["groups"]["namespaces"][space]["rows"] == rows.sum() > 3
    assert f"{old.any(axis=1).sum()} earlier rows" in result["conventions"]["baseline"]


@pytest.mark.parametrize("knowledge", ["none", "limited"])
def test_cafa_evaluator_agrees_on_the_same_targets(hmlc, releases, knowledge):
    evaluator = pytest.importorskip("cafaeval.evaluation", reason="the reference needs cafaeval")
    old, new, _ = releases
    targets = np.zeros_like(new)
    for columns in SPACES.values():
        targets[np.ix_(benchmark(old, new, columns, knowledge), columns)] = True
    write_pairs("targets.tsv", new & targets)
    best = evaluator.cafa_eval("o.obo", "predicted", "targets.tsv")[1]
    result = result_of(hmlc, *FILES, "--earlier", "old.tsv", "--knowledge", knowledge)["namespaces"]
    for theirs, ours in (("f", "fmax"), ("s", "smin")):
        expected = best[theirs].reset_index().set_index("ns")[theirs].to_dict()
        assert {space: result[space][ours] for space in SPACES} == pytest.approx(expected)


def test_a_class_that_is_gone_still_made_its_ancestors_known(hmlc):
    Path("h.yaml").write_text("animal:\n  pet: [cat, dog]\n  owl:")
    Path("old.csv").write_text("id,labels\na,cat\nb,owl\n")
    Path("new.csv").write_text("id,labels\na,pet\nb,owl;dog\n")
    Path("p.csv").write_text("id,dog,owl\nb,0.9,0.1\n")
    result = result_of(hmlc, "p.csv", "--truth", "new.csv", "--earlier", "old.csv", "--hierarchy", "h.yaml")
    assert [result["counts"][key] for key in ("rows", "cells", "positives")] == [1, 2, 2]
    flags = ("p.csv", "--truth", "new.csv", "--hierarchy", "h.yaml", "--knowledge", "none")
    assert "--earlier" in hmlc("score", *flags, status=2).stderr
    assert "no row" in hmlc("score", *flags, "--earlier", "old.csv", status=1).stderr


def test_knowledge_counts_in_classes_that_are_not_graded(hmlc, releases):
    old, new, scores = releases
    life = SPACES["life"]
    write_pairs("life.tsv", new & np.isin(np.arange(9), life))
    write_wide("p.csv", IDS, [CLASSES[column] for column in life], scores[:, life])
    for knowledge in ("none", "limited", "partial"):
        flags = ("--hierarchy", "o.obo", "--earlier", "old.tsv", "--knowledge", knowledge, "--metrics", "ap")
        found = result_of(hmlc, "p.csv", "--truth", "life.tsv", *flags)["counts"]["rows"]
        assert found == benchmark(old, new, life, knowledge).sum()


@pytest.mark.parametrize(("old", "cause"), [("GO_1", "none of the truth's"), ("dog;beagles", "--rename")])
def test_what_was_known_under_another_name_is_no_gain(hmlc, old, cause):
    Path("old.csv").write_text(f"id,labels\na,{old}\n")
    Path("new.csv").write_text("id,labels\na,dog;beagle\nb,cat\n")
    Path("p.csv").write_text("id,cat,dog,beagle\na,.1,.9,.8\nb,.9,.1,.1\n")
    assert cause in hmlc("score", "p.csv", "--truth", "new.csv", "--earlier", "old.csv", status=1).stderr


def test_a_model_may_know_the_earlier_release_but_not_the_later(hmlc, releases):
    for name in ("old", "new"):
        hmlc("import", "--labels", f"{name}.tsv", "--hierarchy", "o.obo", "-o", f"{name}.h5")
        hmlc("baseline", f"{name}.h5", "--method", "frequency", "-o", f"{name}.h5")
    flags = ("--truth", "new.tsv", "--knowledge", "partial", "--missing", "skip")
    from_file, from_list = (
        result_of(hmlc, "old.h5", *flags, "--earlier", name) for name in ("old.h5", "old.tsv")
    )
    assert (from_file["all"], from_file["baseline"]) == (from_list["all"], from_list["baseline"])
    assert "were fitted on" in hmlc("score", "new.h5", *flags, "--earlier", "old.h5", status=1).stderr
