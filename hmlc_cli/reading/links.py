"""Tables that relate rows to one another: a group for each, or the edges of networks between them."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.matching import match
from hmlc_cli.reading.describing.body import below_titles, find_body
from hmlc_cli.reading.describing.columns import Column, filled_columns
from hmlc_cli.reading.formats import read_table
from hmlc_cli.reading.headings import words
from hmlc_cli.reading.layouts.rows import numbers
from hmlc_cli.reading.opening import Spec
from hmlc_cli.reading.table import Table
from hmlc_cli.reading.values import Numbers
from hmlc_cli.reading.words import Words

log = logging.getLogger(__name__)

_NODE = r"(node|protein|gene|id|item|row|vertex|interactor) ?"
_ENDS = (re.compile(rf"source|from|src|{_NODE}[1a]"), re.compile(rf"target|to|dst|{_NODE}[2b]"))
_ID_AND_GROUP = (re.compile("id"), re.compile("group"))


@dataclass(frozen=True)
class Networks:
    """The i-th line joins ``nodes[first[i]]`` and ``nodes[second[i]]``, with a weight in each network."""

    source: str
    nodes: list[str]
    first: NDArray[np.int32]
    second: NDArray[np.int32]
    weights: dict[str, NDArray[np.float32]]


def read_groups(spec: Spec, ids: Sequence[str]) -> NDArray[np.intp]:
    """A number for each id's group, from a table of `id, group`."""
    table, pair, others = _columns(spec, _ID_AND_GROUP, lambda row: match(row[:1], ids)[0] < 0)
    if table.runs_on.any() or (others and [column.heading for column in pair] != ["id", "group"]):
        raise HmlcError(f"{table.name} has over two columns; head two of them id and group")
    names, groups = (column.words.cells() for column in pair)
    group_of: dict[str, str] = {}
    for row, (name, group) in enumerate(zip(names, groups, strict=True)):
        if group and group_of.setdefault(name, group) != group:
            raise HmlcError(f"{table.place(row)}: {name!r} is in the group {group_of[name]!r} already")
    found = match(ids, list(group_of))
    if lacking := [ids[row] for row in np.flatnonzero(found < 0).tolist()]:
        raise HmlcError(
            f"{table.name} gives no group for {counted(len(lacking), 'row')}: {listing(lacking)}\n"
            "give every id a group in the second column; a row that stands alone can have its own"
        )
    given = list(group_of.values())
    numbered = Words.of(given[at] for at in found.tolist())
    log.info("%s: %s in %s", table.name, counted(len(ids), "row"), counted(len(numbered.words), "group"))
    return numbered.codes.astype(np.intp)


def read_networks(spec: Spec) -> Networks:
    """A table of `id, id` and any weights. Under a header, each column of numbers is a network of its own."""
    table, ends, others = _columns(spec, _ENDS, lambda row: not all(map(Numbers().holds, row[2:3])))
    if table.runs_on.any() or (len(others) > 1 and not others[0].name):
        raise HmlcError(f"{table.name}: an edge is two ids and perhaps a weight; give other columns a header")
    chosen = [column for column in others if column.heading == "weight"]
    chosen = chosen or [
        column for column in others if column.body.numbers.mostly(column.given) or len(others) == 1
    ]
    weights = {str(column): _weights(column) for column in chosen if column.given}
    first, second = (end.words for end in ends)
    for end in (first, second):
        if "" in end.words:
            raise HmlcError(f"{table.place(end.first(''))}: an edge is two ids and perhaps a weight")
    nodes = Words.of(first.words + second.words)
    starts, stops = nodes.codes[first.codes], nodes.codes[len(first.words) + second.codes]
    return Networks(table.name, nodes.words, starts, stops, weights or {"weight": np.ones(len(table), "f4")})


def _weights(column: Column) -> NDArray[np.float32]:
    values = numbers(column)
    if (wrong := ~((values >= 0) & (values <= np.finfo(np.float32).max))).any():
        row = int(wrong.argmax())
        raise HmlcError(f"{column.place(row)}: a weight is a number from 0, not {values[row]:g}")
    return values.astype(np.float32)


def _columns(
    spec: Spec, usual: Sequence[re.Pattern[str]], is_other_header: Callable[[list[str]], bool]
) -> tuple[Table, list[Column], list[Column]]:
    """The rows of data; the two columns with the `usual` headings, or else the first two; and the others."""
    table = below_titles(read_table(spec))
    first = next(iter(table.head(1)), None)

    def is_header(row: list[str], below: object) -> bool:
        is_usual = all(any(heading.fullmatch(words(cell)) for cell in row) for heading in usual)
        return is_usual or (row == first and all(row[1:2]) and is_other_header(row))

    body = find_body(table, is_header=is_header)
    columns = filled_columns(body)
    if len(columns) > 2 and columns[0].is_index:
        columns = columns[1:]
    if len(columns) < 2:
        raise HmlcError(f"{body.table.name} needs rows of at least two cells")
    headed = [[column for column in columns if column.is_called(heading)] for heading in usual]
    pair = [found[0] for found in headed] if all(headed) else columns[:2]
    return body.table, pair, [column for column in columns if column not in pair]
