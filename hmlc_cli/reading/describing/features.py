"""Which columns are features or text, and of what kind."""

import re
from dataclasses import replace

import numpy as np

from hmlc_cli.data import columns as stored
from hmlc_cli.errors import counted, listing
from hmlc_cli.hierarchy.matching import match
from hmlc_cli.reading import dates, headings
from hmlc_cli.reading.describing.bookkeeping import numbers_rows
from hmlc_cli.reading.describing.sample import Column, Sample, are_prose
from hmlc_cli.reading.packed import vector
from hmlc_cli.reading.values import is_category_value, is_missing

_FREE_TEXT_ROWS = 20  # text that hardly repeats in this many rows is no category
_RECODED = re.compile(" (id|code|index|idx|no|num|number|int|enc|encoded|name)$")  # species_code is species
_NOTE = re.compile("(remark|comment|note)s?")


def give_named(sample: Sample) -> None:
    """The columns that the flags name, or else that a model or the training rows have."""
    options, earlier = sample.options, sample.options.columns
    if (
        sample.stated.text
        and (options.text or sample.role == "features")
        and not sample.present(options.text)
    ):
        sample.give("text", sample.named(sample.stated.text))
    else:
        sample.give(
            "text", _by_name(sample, earlier.text) if earlier and earlier.text else sample.flagged("text")
        )
    if earlier:
        sample.give("features", _by_name(sample, tuple(column.name for column in earlier.features)))
    else:
        sample.give("features", sorted(sample.flagged("feature_columns"), key=lambda column: column.position))


def give_rest(sample: Sample) -> None:
    """Unless some were named, every column that could be a feature is one."""
    roles, options = sample.roles, sample.options
    if not (roles["features"] or options.columns or (roles["text"] and not options.features_beside_text)):
        labels = {headings.words(column.name) for column in roles["values"] if column.name}
        others = [c for c in sample.free if _RECODED.sub("", headings.words(c.name)) not in labels]
        sample.give("features", list(filter(could_be_feature, others)))
    if sample.role == "features" and not (roles["features"] or roles["text"] or roles["images"]):
        raise sample.ask("no column holds features; check --delimiter, or name text with --text")


def could_be_feature(column: Column) -> bool:
    """Anything but free text, labels, and what only says which row this is or where it belongs."""
    if column.is_called(headings.LABELS_WORD, _NOTE) or column.is_index or numbers_rows(column):
        return False
    if column.is_number:
        marks_a_split = column.is_called(headings.SPLIT_WORD) or column.name.lower() in headings.SPLITS
        return not (column.is_label and marks_a_split)
    if not column.is_text or column.is_vector or column.is_date:
        return column.is_map or column.is_vector or column.is_date
    uses = np.bincount(column.whole.codes)[[not is_missing(word) for word in column.whole.words]]
    is_free_text = uses.sum() >= _FREE_TEXT_ROWS and 10 * len(uses) > 9 * uses.sum()
    return not (is_free_text or column.is_called(headings.SURE_ID) or are_prose(column.cells, frozenset()))


def meanings(sample: Sample) -> stored.Columns:
    """What each column holds: what the earlier one of its name does, with any new values, or as it shows."""
    chosen, earlier = sample.roles["features"], sample.options.columns
    kinds = earlier.features if earlier else [_kind(sample, column) for column in chosen]
    found = tuple(_with_parts(*pair) for pair in zip(kinds, chosen, strict=False))
    return stored.Columns(found, tuple(map(str, sample.roles["text"])))


def _kind(sample: Sample, column: Column) -> stored.Column:
    if column.is_map or column.is_vector:
        size = len(vector(column.given[0])) if column.given else 0
        return stored.Column(str(column), "vector", tuple(map(str, range(size))))
    if column.is_nested or column.is_bytes:
        raise sample.ask(f"{column.name!r} holds no numbers, categories or dates; keep words with --text")
    if column.name not in sample.stated.categories and sample.numbers.mostly(column.given):
        return stored.Column(str(column))
    if not column.is_date:
        return stored.Column(str(column), "category")
    given = [cell for cell in column.whole.words if not is_missing(cell)]
    form, *others = dates.fitting_forms(given) or [dates.ISO]
    if others:
        raise sample.ask(
            f"{given[0]!r} in {column.name!r} could have its day or its month first; "
            "write dates as 2024-02-01, or leave them out with --ignore-columns"
        )
    has_times = any(re.search(r"[ T](?!0?0:00)\d\d?:\d\d", cell) for cell in given)
    return stored.Column(str(column), "date", stored.DATE_PARTS + stored.TIME_PARTS * has_times, form)


def _with_parts(kind: stored.Column, column: Column) -> stored.Column:
    """A category with each of the column's values, in its commonest spelling."""
    if kind.kind != "category":
        return kind
    by_use = [column.whole.words[at] for at in np.argsort(np.bincount(column.whole.codes), kind="stable")]
    new = [value for value, at in zip(by_use, kind.places(by_use), strict=True) if at < 0]
    values = {stored.value_key(value): value for value in new if is_category_value(value)}
    return replace(kind, parts=(*kind.parts, *sorted(values.values()))) if values else kind


def _by_name(sample: Sample, names: tuple[str, ...]) -> list[Column]:
    found = match(names, list(map(str, sample.columns))).tolist()
    if lacking := [name for name, at in zip(names, found, strict=True) if at < 0]:
        raise sample.ask(
            f"it lacks {counted(len(lacking), 'column')} of the training rows: {listing(lacking)}"
        )
    return [sample.columns[at] for at in found]
