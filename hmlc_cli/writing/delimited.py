"""TSV and CSV that `reading` gives back unchanged, and that no spreadsheet runs."""

import re
from functools import partial
from typing import TextIO

from hmlc_cli.writing.content import Escape, Lines, Wide, numerals

_FORMULA = re.compile(r"'*[=+\-@]")
_PLAIN_NUMBER = re.compile(r"-\d+(\.\d+)?")


def write(content: Wide | Lines, stream: TextIO, escape: Escape = None, delimiter: str = "\t") -> None:
    name = partial(cell, delimiter=delimiter, escape=escape)
    if isinstance(content, Lines):
        stream.write(delimiter.join(map(name, content.columns)) + "\n")
        for lines in content.as_text(name, numerals, ""):
            stream.write("".join(delimiter.join(line) + "\n" for line in lines))
        return
    stream.write(delimiter.join(["id", *map(name, content.headings)]) + "\n")
    for ids, block in content.blocks():
        cells, width = numerals(block.ravel()), block.shape[1]
        rows = ([name(row_id), *cells[at * width : (at + 1) * width]] for at, row_id in enumerate(ids))
        stream.write("".join(delimiter.join(row) + "\n" for row in rows))


def cell(text: str, delimiter: str = "\t", escape: Escape = None) -> str:
    """A user's text as one cell."""
    if _FORMULA.match(text.lstrip()) and not _PLAIN_NUMBER.fullmatch(text):
        text = f"'{text.lstrip()}"  # a spreadsheet would run it; `reading.table.tidy` undoes this
    if escape:
        text = escape(text)
    marks = '"\n\r\t' + ",;" * (delimiter == ",")  # Excel splits a CSV file at semicolons in half the world
    return '"' + text.replace('"', '""') + '"' if any(mark in text for mark in marks) else text
