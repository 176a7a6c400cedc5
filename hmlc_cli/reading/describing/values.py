"""Which columns hold the labels or scores."""

import re

from hmlc_cli.errors import listing
from hmlc_cli.hierarchy.matching import fold
from hmlc_cli.reading.describing.layout import holds_pairs, name_classes
from hmlc_cli.reading.describing.sample import Column, Sample, are_prose
from hmlc_cli.reading.headings import LABELS_WORD, REMARK_WORD


def named_values(sample: Sample, with_inputs: bool) -> list[Column]:
    """The columns that a flag or the format names. --label-columns may be meant for another file."""
    options, stated = sample.options, sample.stated
    sides = (stated.scores, stated.labels) if sample.role == "scores" else (stated.labels, stated.scores)
    by_format, present = sample.named(*sides)[:1], sample.present(options.label_columns)
    if sample.role == "scores":
        has_better = bool(present) and any(column.unfitness < 2 for column in {*sample.free} - {*present})
        alike = (
            [] if has_better or any(column.is_number or not column.name for column in present) else present
        )
        return sample.flagged("score_columns") or by_format or alike
    if sample.role == "features" or (options.label_columns and options.text):  # new records have no labels
        return present or by_format
    listed = set(map(fold, options.classes or ())) if with_inputs else set()
    by_classes = [column for column in sample.free if column.is_class and fold(column.name) in listed]
    return sample.flagged("label_columns") or by_format or by_classes


def find_values(sample: Sample, has_inputs: bool) -> list[Column]:
    """By their headings, else the columns of numbers, else those of text."""
    free, layout = [column for column in sample.free if not column.is_bytes], sample.options.layout
    if not has_inputs and not free:
        raise sample.ask(f"no column is left for the {sample.role}; check --delimiter and --id-column")
    if not has_inputs and holds_pairs(sample, free):
        return free
    if not has_inputs and not sample.body.header:
        is_text = any(are_prose(c, sample.known) for c in (sample.joined(free), *(c.cells for c in free[:9])))
        if is_text and not layout and name_classes(sample, free):
            raise _which(sample, free)
        return free
    numbers = [
        column for column in free if column.is_number and (layout == "wide" or not column.says_classes)
    ]
    headed = _by_heading(sample, has_inputs)
    if headed and not _outweigh(sample, numbers, headed[0]):
        return headed
    if has_inputs:
        binary = [column for column in numbers if column.is_label]
        is_one = len(binary) == 1 and binary[0].is_called(LABELS_WORD)
        is_all = sample.roles["text"] and binary in ([], sample.free)
        if is_one or is_all or (binary and all(column.is_class for column in binary)):
            return binary
        raise _which(sample, binary)
    texts = [column for column in free if not column.is_number]
    are_values = any(column.is_label or sample.role == "scores" for column in numbers if column.given)
    if not texts or (are_values and layout in (None, "wide")):
        slips = [
            c for c in texts if c.is_text and not c.says_classes and any(map(sample.numbers.holds, c.given))
        ]
        return numbers + slips or free
    plain = [c for c in texts if not c.is_called(REMARK_WORD) and not are_prose(c.cells, sample.known)]
    plain = [column for column in plain if column.is_nested] or plain or texts * (len(texts) == 1)
    if (
        len(plain) > 1
        and len(marks := {cell for column in plain for cell in column.given}) <= 2
        and not layout
    ):
        raise sample.ask(f"it marks its labels with {listing(sorted(marks))}; write 1 and 0, or see --layout")
    return _one_kind(sample, plain or texts, sample.role == "scores" or not plain)


def _by_heading(sample: Sample, has_inputs: bool) -> list[Column]:
    """Of "labels", "predicted labels" and "category", the columns that the role asks for."""
    found = [
        column for column in sample.free if column.says_classes and not (has_inputs and column.unfitness > 1)
    ]
    best = min((column.unfitness for column in found), default=1)
    found = [column for column in found if column.unfitness == best]
    found = [column for column in found if not column.is_number] or found
    surest = [column for column in found if column.is_called(LABELS_WORD)]
    levels = [column for column in sample.levels if column.unfitness == best]
    if levels and not (has_inputs and set(surest) - set(levels)):
        return [column for column in sample.free if column in levels or (column in found and column.is_text)]
    return _one_kind(sample, surest or found, has_inputs)


def _outweigh(sample: Sample, numbers: list[Column], headed: Column) -> bool:
    """Whether the table has a column for each class, beside one that sums them up or describes the row."""
    if not numbers or sample.options.layout:
        return bool(numbers) and sample.options.layout == "wide"
    if headed.is_vector or holds_pairs(sample, [headed]):
        return False
    if sample.role == "scores":
        are_values = not all(column.is_whole and not column.is_label for column in numbers)
        return are_values and (len(numbers) > 1 or numbers[0].is_class)
    is_sure = headed.is_nested or headed.is_called(LABELS_WORD) or len(numbers) == 1
    return all(column.is_label and (column.is_class or not is_sure) for column in numbers)


def _one_kind(sample: Sample, columns: list[Column], is_needed: bool) -> list[Column]:
    """Columns under different headings could be two sets of labels, or the truth and a model's answer."""
    stems = {re.sub(r"\d+", "", column.name) for column in columns}
    if len(stems) > 1 and (is_needed or columns[0].is_nested) and not sample.options.layout:
        raise _which(sample, columns)
    return columns


def _which(sample: Sample, columns: list[Column]) -> Exception:
    flag = "--score-columns" if sample.role == "scores" else "--label-columns"
    hint = f" ({listing(columns)} could be)" if columns else ""
    return sample.ask(f"which columns are {sample.role}{hint}? Name them with {flag} A,B or FIRST..LAST")
