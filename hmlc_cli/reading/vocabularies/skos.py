"""SKOS vocabularies, such as a library's thesaurus, in Turtle, N-Triples or RDF/XML."""

from __future__ import annotations

import logging
import re
from collections import Counter, defaultdict
from os.path import basename
from typing import Any

from rdflib import OWL, RDF, SKOS, Graph, Literal, Namespace
from rdflib.namespace import DCTERMS
from rdflib.term import Node

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.formats.source import Source
from hmlc_cli.hierarchy.dag import ClassInfo, Hierarchy
from hmlc_cli.hierarchy.document import assemble
from hmlc_cli.hierarchy.spelling import unambiguous
from hmlc_cli.reading.vocabularies.rows import bounded_text

log = logging.getLogger(__name__)

_XL = Namespace("http://www.w3.org/2008/05/skos-xl#")
_BASE = "file:///"  # for relative URIs, which must not depend on where the file lies


def read_skos(source: Source, language: str | None = None) -> Hierarchy:
    """Read the concepts, with an edge for each skos:broader and skos:narrower.

    A class is named by its preferred label in `language`, and its code is its URI. Its other labels and
    notations are aliases, as are the URIs of the deprecated concepts that it replaces.
    """
    graph = _parse(source)
    edges = {(parent, child) for child, parent in graph.subject_objects(SKOS.broader)}
    edges |= set(graph.subject_objects(SKOS.narrower))
    linked = {concept for edge in edges for concept in edge}
    if texts := sorted(str(item) for item in linked if isinstance(item, Literal)):
        raise HmlcError(f"{source.name}: broader and narrower take a URI, not the text {listing(texts)}")
    if loops := sorted(str(parent) for parent, child in edges if parent == child):
        log.warning("%s: left out the edge from a concept to itself: %s", source.name, listing(loops))
    retired = {item for item, mark in graph.subject_objects(OWL.deprecated) if str(mark) == "true"} - linked
    concepts = sorted((set(graph.subjects(RDF.type, SKOS.Concept)) | linked) - retired, key=str)
    if not concepts:
        raise HmlcError(f"{source.name} is RDF with no skos:Concept; for an OWL ontology, get its .obo file")
    if not edges:
        log.warning("%s has no skos:broader or skos:narrower, so its classes are unrelated", source.name)

    preferred = {concept: _labels(graph, concept, "prefLabel") for concept in concepts}
    names = _names(preferred, _choose_language(preferred, language, source.name), source.name)
    aliases = _aliases(graph, preferred, names, retired, source.name)
    info = {
        names[concept]: ClassInfo(code=_uri(concept), aliases=tuple(aliases[names[concept]]))
        for concept in concepts
    }
    pairs = sorted((names[parent], names[child]) for parent, child in edges if parent != child)
    credit = f"The broader and narrower relations of {basename(source.name)}."
    return assemble(pairs, names.values(), info, source.name, None, credit)


def _parse(source: Source) -> Graph:
    text = bounded_text(source).lstrip()
    is_xml = bool(re.match(r"<([?!]|[\w:.-]+\s)", text))
    try:
        if is_xml:  # which declares its own encoding
            text = re.sub(r"^<\?xml.*?\?>", "", text)
        return Graph().parse(data=text, format="xml" if is_xml else "turtle", publicID=_BASE)
    except Exception as error:  # rdflib's parsers share no type of error
        reason = " ".join(str(error).split())[:160]
        syntax = "RDF/XML" if is_xml else "Turtle"
        raise HmlcError(f"{source.name} is not valid {syntax} ({reason}); is it cut short?") from None


def _uri(concept: Node) -> str:
    return str(concept).removeprefix(_BASE)


def _labels(graph: Graph, concept: Node, kind: str) -> list[tuple[str, str]]:
    """The (language, text) of a concept's labels of one kind, plain or in SKOS-XL."""
    found: list[Any] = [
        *graph.objects(concept, SKOS[kind]),
        *(
            text
            for label in graph.objects(concept, _XL[kind])
            for text in graph.objects(label, _XL.literalForm)
        ),
    ]
    labels = ((getattr(item, "language", None) or "", " ".join(item.split())) for item in found)
    return sorted((language.lower(), text) for language, text in labels if text)


def _choose_language(preferred: dict[Node, list[tuple[str, str]]], wanted: str | None, name: str) -> str:
    """The language asked for; else English, if most concepts have it; else the most usual one."""
    uses = Counter(tag for labels in preferred.values() for tag in {t.partition("-")[0] for t, _ in labels})
    if wanted is None:
        wanted = (
            "en" if 2 * uses["en"] > len(preferred) else max(sorted(uses), key=uses.__getitem__, default="")
        )
        if len(uses) > 1:
            log.info("%s: classes are named in %r; build-hierarchy --language chooses", name, wanted)
    elif wanted.lower().partition("-")[0] not in uses:
        raise HmlcError(f"--language {wanted}: the labels of {name} are in {listing(sorted(uses), 30)}")
    return wanted.lower()


def _names(preferred: dict[Node, list[tuple[str, str]]], language: str, source_name: str) -> dict[Node, str]:
    def distance(label: tuple[str, str]) -> tuple[bool, ...]:
        return label[0] != language, label[0].partition("-")[0] != language.partition("-")[0], label[0] != ""

    plain = {
        concept: min(labels, key=distance)[1] if labels else _uri(concept)
        for concept, labels in preferred.items()
    }
    shared = {name for name, count in Counter(plain.values()).items() if count > 1}
    if shared:
        log.info(
            "%s: %s of several concepts, told apart by their URIs: %s",
            *(source_name, counted(len(shared), "label"), listing(sorted(shared))),
        )
    return {
        concept: f"{name} ({_uri(concept)})" if name in shared else name for concept, name in plain.items()
    }


def _aliases(
    graph: Graph,
    preferred: dict[Node, list[tuple[str, str]]],
    names: dict[Node, str],
    retired: set[Node],
    source_name: str,
) -> dict[str, list[str]]:
    """Each class's other spellings, less those that could mean another class. Preferred labels win."""
    official = [(text, names[concept]) for concept, labels in preferred.items() for _, text in labels]
    official += [(str(code), names[c]) for c, code in graph.subject_objects(SKOS.notation) if c in names]
    replaced = 0
    for concept in retired:
        heirs = list(graph.objects(concept, DCTERMS.isReplacedBy))
        if len(heirs) == 1 and heirs[0] in names:
            official.append((_uri(concept), names[heirs[0]]))
            replaced += 1
    if retired:
        log.info(
            "%s: left out %s, of which %s now stand for the concept that replaced them",
            *(source_name, counted(len(retired), "deprecated concept"), f"{replaced:,}"),
        )
    claimed, taken = {text for text, _ in official}, set(names.values())
    others = [
        (text, name)
        for concept, name in names.items()
        for _, text in _labels(graph, concept, "altLabel")
        if text not in claimed
    ]
    aliases: dict[str, list[str]] = defaultdict(list)
    for text, name in sorted(unambiguous([*official, *others]).items()):
        if text not in taken:
            aliases[name].append(text)
    return aliases
