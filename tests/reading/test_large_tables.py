"""Tables of many rows keep every digit, and their errors name the line."""

import numpy as np
import pytest

from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.read import read_labels, read_scores
from tests.reading.samples import by_name, dense, save


def wide(cells, delimiter=",", newline="\n"):
    rows = [["id", "a", "b", "c"], *([f"r{i}", *row] for i, row in enumerate(cells))]
    return "".join(delimiter.join(row) + newline for row in rows)


@pytest.mark.parametrize(
    ("delimiter", "mark", "newline"), [(",", ".", "\n"), (";", ",", "\r\r\n"), ("  ", ".", "\n")]
)
def test_scores_keep_every_digit(tmp_path, delimiter, mark, newline):
    scores = np.random.default_rng(0).normal(size=(300, 3))
    cells = [[repr(value).replace(".", mark) for value in row] for row in scores.tolist()]
    read = read_scores(save(tmp_path, wide(cells, delimiter, newline), "s.txt"))
    assert (dense(read) == scores).all()
    assert read.ids == [f"r{i}" for i in range(300)]


@pytest.mark.parametrize("spellings", [("0", "1", ""), ("FALSE", "yes", "0.5")])
def test_labels(tmp_path, spellings):
    labels = np.random.default_rng(0).integers(-1, 2, (300, 3))
    assert (dense(read_labels(save(tmp_path, wide(np.array(spellings)[labels].tolist())))) == labels).all()


def test_long_table_in_any_order(tmp_path):
    random = np.random.default_rng(0)
    scores = random.random((40, 20))
    lines = [f"T{i}\tGO:{j}\t{scores[i, j]}\n" for i, j in random.permutation(list(np.ndindex(40, 20)))]
    read = by_name(read_scores(save(tmp_path, "".join(lines))))
    assert [[read[f"T{i}"][f"GO:{j}"] for j in range(20)] for i in range(40)] == scores.tolist()


def test_quoted_ids_may_span_lines_and_blocks(tmp_path):
    ids = [f'row\n"{i}", part' for i in range(200)]
    text = "id,a\n" + "".join('"{}",0.5\n'.format(name.replace('"', '""')) for name in ids)
    assert read_scores(save(tmp_path, text)).ids == ids


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("r7,1,1,1", "line 503 repeats the id 'r7' of line 17"),
        ("x,1,1", "line 503 has 3 cells"),
        ("x,1,oops,1", "line 503, column 'b': 'oops'"),
        ("x,1,1,", "line 503, column 'c': the score is missing"),
    ],
)
def test_late_errors_name_their_line(tmp_path, line, message):
    with pytest.raises(HmlcError, match=message):
        read_scores(save(tmp_path, wide([["0.5"] * 3] * 250, newline="\n\n") + line + "\n"))
