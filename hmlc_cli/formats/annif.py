"""Annif's files: a corpus of short texts, a folder of documents, and the output of `annif suggest`."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.formats.contents import Contents
from hmlc_cli.formats.entries import Pairs
from hmlc_cli.formats.fasttext import text_inputs
from hmlc_cli.formats.rows import check_ids
from hmlc_cli.formats.source import Source
from hmlc_cli.formats.text import open_text, read_text
from hmlc_cli.formats.vocabulary import TextColumn
from hmlc_cli.reading.named import NamedMatrix
from hmlc_cli.reading.options import ReadOptions, Role

log = logging.getLogger(__name__)

_URI = r"<\w+:[^\s<>]+>"
_SUBJECT = rf"{_URI}|https?://[^\s;|,]+"
_DOCUMENT = re.compile(rf"([^\t]*)\t\s*+((?:(?>{_SUBJECT})\s*)*)")
_SUGGESTION = re.compile(rf"({_URI})\t([^\t]*)(?:\t.*)?\t([-+\d.eE]+)")
_HEADING = "Suggestions for "


def is_corpus(lines: Sequence[str], options: ReadOptions) -> bool:
    """Whether lines are a text, a tab and URIs. A first cell with no space is an id, unless it is --text."""
    texts = [found[1] for line in lines if (found := _DOCUMENT.fullmatch(line))]
    is_text = options.text or ("\t<" in "".join(lines) and 2 * sum(" " in t for t in texts) > len(texts))
    is_headed = bool(lines) and "\t" in lines[0] and not _DOCUMENT.fullmatch(lines[0])
    return bool(texts and is_text) and not is_headed and options.id_column in (None, "none")


def is_suggestions(lines: Sequence[str]) -> bool:
    uris = [found[1] for line in lines if (found := _SUGGESTION.fullmatch(line))]
    return bool(uris) and (lines[0].startswith(_HEADING) or len(set(uris)) == len(lines))


def read_corpus(source: Source, role: Role, options: ReadOptions) -> tuple[NamedMatrix, NamedMatrix | None]:
    contents, texts = Contents(source.name, "scores" if role == "scores" else "labels", options), []
    with open_text(source) as stream:
        for number, line in enumerate(stream, 1):
            if not line.strip():
                continue
            if not (found := _DOCUMENT.fullmatch(line.rstrip("\n"))):
                raise HmlcError(
                    f"{source.name}, line {number} is not a text, a tab and <URI>s; correct or remove it"
                )
            texts.append(found[1].strip())
            contents.add(re.findall(_SUBJECT, found[2]), f"{source.name}, line {number}")
    matrix = replace(contents.matrix(None), reading="Annif's corpus of short texts (see --id-column)")
    return matrix, text_inputs(matrix, texts, role, options)


def read_suggestions(source: Source, role: Role, options: ReadOptions) -> tuple[NamedMatrix, None]:
    """A row for each document, whose id is its file's name without the extension."""
    if role != "scores":
        raise HmlcError(f"{source.name} holds Annif's suggestions, which are scores and not {role}")
    head, *parts = re.split(rf"(?m)^{_HEADING}(.*)$", read_text(source))
    contents, paths = Contents(source.name, role, options), [Path(path.strip()) for path in parts[::2]]
    for place, text in zip(paths or [Path("-")], parts[1::2] or [head], strict=True):
        contents.add(_suggested(text.splitlines(), f"{source.name}, {place}"), f"{source.name}, {place}")
    ids = check_ids(TextColumn.of(path.stem for path in paths), contents.places.__getitem__, source, True)
    return replace(contents.matrix(ids if paths else None, listed=True), reading="Annif's suggestions"), None


def read_folder(source: Source, role: Role, options: ReadOptions) -> tuple[NamedMatrix, NamedMatrix | None]:
    """For each NAME.txt, the subjects in NAME.tsv or NAME.key, or the suggestions in NAME.annif."""
    suffixes = (".annif",) if role == "scores" else (".tsv", ".key")
    files = {path.name: path for path in source.path.iterdir() if not path.name.startswith(".")}
    stems = sorted({path.stem for path in files.values() if path.suffix in (".txt", *suffixes)})
    found = [next((files[stem + end] for end in suffixes if stem + end in files), None) for stem in stems]
    has_documents = any(f"{path.stem}.txt" in files for path in found if path)
    if not (has_documents or options.text or (role == "scores" and any(found))):
        raise HmlcError(
            f"{source.name} is a folder; name a file, or a folder with Annif's NAME.txt and NAME{suffixes[0]}"
        )
    if lone := [stem for stem, path in zip(stems, found, strict=True) if path is None]:
        log.warning(
            "%s has no %s file for %s: %s",
            source.name,
            suffixes[0],
            counted(len(lone), "text"),
            listing(lone),
        )
    contents = Contents(source.name, "scores" if role == "scores" else "labels", options)
    for path in found:
        lines = read_text(path).splitlines() if path and path.stat().st_size else []
        contents.add(path and (_suggested if role == "scores" else _subjects)(lines, str(path)), str(path))
    matrix = replace(
        contents.matrix(TextColumn.of(stems), listed=True), reading="a folder of Annif's documents"
    )
    paths = [source.path / f"{stem}.txt" for stem in stems]
    texts = [
        read_text(path) if options.text and path.exists() and path.stat().st_size else "" for path in paths
    ]
    return matrix, text_inputs(matrix, texts, role, options)


def _suggested(lines: Iterable[str], place: str) -> Pairs:
    rows = []
    for line in filter(None, map(str.strip, lines)):
        if not (found := _SUGGESTION.fullmatch(line)):
            raise HmlcError(
                f"{place}: {line[:60]!r} is not a <URI>, a name and a score; correct or remove it"
            )
        rows.append(found)
    return Pairs(*([row[group] for row in rows] for group in (1, 3, 2)))


def _subjects(lines: Iterable[str], place: str) -> Pairs:
    """Each line has a URI and a name, or only one of them."""
    rows = [[*line.strip().split("\t"), ""] for line in lines if line.strip()]
    return Pairs([row[0] for row in rows], [1] * len(rows), [row[1] for row in rows])
