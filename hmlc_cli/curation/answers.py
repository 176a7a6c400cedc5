"""A reviewer's answers: a table with the columns id, class and label."""

import logging
import re
from collections.abc import Iterator
from typing import NamedTuple

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.matching import fold, match, match_classes
from hmlc_cli.matrices import NEGATIVE, POSITIVE
from hmlc_cli.reading.formats import read_table
from hmlc_cli.reading.opening import Spec
from hmlc_cli.reading.table import Table

log = logging.getLogger(__name__)

COLUMNS = ("id", "class", "label")
MEANINGS = dict.fromkeys(("1", "yes", "y", "true", "positive"), POSITIVE)
MEANINGS |= dict.fromkeys(("0", "no", "n", "false", "negative"), NEGATIVE)
NO_ANSWER = ("", "skip", "?", "na", "n/a", "nan", "none", "null", "unknown")


class Answer(NamedTuple):
    row: int
    name: str  # of the class, in the file's vocabulary
    label: int
    place: str  # where it was said, for messages


def read_answers(spec: Spec, data: DataFile) -> list[Answer]:
    """No cell is there twice. Other columns, and lines with no label, are passed over."""
    table, lines, skipped = read_table(spec), [], 0
    for place, id_, name, text in _lines(table):
        word = re.sub(r"^([01])([.,]0+)?(e\+?0+)?$", r"\1", fold(text))
        if word in MEANINGS:
            lines.append((place, id_, name, MEANINGS[word]))
        elif word in NO_ANSWER:
            skipped += 1
        else:
            raise HmlcError(
                f"{place}: {text!r} is no answer; write 1 or yes if the row has the class, 0 or no if it has "
                "not, and nothing to leave the label as it is"
            )
    if skipped:
        log.info("%s: passing over %s with no answer", table.name, counted(skipped, "line"))

    ids = list(dict.fromkeys(id_ for _, id_, _, _ in lines))
    names = list(dict.fromkeys(name for _, _, name, _ in lines))
    rows = dict(zip(ids, match(ids, data.ids).tolist(), strict=True))
    found = match_classes(names, data.vocabulary(), table.name, data.name)
    classes, unknown = dict(zip(names, found.names, strict=True)), set(found.extra)
    answers: dict[tuple[int, str], Answer] = {}
    for place, id_, name, label in lines:
        if rows[id_] < 0:
            raise HmlcError(f"{place}: {data.name} has no row {id_!r}; it has {listing(data.ids, 3)}")
        if name in unknown:
            raise HmlcError(f"{place}: there is no class {name!r}\n{found.message()}")
        first = answers.setdefault((rows[id_], classes[name]), Answer(rows[id_], classes[name], label, place))
        if first.label != label:
            raise HmlcError(
                f"{place}: row {id_!r}, class {name!r} has the opposite answer in {first.place}; "
                "keep one of them"
            )
    return list(answers.values())


def _lines(table: Table) -> Iterator[tuple[str, ...]]:
    """Each line's place, id, class and label. Three columns need no header. Titles may stand above one."""
    rows = table.head()
    if table.is_named:
        start, headings = 0, list(map(fold, table.cells.column_names))
    else:
        header = next((at for at, cells in enumerate(rows) if {*COLUMNS} <= {*map(fold, cells)}), -1)
        start, headings = header + 1, list(map(fold, rows[header])) if header >= 0 else []
        if header < 0 and (not rows or (len(rows[0]) == len(COLUMNS) and fold(rows[0][2]) in MEANINGS)):
            headings = list(COLUMNS)
    if any(headings.count(name) != 1 for name in COLUMNS):
        raise HmlcError(
            f"{table.name}: the answers need one column each of id, class and label, and this has "
            f"{listing(headings or rows[0], 8)}\n"
            "head a column `label`, with 1 where the row has the class and 0 where not"
        )
    for at, cells in enumerate(rows[start:], start):
        if any(cells[len(headings) :]):
            raise HmlcError(
                f"{table.place(at)}: there are {len(cells)} cells under {len(headings)} headings; "
                "quote a name that holds the delimiter"
            )
        if list(map(fold, cells)) != headings:  # the header comes again where tables were joined
            named = dict(zip(headings, cells, strict=False))
            yield table.place(at), *(named.get(name, "") for name in COLUMNS)
