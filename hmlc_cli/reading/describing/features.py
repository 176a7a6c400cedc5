"""Which columns are features or text, and of what kind."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from hmlc_cli.data import columns as stored
from hmlc_cli.errors import counted, listing
from hmlc_cli.hierarchy.matching import match
from hmlc_cli.reading import dates, headings
from hmlc_cli.reading.describing.columns import Column
from hmlc_cli.reading.describing.description import Description
from hmlc_cli.reading.describing.ids import numbers_rows
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.packed import vector
from hmlc_cli.reading.table import Table
from hmlc_cli.reading.values import is_category_value, is_missing

log = logging.getLogger(__name__)

_FREE_TEXT_ROWS = 20  # text that hardly repeats in this many rows is no category
_RECODED = re.compile(" (id|code|index|idx|no|num|number|int|enc|encoded|name)$")  # species_code is species
_NOTE = re.compile("(remark|comment|note)s?")


def with_omitted(table: Table, options: ReadOptions) -> Table:
    """A few new records may all leave out a key that the training rows have, as any of those could."""
    names = options.columns.names if options.columns and table.stated.omits else []
    lacking = (
        [names[at] for at in np.flatnonzero(match(names, table.cells.column_names) < 0)] if names else []
    )
    for name in lacking if len(lacking) < len(names) else ():
        log.warning("%s: no record has %r, so it is missing in each", table.name, name)
        table = replace(table, cells=table.cells.append_column(name, pa.nulls(len(table))))
    return table


def take_named(found: Description) -> None:
    """The columns that the flags name, or else that a model or the training rows have."""
    options, own_text = found.options, found.table.stated.text
    earlier = options.columns if found.body.header else None
    if own_text and (options.text or found.role == "features") and not found.present(options.text):
        found.text = found.take(found.named(own_text))
    else:
        found.text = found.take(
            _by_name(found, earlier.text) if earlier and earlier.text else found.flagged("text")
        )
    if earlier:
        found.features = found.take(_by_name(found, [column.name for column in earlier.features]))
    else:
        found.features = found.take(sorted(found.flagged("feature_columns"), key=lambda c: c.position))


def take_rest(found: Description) -> None:
    """Unless some were named, every column that could be a feature is one. Each gets its meaning."""
    earlier = found.options.columns if found.body.header else None
    if not (found.features or earlier or (found.text and not found.options.features_beside_text)):
        labels = {column.heading for column in found.values if column.name}
        others = [column for column in found.free if _RECODED.sub("", column.heading) not in labels]
        found.features = found.take(list(filter(could_be_feature, others)))
    if found.role == "features" and not (found.features or found.text or found.images):
        raise found.ask("no column holds features; check --delimiter, or name text with --text")
    meanings = earlier.features if earlier else [_meaning(found, column) for column in found.features]
    found.meanings = stored.Columns(
        tuple(map(_with_values, meanings, found.features)), tuple(map(str, found.text))
    )


def could_be_feature(column: Column) -> bool:
    """Anything but free text, labels, and what only says which row this is or where it belongs."""
    if column.is_called(headings.LABELS_WORD, _NOTE) or column.is_index or numbers_rows(column):
        return False
    if column.kind == "labels":
        return not (column.is_called(headings.SPLIT_WORD) or column.heading in headings.SPLITS)
    if column.kind != "text":
        return column.kind not in ("lists", "bytes")
    uses = np.bincount(column.words.codes)[[not is_missing(word) for word in column.words.words]]
    is_free_text = uses.sum() >= _FREE_TEXT_ROWS and 10 * len(uses) > 9 * uses.sum()
    return not (is_free_text or column.is_called(headings.SURE_ID) or column.is_prose)


def _meaning(found: Description, column: Column) -> stored.Column:
    if column.kind in ("map", "vectors"):
        size = len(vector(column.given[0])) if column.given else 0
        return stored.Column(str(column), "vector", tuple(map(str, range(size))))
    if column.kind in ("lists", "bytes"):
        raise found.ask(f"{column.name!r} holds no numbers, categories or dates; keep words with --text")
    if column.name not in found.table.stated.categories and found.body.numbers.mostly(column.given):
        return stored.Column(str(column), format="comma" if found.body.numbers.decimal == "comma" else "")
    if column.kind != "dates":
        return stored.Column(str(column), "category")
    given = [cell for cell in column.words.words if not is_missing(cell)]
    form, *others = dates.fitting_forms(given) or [dates.ISO]
    if others:
        raise found.ask(
            f"{given[0]!r} in {column.name!r} could have its day or its month first; "
            "write dates as 2024-02-01, or leave them out with --ignore-columns"
        )
    has_times = any(re.search(r"[ T](?!0?0:00)\d\d?:\d\d", cell) for cell in given)
    return stored.Column(str(column), "date", stored.DATE_PARTS + stored.TIME_PARTS * has_times, form)


def _with_values(meaning: stored.Column, column: Column) -> stored.Column:
    """A category with each of the column's values, in its commonest spelling."""
    if meaning.kind != "category":
        return meaning
    by_use = [column.words.words[at] for at in np.argsort(np.bincount(column.words.codes), kind="stable")]
    new = [value for value, at in zip(by_use, meaning.places(by_use), strict=True) if at < 0]
    values = {stored.value_key(value): value for value in new if is_category_value(value)}
    return replace(meaning, parts=(*meaning.parts, *sorted(values.values()))) if values else meaning


def _by_name(found: Description, names: Sequence[str]) -> list[Column]:
    places = match(names, list(map(str, found.columns))).tolist()
    if lacking := [name for name, at in zip(names, places, strict=True) if at < 0]:
        raise found.ask(
            f"it lacks {counted(len(lacking), 'column')} of the training rows: {listing(lacking)}"
        )
    return [found.columns[at] for at in places]
