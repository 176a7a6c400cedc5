"""Files that say one thing of each class: its name, its sense in WordNet, or the class to hang it under."""

from collections.abc import Sequence

from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.document import from_document
from hmlc_cli.hierarchy.matching import bare, match_classes
from hmlc_cli.hierarchy.yaml_tree import Block, Node, read_tree
from hmlc_cli.reading.opening import Source, Spec, open_source
from hmlc_cli.reading.read import read_names
from hmlc_cli.reading.vocabularies.load import detect_form, open_hierarchy
from hmlc_cli.reading.vocabularies.sheet import (
    ANY_NAME,
    NAME_HEADINGS,
    Sheet,
    bounded_text,
    find_column,
    read_sheet,
)

Headings = tuple[Sequence[str], Sequence[str]]  # those of the keys and of the values, the likeliest first

_CLASS = (*NAME_HEADINGS, "word", "tag")
_SENSES = _CLASS, ("sense", "synset", "wordnet")
_TARGETS = _CLASS, ("parent", "under", "maps to", "target", "code", "class")
_TITLES = (r"(\w+ )?(uri|code|id|notation)|class|term|subject|key", ANY_NAME), (ANY_NAME,)


def read_class_names(spec: Spec) -> dict[str, str]:
    """From ``code, name`` rows, with or without a header, or from a JSON object."""
    source = open_source(spec)
    starts = [line[0] for line in source.first_lines[:2]]
    if starts[:1] == ["{"] and starts != ["{", "{"]:
        names = _from_yaml(read_tree(bounded_text(source), source.name), source.name, "a code and its name")
    else:
        names = _from_sheet(_sheet(source, _TITLES), _TITLES)
    if not any(names.values()):
        raise HmlcError(f"{source.name} names no class; give each line a code and a name")
    return {bare(code): name for code, name in names.items() if name}


def read_senses(spec: Spec, classes: Sequence[str]) -> dict[str, str | None]:
    """Senses from `name: sense` YAML, a two-column table, or an earlier hierarchy. None means no sense."""
    source = open_hierarchy(spec)
    tree = read_tree(bounded_text(source), source.name) or Block() if detect_form(source) == "yaml" else None
    if tree is None:
        senses = _from_sheet(_sheet(source, _SENSES), _SENSES)
        if lone := [name for name, sense in senses.items() if not sense]:
            raise HmlcError(f"{source.name}: {lone[0]!r} has no sense; give one, as tiger.n.02, or none")
    elif isinstance(tree, Block) and isinstance(tree.get("classes"), Block):
        earlier = from_document(tree, source.name)  # it may well have more classes than the vocabulary
        senses = {name: sense for name in classes if (sense := earlier.about(name).wordnet)}
    else:
        senses = _from_yaml(tree, source.name, "a class and its sense, like 'tiger: tiger.n.02'")
    found = match_classes(list(senses), classes, source.name, "the list of classes")
    if found.extra:
        raise HmlcError(f"{found.message()}; correct or remove it")
    chosen = zip(found.names, senses.values(), strict=True)
    return {name: None if sense.lower() in ("", "none", "-") else sense for name, sense in chosen}


def read_keep(source: Source) -> dict[str, str]:
    """Labels from a list, or from a table or YAML that gives the class that each belongs under."""
    if source.suffix in (".yaml", ".yml", ".json"):
        tree = read_tree(bounded_text(source), source.name)
        if isinstance(tree, list) and all(isinstance(item, str) for item in tree):
            return dict.fromkeys(map(str, tree), "")
        return _from_yaml(tree, source.name, "a label, or 'label: class'")
    if source.kind in ("text", "xlsx"):
        sheet = _sheet(source, _TARGETS)
        # In a plain list a comma or a space is part of a name, and "0, cat" numbers the labels.
        has_columns = sheet.width == 2 and (sheet.delimiter == "\t" or source.suffix == ".csv")
        is_numbered = [row.cell(0) for row in sheet.rows[:2]] in (["0", "1"], ["1", "2"])
        is_other_table = find_column(sheet.header or sheet.rows[0].cells, NAME_HEADINGS) is not None
        if _columns(sheet.header, _TARGETS) or (has_columns and not is_numbered and not is_other_table):
            return _from_sheet(sheet, _TARGETS)
    return dict.fromkeys(read_names(source), "")


def _sheet(source: Source, headings: Headings) -> Sheet:
    return read_sheet(source, lambda cells: _columns(cells, headings) is not None)


def _columns(header: list[str], headings: Headings) -> tuple[int, int] | None:
    key = find_column(header, headings[0])
    value = find_column(header, headings[1], other_than=key)
    return None if key is None or value is None else (key, value)


def _from_sheet(sheet: Sheet, headings: Headings) -> dict[str, str]:
    mapping: dict[str, str] = {}
    key, value = _columns(sheet.header, headings) or (0, 1)
    for row in sheet.rows:
        name, said = row.cell(key), " ".join(row.cells[value:]) if sheet.delimiter == " " else row.cell(value)
        if not name:
            raise HmlcError(f"{sheet.place(row)}: this row names no class; fill it in or remove it")
        if said and mapping.get(name) not in (None, "", said):
            raise HmlcError(f"{sheet.place(row)}: {name!r} is given again, differently; keep one")
        mapping[name] = said or mapping.get(name, "")
    return mapping


def _from_yaml(tree: Node, source_name: str, entry: str) -> dict[str, str]:
    if not isinstance(tree, Block) or any(isinstance(value, Block | list) for value in tree.values()):
        raise HmlcError(f"{source_name}: expected each entry to be {entry}")
    return {key: str(value or "") for key, value in tree.items()}
