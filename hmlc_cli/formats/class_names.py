"""A table that gives each class's code its name."""

import json
import logging
import re
from collections.abc import Mapping

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.formats.headings import words
from hmlc_cli.formats.recognise import recognise
from hmlc_cli.formats.rows import warn_ignored
from hmlc_cli.formats.source import Source, Spec, open_source
from hmlc_cli.formats.table import Row, Table, is_remark
from hmlc_cli.formats.tabular.parquet import ParquetTable
from hmlc_cli.formats.text import read_text
from hmlc_cli.hierarchy.matching import match

log = logging.getLogger(__name__)

_BRACKETS = r"^<(\w+:\S+)>$"
_CODE = re.compile(r"(\w+ )?(uri|code|id|notation)|class|term|subject|key")
_NAME = re.compile(r"(\w+ )?(name|label|title|description|caption|heading)( \w+)?")


def read_class_names(spec: Spec) -> dict[str, str]:
    """From ``code, name`` rows, with or without a header, or from a JSON object."""
    source = open_source(spec)
    if recognise(source) == "json":
        return _from_json(source)
    table = ParquetTable(source) if source.kind == "parquet" else Table(source)
    rows = [row for row in table.rows(0 if table.is_typed else 1) if not is_remark(row.cells)]
    rows = rows[rows[0].cells[0].startswith("sep=") :] if rows else rows
    code, name, rows = _find_columns(rows, source.name)
    names: dict[str, str] = {}
    for row in rows:
        key = re.sub(_BRACKETS, r"\1", row.cell(code))
        title = " ".join(row.cells[name:]) if table.delimiter == " " else row.cell(name)
        if not key or len(row.cells) < 2:
            raise HmlcError(
                f"{table.place(row.line)} is not a class's code and its name; correct or remove it"
            )
        if title and names.setdefault(key, title) != title:
            raise HmlcError(f"{table.place(row.line)} gives {key!r} a second name; keep one")
    if not names:
        raise HmlcError(f"{source.name} names no class; give each line a code and a name")
    return names


def add_class_names(data: DataFile, names: Mapping[str, str], renames: Mapping[str, str]) -> None:
    """Store the names under the file's spelling of the classes, and say how well they cover them."""
    codes = [renames.get(code, code) for code in names]
    found = match([re.sub(_BRACKETS, r"\1", name) for name in data.classes], codes)
    if data.classes and (found < 0).all():
        raise HmlcError(
            f"--class-names has {listing(codes, 3)}, but the classes are {listing(data.classes, 3)}; "
            "give a table with the classes in its first column and their names in its second"
        )
    for name, at in zip(data.classes, found.tolist(), strict=True):
        if at >= 0:
            codes[at] = name
    data.set_class_names(dict(zip(codes, names.values(), strict=True)))
    if nameless := [name for name, at in zip(data.classes, found, strict=True) if at < 0]:
        log.info("--class-names lacks %s: %s", counted(len(nameless), "class"), listing(nameless))
    if spare := len(codes) - len(data.classes) + len(nameless):
        log.info(
            "--class-names has %s in no row; as --classes too, it adds them",
            counted(spare, "class"),
        )


def _find_columns(rows: list[Row], source: str) -> tuple[int, int, list[Row]]:
    """The columns of the codes and of the names, and the rows below any header."""
    for at, row in enumerate(rows[:5]):
        headings = [words(cell) for cell in row.cells]
        codes = [c for c, heading in enumerate(headings) if _CODE.fullmatch(heading)]
        names = [c for c, heading in enumerate(headings) if _NAME.fullmatch(heading)]
        code = next(iter(codes or names[:-1]), None)
        if code is not None and (name := next((c for c in names if c != code), None)) is not None:
            warn_ignored(
                source,
                "column",
                [cell for c, cell in enumerate(row.cells) if cell and c not in (code, name)],
                False,
            )
            return code, name, rows[at + 1 :]
    return 0, 1, rows


def _from_json(source: Source) -> dict[str, str]:
    try:
        names = json.loads(read_text(source))
    except ValueError:
        names = None
    if not isinstance(names, dict) or not all(isinstance(name, str) for name in names.values()):
        raise HmlcError(f"{source.name} must be one JSON object of codes and their names, or a table")
    return names
