"""The columns that only say which row is which: the ids, folds and other numberings."""

import re

import numpy as np

from hmlc_cli.hierarchy.matching import fold, match
from hmlc_cli.reading.describing import layout
from hmlc_cli.reading.describing.columns import Column, joined
from hmlc_cli.reading.describing.description import Description
from hmlc_cli.reading.headings import LIKELY_ID, NUMBERING_WORD, REMARK_WORD, SPLIT_WORD, SURE_ID
from hmlc_cli.reading.values import WHOLE, is_integer
from hmlc_cli.reading.words import JOINT

_LEAST_NUMBERED = 10  # fewer different values than this could fall in any order by chance


def named_ids(found: Description) -> list[Column]:
    """The column with the labels' ids; else as the format says, else by the heading, else a saved index."""

    def could_be_ids(column: Column) -> bool:  # a class, too, may be called "image"
        if column.is_called(SURE_ID) and column.is_number and column.kind != "fractions":
            return column is found.free[0] or column.kind != "labels"
        return column.is_text or _counts(column)

    headed = [
        column for column in found.free if column.is_called(SURE_ID, LIKELY_ID) and could_be_ids(column)
    ]
    headed.sort(key=lambda column: (column.heading != "id", not column.is_unique))
    stated = [column for column in found.named(found.table.stated.id) if column.name]
    named = stated + headed + [column for column in found.free if column.is_index and found.table.width > 1]

    # Ids that merely count the rows could be any column's ranks, so only the first is tried for those.
    known = found.options.known_ids
    are_counts = all(is_integer(name) and int(name) <= len(found.table) for name in known)
    others = found.free[: 1 if are_counts else None] if len(found.table) > 2 and len(found.free) > 1 else []
    for column in named + others if known else ():
        could_be = (column.kind == "whole" or column.is_text) and column.is_unique
        if could_be and 2 * np.count_nonzero(match(known, column.words.words) >= 0) > len(known):
            return [column]
    return named[:1]


def unnamed_ids(found: Description, has_inputs: bool) -> list[Column]:
    """A first column of whole numbers or text, else one headed like "pmid", else one of other text."""
    levels = set() if found.role == "features" else set(layout.headed_levels(found.free))
    free = [
        c for c in found.free if not (c.is_about_classes or c in levels or c.name == found.table.stated.text)
    ]
    if not free or len(found.free) + len(found.values + found.text + found.features) == 1:
        return []
    first, *rest = free
    if rest and not (found.body.header or found.values or has_inputs):
        if not found.body.numbers.mostly(first.given) and layout.hold_pairs(found, free):
            return []
        if found.options.layout in ("list", "levels") or layout.hold_names(found, rest):
            return [] if _starts_with_classes(found, first, rest) else [first]

    def could_be_ids(column: Column) -> bool:
        if column.is_called(NUMBERING_WORD) and column.is_whole:
            return column.is_unique or (column is first and not has_inputs)
        if column.kind == "codes":
            return column.is_whole and (not has_inputs or (column is first and column.is_unique))
        if column is first and _counts(column) and not column.is_class:
            are_scores = found.role == "scores" and any(map(_counts, rest))
            could_be_measured = are_scores or (has_inputs and not found.text)
            return not could_be_measured or (column.is_unique and numbers_rows(column))
        if column.kind not in ("text", "dates") or (column.is_called(REMARK_WORD) and column.position):
            return False
        if has_inputs or found.table.is_named:  # other words are then a category, or text
            is_input = column.is_called(REMARK_WORD) or (has_inputs and column.kind == "dates")
            return column.is_unique and not is_input and (column is first or _are_codes(column))
        return column.is_unique or not column.is_called(REMARK_WORD)

    def doubts(column: Column) -> tuple[bool, ...]:
        return (
            column.is_called(REMARK_WORD) and len(found.free) > 2,
            column is not first,
            not column.is_unique,
        )

    return sorted(filter(could_be_ids, free), key=doubts)[:1]


def holds_folds(column: Column) -> bool:
    """A "fold" of fractions is a measurement, and a "set" of 0 and 1 may be a class."""
    if not column.is_called(SPLIT_WORD) or column.kind == "labels" or column.is_class:
        return False
    if column.is_called(SURE_ID) and column.is_unique:  # as set_id may be
        return False
    return column.is_text or all(WHOLE.fullmatch(cell.lstrip("-")) for cell in column.given)


def is_other_numbering(column: Column) -> bool:
    """Whether a column that is no class's is a saved index, or numbers the rows."""
    if column.is_index or column.is_class or column.is_about_classes or not column.name:
        return column.is_index
    return column.kind != "labels" and all(map(is_integer, column.given)) and numbers_rows(column)


def numbers_rows(column: Column) -> bool:
    """Whether a column only numbers the rows, or groups of them.

    As a feature, such a number would give away the class in any file that is sorted by class.
    """
    is_numbered = column.is_whole or (column.kind == "text" and _are_codes(column))
    if column.is_called(NUMBERING_WORD):
        return is_numbered or (column.kind == "numbers" and all(map(WHOLE.fullmatch, column.given)))
    if not is_numbered or len(set(column.given)) < _LEAST_NUMBERED:
        return False
    codes, distinct = column.words.codes, column.words.words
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


def _starts_with_classes(found: Description, first: Column, rest: list[Column]) -> bool:
    """With no header, the first cells of a list are ids, unless they are known classes or come again."""
    firsts, others = first.sample[:40], {cell for row in joined(rest, 40).words for cell in row.split(JOINT)}
    met, is_regular = sum(cell in others for cell in firsts), len(rest) == 1 and not found.table.is_ragged
    if is_regular and (first.kind == "whole" or 2 * met < len(firsts)):
        return False
    if found.known.issuperset(map(fold, firsts)) and not _counts(first):
        return True
    could_be_ids = _counts(first) or (first.is_unique and len(firsts) > 2)
    if met and (could_be_ids or met < len(firsts) / (1 if is_regular else 2)):
        raise found.ask("a line could start with its id or a class; pass --id-column 1 or --id-column none")
    return met > 0


def _counts(column: Column) -> bool:
    """Whether the cells are whole numbers, most of them different, as ids are."""
    distinct = set(filter(column.body.numbers.holds, column.given)) if column.is_number else set()
    are_whole = all(map(is_integer, distinct)) and not distinct <= {"0", "1"}
    return are_whole and 2 * len(set(column.given)) > len(column.sample)


def _are_codes(column: Column) -> bool:
    return all(re.search(r"\d|\.\w{3,4}$", cell) and " " not in cell for cell in column.given)
