"""The kernels and searches against dense arithmetic."""

import numpy as np
import pytest
from scipy import sparse

from hmlc_cli.graph.index import RowIndex
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import products as matrices
from hmlc_cli.sparse.targets import implied_chances


def random(rows, columns, seed, density=0.2):
    return sparse.random_array((rows, columns), density=density, rng=seed, format="csr", dtype=np.float32)


def keep_largest(values, count):
    return np.where(np.abs(values) >= np.sort(np.abs(values))[:, [-count]], values, 0)


def test_products_and_selections_equal_dense_ones():
    left, right, cells = random(30, 40, 0), random(50, 40, 1), random(30, 50, 2)
    product = (left @ right.T).toarray()
    at = cells.nonzero()
    assert matrices.products_at(left, right, cells) == pytest.approx(product[at], abs=1e-6)
    assert (matrices.values_at(sparse.csr_array(product), cells) == product[at]).all()
    assert (matrices.largest(-left, 3).toarray() == keep_largest(-left.toarray(), 3)).all()
    found = matrices.top_products(left, matrices.inverted(right, 50), 4, 10**6)
    assert found.toarray() == pytest.approx(keep_largest(product, 4), abs=1e-6)


@pytest.mark.parametrize("density", [0.2, 1])
def test_nearest_rows_are_those_of_brute_force(density):
    rows = random(60, 50, 0, density)
    unit = rows.toarray() / np.linalg.norm(rows.toarray(), axis=1, keepdims=True)
    expected = keep_largest(unit @ unit.T, 5)
    index = RowIndex(matrices.unit_rows(rows))
    assert index.nearest(index.rows, 5).toarray() == pytest.approx(expected, abs=1e-5)


def test_many_dense_rows_are_searched_in_the_nearest_cells(monkeypatch):
    monkeypatch.setattr("hmlc_cli.graph.index.MOST_COMPARED_ROWS", 0)
    rng = np.random.default_rng(0)
    points = rng.normal(size=(40, 15))[rng.integers(40, size=2000)] + rng.normal(size=(2000, 15)) / 2
    index = RowIndex(matrices.unit_rows(sparse.csr_array(points.astype(np.float32))))
    found, exact = index.nearest(index.rows[:50], 20).toarray(), (index.rows[:50] @ index.rows.T).toarray()
    assert found[found > 0] == pytest.approx(exact[found > 0], abs=1e-5)
    assert (found[keep_largest(exact.clip(0), 20) > 0] > 0).mean() > 0.9


def test_ridge_weights_solve_the_neighbours_own_regression():
    rows, queries = matrices.unit_rows(random(80, 200, 0, 0.05)), matrices.unit_rows(random(6, 200, 1, 0.05))
    index = RowIndex(rows)
    cosines = index.nearest(queries, 20)
    for found, near in zip(index.ridge_weights(cosines, 1.0), cosines, strict=True):
        chosen = rows[near.tocoo().coords[0]].toarray()
        expected = np.linalg.solve(chosen @ chosen.T + np.eye(len(chosen)), near.data)
        assert found.data == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("width", [40, 3000])
def test_ties_keep_the_first_cells_and_short_rows_keep_all(width):
    rng = np.random.default_rng(0)
    values = (
        rng.integers(4, size=(30, width)) * (rng.random((30, width)) < rng.random((30, 1)) ** 4)
    ).astype(np.float32)
    best = np.argsort(-values, kind="stable")[:, :9]
    expected = np.zeros_like(values)
    np.put_along_axis(expected, best, np.take_along_axis(values, best, 1), 1)
    matrix, identity = sparse.csr_array(values), sparse.eye_array(30, dtype=np.float32, format="csr")
    assert (matrices.largest(matrix, 9).toarray() == expected).all()
    lists = matrices.largest_first(matrix, width)
    assert (matrices.top_products(identity, lists, 9, width).toarray() == expected).all()
    assert (matrices.top_products(identity, lists, 9, 9).toarray() == expected).all()  # each list's start


def test_the_chance_of_any_class_below_counts_a_shared_descendant_once():
    diamond = Hierarchy(["top", "left", "right", "bottom", "apart"], [(0, 1), (0, 2), (1, 3), (2, 3)])
    chances = sparse.csr_array(np.array([[0, 0.5, 0, 0.2, 0]], np.float32))
    assert implied_chances(chances, diamond).toarray()[0] == pytest.approx([0.6, 0.6, 0.2, 0.2, 0])
