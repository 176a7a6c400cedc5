"""JSON Lines: an object for each line of the table."""

import json
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.matrices import POSITIVE, UNKNOWN
from hmlc_cli.writing.content import Escape, Lines, Wide, numerals

_NOT_FINITE = {"nan": "null", "inf": "1e999", "-inf": "-1e999"}


def write(content: Wide | Lines, stream: TextIO, escape: Escape = None) -> None:
    """One column of names is a single list. Decisions are each row's classes, or null if it is unknown."""

    def name(text: str) -> str:
        return json.dumps(text, ensure_ascii=escape is not None).replace("\x7f", "\\u007f")

    def template(keys: list[str]) -> str:
        return "{" + ", ".join(f"{key.replace('%', '%%')}: %s" for key in keys) + "}"

    if isinstance(content, Lines):
        blocks, record = (
            content.as_text(name, _numbers, "null"),
            template([*map(name, content.columns)]) + "\n",
        )
        if len(content.columns) == 1:
            stream.write("[" + ", ".join(cell for lines in blocks for (cell,) in lines) + "]\n")
        else:
            stream.writelines("".join(record % line for line in lines) for lines in blocks)
        return
    names, key = [*map(name, content.headings)], content.role.replace("decisions", "labels")
    by_class = template(names)
    for ids, block in content.blocks():
        if content.role == "decisions":
            rows = ["null" if UNKNOWN in row[:1] else _positives(row, names) for row in block]
        else:
            cells, width = _numbers(block.ravel()), len(names)
            rows = [by_class % tuple(cells[at * width : (at + 1) * width]) for at in range(len(ids))]
        stream.write(
            "".join(f'{{"id": {name(i)}, "{key}": {row}}}\n' for i, row in zip(ids, rows, strict=True))
        )


def _positives(labels: NDArray, names: list[str]) -> str:
    return "[" + ", ".join(names[column] for column in np.flatnonzero(labels == POSITIVE)) + "]"


def _numbers(values: NDArray) -> list[str]:
    cells = numerals(values, "null")
    return cells if np.isfinite(values).all() else [_NOT_FINITE.get(cell, cell) for cell in cells]
