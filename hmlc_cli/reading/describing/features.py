"""Which columns are features, and of what kind."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hmlc_cli.data import columns as stored
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.matching import fold, match
from hmlc_cli.reading import dates, headings
from hmlc_cli.reading.describing.bookkeeping import numbers_rows
from hmlc_cli.reading.describing.description import Body
from hmlc_cli.reading.describing.sample import Column, Sample, are_prose
from hmlc_cli.reading.packed import vector
from hmlc_cli.reading.values import is_category_value, is_missing

_FREE_TEXT_ROWS = 20  # text that does not repeat in this many rows is no category
_NOTE = re.compile("(remark|comment|note)s?")


def could_be_feature(sample: Sample, column: Column) -> bool:
    """Anything but free text, labels, and what only says which row this is or where it belongs."""
    if column.is_called(headings.LABELS_WORD, _NOTE) or column.is_bytes or numbers_rows(column):
        return False
    if column.is_number:
        marks_a_split = column.is_called(headings.SPLIT_WORD) or column.name.lower() in headings.SPLITS
        return not (column.is_label and marks_a_split)
    if column.is_nested or column.is_vector or column.is_date:
        return column.is_map or column.is_vector or column.is_date
    is_free_text = len(column.given) >= _FREE_TEXT_ROWS and _hardly_repeats(column)
    return not (is_free_text or are_prose(column.cells, frozenset()))


def meaning(sample: Sample, column: Column, like: stored.Column | None = None) -> stored.Column:
    """What a column of features holds: the same kind as another table's column, or else as its cells show."""
    kind = like.kind if like else _kind(sample, column)
    found = stored.Column(str(column), kind)
    if kind == "category":
        uses, values = np.bincount(column.whole.codes), dict[str, str]()
        for at in np.argsort(-uses, kind="stable").tolist():
            values.setdefault(fold(column.whole.words[at]), column.whole.words[at])
        return replace(found, parts=tuple(sorted(filter(is_category_value, values.values()))))
    if kind == "vector" and not column.is_map:
        size = len(vector(column.given[0])) if column.given else 0
        return replace(found, parts=like.parts if like else tuple(map(str, range(size))))
    if kind == "date":
        given = [cell for cell in column.whole.words if not is_missing(cell)]
        form = (like.format or dates.ISO) if like else _date_form(sample, column, given)
        has_times = any(re.search(r"[ T](?!0?0:00)\d\d?:\d\d", cell) for cell in given)
        parts = stored.DATE_PARTS + (stored.TIME_PARTS if has_times else ())
        return replace(found, parts=parts, format="" if form == dates.ISO else form)
    return found


def find_by_name(body: Body, names: Sequence[str], owner: str) -> list[int]:
    """The position of each of the columns that a model or another table has."""
    found = match(names, [body.name(column) for column in range(body.width)]).tolist()
    if lacking := [name for name, at in zip(names, found, strict=True) if at < 0]:
        raise HmlcError(
            f"{body.table.name} lacks {counted(len(lacking), 'column')} of {owner}: {listing(lacking)}; "
            "add them, if need be with empty cells"
        )
    return found


def _kind(sample: Sample, column: Column) -> stored.Kind:
    if column.is_map or column.is_vector:
        return "vector"
    if column.is_nested or column.is_bytes:
        raise sample.ask(f"{column.name!r} holds no numbers, categories or dates; keep words with --text")
    if column.name not in sample.stated.categories and sample.numbers.mostly(column.given):
        return "number"
    return "date" if column.is_date else "category"


def _hardly_repeats(column: Column) -> bool:
    uses = np.bincount(column.whole.codes)[[not is_missing(word) for word in column.whole.words]]
    return bool(10 * len(uses) > 9 * uses.sum())


def _date_form(sample: Sample, column: Column, cells: list[str]) -> str:
    forms = dates.fitting_forms(cells) or dates.fitting_forms(column.given)
    if len(forms) > 1:
        raise HmlcError(
            f"{sample.body.place(column.whole.first(cells[0]), column.position)}: {cells[0]!r} could have "
            "its day or its month first; write dates as 2024-02-01, or leave them out with --ignore-columns"
        )
    return forms[0]
