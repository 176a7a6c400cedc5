"""The columns that say which row is which, and hold no data: the ids, the split and other numberings."""

import re

import numpy as np

from hmlc_cli.hierarchy.matching import fold, match
from hmlc_cli.reading import headings
from hmlc_cli.reading.describing.layout import holds_pairs, name_classes
from hmlc_cli.reading.describing.sample import Column, Sample
from hmlc_cli.reading.headings import LIKELY_ID, SPLIT_WORD, SPLITS, SURE_ID, words
from hmlc_cli.reading.values import WHOLE, is_integer
from hmlc_cli.reading.words import JOINT

_LEAST_NUMBERED = 10  # fewer different values than this could fall in any order by chance


def find_split(sample: Sample) -> list[Column]:
    """The column that is named like a split and holds one, or that holds nothing but several."""
    for column in sample.free:
        if not (column.is_text and any(cell.lower() in SPLITS for cell in column.given)):
            continue
        splits = {SPLITS.get(word.lower()) for word in column.whole.words}
        could_be_classes = column.says_classes or sample.body.width < 3 or sample.is_ragged
        could_be_classes |= not (column.name or (column.position and sample.body.width > 3))
        if column.is_called(SPLIT_WORD) or (len(splits) > 1 and None not in splits and not could_be_classes):
            return [column]
    return []


def named_id(sample: Sample) -> list[Column]:
    """The column with the labels' ids; else as the format says, else by the heading, else a saved index."""
    if sample.options.id_column:
        return []

    def holds_ids(column: Column) -> bool:  # a class, too, may be called "image"
        if column.is_called(SURE_ID) and column.is_number and not column.is_probability:
            return column is sample.free[0] or not column.is_label
        return column.is_text or column.is_counter

    found = [column for column in sample.free if column.is_called(SURE_ID, LIKELY_ID) and holds_ids(column)]
    found.sort(key=lambda column: (words(column.name) != "id", not column.is_unique))
    found += [column for column in sample.free if column.is_index and sample.body.width > 1]
    found = [*(column for column in sample.named(sample.stated.id) if column.name), *found]
    return _with_known_ids(sample, found) or found[:1]


def _with_known_ids(sample: Sample, named: list[Column]) -> list[Column]:
    """Ids that merely count the rows could be any column's ranks, so only the first is tried for those."""
    ids = sample.options.known_ids
    are_counts = all(is_integer(name) and int(name) <= len(sample.body) for name in ids)
    unnamed = [] if len(sample.body) < 3 or len(sample.free) < 2 else sample.free[: 1 if are_counts else None]
    for column in [*named, *unnamed] if ids else ():
        could_be = (column.is_whole or column.is_text) and column.is_unique
        if could_be and 2 * np.count_nonzero(match(ids, column.whole.words) >= 0) > len(ids):
            return [column]
    return []


def unnamed_id(sample: Sample, has_inputs: bool) -> list[Column]:
    """A first column that numbers the rows, else one with a heading such as "pmid", else a column of text."""
    is_last = len(sample.free) == 1 and not (
        sample.roles["values"] or sample.roles["text"] or sample.roles["features"]
    )
    free = [c for c in sample.free if not c.says_classes and c.name != sample.stated.text]
    levels = set() if sample.role == "features" else set(sample.levels)
    free = [column for column in free if column not in levels]
    if sample.roles["id"] or sample.options.id_column or is_last or not free:
        return []
    first, *rest = free
    if rest and not (sample.body.header or sample.roles["values"] or has_inputs):
        if holds_pairs(sample, free):
            return []
        if sample.options.layout in ("list", "levels") or name_classes(sample, rest):
            return [] if _is_a_class(sample, first, rest) else [first]
    if first.is_counter and not first.is_class:
        is_sure = any(re.match(r"0\d", cell) for cell in first.given) or (
            first.is_unique and numbers_rows(first)
        )
        has_features = has_inputs and not sample.roles["text"]
        if is_sure or not (has_features or (sample.role == "scores" and any(c.is_counter for c in rest))):
            return [first]
    if headed := [c for c in rest if c.is_called(headings.NUMBERING_WORD) and c.is_counter and c.is_unique]:
        return [first] if first.is_text and first.is_unique and not first.is_date else headed[:1]
    texts = [c for c in free if c.is_text and not (c.is_vector or c.is_called(headings.REMARK_WORD))]
    unique = [c for c in texts if c.is_unique and not (has_inputs and c.is_date)]
    if has_inputs or sample.body.table.is_named:  # other words are then a category
        return [column for column in unique if column is first or _are_codes(column)][:1]
    return (
        [first]
        if first in texts or (first.is_text and first.is_unique and not unique)
        else (unique or texts)[:1]
    )


def keeps_books(column: Column) -> bool:
    """Whether a column that is no class's holds folds, a saved index, or another numbering."""
    if column.is_index or column.is_label or column.is_class:
        return column.is_index
    if column.is_called(SPLIT_WORD):  # a "fold" of fractions is a measurement
        return column.is_text or all(re.fullmatch(r"-?\d+(\.0)?", cell) for cell in column.given)
    return bool(column.name) and column.is_whole and numbers_rows(column)


def numbers_rows(column: Column) -> bool:
    """Whether a column only numbers the rows, or groups of them.

    As a feature, such a number would give away the class in any file that is sorted by class.
    """
    are_whole = column.is_number and bool(column.given) and all(map(WHOLE.fullmatch, column.given))
    if column.is_label or not (are_whole or (column.is_text and _are_codes(column))):
        return False
    if column.is_called(headings.NUMBERING_WORD):
        return True
    if len(set(column.given)) < _LEAST_NUMBERED or column.is_date or are_whole != column.is_whole:
        return False
    codes, distinct = column.whole.codes, column.whole.words
    is_grouped = (np.diff(codes) >= 0).all() and 20 * len(distinct) >= len(codes)
    if is_grouped and 3 * len(distinct) < 2 * len(codes):  # as the visits of each patient are
        return True
    if not all(map(is_integer, distinct)):
        return False
    values = np.array(distinct, float)
    span, steps = np.ptp(values) + 1, np.diff(values)
    is_sorted = is_grouped and ((steps > 0).all() or (steps < 0).all())
    never_repeat = len(distinct) == len(codes) and len(codes) ** 2 >= 10 * span  # chance would repeat five
    return bool(is_sorted or never_repeat or (values.min() >= 10_000 and 10 * span <= values.min()))


def _is_a_class(sample: Sample, first: Column, rest: list[Column]) -> bool:
    """With no header, the first cells of a list are ids, unless they are known classes or come again."""
    firsts, others = first.cells[:40], {cell for row in sample.joined(rest) for cell in row.split(JOINT)}
    met, could_be_ids = sum(cell in others for cell in firsts), first.is_unique and len(firsts) > 2
    is_regular = len(rest) == 1 and not sample.is_ragged
    if is_regular and (first.is_whole or 2 * met < len(firsts)):
        return False
    if sample.known.issuperset(map(fold, firsts)) and not first.is_counter:
        return True
    if met and (could_be_ids or first.is_counter or met < len(firsts) / (1 if is_regular else 2)):
        raise sample.ask("a line could start with its id or a class; pass --id-column 1 or --id-column none")
    return met > 0


def _are_codes(column: Column) -> bool:
    return all(re.search(r"\d|\.\w{3,4}$", cell) and " " not in cell for cell in column.given)
