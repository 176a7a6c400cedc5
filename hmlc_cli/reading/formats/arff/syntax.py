"""Weka's ARFF syntax: the attributes, and the dense or sparse rows as numbers."""

import math
import operator
import re
from array import array
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.reading.opening import Source, open_text
from hmlc_cli.resources import require_memory

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_CELL = re.compile(rf"(?:^|,)\s*({_QUOTED}|[^,]*)\s*")
_WORD = re.compile(rf"{_QUOTED}|[^\s,]+")
_COMMENTED = re.compile(rf"""((?:{_QUOTED}|[^%'"])*+)%.*""")
_WEIGHT = re.compile(r",\s*\{[\d.eE+-]+\}$")
_KINDS = dict.fromkeys(("numeric", "real", "integer"), "numeric") | dict.fromkeys(
    ("string", "key", "date"), "string"
)
_BLOCK_CELLS = 1 << 19

_Line = tuple[int, str]


class Attribute(dict[str, float]):
    """A column, which maps a cell as it is written to its number, or to its place among the `levels`."""

    def __init__(self, name: str, kind: str, declared: list[str]) -> None:
        self.name, self.kind, self.declared = name, kind, declared  # numeric, nominal, string, hierarchical
        self.levels = {level: at for at, level in enumerate(declared)} if kind == "nominal" else {}

    def __missing__(self, cell: str) -> float:
        if cell.strip() == "?":  # in quotes, it is a value
            return math.nan
        if self.kind == "numeric":
            return float(unquote(cell))
        if self.kind == "nominal" and unquote(cell) not in self.levels:
            raise ValueError(cell)
        self[cell] = self.levels.setdefault(unquote(cell), len(self.levels))
        return self[cell]


@dataclass
class Arff:
    """A file's attributes, and its cells as an ndarray or a CSC matrix. NaN is ``?``."""

    name: str
    relation: str
    attributes: list[Attribute]
    lines: list[int]
    cells: Any = None

    def dense(self, columns: list[int]) -> np.ndarray:
        require_memory(
            8 * len(self.lines) * len(columns), f"{self.name} ({len(self.lines):,} x {len(columns):,})"
        )
        block = self.cells[:, columns]
        return block if isinstance(block, np.ndarray) else block.toarray()


def unquote(cell: str) -> str:
    cell = cell.strip()
    if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "'\"":
        return re.sub(r"\\(.)", lambda found: {"t": "\t", "n": "\n"}.get(found[1], found[1]), cell[1:-1])
    return cell


def parse_arff(source: Source) -> Arff:
    with open_text(source) as stream:
        lines = _content(stream)
        arff = _header(lines, source.name)
        if (first := next(lines, None)) is None:
            raise HmlcError(f"{source.name} has no rows after @data")
        arff.cells = (_sparse_rows if first[1][0] == "{" else _dense_rows)(arff, chain([first], lines))
    return arff


def _content(stream: Iterator[str]) -> Iterator[_Line]:
    for number, line in enumerate(stream, 1):
        if "%" in line and (commented := _COMMENTED.match(line)):
            line = commented[1]
        if line := line.strip():
            yield number, line


def _header(lines: Iterator[_Line], name: str) -> Arff:
    arff = Arff(name, "", [], [])
    for number, line in lines:
        keyword, place = line.split(None, 1)[0].lower(), f"{name}, line {number}"
        if keyword == "@data" and arff.attributes:
            return arff
        if keyword == "@relation":
            arff.relation = unquote(line[len(keyword) :])
            continue
        if not (found := _ATTRIBUTE.fullmatch(line)):
            raise HmlcError(f"{place}: expected @attribute NAME TYPE or @data, not {line[:40]!r}")
        kind, declared = found[2].split(None, 1)[0].lower(), []
        if found[2][0] == "{" and found[2][-1] == "}":
            kind, declared = "nominal", _cells(found[2][1:-1])
        elif kind == "hierarchical":
            declared = _cells(found[2][len(kind) :])
        elif kind not in _KINDS:
            raise HmlcError(
                f"{place}: the type {found[2][:30]!r} is not read; "
                "use numeric, {nominal, values}, string or hierarchical"
            )
        arff.attributes.append(
            Attribute(unquote(found[1]), _KINDS.get(kind, kind), [*map(unquote, declared)])
        )
    raise HmlcError(f"{name} ends before @data, so it is cut short; copy it again")


def _cells(text: str) -> list[str]:
    """Commas divide values, or where there is none, spaces."""
    cells = _CELL.findall(text) if "'" in text or '"' in text else text.split(",")
    return cells if "," in text and len(cells) > 1 else _WORD.findall(text)


def _dense_rows(arff: Arff, lines: Iterator[_Line]) -> np.ndarray:
    blocks, width = [], len(arff.attributes)
    while batch := list(islice(lines, 1 + _BLOCK_CELLS // width)):
        arff.lines += [number for number, _ in batch]
        if (block := _by_numpy(arff, [line for _, line in batch])) is None or block.shape[1] != width:
            block = np.zeros((len(batch), width))
            for row, (number, line) in zip(block, batch, strict=True):
                columns, values = _row(arff, number, line)
                row[columns] = values
        blocks.append(block)
    return np.concatenate(blocks)


def _by_numpy(arff: Arff, lines: list[str]) -> np.ndarray | None:
    """The quick way for rows with no quotes. NumPy parses each numeric column that lacks no value."""
    if any("'" in line or '"' in line or "{" in line for line in lines):
        return None
    gaps = {at for line in lines if "?" in line for at, cell in enumerate(line.split(",")) if "?" in cell}
    converters = {c: a.__getitem__ for c, a in enumerate(arff.attributes) if a.kind != "numeric" or c in gaps}
    with suppress(ValueError):
        return np.loadtxt(lines, np.float64, None, ",", converters, ndmin=2)  # type: ignore[call-overload]
    return None


def _sparse_rows(arff: Arff, lines: Iterator[_Line]) -> Any:
    from scipy.sparse import csr_array

    indices, data, pointers = array("i"), array("d"), [0]
    for number, line in lines:
        columns, values = _row(arff, number, line)
        indices.fromlist(columns)
        data.fromlist(values)
        pointers.append(len(indices))
        arff.lines.append(number)
    shape = (len(arff.lines), len(arff.attributes))
    return csr_array((np.asarray(data), np.asarray(indices), pointers), shape=shape).tocsc()


def _row(arff: Arff, number: int, line: str) -> tuple[list[int], list[float]]:
    place, width = f"{arff.name}, line {number}", len(arff.attributes)
    line = _WEIGHT.sub("", line) if line.count("{") > (line[0] == "{") else line
    if line[0] == "{":
        is_quoted = "'" in line or '"' in line
        tokens = _WORD.findall(line[1:-1]) if is_quoted else line[1:-1].replace(",", " ").split()
        cells = tokens[1::2]
        columns = list(map(int, tokens[::2])) if all(map(str.isdecimal, tokens[::2])) else [width]
        if line[-1] != "}" or len(set(columns)) != len(cells) or max(columns, default=0) >= width:
            raise HmlcError(
                f"{place}: a sparse row is {{index value, ...}}, each index once and below {width}"
            )
    else:
        cells, columns = _cells(line), list(range(width))
        if len(cells) != width:
            values = counted(len(cells), "value")
            raise HmlcError(f"{place} has {values} for {width} attributes; write ? for a missing one")
    numbers: list[float] = []
    try:
        numbers.extend(map(operator.getitem, map(arff.attributes.__getitem__, columns), cells))
    except ValueError:
        attribute, cell = arff.attributes[columns[len(numbers)]], unquote(cells[len(numbers)])
        allowed = f"one of {listing(attribute.levels)}" if attribute.levels else "a number"
        raise HmlcError(
            f"{place}: {attribute.name!r} is {cell[:40]!r}, but must be {allowed}, or ? if missing"
        ) from None
    return columns, numbers
