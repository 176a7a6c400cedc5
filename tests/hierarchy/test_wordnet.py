import logging
import random
import zipfile

import nltk
import numpy as np
import pytest

from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.document import dump_hierarchy
from hmlc_cli.hierarchy.wordnet import database
from hmlc_cli.hierarchy.wordnet.build import build_from_wordnet
from hmlc_cli.hierarchy.wordnet.database import fetch_wordnet, find_wordnet, open_wordnet
from hmlc_cli.hierarchy.wordnet.lexicon import Lexicon
from hmlc_cli.hierarchy.wordnet.senses import find_companions
from hmlc_cli.reading.vocabularies.load import load_hierarchy
from tests.benchmarks.wordnet_accuracy import ancestor_pairs, f1
from tests.support import DATA, needs_data

# A whole database: each word with its pointers. A bolt is a kind of lock, and a lock is part of a bolt.
TINY = {"animal": [], "cat": [("@", "animal")], "bolt": [("@", "lock")], "lock": [("#p", "bolt")]}


def write_tiny_wordnet(folder):
    folder.mkdir(parents=True)
    offsets = {word: f"{80 * (position + 1):08d}" for position, word in enumerate(TINY)}
    lines = ["  1 WordNet 3.0 Copyright"]
    for word, pointers in TINY.items():
        links = "".join(f"{symbol} {offsets[target]} n 0000 " for symbol, target in pointers)
        lines.append(f"{offsets[word]} 05 n 01 {word} 0 {len(pointers):03d} {links}| a {word}")
    for part in ("noun", "verb", "adj", "adv"):
        for name in (f"index.{part}", f"{part}.exc", "cntlist.rev"):
            (folder / name).touch()
        (folder / f"data.{part}").write_text(
            "".join(f"{line:79}\n" for line in lines[: None if part == "noun" else 1])
        )
    (folder / "index.noun").write_text(
        "".join(f"{word} n 1 0 1 1 {offsets[word]}\n" for word in sorted(TINY))
    )
    (folder / "cntlist.rev").write_text("cat%1:05:00:: 1 3\n")
    return folder


def zip_up(folder, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in folder.iterdir():
            archive.write(file, f"wordnet/{file.name}")
    return target


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path / "nltk_data")])
    monkeypatch.setattr(database, "SYSTEM_FOLDERS", ())
    monkeypatch.delenv("WNHOME", raising=False)
    monkeypatch.delenv("WNSEARCHDIR", raising=False)
    monkeypatch.setattr(nltk, "download", lambda *_, **__: pytest.fail("tried to download"))


@pytest.mark.parametrize("layout", ["folder", "zip", "nltk folder", "nltk zip", "WNHOME"])
def test_wordnet_is_found_offline(bare_machine, tmp_path, monkeypatch, layout):
    given = None
    if layout == "nltk folder":
        write_tiny_wordnet(tmp_path / "nltk_data/corpora/wordnet")
    elif layout == "nltk zip":
        zip_up(write_tiny_wordnet(tmp_path / "a"), tmp_path / "nltk_data/corpora/wordnet.zip")
    elif layout == "WNHOME":
        monkeypatch.setenv("WNHOME", str(write_tiny_wordnet(tmp_path / "a/dict").parent))
    else:
        given = write_tiny_wordnet(tmp_path / "a")
        given = zip_up(given, tmp_path / "copy.zip") if layout == "zip" else given
    assert build_from_wordnet(["cats", "animal"], Lexicon(open_wordnet(given))).pairs() == [
        ("animal", "cats")
    ]


def test_a_loop_in_wordnet_gives_no_cycle(bare_machine, tmp_path):
    lexicon = Lexicon(open_wordnet(write_tiny_wordnet(tmp_path / "a")))
    assert build_from_wordnet(["bolt", "lock"], lexicon).pairs() == [("lock", "bolt")]


def test_a_missing_or_damaged_wordnet(bare_machine, tmp_path):
    with pytest.raises(HmlcError, match="hmlc fetch wordnet"):
        open_wordnet()
    with pytest.raises(HmlcError, match="no WordNet here"):
        open_wordnet(tmp_path)
    (write_tiny_wordnet(tmp_path / "a") / "index.verb").unlink()
    with pytest.raises(HmlcError, match="damaged or incomplete"):
        open_wordnet(tmp_path / "a")
    (write_tiny_wordnet(tmp_path / "b") / "data.noun").write_text("cut short")
    with pytest.raises(HmlcError, match="damaged or incomplete"):
        open_wordnet(tmp_path / "b")


def test_fetching_downloads_only_what_is_absent(bare_machine, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise ValueError("no network")

    monkeypatch.setattr(nltk, "download", refuse)
    with pytest.raises(HmlcError, match=r"no network.*wordnet-base"):
        fetch_wordnet()
    folder = tmp_path / "nltk_data/corpora/wordnet"
    monkeypatch.setattr(nltk, "download", lambda *_, **__: write_tiny_wordnet(folder))
    assert fetch_wordnet() == folder.resolve()
    monkeypatch.setattr(nltk, "download", refuse)
    assert fetch_wordnet() == folder.resolve()


@pytest.fixture(scope="module")
def lexicon():
    if find_wordnet() is None:
        pytest.skip("needs WordNet (the system package wordnet-base, or `hmlc fetch wordnet`)")
    return Lexicon(open_wordnet())


def senses_of(hierarchy):
    return {name: about.wordnet for name, about in hierarchy.info.items()}


@pytest.mark.parametrize(
    ("name", "sense"),
    [
        ("geese", "goose.n.01"),
        ("Polar_Bears", "ice_bear.n.01"),
        ("tennis-court", "tennis_court.n.01"),
        ("swimmingPool", "swimming_pool.n.01"),
        ("table-cloth", "tablecloth.n.01"),
        ("t shirt", "jersey.n.03"),
        ("Café", "cafe.n.01"),
        ("tench, Tinca tinca", "tench.n.01"),
        ("people", "person.n.01"),
        ("n02129604", "tiger.n.02"),
        ("tiger.n.02", "tiger.n.02"),
    ],
)
def test_spellings(lexicon, name, sense):
    assert senses_of(build_from_wordnet([name], lexicon)) == {name: sense}


def test_nearest_ancestors_by_both_relations(lexicon):
    hierarchy = build_from_wordnet(["animal", "deer", "elk", "antlers"], lexicon)
    assert hierarchy.pairs() == [("animal", "deer"), ("deer", "elk"), ("deer", "antlers")]
    assert [about.part_of for about in hierarchy.info.values()] == [(), (), (), ("deer",)]
    assert hierarchy.info["deer"].gloss == lexicon.sense("deer.n.01").definition()


def test_the_vocabulary_overrules_first_senses(lexicon):
    assert senses_of(build_from_wordnet(["tiger", "plants"], lexicon))["plants"] == "plant.n.01"
    pairs = build_from_wordnet(
        ["people", "animal", "tiger", "lion", "plants", "tree", "grass"], lexicon
    ).pairs()
    assert set(pairs) == {("animal", "tiger"), ("animal", "lion"), ("plants", "tree"), ("plants", "grass")}


def test_labels_that_come_together_decide_a_sense(lexicon):
    classes = ["crane", "bird", "heron", "machine", "bulldozer"]

    def parents_of_crane(rows):
        companions = find_companions(classes, np.array(rows * 20, dtype=np.int8))
        return [
            p for p, c in build_from_wordnet(classes, lexicon, companions=companions).pairs() if c == "crane"
        ]

    assert parents_of_crane([[1, 1, 1, 0, -1], [0, 0, 0, 1, 1]]) == ["bird"]
    assert parents_of_crane([[0, 1, 1, 0, 0], [1, -1, 0, 1, 1]]) != ["bird"]


def test_companions_by_hand():
    labels = np.array([[1, 1, 0], [1, 1, -1], [0, 0, 1], [-1, 0, 1], [-1, -1, -1]], dtype=np.int8)
    # a and b share 2 of the 4 labelled rows where chance gives 1, over 2 + 2 of smoothing.
    assert find_companions("abc", labels) == {"a": {"b": 0.25}, "b": {"a": 0.25}, "c": {}}


def test_given_senses_win_and_doubts_are_shown(lexicon, caplog):
    classes = ["tiger", "animal", "person", "f-16", "airplane"]
    caplog.set_level(logging.INFO, "hmlc_cli")
    build_from_wordnet(classes, lexicon)
    assert "tiger.n.01  a fierce" in caplog.text
    assert "tiger.n.02  large feline" in caplog.text
    assert "kept as singletons: 'f-16'" in caplog.text
    given = {"tiger": "tiger.n.01", "f-16": "fighter.n.02", "animal": None}
    hierarchy = build_from_wordnet(classes, lexicon, given)
    assert hierarchy.pairs() == [("person", "tiger"), ("airplane", "f-16")]
    assert senses_of(hierarchy)["animal"] == "none"
    for wrong in ("tiger.n.07", "tiger.n.00", "tiger", "n00000001", "n99999999"):
        with pytest.raises(HmlcError, match=r"choose from 'tiger.n.01', 'tiger.n.02'"):
            build_from_wordnet(classes, lexicon, {"tiger": wrong})


def test_shared_ancestors_are_the_nearest_and_not_vague(lexicon):
    classes = ["oak tree", "willow tree", "leopardess", "lioness", "bicycle"]
    assert not build_from_wordnet(classes, lexicon).pairs()
    hierarchy = build_from_wordnet(classes, lexicon, shared_by=2)
    assert hierarchy.names[5:] == ["big cat", "organism", "tree"]
    assert ("big cat", "lioness") in hierarchy.pairs()
    assert build_from_wordnet(classes, lexicon, shared_by=3).names[5:] == ["organism"]


def test_a_phrase_goes_under_its_head_only_when_asked(lexicon):
    classes = ["dog", "very small poodle", "dog with bone"]
    assert not build_from_wordnet(classes, lexicon).pairs()
    assert build_from_wordnet(classes, lexicon, use_heads=True).pairs() == [("dog", c) for c in classes[1:]]


def test_reduced_and_independent_of_class_order(lexicon):
    classes = load_hierarchy("iaprtc12").names
    hierarchy = build_from_wordnet(classes, lexicon, shared_by=3)
    shuffled = build_from_wordnet(random.Random(0).sample(classes, len(classes)), lexicon, shared_by=3)
    assert dump_hierarchy(shuffled.over(hierarchy.names)) == dump_hierarchy(hierarchy)
    for parents in hierarchy.parents:
        assert all(set(hierarchy.with_ancestors([parent])) & set(parents) == {parent} for parent in parents)


@pytest.mark.parametrize("name", ["corel5k", "espgame", "iaprtc12"])
def test_shipped_edges_follow_from_the_recorded_senses(lexicon, name):
    if lexicon.wordnet.get_version() != "3.0":
        pytest.skip("the shipped senses are those of WordNet 3.0")
    shipped = load_hierarchy(name)
    senses = {tag: None if sense == "none" else sense for tag, sense in senses_of(shipped).items()}
    assert build_from_wordnet(shipped.names, lexicon, senses).pairs() == shipped.pairs()


@needs_data("corel5k")
@needs_data("vocabularies")
@pytest.mark.parametrize(
    ("name", "edges", "least"),
    [("corel5k", "corel5k/edges.tsv", 0.65), ("espgame", "vocabularies/espgame_edges.tsv", 0.58)],
)
def test_agreement_with_the_ml_mg_authors(lexicon, name, edges, least):
    built = build_from_wordnet(load_hierarchy(name).names, lexicon)
    assert f1(ancestor_pairs(built), ancestor_pairs(load_hierarchy(DATA / edges))) >= least
