"""The hierarchy document, `format: hmlc-hierarchy`: YAML for people, and one line of JSON in stored files."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import PLAIN, ClassInfo, Hierarchy, Retired

FORMAT = "hmlc-hierarchy"
VERSION = 1

LIST_FIELDS = ("parents", "part_of", "aliases", "former", "consider")
CLASS_FIELDS = (*LIST_FIELDS[:4], "code", "title", "namespace", "description", "wordnet", "gloss")
_HEADER_FIELDS = ("format", "version", "name", "source", "description")
_SECTIONS = {"classes": CLASS_FIELDS, "retired": ("title", "consider")}
_JSON_START = f'{{"format": "{FORMAT}","version": {VERSION},'


def parse_hierarchy(text: str, source_name: str = "hierarchy") -> Hierarchy:
    """Read a hierarchy document. `source_name` names it in error messages."""
    if text.startswith(_JSON_START):
        with suppress(ValueError):  # somebody may have edited it
            return from_document(json.loads(text), source_name)
    from hmlc_cli.hierarchy.yaml_tree import read_tree

    return from_document(read_tree(text, source_name), source_name)


def header_alone(text: str) -> str | None:
    """A document of `dump_json`'s without its classes, if it says nothing of them but their parents."""
    header, _, rest = text.partition(',"classes": ')
    says_more = any(f'"{field}": ' in rest for field in (*CLASS_FIELDS[1:], "retired"))
    return None if says_more or not text.startswith(_JSON_START) else header + ',"classes": {}}'


def from_document(tree: Any, source_name: str) -> Hierarchy:
    """Validate a parsed document and build its hierarchy."""
    if not isinstance(tree, dict):
        raise HmlcError(f"{source_name}: not a hierarchy document; it must begin with 'format: {FORMAT}'")
    for field, expected in (("format", FORMAT), ("version", str(VERSION))):
        if (found := str(tree.get(field) or expected)).removesuffix(".0") != expected:
            problem = f"{field} is {found!r}, but this hmlc reads {expected}"
            raise _error(source_name, tree, field, f"{problem}; correct it, or upgrade hmlc if it is newer")
    header = _checked(tree, (*_HEADER_FIELDS, *_SECTIONS), source_name, unchecked=("version", *_SECTIONS))
    hierarchy = from_classes(tree.get("classes"), source_name)
    hierarchy.name, hierarchy.source = header.get("name"), header.get("source") or header.get("description")
    retired = _entries(tree.get("retired") or {}, "retired", source_name)
    hierarchy.retired = {key: Retired(**fields) for key, fields in retired}
    return hierarchy


def from_classes(classes: Any, source_name: str) -> Hierarchy:
    """Build a hierarchy from the value of a document's `classes`."""
    pairs, info = [], {}
    for child, fields in _entries(classes, "classes", source_name):
        for parent in fields.pop("parents", ()) + fields.get("part_of", ()):
            if parent not in classes:
                problem = f"{child!r} has the unknown parent {parent!r}; correct it or add it"
                raise _error(source_name, classes, child, problem)
            pairs.append((parent, child))
        if fields:
            info[child] = ClassInfo(**fields)
    return assemble(pairs, classes, info, source_name)


def assemble(
    pairs: Iterable[tuple[str, str]],
    names: Iterable[str],
    info: Mapping[str, ClassInfo],
    source_name: str,
    *header: Any,
) -> Hierarchy:
    """`Hierarchy.from_pairs` for a reader: an error, such as a cycle, names the file."""
    try:
        return Hierarchy.from_pairs(pairs, names, info, *header)
    except HmlcError as error:
        raise HmlcError(f"{source_name}: {error}") from None


def _entries(section: Any, title: str, source_name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each name of `classes` or `retired`, with its fields."""
    form = f"{title!r} must map each name to its fields, as in 'deer: {{title: Deer}}'"
    if not isinstance(section, dict):
        raise HmlcError(f"{source_name}: {form}")
    for name, fields in section.items():
        is_slip = not name.strip() and hasattr(section, "lines")  # a stored file's class may have any name
        if is_slip or not isinstance(fields := fields or {}, dict):
            raise _error(source_name, section, name, form)
        yield name, _checked(fields, _SECTIONS[title], source_name)


def _checked(
    block: dict[str, Any], known: Sequence[str], source_name: str, unchecked: Sequence[str] = ()
) -> dict[str, Any]:
    """The fields that have a value: a piece of text, or a tuple of names."""
    fields: dict[str, Any] = {}
    for key, value in block.items():
        if key not in known:
            problem = f"unknown field {key!r}; the fields are {', '.join(known)}"
            raise _error(source_name, block, key, f"{problem} (quote text that holds a comma)")
        if value is None or key in unchecked:
            continue
        items = value if key in LIST_FIELDS and isinstance(value, list) else [value]
        if not all(isinstance(item, str) for item in items):
            kind = "a list of names, such as [a, b]" if key in LIST_FIELDS else "one piece of text"
            raise _error(source_name, block, key, f"{key!r} must be {kind}; quote any colon or brackets")
        fields[key] = tuple(dict.fromkeys(items)) if key in LIST_FIELDS else value
    return fields


def _error(source_name: str, block: dict[str, Any], key: str, problem: str) -> HmlcError:
    line = f", line {block.lines[key]}" if hasattr(block, "lines") else ""
    return HmlcError(f"{source_name}{line}: {problem}")


class _Fields(dict[str, Any]):
    """In YAML, written on one line."""


def dump_hierarchy(hierarchy: Hierarchy) -> str:
    """The document for a hierarchy: one class a line, in class order, so that it is easy to edit and diff."""
    import yaml

    class Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
        def one_line(self, fields: _Fields) -> yaml.Node:
            return self.represent_mapping("tag:yaml.org,2002:map", fields, flow_style=True)

    Dumper.add_representer(_Fields, Dumper.one_line)
    return yaml.dump(_document(hierarchy), Dumper=Dumper, sort_keys=False, allow_unicode=True, width=1 << 30)


def dump_json(hierarchy: Hierarchy) -> str:
    """The document as one line of JSON. That is YAML too, and many times quicker to read."""
    return json.dumps(_document(hierarchy), ensure_ascii=False, separators=(",", ": "))


def _document(hierarchy: Hierarchy) -> dict[str, Any]:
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


def _filled(**fields: Any) -> _Fields:
    """Those that hold something. Each list is a copy, since YAML would refer back to one that it has seen."""
    return _Fields(
        {name: [*value] if isinstance(value, tuple) else value for name, value in fields.items() if value}
    )
