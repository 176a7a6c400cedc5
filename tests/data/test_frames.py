import numpy as np
import pandas as pd
import pytest

from hmlc_cli.data.frames import by_name, label_codes
from hmlc_cli.errors import HmlcError

FRAME = pd.DataFrame({"dog": [0, 1, 1], "cat": pd.array([1, None, 0], dtype="Int8")}, index=["c", "a", "b"])


def test_a_frame_is_put_in_order_and_its_missing_labels_are_unknown():
    values = by_name(FRAME, ["a", "b", "c"], ["cat", "dog"], "y")
    assert label_codes(values, "y").tolist() == [[-1, 1], [0, 1], [1, 0]]
    assert by_name(FRAME["dog"], ["a", "b", "c"], None, "y").tolist() == [1, 1, 0]


def test_an_axis_that_nobody_named_goes_by_order_unless_the_names_are_numbers_too():
    frame = pd.DataFrame([[1, 2], [3, 4]])
    assert by_name(frame, ["x", "y"], ["1", "0"], "y").tolist() == [[2, 1], [4, 3]]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.rename(columns={"dog": "dot"}), "lacks the column 'dog' and has the unknown column 'dot'"),
        (FRAME.iloc[:2], "lacks the row 'b'"),
        (FRAME.set_axis(["a", "a", "b"]), "repeats the row 'a'"),
        (FRAME.reset_index(), "make any ids the index"),
    ],
)
def test_names_that_differ_are_refused(frame, message):
    with pytest.raises(HmlcError, match=message):
        by_name(frame, ["a", "b", "c"], ["cat", "dog"], "y")


@pytest.mark.parametrize("wrong", [0.5, 2, np.inf])
def test_a_label_is_one_zero_or_unknown(wrong):
    with pytest.raises(HmlcError, match=f"cannot hold {wrong}"):
        label_codes([[1, wrong]], "y")
