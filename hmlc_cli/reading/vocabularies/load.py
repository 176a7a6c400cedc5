"""A hierarchy from anything that `--hierarchy` takes, or that `build-hierarchy` converts."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from hmlc_cli.errors import HmlcError, UsageError
from hmlc_cli.hierarchy.dag import Hierarchy, check_depth
from hmlc_cli.hierarchy.paths import Naming
from hmlc_cli.reading.formats import parse, recognise
from hmlc_cli.reading.opening import Source, Spec, open_source
from hmlc_cli.reading.table import Table
from hmlc_cli.reading.vocabularies.codes import read_codes
from hmlc_cli.reading.vocabularies.doubts import check_spellings
from hmlc_cli.reading.vocabularies.edges import read_edges
from hmlc_cli.reading.vocabularies.nested import read_yaml
from hmlc_cli.reading.vocabularies.obo import read_obo
from hmlc_cli.reading.vocabularies.paths import read_paths
from hmlc_cli.reading.vocabularies.sheet import bounded_text

_PACKAGE = Path(__file__).resolve().parents[2]
_SUFFIXES = {
    "yaml": (".yaml", ".yml", ".json"),
    "obo": (".obo",),
    "skos": (".ttl", ".nt"),
    "edges": (".csv", ".tsv"),
}
_OBO_START = re.compile(r"format-version:|\[Term\]|\[Typedef\]")
_TURTLE_START = re.compile(r"(?i:@prefix|@base|(prefix\s+\S*:|base)\s*<)|(<\S*>|_:\S+)\s+<\S*>\s.*\.$")
_XML_START = re.compile(r"<([?!]|[\w:.-]+(\s|>|$))")
_YAML_START = re.compile(r"[{\[]|---|- |[^\t]*?:(\s|$)")
_RECORDS = re.compile(r'\s*\[?\s*\{[^{}\[\]]*"(parent|parent_?id|supercategory|target)"\s*:', re.IGNORECASE)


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
    return read_hierarchy(open_hierarchy(spec))


def read_hierarchy(
    source: Source,
    form: str | None = None,
    columns: Sequence[str] = (),
    header: bool | None = None,
    separator: str | None = None,
    naming: Naming = "short",
    language: str | None = None,
    as_written: bool = False,
) -> Hierarchy:
    """The arguments are `build-hierarchy`'s flags. Paths and codes are read only if `form` asks for them."""
    form = form or detect_form(source)
    if language is not None and form != "skos":
        raise UsageError(f"--language chooses among the labels of SKOS, which {source.name} is not")
    if (columns or header is not None) and form not in ("edges", "paths", "codes"):
        raise UsageError(f"--columns and --header are for a table, which {source.name} is not")
    if form == "skos":
        from hmlc_cli.reading.vocabularies.skos import read_skos  # rdflib is slow to import

        hierarchy = read_skos(bounded_text(source), source.name, language)
    elif form == "obo":
        hierarchy = read_obo(bounded_text(source), source.name)
    elif form == "yaml":
        hierarchy = read_yaml(bounded_text(source), source.name, as_written)
    elif form == "coco":
        table = parse(source)
        hierarchy = (isinstance(table, Table) and table.stated.hierarchy) or Hierarchy([])
    elif form == "codes":
        hierarchy = read_codes(source, columns, header, as_written)
    elif form == "paths":
        hierarchy = read_paths(source, columns, header, separator, naming, as_written)
    else:
        hierarchy = read_edges(source, columns, header, as_written)
    if form in ("paths", "edges") and not as_written:
        check_spellings(hierarchy, source.name)
    if not len(hierarchy):
        raise HmlcError(
            f"{source.name}: holds no classes under others; list some, as in 'animal: [cat, dog]'"
        )
    check_depth(int(hierarchy.levels.max()), source.name)
    return hierarchy


def open_hierarchy(spec: Spec) -> Source:
    """Resolve a path, `-` or a shipped name."""
    if isinstance(spec, str) and spec != "-" and not os.path.isfile(spec):
        names = shipped_names()
        if spec.lower() in names:
            return Source(spec, shipped_folder() / f"{spec.lower()}.yaml")
        if re.fullmatch(r"[\w.-]*", spec) and not os.path.exists(spec):
            raise HmlcError(f"{spec!r}: no such file or hierarchy; those shipped are {', '.join(names)}")
    return open_source(spec)


def detect_form(source: Source) -> str:
    """'yaml', 'obo', 'skos', 'coco' or 'edges', told from the first lines and the suffix."""
    first = source.first_lines[0] if source.first_lines else ""
    if _TURTLE_START.match(first) or (_XML_START.match(first) and "rdf-syntax-ns#" in source.start):
        return "skos"
    if source.kind == "hdf5" or _XML_START.match(first):
        kind = "an HDF5 file" if source.kind == "hdf5" else "XML or HTML"
        raise HmlcError(
            f"{source.name} is {kind}, not a hierarchy; give YAML, OBO, SKOS or a parent/child table"
        )
    if _OBO_START.match(first) or "\n[Term]" in source.start:
        return "obo"
    if first.startswith("{") and recognise(source) == "coco":
        return "coco"
    if source.kind != "text" or (_RECORDS.match(source.start) and '"children"' not in source.start):
        return "edges"
    by_suffix = next((form for form, suffixes in _SUFFIXES.items() if source.suffix in suffixes), None)
    return by_suffix or ("yaml" if not first or _YAML_START.match(first) else "edges")
