"""fastText's lines: ``__label__tea __label__oven some text``, and the output of predict and predict-prob."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hmlc_cli.errors import HmlcError
from hmlc_cli.formats.contents import Contents
from hmlc_cli.formats.entries import Pairs
from hmlc_cli.formats.numbers import Numbers
from hmlc_cli.formats.rows import check_ids
from hmlc_cli.formats.source import Source
from hmlc_cli.formats.text import open_text
from hmlc_cli.formats.vocabulary import TextColumn
from hmlc_cli.reading.named import NamedMatrix
from hmlc_cli.reading.options import ReadOptions, Role

log = logging.getLogger(__name__)

PREFIX = "__label__"
_LABEL = re.compile(rf"{PREFIX}(?<!\S{PREFIX})(\S+)")
_IN_A_CELL = re.compile(rf"[,;\"']{PREFIX}")


def is_fasttext(lines: Sequence[str]) -> bool:
    labelled = [line for line in lines if _LABEL.search(line) and not _IN_A_CELL.search(line)]
    is_header = labelled == lines[:1] and len(lines) > 1 and len({len(line.split()) for line in lines}) == 1
    return (
        bool(labelled)
        and (2 * len(labelled) > len(lines) or labelled[0].startswith(PREFIX))
        and not is_header
    )


def read_fasttext(source: Source, role: Role, options: ReadOptions) -> tuple[NamedMatrix, NamedMatrix | None]:
    """The labels or predictions, a row for each line; and with `options.text`, the text."""
    with open_text(source) as stream:
        lines = [line.strip() for line in stream]
    while role != "scores" and not lines[-1]:  # predict writes an empty line where it has no answer
        lines.pop()
    contents, numbers, texts = (
        Contents(source.name, "scores" if role == "scores" else "labels", options),
        Numbers(),
        [],
    )
    has_ids, names = options.id_column not in (None, "none"), []
    for number, line in enumerate(lines, 1):
        head, *parts = _LABEL.split(line)
        place, labels, after = (
            f"{source.name}, line {number}",
            parts[::2],
            [part.strip() for part in parts[1::2]],
        )
        if line.count(PREFIX) > len(labels):
            raise HmlcError(
                f"{place}: fastText sees {PREFIX} only at the start of a word; "
                "put spaces between the labels, and no quotation marks around the line"
            )
        if has_ids:
            name, head = [*head.split(maxsplit=1), "", ""][:2]
            names.append(name)
        if (
            labels
            and all(re.fullmatch(r"[\d.e+-]+", part) and numbers.holds(part) for part in after)
            and (role == "scores" or all("." in part for part in after))
            and not options.text
        ):
            contents.add(Pairs(labels, after), place)
            after = []
        else:
            contents.add(labels, place)
        texts.append(" ".join(filter(None, [head.strip(), *after])))
    ids = check_ids(TextColumn.of(names), contents.places.__getitem__, source, True) if has_ids else None
    matrix = replace(contents.matrix(ids, listed=True), reading="fastText's format")
    return matrix, text_inputs(matrix, texts, role, options)


def text_inputs(
    labels: NamedMatrix, texts: list[str], role: Role, options: ReadOptions
) -> NamedMatrix | None:
    """The text of a format that has only one, if --text asks for it by any name."""
    if options.text and role != "scores":
        options.heeded.add("text")
        features = np.empty((len(texts), 0), np.float32)
        return NamedMatrix(
            features, labels.source, labels.ids, [], oriented=True, text=texts, reading=labels.reading
        )
    if role == "features":
        raise HmlcError(f"{labels.source} holds text, and no features; keep the text with --text text")
    if any(texts):
        log.info("%s: ignored the text; `hmlc import --text text` keeps it", labels.source)
    return None
