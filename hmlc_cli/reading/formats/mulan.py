"""Mulan's XML file, which says which of an ARFF file's attributes are labels and nests them."""

import io
import re
from pathlib import Path
from typing import NoReturn

from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.limits import NESTING
from hmlc_cli.reading.opening import Source, Spec, open_source, read_text
from hmlc_cli.reading.options import ReadOptions, Role


def matches(source: Source, options: ReadOptions) -> bool:
    return bool(re.match(r"\s*<(\?xml|!|html|labels)", source.start, re.IGNORECASE))


def read(source: Source, options: ReadOptions, role: Role, with_inputs: bool) -> NoReturn:
    raise HmlcError(f"{source.name} is XML or HTML, not {role}; Mulan's label file goes to --label-xml")


def names(source: Source, what: str) -> list[str]:
    return read_label_xml(source).names


def find_label_xml(source: Source) -> Path | None:
    """The XML beside an ARFF file: ``birds.xml`` for ``birds.arff`` or ``birds-train.arff``."""
    stem = re.sub(r"(\.arff)?(\.gz|\.bz2|\.xz)?$", "", source.path.name, flags=re.IGNORECASE)
    whole = re.sub(r"[-_.]?(train|test|val|valid|validation|dev)\w*$", "", stem, flags=re.IGNORECASE)
    return next(
        (path for name in (stem, whole) if (path := source.path.parent / f"{name}.xml").is_file()), None
    )


def read_label_xml(spec: Spec) -> Hierarchy:
    from defusedxml import DefusedXmlException, ElementTree

    source, labels, edges = open_source(spec), [], []
    text = io.StringIO(re.sub(r"\A\s*<\?xml[^>]*\?>", "", read_text(source)))
    path: list[str | None] = [None]  # the label, if any, of each element that is open
    try:
        for event, node in ElementTree.iterparse(text, ("start", "end")):
            if event == "end":
                path.pop()
                continue
            if len(path) > NESTING:
                raise HmlcError(f"{source.name} is nested over {NESTING} deep, which is the limit")
            name = node.get("name", "").strip() if node.tag.rpartition("}")[2] == "label" else None
            if name is not None:
                labels.append(name)
                edges += [(path[-1], name)] if path[-1] else []
            path.append(name)
    except (ElementTree.ParseError, DefusedXmlException) as error:
        raise HmlcError(f"{source.name} cannot be read as XML: {error}") from None
    if not labels or not all(labels):
        raise HmlcError(f'{source.name} is not a Mulan label file, with <label name="..."> for each class')
    return Hierarchy.from_pairs(edges, labels)
