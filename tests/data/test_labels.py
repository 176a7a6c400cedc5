import numpy as np
import pytest

from hmlc_cli.data.attach import attach_hierarchy
from hmlc_cli.data.folds import draw_parts
from hmlc_cli.data.labels import complete_labels
from hmlc_cli.data.mask import mask_labels
from hmlc_cli.data.split import keep_shots, split_rows
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import CellMatrix
from tests.data.samples import column, data_with, random_data

ROWS = [[1, 0, 0, 0, 0], [0, 0, 0, 0, 1], [-1, 0, 1, -1, 0], [-1, -1, 0, 0, -1]]


def test_a_derived_class_is_positive_if_any_child_is_and_negative_if_all_are():
    data = data_with(ROWS)
    assert [c for c, derived in zip(data.classes, data.derived(), strict=True) if derived] == ["thing", "pet"]
    assert column(data, "pet") == [1, 0, -1, -1]
    assert column(data, "thing") == [1, 0, -1, -1]
    assert column(data, "animal") == [0, 0, -1, 0]


def test_completion_overrides_negatives_and_counts_the_conflicts():
    data = data_with(ROWS)
    changes = complete_labels(data)["labels"]
    assert column(data, "animal") == [1, 0, 1, 0]
    assert column(data, "animal", "origin") == [2, 0, 1, 0]
    assert column(data, "cat") == [1, 0, -1, -1]
    assert (changes.conflicts.sum(), changes.positives.sum(), changes.negatives.sum()) == (1, 2, 0)


def test_negatives_go_down_only_on_request():
    data = data_with(ROWS)
    complete_labels(data, negatives=True)
    assert data.labels()[3].tolist() == [0, 0, 0, 0, -1, 0, 0]
    assert column(data, "cat") == [1, 0, -1, 0]


@pytest.mark.parametrize("among", ["leaves", "all"])
@pytest.mark.parametrize("negatives", [False, True])
def test_masking_and_completion_commute(among, negatives):
    first, second = random_data(), random_data()
    complete_labels(first, negatives)
    mask_labels(first, 0.5, among)
    mask_labels(second, 0.5, among)
    complete_labels(second, negatives)
    for path in ("labels", "origin", "truth"):
        np.testing.assert_array_equal(first.read(path), second.read(path))


def test_the_value_of_a_hidden_cell_leaves_no_trace():
    masked = random_data()
    mask_labels(masked, 0.5)
    flipped = np.where(masked.origin() == 3, 1 - masked.truth(), masked.truth())[:, :5]
    results = []
    for data in (random_data(), data_with(flipped)):
        complete_labels(data)
        mask_labels(data, 0.5)
        results.append(np.stack([data.labels(), data.origin()]))
    np.testing.assert_array_equal(*results)


def test_mask_hides_leaf_cells_of_training_rows_and_nests():
    hidden = {}
    for share in (0.3, 0.6):
        data = random_data(n=3000)
        split_rows(data, test=0.2, val=0.1)
        truth = data.truth().copy()
        mask_labels(data, share, seed=4)
        hidden[share] = data.origin() == 3
        leaves, train = data.hierarchy().is_leaf, data.split() == 0
        assert not hidden[share][~train].any() and not hidden[share][:, ~leaves].any()
        for value in (0, 1):
            cells = (truth == value) & train[:, None] & leaves
            assert hidden[share][cells].mean() == pytest.approx(share, abs=0.03)
        assert (data.truth() == truth).all()
    assert hidden[0.6][hidden[0.3]].all()


def test_mask_by_rows():
    data = random_data()
    mask_labels(data, 0.25, "all", "rows")
    unknown = data.labels() == -1
    assert unknown.all(axis=1).sum() == unknown.any(axis=1).sum() == 50


def test_a_hidden_cell_that_inference_filled_is_still_known_to_be_hidden():
    data = random_data()
    complete_labels(data)
    mask_labels(data, 0.5, "all")
    mask_labels(data, 1.0, "leaves", seed=1)
    animal = data.classes.index("animal")
    assert (data.origin()[data.labels()[:, animal] == -1, animal] == 3).all()


def test_stratification_shares_out_rare_classes_better_than_chance():
    positives = np.random.default_rng(0).random((1000, 30)) < np.geomspace(0.01, 0.4, 30)
    part = draw_parts(CellMatrix.of(positives), [700, 100, 200], np.random.default_rng(0))
    assert np.bincount(part).tolist() == [700, 100, 200]
    shares = positives[part == 2].sum(axis=0) / positives.sum(axis=0)
    by_chance = positives[:200].sum(axis=0) / positives.sum(axis=0)
    assert np.abs(shares - 0.2).mean() < 0.3 * np.abs(by_chance - 0.2).mean()


def test_split_keeps_the_parts_that_it_is_not_asked_about():
    data = random_data()
    split_rows(data, test=0.2)
    test = data.split() == 2
    split_rows(data, val=0.1, seed=1)
    val = data.split() == 1
    assert ((data.split() == 2) == test).all() and (test.sum(), val.sum()) == (40, 20)
    split_rows(data, test=0.3, seed=2)
    assert ((data.split() == 1) == val).all()
    test = data.split() == 2
    assert (data.labels()[test] == -1).all() and (data.labels()[~test] == data.truth()[~test]).all()


@pytest.mark.parametrize("complete", [False, True])
def test_a_trip_through_the_test_set_brings_no_hidden_label_back(complete):
    data = random_data()
    if complete:
        complete_labels(data)
    mask_labels(data, 0.6)
    labels, origin = data.labels().copy(), data.origin().copy()
    split_rows(data, test=0.5)
    split_rows(data, test=0)
    np.testing.assert_array_equal(data.labels(), labels)
    np.testing.assert_array_equal(data.origin(), origin)


def test_unlabelled_rows_stay_out_of_the_test_set():
    data = data_with([[1, 0], [0, 1]] * 5 + [[-1, -1]] * 20, ["a", "b"], [])
    split_rows(data, test=0.4)
    assert (data.split()[:10] == 2).sum() == 4 and not data.split()[10:].any()


def test_shots_keep_whole_training_rows_and_nest():
    kept = {}
    for shots in (2, 5):
        data = random_data()
        split_rows(data, test=0.2, val=0.1)
        keep_shots(data, shots, seed=3)
        kept[shots] = (data.labels() != -1).any(axis=1)
        assert not data.split()[kept[shots]].any() and kept[shots].sum() <= 4 * shots
        assert (data.labels()[kept[shots]] == data.truth()[kept[shots]]).all()
        assert ((data.labels() == 1).sum(axis=0)[data.hierarchy().is_leaf] >= shots).all()
        assert (data.origin()[data.split() == 1] == 3).all()
    assert kept[5][kept[2]].all()


def test_a_new_hierarchy_takes_back_what_the_old_one_implied():
    data = data_with(ROWS)
    mask_labels(data, 0)
    complete_labels(data)
    attach_hierarchy(data, Hierarchy.from_pairs([("rock", "deer")]))
    assert data.classes == ["cat", "dog", "deer", "animal", "rock"]
    for matrix in ("labels", "truth"):
        assert column(data, "animal", matrix) == [0, 0, -1, 0]
        assert column(data, "rock", matrix) == [0, 1, 1, -1]
