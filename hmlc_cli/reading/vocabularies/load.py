"""A hierarchy from anything that `--hierarchy` takes."""

from __future__ import annotations

import difflib
import logging
import os
import re
import unicodedata
from collections import defaultdict
from pathlib import Path

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.formats.source import Source, Spec, open_source
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.reading.vocabularies.edges import read_edges
from hmlc_cli.reading.vocabularies.nested import read_yaml
from hmlc_cli.reading.vocabularies.obo import read_obo
from hmlc_cli.reading.vocabularies.rows import bounded_text, check_size, content_lines

log = logging.getLogger(__name__)

_PACKAGE = Path(__file__).resolve().parents[2]
_FORM_BY_SUFFIX = {
    ".yaml": "yaml",
    ".yml": "yaml",
    ".json": "yaml",
    ".obo": "obo",
    ".ttl": "skos",
    ".nt": "skos",
    ".csv": "edges",
    ".tsv": "edges",
}
_OBO_START = re.compile(r"format-version:|\[Term\]|\[Typedef\]")
_TURTLE_START = re.compile(r"(?i:@prefix|@base|(prefix\s+\S*:|base)\s*<)|(<\S*>|_:\S+)\s+<\S*>\s.*\.$")
_YAML_START = re.compile(r"[{\[%]|---|- |[^\t]*?:(\s|$)")


def shipped_folder() -> Path:
    """Where the shipped YAML files are: inside an installed package, or at the top of a checkout."""
    installed = _PACKAGE / "hierarchy" / "shipped"
    return installed if installed.is_dir() else _PACKAGE.parent / "hierarchies"


def shipped_names() -> list[str]:
    """The names of the hierarchies that come with hmlc, sorted."""
    return sorted(path.stem for path in shipped_folder().glob("*.yaml"))


def load_hierarchy(spec: Spec) -> Hierarchy:
    """Read our YAML, nested YAML or JSON, a parent/child table, OBO or SKOS: a path, `-` or a shipped name.

    A file in the working folder wins over a shipped hierarchy of the same name; a folder does not.
    """
    source = open_hierarchy(spec)
    return read_form(source, detect_form(source))


def read_form(source: Source, form: str, language: str | None = None) -> Hierarchy:
    """Read 'yaml', 'obo', 'skos' or 'edges'."""
    if form == "skos":
        from hmlc_cli.reading.vocabularies.skos import read_skos

        return read_skos(source, language)
    if form == "obo":
        return read_obo(bounded_text(source), source.name)
    hierarchy = read_edges(source) if form == "edges" else read_yaml(bounded_text(source), source.name)
    return checked(hierarchy, source)


def checked(hierarchy: Hierarchy, source: Source) -> Hierarchy:
    """Refuse an empty hierarchy, and warn of a slip in a parent's name, which splits a tree in two."""
    if not len(hierarchy):
        raise HmlcError(f"{source.name}: holds no classes; list some, as in 'animal: [cat, dog]'")
    spellings: dict[str, list[str]] = defaultdict(list)
    for name in hierarchy.names:
        spellings[" ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")].append(name)
    for alike in [names for names in spellings.values() if len(names) > 1][:3]:
        log.warning(
            "%s: %s are different classes; if they are one, spell them alike", source.name, listing(alike)
        )
    return hierarchy


def open_hierarchy(spec: Spec) -> Source:
    """Resolve a path, `-` or a shipped name."""
    if isinstance(spec, str) and spec != "-" and not os.path.isfile(spec):
        names = shipped_names()
        if spec.lower() in names:
            return Source(spec, shipped_folder() / f"{spec.lower()}.yaml")
        if re.fullmatch(r"[\w.-]*", spec) and not os.path.exists(spec):
            close = difflib.get_close_matches(Path(spec).stem.lower(), names, n=1)
            remedy = f"did you mean {close[0]}?" if close else f"those shipped are {', '.join(names)}"
            raise HmlcError(f"{spec or repr(spec)}: no such file or shipped hierarchy; {remedy}")
    return open_source(spec)


def detect_form(source: Source) -> str:
    """'yaml', 'obo', 'skos' or 'edges', told from the first lines and the suffix."""
    if source.kind == "hdf5":
        raise HmlcError(
            f"{source.name} is an HDF5 file, not a hierarchy; give YAML, OBO, SKOS or a parent/child table"
        )
    if source.kind == "xlsx":
        check_size(source)
        return "edges"
    lines = [line for _, line in content_lines(bounded_text(source)[:65536])]
    if lines and _TURTLE_START.match(lines[0]):
        return "skos"
    if lines and re.match(r"<([?!]|[\w:.-]+(\s|>|$))", lines[0]):
        if any("rdf-syntax-ns#" in line for line in lines):
            return "skos"
        raise HmlcError(
            f"{source.name} is XML or HTML, not a hierarchy; give YAML, OBO, SKOS or a parent/child table"
        )
    if "[Term]" in lines or (lines and _OBO_START.match(lines[0])):
        return "obo"
    return _FORM_BY_SUFFIX.get(source.suffix) or (
        "yaml" if not lines or _YAML_START.match(lines[0]) else "edges"
    )
