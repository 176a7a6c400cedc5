"""The hierarchy document, `format: hmlc-hierarchy`: reading and writing it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping

import yaml

from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import ClassInfo, Hierarchy, Retired
from hmlc_cli.hierarchy.stored import (
    CLASS_FIELDS,
    FORMAT,
    LIST_FIELDS,
    TEXT_FIELDS,
    VERSION,
    Fields,
    as_document,
)
from hmlc_cli.hierarchy.yaml_tree import Block, Node, read_tree

_HEADER_FIELDS = ("format", "version", "name", "source", "description", "classes", "retired")


def parse_hierarchy(text: str, source_name: str = "hierarchy") -> Hierarchy:
    """Read a hierarchy document. `source_name` names it in error messages."""
    return from_document(read_tree(text, source_name), source_name)


def from_document(tree: Node, source_name: str) -> Hierarchy:
    """Validate a parsed document and build its hierarchy."""
    if not isinstance(tree, Block):
        raise HmlcError(f"{source_name}: not a hierarchy document; it must begin with 'format: {FORMAT}'")
    _check_header(tree, source_name)
    hierarchy = from_classes(
        tree.get("classes"),
        source_name,
        name=_text(tree, "name", source_name),
        source=_text(tree, "source", source_name) or _text(tree, "description", source_name),
    )
    hierarchy.retired = _retired(tree, source_name)
    return hierarchy


def _retired(tree: Block, source_name: str) -> dict[str, Retired]:
    retired = {}
    for key, fields in _entries(tree.get("retired") or Block(), "retired", source_name):
        _check_fields(fields, ("title", "consider"), source_name)
        retired[key] = Retired(_text(fields, "title", source_name), _names(fields, "consider", source_name))
    return retired


def _entries(section: Node, title: str, source_name: str) -> Iterator[tuple[str, Block]]:
    """Each name of `classes` or `retired`, with its fields."""
    form = f"{title!r} must map each name to its fields, as in 'deer: {{title: Deer}}'"
    if not isinstance(section, Block):
        raise HmlcError(f"{source_name}: {form}")
    for name, fields in section.items():
        if not name.strip() or not isinstance(fields := fields or Block(), Block):
            raise HmlcError(f"{source_name}, line {section.lines[name]}: {form}")
        yield name, fields


def from_classes(
    classes: Node, source_name: str, name: str | None = None, source: str | None = None
) -> Hierarchy:
    """Build a hierarchy from the value of a document's `classes`."""
    entries = dict(_entries(classes, "classes", source_name))
    pairs: list[tuple[str, str]] = []
    info: dict[str, ClassInfo] = {}
    for child, fields in entries.items():
        _check_fields(fields, CLASS_FIELDS, source_name)
        parents, wholes, aliases, former = (_names(fields, key, source_name) for key in LIST_FIELDS)
        for parent in (*parents, *wholes):
            if parent not in entries:
                place = f"{source_name}, line {min(fields.lines.values())}"
                raise HmlcError(f"{place}: {child!r} has the unknown parent {parent!r}; correct it or add it")
            pairs.append((parent, child))
        texts = {key: _text(fields, key, source_name) for key in TEXT_FIELDS if key in fields}
        if wholes or aliases or former or texts:
            info[child] = ClassInfo(part_of=wholes, aliases=aliases, former=former, **texts)
    return assemble(pairs, entries, info, source_name, name, source)


def assemble(
    pairs: Iterable[tuple[str, str]],
    names: Iterable[str],
    info: Mapping[str, ClassInfo],
    source_name: str,
    name: str | None = None,
    source: str | None = None,
    retired: Mapping[str, Retired] | None = None,
) -> Hierarchy:
    """`Hierarchy.from_pairs` for a reader: an error, such as a cycle, names the file."""
    try:
        return Hierarchy.from_pairs(pairs, names, info, name, source, retired)
    except HmlcError as error:
        raise HmlcError(f"{source_name}: {error}") from None


def _check_header(tree: Block, source_name: str) -> None:
    for field, expected in (("format", FORMAT), ("version", str(VERSION))):
        if (found := _text(tree, field, source_name) or expected).removesuffix(".0") != expected:
            raise HmlcError(
                f"{source_name}, line {tree.lines[field]}: {field} is {found!r}, but this hmlc reads "
                f"{expected}; correct it, or upgrade hmlc if the file is newer"
            )
    _check_fields(tree, _HEADER_FIELDS, source_name)


def _check_fields(block: Block, known: Collection[str], source_name: str) -> None:
    for key in block:
        if key not in known:
            raise HmlcError(
                f"{source_name}, line {block.lines[key]}: unknown field {key!r}; the fields are "
                f"{', '.join(known)} (quote text that holds a comma)"
            )


def _text(block: Block, key: str, source_name: str) -> str | None:
    value = block.get(key)
    if value is None or isinstance(value, str):
        return value
    raise HmlcError(f"{source_name}, line {block.lines[key]}: {key!r} must be one piece of text; quote it")


def _names(block: Block, key: str, source_name: str) -> tuple[str, ...]:
    if (value := block.get(key)) is None:
        return ()
    items = value if isinstance(value, list) else [value]
    names = [item for item in items if isinstance(item, str) and item]
    if len(names) < len(items):
        raise HmlcError(
            f"{source_name}, line {block.lines[key]}: {key!r} must be a list of names, such as [a, b]; "
            "quote a name that holds a colon or brackets"
        )
    return tuple(dict.fromkeys(names))


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    """Its own class, so that the representer below affects nobody else."""


_Dumper.add_representer(
    Fields, lambda dumper, fields: dumper.represent_mapping("tag:yaml.org,2002:map", fields, flow_style=True)
)


def dump_hierarchy(hierarchy: Hierarchy) -> str:
    """The document for a hierarchy: one class a line, in class order, so that it is easy to edit and diff."""
    return yaml.dump(
        as_document(hierarchy), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 30
    )
