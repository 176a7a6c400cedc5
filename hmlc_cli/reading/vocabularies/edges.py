"""A table with one edge, or one class and its parent, in each row."""

from __future__ import annotations

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hmlc_cli.errors import HmlcError, UsageError, listing
from hmlc_cli.formats.headings import words
from hmlc_cli.formats.source import Source
from hmlc_cli.formats.table import Row, Table
from hmlc_cli.hierarchy.codes import Entry, from_codes
from hmlc_cli.hierarchy.dag import ClassInfo, Hierarchy
from hmlc_cli.hierarchy.document import assemble
from hmlc_cli.hierarchy.paths import from_paths
from hmlc_cli.reading.vocabularies.direction import doubt_direction
from hmlc_cli.reading.vocabularies.rows import (
    NAME_HEADINGS,
    all_rows,
    choose_columns,
    find_column,
    names_levels,
    note_columns,
    top_rows,
)

log = logging.getLogger(__name__)

_PARENT_HEADINGS = (
    *(
        f"parent{kind}"
        for kind in ("", "s", " name", " label", " class", " category", " node", " id", " code")
    ),
    *(
        "superclass",
        "supercategory",
        "hypernym",
        "broader",
        "coarse",
        "coarse label",
        "coarse class",
        "source",
        "from",
    ),
)
_CHILD_HEADINGS = (
    *(f"child{kind}" for kind in ("", "ren", " name", " label", " class", " category", " node")),
    *("subclass", "subcategory", "hyponym", "narrower", "fine", "fine label", "fine class"),
    *NAME_HEADINGS,
    *("target", "to"),
)
_CODE_HEADINGS = ("child id", "child code", "id", "code")
_HEADINGS = frozenset([*_PARENT_HEADINGS, *_CHILD_HEADINGS, *_CODE_HEADINGS, "description", "index"])
_LEVEL_HEADING = re.compile(r"coarse|supercategory")
_KINDS = {"": False, "is a": False, "isa": False, "part of": True}
_NO_PARENT = frozenset(["-", "-1", "NA", "N/A", "#N/A", "NULL", "null", "None", "nan", "NaN"])


@dataclass(frozen=True)
class _Layout:
    parent: int
    child: int
    first_row: int = 0
    code: int | None = None
    kind: int | None = None
    description: int | None = None


@dataclass(frozen=True)
class _Edge:
    line: int
    parent: str  # empty for a root
    child: str
    code: str
    is_part: bool
    description: str


def read_edges(source: Source, columns: Sequence[str] = (), header: bool | None = None) -> Hierarchy:
    """Read parent and child from `columns`, else from the columns so headed, else from the first two."""
    table = Table(source)
    rows = all_rows(table)
    if not rows:
        raise HmlcError(f"{table.name}: holds no classes, only comments")
    layout = _find_layout(table, rows, columns, header)
    edges = [_read_edge(table, row, layout) for row in rows[layout.first_row :]]
    if not edges:
        raise HmlcError(f"{table.name}: holds a header but no classes; add a row for each parent and child")
    titles = rows[layout.first_row - 1].cells if layout.first_row else []
    if titles:
        used = (layout.parent, layout.child, layout.code, layout.kind, layout.description)
        note_columns(table, rows[layout.first_row - 1], used)
    elif header is None:
        _doubt_first_row(edges, table)
    known = {text for edge in edges for text in (edge.child, edge.code)}
    edges = [replace(e, parent="") if e.parent in _NO_PARENT and e.parent not in known else e for e in edges]
    if _repeats_names_across_levels(edges):
        return from_codes([Entry(e.line, e.code, e.child, e.description or None) for e in edges], table.name)
    edges = _resolve_ids(edges, table)
    if titles and _LEVEL_HEADING.match(words(titles[layout.parent])) and _repeats_a_name(edges):
        return from_paths([[name for name in (edge.parent, edge.child) if name] for edge in edges])
    if loop := next((edge for edge in edges if edge.parent == edge.child), None):
        raise HmlcError(
            f"{table.place(loop.line)}: {loop.child!r} is its own parent, which is a cycle; "
            "leave a root's parent empty, or give the two classes different names"
        )
    names = [name for edge in edges for name in (edge.parent, edge.child) if name]
    pairs = [(edge.parent, edge.child) for edge in edges if edge.parent]
    hierarchy = assemble(pairs, names, _describe(edges), table.name)
    if not columns and not any(words(title).startswith("parent") for title in titles):
        doubt_direction(hierarchy, table.name, "head its columns child and parent")
    return hierarchy


def _doubt_first_row(edges: list[_Edge], table: Table) -> None:
    """A header in words of its own shares no name with the rows, where most of those share one."""
    uses = Counter(name for edge in edges for name in (edge.parent, edge.child))
    alone = [uses[edge.parent] == uses[edge.child] == 1 for edge in edges]
    if len(edges) > 2 and alone[0] and 4 * sum(alone[1:]) < len(edges):
        log.warning(
            "%s: read %r and %r as classes; if that is a header, change it to parent and child",
            *(table.place(edges[0].line), edges[0].parent, edges[0].child),
        )


def _repeats_a_name(edges: list[_Edge]) -> bool:
    """Whether two levels, and no more, have a name under several parents, as `other` often is."""
    pairs = {(edge.parent, edge.child) for edge in edges if edge.parent}
    children = {child for _, child in pairs}
    return len(children) < len(pairs) and children.isdisjoint(parent for parent, _ in pairs)


def _find_layout(table: Table, rows: list[Row], columns: Sequence[str], header: bool | None) -> _Layout:
    if columns:
        if len(columns) != 2:
            raise UsageError("--columns takes two columns for edges: the parent's, then the child's")
        (parent, child), position = choose_columns(table, rows, columns)
        if position is not None:
            return _headed_layout(rows, position, parent, child)
        is_headed = header or (header is None and find_column(rows[0], _PARENT_HEADINGS) is not None)
        return _Layout(parent, child, int(is_headed))
    for position, row in [] if header is False else top_rows(table, rows):
        above = find_column(row, _PARENT_HEADINGS)
        below = find_column(row, _CHILD_HEADINGS + _CODE_HEADINGS)
        if above is not None and below is None and words(row.cells[above]) == "parent" and table.width == 2:
            below = 1 - above
        if above is not None and below is not None:
            return _headed_layout(rows, position, above, below)
    body = rows[1:] if header else rows
    has_kinds = all(words(row.cell(2)) in _KINDS and not any(row.cells[3:]) for row in body)
    is_unknown_header = names_levels(rows[0]) or all(words(text) in _HEADINGS for text in rows[0].cells)
    if table.width < 2 or not has_kinds or (header is None and is_unknown_header):
        raise HmlcError(
            f"{table.place(rows[0].line)}: expected the columns parent and child, but found "
            f"{listing(rows[0].cells)}\nhead them so, or convert the file with hmlc build-hierarchy: "
            "--from edges --columns PARENT,CHILD, or --from paths, codes or wordnet"
        )
    return _Layout(0, 1, int(bool(header)), kind=2)


def _headed_layout(rows: list[Row], position: int, parent: int, child: int) -> _Layout:
    header = rows[position]
    code = find_column(header, _CODE_HEADINGS)
    kind = find_column(header, ("relation", "relationship"))
    other = find_column(header, ("kind", "type"))  # as often says something else, such as "leaf"
    if kind is None and all(words(row.cell(other)) in _KINDS for row in rows[position + 1 :]):
        kind = other
    description = find_column(header, ("description", "definition"))
    return _Layout(parent, child, position + 1, None if code in (parent, child) else code, kind, description)


def _read_edge(table: Table, row: Row, layout: _Layout) -> _Edge:
    parent, child = row.cell(layout.parent), row.cell(layout.child)
    if not child and (not parent or row.cell(layout.code)):
        raise HmlcError(f"{table.place(row.line)}: this row names no class; fill it in or remove it")
    kind = words(row.cell(layout.kind))
    if kind not in _KINDS:
        raise HmlcError(
            f"{table.place(row.line)}: the relation {row.cell(layout.kind)!r} does not make a parent; "
            "keep only is_a and part_of rows"
        )
    if not child:  # a class on its own
        parent, child = "", parent
    return _Edge(row.line, parent, child, row.cell(layout.code), _KINDS[kind], row.cell(layout.description))


def _describe(edges: list[_Edge]) -> dict[str, ClassInfo]:
    by_child: dict[str, list[_Edge]] = defaultdict(list)
    for edge in edges:
        if edge.code or edge.is_part or edge.description:
            by_child[edge.child].append(edge)
    return {
        child: ClassInfo(
            part_of=tuple(dict.fromkeys(row.parent for row in rows if row.is_part and row.parent)),
            code=next((row.code for row in rows if row.code), None),
            description=next((row.description for row in rows if row.description), None),
        )
        for child, rows in by_child.items()
    }


def _repeats_names_across_levels(edges: list[_Edge]) -> bool:
    """Whether, as in CORINE, one name has several codes and the codes spell out the same edges."""
    names = {edge.code: edge.child for edge in edges}
    return (
        len(set(names.values())) < len(names) == len(edges)
        and "" not in names
        and all(
            any(names.get(edge.code[:length]) == edge.parent for length in range(len(edge.code)))
            for edge in edges
            if edge.parent
        )
    )


def _resolve_ids(edges: list[_Edge], table: Table) -> list[_Edge]:
    """Put names in place of ids, in a table such as `id, name, parent_id`."""
    names = {edge.code: edge.child for edge in edges if edge.code}
    parents = {edge.parent for edge in edges if edge.parent}
    if len(parents & names.keys()) <= len(parents & {edge.child for edge in edges}):
        return edges
    for edge in edges:
        if edge.code and names[edge.code] != edge.child:
            raise HmlcError(f"{table.place(edge.line)}: the id {edge.code!r} names two classes; change one")
        if edge.parent not in names and edge.parent not in ("", "0"):
            raise HmlcError(
                f"{table.place(edge.line)}: {edge.child!r} has the unknown parent {edge.parent!r}; "
                "add a row with that id, or leave the parent empty"
            )
    counts = Counter(names.values())
    names = {code: name if counts[name] == 1 else f"{name} ({code})" for code, name in names.items()}
    return [replace(e, parent=names.get(e.parent, ""), child=names.get(e.code, e.child)) for e in edges]
