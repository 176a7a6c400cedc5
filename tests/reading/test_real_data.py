"""Published data sets import with the shapes and labels that their papers and a plain parse give."""

import bz2
import re

import numpy as np
import pytest
from scipy.io import loadmat

from hmlc_cli.reading.read import read_dataset, read_features, read_labels, read_scores
from hmlc_cli.workflows.importing.request import read
from tests.reading.samples import by_name, dense, positives
from tests.support import DATA, needs_data


def arff_rows(path):
    text = (bz2.decompress(path.read_bytes()) if path.suffix == ".bz2" else path.read_bytes()).decode()
    return re.split(r"(?im)^@data\s*$", text)[1].strip().splitlines()


@needs_data("clus")
@pytest.mark.parametrize(
    ("name", "rows", "features", "classes"),
    [
        ("cellcycle_FUN.{}", {"train": 1628, "valid": 848, "test": 1281}, 77, 499),
        ("church_FUN.{}", {"train": 1630, "valid": 844, "test": 1281}, 31, 499),
        ("cellcycle_GO.{}", {"train": 1625, "valid": 848, "test": 1278}, 77, 4125),
        ("ImCLEF07A_{}", {"Train": 10000, "Test": 1006}, 80, 96),
        ("Enron_corr_{}", {"trainvalid": 988, "test": 660}, 1001, 56),
    ],
)
def test_clus(name, rows, features, classes):
    paths = [DATA / "clus" / f"{name.format(part)}.arff" for part in rows]
    data = read(paths[0], val_table=paths[1] if len(paths) == 3 else None, test_table=paths[-1])
    assert [count for count in np.bincount(data.split()) if count] == list(rows.values())
    assert (data.shape("features")[1], data.n_classes) == (features, classes)
    assert (data.labels()[data.split() == 2] == -1).all()
    hierarchy = data.hierarchy()
    lines = [line for path in paths for line in arff_rows(path)]
    for line, row in zip(lines, data.truth(), strict=True):
        named = [hierarchy.index[label] for label in line.rpartition(",")[2].split("@")]
        assert np.flatnonzero(row).tolist() == hierarchy.with_ancestors(named)


@needs_data("mulan")
@needs_data("meka")
@pytest.mark.parametrize(
    ("name", "rows", "features", "classes"),
    [
        ("mulan/birds-train.arff", 322, 271, 19),  # 260 attributes, of which one has 12 values
        ("mulan/birds-test.arff", 323, 271, 19),
        ("mulan/emotions-train.arff", 391, 72, 6),
        ("mulan/emotions-test.arff", 202, 72, 6),
        ("mulan/enron-train.arff", 1123, 1001, 53),
        ("mulan/enron-test.arff", 579, 1001, 53),
        ("mulan/flags-train.arff", 129, 43, 7),
        ("mulan/flags-test.arff", 65, 43, 7),
        ("mulan/medical-train.arff", 333, 1449, 45),
        ("mulan/medical-test.arff", 645, 1449, 45),
        ("meka/Music.arff", 592, 71, 6),
        ("meka/Enron.arff.bz2", 1702, 1001, 53),
    ],
)
def test_mulan_and_meka(name, rows, features, classes):
    labels, found = read_dataset(DATA / name)
    assert (labels.shape, found.shape) == ((rows, classes), (rows, features))
    is_meka = name.startswith("meka")  # whose labels come first, where Mulan's come last
    for line, row in zip(arff_rows(DATA / name), dense(labels).tolist(), strict=True):
        if line.startswith("{"):
            given = {int(pair.split()[0]) for pair in line.strip("{}").split(",") if pair}
            assert row == [int(c + (0 if is_meka else features) in given) for c in range(classes)]
        else:
            assert row == list(map(int, line.split(",")[:classes] if is_meka else line.split(",")[-classes:]))


@needs_data("mulan")
def test_mulan_hierarchy_whose_xml_omits_two_labels(caplog):
    caplog.set_level("INFO")
    labels, features = read_dataset(DATA / "mulan" / "hierarchical-train.arff")
    assert (labels.shape, features.shape) == ((800, 366), (800, 84))
    assert all(child.rpartition("/")[0] == parent for parent, child in labels.hierarchy.pairs())
    assert (labels.hierarchy.over(labels.names).propagate_max(dense(labels)) == dense(labels)).all()
    assert "does not list '01/05/06', '01/05/06/07'" in caplog.text


@needs_data("corel5k")
def test_corel5k():
    folder = DATA / "corel5k"
    authors = folder / "corel5k_hierarchy_structure.mat"
    for part, rows in (("train", 4500), ("test", 499)):
        given = dense(read_labels(folder / f"corel5k_{part}_annot.hvecs"))
        completed = dense(read_labels(f"{authors}:corel5k_hierarchy_structure.label_{part}_full")).T
        assert given.shape == completed.shape == (rows, 260)
        assert (given <= completed).all()
        assert given.sum(axis=1).mean() == pytest.approx(3.4, abs=0.15)
    sift = dense(read_features(folder / "corel5k_test_DenseSift.hvecs"))
    assert (sift == dense(read_features(folder / "fileTest.mat"))).all()
    assert (dense(read_features(folder / "fileTrain.mat")) == loadmat(folder / "fileTrain.mat")["v"]).all()


@needs_data("ucm")
def test_uc_merced():
    folder = DATA / "ucm"
    text = read_labels(folder / "LandUse_Multilabeled.txt")
    assert (
        dense(text) == np.loadtxt(folder / "LandUse_Multilabeled.txt", skiprows=1, usecols=range(1, 18))
    ).all()
    assert by_name(read_labels(folder / "LandUse_Multilabeled.xlsx")) == by_name(text)
    train, val, test = (folder / f"ucmercedmultilabel_{part}.csv" for part in ("train", "val", "test"))
    assert by_name(read_labels(train)) | by_name(read_labels(val)) | by_name(read_labels(test)) == by_name(
        text
    )
    data = read(
        labels=folder / "LandUse_Multilabeled.txt", val_ids=val, test_ids=test, images=folder / "images"
    )
    assert np.bincount(data.split()).tolist() == [1285, 395, 420]
    assert data.read_strings("images")[0] == "agricultural/agricultural00.jpg"


@needs_data("pets")
def test_pets():
    labels = read_labels(DATA / "pets" / "classification.csv")
    assert labels.shape == (370, 37 + 2)
    assert (dense(labels).sum(axis=1) == 2).all()
    assert positives(labels)["Abyssinian_101"] == {"Abyssinian", "cat"}


@needs_data("cafa")
@pytest.mark.parametrize("name", ["ground_truth", "pred_1", "pred_2"])
def test_cafa(name):
    path, expected = DATA / "cafa" / f"{name}.tsv", {}
    for target, term, *score in map(str.split, path.read_text().splitlines()):
        expected[target, term] = max(expected.get((target, term), 0), float(*score or [1]))
    read = by_name((read_labels if name == "ground_truth" else read_scores)(path))
    assert {
        (t, c): v for t, row in read.items() for c, v in row.items() if (t, c) in expected or v
    } == expected
