import shutil

import numpy as np
import pytest
from PIL import Image
from scipy.sparse import csr_array

from hmlc_cli import DataFile, mask_labels, split_rows
from hmlc_cli.data.copies import copies_in, find_copies, joined
from hmlc_cli.data.folds import draw_folds
from hmlc_cli.data.provenance import Provenance
from hmlc_cli.data.row_keys import RowKeys
from hmlc_cli.matrices import LabelMatrix

ORIGINAL = np.repeat(np.arange(40), 3)


def labelled(rows, **inputs):
    data = DataFile.create([f"r{row}" for row in range(rows)], list("abcd"))
    data.set_codes("labels", np.eye(4, dtype=np.int8)[np.random.default_rng(0).integers(4, size=rows)])
    for kind, values in inputs.items():
        getattr(data, f"set_{kind}")(values)
    return data


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_measured_features_are_copies_and_coarse_ones_are_not(form):
    random = np.random.default_rng(0)
    measured = random.normal(size=(40, 3))[ORIGINAL]
    assert (find_copies(120, features=form(measured)) == ORIGINAL).all()
    words = (random.random((40, 500)) < 0.02)[ORIGINAL].astype(np.float32)
    assert (find_copies(120, features=form(words)) == ORIGINAL).all()
    answers = random.integers(3, size=(1000, 4)).astype(float)
    kinds = (random.random((5, 40)) < 0.5)[random.integers(5, size=1000)].astype(float)
    for coarse in (answers, kinds, np.zeros((1000, 3))):
        assert (find_copies(1000, features=form(coarse)) == np.arange(1000)).all()


def test_texts_are_copies_despite_case_and_spaces_unless_empty_or_a_category():
    text = ["A long title that says much", "a  long title that says MUCH ", "", "", "mug", "mug"] + [
        "toys"
    ] * 20
    assert find_copies(26, text).tolist() == [0, 0, 1, 2, 3, 3, *range(4, 24)]


def test_categories_that_follow_from_one_another_are_no_copies():
    town = np.random.default_rng(0).integers(40, size=2000)
    places = np.hstack([np.eye(40)[town], np.eye(10)[town // 4], np.eye(5)[town // 8]])
    assert (find_copies(2000, features=places) == np.arange(2000)).all()


def test_one_shared_input_makes_no_copy_where_another_tells_the_rows_apart():
    measured = np.random.default_rng(0).normal(size=(120, 3))
    titles, placeholder = [f"title {row}" for row in range(120)], ["No description is available"] * 120
    assert (find_copies(120, titles, measured[ORIGINAL]) == np.arange(120)).all()
    assert (find_copies(120, placeholder, measured) == np.arange(120)).all()
    assert (find_copies(120, placeholder, measured[ORIGINAL]) == ORIGINAL).all()


def test_groups_that_share_a_row_are_joined():
    assert joined(np.array([5, 5, 6, 7, 8]), np.array(list("abbcd"))).tolist() == [0, 0, 0, 1, 2]


@pytest.mark.parametrize("given", ["pictures", "pictures --pack", "shard.tar"])
def test_images_are_copies_by_their_bytes(hmlc, tmp_path, given):
    (tmp_path / "pictures").mkdir()
    for name, shade in zip("abcd", (1, 2, 1, 3), strict=True):
        Image.new("L", (4, 4), shade).save(tmp_path / "pictures" / f"{name}.bmp")
    shutil.make_archive("shard", "tar", "pictures")
    hmlc("import", "--images", *given.split(), "-o", "data.h5")
    assert copies_in(DataFile.open("data.h5")).tolist() == [0, 1, 0, 2]


def test_copies_stay_together_in_a_split_and_in_folds():
    data = labelled(120, text=[f"text {number}" for number in ORIGINAL])
    split_rows(data, test=0.25, val=0.25)
    folds = draw_folds(data.label_matrix("truth"), 4, 0, copies_in(data))
    for parts, sizes in ((data.split(), [60, 30, 30]), (folds, [30] * 4)):
        assert np.ptp(parts.reshape(40, 3), axis=1).max() == 0
        assert np.bincount(parts).tolist() == sizes


def test_folds_share_out_a_rare_class():
    labels = np.zeros((100, 2), np.int8)
    labels[:5, 0] = labels[5:, 1] = 1
    assert sorted(draw_folds(LabelMatrix(labels), 5, 0)[:5]) == list(range(5))


def test_test_rows_that_copy_a_fitted_row_are_known_in_this_file_and_in_another():
    data = labelled(4, text=["one", "two", "one", "three"])
    data.set_codes("split", [0, 0, 2, 2])
    record = Provenance.of_labels(data, data.visible_labels())
    assert record.copied_rows(data, copies_in(data)).tolist() == [False, False, True, False]
    other = DataFile.create(["x", "y", "z"], list("abcd"))
    other.set_text(["three", "two", "four"])
    there = record.leaving(RowKeys.of(data)).arriving(RowKeys.of(other))
    assert there.copied_rows(other, copies_in(other)).tolist() == [False, True, False]


def test_a_split_after_a_mask_shows_no_more_labels():
    data = labelled(200)
    split_rows(data, test=0.5)
    mask_labels(data, 0.8)
    before = data.labels() != -1
    split_rows(data, test=0.2, seed=1)
    assert not ((data.labels() != -1) & ~before).any()
    assert (data.truth() != -1).all()


def test_a_fitted_positive_is_on_record_under_a_new_name():
    data = DataFile.create(["a", "b"], [f"c{number}" for number in range(100)])
    tags = LabelMatrix.from_cells(np.array([0]), np.array([7]), np.ones(1, np.int8), (2, 100), -1)
    graded = LabelMatrix(np.ones((2, 1), np.int8)) == 1
    assert Provenance.of_labels(data, tags).overlap(data.ids, ["renamed"], graded.__getitem__) == 1
