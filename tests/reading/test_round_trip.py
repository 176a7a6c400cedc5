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
