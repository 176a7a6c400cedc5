"""The corners of ARFF and HDF5."""

import h5py
import numpy as np
import pytest

from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.read import read_dataset, read_scores
from tests.reading.samples import dense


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
