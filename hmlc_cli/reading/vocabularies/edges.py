"""A table with one edge, or one class and its parent, in each row."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from hmlc_cli.errors import HmlcError, UsageError, listing
from hmlc_cli.hierarchy.codes import Entry, from_codes
from hmlc_cli.hierarchy.dag import ClassInfo, Hierarchy
from hmlc_cli.hierarchy.document import assemble
from hmlc_cli.hierarchy.matching import bare
from hmlc_cli.hierarchy.paths import from_paths
from hmlc_cli.reading.headings import words
from hmlc_cli.reading.opening import Source
from hmlc_cli.reading.vocabularies.doubts import check_direction, check_first_row
from hmlc_cli.reading.vocabularies.identified import unique_names
from hmlc_cli.reading.vocabularies.paths import names_levels
from hmlc_cli.reading.vocabularies.sheet import (
    ANY_NAME,
    MISSING,
    NAME_HEADINGS,
    Row,
    Sheet,
    find_column,
    read_sheet,
)

_KINDS_OF_NAME = ("", " name", " label", " class", " category", " node")
_LEVELS = ("supercategory", "coarse", "coarse label", "coarse class")
_PARENTS = [f"parent{kind}" for kind in (*_KINDS_OF_NAME, "s", " id", " code")]
_PARENTS += ["superclass", "hypernym", "broader", *_LEVELS, "source", "from"]
_CHILDREN = [f"child{kind}" for kind in (*_KINDS_OF_NAME, "ren")]
_CHILDREN += ["subclass", "subcategory", "hyponym", "narrower", "fine", "fine label", "fine class"]
_CHILDREN += [*NAME_HEADINGS, "target", "to"]
_CODES = ["child id", "child code", "id", "code", "uri"]
_HEADINGS = {*_PARENTS, *_CHILDREN, *_CODES, "description", "index"}
_URI = re.compile(r"<?\w+://\S+|<\w+:\S+>")
_IS_PART = {"": False, "is a": False, "isa": False, "part of": True}


class _Edge(NamedTuple):
    row: Row
    parent: str  # empty for a root
    child: str
    code: str
    is_part: bool
    description: str


def read_edges(
    source: Source, columns: Sequence[str] = (), header: bool | None = None, as_written: bool = False
) -> Hierarchy:
    """Read parent and child from `columns`, else from the columns so headed, else from the first two."""
    if len(columns) not in (0, 2):
        raise UsageError("--columns takes two columns for edges: the parent's, then the child's")
    sheet = read_sheet(source, _is_header, header, columns)
    are_labelled_uris = all(
        _URI.fullmatch(row.cell(0)) and not _URI.fullmatch(row.cell(1)) for row in sheet.rows
    )
    if are_labelled_uris and not columns and sheet.column(_PARENTS) is None:
        return _annif_vocabulary(sheet)
    parent, child = sheet.chosen or _headed_columns(sheet.header) or _first_columns(sheet, header)
    edges = _read_rows(sheet, parent, child)
    if header is None and not sheet.header and not as_written:
        check_first_row([row.cells[:2] for row in sheet.rows], sheet.place(sheet.rows[0]))
    if _codes_tell_names_apart(edges):
        entries = [Entry(edge.row.line, edge.code, edge.child, edge.description or None) for edge in edges]
        return from_codes(entries, sheet.name)
    edges, titles = _with_names_for_ids(edges, sheet)
    heading = words(Row(0, sheet.header).cell(parent))
    if heading in _LEVELS and _repeats_a_name(edges):
        return from_paths([[name for name in (edge.parent, edge.child) if name] for edge in edges])
    if loop := next((edge for edge in edges if edge.parent == edge.child), None):
        raise HmlcError(
            f"{sheet.place(loop.row)}: {loop.child!r} is its own parent, which is a cycle; "
            "leave a root's parent empty, or give the two classes different names"
        )
    names = [name for edge in edges for name in (edge.parent, edge.child) if name]
    pairs = [(edge.parent, edge.child) for edge in edges if edge.parent]
    hierarchy = assemble(pairs, names, _described(edges, titles), sheet.name)
    if not (columns or as_written) and (heading not in _PARENTS or heading in ("source", "from")):
        check_direction(hierarchy, sheet.name, "if each child comes first, head the columns child and parent")
    return hierarchy


def _annif_vocabulary(sheet: Sheet) -> Hierarchy:
    """Unrelated classes, each named by its first label. Notations and other languages are aliases."""
    label, titles, aliases = sheet.column([ANY_NAME]) or 1, dict[str, str](), defaultdict[str, set[str]](set)
    for row in sheet.rows:
        uri = bare(row.cell(0))
        titles.setdefault(uri, row.cell(label) or uri)
        aliases[uri].update(cell for cell in row.cells[1:] if cell not in ("", titles[uri]))
    info = {
        name: ClassInfo(code=uri, title=titles[uri], aliases=tuple(sorted(aliases[uri])))
        for uri, name in unique_names(titles).items()
    }
    return Hierarchy(list(info), info=info)


def _is_header(cells: list[str]) -> bool:
    return _headed_columns(cells) is not None or find_column(cells[:1], ["uri"]) is not None


def _headed_columns(header: list[str]) -> tuple[int, int] | None:
    parent, child = find_column(header, _PARENTS), find_column(header, _CHILDREN + _CODES)
    if parent is not None and child is None and words(header[parent]) == "parent" and len(header) == 2:
        child = 1 - parent
    return None if parent is None or child is None else (parent, child)


def _first_columns(sheet: Sheet, header: bool | None) -> tuple[int, int]:
    """Without known headings, a row is a parent, a child and perhaps their relation."""
    first = sheet.header or sheet.rows[0].cells
    is_other_table = names_levels(first) or all(words(text) in _HEADINGS for text in first)
    has_more = any(words(row.cell(2)) not in _IS_PART or row.cells[3:] for row in sheet.rows)
    if sheet.width < 2 or has_more or (header is None and is_other_table):
        raise HmlcError(
            f"{sheet.name}: expected the columns parent and child, but found {listing(first)}\n"
            "head them so, or convert the file with hmlc build-hierarchy: --columns PARENT,CHILD, "
            "or --from paths, codes or wordnet. A table of codes and names is for --class-names"
        )
    return 0, 1


def _read_rows(sheet: Sheet, parent: int, child: int) -> list[_Edge]:
    code, description = sheet.column(_CODES), sheet.column(("description", "definition"))
    code = None if code in (parent, child) else code
    relation = sheet.column(("relation", "relationship"))
    other = sheet.column(("kind", "type")) if sheet.header else None if sheet.chosen else 2
    if relation is None and all(words(row.cell(other)) in _IS_PART for row in sheet.rows):
        relation = other  # "kind" as often says something else, such as "leaf"
    sheet.note_unused(parent, child, code, relation, description)
    known, edges = {row.cell(column) for row in sheet.rows for column in (child, code)}, []
    for row in sheet.rows:
        above, below, kind = row.cell(parent), row.cell(child), words(row.cell(relation))
        if not below and (not above or row.cell(code)):
            raise HmlcError(f"{sheet.place(row)}: this row names no class; fill it in or remove it")
        if kind not in _IS_PART:
            raise HmlcError(
                f"{sheet.place(row)}: the relation {row.cell(relation)!r} does not make a parent; "
                "keep only is_a and part_of rows"
            )
        if not below:  # a class on its own
            above, below = "", above
        if (above in MISSING or above == "-1") and above not in known:
            above = ""
        edges.append(_Edge(row, above, below, bare(row.cell(code)), _IS_PART[kind], row.cell(description)))
    return edges


def _repeats_a_name(edges: list[_Edge]) -> bool:
    """Whether two levels, and no more, use a name twice, as they often do `other`."""
    pairs = {(edge.parent, edge.child) for edge in edges if edge.parent}
    children = {child for _, child in pairs}
    inner = {parent for parent, child in pairs if (parent, parent) not in pairs}
    return children.isdisjoint(inner) and (len(children) < len(pairs) or any(p == c for p, c in pairs))


def _codes_tell_names_apart(edges: list[_Edge]) -> bool:
    """Whether, as in CORINE, one name has several codes and the codes spell out the same edges."""
    names = {edge.code: edge.child for edge in edges}
    if "" in names or not len(set(names.values())) < len(names) == len(edges):
        return False
    prefixes = ([names.get(edge.code[:end]) for end in range(len(edge.code))] for edge in edges)
    return all(not edge.parent or edge.parent in above for edge, above in zip(edges, prefixes, strict=True))


def _with_names_for_ids(edges: list[_Edge], sheet: Sheet) -> tuple[list[_Edge], dict[str, str]]:
    """The edges of a table such as `id, name, parent_id` between names, and the title of each id."""
    titles = {edge.code: edge.child for edge in edges if edge.code}
    parents = {edge.parent: bare(edge.parent).removesuffix(".0") for edge in edges}  # as pandas writes ids
    by_id = [edge if edge.parent in titles else edge._replace(parent=parents[edge.parent]) for edge in edges]
    named = {edge.parent for edge in edges} & {edge.child for edge in edges}
    if len({edge.parent for edge in by_id} & titles.keys()) <= len(named):
        return edges, {}
    for edge in by_id:
        if edge.code and titles[edge.code] != edge.child:
            raise HmlcError(f"{sheet.place(edge.row)}: the id {edge.code!r} names two classes; change one")
        if edge.parent not in titles and edge.parent not in ("", "0"):
            raise HmlcError(
                f"{sheet.place(edge.row)}: {edge.child!r} has the unknown parent {edge.parent!r}; "
                "add a row with that id, or leave the parent empty"
            )
    names = unique_names(titles)
    edges = [e._replace(parent=names.get(e.parent, ""), child=names.get(e.code, e.child)) for e in by_id]
    return edges, titles


def _described(edges: list[_Edge], titles: dict[str, str]) -> dict[str, ClassInfo]:
    by_child: dict[str, list[_Edge]] = defaultdict(list)
    for edge in edges:
        if edge.code or edge.is_part or edge.description:
            by_child[edge.child].append(edge)
    info = {}
    for child, own in by_child.items():
        code = next((edge.code for edge in own if edge.code), "")
        info[child] = ClassInfo(
            part_of=tuple(dict.fromkeys(edge.parent for edge in own if edge.is_part and edge.parent)),
            code=code or None,
            title=None if titles.get(code) == child else titles.get(code),
            description=next((edge.description for edge in own if edge.description), None),
        )
    return info
