"""Wide tables as people save them give the clean table's result, or an error that names the cause."""

import bz2
import gzip
import lzma

import openpyxl
import pytest

from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.read import read_dataset, read_features, read_labels, read_scores
from tests.reading.samples import by_name, dense, save

CLEAN = "id,cat,bare soil,café\n007,0.5,0.25,1\nb,0.125,-1.5,0\nc,0.75,1234.5,0.5\n"
SCORES = {
    "007": {"cat": 0.5, "bare soil": 0.25, "café": 1},
    "b": {"cat": 0.125, "bare soil": -1.5, "café": 0},
    "c": {"cat": 0.75, "bare soil": 1234.5, "café": 0.5},
}
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def each_line(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": GERMAN,
    "thousands": GERMAN.replace("1234", "1.234"),
    "quoted decimal commas": "".join('"' + line.replace(";", '","') + '"\n' for line in GERMAN.splitlines()),
    "Excel's hint": "sep=;\n" + GERMAN,
    "percent": CLEAN.replace("0.125", "12.5%"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without BOM": CLEAN.encode("utf-16-le"),
    "UTF-32": CLEAN.encode("utf-32"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CR CR LF": CLEAN.replace("\n", "\r\r\n"),
    "gzip": gzip.compress(CLEAN.encode("utf-16")),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "title": "Results of run 3\n\n" + CLEAN,
    "padded title": "Results,,,\n,,,\n" + CLEAN,
    "title as wide as the table": "Results, model A, seed one, final\n" + CLEAN,
    "title with a comma": "Results, 2024\n" + GERMAN,
    "title of two cells": "Exported today, by a tool\n" + CLEAN.replace("id", "Probe", 1),
    "grouped header": ",Scores,,Other\n" + CLEAN,
    "comments": "# by a script\n" + CLEAN.replace("\nb", "\n# more\nb"),
    "fenced": "```csv\n" + CLEAN + "```\n",
    "blank rows": CLEAN.replace("\nb", "\n\n,,,\nb") + "\n\n",
    "stray spaces": each_line(lambda line: " " + line.replace(",", "\xa0, ")),
    "trailing delimiters": each_line(lambda line: line + ",,"),
    "trailing delimiters below the header": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "empty first column": each_line(lambda line: "," + line),
    "id last": each_line(lambda line: ",".join(line.split(",")[::-1])),
    "unnamed id": CLEAN.removeprefix("id"),
    "R's missing corner": CLEAN.removeprefix("id,"),
    "another name for the id": CLEAN.replace("id", "Probe", 1),
    "pandas index beside the id": ","
    + CLEAN.replace("\n0", "\n0,0").replace("\nb", "\n1,b").replace("\nc", "\n2,c"),
    "header as a comment": "# " + CLEAN,
    "joined with cat": CLEAN.replace("\nc", "\n" + CLEAN.splitlines()[0] + "\nc"),
    "a row of totals": CLEAN + "Total,1.375,1233.25,1.5\n",
    "a row of means": CLEAN + "Average,0.458,411.1,0.5\n",
    "no last newline": CLEAN.rstrip(),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_table_however_saved_reads_as_the_clean_one(tmp_path, how):
    assert by_name(read_scores(save(tmp_path, SAVED[how]))) == SCORES


def test_aligned_columns(tmp_path):
    text = "# cat dog\n 0.5   0.25\n-1.5\t 1e-3\n 0.1   0.2\n"
    assert dense(read_scores(save(tmp_path, text, "s.txt"))).tolist() == [
        [0.5, 0.25],
        [-1.5, 0.001],
        [0.1, 0.2],
    ]
    assert read_scores(save(tmp_path, text, "s.txt")).names == ["cat", "dog"]


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        sheet["A4"].number_format = "000"
    book.save(folder / "book.xlsx")
    return folder / "book.xlsx"


def test_a_sheet_keeps_shown_zeros_and_empty_last_cells(tmp_path):
    rows = [["My labels"], [], ["id", "cat", "dog"], [7, True, None], ["b", 0, 1.0]]
    path = workbook(tmp_path, Notes=[["Read me first"]], Data=rows)
    assert by_name(read_labels(path)) == {"007": {"cat": 1, "dog": -1}, "b": {"cat": 0, "dog": 1}}


def test_two_sheets_with_tables_need_a_choice(tmp_path):
    path = workbook(tmp_path, One=[["id", "cat"], ["a", 1]], Two=[["id", "cat"], ["a", 0]])
    with pytest.raises(HmlcError, match=r"book\.xlsx:One"):
        read_labels(path)
    assert by_name(read_labels(f"{path}:Two")) == {"a": {"cat": 0}}


@pytest.mark.parametrize(
    ("yes", "no"), [("1", "0"), ("1.0", "0.0"), ("TRUE", "FALSE"), ("yes", "No"), ("Y", "n")]
)
@pytest.mark.parametrize("unknown", ["", "?", "NA", "n/a", "NaN", "0.5"])
def test_label_spellings(tmp_path, yes, no, unknown):
    path = save(tmp_path, f"id,cat,dog\na,{yes},{no}\nb,{unknown},{yes}\n")
    assert dense(read_labels(path)).tolist() == [[1, 0], [-1, 1]]
    assert dense(read_labels(path, ReadOptions(zeros="unknown"))).tolist() == [[1, -1], [-1, 1]]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"minus_one": "unknown"}, [1, 0, -1]),
        ({"minus_one": "negative"}, [1, 0, 0]),
        ({"minus_one": "negative", "zeros": "unknown"}, [1, -1, 0]),
    ],
)
def test_minus_one_needs_its_flag(tmp_path, flags, expected):
    path = save(tmp_path, "id,a,b,c\nx,1,0,-1\n")
    with pytest.raises(HmlcError, match="--minus-one"):
        read_labels(path)
    assert dense(read_labels(path, ReadOptions(**flags))).tolist() == [expected]


@pytest.mark.parametrize(
    ("read", "text", "ids", "names"),
    [
        (read_labels, "1,0\n0,1\n1,1\n", None, None),
        (read_labels, "0,1\n1,0\n", None, None),
        (read_labels, "a,1,0\nb,0,1\n", ["a", "b"], None),
        (read_labels, "a,,\nb,0,1\nc,1,1\n", ["a", "b", "c"], None),
        (read_labels, "0,1,0\n1,0,1\n2,1,1\n", ["0", "1", "2"], None),
        (read_labels, "0,1,2\n1,0,1\n0,0,1\n", None, ["0", "1", "2"]),
        (read_labels, "id,01,02\n1,1,0\n2,0,1\n", ["1", "2"], ["01", "02"]),
        (read_labels, "tile,1.1,1.2\na,1,0\nb,0,1\n", ["a", "b"], ["1.1", "1.2"]),
        (read_labels, ",0,1\n0,1,0\n1,0,1\n", ["0", "1"], ["0", "1"]),
        (read_labels, "image,name,sky\n1,0,1\n0,1,1\n", None, ["image", "name", "sky"]),
        (read_labels, "id,label,score\na,1,0\nb,0,1\n", ["a", "b"], ["label", "score"]),
        (read_labels, "id,yes,no\na,1,0\nb,0,1\n", ["a", "b"], ["yes", "no"]),
        (read_labels, "cat,ImageID,dog\n1,17,0\n0,18,1\n", ["17", "18"], ["cat", "dog"]),
        (read_scores, "0,1\n0.5,0.25\n0.1,0.2\n", None, ["0", "1"]),
        (read_scores, "0.5;0.25\n0.1;0.2\n", None, None),
        (read_scores, "0,5;0,25\n0,1;0,2\n", None, None),
        (read_scores, "11,0.5,0.25\n12,0.1,0.2\n", ["11", "12"], None),
        (read_scores, "id,cat\n12_3,0.5\n1e3,0.1\n", ["12_3", "1e3"], ["cat"]),
        (read_features, "11,5,2\n12,1,2\n", None, None),
        (read_features, "007,5,2\n008,1,2\n", ["007", "008"], None),
        (read_features, "age,height\n31,1.5\n45,1.8\n", None, ["age", "height"]),
    ],
)
def test_headers_and_ids_are_told_from_data(tmp_path, read, text, ids, names):
    matrix = read(save(tmp_path, text))
    assert (matrix.ids, matrix.names) == (ids, names)
    assert matrix.shape[0] == text.count("\n") - (names is not None)


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_scores, CLEAN + "\nb,1,1,1\n", "line 6 repeats the id 'b' of line 3"),
        (read_scores, CLEAN + "d,1,1\n", "line 5 has 3 cells where the header has 4"),
        (read_scores, CLEAN + "d,1,1,1,1\n", "line 5 has 5 cells"),
        (read_scores, CLEAN + ",1,1,1\n", "line 5 has no id"),
        (read_scores, CLEAN + "d,1,nan,1\n", "line 5, column 'bare soil': the score is missing"),
        (read_scores, CLEAN + "d,1,#DIV/0!,1\n", "line 5, column 'bare soil': '#DIV/0!' is not a number"),
        (read_scores, CLEAN + '"d,1,1,1\ne,1,1,1\n', "line 5: a quotation mark"),
        (read_scores, CLEAN.replace("café", "cat"), "the header repeats 'cat'"),
        (read_scores, CLEAN.replace("cat", ""), "column 2 has no name"),
        (read_scores, "id\ta\nx\t1,234\n", "line 2, column 'a': '1,234' has a decimal or a thousands comma"),
        (read_scores, "a,0.1\nb,0.2,0.1\nc,0.3,0.3\n", "line 1 has 2 cells"),
        (read_scores, "a,oops,0.5\nb,0.2,0.1\nc,0.3,0.3\n", "could be a header or a row"),
        (read_scores, "sample,cat\na,0.1,0.5\nb,0.2,0.1\n", "line 2 has 3 cells"),
        (read_labels, "a,1,2,0\nb,0,1,1\nc,1,1,0\n", "line 1, column 3: 2 is not a label"),
        (read_labels, "id,a,b\nx,maybe,0\ny,maybe,1\nz,1,0\n", "line 2, column 'a': 'maybe'"),
        (read_scores, "id,cat\n", "a header but no rows"),
        (read_scores, "\n \n", "is empty"),
        (read_labels, "id,a,b\nx,1,0\ny,0,2\nz,1,1\n", "line 3, column 'b': 2 is not a label"),
        (read_labels, "id,tag_0,tag_1\nx,1,0\ny,0,2\nz,1,1\n", "column 'tag_1': 2 is not a label"),
        (read_labels, "id,a,b\nx,x,\ny,,x\n", "marks its labels with 'x'"),
        (
            read_labels,
            "id,a,age\n" + "".join(f"r{i},1,{30 + i}\n" for i in range(9)),
            "'age': 30 is not a label",
        ),
        (read_features, "id,a,b\nx,1,2\ny,1e39,2\n", "row 'y', column 'a' is infinite"),
        (read_dataset, "size,cat,dog\n2.5,1,0\n3.5,0,1\n", r"\('cat', 'dog' could be\)\? Name them"),
    ],
)
def test_errors_name_the_place_and_cause(tmp_path, read, text, message):
    with pytest.raises(HmlcError, match=message) as error:
        read(save(tmp_path, text))
    assert "table.csv" in str(error.value)


@pytest.mark.parametrize(("decimal", "value"), [("comma", 1.234), ("point", 1234)])
def test_the_decimal_flag_settles_a_comma(tmp_path, decimal, value):
    assert dense(read_scores(save(tmp_path, "id;a\nx;1,234\n"), ReadOptions(decimal=decimal))).item() == value


def test_a_row_of_nan_was_not_predicted(tmp_path):
    assert by_name(read_scores(save(tmp_path, "id,a,b\nx,,NA\ny,1,-inf\n"))) == {
        "x": {"a": None, "b": None},
        "y": {"a": 1, "b": float("-inf")},
    }


TOGETHER = (
    "id,size,sex,tag_cat,tag_dog,split\na,2.5,F,1,0,train\nb,,M,0,?,test\nc,4,?,1,1,val\nd,1,F,0,0,train\n"
)


@pytest.mark.parametrize(
    "options",
    [
        *(
            ReadOptions(label_columns=spec)
            for spec in ("tag_*", "tag_cat, TAG_DOG", "tag_cat..tag_dog", "4..5", "-3..-2")
        ),
        ReadOptions(classes=["tag_cat", "tag_dog"]),
        ReadOptions(known_classes=["animal", "tag_cat", "tag_dog"]),
    ],
)
def test_labels_and_features_together(tmp_path, options):
    labels, features = read_dataset(save(tmp_path, TOGETHER), options)
    assert (labels.names, dense(labels).tolist()) == (
        ["tag_cat", "tag_dog"],
        [[1, 0], [0, -1], [1, 1], [0, 0]],
    )
    assert labels.split.tolist() == [0, 2, 1, 0]
    assert by_name(features) == {
        "a": {"size": 2.5, "sex=F": 1, "sex=M": 0},
        "b": {"size": None, "sex=F": 0, "sex=M": 1},
        "c": {"size": 4, "sex=F": None, "sex=M": None},
        "d": {"size": 1, "sex=F": 1, "sex=M": 0},
    }


def test_a_label_that_the_hierarchy_lacks_never_becomes_a_feature(tmp_path):
    with pytest.raises(HmlcError, match="--label-columns"):
        read_dataset(save(tmp_path, TOGETHER), ReadOptions(known_classes=["tag_cat"]))
