"""A table reads back equal or is refused, and is never refused with the flags that describe it."""

from random import Random

import pytest

from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.read import read_labels, read_scores
from tests.reading.layouts import LAYOUTS, expected, is_another_table_too, random_case
from tests.reading.samples import by_name, save


def read_back(path, role, **flags):
    matrix = (read_labels if role == "labels" else read_scores)(path, ReadOptions(**flags))
    rows = by_name(matrix).values()
    return matrix.ids, [{name: value for name, value in row.items() if value} for row in rows]


@pytest.mark.parametrize("seed", range(4))
def test_every_layout(tmp_path, seed):
    random, tables, refused = Random(seed), 0, 0
    for _ in range(25):
        case = random_case(random)
        for layout in LAYOUTS[case.role]:
            text, flags = layout(case)
            path, tables = save(tmp_path, text, "table.txt"), tables + 1
            assert read_back(path, case.role, **flags) == expected(case, layout), text
            if is_another_table_too(case, layout):
                continue
            try:
                assert read_back(path, case.role) == expected(case, layout), text
            except HmlcError:
                refused += 1
    assert refused < tables / 6


def test_a_padded_class_number_and_a_sparsely_tabbed_list_are_read_as_written(tmp_path):
    (path := tmp_path / "table.txt").write_text("0\t007\t0.5\n1\t007\t0.25\n")
    assert read_back(path, "scores") == (["0", "1"], [{"007": 0.5}, {"007": 0.25}])
    path.write_text("id\tlabels\ntype 2\nrow 1\tgrass\tsea\nrow 2\n")
    assert read_back(path, "labels") == (["type 2", "row 1", "row 2"], [{}, {"grass": 1, "sea": 1}, {}])


def test_an_id_called_total_keeps_its_last_row(tmp_path):
    path = save(tmp_path, "id,class,score\n0,a,0.7\n0,b,0.1\ntotal,a,0.7\ntotal,b,0.5\n")
    assert read_back(path, "scores") == (["0", "total"], [{"a": 0.7, "b": 0.1}, {"a": 0.7, "b": 0.5}])


def test_a_comma_before_a_dotted_class_is_no_decimal_mark(tmp_path):
    path = save(tmp_path, "000,1.2;owl\n001,1.2;owl\n", "table.txt")
    assert read_back(path, "labels") == (["000", "001"], [{"1.2": 1, "owl": 1}] * 2)


def test_commas_on_no_more_lines_than_tabs_are_not_the_delimiter(tmp_path):
    with pytest.raises(HmlcError, match="--separator"):
        read_back(save(tmp_path, "P1\nP2\ta,b\nP3\nP4\ta,b\n", "table.txt"), "scores")


def test_a_first_id_of_0_is_no_heading(tmp_path):
    with pytest.raises(HmlcError, match="--header or --no-header"):
        read_labels(save(tmp_path, "0,image,test\n1,test,image\n"))
