"""Every operation, on arrays and on lists, against the same in plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hmlc_cli.matrices import CellMatrix, LabelMatrix, ScoreMatrix
from hmlc_cli.matrices import scores as score_module

ROWS, CLASSES = 12, 7
held = pytest.mark.parametrize("sparse", [False, True])
seeded = pytest.mark.parametrize("seed", range(5))


def some_labels(random):
    usual = random.choice([0, -1], (ROWS, 1))
    return np.where(
        random.random((ROWS, CLASSES)) < 0.3, random.integers(-1, 2, (ROWS, CLASSES)), usual
    ).astype(np.int8)


def some_scores(random):
    values = np.where(
        random.random((ROWS, CLASSES)) < 0.6, random.integers(4, size=(ROWS, CLASSES)) / 4, -np.inf
    )
    values[random.integers(ROWS)] = np.nan
    return values.astype(np.float32)


@held
@seeded
def test_parts_and_changed_copies(sparse, seed):
    random = np.random.default_rng(seed)
    values = some_labels(random)
    labels = LabelMatrix(values).held_as(sparse)
    rows, columns = np.array([4, -1, 0, 4]), np.array([5, -1, 0])
    assert_array_equal(labels.take_rows(rows, -1), np.where(rows[:, None] < 0, -1, values[rows]))
    assert_array_equal(labels.take_columns(columns, -1), np.where(columns < 0, -1, values[:, columns]))
    assert_array_equal(labels.take_columns(columns).dense()[:, 1], labels.absent)
    assert_array_equal(labels.transposed(), values.T)
    assert_array_equal(LabelMatrix.stack([labels[:5], LabelMatrix(values[5:])]), values)
    assert_array_equal(labels.positives().toarray(), values == 1)
    assert_array_equal(labels.labelled(), (values != -1).any(axis=1))

    cells = np.nonzero(random.random(values.shape) < 0.3)
    changed = values.copy()
    changed[cells] = new = random.integers(-1, 2, len(cells[0]))
    assert_array_equal(labels.at(*cells), values[cells])
    assert_array_equal(labels.with_cells(*cells, new), changed)
    assert_array_equal(labels, values)


@held
@seeded
def test_masks(sparse, seed):
    random = np.random.default_rng(seed)
    first, second = some_labels(random), some_labels(random)
    one, other = (LabelMatrix(values).held_as(sparse) for values in (first, second))
    mask, expected = (
        (one == 0) & ~(other > 0) | (one != other),
        (first == 0) & ~(second > 0) | (first != second),
    )
    rows, classes = random.random(ROWS) < 0.5, random.random(CLASSES) < 0.5
    for axis in (None, 0, 1):
        assert_array_equal(mask.count(axis), expected.sum(axis))
    assert_array_equal(mask.as_csr().toarray(), expected)
    assert_array_equal(mask.within(rows, classes), expected & rows[:, None] & classes)
    assert_array_equal(mask.any_in(classes), (expected & classes).any(axis=1))
    assert_array_equal(
        one.filled(mask, -1).fill_rows(rows, 0), np.where(expected, -1, first) * ~rows[:, None]
    )
    with pytest.raises(TypeError):
        bool(CellMatrix(expected))


@held
@seeded
def test_the_best_scores_of_each_row(sparse, seed):
    values = some_scores(np.random.default_rng(seed))
    scores, predicted = ScoreMatrix(values).held_as(sparse), ~np.isnan(values[:, 0])
    ranks = np.argsort(np.argsort(-values, axis=1, kind="stable"), axis=1)
    assert_array_equal(scores.predicted(), predicted)
    assert_array_equal(scores.top(2), np.where((ranks < 2) | ~predicted[:, None], values, -np.inf))


def test_scores_too_many_to_hold_are_fetched_only_when_used(monkeypatch):
    monkeypatch.setattr(score_module, "HELD_CELLS", 0)
    values = some_scores(np.random.default_rng(0))
    whole, asked = ScoreMatrix(values).held_as(sparse=True), []

    def fetch(rows):
        asked.extend(rows.tolist())
        return whole[rows]

    lazy = ScoreMatrix.fetched(values.shape, whole.held_cells, ROWS, fetch)
    part = lazy.take_rows(np.array([7, 2, 3]), np.nan).take_columns(np.array([1, 0]))
    assert not asked
    assert_array_equal(part[:2], values[[7, 2]][:, [1, 0]])
    assert asked == [7, 2]
    assert_array_equal(lazy.fill_rows(np.zeros(ROWS, bool), 0), values)
