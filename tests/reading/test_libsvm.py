import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.read import read_dataset
from tests.reading.samples import dense, positives, save


@pytest.mark.parametrize("zero_based", [True, False])
def test_reads_what_scikit_learn_writes(tmp_path, zero_based):
    random = np.random.default_rng(0)
    x = (random.normal(size=(60, 8)) * (random.random((60, 8)) < 0.3)).astype(np.float32)
    y = (random.random((60, 12)) < 0.15).astype(int)
    x[[0, 5]], y[[1, 5]] = 0, 0
    dump_svmlight_file(
        x, y, str(tmp_path / "set"), zero_based=zero_based, multilabel=True, comment="made here"
    )
    labels, features = read_dataset(tmp_path / "set", ReadOptions(classes=list("abcdefghijkl")))
    assert (dense(labels) == y).all()
    assert (dense(features) == x).all()


def test_a_first_line_of_sizes(tmp_path):
    labels, features = read_dataset(save(tmp_path, "2 5 11\n10,2 1:0.5\n2 3:1 1:2\n"))
    assert (labels.names, positives(labels)) == (["2", "10"], {0: {"2", "10"}, 1: {"2"}})
    assert dense(features).tolist() == [[0, 0.5, 0, 0, 0], [0, 2, 0, 1, 0]]
    with pytest.raises(HmlcError, match="promises 3 rows, but 2 follow"):
        read_dataset(save(tmp_path, "3 5 11\n10,2 1:0.5\n2 3:1\n"))


@pytest.mark.parametrize("line", ["1 2:x", "1 2:", "1 2:1 2:3", "1 2 3:1", "1 -2:1", "1 99999999999:1"])
def test_a_bad_line_is_named(tmp_path, line):
    with pytest.raises(HmlcError, match="line 3 is not LIBSVM"):
        read_dataset(save(tmp_path, f"1 1:1\n2 2:1\n{line}\n"))
