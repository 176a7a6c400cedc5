"""The layout of the columns that hold the labels or scores."""

import re
from collections import Counter
from itertools import pairwise

from hmlc_cli.errors import listing
from hmlc_cli.hierarchy.matching import fold, repeats
from hmlc_cli.reading.describing.description import Layout
from hmlc_cli.reading.describing.sample import Column, Sample
from hmlc_cli.reading.headings import (
    CLASS_WORD,
    DECISION_WORD,
    LEVEL_WORD,
    SCORE_WORD,
    TRUTH_WORD,
    VALUE_WORD,
    words,
)
from hmlc_cli.reading.packed import is_nested, literal, names_for, scored, vector
from hmlc_cli.reading.values import WHOLE, is_integer, is_missing

_MOST_COLUMNS = 8  # in a wider table, "label" and "score" are more likely two of many classes


def find_layout(sample: Sample) -> Layout:
    """The layout, with the columns of values put in the order in which it reads them."""
    chosen, flag = sample.roles["values"], sample.options.layout
    if flag == "levels":
        return flag
    chosen.sort(key=lambda column: column.position)
    if (
        sample.role == "scores"
        and len(chosen) == 1
        and sample.give("classes", _classes_of(sample, chosen[0]))
    ):
        return "pairs"
    if flag == "pairs" or holds_pairs(sample, chosen):
        chosen[:] = _numbered_pairs(chosen) or chosen
        return "pairs"
    if len(chosen) == 1 and flag != "list" and _holds_vectors(sample, chosen[0]):
        return "vectors"
    if flag or not name_classes(sample, chosen):
        return "list" if flag == "list" else "wide"
    if not _are_levels(sample, chosen):
        return "list"
    numbers = {column: [*map(int, re.findall(r"\d+", column.name)[-1:])] for column in chosen}
    chosen.sort(key=lambda c: (numbers[c] or [99]) if any(numbers.values()) else [len(c.whole.words)])
    return "levels"


def name_classes(sample: Sample, chosen: list[Column]) -> bool:
    """Whether the cells name classes, as opposed to each column being a class."""
    numbers = [column for column in chosen if column.is_number and column.given]
    has_text = not all(column.is_number for column in chosen)
    is_headed = all(c.is_called(CLASS_WORD, LEVEL_WORD, TRUTH_WORD, DECISION_WORD) for c in numbers or chosen)
    if not numbers:
        are_blank = bool(sample.roles["text"]) or not any(any(column.cells) for column in chosen)
        return has_text or not sample.body.header or (are_blank and is_headed)
    could_be_numbered = len(chosen) == 1 and is_headed and not chosen[0].is_class
    if could_be_numbered and sample.known >= {"0", "1"} and all(map(WHOLE.fullmatch, chosen[0].given)):
        return True  # though a few test rows have only those two classes
    if any(c.is_class or c.is_probability or (sample.role == "scores" and not c.is_whole) for c in numbers):
        return False
    is_headed |= sample.role == "labels" and bool(sample.options.label_columns)
    if len(chosen) == 1 and (is_headed or not sample.body.header):
        # A file that is sorted by class may start and end with nothing but 0 and 1.
        others = [word for word in chosen[0].whole.words if not sample.numbers.is_code(word)]
        return bool(others) and (not chosen[0].is_label or all(map(WHOLE.fullmatch, others)))
    could_name = is_headed if sample.body.header else has_text or sample.is_ragged
    return could_name and not all(column.is_label for column in numbers)


def holds_pairs(sample: Sample, chosen: list[Column]) -> bool:
    """Whether the cells, taken together, pair classes with values. GO:0005 and "type 2" are only names."""
    first, layout = chosen[0], sample.options.layout
    if len(chosen) == 1 and (first.is_map or any(is_nested(literal(cell)) for cell in first.given[:20])):
        return True
    if first.is_nested and first.is_vector:
        return False
    if layout not in (None, "pairs") or (sample.body.header and len(chosen) > 1):
        return layout in (None, "pairs") and bool(_numbered_pairs(chosen))
    names = [column for column in chosen[::2] if column.is_number and column.given]
    if names and (
        len(chosen) < 4 or len(chosen) % 2 or not all(c.is_whole for c in names) or names[-1].is_label
    ):
        return False  # unlike 3, 0.9, 5, 0.2
    given = [cell for cell in sample.joined(chosen) if not is_missing(cell)]
    rows = [row for cell in given if fold(cell) not in sample.known and (row := scored(cell))]
    if 2 * len(rows) <= len(given) or layout:
        return 2 * len(rows) > len(given)
    classes, numbers = ({pair[side] for row in rows for pair in row} for side in (0, 1))
    are_whole, are_linked = all(map(is_integer, numbers)), all(re.search("[:=]", cell) for cell in given)
    if all(map(sample.numbers.holds, classes)) and not are_linked:  # as in 3 0.9 5 0.2, unlike 16 0
        are_classes = all(map(is_integer, classes)) or sample.known >= classes
        return are_classes and not are_whole
    if sample.role == "scores" and not are_whole:
        return not (sample.known >= numbers or any(fold(":".join(pair)) in sample.known for pair in rows[0]))
    are_names = any(re.match(r"0\d", n) for n in numbers) or any(repeats(n for n, _ in row) for row in rows)
    are_labels = all(abs(sample.numbers[number]) <= 1 for number in numbers) and len(classes) > 1
    are_known = sample.role == "scores" and sample.known >= set(map(fold, classes))
    return not are_names and (are_known or (are_labels and (are_linked or max(map(len, rows)) > 1)))


def _numbered_pairs(chosen: list[Column]) -> list[Column]:
    """The columns label1, score1, label2, score2, in that order, if these are such."""
    numbered = [column for column in chosen if re.search(r"\d", column.name)]
    names = [column for column in numbered if column.is_text or column.is_called(CLASS_WORD)]
    values = [column for column in numbered if column.is_number and column not in names]
    if not 1 < len(names) == len(values) == len(chosen) / 2:
        return []
    return [column for pair in zip(names, values, strict=True) for column in pair]


def _classes_of(sample: Sample, scores: Column) -> list[Column]:
    """The column that names the classes of each row's scores, as ``cat;dog`` does beside ``0.9;0.2``."""
    counts = [len(vector(cell)) * (cell != "?") for cell in scores.cells] if scores.is_vector else []
    for column in sorted(sample.free, key=lambda column: column.unfitness) if any(counts) else ():
        if column.says_classes and column.cells and not (column.is_vector or column.is_number):
            rows = zip(column.cells, counts, strict=True)
            if all(names_for(cell, count) for cell, count in rows if count):
                return [column]
    return []


def _holds_vectors(sample: Sample, column: Column) -> bool:
    """Whether cells have a number for each class. A list of classes by number has no repeat or fraction."""
    is_stated = sample.options.layout == "wide" or column.is_called(SCORE_WORD)
    rows = [vector(cell) for cell in column.given] if column.is_vector or column.is_whole else []
    items, is_even = {item for row in rows for item in row}, len(set(map(len, rows))) == 1
    if column.is_whole:  # 100 and 101 may be codes, but then hardly beside 010
        is_padded = is_stated or min(column.given)[0] == "0"
        return is_even and len(rows[0]) > 1 and is_padded and sample.known.isdisjoint(column.given)
    if is_stated or not rows:
        return column.is_vector
    if all(map(sample.numbers.is_code, items)):
        return (is_even and len(rows[0]) > 1 and "" not in column.cells) or any(map(repeats, rows))
    fractions = {item for item in items if not is_integer(item)}
    return sample.role == "scores" and bool(fractions) and sample.known.isdisjoint(fractions)


def _are_levels(sample: Sample, chosen: list[Column]) -> bool:
    """Whether columns are headed as levels, with one name a cell. "category1" may be just the first label."""
    if len(chosen) < 2 or any(
        c.is_nested or re.search(r"[;|]|^\[", "\n".join(c.cells), re.M) for c in chosen
    ):
        return False
    if sum(column.is_called(LEVEL_WORD) for column in chosen) > 1:
        rows = zip(*(column.cells for column in chosen), strict=True)
        deeper = {cell for top, *rest in rows for cell in rest if cell and cell != top}
        return deeper.isdisjoint(chosen[0].cells) or not all(
            re.match(r"cat.*\d", c.name.lower()) for c in chosen
        )
    # Under other headings, levels and a list differ only where some names, not most, have two parents.
    for upper, lower in pairwise(chosen[:6]):
        parents = Counter(name for _, name in set(zip(upper.cells, lower.cells, strict=True)) if name)
        shared = sorted(name for name, count in parents.items() if count > 1)
        are_alike = upper.name.rstrip("0123456789") == lower.name.rstrip("0123456789")
        if 0 < 2 * len(shared) <= len(parents) and parents.keys().isdisjoint(upper.cells) and not are_alike:
            raise sample.ask(
                f"{listing(shared, 3)} stands beside several values of {upper.name!r}; "
                "pass --layout levels if it is another class under each, or else --layout list"
            )
    return False


def is_long(sample: Sample) -> bool:
    """Whether each line is an id, a class and a value. If so, their columns have been given those roles."""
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
    found = _long_by_heading(sample, row_id, rest) or _long_by_position(sample, row_id, rest, is_forced)
    if not found or not (is_forced or set(roles["values"]) <= set(found)):
        return False
    if sample.role == "scores" and not roles["values"] and words(found[0].name) == "rank":
        raise sample.ask("its ranks are no scores, since the highest would count as the best; write 1/rank")
    sample.free = [column for column in sample.free if column not in (row_id, *found)]
    roles.update(id=[row_id], values=found[:1], classes=found[1:])
    return True


def _long_by_heading(sample: Sample, row_id: Column, rest: list[Column]) -> list[Column]:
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


def _long_by_position(sample: Sample, row_id: Column, rest: list[Column], is_forced: bool) -> list[Column]:
    namer, value, *more = rest
    if len(more) == 1 and more[0].is_number and value.is_text and all("://" in cell for cell in namer.cells):
        return [more[0], namer, value]
    if is_forced:
        return [next((column for column in rest[1:] if column in sample.roles["values"]), value), namer]
    holds_values = value.given and (value.is_label if sample.role == "labels" else value.is_number)
    if more or not holds_values or (sample.body.rest and holds_pairs(sample, rest)):
        return []
    if namer.is_text or all(re.fullmatch(r"0\d+", cell) for cell in namer.cells):  # 007 is a code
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
