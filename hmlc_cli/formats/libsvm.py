"""LIBSVM's multi-label format: ``2,5 1:0.3 7:1``, with or without a first line of sizes.

Under a first line of two sizes, ``1:0.3 7:1`` is a row of one sparse matrix, as Parabel and Bonsai write it.
"""

import re
from array import array
from dataclasses import replace
from typing import Any

import numpy as np

from hmlc_cli.errors import HmlcError
from hmlc_cli.formats import pairs
from hmlc_cli.formats.source import Source
from hmlc_cli.formats.text import open_text
from hmlc_cli.formats.vocabulary import TextColumn, Vocabulary
from hmlc_cli.reading.named import NamedMatrix
from hmlc_cli.reading.options import ReadOptions, Role
from hmlc_cli.resources import require_memory

_LINE = re.compile(r"([+-]?\d+(, ?\d+)*)?(\s*(?<![\d,])\d+:[-+\d.eE]+)*")
SHAPE = re.compile(r"(\d+) (\d+)")
_SIZES = re.compile(r"(\d+) (\d+)( \d+)?")
_LABELS = re.compile(r"(?:[^\s:,]+(?:, ?[^\s:,]+)*(?=\s|$))?")


def is_libsvm(lines: list[str]) -> bool:
    """Whether a text's first lines, stripped, are in this format."""
    lines = [
        line.partition("#")[0][:500].rpartition(" ")[0] if len(line) > 500 else line.partition("#")[0]
        for line in lines
    ]
    lines = lines[bool(lines and _SIZES.fullmatch(lines[0])) :]
    fitting = [line for line in lines if _LINE.fullmatch(line.strip())]
    return any(":" in line for line in fitting) and 2 * len(fitting) >= len(lines)


def read_libsvm(
    source: Source, role: Role, options: ReadOptions
) -> tuple[NamedMatrix | None, NamedMatrix | None]:
    """The labels, named by their numbers, and the sparse features, named by theirs."""
    from scipy.sparse import csr_array

    label_cells, which = Vocabulary(), array("i")
    indices, values, pointers = array("i"), array("f"), array("q", [0])
    declared, is_matrix = None, False
    with open_text(source) as stream:
        for number, raw in enumerate(stream, 1):
            line = raw.partition("#")[0].strip()
            is_row = raw == " \n" or (is_matrix and declared and len(which) < int(declared[1]))
            if not line and not is_row:  # scikit-learn writes an empty row as one space
                continue
            if not which and not declared and (declared := _SIZES.fullmatch(line)):
                if is_matrix := not declared[3]:
                    values = array("f" if role == "features" else "d")
                continue
            labels = _LABELS.match(line)[0]  # type: ignore[index]
            tokens = line[len(labels) :].replace(":", " ").split()
            try:
                columns: Any = list(map(int, tokens[::2]))
                if (
                    2 * line.count(":") != len(tokens)
                    or len(set(columns)) < len(columns)
                    or min(columns, default=0) < 0
                ):
                    raise ValueError
                indices.fromlist(columns)
                values.fromlist(list(map(float, tokens[1::2])))
            except (ValueError, OverflowError):
                raise HmlcError(
                    f"{source.name}, line {number} is not LIBSVM; write labels joined by commas, "
                    "then index:value once for each feature"
                ) from None
            which.append(label_cells[labels])
            pointers.append(len(indices))
    count = len(which)
    if declared and int(declared[1]) != count:
        raise source.damaged(f"its first line promises {declared[1]} rows, but {count} follow")
    if is_matrix and role != "features" and label_cells.words == [""]:
        rows = TextColumn(np.repeat(np.arange(count), np.diff(pointers)), list(map(str, range(count))))
        numbers, columns = np.unique(indices, return_inverse=True)
        classes = TextColumn(columns, list(map(str, numbers)))
        matrix = pairs.from_pairs(
            source.name,
            rows,
            classes,
            np.asarray(values),
            lambda pair: f"{source.name}, line {rows.codes[pair] + 2}",
            role,
            options,
        )
        return replace(matrix, ids=None, reading="a sparse matrix of class:value pairs"), None
    lists = [[label.strip() for label in cell.split(",") if label] for cell in label_cells.words]
    matrix = pairs.from_lists(
        source.name,
        None,
        count,
        np.arange(count),
        lists,
        np.asarray(which),
        "scores" if role == "scores" else "labels",
        options,
    )
    used = np.asarray(indices)
    first = 0 if declared else int(used.min(initial=1) > 0)
    width = max(int(used.max(initial=first)) + 1 - first, int(declared[2]) if declared else 0)
    require_memory(width * 64, f"{source.name} ({width:,} features)")
    features = csr_array(
        (np.asarray(values, np.float32), used - first, np.asarray(pointers)), shape=(count, width)
    )
    features.sort_indices()
    return matrix, NamedMatrix(
        features, source.name, None, [str(first + i) for i in range(width)], listed=True, oriented=True
    )
