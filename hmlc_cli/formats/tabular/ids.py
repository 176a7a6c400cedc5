"""The columns that describe the rows and hold no data: the id, the split and other bookkeeping."""

import re
from dataclasses import replace

from hmlc_cli.formats.headings import (
    CLASS_WORD,
    COUNTER_WORD,
    LIKELY_ID,
    SAVED_INDEX,
    SPLIT_WORD,
    SPLITS,
    SURE_ID,
    words,
)
from hmlc_cli.formats.selection import present_columns
from hmlc_cli.formats.table import JOINT
from hmlc_cli.formats.tabular import shapes
from hmlc_cli.formats.tabular.columns import Columns
from hmlc_cli.hierarchy.matching import fold


def take_split(columns: Columns, spare: list[int]) -> int | None:
    """The column that is named like a split and holds one, or that holds little but train and test."""
    for c in columns.others(spare):
        splits = [SPLITS[cell] for cell in map(str.lower, columns.cells[c]) if cell in SPLITS]
        if columns.is_called(c, SPLIT_WORD):
            is_split = bool(splits)
        else:
            if (
                columns.has_inputs and columns.header and len(splits) == len(columns.rows) > 20
            ):  # may be sorted
                whole = replace(columns.grid, short_rows=True, long_rows=True).read([], [c]).texts[c].words
                splits += [SPLITS[cell] for cell in map(str.lower, whole) if cell in SPLITS]
            is_split = len(set(splits)) > 1 and 4 * len(splits) >= 3 * len(columns.rows)
            is_split &= len(columns.free) > 3 - columns.is_unique(0) and not columns.is_called(c, CLASS_WORD)
            is_split &= bool(columns.header) or (c > 0 and not columns.is_ragged)
        if is_split:
            return columns.take([c])[0]
    return None


def take_bookkeeping(columns: Columns, spare: list[int], of_features: bool = False) -> list[int]:
    """Folds and saved row numbers; among features, also other ids, and those of only 0 and 1."""

    def keeps_books(c: int) -> bool:
        name = columns.names[c]
        if SAVED_INDEX.fullmatch(name):
            return True
        if columns.is_class(c) or (columns.is_label(c) and not of_features and not columns.is_index(c)):
            return False
        if columns.is_index(c) or re.fullmatch(r"X(\.\d)?", name):  # R reads a saved index as X
            return columns.counts_up(c) or (not name and columns.is_integer(c))
        if columns.is_called(c, SPLIT_WORD):  # a "fold" of fractions is a measurement
            return not columns.is_number(c) or all(re.fullmatch(r"|-?\d+(\.0)?", x) for x in columns.cells[c])
        if name.lower() in SPLITS:
            return of_features and columns.is_label(c)
        is_counter = columns.is_called(c, COUNTER_WORD) or (of_features and columns.is_called(c, SURE_ID))
        return is_counter and columns.is_integer(c) and (columns.is_unique(c) or columns.counts_rows(c))

    return columns.take(c for c in columns.others(spare) if keeps_books(c))


def take_id(columns: Columns, spare: list[int]) -> int | None:
    """By the flag, else by name, else a first column that numbers the rows, else text."""
    flag, free = columns.options.id_column, columns.others(spare)
    if flag is None:
        indices = [c for c in free[:1] if columns.is_index(c) and len(columns.free) > 1]
        found = (named_ids(columns, free) or indices or _unnamed_ids(columns, free))[:1]
    elif len(found := [] if flag == "none" else columns.stated("id_column")) > 1:
        raise columns.ask(f"--id-column names {len(found)} columns; name one")
    elif set(found) & set(spare) & set(present_columns(columns.names, columns.options.label_columns)):
        raise columns.ask("--id-column is one of --label-columns; choose another")
    columns.take(found)
    return found[0] if found else None


def named_ids(columns: Columns, free: list[int]) -> list[int]:
    """The columns named like ids, the likeliest first. A class or a feature, too, may be called "image"."""

    def fits(c: int) -> bool:
        if not columns.is_number(c) or columns.is_class(c):
            return not columns.is_number(c)
        is_sure = columns.is_called(c, SURE_ID) and (
            c == columns.free[0] or columns.is_unique(c) or not columns.is_label(c)
        )
        return columns.counts_rows(c) or (
            is_sure and (columns.role == "labels" or not columns.is_probability(c))
        )

    named = [c for c in columns.named(SURE_ID, free) + columns.named(LIKELY_ID, free) if columns.names[c]]
    return sorted(
        filter(fits, named), key=lambda c: (words(columns.names[c]) != "id", not columns.is_unique(c), c)
    )


def _unnamed_ids(columns: Columns, free: list[int]) -> list[int]:
    if not free or (len(columns.free) == 1 and not columns.options.text):
        return []
    first, rest = free[0], free[1:]
    if not columns.header and columns.role != "features" and free == columns.free:
        if shapes.holds_pairs(columns, free):
            return []
        if rest and (columns.options.layout in ("list", "levels") or shapes.is_list(columns, rest)):
            return [] if _starts_with_a_class(columns, first, rest) else [first]
    if columns.counts_rows(first) and not columns.is_class(first):
        cells = columns.cells[first]
        has_features = columns.has_inputs and not columns.options.text
        counts_up = not (columns.header and has_features) and columns.counts_up(first) and cells[0] == "0"
        stands_out = columns.role == "labels" or not any(map(columns.counts_rows, rest))
        if counts_up or any(cell != str(int(cell)) for cell in cells) or (stands_out and not has_features):
            return [first]
    texts = [c for c in free if not (columns.is_number(c) or columns.is_class(c) or columns.is_embedded(c))]
    if columns.has_inputs:  # text that repeats is a nominal feature
        unique = [c for c in texts if columns.is_unique(c)]
        are_sentences = unique and all(cell.count(" ") > 2 for c in unique for cell in columns.cells[c])
        return [first] if are_sentences and not columns.header and columns.counts_rows(first) else unique
    return sorted(texts, key=lambda c: c != first and not columns.is_unique(c))


def _starts_with_a_class(columns: Columns, first: int, rest: list[int]) -> bool:
    """In a list with no header, whether the first cells are classes too, and not ids."""
    firsts, is_unique = columns.cells[first], columns.is_unique(first)
    others = {cell for row in columns.joined(rest) for cell in row.split(JOINT)}
    met, is_regular = sum(cell in others for cell in firsts), len(rest) == 1 and not columns.is_ragged
    if is_regular and (not met or columns.is_integer(first) or 2 * met < len(firsts)):
        return False
    if columns.known.issuperset(map(fold, firsts)) and not (is_unique and columns.is_integer(first)):
        return True
    in_doubt = is_unique and (len(firsts) > 2 or columns.is_integer(first))
    if met and (in_doubt or (met < len(firsts) if is_regular else 2 * met < len(firsts))):
        raise columns.ask(
            "each line could start with its id or with a class; pass --id-column 1 or --id-column none"
        )
    return met > 0
