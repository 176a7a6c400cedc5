"""Tables that give each class's code its name: --class-names, and Annif's vocabularies."""

import re

from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import ClassInfo, Hierarchy
from hmlc_cli.hierarchy.matching import bare
from hmlc_cli.hierarchy.yaml_tree import read_tree
from hmlc_cli.reading.headings import words
from hmlc_cli.reading.opening import Spec, open_source
from hmlc_cli.reading.vocabularies.identified import unique_names
from hmlc_cli.reading.vocabularies.sheet import Sheet, bounded_text, read_sheet

_CODE = re.compile(r"(\w+ )?(uri|code|id|notation)|class|term|subject|key")
_NAME = re.compile(r"(\w+ )?(name|label|title|description|caption|heading)( \w+)?")
_URI = re.compile(r"<?\w+://\S+|<\w+:\S+>")


def read_class_names(spec: Spec) -> dict[str, str]:
    """From ``code, name`` rows, with or without a header, or from a JSON object."""
    source = open_source(spec)
    if not source.start.lstrip().startswith("{") or (
        len(source.first_lines) > 1 and source.first_lines[1][0] == "{"
    ):
        return _titles(read_sheet(source, lambda cells: _columns(cells) is not None))
    tree = read_tree(bounded_text(source), source.name)
    if not isinstance(tree, dict) or not all(isinstance(name, str) for name in tree.values()):
        raise HmlcError(f"{source.name} must be one JSON object of codes and their names, or a table")
    return {bare(code): str(name) for code, name in tree.items()}


def annif_vocabulary(sheet: Sheet) -> Hierarchy | None:
    """Unrelated classes, if each row is a URI and a label."""
    if not all(_URI.fullmatch(row.cell(0)) and not _URI.fullmatch(row.cell(1)) for row in sheet.rows):
        return None
    titles = _titles(sheet)
    names = unique_names(titles)
    others = {
        bare(row.cells[0]): set(row.cells[1:]) - {""} for row in sheet.rows
    }  # notations, other languages
    info = {
        name: ClassInfo(code=uri, title=titles[uri], aliases=tuple(sorted(others[uri] - {titles[uri]})))
        for uri, name in names.items()
    }
    return Hierarchy(list(info), info=info)


def _columns(header: list[str]) -> tuple[int, int] | None:
    """The columns of the codes and of the names."""
    codes = [column for column, text in enumerate(header) if _CODE.fullmatch(words(text))]
    names = [column for column, text in enumerate(header) if _NAME.fullmatch(words(text))]
    pairs = ((code, name) for code in codes or names for name in names if name != code)
    return next(pairs, None)


def _titles(sheet: Sheet) -> dict[str, str]:
    code, name = _columns(sheet.header) or (0, 1)
    titles: dict[str, str] = {}
    for row in sheet.rows:
        key = bare(row.cell(code))
        title = " ".join(row.cells[name:]) if sheet.delimiter == " " else row.cell(name)
        if not key or sheet.width < 2:
            raise HmlcError(f"{sheet.place(row)} is not a class's code and its name; correct or remove it")
        if title and titles.setdefault(key, title) != title:
            raise HmlcError(f"{sheet.place(row)} gives {key!r} a second name; keep one")
    if not titles:
        raise HmlcError(f"{sheet.name} names no class; give each line a code and a name")
    return titles
