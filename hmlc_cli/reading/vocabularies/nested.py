"""YAML or JSON: our own document, or classes plainly nested under their parents."""

import logging
from collections.abc import Iterable, Iterator
from typing import TypeGuard

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.document import CLASS_FIELDS, assemble, from_classes, from_document
from hmlc_cli.hierarchy.matching import repeats
from hmlc_cli.hierarchy.yaml_tree import Block, Node, read_tree
from hmlc_cli.reading.vocabularies.doubts import check_direction, check_spellings

log = logging.getLogger(__name__)

_WRAPPER_KEYS = ("hierarchy", "taxonomy", "classes")
_NAME_KEYS = ("name", "label", "LabelName", "id")
_LINK_KEYS = ("parent", "parents", "supercategory", "target")
_CHILDREN_KEYS = ("children", "Subcategory", "Part")


def read_yaml(text: str, source_name: str, as_written: bool = False) -> Hierarchy:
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
    listed = _read_pairs(tree, source_name)
    hierarchy = listed or _read_nested(tree, source_name)
    if not as_written:
        remedy = "write each pair as [parent, child]" if listed else "write 'PARENT: [CHILD, CHILD]'"
        check_direction(hierarchy, source_name, remedy)
        check_spellings(hierarchy, source_name)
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
    places = list(_places(tree, None, False, source_name))
    pairs = list(dict.fromkeys((parent, name) for parent, name in places if parent is not None))
    if shared := repeats(child for _, child in pairs):
        names = counted(len(shared), "name")
        log.info(
            "%s: %s under several parents, each read as one class: %s", source_name, names, listing(shared)
        )
    return assemble(pairs, [name for _, name in places], {}, source_name)


def _places(
    node: Node, parent: str | None, is_listed: bool, source_name: str
) -> Iterator[tuple[str | None, str]]:
    """Each class in a node, after its parent."""
    members: Iterable[tuple[str, Node]] = ()
    if isinstance(node, list):
        for item in node:
            yield from _places(item, parent, True, source_name)
    elif isinstance(node, str):
        members = [(node, None)] if node or is_listed else []
    elif node is not None and (record := _as_record(node, is_listed, source_name)):
        members = [record]
    elif node and list(node) == ["children"] and isinstance(node["children"], Block | list) and not is_listed:
        yield from _places(node["children"], parent, False, source_name)
    elif node:
        members = node.items()
    for name, below in members:
        if not name.strip():
            where = f"under {parent!r}" if parent else "at the top level"
            raise HmlcError(f"{source_name}: a class {where} has an empty name; name it or remove it")
        yield parent, name
        yield from _places(below, name, False, source_name)


def _as_record(block: Block, is_listed: bool, source_name: str) -> tuple[str, Node] | None:
    """Read `{name: animal, children: [...]}`, the layout of D3 and Open Images."""
    name = next((value for key in _NAME_KEYS if isinstance(value := block.get(key), str)), None)
    children = [block[key] for key in _CHILDREN_KEYS if key in block]
    if is_listed and (key := next((k for k in _LINK_KEYS if k in block), None)):
        raise HmlcError(
            f"{source_name}, line {block.lines[key]}: a list of records with {key!r} is not a nested "
            "hierarchy; save it as a table with the columns parent and child"
        )
    if name is None or not (children or is_listed):
        return None
    return name, children[0] if len(children) == 1 else children
