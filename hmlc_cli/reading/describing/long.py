"""Whether a table has a line for each id, class and value, and in which columns."""

import re

from hmlc_cli.reading.describing.layout import holds_pairs
from hmlc_cli.reading.describing.sample import Column, Sample
from hmlc_cli.reading.headings import CLASS_WORD, DECISION_WORD, VALUE_WORD, words

_MOST_COLUMNS = 8  # in a wider table, "label" and "score" are more likely two of many classes


def is_long(sample: Sample) -> bool:
    """If it is, the columns of its ids, classes and values have been given those roles."""
    roles, layout = sample.roles, sample.options.layout
    if roles["classes"]:
        return True
    columns = sorted([*roles["id"], *roles["values"], *sample.free], key=lambda column: column.position)
    columns = [column for column in columns if not column.is_index or len(columns) == 3]
    is_forced = layout == "long" or sample.names == ["id", "feature", "value"]
    if sample.role == "features" and not (is_forced and len(columns) == 3):  # the flag may be for the labels
        return False
    if is_forced and len(columns) < 3:
        raise sample.ask("--layout long needs an id, a class and a value in each row")
    if not is_forced and (
        layout or roles["text"] or roles["features"] or not 3 <= len(columns) <= _MOST_COLUMNS
    ):
        return False
    row_id = next((column for column in roles["id"] if column in columns), columns[0])
    rest = [column for column in columns if column is not row_id]
    found = _by_heading(sample, row_id, rest) or _by_position(sample, row_id, rest, is_forced)
    if not found or not (is_forced or set(roles["values"]) <= set(found)):
        return False
    if sample.role == "scores" and not roles["values"] and words(found[0].name) == "rank":
        raise sample.ask("its ranks are no scores, since the highest would count as the best; write 1/rank")
    sample.free = [column for column in sample.free if column not in (row_id, *found)]
    roles.update(id=[row_id], values=found[:1], classes=found[1:])
    return True


def _by_heading(sample: Sample, row_id: Column, rest: list[Column]) -> list[Column]:
    """The column of values, that of the classes, and any with the classes' names."""
    named, repeats = sample.roles["values"], not row_id.is_unique
    numbers = [column for column in rest if column.is_number]
    values = [c for c in named[-1:] if c.is_number] or [c for c in numbers if c.is_called(VALUE_WORD)]
    guesses = [column for column in rest if column.is_text and column.is_called(DECISION_WORD)]
    if not values or (guesses and sample.role == "labels"):  # the numbers then describe the predicted class
        return []
    value = min(values, key=lambda column: (column.unfitness, column.is_called(CLASS_WORD)))

    def names_classes(column: Column) -> bool:
        if not column.is_number:
            return column.is_text and not (column.is_vector or holds_pairs(sample, [column]))
        is_best_class = column.name == "class" and sample.role == "scores" and not value.is_label
        has_ids = repeats and not (row_id.is_probability or (row_id.is_label and column.is_label))
        return (has_ids or is_best_class) and not (column.is_class or column.is_probability)

    namers = [c for c in named if c.is_text] or [c for c in rest if c.is_called(CLASS_WORD, DECISION_WORD)]
    namers = [column for column in namers if column is not value and names_classes(column)]
    others = [c for c in numbers if c not in namers and not c.is_called(VALUE_WORD) and c.name != "rank"]
    could_be_feature = sample.role == "labels" and (not value.is_label or value.name == "y")
    if not namers or (not repeats and (set(others) - {value} or could_be_feature or value.is_class)):
        return []
    namers.sort(key=lambda c: (c.is_number, c.unfitness, not re.search("uri|id|code", c.name.lower())))
    titles = [c for c in rest if c in namers[1:] or c.name == "name"]
    return [value, namers[0], *[c for c in titles if c.is_text and c.unfitness == namers[0].unfitness][:1]]


def _by_position(sample: Sample, row_id: Column, rest: list[Column], is_forced: bool) -> list[Column]:
    namer, value, *more = rest
    if len(more) == 1 and more[0].is_number and value.is_text and all("://" in cell for cell in namer.cells):
        return [more[0], namer, value]
    if is_forced:
        return [next((column for column in rest[1:] if column in sample.roles["values"]), value), namer]
    holds_values = value.given and (value.is_label if sample.role == "labels" else value.is_number)
    if more or not holds_values or (sample.body.rest and holds_pairs(sample, rest)):
        return []
    if namer.is_text:
        repeats = not row_id.is_unique and not sample.roles["values"]
        return [value, namer] if repeats or not sample.body.header else []
    if row_id.is_unique or not namer.is_whole or namer.is_label or namer.is_class:
        return []
    if row_id.is_whole and not sample.body.header:
        raise sample.ask(
            "these could be three classes, or a row number, a class number and a value; "
            "pass --layout wide or --layout long"
        )
    return [] if row_id.is_number else [value, namer]
