"""The corners of OBO, ARFF and HDF5, and of hierarchy tables."""

from pathlib import Path

import h5py
import numpy as np
import pytest

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.read import read_dataset, read_scores
from hmlc_cli.reading.vocabularies.load import load_hierarchy
from tests.reading.samples import dense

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
    assert [about.aliases for about in hierarchy.info.values()] == [
        ("a b, c!",),
        ("X:92", "wow! {1,2}"),
        ("X:7", "X:8"),
    ]


def test_alternative_ids_share_a_class_across_files(hmlc):
    Path("x.obo").write_text(OBO)
    Path("train.tsv").write_text("p1\tX:92\np2\tX:3\np3\tX:7\n")
    Path("test.tsv").write_text("p4\tX:2\np5\tX:8\np5\tX:3\n")
    done = hmlc(
        "import", "--labels", "train.tsv", "--test-labels", "test.tsv", "--hierarchy", "x.obo", "-o", "d.h5"
    )
    assert "X:92 into X:2" in done.stderr
    with DataFile.open("d.h5") as data:
        found = dict(zip(data.classes, data.truth().T.tolist(), strict=True))
    assert found == {"X:2": [1, 0, 0, 1, 0], "X:3": [0, 1, 1, 0, 1], "X:1": [1] * 5}


@pytest.mark.parametrize(
    ("declared", "cells", "names"),
    [
        ("{'?',x}", ["'?'", "x", "?"], ["p=?", "p=x"]),
        ('{"?" x}', ['"?"', "'x'", " ? "], ["p=?", "p=x"]),
        ("{w\tx}", ["w", "x", "?"], ["p=w", "p=x"]),
        ("{New York, x}", ["New York", "x", "?"], ["p=New York", "p=x"]),
    ],
)
def test_arff_nominal_values(tmp_path, declared, cells, names):
    head = f"@relation 'r: -C 1'\n@attribute cat {{0 1}}\n@attribute p {declared}\n@data\n"
    (tmp_path / "a.arff").write_text(head + "".join(f"1,{cell}\n" for cell in cells))
    features = read_dataset(tmp_path / "a.arff")[1]
    assert features.names == names
    np.testing.assert_array_equal(features.values, [[1, 0], [0, 1], [np.nan, np.nan]])


def virtual(file, source="source.h5"):
    layout = h5py.VirtualLayout((3, 2), "f4")
    layout[:] = h5py.VirtualSource(source, "x", (3, 2))
    file.create_virtual_dataset("scores", layout)


def through_soft_link(file):
    file["run"], file["scores"] = h5py.ExternalLink("source.h5", "/"), h5py.SoftLink("/run/x")


def compressed_by_a_plugin(file):
    dataset = file.create_dataset(
        "scores", (3, 2), "f4", chunks=(3, 2), compression=32015, allow_unknown_filter=True
    )
    dataset.id.write_direct_chunk((0, 0), b"12345678")


@pytest.mark.parametrize("ours", [False, True])
@pytest.mark.parametrize(
    ("write", "message"),
    [
        (virtual, "virtual dataset over 'source.h5:x'"),
        (
            lambda file: file.update(scores=h5py.ExternalLink("source.h5", "/x")),
            "external link to source.h5:/x",
        ),
        (through_soft_link, "external link to source.h5:/+x"),
        (
            lambda file: file.create_dataset("scores", (3, 2), "f4", external="raw"),
            "external storage over 'raw'",
        ),
        (compressed_by_a_plugin, r"filter 32015 \(Zstandard\)"),
    ],
)
def test_hdf5_that_needs_another_file_or_a_plugin_is_refused_by_name(tmp_path, write, message, ours):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file["x"] = np.ones((3, 2), "f4")  # which must not be graded in its place
        write(file)
        if ours:
            file.attrs.update(format="hmlc", format_version=1)
            file["ids"], file["classes"] = ["a", "b", "c"], ["cat", "dog"]
    with pytest.raises(HmlcError, match=message) as caught:
        read_scores(tmp_path / "f.h5")
    assert "damaged" not in str(caught.value)


def test_hdf5_links_within_the_file_are_read_and_linked_ids_are_not_passed_over(tmp_path):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file["x"] = np.full((3, 2), 0.25, "f4")
        virtual(file, ".")
    assert (dense(read_scores(tmp_path / "f.h5")) == 0.25).all()
    with h5py.File(tmp_path / "f.h5", "a") as file:
        file["ids"] = h5py.ExternalLink("source.h5", "/ids")
    with pytest.raises(HmlcError, match="/ids is an external link"):
        read_scores(tmp_path / "f.h5")


@pytest.mark.parametrize(
    ("text", "flags", "said"),
    [
        ("Oberbegriff,Begriff\nTier,Katze\nTier,Hund\n", [], "if that is a header"),
        ("parent,child,weight\nanimal,cat,2\n", [], "did not use 1 column: 'weight'"),
        ("animal/cat\n#tags/cute\n# a remark\n", ["--from", "paths"], "took '#tags/cute' for a comment"),
        ("coarse,fine\ncat,other\ndog,other\ndog,pug\n", [], "kept as separate classes"),
    ],
)
def test_hierarchy_tables_say_what_they_leave_out_or_doubt(hmlc, text, flags, said):
    Path("h.txt").write_text(text)
    assert said in hmlc("build-hierarchy", "h.txt", *flags).stderr
