"""The side files of `build-hierarchy`: a vocabulary, chosen senses, and the classes to keep."""

from __future__ import annotations

import difflib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import TRAIN, UNKNOWN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.labels import read_given
from hmlc_cli.errors import HmlcError
from hmlc_cli.formats.hierarchies.load import detect_form, open_hierarchy
from hmlc_cli.formats.hierarchies.rows import (
    NAME_HEADINGS,
    all_rows,
    bounded_text,
    cell,
    check_size,
    content_lines,
    find_column,
)
from hmlc_cli.formats.read import is_data_file, read_names
from hmlc_cli.formats.source import Source, Spec, open_source
from hmlc_cli.formats.table import Table
from hmlc_cli.hierarchy.document import from_document
from hmlc_cli.hierarchy.yaml_tree import Block, read_tree

_NO_SENSE = ("", "none", "-")
_TARGET_HEADINGS = ("parent", "under", "maps to", "target", "code")


def read_vocabulary(spec: Spec) -> tuple[list[str], NDArray[np.int8] | None]:
    """Class names and, from a data file, the labels that a learner may see.

    What an earlier hierarchy added or inferred is left out, or it would be evidence for itself.
    """
    source = open_source(spec)
    if source.part or not is_data_file(source):
        return read_names(source), None
    with DataFile.from_stream(open(source.plain_path, "rb"), source.name) as data:
        given = ~data.derived()
        classes = [name for name, is_given in zip(data.classes, given, strict=True) if is_given]
        if not data.has("labels"):
            return classes, None
        labels = read_given(data, "labels").values
        labels[data.split() != TRAIN] = UNKNOWN
        return classes, labels[:, given]


def read_senses(spec: Spec, classes: Sequence[str]) -> dict[str, str | None]:
    """Senses from `name: sense` YAML, a two-column table, or an earlier hierarchy. None means no sense."""
    source = open_hierarchy(spec)
    known = set(classes)
    if detect_form(source) != "yaml":
        table = Table(source)
        rows = all_rows(table)
        is_headed = bool(rows) and find_column(rows[0], ("sense", "synset", "wordnet")) == 1
        for row in rows:
            if not cell(row, 1):
                raise HmlcError(
                    f"{table.place(row.line)}: expected a class and its sense, like 'tiger: tiger.n.02'"
                )
        entries = [(row.line, cell(row, 0), cell(row, 1)) for row in rows[is_headed:]]
    else:
        tree = read_tree(bounded_text(source), source.name) or Block()
        if isinstance(tree, Block) and isinstance(tree.get("classes"), Block):
            info = from_document(tree, source.name).info  # it may well have more classes than the vocabulary
            entries = [
                (0, name, about.wordnet) for name, about in info.items() if about.wordnet and name in known
            ]
        elif isinstance(tree, Block) and not any(isinstance(v, Block | list) for v in tree.values()):
            entries = [(tree.lines[name], name, str(sense or "")) for name, sense in tree.items()]
        else:
            raise HmlcError(
                f"{source.name}: expected one class and its sense a line, like 'tiger: tiger.n.02'"
            )
    senses: dict[str, str | None] = {}
    for line, name, text in entries:
        sense = None if text.lower() in _NO_SENSE else text
        if name not in known:
            close = difflib.get_close_matches(name.lower(), classes, n=1)
            remedy = f"did you mean {close[0]!r}?" if close else "remove the line"
            raise HmlcError(f"{source.name}, line {line}: {name!r} is not one of the classes; {remedy}")
        if senses.setdefault(name, sense) != sense:
            raise HmlcError(f"{source.name}, line {line}: a second sense for {name!r}; keep one")
    return senses


def read_keep(source: Source) -> dict[str, str | None]:
    """Labels from a list or a data file, or from a table or YAML that gives the class each belongs under."""
    if source.kind not in ("text", "xlsx"):
        return dict.fromkeys(read_vocabulary(source)[0])
    check_size(source)
    if source.suffix in (".yaml", ".yml", ".json"):
        tree = read_tree(bounded_text(source), source.name)
        if isinstance(tree, Block) and not any(isinstance(v, Block | list) for v in tree.values()):
            return {label: str(target) if target else None for label, target in tree.items()}
        if isinstance(tree, list) and all(isinstance(item, str) for item in tree):
            return dict.fromkeys(map(str, tree))
        raise HmlcError(f"{source.name}: expected a list of labels, or 'label: class' lines")
    has_tabs = source.kind == "text" and any("\t" in line for _, line in content_lines(bounded_text(source)))
    table = Table(source, "\t" if has_tabs else None)
    rows = all_rows(table)
    label = find_column(rows[0], NAME_HEADINGS) if rows else None
    target = find_column(rows[0], _TARGET_HEADINGS) if rows else None
    if label is not None and table.width == 2 and find_column(rows[0], ("class",)) == 1 - label:
        target = 1 - label
    if label is not None and target is not None:
        rows = rows[1:]
    elif (
        label is None
        and table.width == 2
        and (has_tabs or source.kind == "xlsx" or source.suffix == ".csv")
        and not all(row.cells[0].isdecimal() for row in rows)
    ):
        label, target = 0, 1
    else:
        return dict.fromkeys(read_names(source))
    labels: dict[str, str | None] = {}
    for row in rows:
        name, place = cell(row, label), cell(row, target) or None
        if not name or labels.setdefault(name, place) != place:
            raise HmlcError(
                f"{table.place(row.line)}: the label is empty or given twice; give each label one row"
            )
    return labels
