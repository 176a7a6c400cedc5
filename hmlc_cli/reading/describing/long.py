"""Whether a table has a line for each id, class and value, and in which columns."""

import re

from hmlc_cli.reading.describing.layout import holds_pairs
from hmlc_cli.reading.describing.sample import Column, Sample
from hmlc_cli.reading.headings import CLASS_WORD, DECISION_WORD, SURE_ID, VALUE_WORD, words

_MOST_COLUMNS = 8  # in a wider table, "label" and "score" are more likely two of many classes


def find_long(sample: Sample, row_id: Column | None, named: list[Column]) -> list[Column]:
    """The columns of the ids, the values, the classes and any names of those; none if the table is not long.

    `row_id` is a column that is called an id, and `named` are those that a flag gives the labels or scores.
    """
    layout, free = sample.options.layout, sample.free
    if len(free) > 3 and sample.body.header and not free[0].name:  # an index that pandas saved
        free, row_id = free[1:], None if row_id is free[0] else row_id
    is_forced = layout == "long" or sample.names == ["id", "feature", "value"]
    if sample.role == "features" and not (is_forced and len(free) == 3):  # the flag may be for the labels
        return []
    if is_forced and len(free) < 3:
        raise sample.ask("--layout long needs an id, a class and a value in each row")
    if not is_forced and (layout or not 3 <= len(free) <= _MOST_COLUMNS):
        return []
    row_id = row_id or free[0]
    rest = [column for column in free if column is not row_id]
    found = _by_heading(sample, row_id, rest, named) or _by_position(sample, row_id, rest, named, is_forced)
    if not found or not (is_forced or set(named) <= set(found)):
        return []
    if sample.role == "scores" and not named and words(found[0].name) == "rank":
        raise sample.ask(
            "its ranks are no scores, since the highest would count as the best; write 1/rank in a column "
            "'score', or pass --score-columns rank if higher is better"
        )
    return [row_id, *found]


def _by_heading(sample: Sample, row_id: Column, rest: list[Column], named: list[Column]) -> list[Column]:
    values = [c for c in named[-1:] if c.is_number] or [
        c for c in rest if c.is_number and c.is_called(VALUE_WORD)
    ]
    guesses = [column for column in rest if column.is_text and column.is_called(DECISION_WORD)]
    if not values or (guesses and sample.role == "labels"):  # the numbers then describe the predicted class
        return []
    value = min(values, key=lambda column: (column.unfitness, column.is_called(CLASS_WORD)))
    repeats = not row_id.is_unique

    def names_classes(column: Column) -> bool:
        if column.is_text:
            return not holds_pairs(sample, [column]) and not column.is_vector
        if not column.is_number or column.is_class or column.is_probability or row_id.is_probability:
            return False
        is_top_class = column.name == "class" and sample.role == "scores" and not value.is_label
        return (repeats and not row_id.is_label) or (repeats and not column.is_label) or is_top_class

    namers = [c for c in named if c.is_text] or [c for c in rest if c.is_called(CLASS_WORD)] + guesses
    namers = [column for column in namers if column is not value and names_classes(column)]
    others = [c for c in rest if c.is_number and c not in (value, *namers) and not c.is_called(VALUE_WORD)]
    others = [column for column in others if words(column.name) != "rank"]
    could_be_features = sample.role == "labels" and (not value.is_label or value.name == "y")
    if not namers or (not repeats and (others or could_be_features or value.is_class)):
        return []
    namer = min(namers, key=lambda column: (column.is_number, column.unfitness))
    twins = [c for c in rest if c is not value and (c in namers or c.name == "name") and _are_twins(namer, c)]
    both = [namer, *(column for column in twins[:1] if not column.is_called(SURE_ID))]
    return [value, *sorted(both, key=lambda column: not re.search("uri|id|code", column.name.lower()))]


def _by_position(
    sample: Sample, row_id: Column, rest: list[Column], named: list[Column], is_forced: bool
) -> list[Column]:
    namer, *values = rest
    if len(values) == 2 and values[1].is_number and not row_id.is_unique and _are_twins(namer, values[0]):
        return [values[1], namer, values[0]]
    if is_forced:
        return [next((column for column in values if column in named), values[0]), namer]
    value = values[0]
    if len(values) > 1 or not (value.is_number and value.given) or namer.is_class or namer.is_nested:
        return []
    if (sample.body.rest and holds_pairs(sample, rest)) or (sample.role == "labels" and not value.is_label):
        return []
    if namer.is_text:
        repeats = not row_id.is_unique and not (named and value.name)
        return [value, namer] if repeats or not sample.body.header else []
    if row_id.is_unique or not namer.is_whole or namer.is_label:
        return []
    if row_id.is_whole and not sample.body.header:
        raise sample.ask(
            "these could be three classes, or a row number, a class number and a value; "
            "pass --layout wide or --layout long"
        )
    return [] if row_id.is_number else [value, namer]


def _are_twins(one: Column, other: Column) -> bool:
    """Whether two columns name the same things, as an identifier and a name do."""
    if one is other or not (one.is_text or other.is_text) or one.is_nested or other.is_nested:
        return False
    pairs = set(zip(one.cells, other.cells, strict=True))
    are_paired = len(pairs) == len(set(one.cells)) <= 1.1 * len(set(other.cells))
    return are_paired and all(other.cells) and one.unfitness == other.unfitness
