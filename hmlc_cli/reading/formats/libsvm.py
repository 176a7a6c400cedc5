"""LIBSVM's multi-label format: ``2,5 1:0.3 7:1``, with or without a first line of sizes.

Under a first line of two sizes, ``1:0.3 7:1`` is a row of one sparse matrix, as Parabel and Bonsai write it.
"""

import re
from array import array
from dataclasses import replace
from typing import Any

import numpy as np

from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.cells import Listed, to_matrix
from hmlc_cli.reading.formats import delimited
from hmlc_cli.reading.named import Matrices, NamedMatrix
from hmlc_cli.reading.opening import Source, open_text
from hmlc_cli.reading.options import ReadOptions, Role
from hmlc_cli.reading.table import Table
from hmlc_cli.reading.words import Words
from hmlc_cli.resources import require_memory

_LINE = re.compile(r"([+-]?\d+(, ?\d+)*)?(\s*(?<![\d,])\d+:[-+\d.eE]+)*\s*")
_SIZES = re.compile(r"(\d+) (\d+)( \d+)?")
_LABELS = re.compile(r"(?:[^\s:,]+(?:, ?[^\s:,]+)*(?=\s|$))?")


def matches(source: Source, options: ReadOptions) -> bool:
    """Half of the first lines have this form, as far as their first 500 characters, and one has a pair."""
    lines = [line.partition("#")[0] for line in source.first_lines if not _SIZES.fullmatch(line)]
    starts = [line[:500].rpartition(" ")[0] if len(line) > 500 else line for line in lines]
    fitting = [start for start in starts if _LINE.fullmatch(start)]
    return any(":" in line for line in fitting) and 2 * len(fitting) >= len(lines)


def read(source: Source, options: ReadOptions, role: Role, with_inputs: bool) -> Matrices | Table:
    """The labels, named by their numbers, and the sparse features, named by theirs."""
    sizes = _SIZES.fullmatch(source.first_lines[0])
    is_matrix = bool(sizes and not sizes[3])
    if not is_matrix and _are_pairs(source, options, role):
        return delimited.parse(source, options)
    labels, indices, values, pointers = _rows(source, sizes, "d" if is_matrix else "f")
    count = len(labels)
    if sizes and int(sizes[1]) != count:
        raise source.damaged(f"its first line promises {sizes[1]} rows, but {count} follow")
    if is_matrix and role != "features" and not any(labels):
        rows = np.arange(count).repeat(np.diff(pointers))
        used, codes = np.unique(indices, return_inverse=True)
        cells = Listed(
            source.name, None, count, rows, Words(codes.astype(np.int32), [*map(str, used)]), values
        )
        cells = replace(cells, place=lambda cell: f"{source.name}, line {rows[cell] + 2}")
        return Matrices(replace(to_matrix(cells, role, options), reading="a sparse matrix"), None)
    if role == "labels" and not with_inputs and not any(labels):
        raise HmlcError(f"{source.name} has only index:value pairs; if they are labels, pass --layout pairs")
    from scipy.sparse import csr_array

    first = 0 if sizes else int(indices.min(initial=1) > 0)
    width = max(int(indices.max(initial=first)) + 1 - first, int(sizes[2]) if sizes else 0)
    require_memory(width * 64, f"{source.name} ({width:,} features)")
    stored = csr_array(
        (values.astype(np.float32, copy=False), indices - first, pointers), shape=(count, width)
    )
    stored.sort_indices()
    numbers = [str(first + column) for column in range(width)]
    features = NamedMatrix(stored, source.name, None, numbers, listed=True, oriented=True, reading="LIBSVM")
    if role == "features":
        return Matrices(None, features)
    listed = Listed(
        source.name, None, count, *Words.of(labels).split(lambda cell: cell.replace(",", " ").split())
    )
    return Matrices(replace(to_matrix(listed, role, options), reading="LIBSVM", used={"layout"}), features)


def _are_pairs(source: Source, options: ReadOptions, role: Role) -> bool:
    """Whether the lines hold class:score pairs, as extreme classifiers write their predictions."""
    firsts = [line.split()[0] for line in source.first_lines]
    if role != "scores" or options.layout:
        return options.layout == "pairs"
    if options.id_column or all(":" in first for first in firsts):
        return True
    if all(map(str.isdigit, firsts)) and len(set(firsts)) == len(firsts):
        raise HmlcError(
            f"{source.name} could hold a row's id and class:score pairs, or LIBSVM's label and features; "
            "pass --layout pairs for the first, or --layout list"
        )
    return False


def _rows(source: Source, sizes: re.Match | None, typecode: str) -> tuple[list[str], Any, Any, Any]:
    """Each row's labels, and the indices, values and pointers of a CSR matrix."""
    labels: list[str] = []
    values: array = array(typecode)
    indices, pointers = array("i"), array("q", [0])
    promised = int(sizes[1]) if sizes and not sizes[3] else 0  # there, an empty line is a row
    with open_text(source) as stream:
        lines = enumerate(stream, 1)
        if sizes:
            next(line for _, line in lines if line.strip() == sizes[0])
        for number, raw in lines:
            line = raw.partition("#")[0].strip()
            if not line and raw != " \n" and len(labels) >= promised:  # scikit-learn's empty row is a space
                continue
            labels.append(_LABELS.match(line)[0])  # type: ignore[index]
            tokens = line[len(labels[-1]) :].replace(":", " ").split()
            try:
                columns = list(map(int, tokens[::2]))
                if not len(tokens) / 2 == line.count(":") == len(set(columns)) or min(columns, default=0) < 0:
                    raise ValueError(line)
                indices.fromlist(columns)
                values.fromlist(list(map(float, tokens[1::2])))
            except (ValueError, OverflowError):
                raise HmlcError(
                    f"{source.name}, line {number} is not LIBSVM; write labels joined by commas, "
                    "then index:value once for each feature"
                ) from None
            pointers.append(len(indices))
    return labels, np.asarray(indices), np.asarray(values), np.asarray(pointers)
