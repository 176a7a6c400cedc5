import re

import pytest
from rdflib import Graph

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import Retired
from hmlc_cli.reading.vocabularies.load import load_hierarchy
from tests.support import DATA, needs_data

TURTLE = """\
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
@prefix : <http://example.org/> .
:1 a skos:Concept; skos:prefLabel "animal"@en, "Tier"@de; skos:narrower :3 .
:2 a skos:Concept; skos:prefLabel "cat"@en-GB, "Katze"@de; skos:altLabel "puss"@en; skos:broader :1 .
:3 a skos:Concept; skos:prefLabel "owl"@en, "Käuzchen"@de; skos:notation "1.2"; skos:related :2 .
:4 a skos:Concept; skos:prefLabel "other"@en; skos:broader :2 .
:5 a skos:Concept; skos:prefLabel "other"@en; skos:broader :3 .
:6 a skos:Concept; <http://www.w3.org/2002/07/owl#deprecated> true;
  <http://purl.org/dc/terms/isReplacedBy> :3 .
"""
PAIRS = {
    ("animal", "cat"),
    ("animal", "owl"),
    ("cat", "other (http://example.org/4)"),
    ("owl", "other (http://example.org/5)"),
}


@pytest.mark.parametrize("syntax", ["turtle", "nt", "xml", "pretty-xml"])
def test_every_syntax_gives_the_same_hierarchy_without_a_suffix(tmp_path, syntax):
    Graph().parse(data=TURTLE).serialize(tmp_path / "vocabulary", syntax, encoding="utf-8")
    hierarchy = load_hierarchy(tmp_path / "vocabulary")
    assert set(hierarchy.pairs()) == PAIRS and len(hierarchy) == 5
    assert hierarchy.info["owl"].aliases == ("1.2", "Käuzchen")
    assert hierarchy.info["owl"].former == ("http://example.org/6",)


def test_a_transitive_link_is_an_edge_unless_others_imply_it(tmp_path):
    more = ":7 skos:prefLabel 'tabby'@en; skos:broaderTransitive :2, :1, :7 . :1 skos:narrowerTransitive :4 ."
    (tmp_path / "v.ttl").write_text(TURTLE + more)
    assert set(load_hierarchy(tmp_path / "v.ttl").pairs()) == PAIRS | {("cat", "tabby")}


def test_a_deprecated_concept_leaves_its_children_to_its_parents(tmp_path):
    more = (
        ":2 <http://www.w3.org/2002/07/owl#deprecated> true; <http://purl.org/dc/terms/isReplacedBy> :4, :5 ."
    )
    (tmp_path / "v.ttl").write_text(TURTLE + more)
    hierarchy = load_hierarchy(tmp_path / "v.ttl")
    assert ("animal", "other (http://example.org/4)") in hierarchy.pairs() and "cat" not in hierarchy.names
    candidates = ("http://example.org/4", "http://example.org/5")
    assert hierarchy.retired == {"http://example.org/2": Retired("cat", candidates)}


def test_a_deprecated_concept_with_only_an_rdfs_label_hands_that_on(tmp_path):
    (tmp_path / "v.ttl").write_text(TURTLE + ':6 <http://www.w3.org/2000/01/rdf-schema#label> "owlet"@en .')
    assert load_hierarchy(tmp_path / "v.ttl").info["owl"].former == ("http://example.org/6", "owlet")


def test_labels_find_a_concept_by_uri_or_any_label(hmlc, tmp_path):
    (tmp_path / "v.ttl").write_text(TURTLE)
    (tmp_path / "l.csv").write_text("id,labels\na,<http://example.org/2>\nb,owl\nc,http://example.org/6\n")
    hmlc("import", "--labels", "l.csv", "--hierarchy", "v.ttl", "-o", "d.h5")
    with DataFile.open("d.h5") as data:
        assert data.truth()[:, data.classes.index("owl")].tolist() == [0, 1, 1]
        assert data.truth()[:, data.classes.index("animal")].all()
    assert "Katze:" in hmlc("build-hierarchy", "v.ttl", "--language", "de").stdout
    assert "are in 'de', 'en'" in hmlc("build-hierarchy", "v.ttl", "--language", "fi", status=1).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TURTLE[:-30], "not valid Turtle"),
        (TURTLE + ":1 skos:broader :2 .", "has a cycle"),
        (TURTLE + ':1 skos:broader "thing" .', "not the text 'thing'"),
        ("@prefix : <http://example.org/> . :a :b :c .", "no skos:Concept"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    (tmp_path / "v.ttl").write_text(text)
    with pytest.raises(HmlcError, match=message):
        load_hierarchy(tmp_path / "v.ttl")


@needs_data("skos")
def test_the_stw_thesaurus_has_the_relations_that_its_lines_state():
    path = DATA / "skos" / "stw-skos.ttl"
    stated, deprecated = set(), set()
    for block in path.read_text().strip().split("\n\n"):
        concept = block.split()[0].strip("<>")
        for parents in re.findall(r"skos:broader (<.*)", block):
            stated |= {(parent, concept) for parent in re.findall("<(.*?)>", parents)}
        deprecated |= {concept} if "owl:deprecated true" in block else set()
    hierarchy = load_hierarchy(path)
    keys = [key.removeprefix("http://zbw.eu/stw/") for key in hierarchy.keys]
    edges = {(keys[parent], keys[child]) for parent, child in hierarchy.edges}
    assert stated - edges == {pair for pair in stated if deprecated & set(pair)}
    assert {child for _, child in edges - stated} <= {child for above, child in stated if above in deprecated}
