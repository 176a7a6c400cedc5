"""The layout of the columns that hold the labels or scores."""

import re
from collections import Counter
from itertools import pairwise

from hmlc_cli.errors import listing
from hmlc_cli.hierarchy.matching import fold, repeats
from hmlc_cli.reading.describing.description import Layout
from hmlc_cli.reading.describing.sample import Column, Sample
from hmlc_cli.reading.headings import CLASS_WORD, DECISION_WORD, LEVEL_WORD, SCORE_WORD, TRUTH_WORD, words
from hmlc_cli.reading.packed import is_nested, literal, scored, vector
from hmlc_cli.reading.values import is_integer, is_missing


def find_layout(sample: Sample, chosen: list[Column]) -> Layout:
    flag = sample.options.layout
    if flag in ("levels", "pairs"):
        return flag
    if holds_pairs(sample, chosen):
        return "pairs"
    if len(chosen) == 1 and flag != "list" and _holds_vectors(sample, chosen[0]):
        return "vectors"
    if flag:
        return "list" if flag == "list" else "wide"
    if not name_classes(sample, chosen):
        return "wide"
    return "levels" if _are_levels(sample, chosen) else "list"


def name_classes(sample: Sample, chosen: list[Column]) -> bool:
    """Whether the cells name classes, as opposed to each column being a class."""
    numbers = [column for column in chosen if column.is_number and column.given]
    has_text = not all(column.is_number for column in chosen)
    if not numbers:
        are_blank = bool(sample.options.text) or not any(any(column.cells) for column in chosen)
        return (
            has_text or not sample.body.header or (are_blank and all(c.is_called(CLASS_WORD) for c in chosen))
        )
    if any(column.is_class or column.is_probability for column in numbers):
        return False
    if sample.role == "scores" and not all(column.is_whole for column in numbers):
        return False
    is_flagged = sample.role == "labels" and bool(sample.options.label_columns)
    are_headed = all(c.is_called(CLASS_WORD, LEVEL_WORD, TRUTH_WORD, DECISION_WORD) for c in numbers)
    if len(chosen) == 1 and (is_flagged or are_headed or not sample.body.header):
        # A file that is sorted by class may start and end with nothing but 0 and 1.
        others = [word for word in chosen[0].whole.words if not sample.numbers.is_code(word)]
        return bool(others) and (not chosen[0].is_label or all(map(is_integer, others)))
    if sample.body.header:
        return (is_flagged or are_headed) and not all(column.is_label for column in numbers)
    return (has_text or sample.is_ragged) and not all(column.is_label for column in numbers)


def holds_pairs(sample: Sample, chosen: list[Column]) -> bool:
    """Whether the cells, taken together, pair classes with values. GO:0005 and "type 2" are only names."""
    if len(chosen) == 1 and (chosen[0].is_map or any(is_nested(literal(c)) for c in chosen[0].given[:20])):
        return True
    if sample.options.layout not in (None, "pairs") or any(column.is_map for column in chosen):
        return False
    if sample.body.header and len(chosen) > 1:
        return bool(numbered_pairs(chosen))
    names, values = chosen[::2], chosen[1::2]
    if any(column.is_number and column.given for column in names[:3]):  # as in 3 0.9 5 0.2
        are_alternate = len(names) == len(values) > 1 and all(c.is_whole for c in names if c.given)
        if not are_alternate or all(c.is_label for c in names[1:]) or any(c.is_whole for c in values[:2]):
            return False
    given = [cell for cell in sample.joined(chosen) if not is_missing(cell)]
    rows = [row for cell in given if fold(cell) not in sample.known and (row := scored(cell))]
    if 2 * len(rows) <= len(given) or sample.options.layout:
        return 2 * len(rows) > len(given)
    classes, numbers = ({pair[side] for row in rows for pair in row} for side in (0, 1))
    are_numbered = not chosen[0].is_nested and (all(map(is_integer, classes)) or sample.known >= classes)
    if len(chosen) == 1 and chosen[0].is_vector and not are_numbered:
        return False
    if sample.role == "scores" and not all(map(is_integer, numbers)):
        are_codes = sample.known >= numbers or any(fold(":".join(pair)) in sample.known for pair in rows[0])
        return not are_codes
    if any(re.match(r"0\d", item) for item in numbers) or any(repeats(n for n, _ in row) for row in rows):
        return False
    is_linked = all(re.search("[:=]", cell) for cell in given)
    if all(map(is_integer, classes)) and not is_linked:  # 16 0 lists two classes
        return False
    if sample.role == "scores" and 2 * len(sample.known.intersection(map(fold, classes))) >= len(classes):
        return True
    are_labels = all(abs(sample.numbers[number]) <= 1 for number in numbers)
    return are_labels and len(classes) > 1 and (is_linked or max(map(len, rows)) > 1)


def numbered_pairs(chosen: list[Column]) -> list[Column]:
    """The columns label1, score1, label2, score2, in that order, if these are such."""
    stems: dict[str, list[Column]] = {}
    for column in chosen:
        stems.setdefault(re.sub(r"\d+", "#", column.name), []).append(column)
    if len(stems) != 2 or len({*map(len, stems.values())}) > 1 or not all("#" in stem for stem in stems):
        return []
    names, values = sorted(stems.values(), key=lambda c: (c[0].is_number, not c[0].is_called(CLASS_WORD)))
    are_names = len(names) > 1 and (names[0].is_text or names[0].is_called(CLASS_WORD))
    if not are_names or not all(column.is_number for column in values):
        return []
    return [column for pair in zip(names, values, strict=True) for column in pair]


def _holds_vectors(sample: Sample, column: Column) -> bool:
    """Whether cells have a number for each class. A list of classes by number has no repeat or fraction."""
    if column.is_whole:  # 100 and 101 may be codes, but then hardly beside 010
        digits = {cell for cell in column.given if re.fullmatch("[01]{3,}", cell)}
        is_even = digits == set(column.given) and len(set(map(len, digits))) == 1
        return (
            is_even
            and sample.known.isdisjoint(digits)
            and (min(digits)[0] == "0" or sample.options.layout == "wide")
        )
    if not column.is_vector:
        return False
    if sample.options.layout == "wide" or column.is_called(SCORE_WORD):
        return True
    rows = [vector(cell) for cell in column.given]
    items, is_even = {item for row in rows for item in row}, len(set(map(len, rows))) == 1
    if all(map(sample.numbers.is_code, items)):
        return (is_even and len(rows[0]) > 1 and "" not in column.cells) or any(map(repeats, rows))
    fractions = {item for item in items if not is_integer(item)}
    if sample.role == "labels" and not (
        is_even and all(abs(sample.numbers[item]) <= 1 for item in fractions)
    ):
        return False
    return bool(fractions) and sample.known.isdisjoint(fractions)


def _are_levels(sample: Sample, chosen: list[Column]) -> bool:
    """Whether columns are headed as levels, with one name a cell. "category1" may be just the first label."""
    if len(chosen) < 2 or any(
        c.is_nested or re.search(r"[;|]|^\[", "\n".join(c.cells), re.M) for c in chosen
    ):
        return False
    if sum(column.is_called(LEVEL_WORD) for column in chosen) < 2:
        _refuse_shared_names(sample, chosen)
        return False
    rows = zip(*(column.cells for column in chosen), strict=True)
    deeper = {cell for top, *rest in rows for cell in rest if cell and cell != top}
    could_be_list = all(re.search(r"cat(egory)? ?\d", words(column.name)) for column in chosen)
    return deeper.isdisjoint(chosen[0].cells) or not could_be_list


def _refuse_shared_names(sample: Sample, chosen: list[Column]) -> None:
    """Under other headings, levels and a list differ only where some names, not most, have two parents."""
    if sample.is_ragged or not sample.body.header or len({re.sub(r"\d+", "", c.name) for c in chosen}) == 1:
        return
    for upper, lower in pairwise(chosen[:6]):
        parents = Counter(name for _, name in set(zip(upper.cells, lower.cells, strict=True)) if name)
        shared = sorted(name for name, count in parents.items() if count > 1)
        if 0 < 2 * len(shared) <= len(parents) and parents.keys().isdisjoint(upper.cells):
            raise sample.ask(
                f"{listing(shared, 3)} stands beside several values of {upper.name!r}; "
                "pass --layout levels if it is another class under each, or else --layout list"
            )


def top_down(chosen: list[Column]) -> list[Column]:
    """Level columns in order: numbered from the top, or else the coarsest has the fewest classes."""
    numbers = {column: re.findall(r"\d+", column.name) for column in chosen}
    if any(numbers.values()):
        return sorted(chosen, key=lambda column: int(numbers[column][-1]) if numbers[column] else 99)
    return sorted(chosen, key=lambda column: len(column.whole.words))
