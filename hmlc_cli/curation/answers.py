"""A reviewer's answers: a table with the columns id, class and label."""

import json
import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import NEGATIVE, POSITIVE
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.formats.source import Source, Spec, open_source
from hmlc_cli.formats.table import Table, is_remark
from hmlc_cli.formats.text import open_text
from hmlc_cli.hierarchy.matching import fold, match

log = logging.getLogger(__name__)

COLUMNS = ("id", "class", "label")
MEANINGS = dict.fromkeys(("1", "yes", "y", "true", "positive"), POSITIVE)
MEANINGS |= dict.fromkeys(("0", "no", "n", "false", "negative"), NEGATIVE)
NO_ANSWER = ("", "skip", "?", "na", "n/a", "nan", "none", "unknown")


@dataclass(frozen=True)
class Answers:
    """No cell is there twice."""

    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    labels: NDArray[np.int8]
    places: list[str]  # where each was said, for messages


def read_answers(spec: Spec, data: DataFile) -> Answers:
    """From a table or JSON Lines, with any other columns. A line with no label is passed over."""
    source = open_source(spec)
    lines, skipped = [], 0
    for place, row, name, text in _json_lines(source) if _is_json(source) else _table_lines(source):
        label = re.sub(r"^([01])([.,]0+)?(e\+?0+)?$", r"\1", fold(text))
        if label in NO_ANSWER:
            skipped += 1
        elif label in MEANINGS:
            lines.append((place, row, name, MEANINGS[label]))
        else:
            raise HmlcError(
                f"{place}: {text!r} is no answer; write 1 or yes if the row has the class, 0 or no if it has "
                "not, and nothing to leave the label as it is"
            )
    if skipped:
        log.info("%s: passing over %s with no answer", source.name, counted(skipped, "line"))
    places, ids, names, labels = zip(*lines, strict=True) if lines else ([], [], [], [])
    rows = _found(ids, places, data.ids, data.ids, f"{data.name} has no row")
    columns = _found(names, places, data.classes, data.class_names(), f"{data.name} has no class")
    first: dict[tuple[int, int], int] = {}
    for at, cell in enumerate(zip(rows.tolist(), columns.tolist(), strict=True)):
        if labels[first.setdefault(cell, at)] != labels[at]:
            raise HmlcError(
                f"{places[at]}: row {ids[at]!r}, class {names[at]!r} has the opposite answer in "
                f"{places[first[cell]]}; keep one of them"
            )
    kept = list(first.values())
    return Answers(rows[kept], columns[kept], np.array(labels, np.int8)[kept], [places[at] for at in kept])


def _found(
    wanted: Sequence[str], places: Sequence[str], names: list[str], titles: list[str], lacks: str
) -> NDArray[np.intp]:
    """Each name's position. A title serves too, if only one has it."""
    uses = Counter(titles)
    position = {title: at for at, title in enumerate(titles) if uses[title] == 1}
    position |= {name: at for at, name in enumerate(names)}
    others = list(dict.fromkeys(name for name in wanted if name not in position))
    position |= zip(others, match(others, names).tolist() if others else (), strict=True)
    found = np.array([position[name] for name in wanted], np.intp)
    if lost := np.flatnonzero(found < 0).tolist():
        absent = listing(dict.fromkeys(wanted[at] for at in lost), 3)
        raise HmlcError(f"{places[lost[0]]}: {lacks} {absent}; it has {listing(names, 3)}")
    return found


def _is_json(source: Source) -> bool:
    if source.kind != "text":
        return False
    with open_text(source) as stream:
        return stream.read(100).lstrip().startswith("{")


def _json_lines(source: Source) -> Iterator[tuple[str, ...]]:
    with open_text(source) as stream:
        for number, line in enumerate(stream, 1):
            place = f"{source.name}, line {number}"
            try:
                if line.strip():
                    record = json.loads(line)
                    yield place, str(record["id"]), str(record["class"]), str(record.get("label"))
            except (ValueError, KeyError, TypeError):
                raise HmlcError(f"{place}: this is not a JSON object with id, class and label") from None


def _table_lines(source: Source) -> Iterator[tuple[str, ...]]:
    table = Table(source)
    header = next(
        (row for row in table.titles + table.sample[:1] if {*COLUMNS} <= {*map(fold, row.cells)}), None
    )
    first = table.sample[0]
    if header is None and (table.width != len(COLUMNS) or fold(first.cell(2)) not in MEANINGS):
        raise HmlcError(
            f"{table.place(first.line)}: the answers need the columns id, class and label, and this has "
            f"{listing(first.cells, 8)}\n"
            "head a column `label`, with 1 where the row has the class and 0 where not"
        )
    headings = list(map(fold, header.cells)) if header else list(COLUMNS)
    if twice := [name for name in COLUMNS if headings.count(name) > 1]:
        raise HmlcError(f"{table.name} has two columns named {twice[0]}; keep one")
    columns = [headings.index(name) for name in COLUMNS]
    for row in table.rows((header or (table.titles or table.sample)[0]).line):
        if list(map(fold, row.cells)) == headings or (is_remark(row.cells) and not row.cell(columns[2])):
            continue  # the header comes again where tables were joined
        if any(row.cells[len(headings) :]):
            raise HmlcError(
                f"{table.place(row.line)}: there are {len(row.cells)} cells under {len(headings)} headings; "
                "quote a name that holds the delimiter"
            )
        yield table.place(row.line), *map(row.cell, columns)
