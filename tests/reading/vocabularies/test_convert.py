import pytest

from hmlc_cli.errors import HmlcError
from hmlc_cli.limits import HIERARCHY_DEPTH
from hmlc_cli.reading.vocabularies.load import load_hierarchy, open_hierarchy, read_hierarchy
from tests.support import DATA, needs_data


@pytest.fixture
def convert(tmp_path):
    def write_and_convert(text, form, **options):
        (tmp_path / "in.txt").write_text(text)
        return read_hierarchy(open_hierarchy(tmp_path / "in.txt"), form, **options)

    return write_and_convert


def edges(hierarchy):
    return {f"{parent} > {child}" for parent, child in hierarchy.pairs()}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("animal/cat\nanimal/dog/shiba inu\n", {}),
        ("path\n/animal/\n/animal/cat/\n\n# dogs\n/animal/dog/shiba inu/\n", {}),
        ("animal > cat\nanimal > dog > shiba inu\n", {}),
        ("animal.cat\nanimal.dog.shiba inu\n", {"separator": "."}),
        ("animal,cat\nanimal,dog,shiba inu\n", {}),
        ("animal, cat,\nanimal, dog, shiba inu\n", {}),
        ("animal\nanimal\tcat\tNA\nanimal\tdog\tshiba inu\n", {}),
        ("id,family,genus,species\n1,animal,cat,\n2,animal,dog,shiba inu\n", {}),
        ("Level 3;count;Level 1;Level 2\n;4;animal;cat\nshiba inu;5;animal;dog\n", {}),
        ("Reich,Art,Rasse\nanimal,cat,\nanimal,dog,shiba inu\n", {"header": True}),
        ("c,b,a\n,cat,animal\nshiba inu,dog,animal\n", {"columns": ["a", "b", "c"]}),
        ("id,path\n1,animal/cat\n2,animal/dog/shiba inu\n", {}),
        ("1\tanimal/cat\n2\tanimal/dog/shiba inu\n", {"columns": ["2"]}),
    ],
)
def test_paths_however_they_are_laid_out(convert, text, options):
    assert edges(convert(text, "paths", **options)) == {"animal > cat", "animal > dog", "dog > shiba inu"}


def test_names_in_paths_may_hold_commas_and_in_columns_slashes(convert):
    assert edges(convert("a/b, c\na/d, e\n", "paths")) == {"a > b, c", "a > d, e"}
    assert edges(convert("a,and/or\na,b\na,c\n", "paths")) == {"a > and/or", "a > b", "a > c"}


def test_one_name_under_two_parents_is_two_classes_unless_merged(convert):
    text = "cat/other\ndog/other\ndog/pug\n"
    assert edges(convert(text, "paths")) == {"cat > cat/other", "dog > dog/other", "dog > pug"}
    assert edges(convert(text, "paths", naming="merge")) == {"cat > other", "dog > other", "dog > pug"}
    assert "dog > dog/pug" in edges(convert(text, "paths", naming="full"))
    assert convert(text, "paths").info["pug"].aliases == ("dog/pug",)


def test_a_leaf_keeps_a_name_that_its_ancestor_shares(convert):
    assert edges(convert("w/inland/w\n", "paths")) == {"w (level 1) > inland", "inland > w"}


def test_numbered_paths_keep_their_whole_names(convert):
    assert edges(convert("01/01\n01/25\n", "paths")) == {"01 > 01/01", "01 > 01/25"}


def test_a_path_may_be_as_long_as_the_limit(convert):
    steps = [f"c{i}" for i in range(HIERARCHY_DEPTH + 1)]
    assert convert("/".join(steps[1:]), "paths").levels.max() == HIERARCHY_DEPTH
    with pytest.raises(HmlcError, match=f"the limit is {HIERARCHY_DEPTH}"):
        convert("/".join(steps), "paths")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("111\n112\n", {"1 > 11", "11 > 111", "11 > 112"}),
        ("1.1\n1.10\n1.1.2\n", {"1 > 1.1", "1 > 1.10", "1.1 > 1.1.2"}),
        ("01.01.03\n02\n", {"01 > 01.01", "01.01 > 01.01.03"}),
        ("01/01/03\n", {"01 > 01/01", "01/01 > 01/01/03"}),
        ("01\n0101\n010121\n020130\n", {"01 > 0101", "0101 > 010121", "02 > 0201", "0201 > 020130"}),
        ("H35.31\nH35.0\n", {"H35 > H35.3", "H35.3 > H35.31", "H35 > H35.0"}),
        ("H3531\n", {"H35 > H353", "H353 > H3531"}),
        ("H00-H59\nH30-H36\nH35\nH40\n", {"H00-H59 > H30-H36", "H30-H36 > H35", "H00-H59 > H40"}),
        ("493.90\nV13.0\n", {"493 > 493.9", "493.9 > 493.90", "V13 > V13.0"}),
        ("A\nA10\nA10B\nA10BA02\n", {"A > A10", "A10 > A10B", "A10B > A10BA02"}),
        ("1. Built up\n1.1. Mine, dump sites\n", {"Built up > Mine, dump sites"}),
        ("code name\n1 Built up\n11 Urban\n", {"Built up > Urban"}),
        ("name,code\nBuilt up,1.0\nUrban,11.0\n", {"Built up > Urban"}),
        ("Built up\t1\nUrban\t11\n", {"Built up > Urban"}),
        ("H35,Other\nH35.3,Macula\n", {"Other > Macula"}),
        ("23;Pastures\n231;Pastures\n2;Farms\n", {"Farms > Pastures (23)", "Pastures (23) > Pastures"}),
    ],
)
def test_codes(convert, text, expected):
    assert edges(convert(text, "codes")) == expected


@pytest.mark.parametrize(
    ("text", "form", "options", "message"),
    [
        ("a/b\na//c\n", "paths", {}, "line 2: a level of this path is empty"),
        ("a,b,c\n,,d\n", "paths", {}, "line 2: a level of this path is empty"),
        ("1\ta/b\n2\ta/c\n", "paths", {}, "--columns"),
        ("a/b\nb/a\n", "paths", {"naming": "merge"}, "merged.*cycle"),
        ("x,y\na,b\n", "paths", {"columns": ["x", "z"]}, "does not fit the first row"),
        ("1.1,first\n1.1,tenth\n", "codes", {}, "line 2: the code '1.1' is already 'first'"),
        ("cat\ndog\n", "codes", {}, "line 1: 'cat' is not a code"),
        ("code,name\n", "codes", {}, "a header but no rows"),
        ("path\n", "paths", {}, "a header but no rows"),
        ("a.b\na.c\n", "paths", {}, "no path has a second level"),
    ],
)
def test_errors(convert, text, form, options, message):
    with pytest.raises(HmlcError, match=f"in.txt.*{message}"):
        convert(text, form, **options)


def test_edges_from_chosen_columns(convert):
    assert edges(convert("breed,n,species\npug,3,dog\n", "edges", columns=["species", "breed"])) == {
        "dog > pug"
    }
    assert edges(convert("pug,dog\n", "edges", columns=["2", "1"])) == {"dog > pug"}


@needs_data("vocabularies")
@pytest.mark.parametrize(
    ("file", "form", "shipped"),
    [("corine.tsv", "codes", "corine"), ("bigearthnet43.tsv", "paths", "bigearthnet")],
)
def test_published_nomenclatures(file, form, shipped):
    def leaf_parents(hierarchy):
        pairs = [pair for pair in hierarchy.pairs() if hierarchy.is_leaf[hierarchy.index[pair[1]]]]
        return {child: parent for parent, child in pairs if child != "Pastures"}

    built, expected = (
        read_hierarchy(open_hierarchy(DATA / "vocabularies" / file), form),
        load_hierarchy(shipped),
    )
    assert sorted(built.levels) == sorted(expected.levels)
    assert leaf_parents(built) == leaf_parents(expected)


def test_codes_that_a_spreadsheet_may_have_made_decimal_are_doubted(hmlc, tmp_path):
    (tmp_path / "c.csv").write_text("code,name\n1.0,land\n1.1,field\n2.0,water\n")
    assert "save the codes as text" in hmlc("build-hierarchy", "c.csv", "--from", "codes", status=1).stderr
    assert "land" in hmlc("build-hierarchy", "c.csv", "--from", "codes", "--as-written").stdout
