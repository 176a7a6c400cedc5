"""Delimited text: the rule for its delimiter, and that Arrow and `csv` split it alike."""

import csv
import io
from random import Random

import pytest

from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.formats import delimited, read_table
from hmlc_cli.reading.read import read_scores
from tests.reading.samples import dense, save


@pytest.mark.parametrize(
    ("text", "delimiter"),
    [
        ("a\tcat,dog\nb\tcat,owl\nc", "\t"),
        ("T1 GO:1 0.5\nT1 GO:2 0.2", " "),
        ('"id" "labels"\n"1" "a" "cat;dog"', " "),
        ("a cat,dog\nb dog,cat\nc", " "),
        ("Ann Lee,cat\nBob Ray,cat", ","),
        ("row 1,cat\nrow 2\nrow 3", ","),
        ("bare soil\nsea\nsea lion", "\t"),
        ("text;label\nwell, hello;cat\nyes, do;dog", ";"),
        ("Results, 2024\nid;a;b\nx;0,5;1\ny;0,5;0,2", ";"),
        ("a,cat;dog\nb,cat;owl", ","),
        ("a;cat,dog\nb;cat,owl", ";"),
        ("0,5;0,25\n0,1;0,2", ";"),
        ('id|note\na|"x, y"\nb|"one, two;\nthree, four"', "|"),
        ("['cat', 'dog']\n['owl', 'cat']", "\t"),
    ],
)
def test_the_delimiter(text, delimiter):
    assert delimited.find_delimiter(text, ".txt") == delimiter


def test_spaces_never_separate_in_a_csv_file():
    assert delimited.find_delimiter("bare soil\nsea lion", ".csv") == "\t"


def test_only_a_line_that_lacks_cells_is_a_comment_below_the_first_row(tmp_path):
    table = read_table(save(tmp_path, "# a,b\nid,n\n#3,1\n# of cats,2\n# a remark\n\n#made today\nz,3\n"))
    assert table.head() == [["id", "n"], ["#3", "1"], ["# of cats", "2"], ["z", "3"]]
    assert (table.lines.tolist(), list(table.comments)) == ([2, 3, 4, 8], [1, 5, 7])


@pytest.fixture
def by_arrow(monkeypatch):
    """Cut even small files into many blocks, and record which of them Arrow could parse."""
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 150)
    parse, parsed = delimited._Reader._by_arrow, []

    def recording(*arguments):
        block = parse(*arguments)
        parsed.append(block is not None)
        return block

    monkeypatch.setattr(delimited._Reader, "_by_arrow", recording)
    return parsed


@pytest.mark.parametrize("seed", range(6))
def test_any_rows_come_back_with_their_lines(tmp_path, by_arrow, seed):
    random, delimiter, text, expected = Random(seed), ",;\t"[seed % 3], io.StringIO(), []
    odd = ["", " padded\xa0", "two\n\nlines", 'say "hi"', "a,b;c", "#3", "café", "'=1"]
    for number in range(400):
        width = 3 if random.random() < 0.97 else random.choice([1, 2, 6])
        row = [
            f"r{number}",
            *(random.choice(odd) if random.random() < 0.03 else "0.5" for _ in range(width - 1)),
        ]
        text.write(random.choices(["", "\n", f"{delimiter * 2}\n", "# a remark\n"], [90, 4, 4, 2])[0])
        expected.append((text.getvalue().count("\n") + 1, [cell.strip().removeprefix("'") for cell in row]))
        csv.writer(text, delimiter=delimiter, lineterminator="\n").writerow(row)
    table = read_table(save(tmp_path, text.getvalue()))
    assert list(zip(table.lines.tolist(), table.head(), strict=True)) == expected
    assert 5 < sum(by_arrow) < len(by_arrow)


@pytest.mark.parametrize(
    ("delimiter", "mark", "end"), [(",", ".", "\n"), (";", ",", "\r\r\n"), ("  ", ".", "\n")]
)
def test_scores_keep_every_digit(tmp_path, by_arrow, delimiter, mark, end):
    random = Random(0)
    scores = [[random.gauss() for _ in "ab"] for _ in range(200)]
    rows = [[f"r{i}", *(repr(value).replace(".", mark) for value in row)] for i, row in enumerate(scores)]
    text = "".join(delimiter.join(row) + end for row in [["id", "a", "b"], *rows])
    assert dense(read_scores(save(tmp_path, text, "s.txt"))).tolist() == scores
    assert all(by_arrow)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("r7,1,1", "line 503 repeats the id 'r7' of line 17"),
        ("x,1", "line 503 has 2 cells"),
        ("x,oops,1", "line 503, column 'a': 'oops'"),
        ('x,1,"1\ny,1,1', "line 503: a quotation mark"),
    ],
)
def test_late_errors_name_their_line(tmp_path, by_arrow, line, message):
    text = "id,a,b\n\n" + "".join(f"r{i},0.5,0.5\n\n" for i in range(250)) + line + "\n"
    with pytest.raises(HmlcError, match=message):
        read_scores(save(tmp_path, text))
