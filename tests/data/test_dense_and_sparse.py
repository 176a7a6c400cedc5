"""The label commands give the same on a sparse file as on its dense twin."""

import numpy as np
import pytest

from hmlc_cli import resources
from hmlc_cli.data.attach import add_classes, attach_hierarchy
from hmlc_cli.data.codes import HIDDEN, IMPLIED, NEGATIVE, OVER_UNKNOWN, POSITIVE, UNKNOWN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.folds import draw_parts
from hmlc_cli.data.labels import complete_labels
from hmlc_cli.data.mask import coarsen_labels, keep_positives, mask_labels
from hmlc_cli.data.split import keep_shots, split_rows
from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import ClassInfo, Hierarchy
from hmlc_cli.matrices import CellMatrix, LabelMatrix, cell_matrix
from hmlc_cli.workflows.describe import summarize_data


def random_hierarchy(random, names, aliases=()):
    """A DAG in which a later name is never above an earlier."""
    pairs = [
        (names[parent], names[child])
        for child in range(1, len(names))
        for parent in random.integers(min(child, 9), size=random.choice([0, 1, 1, 1, 1, 2]))
    ]
    return Hierarchy.from_pairs(pairs, names, {names[-1]: ClassInfo(aliases=aliases)})


def twins(random, rows=40):
    """Some inner classes are given and some derived, and rows are known, unknown or partly so."""
    names = [f"c{number}" for number in range(22)]
    classes = [name for number, name in enumerate(names) if number >= 9 or random.random() < 0.4]
    classes += ["x", "y"]
    unknown = random.choice([0, 0, 0, 0.1, 0.8, 1], size=(rows, 1))
    labels = (random.random((rows, len(classes))) < 0.15).astype(np.int8)
    labels[random.random(labels.shape) < unknown] = UNKNOWN
    hierarchy, attrs = random_hierarchy(random, names), IMPLIED if random.random() < 0.25 else {}
    files = []
    for values in (labels, LabelMatrix(labels).held_as(sparse=True)):
        files.append(DataFile.create([f"r{row}" for row in range(rows)], classes))
        files[-1].set_codes("labels", values, attrs)
        attach_hierarchy(files[-1], hierarchy)
    return files, names


def random_step(random, names):
    seed, share, among = int(random.integers(99)), random.choice([0.2, 0.7]), random.choice(["leaves", "all"])
    groups, flag = random.integers(20, size=40), bool(random.integers(2))
    steps = [
        (split_rows, 0.2, 0.1, seed),
        (split_rows, None, 0.2, seed),
        (split_rows, 0.2, 0.1, seed, groups),
        (keep_shots, 2, seed),
        (mask_labels, share, among, "cells", seed),
        (mask_labels, share, among, "rows", seed),
        (mask_labels, share, among, "rows", seed),
        (coarsen_labels, share, 1 + flag, seed),
        (keep_positives, 1, seed),
        (complete_labels, False),
        (complete_labels, True),
        (attach_hierarchy, random_hierarchy(random, names, ("x", "y") * flag)),
    ]
    return steps[random.integers(len(steps))]


def outcome(data, step):
    try:
        result = step[0](data, *step[1:])
    except HmlcError as error:
        return str(error)
    return {matrix: vars(changes) for matrix, changes in (result or {}).items()}


def contents(data):
    found = {"split": data.split(), "labels": data.labels(), "derived": data.derived()}
    for path in ("origin", "truth_origin"):
        origin = data.origin_matrix("labels" if path == "origin" else "truth").dense()
        found[path] = np.where(data.derived() & (origin == OVER_UNKNOWN), 0, origin)
    summary = summarize_data(data)["labels"]
    summary.pop("stored_cells", None)
    return found | {
        "truth": data.truth() if data.has("truth") else None,
        "info": {"inferred": 0, "hidden": 0} | summary,
    }


@pytest.mark.parametrize("seed", range(30))
def test_any_pipeline_gives_the_same_labels(seed, monkeypatch):
    if seed % 4:
        monkeypatch.setattr(cell_matrix, "THIN", 0)  # so that a small file is not worked on as arrays
    random = np.random.default_rng(seed)
    (first, second), names = twins(random)
    for _ in range(5):
        step = random_step(random, names)
        np.testing.assert_equal(outcome(second, step), outcome(first, step))
        np.testing.assert_equal(contents(second), contents(first), err_msg=str(step))
        assert second.is_sparse("labels") and not first.holds_sparse


@pytest.fixture
def large(monkeypatch):
    """A file that counts as too large to list any negative."""
    monkeypatch.setattr(cell_matrix, "MOST_DENSE_CELLS", 0)
    monkeypatch.setattr(cell_matrix, "MOST_LISTED_CELLS", 0)
    names = ["a", "b", "a1", "a2", "b1", "b2", "b3"]
    labels = (np.random.default_rng(0).random((2000, 7)) < 0.2).astype(np.int8)
    data = DataFile.create([str(row) for row in range(2000)], names)
    data.set_codes("labels", LabelMatrix.of(labels, NEGATIVE))
    attach_hierarchy(data, Hierarchy.from_pairs((name[0], name) for name in names[2:]))
    return data


def test_a_large_cell_mask_hides_every_negative_and_so_gives_no_positive_away(large):
    mask_labels(large, 0)
    assert not large.has("origin")
    with pytest.raises(ValueError, match="--unit positives"):
        mask_labels(large, 0.3)
    mask_labels(large, 0.3, unit="positives")
    labels, truth = large.labels(), large.truth()
    assert not (labels == NEGATIVE).any()
    assert (labels[:, 2:][truth[:, 2:] == POSITIVE] == UNKNOWN).mean() == pytest.approx(0.3, abs=0.03)
    np.testing.assert_array_equal(labels[:, :2] == POSITIVE, truth[:, :2] == POSITIVE)
    np.testing.assert_array_equal(large.origin() == HIDDEN, labels == UNKNOWN)


@pytest.mark.parametrize("step", [(mask_labels, 0.5, "leaves", "rows"), (coarsen_labels, 0.5)])
def test_rows_of_a_large_file_keep_their_upper_labels(large, step):
    step[0](large, *step[1:])
    labels, truth = large.labels(), large.truth()
    cut = (labels != truth).any(axis=1)
    assert cut.sum() == 1000
    assert (labels[cut, 2:] == UNKNOWN).all()
    assert (labels[:, :2] >= truth[:, :2]).all()  # none is unknown, and a child may have raised its parent


@pytest.mark.parametrize("unit", ["rows", "positives"])
def test_masking_a_large_clus_file_makes_no_array_of_it(large, unit, monkeypatch):
    complete_labels(large)
    large.set_codes("labels", large.label_matrix(), IMPLIED)
    with monkeypatch.context() as patch:
        patch.setattr(CellMatrix, "dense", None)
        mask_labels(large, 0.5, unit=unit)
    labels = large.labels()
    has_hidden_child = (labels[:, 2:4] == UNKNOWN).any(axis=1)
    assert has_hidden_child.any() and not (labels[has_hidden_child, 0] == NEGATIVE).any()


def test_new_classes_that_would_fill_a_sparse_file_are_refused_block_by_block(monkeypatch):
    monkeypatch.setattr(cell_matrix, "BLOCK_CELLS", 1000)
    monkeypatch.setattr(resources, "memory_limit", lambda: (40 << 20, "the job"))
    data = DataFile.create([str(row) for row in range(20_000)], [f"old{n}" for n in range(1000)])
    data.set_codes("labels", LabelMatrix.empty((20_000, 1000), np.int8(NEGATIVE)))
    with pytest.raises(HmlcError, match="adding 100 classes needs"):
        add_classes(data, [f"new{n}" for n in range(100)], unknown=True)


def test_very_many_classes_are_still_shared_out():
    random = np.random.default_rng(0)
    rows, classes = np.repeat(np.arange(2000), 2), random.permutation(4000) // 10 * 100
    positives = CellMatrix.from_cells(rows, classes, np.ones(4000, bool), (2000, 40_000), False)
    part = draw_parts(CellMatrix.of(positives), [1400, 200, 400], random)
    assert np.bincount(part).tolist() == [1400, 200, 400]
    held_out = np.bincount(classes[part[rows] == 2] // 100, minlength=400)
    assert np.abs(held_out - 2).mean() < 0.5  # by chance, 0.97
