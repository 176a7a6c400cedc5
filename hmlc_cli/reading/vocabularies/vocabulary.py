"""The side files of `build-hierarchy`: a vocabulary, chosen senses, and the classes to keep."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from typing import Any

import numpy as np

from hmlc_cli.data.codes import POSITIVE, TRAIN
from hmlc_cli.data.labels import read_given
from hmlc_cli.data.regions import as_csr, equal, within
from hmlc_cli.errors import HmlcError
from hmlc_cli.formats.native import open_data_file
from hmlc_cli.formats.source import Source, Spec, open_source
from hmlc_cli.formats.table import Row, Table
from hmlc_cli.hierarchy.document import from_document
from hmlc_cli.hierarchy.yaml_tree import Block, Node, read_tree
from hmlc_cli.reading.read import is_data_file, read_names
from hmlc_cli.reading.vocabularies.load import detect_form, open_hierarchy
from hmlc_cli.reading.vocabularies.rows import (
    NAME_HEADINGS,
    all_rows,
    bounded_text,
    check_size,
    find_column,
    top_rows,
)

_Pair = tuple[int, str, str]  # line, name, value

_NO_SENSE = ("none", "-")
_SENSE_HEADINGS = ("sense", "synset", "wordnet")
_TARGET_HEADINGS = ("parent", "under", "maps to", "target", "code", "class")
_SENSES_EXPECTED = "expected a class and its sense on each line, like 'tiger: tiger.n.02'"


def read_vocabulary(spec: Spec) -> tuple[list[str], Any]:
    """Class names and, from a data file, a SciPy matrix of the positives that a learner may see.

    What an earlier hierarchy added or inferred is left out, or it would be evidence for itself.
    """
    source = open_source(spec)
    if source.part or not is_data_file(source):
        return read_names(source), None
    with open_data_file(source) as data:
        given = ~data.derived()
        classes = [name for name, is_given in zip(data.classes, given, strict=True) if is_given]
        if not data.has("labels"):
            return classes, None
        positive = within(equal(read_given(data, "labels").values, POSITIVE), data.split() == TRAIN)
        return classes, as_csr(positive)[:, np.flatnonzero(given)]


def read_senses(spec: Spec, classes: Sequence[str]) -> dict[str, str | None]:
    """Senses from `name: sense` YAML, a two-column table, or an earlier hierarchy. None means no sense."""
    source = open_hierarchy(spec)
    known = set(classes)
    if detect_form(source) != "yaml":
        table = Table(source)
        entries = _headed_pairs(table, _SENSE_HEADINGS) or _pairs(all_rows(table), 0, 1)
        if lone := next((line for line, _, sense in entries if not sense), None):
            raise HmlcError(f"{table.place(lone)}: {_SENSES_EXPECTED}")
    else:
        tree = read_tree(bounded_text(source), source.name) or Block()
        if isinstance(tree, Block) and isinstance(tree.get("classes"), Block):
            info = from_document(tree, source.name).info  # it may well have more classes than the vocabulary
            entries = [(0, name, info[name].wordnet or "") for name in classes if name in info]
            entries = [entry for entry in entries if entry[2]]
        else:
            entries = _yaml_pairs(tree, f"{source.name}: {_SENSES_EXPECTED}")
    for line, name, _ in entries:
        if name not in known:
            close = difflib.get_close_matches(name.lower(), classes, n=1)
            remedy = f"did you mean {close[0]!r}?" if close else "remove the line"
            raise HmlcError(f"{source.name}, line {line}: {name!r} is not one of the classes; {remedy}")
    return _as_mapping(
        [(line, name, "" if s.lower() in _NO_SENSE else s) for line, name, s in entries], source
    )


def read_keep(source: Source) -> dict[str, str | None]:
    """Labels from a list or a data file, or from a table or YAML that gives the class each belongs under."""
    if source.kind not in ("text", "xlsx"):
        return dict.fromkeys(read_vocabulary(source)[0])
    check_size(source)
    if source.suffix in (".yaml", ".yml", ".json"):
        tree = read_tree(bounded_text(source), source.name)
        if isinstance(tree, list) and all(isinstance(item, str) for item in tree):
            return dict.fromkeys(map(str, tree))
        return _as_mapping(
            _yaml_pairs(tree, f"{source.name}: expected a list, or 'label: class' lines"), source
        )
    table = Table(source)
    if entries := _headed_pairs(table, _TARGET_HEADINGS):
        return _as_mapping(entries, source)
    # In a plain list a comma or a space is part of a name, and "0, cat" numbers the labels.
    has_columns = table.delimiter == "\t" or source.suffix == ".csv"
    is_numbered = [row.cells[0] for row in table.sample[:2]] in (["0", "1"], ["1", "2"])
    if (
        table.width == 2
        and has_columns
        and not is_numbered
        and find_column(table.sample[0], NAME_HEADINGS) is None
    ):
        return _as_mapping(_pairs(all_rows(table), 0, 1), source)
    return dict.fromkeys(read_names(source))


def _headed_pairs(table: Table, value_headings: Sequence[str]) -> list[_Pair]:
    """The rows under a header that has a column of names and one of `value_headings`; else none."""
    rows = all_rows(table)
    for position, row in top_rows(table, rows):
        key, value = find_column(row, (*NAME_HEADINGS, "word", "tag")), find_column(row, value_headings)
        if key is not None and value is not None and key != value:
            return _pairs(rows[position + 1 :], key, value)
    return []


def _pairs(rows: Sequence[Row], key: int, value: int) -> list[_Pair]:
    return [(row.line, row.cell(key), row.cell(value)) for row in rows]


def _yaml_pairs(tree: Node, complaint: str) -> list[_Pair]:
    if not isinstance(tree, Block) or any(isinstance(value, Block | list) for value in tree.values()):
        raise HmlcError(complaint)
    return [(tree.lines[key], key, str(value or "")) for key, value in tree.items()]


def _as_mapping(pairs: list[_Pair], source: Source) -> dict[str, str | None]:
    mapping: dict[str, str | None] = {}
    for line, key, value in pairs:
        if not key:
            raise HmlcError(f"{source.name}, line {line}: this row has no name; fill it in or remove it")
        if mapping.setdefault(key, value or None) != (value or None):
            raise HmlcError(f"{source.name}, line {line}: {key!r} is given again, differently; keep one")
    return mapping
