"""OBO ontologies, such as the Gene Ontology."""

from __future__ import annotations

import logging
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from os.path import basename

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.dag import ClassInfo, Hierarchy
from hmlc_cli.hierarchy.document import assemble

log = logging.getLogger(__name__)

_TAGS = frozenset(["id", "name", "namespace", "alt_id", "is_a", "relationship", "is_obsolete"])
_PART_OF = ("part_of", "BFO:0000050")
_TRAILER = re.compile(r"\s(?:!|\{[^{}=]*=).*")  # a comment, or {qualifier="value"}


@dataclass
class _Term:
    line: int
    id: str = ""
    name: str | None = None
    namespace: str | None = None
    is_obsolete: bool = False
    alt_ids: list[str] = field(default_factory=list)
    links: list[tuple[str, bool, int]] = field(default_factory=list)  # parent, is it part_of, line


def read_obo(text: str, source_name: str) -> Hierarchy:
    """Read the live terms with their is_a and part_of edges.

    A class is named by its id, as annotation files name it; its name and its alt_ids are aliases.
    """
    header: dict[str, str] = {}
    terms: dict[str, _Term] = {}
    for term in _read_terms(text, header, source_name):
        if not term.id:
            raise HmlcError(f"{source_name}, line {term.line}: this [Term] has no id; add one or remove it")
        if term.id in terms:
            raise HmlcError(
                f"{source_name}, line {term.line}: duplicate term {term.id}, "
                f"first given on line {terms[term.id].line}; merge them"
            )
        term.namespace = term.namespace or header.get("default-namespace")
        terms[term.id] = term
    live = {term.id: term for term in terms.values() if not term.is_obsolete}
    if not live:
        raise HmlcError(f"{source_name}: holds no [Term] that is in use; is it an OBO file?")
    if obsolete := [term.id for term in terms.values() if term.is_obsolete]:
        log.info(
            "%s: left out %s: %s", source_name, counted(len(obsolete), "obsolete term"), listing(obsolete)
        )

    links = _resolve_links(terms, live, source_name)
    name_counts = Counter(term.name for term in live.values())
    info = {}
    for term in live.values():
        unique_name = [term.name] if term.name and name_counts[term.name] == 1 else []
        info[term.id] = ClassInfo(
            part_of=tuple(parent for parent, is_part in links[term.id].items() if is_part),
            aliases=tuple(alias for alias in dict.fromkeys(term.alt_ids + unique_name) if alias not in live),
            description=term.name,
            namespace=term.namespace,
        )
    pairs = [(parent, child) for child, parents in links.items() for parent in parents]
    release = f", release {header['data-version']}" if "data-version" in header else ""
    source = f"The is_a and part_of relations of {basename(source_name)}{release}."
    return assemble(pairs, live, info, source_name, header.get("ontology"), source)


def _read_terms(text: str, header: dict[str, str], source_name: str) -> Iterator[_Term]:
    """Yield each [Term] stanza, having filled `header` with the tags before the first stanza."""
    term: _Term | None = None
    in_header = True
    for number, raw in enumerate(text.split("\n"), 1):
        line = raw.strip()
        if line.startswith("["):
            if term:
                yield term
            term = _Term(number) if line.startswith("[Term]") else None
            in_header = False
            continue
        tag, _, value = line.partition(":")
        if in_header:
            header[tag] = value.strip()
        elif term and tag in _TAGS:
            value = _TRAILER.sub("", value).strip()
            if not value and tag != "name":
                raise HmlcError(f"{source_name}, line {number}: {tag} has no value; is the file cut short?")
            _set_tag(term, tag, re.sub(r"\\(.)", r"\1", value) if "\\" in value else value, number)
    if term:
        yield term


def _set_tag(term: _Term, tag: str, value: str, line: int) -> None:
    match tag, value.split():
        case "id", _:
            term.id = value
        case "name", _:
            term.name = value or None
        case "namespace", _:
            term.namespace = value
        case "is_obsolete", _:
            term.is_obsolete = value.lower() == "true"
        case "alt_id", [alt_id, *_]:
            term.alt_ids.append(alt_id)
        case "is_a", [parent, *_]:
            term.links.append((parent, False, line))
        case "relationship", [relation, parent, *_] if relation in _PART_OF:
            term.links.append((parent, True, line))


def _resolve_links(
    terms: dict[str, _Term], live: dict[str, _Term], source_name: str
) -> dict[str, dict[str, bool]]:
    """Each live term's parents, and whether it is only a part of them."""
    current = {alt_id: term for term in live.values() for alt_id in term.alt_ids} | live
    own_prefixes = {_prefix(term_id) for term_id in terms}
    links: dict[str, dict[str, bool]] = {term_id: {} for term_id in live}
    dropped: Counter[str] = Counter()
    for term in live.values():
        for parent_id, is_part, line in term.links:
            if parent := current.get(parent_id):
                # CAFA scores each namespace by itself, and go-basic.obo leaves these edges out too.
                if is_part and parent.namespace != term.namespace:
                    dropped["a whole in another namespace"] += 1
                else:
                    links[term.id][parent.id] = is_part and links[term.id].get(parent.id, True)
            elif parent_id in terms:
                dropped["an obsolete term"] += 1
            elif _prefix(parent_id) not in own_prefixes:
                dropped["another ontology"] += 1
            else:
                raise HmlcError(
                    f"{source_name}, line {line}: {term.id} has the unknown parent {parent_id}; "
                    "add that term or remove the line (is the file cut short?)"
                )
    for target, count in dropped.items():
        log.info("%s: left out %s to %s", source_name, counted(count, "edge"), target)
    return links


def _prefix(term_id: str) -> str:
    return term_id.rpartition(":")[0]
