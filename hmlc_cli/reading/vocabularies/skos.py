"""SKOS vocabularies, such as a library's thesaurus, in Turtle, N-Triples or RDF/XML."""

import logging
import re
from collections import Counter, defaultdict
from os.path import basename
from typing import Any

import numpy as np
from rdflib import OWL, RDF, RDFS, SKOS, Graph, Literal, Namespace
from rdflib.namespace import DCTERMS
from rdflib.term import Node

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.hierarchy.dag import ClassInfo, Hierarchy, Retired
from hmlc_cli.hierarchy.document import assemble
from hmlc_cli.reading.vocabularies.identified import settle_retired, unique_names

log = logging.getLogger(__name__)
# rdflib logs a traceback for each malformed date, which has no bearing on the classes.
logging.getLogger("rdflib.term").setLevel(logging.ERROR)

_XL = Namespace("http://www.w3.org/2008/05/skos-xl#")
_BASE = "file:///"  # for relative URIs, which must not depend on where the file lies

_Labels = dict[str, list[tuple[str, str]]]  # the language and the text of each concept's labels


def read_skos(text: str, source_name: str, language: str | None = None) -> Hierarchy:
    """Read the concepts. Each is named by its preferred label in `language`, and its key is its URI."""
    graph = _parse(text.lstrip(), source_name)
    direct = _links(graph, SKOS.narrower, SKOS.broader, source_name)
    distant = _links(graph, SKOS.narrowerTransitive, SKOS.broaderTransitive, source_name) - direct
    typed = map(_uri, graph.subjects(RDF.type, SKOS.Concept))
    deprecated = {
        _uri(item)
        for item, mark in graph.subject_objects(OWL.deprecated)
        if str(mark).lower() in ("true", "1")
    }
    concepts = sorted({*typed, *deprecated, *(concept for edge in direct | distant for concept in edge)})
    live = dict.fromkeys(concept for concept in concepts if concept not in deprecated)
    if not live:
        raise HmlcError(f"{source_name} is RDF with no skos:Concept; for an OWL ontology, get its .obo file")

    # A deprecated concept, as in STW, may have only an rdfs:label.
    preferred = _labels(graph, RDFS.label) | _labels(graph, SKOS.prefLabel | _XL.prefLabel / _XL.literalForm)
    alternative = _labels(graph, SKOS.altLabel | _XL.altLabel / _XL.literalForm)
    titles = _titles({concept: preferred[concept] for concept in concepts}, language, source_name)
    names = {concept: concept for concept in concepts} | unique_names(
        {concept: titles[concept] for concept in live}
    )
    replaced_by = defaultdict(list)
    for old, new in sorted(_links(graph, DCTERMS.isReplacedBy, DCTERMS.replaces)):
        replaced_by[old].append(new)
    heirs, retired = settle_retired(
        {old: Retired(titles[old]) for old in sorted(deprecated)}, replaced_by, live, source_name
    )
    former: dict[str, list[str]] = defaultdict(list)
    official = {concept: {text for _, text in preferred[concept]} for concept in live}
    for old, heir in heirs.items():
        former[heir] += [old, *(text for _, text in preferred[old])]
    for node, code in graph.subject_objects(SKOS.notation):
        official.get(_uri(node), set()).add(str(code))
    claimed, info = set().union(*official.values()), {}
    for concept in live:
        aliases = official[concept] | {text for _, text in alternative[concept] if text not in claimed}
        info[names[concept]] = ClassInfo(
            code=concept,
            title=titles[concept],
            aliases=tuple(sorted(aliases - {titles[concept]})),
            former=tuple(text for text in dict.fromkeys(former[concept]) if text not in claimed),
        )
    pairs = sorted((names[parent], names[child]) for parent, child in direct | distant)
    credit = f"The broader and narrower relations of {basename(source_name)}."
    hierarchy = assemble(pairs, names.values(), info, source_name, None, credit, retired)
    if distant:
        hierarchy = _without_implied(hierarchy, {(names[parent], names[child]) for parent, child in distant})
    return hierarchy.among(np.flatnonzero([concept in live for concept in concepts]))


def _parse(text: str, source_name: str) -> Graph:
    is_xml = bool(re.match(r"<([?!]|[\w:.-]+\s)", text))
    try:
        if is_xml:  # which declares its own encoding
            text = re.sub(r"^<\?xml.*?\?>", "", text)
        return Graph().parse(data=text, format="xml" if is_xml else "turtle", publicID=_BASE)
    except Exception as error:  # rdflib's parsers share no type of error
        reason = " ".join(str(error).split())[:160]
        syntax = "RDF/XML" if is_xml else "Turtle"
        raise HmlcError(f"{source_name} is not valid {syntax} ({reason}); is it cut short?") from None


def _uri(concept: Node) -> str:
    return str(concept).removeprefix(_BASE)


def _links(
    graph: Graph, relation: Node, inverse: Node, source_name: str | None = None
) -> set[tuple[str, str]]:
    """The pairs of distinct concepts that are related, whichever of the two says so."""
    links: set[tuple[Any, Any]] = {
        *graph.subject_objects(relation),
        *(pair[::-1] for pair in graph.subject_objects(inverse)),
    }
    texts = sorted(item for link in links for item in link if isinstance(item, Literal))
    if texts and source_name:
        raise HmlcError(f"{source_name}: broader and narrower take a URI, not the text {listing(texts)}")
    return {(_uri(first), _uri(second)) for first, second in links if first != second}


def _without_implied(hierarchy: Hierarchy, doubtful: set[tuple[str, str]]) -> Hierarchy:
    """A transitive link is an edge only where no longer path says the same."""
    routes = hierarchy.parent_matrix @ hierarchy.lineage  # through how many parents a class reaches another
    is_sole = routes[hierarchy.edges[:, 1], hierarchy.edges[:, 0]] == 1
    edges = hierarchy.edges[is_sole | [pair not in doubtful for pair in hierarchy.pairs()]]
    return hierarchy.like(hierarchy.names, edges)


def _labels(graph: Graph, relation: Any) -> _Labels:
    labels: _Labels = defaultdict(list)
    for concept, label in graph.subject_objects(relation):
        if text := " ".join(str(label).split()):
            labels[_uri(concept)].append(((getattr(label, "language", None) or "").lower(), text))
    return labels


def _titles(preferred: _Labels, wanted: str | None, source_name: str) -> dict[str, str]:
    """Each label in the language asked for; else in English, if most have it; else in the commonest."""
    uses = Counter(tag for labels in preferred.values() for tag in {t.partition("-")[0] for t, _ in labels})
    usual = "en" if 2 * uses["en"] > len(preferred) else max(sorted(uses), key=uses.__getitem__, default="")
    language = (wanted or usual).lower()
    family = language.partition("-")[0]
    if wanted and family not in uses:
        raise HmlcError(
            f"--language {wanted}: the labels of {source_name} are in {listing(sorted(uses), 30)}"
        )
    if not wanted and len(uses) > 1:
        log.info("%s: classes are named in %r; build-hierarchy --language chooses", source_name, language)

    def distance(label: tuple[str, str]) -> tuple:
        return label[0] != language, label[0].partition("-")[0] != family, label

    return {
        concept: min(labels, key=distance)[1] if labels else concept for concept, labels in preferred.items()
    }
