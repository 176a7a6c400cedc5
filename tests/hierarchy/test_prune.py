import pytest

from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import ClassInfo, Hierarchy
from hmlc_cli.hierarchy.prune import prune
from hmlc_cli.reading.vocabularies.load import load_hierarchy

CORINE = load_hierarchy("corine")


def test_keeps_classes_and_their_ancestors_in_the_labels_spelling():
    pruned = prune(CORINE, dict.fromkeys(["olive_grove", "124"]), "keep")
    assert set(pruned.pairs()) == {
        ("Agricultural areas", "Permanent crops"),
        ("Permanent crops", "olive_grove"),
        ("Artificial surfaces", "Industrial, commercial and transport units"),
        ("Industrial, commercial and transport units", "124"),
    }
    assert pruned.info["olive_grove"] == ClassInfo(code="2.2.3", aliases=("223", "Olive groves"))
    assert "Olive groves" not in CORINE.info["Olive groves"].aliases


def test_a_mapped_label_becomes_a_leaf_unless_it_is_that_class():
    pruned = prune(CORINE, {"bog": "4", "swamp": "Wetlands", "forests": "3.1"}, "keep")
    assert set(pruned.pairs()) == {
        ("Wetlands", "bog"),
        ("Wetlands", "swamp"),
        ("Forest and semi natural areas", "forests"),
    }


def test_two_labels_for_one_class_both_go_under_it():
    pruned = prune(CORINE, dict.fromkeys(["4", "wetland"]), "keep")
    assert pruned.pairs() == [("Wetlands", "4"), ("Wetlands", "wetland")]


def test_a_label_may_share_its_name_with_an_ancestor():
    pruned = prune(CORINE, {"Wetlands": "4.1"}, "keep")
    assert pruned.pairs() == [("Wetlands (taxonomy)", "Inland wetlands"), ("Inland wetlands", "Wetlands")]


def test_a_lacking_label_is_a_singleton_with_the_nearest_name(caplog):
    pruned = prune(CORINE, dict.fromkeys(["Wetlands", "Vinyards"]), "keep")
    assert (pruned.names, pruned.pairs()) == (["Wetlands", "Vinyards"], [])
    assert "'Vineyards' for 'Vinyards'" in caplog.text


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"x": "Airprots"}, "nearest names: 'Airports'"),
        ({"qqq": None}, "lacks: 'qqq'; add a second"),
        ({}, "lists no labels"),
    ],
)
def test_errors(labels, message):
    with pytest.raises(HmlcError, match=message):
        prune(CORINE, labels, "keep")


def test_an_ambiguous_label_is_not_guessed():
    with pytest.raises(HmlcError, match="any of 'Bass', 'BASS'"):
        prune(Hierarchy(["Bass", "BASS"]), {"bass": None}, "keep")
