"""Tables that relate rows to one another: a group for each, or the edges of networks between them."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.matching import match
from hmlc_cli.reading.describing.body import some_rows
from hmlc_cli.reading.describing.description import Body
from hmlc_cli.reading.describing.sample import Sample
from hmlc_cli.reading.formats import read_table
from hmlc_cli.reading.headings import words
from hmlc_cli.reading.layouts.rows import numbers
from hmlc_cli.reading.opening import Spec
from hmlc_cli.reading.options import DEFAULTS
from hmlc_cli.reading.values import Numbers, find_decimal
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
    body = _body(spec, _ID_AND_GROUP, lambda row: match(row[:1], ids)[0] < 0)
    headings, table = list(map(words, body.header or ())), body.table
    columns = [headings.index(name) for name in ("id", "group") if name in headings]
    if len(columns) < 2 and (body.rest or any(any(body.words(c).words) for c in range(2, body.width))):
        raise HmlcError(f"{table.name} has over two columns; head two of them id and group")
    names, groups = (body.words(c).cells() for c in (columns if len(columns) == 2 else (0, 1)))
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
    body = _body(spec, _ENDS, lambda row: not all(map(Numbers().holds, row[2:3])))
    sample, table = Sample(body, "features", DEFAULTS), body.table
    free = [column for column in sample.free if column.name or not body.header]
    ends = [next((column for column in free if column.is_called(end)), None) for end in _ENDS]
    first, second = (ends[0], ends[1]) if ends[0] and ends[1] else free[:2]
    others = [column for column in free if column not in (first, second)]
    if body.rest or (len(others) > 1 and not body.header):
        raise HmlcError(f"{table.name}: an edge is two ids and perhaps a weight; give other columns a header")
    chosen = [column for column in others if words(column.name) == "weight"]
    chosen = chosen or [column for column in others if column.is_number or len(others) == 1]
    weights = {str(column): numbers(body, column.position) for column in chosen if column.given}
    for column in chosen:
        values = weights.get(str(column), np.zeros(0))
        if (wrong := ~((values >= 0) & (values <= np.finfo(np.float32).max))).any():
            place = body.place(int(wrong.argmax()), column.position)
            raise HmlcError(f"{place}: a weight is a number from 0, not {values[wrong.argmax()]:g}")
    for end in (first.whole, second.whole):
        if "" in end.words:
            raise HmlcError(f"{table.place(end.first(''))}: an edge is two ids and perhaps a weight")
    nodes = Words.of([*first.whole.words, *second.whole.words])
    return Networks(
        table.name,
        nodes.words,
        nodes.codes[first.whole.codes],
        nodes.codes[len(first.whole.words) + second.whole.codes],
        {
            name: values.astype(np.float32)
            for name, values in (weights or {"weight": np.ones(len(body))}).items()
        },
    )


def _body(spec: Spec, usual: Sequence[re.Pattern[str]], is_header: Callable[[list[str]], bool]) -> Body:
    """The rows below any titles and header. That has all the `usual` headings, or passes the other test."""
    table = read_table(spec)
    rows, header, start = table.head(200), table.cells.column_names if table.is_named else None, 0
    if header is None:
        tops = [[words(cell) for cell in row] for row in rows[:8]]
        headed = [at for at, top in enumerate(tops) if all(any(map(each.fullmatch, top)) for each in usual)]
        start = [*headed, *(at for at, row in enumerate(rows) if sum(map(bool, row)) > 1), 0][0]
        if headed or is_header(rows[start]):
            header, start = rows[start][: table.cells.num_columns], start + 1
    if table.cells.num_columns < 2 or start >= len(table.lines):
        raise HmlcError(f"{table.name} needs rows of at least two cells")
    decimal = find_decimal(cell for row in rows for cell in row[2:])
    return Body(some_rows(table, [(start, len(table.lines))]), header, decimal=decimal)
