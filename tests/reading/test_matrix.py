import numpy as np
import pytest

from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.matching import match
from hmlc_cli.reading.named import NamedMatrix, orient


def test_names_match_despite_case_spaces_and_extension_but_only_one_to_one():
    assert match(["Bare  Soil", "cafe\u0301", "a.JPG", "7"], ["007", "a", "café", "bare soil"]).tolist() == [
        3,
        2,
        1,
        -1,
    ]
    assert match(["cat", "Cat"], ["Cat", "cat"]).tolist() == [1, 0]
    assert match(["CAT"], ["Cat", "cat"]).tolist() == [-1]
    assert match(["a.jpg", "a.png"], ["a"]).tolist() == [-1, -1]


def test_sizes_orient_a_bare_matrix():
    matrix = NamedMatrix(np.arange(6).reshape(2, 3), "m")
    assert orient(matrix, 2, 3).values.tolist() == [[0, 1, 2], [3, 4, 5]]
    assert orient(matrix, ["a", "b", "c"], 2).values.tolist() == [[0, 3], [1, 4], [2, 5]]
    with pytest.raises(HmlcError, match="m is 2 x 3, which does not fit 4 rows and 3 classes"):
        orient(matrix, 4, 3)


def test_a_square_matrix_is_never_guessed():
    matrix = NamedMatrix(np.arange(4).reshape(2, 2), "m")
    with pytest.raises(HmlcError, match="--orientation"):
        orient(matrix, 2, 2)
    assert orient(matrix, 2, 2, "rows").values[0, 1] == 1
    assert orient(matrix, 2, 2, "columns").values[0, 1] == 2


def test_names_orient_a_table():
    turned = orient(
        NamedMatrix(np.arange(4).reshape(2, 2), "m", ["cat", "dog"], ["a", "b"]), ["a", "b"], ["Cat", "dog"]
    )
    assert (turned.ids, turned.names, turned.values[0, 1]) == (["a", "b"], ["cat", "dog"], 2)
