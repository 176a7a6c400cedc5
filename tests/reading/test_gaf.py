import pytest

from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.read import read_labels
from tests.reading.samples import dense, positives, save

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
    assert "left out 3 lines" in caplog.text


@pytest.mark.parametrize(("choice", "message"), [("IAD", "no evidence code"), ("TAS", "no annotation that")])
def test_a_choice_that_cannot_be_meant_is_refused(tmp_path, choice, message):
    with pytest.raises(HmlcError, match=message):
        read_labels(write(tmp_path), ReadOptions(evidence=choice))


def test_a_pair_both_asserted_and_denied_is_unknown(tmp_path, caplog):
    caplog.set_level("INFO")
    labels = read_labels(write(tmp_path, annotations=[*ANNOTATIONS, ("Q1", "NOT", "GO:1", "IDA")]))
    assert dense(labels)[0].tolist() == [-1, 0]
    assert "1 also asserted" in caplog.text


def test_a_line_cut_short_is_named(tmp_path):
    path = write(tmp_path)
    path.write_text(path.read_text() + "DB\tQ4\ts\tenables\tGO:")
    with pytest.raises(HmlcError, match="line 7"):
        read_labels(path)


def gaf(tmp_path, *annotations):
    line = "DB\t{}\t{}\tenables\t{}\tPMID:1\tIDA\t\tF\t\t\tprotein\ttaxon:{}\t{}\tDB\n"
    return save(tmp_path, "!gaf-version: 2.2\n" + "".join(line.format(*item) for item in annotations))


def test_the_products_of_a_gene_merge_under_its_symbol_but_species_do_not(tmp_path):
    genes = [
        ("Q1", "TP53", "GO:1", 9),
        ("Q2", "TP53", "GO:2", 9),
        ("Q3", "INS", "GO:1", 9),
        ("Q4", "INS", "GO:2", 7),
    ]
    labels = read_labels(
        gaf(tmp_path, *((*gene, 20200101) for gene in genes)), ReadOptions(gene_ids="symbol")
    )
    assert positives(labels) == {"TP53": {"GO:1", "GO:2"}, "taxon:9:INS": {"GO:1"}, "taxon:7:INS": {"GO:2"}}


def test_a_date_keeps_what_was_known_by_the_end_of_that_day(tmp_path):
    dated = [
        ("Q1", "GO:1", 20201231),
        ("Q1", "GO:2", 20210101),
        ("Q2", "GO:1", 20250101),
        ("Q1", "GO:1", 20240101),
    ]
    path = gaf(tmp_path, *((name, "s", term, 9, date) for name, term, date in dated))
    assert positives(read_labels(path, ReadOptions(until="2020-12-31"))) == {"Q1": {"GO:1"}}
    curated = "database_id\tqualifier\thpo_id\tbiocuration\nD1\t\tHP:1\tHPO:a[2022-01-05];HPO:b[2019-03-01]\n"
    path = save(tmp_path, curated + "D2\t\tHP:1\tHPO:a[2021-01-05]\n")
    assert positives(read_labels(path, ReadOptions(until="2020-12-31"))) == {"D1": {"HP:1"}}


@pytest.mark.parametrize(
    ("layout", "flags", "message"),
    [
        ("gaf", {"until": "31/12/2020"}, "--until takes a date"),
        ("gaf", {"until": "2019-12-31"}, "no annotation that"),
        ("gpad", {"until": "2020-12-31"}, "line 2 has no date"),
        ("gpad", {"gene_ids": "symbol"}, "no column for the symbol"),
    ],
)
def test_a_date_or_a_symbol_that_is_not_there_is_refused(tmp_path, layout, flags, message):
    with pytest.raises(HmlcError, match=message):
        read_labels(write(tmp_path, layout), ReadOptions(**flags))
