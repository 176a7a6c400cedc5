import h5py
import numpy as np
import pytest

from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.document import parse_hierarchy
from hmlc_cli.hierarchy.wordnet.database import find_wordnet
from hmlc_cli.reading.vocabularies.mappings import read_senses
from hmlc_cli.workflows.building import read_vocabulary
from tests.support import shell

needs_wordnet = pytest.mark.skipif(
    find_wordnet() is None, reason="needs WordNet (the system package wordnet-base, or `hmlc fetch wordnet`)"
)


def write_data(path, classes, labels, split):
    with h5py.File(path, "w") as file:
        file.attrs.update(format="hmlc", format_version=1)
        file["ids"] = [f"row{i}" for i in range(len(labels))]
        file["classes"] = classes
        file["labels"] = np.array(labels, dtype=np.int8)
        file["truth"] = np.ones_like(labels, dtype=np.int8)
        file["split"] = np.array(split, dtype=np.uint8)


def test_through_a_pipe_and_back(tmp_path):
    result = shell(
        "printf 'a/b\\na/c/no\\n' | hmlc build-hierarchy --from paths | hmlc build-hierarchy --name x"
    )
    hierarchy = parse_hierarchy(result.stdout)
    assert (hierarchy.name, hierarchy.pairs()) == ("x", [("a", "b"), ("a", "c"), ("c", "no")])
    assert "4 classes, 3 edges" in result.stderr


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("keep.tsv", "bog\t4\nswamp\tWetlands\n"),
        ("keep.csv", "Our labels\n\nparent,label\n4,bog\nWetlands,swamp\n"),
        ("keep.csv", "label,class\nbog,4\nswamp,4\n"),
        ("keep.yaml", "bog: 4\nswamp: wetlands\n"),
    ],
)
def test_keep_maps_labels(hmlc, tmp_path, file, text):
    (tmp_path / file).write_text(text)
    hierarchy = parse_hierarchy(hmlc("build-hierarchy", "corine", "--keep", file).stdout)
    assert hierarchy.pairs() == [("Wetlands", "bog"), ("Wetlands", "swamp")]


def test_keep_takes_a_list_or_a_data_file(hmlc, tmp_path):
    labels = ["Beaches, dunes, sands", "Mine, dump and construction sites", "Wetlands"]
    (tmp_path / "list.txt").write_text("\n".join(labels))
    write_data(tmp_path / "data.h5", labels, [[1, 0, 0]], [0])
    for file in ("list.txt", "data.h5"):
        hierarchy = parse_hierarchy(hmlc("build-hierarchy", "corine", "--keep", file).stdout)
        assert (len(hierarchy), {*np.array(hierarchy.names)[hierarchy.is_leaf]}) == (6, {*labels})


@pytest.mark.parametrize(
    "arguments",
    [
        ["aid", "--senses", "s.yaml"],
        ["aid", "--from", "edges", "--names", "merge"],
        ["aid", "--from", "edges", "--columns", "a"],
    ],
)
def test_wrong_usage(hmlc, arguments):
    assert arguments[-2] in hmlc("build-hierarchy", *arguments, status=2).stderr


def test_a_failure_leaves_the_old_output(hmlc, tmp_path):
    (tmp_path / "loop.csv").write_text("a,b\nb,a\n")
    (tmp_path / "out.yaml").write_text("old")
    assert "a > b > a" in hmlc("build-hierarchy", "loop.csv", "-o", "out.yaml", status=1).stderr
    assert (tmp_path / "out.yaml").read_text() == "old"


def test_only_given_training_labels_are_evidence(hmlc, tmp_path):
    write_data(tmp_path / "data.h5", ["cat", "pet"], [[1, 0], [1, 1], [1, 1]], [0, 1, 2])
    (tmp_path / "old.yaml").write_text("animal: {pet: [cat]}")
    hmlc("complete-labels", "data.h5", "--hierarchy", "old.yaml", "-o", "data.h5")
    classes, labels = read_vocabulary(tmp_path / "data.h5")
    assert (classes, labels.toarray().tolist()) == (["cat", "pet"], [[1, 0], [0, 0], [0, 0]])


def test_score_refuses_rows_whose_labels_built_the_hierarchy(hmlc, tmp_path, monkeypatch):
    write_data(tmp_path / "all.h5", ["cat", "animal"], [[1, 1], [0, 1], [0, 0]] * 10, [0] * 30)
    hmlc("split", "all.h5", "--test", 0.3, "-o", "a.h5")
    built = Hierarchy.from_pairs([("animal", "cat")], source="WordNet.")  # which takes long to load
    monkeypatch.setattr("hmlc_cli.hierarchy.wordnet.database.open_wordnet", lambda path: None)
    monkeypatch.setattr("hmlc_cli.hierarchy.wordnet.lexicon.Lexicon", lambda wordnet: None)
    monkeypatch.setattr("hmlc_cli.hierarchy.wordnet.build.build_from_wordnet", lambda *arguments: built)
    hmlc("build-hierarchy", "a.h5", "--from", "wordnet", "-o", "h.yaml")
    for seed, status in ((0, 0), (1, 1)):
        hmlc("split", "all.h5", "--test", 0.3, "--seed", seed, "-o", "b.h5")
        hmlc("baseline", "b.h5", "--method", "frequency", "--hierarchy", "h.yaml", "-o", "b.h5")
        assert ("was built with the labels of" in hmlc("score", "b.h5", status=status).stderr) == status


@pytest.mark.parametrize(
    "text",
    [
        "tiger: tiger.n.02\nfree: none\n",
        "tiger: tiger.n.02\nfree:\n",
        "tiger\ttiger.n.02\nfree\t-\n",
        "tiger tiger.n.02\nfree none\n",
        "sense,class\ntiger.n.02,tiger\nNone,free\n",
        "classes:\n  tiger: {wordnet: tiger.n.02}\n  free: {wordnet: none}\n"
        "  other: {wordnet: cat.n.01}\n  cat:",
    ],
)
def test_forms_of_senses(tmp_path, text):
    (tmp_path / "senses").write_text(text)
    assert read_senses(tmp_path / "senses", ["tiger", "free", "cat"]) == {"tiger": "tiger.n.02", "free": None}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tigre: tiger.n.02", "lacks: 'tigre' .nearest names: 'tiger'"),
        ("tiger\n", "'tiger' has no sense"),
        ("tiger: [a, b]", "to be a class and its sense"),
        ("tiger,tiger.n.01\ntiger,tiger.n.02", "line 2: 'tiger' is given again"),
    ],
)
def test_bad_senses(tmp_path, text, message):
    (tmp_path / "senses").write_text(text)
    with pytest.raises(HmlcError, match=message):
        read_senses(tmp_path / "senses", ["tiger"])


@needs_wordnet
def test_wordnet_from_a_data_file_with_a_correction(hmlc, tmp_path):
    classes = ["crane", "bird", "heron", "f-16", "airplane", "qqq"]
    write_data(tmp_path / "data.h5", classes, [[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]] * 10, [0] * 20)
    (tmp_path / "senses.yaml").write_text("f-16: fighter.n.02")
    result = hmlc("build-hierarchy", "data.h5", "--from", "wordnet", "--senses", "senses.yaml")
    assert parse_hierarchy(result.stdout).pairs() == [
        ("bird", "crane"),
        ("bird", "heron"),
        ("airplane", "f-16"),
    ]
    assert "kept as singletons: 'qqq'" in result.stderr


def test_stdin_serves_one_input(hmlc):
    assert "only one input can be stdin" in hmlc("build-hierarchy", "-", "--keep", "-", status=2).stderr
