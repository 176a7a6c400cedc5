"""The layout of the columns that hold the labels or scores."""

import re
from collections import Counter
from itertools import pairwise

from hmlc_cli.errors import listing
from hmlc_cli.hierarchy.matching import fold, repeats
from hmlc_cli.reading.describing.columns import Column, joined
from hmlc_cli.reading.describing.description import Description, Layout
from hmlc_cli.reading.headings import CLASS_WORD, DECISION_WORD, LEVEL_WORD, SCORE_WORD
from hmlc_cli.reading.packed import is_nested, literal, names_for, scored, vector
from hmlc_cli.reading.values import PADDED, WHOLE, is_integer, is_missing

_NUMBERED_LEVEL = re.compile(r"(l|lvl|level|tier) ?\d+|sub ?(class|category)")


def find_layout(found: Description) -> Layout:
    """The layout, with the columns of values put in the order in which it reads them."""
    columns, flag = found.values, found.options.layout
    if flag == "levels":
        return flag
    columns.sort(key=lambda column: column.position)
    if found.role == "scores" and len(columns) == 1:
        found.classes = found.take(_classes_beside(found, columns[0]))
    if found.classes or flag == "pairs" or hold_pairs(found, columns):
        found.values = numbered_pairs(columns) or columns
        return "pairs"
    if len(columns) == 1 and flag != "list" and _holds_vectors(found, columns[0]):
        return "vectors"
    if flag or not hold_names(found, columns):
        return "list" if flag == "list" else "wide"
    if not _are_levels(found, columns):
        return "list"
    depths = {column: [*map(int, re.findall(r"\d+", column.name)[-1:])] for column in columns}
    columns.sort(key=lambda c: (depths[c] or [99]) if any(depths.values()) else [len(c.words.words)])
    return "levels"


def hold_names(found: Description, columns: list[Column]) -> bool:
    """Whether the cells name classes, as opposed to each column being a class."""
    numbers = [column for column in columns if column.is_number and column.given]
    has_text, levels = not all(column.is_number for column in columns), headed_levels(columns)
    if not numbers:
        are_blank = all(c.is_about_classes and (found.text or not any(c.sample)) for c in columns)
        return has_text or are_blank or not found.body.header
    values = ("fractions", "numbers") if found.role == "scores" else ("fractions",)
    if any(column.is_class or column.kind in values for column in numbers):
        return False
    if all(column.kind == "labels" and column not in levels for column in numbers):
        # A few test rows may have only the classes 0 and 1.
        is_headed = len(columns) == 1 and columns[0].is_called(CLASS_WORD, LEVEL_WORD, DECISION_WORD)
        return is_headed and found.known >= {"0", "1"} and all(map(WHOLE.fullmatch, columns[0].given))
    if not found.body.header:
        are_measured = any(column.kind == "numbers" for column in numbers)
        return len(columns) == 1 or found.table.is_ragged or (has_text and not are_measured)
    is_flagged = found.role == "labels" and bool(found.options.label_columns)
    return is_flagged or all(c.is_about_classes or c.is_called(CLASS_WORD, LEVEL_WORD) for c in numbers)


def hold_pairs(found: Description, columns: list[Column]) -> bool:
    """Whether most rows pair classes with values. GO:0005 and "type 2" are only names."""
    first, flag, numbers = columns[0], found.options.layout, found.body.numbers
    if len(columns) == 1 and (first.kind == "map" or any(is_nested(literal(c)) for c in first.given[:20])):
        return True
    if flag not in (None, "pairs") or (first.is_nested and first.kind == "vectors"):
        return False
    if found.body.header and len(columns) > 1:
        return len(numbered_pairs(columns)) == len(columns)
    numbered = [column for column in columns[::2] if column.is_number and column.given]
    if numbered and (len(columns) < 4 or len(columns) % 2 or any(c.kind != "whole" for c in numbered)):
        return False  # unlike 3, 0.9, 5, 0.2
    given = [cell for cell in joined(columns, 40).cells() if not is_missing(cell)]
    rows = [row for cell in given if fold(cell) not in found.known and (row := scored(cell))]
    if 2 * len(rows) <= len(given) or flag:
        return 2 * len(rows) > len(given)

    classes, values = ({pair[side] for row in rows for pair in row} for side in (0, 1))
    are_whole, are_linked = all(map(is_integer, values)), all(re.search("[:=(]", cell) for cell in given)
    if found.known.issuperset(values) and not are_whole:  # classes such as 1.10
        return False
    if all(map(numbers.holds, classes)) and not are_linked:  # as in 3 0.9 5 0.2, unlike 16 0
        are_classes = all(is_integer(name) or PADDED.match(name) or name in found.known for name in classes)
        return are_classes and not (are_whole or any(map(PADDED.match, values)))
    if found.role == "scores" and not are_whole:
        return not any(fold(":".join(pair)) in found.known for pair in rows[0])
    if any(map(PADDED.match, values)) or any(repeats(name for name, _ in row) for row in rows):
        return False
    are_labels = all(abs(numbers[value]) <= 1 for value in values) and len(classes) > 1
    are_known = found.role == "scores" and found.known.issuperset(map(fold, classes))
    return are_known or (are_labels and (are_linked or max(map(len, rows)) > 1))


def numbered_pairs(columns: list[Column]) -> list[Column]:
    """The columns label1, score1, label2, score2, in that order, if there are such."""
    numbered = [column for column in columns if re.search(r"\d", column.name) and not column.is_class]
    names = [c for c in numbered if c.is_called(CLASS_WORD) or (c.is_text and not c.is_prose)]
    values = [column for column in numbered if column.is_number and column not in names]
    if not 1 < len(names) == len(values) or any(c.is_number for c in set(columns).difference(numbered)):
        return []
    return [column for pair in zip(names, values, strict=True) for column in pair]


def headed_levels(columns: list[Column]) -> list[Column]:
    """Those that are headed as levels, if there are several. "order" and "type" may head other numbers."""
    levels = [column for column in columns if column.is_called(LEVEL_WORD)]
    levels = [c for c in levels if c.is_text or (c.kind != "fractions" and c.is_called(_NUMBERED_LEVEL))]
    return levels if len(levels) > 1 and any(column.is_text for column in levels) else []


def _are_levels(found: Description, columns: list[Column]) -> bool:
    """Whether columns are headed as levels, with one name a cell. "category1" may be just the first label."""
    cells = "\n".join(cell for column in columns for cell in column.sample)
    if len(columns) < 2 or any(column.is_nested for column in columns) or re.search(r"[;|]|^\[", cells, re.M):
        return False
    if sum(column.is_called(LEVEL_WORD) for column in columns) > 1:
        rows = zip(*(column.sample for column in columns), strict=True)
        deeper = {cell for top, *rest in rows for cell in rest if cell and cell != top}
        could_be_list = all(re.match(r"cat.*\d", column.heading) for column in columns)
        return not could_be_list or deeper.isdisjoint(columns[0].sample)
    # Under other headings, levels and a list differ only where some names, not most, have two parents.
    for upper, lower in pairwise(columns[:6]):
        parents = Counter(name for _, name in set(zip(upper.sample, lower.sample, strict=True)) if name)
        shared = sorted(name for name, count in parents.items() if count > 1)
        are_alike = upper.name.rstrip("0123456789") == lower.name.rstrip("0123456789")
        if 0 < 2 * len(shared) <= len(parents) and parents.keys().isdisjoint(upper.sample) and not are_alike:
            raise found.ask(
                f"{listing(shared, 3)} stands beside several values of {upper.name!r}; "
                "pass --layout levels if it is another class under each, or else --layout list"
            )
    return False


def _classes_beside(found: Description, scores: Column) -> list[Column]:
    """The column that names the classes of each row's scores, as ``cat;dog`` does beside ``0.9;0.2``."""
    counts = [len(vector(cell)) * (cell != "?") for cell in scores.sample] if scores.kind == "vectors" else []
    for column in sorted(found.free, key=found.unfitness) if any(counts) else ():
        if column.is_about_classes and column.kind in ("text", "codes", "lists"):
            rows = zip(column.sample, counts, strict=True)
            if all(names_for(cell, count) for cell, count in rows if count):
                return [column]
    return []


def _holds_vectors(found: Description, column: Column) -> bool:
    """Whether cells have a number for each class. A list of classes by number has no repeat or fraction."""
    is_stated = found.options.layout == "wide" or column.is_called(SCORE_WORD)
    rows = list(map(vector, column.given))
    items, lengths = {item for row in rows for item in row}, set(map(len, rows))
    is_even = len(lengths) == 1 and lengths != {1}
    if column.kind != "vectors":  # 100 and 101 may be codes, but then hardly beside 010
        are_bits = all(map(is_integer, column.given)) and (is_stated or column.is_text)
        return is_even and are_bits and found.known.isdisjoint(column.given)
    if is_stated or not rows:
        return True
    if all(map(found.body.numbers.is_code, items)):
        return (is_even and "" not in column.sample) or any(map(repeats, rows))
    fractions = {item for item in items if not (is_integer(item) or PADDED.match(item))}
    return found.role == "scores" and bool(fractions) and found.known.isdisjoint(fractions)
