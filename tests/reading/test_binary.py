import gzip
import io
import pickle
import zipfile

import h5py
import numpy as np
import pytest
from scipy import io as matlab
from scipy import sparse

from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.formats.data_file import is_data_file
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.read import (
    read_dataset,
    read_features,
    read_labels,
    read_names,
    read_scores,
)
from tests.reading.samples import dense, positives, save

SCORES = np.array([[0.1, 0.0], [0.0, 0.4], [0.5, 1 / 3]])
IDS, CLASSES = ["007", "b", "c"], ["cat", "café"]


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def write_matlab_73(path):
    """As MATLAB lays it out: a 512-byte header, arrays transposed, text as UTF-16 behind references."""
    with h5py.File(path, "w", userblock_size=512) as file:
        file["scores"] = SCORES.T
        file["scores"].attrs["MATLAB_class"] = np.bytes_("double")
        columns = sparse.csc_array(SCORES)
        for key, part in (("data", columns.data), ("ir", columns.indices), ("jc", columns.indptr)):
            file[f"thin/{key}"] = part if key == "data" else part.astype(np.uint64)
        file["thin"].attrs["MATLAB_sparse"] = np.uint64(3)
        for key, names in (("ids", IDS), ("classes", CLASSES)):
            cells = file.create_dataset(key, (1, len(names)), h5py.ref_dtype)
            cells.attrs["MATLAB_class"] = np.bytes_("cell")
            for i, name in enumerate(names):
                file[f"#refs#/{key}{i}"] = np.frombuffer(name.encode("utf-16-le"), "<u2")[:, None]
                cells[0, i] = file[f"#refs#/{key}{i}"].ref
    with open(path, "r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file["run/out"], file["run/ids"], file["classes"] = SCORES, IDS, CLASSES
        file["loop"] = h5py.SoftLink("/")


def write_npz(path, scores=SCORES):
    with open(path, "wb") as stream:
        np.savez_compressed(stream, y_pred=scores, y_true=scores > 0, ids=IDS, classes=CLASSES)


def write_mat(path):
    names = {"ids": np.array(IDS, object), "classes": np.array(CLASSES, object)}
    matlab.savemat(path, {"result": {"out": sparse.csc_array(SCORES), "seed": 1}, **names}, appendmat=False)


NAMED = [write_matlab_73, write_hdf5, write_npz, lambda path: write_npz(path, SCORES.T), write_mat]


@pytest.mark.parametrize("write", NAMED)
def test_arrays_come_with_the_names_beside_them(tmp_path, write):
    write(path := tmp_path / "file")
    scores = read_scores(path)
    stored = np.where(SCORES == 0, -np.inf, SCORES) if write is write_mat else SCORES  # which is sparse
    assert (dense(scores).tolist(), scores.ids, scores.names) == (stored.tolist(), IDS, CLASSES)
    assert read_names(path) == CLASSES
    assert not is_data_file(path)


@pytest.mark.parametrize("write", [*NAMED, lambda path: path.write_bytes(npy(SCORES))])
def test_a_file_cut_short_is_an_error(tmp_path, write):
    write(path := tmp_path / "file")
    whole = path.read_bytes()
    for size in (len(whole) // 2, len(whole) - 20):
        with pytest.raises(HmlcError, match=r"file.* (damaged|truncated)"):
            read_scores(save(tmp_path, whole[:size], "file"))


@pytest.mark.parametrize("array", [SCORES, np.asfortranarray(SCORES), SCORES.astype(">f8"), SCORES[None]])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_npy_keeps_double_precision(tmp_path, array, pack):
    assert dense(read_scores(save(tmp_path, pack(npy(array))))).tolist() == SCORES.tolist()


def test_a_part_is_named_after_a_colon(tmp_path):
    path = tmp_path / "10:30.mat"
    write_matlab_73(path)
    assert dense(read_features(f"{path}:/thin")).tolist() == SCORES.astype(np.float32).tolist()
    with pytest.raises(HmlcError, match=r"no such array.*'thin'"):
        read_scores(f"{path}:/thick")


def test_two_candidates_need_a_choice(tmp_path):
    np.savez(tmp_path / "a.npz", first=SCORES, second=SCORES)
    with pytest.raises(HmlcError, match=r"first \(3 x 2\), second \(3 x 2\).*a\.npz:first"):
        read_scores(tmp_path / "a.npz")


@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_scipy_sparse_files_stay_sparse_as_features(tmp_path, layout):
    sparse.save_npz(tmp_path / "x.npz", layout(SCORES))
    features = read_features(tmp_path / "x.npz")
    assert features.values.format == "csr"
    assert (dense(features) == SCORES.astype(np.float32)).all()


def test_features_and_labels_in_one_file(tmp_path):
    matlab.savemat(tmp_path / "set.mat", {"data": SCORES, "target": [[1, -1, 1]] * 2})
    labels, features = read_dataset(tmp_path / "set.mat", ReadOptions(minus_one="negative"))
    assert (dense(labels).tolist(), features.shape) == ([[1, 0, 1]] * 2, (3, 2))


def test_a_vector_of_classes_is_one_label_a_row(tmp_path):
    labels = read_labels(save(tmp_path, npy(np.array([2, 0, 2]))), ReadOptions(classes=["a", "b", "c"]))
    assert positives(labels) == {0: {"c"}, 1: {"a"}, 2: {"c"}}


@pytest.mark.parametrize(
    ("suffix", "length", "value"),
    [("hvecs", "<u2", "<u2"), ("hvecs32", "<u4", "<u4"), ("fvec", "<u4", "<f4"), ("dvec", "<u4", "<f8")],
)
def test_tagprop(tmp_path, suffix, length, value):
    rows = [[1, 0, 7], [3, 4, 5]]
    content = b"".join(np.array(3, length).tobytes() + np.array(row, value).tobytes() for row in rows)
    assert read_features(save(tmp_path, content, f"x.{suffix}")).values.tolist() == rows
    with pytest.raises(HmlcError, match="cut short"):
        read_features(save(tmp_path, content[:-2], f"x.{suffix}"))


class Marker:
    """Unpickling it creates a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_nothing_is_unpickled(tmp_path):
    objects = np.array([[Marker(tmp_path / "ran")] * 2] * 2)
    np.savez(tmp_path / "a.npz", scores=objects)
    np.savez(tmp_path / "b.npz", scores=SCORES[:2], classes=objects[0])
    with zipfile.ZipFile(tmp_path / "c.pt", "w") as archive:
        archive.writestr("c/data.pkl", pickle.dumps(objects))
    save(tmp_path, npy(objects), "d.npy")
    save(tmp_path, pickle.dumps(objects), "e.pkl")
    for name in ("a.npz", "b.npz", "c.pt", "d.npy", "e.pkl"):
        with pytest.raises(HmlcError, match="pickled"):
            read_scores(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_a_small_file_that_declares_a_huge_array_is_refused(tmp_path):
    shape = (10**7, 10**7)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": shape})
    save(tmp_path, header.getvalue(), "a.npy")
    with zipfile.ZipFile(tmp_path / "b.npz", "w") as archive:
        archive.writestr("scores.npy", header.getvalue())
    with h5py.File(tmp_path / "c.h5", "w") as file:
        file.create_dataset("scores", shape, "f4", chunks=(10, 10))
    sparse.save_npz(tmp_path / "d.npz", sparse.coo_array((10, 10**9 * 200)))
    for name in ("a.npy", "b.npz", "c.h5", "d.npz"):
        with pytest.raises(HmlcError, match=rf"{name}.*needs .* of memory"):
            read_scores(tmp_path / name)


@pytest.mark.parametrize(
    ("read", "array", "message"),
    [
        (read_scores, [[0.5, 0.1], [0.2, np.nan]], "row 2, column 2: the score is missing"),
        (read_labels, [[1, 0], [0.7, 1]], "row 2, column 1: 0.7 is not a label"),
        (read_labels, [[1, -1], [-1, 1]], "--minus-one"),
        (read_scores, np.zeros((2, 3, 4)), r"the shape \(2, 3, 4\)"),
        (read_scores, np.zeros((0, 3)), "an empty array"),
        (read_scores, np.zeros((2, 3), complex), "not real numbers"),
    ],
)
def test_wrong_values(tmp_path, read, array, message):
    with pytest.raises(HmlcError, match=message):
        read(save(tmp_path, npy(np.array(array))))
