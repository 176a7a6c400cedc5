"""YAML or JSON: our own document, or classes plainly nested under their parents."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterator
from typing import TypeGuard

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.document import CLASS_FIELDS, assemble, from_classes, from_document
from hmlc_cli.hierarchy.yaml_tree import Block, Node, read_tree
from hmlc_cli.reading.vocabularies.direction import doubt_direction

log = logging.getLogger(__name__)

_WRAPPER_KEYS = ("hierarchy", "taxonomy", "classes")
_NAME_KEYS = ("name", "label", "LabelName", "id")
_LINK_KEYS = ("parent", "parents", "supercategory", "target")
_CHILDREN_KEYS = ("children", "Subcategory", "Part")


def read_yaml(text: str, source_name: str) -> Hierarchy:
    """Read any YAML or JSON form of a hierarchy."""
    tree = read_tree(text, source_name)
    if not isinstance(tree, Block | list):
        raise HmlcError(f"{source_name}: holds no classes; nest them, as in 'animal: [cat, dog]'")
    if isinstance(tree, Block):
        if _is_document(tree):
            return from_document(tree, source_name)
        if _lists_parents(tree):
            return from_classes(tree, source_name)
        tree = _unwrap(tree, source_name)
    if (listed := _read_pairs(tree, source_name)) is not None:
        doubt_direction(listed, source_name, "write each pair as [parent, child]")
        return listed
    if isinstance(tree, Block) and all(value and isinstance(value, str) for value in tree.values()):
        child, count = Counter(map(str, tree.values())).most_common(1)[0] if tree else ("", 0)
        if count > 1:
            raise HmlcError(
                f"{source_name} seems to give each class its parent, but nesting puts {child!r} below "
                f"{count} classes\nwrite 'PARENT: [CHILD, CHILD]', or 'CHILD: {{parents: [PARENT]}}'"
            )
    hierarchy = _read_nested(tree, source_name)
    doubt_direction(hierarchy, source_name, "nest children under their parents")
    return hierarchy


def _read_pairs(tree: Node, source_name: str) -> Hierarchy | None:
    """A list of [parent, child] pairs, alone or as `edges` beside a list of `nodes`."""
    nodes: Node = []
    if isinstance(tree, Block) and tree.keys() <= {"edges", "nodes"}:
        nodes, tree = tree.get("nodes") or [], tree.get("edges")
    if not tree or not isinstance(tree, list) or not _are_names(nodes):
        return None
    pairs = [(pair[0], pair[1]) for pair in tree if _are_names(pair) and len(pair) == 2]
    if len(pairs) < len(tree):
        return None
    return assemble(pairs, [*nodes, *(name for pair in pairs for name in pair)], {}, source_name)


def _are_names(node: Node) -> TypeGuard[list[str]]:
    return isinstance(node, list) and all(isinstance(name, str) and name.strip() for name in node)


def _is_document(tree: Block) -> bool:
    declared, classes = tree.get("format"), tree.get("classes")
    if isinstance(declared, str) and (declared.startswith("hmlc") or classes is not None):
        return True
    return isinstance(classes, Block) and any(
        isinstance(fields, Block) and not fields.keys().isdisjoint(("parent", *CLASS_FIELDS))
        for fields in classes.values()
    )


def _lists_parents(tree: Block) -> bool:
    """Whether this is a document's `classes` alone, which nesting would misread as a class 'parents'."""
    return any(
        isinstance(fields, Block) and {"parent", "parents", "part_of"} & {*fields} for fields in tree.values()
    )


def _unwrap(tree: Block, source_name: str) -> Node:
    """The classes of a settings file that keeps them under a key such as `hierarchy`."""
    for key in _WRAPPER_KEYS:
        if isinstance(tree.get(key), Block | list):
            if others := [other for other in tree if other != key]:
                log.info(
                    "%s: reading the classes under %r and ignoring %s", source_name, key, listing(others)
                )
            return tree[key]
    return tree


def _read_nested(tree: Node, source_name: str) -> Hierarchy:
    names: list[str] = []
    pairs: list[tuple[str, str]] = []
    pending: list[tuple[str | None, Iterator[tuple[str, Node]]]] = [(None, _members(tree, source_name))]
    while pending:
        parent, members = pending[-1]
        if (member := next(members, None)) is None:
            pending.pop()
            continue
        name, below = member
        if not name.strip():
            where = f"under {parent!r}" if parent else "at the top level"
            raise HmlcError(f"{source_name}: a class {where} has an empty name; name it or remove it")
        names.append(name)
        if parent is not None:
            pairs.append((parent, name))
        pending.append((name, _members(below, source_name)))
    shared = [
        name for name, count in Counter(child for _, child in dict.fromkeys(pairs)).items() if count > 1
    ]
    if shared:
        log.info(
            "%s: %s under several parents, each read as one class: %s",
            source_name,
            counted(len(shared), "name"),
            listing(shared),
        )
    return assemble(pairs, names, {}, source_name)


def _members(node: Node, source_name: str) -> Iterator[tuple[str, Node]]:
    """The classes directly in a node, each with whatever is nested in it."""
    pending = [(node, False)]
    while pending:
        item, is_listed = pending.pop()
        if isinstance(item, str):
            if item or is_listed:
                yield item, None
        elif isinstance(item, list):
            pending += [(inner, True) for inner in reversed(item)]
        elif isinstance(item, Block):
            if record := _as_record(item, is_listed, source_name):
                yield record
            elif list(item) == ["children"] and isinstance(item["children"], Block | list) and not is_listed:
                pending.append((item["children"], False))
            else:
                yield from item.items()


def _as_record(block: Block, is_listed: bool, source_name: str) -> tuple[str, Node] | None:
    """Read `{name: animal, children: [...]}`, the layout of D3 and Open Images."""
    name = next((value for key in _NAME_KEYS if isinstance(value := block.get(key), str)), None)
    children = [block[key] for key in _CHILDREN_KEYS if key in block]
    if is_listed and (key := next((k for k in _LINK_KEYS if k in block), None)):
        raise HmlcError(
            f"{source_name}, line {block.lines[key]}: a list of records with {key!r} is not a nested "
            "hierarchy; save it as a table with the columns parent and child"
        )
    return (name, children) if name is not None and (children or is_listed) else None
