"""Which columns hold the labels or scores."""

import re

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.hierarchy.matching import fold
from hmlc_cli.reading.describing import layout
from hmlc_cli.reading.describing.columns import Column, are_prose, joined
from hmlc_cli.reading.describing.description import Description
from hmlc_cli.reading.headings import LABELS_WORD, REMARK_WORD


def named_values(found: Description) -> list[Column]:
    """The columns that a flag or the format names. --label-columns may be meant for another file."""
    options, stated = found.options, found.table.stated
    present = found.present(options.label_columns)
    if found.role == "scores":
        has_better = any(found.unfitness(column) < 2 for column in set(found.free).difference(present))
        are_alike = not has_better and all(column.name and not column.is_number for column in present)
        by_format = found.named(stated.scores, stated.labels)[:1]
        return found.flagged("score_columns") or by_format or (present if are_alike else [])
    by_format = found.named(stated.labels, stated.scores)[:1]
    if found.role == "features" or (options.label_columns and options.text):  # new records have no labels
        return present or by_format
    listed = set(map(fold, options.classes or ())) if found.with_inputs else set()
    by_classes = [column for column in found.free if fold(column.name) in listed and column.is_class]
    return found.flagged("label_columns") or by_format or by_classes


def unnamed_values(found: Description, has_inputs: bool) -> list[Column]:
    """The columns headed as labels or scores, else those of numbers, else those of text."""
    free, flag = [column for column in found.free if column.kind != "bytes"], found.options.layout
    if not (free or has_inputs):
        raise found.ask(f"no column is left for the {found.role}; check --delimiter and --id-column")
    if not (found.body.header or has_inputs):
        is_prose = are_prose(joined(free, 40).cells(), found.known) or any(c.is_prose for c in free[:9])
        if is_prose and not flag and not layout.hold_pairs(found, free):
            raise _which(found, free)
        return free
    pairs = [] if has_inputs else layout.numbered_pairs(free)
    if pairs and (found.role == "scores" or len(pairs) == len(free)):
        return pairs

    headed = _by_heading(found, has_inputs)
    numbers = [c for c in free if c.is_number and (flag == "wide" or not (c.is_about_classes or c in headed))]
    if headed and not _outweigh(found, numbers, headed[0]):
        return headed
    binary = [column for column in numbers if column.kind == "labels"]
    if has_inputs:
        is_one = len(binary) == 1 and binary[0].is_called(LABELS_WORD)
        is_all = found.text and binary in ([], found.free)
        if is_one or is_all or (binary and all(column.is_class for column in binary)):
            return binary
        raise _which(found, binary)
    texts = [column for column in free if not column.is_number]
    are_values = any(column.given for column in (numbers if found.role == "scores" else binary))
    if texts and not (are_values and flag in (None, "wide")):
        return _of_names(found, texts)
    has_slips = [c for c in texts if not c.is_about_classes and any(map(found.body.numbers.holds, c.given))]
    return numbers + has_slips or free


def _of_names(found: Description, texts: list[Column]) -> list[Column]:
    """Of columns of text, those that are no remarks. A list outranks plain text."""
    names = [column for column in texts if not (column.is_called(REMARK_WORD) or column.is_prose)]
    names = [column for column in names if column.is_nested] or names
    marks = {cell for column in names for cell in column.given}
    if len(names) > 1 and len(marks) <= 2 and not found.options.layout:
        raise found.ask(f"it marks its labels with {listing(sorted(marks))}; write 1 and 0, or see --layout")
    if not names and len(found.free) > 1:
        raise _which(found, found.free)
    return _of_one_kind(found, names or texts, found.role == "scores")


def _by_heading(found: Description, has_inputs: bool) -> list[Column]:
    """Of "labels", "predicted labels", "category" and levels, the columns that the role asks for."""
    headed = [c for c in found.free if c.is_about_classes and not (has_inputs and found.unfitness(c) > 1)]
    best = min(map(found.unfitness, headed), default=1)
    headed = [column for column in headed if found.unfitness(column) == best]
    surest = [column for column in headed if column.is_called(LABELS_WORD)]
    levels = [column for column in layout.headed_levels(found.free) if found.unfitness(column) == best]
    if levels and not (has_inputs and set(surest) - set(levels)):
        return [column for column in found.free if column in levels or (column in headed and column.is_text)]
    headed = [column for column in headed if not column.is_number] or headed
    headed = [column for column in headed if column in surest] or headed
    # Among columns of class numbers, the last may hold only 0 and 1.
    stems = {_stem(column) for column in headed if column.is_number and _stem(column) != column.name}
    return _of_one_kind(found, [c for c in found.free if c in headed or _stem(c) in stems], has_inputs)


def _outweigh(found: Description, numbers: list[Column], headed: Column) -> bool:
    """Whether the table has a column for each class, beside one that sums them up or describes the row."""
    if not numbers or found.options.layout:
        return bool(numbers) and found.options.layout == "wide"
    if headed.kind == "vectors" or layout.hold_pairs(found, [headed]):
        return False
    if found.role == "scores":
        return any(column.kind != "whole" for column in numbers) and (len(numbers) > 1 or numbers[0].is_class)
    is_sure = headed.is_nested or headed.is_called(LABELS_WORD) or len(numbers) == 1
    return all(column.kind == "labels" and (column.is_class or not is_sure) for column in numbers)


def _of_one_kind(found: Description, columns: list[Column], is_needed: bool) -> list[Column]:
    """Columns under different headings could be two sets of labels, or the truth and a model's answer."""
    if len(set(map(_stem, columns))) > 1 and (is_needed or columns[0].is_nested) and not found.options.layout:
        raise _which(found, columns)
    return columns


def _stem(column: Column) -> str:
    """What label1 and label2 have in common."""
    return re.sub(r"\d+", "", column.name)


def _which(found: Description, columns: list[Column]) -> HmlcError:
    flag = "--score-columns" if found.role == "scores" else "--label-columns"
    hint = f" ({listing(columns)} could be)" if columns else ""
    return found.ask(f"which columns are {found.role}{hint}? Name them with {flag} A,B or FIRST..LAST")
