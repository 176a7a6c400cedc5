"""fastText's lines: ``__label__tea __label__oven some text``, and the output of predict and predict-prob."""

import re

import numpy as np
import pyarrow as pa

from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.formats.nested import NAMES, by_class
from hmlc_cli.reading.opening import Source, open_text
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.table import Stated, Table, strings

PREFIX = "__label__"
_LABEL = re.compile(rf"{PREFIX}(?<!\S{PREFIX})(\S+)")
_SCORES = re.compile(rf"({PREFIX}\S+\s+-?\d+(\.\d+)?(e[-+]?\d+)?\s*)*")


def matches(source: Source, options: ReadOptions) -> bool:
    """A line starts with a label, or most have one. In a table, labels are cells, or only in the header."""
    lines = source.first_lines
    labelled = [line for line in lines if _LABEL.search(line) and not re.search(f"[,;\"']{PREFIX}", line)]
    if not labelled or lines[0].startswith('{"'):
        return False
    is_header = labelled == lines[:1] and len(lines) > 1 and len({len(line.split()) for line in lines}) == 1
    return not is_header and (2 * len(labelled) > len(lines) or labelled[0].startswith(PREFIX))


def parse(source: Source, options: ReadOptions) -> Table:
    """A row for each line. With --id-column, its first word is its id."""
    with open_text(source) as stream:
        lines = [line.strip() for line in stream]
    while not lines[-1] and _LABEL.sub("", lines[0]).strip() and not _SCORES.fullmatch(lines[0]):
        lines.pop()  # but not from predictions, where an empty line is a row with no answer
    columns, has_ids = {}, options.id_column not in (None, "none")
    if has_ids:
        ids, lines = map(list, zip(*([*line.split(maxsplit=1), "", ""][:2] for line in lines), strict=True))
        columns["id"] = strings(ids)
    parts = [_LABEL.split(line) for line in lines]  # text, label, text, label, ...
    for number, (line, pieces) in enumerate(zip(lines, parts, strict=True), 1):
        if line.count(PREFIX) > len(pieces) // 2:
            raise HmlcError(
                f"{source.name}, line {number}: fastText sees {PREFIX} only at the start of a word; "
                "put spaces between the labels, and no quotation marks around the line"
            )
    if not options.text and all(map(_SCORES.fullmatch, lines)):
        columns["scores"] = by_class([dict(zip(p[1::2], map(float, p[2::2]), strict=True)) for p in parts])
    else:
        columns["labels"] = pa.array([pieces[1::2] for pieces in parts], NAMES)
        columns["text"] = strings([" ".join(filter(None, map(str.strip, pieces[::2]))) for pieces in parts])
    numbers, stated = np.arange(1, len(lines) + 1), Stated.by_name(columns)
    return Table(source.name, pa.table(columns), numbers, "line", "fastText", stated, used={"id_column"})
