"""Annif's files: a corpus of short texts, a folder of documents, and the output of `annif suggest`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.formats.json import from_records, loads
from hmlc_cli.reading.opening import Source, open_text, read_text
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.table import Stated, Table

_URI = r"<\w+:[^\s<>]+>"
_SUBJECT = rf"{_URI}|https?://[^\s;|,]+"
_DOCUMENT = re.compile(rf"([^\t]*)\t\s*+((?:(?>{_SUBJECT})\s*)*)")
_SUGGESTION = re.compile(rf"({_URI})\t([^\t]*)(?:\t.*)?\t([-+\d.eE]+)")
_HEADING = "Suggestions for "
_SUFFIXES = (".txt", ".json", ".annif")

_Records = list[tuple[int, dict[str, Any]]]


def matches(source: Source, options: ReadOptions) -> bool:
    if source.kind == "folder":
        return any(path.suffix in _SUFFIXES for path in source.path.iterdir())
    return not options.layout and (
        _is_suggestions(source.first_lines) or _is_corpus(source.first_lines, options)
    )


def parse(source: Source, options: ReadOptions) -> Table:
    if source.kind == "folder":
        table = replace(
            from_records(source.name, _folder(source, options), "document"), title="Annif's folder"
        )
    elif _is_suggestions(source.first_lines):
        table = replace(from_records(source.name, _suggestions(source), "line"), title="Annif's suggestions")
    else:
        table = replace(from_records(source.name, _corpus(source), "line"), title="Annif's corpus")
    return replace(
        table, stated=replace(Stated.by_name(table.cells.column_names), titles=table.stated.titles)
    )


def _is_corpus(lines: Sequence[str], options: ReadOptions) -> bool:
    """Whether lines are a text, a tab and URIs. A first cell with no space is an id, unless it is --text."""
    texts = [found[1] for line in lines if (found := _DOCUMENT.fullmatch(line))]
    if not texts or options.id_column not in (None, "none"):
        return False
    if "\t" in lines[0] and not _DOCUMENT.fullmatch(lines[0]):  # a header
        return False
    return bool(options.text) or ("\t<" in "".join(lines) and 2 * sum(" " in t for t in texts) > len(texts))


def _is_suggestions(lines: Sequence[str]) -> bool:
    uris = [found[1] for line in lines if (found := _SUGGESTION.fullmatch(line))]
    return bool(uris) and (lines[0].startswith(_HEADING) or len(set(uris)) == len(lines))


def _corpus(source: Source) -> _Records:
    records = []
    with open_text(source) as stream:
        for number, line in enumerate(stream, 1):
            if found := _DOCUMENT.fullmatch(line.rstrip("\n")):
                record = {"labels": re.findall(_SUBJECT, found[2]), "text": found[1]}
                records += [(number, record)] if line.strip() else []
            elif line.strip():
                raise HmlcError(
                    f"{source.name}, line {number} is not a text, a tab and <URI>s; correct or remove it"
                )
    return records


def _suggestions(source: Source) -> _Records:
    """A row for each document, whose id is its file's name without the extension."""
    records: _Records = []
    with open_text(source) as stream:
        for number, line in enumerate(stream, 1):
            if line.startswith(_HEADING):
                records.append((number, {"id": Path(line.removeprefix(_HEADING).strip()).stem, "scores": []}))
            elif line.strip():
                records = records or [(number, {"scores": []})]
                records[-1][1]["scores"].append(_suggestion(line, f"{source.name}, line {number}"))
    return records


def _folder(source: Source, options: ReadOptions) -> _Records:
    """NAME.json, or NAME.txt with its subjects in NAME.tsv or NAME.key; and any suggestions in NAME.annif."""
    files = sorted(path for path in source.path.iterdir() if not path.name.startswith("."))
    documents: dict[str, dict] = {path.stem: {"id": path.stem} for path in files if path.suffix in _SUFFIXES}
    for path in files:
        wanted = path.suffix in (".json", ".annif", ".tsv", ".key") or (
            path.suffix == ".txt" and options.text
        )
        if not wanted or path.stem not in documents:
            continue
        record, text = documents[path.stem], read_text(path) if path.stat().st_size else ""
        lines = [line for line in text.split("\n") if line.strip()]
        if path.suffix == ".txt":
            record["text"] = text
        elif path.suffix == ".annif":
            record["scores"] = [_suggestion(line, str(path)) for line in lines]
        elif path.suffix == ".json":
            record |= _json_document(loads(text, str(path)), path)
        else:  # a URI and a name, or only one of them
            record["labels"] = [dict(zip(("uri", "label"), line.split("\t"), strict=False)) for line in lines]
    if not options.text and not any(record.keys() & {"labels", "scores"} for record in documents.values()):
        raise HmlcError(
            f"{source.name} is a folder; name a file, or a folder with Annif's NAME.txt and NAME.tsv"
        )
    return list(enumerate(documents.values(), 1))


def _json_document(document: Any, path: Path) -> dict[str, Any]:
    if not isinstance(document, dict) or not document.keys() & {"text", "metadata", "subjects"}:
        raise HmlcError(f"{path} is not a document as Annif reads them; name a file in place of the folder")
    metadata = {key: value for key, value in (document.get("metadata") or {}).items() if key != "id"}
    return metadata | {"text": document.get("text"), "labels": document.get("subjects")}


def _suggestion(line: str, place: str) -> dict[str, Any]:
    if not (found := _SUGGESTION.fullmatch(line.strip())):
        raise HmlcError(f"{place}: {line[:60]!r} is not a <URI>, a name and a score; correct or remove it")
    return {"uri": found[1], "label": found[2], "score": found[3]}
