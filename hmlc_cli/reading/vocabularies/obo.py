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

_TAGS = frozenset(["id", "name", "namespace", "alt_id", "is_a", "relationship", "is_obsolete", "replaced_by"])
_PART_OF = ("part_of", "BFO:0000050")
_QUALIFIERS = r'\{[^{}=]*=(?:"(?:[^"\\]|\\.)*"|[^"}])*\}?'
_NAME = re.compile(rf"((?:\\.|.)*?)(?:\s+({_QUALIFIERS}).*|\s+!.*)?")  # a name may hold a bare ! or {
_VALUE = re.compile(rf"((?:\\.|[^!{{])*)({_QUALIFIERS})?.*")
_CONDITION = re.compile(r"[{,]\s*gci_(relation|filler)\s*=")
_ESCAPES = {"n": "\n", "t": "\t", "W": " "}


@dataclass
class _Term:
    line: int
    id: str = ""
    name: str | None = None
    namespace: str | None = None
    is_obsolete: bool = False
    alt_ids: list[str] = field(default_factory=list)
    other_names: list[str] = field(default_factory=list)
    replaced_by: set[str] = field(default_factory=set)
    links: list[tuple[str, bool, int]] = field(default_factory=list)  # parent, is it part_of, line
    unused: list[str] = field(default_factory=list)  # the kind of each relation that makes no edge

    def absorb(self, other: _Term) -> None:
        """Take in a later stanza with the same id."""
        self.name, self.namespace = self.name or other.name, self.namespace or other.namespace
        self.other_names += [other.name] if other.name and other.name != self.name else []
        self.is_obsolete |= other.is_obsolete
        self.replaced_by |= other.replaced_by
        self.alt_ids += other.alt_ids
        self.links += other.links
        self.unused += other.unused


def read_obo(text: str, source_name: str) -> Hierarchy:
    """Read the live terms with their is_a and part_of edges.

    A class is named by its id, as annotation files name it; its name and its alt_ids are aliases, as are
    the obsolete terms that it alone replaces.
    """
    header: dict[str, str] = {}
    terms: dict[str, _Term] = {}
    for term in _read_terms(text, header, source_name):
        if not term.id:
            raise HmlcError(f"{source_name}, line {term.line}: this [Term] has no id; add one or remove it")
        if terms.setdefault(term.id, term) is not term:
            terms[term.id].absorb(term)
    for term in terms.values():
        term.namespace = term.namespace or header.get("default-namespace")
    live = {term.id: term for term in terms.values() if not term.is_obsolete}
    if not live:
        raise HmlcError(f"{source_name}: holds no [Term] that is in use; is it an OBO file?")
    if obsolete := [term.id for term in terms.values() if term.is_obsolete]:
        log.info(
            "%s: left out %s: %s", source_name, counted(len(obsolete), "obsolete term"), listing(obsolete)
        )
    if replaced := _inherit_ids(terms, live):
        log.info("%s: %s of those stand for the term that replaced them", source_name, f"{replaced:,}")
    if unused := Counter(kind for term in live.values() for kind in term.unused):
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in unused.most_common(6))
        log.info("%s: left out %s: %s", source_name, counted(unused.total(), "other relation"), kinds)

    links = _resolve_links(terms, live, source_name)
    name_counts = Counter(term.name for term in live.values())
    info = {}
    for term in live.values():
        unique_name = [term.name] if term.name and name_counts[term.name] == 1 else []
        aliases = dict.fromkeys(term.alt_ids + unique_name + term.other_names)
        info[term.id] = ClassInfo(
            part_of=tuple(parent for parent, is_part in links[term.id].items() if is_part),
            aliases=tuple(alias for alias in aliases if alias not in live),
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
    for number, line in _lines(text):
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
            value, qualifiers = value.strip(), ""
            if found := (_NAME if tag == "name" else _VALUE).fullmatch(value):
                value, qualifiers = found[1].strip(), found[2] or ""
            if not value and tag != "name":
                raise HmlcError(f"{source_name}, line {number}: {tag} has no value; is the file cut short?")
            if tag == "id" and term.id:
                raise HmlcError(f"{source_name}, line {number}: a second id; start each term with [Term]")
            if tag in ("is_a", "relationship") and _CONDITION.search(qualifiers):
                term.unused.append("conditional (gci_relation)")  # true in one taxon or context only
            else:
                _set_tag(term, tag, value, number)
    if term:
        yield term


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """The numbered lines. One that ends in a lone backslash goes on in the next."""
    held = ""
    for number, line in enumerate(text.split("\n"), 1):
        if line.endswith("\\") and (len(line) - len(line.rstrip("\\"))) % 2:
            held += line[:-1]
        else:
            yield number, (held + line).strip()
            held = ""


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), text) if "\\" in text else text


def _set_tag(term: _Term, tag: str, value: str, line: int) -> None:
    match tag, list(map(_unescaped, re.findall(r"(?:\\.|\S)+", value) if "\\" in value else value.split())):
        case "id", _:
            term.id = _unescaped(value)
        case "name", _:
            term.name = _unescaped(value) or None
        case "namespace", _:
            term.namespace = _unescaped(value)
        case "replaced_by", [heir, *_]:
            term.replaced_by.add(heir)
        case "is_obsolete", _:
            term.is_obsolete = value.lower() == "true"
        case "alt_id", [alt_id, *_]:
            term.alt_ids.append(alt_id)
        case "is_a", [parent, *_]:
            term.links.append((parent, False, line))
        case "relationship", [relation, parent, *_] if relation in _PART_OF:
            term.links.append((parent, True, line))
        case "relationship", [relation, *_]:
            term.unused.append(relation)


def _inherit_ids(terms: dict[str, _Term], live: dict[str, _Term]) -> int:
    """Give each obsolete term's ids to its sole replacement, and count those that have one."""
    current = {alt_id: term for term in live.values() for alt_id in term.alt_ids}
    known, count = terms | current | live, 0
    for term in [term for term in terms.values() if term.is_obsolete and term.id not in current]:
        heir, passed = term, set()
        while heir.is_obsolete and len(heir.replaced_by) == 1 and heir.id not in passed:
            passed.add(heir.id)
            heir = known.get(min(heir.replaced_by), heir)
        if not heir.is_obsolete:
            heir.alt_ids += [term.id, *term.alt_ids]
            count += 1
    return count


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
                elif parent is term and parent_id != term.id:
                    dropped["a former id of the same term"] += 1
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
