"""OBO ontologies, such as the Gene Ontology."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from os.path import basename
from typing import NamedTuple

from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import ClassInfo, Hierarchy, Retired
from hmlc_cli.hierarchy.document import assemble
from hmlc_cli.reading.vocabularies.identified import settle_retired

log = logging.getLogger(__name__)

_TAGS = re.compile("id|name|namespace|alt_id|is_a|relationship|is_obsolete|replaced_by|consider")
_PART_OF = ("part_of", "BFO:0000050")
_QUALIFIERS = r'\{[^{}=]*=(?:"(?:[^"\\]|\\.)*"|[^"}])*\}?'
_NAME = re.compile(rf"((?:\\.|.)*?)(?:\s+({_QUALIFIERS}).*|\s+!.*)?")  # a name may hold a bare ! or {
_VALUE = re.compile(rf"((?:\\.|[^!{{])*)({_QUALIFIERS})?.*")
_CONDITION = re.compile(r"[{,]\s*gci_(relation|filler)\s*=")
_ESCAPES = {"n": "\n", "t": "\t", "W": " "}


class _Link(NamedTuple):
    relation: str
    parent: str
    line: int


class _Term(defaultdict[str, list[str]]):
    """The values of each tag, over all the stanzas with one id."""

    def __init__(self) -> None:
        super().__init__(list)
        self.links: list[_Link] = []

    def first(self, tag: str) -> str | None:
        return next(iter(self.get(tag, ())), None)


def read_obo(text: str, source_name: str) -> Hierarchy:
    """Read the live terms with their is_a and part_of edges. A class is named by its id."""
    header, terms = _read_terms(text, source_name)
    live = {key: term for key, term in terms.items() if "true" not in map(str.lower, term["is_obsolete"])}
    if not live:
        raise HmlcError(f"{source_name}: holds no [Term] that is in use; is it an OBO file?")
    merged = {old: [key] for key, term in (terms | live).items() for old in term["alt_id"] if old not in live}
    obsolete = {key: term for key, term in terms.items() if key not in live}
    heirs, retired = settle_retired(
        dict.fromkeys(merged, Retired())
        | {key: Retired(term.first("name"), tuple(term["consider"])) for key, term in obsolete.items()},
        {key: list(dict.fromkeys(term["replaced_by"])) for key, term in obsolete.items()} | merged,
        live,
        source_name,
    )
    former = defaultdict(list)
    for old, heir in heirs.items():
        former[heir].append(old)
    spaces = {key: term.first("namespace") or header.get("default-namespace") for key, term in live.items()}
    prefixes, left_out = {key.rpartition(":")[0] for key in terms}, Counter[str]()
    pairs, info = [], {}
    for key, term in live.items():
        parents: dict[str, bool] = {}  # whether it is only a part of each
        for relation, named, line in term.links:
            parent, is_part = heirs.get(named, named) if named in merged else named, relation in _PART_OF
            if relation != "is_a" and not is_part:
                left_out[relation] += 1
            elif parent not in live and (named in terms or named in merged):
                left_out["to an obsolete term"] += 1
            elif parent not in live and named.rpartition(":")[0] not in prefixes:
                left_out["to another ontology"] += 1
            elif parent not in live:
                raise HmlcError(
                    f"{source_name}, line {line}: {key} has the unknown parent {named}; "
                    "add that term or remove the line (is the file cut short?)"
                )
            elif is_part and spaces[parent] != spaces[key]:  # CAFA and go-basic.obo keep namespaces apart too
                left_out["to a whole in another namespace"] += 1
            elif parent != key or named == key:
                parents[parent] = is_part and parents.get(parent, True)
        pairs += [(parent, key) for parent in parents]
        title, *aliases = list(dict.fromkeys(term["name"])) or [""]
        info[key] = ClassInfo(
            part_of=tuple(parent for parent, is_part in parents.items() if is_part),
            title=title or None,
            aliases=tuple(aliases),
            former=tuple(former[key]),
            namespace=spaces[key],
        )
    if left_out:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in left_out.most_common(8))
        log.info("%s: left out these relations: %s", source_name, kinds)
    release = f", release {header['data-version']}" if "data-version" in header else ""
    source = f"The is_a and part_of relations of {basename(source_name)}{release}."
    return assemble(pairs, live, info, source_name, header.get("ontology"), source, retired)


def _read_terms(text: str, source_name: str) -> tuple[dict[str, str], dict[str, _Term]]:
    """The tags before the first stanza, and each [Term] by its id."""
    stanzas: list[tuple[int, str, list[tuple[int, str, str]]]] = [(1, "", [])]
    for number, line in _lines(text):
        tag, _, value = line.partition(":")
        if line.startswith("["):
            stanzas.append((number, line, []))
        elif _TAGS.fullmatch(tag) or len(stanzas) == 1:
            stanzas[-1][2].append((number, tag, value.strip()))
    terms: dict[str, _Term] = defaultdict(_Term)
    for start, kind, entries in stanzas:
        if not kind.startswith("[Term]"):
            continue
        ids = [(number, _split(tag, value)[0]) for number, tag, value in entries if tag == "id"]
        if len(ids) > 1:
            raise HmlcError(f"{source_name}, line {ids[1][0]}: a second id; start each term with [Term]")
        if not ids:
            raise HmlcError(f"{source_name}, line {start}: this [Term] has no id; add one or remove it")
        term = terms[_unescaped(ids[0][1])]
        for number, tag, written in entries:
            value, qualifiers = _split(tag, written)
            if not value and tag != "name":
                raise HmlcError(f"{source_name}, line {number}: {tag} has no value; is the file cut short?")
            if tag in ("name", "namespace"):
                term[tag] += [_unescaped(value)] if value else []
                continue
            parts = [_unescaped(part) for part in re.findall(r"(?:\\.|\S)+", value)]
            if tag not in ("is_a", "relationship"):
                term[tag].append(parts[0])
            elif _CONDITION.search(qualifiers):  # true in one taxon or context only
                term.links.append(_Link("conditional (gci_relation)", "", number))
            elif tag == "is_a" or len(parts) > 1:
                relation, parent = ("is_a", parts[0]) if tag == "is_a" else parts[:2]
                term.links.append(_Link(relation, parent, number))
    return {tag: value for _, tag, value in stanzas[0][2]}, dict(terms)


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """The numbered lines. One that ends in a lone backslash goes on in the next."""
    held = ""
    for number, line in enumerate(text.split("\n"), 1):
        if line.endswith("\\") and (len(line) - len(line.rstrip("\\"))) % 2:
            held += line[:-1]
        else:
            yield number, (held + line).strip()
            held = ""


def _split(tag: str, written: str) -> tuple[str, str]:
    """A value without its comment, and its qualifiers."""
    found = (_NAME if tag == "name" else _VALUE).fullmatch(written)
    return (found[1].strip(), found[2] or "") if found else (written, "")


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), text) if "\\" in text else text
