import numpy as np
import pytest

from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import ClassInfo, Hierarchy, Retired
from hmlc_cli.hierarchy.fitting import fit_vocabulary
from hmlc_cli.hierarchy.matching import follow, match_classes
from hmlc_cli.matrices import ScoreMatrix

INFO = {
    "bare soil": ClassInfo(code="http://x.org/1", aliases=("dirt", "Boden"), former=("http://x.org/7",)),
    "X:2": ClassInfo(title="other"),
    "X:3": ClassInfo(title="other", aliases=("Co",)),
}
KNOWN = Hierarchy(["bare soil", "X:2", "X:3", "CO", "1", "A"], info=INFO, retired={"X:9": Retired("weed")})


def coded(**codes):
    return Hierarchy(list(codes), info={name: ClassInfo(code=code) for name, code in codes.items()})


@pytest.mark.parametrize(
    "spelling", ["Bare_Soil", "bare-soil", "<http://x.org/1>", "__label__boden", "http://x.org/7"]
)
def test_every_spelling_finds_the_class(spelling):
    assert match_classes([spelling], KNOWN).names == ["bare soil"]


def test_signs_and_cases_that_a_file_tells_apart_are_other_classes():
    assert match_classes(["-1", "A-", "CO", "co"], KNOWN).positions.tolist() == [-1, -1, 3, -1]


def test_a_spelling_that_fits_two_classes_is_refused_until_it_is_ruled_on():
    with pytest.raises(HmlcError, match="'other' may be any of 'X:2', 'X:3'"):
        match_classes(["other"], KNOWN)
    assert match_classes(["other"], KNOWN, renames={"other": "X:3"}).names == ["X:3"]
    assert match_classes(["other"], KNOWN, renames={"other": "other"}).extra == ["other"]


def test_keys_outrank_names_unless_they_are_row_numbers_that_moved():
    assert match_classes(coded(a="k1", b="k2"), coded(a="k2", c="k1")).names == ["c", "a"]
    assert match_classes(coded(a="k1", b="k2"), coded(a="k2")).positions.tolist() == [-1, 0]
    assert match_classes(coded(a="1", b="2"), coded(a="2", b="1")).names == ["a", "b"]
    assert match_classes(coded(a="1", b="2"), coded(a="1", c="2")).names == ["a", "c"]
    assert match_classes(coded(a="1", b="2"), coded(c="1", d="2")).extra == ["a", "b"]
    old = coded(a="1", b="2", unplaced=None)
    assert follow(old, coded(b="1", a="2", unplaced=None)).tolist() == [1, 0, 2]


def test_either_side_may_hold_the_vocabulary():
    assert match_classes(KNOWN, ["dirt", "http://x.org/8"]).columns.tolist() == [0, -1]


def test_a_class_of_the_vocabulary_is_not_taken_for_a_lookalike_that_the_file_has():
    whole = Hierarchy(["Turkey", "turkey"])
    assert match_classes(["Turkey"], whole.over(["turkey"]), vocabulary=whole).extra == ["Turkey"]


@pytest.mark.parametrize("sparse", [False, True])
def test_the_highest_score_wins_where_classes_meet(sparse):
    match = match_classes(["dirt", "weed", "http://x.org/7", "X:2"], KNOWN.over(["X:2", "bare soil", "A"]))
    scores = ScoreMatrix.of(np.array([[0.2, 0.9, 0.4, 0.1], [0.3, 0.9, -np.inf, 0.5]])).held_as(sparse)
    assert match.take(scores).dense().tolist() == [[0.1, 0.4, -np.inf], [0.5, 0.3, -np.inf]]
    assert match.retired == {1: "X:9"}


def test_one_message_says_what_each_side_lacks():
    with pytest.raises(HmlcError) as caught:
        match_classes(["cats", "owl"], ["cat", "owl"], "p.csv", "d.h5").require()
    assert str(caught.value) == (
        "p.csv lacks 1 class of d.h5: 'cat', and has 1 class that d.h5 lacks: 'cats' "
        "(nearest names: 'cat' for 'cats'); spell them alike"
    )


def test_a_fitted_vocabulary_takes_the_labels_spelling_and_keeps_its_keys():
    fitted = fit_vocabulary(["x:2", "dirt", "moon"], KNOWN).hierarchy()
    assert (fitted.names, fitted.keys) == (["x:2", "dirt", "moon"], ["X:2", "http://x.org/1", "moon"])
    assert fit_vocabulary(["http://x.org/7"], KNOWN).names == ["bare soil"]
    assert fit_vocabulary(["http://x.org/1"], KNOWN).hierarchy().titles == ["bare soil"]


def test_a_likely_misspelling_is_refused_until_it_is_ruled_on():
    tree = Hierarchy.from_pairs([("built", "storage tanks"), ("built", "class 1"), ("03", "03F15")])
    for name in ("tanks", "03.F15"):
        with pytest.raises(HmlcError, match=f"--rename '?{name}="):
            fit_vocabulary([name], tree)
    assert fit_vocabulary(["tanks"], tree, {"tanks": "storage tanks"}).names == ["storage tanks"]
    assert fit_vocabulary(["tanks"], tree, {"storage tanks": "tanks"}).hierarchy().pairs() == [
        ("built", "tanks")
    ]
    assert fit_vocabulary(["tanks", "class 2", "03B15"], tree, {"tanks": "tanks"}).hierarchy().pairs() == []
    with pytest.raises(HmlcError, match="neither the labels nor the hierarchy has 'tank'"):
        fit_vocabulary(["tanks"], tree, {"tank": "storage tanks"})
