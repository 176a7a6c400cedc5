"""Mulan's XML file, which says which attributes are labels and, by nesting them, their hierarchy."""

import re
from pathlib import Path

from hmlc_cli.errors import HmlcError
from hmlc_cli.formats.source import Source, Spec, open_source
from hmlc_cli.formats.text import read_text
from hmlc_cli.hierarchy.dag import Hierarchy


def find_label_xml(source: Source) -> Path | None:
    """The XML beside an ARFF file: ``birds.xml`` for ``birds.arff`` or ``birds-train.arff``."""
    stem = re.sub(r"(\.arff)?(\.gz|\.bz2|\.xz)?$", "", source.path.name, flags=re.IGNORECASE)
    whole = re.sub(r"[-_.]?(train|test|val|valid|validation|dev)\w*$", "", stem, flags=re.IGNORECASE)
    return next(
        (path for name in (stem, whole) if (path := source.path.parent / f"{name}.xml").is_file()), None
    )


def read_label_xml(spec: Spec) -> Hierarchy:
    from defusedxml import DefusedXmlException, ElementTree

    source = open_source(spec)
    try:
        root = ElementTree.fromstring(re.sub(r"\A\s*<\?xml[^>]*\?>", "", read_text(source)))
    except (ElementTree.ParseError, DefusedXmlException) as error:
        raise HmlcError(f"{source.name} cannot be read as XML: {error}") from None
    labels = [node for node in root.iter() if node.tag.rpartition("}")[2] == "label"]
    if not labels or not all(node.get("name") for node in labels):
        raise HmlcError(
            f'{source.name} is not a Mulan label file, which has <label name="..."> for each class'
        )
    name = {node: node.get("name").strip() for node in labels}
    edges = [(name[node], name[child]) for node in labels for child in node if child in name]
    return Hierarchy.from_pairs(edges, name.values())
