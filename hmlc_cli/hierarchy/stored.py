"""The hierarchy document as plain values, and as the JSON that files store. This needs no YAML parser."""

import json
from contextlib import suppress
from typing import Any

from hmlc_cli.hierarchy.dag import PLAIN, ClassInfo, Hierarchy, Retired

FORMAT = "hmlc-hierarchy"
VERSION = 1

LIST_FIELDS = ("parents", "part_of", "aliases", "former")
TEXT_FIELDS = ("code", "title", "namespace", "description", "wordnet", "gloss")
CLASS_FIELDS = (*LIST_FIELDS, *TEXT_FIELDS)


class Fields(dict[str, Any]):
    """In YAML, written on one line."""


def load_json(text: str) -> Hierarchy | None:
    """What `dump_json` wrote, or None for any other document."""
    if text.startswith(f'{{"format": "{FORMAT}","version": {VERSION},'):
        with suppress(ValueError, LookupError, TypeError):
            return _from_json(json.loads(text))
    return None


def _from_json(document: dict[str, Any]) -> Hierarchy:
    index = {name: node for node, name in enumerate(document["classes"])}
    edges, info = [], {}
    for name, fields in document["classes"].items():
        edges += [(index[p], index[name]) for p in (*fields.pop("parents", ()), *fields.get("part_of", ()))]
        if fields:
            info[name] = ClassInfo(**_with_tuples(fields))
    retired = {key: Retired(**_with_tuples(fields)) for key, fields in document.get("retired", {}).items()}
    return Hierarchy(list(index), edges, info, document.get("name"), document.get("source"), retired)


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {field: tuple(value) if isinstance(value, list) else value for field, value in fields.items()}


def dump_json(hierarchy: Hierarchy) -> str:
    """The document as one line of JSON. That is YAML too, and many times quicker to read."""
    return json.dumps(as_document(hierarchy), ensure_ascii=False, separators=(",", ": "))


def as_document(hierarchy: Hierarchy) -> dict[str, Any]:
    classes = {}
    for name, nodes in zip(hierarchy.names, hierarchy.parents, strict=True):
        about, parents = hierarchy.about(name), [hierarchy.names[node] for node in nodes]
        classes[name] = _filled(
            parents=[parent for parent in parents if parent not in about.part_of],
            part_of=[parent for parent in parents if parent in about.part_of],
            **({} if about is PLAIN else {field: getattr(about, field) for field in CLASS_FIELDS[2:]}),
        )
    retired = {key: _filled(**vars(about)) for key, about in hierarchy.retired.items()}
    header = _filled(format=FORMAT, version=VERSION, name=hierarchy.name, source=hierarchy.source)
    return {**header, "classes": classes, **_filled(retired=retired)}


def _filled(**fields: Any) -> Fields:
    """Those that hold something. Each list is a copy, since YAML would refer back to one that it has seen."""
    return Fields(
        {name: [*value] if isinstance(value, tuple) else value for name, value in fields.items() if value}
    )
