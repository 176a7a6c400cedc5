"""The columns that say which row is which, and hold no data: the ids, the split and other numberings."""

import re

import numpy as np

from hmlc_cli.hierarchy.matching import fold
from hmlc_cli.reading import headings
from hmlc_cli.reading.describing.sample import Column, Sample
from hmlc_cli.reading.headings import CLASS_WORD, LIKELY_ID, SPLIT_WORD, SPLITS, SURE_ID, words
from hmlc_cli.reading.values import is_integer
from hmlc_cli.reading.words import JOINT

_LEAST_NUMBERED = 10  # fewer different values than this could fall in any order by chance


def find_split(sample: Sample, free: list[Column]) -> Column | None:
    """The column that is named like a split and holds one, or that holds little but train and test."""
    for column in free:
        splits = [cell for cell in column.given if cell.lower() in SPLITS] if column.is_text else []
        if splits and column.is_called(SPLIT_WORD):
            return column
        if not splits or 4 * len(splits) < 3 * len(column.cells) or column.is_called(CLASS_WORD):
            continue
        could_be_class = len(sample.free) < 3 or not (
            column.name or (column.position and not sample.is_ragged)
        )
        if not could_be_class and len({SPLITS.get(word.lower()) for word in column.whole.words} - {None}) > 1:
            return column
    return None


def named_id(sample: Sample, free: list[Column]) -> Column | None:
    """By the flag, else as the format says, else by the heading. A class, too, may be called "image"."""
    if sample.options.id_column:
        found = [] if sample.options.id_column == "none" else sample.flagged("id_column")
        if len(found) > 1:
            raise sample.ask(f"--id-column names {len(found)} columns; name one")
        if found and found[0] in sample.present(sample.options.label_columns) and found[0] not in free:
            raise sample.ask("--id-column is one of --label-columns; choose another")
        return found[0] if found else None

    def holds_ids(column: Column) -> bool:
        if not column.is_number:
            return column.is_text
        if column.is_counter or not column.is_called(SURE_ID):
            return column.is_counter
        stands_out = column is sample.free[0] or column.is_unique or not column.is_label
        return stands_out and not (column.is_probability or (column.is_class and not column.is_unique))

    found = [column for column in free if column.is_called(SURE_ID, LIKELY_ID) and holds_ids(column)]
    found.sort(key=lambda column: (words(column.name) != "id", not column.is_unique))
    is_index = bool(sample.body.header) and len(sample.free) > 1 and sample.names[0] in ("", "Unnamed: 0")
    found += [column for column in free[:1] if is_index and column.position == 0]
    found += [column for column in free if column.name == "__index_level_0__"]
    stated = [column for column in sample.named(sample.stated.id) if column.name or not found]
    return next(iter(stated + found), None)


def unnamed_id(sample: Sample, free: list[Column], has_inputs: bool) -> Column | None:
    """A first column that numbers the rows, else a column of text."""
    if not free or sample.options.id_column or (len(sample.free) == 1 and not sample.options.text):
        return None
    first, rest = free[0], free[1:]
    if first.is_counter and not first.is_class:
        if any(re.match(r"0\d", cell) for cell in first.given) or (first.is_unique and numbers_rows(first)):
            return first
        stands_out = sample.role == "labels" or not any(column.is_counter for column in rest)
        if stands_out and not (has_inputs and not sample.options.text):
            return first
    texts = [column for column in free if column.is_text and not column.is_vector]
    if sample.body.table.is_named:  # records say what their ids are, unless a text plainly is one
        texts = [
            column for column in texts if column.is_unique and not column.is_called(headings.REMARK_WORD)
        ]
    texts = [column for column in texts if column.is_unique or not column.is_called(headings.REMARK_WORD)]
    if not has_inputs:
        return min(texts, key=lambda column: column is not first and not column.is_unique, default=None)
    texts = [column for column in texts if column is first or not column.name or _are_codes(column)]
    return next((column for column in texts if column.is_unique and not column.is_date), None)


def id_of_list(sample: Sample, first: Column, rest: list[Column]) -> Column | None:
    """With no header, the first cells of a list are its ids, unless they are classes like the others."""
    firsts = first.cells[:40]
    others = {cell for row in sample.joined(rest) for cell in row.split(JOINT)}
    met, is_regular = sum(cell in others for cell in firsts), len(rest) == 1 and not sample.is_ragged
    if is_regular and (first.is_whole or 2 * met < len(firsts)):
        return first
    if sample.known.issuperset(map(fold, firsts)) and not (first.is_unique and first.is_whole):
        return None
    could_be_ids = first.is_unique and (len(firsts) > 2 or first.is_whole)
    if met and (could_be_ids or (met < len(firsts) if is_regular else 2 * met < len(firsts))):
        raise sample.ask(
            "each line could start with its id or a class; pass --id-column 1 or --id-column none"
        )
    return None if met else first


def keeps_books(column: Column) -> bool:
    """Whether a column holds folds, or the row numbers that pandas or R saved. A class may be "fold"."""
    if headings.SAVED_INDEX.fullmatch(column.name):
        return True
    if column.is_class or (column.is_label and column.name):
        return False
    if column.is_called(SPLIT_WORD):  # a "fold" of fractions is a measurement
        return column.is_text or all(re.fullmatch(r"-?\d+(\.0)?", cell) for cell in column.given)
    if column.position == 0 and column.has_header and not column.name:
        return column.is_whole
    if re.fullmatch(r"X(\.\d)?", column.name):  # R reads a saved index as X
        return column.is_whole and column.given[:4] == ["1", "2", "3", "4"]
    return column.is_called(headings.COUNTER_WORD) and column.is_counter


def numbers_rows(column: Column) -> bool:
    """Whether a column only numbers the rows, or groups of them.

    As a feature, such a number would give away the class in any file that is sorted by class.
    """
    if words(column.name).split()[-1:] in (["id"], ["uid"], ["uuid"]) and not column.is_nested:
        return column.is_text or (column.is_whole and not column.is_label)
    if not (column.is_whole or (column.is_text and _are_codes(column) and not column.is_date)):
        return False
    if column.is_called(headings.NUMBERING_WORD):
        return not column.is_label
    if len(set(column.given)) < _LEAST_NUMBERED:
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


def _are_codes(column: Column) -> bool:
    return all(re.search(r"\d|\.\w{3,4}$", cell) and " " not in cell for cell in column.given)
