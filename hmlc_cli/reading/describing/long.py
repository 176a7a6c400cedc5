"""Whether a table has a line for each row and class."""

import re

from hmlc_cli.reading.describing.columns import Column
from hmlc_cli.reading.describing.description import Description
from hmlc_cli.reading.describing.layout import hold_pairs
from hmlc_cli.reading.headings import CLASS_WORD, DECISION_WORD, VALUE_WORD
from hmlc_cli.reading.values import is_integer

_MOST_COLUMNS = 8  # in a wider table, "label" and "score" are more likely two of many classes


def take_long(found: Description) -> bool:
    """Whether each line is an id, a class and a value. If so, their columns get those roles."""
    columns = sorted(found.id + found.values + found.free, key=lambda column: column.position)
    columns = [column for column in columns if not column.is_index or len(columns) == 3]
    is_forced = found.options.layout == "long" or found.names == ["id", "feature", "value"]
    if found.role == "features" and not (is_forced and len(columns) == 3):  # the flag may be for the labels
        return False
    if is_forced and len(columns) < 3:
        raise found.ask("--layout long needs an id, a class and a value in each row")
    is_other = found.options.layout or found.text or found.features or not 3 <= len(columns) <= _MOST_COLUMNS
    if is_other and not is_forced:
        return False
    row_id = next((column for column in found.id if column in columns), columns[0])
    rest = [column for column in columns if column is not row_id]
    chosen = _long_by_heading(found, row_id, rest) or _long_by_position(found, row_id, rest, is_forced)
    if not chosen or not (is_forced or set(found.values) <= set(chosen)):
        return False
    if found.role == "scores" and not found.values and chosen[0].heading == "rank":
        raise found.ask("its ranks are no scores, since the highest would count as the best; write 1/rank")
    found.take([row_id, *chosen])
    found.id, found.values, found.classes = [row_id], chosen[:1], chosen[1:]
    return True


def _long_by_heading(found: Description, row_id: Column, rest: list[Column]) -> list[Column]:
    """The column of values, that of the classes, and any with the classes' names."""
    numbers, ids_repeat = [column for column in rest if column.is_number], not row_id.is_unique
    values = [c for c in found.values[-1:] if c.is_number] or [c for c in numbers if c.is_called(VALUE_WORD)]
    has_guess = any(column.is_text and column.is_called(DECISION_WORD) for column in rest)
    if not values or (has_guess and found.role == "labels"):  # the numbers then describe the predicted class
        return []
    value = min(values, key=lambda column: (found.unfitness(column), column.is_called(CLASS_WORD)))

    def names_a_class(column: Column) -> bool:
        if not column.is_number:
            return column.kind in ("text", "codes") and not hold_pairs(found, [column])
        is_numbered = column.kind == "whole" or column.name == "class"
        is_best_class = is_numbered and found.role == "scores" and value.kind != "labels"
        has_ids = ids_repeat and row_id.kind != "fractions" and not row_id.kind == column.kind == "labels"
        return (has_ids or is_best_class) and not (column.is_class or column.kind == "fractions")

    flagged = [column for column in found.values if column.is_text]
    headed = [column for column in rest if column.is_called(CLASS_WORD, DECISION_WORD)]
    namers = [column for column in flagged or headed if column is not value and names_a_class(column)]
    # Where ids do not repeat, further numbers make it a wide table, unless they could be ranks.
    others = [c for c in numbers if c not in (value, *namers) and not c.is_called(VALUE_WORD)]
    others = [column for column in others if found.role == "labels" or column.kind != "whole"]
    could_be_feature = found.role == "labels" and (value.kind != "labels" or value.name == "y")
    if not namers or (not ids_repeat and (others or could_be_feature or value.is_class)):
        return []
    namers.sort(key=lambda c: (c.is_number, found.unfitness(c), not re.search("uri|id|code", c.heading)))
    titles = [column for column in rest if column.is_text and (column in namers[1:] or column.name == "name")]
    return [value, namers[0], *[c for c in titles if found.unfitness(c) == found.unfitness(namers[0])][:1]]


def _long_by_position(
    found: Description, row_id: Column, rest: list[Column], is_forced: bool
) -> list[Column]:
    """Three columns of id, text and number; or Annif's four, with a name after the URI."""
    namer, value, *more = rest
    if len(more) == 1 and more[0].is_number and value.is_text and all("://" in cell for cell in namer.sample):
        return [more[0], namer, value]
    if is_forced:
        return [next((column for column in rest[1:] if column in found.values), value), namer]
    holds_values = value.given and (value.kind == "labels" if found.role == "labels" else value.is_number)
    if more or not holds_values or (found.table.runs_on.any() and hold_pairs(found, rest)):
        return []
    if namer.is_text:
        ids_repeat = not row_id.is_unique and not found.values
        return [value, namer] if ids_repeat or not found.body.header else []
    if row_id.is_unique or namer.kind != "whole" or namer.is_class:
        return []
    if row_id.is_number and not found.body.header and all(map(is_integer, row_id.given)):
        raise found.ask(
            "these could be three classes, or a row number, a class number and a value; "
            "pass --layout wide or --layout long"
        )
    return [] if row_id.is_number else [value, namer]
