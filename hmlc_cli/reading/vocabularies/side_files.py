"""The side files of `build-hierarchy`: chosen senses, and the labels to keep."""

from __future__ import annotations

from collections.abc import Sequence

from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.document import from_document
from hmlc_cli.hierarchy.matching import match_classes
from hmlc_cli.hierarchy.yaml_tree import Block, Node, read_tree
from hmlc_cli.reading.opening import Source, Spec
from hmlc_cli.reading.read import read_names
from hmlc_cli.reading.vocabularies.load import detect_form, open_hierarchy
from hmlc_cli.reading.vocabularies.sheet import (
    NAME_HEADINGS,
    Row,
    Sheet,
    bounded_text,
    find_column,
    read_sheet,
)

_SENSES = ("sense", "synset", "wordnet")
_TARGETS = ("parent", "under", "maps to", "target", "code", "class")
_SENSES_EXPECTED = "expected a class and its sense on each line, like 'tiger: tiger.n.02'"


def read_senses(spec: Spec, classes: Sequence[str]) -> dict[str, str | None]:
    """Senses from `name: sense` YAML, a two-column table, or an earlier hierarchy. None means no sense."""
    source = open_hierarchy(spec)
    if detect_form(source) != "yaml":
        rows = _pairs(_read_pairs(source, _SENSES), _SENSES)
        if lone := next((row for row in rows if not row.cell(1)), None):
            raise HmlcError(f"{source.name}, line {lone.line}: {_SENSES_EXPECTED}")
    elif isinstance(tree := read_tree(bounded_text(source), source.name) or Block(), Block) and isinstance(
        tree.get("classes"), Block
    ):
        earlier = from_document(tree, source.name)  # it may well have more classes than the vocabulary
        rows = [Row(0, [name, sense]) for name in classes if (sense := earlier.about(name).wordnet)]
    else:
        rows = _yaml_pairs(tree, f"{source.name}: {_SENSES_EXPECTED}")
    senses = _as_mapping(rows, source)
    match = match_classes(list(senses), classes, source.name, "the list of classes")
    if match.extra:
        raise HmlcError(f"{match.message()}; correct or remove it")
    chosen = zip(match.names, senses.values(), strict=True)
    return {name: None if (sense or "-").lower() in ("none", "-") else sense for name, sense in chosen}


def read_keep(source: Source) -> dict[str, str | None]:
    """Labels from a list, or from a table or YAML that gives the class that each belongs under."""
    if source.suffix in (".yaml", ".yml", ".json"):
        tree = read_tree(bounded_text(source), source.name)
        if isinstance(tree, list) and all(isinstance(item, str) for item in tree):
            return dict.fromkeys(map(str, tree))
        return _as_mapping(
            _yaml_pairs(tree, f"{source.name}: expected a list, or 'label: class' lines"), source
        )
    if source.kind in ("text", "xlsx"):
        sheet = _read_pairs(source, _TARGETS)
        # In a plain list a comma or a space is part of a name, and "0, cat" numbers the labels.
        has_columns = sheet.width == 2 and (sheet.delimiter == "\t" or source.suffix == ".csv")
        is_numbered = [row.cell(0) for row in sheet.rows[:2]] in (["0", "1"], ["1", "2"])
        is_other = find_column(sheet.header or sheet.rows[0].cells, NAME_HEADINGS) is not None
        if _columns(sheet.header, _TARGETS) or (has_columns and not is_numbered and not is_other):
            return _as_mapping(_pairs(sheet, _TARGETS), source)
    return dict.fromkeys(read_names(source))


def _read_pairs(source: Source, values: Sequence[str]) -> Sheet:
    return read_sheet(source, lambda cells: _columns(cells, values) is not None)


def _columns(header: list[str], values: Sequence[str]) -> tuple[int, int] | None:
    key, value = find_column(header, (*NAME_HEADINGS, "word", "tag")), find_column(header, values)
    return None if key is None or value is None or key == value else (key, value)


def _pairs(sheet: Sheet, values: Sequence[str]) -> list[Row]:
    key, value = _columns(sheet.header, values) or (0, 1)
    return [Row(row.line, [row.cell(key), row.cell(value)]) for row in sheet.rows]


def _yaml_pairs(tree: Node, complaint: str) -> list[Row]:
    if not isinstance(tree, Block) or any(isinstance(value, Block | list) for value in tree.values()):
        raise HmlcError(complaint)
    return [Row(tree.lines[key], [key, str(value or "")]) for key, value in tree.items()]


def _as_mapping(rows: list[Row], source: Source) -> dict[str, str | None]:
    mapping: dict[str, str | None] = {}
    for line, (key, value) in rows:
        if not key:
            raise HmlcError(f"{source.name}, line {line}: this row has no name; fill it in or remove it")
        if mapping.setdefault(key, value or None) != (value or None):
            raise HmlcError(f"{source.name}, line {line}: {key!r} is given again, differently; keep one")
    return mapping
