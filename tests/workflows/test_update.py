"""A collection that changes: by hand-worked cases, and by random histories against a model in plain sets."""

import csv
import random
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import hmlc_cli
from hmlc_cli.data.amendments import Amendments
from hmlc_cli.data.attach import kept_retired
from hmlc_cli.data.codes import HIDDEN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.provenance import Provenance
from hmlc_cli.workflows.updating.update import update

OLD = """\
[Term]\nid: X:1\nname: animal
[Term]\nid: X:2\nname: hound\nis_a: X:1
[Term]\nid: X:3\nname: puss\nis_a: X:1
[Term]\nid: X:4\nname: cat\nis_a: X:1
[Term]\nid: X:5\nname: plant
[Term]\nid: X:6\nname: coral\nis_a: X:5
[Term]\nid: X:7\nname: weed\nis_a: X:5
[Term]\nid: X:8\nname: rose\nis_a: X:5
"""
NEW = """\
[Term]\nid: X:1\nname: animal
[Term]\nid: X:2\nname: dog\nis_a: X:1
[Term]\nid: X:4\nname: cat\nalt_id: X:3\nis_a: X:1
[Term]\nid: X:5\nname: plant
[Term]\nid: X:6\nname: coral\nis_a: X:1
[Term]\nid: X:7\nis_obsolete: true\nconsider: X:8
[Term]\nid: X:8\nname: rose\nis_a: X:5
[Term]\nid: X:9\nname: fern\nis_a: X:5
"""
SPARSE = pytest.mark.parametrize("flags", [[], ["--sparse"]])


def labels_of(path, matrix="labels"):
    """Each row's positive classes, then its unknown ones with a question mark."""
    with DataFile.open(path) as data:
        values = data.label_matrix(matrix).dense()
        marks = {1: "", -1: "?"}
        return {
            row: {name + marks[value] for name, value in zip(data.classes, line, strict=True) if value}
            for row, line in zip(data.ids, values, strict=True)
        }


def changes(path="changes.tsv"):
    with open(path, newline="") as stream:
        return {
            (line["change"], line["id"], line["class"]): line["detail"]
            for line in csv.DictReader(stream, delimiter="\t")
        }


@pytest.fixture
def load(hmlc):
    def write_and_import(name, text, *flags):
        Path(f"{name}.csv").write_text(text)
        hmlc("import", f"{name}.csv", *flags, "-o", f"{name}.h5")

    Path("old.obo").write_text(OLD)
    Path("new.obo").write_text(NEW)
    return write_and_import


@SPARSE
def test_a_release_renames_merges_moves_and_retires(hmlc, load, flags):
    load(
        "a", "id,labels\na,hound\nb,puss\nc,cat\nd,coral\ne,weed\nf,rose\n", "--hierarchy", "old.obo", *flags
    )
    hmlc("update", "a.h5", "--hierarchy", "new.obo", "--changes", "changes.tsv", "-o", "a.h5")
    animals = {row: {name, "X:1"} for row, name in zip("abcd", ["dog", "cat", "cat", "coral"], strict=True)}
    assert labels_of("a.h5") == animals | {"e": {"rose?", "X:5?"}, "f": {"rose", "X:5"}}
    assert changes() == {
        ("renamed", "", "hound"): "to dog",
        ("merged", "", "puss"): "into cat",
        ("moved", "", "coral"): "under X:1 (animal)",
        ("retired", "", "weed"): "consider rose",
        ("new class", "", "X:9"): "",
        ("label moved", "b", "puss"): "to cat",
        ("label not carried", "e", "X:7"): "consider rose",
        ("no longer implied", "d", "X:5"): "",
        ("no longer implied", "e", "X:5"): "",
        ("now implied", "d", "X:1"): "",
    }

    # Later records may use the new class, the old spellings and the retired class.
    load("b", "id,labels\ng,fern\nh,hound;X:3\ni,X:7\n")
    hmlc("update", "a.h5", "--add", "b.h5", "-o", "a.h5")
    found = labels_of("a.h5")
    assert (found["a"], found["f"]) == ({"dog", "X:1", "X:9?", "X:5?"}, {"rose", "X:5", "X:9?"})
    assert (found["g"], found["h"]) == ({"X:9", "X:5"}, {"dog", "cat", "X:1"})
    with DataFile.open("a.h5") as data:
        assert kept_retired(data) == [("e", "X:7"), ("i", "X:7")] and data.holds_sparse == bool(flags)

    Path("newer.obo").write_text(NEW.replace("consider: X:8", "replaced_by: X:9"))
    hmlc("update", "a.h5", "--hierarchy", "newer.obo", "-o", "a.h5")
    assert {"X:9", "X:5"} <= labels_of("a.h5")["e"] & labels_of("a.h5", "truth")["i"]


def test_records_may_still_use_the_titles_of_an_earlier_release(load):
    load("a", "id,labels\na,X:2\nb,X:3\nc,X:8\n", "--hierarchy", "old.obo")
    load("b", "id,labels\nd,hound\ne,puss\n")
    update("a.h5", hierarchy="new.obo").save("c.h5")
    update("c.h5", "b.h5", "new.obo").save("d.h5")
    assert [labels_of("d.h5")[row] for row in "de"] == [{"X:2", "X:1"}, {"X:4", "X:1"}]


def test_a_vocabulary_without_identifiers_is_followed_by_rename(hmlc, load):
    Path("old.csv").write_text("parent,child\npet,hound\npet,cat\npet,newt\npet,fish\n")
    Path("new.csv").write_text("parent,child\npet,dog\npet,cat\npet,fish\n")
    load("a", "id,labels\na,hound\nb,cat\nc,newt\nd,fish\n", "--hierarchy", "old.csv")
    hmlc(
        "update",
        "a.h5",
        "--hierarchy",
        "new.csv",
        "--rename",
        "hound=dog",
        "--changes",
        "changes.tsv",
        "-o",
        "b.h5",
    )
    assert labels_of("b.h5")["a"] == {"dog", "pet"}
    assert changes()["label not carried", "c", "newt"] == "consider pet"
    assert (
        "lacks most classes"
        in hmlc("update", "a.h5", "--hierarchy", "new.obo", "-o", "b.h5", status=1).stderr
    )


@SPARSE
def test_new_labels_fill_and_add_but_overturn_no_answer(hmlc, load, flags):
    load("a", "id,cat,dog\na,1,0\nb,,0\nc,0,1\nd,1,0\n", *flags)
    Path("answers.csv").write_text("id,class,label\nc,cat,no\n")
    hmlc("amend", "a.h5", "--answers", "answers.csv", "-o", "a.h5")
    load("b", "id,Dog,cat,owl\na,1,,0\nb,0,0,1\nc,1,1,0\nd,0,0,\ne,0,,1\n")
    hmlc("update", "a.h5", "--add", "b.h5", "--changes", "changes.tsv", "-o", "c.h5")
    assert labels_of("c.h5") == {
        "a": {"cat", "dog"},
        "b": {"owl"},
        "c": {"dog"},
        "d": {"cat", "owl?"},
        "e": {"cat?", "owl"},
    }
    assert labels_of("c.h5", "truth")["c"] == {"dog"}
    assert changes().keys() == {
        ("new row", "e", ""),
        ("new class", "", "owl"),
        ("label added", "a", "dog"),
        ("label added", "b", "owl"),
        ("conflict", "c", "cat"),
        ("conflict", "d", "cat"),
    }


def test_a_parent_that_gains_labels_of_its_own_keeps_its_rows(hmlc, load):
    load("a", "id,labels\na,X:2\nb,X:8\n", "--hierarchy", "old.obo")
    load("b", "id,labels\nc,X:1\nd,X:8\n", "--descendants", "negative", "--hierarchy", "old.obo")
    for first, second in ("ab", "ba"):
        hmlc("update", f"{first}.h5", "--add", f"{second}.h5", "-o", "c.h5")
        assert labels_of("c.h5") == {
            "a": {"X:2", "X:1"},
            "b": {"X:8", "X:5"},
            "c": {"X:1"},
            "d": {"X:8", "X:5"},
        }


@SPARSE
def test_a_row_labelled_only_animal_denies_no_kind_of_animal_by_any_route(hmlc, load, flags):
    old, new = "id,labels\na,X:2\nb,X:3\nc,X:8\n", "d,X:1\n"
    load("whole", old + new, "--hierarchy", "old.obo", *flags)
    load("flat", old + new, *flags)
    load("old", old, "--hierarchy", "old.obo", *flags)
    load("new", "id,labels\n" + new, *flags)
    hmlc("mask", "flat.h5", "--missing", 0, "--hierarchy", "old.obo", "-o", "late.h5")
    update("old.h5", "new.h5").save("added.h5")
    update("whole.h5", "new.h5").save("again.h5")
    for route in ("whole", "late", "added", "again"):
        for matrix in ("labels", "truth"):
            assert labels_of(f"{route}.h5", matrix)["d"] == {"X:1", "X:2?", "X:3?"}, route

    load("tags", old + new, "--hierarchy", "old.obo", "--descendants", "negative", *flags)
    load("new", "id,labels\ne,X:1\n", *flags)
    update("tags.h5", "new.h5").save("added.h5")
    assert labels_of("added.h5")["e"] == {"X:1"}


def test_inputs_are_appended_in_the_files_own_columns(hmlc, load):
    load(
        "a",
        "id,title,size,soil,labels\na,One,1.5,clay,x\nb,Two,2.5,loam,y\n",
        "--text",
        "title",
        "--feature-columns",
        "size,soil",
    )
    load(
        "b",
        "id,soil,size,title,labels\nc,sand,3.5,Three,x\nb,loam,2.5,Other,y\n",
        "--text",
        "title",
        "--feature-columns",
        "size,soil",
    )
    data = update("a.h5", add="b.h5", changes="changes.tsv")
    assert (data.ids, data.text()) == (["a", "b", "c"], ["One", "Two", "Three"])
    assert data.read_strings("feature_names") == ["size", "soil=clay", "soil=loam", "soil=sand"]
    assert data.features().tolist() == [[1.5, 1, 0, 0], [2.5, 0, 1, 0], [3.5, 0, 0, 1]]
    assert "other inputs" in changes()["conflict", "b", ""]
    load("c", "id,labels\nz,x\n")
    assert "but no /text" in hmlc("update", "a.h5", "--add", "c.h5", "-o", "d.h5", status=1).stderr


def test_rows_that_are_only_numbered_are_not_taken_for_the_old_ones(hmlc, load):
    load("a", "title,labels\nOne,x\nTwo,y\n", "--text", "title")
    load("b", "title,labels\nThree,x\nFour,y\n", "--text", "title")
    assert "--id-column" in hmlc("update", "a.h5", "--add", "b.h5", "-o", "c.h5", status=1).stderr


def test_ids_that_differ_in_case_are_one_row_only_if_their_inputs_agree(load):
    load("a", "id,title,labels\nab,One,x\ncd,Two,y\n", "--text", "title")
    load("b", "id,title,labels\nAB,One,y\nCD,Three,y\n", "--text", "title")
    assert update("a.h5", "b.h5", changes="changes.tsv").ids == ["ab", "cd", "CD"]
    assert changes()["new row", "CD", ""] == "resembles cd"


def test_a_network_keeps_its_ties_and_new_rows_have_none(hmlc, load):
    load("a", "id,labels\na,x\nb,y\n")
    load("b", "id,labels\nc,x\n")
    Path("ties.tsv").write_text("a\tb\t1\n")
    hmlc("knn-graph", "a.h5", "--edges", "ties.tsv", "-o", "a.h5")
    graph = update("a.h5", "b.h5").read_sparse("graph/instances").toarray()
    assert (graph > 0).tolist() == [[False, True, False], [True, False, False], [False] * 3]


@pytest.mark.parametrize("flags", [[], ["--pack"]])
def test_new_images_wait_for_their_embeddings(hmlc, flags):
    from hmlc_cli.images.rows import image_source

    for shade, path in enumerate(["a/x/1.png", "a/y/2.png", "b/x/3.png"]):
        Path(path).parent.mkdir(parents=True)
        Image.new("RGB", (8, 8), (shade, 0, 0)).save(path)
    hmlc("import", "--images", "a", *flags, "-o", "a.h5")
    hmlc("import", "--images", "b", "-o", "b.h5")
    data = DataFile.open("a.h5")
    data.set_features(np.eye(2), attrs={"backbone": "some"})
    update(data, add=["b.h5"]).save("c.h5")
    with DataFile.open("c.h5") as data:
        np.testing.assert_array_equal(data.features(), [[1, 0], [0, 1], [np.nan, np.nan]])
        assert data.attrs("features")["backbone"] == "some"
        assert [image_source(data).image(row).getpixel((0, 0))[0] for row in range(3)] == [0, 1, 2]


def test_another_picture_under_an_old_name_is_not_the_old_row(hmlc):
    for folder, shade in (("a", 0), ("b", 9), ("c", 0)):
        Path(folder).mkdir()
        Image.new("L", (8, 8), shade).save(f"{folder}/IMG_1.png")
        hmlc("import", "--images", folder, "-o", f"{folder}.h5")
    assert "same ids" in hmlc("update", "a.h5", "--add", "b.h5", "-o", "d.h5", status=1).stderr
    assert update("a.h5", "c.h5").n_rows == 1


def test_packed_pictures_from_one_folder_go_by_their_bytes(hmlc):
    Path("card").mkdir()
    for month, shade in (("a", 0), ("b", 9)):
        Image.new("L", (8, 8), shade).save("card/IMG_1.png")
        hmlc("import", "--images", "card", "--pack", "-o", f"{month}.h5")
    assert "same ids" in hmlc("update", "a.h5", "--add", "b.h5", "-o", "c.h5", status=1).stderr


def test_an_added_files_hierarchy_places_the_classes_of_a_file_that_has_none(load):
    load("a", "id,labels\na,X:2\nb,X:8\n")
    load("b", "id,labels\nc,X:2\n", "--hierarchy", "old.obo")
    update("a.h5", "b.h5").save("c.h5")
    assert labels_of("c.h5") == {"a": {"X:2", "X:1"}, "b": {"X:8", "X:5"}, "c": {"X:2", "X:1"}}


def test_a_rename_of_no_class_is_refused(hmlc, load):
    load("a", "id,labels\na,X:2\nb,X:7\n", "--hierarchy", "old.obo")
    done = hmlc("update", "a.h5", "--hierarchy", "new.obo", "--rename", "X:77=X:9", "-o", "b.h5", status=1)
    assert "'X:77'" in done.stderr


class Vocabulary:
    """A random tree of terms that changes from release to release."""

    def __init__(self, chance):
        self.chance, self.parents, self.heirs, self.count = chance, {}, {}, 0
        for _ in range(10):
            self.grow()

    def grow(self):
        self.count += 1
        self.parents[f"T:{self.count:02}"] = self.chance.choice([None, *self.parents])

    def change(self):
        self.grow()
        term, gone = self.chance.sample(list(self.parents), 2)
        self.parents[term] = self.chance.choice([None, *(other for other in self.parents if other < term)])
        above = self.parents.pop(gone)
        self.parents = {term: above if parent == gone else parent for term, parent in self.parents.items()}
        self.heirs[gone] = self.chance.choice([None, self.chance.choice(list(self.parents))])

    def now(self, term):
        while term in self.heirs:
            term = self.heirs[term]
        return term

    def write(self):
        stanzas = [
            f"id: {term}" + f"\nis_a: {parent}" * bool(parent) for term, parent in self.parents.items()
        ]
        stanzas += [
            f"id: {t}\nis_obsolete: true" + f"\nreplaced_by: {h}" * bool(h) for t, h in self.heirs.items()
        ]
        Path("v.obo").write_text("".join(f"[Term]\n{stanza}\n" for stanza in stanzas))


def state(data):
    matrices = [data.label_matrix(), data.label_matrix("truth"), data.origin_matrix() == HIDDEN]
    return (
        data.ids,
        data.classes,
        data.split().tolist(),
        [m.dense().tolist() for m in matrices],
        len(Amendments.of(data)),
    )


@pytest.mark.parametrize("seed", range(4))
def test_any_history_keeps_answers_and_held_out_labels(hmlc, seed):
    chance = random.Random(seed)
    vocabulary, answers = Vocabulary(chance), {}

    def records(rows):
        lines = [f"r{row},{';'.join(chance.sample(list(vocabulary.parents), 2))}\n" for row in rows]
        Path("records.csv").write_text("id,labels\n" + "".join(lines))
        data = hmlc_cli.read(
            "records.csv", hierarchy="v.obo", descendants="negative", sparse=chance.random() < 0.5
        )
        hmlc_cli.split_rows(data, test=0.3, seed=chance.randrange(99))
        if chance.random() < 0.5:
            hmlc_cli.mask_labels(data, 0.3, seed=seed)
        return data

    vocabulary.write()
    data = records(range(12))
    for _ in range(6):
        step = chance.choice(["add", "release", "answer"])
        if step == "answer":
            row = chance.choice(
                [row for row in np.array(data.ids)[data.split() == 0] if row not in answers] or [None]
            )
            answers[row] = (chance.choice(data.classes), chance.randrange(2))
            Path("answers.csv").write_text("id,class,label\n{},{},{}\n".format(row, *answers[row]))
            data.save("d.h5")
            hmlc("amend", "d.h5", "--answers", "answers.csv", "-o", "d.h5")
            data = DataFile.open("d.h5")
            continue
        if step == "release":
            vocabulary.change()
            vocabulary.write()
        news = {"hierarchy": "v.obo"} if step == "release" else {"add": records(chance.sample(range(20), 8))}
        ids, classes, split, (labels, truth, hidden), _ = state(data)
        fitted = Provenance.of_labels(data, data.visible_labels())
        data = DataFile.from_bytes(update(data, changes="changes.tsv", **news).to_bytes(), "d")
        once, listed = state(data), {(row, name) for _, row, name in changes()}
        assert state(update(data, **news)) == once
        assert set(data.classes) <= vocabulary.parents.keys()
        assert data.ids[: len(ids)] == ids and once[2][: len(ids)] == split
        assert (data.labels()[data.split() == 2] == -1).all()
        assert not fitted.rows(data.ids)[data.split() == 2].any()

        hierarchy = data.hierarchy()
        closed = [hierarchy.propagate_max(np.array(matrix) == 1) for matrix in once[3][:2]]
        for row, column in np.ndindex(len(ids), len(classes)):
            now = hierarchy.index.get(vocabulary.now(classes[column]))
            for before, after in zip((labels, truth), closed, strict=True):
                if before[row][column] == 1 and (now is None or not after[row, now]):
                    assert {(ids[row], classes[column]), (ids[row], vocabulary.now(classes[column]))} & listed
            if step == "add":  # a label that was fitted is not hidden, and one that was hidden is not shown
                assert labels[row][column] == -1 or not once[3][2][row][now]
                assert not hidden[row][column] or once[3][0][row][now] == -1
        for row, (name, label) in answers.items():
            if name := vocabulary.now(name):
                at = data.ids.index(row), hierarchy.index[name]
                assert closed[0][at] == label and data.labels()[at] != -1
