"""Each column's role: by the flags, else as the format says, else by the rules, else by asking."""

import re
from dataclasses import replace

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.hierarchy.matching import fold
from hmlc_cli.reading.describing import features, ids, layout
from hmlc_cli.reading.describing.body import find_body
from hmlc_cli.reading.describing.columns import Column, are_prose, joined
from hmlc_cli.reading.describing.description import Description
from hmlc_cli.reading.describing.separator import find_separator
from hmlc_cli.reading.headings import LABELS_WORD, REMARK_WORD, SPLIT_WORD, SPLITS
from hmlc_cli.reading.options import COLUMN_FLAGS, ReadOptions, Role
from hmlc_cli.reading.table import Table


def describe(table: Table, role: Role, options: ReadOptions, with_inputs: bool) -> Description:
    """`with_inputs` is for a table that may hold features or text."""
    if not len(table):
        raise HmlcError(f"{table.name} has no rows")
    table, options = _as_stated(table, role, options)
    found, stated = Description(find_body(table, role, options), role, options, with_inputs), table.stated
    found.take(found.present(options.ignore_columns))
    found.id = found.take(found.flagged("id_column")[:1] if options.id_column != "none" else ())
    if with_inputs:
        features.take_named(found)
    named = found.take(_named_values(found))
    found.values = [] if role == "features" else named
    found.classes = found.take(found.named(stated.classes))
    found.take(found.named(*stated.ignored, stated.labels, stated.scores))

    found.split = found.take(_split(found))
    found.ignored = found.take(list(filter(ids.holds_folds, found.free)))
    if not options.id_column:
        found.id = found.take(ids.named_ids(found))
    if found.classes or layout.take_long(found):
        found.layout = "long"
    else:
        _describe_rows(found)
    found.ignored = sorted(found.ignored + found.free, key=lambda column: column.position)
    return found


def _describe_rows(found: Description) -> None:
    """Of a table that has a line for each row, or for each of its labels."""
    options, has_inputs = found.options, found.with_inputs and _has_inputs(found)
    if not (found.id or options.id_column):
        found.id = found.take(ids.unnamed_ids(found, has_inputs))
    found.ignored += found.take(list(filter(ids.is_other_numbering, found.free)))
    if found.role != "features" and not (found.values or (options.label_columns and found.text)):
        found.values = found.take(_values(found, has_inputs))
    if found.with_inputs:
        found.images = found.take([column for column in found.free if column.kind == "bytes"][:1])
    if has_inputs:
        features.take_rest(found)
    if found.values:
        found.layout = layout.find_layout(found)
    if found.layout == "list":
        found.separator = find_separator(found)


def _as_stated(table: Table, role: Role, options: ReadOptions) -> tuple[Table, ReadOptions]:
    """Without the flags that the format has applied itself, and with what it says of absent labels."""
    stated, applied = table.stated, dict.fromkeys(set(table.used).intersection(COLUMN_FLAGS))
    options = replace(options, absent=options.absent or stated.absent, **applied)  # type: ignore[arg-type]
    if stated.classes or stated.absent:  # such a format writes a negative only where it means one
        options = replace(options, zeros="negative", absent=options.absent or options.zeros)
    if role == "features" and stated.labels == "values":  # bare lists, which may hold anything
        table = replace(table, stated=replace(stated, labels=None))
    return features.with_omitted(table, options), options


def _named_values(found: Description) -> list[Column]:
    """The columns that a flag or the format names. --label-columns may be meant for another file."""
    options, stated = found.options, found.table.stated
    present = found.present(options.label_columns)
    if found.role == "scores":
        has_better = any(found.unfitness(column) < 2 for column in set(found.free).difference(present))
        are_alike = not has_better and all(column.name and not column.is_number for column in present)
        return (
            found.flagged("score_columns")
            or found.named(stated.scores, stated.labels)[:1]
            or present * are_alike
        )
    by_format = found.named(stated.labels, stated.scores)[:1]
    if found.role == "features" or (options.label_columns and options.text):  # new records have no labels
        return present or by_format
    listed = set(map(fold, options.classes or ())) if found.with_inputs else set()
    by_classes = [column for column in found.free if fold(column.name) in listed and column.is_class]
    return found.flagged("label_columns") or by_format or by_classes


def _split(found: Description) -> list[Column]:
    """The column that is named like a split and holds one, or that holds several and nothing else."""
    for column in found.free:
        if column.kind != "text" or SPLITS.keys().isdisjoint(map(str.lower, column.given)):
            continue
        splits = {SPLITS.get(word.lower()) for word in column.words.words}
        is_beside_others = found.table.width > 2 if column.name else column.position and found.table.width > 3
        could_be_classes = column.is_about_classes or found.table.is_ragged or not is_beside_others
        if column.is_called(SPLIT_WORD) or (len(splits) > 1 and None not in splits and not could_be_classes):
            return [column]
    return []


def _has_inputs(found: Description) -> bool:
    """Whether a table has more than ids and labels: by the flags, or by other numbers, dates or a vector."""
    if found.role == "features" or found.text or found.features:
        return True
    if found.values and not found.table.stated.labels:
        return True
    others = [column for column in found.free if not column.is_about_classes]
    if found.body.header:
        could_be_labels = len(found.free) == 1 and not found.values
    else:
        could_be_labels = len(others) < 3 or layout.hold_lists(found, others[1:])
    measured = [column for column in others if column.kind not in ("labels", "text", "lists", "bytes")]
    return not (could_be_labels or found.options.layout) and any(map(features.could_be_feature, measured))


def _values(found: Description, has_inputs: bool) -> list[Column]:
    """The columns headed as labels or scores, else those of numbers, else those of text."""
    free, flag = [column for column in found.free if column.kind != "bytes"], found.options.layout
    if not (free or has_inputs):
        raise found.ask(f"no column is left for the {found.role}; check --delimiter and --id-column")
    if not (found.body.header or has_inputs):
        is_prose = are_prose(joined(free, 40).cells(), found.known) or any(c.is_prose for c in free[:9])
        if is_prose and not flag and not layout.hold_pairs(found, free):
            raise _which(found, free)
        return free
    if not has_inputs and (pairs := layout.numbered_pairs(free)):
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
    if not texts or (are_values and flag in (None, "wide")):
        has_slips = [
            c for c in texts if not c.is_about_classes and any(map(found.body.numbers.holds, c.given))
        ]
        return numbers + has_slips or free
    names = [column for column in texts if not (column.is_called(REMARK_WORD) or column.is_prose)]
    names = [column for column in names if column.is_nested] or names
    marks = {cell for column in names for cell in column.given}
    if len(names) > 1 and len(marks) <= 2 and not flag:
        raise found.ask(f"it marks its labels with {listing(sorted(marks))}; write 1 and 0, or see --layout")
    if not names and len(free) > 1:
        raise _which(found, free)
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
    headed = [column for column in headed if not column.is_number or re.search(r"\d", column.name)] or headed
    return _of_one_kind(found, [column for column in headed if column in surest] or headed, has_inputs)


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
    stems = {re.sub(r"\d+", "", column.name) for column in columns}
    if len(stems) > 1 and (is_needed or columns[0].is_nested) and not found.options.layout:
        raise _which(found, columns)
    return columns


def _which(found: Description, columns: list[Column]) -> HmlcError:
    flag = "--score-columns" if found.role == "scores" else "--label-columns"
    hint = f" ({listing(columns)} could be)" if columns else ""
    return found.ask(f"which columns are {found.role}{hint}? Name them with {flag} A,B or FIRST..LAST")
