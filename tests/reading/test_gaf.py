import pytest

from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.read import read_labels
from tests.reading.samples import dense

ANNOTATIONS = [
    ("Q1", "enables", "GO:1", "IDA"),
    ("Q1", "enables", "GO:1", "IEA"),
    ("Q2", "NOT|enables", "GO:1", "IMP"),
    ("Q2", "enables", "GO:2", "IEA"),
    ("Q3", "", "GO:2", "IEA"),
]
LAYOUTS = {
    "gaf": (
        "!gaf-version: 2.2\n",
        'DB\t{0}\ts\t{1}\t{2}\tPMID:1\t{3}\t\tF\t5" end\t\tprotein\ttaxon:9\t20200101\tDB\t\t',
    ),
    "bare": ("", "DB\t{0}\ts\t{1}\t{2}\tPMID:1\t{3}\t\tF\t\t\tprotein\ttaxon:9\t20200101\tDB"),
    "preamble": (
        "!about\n" * 40,
        "DB\t{0}\ts\t{1}\t{2}\tPMID:1\t{3}\t\tF\t\t\tprotein\ttaxon:9\t20200101\tDB",
    ),
    "gpad": ("!gpa-version: 1.1\n", "DB\t{0}\t{1}\t{2}\tPMID:1\t{3}"),
    "headed": ("gene,Qualifier,GO ID,evidence\n", "{0},{1},{2},{3}"),
}


def write(tmp_path, layout="gaf", annotations=ANNOTATIONS):
    header, line = LAYOUTS[layout]
    path = tmp_path / "annotations.txt"
    path.write_text(header + "".join(line.format(*item) + "\n" for item in annotations))
    return path


@pytest.mark.parametrize("layout", LAYOUTS)
def test_not_is_a_negative_even_where_silence_is_unknown(tmp_path, layout):
    path = write(tmp_path, layout)
    labels = read_labels(path)
    assert (labels.ids, labels.names) == (["Q1", "Q2", "Q3"], ["GO:1", "GO:2"])
    assert dense(labels).tolist() == [[1, 0], [0, 1], [0, 1]]
    assert dense(read_labels(path, ReadOptions(zeros="unknown"))).tolist() == [[1, -1], [0, 1], [-1, 1]]


@pytest.mark.parametrize("choice", ["experimental", "-IEA", "ida,imp", "all,-iea"])
def test_evidence_codes_choose_the_lines(tmp_path, caplog, choice):
    caplog.set_level("INFO")
    labels = read_labels(write(tmp_path), ReadOptions(evidence=choice))
    assert (labels.ids, labels.names, dense(labels).tolist()) == (["Q1", "Q2"], ["GO:1"], [[1], [0]])
    assert "left out 3 lines, and with them 1 row: 'Q3'" in caplog.text


@pytest.mark.parametrize(("choice", "message"), [("IAD", "no evidence code"), ("TAS", "leaves nothing")])
def test_a_choice_that_cannot_be_meant_is_refused(tmp_path, choice, message):
    with pytest.raises(HmlcError, match=message):
        read_labels(write(tmp_path), ReadOptions(evidence=choice))


def test_a_pair_both_asserted_and_denied_is_unknown(tmp_path, caplog):
    labels = read_labels(write(tmp_path, annotations=[*ANNOTATIONS, ("Q1", "NOT", "GO:1", "IDA")]))
    assert dense(labels)[0].tolist() == [-1, 0]
    assert "'Q1 GO:1'" in caplog.text


def test_a_line_cut_short_is_named(tmp_path):
    path = write(tmp_path)
    path.write_text(path.read_text() + "DB\tQ4\ts\tenables\tGO:")
    with pytest.raises(HmlcError, match="line 7"):
        read_labels(path)
