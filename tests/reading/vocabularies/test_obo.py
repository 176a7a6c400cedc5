"""The corners of OBO."""

from pathlib import Path

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.hierarchy.dag import Retired
from hmlc_cli.reading.vocabularies.load import load_hierarchy

OBO = r"""format-version: 1.4

[Term]
id: X:1
name: a\Wb\, c\! ! a comment

[Term]
id: X:2
name: wow! {1,2}
alt_id: X:92

[Term]
id: X:3
is_a: X:1! a
is_a: X:2 {source="a ! b}", gci_relation="part_of", gci_filler="T:9606"} ! b
relationship: part_of X:2 {gci_filler="T:9606", gci_relation="part_of"}
relationship: regulates X:2

[Term]
id: X:2
is_a: \
  X:1 {comment="no gci_relation here"} ! {gci_relation="x"}

[Term]
id: X:7
is_obsolete: true
replaced_by: X:8

[Term]
id: X:8
is_obsolete: true
replaced_by: X:3

[Term]
id: X:9
is_obsolete: true
replaced_by: X:2
replaced_by: X:3
"""


def test_obo_conditions_repeats_escapes_and_replacements(tmp_path):
    (tmp_path / "x.obo").write_text(OBO)
    hierarchy = load_hierarchy(tmp_path / "x.obo")
    assert sorted(hierarchy.pairs()) == [("X:1", "X:2"), ("X:1", "X:3")]
    assert hierarchy.titles == ["a b, c!", "wow! {1,2}", "X:3"]
    assert [about.former for about in hierarchy.info.values()] == [(), ("X:92",), ("X:7", "X:8")]
    assert hierarchy.retired == {"X:9": Retired(consider=("X:2", "X:3"))}


def test_alternative_ids_share_a_class_across_files(hmlc):
    Path("x.obo").write_text(OBO)
    Path("train.tsv").write_text("p1\tX:92\np2\tX:3\np3\tX:7\n")
    Path("test.tsv").write_text("p4\tX:2\np5\tX:8\np5\tX:3\n")
    done = hmlc(
        "import", "--labels", "train.tsv", "--test-labels", "test.tsv", "--hierarchy", "x.obo", "-o", "d.h5"
    )
    assert "X:92 is X:2" in done.stderr
    with DataFile.open("d.h5") as data:
        found = dict(zip(data.classes, data.truth().T.tolist(), strict=True))
    assert found == {"X:2": [1, 0, 0, 1, 0], "X:3": [0, 1, 1, 0, 1], "X:1": [1] * 5}
